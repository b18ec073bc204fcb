"""Carrying an agent's declared outputs over to the folder of its check, without ever following a link."""

import os
import shutil
import stat
from collections.abc import Container
from contextlib import suppress
from typing import NamedTuple

from heldout.workspaces.layers import make_folders_writable
from heldout.workspaces.task_files import remove_file, write_files
from heldout_core.programs.checks import LARGEST_OUTPUT_BYTES, OutputRules, descend, is_match
from heldout_core.suites.task import TaskFile

_BLOCK_BYTES = 1 << 16
_Entry = os.DirEntry[str]


class Outputs(NamedTuple):
    """A folder that holds an agent's files."""

    folder: str
    is_whole: bool  # it began as the check's folder does, so what it lacks was deleted
    untouched: Container[str] = ()  # files and whole folders that need no look


class Differences(NamedTuple):
    """Between the declared outputs and what a check starts with."""

    written: dict[str, os.stat_result]
    deleted: list[str]
    deleted_folders: list[str]  # parents first
    held_back: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.written or self.deleted or self.deleted_folders)

    @property
    def is_too_large(self) -> bool:
        return sum(details.st_size for details in self.written.values()) > LARGEST_OUTPUT_BYTES


def _entries(folder: str | _Entry | None) -> dict[str, _Entry]:
    """A folder that the agent made unreadable counts as holding no output."""
    if folder is not None:
        with suppress(OSError), os.scandir(folder) as listing:
            return {entry.name: entry for entry in listing}
    return {}


def _if_folder(entry: _Entry | None) -> _Entry | None:
    return entry if entry and entry.is_dir(follow_symlinks=False) else None


def _is_readable_file(entry: _Entry) -> bool:
    return entry.is_file(follow_symlinks=False) and os.access(entry, os.R_OK)


def _is_same_file(left: _Entry, original: _Entry | None) -> bool:
    if original is None or not _is_readable_file(original):
        return False
    if (left.stat().st_size, left.stat().st_mode) != (original.stat().st_size, original.stat().st_mode):
        return False
    with open(left, "rb") as one, open(original, "rb") as other:
        while block := one.read(_BLOCK_BYTES):
            if block != other.read(_BLOCK_BYTES):
                return False
    return True


def find_differences(outputs: Outputs, root: str, rules: OutputRules) -> Differences:
    found = Differences({}, [], [], [])

    def compare(path: str, left: _Entry | None, original: _Entry | None) -> None:
        if left and _is_readable_file(left):
            if _is_same_file(left, original):
                return
            if rules.could_subvert(path):
                found.held_back.append(path)
            else:
                found.written[path] = left.stat()
        elif outputs.is_whole and original and not rules.could_subvert(path):
            if not _if_folder(original):
                if not (left and left.is_symlink() and original.is_symlink()):
                    found.deleted.append(path)
            elif not _if_folder(left):
                found.deleted_folders.append(path)

    pending = [("", rules.patterns, _entries(outputs.folder), _entries(root))]
    while pending:
        folder, remainders, all_left, originals = pending.pop()
        for name in all_left.keys() | originals.keys():
            path, left, original = folder + name, all_left.get(name), originals.get(name)
            if (left and path in outputs.untouched) or not (below := descend(remainders, name)):
                continue
            if is_match(below):
                compare(path, left, original)
            elif outputs.is_whole and _if_folder(original) and not _if_folder(left):
                found.deleted_folders.append(path)
            if _if_folder(left) or (outputs.is_whole and _if_folder(original)):
                pending.append(
                    (f"{path}/", below, _entries(_if_folder(left)), _entries(_if_folder(original)))
                )
    found.held_back.sort()
    return found


def apply_differences(differences: Differences, outputs: Outputs, root: str) -> None:
    make_folders_writable(root, [*differences.deleted, *differences.deleted_folders, *differences.written])
    for path in differences.deleted:
        remove_file(root, path)
    # A folder that is left behind empty could still be imported. One that holds more than outputs stays.
    for path in reversed(differences.deleted_folders):
        if _entries(f"{root}/{path}").keys() <= {"__pycache__"}:
            remove_file(root, path)
    for path, details in differences.written.items():
        # The agent controls the length of its paths, and must not be able to break the harness with one.
        if len(os.fsencode(f"{root}/{path}")) < os.pathconf(root, "PC_PATH_MAX"):
            write_files(root, [TaskFile(path)])  # it makes way, and real folders above
            shutil.copyfile(f"{outputs.folder}/{path}", f"{root}/{path}")
            os.chmod(f"{root}/{path}", stat.S_IMODE(details.st_mode) & 0o777)
