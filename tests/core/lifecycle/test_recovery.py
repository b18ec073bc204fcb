"""Which runs a results folder that is opened again carries over, grades again, or makes again."""

from attrs import evolve

from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.recovery import Earlier, gradable, recover, runs_without_verdicts
from heldout_core.lifecycle.reuse import Reused
from heldout_core.lifecycle.schedule import RunOrder
from tests.core.reports.samples import row, tasks_of

TASKS = tasks_of("t1:one:1", "t2:two:2", "t3:three:3", "t4:four:4")
FIRST, SECOND, THIRD, FOURTH = (f"run-{number:06d}" for number in (1, 2, 3, 4))
OWN, OTHER = Attempt(("own",), extract="(.*)"), Attempt(("other",), extract="(.*)")


def test_attempts_are_looked_for_where_the_last_try_has_no_verdict():
    earlier = Earlier([row(1, "error"), row(2, "fail"), row(3, "error"), row(1, "pass")], is_finished=False)
    due = runs_without_verdicts(earlier, RunOrder(TASKS, 1), retry_errors=False)
    assert due == {THIRD: TASKS[2], FOURTH: TASKS[3]}


def test_the_errors_of_a_finished_folder_stand_unless_they_are_retried():
    earlier, order = Earlier([row(1, "error"), row(2, "pass")], is_finished=True), RunOrder(TASKS[:2], 1)
    assert runs_without_verdicts(earlier, order, retry_errors=False) == {}
    assert runs_without_verdicts(earlier, order, retry_errors=True) == {FIRST: TASKS[0]}


def test_an_attempt_is_graded_again_only_if_all_that_the_judge_reads_was_kept():
    kept = {
        FIRST: OWN,
        SECOND: evolve(OWN, kept_outputs=()),
        THIRD: evolve(OWN, why_not_kept="left a service"),
    }
    tasks = dict(zip(kept, TASKS[:3], strict=True))
    assert list(gradable(kept, tasks, judge_reads_files=False)) == [FIRST, SECOND]
    assert gradable(kept, tasks, judge_reads_files=True) == {FIRST: OWN}


def test_the_folders_own_runs_and_attempts_come_before_reused_ones_but_a_verdict_beats_an_attempt():
    offered = [
        Reused(FIRST, FIRST, row(1, "pass"), OTHER),
        Reused(SECOND, SECOND, row(2, "pass"), OTHER),
        Reused(THIRD, THIRD, None, OTHER),
        Reused(FOURTH, FOURTH, None, OTHER),
    ]
    earlier = Earlier([row(1, "error")], is_finished=False)
    found = recover(earlier, {SECOND: OWN, THIRD: OWN}, offered, replaces_extract=False)
    assert found.tries == [row(1, "error"), row(2, "pass")]
    assert found.attempts == {THIRD: OWN, FOURTH: OTHER}
    assert found.reused == offered[1:]


def test_a_finished_folder_takes_nothing_from_other_results():
    earlier = Earlier([row(1, "fail")], is_finished=True)
    found = recover(earlier, {}, [Reused(SECOND, SECOND, row(2, "pass"), OTHER)], replaces_extract=False)
    assert found == ([row(1, "fail")], {}, [])


def test_a_new_pattern_for_the_answer_replaces_that_of_each_attempt():
    earlier = Earlier([], is_finished=False)
    found = recover(earlier, {FIRST: OWN}, [Reused(SECOND, SECOND, None, OTHER)], replaces_extract=True)
    assert found.attempts == {FIRST: Attempt(("own",)), SECOND: Attempt(("other",))}
