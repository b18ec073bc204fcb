"""A results folder: writing it during an evaluation, and reading it back. It is finished when it holds a report."""

import fcntl
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Event, Lock, Thread
from typing import NamedTuple

from attrs import evolve

import heldout_core
from heldout.protocols import StrPath
from heldout.storage.files import read_text, storing, unreadable, write_atomically
from heldout.storage.store import with_revealed
from heldout_core.errors import ErrorCode, EvaluationError, Refusal, invalid_options, unwrap
from heldout_core.lifecycle.schedule import RunOrder
from heldout_core.limits import MIB
from heldout_core.reports.records import EvaluationReport, RunRecord
from heldout_core.reports.results_folder import (
    FORMAT_VERSION,
    JOURNAL,
    JOURNAL_HEADER,
    MANIFEST,
    REPORT,
    RESULT_FILES,
    USED,
    Journal,
    Manifest,
    described,
    describes,
    journal_line,
    manifest_text,
    parse_journal,
    parse_manifest,
    parse_used,
    partial_report,
    used_line,
    with_parts,
    with_report,
)
from heldout_core.reports.resuming import Changes, changes, check_folder_is_ours
from heldout_core.reports.serialization import report_text

_SYNC_SECONDS = 0.5
LARGEST_REPORT = 4096 * MIB


class _JournalFile:
    """Holding the journal open is also the lock on its results folder."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with storing(path, ErrorCode.INVALID_OPTIONS):
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b", buffering=0)
        try:
            with storing(path):
                try:
                    fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    message = (
                        f"{path.parent} is being written by another evaluation; wait, or use another --out"
                    )
                    raise invalid_options(message) from None
        except BaseException:
            self._file.close()
            raise
        self._guard = Lock()
        self._unsynced = False
        self._broken: OSError | None = None
        self._closing = Event()
        self._syncer = Thread(target=self._sync_regularly, name="heldout-journal", daemon=True)
        self._syncer.start()

    def is_blank(self) -> bool:
        """Whether it holds no more than our header and a record that was cut short."""
        with self._path.open("rb") as lines:
            # A blank journal of an earlier format is ours too.
            first = re.sub(rb":[12]", b":%d" % FORMAT_VERSION, lines.readline(len(JOURNAL_HEADER)))
            return JOURNAL_HEADER.startswith(first) and not lines.readline().endswith(b"\n")

    def read(self, candidate_id: str, task_of_run: Mapping[str, str]) -> Journal:
        with self._path.open("rb") as lines:
            journal = parse_journal(lines, candidate_id, task_of_run)
        return unwrap(journal, self._path)

    def continue_at(self, size: int) -> None:
        with storing(self._path):
            self._file.truncate(size)
            if size == 0:
                self._write(JOURNAL_HEADER)

    def append(self, run: RunRecord) -> None:
        """Unbuffered, so that the record outlives this process at once, and the machine within a second."""
        line = journal_line(run)
        with self._guard:
            try:
                if self._broken is None:  # nothing may follow a record that was cut short
                    return self._write(line)
            except OSError as error:
                self._broken = error
            raise Refusal(f"{self._path} cannot be written ({self._broken.strerror}); check the disk")

    def _write(self, data: bytes) -> None:
        while data:
            data = data[self._file.write(data) :]
        self._unsynced = True

    def _sync_regularly(self) -> None:
        while not self._closing.wait(_SYNC_SECONDS):
            if self._unsynced:
                self._unsynced = False
                try:
                    os.fsync(self._file.fileno())
                except OSError as error:
                    self._broken = error

    def close(self) -> None:
        self._closing.set()
        self._syncer.join()
        with self._guard, storing(self._path), self._file:
            os.fsync(self._file.fileno())


class StoredResults(NamedTuple):
    manifest: Manifest
    written_at: float

    @classmethod
    def of(cls, folder: Path) -> "StoredResults":
        file = folder / MANIFEST
        manifest = _read_manifest(file)
        if (folder / USED).exists():
            used = read_text(folder / USED, ErrorCode.INVALID_REPORT, LARGEST_REPORT)
            manifest = with_parts(manifest, parse_used(used))
        return cls(manifest, file.stat().st_mtime)

    @property
    def first_date(self) -> str:
        """When its oldest runs were begun. Format 1 has no date."""
        provenance = self.manifest.provenance
        return (
            (provenance.work and provenance.work.carried_from) or provenance.date or utc_date(self.written_at)
        )

    def changes(self, wanted: Manifest, changed_at: Mapping[str, float]) -> Changes:
        """`changed_at` has the time at which each file among the fingerprints was last written."""
        edited = {name for name, seconds in changed_at.items() if seconds > self.written_at}
        return changes(self.manifest, wanted, edited)


def utc_date(seconds: float | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class ResultsFolder:
    """Opened, then begun, so that a refusal of any folder of an evaluation leaves all of them unchanged."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        files = [name for name in RESULT_FILES if (path / name).exists()]
        unwrap(check_folder_is_ours(path, files))
        self.stored = StoredResults.of(path) if MANIFEST in files else None
        self.journal = _JournalFile(path / JOURNAL)
        stack.callback(self.journal.close)
        self.earlier = Journal((), 0)
        self.is_finished = (path / REPORT).exists()  # looked at again, now that the folder is locked
        self.has_runs = self.is_finished or not self.journal.is_blank()

    def read_runs(self, candidate_id: str, order: RunOrder) -> None:
        self.earlier = self.journal.read(candidate_id, {run.run_id: run.task.id for run in order})

    def begin(self, manifest: Manifest, retrying: bool) -> None:
        report = self.path / REPORT
        if retrying:
            with storing(report):
                report.unlink(missing_ok=True)
        if not report.exists():
            self._write_manifest(manifest)
        self.journal.continue_at(self.earlier.whole_bytes)

    def _write_manifest(self, manifest: Manifest) -> None:
        write_atomically(self.path / MANIFEST, manifest_text(manifest))
        with storing(self.path / USED):
            (self.path / USED).unlink(missing_ok=True)

    def add_parts(self, parts: Sequence[tuple[str, str]]) -> None:
        """They are written before the run that used them, so that a kill leaves no verdict without them."""
        try:
            with open(self.path / USED, "ab") as file:
                file.write(used_line(parts))
        except OSError as error:
            raise Refusal(
                f"{self.path / USED} cannot be written ({error.strerror}); check the disk"
            ) from None

    def holds(self, report: EvaluationReport) -> bool:
        """Retrying one side of a duel can move its stop, and so change the other side's report."""
        if self.stored is None or not (self.path / REPORT).exists():
            return False
        return not report.provenance.stopping or describes(self.stored.manifest, report_text(report))

    def finish(self, manifest: Manifest, report: EvaluationReport) -> None:
        text = report_text(report)
        self._write_manifest(with_report(manifest, report, text))
        write_atomically(self.path / REPORT, text)


