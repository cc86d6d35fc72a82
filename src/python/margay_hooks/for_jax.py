"""JAX looks for the driver's device files, and takes most of the card's memory as one pool."""

import importlib
import os
from types import ModuleType

from margay_hooks import core, run

# Autotuning would run each product many times, to choose by times that mean nothing here.
XLA_FLAGS = "--xla_gpu_autotune_level=0"


def before_import() -> None:
    os.environ["XLA_FLAGS"] = f"{XLA_FLAGS} {os.environ.get('XLA_FLAGS', '')}"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    # One of the versions that it would ask for is CUPTI's, which cannot run.
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    # A program may name its cache in code, so it cannot be moved as the others are.
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    if run.is_checking():
        os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"


def after_import(jax: ModuleType) -> None:
    core.note_version("JAX", jax.__version__, oldest="0.10", newest="0.10")
    hardware = importlib.import_module("jax._src.hardware_utils")
    hardware.has_visible_nvidia_gpu = lambda: True  # type: ignore[attr-defined]
