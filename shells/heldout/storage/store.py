"""The private store: a folder for each evaluation's attempts, a limit on their size, and what has been revealed."""

import errno
import fcntl
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from attrs import evolve, frozen

from heldout.storage.files import storing, write_privately
from heldout.storage.transcripts import check_is_ours, claim_private_folder
from heldout.workspaces.scratch import remove_tree
from heldout_core.errors import EvaluationError, invalid_options
from heldout_core.reports.records import Provenance

ATTEMPTS = "attempts.jsonl"  # an evaluation that is under way holds a shared lock on this
_CLOSED = "closed"  # whether the evaluation finished, and its size
_OVER_LIMIT = "over-limit"  # the limit that the evaluation went over, if it did
_REVEALED = "revealed.txt"
_EVALUATION = re.compile(r"[0-9a-f]{20}")
_SIZE = re.compile(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", re.IGNORECASE)
_MOST_EVALUATIONS = 1000  # each is looked at whenever one ends


def new_evaluation_id() -> str:
    return os.urandom(10).hex()


class StoredEvaluation(NamedTuple):
    """These sort in the order in which they are dropped."""

    fits: bool
    is_unfinished: bool
    changed_at: float
    size: int
    folder: str


def size_of(folder: str | Path) -> int:
    with os.scandir(folder) as entries:
        return sum(entry.stat().st_size for entry in entries)


@contextmanager
def _locked_alone(folder: str) -> Iterator[None]:
    """Raises BlockingIOError for an evaluation that is under way. NFS wants the file open for writing."""
    with open(os.path.join(folder, ATTEMPTS), "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


def _is_under_way(folder: str) -> bool:
    try:
        with _locked_alone(folder):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


def _drop(folder: str) -> None:
    with _locked_alone(folder):
        try:
            return remove_tree(folder)
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EBUSY):
                raise
    # NFS keeps a deleted file under another name for as long as it is open, as the lock was.
    return os.rmdir(folder)


@frozen
class Store:
    root: Path
    limit: int

    def claim(self) -> None:
        claim_private_folder(self.root, "the store")

    def claim_if_writable(self) -> None:
        """For one that the user has named. A folder of other files is refused, but a read-only one costs no run."""
        check_is_ours(self.root, "--store")
        with suppress(EvaluationError):
            self.claim()

    def reopen(self, folder: Path) -> None:
        (folder / _CLOSED).unlink(missing_ok=True)

    def mark_over_limit(self, folder: Path) -> None:
        (folder / _OVER_LIMIT).unlink(missing_ok=True)
        write_privately(folder / _OVER_LIMIT, b"%d" % self.limit)

    def _fits(self, folder: str, size: int) -> bool:
        with suppress(FileNotFoundError, ValueError), open(f"{folder}/{_OVER_LIMIT}", "rb") as exceeded:
            size = max(size, int(exceeded.read()) + 1)
        return size <= self.limit

    def close(self, folder: Path, finished: bool) -> None:
        self.reopen(folder)
        write_privately(folder / _CLOSED, b"%d %d" % (finished, size_of(folder)))

    def evaluations(self) -> Iterator[StoredEvaluation]:
        for name in filter(_EVALUATION.fullmatch, os.listdir(self.root) if self.root.is_dir() else ()):
            folder = f"{self.root}/{name}"
            with suppress(OSError):  # another process may be dropping it
                try:
                    with open(f"{folder}/{_CLOSED}", "rb") as closed:
                        finished, size = map(int, closed.read().split())
                except (FileNotFoundError, ValueError):
                    finished, size = False, size_of(folder)
                fits = self._fits(folder, size)
                yield StoredEvaluation(fits, not finished, os.stat(folder).st_mtime, size, folder)

    def shrink(self, limit: int, spared: Collection[str] = ()) -> None:
        """Evaluations that did not fit go first, then finished ones, oldest first. Those in `spared` stay.

        Nothing is dropped for the sake of one that did not fit, nor of one that is under way and yet may not.
        """
        held = sorted(self.evaluations())
        if sum(each.size for each in held) <= limit and len(held) <= _MOST_EVALUATIONS:
            return
        own = [each for each in held if os.path.basename(each.folder) in spared]
        others = [
            each
            for each in held
            if each not in own and not (each.is_unfinished and _is_under_way(each.folder))
        ]
        size, number = sum(each.size for each in others), len(others) + len(own)
        if all(each.fits for each in own):
            size += sum(each.size for each in own)
        for each in others:
            if size <= limit and number <= _MOST_EVALUATIONS:
                break
            with suppress(OSError):
                _drop(each.folder)
                size, number = size - each.size, number - 1

    def revealed(self) -> set[str]:
        """The asked digests of held-out tasks that somebody has looked at. Clearing the store keeps them."""
        with suppress(OSError, ValueError):
            return set((self.root / _REVEALED).read_text().split())
        return set()

    def reveal(self, digests: Collection[str]) -> None:
        self.claim()
        with storing(self.root), open(self.root / _REVEALED, "a") as file:
            file.write("".join(f"\n{each}\n" for each in set(digests) - self.revealed()))


def users_folder(variable: str, usual: str, name: str) -> str | None:
    for parent in (os.environ.get(variable, ""), os.path.expanduser(usual)):
        if os.path.isabs(parent):  # without a home folder, it would lie in the working one
            return os.path.join(parent, name)
    return None


def _default_root() -> str | None:
    return users_folder("XDG_STATE_HOME", "~/.local/state", "heldout/attempts")


def size_limit(variable: str, usual: str) -> int:
    if not (size := _SIZE.fullmatch(os.environ.get(variable, "").strip() or usual)):
        raise invalid_options(f"{variable} is not a size; write it like 500MB or 10GB")
    return int(float(size[1]) * 1024 ** " kmgt".index(size[2].lower() or " "))


def is_turned_off(choice: bool | str) -> bool:
    return not choice or (choice is True and os.environ.get("HELDOUT_STORE", "").lower() == "off")


def find_store(choice: bool | str = True) -> Store | None:
    """True is the one that HELDOUT_STORE names, or else the user's own. None when it is off or has no place."""
    root = choice if isinstance(choice, str) else os.environ.get("HELDOUT_STORE") or _default_root()
    if root is None or is_turned_off(choice):
        return None
    return Store(Path(root).absolute(), size_limit("HELDOUT_STORE_LIMIT", "2GB"))


def store_roots(choice: bool | str) -> list[str]:
    """Every store that an agent must not read, whichever is in use."""
    stores = (find_store(choice), find_store())
    return [*filter(None, [_default_root()]), *(str(store.root) for store in stores if store)]


def _stores_of_reveals(choice: bool | str) -> list[Store]:
    """The store in use, the one that is used without a choice, and the user's own."""
    stores = [find_store(choice), find_store()]
    if any(stores) and (root := _default_root()):
        stores.append(find_store(root))
    return [store for store in dict.fromkeys(stores) if store]


def remember_revealed(digests: Collection[str], choice: bool | str) -> None:
    """It is enough that one store remembers, so a read-only one can be looked at."""
    stores, failures = _stores_of_reveals(choice), []
    for store in stores:
        try:
            store.reveal(digests)
        except EvaluationError as error:
            failures.append(error)
    if failures and len(failures) == len(stores):
        raise invalid_options(f"a reveal must be remembered, but {failures[-1].message}")


def with_revealed(provenance: Provenance, choice: bool | str = True) -> Provenance:
    revealed = {each for store in _stores_of_reveals(choice) for each in store.revealed()}
    count = sum(map(revealed.__contains__, provenance.asked_digests.values())) if revealed else 0
    return evolve(provenance, revealed_tasks=count) if count > provenance.revealed_tasks else provenance
