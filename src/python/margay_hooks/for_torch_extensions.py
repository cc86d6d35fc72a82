"""PyTorch builds an extension for the card's machine code alone. Margay needs its PTX, and its lines."""

import functools
from types import ModuleType
from typing import Any


def after_import(cpp_extension: ModuleType) -> None:
    arch_flags = cpp_extension._get_cuda_arch_flags

    @functools.wraps(arch_flags)
    def with_ptx(*args: Any, **kwargs: Any) -> list[str]:
        flags = [flag.replace("code=sm_", "code=compute_") for flag in arch_flags(*args, **kwargs)]
        return [*dict.fromkeys(flags), "-lineinfo", "-g"]

    cpp_extension._get_cuda_arch_flags = with_ptx  # type: ignore[attr-defined]
