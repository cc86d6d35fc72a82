"""The checkers of devices, captures, shutdown, copies, lifetimes and arguments: bugs, and correct look-alikes."""

import pytest

from harness import ROOT, build, margay, margay_json

SOURCE = ROOT / "tests/e2e/programs/api/misuse.cu"

BUGS = {
    "device_memory": ("wrong-device", "cudaDeviceEnablePeerAccess(1, 0)"),
    "device_disabled": ("wrong-device", "on device 1, to which it has no access"),
    "device_pool": ("wrong-device", "cudaMemPoolSetAccess"),
    "device_mapping": ("wrong-device", "cuMemSetAccess"),
    "device_stream": ("wrong-device", "the kernel is on device 1, and the stream on device 0"),
    "device_event": ("wrong-device", "the event is on device 0, and the stream on device 1"),
    "escaped_memset": ("escaped-capture", "goes to the default stream"),
    "escaped_fork": ("escaped-capture", "let its stream join the capture"),
    "escaped_download": ("escaped-capture", "fill is in the graph, and writes the same bytes"),
    "spoilt": ("escaped-capture", "cudaMalloc spoils a stream capture"),
    "late_copy": ("call-after-shutdown", "cudaMemcpy is called after CUDA has shut down"),
    "overlap_rows": ("overlapping-copy", "share 48 of 64 bytes"),
    "graph_stack": ("use-after-free", "on the stack of a function that has returned"),
    "graph_grown_vector": ("use-after-free", "host memory that has been freed"),
    "graph_freed": ("use-after-free", "which a graph allocated"),
    "graph_freed_by_host": ("use-after-free", "which a graph allocated"),
    "registered_copy": ("use-after-free", "cudaHostUnregister"),
    "registered_kernel": ("use-after-free", "whose pages have been unmapped"),
    "argument_narrow": ("argument-mismatch", "'flag' (int)"),
    "argument_integer": ("argument-mismatch", "argument 3 of takes is a float"),
    "argument_member": ("argument-mismatch", "'options.step' (double)"),
    "argument_short": ("argument-mismatch", "a structure of 24 bytes"),
    "argument_global": ("argument-mismatch", "'global_step' (double)"),
    "argument_buffer": ("argument-mismatch", "the argument buffer has 8 bytes"),
}
NOTES = {
    "noted_upload": "escaped-capture",
    "noted_late_free": "call-after-shutdown",
    "noted_self_copy": "overlapping-copy",
}
FINE = ["devices", "captures", "static_owner", "copies", "lifetimes", "arguments"]


def check(mode, skip="leaks"):
    return margay_json("check", "--gpus", 2, "--skip", skip, build(SOURCE), mode)


def run(mode):
    return margay("run", "--gpus", 2, build(SOURCE), mode)


@pytest.mark.parametrize("mode", BUGS)
def test_a_misuse_is_named_at_its_line(mode):
    kind, words = BUGS[mode]
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    marked = next(number for number, line in lines if mode in line.partition("// <-")[2].split())
    result = check(mode)
    assert (result.status, result.kinds()) == (66, [kind]), result.err
    assert marked in [place["line"] for place in result.json["findings"][0]["locations"]], result.err
    assert words in " ".join(result.err.split())


@pytest.mark.parametrize("mode", NOTES)
def test_what_may_be_meant_is_a_note(mode):
    result = check(mode)
    assert (result.status, [note["kind"] for note in result.json["notes"]]) == (0, [NOTES[mode]]), result.err


@pytest.mark.parametrize("mode", FINE)
def test_a_look_alike_is_clean(mode):
    result = check(f"fine_{mode}")
    assert (result.status, result.kinds(), result.json["notes"]) == (0, [], []), result.err
    assert "cudaError" not in result.out + run(f"fine_{mode}").out


def test_a_free_after_shutdown_leaves_no_leak():
    assert check("noted_late_free", skip="races").kinds() == []


@pytest.mark.parametrize("mode", ["device_memory", "device_disabled", "device_pool", "device_mapping"])
def test_run_fails_a_kernel_that_uses_another_devices_memory(mode):
    result = run(mode)
    assert result.out == "cudaErrorIllegalAddress\n"
    assert "on device 1, to which the kernel's device has no access" in " ".join(result.err.split())
