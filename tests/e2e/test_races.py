"""Each race of programs/races.cu is found at its lines, whatever the schedule, and its fixed twin is clean."""

import shlex

import pytest

from harness import MARGAY, PROGRAMS, build, execute, line_of, margay, margay_json

# With the words in which the report says what is missing.
RACES = {
    "barrier": "no barrier between lines",
    "bytes": "byte 5 of",
    "lanes": "no __syncwarp()",
    "shuffle": "no __syncwarp()",
    "one_store": "two writes",
    "named_barrier": "no barrier between lines",
    "early_exit": "no barrier between lines",
    "fence_scope": "this fence is block-scoped and the reader is in another block",
    "volatile_flag": "the reader has no fence",
    "shared_flag": "no barrier between lines",
    "relaxed": "different blocks",
    "lock": "",
    "last_block": "no fence and flag",
    "total_too_soon": "an atomic and a read",
    "cluster": "no cluster.sync()",
    "async_copy": "has not been waited for",
    "mbarrier": "no barrier between lines",
    "child": "a parent cannot see its child's writes; use a tail launch",
    "launch_too_soon": "before the launch",
    "streams_copy": "different streams",
    "two_copies": "different streams",
    "graph": "branches of a graph",
    "host_read": "the host has not synchronised with kernel fill",
    "host_write": "the host has not synchronised with kernel use",
    "host_pointer": "the host has not synchronised",
    "host_variable": "the host has not synchronised",
    "host_reuses_source": "the host has not synchronised with cudaMemcpyAsync",
    "host_poll": "the host has not synchronised",
}
# The build's flags, and margay's options.
WAYS = {
    "parallel": ((), ()),
    "seeded": ((), ("--seed", 1)),
    "debug": (("-G",), ("--seed", 8)),
}


def marked_lines(name):
    lines = (PROGRAMS / "races.cu").read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if name in line.partition("  // ")[2].split()}


def lines_of(finding):
    return {place["line"] for place in finding["locations"] if not place.get("background")}


def check(*words, options=(), flags=(), **more):
    return margay_json("check", *options, build("races.cu", *flags), *words, **more)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", RACES)
def test_finds_the_race_and_passes_its_fix(name, way):
    flags, options = WAYS[way]
    racy = check(name, options=options, flags=flags)
    assert racy.status == 66, racy.err
    races = [finding for finding in racy.json["findings"] if finding["kind"] == "data-race"]
    assert races and all(lines_of(race) == marked_lines(name) for race in races), racy.err
    assert any(RACES[name] in race["message"] for race in races), racy.err

    fixed = check(name, "fixed", options=options, flags=flags)
    assert fixed.status == 0, fixed.err


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", ["device_free", "free_async"])
def test_an_unordered_free_is_a_use_after_free(name, way):
    flags, options = WAYS[way]
    assert set(check(name, options=options, flags=flags).kinds()) == {"use-after-free"}
    assert check(name, "fixed", options=options, flags=flags).status == 0


def test_a_race_with_a_child_has_the_deeper_launch_path():
    (race,) = check("child").json["findings"]
    assert [step["kernel"] for step in race["launch_path"]] == ["child", "fill"]


def test_a_host_function_is_in_its_stream():
    assert check("host_function").status == 0


def test_host_threads_and_a_kernel_may_share_a_counter_through_system_scope_atomics():
    run = check("system_atomics")
    assert run.status == 0, run.err


def test_host_watching_can_be_turned_off():
    assert check("host_read", options=["--no-host-races"]).status == 0


@pytest.mark.parametrize("jit", ["off", "eager"])
def test_values_are_compared_in_both_tiers(jit):
    assert check("same_value", env={"MARGAY_JIT": jit}).kinds() == []
    assert check("one_store", env={"MARGAY_JIT": jit}).kinds() == ["data-race"]


@pytest.mark.parametrize("name", ["same_value", "swap_loop"])
def test_harmless_races_are_notes_unless_strict(name):
    run = check(name)
    assert run.status == 0, run.err
    assert {note["kind"] for note in run.json["notes"]} == {"data-race"}
    assert set(check(name, options=["--strict-races"]).kinds()) == {"data-race"}


def test_says_when_history_was_dropped():
    assert "dropped" not in check("many_readers").err
    run = check("many_readers", options=["--race-memory", 1])
    assert run.status == 0, run.err
    assert "dropped the history" in run.err


def test_explore_finds_what_one_schedule_hides_and_says_how_to_repeat_it():
    assert check("lock_order", options=["--threads", 1]).status == 0
    run = check("lock_order", options=["--explore", 6])
    (race,) = run.json["findings"]
    assert run.status == 66
    assert race["reproduce"] in run.err
    command = shlex.split(race["reproduce"])
    assert command[:4] == ["margay", "check", "--seed", str(race["seed"])]
    assert execute(MARGAY, *command[1:]).status == 66


def test_explore_says_when_the_output_differs():
    run = check("last_wins", options=["--explore", 6])
    assert run.status == 0
    assert run.out == margay("run", "--seed", 1, build("races.cu"), "last_wins").out
    assert "output differs" in run.err
    assert "differ" not in check("barrier", "fixed", options=["--explore", 3]).err


def test_shards_divide_the_seeds():
    def seeds(shard):
        run = check("barrier", "fixed", options=["--explore", 5, "--seed", 11, "--shard", shard])
        return [seed for group in run.json["schedules"] for seed in group["seeds"]]

    assert [seeds("1/2"), seeds("2/2"), seeds("0/2"), seeds("6/7")] == [[11, 13, 15], [12, 14], [12, 14], []]


@pytest.mark.parametrize(
    "options",
    [
        ["--shard", "1/2"],
        ["--explore", 0],
        *(["--explore", 2, "--shard", bad] for bad in ("3/2", "1/0", "1", "a/b", "")),
    ],
)
def test_explore_refuses_bad_options(options):
    run = margay("check", *options, "true")
    assert run.status == 125
    assert options[-2] in run.err


def racing_lines(mode):
    run = margay_json("check", "--threads", 1, build("long_histories.cu"), mode)
    assert run.json["notes"] == []
    return {location["line"] for finding in run.json["findings"] for location in finding["locations"]}


def test_a_parent_that_left_no_record_is_not_forgotten_before_its_child():
    assert line_of("long_histories.cu", "the child's write") in racing_lines("family")
    assert racing_lines("awaited-family") == set()


def test_a_read_that_earlier_ones_subsumed_is_checked_again_after_a_write():
    marks = ("the early read", "// the write", "the late read")
    assert {line_of("long_histories.cu", mark) for mark in marks} <= racing_lines("table")
