"""Runs a framework's hooks around its import. Every Python of a run loads this, so it imports little."""

from __future__ import annotations

import importlib
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HOOKS = {
    "_pytest": "for_pytest",
    "cuda.bindings.cyruntime": "for_cuda_bindings",
    "cupy": "for_cupy",
    "jax": "for_jax",
    "numba.cuda": "for_numba",
    "pycuda": "for_pycuda",
    "torch": "for_torch",
    "torch._inductor.config": "for_torch_inductor",
    "torch.utils.cpp_extension": "for_torch_extensions",
    "triton": "for_triton",
}


class HookedLoader:
    """Stands in for a module's loader until the module is about to run."""

    def __init__(self, spec: ModuleSpec) -> None:
        self.spec = spec
        self.loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.spec.loader = module.__loader__ = self.loader
        hooks = importlib.import_module(f"margay_hooks.{HOOKS[self.spec.name]}")
        self.run(hooks, "before_import")
        self.loader.exec_module(module)
        self.run(hooks, "after_import", sys.modules[self.spec.name])

    def run(self, hooks: ModuleType, step: str, *arguments: ModuleType) -> None:
        try:
            if hasattr(hooks, step):
                getattr(hooks, step)(*arguments)
        except (AttributeError, ImportError, KeyError, TypeError) as error:
            importlib.import_module("margay_hooks.core").refuse(
                f"this version of {self.spec.name} differs from those that margay knows ({error}). "
                "Install one that docs/python.md lists"
            )


class Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in HOOKS:
            return None
        for finder in sys.meta_path:
            spec = finder.find_spec(name, path, target) if finder is not self and hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = HookedLoader(spec)  # type: ignore[assignment]
                return spec
        return None


def watch() -> None:
    sys.meta_path.insert(0, Finder())
