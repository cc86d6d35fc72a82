"""cuBLAS and cuBLASLt: what an H200 printed, the checks of a call, and how the stand-ins get into a process."""

import signal

import pytest

from harness import PROGRAMS, ROOT, build, compile_c, execute, line_of, margay, margay_json, nvcc

FOLDER = ROOT / "tests/libraries"
RECORDED = sorted([*FOLDER.glob("blas_*.cpp"), *FOLDER.glob("blas_*.cu")])
SOURCE = "library_bugs.cpp"

BUGS = {
    "overrun": ("out-of-bounds", "A is m = 8 by k = 6 elements of type float, with lda = 8"),
    "short-batch": ("out-of-bounds", "read of Aarray[1] (256 bytes) runs 224 bytes past the end"),
    "long-copy": ("out-of-bounds", "returns CUBLAS_STATUS_MAPPING_ERROR"),
    "freed": ("use-after-free", "cublasSscal_v2's write of x"),
    "host-array": ("host-pointer", "the array of pointers must itself be in device memory"),
    "host-scalar": ("host-pointer", "the pointer mode is DEVICE"),
    "device-scalar": ("device-pointer-on-host", "alpha points to device memory"),
    "misaligned": ("misaligned-access", "not a multiple of 4"),
    "unset-column": ("uninitialized-read", "reads the unwritten bytes of B"),
    "unset-sum": ("uninitialized-read", "reads the unwritten bytes of x"),
    "wrong-stream": ("data-race", "cublasSaxpy_v2"),
}
CORRECT = {"padding": "8\n", "triangle": "64\n", "zero-on-device": "8\n", "interleaved": "0\n"}


@pytest.mark.parametrize("source", RECORDED, ids=lambda source: source.stem)
def test_prints_what_the_gpu_printed(source):
    run = margay("run", build(source))
    assert run.status == 0, run.err
    assert run.out.splitlines() == source.with_suffix(".out").read_text().splitlines()


@pytest.mark.parametrize("name", ["blas_gemm.cu", "blas_vectors.cu", "blas_routines.cpp", "blas_matmul.cpp"])
def test_check_finds_nothing(name):
    run = margay_json("check", build(FOLDER / name))
    assert (run.status, run.kinds()) == (0, []), run.err
    assert run.out == (FOLDER / name).with_suffix(".out").read_text()


def test_wrong_memory_gives_the_statuses_that_the_gpu_gave():
    printed = "".join(margay("run", build(FOLDER / "blas_helpers.cpp"), mistake).out for mistake in range(6))
    assert printed == (FOLDER / "blas_helpers.wrong_memory.out").read_text()


@pytest.mark.parametrize("case", BUGS)
def test_a_bug_is_found_at_the_call(case):
    kind, words = BUGS[case]
    run = margay_json("check", build(SOURCE), case)
    assert set(run.kinds()) == {kind}, run.err
    (line,) = (n for n, text in enumerate((PROGRAMS / SOURCE).read_text().splitlines(), 1) if case in text.split())
    assert line in [place["line"] for place in run.json["findings"][0]["locations"]]
    assert words in " ".join(run.err.split())


@pytest.mark.parametrize("case", CORRECT)
def test_only_what_a_routine_uses_is_checked(case):
    run = margay_json("check", build(SOURCE), case)
    assert (run.status, run.out, run.kinds()) == (0, CORRECT[case], []), run.err


def test_an_unused_result_of_unset_inputs_is_counted():
    assert margay_json("check", build(SOURCE), "padding").json["excused"] == 1


def test_a_failed_status_is_a_note():
    run = margay_json("check", build(SOURCE), "short-lda")
    (note,) = run.json["notes"]
    assert (run.status, note["message"]) == (0, "cublasSgemv_v2 fails with CUBLAS_STATUS_INVALID_VALUE")
    assert "lda is 4, and must be at least m = 8" in run.err


def test_a_device_pointer_for_a_host_scalar_crashes_as_with_a_gpu():
    run = margay("run", build(SOURCE), "device-scalar")
    assert run.status == 128 + signal.SIGSEGV
    assert "alpha points to device memory" in run.err


def test_another_call_is_refused_by_name_and_inspect_lists_it():
    run = margay("run", build(SOURCE), "unimplemented")
    assert run.status == 125
    assert "cublasGetLoggerCallback is a call of cuBLAS" in run.err
    (obstacle,) = margay_json("inspect", build(SOURCE)).json["obstacles"]
    assert obstacle["message"].startswith("cublasGetLoggerCallback ")


def test_a_call_is_a_row_of_the_profile():
    run = margay_json("profile", build(SOURCE), "padding")
    (row,) = run.json["kernels"]
    assert (row["name"], row["bound"]) == ("cublasSgemm_v2", "dram")
    assert row["library"] == {"calls": 1, "flops": 2 * 8**3, "bytes": 3 * 8 * 8 * 4}
    assert run.json["sites"][0]["line"] == line_of(SOURCE, "// unset-column")
    assert "roofline" in run.err


@pytest.mark.parametrize(
    ("name", "version"), [("libcublas.so", 13), ("libcublas.so.12", 12), ("/nowhere/libcublas.so.13.1.0.3", 13)]
)
def test_it_may_be_opened_by_any_name_and_keeps_its_arithmetic_private(name, version, tmp_path):
    run = margay("run", compile_c("opens_cublas.c", tmp_path / "opens", "-rdynamic", "-ldl"), name)
    assert (run.status, run.out) == (0, f"version {version}, loaded 0\n6, loaded 1, visible 0\n"), run.err


def test_a_program_that_clang_built(tmp_path):
    toolkit = nvcc(cuda=12).parents[1]
    headers = toolkit / "targets/x86_64-linux"
    # Clang wants the layout of NVIDIA's installer, which conda's lacks.
    for name, target in {"bin": toolkit, "nvvm": toolkit, "include": headers, "lib": headers}.items():
        (tmp_path / name).symlink_to(target / name)
    program = tmp_path / "program"
    flags = (f"--cuda-path={tmp_path}", "--cuda-gpu-arch=sm_80", "--cuda-include-ptx=all", "-O2", "-gline-tables-only")
    done = execute("clang++-19", PROGRAMS / "built_by_clang.cu", *flags, f"-L{headers}/lib", "-lcudart", "-o", program)
    assert done.status == 0, done.err
    assert margay("run", program).out == "49\n"
    (finding,) = margay_json("check", program, "overrun").json["findings"]
    assert (finding["kind"], finding["locations"][0]["line"]) == (
        "out-of-bounds",
        line_of("built_by_clang.cu", "// the write"),
    )
