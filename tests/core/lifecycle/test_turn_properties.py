"""Conversations, kept attempts and restored ones, under any mix of faults and with cancellation at any step."""

from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout_core import Completed, Message
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.calls import Returned, Step
from heldout_core.messages import Reply
from tests.core.lifecycle.machine import CHECKED_TASK, TASK, play, run_of
from tests.core.lifecycle.test_lifecycle_properties import BREAKS, STEPS

FAULTS = st.dictionaries(STEPS, BREAKS, max_size=2)
ANSWERS = st.sampled_from([Completed(["41"], {"turns": 2}), Reply(("41",), {"turns": 2})])
KEPT = [Attempt(("41",), {"turns": 2}), Attempt(("41",), {"turns": 2}, changes_bytes=9)]


@st.composite
def runs(draw, answers=(None, *KEPT)):
    task = draw(st.sampled_from([TASK, CHECKED_TASK]))
    if turns := draw(st.integers(0, 3)):
        later = tuple(f"turn {number}" for number in range(turns))
        task = evolve(task, messages=(Message("user", task.prompt),), later_turns=later)
    extras = draw(st.sets(st.sampled_from(["prepare_workspace", "keep", "observe"])))
    run = run_of(task, ["check", "restore", *sorted(extras)])
    return evolve(run, planned=evolve(run.planned, answer=draw(st.sampled_from(answers))))


@settings(max_examples=300)
@given(runs(), ANSWERS, FAULTS, st.none() | STEPS, st.booleans())
def test_steps_never_go_back_and_each_owned_thing_is_released_once(run, answer, faults, cancel_at, overdue):
    played = play({Step.RUN: Returned(answer)} | faults, run=run, cancel_at=cancel_at, overdue=overdue)
    assert played.steps == sorted(played.steps)
    made = {Step.CREATE_RUNTIME: "dispose", Step.CREATE_WORKSPACE: "cleanup"}
    due = [release for step, release in made.items() if step in played.steps and step not in faults]
    assert [name for name in played.names if name in made.values()] == due


@settings(max_examples=300)
@given(runs(answers=[None]), ANSWERS, FAULTS, st.none() | STEPS)
def test_only_a_whole_conversation_is_kept_or_judged_and_it_is_kept_first(run, answer, faults, cancel_at):
    played = play({Step.RUN: Returned(answer)} | faults, run=run, cancel_at=cancel_at)
    turns = 1 + len(run.planned.task.later_turns)
    if "keep" in played.names or "judge" in played.names:
        assert played.names.count("run") == turns
        assert played.names.count("keep") == (run.callbacks.keep is not None)
    if "keep" in played.names:
        assert played.arguments[Step.KEEP][1].public_metrics["turns"] == 2 * turns
    if "keep" in played.names and Step.KEEP in faults:
        assert "judge" not in played.names
    if played.record:
        assert played.record.public_metrics["turns"] == 2 * turns
    else:
        assert played.faults or cancel_at in played.steps


@settings(max_examples=300)
@given(runs(answers=KEPT), FAULTS, st.none() | STEPS)
def test_a_kept_attempt_calls_no_agent_and_is_judged_only_with_its_files_back(run, faults, cancel_at):
    played = play(faults, run=run, cancel_at=cancel_at)
    assert not {"create_runtime", "run", "keep"} & set(played.names)
    if "judge" in played.names:
        wanted = ["prepare_workspace"] if run.callbacks.prepare_workspace else []
        wanted += ["restore"] if run.planned.answer.changes_bytes else []
        assert played.names[2 : played.names.index("judge")] == wanted
        assert not (wanted and Step.PREPARE_WORKSPACE in faults)
    if not faults and cancel_at is None:
        assert played.record.verdict == "pass"
