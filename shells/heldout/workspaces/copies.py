"""Private copies of large layers, which are made quickly from the copy that an earlier run is done with.

Each run gets a new, plain folder. A file or a whole subfolder is moved into it from the used copy only if the file
system shows that nothing has touched it, by the time of its last change, which no program can set. The rest is copied.
"""

import mmap
import os
import shutil
import stat
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from threading import Lock

from attrs import define, field

from heldout.workspaces.layers import Layer, copy_layers, entries_below, is_real_folder, relocate
from heldout.workspaces.scratch import Scratch, remove_tree
from heldout_core.suites.rules import parents

_CLOCK_TRIES, _CLOCK_PAUSE_SECONDS = 50, 0.001
_Stamp = tuple[int, int]


def _stamp(path: str, folder: int | None = None) -> _Stamp | None:
    try:
        details = os.lstat(path, dir_fd=folder)
    except OSError:
        return None
    return details.st_ino, details.st_ctime_ns


def _await_next_tick(path: str) -> bool:
    """Wait until a change would get a later time than any before it. False if the clock is too coarse for that."""
    os.utime(path)
    first = _stamp(path)
    for _ in range(_CLOCK_TRIES):
        os.utime(path)
        if _stamp(path) != first:
            return True
        time.sleep(_CLOCK_PAUSE_SECONDS)
    return False


def shows_every_change(folder: str) -> bool:
    """Whether an empty folder's file system does. In tmpfs, a write to a mapped file can leave no trace."""
    path = f"{folder}/mapped"
    with suppress(OSError), open(path, "x+b", buffering=0) as file:
        file.write(b"\0")
        before = _stamp(path)
        if not _await_next_tick(folder):
            return False
        with mmap.mmap(file.fileno(), 1) as mapped:
            mapped[0] += 1
        return _stamp(path) != before
    return False


@define
class _Copy:
    """`stamps` are of each file and folder, from before any program had them."""

    folder: str
    layers: Sequence[Layer]  # the top one first
    paths: tuple[str, ...]  # as for `copy_layers`
    users: str
    stamps: dict[str, _Stamp] = field(factory=dict)
    linked: set[str] = field(factory=set)  # the files that have several names

    def take_stamps(self, paths: Iterable[str]) -> None:
        for path in paths:
            details = os.lstat(f"{self.folder}/{path}")
            self.stamps[path] = details.st_ino, details.st_ctime_ns
            if details.st_nlink > 1 and not stat.S_ISDIR(details.st_mode):
                self.linked.add(path)

    def untouched(self, except_for: Iterable[str] = ()) -> set[str]:
        """The files that are as they were, and the folders in which everything is."""
        try:
            folder = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        except OSError:
            return set()
        try:
            touched = {path for path, stamp in self.stamps.items() if _stamp(path, folder) != stamp}
        finally:
            os.close(folder)
        touched.update(except_for)
        return self.stamps.keys() - touched - {parent for path in touched for parent in parents(path)}


