"""A program is known by all of the user's files that it may read, since what it does read cannot be seen."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from heldout.fingerprints.files import (
    digests_of,
    entries_of,
    files_below,
    is_users,
    short,
    stamp_of,
)
from heldout.fingerprints.fingerprint import Fingerprint, Surroundings
from heldout.fingerprints.named_files import NamedFiles, is_script, mentions_of
from heldout.sandbox.commands import (
    PYTHON,
    is_installed,
    is_interpreter,
    required_paths,
    resolve_command,
    shebang,
)
from heldout.sandbox.grants import is_shared_folder, is_source
from heldout.sandbox.installations import editable_sources
from heldout_core.digests import digest
from heldout_core.programs.mentions import mentions_in
from heldout_core.programs.visibility import is_environment
from heldout_core.reports.fingerprints import NAMED, OPTIONAL, joined
from heldout_core.suites.task import Check, Setup, Task

_MOST_FILES_BY_NAME = 20_000  # a folder with more is one part, which keeps the manifest small


def folder_digest(folder: str) -> str:
    """Of all that is in it, by name and content."""
    found = digests_of({path: stamp_of(path) for path in files_below(folder)}, folder)
    return digest(part for path in sorted(found) for part in (os.path.relpath(path, folder), found[path]))


def _is_users_program(path: str) -> bool:
    """An interpreter and a version manager's shim belong to the machine, wherever they lie."""
    return is_users(path) and not is_interpreter(path) and os.path.basename(os.path.dirname(path)) != "shims"


def _scripts_on_path(words: Iterable[str], search_path: str) -> list[str]:
    """The user's own scripts among the programs that some words could stand for."""
    folders = [folder for folder in search_path.split(os.pathsep) if is_users(folder + os.sep)]
    names = {name for folder in folders for name in entries_of(folder)}.intersection(words)
    found = (shutil.which(name, path=search_path) for name in sorted(names))
    return [
        os.path.realpath(path)
        for path in found
        if path and _is_users_program(path) and shebang(path) and not _is_in_an_environment(path)
    ]


def _is_in_an_environment(program: str) -> bool:
    return is_environment(entries_of(os.path.dirname(os.path.dirname(program))))


class _Command:
    """Finds the files of one command. `granted` are the paths that its settings let it read or write."""

    def __init__(
        self, command: Sequence[str], base: str, granted: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        resolved = resolve_command(command, base)
        required = required_paths(resolved)
        self._command, self._base, self._variables = command, os.path.realpath(base), variables
        self._search_path = variables.get("PATH") or os.environ.get("PATH", os.defpath)
        own = [path for path in resolved.named if not (is_installed(path) and is_interpreter(path))]
        self.named = [os.path.realpath(path) for path in (*own, *granted)]
        self.folders = [os.path.realpath(path) for path in required.sources]
        self.root = self.folders[0] if self.folders else base
        self._editable = [source for program in required.programs for source in editable_sources(program)]
        program = None if command[0] == PYTHON else shutil.which(command[0], path=self._search_path)
        is_on_path = program and "/" not in command[0] and _is_users_program(program)
        self.program = os.path.realpath(program) if program and is_on_path else None

    def find_named(self, fingerprint: Fingerprint) -> tuple[NamedFiles, list[str]]:
        """Also the user's scripts on PATH that it may start."""
        named = NamedFiles(fingerprint, [self._base, *self.folders], reads_configuration=True)
        named.follow(mentions_in(" ".join([*self._command[1:], *self._variables.values()])), self.root)
        scripts = [path for path in self.named if os.path.isfile(path) and is_script(path)]
        on_path = [self.program] if self.program and is_users(self.program) else []
        for path in self.named:
            if os.path.exists(os.path.join(path, "__init__.py")):
                scripts += [each for each in files_below(path) if each.endswith(".py")]
        words = {word for each in self._command for word in each.split()}
        for script in (*scripts, *filter(shebang, on_path)):
            named.follow_script(script)
            if not script.endswith(".py"):
                words.update(mentions_of(script).words, mentions_of(script).paths)
        on_path += _scripts_on_path(words, self._search_path)
        for script in filter(shebang, on_path):
            named.follow_script(script)
        return named, list(dict.fromkeys(on_path))

    def find_beside(self, fingerprint: Fingerprint) -> Iterator[str]:
        """All else in the folders of its scripts. A confined program cannot read dot files there."""
        for folder in dict.fromkeys([*self.folders, *map(os.path.realpath, self._editable)]):
            tops = [folder]
            if is_shared_folder(folder):
                entries = entries_of(folder).values()
                tops = [entry.path for entry in entries if is_source(entry)]
            for top in filter(fingerprint.is_own, tops):
                yield from files_below(top, fingerprint.hidden, with_dot_files=not fingerprint.is_confined)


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
    of_the_judge: Collection[str] = (),
) -> Fingerprint:
    """`variables` are those that it is passed. With None it has the whole environment, and those that it names count.

    Files `of_the_judge` are left out, unless the program names one and is not kept from reading it.
    """
    found = _Command(command, base, [*readable, *writable], variables or {})
    fingerprint = Fingerprint(owner, surroundings, found.root, is_confined=is_confined)
    fingerprint.writable += map(os.path.realpath, writable)
    fingerprint.hidden = surroundings.hidden.paths([fingerprint.root, *found.named])
    named, on_path = found.find_named(fingerprint)
    given = [path for path in found.named if os.path.isfile(path)]
    fingerprint.sources.update(given)
    left_out = set(of_the_judge).difference(given, () if is_confined else named.files)

    def counted(paths: Iterable[str]) -> list[str]:
        return sorted(path for path in paths if path not in left_out and not path.endswith(".log"))

    fingerprint.add_files(given, NAMED)
    fingerprint.add_files(counted(named.files), NAMED)
    in_folders = set(named.in_folders)
    for folder in filter(os.path.isdir, found.named):
        files = list(files_below(folder, fingerprint.hidden))
        if len(files) > _MOST_FILES_BY_NAME and folder not in fingerprint.writable:
            fingerprint.add(f"files in {fingerprint.name_of(folder)}", short(folder_digest(folder)))
        elif folder in fingerprint.writable or folder in found.folders:
            found.folders.append(folder)
        else:
            in_folders.update(files)
    fingerprint.add_files(counted(in_folders))
    fingerprint.named.update(given, named.files, in_folders)
    beside = counted(found.find_beside(fingerprint))
    # A new file beside the script is a change only if the code may pick it up. Otherwise it is a note or a report.
    suffixes = tuple(named.suffixes) if owner == "agent" else ()
    fingerprint.add_files(path for path in beside if path.endswith(suffixes))
    fingerprint.add_files(beside, OPTIONAL)
    for path, value in digests_of({path: stamp_of(path) for path in on_path}, " ".join(on_path)).items():
        fingerprint.add(f"program {os.path.basename(path)}", value)
    if variables is None:
        fingerprint.add_variables(sorted(named.variables))
    fingerprint.find_files = lambda: counted(_all_files(found, fingerprint))
    return fingerprint


