"""Finding the files that some code names, and those that the scripts among them name in turn."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice, product
from pathlib import Path

from heldout.fingerprints.files import Stamp, entries_of, is_script, stamp_of
from heldout.fingerprints.fingerprint import MOST_FILES_IN_A_FOLDER, Fingerprint
from heldout.sandbox.hidden import is_shared_folder, within
from heldout_core.limits import MIB
from heldout_core.programs.mentions import Mentions, mentions_in
from heldout_core.programs.visibility import SOURCE_SUFFIXES

_CONFIGURATION_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".env")
_LARGEST_CONFIGURATION = MIB // 16
# The scripts of a larger program count all the same, as its folder's files do.
_MOST_SCRIPTS_READ = 200
_PYTHON_COMMENTS = re.compile(r'^[ \t]*(?:#.*|"""(?s:.*?)""")', re.MULTILINE)
_OTHER_COMMENTS = re.compile(r"^[ \t]*(?:#|//|\*|/\*).*", re.MULTILINE)


def mentions_of(path: str) -> Mentions:
    return _mentions_of(path, stamp_of(path))


@lru_cache(maxsize=_MOST_SCRIPTS_READ)
def _mentions_of(path: str, stamp: Stamp | None) -> Mentions:
    """Comments are left out, since one about the agent would make its file the judge's."""
    text = ""
    with suppress(OSError):
        if stamp and stamp.size <= MIB:
            text = Path(path).read_text(errors="replace")
    return mentions_in((_PYTHON_COMMENTS if path.endswith(".py") else _OTHER_COMMENTS).sub("", text))


