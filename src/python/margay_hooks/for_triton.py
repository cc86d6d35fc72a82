"""Triton compiles with ptxas, whose cubins carry their PTX under margay, and links its launchers to the driver."""

import os
from types import ModuleType

from margay_hooks import core, run


def before_import() -> None:
    run.use_own_cache("TRITON_CACHE_DIR", "triton")
    os.environ["TRITON_LIBCUDA_PATH"] = str(run.LIBRARY_FOLDER)
    os.environ.pop("TRITON_DISABLE_LINE_INFO", None)


def after_import(triton: ModuleType) -> None:
    core.note_version("Triton", triton.__version__, oldest="3.5", newest="3.9")
