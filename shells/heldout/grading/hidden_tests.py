"""A task's hidden tests as a grader. The agent is never blamed for a task that is broken."""

import os
from collections.abc import Callable, Sequence
from typing import cast

from attrs import evolve

from heldout.environments.task_folders import TaskFolders
from heldout.grading.base import Grader
from heldout.grading.checks import Checks
from heldout.grading.proofs import Proofs
from heldout.programs.resources import SharedResources, preparing
from heldout.workspaces.outputs import Outputs
from heldout_core.call_traits import StoppableCall
from heldout_core.errors import ErrorCode
from heldout_core.messages import JudgeInput, Judgement, Signal
from heldout_core.programs.checks import CheckRun, check_judgement, why_check_failed
from heldout_core.programs.credit import may_earn_credit, partial_credit
from heldout_core.suites.task import Check, Task


class HiddenTests(Grader):
    def __init__(self, environment: TaskFolders) -> None:
        self._environment, self._resources = environment, environment.resources
        self._checks = Checks(self._resources, environment)
        self._proofs = Proofs(self._resources, environment.setups, self._checks)

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[[JudgeInput], Judgement]:
        for task in tasks:
            with preparing(f"the check of task {task.id}", ErrorCode.JUDGE_FAILED):
                if task.check:
                    self._checks.require_startable(task, task.check)
        return StoppableCall(self._grade)

    def try_task(self, task: Task, proves: bool, signal: Signal) -> None:
        if (check := task.check) is None:
            return
        with preparing(f"the check of task {task.id}", ErrorCode.JUDGE_FAILED):
            if task.setup and not (proves and self._proofs.is_proved(task, check)):
                with self._checks.folders_for(task, signal) as folders:
                    self._checks.require_startable(task, check, folders)
            if proves:
                self._proofs.prove(task, check, signal)

    def _grade(self, case: JudgeInput) -> Judgement:
        task, folder = self._environment.tasks[case.task_id], os.path.abspath(case.workspace_path)
        check = cast(Check, task.check)
        self._environment.machine_lock.leave(case.run_id)
        outputs = Outputs(folder, is_whole=True, untouched=self._resources.copies.untouched(folder))
        checked = self._checks.run(task, check, outputs, case.signal)
        self._checks.keep(case.run_id, check, checked)
        if (run := checked.run) is None:
            return check_judgement(check, None)
        if why_check_failed(check, run) is None:
            judgement = check_judgement(check, run)
            # Tests that pass with nothing done are no credit for a wrong answer.
            is_answered = bool(task.expected_public_evidence.includes or task.rubric)
            return evolve(judgement, score=None) if checked.is_idle and is_answered else judgement
        self._proofs.require_not_at_fault(task, check, run, case.signal)
        credit = 0 if checked.is_idle else self._credit(task, check, run, case.signal)
        return check_judgement(check, run, credit)

    def _credit(self, task: Task, check: Check, run: CheckRun, signal: Signal) -> float:
        if not may_earn_credit(run):
            return 0
        idle = self._proofs.idle_result(task, check, signal)
        return partial_credit(check, run, idle, self._proofs.solved_tests(task, check))
