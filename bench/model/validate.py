#!/usr/bin/env python3
"""Compares the estimates and the advice of `margay profile` with what each program here took on an H100.

A program's times are in the .tsv file of its name. For launches, each row has the arguments and then the microseconds.
For kernels, it has a name, the microseconds, the advice, and the kernel that follows that advice.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
LAUNCHES = ("nested_loop", "shapes", "held_out")
KERNELS = ("ladders", "fitted_kernels", "held_out_kernels")
FACTORS = (1.5, 2)


@dataclass
class Row:
    arguments: list[str]
    microseconds: float
    advice: str = "-"


def measured_rows(program: str) -> list[Row]:
    lines = (HERE / f"{program}.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    if program in KERNELS:
        return [Row([name], float(microseconds), advice) for name, microseconds, advice, _ in rows[1:]]
    return [Row(row[:-1], float(row[-1])) for row in rows]


def profile(margay: Path, program: str, arguments: list[str]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "profile.json")
        command = [str(margay), "profile", "--json", str(path), str(HERE / f"{program}.cu"), *arguments]
        ended = subprocess.run(command, capture_output=True, text=True, check=False)
        if ended.returncode != 0:
            sys.exit(f"{program} {' '.join(arguments)} failed:\n{ended.stderr}")
        return json.loads(path.read_text())


def is_at_marked_line(advice: Any, name: str) -> bool:
    line: str = Path(advice["file"]).read_text().splitlines()[advice["line"] - 1]
    return line.endswith(f"// <- {name}")


def validate(margay: Path, program: str, only: list[str]) -> None:
    errors = []
    right, at_line, quiet = [], [], []
    print(f"{program:<28}{'H100 us':>10}{'estimate':>10}{'ratio':>7}  {'bound':<9}advice")
    for row in measured_rows(program):
        name = " ".join(row.arguments)
        if only and not any(text in name for text in only):
            continue
        result = profile(margay, program, row.arguments)
        estimated, advice = result["estimated_us"], result["advice"]
        ratio = estimated / row.microseconds
        errors.append(max(ratio, 1 / ratio))
        best = advice[0]["action"] if advice else "none"
        remark = "" if row.advice in ("-", best) else f" (should be {row.advice})"
        if row.advice == "none":
            quiet.append(not advice)
        elif row.advice != "-":
            right.append(best == row.advice)
            at_line.append(right[-1] and is_at_marked_line(advice[0], name))
            remark += " (at another line)" if right[-1] and not at_line[-1] else ""
        bound = max(result["kernels"], key=lambda kernel: kernel["estimated_us"])["bound"]
        actions = ", ".join(f"{each['action']} {each['estimated_us']:.0f}" for each in advice)
        print(f"  {name:<26}{row.microseconds:>10.1f}{estimated:>10.1f}{ratio:>7.2f}  {bound:<9}{actions}{remark}")
        sys.stdout.flush()
    if not errors:
        return
    within = ", ".join(f"{sum(error <= factor for error in errors)} within {factor}" for factor in FACTORS)
    print(f"Of {len(errors)} estimates, {within}; median {statistics.median(errors):.2f}, worst {max(errors):.2f}")
    if program in KERNELS:
        print(f"The best advice is right for {sum(right)} of {len(right)}, and at the marked line for {sum(at_line)}")
        print(f"Of {len(quiet)} with nothing to mend, {sum(quiet)} get no advice")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", choices=LAUNCHES + KERNELS, help="default: all")
    parser.add_argument("rows", nargs="*", help="only the rows that have one of these texts")
    parser.add_argument("--margay", type=Path, default=HERE.parents[1] / "build/bin/margay")
    arguments = parser.parse_args()
    for program in [arguments.program] if arguments.program else LAUNCHES + KERNELS:
        validate(arguments.margay, program, arguments.rows)


if __name__ == "__main__":
    main()
