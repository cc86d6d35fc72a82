"""margay debug: `why`, findings that come to light late, and kernels that run as compiled code."""

import re

import pytest

from debug_session import Batch
from harness import build, line_of

SOURCE = "causes.cu"
EAGER = {"MARGAY_JIT": "eager,verbose"}


def line(comment):
    return line_of(SOURCE, f"// {comment}.")


def debug(mode, *commands, flags=("-G",), **more):
    return Batch(build(SOURCE, *flags), mode, commands, **more)


def at_end(mode, *commands, **more):
    return debug(mode, f"break {line('end')}", "run", *commands, **more)


def route(session, command):
    """The lines of a chain, without those that repeat the one before."""
    lines = session.lines(command)
    return [each for each, before in zip(lines, [0, *lines], strict=False) if each != before]


@pytest.mark.parametrize(("flags", "options"), [(["-G"], []), (["-G"], ["--no-check", "--seed", "14"]), ([], [])])
def test_through_a_copy_an_atomic_shared_memory_and_shuffles(flags, options):
    session = at_end("reduce", "why result", flags=flags, options=options)
    places = ["download", "add up", "share", "shuffle", "load", "copy", "divide", "choose", "launch divide"]
    assert route(session, "why result") == [line(each) for each in places]
    chain = session["why result"]
    assert re.search(r"by thread \(37,0,0\) of block \(0,0,0\) of grid 1\n.*\n +The NaN is made here, by 0 / 0", chain)
    assert chain.endswith("It is in argument 2 of the launch of divide.\n")


def test_following_another_operand_and_visiting_a_link():
    session = at_end(
        "reduce",
        *("why out[0]", "follow 1 c", "why", "why out[0]", "follow 7 b", "visit 7", "print i", "why below", "print i"),
        *("follow 1 z", "visit 99", "up", "print result", "continue", "print result"),
    )
    assert "c) the old total[0] = 0" in session.all("why out[0]")[0]
    assert session.lines("why") == [line("add up"), line("clear")]
    assert "at byte 148 of the copy" in session["follow 7 b"]
    assert session.lines("visit 7") == [line("divide")]
    assert session.lines("why below") == [line("choose"), line("launch divide")]
    assert "no operand" in session["follow 1 z"]
    assert "no link 99" in session["visit 99"]
    assert "The host's past is not kept" in session.all("print result")[0]
    assert [value.split("(")[0] for value in session.values()] == ["37", "37", "nan"]


def test_from_a_child_to_its_parent_and_through_a_half():
    session = at_end("nested", "why out[0]", "follow 1 b")
    places = ["widen", "narrow", "pass on", "enlarge", "launch parent"]
    assert route(session, "why out[0]") == [line(each) for each in places]
    assert "The infinity is made here, by cvt.rn.f16.f32 of 70000" in session["why out[0]"]
    assert "bias = 0.5\n    It is the variable's initial value" in session["follow 1 b"]


def test_through_a_library_call():
    session = at_end("library", "why result")
    assert route(session, "why result")[:3] == [line("download"), line("library"), line("divide")]
    assert "a) x[37] = nan" in session["why result"]


def test_through_a_product_of_matrices_and_an_asynchronous_copy():
    session = at_end("matrix", "why out[32]", "why out[5]", "why out[0]")
    rest = [line("stage"), line("overflow"), line("upload")]
    assert route(session, "why out[32]")[2:] == [line("load a"), *rest]
    assert route(session, "why out[5]")[2:] == [line("load b"), *rest]
    assert "narrow[37] = inf" in session["why out[5]"]
    assert "does not follow it through wmma.mma" in session["why out[0]"]


def test_a_loop_is_shown_by_its_ends():
    session = at_end("in place", "why data[0]")
    assert session.lines("why data[0]") == [line(each) for each in ("in place", "in place", "spoil", "upload")]
    assert "<498 links through these lines again>" in session["why data[0]"]


def test_the_history_crosses_the_hosts_waits_within_its_budget():
    whole = at_end("many", "why data[2]", "why copy[2]")
    assert whole.lines("why data[2]") == [line("increment"), line("increment"), line("upload")]
    assert "has written it since it was allocated" in whole["why copy[2]"]
    short = at_end("many", "why data[2]", options=["--history-mb", "1"])
    assert short["why data[2]"].endswith("before the history begins. --history-mb sets how much is kept.\n")
    assert "--no-history" in at_end("many", "why data[2]", options=["--no-history"])["why data[2]"]


def test_the_host_writes_managed_memory_between_kernels():
    session = at_end("managed", "why shared[2]", "why shared[3]")
    assert "= 99\n    The host's own code, or the debugger, has written it" in session["why shared[2]"]
    assert session.lines("why shared[3]")[:2] == [line("increment")] * 2


def test_a_late_finding_goes_back_to_the_load():
    session = debug(
        "unset",
        *("run", "print turn", "print threadIdx.x", f"tbreak {line('keep unset')} if threadIdx.x == 50", "continue"),
        *("why sum", "continue"),
    )
    assert "uninitialized-read" in session["run"]
    assert session.lines("run") == [line("read unset")]
    assert session.values() == ["1", "48"]
    assert session["why sum"].endswith("cells[50] = 0 (uninitialised)\n    No thread of the block has written it.\n")
    assert session["continue"] == "Continuing.\n3\n[Inferior 1 exited normally]\n"
    assert "cannot go back" in debug("unset", "run", options=["--no-history"])["run"]


def test_numerics_stops_where_the_value_is_made():
    session = debug("nested", "run", "up", "print given", options=["--numerics"])
    assert "nan-produced" in session["run"]
    assert f"{SOURCE}:{line('narrow')}" in session["run"].split("gone back")[1]
    assert "exited normally" in debug("nested", "run")["run"]


def test_only_a_function_with_a_breakpoint_is_interpreted():
    stop = "tbreak finish if blockIdx.x == 1 && threadIdx.x == 33"
    moves = ("run", "why sum", "up", "print spent", "reverse-next", "print spent", "reverse-next", "continue")
    compiled = debug("long", stop, *moves, env=EAGER)
    interpreted = debug("long", stop, *moves, options=["--no-jit"])
    assert "jit: long_sum" in compiled.err
    # Compiled code drops a variable after its last use, and a replay has it again.
    assert (compiled.values(), interpreted.values()) == (["<optimized out>", "6001"], ["6001", "6001"])
    assert compiled.out.replace("<optimized out>", "6001") == interpreted.out
    assert route(compiled, "why sum") == [line("start"), line("begin sum"), line("upload")]


def test_a_finding_in_compiled_code_has_its_variables():
    session = debug("race", "run", "print i", "reverse-next", "continue", "continue", env=EAGER)
    assert "jit: late_race" in session.err
    assert session.values() == ["2993"]
    assert ["data-race" in each for each in (session["run"], *session.all("continue"))] == [True, True, False]
    assert "exited normally" in session["continue"]


def test_a_value_that_the_host_changed_after_a_copy_is_not_blamed_on_the_source():
    answer = at_end("changed", "why result")["why result"]
    assert "result = -7\n    The host's own code, or the debugger, has changed it" in answer
    assert "of the source" not in answer
