"""What runs on a Dask worker: the ordinary lifecycle, for one run."""

import os
import pickle
from collections.abc import Sequence
from functools import partial

from attrs import evolve
from distributed import get_worker

from heldout.agents.base import agent_of
from heldout.cluster.connection import credential_files, stop_pages
from heldout.cluster.payload import Payload, SentError, WorkerResult
from heldout.fingerprints.accesses import Access
from heldout.fingerprints.reads import Listeners, watching
from heldout.grading.base import grader_of
from heldout.programs.resources import SharedResources
from heldout.session.assembly import assemble
from heldout.session.session import Session
from heldout.signals import CancelSignal
from heldout.workspaces.scratch import Scratch
from heldout.workspaces.task_files import write_files
from heldout_core.errors import EvaluationError
from heldout_core.lifecycle.calls import PlannedRun
from heldout_core.lifecycle.schedule import Plan, Schedule
from heldout_core.reports.records import RunRecord
from heldout_core.suites.task import Task, TaskFile

# By task key. A stop may arrive before its run has started, so whichever comes first makes the signal.
_signals: dict[str, CancelSignal] = {}


class _WorkerSession(Session[None]):
    """With no run planned, it only finds out whether the tasks could be run here."""

    def __init__(
        self, payload: Payload, tasks: Sequence[Task], planned: PlannedRun | None, changes: bytes
    ) -> None:
        super().__init__()
        self._payload, self._tasks, self._order = payload, tasks, [planned] if planned else []
        self.result = WorkerResult(bool(payload.settings.transcripts or payload.settings.out), changes)
        worker = get_worker()
        if not payload.settings.insecure_cluster:  # it may have joined since the evaluation began
            stop_pages(worker)
        self._private = {worker.local_directory, *credential_files(worker.security)}

    def open(self) -> None:
        payload = self._payload
        candidate, settings, private = payload.candidate, payload.settings, set(self._private)
        agent, judge = agent_of(candidate.create_runtime), grader_of(settings.chosen_judge)
        if agent.is_program:
            candidate = evolve(candidate, create_runtime=agent.relocated(self._mirror(payload.agent_files)))  # type: ignore[arg-type]
        if judge.is_program:
            private.add(judges_folder := self._mirror(payload.judge_files))
            settings = evolve(settings, judge=judge.relocated(judges_folder))  # type: ignore[arg-type]
        resources = SharedResources(
            stack=self.stack,
            signal=self.tracker.signal,
            sandbox=settings.sandbox,
            known_hidden=payload.hidden.plus(private),
            keeper=self.result,
            environment={**os.environ, **payload.variables},
        )
        callbacks, prepare_tasks = assemble(candidate, self._tasks, settings, resources, self._record)
        self.result.in_force = resources.in_force
        prepare_tasks(self._tasks, True)
        listeners = (partial(_note_access, each) for each in self.result.accesses)
        self.stack.enter_context(watching(callbacks, Listeners(*listeners), self.tracker.under_way))
        self.tracker.load(Schedule(Plan(order=self._order)), [{}], [callbacks], settings)

    def _record(self, run: RunRecord) -> None:
        self.result.run = run
        self.tracker.record(0, run)

    def _mirror(self, files: Sequence[TaskFile]) -> str:
        """A folder that holds a program's files, each under its full path."""
        mirror = Scratch()
        self.stack.callback(mirror.close)
        write_files(str(mirror.root), files)
        return str(mirror.root)

    def finish(self) -> None:
        pass


def _note_access(accesses: dict[tuple[Access, str], None], access: Access, name: str) -> None:
    accesses[access, name] = None


def run_on_worker(key: str, packed: bytes, work: bytes) -> WorkerResult:
    """Failures come back as values, so that Dask neither logs them nor retries."""
    payload: Payload = pickle.loads(packed)
    session = _WorkerSession(payload, *pickle.loads(work))
    session.follow(_signals.setdefault(key, CancelSignal()))
    try:
        payload.conduct(session)
    except EvaluationError as error:
        session.result.error = SentError.of(error)
    finally:
        _signals.pop(key, None)
    return session.result


def stop_on_worker(key: str) -> bool:
    """Cancel a run, and say whether this worker had started it."""
    fresh = CancelSignal()
    signal = _signals.setdefault(key, fresh)
    signal.cancel()
    return signal is not fresh
