"""Programs and files with no bounds end in a message or a CUDA error, in bounded memory."""

import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

from harness import MARGAY, build, margay

MEGABYTE = 1 << 20


def measured(*words):
    """Runs margay. Returns its status, the last line that it printed, and the most memory that one process used."""
    with subprocess.Popen([MARGAY, *map(str, words)], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        lines = process.stdout.read().decode().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, lines[-1] if lines else "", usage.ru_maxrss * 1024


@pytest.mark.parametrize(
    ("mode", "errors"),
    [
        ("recursion", {"cudaErrorIllegalAddress", "cudaErrorHardwareStackError", "cudaErrorLaunchFailure"}),
        ("launches", {"cudaErrorLaunchPendingCountExceeded", "cudaErrorLaunchMaxDepthExceeded"}),
        ("printf", {"cudaSuccess"}),
        ("heap", {"cudaSuccess"}),
        ("terabyte", {"cudaErrorMemoryAllocation"}),
        ("managed", {"cudaErrorMemoryAllocation"}),
        ("pinned", {"cudaErrorMemoryAllocation"}),
    ],
)
@pytest.mark.parametrize(("command", "statuses"), [("run", {0}), ("check", {0, 66})])
def test_runaway_device_code(mode, errors, command, statuses):
    status, last_line, peak = measured(command, "--timeout", "100", build("runaway.cu"), mode)
    assert status in statuses
    assert last_line in errors
    assert peak < 500 * MEGABYTE


@pytest.mark.parametrize("command", ["run", "check"])
def test_an_endless_chain_of_tail_launches_runs_until_the_timeout(command):
    status, _, peak = measured(command, "--timeout", "3", build("runaway.cu"), "tail-launches")
    assert status == 124
    assert peak < 200 * MEGABYTE


def test_the_history_of_an_endless_chain_stays_within_its_limit():
    status, _, peak = measured(
        "check", "--race-memory", "16", "--timeout", "2", build("runaway.cu"), "storing-tail-launches"
    )
    assert status == 124
    assert peak < 200 * MEGABYTE


@pytest.mark.parametrize(
    ("command", "mode", "count", "room"),
    [
        ("check", "scratch", 100, 100),
        ("run", "launches", 10000, 8),
        ("run", "tails", 3000, 2),
        ("run", "brief-streams", 5000, 8),
        ("check", "awaited-streams", 500, 2),
    ],
)
def test_work_that_is_done_keeps_no_memory(command, mode, count, room):
    peaks = []
    for size in (count, 10 * count):
        status, last_line, peak = measured(command, "--no-jit", build("growth.cu"), mode, size)
        assert (status, last_line) == (0, str(size))
        peaks.append(peak)
    assert peaks[1] - peaks[0] < room * MEGABYTE


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize(
    ("mode", "count"), [("scan", 3000), ("blocked-scratch", 150), ("live-streams", 1000), ("mixed-streams", 1000)]
)
def test_long_chains_and_many_streams_keep_their_order(command, mode, count):
    assert measured(command, "--threads", "3", "--timeout", "100", build("growth.cu"), mode, count)[:2] == (
        0,
        str(count),
    )


def test_an_allocation_that_fits_the_card_but_not_the_machine():
    fields = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    too_much = (int(fields["MemTotal"]) + int(fields["SwapTotal"])) * 1024 + 1024 * MEGABYTE
    run = margay("run", build("runaway.cu"), "fill", too_much)
    assert (run.status, run.out) == (0, "cudaErrorMemoryAllocation\n")


@pytest.mark.parametrize("command", ["run", "inspect"])
def test_a_fat_binary_that_claims_a_terabyte(command, tmp_path):
    program = bytearray(build("squares.cu").read_bytes())
    patched = 0
    for header in re.finditer(re.escape(struct.pack("<IHH", 0xBA55ED50, 1, 16)), bytes(program)):
        entry = header.start() + 16
        end = entry + struct.unpack_from("<Q", program, header.start() + 8)[0]
        while entry < end:
            kind, _, header_size, payload_size = struct.unpack_from("<HHIQ", program, entry)
            if kind == 1:
                struct.pack_into("<Q", program, entry + 56, 1 << 40)
                patched += 1
            entry += header_size + payload_size
    assert patched
    (tmp_path / "liar").write_bytes(program)
    (tmp_path / "liar").chmod(0o755)

    run = margay(command, tmp_path / "liar")
    assert run.status == 125
    assert "1,099,511,627,776 bytes" in run.out + run.err
