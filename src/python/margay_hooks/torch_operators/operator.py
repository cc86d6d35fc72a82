"""One call of an operator: it runs on the CPU, on the device's own bytes, and then declares what it touched."""

import contextlib
import ctypes
import gc
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from margay_hooks import core, run
from margay_hooks.torch_operators import unset
from margay_hooks.torch_operators.memory import CPU, PTX_TYPES, View

META = torch.device("meta")
seeding = threading.RLock()
replays: list[Any] = []  # for as long as a graph might call them
replay_seeds = itertools.count()


@dataclass(frozen=True)
class Operator:
    name: str  # "aten::add.Tensor"
    function: Callable[..., Any]  # for tensors on the CPU
    arguments: tuple[str, ...]
    uses: dict[str, core.Use]  # of the arguments that it writes
    returns_argument: tuple[bool, ...]  # for each result: whether it is the next of those, and not a new tensor
    is_random: bool
    synchronizes: bool  # on a GPU the host waits to learn the size or the value of the result

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with only_cpu_kernels():
            return Call(self, len(args), dict(zip(self.arguments, args, strict=False)) | kwargs).perform()


@contextlib.contextmanager
def only_cpu_kernels() -> Iterator[None]:
    """The program's modes have seen the operator once already."""
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch._C._DisableAutocast():
        yield


@contextlib.contextmanager
def drawing_from(seed: int | None) -> Iterator[None]:
    """Leaves the CPU's own sequence as it was."""
    if seed is None:
        yield
        return
    with seeding:
        saved = torch.default_generator.get_state()
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            torch.default_generator.set_state(saved)


