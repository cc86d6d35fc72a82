"""One function for each mode. Each gives the cells of one row; a cell that is a Ratio gets a geometric mean."""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .programs import APPS, BenchError, Sample, built, sample
from .python import TRITON_KERNELS, torch_startup, triton
from .runners import NATIVE_KERNELS, Cells, Ratio, Runners
from .whole_programs import CUDA_CLIFFS, PORTABLE_CLIFFS, app, cliff, profiled_app

KERNELS = ("stream", "stencil", "matmul", "reduce", "mandelbrot", "nbody", "histogram", "gather")
VARIANTS = (
    "axpy",
    "scale4",
    "blur",
    "heat",
    "transpose",
    "product",
    "scan",
    "bitonic",
    "collatz",
    "prices",
    "series",
    "sparse",
    "scatter",
)
COMPUTE_BOUND = ("matmul", "mandelbrot", "nbody")
ENGINE_ROWS = {
    "children": ("launches", "waves", "200000"),
    "million": ("launches", "loop", "1000000"),
    "tail-chain": ("launches", "tail", "100000"),
    "host-launches": ("launches", "host", "50000"),
    "grid-sync": ("grid_sync", "32", "2000"),
    "full-grid": ("grid_sync", "0", "20"),
}
LAYOUTS = ("coalesced", "chunks-8", "chunks-64", "scattered", "chunks-8-fresh", "scattered-fresh")
LAYOUT_MEBIBYTES = 32
OCLGRIND_SCALE = 1 / 64
LARGE_SCALE = 10
STARTUP_RUNS = 10
MEGABYTE = 1e6


@dataclass
class Table:
    title: str
    rows: Sequence[str]
    cells: Callable[[Runners, str, float], Cells]


def beside_pocl(mode: str, runners: Runners, kernel: str, scale: float) -> tuple[Cells, Sample]:
    peers = [peer.seconds for peer in runners.each_pocl(kernel, scale)]
    ours = runners.margay(mode, kernel, scale)
    cells = {f"PoCL {number} ms": seconds * 1e3 for number, seconds in enumerate(peers, start=1)}
    cells |= {"first ms": ours.first_seconds * 1e3, "margay ms": ours.seconds * 1e3}
    if peers:
        cells["/ best PoCL"] = Ratio(ours.seconds / min(peers))
    return cells, ours


def with_all_history(checked: Sample) -> Sample:
    if "dropped" in checked.remarks:
        raise BenchError(f"check dropped history:\n{checked.remarks}")
    return checked


@functools.cache
def idle_bytes(command: tuple[str, ...]) -> int:
    return sample([*command, built("vector_add")]).peak_bytes


def memory(runners: Runners, checked: Sample) -> Cells:
    used = checked.peak_bytes - idle_bytes(tuple(runners.margay_command("check")))
    return {
        "device MB": checked.device_bytes / MEGABYTE,
        "peak MB": checked.peak_bytes / MEGABYTE,
        "net / device": used / checked.device_bytes,
    }


def run(runners: Runners, kernel: str, scale: float) -> Cells:
    return beside_pocl("run", runners, kernel, scale)[0]


def check(runners: Runners, kernel: str, scale: float) -> Cells:
    cells, ours = beside_pocl("check", runners, kernel, scale)
    return cells | memory(runners, with_all_history(ours))


def check_large(runners: Runners, kernel: str, scale: float) -> Cells:
    small = runners.margay("check", kernel, scale)
    runners.each_pocl(kernel, scale * LARGE_SCALE)  # for their results
    large = with_all_history(runners.margay("check", kernel, scale * LARGE_SCALE))
    growth = {"time growth": Ratio(large.seconds / small.seconds), "peak growth": large.peak_bytes / small.peak_bytes}
    return {"margay ms": large.seconds * 1e3} | growth | memory(runners, large)


def check_memory(runners: Runners, layout: str, _scale: float) -> Cells:
    checked = sample([*runners.margay_command("check"), built("layouts"), layout, str(LAYOUT_MEBIBYTES)])
    checked.device_bytes = LAYOUT_MEBIBYTES << 20
    return {"margay ms": checked.seconds * 1e3} | memory(runners, with_all_history(checked))


def arithmetic(runners: Runners, kernel: str, scale: float) -> Cells:
    without = runners.margay("check", kernel, scale, flags=["--skip", "indices"]).seconds
    usual = runners.margay("check", kernel, scale).seconds
    numerics = runners.margay("check", kernel, scale, flags=["--numerics"]).seconds
    return {"check ms": usual * 1e3, "/ no indices": Ratio(usual / without), "numerics / it": Ratio(numerics / usual)}


def profile(runners: Runners, kernel: str, scale: float) -> Cells:
    plain = runners.margay("run", kernel, scale).seconds
    profiled = runners.margay("profile", kernel, scale).seconds
    return {"run ms": plain * 1e3, "profile ms": profiled * 1e3, "/ run": Ratio(profiled / plain)}


def oclgrind(runners: Runners, kernel: str, scale: float) -> Cells:
    peer = runners.oclgrind(kernel, scale * OCLGRIND_SCALE).seconds
    ours = runners.margay("check", kernel, scale * OCLGRIND_SCALE).first_seconds
    return {"Oclgrind ms": peer * 1e3, "margay ms": ours * 1e3, "times faster": Ratio(peer / ours)}


def one_thread(runners: Runners, kernel: str, scale: float) -> Cells:
    one = runners.margay("run", kernel, scale, threads=1).seconds
    every = runners.margay("run", kernel, scale).seconds
    return {"1 thread ms": one * 1e3, "all ms": every * 1e3, "speed-up": Ratio(one / every)}


