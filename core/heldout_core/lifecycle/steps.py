"""How a run goes through the steps of a Harbor task. Its rules:

- The agent's error in any step ends the run. A step that only ran out of time is verified all the same.
- Every step but the last is verified at once, since its rewards decide whether there is a next. The last is verified
  when the run is graded.
- A step that cannot start is the task's fault, and so an error, only if all earlier steps earned their full rewards.
  Otherwise it may need what the agent did not deliver, and the run ends as it does after a low reward.
"""

from collections.abc import Mapping, Sequence

from attrs import evolve, frozen

from heldout_core.lifecycle.outputs import added_metrics, as_unfinished
from heldout_core.messages import Completed, Failed, Reply, RunError
from heldout_core.metrics import NO_METRICS
from heldout_core.programs.rewards import Rewards, is_full, may_go_on
from heldout_core.suites.task import TaskStep

_NO_REPLY = Reply(())


@frozen
class StepProgress:
    steps: Sequence[TaskStep]
    earned: tuple[Rewards, ...] = ()  # by each step that was verified
    output: Completed | Failed = _NO_REPLY  # of the latest step
    spent: Mapping[str, float] = NO_METRICS  # in all steps
    is_over: bool = False  # the later steps are not reached, and no more is verified

    @property
    def step(self) -> TaskStep:
        return self.steps[len(self.earned)]

    @property
    def is_verified_at_once(self) -> bool:
        """Asked when the agent has done the step."""
        return not isinstance(self.output, Failed) and len(self.earned) < len(self.steps) - 1

    def after_agent(self, output: Completed | Failed) -> "StepProgress":
        if isinstance(output, Failed):
            output = as_unfinished(output.error_code, output.public_metrics) or output
        return evolve(self, output=output, spent=added_metrics(self.spent, output.public_metrics))

    def after_verifier(self, rewards: Rewards) -> "StepProgress":
        return evolve(self, earned=(*self.earned, rewards), is_over=not may_go_on(self.step, rewards))

    def after_fault(self, code: RunError) -> "StepProgress":
        if code is RunError.STEP_NOT_READY and not is_full(self.earned):
            return evolve(self, is_over=True)
        return evolve(self, output=Failed(code))

    def answer(self, cancelled: bool) -> Completed | Failed:
        """What the runtime gives the lifecycle for all the steps together."""
        if cancelled:
            return Failed(RunError.TASK_FAILED, self.spent)
        return evolve(self.output, public_metrics=self.spent)


def why_not_kept(steps: Sequence[TaskStep], has_services: bool) -> str | None:
    """What the agent did that no files can stand for. The text follows "the agent"."""
    if has_services:
        return "left a service running"
    return "worked in several steps, each of which was verified in turn" if len(steps) > 1 else None
