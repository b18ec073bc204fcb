"""A name in `must_pass` that no test has is told from a test that cannot run until the work is done."""

import pytest

from heldout_core import Task
from heldout_core.programs.checks import CheckRun, counted_tests
from heldout_core.programs.tested import Ended, unreported_names
from heldout_core.programs.tested import Tested as Result
from heldout_core.programs.unknown_tests import unknown_tests, unknown_tests_message
from heldout_core.suites.task import Check, ExpectedEvidence, Proof, Setup, TaskFile

SOURCE = b"def test_zero(): ...\ndef test_sum(): ...\ndef test_large(): ..."
ZERO, SUM = Result("test_add", "test_zero", Ended.PASSED), Result("test_add", "test_sum", Ended.FAILED)
UNLOADED = Result("", "test_other", Ended.FAILED, "collection failure")


def check_of(*names):
    return Check(command=("x",), outputs=("a",), proof=Proof.JUNIT, must_pass=names)


def unknown(names, reported, exit_status=1, printed=b"", seen=(), **fields):
    check = check_of(*names)
    task = Task(
        id="t",
        prompt="p",
        expected_public_evidence=ExpectedEvidence(()),
        hidden_files=(TaskFile("test_add.py", SOURCE),),
        **fields,
    )
    run = CheckRun(
        exit_status=exit_status,
        stdout=printed,
        tests=counted_tests(task, check, reported),
        reported=reported,
        unreported=unreported_names(reported, names),
    )
    return unknown_tests(task, check, run, set(names) - set(seen))


@pytest.mark.parametrize("name", ["test_summ", "test_su", "test_sum[9]", "test_zero.py::test_sum"])
@pytest.mark.parametrize("others", [[], ["test_zero"], ["test_sum"]])
def test_a_name_that_a_whole_report_lacks_is_unknown(name, others):
    assert unknown([*others, name], [ZERO, SUM]) == [name]


@pytest.mark.parametrize(
    ("reported", "exit_status", "printed"),
    [
        ([], 1, b""),
        ([ZERO, SUM], None, b""),
        ([ZERO], 1, b""),
        ([UNLOADED], 2, b""),
        ([ZERO, Result("test_add.py", "test_add.py", Ended.FAILED)], 1, b""),
        ([ZERO, SUM], 1, b"!!! stopping after 1 failures !!!"),
        ([ZERO, SUM], 1, b"--- FAIL: TestSum\npanic: not written"),
        ([Result("other", "a", Ended.PASSED), Result("", "test_add", Ended.SKIPPED)], 0, b""),
    ],
)
def test_a_report_that_is_cut_short_excuses_a_name_whose_words_the_task_has(reported, exit_status, printed):
    names = ["test_add.py::test_large[1]", "test_add.py::test_hugee"]
    assert unknown(names, reported, exit_status, printed) == names[1:]
    assert unknown(names, reported, exit_status, printed, setup=Setup(command=("x",))) == []


def test_a_later_step_is_excused_only_in_a_run_that_fails_anyway():
    assert unknown(["test_sum", "test_large"], [ZERO, SUM]) == []
    assert unknown(["test_zero", "test_large"], [ZERO, SUM]) == ["test_large"]


def test_a_test_that_doing_nothing_ran_is_known():
    assert unknown(["test_large"], [ZERO], 0, seen=["test_large"]) == []


def test_the_message_names_a_few_and_quotes_no_parameter():
    names = ["a[CANARY]", "b", "c", "d", "e"]
    message = unknown_tests_message(check_of("z", *names), names)
    assert "'a' (item 2), 'b' (item 3), 'c' (item 4), 2 more in must_pass" in message
