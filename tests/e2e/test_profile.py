"""margay profile: the launch tree, the counters, the estimates and advice for launches, and the trace."""

import json
import re

import pytest

from harness import PROGRAMS, ROOT, build, line_of, margay, margay_json

COUNTED = "profile/counted.cu"
MODEL = ROOT / "bench/model"
# Between them these have every strategy win, and they take the least time to emulate.
WORKLOADS = ["tiny_leaves", "octree_leaves", "medium_nodes", "wide_light", "heavy_samples"]
STRATEGIES = ["serial", "child", "threshold", "aggregate"]


def profile(*arguments, options=(), program=None, status=0):
    run = margay_json("profile", *options, program or build(COUNTED), *arguments)
    assert run.status == status, run.err
    return run


def kernels_of(run):
    return {kernel["name"]: kernel for kernel in run.json["kernels"]}


def at_line(kernel, text):
    (line,) = (line for line in kernel["lines"] if line["line"] == line_of(COUNTED, text))
    return line


def actions_of(run):
    return [advice["action"] for advice in run.json["advice"]]


def table(path):
    return [line.split("\t") for line in path.read_text().splitlines() if not line.startswith("#")]


def test_counters_match_hand_counts():
    run = profile("counters", 7)
    kernels = kernels_of(run)

    loop, warps = at_line(kernels["uneven_loop"], "asm volatile"), 3 * 2
    assert loop["warp_instructions"] == warps * (2 + 4 * 3)
    assert loop["thread_instructions"] == warps * (2 * 32 + 3 * (32 + 24 + 16 + 8))
    assert (loop["branches"], loop["divergent_branches"]) == (warps * 4, warps * 3)

    meeting = kernels["meet_and_add"]
    assert (meeting["barriers"], at_line(meeting, "first barrier")["barriers"]) == (5 * 3 * 2, 5 * 3)
    atomic = at_line(meeting, "the atomic")
    assert (atomic["atomics"], atomic["global_requests"], atomic["divergent_branches"]) == (5 * 40, 5 * 2, 5)

    assert at_line(kernels["sync_grid"], "the grid sync")["grid_syncs"] == 7
    for launch in run.json["launches"]:
        assert launch["warp_instructions"] == kernels[launch["kernel"]]["warp_instructions"]


def test_sectors_and_bank_conflicts_match_nsight_compute():
    kernels = kernels_of(profile(program=build("profile/memory_patterns.cu")))
    recorded = table(PROGRAMS / "profile/memory_patterns.tsv")[1:]
    assert len(recorded) == len(kernels)
    for name, load_sectors, store_sectors, load_conflicts, store_conflicts in recorded:
        assert kernels[name]["sectors"] == int(load_sectors) + int(store_sectors), name
        assert kernels[name]["bank_conflicts"] == int(load_conflicts) + int(store_conflicts), name


def test_every_grid_has_its_parent_thread_line_and_stream():
    run = profile("family", 3)
    launches, sites = run.json["launches"], run.json["sites"]
    chain = [launch for launch in launches if launch["kernel"] == "family"]
    assert [launch["parent"] for launch in chain] == [None, chain[0]["id"], chain[1]["id"]]
    assert [(launch["depth"], launch["stream"]) for launch in chain] == [(0, "host"), (1, "tail"), (2, "tail")]
    assert sites[chain[0]["site"]]["line"] == line_of(COUNTED, "from the host")
    assert sites[chain[2]["site"]]["line"] == line_of(COUNTED, "the tail launch")

    implicit, forgotten, tail = (launch for launch in launches if launch["parent"] == chain[0]["id"])
    assert (implicit["kernel"], implicit["grid"], implicit["block"]) == ("leaf<0>", [2, 1, 1], [64, 1, 1])
    assert (implicit["stream"], forgotten["stream"]) == ("implicit", "fire-and-forget")
    assert (implicit["parent_thread"], implicit["outcome"]) == ([5, 0, 0], "completed")
    assert tail["start_us"] > max(implicit["end_us"], forgotten["end_us"], chain[0]["end_us"])

    assert [(site["line"], site["refused"]) for site in sites if site["refused"]] == [
        (line_of(COUNTED, "// refused"), 3)
    ]
    assert "2,000 threads" in run.json["notes"][0]["message"]
    assert run.out == ""
    assert "an estimate for the H100" in run.err
    assert len(run.err.splitlines()) < 40


def test_a_fault_and_a_crash_still_give_a_profile():
    assert profile("fault").json["launches"][1]["outcome"] == "faulted"
    crashed = profile("crash", 2, status=134)
    assert len(crashed.json["launches"]) == 6
    assert "incomplete" in [note["kind"] for note in crashed.json["notes"]]


def test_a_script_gives_one_profile_of_all_its_processes():
    run = profile("-c", f"{build(COUNTED)} family 2; {build(COUNTED)} family 2", program="sh")
    alone = profile("family", 2)
    assert len(run.json["launches"]) == 12
    assert len(run.json["sites"]) == len(alone.json["sites"])
    assert run.json["estimated_us"] == pytest.approx(2 * alone.json["estimated_us"], rel=0.05)


def test_a_program_without_kernels_says_so():
    run = profile(program="true")
    assert (run.json["launches"], run.json["estimated_us"]) == ([], 0)
    assert "no kernel was launched" in run.err


def test_host_streams_overlap():
    assert profile("streams", 0).json["estimated_us"] > 3 * profile("streams", 1).json["estimated_us"]


