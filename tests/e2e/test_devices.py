"""Device profiles: each card accepts and refuses what the real one does, and says why."""

import pytest

from harness import ROOT, build, line_of, margay, margay_json

FEATURES = "devices/features.cu"
CARDS = [
    "gtx770",
    "gtx-titan",
    "gtx1080",
    "gtx1080-wddm",
    "v100",
    "rtx2080",
    "a100",
    "rtx4090",
    "h100",
    "b200",
    "rtx5090",
]


def on(card, *arguments):
    return margay("run", "--device", card, build(FEATURES), *arguments)


def legacy():
    flags = ("-arch=sm_75", "-rdc=true", "-lineinfo", "-DCUDA_FORCE_CDP1_IF_SUPPORTED")
    return build("devices/legacy_reduction.cu", defaults=flags)


def test_lists_and_describes_the_cards():
    assert [line.split()[0] for line in margay("devices").out.splitlines()[1 : len(CARDS) + 1]] == CARDS
    described = margay("devices", "gtx1080-wddm").out
    assert "Windows (WDDM), 2 s watchdog" in described
    assert "uncalibrated" in described


def test_a_misspelt_card_gets_the_nearest_and_the_list():
    for run in (margay("devices", "rtx2800"), margay("run", "--device", "rtx2800", "true")):
        assert run.status == 125
        assert "did you mean `rtx2080`" in run.err
        assert all(card in run.err for card in CARDS)
    assert "did you mean `a100`" in margay("devices", "sm_80").err


@pytest.mark.parametrize(
    ("card", "mode", "printed", "reason"),
    [
        ("gtx1080", "cooperative", "cudaSuccess 8", None),
        ("rtx2080", "cooperative", "cudaSuccess 8", None),
        ("gtx1080-wddm", "cooperative", "cudaErrorNotSupported 0", "under Windows' WDDM driver"),
        ("gtx-titan", "cooperative", "cudaErrorNotSupported 0", "capability 6.0; the GTX TITAN has 3.5"),
        (
            "gtx770",
            "cooperative",
            "cudaErrorNotSupported 0",
            "cooperative launch needs compute capability 6.0; the GTX 770 has 3.0",
        ),
        ("gtx770", "nested", "cudaErrorCdpNotSupported 0", "dynamic parallelism needs compute capability 3.5"),
        ("gtx-titan", "nested", "cudaSuccess 1", None),
        ("gtx-titan", "tail", "cudaSuccess 811", "a tail or fire-and-forget launch"),
        ("a100", "tensor", "cudaSuccess 32", None),
        (
            "rtx2080",
            "tensor",
            "cudaErrorNoKernelImageForDevice 0",
            f":{line_of(FEATURES, '// the product')} needs tensor cores",
        ),
        ("h100", "clusters", "cudaSuccess 2", None),
        ("a100", "clusters", "cudaErrorInvalidClusterSize 0", "clusters needs compute capability 9.0"),
        ("gtx770", "acquire", "cudaSuccess 1", None),
        ("gtx1080", "parameters", "cudaErrorNotSupported 0", "8,000 bytes of parameters need compute capability 7.0"),
        ("v100", "parameters", "cudaSuccess 0", None),
        ("gtx-titan", "double", "cudaErrorNoKernelImageForDevice 0", "atomicAdd on a double at features.cu"),
        ("gtx1080", "double", "cudaSuccess 1", None),
        ("rtx2080", "redux", "cudaErrorNoKernelImageForDevice 0", "needs compute capability 8.0"),
        ("a100", "redux", "cudaSuccess 1", None),
        ("rtx4090", "vector", "cudaErrorNoKernelImageForDevice 0", "an atomic on a vector"),
        ("gtx770", "library", "cudaSuccess 32", None),
        ("gtx770", "memory", "cudaErrorMemoryAllocation 0", None),
        ("v100", "memory", "cudaSuccess 0", None),
    ],
)
def test_a_card_runs_a_feature_or_refuses_it_with_the_reason(card, mode, printed, reason):
    run = on(card, mode)
    assert run.out == printed + "\n"
    remarks = [line for line in run.err.splitlines() if "--strict-arch" not in line]
    if reason:
        assert reason in run.err
    elif printed.startswith("cudaSuccess"):
        assert remarks == []


def test_a_source_file_is_compared_on_cards_that_nvcc_cannot_target(tmp_path):
    source = tmp_path / "sum.cu"
    source.write_text("__device__ double d; __global__ void k() { atomicAdd(&d, 1.0); } int main() { k<<<1, 1>>>(); }")
    run = margay_json("check", "--device", "gtx770,gtx1080", source)
    assert [row["runs"] for row in run.json["devices"]] == [False, True], run.err


