"""Each program of tests/conformance prints exactly what it printed on an H100 or an H200."""

import pytest

from harness import ROOT, build, cpu_levels, margay, margay_json

SOURCES = sorted((ROOT / "tests/conformance").glob("*.cu"))
# These print their occupancy, which is lower with -G than in the recording.
NOT_IN_DEBUG = {"coop_grid_reduce", "coop_launch_limits"}
# These put questions to the API, or bring their own PTX, so -G would test nothing new.
NOT_IN_DEBUG |= {"api_corners", "api_situations", "spec_api", "spec_graphs", "spec_ptx"}
PROVOKE_ERRORS = {source.stem for source in SOURCES if source.stem.startswith(("api_", "spec_"))} | {
    "cdp_error_codes",
    "coop_launch_limits",
}
SCHEDULED = [source for source in SOURCES if source.stem.startswith(("cdp_", "warp_", "coop_", "api_streams", "lib_"))]
BUILDS = [pytest.param(source, (), id=source.stem) for source in SOURCES] + [
    pytest.param(source, ("-G",), id=f"{source.stem}-debug") for source in SOURCES if source.stem not in NOT_IN_DEBUG
]


def recording(source, flags):
    """-G fuses no multiplication with an addition, so a program may have a recording of its own for it."""
    debug = source.with_suffix(".debug.out")
    return (debug if "-G" in flags and debug.exists() else source.with_suffix(".out")).read_text()


@pytest.mark.parametrize("cpu", cpu_levels())
@pytest.mark.parametrize(("source", "flags"), BUILDS)
def test_prints_what_the_gpu_printed(source, flags, cpu):
    run = margay("run", build(source, *flags), env={"MARGAY_CPU": cpu})
    assert run.status == 0, run.err
    assert run.out == recording(source, flags)


@pytest.mark.parametrize(("source", "flags"), [each for each in BUILDS if each.values[0].stem not in PROVOKE_ERRORS])
def test_check_finds_nothing(source, flags):
    run = margay_json("check", build(source, *flags))
    assert (run.status, run.kinds()) == (0, []), run.err
    assert run.out == recording(source, flags)


@pytest.mark.parametrize("seed", [0, 1, 2, 7])
@pytest.mark.parametrize("source", SCHEDULED, ids=lambda source: source.stem)
def test_any_schedule_prints_the_same(source, seed):
    run = margay("run", "--seed", seed, build(source))
    assert (run.status, run.out) == (0, source.with_suffix(".out").read_text()), run.err
