"""Triton compiles with ptxas, whose cubins carry their PTX under margay, and links its launchers to the driver."""

import hashlib
import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from margay_hooks import core, run


def before_import() -> None:
    run.use_own_cache("TRITON_CACHE_DIR", "triton")
    os.environ["TRITON_LIBCUDA_PATH"] = str(run.LIBRARY_FOLDER)
    os.environ.pop("TRITON_DISABLE_LINE_INFO", None)


def after_import(triton: ModuleType) -> None:
    core.note_version("Triton", triton.__version__, oldest="3.5", newest="3.9")
    driver = importlib.import_module("triton.backends.nvidia.driver").CudaDriver
    driver.get_empty_cache_for_benchmark = nothing_to_flush
    triton.JITFunction.cache_key = property(with_file(triton.JITFunction.cache_key.fget))


def with_file(cache_key: Callable[[Any], str]) -> Callable[[Any], str]:
    """Triton's key omits the kernel's file, so a moved or copied kernel would be reported where it was first seen."""

    def wrapper(kernel: Any) -> str:
        return hashlib.sha256(os.fsencode(cache_key(kernel) + kernel.fn.__code__.co_filename)).hexdigest()

    return wrapper


def nothing_to_flush(_driver: Any) -> Any:
    """The autotuner would clear 256 MB before each launch, to empty an L2 cache that the emulator does not have."""
    return importlib.import_module("torch").empty(0, device="cuda")