def _read_manifest(path: Path) -> Manifest:
    text = read_text(path, ErrorCode.INVALID_REPORT, 64 * MIB)  # it lists the tasks of each group
    return unwrap(parse_manifest(text), path)


def side_folders(folder: Path) -> list[Path]:
    """The results folders of a duel or a race, or any others that a folder holds."""
    found = sorted(each.parent for each in folder.glob(f"*/{JOURNAL}"))
    return [] if (folder / JOURNAL).exists() else found


def _missing_report(folder: Path) -> str:
    if (folder / JOURNAL).exists():
        return "holds an unfinished evaluation; run its command again with --resume"
    if sides := [each.name for each in side_folders(folder)]:
        return f"holds a duel or race; name its {' or '.join(sides[:3])} folder"
    return f"holds no {REPORT}; name the --out folder of a run"


def read_tries(folder: Path) -> tuple[StoredResults, Journal]:
    """Every try of a folder that may be unfinished, or even under way."""
    if not ((folder / MANIFEST).exists() and (folder / JOURNAL).exists()):
        raise EvaluationError(ErrorCode.INVALID_REPORT, f"{folder} {_missing_report(folder)}")
    stored = StoredResults.of(folder)
    try:
        with open(folder / JOURNAL, "rb") as lines:
            return stored, unwrap(parse_journal(lines, stored.manifest.candidate_id), folder / JOURNAL)
    except OSError as error:
        raise unreadable(folder / JOURNAL, error, ErrorCode.INVALID_REPORT) from None


def read_results_so_far(path: Path) -> EvaluationReport:
    """The same as `read_report`, but an unfinished folder gives a report that is marked as partial."""
    if not path.is_dir() or (path / REPORT).exists():
        return read_report(path)
    stored, journal = read_tries(path)
    report = unwrap(partial_report(stored.manifest, journal), path)
    return evolve(report, provenance=with_revealed(report.provenance))


def read_report(path: StrPath) -> EvaluationReport:
    """Read a results folder or a report file. The manifest beside a report supplies its suite digest."""
    file = Path(path)
    if file.is_dir():
        if not (file / REPORT).exists():
            raise EvaluationError(ErrorCode.INVALID_REPORT, f"{file} {_missing_report(file)}")
        file /= REPORT
    text = read_text(file, ErrorCode.INVALID_REPORT, LARGEST_REPORT)
    report = unwrap(heldout_core.parse_evaluation_report(text), file)
    if not file.with_name(MANIFEST).exists():
        return report
    manifest = _read_manifest(file.with_name(MANIFEST))
    # The second try is for a report that a formatter or an editor has saved again.
    if describes(manifest, text) or describes(manifest, report_text(report)):
        report = described(report, manifest)
        return evolve(report, provenance=with_revealed(report.provenance))
    return report
