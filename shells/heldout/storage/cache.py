"""The cache of what need be done only once: the results of setups, and which tasks are proved.

An entry is a folder, and counts only once its record is written, so a kill leaves nothing that is taken for whole. One
process makes it while others wait. Each evaluation lists the entries it uses in a file that it holds locked, and no
listed entry is dropped.
"""

import fcntl
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, cast

from heldout.storage.files import write_privately
from heldout.storage.store import size_limit, users_folder
from heldout.workspaces.scratch import remove_tree
from heldout_core.errors import Refusal
from heldout_core.messages import Signal

SEARCHED = "heldout-searched"  # the folder that remembers which files hold no tasks
_RECORD = "record.json"
_POLL_SECONDS = 0.02
_LEAST_SIZE = 8192
Record = Mapping[str, object]


def cache_root() -> Path | None:
    """None when it is off, or has no place."""
    chosen = os.environ.get("HELDOUT_CACHE") or users_folder("XDG_CACHE_HOME", "~/.cache", "heldout")
    return None if chosen is None or chosen.lower() == "off" else Path(os.path.realpath(chosen))


@contextmanager
def locked(path: Path, mode: int, signal: Signal | None = None) -> Iterator[None]:
    """With a `signal`, the wait ends when that fires."""
    with open(path, "a+b") as file:  # on NFS, a shared lock needs a file that is open for reading
        while True:
            try:
                fcntl.flock(file, mode | (fcntl.LOCK_NB if signal else 0))
                break
            except BlockingIOError:
                if signal is None:
                    raise
                if signal.wait(_POLL_SECONDS):
                    raise Refusal("it was cancelled while it waited for another run") from None
        yield


class Entry(NamedTuple):
    used_at: float
    size: int
    key: str


class Cache:
    def __init__(self, root: Path) -> None:
        self.root, self.limit = root, size_limit("HELDOUT_CACHE_LIMIT", "10GB")
        self._entries, self.users = root / "heldout-entries", root / "heldout-users"
        root.mkdir(parents=True, exist_ok=True)
        for folder in (self._entries, self.users):
            folder.mkdir(mode=0o700, exist_ok=True)
        with locked(self.users / "lock", fcntl.LOCK_SH):
            self._used = open(self.users / os.urandom(8).hex(), "ab", buffering=0)  # noqa: SIM115 - see `close`
            fcntl.flock(self._used, fcntl.LOCK_EX)
        self._added, self._has_made = 0, False

    def record(self, key: str) -> Record | None:
        """An entry that is there stays until `close`."""
        with locked(self.users / "lock", fcntl.LOCK_SH):
            self._used.write(f"{key}\n".encode())
        with suppress(OSError, ValueError):
            os.utime(self._entries / key / _RECORD)
            return cast(Record, json.loads((self._entries / key / _RECORD).read_bytes()))
        return None

    def entry(self, key: str, make: Callable[[Path], Record], signal: Signal) -> tuple[Path, Record]:
        """`make` fills the entry's folder if that is not done yet, and says what to know of it, such as its "size"."""
        folder = self._entries / key
        if (record := self.record(key)) is not None:
            return folder, record
        with locked(folder.with_suffix(".lock"), fcntl.LOCK_EX, signal):
            if (record := self.record(key)) is not None:
                return folder, record
            self._has_made = True
            self._remove(folder)
            folder.mkdir()
            try:
                record = make(folder)
                write_privately(folder / f"{_RECORD}.draft", json.dumps(record).encode())
                os.rename(folder / f"{_RECORD}.draft", folder / _RECORD)
            except BaseException:
                self._remove(folder)
                raise
        self._added += cast(int, record.get("size", _LEAST_SIZE))
        if self._added > self.limit / 10:
            self.shrink(self.limit)
        return folder, record

    def _remove(self, folder: Path) -> None:
        (folder / _RECORD).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            remove_tree(str(folder))

    def entries(self) -> list[Entry]:
        """The longest unused comes first, and before it any that was never finished."""
        found = []
        for key in {name.removesuffix(".lock") for name in os.listdir(self._entries)}:
            try:
                record = self._entries / key / _RECORD
                found.append(
                    Entry(
                        record.stat().st_mtime, json.loads(record.read_bytes()).get("size", _LEAST_SIZE), key
                    )
                )
            except (OSError, ValueError):
                found.append(Entry(0, 0, key))
        return sorted(found)

    def _in_use(self) -> set[str]:
        keys = set()
        for user in (each for each in self.users.iterdir() if each.name != "lock"):
            try:
                with suppress(FileNotFoundError), locked(user, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    user.unlink()  # its process is gone
            except BlockingIOError:
                keys.update(user.read_text().split())
        return keys

    def shrink(self, limit: int) -> None:
        self._added = 0
        with locked(self.users / "lock", fcntl.LOCK_EX):
            entries, in_use = self.entries(), self._in_use()
            size = sum(each.size for each in entries)
            for each in entries:
                if each.key not in in_use and (size > limit or not each.used_at):
                    self._remove(self._entries / each.key)
                    (self._entries / f"{each.key}.lock").unlink(missing_ok=True)
                    size -= each.size

    def close(self) -> None:
        with suppress(OSError), self._used:
            os.unlink(self._used.name)
        with suppress(OSError):
            if self._has_made:
                self.shrink(self.limit)
