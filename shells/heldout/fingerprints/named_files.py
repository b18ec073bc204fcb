"""Finding the files that some code names, and those that the scripts among them name in turn."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from heldout.fingerprints.files import entries_of, files_below
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.sandbox.commands import shebang
from heldout.sandbox.grants import is_shared_folder
from heldout.sandbox.hidden import within
from heldout_core.limits import MIB
from heldout_core.programs.mentions import Mentions, mentions_in
from heldout_core.programs.visibility import SOURCE_SUFFIXES

_CONFIGURATION_SUFFIXES = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".env")
_LARGEST_CONFIGURATION = MIB // 16
_MOST_FILES_IN_A_FOLDER = 2000
# The scripts of a larger program count all the same, as its folder's files do.
_MOST_SCRIPTS_READ = 200
_PYTHON_COMMENTS = re.compile(r'^[ \t]*(?:#.*|"""(?s:.*?)""")', re.MULTILINE)
_OTHER_COMMENTS = re.compile(r"^[ \t]*(?:#|//|\*|/\*).*", re.MULTILINE)


def is_script(path: str) -> bool:
    return path.endswith(SOURCE_SUFFIXES) or ("." not in os.path.basename(path) and bool(shebang(path)))


def mentions_of(path: str) -> Mentions:
    text = ""
    with suppress(OSError):
        if os.path.getsize(path) <= MIB:
            text = Path(path).read_text(errors="replace")
    return mentions_in((_PYTHON_COMMENTS if path.endswith(".py") else _OTHER_COMMENTS).sub("", text))


class NamedFiles:
    """`bases` are where relative paths may start, beside each script's own folder and the one above it."""

    def __init__(self, fingerprint: Fingerprint, bases: Sequence[str], reads_configuration: bool) -> None:
        self._fingerprint, self._bases = fingerprint, bases
        self._reads_configuration = reads_configuration
        self.files: set[str] = set()  # by their own names
        self.in_folders: set[str] = set()  # by the name of a folder, or by a pattern
        self.variables: set[str] = set()
        self.suffixes: set[str] = set()  # strings such as ".md", by which code may pick files from a listing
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
        values = self._fingerprint.surroundings.variables
        variables = mentions.variables(values)
        self.variables.update(variables)
        self.suffixes.update(path for path in mentions.paths if re.fullmatch(r"\.\w+", path))
        paths = {*mentions.paths, *(values[name] for name in variables if len(values[name]) < 1000)}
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

    def _find(self, paths: set[str], bases: Sequence[str]) -> tuple[set[str], set[str]]:
        """Code often puts a path together, so each of its pieces is looked for in each folder that is named."""
        is_own = self._fingerprint.is_own
        whole = {os.path.normpath(os.path.expanduser(path)) for path in paths if path.startswith(("/", "~/"))}
        whole |= {
            os.path.normpath(os.path.join(base, path)) for base in bases for path in paths if "../" in path
        }
        files = {os.path.realpath(path) for path in whole if is_own(path) and os.path.isfile(path)}
        named_folders = [
            os.path.realpath(path)
            for path in sorted(whole)
            if os.path.isdir(path) and path.count("/") > 1 and not is_shared_folder(os.path.realpath(path))
        ]
        pieces = {piece for path in paths for piece in path.split("/") if piece.strip(".*")}
        patterns = [piece for piece in pieces if "*" in piece]
        # A pattern is taken to be for the code's own folder only when the code names no other.
        names_a_folder = any(
            entry.is_dir() for name, entry in self._entries(bases[0]).items() if name in pieces
        )
        in_folders: set[str] = set()
        pending, seen = [*bases, *named_folders], set[str]()
        while pending:
            if (folder := pending.pop()) in seen:
                continue
            seen.add(folder)
            entries = self._entries(folder)
            found = [entries[name] for name in pieces & entries.keys() if is_own(entries[name].path)]
            files.update(entry.path for entry in found if entry.is_file())
            pending += [entry.path for entry in found if entry.is_dir() and entry.path.count("/") < 64]
            # A folder that holds the code is named only as the start of other paths.
            is_around_code = any(within(base, folder) for base in bases)
            if not is_around_code and not found:
                below = files_below(folder, self._fingerprint.hidden) if entries else ()
                in_folders.update(islice(below, _MOST_FILES_IN_A_FOLDER))
            elif not is_around_code or (folder == bases[0] and not names_a_folder):
                matching = (name for name in entries if any(fnmatchcase(name, each) for each in patterns))
                in_folders.update(
                    entries[name].path
                    for name in matching
                    if entries[name].is_file() and is_own(entries[name].path)
                )
        return {path for path in files if is_own(path)}, in_folders

    def _modules(self, modules: Iterable[str], bases: Sequence[str]) -> Iterator[str]:
        """A package stands for all the source in it."""
        for base in bases:
            for module in modules:
                folder, name = os.path.split(os.path.normpath(os.path.join(base, module)))
                if (
                    module[0] not in "./"
                    and module.partition("/")[0] not in self._entries(base)
                    and "/" in module
                ):
                    continue
                entries = self._entries(folder)
                for suffix in (*SOURCE_SUFFIXES, ".json"):
                    if name + suffix in entries and (suffix != ".json" or module.startswith(".")):
                        yield from filter(self._fingerprint.is_own, [entries[name + suffix].path])
                package = entries.get(name)
                if package and package.is_dir() and self._fingerprint.is_own(package.path + os.sep):
                    below = islice(
                        files_below(package.path, self._fingerprint.hidden), _MOST_FILES_IN_A_FOLDER
                    )
                    yield from (path for path in below if path.endswith(SOURCE_SUFFIXES))
