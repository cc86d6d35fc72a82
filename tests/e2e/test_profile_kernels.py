"""margay profile on ordinary kernels: their times and bounds, the advice for their code, and --baseline."""

import functools
import json
import re

import pytest

from harness import ROOT, build, line_of, margay, margay_json

COUNTED = "profile/counted.cu"
FITTED = ROOT / "bench/model/fitted_kernels.cu"
ROWS = [line.split("\t") for line in FITTED.with_suffix(".tsv").read_text().splitlines() if not line.startswith("#")]
MEASURED = {name: (float(microseconds), advice, twin) for name, microseconds, advice, twin in ROWS[1:]}
# One for each remedy, with its bound.
FAULTY = {
    "drift_structures": "dram",
    "scan_conflicted": "shared",
    "refine_mixed": "special",
    "total_by_threads": "atomics",
    "hash_few_blocks": "latency",
    "scale_small_blocks": "latency",
    "mode_in_local": "l2",
    "decay_double": "issue",
}


@functools.cache
def fitted(name, *options):
    run = margay_json("profile", *options, build(FITTED), name)
    assert run.status == 0, run.err
    return run.json


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_gets_its_advice_and_its_twin_gets_none(name):
    microseconds, action, twin = MEASURED[name]
    faulty, mended = fitted(name), fitted(twin)
    (kernel,) = faulty["kernels"]
    best = faulty["advice"][0]
    assert (best["action"], best["line"]) == (action, line_of(FITTED, f"// <- {name}"))
    assert (best["kernel"], kernel["bound"]) == (kernel["name"], FAULTY[name])
    assert mended["advice"] == []
    assert kernel["estimated_us"] == faulty["estimated_us"]
    assert 1 / 1.5 <= kernel["estimated_us"] / microseconds <= 1.5
    assert 1 / 1.5 <= mended["estimated_us"] / MEASURED[twin][0] <= 1.5
    assert 1 / 2 <= best["estimated_us"] / MEASURED[twin][0] <= 2


def test_rates_and_occupancy():
    result = fitted("drift_arrays")
    (kernel,) = result["kernels"]
    elements = 2 << 20
    assert (kernel["flops"], kernel["l2_bytes"]) == (2 * elements, 3 * 4 * elements)
    assert kernel["gflops_per_s"] == pytest.approx(kernel["flops"] / kernel["running_us"] / 1000, rel=1e-3)
    assert kernel["roofline"]["flops_per_byte"] == pytest.approx(2 / 12, rel=1e-3)
    assert kernel["gflops_per_s"] < kernel["roofline"]["roof_gflops_per_s"] < result["peaks"]["gflops_per_s"]["single"]
    assert sum(line["estimated_us"] for line in kernel["lines"]) == pytest.approx(kernel["running_us"], rel=1e-3)
    assert (kernel["occupancy"], kernel["occupancy_limit"]) == (1, "warps")
    assert (result["copies"]["count"], result["copies"]["bytes"]) == (4, 4 * 4 * elements)
    assert result["peaks"]["dram_gb_per_s"] == pytest.approx(3352, rel=1e-3)  # as on the data sheet

    (narrow,) = fitted("scale_small_blocks")["kernels"]
    assert (narrow["occupancy"], narrow["occupancy_limit"]) == (0.5, "blocks")


def test_spills_are_local_memory():
    result = fitted("diffuse_spilled")
    assert result["kernels"][0]["spilled_bytes"] > 0
    assert result["advice"][0]["action"] == "avoid-local-memory"
    assert "spills" in result["advice"][0]["message"]


def test_estimates_do_not_depend_on_the_workers():
    assert (
        fitted("drift_structures", "--threads", 1)["kernels"] == fitted("drift_structures", "--threads", 3)["kernels"]
    )


def test_the_example_is_what_the_manual_says():
    source = ROOT / "examples/row_norms.cu"
    before, after = (margay_json("profile", build(source), mode) for mode in ("before", "after"))
    assert before.out == after.out == "total 945173.2\n"  # as on an H100
    best = before.json["advice"][0]
    assert (best["action"], best["line"]) == ("coalesce", line_of(source, "matrix[row * kColumns + column]"))
    assert after.json["advice"] == []
    assert before.err.index("norms_by_thread") < before.err.index("Launches")


def test_a_card_that_lacks_a_newer_constant_borrows_it(tmp_path):
    keys = {}
    for part in ("parts/common.toml", "h100.toml"):
        table = ""
        for heading, key, value in re.findall(
            r"^(?:\[(\w+)\]|(\w+) = (.*))", (ROOT / "devices" / part).read_text(), re.M
        ):
            table = f"{heading}." if heading else table
            keys |= {table + key: value} if key else {}
    del keys["extends"], keys["timing.block_start_cycles"]
    card = tmp_path / "whole.toml"
    card.write_text("".join(f"{key} = {value}\n" for key, value in keys.items()))
    assert fitted("scale_full_blocks", "--device", card)["kernels"] == fitted("scale_full_blocks")["kernels"]


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "old.json"
    assert margay("profile", "--json", path, build(COUNTED), "stride", 1).status == 0
    return path


