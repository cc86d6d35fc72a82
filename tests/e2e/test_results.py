"""One verdict for many processes and many machines, in each format."""

import json
import os
import xml.etree.ElementTree as ElementTree

import pytest

from harness import MARGAY, build, execute, line_of, margay, margay_json

WRITE = {"role": "write", "file": "/src/a tree.cu", "line": 31, "function": "refine<int>"}
READ = {"role": "read", "file": "/elsewhere/tree.cu", "line": 44, "function": "split"}


def race(*locations, count=1):
    path = [{"kernel": "split", "file": "/src/main.cu", "line": 70}]
    return {"kind": "data-race", "message": "a < b & c", "count": count, "locations": locations, "launch_path": path}


def stored(folder, *results):
    paths = [folder / f"{number}.json" for number in range(len(results))]
    for path, result in zip(paths, results, strict=True):
        path.write_text(json.dumps({"schema": 1, "findings": []} | result))
    return paths


def test_merge_counts_a_bug_once(tmp_path):
    first = {"findings": [race(WRITE, READ, count=2)]}
    second = {"findings": [race(READ, WRITE, count=3), race(WRITE, WRITE)]}
    run = margay_json("merge", *stored(tmp_path, first, {}, second))
    assert run.status == 66
    assert [finding["count"] for finding in run.json["findings"]] == [5, 1]
    assert "2 findings in 3 results" in run.err


@pytest.mark.parametrize(
    ("result", "status"),
    [({}, 0), ({"program_status": 139}, 139), ({"errors": ["no PTX"], "findings": [race(WRITE)]}, 125)],
)
def test_merge_keeps_the_worst_status(result, status, tmp_path):
    assert margay("merge", *stored(tmp_path, {}, result, {})).status == status


@pytest.mark.parametrize(
    "text", ["", '{"schema": 1, "findings": [', "[]", '{"schema": 2, "findings": []}', '{"schema": 1, "findings": [3]}']
)
def test_merge_refuses_what_is_not_a_whole_result(text, tmp_path):
    (tmp_path / "bad.json").write_text(text)
    run = margay("merge", *stored(tmp_path, {}), tmp_path / "bad.json")
    assert run.status == 125
    assert "bad.json" in run.err


def test_merge_reads_a_file_saved_on_windows(tmp_path):
    (tmp_path / "a.json").write_text('\ufeff\n{"schema": 1,\n\n"findings": []}\n\n', newline="\r\n")
    assert margay("merge", tmp_path / "a.json").status == 0


def test_sarif_and_junit(tmp_path):
    inside = WRITE | {"file": str(tmp_path / "src/a tree.cu")}
    paths = stored(tmp_path, {"findings": [race(inside, READ)]})
    assert margay("merge", "--sarif", "s", "--junit", "j", *paths, cwd=tmp_path).status == 66

    (result,) = json.loads((tmp_path / "s").read_text())["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("data-race", "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/a%20tree.cu", "uriBaseId": "WORKING_FOLDER"},
        "region": {"startLine": 31},
    }
    assert result["relatedLocations"][0]["physicalLocation"]["artifactLocation"] == {"uri": "file:///elsewhere/tree.cu"}
    assert len(result["codeFlows"][0]["threadFlows"][0]["locations"]) == 1

    suite = ElementTree.parse(tmp_path / "j").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")
    assert suite.find("testcase/failure").get("message") == "data-race: a < b & c"


def test_sarif_gives_a_place_without_a_source_line_a_physical_location(tmp_path):
    paths = stored(tmp_path, {"findings": [race(WRITE | {"file": None, "line": None}, READ | {"file": ""})]})
    assert margay("merge", "--sarif", "s", *paths, cwd=tmp_path).status == 66
    (result,) = json.loads((tmp_path / "s").read_text())["runs"][0]["results"]
    for location in result["locations"] + result["relatedLocations"]:
        assert location["physicalLocation"]["artifactLocation"]["uri"]
        assert location["physicalLocation"]["region"] == {"startLine": 1}


def test_a_finding_in_any_of_many_processes_fails_the_run():
    script = 'for steps in use bug use bug bug use; do "$0" $steps & done; wait'
    run = margay_json("check", "sh", "-c", script, build("hosts.cu"))
    (finding,) = run.json["findings"]
    assert (run.status, finding["count"]) == (66, 3)
    assert finding["locations"][0]["line"] == line_of("hosts.cu", "// the overrun")


def test_error_exitcode():
    assert margay("check", "--error-exitcode", "3", build("hosts.cu"), "bug").status == 3
    assert margay("check", "--error-exitcode", "0", build("hosts.cu"), "bug").status == 0


def test_the_options_of_compute_sanitizer(tmp_path):
    log = tmp_path / "log"
    options = ("--tool=racecheck", "--print-limit", "5", "--log-file", log, "--error-exitcode", "1")
    assert margay(*options, build("hosts.cu"), "bug").status == 1
    assert log.read_text().endswith("========= ERROR SUMMARY: 1 error\n")


def mpirun(*words):
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    return ["mpirun", *as_root, "--oversubscribe", "--host", "localhost:3", "-n", "3", *words]


# Ranks 1 and 2 have the bug.
RANK = ("sh", "-c", 'if [ "$OMPI_COMM_WORLD_RANK" = 0 ]; then exec "$0" use; else exec "$0" bug; fi')


def test_mpirun_under_margay():
    run = margay_json("check", *mpirun(*RANK, build("hosts.cu")))
    assert (run.status, run.out) == (66, "ok\n" * 3), run.err
    assert [finding["count"] for finding in run.json["findings"]] == [2]


def test_margay_in_each_rank_and_then_merge(tmp_path):
    check = (MARGAY, "check", "--error-exitcode", "0", "--json", tmp_path / "%q{OMPI_COMM_WORLD_RANK}.json")
    assert execute(*mpirun(*check, *RANK, build("hosts.cu"))).status == 0
    run = margay_json("merge", *(tmp_path / f"{rank}.json" for rank in range(3)))
    assert (run.status, [finding["count"] for finding in run.json["findings"]]) == (66, [2])
