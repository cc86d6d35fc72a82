"""The modes that time PyTorch and Triton under margay check, with the interpreter that ./dev test python installs."""

import os
import statistics
from pathlib import Path

from .programs import BENCH, CACHE, BenchError, timed
from .runners import Cells, Ratio, Runners

TRITON_KERNELS = ("softmax", "matmul")
SCRIPT = str(BENCH / "programs/triton_kernels.py")
# Without its bytecode, PyTorch would be compiled again at each import.
KEEP_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}
IMPORT_RUNS = 3


def interpreter() -> str:
    python = Path(os.environ.get("MARGAY_PYTHON", CACHE.parent / "margay/tools/python/bin/python"))
    if not python.exists():
        raise BenchError(f"there is no {python}; ./dev test python installs it, or name one in MARGAY_PYTHON")
    return str(python)


def warmed_up(runners: Runners, case: str) -> list[str]:
    """The command for a case, once it has filled Triton's cache and margay's."""
    command = [*runners.margay_command("check"), interpreter(), SCRIPT, "cuda", case]
    timed(command, KEEP_BYTECODE | {"MARGAY_JIT": "eager"})
    return command


def torch_startup(runners: Runners, case: str, _scale: float) -> Cells:
    commands = ([interpreter(), "-c", "import torch"], warmed_up(runners, case))
    runs = [[timed(command, KEEP_BYTECODE)[1] for command in commands] for _ in range(IMPORT_RUNS)]
    alone, ours = map(statistics.median, zip(*runs, strict=True))
    return {"import s": alone, "margay s": ours, "added s": ours - alone}


def triton(runners: Runners, kernel: str, _scale: float) -> Cells:
    peer = float(timed([interpreter(), SCRIPT, "cpu", kernel], KEEP_BYTECODE | {"TRITON_INTERPRET": "1"})[0].stdout)
    ours = float(timed(warmed_up(runners, kernel), KEEP_BYTECODE)[0].stdout)
    return {"interpreter ms": peer * 1e3, "margay ms": ours * 1e3, "/ interpreter": Ratio(ours / peer)}
