"""Which of PyTorch's CUDA operators are replaced, and by what. Views, allocation and plain copies stay its own."""

import ctypes
import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any

import torch

from margay_hooks import core
from margay_hooks.torch_operators import precision, unfused
from margay_hooks.torch_operators.operator import Operator, succeed

aten = torch.ops.aten
Function = Callable[..., Any]

# Their CUDA forms launch nothing.
LEFT_ALONE = {
    *("empty", "empty_strided", "resize_", "set_", "is_set_to", "record_stream", "is_pinned", "_pin_memory"),
    *("as_strided", "view", "_reshape_alias", "unfold", "view_as_real", "view_as_complex", "_efficientzerotensor"),
    *("_nested_view_from_buffer", "_nested_view_from_jagged", "_local_scalar_dense"),
    *("_fused_sdp_choice", "_use_cudnn_ctc_loss", "_use_miopen_ctc_loss"),
}
# They have no CUDA form of their own, but choose one that only CUDA has.
ALSO_REPLACED = ["aten::convolution", "aten::convolution_backward", "aten::_convolution"]
# Their schemas do not say so.
ALSO_WRITTEN = {
    "native_batch_norm": ("running_mean", "running_var"),
    "batch_norm_update_stats": ("running_mean", "running_var"),
}
# They write all of `self`, and read none of it.
OVERWRITING = {
    "copy_",
    "fill_",
    "zero_",
    "normal_",
    "uniform_",
    "random_",
    "bernoulli_",
    "exponential_",
    "_foreach_zero_",
}

# On a GPU the host waits to learn the size or the value of their results.
SYNCHRONIZING = {"nonzero", "masked_select", "equal", "bincount", "_unique2", "unique_consecutive", "unique_dim"}

libraries: list[torch.library.Library] = []  # a registration lasts as long as its library


def widening(softmax: Function) -> Function:
    return lambda x, dim, half_to_float: softmax(x.float() if half_to_float else x, dim, False)


def narrowing(backward: Function) -> Function:
    return lambda gradient, output, dim, input_dtype: backward(gradient, output, dim, gradient.dtype).to(input_dtype)


def in_result_type(product: Function) -> Function:
    def call(*args: Any, **kwargs: Any) -> Any:
        *operands, dtype = args
        out = kwargs.pop("out", None)
        result = product.overloadpacket(*(each.to(dtype) for each in operands), **kwargs)  # type: ignore[attr-defined]
        return result if out is None else out.resize_(result.shape).copy_(result)

    return call


# For arguments that only the CUDA form accepts.
ADAPTERS = {
    "aten::_softmax": widening,
    "aten::_log_softmax": widening,
    "aten::_softmax_backward_data": narrowing,
    "aten::_log_softmax_backward_data": narrowing,
    **{
        f"aten::{product}.{variant}": in_result_type
        for product in ("mm", "bmm", "addmm", "baddbmm")
        for variant in ("dtype", "dtype_out")
    },
}


def with_tensors_for_numbers(overload: Any) -> Function:
    """A number that C++ wrapped as a tensor arrives as a number, which few operators take back."""
    wants_tensor = [isinstance(each.type, torch.TensorType) for each in overload._schema.arguments]

    def call(*args: Any, **kwargs: Any) -> Any:
        pairs = zip(args, wants_tensor, strict=False)
        return overload(
            *(
                torch.tensor(each, device="cpu") if wanted and isinstance(each, int | float) else each
                for each, wanted in pairs
            ),
            **kwargs,
        )

    return call


def refusing(name: str) -> Function:
    def call(*_args: Any, **_kwargs: Any) -> None:
        message = (
            f"PyTorch has {name} only for CUDA, and its wheels hold no PTX. Use --torch-kernels with a build that does"
        )
        core.refuse(message)
        raise NotImplementedError(f"margay: {message}")

    return call


