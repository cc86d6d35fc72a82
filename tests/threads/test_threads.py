"""The scheduler, the runtimes, the compiler and the tools have no races of their own, with four workers and many host
threads."""

import os

import pytest

from harness import ROOT, build, execute, margay

CONFORMANCE = ["api_streams_events", "cdp_launch_order", "cdp_octree", "cdp_streams_events", "coop_cluster_shared"]
COMMANDS = ["run", "check", "profile"]

# ThreadSanitizer cannot follow the clone that starts the compiler's helper.
INTERPRETING = {"MARGAY_JIT": "off"}


def assert_no_race(command, *words, before=("--threads", "4"), env=None, status=0):
    # The workers are never joined. The host watch allocates in the handler of a fault, which interrupts only an access
    # to the program's own buffer, and so never the allocator.
    options = "TSAN_OPTIONS=halt_on_error=1 report_thread_leaks=0 report_signal_unsafe=0"
    preload = f"LD_PRELOAD={os.environ['TSAN_RUNTIME']}"
    run = margay(command, *before, "env", preload, options, *words, env=env or INTERPRETING, timeout=300)
    assert run.status == status, run.out + run.err
    return run.out


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", CONFORMANCE)
def test_conformance_program(name, command):
    source = ROOT / f"tests/conformance/{name}.cu"
    assert assert_no_race(command, build(source)) == source.with_suffix(".out").read_text()


@pytest.mark.parametrize("step", ["threads", "pending"])
def test_host(step):
    assert assert_no_race("run", build("hosts.cu"), step) == "ok\n"


@pytest.mark.parametrize("command", ["run", "check"])
def test_workers_that_share_compiled_code(command, tmp_path):
    """The plain build fills the cache, from which the workers then race to translate and install the code."""
    source = ROOT / "tests/conformance/coop_grid_reduce.cu"
    variables = {"XDG_CACHE_HOME": tmp_path, "MARGAY_JIT": "eager"}
    assert execute(os.environ["PLAIN_MARGAY"], command, build(source), env=variables).status == 0
    assert any((tmp_path / "margay/jit").iterdir())
    assert assert_no_race(command, build(source), env=variables) == source.with_suffix(".out").read_text()


def test_the_debuggers_history():
    commands = ["break consume", "run", "why table[5]", "visit 1", "delete", "catch launch", "continue", "continue"]
    before = ("--batch", *(f"--ex={command}" for command in [*commands, "reverse-continue", "delete", "continue"]))
    out = assert_no_race("debug", build("debuggee.cu", "-G"), "twice", before=before, status=3)
    assert "table[5] = -1, in produce" in out


def test_debugging():
    commands = (
        "--batch",
        "--ex",
        "break consume",
        "--ex",
        "run",
        "--ex",
        "backtrace",
        "--ex",
        "delete",
        "--ex",
        "continue",
    )
    assert "produce" in assert_no_race("debug", build("debuggee.cu", "-G"), "corrupt", before=commands)
