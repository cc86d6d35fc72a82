"""A clean verdict means that everything was checked: nothing hides a finding, or the result says what was left out."""

import json

import pytest

from harness import MARGAY, build, line_of, margay, margay_json


@pytest.fixture(scope="module")
def program():
    return build("verdicts.cu")


def suppressing(folder, entry):
    (folder / "known").write_text(entry + "\n")
    return "--suppressions", folder / "known"


@pytest.mark.parametrize("name", ["second_parent", "forest::second_*", "overrun", "forest::overrun<int>"])
def test_a_kernel_may_be_named_in_short_and_an_earlier_parent_hides_nothing(program, name):
    run = margay_json("check", "--kernel", name, program, "parents")
    assert (run.kinds(), run.json["caveats"]) == (["out-of-bounds"], [])


def test_a_name_that_matches_no_kernel_is_pointed_out(program):
    run = margay("check", "--kernel", "forest::overun", program, "parents")
    assert "names no kernel that was launched; the nearest is forest::overrun<int>" in run.err


def test_suppressing_one_parent_leaves_the_other(program, tmp_path):
    run = margay_json("check", *suppressing(tmp_path, "* kernel:first_parent"), program, "parents")
    (finding,) = run.json["findings"]
    assert (finding["launch_path"][0]["kernel"], finding["count"]) == ("forest::second_parent", 1)


def test_suppressing_one_use_of_unset_data_leaves_the_other(program, tmp_path):
    entry = f"* file:verdicts.cu:{line_of('verdicts.cu', '// first use')}"
    (finding,) = margay_json("check", *suppressing(tmp_path, entry), program, "two-uses").json["findings"]
    assert finding["locations"][0]["line"] == line_of("verdicts.cu", "// second use")


def test_an_unset_value_reaches_the_host_in_any_field(program):
    assert margay_json("check", program, "second-field").kinds() == ["uninitialized-read"]


def test_the_host_may_fill_managed_memory_between_launches(program):
    assert margay_json("check", program, "pieces").kinds() == []


def test_an_abrupt_exit_is_a_caveat(program):
    assert "leaks and unchecked errors were not reported" in margay("check", program, "abrupt").err
    assert margay_json("check", program, "nothing").json["caveats"] == []


def test_a_child_that_was_forked_before_the_first_call_is_checked_to_its_end(program):
    assert margay_json("check", program, "fork").kinds() == ["leak"]


def test_a_margay_inside_another_hands_its_findings_on(program):
    run = margay_json("check", "sh", "-c", '"$0" check "$1" parents >/dev/null 2>&1; true', MARGAY, program)
    assert (run.status, run.kinds(), run.json["caveats"]) == (66, ["out-of-bounds"], [])
    run = margay_json("check", MARGAY, "run", program, "parents")
    assert not run.json["complete"]
    assert "so it was not checked" in run.err


def test_a_refusal_that_a_script_hides_is_repeated():
    script = '"$0" "$1" >/dev/null 2>&1; true'
    run = margay("check", "sh", "-c", script, build("squares.cu", defaults=("-gencode=arch=compute_90,code=sm_90",)), 1)
    assert run.status == 125
    assert "PTX" in run.err
    assert run.err.endswith("no findings, in a run that is incomplete\n")


def test_caveats_reach_the_files_and_survive_a_merge(program, tmp_path):
    margay("check", "--only", "leaks", "--json", tmp_path / "a.json", program, "parents")
    run = margay("merge", "--sarif", tmp_path / "all.sarif", tmp_path / "a.json")
    assert "not checked: memory" in run.err
    (invocation,) = json.loads((tmp_path / "all.sarif").read_text())["runs"][0]["invocations"]
    assert "not checked: memory" in invocation["toolExecutionNotifications"][0]["message"]["text"]


def test_a_result_never_replaces_the_suppressions(program, tmp_path):
    option, path = suppressing(tmp_path, "leak function:main")
    assert margay("check", option, path, "--json", path, program, "nothing").status == 125
    assert path.read_text() == "leak function:main\n"


def test_some_seeds_run_a_child_before_its_parents_next_line(program):
    outputs = {margay("run", "--seed", seed, program, "order").out for seed in range(1, 13)}
    assert outputs == {"child first\n", "parent first\n"}


def test_the_profiler_tells_overloads_apart(program):
    assert [kernel["name"] for kernel in margay_json("profile", program, "overloads").json["kernels"]] == ["store"] * 2


def test_a_cu_file_with_a_second_source_is_compiled_again_when_it_changes(tmp_path):
    (tmp_path / "other.cu").write_text("int other() { return 1; }\n")
    for status in (3, 4):
        (tmp_path / "main.cu").write_text(f"int other();\nint main() {{ return {status} * other(); }}\n")
        run = margay("run", "--nvcc-flag", "other.cu", "main.cu", cwd=tmp_path, env={"XDG_CACHE_HOME": tmp_path})
        assert run.status == status, run.err
