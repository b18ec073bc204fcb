"""The life of one run, as an immutable state machine. Its rules:

- The steps go clock, workspace, runtime, run, judge, dispose, clean up, clock, record, observe.
  A task's starter files follow its workspace, and its check follows the judge.
- In a conversation, `run` is called once for each turn, and only the last reply is judged. Metrics are summed.
- Where attempts are kept, that comes between `run` and the judge. A whole reply is kept even after cancellation.
- A run that is planned with an answer from before has no runtime: it goes from its workspace, with the files of
  that attempt put back, to the judge. Its duration includes the time that the agent took then.
- A judge that raises ends the evaluation, unless its model refused this one grading. That run is then an error.
- A factory's value is owned as soon as it shows a way to release it, before the rest of it is checked.
- Whatever ends a run early, each owned thing is released once, the runtime first.
- Once cancelled, what a step before the cleanup returns or raises no longer counts. A factory's value is then
  late: it is released without a timeout, and a failure to do so is ignored.
- A run is recorded only with a verdict that was observed, and only after a clean release.

Each state is a class that holds what exists at its step, and whose `returned` is the step's usual way on.
`advance` holds every other way.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from math import isfinite
from typing import TYPE_CHECKING

from attrs import evolve, frozen

from heldout_core.errors import Refusal, prefixed
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.calls import Call, Observation, Raised, Returned, Run, Step
from heldout_core.lifecycle.failures import failure_of
from heldout_core.lifecycle.outputs import (
    CheckedAnswer,
    Grade,
    added_metrics,
    as_unfinished,
    read_judgement,
    read_output,
)
from heldout_core.messages import (
    Failed,
    FoundAnswers,
    GradingRefused,
    JudgeInput,
    Judgement,
    Message,
    Reading,
    Reply,
    RunError,
    RunRequest,
    RuntimeContext,
    Strings,
    Verdict,
    WorkspaceContext,
)
from heldout_core.metrics import NO_METRICS, SCORE, FrozenDict
from heldout_core.replies import without_reasoning
from heldout_core.reports.records import RunRecord
from heldout_core.validation import values

if TYPE_CHECKING:
    from pathlib import Path

# The next state, the next call (None at the end) and a failure of the evaluation (None when all is well).
Transition = tuple["RunState", Call | None, BaseException | None]
_Owned = tuple[Call, ...]
_RELEASES = {
    Step.CREATE_WORKSPACE: ("cleanup", Step.CLEAN_UP),
    Step.CREATE_RUNTIME: ("dispose", Step.DISPOSE),
}


@frozen(slots=False, eq=False, repr=False)
class RunState:
    """A run that waits for the call of `step`. `owned` are the releases still due, in order."""

    run: Run
    step: Step
    owned: _Owned

    def returned(self, value: object, owned: _Owned) -> Transition:
        """`owned` includes the value, if a factory made it. Unless a step has more to do, the run ends."""
        return _end(self.run, owned)

    def overdue(self, seen: Observation) -> Transition | None:
        """The way on once the run's timeout has passed; None at a step that the timeout does not bind."""
        return None


def begin(run: Run) -> Transition:
    """The first state of a run, and its first call."""
    if delegate := run.callbacks.delegate:
        call = Call(Step.DELEGATE, delegate, (run.planned, run.signal))
        return _Delegating(run, call.step, ()), call, None
    return _StartingClock(run, Step.START_CLOCK, ()), Call(Step.START_CLOCK, run.callbacks.clock), None


def advance(state: RunState, seen: Observation, cancelled: bool = False, overdue: bool = False) -> Transition:
    """`cancelled` says that the shared signal has fired; `overdue`, that the call has outlasted the timeout."""
    run, step, owned = state.run, state.step, state.owned
    if type(seen) is Raised and isinstance(seen.error, KeyboardInterrupt):
        return _end(run, owned, seen.error)
    if cancelled and step <= Step.CHECK:
        if isinstance(state, _Running) and not overdue and (keeping := state.kept_although_cancelled(seen)):
            return keeping
        late = late_release(step, seen)
        return (RunState(run, late.step, owned), late, None) if late else _end(run, owned)
    if overdue and (timed_out := state.overdue(seen)):
        return timed_out
    if type(seen) is not Returned:
        if isinstance(state, _Judging) and isinstance(seen, Raised) and type(seen.error) is GradingRefused:
            return state.refused(seen.error)
        ignored = step is Step.RELEASE_LATE
        return _end(run, owned, None if ignored else failure_of(step, run.planned, seen, cancelled))
    try:
        if step in _RELEASES:
            name, release = _RELEASES[step]
            owned = (Call(release, _method(seen.value, name)), *owned)
        return state.returned(seen.value, owned)
    except BaseException as error:  # reading a value can run its owner's code
        return _end(run, owned, failure_of(step, run.planned, Raised(error), cancelled))


