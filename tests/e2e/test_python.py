"""What margay does for any Python, and for code that is compiled while it watches. tests/python has the frameworks."""

import sys

from harness import PROGRAMS, execute, margay, margay_json, nvcc

LEAK = """
import ctypes
def größe():
    ctypes.CDLL("libcudart.so.13").cudaMalloc(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(64))
größe()
"""

LOAD = """
import ctypes, sys
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0) == cuda.cuCtxSetCurrent(handle) == 0
sys.exit(cuda.cuModuleLoad(ctypes.byref(handle), sys.argv[1].encode()))
"""

AS_PYCUDA = """
import ctypes
cuda, (context, module, kernel) = ctypes.CDLL("libcuda.so.1"), (ctypes.c_void_p() for _ in range(3))
assert cuda.cuInit(0) == cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
ptx = b".version 8.0\\n.target sm_90\\n.address_size 64\\n.visible .entry idle() { ret; }"
assert cuda.cuModuleLoadData(ctypes.byref(module), ptx) == 0
assert cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"idle") == 0
print(cuda.cuFuncSetBlockShape(kernel, 32, 1, 1), cuda.cuFuncSetBlockShape(kernel, 0, 1, 1), cuda.cuCtxDetach(context))
print(cuda.cuCtxGetCurrent(ctypes.byref(context)), context.value)
"""

LOG = """
import ctypes
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
@ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)
def log(data, level, message, length):
    print(data, level, message.decode().partition(":")[0], len(message) == length, cuda.cuDeviceGet(None, 0))
assert cuda.cuInit(0) == cuda.cuLogsRegisterCallback(log, ctypes.c_size_t(7), ctypes.byref(handle)) == 0
cuda.cuDeviceGetCount(None)
assert cuda.cuLogsUnregisterCallback(handle) == 0
cuda.cuDeviceGetCount(None)
"""

HOST_RACE = """
import ctypes
cuda, pinned, device = ctypes.CDLL("libcudart.so.13"), ctypes.c_void_p(), ctypes.c_void_p()
assert cuda.cudaMallocHost(ctypes.byref(pinned), 64) == cuda.cudaMalloc(ctypes.byref(device), 64) == 0
words = (ctypes.c_int * 16).from_address(pinned.value)
assert cuda.cudaMemcpyAsync(device, pinned, 32, 1, None) == 0
words[12] = 1
words[0] = 1  # races
cuda.cudaDeviceSynchronize(), cuda.cudaFree(device), cuda.cudaFreeHost(pinned)
"""


def test_a_finding_has_pythons_frames(tmp_path):
    script = tmp_path / "lé ak.py"
    script.write_text(LEAK)
    run = margay_json("check", sys.executable, script)
    (place,) = run.json["findings"][0]["locations"]
    frames = [(frame["file"], frame["line"], frame["function"]) for frame in place["stack"]]
    assert frames == [(str(script), 4, "größe"), (str(script), 5, "<module>")]
    assert "nvcc" not in run.err


def test_a_race_on_the_host_has_its_own_line(tmp_path):
    script = tmp_path / "race.py"
    script.write_text(HOST_RACE)
    (race,) = margay_json("check", sys.executable, script).json["findings"]
    assert sorted(place["line"] for place in race["locations"])[-1] == 8


def test_what_a_framework_holds_at_exit_is_counted(tmp_path):
    package = tmp_path / "site-packages/cupyx"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(LEAK)
    run = margay_json("check", sys.executable, "-B", "-c", "import cupyx", cwd=package.parent)
    assert (run.status, run.kinds(), run.json["excused"]) == (0, [], 1)


def test_the_error_log_calls_back_until_it_is_told_not_to():
    run = margay("run", sys.executable, "-c", LOG)
    assert (run.status, run.out) == (0, "7 0 cuDeviceGetCount True 1\n"), run.err


def test_an_isolated_python_is_a_caveat():
    assert "without margay's hooks" in margay("check", sys.executable, "-I", "-c", LEAK).err
    assert "hooks" not in margay("check", sys.executable, "-c", LEAK).err


def test_the_programs_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("OURS = True\nprint('ran')\n")
    words = (sys.executable, "-c", "import sitecustomize, sys; print(sitecustomize.OURS, sys.path)")
    assert margay("run", *words, env={"PYTHONPATH": tmp_path}).out == execute(*words, env={"PYTHONPATH": tmp_path}).out


def test_a_framework_that_is_too_old_or_too_new_is_named(tmp_path):
    def importing(version):
        (tmp_path / "triton.py").write_text(f"__version__ = '{version}'")
        return margay_json("check", sys.executable, "-B", "-c", "import triton", cwd=tmp_path)

    for version in ("2.1.0", "99.0"):
        assert any(f"may miss bugs with {version}" in caveat for caveat in importing(version).json["caveats"])
    assert not any("Triton" in caveat for caveat in importing("3.9.0").json["caveats"])


def test_a_framework_that_the_hooks_cannot_handle_fails_the_run(tmp_path):
    (tmp_path / "triton.py").touch()
    run = margay("run", sys.executable, "-B", "-c", "import triton", cwd=tmp_path)
    assert run.status == 125
    assert "this version of triton differs" in run.err


def test_a_cubin_that_is_made_under_margay_runs(tmp_path):
    make = (nvcc(), "-cubin", "-arch=sm_90", PROGRAMS / "squares.cu", "-o", tmp_path / "squares.cubin")
    assert margay("run", *make).status == 0
    run = margay("run", sys.executable, "-c", LOAD, tmp_path / "squares.cubin")
    assert run.status == 0, run.err


def test_the_old_calls_that_pycuda_makes():
    run = margay("run", sys.executable, "-c", AS_PYCUDA)
    assert run.out == "0 1 0\n0 None\n", run.err


def test_show_prints_a_stored_result():
    run = margay("show", PROGRAMS.parent / "stored/result-1.json")
    assert (run.status, run.err) == (0, "")
    assert "margay: 1 finding" in run.out
