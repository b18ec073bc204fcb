"""What is kept of one evaluation's runs, in its folder of the store.

Attempts are lines of one file, as in the journal. What a run printed, and what it did to its workspace, are plain
files named after the run. A store that cannot be written costs no run: it only keeps less, and says so.
"""

import fcntl
import json
import os
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Protocol

from attrs import define, field

from heldout.storage.files import storing, write_privately
from heldout.storage.masking import Masker
from heldout.storage.store import ATTEMPTS, Store, new_evaluation_id, size_of
from heldout.storage.transcripts import transcripts_folder
from heldout_core.errors import EvaluationError, Refusal
from heldout_core.lifecycle.attempts import Attempt, FileChanges, KeptTask, attempt_line, parse_attempts
from heldout_core.lifecycle.calls import PlannedRun
from heldout_core.lifecycle.masking import unmasked_changes
from heldout_core.lifecycle.reuse import Reused
from heldout_core.suites.task import Task

_TASKS = "tasks.json"
_CHANGES = "changes"
_DIFF = "diff.txt"
_KEPT_BYTES = 64 * 1024
_ERRORS_COMPARED = 200
_RUNS_NAMED = 5
_OVER_LIMIT = "they are over the store's limit; raise HELDOUT_STORE_LIMIT"
# These are copies of what the attempt holds, for a reader of transcripts.
_ONLY_IN_TRANSCRIPTS = ("reply.txt", "answer.txt")
_OF_GRADING = ("check", "failed-tests", "judge", "setup")


class Keeper(Protocol):
    """Where a run's parts go: to the store, or from a worker to the client."""

    def keep(self, run_id: str, name: str, output: bytes, *, explains_error: bool = False) -> None: ...
    def keep_attempt(self, run_id: str, attempt: Attempt, changes: bytes = b"") -> None: ...
    def add_agent_time(self, run_id: str, seconds: float) -> None: ...
    def changes(self, run_id: str) -> bytes: ...


def kept_changes(keeper: Keeper, planned: PlannedRun) -> FileChanges:
    """The files of the attempt that a run is to grade again, as the agent left them."""
    packed = keeper.changes(planned.run_id)
    if not (packed and isinstance(planned.answer, Attempt)):
        raise Refusal("the files of its kept attempt are gone; run the same command again")
    return FileChanges.unpacked(unmasked_changes(planned.answer, packed))


class KeptRuns:
    """Reads an evaluation's folder. One that was dropped, or never kept, holds nothing."""

    def __init__(self, store: Store | None, evaluation: str | None) -> None:
        self.folder = store.root / evaluation if store and evaluation else None

    def _read(self, name: str) -> bytes:
        with suppress(OSError):
            return (self.folder / name).read_bytes() if self.folder else b""
        return b""

    def attempts(self, wanted: Collection[str] | None = None) -> dict[str, Attempt]:
        """As they are stored, with their masks. `Masker.unmasked` gives them as they were."""
        if self.folder is None or not (self.folder / ATTEMPTS).is_file():
            return {}
        with storing(self.folder), open(self.folder / ATTEMPTS, "rb") as lines:
            found = {
                run_id: each for run_id, each in parse_attempts(lines) if wanted is None or run_id in wanted
            }
        return {run_id: each for run_id, each in found.items() if self._has_files(run_id, each)}

    def _has_files(self, run_id: str, attempt: Attempt) -> bool:
        with suppress(OSError):
            size = attempt.changes_bytes and os.path.getsize(f"{self.folder}/{run_id}.{_CHANGES}")
            return size == attempt.changes_bytes
        return False

    def changes(self, run_id: str) -> bytes:
        return self._read(f"{run_id}.{_CHANGES}")

    def tasks(self) -> dict[str, KeptTask]:
        with suppress(ValueError, TypeError):
            return {task.id: task for task in (KeptTask(**each) for each in json.loads(self._read(_TASKS)))}
        return {}

    @cached_property
    def names(self) -> Mapping[str, list[str]]:
        """The files of each run."""
        names = defaultdict(list)
        if self.folder and self.folder.is_dir():
            for file in sorted(os.listdir(self.folder)):
                run_id, _, name = file.partition(".")
                names[run_id].append(name)
        return names

    def printed(self, run_id: str) -> dict[str, bytes]:
        return {name: self._read(f"{run_id}.{name}") for name in self.names[run_id] if name != _CHANGES}


