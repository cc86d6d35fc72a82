"""Which results of an operator depend on unset elements of its arguments.

Programs index into half-filled caches and compute on padding all the time, so taking every result to depend on every
argument would raise false alarms. Instead the operator runs twice more, on copies in which the unset elements are low
and then high, and a result depends on them if it changes. Only an operator with an unset argument pays for that.
"""

from collections.abc import Callable, Sequence

import torch

from margay_hooks import core
from margay_hooks.torch_operators.memory import CPU, View

# Far to either side of ordinary data, and exact in every floating-point type of 16 bits or more. An integer is often
# an index, and these two are valid ones.
FLOAT_PROBES = (-49152.0, 40960.0)
INTEGER_PROBES = (0, 1)


def probe_for(tensor: torch.Tensor, trial: int) -> torch.Tensor:
    probes = FLOAT_PROBES if tensor.is_floating_point() or tensor.is_complex() else INTEGER_PROBES
    return torch.tensor(probes[trial], device=CPU).to(tensor.dtype)


def unset_elements(view: View) -> torch.Tensor | None:
    flags = torch.empty(view.span, view.dtype.itemsize, dtype=torch.bool, device=CPU)
    if view.span == 0 or not core.library().margay_find_unset(view.address, flags.numel(), flags.data_ptr()):
        return None
    elements = flags.any(dim=1).as_strided(view.shape, view.strides)
    return elements if elements.any() else None


def bits_differ(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    def bits(tensor: torch.Tensor) -> torch.Tensor:
        dense = tensor.resolve_conj().resolve_neg().expand(left.shape).clone(memory_format=torch.contiguous_format)
        return dense.view(-1).view(torch.uint8).view(*left.shape, left.element_size())

    return (bits(left) != bits(right)).any(dim=-1)


class Trials:
    """Made before the real run, which may overwrite the arguments."""

    def __init__(
        self, unset: dict[View, torch.Tensor], run: Callable[[Callable[[View], torch.Tensor]], list[torch.Tensor]]
    ) -> None:
        """`run` calls the operator on the tensors that it is given for the views, and returns what that wrote."""
        self.unset = unset
        self.outputs = [run(lambda view, trial=trial: self.copy_of(view, trial)) for trial in range(2)]  # type: ignore[misc]

    def copy_of(self, view: View, trial: int) -> torch.Tensor:
        tensor = view.on_cpu()
        return torch.where(self.unset[view], probe_for(tensor, trial), tensor) if view in self.unset else tensor.clone()

    def judge(self, index: int, real: torch.Tensor, written: View | None) -> torch.Tensor | None:
        """A core.Traced for each element of an output, or None if all are defined."""
        low, high = (outputs[index] for outputs in self.outputs)
        if not low.shape == high.shape == real.shape:
            return torch.full(real.shape, core.Traced.COMPUTED.value, dtype=torch.uint8, device=CPU)
        depends = bits_differ(low, high) | bits_differ(low, real)
        if not depends.any():
            return None
        copied = ~bits_differ(low, probe_for(low, 0)) & ~bits_differ(high, probe_for(high, 1))
        traced = torch.where(copied, core.Traced.COPIED.value, core.Traced.COMPUTED.value).to(torch.uint8)
        if written in self.unset:
            traced[copied & self.unset[written]] = core.Traced.UNTOUCHED.value
        return traced * depends


def by_byte(traced: torch.Tensor, view: View) -> torch.Tensor:
    """From a value for each element to one for each byte of the view's span."""
    size = view.dtype.itemsize
    spread = torch.zeros(view.span * size, dtype=torch.uint8, device=CPU)
    strides: Sequence[int] = [*(stride * size for stride in view.strides), 1]
    spread.as_strided([*view.shape, size], strides).copy_(traced.unsqueeze(-1))
    return spread
