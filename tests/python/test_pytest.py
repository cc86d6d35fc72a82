"""`margay check pytest` fails the tests that cause findings, and only those."""

from xml.etree import ElementTree

import pytest

from frameworks import HERE, check


@pytest.mark.parametrize("workers", [[], ["-n", "2", "-k", "overrun"]], ids=["alone", "xdist"])
def test_a_finding_fails_its_test(workers, tmp_path):
    options = ["-c", "/dev/null", "-p", "no:cacheprovider", "--junitxml", tmp_path / "report.xml", *workers]
    run = check("-m", "pytest", *options, HERE / "suite.py")
    assert run.status == 66, run.err
    cases = {
        case.get("name"): case.findtext("*") for case in ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    }
    failures = {name: text for name, text in cases.items() if text is not None}
    assert set(failures) == {name for name in cases if name.startswith("test_bug_")}, run.out
    assert "test_no_overrun" in cases
    assert "out-of-bounds" in failures["test_bug_overrun[101]"]
    assert 'torch.empty(size, device="cuda")' in failures["test_bug_overrun[101]"]
    if not workers:
        assert "record_stream" in failures["test_bug_freed_without_record_stream"]
        assert "uninitialized-read" in failures["test_bug_unset_element_is_gathered"]
