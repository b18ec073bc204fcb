"""A program is known by all of the user's files that it may read, since what it does read cannot be seen."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from heldout.fingerprints.files import (
    digests_of,
    entries_of,
    files_below,
    is_log,
    is_script,
    is_users,
    short,
    stamp_of,
)
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.fingerprints.named_files import NamedFiles, mentions_of
from heldout.fingerprints.surroundings import Surroundings
from heldout.sandbox.commands import is_installed, is_interpreter, required_paths, resolve_command, shebang
from heldout.sandbox.grants import is_source
from heldout.sandbox.hidden import is_shared_folder
from heldout.sandbox.installations import editable_sources
from heldout_core.digests import digest
from heldout_core.programs.mentions import mentions_in
from heldout_core.programs.visibility import is_environment
from heldout_core.reports.fingerprints import NAMED, OPTIONAL

MOST_FILES_BY_NAME = 20_000  # a folder with more is one part, which keeps the manifest small
# These take what to run from a file in the working folder.
_RUNNERS = {
    **dict.fromkeys(("npm", "pnpm", "yarn"), "package.json"),
    "make": "Makefile",
    "just": "justfile",
    "cargo": "Cargo.toml",
    "go": "go.mod",
}
_BESIDE_BIN = ("bin", "lib", "libexec", "share")
_SHARED_PREFIXES = ("/usr/local", "/opt/homebrew", "/.local")


def folder_digest(folder: str) -> str:
    """Of all that is in it, by name and content."""
    found = digests_of({path: stamp_of(path) for path in files_below(folder)}, folder)
    return digest(part for path in sorted(found) for part in (os.path.relpath(path, folder), found[path]))


def _users_program(name: str, search_path: str) -> str | None:
    """An interpreter and a version manager's shim belong to the machine, wherever they lie."""
    path = None if "/" in name else shutil.which(name, path=search_path)
    if path is None or is_interpreter(path) or os.path.basename(os.path.dirname(path)) == "shims":
        return None
    return real if is_users(real := os.path.realpath(path)) else None


def _prefix_of(program: str) -> str:
    return os.path.dirname(os.path.dirname(program))


def _is_own_script(program: str) -> bool:
    return bool(shebang(program)) and not is_environment(entries_of(_prefix_of(program)))


def scripts_on_path(words: Iterable[str], search_path: str, surroundings: Surroundings) -> list[str]:
    """The user's own scripts among the programs that some words could stand for."""
    names = surroundings.users_programs(search_path).intersection(words)
    programs = (_users_program(name, search_path) for name in sorted(names))
    return [program for program in programs if program and _is_own_script(program)]


def _folders_beside(script: str) -> list[str]:
    """A script in a project's `bin` may read the project's libraries too."""
    prefix = _prefix_of(script)
    is_in_bin = os.path.basename(os.path.dirname(script)) == "bin"
    if not is_in_bin or is_shared_folder(prefix) or prefix.endswith(_SHARED_PREFIXES):
        return []
    return [folder for name in _BESIDE_BIN if os.path.isdir(folder := os.path.join(prefix, name))]