def compare(baseline, *arguments, options=("--max-slowdown", 5)):
    return margay_json("profile", "--baseline", baseline, *options, build(COUNTED), *arguments)


def test_the_same_program_has_not_changed(baseline):
    run = compare(baseline, "stride", 1, options=("--max-slowdown", "0%"))
    assert (run.status, [kernel["status"] for kernel in run.json["baseline"]["kernels"]]) == (0, ["same"])
    assert "1 kernel unchanged" in run.err


def test_a_slower_kernel_fails_only_past_the_limit(baseline, tmp_path):
    run = compare(baseline, "stride", 32)
    assert (run.status, run.kinds()) == (66, ["slowdown"])
    assert run.json["findings"][0]["locations"][0]["line"] == line_of(COUNTED, "// the stride")
    (change,) = run.json["baseline"]["kernels"]
    assert change["counters"] == {"sectors": {"before": 2 * 1024 * 4, "after": 2 * 1024 * 32}}
    assert "sectors 8,192 -> 65,536" in run.err
    assert compare(baseline, "stride", 32, options=("--max-slowdown", 5, "--junit", tmp_path / "j.xml")).status == 66
    assert '<failure type="slowdown"' in (tmp_path / "j.xml").read_text()
    assert compare(baseline, "stride", 32, options=()).status == 0
    assert compare(baseline, "stride", 32, options=("--max-slowdown", change["percent"] + 1)).status == 0


def test_a_new_kernel_slows_the_run_unless_it_is_left_out(baseline):
    run = compare(baseline, "stride-and-more", 1)
    assert {kernel["name"]: kernel["status"] for kernel in run.json["baseline"]["kernels"]} == {
        "scale_every": "same",
        "grind": "new",
    }
    assert (run.status, run.json["findings"][0]["message"][:13]) == (66, "the whole run")
    assert compare(baseline, "stride-and-more", 1, options=("--max-slowdown", 5, "--kernel", "scale")).status == 0


def test_a_baseline_may_have_a_byte_order_mark_or_be_from_an_older_release(baseline, tmp_path):
    old = json.loads(baseline.read_text())
    for kernel in old["kernels"]:
        for field in ("running_us", "estimated_us", "short_name", "bound", "local_requests"):
            del kernel[field]
    (tmp_path / "old.json").write_text("\ufeff" + json.dumps(old, indent=1), newline="\r\n")
    assert "sectors 8,192 -> 65,536" in compare(tmp_path / "old.json", "stride", 32, options=()).err
    refused = compare(tmp_path / "old.json", "stride", 32)
    assert (refused.status, "older margay" in refused.err) == (125, True)


@pytest.mark.parametrize(
    ("options", "mode", "message"),
    [
        (["--max-slowdown", "much"], "stride", "a percentage"),
        (["--device", "rtx5090"], "stride", "the same --device"),
        ([], "nothing", "no kernel ran"),
    ],
)
def test_what_cannot_be_compared_is_refused(baseline, options, mode, message):
    run = compare(baseline, mode, 1, options=options)
    assert (run.status, message in run.err) == (125, True), run.err


def test_a_baseline_must_be_a_profile_and_is_never_overwritten(baseline, tmp_path):
    (tmp_path / "check.json").write_text('{"schema": 1, "findings": []}')
    margay("profile", "--json", tmp_path / "crash.json", build(COUNTED), "crash")
    for words, message in [
        (["--baseline", tmp_path / "crash.json"], "did not finish"),
        (["--baseline", tmp_path / "check.json"], "is not a profile"),
        (["--baseline", baseline, "--json", baseline], "would overwrite"),
        (["--max-slowdown", 5], "needs --baseline"),
    ]:
        run = margay("profile", *words, "echo", "ran")
        assert (run.status, run.out, message in run.err) == (125, "", True), run.err


def test_a_baseline_of_some_kernels_needs_the_same_choice(tmp_path):
    margay("profile", "--kernel", "scale", "--json", tmp_path / "some.json", build(COUNTED), "stride-and-more", 1)
    refused = compare(tmp_path / "some.json", "stride-and-more", 1)
    assert (refused.status, "Give the same --kernel" in refused.err) == (125, True)
    assert compare(tmp_path / "some.json", "stride-and-more", 1, options=("--kernel", "scale")).status == 0
