"""JAX uses a GPU only if it sees the driver's device files, and would take three quarters of its memory at once."""

import importlib
import os
from types import ModuleType

from margay_hooks import run


def before_import() -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        run.use_own_cache("JAX_COMPILATION_CACHE_DIR", "jax")
    if run.is_checking():
        os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"  # an allocation for each array


def after_import(_jax: ModuleType) -> None:
    hardware = importlib.import_module("jax._src.hardware_utils")
    hardware.has_visible_nvidia_gpu = lambda: True  # type: ignore[attr-defined]
