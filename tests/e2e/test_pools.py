"""Blocks of a pool, permissions and mapped memory are checked as allocations are."""

import pytest

from harness import ROOT, build, line_of, margay, margay_json

SOURCE = "pools.cu"


def check(mode):
    return margay_json("check", build(SOURCE), mode)


@pytest.mark.parametrize("mode", ["header", "ahead", "nvtx", "mapped"])
def test_correct_use_is_clean_and_runs_without_the_checkers(mode):
    run = check(mode)
    assert (run.status, run.out, run.json["notes"], run.json["caveats"]) == (0, "cudaSuccess\n", [], []), run.err
    run = margay("run", build(SOURCE), mode)
    assert (run.status, run.out, run.err) == (0, "cudaSuccess\n", "")


@pytest.mark.parametrize(
    ("mode", "kind", "at", "says"),
    [
        ("into-neighbour", "out-of-bounds", "the store", "it lands inside the pool block 'third'"),
        ("into-gap", "out-of-bounds", "the store", "just past the end of the pool block 'third' of 128 bytes"),
        ("never-handed-out", "out-of-bounds", "the store", "past the end of the pool block 'third'"),
        ("long-copy", "out-of-bounds", "the long copy", "runs 4 bytes past the end of the pool block 'second'"),
        ("nested", "out-of-bounds", "the store", "the pool block 'inner' of 64 bytes"),
        ("after-free", "use-after-free", "the store", "'second' of 128 bytes that has been freed"),
        ("double-free", "invalid-free", "given back again", "has been freed already"),
        ("leftovers", "uninitialized-read", "the branch", ""),
        ("nvtx-shrunk", "out-of-bounds", "the store", "the pool block 'weights' of 64 bytes"),
        ("nvtx-read-only", "out-of-bounds", "the store", "whose permissions allow only reads"),
        ("nvtx-atomic", "out-of-bounds", "the atomic", "whose permissions allow only writes"),
        ("nvtx-strict", "out-of-bounds", "the store", "the device allocation 'plain'"),
        ("nvtx-leftovers", "uninitialized-read", "the branch", ""),
        ("nvtx-reset", "use-after-free", "the store", "a pool block of 256 bytes"),
        ("mapped-unset", "uninitialized-read", "the branch", ""),
        ("mapped-stray", "out-of-bounds", "the far store", "it lands inside a virtual memory mapping"),
    ],
)
def test_a_bug_is_found_at_its_line(mode, kind, at, says):
    run = check(mode)
    assert run.kinds() == [kind], run.err
    assert run.json["findings"][0]["locations"][0]["line"] == line_of(SOURCE, f"// {at}")
    assert says in run.err


def test_a_block_has_the_lines_that_made_and_freed_it():
    (finding,) = check("after-free").json["findings"]
    story = {place["role"]: place["line"] for place in finding["locations"]}
    assert story["allocation"] == line_of(SOURCE, "// handed out")
    assert story["free"] == line_of(SOURCE, "// given back again") - 2


def test_a_pointer_that_may_be_the_pools_own_gets_only_a_note():
    run = check("from-base")
    assert (run.status, [note["kind"] for note in run.json["notes"]]) == (0, ["out-of-bounds"])


def test_a_graph_may_use_blocks_that_were_freed_after_its_capture_and_that_is_a_caveat():
    run = check("graph")
    assert (run.status, run.json["notes"]) == (0, []), run.err
    assert "CUDA graphs" in run.json["caveats"][0]


def test_a_race_between_two_owners_of_the_same_bytes_blames_the_pool():
    run = margay("check", build(ROOT / "tests/cases/pool_block_reused_across_streams.cu"))
    assert "were handed out again as a pool block of 256 bytes for stream 0x" in run.err
