"""margay debug --batch: breakpoints, values, stepping, the device, problems, and going backwards."""

import re

import pytest

from debug_session import Batch
from harness import build, line_of

SOURCE = "debuggee.cu"


def line(comment):
    return line_of(SOURCE, f"// {comment}.")


def at(comment):
    return f"{SOURCE}:{line(comment)}"


class Session(Batch):
    def __init__(self, mode, *commands, options=(), program=None):
        super().__init__(program or build(SOURCE, "-G"), mode, commands, options)


def test_one_thread_of_a_million_in_forty_child_grids():
    session = Session("million", f"break {at('leaf')} if key == 3925599", "run", "info locals", "backtrace", "continue")
    assert "grid 41 (leaf), block (99,0,0), thread (255,0,0)" in session["run"]
    assert session["info locals"] == "index = 25599\nkey = 3925599\n"
    assert re.search(
        rf"#0  leaf \(out=0x\w+, family=39\).*thread \(39,0,0\).*#1  fan_out \(\) at {at('fan out')}.*#2  main",
        session["backtrace"],
        re.S,
    )
    assert "exited normally" in session["continue"]


EXPRESSIONS = {
    "id": "33",
    "count": "4",
    "origin": "{x = 7, y = 2.5}",
    "threadIdx": "{x = 33, y = 0, z = 0}",
    "blockIdx.x * blockDim.x + threadIdx.x": "33",
    "tile[3]@4": "{30, 40, 50, 60}",
    "*(&tile[1] + 2)": "30",
    "&tile[9] - tile": "9",
    "extra[3]": "1.5",
    "grid": "{{1, 2, 3}, {4, 5, 6}}",
    "sizeof(grid) / sizeof(int)": "6",
    "node.next->next->y": "1.5",
    "node.side": "geometry::Side::kRight",
    "node.delta": "-3",
    "node.name": '"abc"',
    "node.name[1]": "98 'b'",
    "small": "0.25",
    "weights": "{0.5, 1.5, 2.5}",
    "geometry::total": "42",
    "((Point *) &node)->x": "33",
    "*out@128": "{0 <repeats 128 times>}",
    "/x id": "0x21",
    "-1 < 1u": "false",
    "7 / 2 + 7 / 2.0": "6.5",
    "id > 3 && !(id & 2) ? 1 << 4 : 0": "16",
    "$1 + $": "49",
    "big": "<not assigned yet>",
}


@pytest.mark.parametrize("cuda", [None, 12])
def test_values(cuda):
    prints = [f"print {expression}" for expression in EXPRESSIONS]
    stop = f"break {at('before loop')} if threadIdx.x == 33"
    extra = ["x/3dw &tile[1]", "ptype origin", "lanes id / 48", 'printf "%d and %.1f\\n", id, node.y']
    session = Session("values", stop, "run", *prints, *extra, program=build(SOURCE, "-G", cuda=cuda))
    assert dict(zip(EXPRESSIONS, session.values(), strict=True)) == EXPRESSIONS
    assert session[extra[0]].endswith(":\t10\t20\t30\n")
    assert "    int x;\n    float y;\n" in session[extra[1]]
    assert session[extra[2]] == "lanes 0-15: 0\nlanes 16-31: 1\n"
    assert session[extra[3]] == "33 and 1.5\n"


def test_a_variable_is_followed_through_branches_and_loops():
    """nvcc's own list would give the `else` branch the register that the `if` branch assigns."""
    session = Session(
        "values",
        *(f"tbreak {at('body')} if i == 3", f"tbreak {at('odd')}", f"tbreak {at('atomic')}"),
        *("run", "print sum", "continue", "print choice", "print sum", "continue", "print choice", "lanes choice"),
    )
    assert session.values() == ["5", "7", "14", "100"]
    assert session["lanes choice"].startswith("lane 0: 100\nlane 1: 7\n")


def test_stepping():
    moves = ["next", "step", "step", "finish", f"advance {line('call')}", "step", "finish", "next", "next", "next"]
    session = Session("values", f"break {at('loop')} if id == 1", "run", *moves, "step", "step")
    places = ["loop", "body", "inlined", "inlined return", "body", "call", "callee", "call", "after call", "branch"]
    assert session.lines() == [line(each) for each in (*places, "odd", "atomic", "recursion")]
    assert "Value returned is $1 = 42" in session["finish"]


def test_frames():
    session = Session(
        "values",
        *(
            f"tbreak {at('bottom')} if $thread == 0",
            "tbreak twice if x == 0",
            "run",
            "backtrace",
            "up 2",
            "print n",
            "finish",
        ),
        *("continue", "print x", "print this->y", "up", "print sum", "frame 2", "info locals", "print weights[0]"),
    )
    assert re.findall(r"factorial \(n=(\d)\)", session["backtrace"]) == ["1", "2", "3", "4"]
    assert session.values() == ["3", "0", "1.5", "14", "0.5"]
    assert "Value returned is $2 = 6" in session["finish"]
    assert "memory = 0x" in session["info locals"]


