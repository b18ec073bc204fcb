"""Folders that many runs start from. Each run gets a copy of one, or of several that lie on each other."""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from heldout.workspaces.scratch import remove_tree
from heldout_core.errors import Refusal
from heldout_core.limits import MIB
from heldout_core.suites.rules import parents

_LARGEST_SEARCHED = 256 * MIB


class Layer(NamedTuple):
    """`paths` are those that its folders had when it was made, and `mentions` the files that hold one of them."""

    folder: str
    files: int
    size: int
    paths: tuple[str, ...] = ()
    mentions: tuple[str, ...] = ()


def entries_below(root: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each with its relative path, parents first. A folder that cannot be read counts as holding nothing."""
    pending = [""]
    while pending:
        folder = pending.pop()
        with suppress(OSError), os.scandir(os.path.join(root, folder)) as entries:
            for entry in entries:
                yield folder + entry.name, entry
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}{entry.name}/")


def is_real_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def make_folders_writable(root: str, paths: Iterable[str]) -> None:
    """Those above some paths. A setup may have left one read-only, and an agent may have changed it all the same."""
    for folder in sorted({parent for path in paths for parent in parents(path)}):
        with suppress(OSError):
            is_inside = all(is_real_folder(f"{root}/{each}") for each in (folder, *parents(folder)))
            if is_inside and not os.access(f"{root}/{folder}", os.W_OK):
                os.chmod(f"{root}/{folder}", os.stat(f"{root}/{folder}").st_mode | stat.S_IWUSR)


def _content(path: str) -> bytes:
    if os.path.islink(path):
        return os.fsencode(os.readlink(path))
    with open(path, "rb") as file:
        return file.read()


def sealed(folder: str, paths: tuple[str, ...] = ()) -> Layer:
    """What there is to know of a finished folder. Sockets and pipes are removed, since they cannot be copied."""
    files, size, mentions = 0, 0, []
    for path, entry in entries_below(folder):
        details = entry.stat(follow_symlinks=False)
        files, size = files + 1, size + details.st_blocks * 512
        if stat.S_ISSOCK(details.st_mode) or stat.S_ISFIFO(details.st_mode):
            os.unlink(entry)
        elif paths and not stat.S_ISDIR(details.st_mode) and details.st_size < _LARGEST_SEARCHED:
            if path.endswith(".pyc"):  # Python mends these as it loads them
                continue
            with suppress(OSError):
                content = _content(entry.path)
                if any(os.fsencode(each) in content for each in paths):
                    mentions.append(path)
    return Layer(folder, files, size, paths, tuple(mentions))


def relocate(path: str, old_paths: Sequence[str], new_paths: Sequence[str]) -> None:
    """As conda does for its packages. In a binary file a shorter path is padded with slashes, and a longer is left."""
    moves = {
        os.fsencode(old): os.fsencode(new)
        for old, new in zip(old_paths, new_paths, strict=False)
        if old != new
    }
    if not moves:
        return
    content, details = _content(path), os.lstat(path)
    is_binary = b"\0" in content
    for old, new in moves.items():
        if not is_binary or len(new) <= len(old):
            content = content.replace(old, new.rjust(len(old), b"/") if is_binary else new)
    os.chmod(parent := os.path.dirname(path), (mode := os.stat(parent).st_mode) | 0o700)
    os.unlink(path)
    if stat.S_ISLNK(details.st_mode):
        os.symlink(content, path)
    else:
        with open(path, "xb") as file:
            file.write(content)
        os.chmod(path, stat.S_IMODE(details.st_mode))
        os.utime(path, ns=(details.st_atime_ns, details.st_mtime_ns))  # compilers go by the times
    os.chmod(parent, mode)


def _make_way(source: str, target: str) -> None:
    """Two folders merge. Anything else gives way to the layer above, or `cp` would write through a link."""
    for name in set(os.listdir(source)).intersection(os.listdir(target)):
        above, below = f"{source}/{name}", f"{target}/{name}"
        if is_real_folder(above) and is_real_folder(below):
            _make_way(above, below)
        else:
            remove_tree(below)


def copy_layers(layers: Sequence[Layer], target: str, paths: tuple[str, ...]) -> None:
    """The top layer is first. `paths` are what their own have become, which a virtual environment has to know."""
    import subprocess  # noqa: PLC0415 - heavy

    mode = os.stat(target).st_mode
    for layer in reversed(layers):
        _make_way(layer.folder, target)
        # Three times as quick as shutil, and other runs go on meanwhile.
        copy = subprocess.run(["cp", "-a", f"{layer.folder}/.", target], capture_output=True, check=False)
        if copy.returncode:
            why = os.fsdecode(copy.stderr).strip().rpartition(": ")[2]
            raise Refusal(f"its files could not be copied to {target} ({why}); make room, or set TMPDIR")
        os.chmod(target, mode)
        for path in layer.mentions:
            relocate(os.path.join(target, path), layer.paths, paths)
