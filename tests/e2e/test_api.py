"""The runtime and driver APIs, where tests/conformance has no recording: several devices, CUDA 12, seeds and checks."""

import pytest

from harness import PROGRAMS, ROOT, build, margay, margay_json

SCENES = "api/scenes.cu"
RECORDED = ["api_graphs", "api_driver", "api_launches"]
both_commands = pytest.mark.parametrize("command", ["run", "check"])


def recorded(name):
    source = ROOT / "tests/conformance" / f"{name}.cu"
    return build(source), source.with_suffix(".out").read_text()


@both_commands
def test_two_devices_share_managed_memory_and_copy_between_peers(command):
    run = margay(command, "--gpus", 2, build(SCENES), "peers")
    assert run.out == "2 devices, peers 1, visits 11, cells 125 25, owner 1, cudaErrorInvalidResourceHandle\n"
    if command == "run":
        assert (run.status, run.err) == (0, "")
    else:
        assert "data-race" not in run.err


def test_a_fault_stays_on_its_device_even_after_a_reset():
    run = margay("run", "--gpus", 2, build(SCENES), "fault")
    assert run.out == "cudaErrorIllegalAddress, then cudaErrorDevicesUnavailable, visits 1\n"


def test_a_host_that_runs_far_ahead_takes_bounded_memory():
    launches, peak_mib = map(int, margay("run", "--seed", 1, build(SCENES), "backlog").out.split())
    assert launches == 300_000
    assert peak_mib < 100


@pytest.mark.parametrize(("cuda", "bad_shape"), [(12, "cudaErrorInvalidConfiguration"), (13, "cudaErrorInvalidValue")])
def test_each_version_gets_its_own_layouts_and_codes(cuda, bad_shape):
    run = margay("run", build(SCENES, cuda=cuda), "versions")
    facts = "132 multiprocessors, 232448 shared, clusters 1, place -1, 1 edge, cell 7"
    assert (run.status, run.out, run.err) == (0, f"CUDA {cuda}: {facts}, {bad_shape}\n", "")


@both_commands
def test_grids_on_two_devices_synchronise(command):
    run = margay(command, "--gpus", 2, build(SCENES, cuda=12), "multi-grid")
    assert (run.status, run.out) == (0, "772 4\n"), run.err


def test_a_card_without_multi_device_launch_says_why():
    run = margay("run", "--gpus", 2, "--device", "gtx1080-wddm", build(SCENES, cuda=12), "multi-grid")
    assert "cudaErrorNotSupported" in run.out
    assert "WDDM" in run.err


def test_branches_of_a_graph_are_unordered():
    assert margay_json("check", build(SCENES), "graph-race").kinds() == ["data-race"]


@pytest.mark.parametrize("name", RECORDED)
def test_a_seed_changes_no_result(name):
    program, printed = recorded(name)
    assert margay("run", "--seed", 3, program).out == printed


# These programs make calls fail on purpose, but all that they do on the device is in order.
@pytest.mark.parametrize("name", RECORDED)
def test_check_sees_the_order_that_the_calls_make(name):
    program, printed = recorded(name)
    run = margay_json("check", program)
    assert run.out == printed
    assert not {"data-race", "uninitialized-read", "leak"} & set(run.kinds()), run.err


def test_memory_calls_print_what_an_h200_printed(tmp_path):
    # Of all that the program asks, only this differs between the two cards.
    card = tmp_path / "h200.toml"
    card.write_text('extends = "h100"\n[attributes]\ncudaDevAttrMaxPersistingL2CacheSize = 39321600\n')
    run = margay("run", "--device", card, build("api/memory.cu"))
    assert (run.status, run.out, run.err) == (0, (PROGRAMS / "api/memory.out").read_text(), "")


@pytest.mark.parametrize(("setting", "error"), [("0", "cudaSuccess"), ("1", "cudaErrorIllegalAddress")])
def test_a_blocking_launch_reports_its_own_fault(setting, error):
    assert margay("run", build(SCENES), "launch-fault", env={"CUDA_LAUNCH_BLOCKING": setting}).out == f"{error}\n"


def test_stream_ordered_memory_is_gone_after_its_free():
    assert margay_json("check", build(SCENES), "freed").kinds()[0] == "use-after-free"


@pytest.mark.parametrize(
    ("target", "card", "loads"),
    [("sm_100a", "b200", True), ("sm_100", "rtx5090", True), ("sm_100f", "rtx5090", False), ("sm_90a", "b200", False)],
)
def test_ptx_with_a_suffix_loads_only_on_its_architecture(target, card, loads, tmp_path):
    (tmp_path / "code").write_text(f".version 9.0\n.target {target}\n.address_size 64\n")
    run = margay("run", "--device", card, build(SCENES), "load", tmp_path / "code")
    assert run.out == ("cudaSuccess\n" if loads else "cudaErrorInvalidPtx\n")
    assert ("does not run on the" in run.err) != loads


def test_code_files_that_cannot_run(tmp_path):
    def load(content):
        (tmp_path / "code").write_bytes(content)
        return margay("run", build(SCENES), "load", tmp_path / "code")

    cubin = build("squares.cu", "-cubin").read_bytes()
    whole = load(cubin)
    assert whole.status == 125
    assert "nvcc -ptx" in whole.err
    assert load(cubin[: len(cubin) // 2]).out == "cudaErrorInvalidKernelImage\n"
    assert load(b"").out == "cudaErrorInvalidKernelImage\n"
    unreadable = load(b".version 8.0\n.target sm_90\nnonsense")
    assert unreadable.out == "cudaErrorInvalidPtx\n"
    assert "cannot read the PTX" in unreadable.err
