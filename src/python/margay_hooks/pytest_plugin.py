"""Fails the test that caused a finding, with the report as its message."""

import json
import subprocess
import tempfile
from collections.abc import Generator
from typing import Any

import pytest

from margay_hooks import core, run


def report_of(findings: list[dict[str, Any]]) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as result:
        json.dump({"schema": 1, "findings": findings}, result)
        result.flush()
        command = [run.options()["python"]["command"], "show", result.name]
        return subprocess.run(command, check=False, capture_output=True, text=True, errors="replace").stdout


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    """This follows each phase of a test, so a fixture's findings are errors of its set-up or tear-down."""
    report = (yield).get_result()
    findings = core.take_findings() if core.has_started() else []
    if not findings:
        return
    if report.failed:
        report.sections.append(("margay", report_of(findings)))
    else:
        report.outcome = "failed"
        report.longrepr = report_of(findings)
        vars(report).pop("wasxfail", None)
