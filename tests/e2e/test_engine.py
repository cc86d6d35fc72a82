"""Calls, divergence, waiting, the pending-launch limit, faults and seeds. Limits and error codes are an H100's."""

import pytest

from harness import ROOT, build, line_of, margay

BUILDS = pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])
SCHEDULES = pytest.mark.parametrize("options", [(), ("--threads", 1), ("--seed", 5)], ids=["all", "one", "seeded"])


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


CALLS = sum((t * t if t % 2 else t) + (-(t % 10) if t % 3 == 0 else fibonacci(t % 10)) + t // 2 for t in range(40))


@BUILDS
@SCHEDULES
@pytest.mark.parametrize(
    ("mode", "ran", "refused"),
    [
        ("calls", CALLS, 0),
        ("reconverge", 128, 0),
        ("child-flag", 1, 0),
        ("host-flag", 1, 0),
        ("clock", 1, 0),
        ("drained", 7096, 0),
        ("tails", 2048, 7096 - 2048),
        ("held", 2048, 2100 - 2048),
        ("nested", 2049, 1),
        ("tail-chain", 5000, 0),
        ("unreached", 0, 0),
    ],
)
def test_result(mode, ran, refused, options, flags):
    run = margay("run", *options, build("engine.cu", *flags), mode)
    assert (run.status, run.out) == (0, f"{ran} {refused} cudaSuccess\n"), run.err
    if mode in ("tails", "held", "nested"):
        assert run.err.count("cudaLimitDevRuntimePendingLaunchCount") == 1
    elif mode != "drained":
        assert run.err == ""


@BUILDS
@pytest.mark.parametrize(
    ("mode", "error"),
    [
        ("null", "cudaErrorIllegalAddress"),
        ("host-pointer", "cudaErrorIllegalAddress"),
        ("overrun", "cudaErrorIllegalAddress"),
        ("misaligned", "cudaErrorMisalignedAddress"),
        ("trap", "cudaErrorLaunchFailure"),
        ("assert", "cudaErrorAssert"),
        ("bad-free", "cudaErrorIllegalAddress"),
    ],
)
def test_a_faulting_child_stops_its_family_and_is_named_once(mode, error, flags):
    run = margay("run", build("engine.cu", *flags), mode)
    assert (run.status, run.out) == (0, f"0 0 {error}\n")
    (message,) = (line for line in run.err.splitlines() if line.startswith("margay: "))
    assert "thread (0,0,0) of block (0,0,0) of kernel fail, launched at engine.cu" in message
    if mode in ("null", "host-pointer", "overrun", "misaligned"):
        assert f"engine.cu:{line_of('engine.cu', '// bad store')} " in message


def test_a_seed_fixes_the_schedule_and_seeds_differ():
    outputs = [margay("run", "--seed", seed, build("engine.cu"), "tickets").out for seed in (1, 1, 1, 2, 3)]
    assert outputs[0] == outputs[1] == outputs[2]
    assert len(set(outputs)) == 3


@BUILDS
@SCHEDULES
def test_a_deadlock_is_proved(options, flags):
    run = margay("run", *options, build("engine.cu", *flags), "deadlock")
    assert run.status == 66
    assert "128 threads in 2 blocks of kernel count_later: spinning" in run.err


def test_an_unsupported_instruction_is_named_when_it_is_reached():
    run = margay("run", build("engine.cu"), "unsupported")
    assert (run.status, run.out) == (125, "")
    assert "multimem.st" in run.err


def test_the_readme_shows_what_the_demo_prints():
    run = margay("check", "--seed", 0, "examples/child_overrun.cu", cwd=ROOT)
    assert (run.status, run.out) == (66, "done\n")
    assert run.err in (ROOT / "README.md").read_text()
