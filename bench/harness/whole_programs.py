"""The modes that time what real programs use: small applications from start to exit, and one feature at a time."""

import fcntl
import os
import tempfile
from pathlib import Path

from .programs import built, timed
from .runners import Cells, Ratio, Runners

PORTABLE_CLIFFS = (
    *("plain", "doubles", "divide", "root", "exp_f", "log_f", "sin_f", "tanh_f", "pow_f", "exp_d", "sin_d", "pow_d"),
    *("int_mod", "int64_mod", "local_array", "call", "virtual_call", "recursion", "divergent", "gather"),
)
CUDA_CLIFFS = (
    *("half1", "half2", "bf16", "half_convert", "bf16_convert", "rsqrt_f", "tex_line", "tex_point", "tex_linear"),
    *("shuffle", "ballot", "match", "cg_reduce", "barrier", "atomic_one", "atomic_spread", "atomic_float"),
    *("atomic_shared", "atomic_cas_loop", "rng_philox", "rng_xorwow", "heap", "tensor"),
)
PLAIN_RUNS = 3
SECONDS_PER_CLIFF = "0.06"


def wait_for_compiler(cache: str) -> None:
    """A helper that has outlived its program holds a lock on the cache, and would disturb the next timing."""
    folder = Path(cache, "margay/jit")
    if folder.exists():
        descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.close(descriptor)


def app(runners: Runners, name: str, _scale: float) -> Cells:
    program = built(name)
    plain = min(timed([program, "cpu"])[1] for _ in range(PLAIN_RUNS))
    cells: Cells = {"C++ ms": plain * 1e3}
    for mode in ("run", "check"):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache:
            for state in ("cold", "warm"):
                _, seconds = timed([*runners.margay_command(mode), program, "gpu"], {"XDG_CACHE_HOME": cache})
                cells[f"{mode}, {state}"] = Ratio(seconds / plain)
                wait_for_compiler(cache)
    return cells


def profiled_app(runners: Runners, name: str, _scale: float) -> Cells:
    """Each is the better of two runs, so that the second finds its code in the cache."""
    ran, profiled = (
        min(timed([*runners.margay_command(mode), built(name), "gpu"])[1] for _ in range(2))
        for mode in ("run", "profile")
    )
    return {"run ms": ran * 1e3, "profile ms": profiled * 1e3, "/ run": Ratio(profiled / ran)}


def nanoseconds(command: list[str], case: str) -> float:
    ended, _ = timed([*command, case], {"MARGAY_JIT": "eager", "SECONDS_EACH": SECONDS_PER_CLIFF})
    return float(ended.stdout.split()[1])


def cliff(runners: Runners, case: str, _scale: float) -> Cells:
    margay = runners.margay_command("run", threads=1)
    ours = nanoseconds([*margay, built("cliffs")], case)
    if case in PORTABLE_CLIFFS:
        peer: Cells = {"/ g++": Ratio(ours / nanoseconds([built("cliffs-native")], case))}
    else:
        peer = {"/ plain": ours / nanoseconds([*margay, built("cliffs")], "plain")}
    return {
        "ns": ours,
        **peer,
        "fast math": Ratio(nanoseconds([*margay, built("cliffs-fast")], case) / ours),
        "-G": Ratio(nanoseconds([*margay, built("cliffs-debug")], case) / ours),
    }
