"""Numba compiles without line information unless it is asked, so each kernel asks."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from margay_hooks import core, run


def before_import() -> None:
    run.use_own_cache("NUMBA_CACHE_DIR", "numba")
    importlib.import_module("numba.core.config").reload_config()


def after_import(cuda: ModuleType) -> None:
    if getattr(cuda, "implementation", None) == "NVIDIA":
        core.note_version("numba-cuda", importlib.import_module("numba_cuda").__version__, "0.20", "0.30")
    if not hasattr(cuda, "dispatcher"):
        return  # Numba's own simulator, which uses no CUDA
    dispatcher = cuda.dispatcher.CUDADispatcher
    dispatcher.__init__ = with_lines(dispatcher.__init__)


def with_lines(initialize: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(initialize)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        if not self.targetoptions.get("debug"):
            self.targetoptions["lineinfo"] = True

    return wrapper
