"""Handing each run to a Dask worker. The local shell still bounds the concurrency, and keeps the journal."""

import os
import pickle
from collections.abc import Sequence
from contextlib import suppress
from secrets import token_hex
from threading import Event

from attrs import evolve
from distributed import Future

from heldout.agents.base import agent_of
from heldout.candidates import AnyCandidate
from heldout.cluster.connection import credential_files, require_private
from heldout.cluster.payload import Payload, WorkerResult, files_of, pack
from heldout.cluster.worker import run_on_worker, stop_on_worker
from heldout.grading.base import grader_of
from heldout.programs.resources import SharedResources
from heldout.session.session import Conduct
from heldout_core.errors import ErrorCode, EvaluationError, unwrap
from heldout_core.lifecycle.calls import PlannedRun
from heldout_core.lifecycle.settings import Settings
from heldout_core.messages import Signal
from heldout_core.programs.rewards import host_variables
from heldout_core.programs.visibility import named_variables
from heldout_core.reports.records import RunRecord
from heldout_core.suites.task import Task


class Dispatcher:
    def __init__(
        self,
        conduct: Conduct,
        candidate: AnyCandidate,
        tasks: Sequence[Task],
        settings: Settings,
        resources: SharedResources,
    ) -> None:
        self._client = require_private(settings.cluster, settings.insecure_cluster)
        self._keeper, self._resources = resources.keeper, resources
        resources.known_hidden = resources.known_hidden.plus(credential_files(self._client.security))
        steps = {step for task in tasks for step in (task.setup, task.check) if step}
        variables = unwrap(named_variables([name for step in steps for name in step.env], os.environ))
        variables |= host_variables(tasks, os.environ)
        agent, judge = agent_of(candidate.create_runtime), grader_of(settings.chosen_judge)
        variables |= agent.variables() | judge.variables()
        payload = Payload(
            conduct=conduct,
            candidate=candidate,
            settings=evolve(settings, concurrency=1, signal=None, on_run=None, cluster=None),
            agent_files=files_of(agent, resources),
            judge_files=files_of(judge, resources),
            hidden=resources.known_hidden,
            variables=variables,
        )
        # A task rather than scattered data, so that Dask can make it again when its worker is lost.
        self._payload = self._client.submit(bytes, pack(payload), key=f"heldout-payload-{token_hex(8)}")
        resources.stack.callback(self._payload.release)
        one_of_each_kind = {(task.setup, task.check, task.container, task.steps): task for task in tasks}
        self._send(list(one_of_each_kind.values()), None, resources.signal)

    def run(self, planned: PlannedRun, signal: Signal) -> RunRecord | None:
        return self._send([planned.task], planned, signal)

    def _send(self, tasks: Sequence[Task], planned: PlannedRun | None, signal: Signal) -> RunRecord | None:
        changes = self._keeper.changes(planned.run_id) if planned and planned.answer else b""
        key, work = f"heldout-run-{token_hex(8)}", pickle.dumps((tasks, planned, changes))
        try:
            result = self._await(
                self._client.submit(run_on_worker, key, self._payload, work, key=key), signal
            )
        except Exception as error:
            if signal.cancelled:
                return None
            message = (
                f"the cluster failed with {type(error).__name__}; look at its scheduler's and workers' logs"
            )
            raise EvaluationError(ErrorCode.CLUSTER_FAILED, message, [error]) from error
        if result is None:
            return None
        for listener, accesses in zip(self._resources.listeners or (), result.accesses, strict=False):
            if listener:
                for access, name in accesses:
                    listener(access, name)
        result.hand_over(self._keeper)
        if planned is None:
            self._resources.in_force = result.in_force
        if result.error and not (signal.cancelled and result.error.code is ErrorCode.CANCELLED):
            raise result.error.received()
        return result.run

    def _await(self, future: "Future[WorkerResult]", signal: Signal) -> WorkerResult | None:
        woken = Event()
        future.add_done_callback(lambda _: woken.set())
        withdraw = signal.on_cancel(woken.set)
        try:
            woken.wait()
            if not future.done():
                started = self._client.run(stop_on_worker, future.key, on_error="ignore")
                if not any(started.values()) and not future.done():
                    return None
            return future.result()
        finally:
            withdraw()
            with suppress(Exception):
                future.release()
