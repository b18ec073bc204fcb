"""An agent that gives each task's known answer, to find out whether the task judges it rightly."""

from collections.abc import Callable, Mapping, Sequence

from attrs import frozen

from heldout.programs.base import Component, SharedResources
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
class KnownAnswers(Component):
    """As a component it is known not to read its workspace, which then need not be copied for it."""

    can_do_steps = True
    by_task: Mapping[str, Answer]

    def __call__(self, context: RuntimeContext) -> _Runtime:
        return _Runtime(*self.by_task[context.task_id], str(context.workspace_path))

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[..., object]:
        return self
