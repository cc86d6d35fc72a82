"""Blackwell's instructions other than tcgen05, against the PTX manual's definitions. None was recorded on hardware."""

import pytest

from harness import build, margay, margay_json

# How many results each program prints.
RESULTS = {"narrow_matrices": 16, "copy_modes": 13, "arithmetic": 8}
INVALID_VALUE, NOT_SUPPORTED = "1", "801"


def blackwell(name):
    """The sources name their own architecture."""
    return build(f"blackwell/{name}.cu", defaults=("-lineinfo", "-std=c++17"))


def results_of(run):
    return [line.split(": ")[1] for line in run.out.splitlines()]


@pytest.mark.parametrize("tier", ["eager", "off"])
@pytest.mark.parametrize("name", RESULTS)
def test_results_are_as_the_manual_defines_them(name, tier):
    run = margay("run", blackwell(name), env={"MARGAY_JIT": tier})
    assert (results_of(run), run.err) == (["0 wrong"] * RESULTS[name], ""), run.out


@pytest.mark.parametrize("name", RESULTS)
def test_they_are_clean(name):
    run = margay_json("check", "--strict-races", blackwell(name))
    assert (run.status, run.json["findings"], run.json["notes"]) == (0, [], []), run.err


def test_the_encoders_follow_the_rules_of_cuda_h():
    run = margay("run", blackwell("copy_modes"), "arguments")
    assert results_of(run) == ["0"] * 3 + [INVALID_VALUE] * 13, run.out


def test_hopper_has_none_of_the_new_maps():
    run = margay("run", "--device", "h100", blackwell("copy_modes"), "arguments")
    assert results_of(run)[:3] == [INVALID_VALUE, INVALID_VALUE, NOT_SUPPORTED]


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("tall_box", "it moves four single rows, and its map's box has 2 rows"),
        ("padded_start", "its first coordinate is not a multiple of 128"),
        ("padded_store", "can only be loaded"),
        ("long_halo", "its halo is not below 32"),
    ],
)
def test_an_illegal_copy_fails_with_the_reason(fault, reason):
    run = margay("run", blackwell("copy_modes"), fault)
    assert run.out == "cudaErrorIllegalInstruction\n"
    assert reason in run.err


@pytest.mark.parametrize(
    ("name", "card", "reason"),
    [
        ("narrow_matrices", "b200", "needs tensor cores of compute capability 12.0; the B200 has 10.0"),
        ("arithmetic", "h100", "stochastic rounding at arithmetic.cu"),
        ("copy_modes", "rtx5090", "has PTX only for another architecture than the RTX 5090's"),
    ],
)
def test_a_card_that_lacks_them_refuses_them(name, card, reason):
    assert reason in margay("run", "--device", card, blackwell(name)).err


@pytest.mark.parametrize(
    ("digits", "words"),
    [("1000", "A by {1, 0}"), ("0200", "A by {0, 2}"), ("0040", "B by {4, 0}"), ("0004", "B by {0, 4}")],
)
def test_a_selector_of_scale_factors_that_is_out_of_range_is_refused(digits, words):
    run = margay("run", blackwell("narrow_matrices"), digits)
    assert run.status != 0
    assert f"selects the scale factors of {words}" in run.err
