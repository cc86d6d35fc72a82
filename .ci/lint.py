"""Runs every formatter's check and linter on the given files, or on all that git knows. Use it through ./dev lint."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Command = list[str]


def tracked_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, check=True, capture_output=True, text=True).stdout.split("\0")
    return [Path(name) for name in names if Path(name).is_file()]


def is_shell_script(path: Path) -> bool:
    with path.open("rb") as file:
        return re.match(rb"#!.*\b(ba)?sh\b", file.readline(80)) is not None


def translation_units() -> dict[Path, set[Path]]:
    """Each with its sources. The build compiles most directories as one unit, which only includes them."""
    units = {Path(entry["file"]) for entry in json.loads(Path("build/compile_commands.json").read_text())}
    return {unit: {unit, *map(Path, re.findall(r'^#include "(/.+\.cpp)"', unit.read_text(), re.M))} for unit in units}


def tidy_plugin() -> Path:
    source, plugin = Path(".ci/own_code_only.cpp"), Path("build/own_code_only.so").resolve()
    if not plugin.exists() or plugin.stat().st_mtime < source.stat().st_mtime:
        flags = ["-std=c++17", "-shared", "-fPIC", "-isystem", "/usr/lib/llvm-19/include"]
        subprocess.run(["clang++-19", *flags, source, "-o", plugin], check=True)
    return plugin


def commands(files: list[Path]) -> Iterator[Command]:
    python = [str(path) for path in files if path.suffix == ".py"]
    whole_sets = [
        (["clang-format-19", "--dry-run", "--Werror"], [str(path) for path in files if path.suffix in (".cpp", ".h")]),
        (["shellcheck"], [str(path) for path in files if is_shell_script(path)]),
        (["ruff", "check", "--quiet"], python),
        (["ruff", "format", "--check", "--quiet"], python),
        (["mypy", "--no-error-summary"], [name for name in python if not name.startswith(("tests/", "examples/"))]),
    ]
    yield from (tool + names for tool, names in whole_sets if names)

    # The largest first, so that no core is left with one long file at the end.
    wanted = {path.resolve() for path in files}
    units = {unit: sources for unit, sources in translation_units().items() if sources & wanted}
    for unit in sorted(units, key=lambda unit: -sum(path.stat().st_size for path in units[unit])):
        options = [f"--load={tidy_plugin()}", "--config-file=.clang-tidy", "-p", "build", "--quiet"]
        yield ["clang-tidy-19", *options, str(unit)]


def passes(command: Command) -> bool:
    done = subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        print(f"{command[0]} failed:\n{done.stdout}", flush=True)
    return done.returncode == 0


def main(names: list[str]) -> int:
    files = [Path(name) for name in names] or tracked_files()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, commands(files)))
    print(f"lint: {results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