def cpu_form(name: str, packet: str, overload: Any) -> Function:
    if name in ADAPTERS:
        return ADAPTERS[name](overload)
    if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CPU"):
        decomposition: Function | None = importlib.import_module("torch._decomp").decomposition_table.get(overload)
        return decomposition or refusing(name)
    return overload if torch._C._should_allow_numbers_as_tensors(packet) else with_tensors_for_numbers(overload)


@functools.cache
def operator_named(name: str) -> Operator:
    core.remark("PyTorch's own operators run as its CPU operators; your kernels run in the emulator")
    packet, _, variant = name.removeprefix("aten::").partition(".")
    overload = getattr(getattr(aten, packet), variant or "default")
    schema = overload._schema
    uses = {}
    for argument in schema.arguments:
        if (argument.alias_info and argument.alias_info.is_write) or argument.name in ALSO_WRITTEN.get(packet, ()):
            uses[argument.name] = core.Use.WRITE if argument.is_out or packet in OVERWRITING else core.Use.UPDATE
    arguments = tuple(argument.name for argument in schema.arguments)
    function = cpu_form(name, packet, overload)
    if name not in ADAPTERS:
        function = precision.as_on_gpu(packet, function, arguments, uses)
    return Operator(
        name=name,
        function=function,
        arguments=arguments,
        uses=uses,
        returns_argument=tuple(result.alias_info is not None for result in schema.returns),
        is_random=torch.Tag.nondeterministic_seeded in overload.tags,
        synchronizes=packet in SYNCHRONIZING,
    )


def call_named(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return operator_named(name)(*args, **kwargs)


def is_plain_copy(to: torch.Tensor, source: torch.Tensor) -> bool:
    def layout(tensor: torch.Tensor) -> tuple[Any, ...]:
        return tensor.dtype, tensor.shape, tensor.is_conj(), tensor.is_neg(), tensor.is_contiguous()

    return to.is_contiguous() and layout(to) == layout(source)


def copy(own_copy: Any, keys: Any, to: torch.Tensor, source: Any, non_blocking: bool = False) -> Any:
    """Bytes move between the host and the device as they really do. A change of type or layout is an operator."""
    if not isinstance(source, torch.Tensor):
        return to.fill_(source)
    if is_plain_copy(to, source):
        return own_copy.call_boxed(keys, to, source, non_blocking)
    if to.is_cuda and source.is_cuda:
        return call_named("aten::copy_", to, source)
    if to.is_cuda:
        return to.copy_(source.resolve_conj().resolve_neg().contiguous().to(to.device, non_blocking=non_blocking))
    return to.copy_(source.resolve_conj().resolve_neg().contiguous().cpu())


def waiting_after(replay: Function) -> Function:
    """A graph's operators need the interpreter's lock, so the program must not go on to hold it while it waits."""

    @functools.wraps(replay)
    def call(graph: Any) -> None:
        replay(graph)
        stream = torch.cuda.current_stream().cuda_stream
        succeed(core.library().margay_await_stream(b"replay", stream, ctypes.byref(ctypes.c_bool())))

    return call


def install() -> None:
    library = torch.library.Library("aten", "IMPL")
    libraries.append(library)
    own_copy = torch.library.get_kernel("aten::copy_", "CUDA")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that kernels are being overridden
        for name in {*torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"), *ALSO_REPLACED}:
            namespace, _, rest = name.partition("::")
            if (
                namespace == "aten"
                and rest.partition(".")[0] not in LEFT_ALONE
                and rest not in ("copy_", *unfused.OPERATORS)
            ):
                library.impl(rest, functools.partial(call_named, name), "CUDA")
        library.impl("copy_", functools.partial(copy, own_copy), "CUDA", with_keyset=True)
        for name, function in unfused.OPERATORS.items():
            library.impl(name, function, "AutogradCUDA")
            library.impl(name, function, "CUDA")
    torch.cuda.CUDAGraph.replay = waiting_after(torch.cuda.CUDAGraph.replay)
