"""What an evaluation needs of the place where its runs happen, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from heldout.agents.base import Agent
from heldout.programs.resources import SharedResources, preparing
from heldout.workspaces.scratch import Scratch
from heldout_core.errors import ErrorCode
from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.lifecycle.calls import PlannedRun
from heldout_core.lifecycle.settings import Settings
from heldout_core.messages import RuntimeContext, Signal, WorkspaceContext
from heldout_core.suites.task import Task

CreateWorkspace = Callable[[WorkspaceContext], object]
FillWorkspace = Callable[[WorkspaceContext, Path], object]
CreateRuntime = Callable[[RuntimeContext], object]


class Demands(NamedTuple):
    """What one candidate's runs ask of their environment."""

    agent: Agent
    tasks: Sequence[Task]
    settings: Settings
    judge_reads_files: bool


class Snapshot(NamedTuple):
    """What an agent did to its files. `kept_outputs` and `why_not_kept` are as in an `Attempt`."""

    packed: bytes = b""
    diff: str | None = None  # for a reader
    kept_outputs: tuple[str, ...] | None = None
    why_not_kept: str | None = None


class Environment(ABC):
    """One serves all the runs of a candidate. Making it prepares the machine, and refuses what cannot work there.

    The functions that the lifecycle calls are properties, because each carries one of the `call_traits`.
    """

    def __init__(self, demands: Demands, resources: SharedResources) -> None:
        self.demands, self.resources = demands, resources
        self.tasks = {task.id: task for task in demands.tasks}
        _prepare_machine(demands, resources)

    @property
    @abstractmethod
    def create_workspace(self) -> CreateWorkspace:
        """It gives each run an empty place of its own, with a `path` and a `cleanup`."""

    @property
    def fill_workspace(self) -> FillWorkspace | None:
        return None

    def set_up(self, task: Task, signal: Signal) -> None:  # noqa: B027
        """Make what all the runs of a task with files start from, before the first of them."""

    def runtimes(self, create_runtime: CreateRuntime) -> CreateRuntime:
        """The agent's runtimes, as they work here."""
        return create_runtime

    def run_timeout(self, agents_timeout: float | None) -> float | None:
        return agents_timeout

    @abstractmethod
    def snapshot(self, planned: PlannedRun, workspace: Path) -> Snapshot:
        """Taken once the agent has answered, and before any grader has looked."""

    @abstractmethod
    def restore(self, planned: PlannedRun, workspace: Path, changes: FileChanges) -> None:
        """Do to a freshly filled workspace what a snapshot says that the agent did."""

    def forget(self, run_id: str) -> None:  # noqa: B027
        """The run has been cleaned up."""


def checked_scratch(resources: SharedResources) -> Scratch:
    with preparing("the temporary folder", ErrorCode.WORKSPACE_FAILED):
        return resources.scratch


def _prepare_machine(demands: Demands, resources: SharedResources) -> None:
    """Choose where the runs' folders go, and make the images that they need."""
    agent, tasks, settings, _ = demands
    resources.concurrency, resources.image = settings.concurrency, settings.image
    resources.has_users_workspaces = settings.workspace_factory is not None
    with_processes = [task for task in tasks if agent.is_program or task.has_files]
    if not with_processes:
        return
    from heldout.programs.machine import containers_of, keep_out_of_tmp  # noqa: PLC0415 - heavy

    if any(task.check and not resources.container_of(task) for task in with_processes):
        keep_out_of_tmp(resources)
    if contained := list(filter(resources.container_of, with_processes)):
        with preparing(f"task {contained[0].id}", ErrorCode.WORKSPACE_FAILED):
            containers_of(resources).build(contained)
