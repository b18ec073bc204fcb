"""One evaluation, duel or race, from its arguments to its reports. A shell's driver takes it through its steps."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import permutations, starmap
from pathlib import Path
from threading import Lock
from typing import Generic, TypeVar

from attrs import evolve

from heldout.agents.base import agent_of
from heldout.candidates import AnyCandidate, AsyncCandidate
from heldout.clock import awake
from heldout.fingerprints.reads import watching
from heldout.grading.base import grader_of, unused_rubrics
from heldout.programs.resources import SharedResources
from heldout.sandbox.hidden import within
from heldout.session.assembly import Assembled, Hook, assemble
from heldout.session.identity import Identity
from heldout.session.lineup import Lineup, checked_candidate
from heldout.session.side import Side
from heldout.session.suite_defaults import with_suite_defaults
from heldout.session.tracker import RunTracker
from heldout.storage.store import find_store, is_turned_off
from heldout.storage.transcripts import claim_private_folder
from heldout_core.call_traits import NonBlockingCall, StoppableCall, is_async, is_non_blocking
from heldout_core.errors import (
    ErrorCode,
    EvaluationError,
    Refusal,
    StoreWarning,
    SuiteWarning,
    invalid_options,
    unwrap,
)
from heldout_core.lifecycle.attempts import Attempt, KeptTask
from heldout_core.lifecycle.calls import PlannedRun, RunCallbacks
from heldout_core.lifecycle.failures import cancellation
from heldout_core.lifecycle.schedule import Plan, order_for, schedule_for
from heldout_core.lifecycle.settings import Settings, within_limits
from heldout_core.messages import Signal
from heldout_core.reports.records import EvaluationReport, RunRecord
from heldout_core.suites.omissions import check_rubrics_may_be_ignored
from heldout_core.suites.rules import validate_tasks
from heldout_core.suites.task import Task

_Value = TypeVar("_Value")
_PATHS_NAMED = 5
Reports = tuple[EvaluationReport, ...]
# Puts one candidate's runs together, as `assemble` does.
Assemble = Callable[[AnyCandidate, Sequence[Task], Settings, SharedResources, Hook], Assembled]


class Session(ABC, Generic[_Value]):
    """A driver calls `open`, makes the runs that `tracker` gives it, and calls `close` whatever happened."""

    def __init__(self) -> None:
        self.tracker = RunTracker()
        self.stack = ExitStack()
        self._caller: Signal | None = None

    @abstractmethod
    def open(self) -> None:
        """Check the arguments, prepare what the runs need, and load the tracker."""

    @abstractmethod
    def finish(self) -> _Value:
        """The result, once every run has ended well. Results folders are still locked."""

    def explain(self, failure: BaseException) -> None:
        """Add notes to a failure before it is raised."""

    def follow(self, caller: Signal | None) -> None:
        self._caller = caller
        self.stack.enter_context(awake.watching())
        if caller is not None:
            self.stack.callback(caller.on_cancel(self.tracker.stop))

    def close(self) -> _Value:
        caller_cancelled = self._caller is not None and self._caller.cancelled
        failures = self.tracker.failures.at_end(
            caller_cancelled=caller_cancelled, stopped=self.tracker.signal.cancelled
        )
        try:
            with self.stack:
                if failures.error() is None:
                    return self.finish()
        except BaseException as error:
            failures = failures.after(error)
        failure = failures.error() or cancellation()
        self.explain(failure)
        raise failure


# A shell's way to take a session to its end while the caller blocks.
Conduct = Callable[[Session[None]], None]


class EvaluationSession(Session[Reports]):
    """`awaits` says that the asyncio shell drives it. `on_cluster` is used when the settings name a cluster."""

    def __init__(
        self,
        lineup: Lineup,
        tasks: object,
        settings: Settings,
        *,
        awaits: bool,
        on_cluster: Assemble,
    ) -> None:
        super().__init__()
        self._lineup, self._given_tasks = lineup, tasks
        self._settings = _for_this_process(with_suite_defaults(settings, tasks))
        self._awaits = awaits
        self._assemble = assemble if settings.cluster is None else on_cluster
        self._sides = [
            Side(lineup, position, self._settings, self.stack) for position in range(len(lineup.names))
        ]
        self._resources: list[SharedResources] = []
        # A command line sets this, to show what takes long.
        self.tell: Callable[[str], object] = lambda _: None
        self.kept = 0  # runs from an earlier start that need not be made again

    def open(self) -> None:
        settings, sides = self._settings, self._sides
        candidates, tasks = _checked_arguments(
            self._lineup.candidates, self._given_tasks, settings, self._awaits
        )
        self.follow(settings.signal)
        if self.tracker.signal.cancelled:
            return
        stopping = self._lineup.stopping
        self._order = evolve(order_for(tasks, settings, len(candidates), stopping), only=self._lineup.only)
        self._identity = Identity(candidates, self._order, settings, self._lineup.names, stopping)
        if settings.transcripts:
            claim_private_folder(Path(settings.transcripts), "--transcripts")
        if isinstance(settings.store, str) and (store := find_store(settings.store)):
            store.claim_if_writable()
        assembled = [
            self._assemble_side(position, candidate, tasks) for position, candidate in enumerate(candidates)
        ]
        self._tell_of_copies(self._identity.search.found)
        self._tell_of_judges_files(self._identity.fingerprints.hidden_although_named())
        histories = [
            side.open(candidate, self._identity, self._order, resources.in_force)
            for side, candidate, resources in zip(sides, candidates, self._resources, strict=True)
        ]
        schedule = schedule_for(self._order, settings, histories, stopping)
        self.kept = sum(side.begin(schedule.plan, tasks) for side in sides)
        for position, each in enumerate(assembled):
            each.prepare_tasks(self._tasks_due(schedule.plan, position), self._lineup.proves)
        self.stack.callback(self._note_what_runs_left)
        callbacks = [self._watched(position, each.callbacks) for position, each in enumerate(assembled)]
        self.tracker.load(schedule, [side.runs for side in sides], callbacks, settings)

    def _watched(self, position: int, callbacks: RunCallbacks) -> RunCallbacks:
        """What the user's Python code reads during these runs becomes a part of its fingerprint."""
        side, fingerprints = self._sides[position], self._identity.fingerprints
        listeners = self._resources[position].listeners = fingerprints.listeners(position)
        if listeners is None:
            return callbacks
        if keep := callbacks.keep:

            def keep_with_parts(planned: PlannedRun, attempt: Attempt, path: Path) -> object:
                side.store_new_parts(fingerprints.revision)
                return keep(planned, attempt, path)

            call = NonBlockingCall if is_non_blocking(keep) else StoppableCall
            callbacks = evolve(callbacks, keep=call(keep_with_parts))
        self.stack.enter_context(watching(callbacks, listeners, self.tracker.under_way))
        return callbacks

    def _note_what_runs_left(self) -> None:
        """An evaluation that stops early leaves its fingerprints as they are at its end, for a resume."""
        self._identity.fingerprints.finish()
        for side in self._sides:
            with suppress(Refusal):  # the disk's failure has been reported
                side.store_new_parts(self._identity.fingerprints.revision)

    def _tasks_due(self, plan: Plan, position: int) -> list[Task]:
        runs = self._sides[position].runs
        return list(
            {
                run.task.id: run.task for run in plan.order if plan.is_due(runs.get(run.run_id), position)
            }.values()
        )

    def _warn(self, note: str) -> None:
        warnings.warn(note, SuiteWarning, stacklevel=3)
        self.tell(f"Note: {note}")

    def _tell_of_copies(self, paths: Collection[str]) -> None:
        if paths:
            self._warn(
                f"Held-out tasks are in {_listed(paths)}. The agent cannot read such a "
                "file unless its command or --allow-read names it, but it may have been tuned on one."
            )

    def _tell_of_judges_files(self, paths: Collection[str]) -> None:
        if paths:
            self._warn(
                f"The judge uses {_listed(paths)}, which the agent's code names too. The agent cannot read a file "
                "of the judge's; if one holds no answers, grant it by name with --allow-read."
            )

    def _assemble_side(self, position: int, candidate: AnyCandidate, tasks: Sequence[Task]) -> Assembled:
        side = self._sides[position]
        side.keeper.tell, side.keeper.usage = self.tell, self._sides[0].keeper.usage
        side.keeper.masker.add_those_of(tasks)
        for part in (agent_of(candidate.create_runtime), grader_of(self._settings.chosen_judge)):
            side.keeper.masker.add(part.secrets(), part.variables())
        resources = SharedResources(
            stack=self.stack,
            signal=self.tracker.signal,
            sandbox=self._settings.sandbox,
            known_hidden=self._identity.hidden_paths(),
            keeper=side.keeper,
            environment=os.environ,
            tell=self.tell,
        )
        self._resources.append(resources)
        fingerprints = self._identity.fingerprints

        def record(run: RunRecord) -> None:
            if fingerprints.leak:
                self.tracker.fail(fingerprints.leak)
                return
            fingerprints.after_run()
            side.store_new_parts(fingerprints.revision)
            side.store(run)
            self.tracker.record(position, run)

        return self._assemble(candidate, tasks, self._settings, resources, record)

    def finish(self) -> Reports:
        self._identity.fingerprints.finish()
        reports = tuple(
            side.finish(self._order, self.tracker.counted, self._identity) for side in self._sides
        )
        for note in self.store_notes():
            warnings.warn(note, StoreWarning, stacklevel=2)
        return reports

    def store_notes(self) -> list[str]:
        troubles = dict.fromkeys(side.keeper.trouble for side in self._sides if self._settings.out)
        return [f"Not every attempt was kept: {why}." for why in troubles if why]

    def printed(self) -> list[Path]:
        """The folders that hold transcripts, or what explains an error."""
        return [side.keeper.printed_to for side in self._sides if side.keeper.printed_to]

    def _last_errors(self) -> Iterator[str]:
        """The last line of what explains an error says what it was, unless that would show the task."""
        from heldout_core.rendering.error_texts import last_error_note  # noqa: PLC0415 - heavy

        tasks = {task.id: KeptTask.of(task) for task in self._order.tasks}
        for side in self._sides:
            errors = [
                (tasks[side.runs[run_id].task_id], text)
                for run_id, text in list(side.keeper.errors)
                if run_id in side.runs
            ]
            if errors:
                yield last_error_note(errors, tasks.values())

    def explain(self, failure: BaseException) -> None:
        if isinstance(failure, EvaluationError) and failure.code.is_bad_input and not self.tracker.runs:
            return  # refused before anything ran
        if isinstance(failure, EvaluationError):
            failure.runs = tuple(runs[run_id] for runs in self.tracker.runs for run_id in sorted(runs))
        outage = isinstance(failure, EvaluationError) and failure.code is ErrorCode.AGENT_FAILING
        printed = [f"What was printed is in {folder}" for folder in self.printed()]
        for note in (*(self._last_errors() if outage else ()), *printed, *self.store_notes()):
            failure.add_note(note)
        if self.tracker.runs and self._settings.out:
            done, planned = sum(map(len, self.tracker.runs)), len(self._sides) * len(self._order)
            failure.add_note(
                f"{done:,} of {planned:,} runs are kept in {self._settings.out}. "
                "Run the same command with --resume (in Python, resume=True) to do only the rest."
            )


