"""Numba compiles without line information unless it is asked, so each kernel asks."""

import contextlib
import functools
import importlib
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from margay_hooks import core, run

MUST_AGREE = 1  # how LLVM merges a module's flag


def before_import() -> None:
    run.use_own_cache("NUMBA_CACHE_DIR", "numba")
    importlib.import_module("numba.core.config").reload_config()


def after_import(cuda: ModuleType) -> None:
    is_nvidias = getattr(cuda, "implementation", None) == "NVIDIA"
    if is_nvidias:
        core.note_version("numba-cuda", importlib.import_module("numba_cuda").__version__, "0.20", "0.30")
    if not hasattr(cuda, "dispatcher"):
        return  # Numba's own simulator, which uses no CUDA
    dispatcher = cuda.dispatcher.CUDADispatcher
    dispatcher.compile = with_lines(dispatcher.compile, cuda.dispatcher)
    dispatcher.compile_device = with_lines(dispatcher.compile_device, cuda.dispatcher)
    if is_nvidias:
        builder = importlib.import_module("numba.cuda.debuginfo").CUDADIBuilder
        builder._set_module_flags = marked_as_by_nvrtc(builder._set_module_flags)


def with_lines(compile_function: Callable[..., Any], module: ModuleType) -> Callable[..., Any]:
    @functools.wraps(compile_function)
    def wrapper(dispatcher: Any, *args: Any, **kwargs: Any) -> Any:
        with module.global_compiler_lock:
            options = dispatcher.targetoptions
            # Numba's calls to its allocator have no line, so with lines a kernel that allocates does not link.
            may_allocate = getattr(module.config, "CUDA_ENABLE_NRT", False)
            if not (options.get("debug") or options.get("lineinfo") or may_allocate):
                dispatcher.targetoptions = options | {"lineinfo": True}
                try:
                    # Numba cannot describe every type. A fault of the program's own comes up again below.
                    with contextlib.suppress(Exception), warnings.catch_warnings():
                        warnings.filterwarnings("ignore", "(?s).*Could not find source for function")
                        return compile_function(dispatcher, *args, **kwargs)
                finally:
                    dispatcher.targetoptions = options
            return compile_function(dispatcher, *args, **kwargs)

    return wrapper


def marked_as_by_nvrtc(set_module_flags: Callable[[Any], None]) -> Callable[[Any], None]:
    """Otherwise LTO-IR with lines does not link to NVRTC's, which kernels need for halves."""

    @functools.wraps(set_module_flags)
    def wrapper(builder: Any) -> None:
        set_module_flags(builder)
        flags = builder.module.get_named_metadata("llvm.module.flags").operands
        for index, flag in enumerate(flags):
            _, name, value = flag.operands
            if name.string == "Debug Info Version":
                flags[index] = builder.module.add_metadata([builder._const_int(MUST_AGREE), name.string, value])
        flags[:] = dict.fromkeys(flags)

    return wrapper
