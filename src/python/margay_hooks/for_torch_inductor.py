"""torch.compile's trees of CUDA graphs need the caching allocator, which a check replaces. Plain graphs do not."""

from types import ModuleType

from margay_hooks import run


def after_import(config: ModuleType) -> None:
    if run.is_checking():
        config.triton.cudagraph_trees = False
