"""The part of each run that its task's files play: a filled workspace, a check, and no blame for a broken task."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from attrs import evolve

from heldout.programs.base import SharedResources, each_at_once, preparing
from heldout.programs.checks import Checked, Checks
from heldout.programs.machine import copies_of
from heldout.programs.setups import Setups
from heldout.storage.cache import Record
from heldout.storage.outputs import Outputs
from heldout.storage.task_files import write_files
from heldout_core.errors import ErrorCode, Refusal
from heldout_core.messages import JudgeInput, Judgement, Signal, WorkspaceContext
from heldout_core.programs.checks import check_judgement, failed_tests, why_check_failed
from heldout_core.programs.diagnosis import foreign_lacks
from heldout_core.programs.soundness import how_to_mend, proof_key, proof_name
from heldout_core.suites.task import Check, Task

_LONGEST_IDLE_TRIAL = 20  # seconds; what is missing shows at once, and a stub may never return
_MOST_NOTES = 20


class TaskRuns:
    """`is_ours` says that the agent is no runtime of the user's, which would read its workspace from this process."""

    def __init__(
        self, tasks: Sequence[Task], resources: SharedResources, *, is_ours: bool, judge_reads_files: bool
    ) -> None:
        self._tasks, self._resources = {task.id: task for task in tasks}, resources
        self._is_ours, self._judge_reads_files = is_ours, judge_reads_files
        self._setups = Setups(resources)
        self._checks = Checks(resources, self._setups)
        self._workspaces: dict[str, str] = {}  # of the runs under way
        for task in tasks:
            with preparing(f"the setup of task {task.id}", ErrorCode.WORKSPACE_FAILED):
                self._setups.require_startable(task)
            with preparing(f"the check of task {task.id}", ErrorCode.JUDGE_FAILED):
                if task.check:
                    self._checks.require_startable(task, task.check)
        checks = [task.check for task in tasks if task.check and not resources.container_of(task)]
        self._takes_turns = any(check.network for check in checks) or bool(
            checks and self._checks.shares_the_machine
        )
        # Made now, since workers must not each make their own.
        _ = resources.cache, self._checks.turns, copies_of(resources)

    def prepare(self, tasks: Sequence[Task], proves: bool) -> None:
        """Set the tasks up and prove them."""
        due = [own for task in tasks if (own := self._tasks[task.id]).has_files]
        each_at_once(lambda task, signal: self._prepare(task, proves, signal), due, self._resources)

    def _prepare(self, task: Task, proves: bool, signal: Signal) -> None:
        with preparing(f"task {task.id}", ErrorCode.WORKSPACE_FAILED):
            self._setups.layers(task, signal)
        if (check := task.check) is None:
            return

        def prove(_: Path) -> Record:
            self._resources.tell(
                f"Proving {task.id}" if task.solution_files else f"Trying the check of {task.id}"
            )
            self._require_sound(task, check, signal)
            return {}

        with preparing(f"the check of task {task.id}", ErrorCode.JUDGE_FAILED):
            key = proof_key(task, self._setups.environment_of(task, check))
            if task.setup and not (proves and self._resources.cache.record(key) is not None):
                with self._checks.folders_for(task, signal) as folders:
                    self._checks.require_startable(task, check, folders)
            if proves:
                self._resources.cache.entry(key, prove, signal)

    def _require_sound(self, task: Task, check: Check, signal: Signal) -> None:
        """A reference solution must pass. Without one, doing nothing must at least get the tests started."""
        folder = self._resources.scratch.folder()
        try:
            write_files(str(folder.path), task.solution_files)
            own = (
                check
                if task.solution_files
                else evolve(check, timeout=min(check.timeout, _LONGEST_IDLE_TRIAL))
            )
            checked = self._checks.run(task, own, Outputs(str(folder.path), is_whole=False), signal)
        finally:
            folder.cleanup()
        if signal.cancelled:
            raise Refusal("it was cancelled")
        why = why_check_failed(check, checked.run) if checked.run else "its outputs are too large"
        lacks = foreign_lacks(task, check, checked.run) if why and checked.run else []
        if why and (lacks or task.solution_files):
            self._keep(proof_name(task.id), check, checked, explains_error=True)
            what = "its reference solution fails" if task.solution_files else "its tests cannot start"
            raise Refusal(f"{what}, since {lacks[0] if lacks else why}; {how_to_mend(task.id)}")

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
        if self._takes_turns:
            self._checks.turns.join(context.run_id, context.signal)

    def forget(self, run_id: str) -> None:
        """The run has ended."""
        self._resources.starts.pop(self._workspaces.pop(run_id, ""), None)
        if self._takes_turns:
            self._checks.turns.leave(run_id)

    def check(self, case: JudgeInput) -> Judgement:
        task, folder = self._tasks[case.task_id], os.path.abspath(case.workspace_path)
        check = cast(Check, task.check)
        self._checks.turns.leave(case.run_id)
        outputs = Outputs(folder, is_whole=True, untouched=copies_of(self._resources).untouched(folder))
        checked = self._checks.run(task, check, outputs, case.signal)
        self._keep(case.run_id, check, checked)
        if checked.run and why_check_failed(check, checked.run) and foreign_lacks(task, check, checked.run):
            self._require_sound(
                task, check, case.signal
            )  # the machine may have changed since the task was proved
        return check_judgement(check, checked.run)

    def _keep(self, run_id: str, check: Check, checked: Checked, explains_error: bool = False) -> None:
        if (run := checked.run) is None:
            return
        why, keeper = why_check_failed(check, run), self._resources.keeper
        notes = [
            f"not copied, since only a wildcard matched it: {path}"
            for path in checked.held_back[:_MOST_NOTES]
        ]
        notes.append(f"the check failed: {why}" if why else "the check passed")
        output = run.stdout + run.stderr + os.fsencode("\n".join(["", *notes, ""]))
        keeper.keep(run_id, "check.txt", output, explains_error=explains_error)
        keeper.keep(run_id, "failed-tests.txt", "\n".join(failed_tests(run)).encode(errors="replace"))
