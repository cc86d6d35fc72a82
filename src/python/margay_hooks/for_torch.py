"""PyTorch's wheels hold no PTX, so its own operators run on the CPU (see torch_operators) and only the user's kernels
run in the emulator. A check uses its cudaMallocAsync allocator, in which each tensor is an allocation of its own."""

import importlib
import os
from types import ModuleType

from margay_hooks import core, run


def before_import() -> None:
    run.use_own_cache("TORCH_EXTENSIONS_DIR", "torch-extensions")
    run.use_own_cache("TORCHINDUCTOR_CACHE_DIR", "torch-inductor")
    # A pool of processes would import PyTorch once more in each, on cores that the emulator needs.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    # Threads that spin between operators would take the cores from the emulator's workers.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    if run.is_checking():
        os.environ.pop("PYTORCH_ALLOC_CONF", None)
        os.environ.pop("PYTORCH_NO_CUDA_MEMORY_CACHING", None)
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"


def after_import(torch: ModuleType) -> None:
    if torch.version.cuda is None:
        return
    core.note_version("PyTorch", torch.__version__, oldest="2.9", newest="2.16")
    torch.backends.cudnn.enabled = False
    for backend in ("flash", "mem_efficient", "cudnn"):
        getattr(torch.backends.cuda, f"enable_{backend}_sdp")(False)
    # The backward pass then has the stack of the user's call.
    torch._C._set_multithreading_enabled(False)
    if not run.options()["python"]["torch_kernels"]:
        importlib.import_module("margay_hooks.torch_operators.registration").install()
