"""Each script of programs/ has the bug that it expects, at the lines marked `<- here`, unless FIXED is set."""

import re
import shutil

import pytest

from frameworks import HERE, check

SCRIPTS = sorted((HERE / "programs").glob("*.py"))


def header(script, key):
    match = re.search(rf"^# {key}:(.*)$", script.read_text(), re.M)
    return match.group(1).strip() if match else ""


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_correct_program_is_clean(script):
    run = check(script, options=header(script, "options").split(), FIXED="1")
    assert (run.status, run.kinds(), run.out) == (0, [], "ok\n"), run.err


@pytest.mark.parametrize(
    "script", [each for each in SCRIPTS if header(each, "expect") != "none"], ids=lambda script: script.stem
)
def test_bug_is_named_at_its_line(script):
    run = check(script, options=header(script, "options").split(), FIXED="")
    assert run.status == 66, run.err
    marked = {number for number, line in enumerate(script.read_text().splitlines(), 1) if "<- here" in line}
    findings = [finding for finding in run.json["findings"] if finding["kind"] == header(script, "expect")]
    frames = [frame for finding in findings for place in finding["locations"] for frame in place["stack"]]
    assert marked <= {frame["line"] for frame in frames if frame["file"] == str(script)}, run.err
    assert header(script, "says") in run.err
    assert "nvcc" not in run.err


def test_triton_multiplies_in_tensor_memory_on_a_b200():
    run = check(HERE / "programs/triton_matmul_through_descriptors.py", options=["--device", "b200"])
    assert (run.status, run.kinds(), run.out) == (0, [], "ok\n"), run.err


def test_copied_triton_kernel_is_named_in_its_own_file(tmp_path):
    original = HERE / "programs/triton_store_lacks_mask.py"
    for script in original, shutil.copy(original, tmp_path):
        run = check(script, FIXED="")
        assert run.json["findings"][0]["locations"][0]["stack"][0]["file"] == str(script), run.err


@pytest.mark.parametrize(
    ("options", "code", "named"),
    [
        (["--torch-kernels"], "torch.ones(4, device='cuda')", "has no PTX"),
        ([], "torch.cuda.init(); torch.profiler.profile().start()", "is a call of CUPTI"),
    ],
    ids=["torch-kernels", "profiler"],
)
def test_what_cannot_run_is_named(options, code, named):
    run = check("-c", f"import torch; {code}", options=options)
    assert run.status == 125, run.err
    assert named in run.err