def native(runners: Runners, kernel: str, scale: float) -> Cells:
    peer = runners.native(kernel, scale).seconds
    ours = runners.margay("run", kernel, scale).seconds
    return {"loop ms": peer * 1e3, "margay ms": ours * 1e3, "/ loop": Ratio(ours / peer)}


def scaling(runners: Runners, kernel: str, scale: float) -> Cells:
    counts = sorted({runners.threads, *(1 << power for power in range(runners.threads.bit_length()))})
    scale *= runners.threads  # so that the most threads still have enough to do
    peer = [runners.native(kernel, scale, threads).seconds for threads in (1, runners.threads)]
    ours = [runners.margay("run", kernel, scale, threads).seconds for threads in counts]
    cells = {f"margay on {threads}": ours[0] / seconds for threads, seconds in zip(counts, ours, strict=True)}
    loop_gain = peer[0] / peer[1]
    return cells | {f"loop on {runners.threads}": loop_gain, "/ loop's": Ratio(ours[0] / ours[-1] / loop_gain)}


def engine(runners: Runners, row: str, _scale: float) -> Cells:
    program, *arguments = ENGINE_ROWS[row]
    ours = sample([*runners.margay_command("run"), built(program), *arguments])
    return {
        "count": ours.count,
        "ms": ours.seconds * 1e3,
        "per second": ours.count / ours.seconds,
        "peak MB": ours.peak_bytes / MEGABYTE,
    }


def libraries(runners: Runners, row: str, _scale: float) -> Cells:
    peer = sample([built(f"{row}_direct")], {"OPENBLAS_NUM_THREADS": str(runners.threads)}).seconds
    ran, checked = (sample([*runners.margay_command(mode), built(row)]).seconds for mode in ("run", "check"))
    return {"OpenBLAS ms": peer * 1e3, "run / it": Ratio(ran / peer), "check / it": Ratio(checked / peer)}


def wgmma(runners: Runners, instruction: str, _scale: float) -> Cells:
    size = "1024"
    peer = sample([built("wgmma_peer"), size], {"OPENBLAS_NUM_THREADS": str(runners.threads)})
    ours = sample([*runners.margay_command("run"), built(f"{instruction}_gemm"), size])
    if not ours.agrees_with(peer):
        raise BenchError("margay and OpenBLAS give different results")
    return {
        "SGEMM ms": peer.seconds * 1e3,
        "margay ms": ours.seconds * 1e3,
        "/ SGEMM": Ratio(ours.seconds / peer.seconds),
    }


def startup(runners: Runners, _row: str, _scale: float) -> Cells:
    program = built("vector_add")
    alone = [sample([program, "no-cuda"]) for _ in range(STARTUP_RUNS)]
    ours = [sample([*runners.margay_command("run"), program]) for _ in range(STARTUP_RUNS)]
    alone_ms, our_ms = (statistics.median(each.wall_seconds for each in runs) * 1e3 for runs in (alone, ours))
    return {
        "margay ms": our_ms,
        "added ms": our_ms - alone_ms,
        "added MB": (ours[0].peak_bytes - alone[0].peak_bytes) / MEGABYTE,
    }


TABLES = {
    "apps": Table("whole applications, over their plain C++ mode on one thread", APPS, app),
    "cliffs": Table("one feature at a time: CPU time for an element, on one thread", PORTABLE_CLIFFS, cliff),
    "cuda-cliffs": Table("the same for features that plain C++ lacks", CUDA_CLIFFS, cliff),
    "run": Table("margay run beside PoCL", KERNELS, run),
    "variants": Table("margay run beside PoCL, on more kernels of the same kinds", VARIANTS, run),
    "one-thread": Table("margay run on one thread and on all", COMPUTE_BOUND, one_thread),
    "native": Table("margay run beside a plain threaded C++ loop", NATIVE_KERNELS, native),
    "scaling": Table("speed-up over one thread", ("mandelbrot", "nbody"), scaling),
    "check": Table("margay check beside PoCL, which checks nothing", KERNELS, check),
    "check-variants": Table("margay check beside PoCL, on the further kernels", VARIANTS, check),
    "check-large": Table(f"margay check at {LARGE_SCALE} times the size", KERNELS, check_large),
    "check-memory": Table("margay check on a buffer whose words are dealt out in several ways", LAYOUTS, check_memory),
    "arithmetic": Table("what the checks of indices and --numerics add to margay check", KERNELS, arithmetic),
    "oclgrind": Table(
        "the first launch under margay check beside oclgrind --data-races, at 1/64 size", KERNELS, oclgrind
    ),
    "profile": Table("margay profile beside margay run", KERNELS, profile),
    "profile-apps": Table("margay profile beside margay run, on whole applications", APPS, profiled_app),
    "engine": Table("launches and grid syncs", tuple(ENGINE_ROWS), engine),
    "libraries": Table("a library call beside the CPU library that does its arithmetic", ("sgemm",), libraries),
    "wgmma": Table("a 1,024-cube product of halves on tensor cores, beside OpenBLAS's SGEMM", ("wgmma", "mma"), wgmma),
    "triton": Table("margay check beside TRITON_INTERPRET=1, which checks nothing", TRITON_KERNELS, triton),
    "torch-startup": Table("a small Triton launch under margay check, beside import torch", ("launch",), torch_startup),
    "startup": Table("a vector addition from start to exit", ("vector-add",), startup),
}
