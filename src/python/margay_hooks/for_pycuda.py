"""PyCUDA compiles with nvcc --cubin, whose cubins carry their PTX under margay."""

import os

from margay_hooks import run


def before_import() -> None:
    run.use_own_cache("PYCUDA_CACHE_DIR", "pycuda")
    os.makedirs(os.environ["PYCUDA_CACHE_DIR"], exist_ok=True)
    os.environ["PYCUDA_DEFAULT_NVCC_FLAGS"] = os.environ.get("PYCUDA_DEFAULT_NVCC_FLAGS", "") + " -lineinfo"