@define
class Usage:
    """What an evaluation takes of the store. The sides of a duel or a race have one between them."""

    size: int = 0
    is_over_limit: bool = False
    folders: set[str] = field(factory=set)
    lock: Lock = field(factory=Lock)


class RunKeeper:
    """Writes an evaluation's folder, and copies what is text to the transcripts, if the user asked for those.

    Until `begin`, and for an evaluation without a results folder, the store gets only what explains an error.
    """

    def __init__(self, store: Store | None, transcripts: Path | None) -> None:
        self._store, self._chosen_transcripts = store, transcripts
        self.evaluation = new_evaluation_id()
        self.masker, self.usage = Masker(), Usage()
        self.tell: Callable[[str], object] = lambda _: None
        self.trouble: str | None = None
        self.agent_seconds: dict[str, float] = {}  # of the runs under way
        # The id of each of the latest runs that erred, and what explains that.
        self.errors: deque[tuple[str, bytes]] = deque(maxlen=_ERRORS_COMPARED)
        self.printed_to: Path | None = None
        self._keeps_all = self._began = False
        self._log: int | None = None
        self._lock = Lock()
        self._taken_from: dict[str, tuple[KeptRuns, str]] = {}  # with each run's id there

    def begin(self, evaluation: str, tasks: Sequence[Task] | None) -> None:
        self.evaluation, self._began = evaluation, True
        self._keeps_all = tasks is not None and self._store is not None
        if self._keeps_all:
            kept = [self.masker.task(KeptTask.of(task))._asdict() for task in tasks or ()]
            self._put(_TASKS, json.dumps(kept).encode())

    def tell_of_masked(self, attempts: Mapping[str, Attempt]) -> None:
        """Name those of some attempts that are not graded again because a credential in them has changed."""
        lost = {
            run_id: each.why_not_kept
            for run_id, each in attempts.items()
            if each.masked and each.why_not_kept
        }
        if lost:
            named = ", ".join(sorted(lost)[:_RUNS_NAMED])
            if len(lost) > _RUNS_NAMED:
                named += f" and {len(lost) - _RUNS_NAMED:,} more"
            self.trouble = f"{named} could not be graded again, since the agent {lost[min(lost)]}"

    @property
    def kept(self) -> KeptRuns:
        return KeptRuns(self._store, self.evaluation)

    @cached_property
    def transcripts(self) -> Path | None:
        return self._chosen_transcripts and transcripts_folder(self._chosen_transcripts, self.evaluation)

    def _open(self, store: Store) -> int:
        with self._lock:
            if self._log is None:
                store.claim()
                (folder := store.root / self.evaluation).mkdir(mode=0o700, exist_ok=True)
                # On NFS, a shared lock needs a file that is open for reading.
                self._log = os.open(folder / ATTEMPTS, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
                fcntl.flock(self._log, fcntl.LOCK_SH)
                store.reopen(folder)
                with self.usage.lock:
                    self.usage.size += size_of(folder)
                    self.usage.folders.add(self.evaluation)
            return self._log

    def _has_room(self, store: Store, size: int) -> bool:
        usage = self.usage
        with usage.lock:
            if usage.size + size <= store.limit:
                usage.size += size
                return True
            is_news, usage.is_over_limit = not usage.is_over_limit, True
        if is_news:
            self.trouble = _OVER_LIMIT
            self.tell(
                f"Note: further attempts may not be kept, since {_OVER_LIMIT}. No other evaluation is dropped."
            )
            store.mark_over_limit(store.root / self.evaluation)
        return False

    def _note(self, error: OSError | EvaluationError) -> None:
        why = (
            error.message
            if isinstance(error, EvaluationError)
            else f"the store cannot be written ({error.strerror})"
        )
        is_news, self.trouble = self.trouble is None, f"{why}. HELDOUT_STORE moves the store"
        if is_news and self._keeps_all:
            self.tell(f"Note: the runs go on, but their attempts may not be kept: {self.trouble}.")

    def _put(self, name: str, content: bytes | Path) -> bool:
        """A file is replaced and never rewritten, since another evaluation may hold a link to it."""
        if (store := self._store) is None:
            return False
        try:
            self._open(store)
            if self._has_room(store, len(content) if isinstance(content, bytes) else content.stat().st_size):
                _replace(f"{store.root}/{self.evaluation}/{name}", content)
                return True
        except (OSError, EvaluationError) as error:
            self._note(error)
        return False

    def keep(self, run_id: str, name: str, output: bytes, *, explains_error: bool = False) -> None:
        explains_error = explains_error and bool(output.strip())
        if not (explains_error or self._keeps_all or (self._began and self._chosen_transcripts)):
            return
        output = self.masker.printed(output)
        # The end of what was printed says most, and the start of a diff.
        part = output[:_KEPT_BYTES] if name == _DIFF else output[-_KEPT_BYTES:]
        if explains_error and not name.startswith(_OF_GRADING):
            self.errors.append((run_id, part))
        is_stored = (self._keeps_all or explains_error) and name not in _ONLY_IN_TRANSCRIPTS
        if is_stored and self._put(f"{run_id}.{name}", part) and explains_error:
            self.printed_to = self.printed_to or self.kept.folder
        if self.transcripts:
            _replace(f"{self.transcripts}/{run_id}.{name}", output, keep_empty=True)
            self.printed_to = self.transcripts

    def add_agent_time(self, run_id: str, seconds: float) -> None:
        self.agent_seconds[run_id] = self.agent_seconds.get(run_id, 0) + seconds

    def keep_attempt(self, run_id: str, attempt: Attempt, changes: bytes = b"") -> None:
        if not self._keeps_all or (store := self._store) is None:
            return
        attempt, changes = self.masker.attempt(attempt, changes)
        if changes and not self._put(f"{run_id}.{_CHANGES}", changes):
            return
        line = attempt_line(run_id, attempt, 1000 * self.agent_seconds.get(run_id, 0))
        try:
            log = self._log or self._open(store)
            if self._has_room(store, len(line)):
                os.write(log, line)
        except (OSError, EvaluationError) as error:
            self._note(error)

    def changes(self, run_id: str) -> bytes:
        """A store that is read-only or full could not take files over, so they are read where they were."""
        if run_id in self._taken_from:
            other, old_run_id = self._taken_from[run_id]
            return self.kept.changes(run_id) or other.changes(old_run_id)
        return self.kept.changes(run_id)

    def take_over(self, other: KeptRuns, run: Reused) -> None:
        """An evaluation holds all its own attempts, so the one that they came from can be dropped."""
        if not run.record:
            self._taken_from[run.run_id] = other, run.old_run_id
        for name in other.names[run.old_run_id]:
            if run.record or not name.startswith(_OF_GRADING):
                self._put(f"{run.run_id}.{name}", Path(f"{other.folder}/{run.old_run_id}.{name}"))
        if run.attempt:
            self.keep_attempt(run.run_id, run.attempt)

    def close(self, finished: bool) -> None:
        """An evaluation without a results folder cannot be resumed, so it counts as finished."""
        if self._log is None or (store := self._store) is None:
            return
        with suppress(OSError):
            if self.usage.is_over_limit:
                store.mark_over_limit(store.root / self.evaluation)
            store.close(store.root / self.evaluation, finished or not self._keeps_all)
            store.shrink(store.limit, spared=self.usage.folders)
        with self._lock:
            # A call that was abandoned may still try to write, and the descriptor's number will be used again.
            log, self._log, self._store, self._keeps_all = self._log, None, None, False
        os.close(log)


def _replace(path: str, content: bytes | Path, keep_empty: bool = False) -> None:
    with suppress(FileNotFoundError):
        os.unlink(path)
    if isinstance(content, Path):
        os.link(content, path)
    elif content or keep_empty:
        write_privately(path, content)
