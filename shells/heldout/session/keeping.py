"""The callbacks that keep an attempt with its files, and put those back to grade it again."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from attrs import evolve

from heldout.programs.base import SharedResources
from heldout.storage.attempts import kept_changes
from heldout.storage.store import store_roots
from heldout.workspaces.changes import (
    FoundChanges,
    Listing,
    find_changes,
    find_changes_in_copy,
    listing,
    restore_changes,
)
from heldout_core.call_traits import NonBlockingCall, StoppableCall
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.calls import PlannedRun, RunCallbacks
from heldout_core.lifecycle.settings import Settings
from heldout_core.messages import WorkspaceContext
from heldout_core.rendering.diffs import diff_text
from heldout_core.reports.records import RunRecord
from heldout_core.suites.task import Task


class _WorkspaceKeeper:
    def __init__(
        self, callbacks: RunCallbacks, resources: SharedResources, left_out: Collection[str]
    ) -> None:
        self._callbacks, self._keeper, self._left_out = callbacks, resources.keeper, left_out
        self._resources = resources
        self._before: dict[str, Listing] = {}  # for the runs under way

    def _original_paths(self, root: str) -> Collection[str]:
        """There are some only for a large copy of a task's files, whose changes are known without a listing."""
        return self._resources.copies.original_paths(root) if root in self._resources.starts else ()

    def prepare(self, context: WorkspaceContext, path: Path) -> None:
        if self._callbacks.prepare_workspace:
            self._callbacks.prepare_workspace(context, path)
        if not self._original_paths(str(path)):
            self._before[context.run_id] = listing(str(path), self._left_out)

    def _changes(self, planned: PlannedRun, root: str) -> FoundChanges:
        if original := self._original_paths(root):
            return find_changes_in_copy(root, planned.task, original, self._resources.copies.untouched(root))
        before, after = self._before.get(planned.run_id, {}), listing(root, self._left_out)
        return find_changes(root, planned.task, before, after)

    def keep(self, planned: PlannedRun, attempt: Attempt, path: Path) -> None:
        changes, outputs = self._changes(planned, str(path))
        packed = changes.packed() if changes.files or changes.deleted else b""
        if packed:
            diff = diff_text(planned.task.starter_files, changes)
            self._keeper.keep(planned.run_id, "diff.txt", diff.encode(errors="replace"))
        if packed or outputs is not None:
            attempt = evolve(attempt, changes_bytes=len(packed), kept_outputs=outputs)
        self._keeper.keep_attempt(planned.run_id, attempt, packed)

    def restore(self, planned: PlannedRun, path: Path) -> None:
        restore_changes(str(path), kept_changes(self._keeper, planned))

    def record(self, run: RunRecord) -> object:
        self._before.pop(run.run_id, None)
        return self._callbacks.record(run)


def keeping_files(
    callbacks: RunCallbacks,
    tasks: Sequence[Task],
    settings: Settings,
    resources: SharedResources,
    uses_files: bool,
) -> RunCallbacks:
    is_users = settings.workspace_factory is not None
    ours = [settings.out, settings.transcripts, *store_roots(settings.store)] if is_users else []
    own = _WorkspaceKeeper(callbacks, resources, {os.path.realpath(path) for path in ours if path})
    callbacks = evolve(callbacks, restore=StoppableCall(own.restore))
    if not uses_files:
        return callbacks
    if is_users or any(
        task.setup or task.git for task in tasks
    ):  # a workspace may start with more than its starter files
        callbacks = evolve(
            callbacks, prepare_workspace=StoppableCall(own.prepare), record=NonBlockingCall(own.record)
        )
    return evolve(callbacks, keep=StoppableCall(own.keep))