@pytest.mark.parametrize("workload", WORKLOADS)
def test_estimates_and_advice_agree_with_the_h100(workload):
    measured = {row[1]: float(row[2]) for row in table(MODEL / "nested_loop.tsv") if row[0] == workload}
    runs = {strategy: profile(workload, strategy, program=build(MODEL / "nested_loop.cu")) for strategy in STRATEGIES}
    estimated = {strategy: run.json["estimated_us"] for strategy, run in runs.items()}
    for strategy in STRATEGIES:
        assert 0.5 <= estimated[strategy] / measured[strategy] <= 2, strategy
    assert measured[min(estimated, key=estimated.get)] <= 1.25 * min(measured.values())
    assert ("serialize" in actions_of(runs["child"])) == (measured["serial"] < measured["child"])
    assert ("parallelize" in actions_of(runs["serial"])) == (measured["aggregate"] < measured["serial"])


def test_the_octree_example_is_what_the_advice_says():
    program = build(ROOT / "examples/octree_samples.cu", "-rdc=true")
    before, after = profile("before", program=program), profile("after", program=program)
    assert before.out == after.out == "checksum 83bfd637\n"  # as on an H100
    times = [advice["estimated_us"] for advice in before.json["advice"]]
    assert times == sorted(times)
    assert actions_of(before)[0] == "aggregate"
    (threshold,) = (advice for advice in before.json["advice"] if advice["action"] == "threshold")
    assert f"n >= {threshold['threshold']}" in threshold["sketch"]
    assert after.json["estimated_us"] < before.json["estimated_us"] / 8


def test_advises_leaving_the_implicit_stream_and_sharing_out_a_loop():
    places = {advice["action"]: advice["line"] for advice in profile("implicit").json["advice"]}
    assert places["use-streams"] == line_of(COUNTED, "the implicit stream")
    assert places["parallelize"] == line_of(COUNTED, "the long loop")
    assert "serialize" not in places


def test_no_advice_to_share_out_a_recurrence():
    assert actions_of(profile("iterate", 100000)) == []


def test_no_advice_when_the_gain_is_small():
    assert actions_of(profile("grind", 200)) == []


def test_warns_of_the_watchdog_and_of_an_uncalibrated_card(tmp_path):
    card = tmp_path / "impatient.toml"
    card.write_text('extends = "gtx1080-wddm"\nplatform.watchdog_seconds = 0.001\n')
    slow, quick = (profile("grind", rounds, options=["--device", card]) for rounds in (2_000_000, 1000))
    assert [note["kind"] for note in slow.json["notes"]] == ["watchdog"]
    assert quick.json["notes"] == []
    assert "uncalibrated" in quick.err
    assert (quick.json["device"], quick.json["calibrated"]) == ("impatient", False)


def test_the_trace_has_arrows_and_nvtx_ranges(tmp_path):
    profile("family", 3, options=["--trace", tmp_path / "trace.json"])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    grids, starts, ends, opens, closes = ([event for event in events if event["ph"] == phase] for phase in "Xsfbe")
    assert (len(grids), len(starts), len(ends)) == (9, 8, 8)

    def grid_at(event):
        (grid,) = (
            grid for grid in grids if grid["tid"] == event["tid"] and 0 <= event["ts"] - grid["ts"] <= grid["dur"]
        )
        return grid

    for start, end in zip(starts, ends, strict=True):
        assert grid_at(end)["args"]["depth"] == grid_at(start)["args"]["depth"] + 1
    assert [event["name"] for event in opens] == ['all "of" it']
    assert all(opens[0]["ts"] <= grid["ts"] < closes[0]["ts"] for grid in grids)


def test_many_launches_fold(tmp_path):
    page = tmp_path / "report.html"
    run = profile("many", 60000, options=["--html", page])
    assert len(run.json["launches"]) == 60001
    assert re.search(r"leaf<0> .* 60,000 ", run.err)
    assert page.stat().st_size < 1_500_000


@pytest.mark.parametrize(
    ("options", "arguments"), [([], ["flow", 40]), (["--seed", 1], ["flow", 40]), ([], ["family", 3])]
)
def test_compiled_code_gives_the_interpreters_profile(options, arguments):
    compiled, interpreted = (
        margay_json("profile", *options, build(COUNTED), *arguments, env={"MARGAY_JIT": mode})
        for mode in ("eager,verbose", "off")
    )
    assert kernels_of(compiled) == kernels_of(interpreted)
    assert "jit: " in compiled.err


def test_arguments_are_not_local_memory():
    assert kernels_of(profile("calls"))["only_calls"]["local_requests"] == 0
    assert kernels_of(profile("flow", 10))["mixed_flow"]["local_requests"] > 0


def test_long_names_lead_with_what_differs():
    run = profile("templates")
    names = [f"[{words}] agent_entry" for words in ("32, float", "64", "96", "32, double")]
    assert [kernel["short_name"] for kernel in run.json["kernels"]] == names
    assert all(name in run.err for name in names)


def test_kernel_limits_what_is_profiled():
    whole, leaves = profile("family", 3), profile("family", 3, options=["--kernel", "leaf<0>", "--kernel", "<1>"])
    assert set(kernels_of(leaves)) == {launch["kernel"] for launch in leaves.json["launches"]} == {"leaf<0>", "leaf<1>"}
    assert kernels_of(leaves)["leaf<0>"]["lines"] == kernels_of(whole)["leaf<0>"]["lines"]
    assert set(kernels_of(profile("family", 3, options=["--kernel", "family"]))) == {"family"}
    assert "did you mean `family`?" in profile("family", 3, options=["--kernel", "famly"], status=125).err


def test_a_bad_output_path_fails_before_the_run(tmp_path):
    run = margay("profile", "--html", tmp_path / "no/report.html", "echo", "ran")
    assert (run.status, run.out) == (125, "")
    assert "no/report.html" in run.err
