"""Writing a task's files, and reading what a program wrote, without ever following a link."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress

from heldout.workspaces.layers import is_real_folder
from heldout.workspaces.scratch import remove_tree
from heldout_core.programs.checks import Remainders, descend, is_match, patterns_of
from heldout_core.suites.rules import parents
from heldout_core.suites.task import FileKind, TaskFile


def _make_folder(path: str) -> None:
    if not is_real_folder(path):
        _clear(path)
        os.mkdir(path)


def _clear(path: str) -> None:
    with suppress(FileNotFoundError):
        remove_tree(path)


def _make_parents(root: str, path: str) -> str:
    """Give a path real folders above it, whatever was in their place."""
    for parent in reversed(list(parents(path))):
        _make_folder(os.path.join(root, parent))
    return os.path.join(root, path)


def remove_file(root: str, path: str) -> None:
    if all(is_real_folder(os.path.join(root, parent)) for parent in parents(path)):
        _clear(os.path.join(root, path))


def write_files(root: str, files: Sequence[TaskFile]) -> None:
    for file in files:
        target = _make_parents(root, file.path)
        if file.kind is FileKind.FOLDER:
            _make_folder(target)
            os.chmod(target, file.mode | 0o700)  # its own files still have to go in
            continue
        _clear(target)
        if file.kind is FileKind.LINK:
            os.symlink(os.fsdecode(file.content), target)
        else:
            with open(target, "xb") as written:
                written.write(file.content)
                os.fchmod(written.fileno(), file.mode)


def matching_files(workspace: str, patterns: Remainders) -> Iterator[tuple[str, os.stat_result]]:
    pending = [("", patterns)]
    while pending:
        folder, remainders = pending.pop()
        # A folder that the agent made unreadable counts as holding no output.
        with suppress(OSError), os.scandir(os.path.join(workspace, folder)) as listing:
            for entry in listing:
                below = descend(remainders, entry.name)
                if below and entry.is_dir(follow_symlinks=False):
                    pending.append((f"{folder}{entry.name}/", below))
                elif is_match(below) and entry.is_file(follow_symlinks=False):
                    yield folder + entry.name, entry.stat(follow_symlinks=False)


def written_files(root: str, globs: Sequence[str], most_bytes: int) -> Iterator[bytes]:
    """The regular files that a program wrote where some patterns say. Any past the limit is given as empty."""
    for path, details in sorted(matching_files(root, patterns_of(globs))):
        most_bytes, content = most_bytes - details.st_size, b""
        with suppress(OSError), open(os.path.join(root, path), "rb") as file:
            content = file.read() if most_bytes >= 0 else b""
        yield content
