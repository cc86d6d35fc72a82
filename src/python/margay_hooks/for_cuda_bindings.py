"""cuda-bindings holds a stripped static runtime, which margay cannot enter.

Its other modules reach that runtime through the table that cyruntime exports to Cython, so the table is pointed at
margay's runtime before they read it.
"""

import ctypes
import importlib
from types import ModuleType

from margay_hooks import run


def after_import(cyruntime: ModuleType) -> None:
    major = run.release_of(importlib.import_module("cuda.bindings").__version__)[0]
    runtime = ctypes.CDLL(f"libcudart.so.{major}")
    set_pointer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
        ("PyCapsule_SetPointer", ctypes.pythonapi)
    )
    for name, capsule in cyruntime.__pyx_capi__.items():
        # CUDA 12's header gives some calls a suffix.
        function = getattr(runtime, f"{name}_v2", None) if major == 12 else None
        function = function or getattr(runtime, name, None)
        if function is not None:
            set_pointer(capsule, ctypes.cast(function, ctypes.c_void_p))
