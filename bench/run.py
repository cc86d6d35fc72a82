#!/usr/bin/env python3
"""Times margay beside its peers, in one run, and compares every result.

A kernel's time is the best launch after the first, so that no side's compiler is counted.
"first" is margay's first launch.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
from pathlib import Path

from harness.programs import BENCH, BenchError, cpu_model
from harness.runners import Cells, Ratio, Runners, pocl_drivers
from harness.tables import TABLES, Table

DEFAULT_MODES = ("run", "variants", "one-thread", "engine", "startup")
WIDTH = 16


def parse_arguments() -> argparse.Namespace:
    modes = "\n".join(f"  {name:<12} {table.title}: {' '.join(table.rows)}" for name, table in TABLES.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"modes and their rows:\n{modes}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="only these rows")
    parser.add_argument("-m", "--modes", help=f"a list with commas, or all (default: {','.join(DEFAULT_MODES)})")
    parser.add_argument("--margay", type=Path, default=BENCH.parent / "build/bin/margay", help="the program to time")
    parser.add_argument("--flags", default="", help="more options for margay, as in --flags=--no-jit")
    parser.add_argument(
        "--pocl", action="append", default=[], metavar="PREFIX", help="repeatable (default: / and /opt/pocl)"
    )
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every side")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each kernel's work")
    parser.add_argument("--seconds", type=float, default=0.25, help="how long to repeat each kernel")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    arguments = parser.parse_args()

    if arguments.modes is None:
        # Asking for a kernel means its one comparison with PoCL.
        arguments.modes = [mode for mode in DEFAULT_MODES if mode != "one-thread" or not arguments.rows]
    else:
        arguments.modes = list(TABLES) if arguments.modes == "all" else arguments.modes.split(",")
    for mode in arguments.modes:
        if mode not in TABLES:
            parser.error(f"there is no mode {mode}; choose from {', '.join(TABLES)}")
    for row in arguments.rows:
        if not any(row in TABLES[mode].rows for mode in arguments.modes):
            parser.error(f"there is no row {row} in {', '.join(arguments.modes)}; --help lists them")
    if min(arguments.threads, arguments.scale) <= 0:
        parser.error("--threads and --scale must be above 0")
    return arguments


def print_line(label: str, texts: list[str]) -> None:
    print(f"{label:<{WIDTH}}" + "".join(f"{text:>{WIDTH}}" for text in texts), flush=True)


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.2f}"


def print_table(table: Table, rows: list[str], runners: Runners, scale: float) -> dict[str, Cells]:
    """Prints each row as it is measured, and returns those that succeeded."""
    print(f"\n{table.title}")
    measured: dict[str, Cells] = {}
    for row in rows:
        try:
            cells = table.cells(runners, row, scale)
        except BenchError as error:
            print(f"{row:<{WIDTH}}FAILED: {error}", flush=True)
            continue
        if not measured:
            print_line("", list(cells))
        measured[row] = cells
        print_line(row, [figure(value) for value in cells.values()])
    # A mean of some of the rows would pass for the mean of all.
    if len(measured) == len(rows) > 1:
        columns = zip(*(cells.values() for cells in measured.values()), strict=True)
        means = [
            figure(statistics.geometric_mean(column)) if isinstance(column[0], Ratio) else "" for column in columns
        ]
        if any(means):
            print_line("geometric mean", means)
    return measured


def main() -> int:
    arguments = parse_arguments()
    if not arguments.margay.is_file():
        raise BenchError(f"there is no {arguments.margay}; build it with ./dev build, or name it with --margay")
    pocls = pocl_drivers(arguments.pocl)
    runners = Runners(
        str(arguments.margay.resolve()), shlex.split(arguments.flags), pocls, arguments.threads, arguments.seconds
    )
    print(f"{cpu_model()}, {arguments.threads} threads")
    for number, driver in enumerate(pocls, start=1):
        print(f"PoCL {number}: {driver.read_text().strip()}")
    if not pocls:
        print("PoCL was not found, so nothing is compared with it; Debian's package is pocl-opencl-icd")

    results = {}
    complete = True
    for mode in arguments.modes:
        rows = [row for row in TABLES[mode].rows if row in arguments.rows or not arguments.rows]
        if rows:
            results[mode] = print_table(TABLES[mode], rows, runners, arguments.scale)
            complete &= len(results[mode]) == len(rows)
    if arguments.json:
        arguments.json.write_text(
            json.dumps({"cpu": cpu_model(), "threads": arguments.threads, "modes": results}, indent=1)
        )
    return 0 if complete else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BenchError as failure:
        sys.exit(f"bench: {failure}")