@contextlib.contextmanager
def no_collection() -> Iterator[None]:
    """Collecting a tensor calls CUDA, which a worker that runs a graph must not do."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    return [mapped(item, change) for item in value] if isinstance(value, list | tuple) else change(value)


def leaves(value: Any, kind: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves(item, kind)]
    return [value] if isinstance(value, kind) else []


def succeed(status: int) -> None:
    if status != 0:
        raise torch.cuda.CudaError(status)


class Call:
    def __init__(self, operator: Operator, positional: int, given: dict[str, Any]) -> None:
        self.operator, self.positional, self.given = operator, positional, given
        self.device: torch.device | None = None
        self.generator: torch.Generator | None = None
        self.tensors: dict[View, torch.Tensor] = {}
        self.arguments = {name: mapped(value, self.take) for name, value in given.items()}
        self.views = [(name, view) for name, value in self.arguments.items() for view in leaves(value, View)]
        self.written = [view for name, view in self.views if name in operator.uses]
        self.results: list[View] = []
        self.seed: int | None = None

    def take(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.is_cuda:
            if self.device not in (None, value.device) and self.operator.name != "aten::copy_":
                raise RuntimeError(
                    f"Expected all tensors to be on the same device, but found {self.device} and {value.device}"
                )
            self.device = self.device or value.device
            view = View(value)
            self.tensors[view] = value
            return view
        if isinstance(value, torch.device) and value.type == "cuda":
            self.device = value
        if isinstance(value, torch.Generator):
            self.generator = value
            return None
        return value

    def perform(self) -> Any:
        index = (
            self.device.index
            if self.device is not None and self.device.index is not None
            else torch.cuda.current_device()
        )
        self.device = torch.device("cuda", index)
        stream = torch._C._cuda_getCurrentRawStream(index)
        name, is_captured = self.operator.name.encode(), ctypes.c_bool()
        with torch.cuda._DeviceGuard(index):
            succeed(core.library().margay_await_stream(name, stream, ctypes.byref(is_captured)))
            result, traced = (self.plan(), {}) if is_captured else self.run_now(index)
            regions = self.regions(traced)
            replay = self.make_replay() if is_captured else None
            succeed(core.library().margay_declare(name, stream, regions, len(regions), replay))
            if self.operator.synchronizes:
                torch.cuda.current_stream(index).synchronize()
        return result

    def invoke(
        self, tensor_for: Callable[[View], torch.Tensor], device: torch.device = CPU
    ) -> tuple[list[Any], list[torch.Tensor]]:
        """Returns the operator's results, and the arguments that it wrote."""
        tensors = {view: tensor_for(view) for _, view in self.views}

        def give(value: Any) -> Any:
            if isinstance(value, torch.device) and value.type == "cuda":
                return device
            return tensors[value] if isinstance(value, View) else value

        arguments = [(name, mapped(value, give)) for name, value in self.arguments.items()]
        with drawing_from(self.seed):
            result = self.operator.function(
                *(value for _, value in arguments[: self.positional]), **dict(arguments[self.positional :])
            )
        count = len(self.operator.returns_argument)
        results = [result] if count == 1 else list(result) if count > 1 else []
        fresh = [None if own else each for own, each in zip(self.operator.returns_argument, results, strict=True)]
        return fresh, [tensors[view] for view in self.written]

    def outputs_on(self, tensor_for: Callable[[View], torch.Tensor]) -> list[torch.Tensor]:
        fresh, written = self.invoke(tensor_for)
        return written + leaves(fresh, torch.Tensor)

    def run_now(self, index: int) -> tuple[Any, dict[View, torch.Tensor]]:
        if self.operator.is_random:
            generator = self.generator or torch.cuda.default_generators[index]
            self.seed = hash((generator.initial_seed(), generator.get_offset())) % 2**32
            generator.set_offset(generator.get_offset() + 4)  # PyTorch takes only multiples of 4
        storages = {view.storage.address: view.storage.on_cpu() for _, view in self.views}
        trials = self.try_unset({address for address, (_, may_be_unset) in storages.items() if may_be_unset})
        fresh, written = self.invoke(lambda view: view.within(storages[view.storage.address][0]))
        in_place = [view for view, output in zip(self.written, written, strict=True) if output.shape == view.shape]
        result = self.allocate(fresh, written)

        traced = {}
        outputs = zip(self.written + self.results, written + leaves(fresh, torch.Tensor), strict=True)
        for position, (view, output) in enumerate(outputs):
            if view not in in_place:
                view.on_cpu().copy_(output)
            judged = trials.judge(position, output, view) if trials else None
            if judged is not None:
                traced[view] = unset.by_byte(judged, view)
        return result, traced

    def try_unset(self, suspects: set[int]) -> unset.Trials | None:
        read = [
            view
            for name, view in self.views
            if view.storage.address in suspects and self.operator.uses.get(name) != core.Use.WRITE
        ]
        found = {view: elements for view in read if (elements := unset.unset_elements(view)) is not None}
        if not found:
            return None
        try:
            return unset.Trials(found, self.outputs_on)
        except (RuntimeError, IndexError):
            core.caveat(f"unset elements were not followed through {self.operator.name}")
            return None

    def allocate(self, fresh: list[Any], written: list[torch.Tensor]) -> Any:
        """Makes room on the device for the results, and for the out= arguments that the operator has resized."""
        for view, output in zip(self.written, written, strict=True):
            if output.shape != view.shape:
                view.follow(self.tensors[view].resize_(output.shape))

        def on_device(output: Any) -> Any:
            if not isinstance(output, torch.Tensor):
                return output
            tensor = torch.empty_like(output, device=self.device)
            self.results.append(View(tensor))
            return tensor

        own = (self.given[name] for name in self.operator.uses if name in self.given)
        results = [
            next(own) if is_own else mapped(each, on_device)
            for is_own, each in zip(self.operator.returns_argument, fresh, strict=True)
        ]
        return tuple(results) if len(results) > 1 else results[0] if results else None

    def plan(self) -> Any:
        """In a capture nothing runs, so the shapes of the results come from the operator's form for no data."""
        return self.allocate(
            *self.invoke(
                lambda view: torch.empty_strided(view.shape, view.strides, dtype=view.dtype, device=META), META
            )
        )

    def make_replay(self) -> Any:
        self.given, self.tensors = {}, {}  # the program may free them before the capture ends

        def replay() -> None:
            self.seed = next(replay_seeds) if self.operator.is_random else None
            try:
                with only_cpu_kernels(), torch.no_grad(), no_collection():
                    fresh, _ = self.invoke(View.on_cpu)
                    for view, output in zip(self.results, leaves(fresh, torch.Tensor), strict=True):
                        view.on_cpu().copy_(output)
            except Exception as error:
                core.refuse(f"{self.operator.name} failed in a CUDA graph: {error}")

        replays.append(core.Replay(replay))
        return replays[-1]

    def regions(self, traced: dict[View, torch.Tensor]) -> ctypes.Array[core.DeclaredRegion]:
        if not run.is_checking():
            return (core.DeclaredRegion * 0)()
        # A mask of infinities is asked for, not born.
        asks_for_infinity = any(not math.isfinite(each) for each in leaves(list(self.arguments.values()), float))
        used = [(name, view, self.operator.uses.get(name, core.Use.READ)) for name, view in self.views]
        used += [("the result", view, core.Use.WRITE) for view in self.results]
        regions = []
        for name, view, use in used:
            for region in view.regions():
                region.argument, region.use = name.encode(), use
                region.element = None if asks_for_infinity else PTX_TYPES.get(view.dtype)
                if view in traced:
                    region.traced = traced[view].data_ptr() + region.address - view.address
                regions.append(region)
        return (core.DeclaredRegion * len(regions))(*regions)
