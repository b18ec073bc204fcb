"""Runs in a folder that starts empty, or that the user's own factory makes."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from heldout.environments.base import (
    CreateWorkspace,
    Demands,
    Environment,
    FillWorkspace,
    Snapshot,
    checked_scratch,
)
from heldout.programs.resources import SharedResources
from heldout.storage.store import store_roots
from heldout_core.call_traits import NonBlockingCall, StoppableCall
from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.lifecycle.calls import PlannedRun
from heldout_core.messages import WorkspaceContext
from heldout_core.rendering.diffs import diff_text

if TYPE_CHECKING:
    from heldout.workspaces.changes import FoundChanges, Listing


class Folders(Environment):
    def __init__(self, demands: Demands, resources: SharedResources) -> None:
        super().__init__(demands, resources)
        agent, tasks, settings, _ = demands
        self._left_out: set[str] = set()  # of every snapshot
        if settings.workspace_factory is None:
            self._create: CreateWorkspace = NonBlockingCall(checked_scratch(resources).folder)
        else:
            self._create = settings.workspace_factory
            # Such a workspace may be the whole project, with our own files in it.
            ours = [settings.out, settings.transcripts, *store_roots(settings.store)]
            self._left_out = {os.path.realpath(path) for path in ours if path}
        # To tell what the agent did, a workspace that may start with more than its starter files is listed first.
        starts_with_more = resources.has_users_workspaces or any(task.setup or task.git for task in tasks)
        self._lists_first = settings.keeps_attempts and agent.uses_files and starts_with_more
        self._first_listings: dict[str, Listing] = {}  # of the runs under way

    @property
    def create_workspace(self) -> CreateWorkspace:
        return self._create

    @property
    def fill_workspace(self) -> FillWorkspace | None:
        return StoppableCall(self._fill) if self._lists_first else None

    def _fill(self, context: WorkspaceContext, workspace: Path) -> None:
        if self._lists_first and not self._original_paths(str(workspace)):
            from heldout.workspaces.changes import listing  # noqa: PLC0415 - heavy

            self._first_listings[context.run_id] = listing(str(workspace), self._left_out)

    def _original_paths(self, root: str) -> Collection[str]:
        """There are some only for a large copy of a task's files, whose changes are known without a listing."""
        return self.resources.copies.original_paths(root) if root in self.resources.starts else ()

    def _find_changes(self, planned: PlannedRun, root: str) -> "FoundChanges":
        from heldout.workspaces.changes import find_changes, find_changes_in_copy, listing  # noqa: PLC0415 - heavy

        if original := self._original_paths(root):
            return find_changes_in_copy(root, planned.task, original, self.resources.copies.untouched(root))
        before, after = self._first_listings.get(planned.run_id, {}), listing(root, self._left_out)
        return find_changes(root, planned.task, before, after)

    def snapshot(self, planned: PlannedRun, workspace: Path) -> Snapshot:
        changes, kept_outputs = self._find_changes(planned, str(workspace))
        if not (changes.files or changes.deleted):
            return Snapshot(kept_outputs=kept_outputs)
        return Snapshot(changes.packed(), diff_text(planned.task.starter_files, changes), kept_outputs)

    def restore(self, planned: PlannedRun, workspace: Path, changes: FileChanges) -> None:
        from heldout.workspaces.changes import restore_changes  # noqa: PLC0415 - heavy

        restore_changes(str(workspace), changes)

    def forget(self, run_id: str) -> None:
        self._first_listings.pop(run_id, None)
