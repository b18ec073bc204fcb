"""The parts of one agent, judge, setup or check, which grow as its runs are seen to read and write."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from threading import RLock

from attrs import field, frozen

from heldout.fingerprints.files import (
    Stamp,
    digests_of,
    entries_of,
    files_below,
    inodes_being_written,
    is_log,
    is_users,
    short,
    stamp_of,
)
from heldout.sandbox.hidden import HiddenPaths, is_shared_folder, is_under, within
from heldout.storage.cache import cache_root
from heldout.storage.memos import written_reports
from heldout_core.digests import digest
from heldout_core.programs.mentions import is_session_variable
from heldout_core.programs.secret_digests import is_provider_key, variables_digest
from heldout_core.programs.visibility import SOURCE_SUFFIXES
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
_DATABASE_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".duckdb")


@frozen(slots=False)
class Surroundings:
    """The machine as an evaluation finds it."""

    hidden: HiddenPaths
    # As they were at the start, since a run that sets a variable will do so again.
    variables: Mapping[str, str] = field(factory=lambda: dict(os.environ), repr=False)
    _programs: dict[str, set[str]] = field(factory=dict, init=False)

    @cached_property
    def never_code(self) -> frozenset[str]:
        """The results, the store and the files of tasks. A suite's folder may also hold a judge's data."""
        paths = [*self.hidden.others, *filter(os.path.isfile, self.hidden.suites)]
        if cache := cache_root():
            paths.append(str(cache))
        return frozenset(os.path.realpath(path) for path in paths)

    @cached_property
    def not_searched(self) -> frozenset[str]:
        """Where no files are looked for that code may use without naming them."""
        return self.never_code | self.hidden.paths([])

    def users_programs(self, search_path: str) -> set[str]:
        """The names in those folders of a PATH that are not the system's."""
        if search_path not in self._programs:
            folders = [folder for folder in search_path.split(os.pathsep) if is_users(folder + os.sep)]
            self._programs[search_path] = {name for folder in folders for name in entries_of(folder)}
        return self._programs[search_path]

    @cached_property
    def _logs(self) -> set[int]:
        return inodes_being_written()

    @cached_property
    def _reports(self) -> set[str]:
        return set(written_reports())

    def is_report_or_log(self, path: str, stamp: Stamp | None) -> bool:
        return path in self._reports or (stamp is not None and stamp.inode in self._logs)