def late_release(step: Step, seen: Observation) -> Call | None:
    """How to release what a factory returned when nobody wants it any more."""
    if step not in _RELEASES or type(seen) is not Returned:
        return None
    try:
        return Call(Step.RELEASE_LATE, _method(seen.value, _RELEASES[step][0]))
    except BaseException:
        return None


def _method(value: object, name: str) -> Callable[..., object]:
    method: object = getattr(value, name, None)
    if not callable(method):
        raise Refusal(f"what it returns must have a {name}() method")
    return method


def _end(run: Run, owned: _Owned, failure: BaseException | None = None) -> Transition:
    """End a run that has nothing to record, after releasing what it owns."""
    if owned:
        return RunState(run, owned[0].step, owned[1:]), owned[0], failure
    return RunState(run, Step.FINISHED, ()), None, failure


def _clock_reading(value: object) -> float:
    return prefixed("its reading", values.number, value)


def _workspace_context(run: Run) -> WorkspaceContext:
    planned = run.planned
    return WorkspaceContext(
        run.callbacks.candidate_id, planned.task.id, planned.run_id, planned.repetition, run.signal
    )


class _StartingClock(RunState):
    def returned(self, value: object, owned: _Owned) -> Transition:
        call = Call(
            Step.CREATE_WORKSPACE, self.run.callbacks.create_workspace, (_workspace_context(self.run),)
        )
        return _CreatingWorkspace(self.run, call.step, owned, _clock_reading(value)), call, None


@frozen(slots=False, eq=False, repr=False)
class _CreatingWorkspace(RunState):
    started: float

    def returned(self, value: object, owned: _Owned) -> Transition:
        run, given = self.run, getattr(value, "path", "")
        if not (hasattr(given, "__fspath__") or (isinstance(given, str) and given)):
            raise Refusal("what it returns must have a path: a non-empty string or a Path")
        path = run.callbacks.as_path(given)
        if run.callbacks.prepare_workspace is None:
            return _use_workspace(run, owned, self.started, path)
        call = Call(Step.PREPARE_WORKSPACE, run.callbacks.prepare_workspace, (_workspace_context(run), path))
        return _PreparingWorkspace(run, call.step, owned, self.started, path), call, None


@frozen(slots=False, eq=False, repr=False)
class _InWorkspace(RunState):
    started: float
    path: "Path"


class _PreparingWorkspace(_InWorkspace):
    def returned(self, value: object, owned: _Owned) -> Transition:
        return _use_workspace(self.run, owned, self.started, self.path)


def _use_workspace(run: Run, owned: _Owned, started: float, path: "Path") -> Transition:
    planned, callbacks = run.planned, run.callbacks
    if isinstance(planned.answer, Attempt) and planned.answer.changes_bytes and callbacks.restore:
        call = Call(Step.PREPARE_WORKSPACE, callbacks.restore, (planned, path))
        return _RestoringFiles(run, call.step, owned, started, path), call, None
    if planned.answer is not None:
        return _judge_again(run, owned, started, path)
    context = RuntimeContext(
        callbacks.candidate_id, planned.task.id, planned.run_id, planned.repetition, run.runtime_signal, path
    )
    call = Call(Step.CREATE_RUNTIME, callbacks.create_runtime, (context,))
    return _CreatingRuntime(run, call.step, owned, started, path), call, None


class _RestoringFiles(_InWorkspace):
    def returned(self, value: object, owned: _Owned) -> Transition:
        return _judge_again(self.run, owned, self.started, self.path)


def _judge_again(run: Run, owned: _Owned, started: float, path: "Path") -> Transition:
    kept, chat = run.planned.answer, run.planned.task.messages
    if isinstance(kept, Attempt):
        started, chat = started - kept.agent_ms / 1000, kept.chat
    if isinstance(answer := _read(run, kept), Grade):
        return _release(run, owned, started, answer)
    return _judge(run, owned, started, path, answer, answer.metrics, chat)