class _Rebuilding:
    """Filling a new copy with what is still good in a used one, and with the rest from its layers."""

    def __init__(self, used: _Copy, new: _Copy) -> None:
        self._used, self._new = used, new
        differing = {each.folder for each in used.layers} ^ {each.folder for each in new.layers}
        unfit = [path for folder in differing for path, _ in entries_below(folder)]
        unfit += used.linked  # one name of a file may be lost while another is not
        if used.paths != new.paths:
            unfit += [path for layer in new.layers for path in layer.mentions]
        self._untouched = used.untouched(except_for=unfit)
        self._first_names: dict[int, str] = {}  # of the copied files that have several, by inode
        self._placed: list[str] = []

    def run(self) -> None:
        self._fill("", self._new.layers, can_move=True)
        # What lies inside a moved folder keeps its stamp.
        self._new.stamps = {path: self._used.stamps[path] for path in self._untouched}
        self._new.take_stamps(self._placed)

    def _fill(self, folder: str, layers: Sequence[Layer], can_move: bool) -> None:
        """`can_move` is false below anything that is no longer a real folder, since no link may be followed."""
        holders: dict[str, list[Layer]] = {}
        for layer in layers:
            if is_real_folder(f"{layer.folder}/{folder}".rstrip("/")):
                for name in os.listdir(f"{layer.folder}/{folder}"):
                    holders.setdefault(folder + name, []).append(layer)
        for path, own in holders.items():
            used, target = f"{self._used.folder}/{path}", f"{self._new.folder}/{path}"
            source = f"{own[0].folder}/{path}"
            if can_move and path in self._untouched:
                os.rename(used, target)
            elif is_real_folder(source):
                os.mkdir(target, 0o700)
                self._fill(f"{path}/", own, can_move and is_real_folder(used))
                _copy_owner(source, target)
                shutil.copystat(source, target)
            else:
                self._copy_file(source, target)
                if path in own[0].mentions:
                    relocate(target, own[0].paths, self._new.paths)
            self._placed.append(path)

    def _copy_file(self, source: str, target: str) -> None:
        first_name = self._first_names.setdefault(os.lstat(source).st_ino, target)
        if first_name != target:
            os.link(first_name, target, follow_symlinks=False)
            return
        shutil.copyfile(source, target, follow_symlinks=False)
        _copy_owner(source, target)
        shutil.copystat(source, target, follow_symlinks=False)


def _copy_owner(source: str, target: str) -> None:
    details = os.lstat(source)
    with suppress(OSError):  # as for `cp`, only root can give a file away
        os.lchown(target, details.st_uid, details.st_gid)


class Copies:
    """`users` names who a copy is for. One passes only to others of that name, so never from a check to an agent."""

    def __init__(self, scratch: Scratch, most_spares: int) -> None:
        self._scratch, self._most_spares = scratch, most_spares
        self._in_use: dict[str, _Copy] = {}
        self._spares: list[_Copy] = []  # the oldest first
        self._lock = Lock()

    def fill(self, folder: str, layers: Sequence[Layer], paths: tuple[str, ...], users: str | None) -> None:
        """Without `users` it is an ordinary copy. With them, `folder` is an empty one of the scratch's."""
        if users is None:
            copy_layers(layers, folder, paths)
            return
        copy = _Copy(folder, layers, paths, users)
        if not self._fill_from_spare(copy):
            copy_layers(layers, folder, paths)
            copy.take_stamps(path for path, _ in entries_below(folder))
        if _await_next_tick(folder):
            self._in_use[folder] = copy
            self._scratch.before_removal(folder, partial(self._set_aside, folder))

    def users_of(self, folder: str) -> str | None:
        copy = self._in_use.get(folder)
        return copy.users if copy else None

    def original_paths(self, folder: str) -> Collection[str]:
        """Of what the folder was filled with. There are none for an ordinary copy."""
        copy = self._in_use.get(folder)
        return copy.stamps.keys() if copy else ()

    def untouched(self, folder: str) -> set[str]:
        """The files and whole folders that are known to be as they were when the folder was filled."""
        copy = self._in_use.get(folder)
        return copy.untouched() if copy else set()

    def _fill_from_spare(self, copy: _Copy) -> bool:
        with self._lock:
            fitting = [
                each
                for each in self._spares
                if (each.users, each.layers[-1]) == (copy.users, copy.layers[-1])
            ]
            if not fitting:
                return False
            self._spares.remove(spare := max(fitting, key=lambda each: each.layers == copy.layers))
        try:
            _Rebuilding(spare, copy).run()
        except (OSError, RecursionError):  # as when a run left a folder read-only
            for name in os.listdir(copy.folder):
                remove_tree(f"{copy.folder}/{name}")
            return False
        finally:
            self._scratch.discard(spare.folder)
        return True

    def _set_aside(self, folder: str) -> None:
        """It takes no longer than a rename, since a cleanup has little time."""
        copy = self._in_use.pop(folder)
        copy.folder = f"{folder}.spare"
        try:
            os.rename(folder, copy.folder)
        except OSError:
            return
        with self._lock:
            self._spares.append(copy)
            if len(self._spares) > self._most_spares:
                self._scratch.discard(self._spares.pop(0).folder)
