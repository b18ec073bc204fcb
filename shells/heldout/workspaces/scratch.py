"""The private temporary folder of an evaluation, the folders of its runs, and deleting whatever is left in them."""

import fcntl
import os
import stat
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import count, groupby
from pathlib import Path
from queue import SimpleQueue
from threading import Lock, Thread
from typing import NamedTuple

from heldout_core.call_traits import NonBlockingCall
from heldout_core.errors import ErrorCode, EvaluationError
from heldout_core.messages import WorkspaceContext
from heldout_core.programs.visibility import SCRATCH_PREFIX

_HOLD_FLAGS = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_BATCH = 32
_MOST_HELD = 4 * _BATCH


def remove_tree(top: str) -> None:
    """Delete a tree of any depth and any modes, following no link.

    Each folder is moved up to the top before it is entered, so neither paths nor the stack grow.
    """
    if not stat.S_ISDIR(os.lstat(top).st_mode):
        os.unlink(top)
        return
    os.chmod(top, 0o700)
    prefix, numbers = os.path.join(top, os.urandom(8).hex()), count()
    pending = [top]
    while pending:
        folder = pending.pop()
        with os.scandir(folder) as listing:
            entries = list(listing)
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                os.chmod(entry.path, 0o700)
                pending.append(f"{prefix}{next(numbers)}")
                os.rename(entry.path, pending[-1])
            else:
                os.unlink(entry.path)
        if folder != top:
            os.rmdir(folder)
    os.rmdir(top)


class _Remover:
    """A folder's name is gone when `discard` returns; a background thread does the slow part.

    A tree is moved aside, so that its size cannot trip a timeout. An empty folder is removed while held open,
    because the kernel frees its block on the last close, and that can be most of the cost of a quick run.
    """

    def __init__(self) -> None:
        self._held: deque[int] = deque()
        self._trees: SimpleQueue[str | None] = SimpleQueue()  # "" only wakes the thread
        self._thread: Thread | None = None
        self._closed = False
        self._guard = Lock()

    def discard(self, path: str) -> None:
        try:
            self._held.append(os.open(path, _HOLD_FLAGS))
            os.rmdir(path)
        except OSError:
            with suppress(FileNotFoundError):
                os.rename(path, aside := f"{path}.trash")
                self._queue(aside)
        if self._closed or len(self._held) > _MOST_HELD:
            self._close_held()
        elif len(self._held) == _BATCH:
            self._queue("")

    def _queue(self, tree: str) -> None:
        self._trees.put(tree)
        with self._guard:
            if self._thread is None and not self._closed:
                self._thread = Thread(target=self._work, name="heldout-remover", daemon=True)
                self._thread.start()

    def _work(self) -> None:
        while (tree := self._trees.get()) is not None:
            self._close_held()
            if tree:
                with suppress(OSError):  # Scratch.close tries again, and reports a failure
                    remove_tree(tree)

    def _close_held(self) -> None:
        """Consecutive descriptors are closed in one call, since each call makes a run wait for the GIL."""
        taken = []
        with suppress(IndexError):
            while True:
                taken.append(self._held.popleft())
        for _, numbered in groupby(enumerate(sorted(taken)), key=lambda pair: pair[1] - pair[0]):
            consecutive = [descriptor for _, descriptor in numbered]
            os.closerange(consecutive[0], consecutive[-1] + 1)

    def close(self) -> None:
        with self._guard:
            self._closed = True
        self._close_held()
        if self._thread:
            self._trees.put(None)
            self._thread.join()


class Folder(NamedTuple):
    """The default workspace."""

    path: Path
    cleanup: Callable[[], None]


class Scratch:
    """The temporary folder of an evaluation. It is locked while in use, so an unlocked one is a killed process's."""

    def __init__(self, parent: str | None = None) -> None:
        parent = os.path.realpath(parent or tempfile.gettempdir())
        _remove_stale(parent)
        self.root, self._descriptor = _claim(parent)
        self._numbers = count(1)
        self._remover = _Remover()
        self._last_uses: dict[str, Callable[[], None]] = {}

    def folder(self, _context: WorkspaceContext | None = None) -> Folder:
        name = str(next(self._numbers))
        os.mkdir(path := f"{self.root}/{name}", 0o700)  # a string, since a Path is slow to turn back into one
        return Folder(self.root / name, NonBlockingCall(self.discard, path))

    def before_removal(self, path: str, last_use: Callable[[], None]) -> None:
        """`last_use` must be quick, and may move the folder away."""
        self._last_uses[path] = last_use

    def discard(self, path: str) -> None:
        if last_use := self._last_uses.pop(path, None):
            last_use()
        self._remover.discard(path)

    def close(self) -> None:
        try:
            self._remover.close()
            with suppress(FileNotFoundError):
                remove_tree(os.fspath(self.root))
        except OSError as error:
            message = f"the temporary folder {self.root} could not be removed ({error.strerror}); delete it"
            raise EvaluationError(ErrorCode.CLEANUP_FAILED, message, [error]) from error
        finally:
            os.close(self._descriptor)


def _lock(folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _claim(parent: str) -> tuple[Path, int]:
    """Another process may remove a new folder as stale before it is locked; then this makes another."""
    while True:
        path = tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent)
        with suppress(BlockingIOError, FileNotFoundError):
            descriptor = _lock(path)
            if os.path.exists(path):
                return Path(path), descriptor
            os.close(descriptor)


def _remove_stale(parent: str) -> None:
    """Delete this user's scratch folders that no living process holds."""
    with suppress(OSError):
        for name in os.listdir(parent):
            if name.startswith(SCRATCH_PREFIX):
                with suppress(OSError):
                    descriptor = _lock(path := os.path.join(parent, name))
                    try:
                        if os.fstat(descriptor).st_uid == os.geteuid():
                            remove_tree(path)
                    finally:
                        os.close(descriptor)