def _all_files(command: _Command, fingerprint: Fingerprint) -> Iterator[str]:
    yield from command.find_beside(fingerprint)
    for folder in filter(os.path.isdir, command.named):
        yield from files_below(folder, fingerprint.hidden)


def granted_paths(paths: Iterable[str], base: str) -> list[str]:
    """Those of a setup or a check, which a task gives from its suite's folder."""
    return [os.path.normpath(os.path.join(base, os.path.expanduser(path))) for path in paths]


def step_fingerprint(step: Setup | Check, base: str, surroundings: Surroundings) -> Fingerprint:
    """What a setup or a check depends on outside its task. Its parts are optional, as its task may not be chosen.

    A folder that it may write is a cache, so of that only what its command names counts.
    """
    readable, writable = (
        list(map(os.path.realpath, granted_paths(paths, base)))
        for paths in (step.allow_read, step.allow_write)
    )
    fingerprint = Fingerprint(
        "setup" if isinstance(step, Setup) else "check", surroundings, base, is_confined=True
    )
    fingerprint.hidden = surroundings.hidden.paths([*readable, *writable])
    folders = [path for path in (*readable, *writable) if os.path.isdir(path)]
    named = NamedFiles(fingerprint, folders, reads_configuration=True)
    # Its relative paths start in the workspace, which has no folder yet.
    named.follow(mentions_in(" ".join(step.command), words_from=""), os.devnull)
    words = [word for each in step.command for word in each.split()]
    on_path = _scripts_on_path(words, surroundings.variables.get("PATH", os.defpath))
    fingerprint.named.update(named.files, on_path, filter(os.path.isfile, readable))
    fingerprint.add_files(sorted(filter(is_script, fingerprint.named)), OPTIONAL)
    for path in readable:
        files = (
            list(filter(is_users, files_below(path, fingerprint.hidden))) if is_users(path + os.sep) else []
        )
        if len(files) > _MOST_FILES_BY_NAME:
            fingerprint.add(
                f"files in {fingerprint.name_of(path)}", joined(short(folder_digest(path)), OPTIONAL)
            )
            continue
        fingerprint.add_files((each for each in files if each == path or not each.endswith(".log")), OPTIONAL)
        names = digest(sorted(os.path.relpath(each, path) for each in files if each in fingerprint.stamps))
        fingerprint.add(f"list of files in {fingerprint.name_of(path)}", joined(short(names), OPTIONAL))
    fingerprint.add_variables((name for name in step.env if "=" not in name), OPTIONAL)
    return fingerprint


def steps_fingerprints(tasks: Sequence[Task], surroundings: Surroundings) -> list[Fingerprint]:
    """One for each setup and check that reaches outside its task in a way of its own."""
    distinct = {
        (type(step), step.command, step.allow_read, step.allow_write, step.env, task.source): (
            step,
            task.source,
        )
        for task in tasks
        for step in (task.setup, task.check)
        if step
    }
    found = (
        step_fingerprint(step, source or os.getcwd(), surroundings) for step, source in distinct.values()
    )
    return [each for each in found if each.parts]
