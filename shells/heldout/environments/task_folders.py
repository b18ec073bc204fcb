"""Runs in a folder that starts with the task's starter files and the result of its setup."""

import os
from contextlib import closing
from functools import cached_property
from pathlib import Path

from heldout.environments.base import Demands, FillWorkspace
from heldout.environments.folders import Folders
from heldout.environments.machine_lock import MachineLock
from heldout.environments.setups import Setups
from heldout.programs.machine import has_namespaces
from heldout.programs.resources import SharedResources, preparing
from heldout_core.call_traits import StoppableCall
from heldout_core.errors import ErrorCode
from heldout_core.messages import Signal, WorkspaceContext
from heldout_core.suites.task import Task


class TaskFolders(Folders):
    def __init__(self, demands: Demands, resources: SharedResources) -> None:
        super().__init__(demands, resources)
        self.setups = Setups(resources)
        self._workspaces: dict[str, str] = {}  # of the runs under way
        for task in demands.tasks:
            with preparing(f"the setup of task {task.id}", ErrorCode.WORKSPACE_FAILED):
                self.setups.require_startable(task)
        self.machine_lock = resources.stack.enter_context(closing(MachineLock(resources.cache.root)))
        checks = [task.check for task in demands.tasks if task.check and not resources.container_of(task)]
        self._locks_the_machine = any(check.network or self.shares_the_machine for check in checks)
        _ = resources.copies  # made now, since workers must not each make their own

    @cached_property
    def shares_the_machine(self) -> bool:
        """Whether programs see the machine's own network, /tmp and processes."""
        return not (has_namespaces(self.resources) or self.resources.sandbox.wrapper)

    def set_up(self, task: Task, signal: Signal) -> None:
        with preparing(f"task {task.id}", ErrorCode.WORKSPACE_FAILED):
            self.setups.layers(task, signal)

    @property
    def fill_workspace(self) -> FillWorkspace:
        return StoppableCall(self._fill)

    def _fill(self, context: WorkspaceContext, workspace: Path) -> None:
        task, folder = self.tasks[context.task_id], os.path.abspath(workspace)
        judge_reads_files = self.demands.judge_reads_files
        # Code of the user's runs in this process, where a workspace has only its real path.
        is_private = self.demands.agent.is_ours and not self.resources.has_users_workspaces
        keeps_path = not is_private or (judge_reads_files and task.setup is not None)
        self._workspaces[context.run_id] = folder
        self.resources.starts[folder] = self.setups.fill(
            task, folder, context.signal, keeps_path=keeps_path, users=None if judge_reads_files else "agents"
        )
        if self._locks_the_machine:
            self.machine_lock.join(context.run_id, context.signal)
        super()._fill(context, workspace)

    def forget(self, run_id: str) -> None:
        super().forget(run_id)
        self.resources.starts.pop(self._workspaces.pop(run_id, ""), None)
        self.machine_lock.leave(run_id)
