"""Compiled code does what the interpreter does, and the compiler stays out of the program's way."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import MARGAY, ROOT, build, compile_c, cpu_levels, execute, line_of, margay, margay_json
from random_ptx import write_programs

COMPILER = MARGAY.parents[1] / "lib/margay/margay-jit"
LEVELS = [level for level in cpu_levels() if level.values[0] != "portable"]
EAGER = {"MARGAY_JIT": "eager"}
# The libraries' kernels take too long to compile for every run. MARGAY_JIT=eager ./dev test runs them too.
CONFORMANCE = sorted(path for path in (ROOT / "tests/conformance").glob("*.cu") if not path.stem.startswith("lib_"))
# FIRST:END, to try more programs than there is time for in every run.
SEEDS = range(*map(int, os.environ.get("MARGAY_RANDOM_PTX", "0:20").split(":")))

pytestmark = [pytest.mark.skipif(not COMPILER.exists(), reason="margay was built without LLVM"), *LEVELS[0].marks]


@pytest.fixture(scope="module")
def ptx_runner(tmp_path_factory):
    return compile_c("ptx_runner.c", tmp_path_factory.mktemp("runner") / "ptx_runner", "-std=c11", "-w", "-ldl")


@pytest.mark.parametrize("cpu", LEVELS)
@pytest.mark.parametrize("words", ["run", "run --seed 1", "check"])
def test_random_programs_give_the_same_results(ptx_runner, tmp_path, words, cpu):
    """With a seed the programs race, so that the schedule shows."""
    command, *options = words.split()
    arguments = [*options, ptx_runner, *write_programs(tmp_path, SEEDS, racy="--seed" in options)]
    interpreted = margay(command, "--no-jit", *arguments, env={"MARGAY_CPU": cpu})
    assert len(interpreted.out.splitlines()) == len(SEEDS), interpreted.out + interpreted.err
    compiled = margay(command, *arguments, env={"MARGAY_CPU": cpu, "MARGAY_JIT": "eager,verbose"}, timeout=900)
    assert compiled.err.count("jit: kernel") == len(SEEDS), compiled.err
    assert compiled.out.splitlines() == interpreted.out.splitlines()
    assert compiled.status == interpreted.status


@pytest.mark.parametrize(
    "mode",
    ["regular", "scattered", "before", "after", "bytes", "shared", "misaligned", "constant", "callee", "guarded"]
    + ["recursion", "fields"],
)
def test_a_fault_names_the_same_thread_and_line(mode):
    arguments = ("--threads", 1, build("tiers.cu"), mode)
    compiled = margay("run", *arguments, env=EAGER)
    assert f"tiers.cu:{line_of('tiers.cu', f'// {mode}')} " in compiled.err
    assert compiled == margay("run", "--no-jit", *arguments)
    findings = margay_json("check", *arguments, env=EAGER).json["findings"]
    assert findings
    assert findings == margay_json("check", "--no-jit", *arguments).json["findings"]


@pytest.mark.parametrize("source", CONFORMANCE, ids=lambda path: path.stem)
def test_compiled_programs_print_what_the_gpu_printed(source):
    run = margay("run", build(source), env=EAGER)
    assert (run.status, run.out) == (0, source.with_suffix(".out").read_text()), run.err


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("mode", ["uneven", "join", "slots", "nested", "record", "frameless"])
def test_lanes_warps_and_blocks_may_fall_out_of_step_anywhere(mode, threads):
    arguments = ("--threads", threads, build("tiers.cu"), mode)
    compiled = margay("run", *arguments, env=EAGER)
    assert compiled.out.startswith("cudaSuccess")
    assert compiled == margay("run", "--no-jit", *arguments)


@pytest.mark.parametrize("mode", ["change0", "change1", "change2"])
def test_a_wrong_guess_at_an_argument_gets_the_function_compiled_again(mode):
    arguments = ("--threads", 1, build("tiers.cu"), mode)
    compiled = margay("run", *arguments, env={"MARGAY_JIT": "eager,verbose"})
    assert compiled.err.count("jit: add_to") == 2, compiled.err
    assert compiled.out.startswith("cudaSuccess")
    assert compiled.out == margay("run", "--no-jit", *arguments).out


@pytest.mark.parametrize("cpu", LEVELS)
def test_compiled_approximations_have_the_interpreters_bits(cpu):
    compiled = margay("run", build("formulas.cu"), env=EAGER | {"MARGAY_CPU": cpu})
    assert (compiled.status, len(set(compiled.out.split()))) == (0, 8), compiled.err
    assert compiled == margay("run", "--no-jit", build("formulas.cu"))


def test_each_lane_may_walk_objects_of_its_own():
    total = sum(10 * lane + i + 6 for lane in range(32) for i in range(3 + lane % 4))
    assert margay("run", build("tiers.cu"), "lists").out == f"cudaSuccess {total} 0\n"
    freed = margay("run", build("tiers.cu"), "freed")
    assert freed.out.startswith("cudaErrorIllegalAddress")
    assert "thread (9,0,0)" in freed.err


def test_an_unset_argument_is_followed_through_compiled_calls():
    arguments = (build("tiers.cu"), "argument")
    findings = margay_json("check", *arguments, env=EAGER).json["findings"]
    assert [finding["kind"] for finding in findings] == ["uninitialized-read"]
    assert findings == margay_json("check", "--no-jit", *arguments).json["findings"]


@pytest.mark.parametrize("cpu", LEVELS)
@pytest.mark.parametrize(
    ("mode", "kind"),
    [
        ("unset_word", "uninitialized-read"),
        ("unset_byte", "uninitialized-read"),
        ("own_overrun", "out-of-bounds"),
        ("callers_overrun", "out-of-bounds"),
        ("shared_overrun", "out-of-bounds"),
        ("shared_atomic", "uninitialized-read"),
        ("shuffle", "invalid-warp-mask"),
        ("spoilt", "uninitialized-read"),
        ("scattered_words", "data-race"),
        ("scattered_bytes", "data-race"),
    ],
)
def test_what_compiled_code_checks_by_itself_is_found(mode, kind, cpu):
    def findings(wrong, *options):
        arguments = ("--threads", 1, *options, build("compiled_checks.cu"), mode, wrong)
        return margay_json("check", *arguments, env=EAGER | {"MARGAY_CPU": cpu}).json["findings"]

    assert findings(0) == []
    found = findings(1)
    assert found[0]["kind"] == kind
    assert f'"line": {line_of("compiled_checks.cu", f"// {mode}")},' in json.dumps(found[0])
    assert found == findings(1, "--no-jit")


@pytest.mark.parametrize(("word", "kinds"), [(31, ["data-race"]), (900, ["data-race"]), (901, [])])
def test_reads_that_others_subsume_hide_no_race(word, kinds):
    run = margay_json("check", "--threads", 1, build("tiers.cu"), "table", word)
    assert sorted({finding["kind"] for finding in run.json["findings"]}) == kinds


def test_a_deadlock_is_still_proved():
    assert margay("run", build("tiers.cu"), "deadlock", env=EAGER).status == 66


def test_a_seed_gives_the_same_schedule():
    outputs = set()
    for seed in range(8):
        arguments = ("--seed", seed, build("tiers.cu"), "turns")
        compiled = margay("run", *arguments, env=EAGER)
        assert compiled.out.startswith("cudaSuccess 432 ")
        assert compiled == margay("run", "--no-jit", *arguments)
        outputs.add(compiled.out)
    assert len(outputs) > 1


def test_one_long_launch_is_compiled_while_it_runs_and_the_program_sees_no_child(tmp_path):
    environment = os.environ | {"MARGAY_JIT": "verbose", "XDG_CACHE_HOME": str(tmp_path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = ["timeout", "100", MARGAY, "run", build("tiers.cu"), "long"]
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        assert "until_told: compiled" in process.stderr.readline()
        assert process.communicate("\n")[0] == "signals 0, children 0\n"


def test_a_compile_that_the_program_does_not_wait_for_still_fills_the_cache(tmp_path):
    """A script in the helper's place lets the program end first, and notes the library path that it was given."""
    (tmp_path / "bin").mkdir()
    shutil.copy(MARGAY, tmp_path / "bin")
    shutil.copytree(COMPILER.parent, tmp_path / "lib/margay", ignore=shutil.ignore_patterns(COMPILER.name))
    started, go = tmp_path / "started", tmp_path / "go"
    helper = tmp_path / "lib/margay" / COMPILER.name
    helper.write_text(
        f"#!{sys.executable}\nimport os, sys, time\n"
        f"open('{started}', 'w').write(os.environ['LD_LIBRARY_PATH'])\n"
        f"for _ in range(2000):\n    time.sleep(0 if os.path.exists('{go}') else 0.05)\n"
        f"os.execv('{COMPILER}', sys.argv)\n"
    )
    helper.chmod(0o755)
    environment = os.environ | {"MARGAY_JIT": "", "XDG_CACHE_HOME": str(tmp_path), "LD_LIBRARY_PATH": "/own/libraries"}
    command = ["timeout", "100", tmp_path / "bin/margay", "run", build("tiers.cu"), "long"]
    with subprocess.Popen(command, env=environment, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        assert eventually(lambda: started.exists() and "/own/libraries" in started.read_text())
        assert run.communicate("\n")[0] == "signals 0, children 0\n"
    go.touch()
    assert eventually(lambda: any(path.is_file() for path in tmp_path.glob("margay/jit/*")))


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.05)
    return holds()