class _CreatingRuntime(_InWorkspace):
    def returned(self, value: object, owned: _Owned) -> Transition:
        run, task = self.run, self.run.planned.task
        request = RunRequest(task.prompt, run.runtime_signal, task.messages)
        call = Call(Step.RUN, _method(value, "run"), (request,))
        return _Running(run, call.step, owned, self.started, self.path, call.function, request), call, None


@frozen(slots=False, eq=False, repr=False)
class _Running(_InWorkspace):
    ask: Callable[..., object]
    request: RunRequest
    turns_done: int = 0
    spent: Mapping[str, float] = NO_METRICS

    def returned(self, value: object, owned: _Owned) -> Transition:
        run, answer, turns = self.run, _read(self.run, value), self.run.planned.task.later_turns
        if (
            isinstance(answer, Grade)
            and _grades_unfinished(run)
            and (blank := as_unfinished(answer.error_code, answer.metrics))
        ):
            return evolve(self, turns_done=len(turns)).returned(blank, owned)
        metrics = added_metrics(self.spent, answer.metrics) if self.spent else answer.metrics
        if isinstance(answer, Grade):
            return _release(run, owned, self.started, evolve(answer, metrics=metrics))
        if self.turns_done == len(turns):
            chat = self.request.messages if self.request.is_chat else ()
            judging = _judge(run, owned, self.started, self.path, answer, metrics, chat)
            if run.callbacks.keep is None:
                return judging
            given = added_metrics(self.spent, answer.given_metrics) if self.spent else answer.given_metrics
            extract = value.extract if isinstance(value, Reply) else None
            attempt = Attempt(answer.given, given, answer.reading, extract, chat)
            call = Call(Step.KEEP, run.callbacks.keep, (run.planned, attempt, self.path))
            return _Keeping(run, call.step, owned, judging), call, None
        turn, said = turns[self.turns_done], without_reasoning(answer.reply).strip()
        request = RunRequest(
            turn,
            run.runtime_signal,
            (*self.request.messages, Message("assistant", said), Message("user", turn)),
        )
        state = evolve(self, request=request, turns_done=self.turns_done + 1, spent=metrics)
        return state, Call(Step.RUN, self.ask, (request,)), None

    def kept_although_cancelled(self, seen: Observation) -> Transition | None:
        """Our adapters give a reply only when it is whole. Any other runtime may have cut its answer short."""
        if type(seen) is Returned and type(seen.value) is Reply:
            with suppress(Refusal):
                transition = self.returned(seen.value, self.owned)
                return transition if transition[0].step is Step.KEEP else None
        return None

    def overdue(self, seen: Observation) -> Transition:
        """A late answer never counts, but a runtime that reports the timeout itself may say what it spent.

        Its files are graded, where the task asks for that, only if it has returned and so has stopped changing them.
        """
        spent = NO_METRICS
        with suppress(BaseException):
            if isinstance(seen, Returned) and isinstance(seen.value, Failed):
                own = _read(self.run, seen.value)
                if isinstance(own, Grade) and own.error_code == RunError.AGENT_TIMEOUT:
                    spent = own.metrics
        if isinstance(seen, Returned) and _grades_unfinished(self.run):
            return self.returned(Failed(RunError.AGENT_TIMEOUT, spent), self.owned)
        grade = Grade(Verdict.ERROR, added_metrics(self.spent, spent), RunError.AGENT_TIMEOUT.value)
        return _release(self.run, self.owned, self.started, grade)


def _grades_unfinished(run: Run) -> bool:
    return run.planned.task.check is not None and run.planned.task.check.grade_unfinished


@frozen(slots=False, eq=False, repr=False)
class _Keeping(RunState):
    judging: Transition

    def returned(self, value: object, owned: _Owned) -> Transition:
        return self.judging


def _read(run: Run, output: object) -> CheckedAnswer | Grade:
    required = run.planned.task.expected_public_evidence.includes
    return read_output(output, required, run.callbacks.limits, run.callbacks.extract)


