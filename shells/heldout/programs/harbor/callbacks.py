"""Harbor's tasks as the callbacks of the ordinary lifecycle: the workspace is a container, and the check a verifier."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple, cast

from attrs import evolve

from heldout.programs.base import SharedResources, each_at_once, preparing
from heldout.programs.harbor.changes import NotKept, find_changes, restore_changes, shown_changes
from heldout.programs.harbor.run import HarborRun, Output
from heldout.programs.known_answers import KnownAnswers
from heldout.programs.machine import containers_of
from heldout.protocols import Runtime
from heldout.storage.attempts import kept_changes
from heldout.storage.cache import Record
from heldout.workspaces.scratch import Folder
from heldout_core.call_traits import NonBlockingCall, StoppableCall
from heldout_core.errors import ErrorCode, Refusal
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.calls import PlannedRun, RunCallbacks
from heldout_core.messages import (
    Failed,
    JudgeInput,
    Judgement,
    Reply,
    RunRequest,
    RuntimeContext,
    Signal,
    WorkspaceContext,
)
from heldout_core.programs.rewards import host_variables, task_variables, variable_entries, why_unsound
from heldout_core.programs.soundness import how_to_mend, proof_key, proof_name
from heldout_core.rendering.diffs import diff_text
from heldout_core.reports.results_folder import DEFAULT_TIMEOUT
from heldout_core.suites.task import Container, Task, TaskStep


class _Runtime(NamedTuple):
    run: Callable[[RunRequest], Output]
    dispose: Callable[[], object]


class HarborRuns:
    """`timeout` is the user's own choice, which beats a task's. The agent's default is for a task that has none."""

    def __init__(
        self,
        callbacks: RunCallbacks,
        tasks: Sequence[Task],
        resources: SharedResources,
        timeout: float | None,
    ) -> None:
        self._callbacks, self._resources, self._timeout = callbacks, resources, timeout
        self._tasks, self._containers = {task.id: task for task in tasks}, containers_of(resources)
        self._runs: dict[str, HarborRun] = {}
        for task in tasks:
            with preparing(f"task {task.id}", ErrorCode.INVALID_OPTIONS):
                task_variables(variable_entries(task), resources.environment)
        if passed := sorted(host_variables(tasks, resources.environment)):
            resources.tell(
                f"Note: the tasks ask for these variables, and are given them: {', '.join(passed)}"
            )

    def callbacks(self, keeps: bool) -> RunCallbacks:
        """Each step has a timeout of its own, so the run as a whole has none."""
        return evolve(
            self._callbacks,
            create_workspace=NonBlockingCall(self._workspace),
            prepare_workspace=StoppableCall(self._begin),
            create_runtime=NonBlockingCall(self._runtime),
            check=StoppableCall(self._grade),
            keep=StoppableCall(self._keep) if keeps else None,
            restore=StoppableCall(self._restore),
            timeout=None,
        )

    def _new_run(self, task: Task, name: str) -> HarborRun:
        return HarborRun(task, cast(Container, task.container), self._resources, name)

    def _workspace(self, context: WorkspaceContext) -> Folder:
        folder = self._resources.scratch.folder()
        self._runs[context.run_id] = self._new_run(self._tasks[context.task_id], context.run_id)

        def cleanup() -> None:
            self._containers.lasting.pop(str(folder.path), None)
            folder.cleanup()
            self._runs.pop(context.run_id).close()

        return Folder(folder.path, StoppableCall(cleanup))

    def _begin(self, context: WorkspaceContext, path: Path) -> None:
        (run := self._runs[context.run_id]).begin(context.signal)
        self._containers.lasting[str(path)] = run.container

    def _timeout_of(self, step: TaskStep) -> float | None:
        return self._timeout or step.timeout or self._callbacks.timeout

    def _runtime(self, context: RuntimeContext) -> _Runtime:
        run, factory = self._runs[context.run_id], self._callbacks.create_runtime
        if isinstance(factory, KnownAnswers):
            solves = bool(factory.by_task[context.task_id][1])
            return _Runtime(
                StoppableCall(lambda request: self._known(run, solves, request.signal)), NonBlockingCall(bool)
            )
        agent = cast(Runtime, factory(context))

        def attempt(request: RunRequest) -> Output:
            return run.attempt(
                lambda step: agent.run(RunRequest(step.instruction, request.signal)),
                self._timeout_of,
                request.signal,
            )

        return _Runtime(StoppableCall(attempt), agent.dispose)

    def _known(self, run: HarborRun, solves: bool, signal: Signal) -> Output:
        return run.attempt(
            lambda step: run.solve(step, signal) if solves else Reply(()),
            lambda step: step.timeout or DEFAULT_TIMEOUT,
            signal,
        )

    def _grade(self, case: JudgeInput) -> Judgement | Failed:
        return self._runs[case.run_id].grade(case.signal)

    def _keep(self, planned: PlannedRun, attempt: Attempt, _: Path) -> None:
        container, keeper, packed = self._runs[planned.run_id].container, self._resources.keeper, b""
        agent = self._containers.agents.get(cast(Container, planned.task.container))
        why = (
            "worked in several steps, each of which was verified in turn"
            if len(planned.task.steps) > 1
            else None
        )
        why = "left a service running" if container.has_services else why
        try:
            changes = find_changes(container, agent.mounted if agent else ())
            diff = diff_text((), shown_changes(changes, container.workdir))
            keeper.keep(planned.run_id, "diff.txt", diff.encode(errors="replace"))
            packed = b"" if why else changes.packed()
        except NotKept as refusal:
            why = why or str(refusal)
        keeper.keep_attempt(
            planned.run_id, evolve(attempt, changes_bytes=len(packed), why_not_kept=why), packed
        )

    def _restore(self, planned: PlannedRun, _: Path) -> None:
        restore_changes(self._runs[planned.run_id].container, kept_changes(self._resources.keeper, planned))

    def prove(self, tasks: Sequence[Task], proves: bool) -> None:
        each_at_once(self._prove, tasks if proves else (), self._resources)

    def _prove(self, task: Task, signal: Signal) -> None:
        def prove(_: Path) -> Record:
            self._resources.tell(
                f"Proving {task.id}" if task.solution_files else f"Trying the verifier of {task.id}"
            )
            with closing(self._new_run(task, proof_name(task.id))) as run:
                run.begin(signal)
                output = self._known(run, bool(task.solution_files), signal)
                graded = output if isinstance(output, Failed) else run.grade(signal)
                if why := why_unsound(task, graded):
                    run.note(b"", explains_error=True)
                    raise Refusal(f"{why}; {how_to_mend(task.id)}")
            return {}

        container = cast(Container, task.container)
        agent = self._containers.agents.get(container)
        setting = [agent.image.id, *agent.limits] if agent else [self._containers.image(container).id]
        with preparing(f"the verifier of task {task.id}", ErrorCode.JUDGE_FAILED):
            self._resources.cache.entry(proof_key(task, setting), prove, signal)