def test_a_short_program_compiles_nothing(tmp_path):
    run = margay("run", build("tiers.cu"), "turns", env={"MARGAY_JIT": "verbose", "XDG_CACHE_HOME": tmp_path})
    assert (run.status, run.err) == (0, "")


def run_with_cache(folder):
    run = margay(
        "run", "--seed", 1, build("tiers.cu"), "turns", env={"MARGAY_JIT": "eager,verbose", "XDG_CACHE_HOME": folder}
    )
    assert run.out.startswith("cudaSuccess 432 "), run.err
    return run.err


def test_processes_share_the_cache(tmp_path):
    with ThreadPoolExecutor() as pool:
        list(pool.map(run_with_cache, [tmp_path] * 4))
    remarks = run_with_cache(tmp_path)
    assert "take_turns: found in the cache" in remarks
    assert "compiled" not in remarks


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-40], lambda data: b"\xcc" + data[1:]])
def test_a_damaged_cache_is_only_a_miss(tmp_path, damage):
    run_with_cache(tmp_path)
    for file in (tmp_path / "margay/jit").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert "cache" not in run_with_cache(tmp_path)
    assert "compiled" not in run_with_cache(tmp_path)


def test_a_cache_that_others_may_write_is_not_used(tmp_path):
    run_with_cache(tmp_path)
    (tmp_path / "margay/jit").chmod(0o777)
    assert "cache" not in run_with_cache(tmp_path)


