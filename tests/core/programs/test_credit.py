"""Credit is for the tests that doing nothing fails, and breaking others costs."""

import pytest

from heldout_core.programs.checks import CheckRun
from heldout_core.programs.credit import idle_check, idle_result, may_earn_credit, partial_credit
from heldout_core.programs.tested import Ended
from heldout_core.programs.tested import Tested as Result
from heldout_core.suites.task import Check, Proof

CHECK = Check(command=("x",), outputs=("a",), proof=Proof.JUNIT)
ENDS = {"+": Ended.PASSED, "-": Ended.FAILED, "?": Ended.SKIPPED}


def run(words, exit_status=1):
    """As "+a -b ?c", for a test that passed, one that failed and one that was skipped."""
    tests = [Result("", word[1:], ENDS[word[0]]) for word in words.split()]
    return CheckRun(exit_status=exit_status, tests=tests, reported=tests)


@pytest.mark.parametrize(
    ("idle", "after", "solved", "score"),
    [
        ("+a +b -c", "+a +b -c", "", 0),
        ("+a -b -c", "+a +b -c", "", 1 / 2),
        ("+a -b -c", "+a +b ?c", "", 1 / 2),
        ("+a ?b -c", "+a +b -c", "", 1 / 2),
        ("+a +a -a -a", "+a +a +a -a", "", 1 / 2),
        # Breaking a test costs, and so does losing it.
        ("+a -b", "-a +b", "", 0),
        ("+a +b -c", "-a -b +c", "", 0),
        ("+a -b -c", "-a +b +c", "", 1 / 2),
        ("+a -b -c -d", "+b +c -d", "", 1 / 3),
        # Tests that could not be loaded before.
        ("", "+a +b +c -d", "", 3 / 4),
        ("+a -file", "+a +b -c", "", 1 / 2),
        ("+a", "+a +b -c", "", 1 / 2),
        # The agent's own tests.
        ("+a -b", "+a -b +mine +more", "", 0),
        ("-file", "-a +mine", "a", 0),
        ("-a -b", "+a +b -mine", "", 2 / 3),
        # A run that stops at its first failure.
        ("-a -b -c -d", "+a -b", "", 1 / 4),
        ("-a", "+a +b -c", "a b c d e", 2 / 5),
        # A name that differs in each run.
        ("+at1 -b", "+at2 -b", "", 0),
    ],
)
def test_the_score_is_the_share_of_what_was_left_to_do(idle, after, solved, score):
    assert partial_credit(CHECK, run(after), idle_result(run(idle)), solved.split()) == score


def test_tests_that_doing_nothing_had_no_time_for_earn_nothing():
    assert partial_credit(CHECK, run("-a +b +c"), idle_result(run("", None)), ["a", "b", "c"]) == 0
    assert partial_credit(CHECK, run("+a +b -c"), idle_result(run("-a", None)), []) == 1 / 2


def test_a_check_that_timed_out_or_failed_with_no_failed_test_earns_nothing():
    runs = [run("+a -b"), run("+a -b", None), run("+a +b"), run("-a"), CheckRun(exit_status=1)]
    assert list(map(may_earn_credit, runs)) == [True, False, False, False, False]


def test_a_tasks_own_options_for_pytest_stand():
    own = Check(command=("x",), outputs=("a",), proof=Proof.JUNIT, env=("PYTEST_ADDOPTS=-q",))
    assert idle_check(own) == own and idle_check(CHECK) != CHECK
