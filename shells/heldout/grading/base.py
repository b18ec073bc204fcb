"""What an evaluation needs to know of a grader, whatever its kind."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import ClassVar

from heldout.fingerprints.fingerprint import Fingerprint
from heldout.parts import FingerprintContext, Part, fingerprint_of_code
from heldout.programs.resources import SharedResources
from heldout_core.digests import digest
from heldout_core.errors import unwrap
from heldout_core.judges.base import BuiltinJudge, check_judge_suits
from heldout_core.messages import Signal
from heldout_core.reports.comparison import USERS_JUDGE
from heldout_core.suites.task import Task


class Grader(Part):
    """`prepare` returns the function that grades a run. The defaults suit a judge that reads only the reply."""

    owner = "judge"
    reads_files: ClassVar[bool] = (
        False  # as a judge of the user's may, which is also given each task's metadata
    )
    ignores_rubrics: ClassVar[bool] = False

    @property
    def item_for_item(self) -> bool:
        """Whether it compares each item of an answer with an expected one."""
        return False

    def try_task(self, task: Task, proves: bool, signal: Signal) -> None:
        """An environment's own grader refuses here, before a task's first run, a task that cannot be graded.

        With `proves`, the task's reference solution must pass too.
        """

    def digest(self, own: Fingerprint) -> str:
        """What a report says of its judge. The parts of a judge of the user's are listed apart, as runs show them."""
        return USERS_JUDGE if self.reads_files else digest(sorted(own.parts.values()))

    def code_paths(self, own: Fingerprint) -> Collection[str]:
        """The files of its code, which agents must not read."""
        return own.sources


class _BuiltinGrader(Grader):
    """One of the core's judges, which cannot be graders themselves since the core knows no shell."""

    ignores_rubrics = True

    def __init__(self, judge: BuiltinJudge[object]) -> None:
        self._judge = judge

    @property
    def item_for_item(self) -> bool:
        return self._judge.item_for_item

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:
        unwrap(check_judge_suits(self._judge, tasks))

    def digest(self, own: Fingerprint) -> str:
        return digest([f"={self._judge!r}"])

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[..., object]:
        return self._judge


class _UsersGrader(Grader):
    """A function that the user wrote. It is given each rubric, and may apply it."""

    reads_files = True

    def __init__(self, judge: Callable[..., object]) -> None:
        self._judge = judge

    def fingerprint(self, context: FingerprintContext) -> Fingerprint:
        return fingerprint_of_code(self.owner, self._judge, context)

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[..., object]:
        return self._judge


def grader_of(judge: Callable[..., object]) -> Grader:
    """The `judge` option is a grader of ours, one of the core's judges, or a function of the user's."""
    if isinstance(judge, Grader):
        return judge
    return _BuiltinGrader(judge) if isinstance(judge, BuiltinJudge) else _UsersGrader(judge)


def unused_rubrics(judge: Callable[..., object], tasks: Sequence[Task]) -> Iterator[str]:
    if grader_of(judge).ignores_rubrics and (count := sum(task.rubric is not None for task in tasks)):
        yield f"The rubrics of {count:,} of {len(tasks):,} tasks are not carried out without --judge rubric:MODEL."
