"""tcgen05 and its checks. No card has run these programs: they hold margay to the PTX manual."""

import pytest

from harness import build, cpu_levels, line_of, margay, margay_json

LAYOUTS = "tcgen05/layouts.cu"
PIPELINES = "tcgen05/pipelines.cu"
WARPS = "tcgen05/warps.cu"
KERNELS = ["stages", "cells", "tiles", "pair"]


def blackwell(source, *flags):
    """The sources name their own architecture."""
    return build(source, *flags, defaults=("-lineinfo", "-std=c++17"))


@pytest.mark.parametrize(("section", "count"), [("transfers", 10), ("single", 88), ("pairs", 76)])
def test_every_form_follows_the_manual(section, count):
    run = margay("run", blackwell(LAYOUTS, "-O1"), section)
    assert (run.out, run.err) == (f"0 of {count} wrong\n", "")


@pytest.mark.parametrize("cpu", cpu_levels())
def test_compiled_code_gives_the_same_on_each_cpu(cpu):
    run = margay("run", blackwell(LAYOUTS, "-O1"), "pairs", 1, env={"MARGAY_CPU": cpu, "MARGAY_JIT": "eager"})
    assert (run.out, run.err) == ("0 of 25 wrong\n", "")


@pytest.mark.parametrize(("section", "count"), [("transfers", 10), ("single", 28), ("pairs", 25)])
def test_every_form_is_clean(section, count):
    run = margay_json("check", "--strict-races", blackwell(LAYOUTS, "-O1"), section, 1)
    assert (run.json["findings"], run.json["notes"], run.out) == ([], [], f"0 of {count} wrong\n"), run.err


@pytest.mark.parametrize("schedule", [(), ("--seed", 1)], ids=str)
@pytest.mark.parametrize("kernel", KERNELS)
def test_correct_pipelines_are_clean(kernel, schedule):
    run = margay_json("check", "--strict-races", *schedule, blackwell(PIPELINES), kernel)
    assert (run.status, run.json["findings"], run.json["notes"], run.out) == (0, [], [], "ok\n"), run.err


# The run, the kind, the lines that the report must show, and words of its hint.
BUGS = [
    ("cells past_columns", "out-of-bounds", ["store"], "allocate more columns"),
    ("cells other_lanes", "out-of-bounds", ["store"], "threadIdx.x / 32 % 4 * 32"),
    ("cells unset", "uninitialized-read", ["load"], "does not clear"),
    ("cells freed", "use-after-free", ["load"], "before the tcgen05.dealloc"),
    ("cells no_barrier_before_free", "use-after-free", [], "before the tcgen05.dealloc"),
    ("cells leak", "leak", ["allocate"], "tcgen05.dealloc"),
    ("cells frees_twice", "invalid-free", ["free"], "exactly one warp"),
    ("cells odd_columns", "assertion", ["allocate"], "power of two"),
    ("cells relinquished", "assertion", ["allocate"], "after the last tcgen05.alloc"),
    ("cells one_lane_allocates", "deadlock", ["allocate"], "all 32 lanes"),
    ("cells lanes_exit", "barrier-divergence", ["store"], "no lane of that warp return"),
    ("cells all_warps_allocate", "deadlock", ["allocate"], "just one warp"),
    ("cells no_store_wait", "data-race", ["store", "load"], "tcgen05.wait::st"),
    ("stages no_sums_wait", "data-race", ["stage product", "load sums"], "tcgen05.commit"),
    ("stages sums_parity", "data-race", ["wait summed"], "wrong parity"),
    ("stages commit_too_soon", "data-race", ["stage product", "load sums"], "tcgen05.commit"),
    ("stages other_lane_commits", "data-race", ["stage product", "load sums"], "tcgen05.commit"),
    ("stages no_drained_wait", "data-race", ["stage product", "load sums"], "tcgen05.wait::ld and an arrival"),
    ("stages no_load_wait", "data-race", ["load sums", "stage product"], "put tcgen05.wait::ld after"),
    ("stages plain_release", "data-race", ["stage product", "load a"], "tcgen05.commit"),
    ("stages no_full_wait", "data-race", ["stage product", "load a"], "wait on mbarrier full"),
    ("stages always_accumulates", "uninitialized-read", ["stage product"], "enable-input-d"),
    ("stages wide_product", "out-of-bounds", ["stage product"], "allocate more columns"),
    ("stages product_at_own_lanes", "assertion", ["stage product"], "address of lane 0"),
    ("stages bad_shape", "assertion", ["stage product"], "check its fields"),
    ("tiles no_proxy_fence", "data-race", ["fill", "tile product"], "fence.proxy.async.shared::cta"),
    ("tiles past_tile", "out-of-bounds", ["tile product"], "descriptor"),
    ("tiles unset_row", "uninitialized-read", ["tile product"], "shared memory"),
    ("tiles unset_row_copied", "uninitialized-read", ["copy"], "shared memory"),
    ("tiles no_commit", "deadlock", ["wait done"], "put tcgen05.commit"),
    ("tiles no_copy_commit", "data-race", ["copy", "load copied"], "tcgen05.commit"),
    ("pair peer_returns", "deadlock", ["allocate pair"], "neither block return"),
    ("pair peer_skips_free", "leak", ["allocate pair"], "tcgen05.dealloc"),
    ("pair peer_frees_early", "use-after-free", ["pair product", "free pair"], "cluster.sync()"),
    ("pair free_before_barrier", "deadlock", [], "no barrier between"),
    ("pair no_multicast", "deadlock", ["wait pair done"], ".multicast::cluster"),
    ("pair own_mbarrier", "deadlock", ["wait pair full"], "bytes more"),
    ("pair no_cluster", "assertion", ["allocate pair"], "__cluster_dims__(2)"),
]


