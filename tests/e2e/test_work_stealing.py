"""clusterlaunchcontrol: which blocks are cancelled, and what the tools make of those that never start."""

import re

import pytest

from harness import build, line_of, margay, margay_json

SOURCE = "blackwell/work_stealing.cu"
CORRECT = ["fixed", "overlapped", "clusters"]
BLOCKS = 64
# Blocks in order, reversed and shuffled.
SEEDS = [3, 4, 5]


def program():
    return build(SOURCE, defaults=("-lineinfo", "-std=c++17"))


def started(run):
    """How many blocks started, once it is known that each tile was done once."""
    match = re.search(r"^0 wrong, (\d+) started$", run.out, re.M)
    assert match, run.out + run.err
    return int(match.group(1))


@pytest.fixture
def small_card(tmp_path):
    """It holds four blocks at once."""
    card = tmp_path / "small.toml"
    card.write_text('extends = "b200"\n[multiprocessor]\ncount = 2\nblocks = 2\n')
    return card


@pytest.mark.parametrize("tier", ["eager", "off"])
@pytest.mark.parametrize("mode", CORRECT)
def test_seeds_cancel_some_blocks_and_each_tile_is_done_once(mode, tier):
    for seed in SEEDS:
        assert 1 < started(margay("run", "--seed", seed, program(), mode, BLOCKS, env={"MARGAY_JIT": tier})) < BLOCKS


def test_without_a_seed_only_blocks_that_the_card_cannot_hold_are_cancelled(small_card):
    assert started(margay("run", program(), "fixed", BLOCKS)) == BLOCKS
    assert started(margay("run", "--device", small_card, "--threads", 1, program(), "fixed", BLOCKS)) == 4
    assert 4 <= started(margay("run", "--device", small_card, "--threads", 4, program(), "fixed", 1000)) < 1000


@pytest.mark.parametrize("schedule", [(), *(("--seed", seed) for seed in SEEDS)], ids=str)
@pytest.mark.parametrize("mode", CORRECT)
def test_correct_loops_are_clean(mode, schedule, small_card):
    run = margay_json("check", "--strict-races", "--device", small_card, *schedule, program(), mode, BLOCKS)
    assert (run.status, run.json["findings"], run.json["notes"]) == (0, [], []), run.err
    assert started(run) < BLOCKS


def test_a_check_in_which_nothing_was_stolen_says_so(small_card):
    (caveat,) = margay_json("check", program(), "fixed", BLOCKS).json["caveats"]
    assert "no try_cancel" in caveat
    assert "--explore" in caveat
    assert margay_json("check", "--device", small_card, program(), "fixed", BLOCKS).json["caveats"] == []


def test_a_race_between_rounds_shows_only_when_a_block_is_cancelled():
    assert margay_json("check", program(), "no_barrier", BLOCKS).kinds() == []
    run = margay_json("check", "--explore", 8, program(), "no_barrier", 16)
    assert "data-race" in run.kinds(), run.err


@pytest.mark.parametrize("tier", ["eager", "off"])
@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ("tries_again", "a block tries to cancel a cluster again after it has seen a try fail"),
        ("trusts_index", "a value from the block index of a try_cancel that failed is used as an address"),
    ],
)
def test_what_is_undefined_after_a_failure_is_named(mode, message, tier):
    run = margay_json("check", program(), mode, 4, env={"MARGAY_JIT": tier})
    (finding,) = run.json["findings"]
    assert (finding["kind"], finding["message"]) == ("invalid-cancel", message)
    assert line_of(SOURCE, "// the request") in [location["line"] for location in finding["locations"]]


def test_a_response_that_a_whole_warp_writes_needs_only_one_lane_to_announce_it():
    run = margay_json("check", program(), "by_hand", 2)
    assert (started(run), run.kinds()) == (2, []), run.err
    assert "data-race" in margay_json("check", program(), "by_hand_early", 2).kinds()


def test_sums_are_judged_though_some_blocks_never_end():
    run = margay_json("check", "--numerics", "--seed", SEEDS[0], program(), "fixed", BLOCKS)
    assert started(run) < BLOCKS
    assert run.kinds() == ["order-dependent-result"]


def test_the_profiler_runs_every_block(small_card):
    run = margay_json("profile", "--device", small_card, program(), "fixed", BLOCKS)
    assert started(run) == BLOCKS
    assert run.json["estimated_us"] > 0


def test_the_debugger_says_that_a_block_may_have_been_cancelled():
    commands = [f"break work_stealing.cu:{line_of(SOURCE, '// the work')}", "run", *["continue"] * 12]
    commands += [f"cuda block ({BLOCKS - 1},0,0)"]
    words = [word for command in commands for word in ("--ex", command)]
    run = margay("debug", "--seed", SEEDS[0], "--batch", *words, program(), "fixed", BLOCKS)
    assert "or been cancelled by a block that took its work" in run.out + run.err