def test_watching_memory_and_registers():
    session = Session(
        "values",
        *("start", "watch tile[40]", "continue", "delete", f"tbreak {at('body')} if id == 34", "continue"),
        *("watch sum", "continue", "continue", "continue", "continue"),
    )
    stops = session.all("continue")
    assert (
        f"New value = 400\nWritten by thread (40,0,0) of block (0,0,0) of grid 1, in values at {at('fill')}" in stops[0]
    )
    assert re.findall(r"New value = (\d+)", "".join(stops[2:])) == ["1", "5", "14"]
    assert "deleted because the program has left the block" in stops[-1]


def test_the_device_and_the_focus():
    session = Session(
        "values",
        *(f"break {at('odd')} if id == 33", "run", "info lanes", "focus thread 32", "print id", "focus thread 64"),
        *(
            "delete",
            f"tbreak {at('fill')} if id == 32",
            "run",
            "info warps",
            "info blocks",
            "cuda warp 0 lane 5",
            "p id",
        ),
    )
    assert re.search(rf"\* 1 +\(33,0,0\) +running +values at {at('odd')}", session["info lanes"])
    assert "no such thread" in session["focus thread 64"]
    assert re.search(rf"0xffffffff .* waiting at barrier 0 .* {at('barrier')}", session["info warps"])
    assert re.search(r"\* 1 +values +\(0,0,0\) +2 ", session["info blocks"])
    assert session.values() == ["32", "5"]


def test_launches():
    session = Session("corrupt", "catch launch", "run", "continue", "tbreak consume", "continue", "info grids")
    assert "Launch of produce<<<(1,1,1), (64,1,1)>>>" in session["run"]
    assert session.lines() == [line("host launch"), line("launch child"), line("consume")]
    assert re.search(r"1 +produce .* waiting for its children .*\n\* 2 +consume .* running", session["info grids"])


@pytest.mark.parametrize(
    ("mode", "options", "said", "place", "probe", "value"),
    [
        ("crash", [], "out-of-bounds: ", "crash", "culprit", "3"),
        ("crash", ["--no-check"], "cudaErrorIllegalAddress", "crash", "culprit", "3"),
        ("refused", [], "launch-failed: ", "misbehave", "threads", "2000"),
        ("refused", ["--no-check"], "cudaErrorInvalidConfiguration", "misbehave", "threads", "2000"),
        ("stuck", [], "deadlock: ", "spin", "flag[0]", "0"),
    ],
)
def test_problems_stop_with_the_thread_in_focus(mode, options, said, place, probe, value):
    session = Session(mode, "run", f"print {probe}", options=options)
    assert said in session["run"]
    assert session.lines() == [line(place)]
    assert session.values() == [value]


@pytest.mark.parametrize("options", [[], ["--no-check"], ["--seed", "14"]])
def test_finding_the_writer_in_the_parent(options):
    session = Session(
        "corrupt",
        *(f"break {at('consumed')} if seen < 0", "run", "watch table[5]", "reverse-continue", "print slot"),
        *("backtrace", "reverse-continue", "print slot", "reverse-continue", "delete", "continue"),
        options=options,
    )
    first, second, third = session.all("reverse-continue")
    assert "Old value = -1\nNew value = 5\n" in first
    assert session["backtrace"].startswith("#0  produce (")
    assert session.lines()[1:3] == [line("corrupt"), line("produce")]
    assert session.values() == ["40", "5"]
    assert "Old value = 5\nNew value = 0\n" in second
    assert "No more reverse-execution history" in third
    assert session["continue"].endswith("cudaSuccess -1 -1\n[Inferior 1 exited normally]\n")


def test_going_back_over_output_and_the_host_repeats_nothing():
    session = Session(
        "twice",
        *(f"break {at('consumed')} if seen == 66", "run", "watch table[6]", "reverse-continue", "reverse-continue"),
        *("set var slot = 1", "delete 2", "continue", "continue"),
    )
    assert "Old value = 66\nNew value = 6\nWritten by the host" in session.all("reverse-continue")[0]
    assert line("produce") in session.lines()
    assert "The past cannot be changed" in session["set var slot = 1"]
    assert "Breakpoint 1, consume" in session.all("continue")[0]
    assert (session.out.count("starting"), session.out.count("child saw -1"), session.status) == (1, 2, 3)


def test_stepping_backwards():
    moves = ["reverse-next", "reverse-step", "reverse-step", "reverse-finish", "reverse-next", "reverse-next"]
    session = Session(
        "values", f"tbreak {at('branch')} if id == 40", "run", *moves, "print sum", "next", "next", "next"
    )
    places = ["branch", "after call", "returning", "callee", "call", "call", "after loop"]
    assert session.lines() == [line(each) for each in (*places, "call", "after call", "branch")]
    assert session.values() == ["14"]


def test_stepping_back_from_a_child_reaches_its_launch():
    session = Session("corrupt", "tbreak consume", "run", "reverse-step", "print slot")
    assert session.lines() == [line("consume"), line("launch child")]
    assert session.values() == ["0"]


