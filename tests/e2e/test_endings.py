"""Runs that are killed, give up, run out of memory or do nothing still tell the truth, and leave nothing behind."""

import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import MARGAY, build, line_of, margay, margay_json

SOURCE = "endings.cu"


def processes_with(variable):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        try:
            if variable.encode() in path.read_bytes().split(b"\0"):
                found.append(path.parent.name)
        except OSError:
            continue
    return found


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["alone", "group"])
def test_a_killed_run_has_printed_its_findings_and_leaves_nothing(kill, tmp_path):
    script = 'setsid sleep 100 >/dev/null 2>&1 & "$0" bug-then-sleep >/dev/null 2>&1; true'
    words = [MARGAY, "check", "--timeout", "100", "sh", "-c", script, build(SOURCE)]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=environment, start_new_session=True) as process:
        line = process.stderr.readline()
        assert len(processes_with(f"TMPDIR={tmp_path}")) >= 4
        kill(process.pid, signal.SIGKILL)
    assert line.startswith("margay: found out-of-bounds at ")
    assert f"{SOURCE}:{line_of(SOURCE, '// the overrun')} in overrun: a write of 4 bytes" in line
    deadline = time.monotonic() + 30
    while (left := [*tmp_path.iterdir(), *processes_with(f"TMPDIR={tmp_path}")]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert left == []


@pytest.mark.parametrize(("mode", "status"), [("watchdog", 0), ("give-up", 7)])
def test_a_program_may_give_up_on_a_kernel(mode, status):
    run = margay_json("check", build(SOURCE), mode, timeout=60)
    assert (run.status, run.out, run.kinds(), run.json["complete"]) == (status, "got this far\n", [], False)
    assert "exited while the device was busy" in run.err


def test_a_timeout_shows_what_the_kernel_has_printed():
    run = margay("run", "--timeout", "2", build(SOURCE), "hang")
    assert (run.status, run.out) == (124, "got this far\n")


def test_the_result_says_when_nothing_ran_on_the_device(tmp_path):
    idle = margay("check", "--json", tmp_path / "idle.json", build(SOURCE), "nothing")
    assert idle.err == "margay: no findings, but nothing ran on the device\n"
    assert margay_json("run", build(SOURCE), "nothing").json["ran_on_device"] is False
    assert margay_json("run", MARGAY, "run", build(SOURCE), "bug").json["ran_on_device"] is True
    margay("check", "--json", tmp_path / "busy.json", build(SOURCE), "bug")
    assert margay_json("merge", tmp_path / "idle.json").json["ran_on_device"] is False
    assert margay_json("merge", tmp_path / "idle.json", tmp_path / "busy.json").json["ran_on_device"] is True


@pytest.mark.parametrize("megabytes", range(100, 400, 50))
def test_margay_running_out_of_memory_is_not_the_programs_crash(megabytes):
    limited = f'ulimit -v {megabytes * 1024}; exec "$0" hoard'
    run = margay_json("check", "--threads", "2", "--skip", "leaks,errors", "sh", "-c", limited, build(SOURCE))
    if run.status == 0:
        assert "this machine has no room for it" in run.err
    else:
        assert (run.status, run.json["complete"]) == (125, False), run.err
        assert "ulimit" in run.err


@pytest.mark.parametrize("command", ["inspect", "run"])
@pytest.mark.parametrize("kept", [0.1, 0.999])
def test_a_truncated_program_is_refused(command, kept, tmp_path):
    whole = build(SOURCE).read_bytes()
    (tmp_path / "short").write_bytes(whole[: int(kept * len(whole))])
    (tmp_path / "short").chmod(0o755)
    run = margay(command, tmp_path / "short")
    assert run.status == 125
    assert "is cut short" in run.out + run.err


def test_a_damaged_program_in_the_cache_is_compiled_again(tmp_path):
    (tmp_path / "three.cu").write_text("int main() { return 3; }\n")
    options = {"cwd": tmp_path, "env": {"XDG_CACHE_HOME": tmp_path}}
    assert margay("run", "three.cu", **options).status == 3
    (program,) = tmp_path.glob("margay/programs/*/*/three")
    program.write_bytes(program.read_bytes()[:4096].ljust(program.stat().st_size, b"\0"))
    assert margay("run", "three.cu", **options).status == 3


def test_junit_holds_only_what_xml_allows(tmp_path):
    margay("run", "--junit", tmp_path / "result.xml", "true", "a\uffffb\ufffec\x01")
    assert ElementTree.parse(tmp_path / "result.xml").find("testsuite").get("name") == "true a\ufffdb\ufffdc?"


def test_a_batch_with_a_failed_command_fails():
    def status_of(*commands):
        return margay("debug", "--batch", *(f"--ex={each}" for each in commands), build(SOURCE), "nothing").status

    assert (status_of("run"), status_of("brake main", "run")) == (0, 125)


@pytest.mark.parametrize(
    "entry",
    [
        "Version 1\nOut-Of-Bounds File:endings.cu",
        "out-of-bounds file:./endings.cu",
        "out-of-bounds file:../endings.cu",
        "out-of-bounds function:overrun(float*)",
        "out-of-bounds kernel:void overrun(float *)",
    ],
)
def test_suppressions_as_people_write_them(entry, tmp_path):
    (tmp_path / "known").write_text(f"leak function:gone\n{entry}\n")
    run = margay_json("check", "--suppressions", "known", build(SOURCE), "bug", cwd=tmp_path)
    assert (run.status, run.json["unused_suppressions"]) == (0, ["known:1: leak function:gone"]), run.err
    assert "matched nothing: known:1: leak function:gone" in run.err