def shows(finding, kind, marks, words, source=PIPELINES):
    lines = {line_of(source, f"[{mark}]") for mark in marks}
    shown = {location["line"] for location in finding["locations"]}
    return finding["kind"] == kind and lines <= shown and words in finding["hint"]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("name", "kind", "marks", "words"), BUGS, ids=[bug[0] for bug in BUGS])
def test_names_the_bug_under_any_schedule(name, kind, marks, words, seed):
    run = margay_json("check", "--seed", seed, blackwell(PIPELINES), *name.split(), timeout=30)
    assert any(shows(finding, kind, marks, words) for finding in run.json["findings"]), run.err


@pytest.mark.parametrize(
    ("name", "marks", "words"),
    [
        ("stages no_fence_before", ["stage product", "load sums"], "tcgen05.fence::before_thread_sync"),
        ("stages no_fence_after", ["stage product", "load sums"], "tcgen05.fence::after_thread_sync"),
        ("stages load_used", ["stage product", "load sums"], "tcgen05.wait::ld"),
        ("cells stores_twice", ["store"], "tcgen05.wait::st"),
        ("pair late_set_up", [], "fence.mbarrier_init"),
        ("watchers", ["watch"], "every waiting warp"),
    ],
)
def test_what_libraries_do_too_is_a_note_unless_strict(name, marks, words):
    run = margay_json("check", blackwell(PIPELINES), *name.split())
    assert (run.status, run.kinds(), run.out) == (0, [], "ok\n"), run.err
    assert any(shows(note, "data-race", marks, words) for note in run.json["notes"]), run.err
    strict = margay_json("check", "--strict-races", blackwell(PIPELINES), *name.split())
    assert any(shows(finding, "data-race", marks, words) for finding in strict.json["findings"]), strict.err


@pytest.mark.parametrize("schedule", [(), ("--seed", 0), ("--seed", 1), ("--seed", 2)], ids=str)
def test_warps_that_only_watch_keep_up(schedule):
    run = margay("run", *schedule, blackwell(PIPELINES), "watchers", timeout=30)
    assert (run.status, run.out) == (0, "ok\n"), run.err


def test_a_product_ends_though_another_warp_never_waits():
    run = margay("run", blackwell(PIPELINES), "tiles", "busy_warp", timeout=30)
    assert (run.status, run.out) == (0, "ok\n"), run.err


@pytest.mark.parametrize("schedule", [(), ("--seed", 1)], ids=str)
@pytest.mark.parametrize("kernel", ["busy", "watchdog", "known", "handover"])
def test_correct_waits_end(kernel, schedule):
    run = margay("run", *schedule, blackwell(WARPS), kernel, 0, timeout=60)
    assert (run.status, run.out, run.err) == (0, "cudaSuccess\n", "")


# A B200 has 148 multiprocessors. Column 0 is certain if each has one block, or if that takes all the columns.
@pytest.mark.parametrize(
    "name", ["lapped 0", "readers 0", "follows 0", "operands 0", "assumes 0 149", "assumes 32 148", "assumes 512 149"]
)
def test_warps_that_are_in_order_are_clean(name):
    run = margay_json("check", "--strict-races", blackwell(WARPS), *name.split())
    assert (run.status, run.json["findings"], run.out) == (0, [], "cudaSuccess\n"), run.err


