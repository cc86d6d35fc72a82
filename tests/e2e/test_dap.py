"""margay dap, as an editor drives it."""

import contextlib
import json

import pytest

from dap_client import Client, Refused
from harness import ROOT, build, line_of, margay


@pytest.fixture
def client():
    with contextlib.closing(Client(build("debuggee.cu", "-G"))) as opened:
        yield opened


def line(comment):
    return line_of("debuggee.cu", f"// {comment}.")


def test_values_and_stepping(client):
    client.launch("values")
    wanted = {"line": line("call"), "condition": "id == 33"}
    answers = client.break_at(wanted, {"line": 5000}, {"line": line("odd"), "condition": "id =="})
    assert [answer["verified"] for answer in answers] == [True, False, False]
    stop = client.stop_after("configurationDone")
    assert (stop.reason, stop.line) == ("breakpoint", line("call"))
    assert stop.frames[0]["source"]["path"] == str(client.source)

    scope = client.ask("scopes", frameId=stop.frames[0]["id"])["scopes"][0]
    variables = client.variables_of(scope)
    assert variables["sum"]["value"] == "14"
    assert client.variables_of(client.variables_of(variables["node"])["next"])["y"]["value"] == "1.5"
    client.ask("setVariable", variablesReference=scope["variablesReference"], name="factor", value="10")
    with pytest.raises(Refused, match='No symbol "nobody"'):
        client.value_of("nobody", stop.frames)

    (other,) = (each for each in client.ask("threads")["threads"] if each["name"].endswith("thread (35,0,0)"))
    assert client.value_of("id", client.frames_of(other["id"])) == "35"

    stop = client.stop_after("stepIn", stop)
    assert stop.line == line("callee")
    stop = client.stop_after("next", client.stop_after("stepOut", stop))
    assert (stop.reason, stop.line, client.value_of("big", stop.frames)) == ("step", line("after call"), "140")
    with pytest.raises(Refused, match="outermost"):
        client.ask("stepOut", threadId=stop.thread)
    client.run_to_end(stop)


def test_going_backwards(client):
    client.launch("corrupt")
    client.break_at({"line": line("consumed"), "condition": "seen < 0"})
    stop = client.stop_after("configurationDone")
    assert [frame["name"].split()[0] for frame in stop.frames] == ["consume", "produce", "main"]
    stop = client.stop_after("stepBack", stop)
    assert stop.line == line("consume")

    watched = client.ask("dataBreakpointInfo", name="table[5]", frameId=stop.frames[0]["id"])["dataId"]
    client.ask("setDataBreakpoints", breakpoints=[{"dataId": watched}])
    stop = client.stop_after("reverseContinue", stop)
    assert (stop.reason, stop.line, client.value_of("slot", stop.frames)) == ("data breakpoint", line("corrupt"), "40")

    client.ask("setDataBreakpoints", breakpoints=[])
    client.break_at()
    client.run_to_end(stop)
    assert client.output == "starting\nchild saw -1\ncudaSuccess -1 -1\n"


def test_host_and_device():
    def place(comment):
        return line_of("both_sides.cu", f"// {comment}.")

    with contextlib.closing(Client(build("both_sides.cu", "-G"))) as client:
        client.launch("once")
        message = {"line": place("store"), "condition": "t == 3", "logMessage": '100% "raw": {raw}'}
        answers = client.break_at({"line": place("launch")}, message, {"line": place("print")})
        assert all(answer["verified"] for answer in answers)
        stop = client.stop_after("configurationDone")
        assert (stop.reason, stop.line, client.value_of("in[3]", stop.frames)) == ("breakpoint", place("launch"), "1.5")

        stop = client.stop_after("stepIn", stop)
        assert (stop.reason, stop.line, client.value_of("TILE", stop.frames)) == ("step", place("kernel"), "8")
        scope = client.ask("scopes", frameId=stop.frames[1]["id"])["scopes"][0]
        job = client.variables_of(client.variables_of(scope)["job"])
        assert job["count"]["value"] == "128"

        stop = client.stop_after("continue", stop)
        scope = client.ask("scopes", frameId=stop.frames[0]["id"])["scopes"][0]
        assert client.variables_of(client.variables_of(scope)["out"])["*out"]["value"] == "19.5"
        assert client.stop_after("next", stop).line == place("print") + 1
        client.run_to_end(stop)
        assert '100% "raw": 1.5\n' in client.console


def test_requests_while_it_runs(client):
    client.launch("spin", stopOnEntry=True)
    stop = client.stop_after("configurationDone")
    assert stop.reason == "entry"
    client.ask("continue", threadId=stop.thread)
    assert client.break_at({"line": line("spin")})[0]["verified"]
    stop = client.stop_after("pause", stop)
    assert stop.reason == "pause"
    client.value_of("flag[0] = 1", stop.frames)
    assert client.stop_after("continue", stop).line == line("spin")


def test_no_debug_runs_to_the_end(client):
    client.launch("values", noDebug=True, stopOnEntry=True)
    client.break_at({"line": line("call")})
    client.ask("configurationDone")
    assert client.wait_for("exited")["exitCode"] == 0
    assert client.output
    assert client.events["stopped"].empty()


def test_problems(client):
    with pytest.raises(Refused, match="cannot run"):
        client.ask("launch", program="/no/such/program")
    with pytest.raises(Refused, match="malformed"):
        client.ask("launch", program=str(client.program), args=7)
    with pytest.raises(Refused, match="No program"):
        client.frames_of(1)
    client.launch("crash")
    stop = client.stop_after("configurationDone")
    assert (stop.reason, stop.line) == ("exception", line("crash"))
    assert stop.text.startswith("out-of-bounds")


def test_input_that_is_not_the_protocol():
    run = margay("dap", stdin="hello\r\n\r\n")
    assert (run.status, run.out) == (125, "")
    assert "margay debug" in run.err


def test_the_extension_offers_what_the_help_names():
    package = json.loads((ROOT / "editors/vscode/package.json").read_text())
    (debugger,) = package["contributes"]["debuggers"]
    described = margay("dap", "--help").out
    assert [name for name in debugger["configurationAttributes"]["launch"]["properties"] if name not in described] == []
