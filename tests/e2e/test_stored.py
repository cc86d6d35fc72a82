"""Files that a release wrote or documented open whole in every later one. Add to stored/, and never edit it."""

import json

import pytest

from harness import ROOT, build, margay, margay_json

STORED = ROOT / "tests/e2e/stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("result-*")), ids=lambda path: path.name)
def test_a_result_merges_with_all_its_fields(path):
    (stored,) = json.loads(path.read_text())["findings"]
    run = margay_json("merge", path)
    (merged,) = run.json["findings"]
    assert run.status == 66
    assert stored.items() <= merged.items()


@pytest.mark.parametrize("path", sorted(STORED.glob("suppressions-*")), ids=lambda path: path.name)
def test_suppressions_still_match(path):
    run = margay_json("check", "--suppressions", path, build(ROOT / "examples/child_overrun.cu", "-rdc=true"))
    assert (run.status, run.json["suppressed"]) == (0, 1)


@pytest.mark.parametrize("path", sorted(STORED.glob("profile-*")), ids=lambda path: path.name)
def test_a_profile_describes_the_same_card(path):
    run = margay("devices", path)
    assert run.status == 0, run.err
    assert "RTX 4080 with a display" in run.out
    assert "76" in run.out.split()


@pytest.mark.parametrize("path", sorted(STORED.glob("baseline-*")), ids=lambda path: path.name)
def test_a_kernels_profile_serves_as_a_baseline(path):
    (stored,) = json.loads(path.read_text())["kernels"]
    run = margay_json("profile", "--baseline", path, build(ROOT / "examples/row_norms.cu"), "before")
    assert run.status == 0, run.err
    assert [kernel["name"] for kernel in run.json["baseline"]["kernels"]] == [stored["name"]]
    assert stored.keys() <= run.json["kernels"][0].keys()