def test_a_source_file_gets_the_specific_target_that_it_needs(tmp_path):
    source = tmp_path / "round.cu"
    source.write_text(
        "#include <cstdio>\n__global__ void k(float x) { unsigned h;"
        'asm("cvt.rs.f16x2.f32 %0, %1, %1, %2;" : "=r"(h) : "f"(x), "r"(0)); printf("%x", h); }'
        "int main() { k<<<1, 1>>>(1); cudaDeviceSynchronize(); }"
    )
    run = margay("run", "--device", "b200", source)
    assert (run.out, run.err) == ("3c003c00", "")


def test_newer_ptx_gets_one_remark_or_a_strict_refusal():
    assert on("v100", "acquire").err.count("\n") == 1
    assert on("h100", "acquire").err == ""
    strict = margay("run", "--device", "v100", "--strict-arch", build(FEATURES), "acquire")
    assert strict.out.startswith("cudaErrorNoKernelImageForDevice")


def test_a_users_profile_sets_the_limits(tmp_path):
    card = tmp_path / "small.toml"
    card.write_bytes(b'\xef\xbb\xbfextends = "h100"\r\n[multiprocessor]\r\ncount = 2\r\n')
    assert on(card, "cooperative", 16).out == "cudaSuccess 32\n"
    refused = on(card, "cooperative", 17)
    assert refused.out.startswith("cudaErrorCooperativeLaunchTooLarge")
    assert "8 on each of 2 multiprocessors)" in refused.err  # no estimate: the cubin has the registers

    card.write_text('extends = "h100"\n[multiprocessor]\ncuont = 2\n')
    assert (
        "small.toml:3: unknown key `multiprocessor.cuont`; did you mean `multiprocessor.count`?"
        in on(card, "acquire").err
    )


@pytest.mark.parametrize("card", ["gtx770", "rtx2080", "h100"])
def test_a_written_profile_describes_the_card_that_it_was_written_on(card, tmp_path):
    writer = build(ROOT / "devices/tools/write_profile.cu")
    written = tmp_path / "mine.toml"
    written.write_text(margay("run", "--device", card, writer).out)
    assert margay("run", "--device", written, writer).out == written.read_text()
    figures = slice(3, -2)
    assert margay("devices", written).out.splitlines()[figures] == margay("devices", card).out.splitlines()[figures]


def test_legacy_reduction_is_right_within_the_sync_depth():
    assert margay("run", "--device", "rtx2080", legacy(), 3).out == "cudaSuccess cudaSuccess 36\n"
    assert margay("run", "--device", "rtx2080", legacy(), 8, 8).out == "cudaSuccess cudaSuccess 32896\n"


def test_legacy_reduction_is_clean():
    run = margay_json("check", "--device", "rtx2080", legacy(), 8, 8)
    assert (run.status, run.kinds()) == (0, [])


def test_legacy_reduction_fails_past_the_sync_depth():
    run = margay("run", "--device", "rtx2080", legacy(), 4)
    assert run.out.startswith("cudaSuccess cudaErrorSyncDepthExceeded")
    assert "cudaLimitDevRuntimeSyncDepth" in run.err


def test_legacy_nesting_ends_at_depth_24():
    assert margay("run", "--device", "rtx2080", legacy()).out == "cudaSuccess cudaErrorLaunchMaxDepthExceeded 24\n"


def test_legacy_reduction_is_refused_on_the_h100():
    run = margay("run", "--device", "h100", legacy(), 3)
    assert run.out.startswith("cudaErrorUnsupportedDevSideSync")  # as on the real card
    assert "needs a compute capability below 9.0; the H100 has 9.0" in run.err


def test_legacy_launches_past_the_pending_limit_go_to_the_virtual_pool():
    assert margay("run", "--device", "rtx2080", legacy(), 0).out == "cudaSuccess cudaSuccess 3072\n"


def test_check_on_several_cards_gives_one_table():
    run = margay_json("check", "--device", "gtx770,gtx1080,rtx2080", build(FEATURES), "cooperative", 170)
    assert (run.status, run.out) == (66, "")
    old, small, large = run.json["devices"]
    assert [(row["device"], row["runs"]) for row in (old, small, large)] == [
        ("gtx770", False),
        ("gtx1080", False),
        ("rtx2080", True),
    ]
    assert "needs compute capability 6.0" in old["reason"]
    assert [row["cooperative"][0]["largest_grid"] for row in (old, small, large)] == [0, 20 * 8, 46 * 4]
    assert "rtx2080  runs    largest cooperative grid of `roll_call`: 184 blocks of 256 threads" in run.err


def test_check_on_all_cards():
    run = margay_json("check", "--device", "all", build(FEATURES), "acquire")
    assert run.status == 0
    assert [(row["device"], row["runs"]) for row in run.json["devices"]] == [(card, True) for card in CARDS]
    misspelt = margay("check", "--device", "h100,a10", "true")
    assert misspelt.status == 125
    assert "did you mean `a100`" in misspelt.err
