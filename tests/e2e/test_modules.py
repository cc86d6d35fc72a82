"""A module's code is lowered once for the contexts that load it, and what is unloaded does not pile up."""

import pytest

from harness import MARGAY, build, margay, margay_json

ROUNDS = 600
# One module of reloads.cu takes 200,000 bytes. Up to a limit, workers and checkers remember allocations that are freed.
MOST_BYTES_PER_ROUND = 15_000
needs_compiler = pytest.mark.skipif(
    not (MARGAY.parents[1] / "lib/margay/margay-jit").exists(), reason="margay was built without LLVM"
)


@pytest.mark.parametrize(
    ("command", "mode"), [("run", "same"), ("run", "distinct"), ("run", "reset"), ("check", "plain")]
)
def test_loading_and_unloading_does_not_grow_the_process(command, mode):
    run = margay(command, "--no-jit", "--threads", 1, build("reloads.cu"), mode, ROUNDS)
    assert run.status == 0, run.out + run.err
    assert int(run.out) < MOST_BYTES_PER_ROUND * ROUNDS / 2


@needs_compiler
@pytest.mark.parametrize(
    ("mode", "count", "versions"), [("same", 5, 1), ("reset", 5, 1), ("contexts", 0, 1), ("contexts", 1, 2)]
)
def test_code_is_shared_unless_its_variables_must_differ(mode, count, versions):
    run = margay("run", "--gpus", 2, build("reloads.cu"), mode, count, env={"MARGAY_JIT": "eager,verbose"})
    assert (run.status, run.err.count("jit: give")) == (0, versions), run.out + run.err


def test_a_graph_keeps_the_code_of_an_unloaded_module():
    run = margay("run", "--no-jit", build("reloads.cu"), "graph", 100)
    assert run.status == 0, run.out + run.err


@pytest.mark.parametrize("resets", [1, 2, 5, 9])
def test_the_address_of_a_variable_is_stale_after_a_reset(resets):
    findings = margay_json("check", build("reloads.cu"), "stale", resets).json["findings"]
    assert [finding["kind"] for finding in findings] == ["use-after-free"]
