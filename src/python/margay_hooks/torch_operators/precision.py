"""PyTorch's CUDA kernels compute on 16-bit floats in 32 bits, and round once. Some of its CPU kernels keep their sums
in 16 bits, or lack those types, so they are given 32-bit copies."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch

from margay_hooks.torch_operators.operator import leaves, mapped

Function = Callable[..., Any]
NARROW = (torch.float16, torch.bfloat16)

# For each operator, the results that stay in 32 bits on a GPU. Products are also many times faster this way.
SUMMING: dict[str, Collection[int]] = {
    **dict.fromkeys(("mm", "bmm", "addmm", "baddbmm", "addbmm", "addmv", "dot", "vdot", "_addmm_activation"), ()),
    **dict.fromkeys(("convolution", "_convolution", "convolution_backward", "embedding_dense_backward"), ()),
    **dict.fromkeys(("native_layer_norm_backward", "native_group_norm", "native_group_norm_backward"), ()),
    **dict.fromkeys(("nll_loss_forward", "nll_loss2d_forward"), ()),
    "native_layer_norm": (1, 2),
}


def in_float32(
    function: Function, names: Sequence[str], written: Collection[str], wide_results: Collection[int]
) -> Function:
    """`names` are those of all the arguments, and `written` those that the operator changes."""

    def widen(value: Any) -> Any:
        return value.float() if isinstance(value, torch.Tensor) and value.dtype in NARROW else value

    def call(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | kwargs
        types = {each.dtype for each in leaves(list(given.values()), torch.Tensor)}
        narrow = next((each for each in NARROW if each in types), None)
        if narrow is None:
            return function(*args, **kwargs)
        wide = {name: mapped(value, widen) for name, value in given.items()}
        result = function(*(wide[name] for name in names[: len(args)]), **{name: wide[name] for name in kwargs})
        for name in written:
            given[name].resize_(wide[name].shape).copy_(wide[name])

        def round_once(index: int, value: Any) -> Any:
            is_wide = isinstance(value, torch.Tensor) and value.dtype == torch.float32
            return value.to(narrow) if is_wide and index not in wide_results else value

        if isinstance(result, tuple):
            return tuple(round_once(index, each) for index, each in enumerate(result))
        return round_once(0, result)

    return call


def as_on_gpu(packet: str, function: Function, names: Sequence[str], written: Collection[str]) -> Function:
    if (functional := packet.removesuffix("_")) in SUMMING:
        return in_float32(function, names, written, SUMMING[functional])

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*args, **kwargs)
        except RuntimeError as error:
            if not str(error).endswith(("not implemented for 'Half'", "not implemented for 'BFloat16'")):
                raise
        return in_float32(function, names, written, ())(*args, **kwargs)

    return call
