"""NaNs, sums that depend on the schedule, indices that overflow, unset registers and overruns of local arrays."""

import pytest

from harness import MARGAY, build, line_of, margay, margay_json

SOURCE = "arithmetic.cu"
HAS_COMPILER = (MARGAY.parents[1] / "lib/margay/margay-jit").exists()
BUILDS = pytest.mark.parametrize(
    ("flags", "jit"),
    [
        pytest.param((), "off", id="interpreted"),
        pytest.param((), "eager", id="compiled", marks=pytest.mark.skipif(not HAS_COMPILER, reason="there is no LLVM")),
        pytest.param(("-G",), "off", id="debug"),
    ],
)

BUGS = {
    "nan-produced": "zero-by-zero exp-overflow log-of-zero log-of-negative root-of-negative power-of-negative "
    "power-overflow normalised-zero double-log double-exp double-power to-half half-pair half-atomic half-matrices "
    "long-way diverges",
    "order-dependent-result": "shared-sum scattered-sums",
    "index-overflow": "large-sum large-loop large-shift rescaled rescaled-by-constant",
    "out-of-bounds": "large-signed rescaled-signed",
    "uninitialized-read": "unset-sum unset-best",
}


def check(mode, *flags, jit="", options=("--numerics",)):
    run = margay_json("check", *options, build(SOURCE, *flags), mode, env={"MARGAY_JIT": jit})
    if mode.startswith("large") and not run.out:
        pytest.skip("this machine has no room for an allocation of 4 GiB")
    return run


def lines_by_role(finding):
    return {place["role"]: place["line"] for place in finding["locations"]}


@BUILDS
@pytest.mark.parametrize(("kind", "mode"), [(kind, mode) for kind, modes in BUGS.items() for mode in modes.split()])
def test_a_bug_is_reported_once_at_its_cause(kind, mode, flags, jit):
    run = check(mode, *flags, jit=jit)
    assert (run.status, run.kinds()) == (66, [kind]), run.err
    lines = lines_by_role(run.json["findings"][0])
    cause = lines.get("overflow") or lines.get("origin") or lines["write"]
    assert cause == line_of(SOURCE, f"[{mode}]"), run.err


@BUILDS
@pytest.mark.parametrize("mode", ["correct", "large-correct"])
def test_what_only_resembles_them_is_clean(mode, flags, jit):
    run = check(mode, *flags, jit=jit)
    assert (run.status, run.out, run.kinds()) == (0, "111\n", []), run.err


@pytest.mark.parametrize("mode", ["diverges", "exp-overflow", "half-pair"])
def test_watching_changes_no_result(mode):
    assert check(mode).out == margay("run", build(SOURCE), mode).out


def test_numerics_are_checked_only_on_request():
    run = check("zero-by-zero", options=())
    assert (run.status, run.json["caveats"]) == (0, [])
    assert check("zero-by-zero", options=("--only", "nans")).kinds() == ["nan-produced"]
    assert "not checked: nans" in check("zero-by-zero", options=("--numerics", "--skip", "nans")).err


@pytest.mark.parametrize(
    ("mode", "words"),
    [
        ("zero-by-zero", "0 / 0 gives a NaN in single precision"),
        ("to-half", "converting 100000 gives an infinity in half precision"),
        ("half-pair", "(1, 300) * (1, 300) gives an infinity"),
        ("log-of-zero", "the logarithm of zero gives an infinity"),
        ("shared-sum", "64 additions came to between"),
        ("rescaled", "90,000 * 60,000 is 5,400,000,000, which wraps to 1,105,032,704"),
        ("rescaled", "reads at offset 11,050 rather than 54,000"),
        ("rescaled-signed", "because its index overflowed 32 bits"),
    ],
)
def test_the_report_gives_the_numbers(mode, words):
    assert words in check(mode).err


def test_a_nan_is_traced_to_the_infinity_that_it_came_from():
    (finding,) = check("exp-overflow").json["findings"]
    assert lines_by_role(finding)["use"] == line_of(SOURCE, "{inf-by-inf}")


@pytest.mark.parametrize(
    ("mode", "words"), [("array-by-pointer", "is just past the end of"), ("before-array", "before")]
)
def test_a_debug_build_keeps_local_arrays_apart(mode, words):
    (finding,) = check(mode, "-G", options=()).json["findings"]
    assert f"{words} the local array 'window' of 32 bytes" in finding["message"]
    assert lines_by_role(finding)["write"] == line_of(SOURCE, f"[{mode}]")


def test_a_library_call_that_overflows_is_reported_and_what_follows_is_not():
    (finding,) = margay_json("check", "--numerics", build("gemm_overflow.cu"), "overflow").json["findings"]
    assert "makes an infinity in single precision from finite numbers" in finding["message"]
    assert lines_by_role(finding)["origin"] == line_of("gemm_overflow.cu", "[first]")


@pytest.mark.parametrize("mode", ["given-nan", "fine"])
def test_a_library_call_that_makes_no_nan_is_clean(mode):
    run = margay_json("check", "--numerics", build("gemm_overflow.cu"), mode)
    assert (run.status, run.kinds()) == (0, []), run.err