class NamedFiles:
    """`bases` are where relative paths may start, beside each script's own folder and the one above it."""

    def __init__(self, fingerprint: Fingerprint, bases: Sequence[str], reads_configuration: bool) -> None:
        self._fingerprint, self._bases = fingerprint, bases
        self._reads_configuration = reads_configuration
        self.files: set[str] = set()  # by their own names
        self.in_folders: set[str] = set()  # by the name of a folder, or by a pattern
        self.folders: set[str] = set()  # those that it names, with or without any of their files
        self.names: set[str] = set()  # of files and folders, whether they exist or not
        self.variables: set[str] = set()
        self.written: set[str] = set()  # the names of files that it only writes
        self.suffixes: set[str] = set()
        self.lists_folders = False
        self._quoted: set[str] = set()
        self._listings: dict[str, dict[str, os.DirEntry[str]]] = {}
        self._read: set[str] = set()

    def already_read(self, paths: Iterable[str]) -> None:
        self._read.update(paths)

    def follow_script(self, path: str) -> None:
        if path not in self._read and len(self._read) < _MOST_SCRIPTS_READ:
            self._read.add(path)
            self.follow(mentions_of(path), os.path.dirname(path))

    def follow(self, mentions: Mentions, folder: str) -> None:
        """`folder` is that of the code."""
        self.names.update(piece for path in mentions.paths for piece in path.split("/"))
        self.written.update(map(os.path.basename, mentions.written))
        self.suffixes.update(mentions.suffixes)
        self._quoted.update(mentions.quoted)
        self.lists_folders |= mentions.lists_folders
        self.follow_values(mentions, folder)

    def follow_values(self, mentions: Mentions, folder: str) -> None:
        """For paths that need not stand in the code itself."""
        values = self._fingerprint.surroundings.variables
        variables = mentions.variables(values)
        self.variables.update(variables)
        paths = {*mentions.paths, *(values[name] for name in variables if len(values[name]) < 1000)}
        paths.update(
            word + suffix for word in self._quoted for suffix in self.suffixes
        )  # as in f"{name}.json"
        bases = list(dict.fromkeys([folder, os.path.dirname(folder), *self._bases]))
        files, in_folders = self._find(paths, bases)
        files.update(self._modules(mentions.modules, bases))
        new = (files | in_folders) - self.files - self.in_folders
        self.files |= files
        self.in_folders |= in_folders
        for path in sorted(new):
            if (path in files and is_script(path)) or self._is_configuration(path, files):
                self.follow_script(path)

    def _is_configuration(self, path: str, named: set[str]) -> bool:
        if not (self._reads_configuration and path in named and path.endswith(_CONFIGURATION_SUFFIXES)):
            return False
        return os.path.getsize(path) <= _LARGEST_CONFIGURATION

    def _entries(self, folder: str) -> dict[str, os.DirEntry[str]]:
        if folder not in self._listings:
            entries = entries_of(folder) if self._fingerprint.is_own(folder + os.sep) else {}
            self._listings[folder] = entries
        return self._listings[folder]

    def _whole_paths(self, paths: set[str], bases: Sequence[str]) -> list[str]:
        """Those that lead out of the bases."""
        absolute = {os.path.expanduser(path) for path in paths if path.startswith(("/", "~/"))}
        upwards = {os.path.join(base, path) for base in bases for path in paths if "../" in path}
        existing = (os.path.realpath(path) for path in absolute | upwards if os.path.exists(path))
        # One at the top of the machine is the end of a path whose start is worked out, as in `base + "/data"`.
        return sorted(
            path
            for path in existing
            if self._fingerprint.is_own(path) and path.count("/") > 1 and not is_shared_folder(path)
        )

    def _find(self, paths: set[str], bases: Sequence[str]) -> tuple[set[str], set[str]]:
        """Code often puts a path together, so each of its pieces is looked for in each folder that is named.

        A folder counts whole when nothing in it is named, unless it holds the code itself.
        """
        own, whole_paths = self._fingerprint, self._whole_paths(paths, bases)
        pieces = {piece for path in paths for piece in path.split("/") if piece.strip(".*")}
        files, in_folders = set(filter(os.path.isfile, whole_paths)), set[str]()
        pending, seen = [*bases, *filter(os.path.isdir, whole_paths)], set[str]()
        named_folders = []
        while pending:
            if (real := os.path.realpath(folder := pending.pop())) in seen:
                continue
            seen.add(real)
            entries = self._entries(folder)
            found = [entries[name] for name in pieces & entries.keys() if own.is_own(entries[name].path)]
            files.update(entry.path for entry in found if stamp_of(entry.path))
            pending += [entry.path for entry in found if os.path.isdir(entry)]
            if any(within(base, folder) for base in bases) or folder in own.surroundings.not_searched:
                continue
            named_folders.append(folder)
            self.folders.add(folder)
            if entries and not found and self.names.isdisjoint(entries):
                in_folders.update(islice(own.files_below(folder), MOST_FILES_IN_A_FOLDER))
        patterns = [piece for piece in pieces if "*" in piece]
        for folder in named_folders or bases[:1]:
            in_folders.update(self._matching(folder, patterns))
        return files, in_folders

    def _matching(self, folder: str, patterns: Sequence[str]) -> Iterator[str]:
        if not patterns:
            return
        for name, entry in self._entries(folder).items():
            is_match = any(fnmatchcase(name, pattern) for pattern in patterns)
            if is_match and stamp_of(entry.path) and self._fingerprint.is_own(entry.path):
                yield entry.path

    def _modules(self, modules: Iterable[str], bases: Sequence[str]) -> Iterator[str]:
        """A package stands for all the source in it."""
        for base, module in product(bases, modules):
            folder, name = os.path.split(os.path.normpath(os.path.join(base, module)))
            entries = self._entries(folder)
            suffixes = (*SOURCE_SUFFIXES, ".json") if module.startswith(".") else SOURCE_SUFFIXES
            yield from (entries[name + suffix].path for suffix in suffixes if name + suffix in entries)
            package = entries.get(name)
            if package and os.path.isdir(package) and self._fingerprint.is_own(package.path + os.sep):
                below = islice(self._fingerprint.files_below(package.path), MOST_FILES_IN_A_FOLDER)
                yield from (path for path in below if path.endswith(SOURCE_SUFFIXES))
