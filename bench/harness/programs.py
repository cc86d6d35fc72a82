"""Builds the benchmark programs, cached by their sources and compilers, and runs them."""

import functools
import hashlib
import json
import math
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "margay-bench"
TIMEOUT_SECONDS = 600
# Of the largest value. It allows for fused multiply-adds and for each side's approximate square root.
TOLERANCE = 1e-4

NVCC = ["nvcc", "-std=c++20", "-O2", "-arch=sm_90", "-lineinfo"]
CXX = [os.environ.get("CXX", "c++"), "-std=c++20", "-O3"]
HOST = ["host/main.cpp", "host/workloads.cpp"]
APPS = ("denoise", "forest", "kmers", "raytrace", "search", "solver", "spelling", "transformer")
# PTX alone, which is all that margay reads, halves the time to build.
NVCC_PTX = ["nvcc", "-std=c++17", "-O3", "-gencode", "arch=compute_90,code=compute_90"]
TENSOR_GEMM = [*NVCC[:3], "-gencode=arch=compute_90a,code=compute_90a", "programs/wgmma_gemm.cu", "-lcuda"]
RECIPES = {
    **{app: [*NVCC_PTX, "-lineinfo", f"apps/{app}.cu"] for app in APPS},
    "denoise": [*NVCC_PTX, "-lineinfo", "--use_fast_math", "apps/denoise.cu"],
    "cliffs": [*NVCC_PTX, "programs/cliffs.cu"],
    "cliffs-fast": [*NVCC_PTX, "--use_fast_math", "programs/cliffs.cu"],
    "cliffs-debug": [*NVCC_PTX, "-G", "programs/cliffs.cu"],
    "cliffs-native": [CXX[0], "-std=c++17", "-O2", "-x", "c++", "programs/cliffs.cu"],
    "cuda": [*NVCC, *HOST, "host/cuda.cu"],
    "opencl": [*CXX, *HOST, "host/opencl.cpp", "-lOpenCL"],
    "native": [*CXX, "-march=native", "-fno-math-errno", "-pthread", *HOST, "host/native.cpp"],
    "launches": [*NVCC, "-rdc=true", "programs/launches.cu"],
    "layouts": [*NVCC, "programs/layouts.cu"],
    "grid_sync": [*NVCC, "programs/grid_sync.cu"],
    "sgemm": [*NVCC, "programs/sgemm.cpp", "-lcublas"],
    "sgemm_direct": [*CXX, "-DDIRECT", "programs/sgemm.cpp", "-lopenblas"],
    "wgmma_gemm": TENSOR_GEMM,
    "mma_gemm": [*TENSOR_GEMM, "-DMMA"],
    "wgmma_peer": [*CXX, "-DPEER", "-x", "c++", "programs/wgmma_gemm.cu", "-lopenblas"],
    "vector_add": [*NVCC, "programs/vector_add.cu"],
}


class BenchError(Exception):
    """A program could not be built, failed, or gave another result than its peer."""


@dataclass
class Sample:
    """What one program printed, and how long its process lived."""

    wall_seconds: float
    peak_bytes: int
    remarks: str
    seconds: float = 0
    first_seconds: float = 0
    count: int = 0
    device_bytes: int = 0
    digest: str = ""
    values: list[str] = field(default_factory=list)

    def agrees_with(self, other: "Sample") -> bool:
        if self.digest != other.digest or len(self.values) != len(other.values):
            return False
        margin = TOLERANCE * max((abs(float(value)) for value in other.values), default=0)
        return all(
            math.isclose(float(a), float(b), abs_tol=margin) for a, b in zip(self.values, other.values, strict=True)
        )


@functools.cache
def cpu_model() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "unknown CPU")


@functools.cache
def built(name: str) -> str:
    recipe = RECIPES[name]
    compiler = shutil.which(recipe[0])
    if compiler is None:
        raise BenchError(f"{recipe[0]} is not on the PATH; ./dev build installs it")
    key = hashlib.sha256(
        repr((recipe, os.path.realpath(compiler), os.environ.get("NVCC_APPEND_FLAGS"), cpu_model())).encode()
    )
    sources = [BENCH / word for word in recipe if (BENCH / word).is_file()]
    headers = [*sorted(BENCH.glob("*/*.h")), BENCH.parent / "examples/hopper.h"]
    for source in [*sources, *headers, *sorted(BENCH.glob("kernels/*.cl"))]:
        key.update(source.read_bytes())
    program = CACHE / f"{name}-{key.hexdigest()[:16]}"
    if not program.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = program.with_suffix(f".{os.getpid()}")
        compiled = subprocess.run([*recipe, "-o", str(partial)], cwd=BENCH, capture_output=True, text=True, check=False)
        if compiled.returncode != 0:
            raise BenchError(f"{shlex.join(recipe)} failed:\n{compiled.stderr}")
        partial.replace(program)
    return str(program)


def timed(
    command: Sequence[str], environment: Mapping[str, str] | None = None
) -> tuple[subprocess.CompletedProcess[str], float]:
    """The command, which must succeed, and its wall time in seconds."""
    start = time.perf_counter()
    try:
        ended = subprocess.run(
            command,
            cwd=BENCH / "kernels",
            env={**os.environ, **(environment or {})},
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(str(error)) from error
    wall_seconds = time.perf_counter() - start
    if ended.returncode != 0:
        raise BenchError(f"{shlex.join(command)} ended with status {ended.returncode}:\n{ended.stderr[-2000:]}")
    return ended, wall_seconds


def sample(command: Sequence[str], environment: Mapping[str, str] | None = None) -> Sample:
    ended, wall_seconds = timed(command, environment)
    return Sample(wall_seconds=wall_seconds, remarks=ended.stderr, **json.loads(ended.stdout))
