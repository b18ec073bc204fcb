"""An agent that gives each task's known answer, to find out whether the task judges it rightly."""

from collections.abc import Callable, Mapping, Sequence

from attrs import frozen

from heldout.agents.base import Agent
from heldout.programs.resources import SharedResources
from heldout.workspaces.task_files import write_files
from heldout_core.messages import Completed, Failed, RunRequest, RuntimeContext
from heldout_core.suites.task import Task, TaskFile

Answer = tuple[Completed | Failed, Sequence[TaskFile]]


@frozen
class _Runtime:
    answer: Completed | Failed
    files: Sequence[TaskFile]
    workspace: str

    def run(self, request: RunRequest) -> Completed | Failed:
        write_files(self.workspace, self.files)
        return self.answer

    def dispose(self) -> None:
        pass


@frozen
class KnownAnswers(Agent):
    """It writes files but reads none, so its workspace need not keep its path."""

    can_do_steps = True
    by_task: Mapping[str, Answer]

    def __call__(self, context: RuntimeContext) -> _Runtime:
        return _Runtime(*self.by_task[context.task_id], str(context.workspace_path))

    def gives_solution(self, task_id: str) -> bool:
        _, files = self.by_task[task_id]
        return bool(files)

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[..., object]:
        return self
