"""Runs that need no folder, which would be most of the cost of a quick one."""

import os
from pathlib import Path

from heldout.environments.base import CreateWorkspace, Environment, Snapshot
from heldout.workspaces.scratch import Folder
from heldout_core.call_traits import NonBlockingCall
from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.lifecycle.calls import PlannedRun

_NO_FOLDER = Folder(Path(os.devnull), NonBlockingCall(lambda: None))  # nothing can be written below this
create_no_folder = NonBlockingCall(lambda _: _NO_FOLDER)


class NoFolders(Environment):
    """For an agent that is not told where its workspace is, with a judge that never looks there."""

    @property
    def create_workspace(self) -> CreateWorkspace:
        return create_no_folder

    def snapshot(self, planned: PlannedRun, workspace: Path) -> Snapshot:
        return Snapshot()

    def restore(self, planned: PlannedRun, workspace: Path, changes: FileChanges) -> None:
        """Nothing would read the files."""