def _as_text(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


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
        self.sources: set[str] = (
            set()
        )  # the files in which its own functions are written, or that its command names
        self.names_in_code: set[str] = set()  # of files and folders, whether they exist yet or not
        self.is_observed = False  # whether it runs in this process
        self.starts_programs = False
        self.is_confined = is_confined
        self.writable: list[str] = []  # what its runs were given to write
        self.find_files: Callable[[], Iterable[str]] = tuple  # for those that have appeared since
        self.at_end: Callable[[], object] = tuple
        self._written: dict[
            str, str
        ] = {}  # for each file that runs both read and write, its value before that
        self._names: dict[str, str] = {}  # as they are stored, by path
        self._paths: dict[str, str] = {}  # of the stored names that were looked for
        self._listings: dict[str, dict[str, str]] = {}
        self._lock = RLock()

    def is_own(self, path: str) -> bool:
        return is_users(path) and not is_under(path.rstrip(os.sep), self.surroundings.never_code)

    def files_below(self, folder: str, with_dot_files: bool = True) -> Iterator[str]:
        return files_below(folder, self.surroundings.not_searched, with_dot_files)

    def _relative(self, path: str) -> str:
        if path.startswith(self.root + os.sep):
            name = path[len(self.root) + 1 :]
        elif path == self.root or not is_shared_folder(os.path.commonpath([path, self.root])):
            name = os.path.relpath(path, self.root)
        elif within(path, home := os.path.realpath(os.path.expanduser("~"))):
            name = os.path.join("~", os.path.relpath(path, home))
        else:
            name = path
        return _as_text(name)

    def name_of(self, path: str) -> str:
        """The form in which a path is stored."""
        if path not in self._names:
            relative = self._relative(path)
            pieces = relative.split(os.sep)
            if not path.endswith(SOURCE_SUFFIXES):
                pieces = [each if self._is_in_code(each) else withheld(each) for each in pieces]
            self._names[path] = "/".join(pieces)
        return self._names[path]

    def _is_in_code(self, piece: str) -> bool:
        return piece in ("", ".", "..", "~") or piece in self.names_in_code

    def path_of(self, name: str) -> str:
        """A withheld name is looked for among those that are there now."""
        path = os.sep if name.startswith("/") else self.root
        for piece in name.split("/"):
            if piece == "~":
                path = os.path.realpath(os.path.expanduser("~"))
            elif is_withheld(piece):
                path = os.path.join(path, self._by_withheld_name(path).get(piece, piece))
            else:
                path = os.path.normpath(os.path.join(path, piece))
        self._paths[name] = path
        return path

    def _by_withheld_name(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            self._listings[folder] = {}
            with suppress(OSError):
                self._listings[folder] = {withheld(_as_text(name)): name for name in os.listdir(folder)}
        return self._listings[folder]

    def in_full(self, part: str) -> str:
        """The name of one of its parts, for a message to the user, with nothing withheld."""
        what, _, name = part.rpartition(" ")
        paths = self._paths | {stored: path for path, stored in self._names.items()}
        is_own = part.startswith(f"{self.owner}'s ")
        return f"{what} {self._relative(paths[name])}" if is_own and name in paths else part

    def _file_part(self, path: str) -> str:
        return self.owner + FILE + self.name_of(path)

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
        if is_session_variable(name) or is_provider_key(name, value or ""):
            return None
        return ABSENT if value is None else short(variables_digest({name: value}))

    def _listing(self, folder: str, outputs: Collection[str]) -> str:
        """Subfolders are left out, since each evaluation adds one of results."""
        paths = (entry.path for entry in entries_of(folder).values() if entry.is_file())
        names = [
            name
            for path in paths
            if self.is_own(path)
            and not self.surroundings.is_report_or_log(path, stamp_of(path))
            and not is_output(name := self.name_of(path), outputs)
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
        self.add_variables([name], OPTIONAL)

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
            self._paths[self.name_of(folder)] = folder
            self._set(self.owner + FOLDER + self.name_of(folder), joined(value, OPTIONAL))

    def saw_written(self, path: str, has_others_like_it: bool) -> None:
        """A run wrote the file, and it need not have been a run of this code."""
        with self._lock:
            if not self.is_own(path):
                return
            value = self.parts.get(part := self._file_part(path), "")
            was_read = has_mark(value, READ) or (bool(value) and path.endswith(_DATABASE_SUFFIXES))
            if was_read and not has_mark(value, ABSENT) and not has_mark(value, EXCUSED):
                self._written[path] = joined(value, READ)
            if value:
                self._set(part, EXCUSED)
            else:
                self.stamps[path] = None  # so that reading it back does not make it a part
            is_named = has_mark(value, NAMED) or os.path.basename(path) in self.names_in_code
            is_alone = is_named or not has_others_like_it
            pattern = output_pattern(self.name_of(path), is_alone)
            if (output := self.owner + OUTPUT + pattern) not in self.parts:
                self._set(output, EXCUSED)
                for name in [name for name in self.parts if FOLDER in name]:
                    self.saw_listing(self._paths[name.partition(FOLDER)[2]])

    def finish(self) -> None:
        """A file that runs read and then wrote, such as a database, may be found as it was or as they left it."""
        with self._lock:
            stamps = {path: stamp_of(path) for path in self._written}
            for path, found in digests_of(stamps, f"{self.owner} {self.root}").items():
                self._set(self._file_part(path), joined(self._written.pop(path), found))
            at_end, self.at_end = self.at_end, tuple
        at_end()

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
        paths = {name: self.path_of(name.partition(FILE)[2]) for name in further if FILE in name}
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
                now[name] = joined(self._listing(self.path_of(name.partition(FOLDER)[2]), outputs), OPTIONAL)
            elif VARIABLE in name and (variable := self._variable(name.partition(VARIABLE)[2])):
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
            if FILE in name and has_mark(earlier, EXCUSED):
                self._set(name, EXCUSED)
            elif FILE in name and has_mark(earlier, READ):
                self._set(name, joined(value, READ))
            else:
                self._set(name, value)
