"""Runs of Harbor's tasks. The workspace is a container, and the agent is taken through the task's steps in it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, cast

from heldout.environments.base import (
    CreateRuntime,
    CreateWorkspace,
    Demands,
    Environment,
    FillWorkspace,
    Snapshot,
    checked_scratch,
)
from heldout.environments.harbor.changes import NotKept, find_changes, restore_changes, shown_changes
from heldout.environments.harbor.run import HarborRun, Output
from heldout.programs.machine import containers_of
from heldout.programs.resources import SharedResources, preparing
from heldout.protocols import Runtime
from heldout.workspaces.scratch import Folder
from heldout_core.call_traits import NonBlockingCall, StoppableCall
from heldout_core.errors import ErrorCode, invalid_options
from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.lifecycle.calls import PlannedRun
from heldout_core.lifecycle.steps import why_not_kept
from heldout_core.messages import RunRequest, RuntimeContext, WorkspaceContext
from heldout_core.programs.rewards import host_variables, task_variables, variable_entries
from heldout_core.rendering.diffs import diff_text
from heldout_core.suites.task import Container, Task, TaskStep


class _Runtime(NamedTuple):
    run: Callable[[RunRequest], Output]
    dispose: Callable[[], object]


def _container_of(task: Task) -> Container:
    return cast(Container, task.container)  # every Harbor task has one


class HarborContainers(Environment):
    def __init__(self, demands: Demands, resources: SharedResources) -> None:
        if not demands.agent.can_do_steps or demands.settings.workspace_factory:
            raise invalid_options(
                "a Harbor task is done inside its container, so it takes a program and no workspace_factory; "
                "give the agent's command"
            )
        super().__init__(demands, resources)
        self._scratch, self._containers = checked_scratch(resources), containers_of(resources)
        self.runs: dict[str, HarborRun] = {}  # those under way
        for task in demands.tasks:
            with preparing(f"task {task.id}", ErrorCode.INVALID_OPTIONS):
                task_variables(variable_entries(task), resources.environment)
        if passed := sorted(host_variables(demands.tasks, resources.environment)):
            resources.tell(
                f"Note: the tasks ask for these variables, and are given them: {', '.join(passed)}"
            )

    def new_run(self, task: Task, name: str) -> HarborRun:
        return HarborRun(task, _container_of(task), self.resources, name)

    def description(self, task: Task) -> list[str]:
        """What the result of a task's run depends on here: its image, with the agent's installation and limits."""
        if agent := self._containers.agents.get(_container_of(task)):
            return [agent.image.id, *agent.limits]
        return [self._containers.image(_container_of(task)).id]

    @property
    def create_workspace(self) -> CreateWorkspace:
        return NonBlockingCall(self._create)

    def _create(self, context: WorkspaceContext) -> Folder:
        folder = self._scratch.folder()
        self.runs[context.run_id] = self.new_run(self.tasks[context.task_id], context.run_id)

        def cleanup() -> None:
            self._containers.lasting.pop(str(folder.path), None)
            folder.cleanup()
            self.runs.pop(context.run_id).close()

        return Folder(folder.path, StoppableCall(cleanup))

    @property
    def fill_workspace(self) -> FillWorkspace:
        return StoppableCall(self._start)

    def _start(self, context: WorkspaceContext, workspace: Path) -> None:
        run = self.runs[context.run_id]
        run.begin(context.signal)
        self._containers.lasting[str(workspace)] = run.container

    def run_timeout(self, agents_timeout: float | None) -> None:
        """Each step has a timeout of its own, so the run as a whole has none."""

    def _step_timeout(self, step: TaskStep) -> float | None:
        """The user's own choice beats the task's. The agent's default is for a task that has none."""
        return self.demands.settings.timeout or step.timeout or self.demands.agent.default_timeout

    def runtimes(self, create_runtime: CreateRuntime) -> CreateRuntime:
        return NonBlockingCall(self._runtime, create_runtime)

    def _runtime(self, create_runtime: CreateRuntime, context: RuntimeContext) -> _Runtime:
        run, solves = self.runs[context.run_id], self.demands.agent.gives_solution(context.task_id)
        if solves is not None:
            known = StoppableCall(lambda request: run.known_attempt(solves, request.signal))
            return _Runtime(known, NonBlockingCall(lambda: None))
        agent = cast(Runtime, create_runtime(context))

        def attempt(request: RunRequest) -> Output:
            return run.attempt(
                lambda step: agent.run(RunRequest(step.instruction, request.signal)),
                self._step_timeout,
                request.signal,
            )

        return _Runtime(StoppableCall(attempt), agent.dispose)

    def snapshot(self, planned: PlannedRun, workspace: Path) -> Snapshot:
        container = self.runs[planned.run_id].container
        agent = self._containers.agents.get(_container_of(planned.task))
        why = why_not_kept(planned.task.steps, container.has_services)
        try:
            changes = find_changes(container, agent.mounted if agent else ())
        except NotKept as refusal:
            return Snapshot(why_not_kept=why or str(refusal))
        diff = diff_text((), shown_changes(changes, container.workdir))
        return Snapshot(b"" if why else changes.packed(), diff, why_not_kept=why)

    def restore(self, planned: PlannedRun, workspace: Path, changes: FileChanges) -> None:
        restore_changes(self.runs[planned.run_id].container, changes)
