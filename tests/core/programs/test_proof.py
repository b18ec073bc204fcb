import pytest

from heldout_core import Judgement, Task, Verdict
from heldout_core.programs.checks import CheckRun, check_judgement, counted_tests, why_check_failed
from heldout_core.programs.soundness import (
    Trial,
    TrialResult,
    expected_verdict,
    soundness_lines,
    trial_evidence,
)
from heldout_core.programs.tested import case_result, junit_results
from heldout_core.suites.task import Check, ExpectedEvidence, Proof, TaskFile

PASSED, SKIPPED = "<testcase/>", "<testcase><skipped/></testcase>"
ENTITIES = "".join(f'<!ENTITY e{level + 1} "&e{level};&e{level};">' for level in range(30))
BOMB = f'<!DOCTYPE a [<!ENTITY e0 "aaaa">{ENTITIES}]>'.encode()


def check(proof, **options):
    return Check(command=("x",), outputs=("a",), proof=proof, **options)


def ran(rules, report, exit_status=0, hidden=b"", **options):
    own = task(hidden_files=(TaskFile("test", hidden),))
    return CheckRun(
        exit_status=exit_status, tests=counted_tests(own, rules, junit_results([report])), **options
    )


def why(report, exit_status=0, hidden=b"", **options):
    rules = check(Proof.JUNIT, **options)
    return why_check_failed(rules, ran(rules, report, exit_status, hidden))


def junit(cases, attributes='failures="0"'):
    return f"<testsuites><testsuite {attributes}>{cases}</testsuite></testsuites>".encode()


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        (junit(PASSED), None),
        (b"", "it wrote no readable JUnit file"),
        (junit("<testcase><system-out><![CDATA[<!DOCTYPE html>]]></system-out></testcase>"), None),
        (BOMB + junit('<testcase name="&e30;"/>'), "it wrote no readable JUnit file"),
        (
            b'<!DOCTYPE a [<!ENTITY e SYSTEM "/etc/passwd">]>' + junit("<testcase>&e;</testcase>"),
            "it wrote no readable JUnit file",
        ),
        (junit('<testcase status="notrun"/>'), "no test was executed"),
        (junit("<testcase><flakyFailure/></testcase>", 'failures="1"'), None),
        (b'<?xml version="1.0" encoding="none"?><a/>', "it wrote no readable JUnit file"),
        (junit(""), "no test was executed"),
        (junit(SKIPPED * 2), "no test was executed"),
        (junit(PASSED + SKIPPED), "tests were skipped, and allow_skips is not set"),
        (junit(PASSED + "<testcase><failure/></testcase>"), "1 of 2 tests failed"),
        (junit(PASSED + "<testcase><error/></testcase>"), "1 of 2 tests failed"),
        (junit(PASSED, 'errors="1"'), "1 of 2 tests failed"),
        (junit(PASSED, 'failures="1"'), "1 of 2 tests failed"),
    ],
)
def test_junit_must_show_executed_tests_and_no_failure(report, reason):
    assert why(report) == reason


def test_allowing_skips_still_takes_one_executed_test():
    assert why(junit(PASSED + SKIPPED), allow_skips=True) is None
    assert why(junit(SKIPPED), allow_skips=True) == "no test was executed"


def test_an_expected_failure_passes_only_where_the_task_expects_one():
    report = junit(PASSED + '<testcase><skipped type="pytest.xfail"/></testcase>')
    assert why(report, hidden=b"@pytest.mark.xfail") is None
    assert why(report) == "tests were skipped, and allow_skips is not set"


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["tests/test_a.py::Sums::test_good"], None),
        (["test_good", "tests.test_a.Sums.test_good"], None),
        (["test_good", "test_bad"], "1 of 2 tests failed"),
        (["test_good", "test_absent"], "1 of 2 tests failed"),
        (["test_good", "test_skipped"], "tests were skipped, and allow_skips is not set"),
    ],
)
def test_only_the_named_tests_count_and_each_must_have_run(names, reason):
    cases = {"good": "", "bad": "<failure/>", "skipped": "<skipped/>"}
    report = junit(
        "".join(
            f'<testcase classname="tests.test_a.Sums" name="test_{name}">{end}</testcase>'
            for name, end in cases.items()
        )
    )
    assert why(report, 1, must_pass=tuple(names), allow_skips=True) == reason


