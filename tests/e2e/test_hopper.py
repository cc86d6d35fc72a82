"""Tensor maps, TMA and wgmma against what an H200 (driver 580) printed, and the checks of pipelines."""

import pytest

from harness import PROGRAMS, ROOT, build, cpu_levels, line_of, margay, margay_json

RECORDINGS = PROGRAMS / "hopper/recordings"
PIPELINES = "hopper/pipelines.cu"
EXAMPLE = ROOT / "examples/early_release.cu"
COPY_SECTIONS = ["arguments", "tiles", "interleaved", "im2col", "interleaved_im2col", "types", "replace", "faults"]
# What each run printed, by its arguments.
RECORDED = {line.split(":")[0]: line + "\n" for line in (RECORDINGS / "pipelines.out").read_text().splitlines()}
CORRECT = [
    name
    for name in RECORDED
    if name.endswith(("none", "one_thread_releases", "issuer_fences", "from_zeros", "warp_stores"))
]


def hopper(source, *flags):
    """The sources name their own architecture."""
    return build(source, *flags, defaults=("-lineinfo", "-std=c++17"))


def recording(name):
    return (RECORDINGS / f"{name}.out").read_text()


@pytest.mark.parametrize("section", COPY_SECTIONS + [f"reduce{operation}" for operation in range(8)])
def test_tensor_copies_do_what_the_gpu_did(section):
    assert margay("run", hopper("hopper/tensor_copies.cu"), section).out == recording(section)


def test_the_encoders_take_the_pointers_that_the_driver_takes():
    # The driver crashes on case 7.
    runs = [margay("run", hopper("hopper/tensor_copies.cu"), "pointer", case) for case in (*range(7), 8)]
    assert "".join(run.out for run in runs) == recording("pointer")


@pytest.mark.parametrize(
    ("section", "cpu"),
    [pytest.param("sums", *level.values, marks=level.marks) for level in cpu_levels()]
    + [(section, None) for section in ("shapes", "layouts", "offsets")],
)
def test_products_give_the_bits_that_the_gpu_gave(section, cpu):
    run = margay("run", hopper("hopper/products.cu", "-O1"), section, env={"MARGAY_CPU": cpu} if cpu else {})
    assert (run.out, run.err) == (recording(section), "")


@pytest.mark.parametrize("name", RECORDED)
def test_pipelines_print_what_the_gpu_printed(name):
    assert margay("run", hopper(PIPELINES), *name.split()).out == RECORDED[name]


@pytest.mark.parametrize("schedule", [(), ("--seed", 1)], ids=str)
@pytest.mark.parametrize("name", CORRECT)
def test_correct_pipelines_are_clean(name, schedule):
    run = margay_json("check", "--strict-races", *schedule, hopper(PIPELINES), *name.split())
    assert (run.status, run.json["findings"], run.json["notes"], run.out) == (0, [], [], RECORDED[name]), run.err