def test_an_unusable_cache_folder_does_no_harm(tmp_path):
    (tmp_path / "file").touch()
    assert "compiled" in run_with_cache(tmp_path / "file")


def test_margay_works_without_the_compiler(tmp_path):
    (tmp_path / "bin").mkdir()
    shutil.copy(MARGAY, tmp_path / "bin")
    shutil.copytree(COMPILER.parent, tmp_path / "lib/margay", ignore=shutil.ignore_patterns(COMPILER.name))
    command = (tmp_path / "bin/margay", "run", build("tiers.cu"), "turns")
    assert execute(*command, env={"MARGAY_JIT": ""}).out.startswith("cudaSuccess 432 ")
    refused = execute(*command, env=EAGER)
    assert refused.status == 125
    assert "Build margay with LLVM" in refused.err


@pytest.mark.parametrize(
    ("step", "count", "limit"),
    [("add.u32 %r, %r, 1;", 30_000, "instructions, and the limit is 30000"), ("bar.sync 0;", 4096, "basic blocks")],
)
def test_eager_fails_on_a_function_that_it_will_not_compile(ptx_runner, tmp_path, step, count, limit):
    module = tmp_path / "huge.ptx"
    module.write_text(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry huge(.param .u64 in, .param .u64 out) {\n"
        ".reg .u32 %r;\nmov.u32 %r, 0;\n" + f"{step}\n" * count + "ret;\n}\n"
    )
    arguments = ("run", ptx_runner, module, "huge", 32, 1, 1)
    assert margay(*arguments, env={"MARGAY_JIT": ""}).status == 0
    refused = margay(*arguments, env=EAGER)
    assert refused.status == 125
    assert "huge stays in the interpreter" in refused.err
    assert limit in refused.err


def test_an_unknown_word_is_refused():
    run = margay("run", build("tiers.cu"), "turns", env={"MARGAY_JIT": "on"})
    assert run.status == 125
    assert "Use off, eager or verbose" in run.err


def test_a_warp_that_waits_at_a_barrier_keeps_its_registers_while_its_block_is_polled():
    """Which worker retries which block varies, so it takes several runs to be sure."""
    source = ROOT / "tests/conformance/coop_launch_limits.cu"
    for _ in range(5):
        run = margay("run", "--threads", 2, build(source), env=EAGER)
        assert (run.status, run.out) == (0, source.with_suffix(".out").read_text()), run.err
