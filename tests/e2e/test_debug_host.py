"""margay debug with gdb for the host's part; and CUDA's types, templates and constants in expressions."""

import shutil

import pytest

from debug_session import Batch
from harness import build, line_of

SOURCE = "both_sides.cu"


def line(comment):
    return line_of(SOURCE, f"// {comment}.")


def debug(mode, *commands, **more):
    return Batch(build(SOURCE, "-G"), mode, commands, **more)


def test_one_session():
    session = debug(
        "once",
        *("break main", "run", "next", "print n", f"tbreak {line('store')} if raw > 2", "continue", "print TILE"),
        *(
            "up",
            "print n + $2",
            "print halves[3]",
            f"break {line('print')}",
            "continue",
            "print out[5]",
            "print *out@2",
        ),
        *("print table[n / 32]", "print out[n]", "info breakpoints", "continue"),
    )
    assert session.lines() == [line(each) for each in ("first", "second", "store", "launch", "print")]
    assert session.values() == ["64", "8", "72", "1.5", "28.25", "{19.5, 21.25}", "30"]
    assert "Cannot access memory" in session["print out[n]"]
    assert f"in main at {SOURCE}:{line('print')}, on the host" in session["info breakpoints"]
    assert session["continue"].endswith("28.25\n[Inferior 1 exited normally]\n")


def test_steps_pass_through_cuda_and_enter_the_kernel():
    steps = ["step"] * 4 + ["finish", "step", "step"]
    session = debug("once", f"tbreak {line('allocate')}", "run", *steps, "next", f"until {line('download')}", "step")
    places = ["allocate", "allocate more", "upload", "job", "doubled", "job", "launch", "kernel", "raw"]
    assert session.lines() == [line(each) for each in (*places, "download", "print")]
    assert "Value returned is $1 = 128" in session["finish"]


def test_the_device_has_run_when_the_host_stops_and_its_memory_can_be_changed():
    session = debug(
        "once",
        *("catch launch", "run", "print job.count", "next", "print out[5]", "set var out[5] = 3", "x/2fw out + 4"),
        *("watch n", "host print $sp != 0", "continue"),
    )
    assert session.lines() == [line("launch"), line("wait")]
    assert session.values() == ["128", "28.25", "true"]
    assert session["x/2fw out + 4"].endswith("\t26.5\t3\n")
    assert "host watch n" in session["watch n"]
    assert session["continue"].endswith("3\n[Inferior 1 exited normally]\n")


def test_a_frame_has_variables_until_it_returns():
    session = debug(
        "again",
        *(f"break {line('store')} if $grid == 2 && t == 0", "run", "up", "print rounds", "up", "print job.count"),
    )
    assert "The host has returned from this frame" in session["print rounds"]
    assert session.values() == ["128"]


def test_a_function_for_both_sides_conditions_and_dprintf():
    session = debug(
        "once",
        *(f'dprintf {line("fill")},"i is %d\\n", i', "condition 1 i > 61", f"break {line('fill')} if i % 2 == 1"),
        *("ignore 2 2", "run", "print i", "delete 2", "break doubled", "continue", "continue", "run", "kill"),
    )
    on_host, on_device = session.all("continue")
    assert session.values() == ["5"]
    assert "i is 62\ni is 63\n\nBreakpoint 3, doubled (value=64)" in on_host
    assert "Breakpoint 3, doubled (value=4)" in on_device
    assert "doubled (value=64)" in session["run"]
    assert (session["kill"], session.err, session.status) == ("[Inferior 1 killed]\n", "", 0)


def test_a_kernel_that_waits_for_the_host():
    session = debug("handshake", f"break {line('release')}", "run", "print flags", "next", "print flags[0]", "detach")
    assert session.lines() == [line("release"), line("download")]
    assert session.values() == ["{0, 0}", "1"]
    assert "exited normally" in session["detach"]


@pytest.mark.parametrize("options", [[], ["--no-check"]])
def test_a_crash_of_the_host_stops(options):
    session = debug("crash", "tbreak main", "run", "continue", "print n", "continue", options=options)
    assert "Program received signal SIGSEGV" in session.all("continue")[0]
    assert (session.lines()[1:], session.values(), session.status) == ([line("crash")], ["64"], 139)


def test_without_gdb(tmp_path):
    (tmp_path / "timeout").symlink_to(shutil.which("timeout"))
    session = debug(
        "once",
        *("break main", f"tbreak {line('store')}", "run", "print t", "up", "print n", "print table[1]", "continue"),
        env={"PATH": tmp_path},
    )
    assert "there is none on PATH" in session["break main"]
    assert "there is none on PATH" in session["print n"]
    assert session.values() == ["0", "20"]
    assert "exited normally" in session["continue"]


EXPRESSIONS = {
    "raw": "16.5",
    "raw * 2 + wide": "67.5",
    "tiny": "8",
    "tiny < raw && -raw": "true",
    "(int) wide": "34",
    "/x raw": "0x4c20",
    "(T) 0.1": "0.099976",
    "(__nv_fp8_e5m2) 1e9": "57344",
    "raw = 7.5": "7.5",
    "__half2float(in[3]) + fabs(-1)": "2.5",
    "isnan(raw) || isinf(raw / 0)": "true",
    "TILE + kHalf + sizeof(T)": "14",
    "kTwice + THREADS": "192",
    "((half2 *) in)[1]": "{x = 1, y = 1.5}",
    "*reinterpret_cast<const int4 *>(table)": "{x = 10, y = 20, z = 30, w = 40}",
    "((float2 *) out)[0].y": "21.25",
}


def test_cudas_types_templates_and_constants():
    prints = [f"print {expression}" for expression in EXPRESSIONS]
    session = debug(
        "once",
        *(f"tbreak {line('store')} if raw > 16 && wide > tiny", "run", *prints, "print UNSURE"),
        *(f"tbreak {line('area')}", "continue", "print 10 * kRows + kColumns"),
    )
    assert session.values() == [*EXPRESSIONS.values(), "38"]
    assert 'No symbol "UNSURE"' in session["print UNSURE"]


def test_a_condition_on_a_thread_keeps_a_breakpoint_for_both_sides_off_the_host():
    session = debug("once", "break doubled if threadIdx.x == 3", "run", "print threadIdx.x", "continue")
    assert (session.values(), session.err, session.status) == (["3"], "", 0)
    assert session["continue"].endswith("[Inferior 1 exited normally]\n")


def test_a_dprintf_that_fails_on_the_host_stops_and_says_why():
    session = debug("once", f'dprintf {line("launch")},"%d", *(int*)0', "run", "continue")
    assert "A dprintf has failed on the host: Cannot access memory" in session["run"]
    assert session["continue"].endswith("[Inferior 1 exited normally]\n")