# The run, the kind, the lines that the report must show, and words of its hint.
BUGS = [
    ("stages early_release", "data-race", ["stage product", "load a"], "wgmma.wait_group"),
    ("stages shallow_wait", "data-race", ["stage product", "load a"], "wgmma.wait_group"),
    ("stages no_full_wait", "data-race", ["stage product", "load a"], "wait"),
    ("stages consumer_parity", "data-race", ["wait full"], "wrong parity"),
    ("stages no_empty_wait", "data-race", ["load a"], "wait"),
    ("stages few_bytes", "data-race", ["stage product", "load b"], "expect_tx"),
    ("stages many_bytes", "deadlock", ["wait full", "expect", "load a", "load b"], "2,048 bytes more"),
    ("stages producer_parity", "deadlock", ["wait empty", "wait full"], "parity"),
    ("stages wrong_count", "deadlock", ["wait empty", "release", "set up empty"], "mbarrier.init"),
    ("stages never_set_up", "uninitialized-read", [], "mbarrier.init"),
    ("signals laps", "data-race", ["wait ping", "ping"], "wait on an mbarrier"),
    ("tiles no_fence", "data-race", ["fill", "tile product"], "fence.proxy.async.shared::cta"),
    ("tiles one_lane_fences", "data-race", ["fill", "tile product"], "in each thread"),
    ("tiles read_sums", "data-race", ["tile product", "read sums"], "wgmma.wait_group 0"),
    ("tiles no_wgmma_fence", "data-race", ["tile product"], "wgmma.fence"),
    ("tiles three_warps", "barrier-divergence", ["commit"], "128 threads"),
    ("tiles one_warp_skips", "barrier-divergence", ["commit"], "same wgmma"),
    ("tiles misaligned_tile", "misaligned-access", ["tile product"], "alignas(1024)"),
    ("tiles past_tile", "out-of-bounds", ["tile product"], "descriptor"),
    ("tiles unset_row", "uninitialized-read", ["tile product"], ""),
    ("fragments overwrite_a", "data-race", ["fragment product", "load fragment"], "wgmma.wait_group 0"),
    ("fragments load_after_fence", "data-race", ["load fragment", "fragment product"], "wgmma.fence"),
    ("stores no_fence", "data-race", ["write tile", "store"], "fence.proxy.async.shared::cta"),
    ("stores no_wait", "data-race", ["store", "write tile"], "cp.async.bulk.wait_group.read"),
    ("stores wait_after_barrier", "data-race", ["store", "write tile"], "cp.async.bulk.wait_group.read"),
    ("stores read_wait_only", "data-race", ["store", "read stored"], "not its .read form"),
    ("loads shared_fence_only", "data-race", ["write matrix", "load tile"], "fence.proxy.async.global"),
    ("loads past_allocation", "out-of-bounds", ["load tile"], "tensor map reaches past"),
    ("loads misaligned_box", "misaligned-access", ["load tile"], "alignas(128)"),
    ("loads odd_column", "misaligned-access", ["load tile"], "multiple of 8"),
    ("maps no_release", "data-race", ["change map", "use map"], "tensormap::generic.release"),
    ("maps no_acquire", "data-race", ["change map", "use map"], "tensormap::generic.acquire"),
    ("maps by_value", "assertion", ["use map"], "__grid_constant__"),
    ("multicast early_exit", "use-after-free", ["tell peer"], "cluster.sync()"),
]


def shows(finding, kind, marks, words):
    lines = {line_of(PIPELINES, f"[{mark}]") for mark in marks}
    shown = {location["line"] for location in finding["locations"]}
    return finding["kind"] == kind and lines <= shown and words in finding["hint"]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("name", "kind", "marks", "words"), BUGS, ids=[bug[0] for bug in BUGS])
def test_names_the_bug_under_any_schedule(name, kind, marks, words, seed):
    run = margay_json("check", "--seed", seed, hopper(PIPELINES), *name.split(), timeout=30)
    assert any(shows(finding, kind, marks, words) for finding in run.json["findings"]), run.err


@pytest.mark.parametrize("seed", [0, 1])
def test_an_mbarrier_needs_a_barrier_after_it_is_set_up(seed):
    """Which of the two it is depends on whether the use ran first."""
    run = margay_json("check", "--seed", seed, hopper(PIPELINES), "stages", "no_setup_barrier", timeout=30)
    assert any(
        "before it is set up" in each["message"] and "__syncthreads" in each["hint"] for each in run.json["findings"]
    )


@pytest.mark.parametrize(
    ("name", "kind", "marks", "words"),
    [
        ("tiles cp_async", "data-race", ["tile product"], "fence.proxy.async"),
        ("loads no_read_fence", "data-race", ["read tile", "load tile"], "fence.proxy.async"),
        ("stores exit_in_flight", "use-after-free", ["store"], "wait_group.read 0"),
    ],
)
def test_what_libraries_do_too_is_a_note_unless_strict(name, kind, marks, words):
    run = margay_json("check", hopper(PIPELINES), *name.split())
    assert (run.status, run.kinds()) == (0, []), run.err
    assert any(shows(note, kind, marks, words) for note in run.json["notes"])
    assert kind in margay_json("check", "--strict-races", hopper(PIPELINES), *name.split()).kinds()


