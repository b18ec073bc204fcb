"""The last verifier of a Harbor task as a grader."""

from collections.abc import Callable, Sequence
from contextlib import closing

from heldout.environments.harbor.environment import HarborContainers
from heldout.grading.base import Grader
from heldout.programs.resources import SharedResources, preparing
from heldout.storage.cache import Record
from heldout_core.call_traits import StoppableCall
from heldout_core.errors import ErrorCode, Refusal
from heldout_core.messages import Failed, JudgeInput, Judgement, Signal
from heldout_core.programs.rewards import why_unsound
from heldout_core.programs.soundness import how_to_mend, proof_key, proof_name
from heldout_core.suites.task import Task


class HarborVerifier(Grader):
    def __init__(self, environment: HarborContainers) -> None:
        self._environment, self._resources = environment, environment.resources

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[[JudgeInput], object]:
        return StoppableCall(self._grade)

    def _grade(self, case: JudgeInput) -> Judgement | Failed:
        return self._environment.runs[case.run_id].grade(case.signal)

    def try_task(self, task: Task, proves: bool, signal: Signal) -> None:
        if not proves:
            return
        key = proof_key(task, self._environment.description(task))
        with preparing(f"the verifier of task {task.id}", ErrorCode.JUDGE_FAILED):
            self._resources.cache.entry(key, lambda _: self._prove(task, signal), signal)

    def _prove(self, task: Task, signal: Signal) -> Record:
        """A reference solution must earn a reward. Without one, doing nothing must at least be given one."""
        has_solution = bool(task.solution_files)
        self._resources.tell(f"Proving {task.id}" if has_solution else f"Trying the verifier of {task.id}")
        with closing(self._environment.new_run(task, proof_name(task.id))) as run:
            run.begin(signal)
            output = run.known_attempt(has_solution, signal)
            graded = output if isinstance(output, Failed) else run.grade(signal)
            if why := why_unsound(task, graded):
                run.note(b"", explains_error=True)
                raise Refusal(f"{why}; {how_to_mend(task.id)}")
        return {}