def _listed(paths: Collection[str]) -> str:
    named = ", ".join(sorted(paths)[:_PATHS_NAMED])
    return f"{named} and {len(paths) - _PATHS_NAMED:,} more" if len(paths) > _PATHS_NAMED else named


def _for_this_process(settings: Settings) -> Settings:
    """Folders no longer depend on the working directory, and a plain `on_run` is called one at a time."""
    out, transcripts, reuse = (
        path and str(Path(path).absolute()) for path in (settings.out, settings.transcripts, settings.reuse)
    )
    store = find_store(settings.store)
    if out and transcripts and any(starmap(within, permutations(map(os.path.realpath, (out, transcripts))))):
        raise invalid_options("results are for sharing and transcripts are not; keep the two folders apart")
    if out and store and within(os.path.realpath(store.root), os.path.realpath(out)):
        raise invalid_options("results are for sharing and the store is not; keep the two folders apart")
    if out and reuse and os.path.realpath(out) == os.path.realpath(reuse):
        raise invalid_options(
            "results that are reused or graded again stay as they are; choose another --out"
        )
    chosen = (
        str(store.root) if store and isinstance(settings.store, str) else not is_turned_off(settings.store)
    )
    settings = evolve(settings, out=out, transcripts=transcripts, reuse=reuse, store=chosen)
    hook, lock = settings.on_run, Lock()
    if hook is None or is_async(hook) or is_non_blocking(hook):
        return settings

    def one_at_a_time(run: RunRecord) -> object:
        with lock:
            return hook(run)

    return evolve(settings, on_run=one_at_a_time)