def test_an_unset_row_spoils_only_its_own_sums():
    assert margay("check", hopper(PIPELINES), "tiles", "unset_row_unused").status == 0


def test_a_hang_says_what_is_owed_without_the_checkers():
    run = margay("run", hopper(PIPELINES), "stages", "wrong_count", timeout=30)
    assert run.status == 66
    assert "waiting for mbarrier empty[0], whose phase 0 lacks 32 of 160 arrivals" in run.err


def test_the_example_and_its_fixed_twin():
    run = margay_json("check", hopper(EXAMPLE))
    assert set(run.kinds()) == {"data-race"}
    assert run.json["findings"][0]["message"] in (ROOT / "docs/pipelines.md").read_text()
    fixed = margay("check", hopper(EXAMPLE, "-DFIXED"))
    assert (fixed.status, fixed.out) == (0, "ok\n"), fixed.err


def test_a_debug_build_runs_and_says_what_went_unchecked():
    run = margay("check", hopper(EXAMPLE, "-DFIXED", "-G"))
    assert (run.status, run.out) == (0, "ok\n"), run.err
    assert "registers of products in flight were not checked" in run.err


def test_the_debugger_shows_mbarriers_and_products_in_flight():
    stop = f"break pipelines.cu:{line_of(PIPELINES, '[release]')}"
    commands = [word for command in (stop, "run", "info pipelines") for word in ("--ex", command)]
    run = margay("debug", "--batch", "--seed", 0, *commands, hopper(PIPELINES), "stages")
    rows = [" ".join(line.split()) for line in run.out.splitlines()]
    assert f"empty[1] 0 128 of 128 0 pipelines.cu:{line_of(PIPELINES, '[set up empty]')}" in rows, run.out
    assert any("a product m64n16k16 wait_group 0" in row for row in rows), run.out


def test_the_debugger_shows_copies_in_flight():
    stop = f"break pipelines.cu:{line_of(PIPELINES, '[load b]')}"
    commands = [word for command in (stop, "run", "info pipelines") for word in ("--ex", command)]
    run = margay("debug", "--batch", "--seed", 0, *commands, hopper(PIPELINES), "stages")
    assert "4 a copy of 8,192 bytes mbarrier full[0]" in " ".join(run.out.split()), run.out


def test_the_profiler_counts_bytes_and_operations():
    (kernel,) = margay_json("profile", hopper(PIPELINES), "stages").json["kernels"]
    assert kernel["bulk_copy_bytes"] == (64 + 16) * 384 * 2
    assert kernel["warpgroup_operations"] == 2 * 64 * 16 * 384


@pytest.mark.parametrize(("mode", "findings", "notes"), [("early", 1, 0), ("late", 0, 1), ("global", 1, 0)])
def test_a_relaxed_barrier_excuses_only_the_set_up_before_it(mode, findings, notes):
    run = margay_json("check", "--threads", 1, hopper("hopper/relaxed_barriers.cu"), mode)
    assert (run.kinds(), len(run.json["notes"])) == (["data-race"] * findings, notes), run.err


def test_a_restricted_fence_is_a_caveat():
    run = margay_json("check", hopper("hopper/relaxed_barriers.cu"), "plain")
    assert ["sync_restrict" in caveat for caveat in run.json["caveats"]] == [True], run.err


def test_numerics_says_that_it_does_not_watch_products():
    run = margay_json("check", "--numerics", hopper(PIPELINES), *CORRECT[0].split())
    assert any("--numerics does not see" in caveat for caveat in run.json["caveats"]), run.err
