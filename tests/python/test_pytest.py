"""`margay check pytest` fails the tests that cause findings, and only those."""

from xml.etree import ElementTree

import pytest

from frameworks import HERE, check


def failures_of(suite, folder, *options):
    """The message of each test that fails, all of which must be those with a bug."""
    options = ["-c", "/dev/null", "-p", "no:cacheprovider", "--junitxml", folder / "report.xml", *options]
    run = check("-m", "pytest", *options, HERE / suite)
    assert run.status == 66, run.err
    cases = {case.get("name"): case.findtext("*") for case in ElementTree.parse(folder / "report.xml").iter("testcase")}
    failures = {name: text for name, text in cases.items() if text is not None}
    assert set(failures) == {name for name in cases if name.startswith("test_bug_")}, run.out
    assert len(failures) < len(cases)
    return failures


@pytest.mark.parametrize("workers", [[], ["-n", "2", "-k", "overrun"]], ids=["alone", "xdist"])
def test_a_finding_fails_its_test(workers, tmp_path):
    failures = failures_of("suite.py", tmp_path, *workers)
    assert "out-of-bounds" in failures["test_bug_overrun[101]"]
    assert 'torch.empty(size, device="cuda")' in failures["test_bug_overrun[101]"]
    if not workers:
        assert "record_stream" in failures["test_bug_freed_without_record_stream"]
        assert "uninitialized-read" in failures["test_bug_unset_element_is_gathered"]
        assert "data-race" in failures["test_bug_one_store_writes_an_element_twice"]


def test_numba_and_cuda_core(tmp_path):
    assert "out[threadIdx.x] =" in failures_of("numba_suite.py", tmp_path)["test_bug_overrun_in_cuda_core"]


def test_jax(tmp_path):
    assert "out-of-bounds" in failures_of("jax_suite.py", tmp_path)["test_bug_overrun_in_pallas"]