def _checked_candidate(candidate: object, awaits: bool) -> AnyCandidate:
    if isinstance(candidate, AsyncCandidate) and not awaits:
        raise invalid_options("the candidate is a heldout.aio.Candidate; use heldout.aio.run_evaluation")
    checked = checked_candidate(candidate)
    if is_async(checked.create_runtime) and not awaits:
        raise invalid_options("create_runtime is async; use heldout.aio.run_evaluation")
    return checked


def _checked_arguments(
    given_candidates: Sequence[object], given_tasks: object, settings: Settings, awaits: bool
) -> tuple[list[AnyCandidate], tuple[Task, ...]]:
    if not awaits and (async_options := list(settings.async_options())):
        raise invalid_options(f"{async_options[0]} is async; use heldout.aio.run_evaluation")
    candidates = [_checked_candidate(each, awaits) for each in given_candidates]
    tasks, judge = unwrap(validate_tasks(given_tasks, settings.limits)), grader_of(settings.chosen_judge)
    unwrap(within_limits(settings, len(tasks)))
    for part in (judge, *(agent_of(candidate.create_runtime) for candidate in candidates)):
        part.check_suits(tasks, judge.item_for_item)
    if judge.ignores_rubrics:
        unwrap(check_rubrics_may_be_ignored(tasks))
    for note in unused_rubrics(settings.chosen_judge, tasks):
        warnings.warn(note, SuiteWarning, stacklevel=2)
    return candidates, tasks
