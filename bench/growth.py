#!/usr/bin/env python3
"""Prints how time and memory grow when each job of tests/e2e/programs/growth.cu is made ten times as large."""

import argparse
import os
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "tests/e2e/programs/growth.cu"
# The smaller size of each job, and the worker threads.
JOBS = [
    ("scan", 10_000, 1),
    ("scan", 10_000, 2),
    ("scratch", 1_000, 2),
    ("launches", 30_000, 2),
    ("tails", 30_000, 2),
    ("live-streams", 3_000, 2),
    ("mixed-streams", 3_000, 2),
    ("brief-streams", 3_000, 2),
]


def measure(words: list[str]) -> tuple[float, int]:
    """The seconds that a command takes, and the MiB of its largest process."""
    start = time.perf_counter()
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(words)} ended with status {process.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--margay", default=str(ROOT / "build/bin/margay"))
    parser.add_argument("modes", nargs="*", help="default: all")
    arguments = parser.parse_args()
    print("| command | job | workers | size | seconds | at ten times | MiB | at ten times |\n" + "|---" * 8 + "|")
    for command in ("run", "check"):
        for mode, size, workers in JOBS:
            if arguments.modes and mode not in arguments.modes:
                continue
            words = [arguments.margay, command, "--threads", str(workers), str(SOURCE), mode]
            measure([*words, str(size)])  # fills the caches
            (small, small_mib), (large, large_mib) = (measure([*words, str(each)]) for each in (size, 10 * size))
            print(
                f"| {command} | {mode} | {workers} | {size} | {small:.2f} | {large:.2f} | {small_mib} | {large_mib} |"
            )


if __name__ == "__main__":
    main()