def _judge(
    run: Run,
    owned: _Owned,
    started: float,
    path: "Path",
    answer: CheckedAnswer,
    metrics: Mapping[str, float],
    chat: tuple[Message, ...],
) -> Transition:
    task, expected = run.planned.task, run.planned.task.expected_public_evidence
    evidence = Strings(answer.found.evidence)
    case = JudgeInput(
        task.id,
        run.planned.run_id,
        task.prompt,
        Strings(expected.includes),
        evidence,
        path,
        run.signal,
        reply=answer.reply,
        found=FoundAnswers(evidence, Strings(answer.found.items), answer.found.prose),
        any_one=expected.any_one,
        answer_kind=expected.kind,
        choices=Strings(task.choices),
        rubric=task.rubric,
        metadata=task.metadata,
        messages=chat,
    )
    call = Call(Step.JUDGE, run.callbacks.judge, (case,))
    adapted = answer.reading is not Reading.EVIDENCE
    return _Judging(run, call.step, owned, started, case, metrics, adapted), call, None


@frozen(slots=False, eq=False, repr=False)
class _Judging(RunState):
    started: float
    case: JudgeInput
    metrics: Mapping[str, float]
    adapted: bool

    def returned(self, value: object, owned: _Owned) -> Transition:
        run = self.run
        grade = read_judgement(value, self.metrics, run.callbacks.limits, self.adapted)
        if run.planned.task.check is None:
            return _release(run, owned, self.started, grade)
        if run.callbacks.check is None:
            raise Refusal("the task has a check, but nothing runs it; set check in RunCallbacks")
        call = Call(Step.CHECK, run.callbacks.check, (self.case,))
        return _Checking(run, call.step, owned, self.started, grade), call, None

    def refused(self, refusal: GradingRefused) -> Transition:
        spent = FrozenDict(sorted({**refusal.metrics, **self.metrics}.items()))
        grade = Grade(Verdict.ERROR, spent, RunError.JUDGE_MODEL_FAILED.value)
        return _release(self.run, self.owned, self.started, grade)


@frozen(slots=False, eq=False, repr=False)
class _Graded(RunState):
    started: float
    grade: Grade


class _Checking(_Graded):
    def returned(self, value: object, owned: _Owned) -> Transition:
        if isinstance(value, Failed):  # the check ran, and came to no verdict
            no_verdict = Grade(Verdict.ERROR, self.grade.metrics, values.error_code(value.error_code))
            return _release(self.run, owned, self.started, no_verdict)
        if SCORE in self.grade.metrics and isinstance(value, Judgement):  # the judge's own score stands
            value = evolve(value, score=None)
        checked = read_judgement(value, self.grade.metrics, self.run.callbacks.limits)
        both = checked if self.grade.verdict is Verdict.PASS else Grade(Verdict.FAIL, checked.metrics)
        return _release(self.run, owned, self.started, both)


def _release(run: Run, owned: _Owned, started: float, grade: Grade) -> Transition:
    """Release the next thing that a graded run owns. With none left, read the clock."""
    if owned:
        return _Releasing(run, owned[0].step, owned[1:], started, grade), owned[0], None
    call = Call(Step.STOP_CLOCK, run.callbacks.clock)
    return _StoppingClock(run, call.step, (), started, grade), call, None


class _Releasing(_Graded):
    def returned(self, value: object, owned: _Owned) -> Transition:
        return _release(self.run, owned, self.started, self.grade)


class _StoppingClock(_Graded):
    def returned(self, value: object, owned: _Owned) -> Transition:
        duration_ms = (_clock_reading(value) - self.started) * 1000
        if duration_ms < 0 or not isfinite(duration_ms):
            raise Refusal("it went backwards or jumped without bound; use a monotonic clock")
        run, planned, grade = self.run, self.run.planned, self.grade
        identity = planned.task.id, planned.run_id, run.callbacks.candidate_id
        return _record(run, RunRecord(*identity, grade.verdict, grade.metrics, duration_ms, grade.error_code))


class _Delegating(RunState):
    def returned(self, value: object, owned: _Owned) -> Transition:
        """A delegated run that was cancelled has no record."""
        return _record(self.run, value) if isinstance(value, RunRecord) else _end(self.run, owned)


def _record(run: Run, record: RunRecord) -> Transition:
    call = Call(Step.RECORD, run.callbacks.record, (record,))
    return _Recording(run, call.step, (), record), call, None


@frozen(slots=False, eq=False, repr=False)
class _Recording(RunState):
    record: RunRecord

    def returned(self, value: object, owned: _Owned) -> Transition:
        if self.run.callbacks.observe is None:
            return _end(self.run, owned)
        call = Call(Step.OBSERVE, self.run.callbacks.observe, (self.record,))
        return RunState(self.run, call.step, owned), call, None
