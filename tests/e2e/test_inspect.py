"""margay inspect tells what a binary holds, and agrees with a run about what cannot run."""

import pytest

from harness import ROOT, build, compile_c, margay, margay_json, stripped


def obstacles(program):
    run = margay_json("inspect", program)
    assert run.status == (125 if run.json["obstacles"] else 0)
    for obstacle in run.json["obstacles"]:
        assert obstacle["message"] in run.out
    return {obstacle["kind"]: obstacle["message"] for obstacle in run.json["obstacles"]}


@pytest.mark.parametrize("cuda", [12, 13])
@pytest.mark.parametrize(("flags", "linkage"), [((), "static"), (("-cudart", "shared"), "shared")])
def test_a_program_that_can_run(flags, linkage, cuda):
    run = margay_json("inspect", build("squares.cu", *flags, cuda=cuda))
    assert (run.status, run.json["obstacles"]) == (0, [])
    (file,) = run.json["files"]
    assert file["interfaces"] == [f"CUDA {cuda} runtime, {linkage}"]
    (module,) = file["modules"]
    assert module["source"].endswith("squares.cu")
    assert (module["targets"], module["ptx"]) == (["compute_90", "sm_90"], "compute_90")
    assert module["line_information"] == "lines"
    (kernel,) = module["kernels"]
    assert kernel["name"] == "add_squares"
    assert 4 <= kernel["registers"] <= 32


def test_the_device_runtime_is_not_taken_for_the_programs_own_code():
    run = margay_json("inspect", build("runaway.cu"))
    assert run.status == 0
    (module,) = run.json["files"][0]["modules"]
    assert len(module["kernels"]) == 6
    parents = [kernel["name"] for kernel in module["kernels"] if kernel["launches_children"]]
    assert parents == ["launch_for_ever", "store_for_ever", "tail_launch_for_ever"]


def test_unsupported_instructions_and_calls_are_in_one_list():
    found = obstacles(build("unsupported.cu", defaults=("-lineinfo",)))
    assert set(found) == {"call", "instruction"}
    assert "cudaGraphicsUnregisterResource" in found["call"]
    assert "multimem.st.relaxed.gpu.global.u32 at unsupported.cu:" in found["instruction"]


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)], ids=" ".join)
def test_no_ptx(flags):
    found = obstacles(build("squares.cu", "-gencode=arch=compute_90,code=sm_90", *flags, defaults=()))
    assert "-arch=sm_90" in found["no-ptx"]


def test_stripped(tmp_path):
    assert "-cudart shared" in obstacles(stripped(build("squares.cu"), tmp_path))["stripped"]


def test_linked_libraries_are_followed(tmp_path):
    path = build("squares.cu", "-DLIBRARY", "-shared", "-Xcompiler", "-fPIC", name="libsquares.so")
    link = ("-Wl,--no-as-needed", f"-L{path.parent}", "-lsquares")
    user = compile_c("library_user.c", tmp_path / "user", *link)
    assert "libsquares.so" in obstacles(user)["missing-library"]
    run = margay("inspect", user, env={"LD_LIBRARY_PATH": path.parent})
    assert run.status == 0
    assert "kernel add_squares" in run.out


def test_closed_library(tmp_path):
    closed = compile_c("closed_library.c", tmp_path / "libcudnn.so.9", "-DLIBRARY", "-shared", "-fPIC")
    assert (
        "cudnnAddTensor is a call of cuDNN"
        in obstacles(compile_c("closed_library.c", tmp_path / "user", closed))["closed-library"]
    )


def test_what_is_not_a_cuda_program():
    assert "no CUDA code" in margay("inspect", "true").out
    run = margay("inspect", ROOT / "dev")
    assert run.status == 125
    assert "For a script" in run.err
