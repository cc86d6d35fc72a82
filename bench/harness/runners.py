"""The ways to run one kernel: margay, each PoCL, Oclgrind and the plain loop."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .programs import BenchError, Sample, built, sample

NATIVE_KERNELS = ("stream", "mandelbrot", "nbody")
USUAL_POCL_PREFIXES = ("/", "/opt/pocl")


class Ratio(float):
    pass


Cells = dict[str, float]


def pocl_drivers(prefixes: list[str]) -> list[Path]:
    """The ICD file of the PoCL installed under each prefix. One that the user named must exist."""
    drivers = [Path(prefix, "etc/OpenCL/vendors/pocl.icd") for prefix in prefixes or USUAL_POCL_PREFIXES]
    missing = [driver for driver in drivers if not driver.exists()]
    if prefixes and missing:
        raise BenchError(f"there is no PoCL at {missing[0]}")
    return [driver for driver in drivers if driver not in missing]


@dataclass
class Runners:
    margay_path: str
    margay_flags: list[str]
    pocls: list[Path]
    threads: int
    budget_seconds: float
    # The first result for each kernel and scale, and who gave it. Every later one must agree.
    references: dict[tuple[str, float], tuple[str, Sample]] = field(default_factory=dict)

    def margay_command(self, mode: str, threads: int | None = None) -> list[str]:
        return [self.margay_path, mode, "--threads", str(threads or self.threads), *self.margay_flags]

    def margay(
        self, mode: str, kernel: str, scale: float, threads: int | None = None, flags: Sequence[str] = ()
    ) -> Sample:
        command = [*self.margay_command(mode, threads), *flags, built("cuda")]
        return self._run(f"margay {mode}", command, kernel, scale, {})

    def each_pocl(self, kernel: str, scale: float) -> list[Sample]:
        threads = str(self.threads)
        # The variable has one name before PoCL 4 and another since.
        limits = {"POCL_MAX_PTHREAD_COUNT": threads, "POCL_CPU_MAX_CU_COUNT": threads}
        return [
            self._run(str(driver), [built("opencl")], kernel, scale, {"OCL_ICD_VENDORS": str(driver), **limits})
            for driver in self.pocls
        ]

    def native(self, kernel: str, scale: float, threads: int | None = None) -> Sample:
        return self._run(
            "the plain loop", [built("native")], kernel, scale, {"BENCH_THREADS": str(threads or self.threads)}
        )

    def oclgrind(self, kernel: str, scale: float) -> Sample:
        if shutil.which("oclgrind") is None:
            raise BenchError("oclgrind is not on the PATH; Debian's package has that name")
        command = ["oclgrind", "--data-races", "--num-threads", str(self.threads), built("opencl")]
        # It compiles nothing in a launch, so one launch is a fair time.
        return self._run("Oclgrind", command, kernel, scale, {}, once=True)

    def _run(
        self,
        who: str,
        command: list[str],
        kernel: str,
        scale: float,
        environment: dict[str, str],
        *,
        once: bool = False,
    ) -> Sample:
        result = sample([*command, kernel, str(scale), str(0 if once else self.budget_seconds)], environment)
        first, reference = self.references.setdefault((kernel, scale), (who, result))
        if not result.agrees_with(reference):
            raise BenchError(f"{who} and {first} give different results")
        return result