def test_a_change_takes_effect_and_is_part_of_the_history():
    session = Session(
        "corrupt",
        *(f"break {at('consumed')} if threadIdx.x == 5", "run", "set var seen = 77", "print table[5] = 9", "next"),
        *("reverse-stepi", "print table[5]", "continue"),
    )
    assert session.values() == ["9", "9"]
    assert "cudaSuccess 9 77" in session.out


def test_mistakes_leave_the_program_intact():
    mistakes = {
        "prnt id": "Undefined command",
        "re": "Ambiguous command",
        "info nothing": "Undefined info command",
        "print nobody": 'No symbol "nobody" in current context.',
        "print 1 +": "A syntax error",
        "print " + "(" * 5000: "too long",
        "print id / 0": "Division by zero",
        "print *(int *) 8": "Cannot access memory at address 0x8",
        "print out[1 << 28]": "Cannot access memory",
        "print node.nothing": "There is no member named nothing.",
        "print &id": "in a register",
        "print $9": "History has not yet reached $9.",
        "print/q id": "Undefined output format",
        "set var *(int *) 0 = 1": "Cannot access memory",
        "break 60 if id ==": "A syntax error",
        "delete 99": "No breakpoint number 99.",
        "frame 99": "No frame at level 99.",
        "finish": "not meaningful",
        "next many": "Invalid number",
        "list nowhere.cu:1": "No such file",
        "jump 3": "does not support `jump`",
        "info cuda sms": "does not support `info sms`",
        "info cuda threads block 1": "takes no argument",
        "cuda sm": "is not grid, block, thread, warp or lane",
        "thread apply all": "Write thread apply all COMMAND",
        "thread apply all next": "cannot run the program",
        "dprintf 60": "Write dprintf PLACE",
        'dprintf 60,"%d %d", id': "more conversions than there are values",
        'printf "%999999999d", id': "is too large",
        "why": "Argument required",
        "why id + 1": "is not kept anywhere",
        "why node": "is no single number",
        "follow 1 a": "There is no chain yet",
        "host continue": "cannot be given to gdb",
    }
    session = Session("values", f"tbreak {at('call')}", "run", *mistakes, "print sum", "continue")
    for command, message in mistakes.items():
        assert message in session[command]
    assert session["print sum"] == "$1 = 14\n"
    assert session["continue"].endswith("cudaSuccess 146 0\n[Inferior 1 exited normally]\n")


def test_commands_dprintf_and_thread_apply(tmp_path):
    script = tmp_path / "commands"
    script.write_text(
        f"break {at('body')} if id == 2\r\ncommands\r\n  silent\r\n  print sum\r\n  continue\r\n  print -1\r\nend\r\n"
    )
    session = Session(
        "values",
        *(f"source {script}", f'dprintf {at("callee")},"%d times %d\\n", amount, threadIdx.x'),
        *("condition 2 threadIdx.x % 31 == 0", f"break {at('store')} if id == 3", "run"),
        *("thread apply 2 4-5 print id", "print id", "thread apply all output 1", "info cuda launch trace"),
    )
    assert session.values() == ["0", "0", "1", "5", "2", "4", "5", "3"]
    assert re.findall(r"14 times (\d+)", session["run"]) == ["62", "0", "31"]
    assert session["run"].count("Breakpoint") == 1
    assert session["thread apply all output 1"].count("):\n1") == 32
    assert session["info cuda launch trace"].startswith("#0  values (")


def test_a_condition_that_cannot_be_evaluated_stops():
    session = Session("values", f"break {at('call')} if nobody == 1", "run", "condition 1 id = 3", "continue")
    assert 'Error in testing condition for breakpoint 1:\nNo symbol "nobody"' in session["run"]
    assert "To compare, write ==" in session["continue"]


def test_with_only_line_information():
    session = Session(
        "corrupt",
        *(f"break {at('corrupt')}", "run", "print threadIdx.x", "print slot", "info registers", "disassemble"),
        *("break consume", "continue", "backtrace"),
        program=build(SOURCE),
    )
    assert session.values() == ["40"]
    assert "Build with -G" in session["print slot"]
    assert re.search(r"^%r\d+ +0x28 +40$", session["info registers"], re.M)
    assert re.search(r"^=> <\+\d+>:\t\w+", session["disassemble"], re.M)
    assert f"produce () at {at('launch child')}" in session["backtrace"]


def test_through_a_script(tmp_path):
    script = tmp_path / "twice.sh"
    script.write_text(f'#!/bin/sh\n"{build(SOURCE, "-G")}" "$1"\n"{build(SOURCE, "-G")}" "$1"\n')
    script.chmod(0o755)
    session = Session("corrupt", f"break {at('corrupt')}", "run", "continue", "continue", program=script)
    assert "pending" in session[f"break {at('corrupt')}"]
    assert session.lines() == [line("corrupt")] * 2
    assert "exited normally" in session["continue"]
