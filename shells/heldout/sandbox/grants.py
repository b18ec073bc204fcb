"""The paths that a confined program is granted. Landlock can only allow, so hidden ones are cut out of them."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from attrs import frozen

from heldout.sandbox.commands import RequiredPaths, portable_paths
from heldout.sandbox.hidden import HiddenPaths, folders_above, is_shared_folder, is_under, within
from heldout.sandbox.installations import DEVICES, SYSTEM
from heldout_core.errors import invalid_options
from heldout_core.programs.visibility import (
    FIXTURE_MARK,
    SOURCE_SUFFIXES,
    is_environment,
    is_private_folder,
    is_private_name,
)

_SNIFFED_BYTES = 1024 * 1024


@frozen
class Grants:
    read: tuple[str, ...]
    listed: tuple[str, ...]  # folders whose names may be listed, as imports need
    write: tuple[str, ...]


def _existing(paths: Iterable[str]) -> set[str]:
    return {os.path.realpath(path) for path in set(paths) if os.path.exists(path)}


def cut_out(roots: Iterable[str], holes: Collection[str]) -> set[str]:
    """The largest whole trees under the roots that contain no hole. Links are left out: they grant nothing."""
    split = {folder for hole in holes for folder in folders_above(hole)}
    whole, pending = set(), list(roots)
    while pending:
        path = pending.pop()
        if path in holes:
            continue
        if path not in split:
            whole.add(path)
            continue
        with suppress(OSError), os.scandir(path) as listing:
            pending += [entry.path for entry in listing if not entry.is_symlink()]
    return whole


def _outermost(paths: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(path for path in paths if not any(folder in paths for folder in folders_above(path))))


def is_source(entry: os.DirEntry[str]) -> bool:
    return entry.name.endswith(SOURCE_SUFFIXES) or os.path.exists(os.path.join(entry.path, "__init__.py"))


def _holds_a_suite(entry: os.DirEntry[str], suite_files: Collection[tuple[int, int]]) -> bool:
    """A hard link to the suite, or any other fixture."""
    try:
        if any(entry.inode() == inode and entry.stat().st_dev == device for device, inode in suite_files):
            return True
        if ".json" in entry.name and entry.is_file():
            with open(entry.path, "rb") as file:
                return FIXTURE_MARK in file.read(_SNIFFED_BYTES)
    except OSError:
        return True
    return False


def _not_source(root: str, hidden_paths: HiddenPaths, hidden: Collection[str]) -> Iterator[str]:
    """Everything under a script's folder that is not the script's to read."""
    suite_files, stems = set(), hidden_paths.suite_stems
    for suite in hidden_paths.suites:
        with suppress(OSError):
            found = os.stat(suite)
            suite_files.add((found.st_dev, found.st_ino))
    pending, files = [root] if os.path.isdir(root) else [], []
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            entries = None
        if entries is None or (folder != root and is_private_folder(entries)):
            yield folder
        elif folder == root or not is_environment(entries):
            shared = folder == root and is_shared_folder(root)
            for name, entry in entries.items():
                if entry.is_symlink() or entry.path in hidden or name == "node_modules":
                    continue
                if is_private_name(name, entries, stems) or (shared and not is_source(entry)):
                    yield entry.path
                elif entry.is_dir():
                    pending.append(entry.path)
                elif not entry.is_file() or _holds_a_suite(entry, suite_files):
                    yield entry.path
                else:
                    files.append(entry)
    yield from hidden_paths.search.holding_tasks(files) if hidden_paths.search else ()


def own_files(required: RequiredPaths, hidden_paths: HiddenPaths) -> tuple[set[str], set[str], set[str]]:
    """The readable source and named files, then the hidden_paths, then what else was withheld among them."""
    sources, named, writable = map(_existing, (required.sources, required.named, required.writable))
    hidden = hidden_paths.paths([*named, *writable, *sources, *_existing(required.installed)])
    for path in sorted(named | writable):
        if is_under(path, hidden):
            raise invalid_options(
                f"the agent needs {path}, which is part of the suite, its history or the results; move it out"
            )
    sources = {root for root in sources if not is_under(root, hidden)}
    folders = sources | {path for path in named if os.path.isdir(path)}
    withheld = {path for root in folders for path in _not_source(root, hidden_paths, hidden)}
    wanted = named | writable | sources
    # The harness's code is cut out of the program's own files only. It may also be an installed program, such
    # as pytest, that a check needs.
    harness_code = _existing(hidden_paths.harness_code) - wanted
    return cut_out(sources | named, hidden | harness_code | (withheld - wanted)), hidden, withheld - wanted


def require_nothing_hidden(writable: Iterable[str], hidden: Collection[str]) -> None:
    for path in sorted(_existing(writable)):
        if cut_out([path], hidden) != {path}:
            raise invalid_options(
                f"{path} holds the suite, results or other runs; allow writing a narrower one"
            )


def grants_for(required: RequiredPaths, hidden_paths: HiddenPaths) -> Grants:
    own, hidden, withheld = own_files(required, hidden_paths)
    system = _existing(SYSTEM)
    # A project or home folder may itself lie under /usr or /opt.
    personal = _existing([os.path.expanduser("~"), tempfile.gettempdir(), os.getcwd()])
    personal = {path for path in personal if not any(within(root, path) for root in system)}
    installed = {path for path in _existing(required.installed) if not is_under(path, hidden)}
    read = (
        own
        | cut_out(system, hidden | withheld | personal)
        | cut_out(installed, hidden | (withheld - installed))
    )
    listed = {path for path in _existing([*required.sources, *required.named]) if os.path.isdir(path)}
    writable = _existing(required.writable)
    require_nothing_hidden(writable, hidden)
    return Grants(
        _outermost(read),
        tuple(sorted(path for path in listed if not is_under(path, read) and not is_under(path, hidden))),
        (*_existing(DEVICES), *writable),
    )


def can_share(folder: str, hidden_paths: HiddenPaths) -> bool:
    """Whether a folder of the machine can be granted whole, without what is hidden or the user's project."""
    return not any(within(path, folder) for path in (*hidden_paths.paths([]), os.getcwd()))


def files_under(root: str) -> Iterator[str]:
    """Without virtual environments and compiled bytecode, which belong to one machine."""
    if os.path.isfile(root):
        yield root
    for folder, subfolders, names in os.walk(root):
        if is_environment([*names, *subfolders]) or os.path.basename(folder) == "__pycache__":
            subfolders.clear()
        else:
            yield from filter(os.path.isfile, (os.path.join(folder, name) for name in names))


def portable_files_of(command: Sequence[str], base: str, hidden_paths: HiddenPaths) -> list[str]:
    """A command's own files: exactly those that it could read if it ran here."""
    roots, _, _ = own_files(portable_paths(command, base), hidden_paths)
    return [path for root in sorted(roots) for path in files_under(root) if not os.path.islink(path)]
