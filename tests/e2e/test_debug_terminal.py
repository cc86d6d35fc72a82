"""margay debug as a person uses it: on a terminal, beside gdb, and by the walk-through in the manual."""

import os
import pty
import re
import select
import signal
import time

import pytest

from debug_session import skip_if_gdb_may_not_attach
from harness import MARGAY, ROOT, build, execute, line_of, margay

SOURCE = "debuggee.cu"
PROMPT = "(margay) "


class Terminal:
    def __init__(self, *words):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            os.execve(MARGAY, [MARGAY, "debug", *words], os.environ | {"TERM": "xterm", "EDITRC": os.devnull})
        self.unread = ""
        self.expect(PROMPT)

    def expect(self, text):
        """All that is shown, up to and with `text`."""
        deadline = time.monotonic() + 60
        while text not in self.unread:
            assert select.select([self.master], [], [], deadline - time.monotonic())[0], self.unread
            self.unread += os.read(self.master, 4096).decode(errors="replace").replace("\r", "")
        shown, self.unread = self.unread.split(text, 1)
        return shown + text

    def type(self, keys):
        os.write(self.master, keys.encode())

    def enter(self, keys):
        self.type(keys + "\n")
        return self.expect("\n") + self.expect(PROMPT)

    def wait(self):
        deadline = time.monotonic() + 60
        while (ended := os.waitpid(self.pid, os.WNOHANG))[0] == 0:
            assert time.monotonic() < deadline, "margay did not end"
            time.sleep(0.01)
        return os.waitstatus_to_exitcode(ended[1])


@pytest.fixture
def terminal():
    opened = []

    def start(mode):
        opened.append(Terminal(build(SOURCE, "-G"), mode))
        return opened[-1]

    yield start
    for each in opened:
        os.close(each.master)  # which hangs up on whatever is left


def test_completion_abbreviations_repetition_and_history(terminal):
    user = terminal("values")
    assert "Breakpoint 1 at factorial" in user.enter("brea\tfacto\t")
    user.enter("d")
    user.enter(f"b {line_of(SOURCE, '// after loop.')}")
    assert "Breakpoint 2, values" in user.enter("r")
    assert "// call." in user.enter("n")
    assert "// after call." in user.enter("")
    assert "$1 = 3" in user.enter("p fact\t")
    assert "$2 = 4" in user.enter("\x1b[A + 1")
    assert "big = 42" in user.enter("i lo")
    assert "reverse-continue" in user.enter("help")
    user.type("\x04")
    assert user.wait() == 0


def test_an_end_of_file_typed_as_the_prompt_appears_is_not_lost(terminal):
    for _ in range(20):
        user = terminal("values")
        user.type("\x04")
        assert user.wait() == 0


def test_interrupting_a_kernel(terminal):
    user = terminal("spin")
    user.enter("tbreak spin")
    user.enter("run")
    for _ in range(2):
        user.type("continue\n")
        user.expect("Continuing.")
        time.sleep(0.2)
        user.type("\x03")
        assert re.search(r"SIGINT.*// count\.", user.expect(PROMPT), re.S)
    user.type("half a comm")
    user.expect("comm")
    user.type("\x03")
    user.expect("Quit")
    user.expect(PROMPT)
    user.enter("set var flag[0] = 1")
    assert "exited normally" in user.enter("continue")
    user.type("quit\n")
    assert user.wait() == 0


def test_interrupting_the_host_and_ending_margay_ends_the_program(terminal):
    user = terminal("idle")
    user.type("run\n")
    user.expect("starting")
    user.type("\x03")
    assert "No kernel is running" in user.expect(PROMPT)
    pid = int(re.search(r"process (\d+)", user.enter("info program"))[1])
    os.kill(user.pid, signal.SIGTERM)
    user.wait()
    deadline = time.monotonic() + 30
    while execute("grep", "-q", "^State:.[^Z]", f"/proc/{pid}/status").status == 0:
        assert time.monotonic() < deadline


def test_an_interrupted_host_has_a_stack(terminal):
    user = terminal("idle")
    user.type("run\n")
    user.expect("starting")
    user.type("\x03")
    user.expect(PROMPT)
    shown = user.enter("backtrace")
    skip_if_gdb_may_not_attach(shown)
    assert "#0  main (argc=2" in shown
    user.type("continue\n")
    user.expect("Continuing.")
    user.type("\x03")
    assert "sleep(1)" in user.expect(PROMPT)
    assert '"idle"' in user.enter("print argv[1]")
    user.type("quit\n")
    assert user.wait() == 0


def test_gdb_attaches_while_a_kernel_is_stopped(terminal):
    user = terminal("corrupt")
    user.enter("tbreak consume")
    user.enter("run")
    pid = re.search(r"process (\d+)", user.enter("info program"))[1]
    host = execute("gdb", "-nx", "-batch", "-p", pid, "-ex", "frame function main", "-ex", "print argv[1]")
    if "Operation not permitted" in host.err:
        pytest.skip("this system does not let gdb attach")
    assert '"corrupt"' in host.out
    assert "cudaSuccess -1 -1" in user.enter("continue")


def test_gdb_as_the_program():
    on_host = [f"break {SOURCE}:{line_of(SOURCE, 'cudaFree(memory)')}", "run", "print memory[5]", "continue"]
    on_device = [f"break {SOURCE}:{line_of(SOURCE, '// corrupt.')}", "run", "reverse-next", "print slot", "delete", "c"]
    run = margay(
        *("debug", "--batch", *(f"--ex={command}" for command in on_device)),
        *("gdb", "-nx", "-batch", *(f"-ex={command}" for command in on_host), "--args", build(SOURCE, "-G"), "corrupt"),
    )
    assert re.findall(r"^\$1 = (.*)", run.out, re.M) == ["40", "-1"]
    assert run.status == 0


WALK_THROUGHS = re.findall(r"^\$ margay (debug .*?)\n(.*?)^```", (ROOT / "docs/debugging.md").read_text(), re.M | re.S)


@pytest.mark.parametrize(("words", "transcript"), WALK_THROUGHS, ids=range(len(WALK_THROUGHS)))
def test_the_walk_through_is_true(words, transcript):
    def without_addresses(text):
        return re.sub(r"0x[0-9a-f]{6,}", "0x", text)

    commands = re.findall(r"^\(margay\) (.*)$", transcript, re.M)
    run = margay(*words.split(), cwd=ROOT, stdin="\n".join(commands) + "\n")
    skip_if_gdb_may_not_attach(run.out)
    replies = run.out.split(PROMPT)[1:-1]
    shown = "".join(f"{PROMPT}{command}\n{reply}" for command, reply in zip(commands, replies, strict=True))
    assert without_addresses(shown) == without_addresses(transcript)