class CommandFiles:
    """The files of one command: those that it is given, those that its code names, and those that lie beside them."""

    def __init__(
        self, fingerprint: Fingerprint, command: Sequence[str], base: str, variables: Mapping[str, str]
    ) -> None:
        self._fingerprint, self._command = fingerprint, command
        self._search_path = variables.get("PATH") or fingerprint.surroundings.variables.get(
            "PATH", os.defpath
        )
        resolved = resolve_command(command, base)
        required = required_paths(resolved)
        own = [path for path in resolved.named if not (is_installed(path) and is_interpreter(path))]
        self.given = [os.path.realpath(path) for path in own]
        self.folders = [os.path.realpath(path) for path in required.sources]
        self.editable = [
            os.path.realpath(path) for each in required.programs for path in editable_sources(each)
        ]
        self.programs = list(filter(None, [_users_program(command[0], self._search_path)]))
        base = os.path.realpath(base)
        self.named = NamedFiles(fingerprint, [base, *self.folders, *self.editable], reads_configuration=True)
        self.named.follow(mentions_in(" ".join([*command, *variables.values()])), fingerprint.root)
        self._follow_scripts()
        if not fingerprint.is_confined:
            self._add_folders_of_named_scripts(base)

    def _follow_scripts(self) -> None:
        scripts = [path for path in self.given if os.path.isfile(path) and is_script(path)]
        scripts += filter(shebang, self.programs)
        for package in (path for path in self.given if os.path.exists(os.path.join(path, "__init__.py"))):
            scripts += [path for path in files_below(package) if path.endswith(".py")]
        for script in scripts:
            self.named.follow_script(script)
        words = {word for each in self._command for word in each.split()}
        for script in {*scripts, *filter(is_script, self.named.files)}:
            # In a shell script any word may be a program, and in other languages only a quoted one.
            found = mentions_of(script)
            words.update(
                found.quoted if script.endswith((".py", ".js", ".ts")) else found.words | found.paths
            )
        on_path = scripts_on_path(words, self._search_path, self._fingerprint.surroundings)
        self.programs = list(dict.fromkeys([*self.programs, *on_path]))
        for script in filter(_is_own_script, self.programs):
            self.named.follow_script(script)
            self.folders += _folders_beside(script)

    def _add_folders_of_named_scripts(self, base: str) -> None:
        if recipe := _RUNNERS.get(os.path.basename(self._command[0])):
            self.named.follow_script(os.path.join(base, recipe))
            self.folders.append(base)
        self.folders += sorted({os.path.dirname(path) for path in self.named.files if is_script(path)})

    def would_pick_up(self, path: str) -> bool:
        """Whether a new file would be a change. One right beside a script is more often a note or a report."""
        if os.path.dirname(path) not in self.folders:
            return True
        return self.named.lists_folders or path.endswith(tuple(self.named.suffixes))

    def in_folders(self) -> Iterator[str]:
        """A confined program cannot read dot files beside its scripts."""
        own = self._fingerprint
        folders = list(dict.fromkeys(self.folders))
        for folder in folders:
            if any(folder.startswith(each + os.sep) and not is_shared_folder(each) for each in folders):
                continue
            tops = [folder]
            if is_shared_folder(folder):
                tops = [entry.path for entry in entries_of(folder).values() if is_source(entry)]
            for top in filter(own.is_own, tops):
                yield from own.files_below(top, with_dot_files=not own.is_confined)


def command_fingerprint(
    owner: str,
    command: Sequence[str],
    base: str,
    surroundings: Surroundings,
    *,
    variables: Mapping[str, str] | None = None,
    readable: Sequence[str] = (),
    writable: Sequence[str] = (),
    is_confined: bool = False,
    left_out: Collection[str] = (),
) -> Fingerprint:
    """`variables` are those that it is passed. With None it has the whole environment, and those that it names count.

    The files `left_out` do not count, unless the program names one and is not kept from reading it.
    """
    sources = required_paths(resolve_command(command, base)).sources
    fingerprint = Fingerprint(owner, surroundings, next(iter(sources), base), is_confined=is_confined)
    fingerprint.writable += map(os.path.realpath, writable)
    found = CommandFiles(fingerprint, command, base, variables or {})
    given = [*found.given, *map(os.path.realpath, readable), *fingerprint.writable]
    fingerprint.names.keep_clear([*found.named.names, *filter(is_script, found.named.files), *given])
    fingerprint.sources.update(filter(os.path.isfile, given))
    left_out = set(left_out).difference(fingerprint.sources, () if is_confined else found.named.files)

    def counted(paths: Iterable[str]) -> list[str]:
        return sorted(path for path in paths if path not in left_out and not is_log(path))

    # A confined program cannot write beside itself, so a log that it names there is its input.
    by_name = sorted(found.named.files.difference(left_out)) if is_confined else counted(found.named.files)
    fingerprint.add_files([*sorted(fingerprint.sources), *by_name], NAMED)
    in_named_folders = set(found.named.in_folders)
    for folder in filter(os.path.isdir, given):
        if folder in fingerprint.writable or folder in found.folders:
            found.folders.append(folder)
        elif len(files := list(fingerprint.files_below(folder))) > MOST_FILES_BY_NAME:
            fingerprint.add(f"files in {fingerprint.names.of(folder)}", short(folder_digest(folder)))
        else:
            in_named_folders.update(files)
    fingerprint.add_files(counted(in_named_folders))
    fingerprint.named.update(fingerprint.sources, found.named.files, in_named_folders)

    if owner == "agent":  # a judge's interpreter often has the agent installed too
        found.folders += found.editable
    beside = counted(found.in_folders())
    if owner == "agent":
        fingerprint.add_files(path for path in beside if found.would_pick_up(path))
    fingerprint.add_files(beside, OPTIONAL)
    fingerprint.find_files = lambda: counted(found.in_folders())

    programs = digests_of({path: stamp_of(path) for path in found.programs}, " ".join(found.programs))
    for path, value in programs.items():
        fingerprint.add(f"program {os.path.basename(path)}", value)
    if variables is None:
        fingerprint.add_variables(sorted(found.named.variables))
    return fingerprint