@pytest.mark.parametrize(
    ("name", "kind", "marks", "words"),
    [
        *((f"lapped {how}", "data-race", ["watch"], "every waiting warp") for how in (1, 2, 3)),
        *((f"readers {lazy}", "data-race", ["read", "product"], "tcgen05.wait::ld") for lazy in (1, 2, 3)),
        ("follows 1", "data-race", ["product", "copy"], "mbarrier"),
        ("follows 2", "data-race", ["product", "second product"], "mbarrier"),
        ("assumes 32 149", "out-of-bounds", ["assume"], "the address that tcgen05.alloc wrote"),
        ("operands 1", "out-of-bounds", ["shift"], "the lane in its upper 16 bits"),
        ("operands 2", "assertion", ["shift"], "a multiple of 32"),
        ("operands 3", "out-of-bounds", ["refresh"], "the lane in its upper 16 bits"),
        ("operands 4", "assertion", ["multicast"], "bit n of the mask"),
        ("operands 5", "invalid-free", ["free"], "the address and the count"),
    ],
)
def test_names_the_bug_between_warps(name, kind, marks, words):
    run = margay_json("check", blackwell(WARPS), *name.split(), timeout=30)
    assert any(shows(finding, kind, marks, words, WARPS) for finding in run.json["findings"]), run.err


# In the order of descriptors.cu, each with a valid choice of the instruction descriptor's other bits.
SINGLES, SPARSE, POWERS = 1 << 4, 1 << 2, 1 << 23
TF32, INTEGERS = SINGLES | 2 << 7 | 2 << 10, 2 << 4
FORMS = {
    "f16": SINGLES,
    "tf32": TF32,
    "i8": INTEGERS,
    "a_in_cells": SINGLES,
    "ashift": SINGLES,
    "sp": SINGLES | SPARSE,
    "sp_tf32": TF32 | SPARSE,
    "sp_i8": INTEGERS | SPARSE,
    "ws": SINGLES,
    "ws_sp": SINGLES | SPARSE,
    "mxf8": POWERS,
    "nvf4_2x": POWERS | 1 << 7 | 1 << 10,
}
VERSION, PLAIN_SWIZZLE, SWIZZLE_OF_32 = 1 << 46, 2 << 61, 1 << 61
TRANSPOSE_A, TRANSPOSE_B, BF16 = 1 << 15, 1 << 16, 1 << 7 | 1 << 10


def product(form, flip=0, m=128, n=64, tile=VERSION | PLAIN_SWIZZLE, **words):
    """The command that issues one product, with the bits of `flip` changed in its instruction descriptor."""
    instruction = (FORMS[form] ^ flip) | n // 8 << 17 | m // 16 << 24
    words = {"elements": 0x48484848, "cells": 0x44444444, "scales_of_b": 0x7F7F7F7F, "zero_columns": 0} | words
    return blackwell("tcgen05/descriptors.cu"), list(FORMS).index(form), instruction, tile, *words.values()


# The form, what makes it invalid, its valid twin, and words of the message.
INVALID_PRODUCTS = [
    ("f16", {"tile": VERSION | PLAIN_SWIZZLE | 1 << 55}, {}, "reserved bits"),
    *(("f16", {"flip": 1 << bit}, {}, f"reserved bit {bit}") for bit in (3, 6, 23, 29)),
    *(("mxf8", {"flip": 1 << bit}, {}, f"reserved bit {bit}") for bit in (0, 31)),
    ("f16", {"flip": BF16 | SINGLES}, {"flip": BF16}, "bf16 inputs with f16 sums"),
    ("f16", {"flip": TRANSPOSE_B, "tile": VERSION | SWIZZLE_OF_32}, {"flip": TRANSPOSE_B}, "swizzle"),
    ("tf32", {"flip": TRANSPOSE_B}, {"flip": TRANSPOSE_B, "tile": VERSION | SWIZZLE_OF_32}, "swizzle"),
    ("i8", {"n": 40}, {"n": 24}, "128 by 40"),
    ("i8", {"flip": 1 << 13}, {"flip": 1 << 3}, "negation"),
    ("a_in_cells", {"flip": TRANSPOSE_A}, {}, "transpose of an A in tensor memory"),
    ("ashift", {"m": 64}, {}, "64 by 64"),
    ("sp", {"cells": 0x44544444}, {"cells": 0, "elements": 0}, "metadata of tcgen05.mma has 0b0101"),
    ("sp_tf32", {"cells": 0x84444444}, {"cells": 0xE4444444}, "metadata of tcgen05.mma has 0b1000"),
    ("sp_i8", {"cells": 0x4444444F}, {}, "metadata of tcgen05.mma has 0b1111"),
    ("sp_i8", {"flip": 1}, {}, "sparsity selector"),
    ("ws", {"m": 32, "zero_columns": 17 << 56}, {"m": 32, "zero_columns": 16 << 56}, "shifts B by 17"),
    ("ws", {"zero_columns": 33 << 56}, {"zero_columns": 32 << 56}, "shifts B by 33"),
    ("ws_sp", {"n": 256}, {"n": 128}, "128 by 256"),
    ("nvf4_2x", {"flip": POWERS}, {}, "ue4m3"),
]