@pytest.mark.parametrize(
    ("printed", "tolerance", "message"),
    [
        (b"1  2.0\r\nyes \n\n", 0, ""),
        (b"1 2.0 yes", 0, "its output differs"),
        (b"1 2.00001\nyes", 0, "its output differs"),
        (b"1 2.00001\nyes", 1e-4, ""),
        (b"1 nan\nyes", 1e-4, "its output differs"),
        (b"", 0, "its output differs"),
    ],
)
def test_output_must_match_in_its_lines_and_words(printed, tolerance, message):
    assert case_result("a", 0, printed, b"1 2.0\nyes\n", tolerance).message == message


def test_the_marker_must_be_a_line_of_its_own():
    def why(stdout):
        return why_check_failed(check(Proof.MARKER), CheckRun(exit_status=0, stdout=stdout, marker="abc"))

    assert why(b"ok\n abc\r\nbye") is None
    assert why(b"usage: check abc\n") == "it did not print the marker on a line of its own"


@pytest.mark.parametrize("proof", Proof)
def test_no_proof_outweighs_a_bad_ending(proof):
    def why(status):
        return why_check_failed(
            check(proof), ran(check(proof), junit(PASSED), status, stdout=b"m", marker="m")
        )

    assert [why(0), why(1), why(None)] == [
        None,
        "it exited with status 1",
        "it did not end within 60 seconds",
    ]


def test_metrics_say_why():
    plain = check(Proof.EXIT_STATUS)
    assert check_judgement(plain, CheckRun(exit_status=0)) == Judgement(
        "pass", {"checkPassed": 1, "checkTimedOut": 0}
    )
    assert check_judgement(plain, CheckRun(exit_status=None)) == Judgement(
        "fail", {"checkPassed": 0, "checkTimedOut": 1}
    )
    assert check_judgement(plain, None).public_metrics["checkOutputTooLarge"] == 1


def task(**fields):
    return Task(**{"id": "t", "prompt": "p", "expected_public_evidence": ExpectedEvidence(("a",)), **fields})


def test_each_task_gets_the_trials_it_has_material_for():
    recorded = {"candidate_public_evidence": ("b",), "expected_verdict": Verdict.FAIL}
    solved = {"solution_files": (TaskFile("a"),)}
    assert [expected_verdict(task(), trial) for trial in Trial] == [None, "fail", None, "pass"]
    assert [expected_verdict(task(**recorded), trial) for trial in Trial] == [None, "fail", "fail", "pass"]
    assert [expected_verdict(task(**recorded, **solved), trial) for trial in Trial] == [
        "pass",
        "fail",
        None,
        "pass",
    ]
    assert [trial_evidence(task(**recorded), trial) for trial in Trial] == [("b",), (), ("b",), ("a",)]
    assert trial_evidence(task(**solved), Trial.SOLUTION) == ("a",)


def test_the_findings_name_the_tasks_that_do_not_hold():
    tasks = [task(id=name, check=check(Proof.JUNIT)) for name in "ab"] + [task(id="c")]
    findings = [
        TrialResult("a", Trial.SOLUTION, Verdict.PASS, Verdict.PASS),
        TrialResult("b", Trial.NOTHING, Verdict.FAIL, Verdict.PASS),
        TrialResult("b", Trial.RECORDED, Verdict.PASS, Verdict.FAIL),
        TrialResult("c", Trial.RECORDED, Verdict.FAIL, Verdict.FAIL),
    ]
    assert soundness_lines(findings, tasks) == [
        "The suite does not hold: 1 of 3 tasks are at fault.",
        "Reference solutions: 1 of 1 pass.",
        "Doing nothing: 1 of 1 pass.",
        "Recorded answers: 1 of 2 get their expected verdict. False passes: 0. False fails: 1.",
        "  b: doing nothing gives pass, not fail",
        "  b: recorded answer gives fail, not pass",
        "Not shown to be solvable, for lack of a solution folder: a, b",
    ]
    assert soundness_lines(findings[:1], tasks[2:]) == [
        "The suite holds.",
        "Reference solutions: 1 of 1 pass.",
    ]


@pytest.mark.parametrize("runner", ["gotestsum", "gradle", "jest", "nextest", "surefire", "vitest"])
def test_the_reports_of_real_runners_are_read(runner, request):
    def ends(outcome):
        files = (request.config.rootpath / "fixtures/test-reports" / runner / outcome).iterdir()
        results = junit_results(file.read_bytes() for file in files)
        return sorted(("sum" in each.name.lower(), each.ended.name) for each in results)

    assert ends("passing") == [(False, "PASSED"), (True, "PASSED")]
    assert ends("failing") == [(False, "PASSED"), (True, "FAILED")]
