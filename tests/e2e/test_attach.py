"""Every way in which a program can hold the CUDA runtime and its device code."""

import sys

import pytest

from harness import MARGAY, PROGRAMS, build, compile_c, execute, margay, margay_json, stripped

SQUARES = "285 from compute_90 on 132 multiprocessors\n"
SHARED = ("-cudart", "shared")


def library(*flags, cuda=None):
    return build("squares.cu", "-DLIBRARY", "-shared", "-Xcompiler", "-fPIC", *flags, cuda=cuda, name="libsquares.so")


def assert_prints(run, out):
    assert (run.status, run.out, run.err) == (0, out, "")


@pytest.mark.parametrize("cuda", [12, 13])
@pytest.mark.parametrize(
    "flags", [(), SHARED, ("--default-stream", "per-thread", "-no-compress", "-Xcompiler", "-no-pie")], ids=" ".join
)
def test_executable(flags, cuda):
    assert_prints(margay("run", build("squares.cu", *flags, cuda=cuda)), SQUARES)


def test_cuda_12_with_no_flags():
    assert_prints(margay("run", build("squares.cu", defaults=(), cuda=12)), SQUARES.replace("90", "52"))


def test_linked_library(tmp_path):
    path = library()
    user = compile_c("library_user.c", tmp_path / "user", "-Wl,--no-as-needed", path, f"-Wl,-rpath,{path.parent}")
    assert_prints(margay("run", user), SQUARES)


def test_libraries_opened_and_closed_in_turn(tmp_path):
    user = compile_c("library_user.c", tmp_path / "user")
    assert_prints(margay("run", user, library(), library(*SHARED), library(cuda=12), library()), SQUARES * 4)


def test_library_opened_by_an_interpreter():
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).squares())"
    assert_prints(margay("run", sys.executable, "-c", script, library()), SQUARES)


def test_children_of_a_script():
    program = build("squares.cu")
    assert_prints(margay("run", "sh", "-c", 'cd / && "$0" && "$0" | cat', program), SQUARES * 2)


def test_driver_api_without_a_driver():
    script = """
import ctypes
cuda = ctypes.CDLL("libcuda.so.1")
count = ctypes.c_int()
print(cuda.cuInit(0), cuda.cuDeviceGetCount(ctypes.byref(count)), count.value)"""
    assert_prints(margay("run", "--gpus", "3", sys.executable, "-c", script), "0 0 3\n")


@pytest.mark.parametrize("cuda", [12, 13])
def test_device_code_linked_from_two_objects(cuda):
    assert_prints(margay("run", build("two_units.cu", PROGRAMS / "two_units_other.cu", cuda=cuda)), "40 142 1\n")


@pytest.mark.parametrize(("device", "ptx"), [("rtx2080", 75), ("a100", 80), ("h100", 90)])
def test_the_newest_ptx_that_the_device_runs_is_chosen(device, ptx):
    targets = [f"-gencode=arch=compute_{arch},code=compute_{arch}" for arch in (80, 90, 75)]
    run = margay("run", "--device", device, build("squares.cu", *targets, defaults=()))
    assert run.out.startswith(f"285 from compute_{ptx} ")


def test_a_process_without_cuda_does_not_load_the_emulator():
    run = margay("run", "cat", "/proc/self/maps")
    assert "libmargay-audit.so" in run.out
    assert "libmargay.so" not in run.out


def test_the_core_exports_only_its_entry():
    symbols = execute("nm", "-D", "--defined-only", "-j", MARGAY.parent.parent / "lib/margay/libmargay.so").out.split()
    assert symbols
    # NVTX looks for this one by name.
    assert [name for name in symbols if not name.startswith("margay_")] == ["InitializeInjectionNvtxExtension"]


def test_stripped_with_the_shared_runtime(tmp_path):
    assert_prints(margay("run", stripped(build("squares.cu", *SHARED, cuda=13), tmp_path)), SQUARES)


@pytest.mark.parametrize("cuda", [12, 13])
def test_stripped_with_the_static_runtime_is_refused(cuda, tmp_path):
    run = margay("run", stripped(build("squares.cu", cuda=cuda), tmp_path))
    assert (run.status, run.out) == (125, "")
    assert "stripped" in run.err
    assert "-cudart shared" in run.err


def test_stripped_library_is_refused_by_name(tmp_path):
    run = margay("run", compile_c("library_user.c", tmp_path / "user"), stripped(library(), tmp_path))
    assert run.status == 125
    assert "libsquares.so has the CUDA runtime linked in statically" in run.err


def test_fully_static_program_is_refused():
    run = margay("run", build("squares.cu", "-Xcompiler", "-static"))
    assert run.status == 125
    assert "without -static" in run.err


@pytest.mark.parametrize("flags", [(), ("-rdc=true",)], ids=" ".join)
def test_no_ptx_is_refused(flags):
    run = margay("run", build("squares.cu", "-gencode=arch=compute_90,code=sm_90", *flags, defaults=()))
    assert (run.status, run.out) == (125, "")
    assert "no PTX" in run.err
    assert "NVCC_APPEND_FLAGS" in run.err


@pytest.mark.parametrize(("mode", "name"), [("call", "cudaGraphicsUnregisterResource"), ("instruction", "multimem")])
def test_what_is_unsupported_is_refused_by_name_when_it_is_reached(mode, name):
    program = build("unsupported.cu", defaults=("-lineinfo",))
    assert_prints(margay("run", program, "nothing"), "before\nafter\n")
    run = margay("run", program, mode)
    assert (run.status, run.out) == (125, "before\n")
    assert name in run.err


def test_a_refusal_that_a_script_ignores_still_fails_the_run():
    run = margay_json("run", "sh", "-c", '"$0" call; true', build("unsupported.cu", defaults=("-lineinfo",)))
    assert run.status == run.json["exit_status"] == 125
    assert "cudaGraphicsUnregisterResource" in run.json["errors"][0]


def test_a_closed_library_gives_its_version_and_a_handle_but_no_more(tmp_path):
    closed = compile_c("closed_library.c", tmp_path / "libcudnn.so.9", "-DLIBRARY", "-shared", "-fPIC")
    user = compile_c("closed_library.c", tmp_path / "user", closed, "-Wl,-z,now")
    assert_prints(margay("run", user), "version 7\n")
    run = margay("run", user, "add")
    assert (run.status, run.out) == (125, "version 7\n")
    assert "cudnnAddTensor is a call of cuDNN" in run.err
