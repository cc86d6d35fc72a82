"""The scheduler, the runtimes and the checkers have no races of their own, with four workers and many host threads."""

import os

import pytest

from harness import ROOT, build, margay

CONFORMANCE = ["api_streams_events", "cdp_launch_order", "cdp_octree", "cdp_streams_events", "coop_cluster_shared"]
COMMANDS = {"run": ["run"], "check": ["check", "--no-host-races"]}


def assert_no_race(command, *words):
    options = "TSAN_OPTIONS=halt_on_error=1 report_thread_leaks=0"  # the workers are never joined
    preload = f"LD_PRELOAD={os.environ['TSAN_RUNTIME']}"
    run = margay(*COMMANDS[command], "--threads", "4", "env", preload, options, *words, timeout=300)
    assert run.status == 0, run.err
    return run.out


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", CONFORMANCE)
def test_conformance_program(name, command):
    source = ROOT / f"tests/conformance/{name}.cu"
    assert assert_no_race(command, build(source)) == source.with_suffix(".out").read_text()


@pytest.mark.parametrize("step", ["threads", "pending"])
def test_host(step):
    assert assert_no_race("run", build("hosts.cu"), step) == "ok\n"
