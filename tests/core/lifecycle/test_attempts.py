import pytest
from attrs import evolve

from heldout_core.lifecycle.attempts import Attempt, FileChanges, KeptTask, attempt_line, parse_attempts
from heldout_core.messages import Message, Reading
from heldout_core.suites.task import Check, ExpectedEvidence, FileKind, Proof, Task, TaskFile
from tests.core.refusals import refusal_text

FULL = Attempt(
    ("a", "b"), {"turns": 2}, Reading.LINES, "x(.)", (Message("user", "c"),), 1.5, 7, ("*.py",), "why"
)
TASK = Task(id="t", prompt="Hi?")


def kept(*arguments, **options):
    return dict(parse_attempts(attempt_line("r", *arguments, **options).splitlines(keepends=True)))["r"]


@pytest.mark.parametrize("attempt", [FULL, Attempt(("é\n",))])
def test_an_attempt_comes_back_as_it_was_kept(attempt):
    assert kept(attempt) == attempt


def test_the_stored_form_is_fixed():
    assert attempt_line("r", FULL) == (
        b'\n{"formatVersion":2,"runId":"r","reply":["a","b"],"reading":"LINES","extract":"x(.)","metrics":{"turns":2},'
        b'"chat":[["user","c"]],"agentMs":1.5,"changesBytes":7,"keptOutputs":["*.py"],"whyNotKept":"why"}\n'
    )


def test_an_attempt_that_is_kept_again_keeps_its_own_time():
    assert [kept(each, 2.34567).agent_ms for each in (FULL, Attempt())] == [1.5, 2.346]


def test_a_reply_that_format_1_masked_is_never_graded_and_a_later_format_is_not_read():
    line = attempt_line("r", Attempt(("use [masked]",)))
    ((_, old),) = parse_attempts([line.replace(b'"formatVersion":2,', b"")])
    assert "masked for good" in old.why_not_kept and not old.can_be_graded(TASK, False)
    assert kept(Attempt(("use [masked]",))).can_be_graded(TASK, False)
    assert not list(parse_attempts([line.replace(b'"formatVersion":2', b'"formatVersion":3')]))


def test_a_damaged_record_spoils_no_other():
    data = attempt_line("cut", FULL)[:40] + b"\n[]\n{}" + attempt_line("whole", FULL)
    assert list(parse_attempts(data.splitlines(keepends=True))) == [("whole", FULL)]


@pytest.mark.parametrize(
    ("attempt", "outputs", "judge_reads_files", "can"),
    [
        (Attempt(), ("b",), True, True),
        (Attempt(why_not_kept="left a service running"), None, False, False),
        (Attempt(kept_outputs=("a",)), ("a",), False, True),
        (Attempt(kept_outputs=("a",)), None, False, True),
        (Attempt(kept_outputs=("a",)), ("a",), True, False),
        (Attempt(kept_outputs=("a",)), ("b",), False, False),
    ],
)
def test_an_attempt_is_graded_again_only_if_all_that_grading_reads_was_kept(
    attempt, outputs, judge_reads_files, can
):
    task = evolve(TASK, check=outputs and Check(command=("x",), outputs=outputs, proof=Proof.JUNIT))
    assert attempt.can_be_graded(task, judge_reads_files) == can


def test_changes_come_back_whole_and_stay_inside_the_workspace():
    files = (TaskFile("a", b"\n\0\n", 0o755), TaskFile("b/c", b"a", kind=FileKind.LINK), TaskFile("d", b"d"))
    changes = FileChanges(files, ("gone",))
    assert FileChanges.unpacked(changes.packed()) == changes
    for outside in (FileChanges((TaskFile("../a"),), ()), FileChanges((), ("/a",))):
        assert "relative path" in refusal_text(FileChanges.unpacked, outside.packed())


def test_a_kept_task_has_every_turn_and_shows_none():
    expected = ExpectedEvidence(("a", "b"), any_one=True)
    task = KeptTask.of(evolve(TASK, later_turns=("And?",), expected_public_evidence=expected, rubric="Kind"))
    assert task == ("t", "Hi?\n\nThen: And?", ("a", "b"), True, "Kind", True)
    assert repr(task) == "KeptTask(t)" and not KeptTask.of(TASK).has_turns
