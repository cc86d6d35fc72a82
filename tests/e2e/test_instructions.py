"""Replays what an H100 computed for each family of instructions. tests/instructions has the cases and the recorder."""

import functools
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from harness import MARGAY, ROOT, build, cpu_levels, execute, margay

FOLDER = ROOT / "tests/instructions"
CASES = sorted(FOLDER.glob("cases/*.txt"))
# The kernels of these two families are past the compiler's limit, and it writes none of their forms inline.
COMPILED_CASES = [path for path in CASES if path.stem not in ("video", "wmma")]
FLAGS = ("-O1", "-arch=compute_90", "-code=compute_90")


@functools.cache
def program(*flags, cases=tuple(CASES)):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in ("instructions.cu", "operands.h"):
            shutil.copy(FOLDER / file, folder)
        generated = execute(sys.executable, FOLDER / "generate.py", folder / "cases.inc", *cases)
        assert generated.status == 0, generated.err
        return build(folder / "instructions.cu", *flags, defaults=FLAGS)


def replay(binary, family, recording, **options):
    run = margay("run", binary, "replay", family, FOLDER / "recordings" / recording, **options)
    assert (run.status, run.err) == (0, ""), run.out + run.err
    assert run.out.endswith(" cases, 0 mismatches\n")


@pytest.mark.parametrize("level", cpu_levels())
@pytest.mark.parametrize("cases", CASES, ids=lambda path: path.stem)
def test_results_are_the_hardwares(cases, level):
    replay(program(), cases.stem, cases.name, env={"MARGAY_CPU": level})


@pytest.mark.skipif(not (MARGAY.parents[1] / "lib/margay/margay-jit").exists(), reason="margay was built without LLVM")
@pytest.mark.parametrize("level", [level for level in cpu_levels() if level.values[0] == "avx2"])
@pytest.mark.parametrize("cases", COMPILED_CASES, ids=lambda path: path.stem)
def test_compiled_results_are_the_hardwares(cases, level):
    """Eager fails rather than leave a family's kernel in the interpreter."""
    replay(program(), cases.stem, cases.name, env={"MARGAY_CPU": level, "MARGAY_JIT": "eager"})


def test_debug_builds_fuse_nothing():
    replay(program("-G", cases=(FOLDER / "cases/contraction.txt",)), "contraction", "contraction-debug.txt")


def test_a_mismatch_names_its_case_and_rows():
    run = margay("run", program(), "replay", "contraction", FOLDER / "recordings/contraction-debug.txt")
    assert run.status == 1
    assert "MISMATCH .reg .f32 t, u; mul.f32 t, $f32, $f32; add.f32 =b32, t, $f32\nAmong these rows:\n" in run.out


@pytest.mark.parametrize(("name", "flags"), [("default", ()), ("debug", ("-G",)), ("fast", ("--use_fast_math",))])
def test_ordinary_code_gets_the_hardwares_last_bits(name, flags):
    run = margay("run", build("math_bits.cu", *flags))
    assert (run.status, run.err) == (0, "")
    assert run.out == (FOLDER / f"recordings/math_bits.{name}.out").read_text()


def test_work_stealing_and_bulk_stores():
    run = margay("run", build("newer_targets.cu", defaults=("-arch=compute_100",)))
    assert (run.status, run.out, run.err) == (0, "1 1 1 1 1 fc cudaSuccess\n", "")
