"""Finding what an agent did to its workspace, and doing that again to a fresh one. No link is followed."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import suppress
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from heldout.workspaces.layers import make_folders_writable
from heldout.workspaces.task_files import remove_file, write_files
from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.limits import MIB
from heldout_core.programs.checks import LARGEST_OUTPUT_BYTES, OutputRules
from heldout_core.suites.task import FileKind, Task, TaskFile

# Beside its declared outputs, this much is kept for judges that look at the workspace, and for corrected tasks.
_MOST_OTHER_BYTES = 16 * MIB
_MOST_OTHER_FILES = 2000
_MOST_LISTED = 200_000
_STAMP = attrgetter("st_ino", "st_size", "st_mode", "st_ctime_ns", "st_mtime_ns")
Listing = Mapping[str, os.stat_result]


class FoundChanges(NamedTuple):
    changes: FileChanges
    kept_outputs: tuple[str, ...] | None  # as in an `Attempt`


def _entries(root: str, left_out: Collection[str]) -> Iterator[tuple[str, os.stat_result]]:
    pending = [""]
    while pending:
        folder = pending.pop()
        # A folder that the agent made unreadable counts as holding nothing, as it does for a check.
        with suppress(OSError), os.scandir(os.path.join(root, folder)) as entries:
            for entry in entries:
                if entry.name != "__pycache__" and entry.path not in left_out:
                    yield folder + entry.name, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{folder}{entry.name}/")


def listing(root: str, left_out: Collection[str]) -> Listing:
    """A workspace of the user's may hold the results or the store, which must never be put back as they were."""
    return dict(islice(_entries(os.path.realpath(root) if left_out else root, left_out), _MOST_LISTED))


def _as_file(root: str, path: str, details: os.stat_result) -> TaskFile | None:
    mode, place = stat.S_IMODE(details.st_mode) & 0o777, os.path.join(root, path)
    if stat.S_ISDIR(details.st_mode):
        return TaskFile(path, mode=mode, kind=FileKind.FOLDER)
    with suppress(OSError):
        if stat.S_ISLNK(details.st_mode):
            return TaskFile(path, os.fsencode(os.readlink(place)), kind=FileKind.LINK)
        if stat.S_ISREG(details.st_mode):
            with open(place, "rb") as file:
                return TaskFile(path, file.read(), mode)
    return None


def _is_same(old: os.stat_result, new: os.stat_result) -> bool:
    is_folder = stat.S_ISDIR(old.st_mode) and stat.S_ISDIR(new.st_mode)
    return is_folder or _STAMP(old) == _STAMP(new)


def find_changes(root: str, task: Task, before: Listing, after: Listing) -> FoundChanges:
    """`before` is what a setup or a workspace factory had put there.

    An agent can be quicker than a file's timestamp, so starter files are compared by content unless they were copied
    with an old one.
    """
    starter = {file.path: file for file in task.starter_files}
    changed = {}
    for path, details in after.items():
        old = starter.get(path)
        is_aged = path in before and before[path].st_mtime < before[path].st_ctime - 1
        if old and old.kind is not FileKind.FOLDER and details.st_size == old.size and not is_aged:
            now = _as_file(root, path, details)
            is_same = (
                now and now.content == old.content and (now.mode == old.mode or now.kind is FileKind.LINK)
            )
        else:
            is_same = (
                _is_same(before[path], details) if path in before else old and stat.S_ISDIR(details.st_mode)
            )
        if not is_same:
            changed[path] = details.st_size
    return _to_keep(root, task, after, changed, {*before, *starter} - after.keys())


def find_changes_in_copy(
    root: str, task: Task, original: Collection[str], untouched: Set[str]
) -> FoundChanges:
    """For a workspace in which all but the `untouched` of its `original` paths is known to have changed."""
    real = os.path.realpath(root)
    after = listing(real, {f"{real}/{path}" for path in untouched})
    lost = {path for path in original if path not in untouched and "__pycache__" not in path.split("/")}
    changed = {path: details.st_size for path, details in after.items()}
    return _to_keep(root, task, after, changed, lost - after.keys())


def _to_keep(
    root: str, task: Task, after: Listing, changed: Mapping[str, int], deleted: Set[str]
) -> FoundChanges:
    """`changed` has the size of each file."""
    rules = OutputRules.of(task, task.check) if task.check else None
    outputs = {path for path in changed if rules and rules.declares(path)}
    if len(after) == _MOST_LISTED or sum(changed[path] for path in outputs) > LARGEST_OUTPUT_BYTES:
        return FoundChanges(FileChanges((), ()), ())
    others = [size for path, size in changed.items() if path not in outputs]
    is_whole = len(others) <= _MOST_OTHER_FILES and sum(others) <= _MOST_OTHER_BYTES
    files = (_as_file(root, path, after[path]) for path in sorted(changed if is_whole else outputs))
    kept = {file.path: file for file in files if file}
    # What could not be read did not reach the check either.
    gone = deleted | ((changed.keys() if is_whole else outputs) - kept.keys())
    changes = FileChanges(tuple(kept.values()), tuple(sorted(gone)))
    return FoundChanges(changes, None if is_whole else task.check.outputs if task.check else ())


def restore_changes(root: str, changes: FileChanges) -> None:
    make_folders_writable(root, [*changes.deleted, *(file.path for file in changes.files)])
    for path in changes.deleted:
        remove_file(root, path)
    write_files(root, changes.files)
