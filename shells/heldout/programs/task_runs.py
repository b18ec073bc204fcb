"""The part of each run that its task's files play: a filled workspace, a check, and no blame for a broken task."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from attrs import evolve

from heldout.programs.base import SharedResources, each_at_once, preparing
from heldout.programs.checks import Checks
from heldout.programs.proofs import Proofs
from heldout.programs.setups import Setups
from heldout.workspaces.outputs import Outputs
from heldout_core.errors import ErrorCode
from heldout_core.messages import JudgeInput, Judgement, Signal, WorkspaceContext
from heldout_core.programs.checks import CheckRun, check_judgement, why_check_failed
from heldout_core.programs.credit import may_earn_credit, partial_credit
from heldout_core.suites.task import Check, Task


class TaskRuns:
    """`is_ours` says that the agent is no runtime of the user's, which would read its workspace from this process."""

    def __init__(
        self, tasks: Sequence[Task], resources: SharedResources, *, is_ours: bool, judge_reads_files: bool
    ) -> None:
        self._tasks, self._resources = {task.id: task for task in tasks}, resources
        self._is_ours, self._judge_reads_files = is_ours, judge_reads_files
        self._setups = Setups(resources)
        self._checks = Checks(resources, self._setups)
        self._proofs = Proofs(resources, self._setups, self._checks)
        self._workspaces: dict[str, str] = {}  # of the runs under way
        for task in tasks:
            with preparing(f"the setup of task {task.id}", ErrorCode.WORKSPACE_FAILED):
                self._setups.require_startable(task)
            with preparing(f"the check of task {task.id}", ErrorCode.JUDGE_FAILED):
                if task.check:
                    self._checks.require_startable(task, task.check)
        checks = [task.check for task in tasks if task.check and not resources.container_of(task)]
        self._locks_the_machine = any(check.network for check in checks) or bool(
            checks and self._checks.shares_the_machine
        )
        # Made now, since workers must not each make their own.
        _ = resources.cache, self._checks.machine_lock, resources.copies

    def prepare(self, tasks: Sequence[Task], proves: bool) -> None:
        """Set the tasks up and prove them."""
        due = [own for task in tasks if (own := self._tasks[task.id]).has_files]
        each_at_once(lambda task, signal: self._prepare(task, proves, signal), due, self._resources)

    def _prepare(self, task: Task, proves: bool, signal: Signal) -> None:
        with preparing(f"task {task.id}", ErrorCode.WORKSPACE_FAILED):
            self._setups.layers(task, signal)
        if (check := task.check) is None:
            return
        with preparing(f"the check of task {task.id}", ErrorCode.JUDGE_FAILED):
            if task.setup and not (proves and self._proofs.is_proved(task, check)):
                with self._checks.folders_for(task, signal) as folders:
                    self._checks.require_startable(task, check, folders)
            if proves:
                self._proofs.prove(task, check, signal)

    def prepare_workspace(self, context: WorkspaceContext, workspace: Path) -> None:
        task, folder, resources = self._tasks[context.task_id], os.path.abspath(workspace), self._resources
        is_private = self._is_ours and not resources.has_users_workspaces
        keeps_path = not is_private or (self._judge_reads_files and task.setup is not None)
        self._workspaces[context.run_id] = folder
        resources.starts[folder] = self._setups.fill(
            task,
            folder,
            context.signal,
            keeps_path=keeps_path,
            users=None if self._judge_reads_files else "agents",
        )
        if self._locks_the_machine:
            self._checks.machine_lock.join(context.run_id, context.signal)

    def forget(self, run_id: str) -> None:
        """The run has ended."""
        self._resources.starts.pop(self._workspaces.pop(run_id, ""), None)
        if self._locks_the_machine:
            self._checks.machine_lock.leave(run_id)

    def check(self, case: JudgeInput) -> Judgement:
        task, folder = self._tasks[case.task_id], os.path.abspath(case.workspace_path)
        check = cast(Check, task.check)
        self._checks.machine_lock.leave(case.run_id)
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
