"""Each bug of programs/judged.cu is found at its lines, and neither its fixed twin nor a look-alike is blamed."""

import pytest

from harness import PROGRAMS, build, margay_json

# With the kind, and words of the report.
BUGS = {
    "counter": ("data-race", "use an atomic for a counter"),
    "claim": ("data-race", "volatile"),
    "clear": ("data-race", "it may undo some of them"),
    "unfenced_data": ("data-race", "volatile"),
    "read_decides": ("data-race", "an atomic and a read"),
    "swap_ignored": ("data-race", "an atomic and a read"),
    "matrix_load": ("data-race", "no __syncwarp()"),
    "other_value_shuffled": ("data-race", "no __syncwarp()"),
    "one_warp_uses_load": ("data-race", "no barrier"),
    "broadcast": ("data-race", "add __syncthreads()"),
    "first_holder": ("data-race", "fence"),
    "last_holder": ("data-race", "fence"),
    "then_small": ("data-race", "returns before its bytes have arrived"),
    "large_upload": ("data-race", "returns before its bytes have arrived"),
    "constant": ("data-race", "'gains'"),
    "dependent": ("data-race", "cudaGridDependencySynchronize"),
    "dependent_graph": ("data-race", "cudaGridDependencySynchronize"),
    "dependent_chain": ("data-race", "cudaGridDependencySynchronize"),
    "host_fence": ("data-race", "__threadfence_system()"),
    "registered_result": ("data-race", "the host has not synchronised with kernel fill"),
    "registered_source": ("data-race", "the host has not synchronised with cudaMemcpyAsync"),
    "many_allocations": ("data-race", "the host has not synchronised"),
    "saved_too_soon": ("data-race", "the host has not synchronised"),
    "running_sum": ("restrict-violation", "the old value is used after the write"),
    "read_back": ("restrict-violation", "need not show the write"),
    "macro_barriers": ("barrier-divergence", "different __syncthreads"),
    "skipped_pass": ("barrier-divergence", ""),
    "skipped_unrolled_pass": ("barrier-divergence", ""),
    "two_arms": ("uninitialized-read", "decides a branch"),
    "left_at_free": ("uninitialized-read", "when that is freed"),
    "left_at_exit": ("uninitialized-read", "when the program ends"),
}
# With whether a note is certain.
HARMLESS = {
    "chained_flags": True,
    "flag_read_again": True,
    "test_then_swap": True,
    "two_swap_loops": True,
    "unused_load": True,
    "small_upload": True,
    "then_large": True,
    "volatile_unlock": False,
    "atomic_poll": False,
    "matrix_round_trip": False,
    "holder_known_first": False,
    "rotate_in_place": False,
    "uneven_loops": False,
    "saved_beside_kernel": False,
}
# The build's flags, and margay's options.
WAYS = {"parallel": ((), ()), "debug": (("-G",), ("--seed", 8))}
# With -G nvcc does not use the read-only path by itself. The other takes a second.
OPTIMISED_ONLY = {"running_sum", "many_allocations"}


def check(*words, way="parallel", options=()):
    flags, usual = WAYS[way]
    return margay_json("check", "--skip", "leaks", *usual, *options, build("judged.cu", *flags), *words)


def marked_lines(name):
    lines = (PROGRAMS / "judged.cu").read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if name in line.partition("  // ")[2].split()}


@pytest.mark.parametrize(
    ("name", "way"), [(name, way) for name in BUGS for way in WAYS if way != "debug" or name not in OPTIMISED_ONLY]
)
def test_finds_the_bug_and_passes_its_fix(name, way):
    kind, words = BUGS[name]
    run = check(name, way=way)
    assert (run.status, set(run.kinds())) == (66, {kind}), run.err
    places = [place for finding in run.json["findings"] for place in finding["locations"]]
    assert {place["line"] for place in places if not place.get("background")} == marked_lines(name), run.err
    assert words in run.err

    fixed = check(name, "fixed", way=way)
    assert fixed.status == 0, fixed.err


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", HARMLESS)
def test_a_look_alike_is_at_most_a_note(name, way):
    run = check(name, way=way)
    assert run.status == 0, run.err
    assert bool(run.json["notes"]) == HARMLESS[name], run.err


@pytest.mark.parametrize(("name", "says"), [("first_holder", "come first"), ("last_holder", "come last")])
def test_a_missing_fence_of_a_lock_is_found_in_the_order_that_hides_it(name, says):
    assert says in check(name, options=["--threads", 1]).err


def test_the_hint_is_for_the_widest_race_on_those_lines():
    (race,) = check("broadcast").json["findings"]
    assert "__syncthreads" in race["hint"]


def test_findings_that_one_edit_would_mend_are_shown_as_one():
    run = check("many_lines")
    assert len(run.json["findings"]) == 3
    assert len({finding["group"] for finding in run.json["findings"]}) == 1
    assert run.err.count("hint:") == 1
    assert run.err.count("= also:") == 2
