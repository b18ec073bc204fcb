"""The parts of one agent, judge, setup or check, which grow as its runs are seen to read and write."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from threading import RLock

from heldout.fingerprints.files import (
    Stamp,
    digests_of,
    entries_of,
    files_below,
    is_log,
    is_users,
    short,
    stamp_of,
)
from heldout.fingerprints.stored_names import StoredNames
from heldout.fingerprints.surroundings import Surroundings
from heldout.sandbox.hidden import is_shared_folder, is_under
from heldout_core.digests import digest
from heldout_core.programs.mentions import is_session_variable
from heldout_core.programs.secret_digests import variables_digest
from heldout_core.reports.fingerprints import (
    ABSENT,
    EXCUSED,
    FILE,
    FOLDER,
    NAMED,
    OPTIONAL,
    OUTPUT,
    READ,
    VARIABLE,
    Parts,
    has_mark,
    is_output,
    is_withheld,
    joined,
    marks_of,
    output_pattern,
    output_patterns,
    parts_of,
    withheld,
)

MOST_FILES_IN_A_FOLDER = 2000  # of one that code only names
_STATE_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb", ".json", ".yaml", ".yml", ".toml", ".pkl")


class Fingerprint:
    """`root` is the folder of the code. Files are named from there, so that they are the same in another checkout."""

    def __init__(
        self, owner: str, surroundings: Surroundings, root: str | None = None, *, is_confined: bool = False
    ) -> None:
        self.owner, self.surroundings = owner, surroundings
        self.root = os.path.realpath(root or os.getcwd())
        self.parts: dict[str, str] = {}
        self.updates: list[tuple[str, str]] = []  # every part that was set, in order
        self.stamps: dict[str, Stamp | None] = {}  # of its files, by path
        self.named: set[str] = set()  # the files that its code names, or that it was seen to read
        # The files in which its own functions are written, or that its command names.
        self.sources: set[str] = set()
        self.names = StoredNames(self.root)
        self.is_observed = False  # whether it runs in this process
        self.starts_programs = False
        self.is_confined = is_confined
        self.writable: list[str] = []  # what its runs were given to write
        self.find_files: Callable[[], Iterable[str]] = tuple  # for those that have appeared since
        # Python code notes which of its settings runs have changed. It is told whether they wrote a file that it reads.
        self.note_changed_settings: Callable[[bool], object] = bool
        self.is_own_line: Callable[[str, int], bool] = lambda module, line: False
        self.rewrote_an_input = False
        # For each file that runs both read and write, its value before that.
        self._written: dict[str, str] = {}
        self._lock = RLock()

    def is_own(self, path: str) -> bool:
        return is_users(path) and not is_under(path.rstrip(os.sep), self.surroundings.never_code)

    def files_below(self, folder: str, with_dot_files: bool = True) -> Iterator[str]:
        return files_below(folder, self.surroundings.not_searched, with_dot_files)

    def in_full(self, part: str) -> str:
        """The name of one of its parts, for a message to the user, with nothing withheld."""
        for kind in (FILE, FOLDER):
            if part.startswith(start := self.owner + kind):
                return start + self.names.in_full(part.removeprefix(start))
        if part.startswith(start := self.owner + VARIABLE):
            return start + self._variable_named(part.removeprefix(start))
        return part

    def _file_part(self, path: str) -> str:
        return self.owner + FILE + self.names.of(path)

    def _set(self, name: str, value: str) -> None:
        with self._lock:
            if self.parts.get(name) != value:
                self.parts[name] = value
                self.updates.append((name, value))

    def add(self, what: str, value: str) -> None:
        self._set(f"{self.owner}'s {what}", value)

    def add_parts(self, parts: Parts) -> None:
        for name, value in parts.items():
            self._set(name, value)

    def add_code(self, path: str, value: str) -> None:
        """A Python file, by the digest of as much of it as is used."""
        self.stamps[path] = stamp_of(path)
        self.named.add(path)
        self.names.keep_clear([path])
        self._set(self._file_part(path), joined(value, READ))

    def add_files(self, paths: Iterable[str], mark: str = "") -> None:
        """A file that is a part already stays as it is."""
        stamps = {path: stamp_of(path) for path in paths if path not in self.stamps}
        stamps = {
            path: stamp
            for path, stamp in stamps.items()
            if not self.surroundings.is_report_or_log(path, stamp)
        }
        self.stamps.update(stamps)
        for path, found in digests_of(stamps, f"{self.owner} {self.root} {mark}").items():
            self._set(self._file_part(path), f"{found} {mark}".rstrip())

    def add_unnamed_files(self, folder: str, left_out: Collection[str]) -> None:
        """For a folder from which Python code may read what it does not name, where that cannot be seen."""
        if self.is_own(folder + os.sep) and not is_shared_folder(folder):
            files = (path for path in self.files_below(folder) if path not in left_out and not is_log(path))
            self.add_files(islice(files, MOST_FILES_IN_A_FOLDER), OPTIONAL)

    def add_variables(self, names: Iterable[str], mark: str = "") -> None:
        for name in names:
            if (part := self.owner + VARIABLE + name) not in self.parts and (value := self._variable(name)):
                self._set(part, joined(value, mark))

    def _variable(self, name: str) -> str | None:
        value = self.surroundings.variables.get(name)
        if is_session_variable(name):
            return None
        return ABSENT if value is None else short(variables_digest({name: value}))

    def _listing(self, folder: str, outputs: Collection[str]) -> str:
        """Subfolders are left out, since each evaluation adds one of results."""
        paths = (entry.path for entry in entries_of(folder).values() if stamp_of(entry.path))
        names = [
            name
            for path in paths
            if self.is_own(path)
            and not self.surroundings.is_report_or_log(path, stamp_of(path))
            and not is_output(name := self.names.of(path), outputs)
        ]
        return short(digest(sorted(names))) if names else ABSENT

    def saw_read(self, path: str) -> None:
        """It is called before the file is opened."""
        with self._lock:
            if not self.is_own(path) or os.path.isdir(path):
                return
            self.add_files([path], OPTIONAL)
            if (value := self.parts.get(part := self._file_part(path))) is not None:
                self.named.add(path)
                self._set(part, joined(value, READ))

    def saw_variable(self, name: str) -> None:
        """A run may make the name of a variable from its task, so one that the code does not hold is withheld."""
        is_named = self.owner + VARIABLE + name in self.parts
        if not is_named and (value := self._variable(name)):
            self._set(self.owner + VARIABLE + withheld(name), joined(value, OPTIONAL))

    def _variable_named(self, stored: str) -> str:
        names = self.surroundings.variables if is_withheld(stored) else ()
        return next((name for name in names if withheld(name) == stored), stored)

    def saw_database(self, path: str) -> None:
        """SQLite's own writes are not seen, and the latest ones may lie in a second file."""
        for file in (path, f"{path}-wal"):
            self.saw_read(file)
            self.writable.append(file)

    def may_write_unseen(self, path: str) -> bool:
        if self.is_confined:
            return False
        if not self.is_observed or self.starts_programs:
            return True
        # It may have been opened before the evaluation began, or by compiled code.
        return not has_mark(self.parts.get(self._file_part(path), ""), READ)

    @property
    def unnamed_files(self) -> set[str]:
        return self.stamps.keys() - self.named

    def leave_to_the_agent(self, paths: Iterable[str]) -> None:
        """A file that this code merely could read, and that the agent is known to use, is the agent's alone."""
        for path in paths:
            if path in self.stamps and path not in self.named and self._file_part(path) in self.parts:
                self._set(self._file_part(path), EXCUSED)

    def saw_listing(self, folder: str) -> None:
        if self.is_own(folder + os.sep) and not is_shared_folder(folder):
            value = self._listing(folder, output_patterns(self.parts))
            self._set(self.owner + FOLDER + self.names.of(folder), joined(value, OPTIONAL))

    def saw_written(self, path: str, has_others_like_it: bool) -> None:
        """A run wrote the file, and it need not have been a run of this code."""
        with self._lock:
            if not self.is_own(path):
                return
            value = self.parts.get(part := self._file_part(path), "")
            is_named = has_mark(value, NAMED) or self.names.is_in_code(path)
            # A file of such a kind holds state, even where it cannot be seen to be read.
            is_state = is_named and path.endswith(_STATE_SUFFIXES)
            was_read = has_mark(value, READ) or (bool(value) and is_state)
            if was_read and not has_mark(value, ABSENT) and not has_mark(value, EXCUSED):
                self._written[path] = joined(value, READ)
            self.rewrote_an_input |= was_read or is_state
            self.stamps.setdefault(path, None)  # so that reading it back does not make it a part
            if value or is_named:
                self._set(part, EXCUSED)
            is_alone = is_named or not has_others_like_it
            pattern = output_pattern(self.names.of(path), is_alone)
            if (output := self.owner + OUTPUT + pattern) not in self.parts:
                self._set(output, EXCUSED)
                for name in [name for name in self.parts if FOLDER in name]:
                    self.saw_listing(self.names.path_of(name.partition(FOLDER)[2]))

    def finish(self) -> None:
        """A file that runs read and then wrote, such as a database, may be found as it was or as they left it."""
        with self._lock:
            stamps = {path: stamp_of(path) for path in self._written}
            for path, found in digests_of(stamps, f"{self.owner} {self.root}").items():
                self._set(self._file_part(path), joined(self._written.pop(path), found))
            note, self.note_changed_settings = self.note_changed_settings, bool
        note(self.rewrote_an_input)

    def times_of_files(self) -> dict[str, float]:
        """When each file among its parts was last written."""
        return {
            self._file_part(path): stamp.modified_ns / 1e9 for path, stamp in self.stamps.items() if stamp
        }

    def as_of_now(self, stored: Parts) -> dict[str, str]:
        """Its parts, and what is there now for each further file and variable that earlier runs were known by."""
        stored = parts_of(stored, self.owner)
        further = {name: value for name, value in stored.items() if name not in self.parts}
        outputs = output_patterns(stored, self.parts)
        paths = {name: self.names.path_of(name.partition(FILE)[2]) for name in further if FILE in name}
        stamps = {path: stamp_of(path) for path in paths.values()}
        found = digests_of(stamps, f"{self.owner} {self.root}")
        now = {}
        for name, value in further.items():
            if OUTPUT in name or has_mark(value, EXCUSED):
                now[name] = value
            elif FILE in name and not self._no_longer_counts(paths[name], stamps[paths[name]], value):
                now[name] = joined(found[paths[name]], *marks_of(value))
            elif FILE in name:
                now[name] = value
            elif FOLDER in name:
                now[name] = joined(
                    self._listing(self.names.path_of(name.partition(FOLDER)[2]), outputs), OPTIONAL
                )
            elif VARIABLE in name and (
                variable := self._variable(self._variable_named(name.partition(VARIABLE)[2]))
            ):
                now[name] = joined(variable, *marks_of(value))
        return {**self.parts, **now}

    def _no_longer_counts(self, path: str, stamp: Stamp | None, value: str) -> bool:
        """The file has become the suite or a log since, or it is gone and observed runs had never opened it."""
        if not self.is_own(path) or self.surroundings.is_report_or_log(path, stamp):
            return True
        return self.is_observed and stamp is None and not has_mark(value, READ)

    def take_over(self, stored: Parts) -> None:
        """For when earlier runs become a part of this evaluation: what they read and wrote still holds."""
        for name, value in self.as_of_now(stored).items():
            earlier = stored.get(name, "")
            if has_mark(earlier, EXCUSED):
                self._set(name, EXCUSED)
            elif FILE in name and has_mark(earlier, READ):
                self._set(name, joined(value, READ))
            else:
                self._set(name, value)
