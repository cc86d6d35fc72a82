"""margay check: each kind of bug at its line, silence on correct code, and the report."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness import MARGAY, ROOT, build, header, line_of, margay, margay_json

CASES = sorted((ROOT / "tests/cases").glob("*.cu"))
BUILDS = pytest.mark.parametrize("flags", [(), ("-G",)], ids=["optimised", "debug"])

BUGS = {
    "out-of-bounds": "one-byte before neighbour null constant parameter local shared-neighbour copy deep",
    "use-after-free": "async-free host-after-free",
    "invalid-free": "interior-free heap-double-free",
    "leak": "heap-leak",
    "stack-overflow": "recursion",
    "escaped-pointer": "shared-to-child",
    "uninitialized-read": "unset-branch unset-address unset-printed unset-argument unset-local unset-managed "
    "unset-copied",
    "unchecked-error": "device-unchecked",
    "launch-failed": "host-launch wide-tree",
    "barrier-divergence": "group-divergence",
    "invalid-warp-mask": "absent-lanes",
    "deadlock": "too-many-to-meet",
}


def lines_of(run, kind, source):
    findings = [finding for finding in run.json["findings"] if finding["kind"] == kind]
    return {place["line"] for each in findings for place in each["locations"] if Path(place["file"]).name == source}


def check(mode, *options):
    return margay_json("check", *options, build("bugs.cu"), mode)


@BUILDS
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_a_case_is_named_and_its_fixed_twin_is_clean(case, flags):
    kind = header(case, "expect")
    marked = {number for number, line in enumerate(case.read_text().splitlines(), 1) if "<- here" in line}
    options = header(case, "options").split()
    run = margay_json("check", *options, build(case, *flags))
    assert run.status == 66, run.err
    assert len(lines_of(run, kind, case.name) & marked) >= (min(2, len(marked)) if kind == "data-race" else 1), run.err
    assert len([other for other in run.kinds() if other != kind]) <= 2, run.err
    if case.name.startswith("child_") and kind != "launch-failed":
        assert any(len(finding["launch_path"]) == 2 for finding in run.json["findings"])

    fixed = margay_json("check", *options, build(case, "-DFIXED", *flags))
    assert (fixed.status, fixed.out, fixed.kinds()) == (0, "ok\n", []), fixed.err


@BUILDS
@pytest.mark.parametrize(("kind", "mode"), [(kind, mode) for kind, modes in BUGS.items() for mode in modes.split()])
def test_a_bug_is_found_at_its_line(kind, mode, flags):
    run = margay_json("check", build("bugs.cu", *flags), mode)
    assert run.status == 66, run.err
    assert line_of("bugs.cu", f"[{mode}]") in lines_of(run, kind, "bugs.cu"), run.err


@BUILDS
def test_correct_code_that_resembles_bugs_is_clean(flags):
    run = margay_json("check", build("bugs.cu", *flags), "correct")
    assert (run.status, run.out, run.kinds()) == (0, "padded\n20\n", []), run.err


def test_a_million_hits_are_one_finding():
    (finding,) = check("one-byte").json["findings"]
    assert finding["count"] == 4096 * 256


def test_the_report_tells_the_whole_story():
    run = check("async-free")
    (finding,) = run.json["findings"]
    story = {place["role"]: place["line"] for place in finding["locations"]}
    assert story["allocation"] == line_of("bugs.cu", "{allocated}")
    assert story["free"] == line_of("bugs.cu", "{freed}")
    assert finding["launch_path"][0]["line"] == line_of("bugs.cu", "consume<<<1, 1>>>(brief")
    assert run.err.splitlines()[1].startswith("use-after-free: a read of 4 bytes")
    for part in ("{ *out = *in; }", "^ reads", "thread (0,0,0) of block (0,0,0)", "hint: ", "margay: 1 finding\n"):
        assert part in run.err
    assert "\x1b" not in run.err


def test_a_long_launch_path_keeps_both_ends():
    run = check("deep")
    path = run.json["findings"][0]["launch_path"]
    assert (path[0]["depth"], path[0]["function"], path[-1]["depth"]) == (0, "main", 100)
    assert "more levels" in run.err


def test_a_terminal_gets_colour():
    reader, writer = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run([MARGAY, "check", build("bugs.cu"), "null"], stderr=writer, env=environment, timeout=60, check=False)
    assert b"\x1b[1;31mout-of-bounds" in os.read(reader, 4096)


def test_without_lines_it_reports_and_names_the_flags():
    run = margay_json("check", build(ROOT / "tests/cases/child_grid_overruns_buffer.cu", defaults=("-arch=sm_90",)))
    assert run.kinds() == ["out-of-bounds"]
    assert run.json["findings"][0]["locations"][0]["function"] == "square"
    assert "-lineinfo" in run.err


def test_it_carries_on_unless_told_to_stop():
    assert check("two-bugs").kinds() == ["out-of-bounds", "uninitialized-read"]
    assert check("two-bugs", "--stop-at-fault").kinds() == ["out-of-bounds"]


def test_checkers_and_kernels_can_be_chosen():
    assert check("two-bugs", "--only", "memory").kinds() == ["out-of-bounds"]
    assert check("two-bugs", "--kernel", "pri*").kinds() == ["uninitialized-read"]
    skipping = check("unset-branch", "--skip", "uninitialized,leaks")
    assert (skipping.status, skipping.kinds()) == (0, [])
    assert "not checked: uninitialized, leaks" in skipping.err
    mistyped = margay("check", "--only", "memroy", build("bugs.cu"))
    assert mistyped.status == 125
    assert "did you mean 'memory'" in mistyped.err


def test_a_reset_makes_leaks_notes():
    run = check("reset")
    assert (run.status, run.kinds()) == (0, [])
    assert {note["kind"] for note in run.json["notes"]} == {"leak"}


def test_generated_suppressions_silence_their_findings(tmp_path):
    path = tmp_path / "known.supp"
    assert check("one-byte", "--gen-suppressions", path).status == 66
    assert check("two-bugs", "--suppressions", path, "--gen-suppressions", path).kinds() == ["uninitialized-read"]
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    run = check("two-bugs", "--suppressions", path)
    assert (run.status, run.json["suppressed"]) == (0, 2), run.err


def test_a_mistake_in_suppressions_gets_its_line(tmp_path):
    path = tmp_path / "known.supp"
    path.write_text("# ours\nout-of-bound file:bugs.cu\n")
    run = margay("check", "--suppressions", path, build("bugs.cu"))
    assert run.status == 125
    assert "known.supp:2: 'out-of-bound' is not a kind of finding; did you mean 'out-of-bounds'?" in run.err
