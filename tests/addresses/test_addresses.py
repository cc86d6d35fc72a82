"""Margay itself stays inside the memory behind allocations, and touches none that it has freed."""

import os

import pytest

from harness import ROOT, build, margay

SOURCES = sorted((ROOT / "tests/conformance").glob("*.cu"))


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.stem)
def test_conformance_program(source):
    # Only some folders are instrumented, and the core is never destroyed.
    options = "ASAN_OPTIONS=detect_leaks=0 detect_container_overflow=0 detect_stack_use_after_return=0"
    run = margay("run", "env", f"LD_PRELOAD={os.environ['ASAN_RUNTIME']}", options, build(source), timeout=600)
    assert run.status == 0, run.err
    assert run.out == source.with_suffix(".out").read_text()
