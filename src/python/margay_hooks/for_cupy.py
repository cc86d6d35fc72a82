"""CuPy compiles with NVRTC. Its pool would hide each array's bounds and lifetime, so a check uses CUDA's own."""

import functools
from types import ModuleType
from typing import Any

from margay_hooks import core, run


def before_import() -> None:
    run.use_own_cache("CUPY_CACHE_DIR", "cupy")


def after_import(cupy: ModuleType) -> None:
    core.note_version("CuPy", cupy.__version__, oldest="13.0", newest="14.2")
    if not run.is_checking():
        return
    set_allocator = cupy.cuda.set_allocator
    set_allocator(cupy.cuda.malloc_async)

    @functools.wraps(set_allocator)
    def set_own_allocator(allocator: Any = None) -> None:
        if isinstance(getattr(allocator, "__self__", None), cupy.cuda.MemoryPool):
            core.caveat("the program gave CuPy a MemoryPool of its own, whose arrays were not told apart")
        set_allocator(allocator)

    cupy.cuda.set_allocator = set_own_allocator
