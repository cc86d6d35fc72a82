"""The stand-ins for cuRAND, cuFFT, cuSPARSE, cuSOLVER and NVML print what an H200 printed, and check their calls."""

import os
import re
from decimal import Decimal

import pytest

from harness import ROOT, build, line_of, margay, margay_json

FOLDER = ROOT / "tests/mathlibs"
RECORDED = sorted(source for source in FOLDER.glob("*.c*") if source.with_suffix(".out").exists())
# NVIDIA's host generator takes seconds over each seed of MT19937, so that is compared only on request.
QUICK = [] if os.environ.get("MARGAY_TEST_MT19937") else ["quick"]
ROUNDED = re.compile(r"~([-+.\de]+)")

# Where margay departs from a recording on purpose: the real cuSOLVER fails a correct call after a failed capture.
DEPARTURES = {
    "syevj: 6, waits 1, in a capture 7, captured 0": "syevj: 0, waits 1, in a capture 7, captured 0",
    "gesvd: 6, waits 1, in a capture 7, captured 0": "gesvd: 0, waits 1, in a capture 7, captured 0",
    "gesvdj: 6, waits 1, in a capture 6, captured 0": "gesvdj: 0, waits 1, in a capture 6, captured 0",
}

# The kind of each bug, and what its report says in the manual's terms.
BUGS = {
    "rand-bytes-for-count": ("out-of-bounds", "outputPtr is num = 400 elements of type float"),
    "rand-into-host": ("host-pointer", "outputPtr"),
    "rand-wrong-stream": ("data-race", "curandGenerateUniform"),
    "fft-unpadded": ("out-of-bounds", "with lines padded to 2*(n/2+1) = 10"),
    "fft-unset-batch": ("uninitialized-read", "idata"),
    "fft-input-reused": ("uninitialized-read", "cufftExecC2R"),
    "fft-shared-work-area": ("data-race", "cufftExecC2C"),
    "sparse-indices-from-one": ("out-of-bounds", "csrColInd[1] is 3, but cols = 3 with a base of 0 allows 0 to 2"),
    "sparse-short-offsets": ("out-of-bounds", "csrRowOffsets is rows + 1 = 4 elements"),
    "sparse-falling-offsets": ("out-of-bounds", "csrRowOffsets[2] is 1, less than the offset before it"),
    "sparse-adds-to-unset": ("uninitialized-read", "vecY"),
    "sparse-pointer-mode": ("device-pointer-on-host", "alpha"),
    "sparse-stale-descriptor": ("use-after-free", "csrValues"),
    "solver-lwork-as-bytes": ("out-of-bounds", "lwork times the size of an element"),
    "solver-info-on-host": ("host-pointer", "info"),
    "solver-pivots-from-zero": ("out-of-bounds", "ipiv[0] is 0, but n = 3 with a base of 1 allows 1 to 3"),
    "solver-wrong-triangle": ("uninitialized-read", "cusolverDnSsyevd"),
}


def agree(got, recorded):
    """Numbers that are marked with ~ may be one apart in their last digits."""
    pairs = zip(map(Decimal, ROUNDED.findall(got)), map(Decimal, ROUNDED.findall(recorded)), strict=False)
    close = all(abs(ours - theirs) <= Decimal(1).scaleb(theirs.as_tuple().exponent) for ours, theirs in pairs)
    return close and ROUNDED.sub("~", got) == ROUNDED.sub("~", recorded)


def differences(out, source):
    text = source.with_suffix(".out").read_text()
    text = re.sub(r"generator 142\n(?:  .*\n)*", "", text) if QUICK else text
    recorded = [DEPARTURES.get(line, line) for line in text.splitlines()]
    pairs = zip(out.splitlines(), recorded, strict=True)
    return [(number, *pair) for number, pair in enumerate(pairs, 1) if not agree(*pair)]


@pytest.mark.parametrize("source", RECORDED, ids=lambda source: source.stem)
def test_prints_what_the_gpu_printed_and_check_finds_nothing(source):
    run = margay_json("check", build(source), *QUICK, timeout=600)
    # rand.cpp tries curandGenerateSeeds in a capture, which that spoils, as it does on a GPU.
    expected = (66, ["escaped-capture"]) if source.stem == "rand" else (0, [])
    assert (run.status, run.kinds()) == expected, run.err
    assert differences(run.out, source) == []


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_is_found_at_its_line_and_its_fix_is_clean(bug):
    kind, says = BUGS[bug]
    source = FOLDER / "bugs.cpp"
    run = margay_json("check", build(source), bug)
    assert (run.status, set(run.kinds())) == (66, {kind}), run.err
    assert says in " ".join(run.err.split())
    mark = "// sparse" if bug.startswith("sparse") else f"// {bug}"
    marked = {number for number, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(mark)}
    assert marked
    assert marked <= {place["line"] for finding in run.json["findings"] for place in finding["locations"]}

    run = margay_json("check", build(source), bug, "fixed")
    assert (run.status, run.out, run.kinds(), run.json["notes"]) == (0, "cudaSuccess\n", [], []), run.err


def test_a_failed_status_is_a_note():
    run = margay_json("check", build(FOLDER / "bugs.cpp"), "rand-odd-count")
    (note,) = run.json["notes"]
    assert (run.status, note["message"]) == (0, "curandGenerateNormal fails with CURAND_STATUS_LENGTH_NOT_MULTIPLE")
    assert note["locations"][0]["line"] == line_of(FOLDER / "bugs.cpp", "// rand-odd-count")


def test_without_check_a_bad_index_faults_the_device():
    run = margay("run", build(FOLDER / "bugs.cpp"), "sparse-indices-from-one")
    assert run.out == "cudaErrorIllegalAddress\n"
    assert "csrColInd[1] is 3" in run.err


def test_only_the_tabulated_generators_need_nvidias_library(tmp_path):
    source = FOLDER / "rand.cpp"
    run = margay("run", build(source), env={"MARGAY_CURAND_FOLDER": tmp_path})
    assert run.status == 125
    assert "curandGenerate needs NVIDIA's tables" in run.err
    run = margay("run", build(FOLDER / "bugs.cpp"), "rand-into-host", "fixed", env={"MARGAY_CURAND_FOLDER": tmp_path})
    assert (run.status, run.out) == (0, "cudaSuccess\n")