@pytest.mark.parametrize(("form", "invalid", "valid", "words"), INVALID_PRODUCTS)
def test_an_invalid_product_fails_by_name(form, invalid, valid, words):
    run = margay("run", *product(form, **invalid))
    assert run.out.startswith("cudaErrorIllegalInstruction")
    assert words in run.err
    twin = margay("run", *product(form, **valid))
    assert twin.out.startswith("cudaSuccess"), twin.err


def test_a_descriptor_for_wgmma_is_a_note_unless_strict():
    run = margay_json("check", *product("f16", tile=PLAIN_SWIZZLE))
    assert (run.status, [note["kind"] for note in run.json["notes"]]) == (0, ["assertion"]), run.err
    assert "1ULL << 46" in run.json["notes"][0]["hint"]
    assert margay_json("check", "--strict-races", *product("f16", tile=PLAIN_SWIZZLE)).kinds() == ["assertion"]
    assert margay_json("check", "--strict-races", *product("f16")).kinds() == []


@pytest.mark.parametrize(("of_a", "of_b"), [(0x7F, 0x7F), (0xFE, 0), (0, 0xFE)])
def test_scale_factors_that_cancel_do_not_overflow(of_a, of_b):
    """32 products of 4 and 4."""
    run = margay("run", *product("mxf8", cells=of_a, scales_of_b=of_b))
    assert run.out == "cudaSuccess 512\n", run.err


def test_an_unset_row_spoils_only_its_own_sums():
    run = margay("check", blackwell(PIPELINES), "tiles", "unset_row_unused")
    assert (run.status, run.out) == (0, "ok\n"), run.err


@pytest.mark.parametrize(
    ("name", "out", "words"),
    [
        ("cells leak", "cudaErrorTensorMemoryLeak\n", "a block exits with 32 columns of tensor memory allocated"),
        ("cells past_columns", "cudaErrorIllegalAddress\n", "tcgen05.st uses column 32 of tensor memory"),
        ("pair peer_returns", "", "for a warp of the other block of the pair, which has exited"),
    ],
)
def test_faults_and_hangs_are_explained_without_the_checkers(name, out, words):
    run = margay("run", blackwell(PIPELINES), *name.split(), timeout=30)
    assert run.out == out
    assert words in run.err


def test_the_debugger_prints_tensor_memory():
    stop = f"break pipelines.cu:{line_of(PIPELINES, '[free]')}"
    asks = (stop, "run", "info tmem lane 40 lanes 2 columns 1", "info tmem lane 1 lanes 1 hex", "info tmem lane 128")
    commands = [word for command in asks for word in ("--ex", command)]
    run = margay("debug", "--batch", "--seed", 0, *commands, blackwell(PIPELINES), "cells")
    text = " ".join(run.out.split())
    assert (
        f"columns 0 to 31, allocated at pipelines.cu:{line_of(PIPELINES, '[allocate]')}. Lane [0] 40 40 41 41" in text
    )
    assert "1 0x3f800000" in text
    assert "Tensor memory has 128 lanes and 512 columns." in run.out + run.err


@pytest.mark.parametrize("kernel", ["stages", "pair"])
def test_the_profiler_counts_operations_and_says_that_it_is_uncalibrated(kernel):
    run = margay_json("profile", blackwell(PIPELINES), kernel)
    assert run.json["kernels"][0]["warpgroup_operations"] == 2 * 256 * 16 * 192
    assert "uncalibrated" in run.err
