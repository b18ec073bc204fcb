"""Trying a task's check on its reference solution and on doing nothing. The cache remembers what came of each."""

from collections.abc import Sequence
from pathlib import Path
from typing import cast

from attrs import asdict, evolve

from heldout.environments.setups import Setups
from heldout.grading.checks import Checked, Checks
from heldout.programs.resources import SharedResources
from heldout.storage.cache import Record
from heldout.workspaces.outputs import Outputs
from heldout.workspaces.task_files import write_files
from heldout_core.errors import Refusal
from heldout_core.messages import Signal
from heldout_core.programs.checks import PROOFS_BY_TESTS, CheckRun, why_check_failed
from heldout_core.programs.credit import IdleResult, idle_check, idle_result, passed_names
from heldout_core.programs.diagnosis import foreign_lacks
from heldout_core.programs.soundness import Trial, how_to_mend, proof_key, proof_name
from heldout_core.programs.unknown_tests import unknown_tests, unknown_tests_message
from heldout_core.suites.task import Check, Task, TaskFile

_LONGEST_START = 20  # seconds; what is missing shows at once, and a stub may never return


def _proving_trial(task: Task) -> Trial:
    return Trial.SOLUTION if task.solution_files else Trial.NOTHING


class Proofs:
    def __init__(self, resources: SharedResources, setups: Setups, checks: Checks) -> None:
        self._resources, self._setups, self._checks = resources, setups, checks
        self._keys: dict[tuple[str, Trial], str] = {}

    def is_proved(self, task: Task, check: Check) -> bool:
        return self._resources.cache.record(self._key(task, check, _proving_trial(task))) is not None

    def prove(self, task: Task, check: Check, signal: Signal) -> None:
        """A reference solution must pass. Without one, doing nothing must at least get the tests started."""

        def tell_and_try(_: Path) -> Record:
            self._resources.tell(
                f"Proving {task.id}" if task.solution_files else f"Trying the check of {task.id}"
            )
            return self._try(task, check, _proving_trial(task), signal)

        self._resources.cache.entry(self._key(task, check, _proving_trial(task)), tell_and_try, signal)

    def idle_result(self, task: Task, check: Check, signal: Signal) -> IdleResult:
        """For a task with a solution, it is first tried when some run's score depends on it."""
        _, record = self._resources.cache.entry(
            self._key(task, check, Trial.NOTHING),
            lambda _: self._try(task, check, Trial.NOTHING, signal),
            signal,
        )
        return IdleResult(**record)  # type: ignore[arg-type]

    def solved_tests(self, task: Task, check: Check) -> Sequence[str]:
        """Those that the reference solution passed, if it was proved."""
        record = self._resources.cache.record(self._key(task, check, Trial.SOLUTION))
        return cast(list[str], record["passed"]) if record else ()

    def require_not_at_fault(self, task: Task, check: Check, run: CheckRun, signal: Signal) -> None:
        """For a check that failed, before the agent is blamed."""
        if foreign_lacks(task, check, run):  # the machine may have changed since the task was proved
            self._try(task, check if task.solution_files else _briefly(check), _proving_trial(task), signal)
        if run.unreported and not task.solution_files:
            never_seen = set(self.idle_result(task, check, signal).unreported)
            if unknown := unknown_tests(task, check, run, never_seen):
                raise Refusal(unknown_tests_message(check, unknown))

    def _key(self, task: Task, check: Check, trial: Trial) -> str:
        if (task.id, trial) not in self._keys:
            self._keys[task.id, trial] = proof_key(task, [trial, *self._setups.environment_of(task, check)])
        return self._keys[task.id, trial]

    def _try(self, task: Task, check: Check, trial: Trial, signal: Signal) -> Record:
        if trial is Trial.SOLUTION:
            return {"passed": passed_names(self._try_solution(task, check, signal))}
        return asdict(idle_result(self._try_nothing(task, check, signal)))

    def _try_solution(self, task: Task, check: Check, signal: Signal) -> CheckRun:
        checked = self._run(task, check, task.solution_files, signal)
        if (run := checked.run) is None:
            why = "its outputs are too large"
        elif (failure := why_check_failed(check, run)) is None:
            return run
        elif lacks := foreign_lacks(task, check, run):
            why = str(lacks[0])
        else:
            why = failure
        self._keep(task, check, checked)
        raise Refusal(f"its reference solution fails, since {why}; {how_to_mend(task.id)}")

    def _try_nothing(self, task: Task, check: Check, signal: Signal) -> CheckRun:
        own = idle_check(check) if check.proof in PROOFS_BY_TESTS else _briefly(check)
        checked = self._run(task, own, (), signal)
        run = cast(CheckRun, checked.run)  # no outputs cannot be too large
        if task.solution_files or not why_check_failed(check, run):
            return run
        if lacks := foreign_lacks(task, check, run):
            why = f"its tests cannot start, since {lacks[0]}; {how_to_mend(task.id)}"
        elif unknown := unknown_tests(task, check, run, set(run.unreported)):
            why = unknown_tests_message(check, unknown)
        else:
            return run
        self._keep(task, check, checked)
        raise Refusal(why)

    def _run(self, task: Task, check: Check, files: Sequence[TaskFile], signal: Signal) -> Checked:
        folder = self._resources.scratch.folder()
        try:
            write_files(str(folder.path), files)
            checked = self._checks.run(task, check, Outputs(str(folder.path), is_whole=False), signal)
        finally:
            folder.cleanup()
        if signal.cancelled:
            raise Refusal("it was cancelled")
        return checked

    def _keep(self, task: Task, check: Check, checked: Checked) -> None:
        self._checks.keep(proof_name(task.id), check, checked, explains_error=True)


def _briefly(check: Check) -> Check:
    """For finding out no more than whether its tests start."""
    return evolve(check, timeout=min(check.timeout, _LONGEST_START))
