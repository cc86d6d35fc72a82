"""Device tensors as the CPU sees them, and as the strided regions that the checkers take."""

import ctypes
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from margay_hooks import core

CPU = torch.device("cpu")
PTX_TYPES = {torch.float16: b"f16", torch.bfloat16: b"bf16", torch.float32: b"f32", torch.float64: b"f64"}


def span(tensor: torch.Tensor) -> int:
    """The elements from a tensor's first to its last, with the gaps."""
    if tensor.numel() == 0:
        return 0
    return 1 + sum(int(size - 1) * int(stride) for size, stride in zip(tensor.shape, tensor.stride(), strict=True))


@dataclass
class Storage:
    """A device storage, by address alone, so that a graph can keep it without keeping it allocated."""

    address: int
    size: int

    def on_cpu(self) -> tuple[torch.UntypedStorage, bool]:
        """The very bytes, and whether any may be unset."""
        if self.size == 0:
            return torch.UntypedStorage(device=CPU), False
        may_be_unset = ctypes.c_bool()
        address = core.library().margay_bytes_at(self.address, self.size, ctypes.byref(may_be_unset))
        if address is None:
            raise RuntimeError(f"CUDA error: a tensor's {self.size} bytes at {self.address:#x} are in no allocation")
        return torch._C._construct_storage_from_data_pointer(address, CPU, self.size), may_be_unset.value


class View:
    """Where a device tensor's elements are."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.follow(tensor)

    def follow(self, tensor: torch.Tensor) -> None:
        storage = tensor.untyped_storage()
        self.storage = Storage(storage.data_ptr(), storage.nbytes())
        self.dtype, self.offset, self.shape, self.strides = (
            tensor.dtype,
            tensor.storage_offset(),
            tensor.shape,
            tensor.stride(),
        )
        self.conjugate, self.negative = tensor.is_conj(), tensor.is_neg()
        self.span = span(tensor)

    @property
    def address(self) -> int:
        return self.storage.address + int(self.offset * self.dtype.itemsize)

    def within(self, storage: torch.UntypedStorage) -> torch.Tensor:
        tensor = torch.empty(0, dtype=self.dtype, device=CPU)
        if self.span == 0:
            return tensor.new_empty_strided(self.shape, self.strides)
        tensor.set_(storage, self.offset, self.shape, self.strides)
        if self.conjugate or self.negative:
            torch._C._set_conj(tensor, self.conjugate)
            torch._C._set_neg(tensor, self.negative)
        return tensor

    def on_cpu(self) -> torch.Tensor:
        return self.within(self.storage.on_cpu()[0])

    def regions(self) -> Iterator[core.DeclaredRegion]:
        """One region holds three dimensions, once those that adjoin are joined, and most tensors need no more."""
        if self.span == 0:
            return
        size = self.dtype.itemsize
        joined = [[1, size]]  # the pitch and the count of each dimension, of which the first counts bytes
        for stride, count in sorted(zip(self.strides, self.shape, strict=True)):
            if stride == 0 or count == 1:
                continue
            if stride * size == joined[-1][0] * joined[-1][1]:
                joined[-1][1] *= count
            else:
                joined.append([stride * size, count])
        joined += [[0, 1]] * (3 - len(joined))
        (_, width), (pitch, height), (slice_pitch, depth), *outer = joined
        for offsets in itertools.product(*(range(0, step * count, step) for step, count in outer)):
            yield core.DeclaredRegion(self.address + sum(offsets), width, height, depth, pitch, slice_pitch)
