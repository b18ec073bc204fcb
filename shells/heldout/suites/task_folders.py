"""Reading a folder of tasks, or one task's folder, with all their files."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import file_digest, sha256
from pathlib import Path

from attrs import field, frozen
from returns.result import Result

from heldout.storage.files import read_text, unreadable
from heldout_core.errors import ErrorCode, EvaluationError, Problem, Refusal
from heldout_core.limits import Limits, size_remedy
from heldout_core.suites.columns import RowOptions
from heldout_core.suites.folders import (
    ENVIRONMENT,
    PROMPT_FILES,
    TASK_PARTS,
    TOOL_LEFTOVERS,
    TREES,
    TaskFolder,
    is_ignored_name,
    layout_problems,
    looks_like_task,
    natural_order,
    suite_of_folders,
)
from heldout_core.suites.harbor import HARBOR_PARTS, HarborFolder, is_harbor_task
from heldout_core.suites.rules import HISTORY_FOLDERS
from heldout_core.suites.selection import Suite
from heldout_core.suites.task import (
    DOCKERFILE,
    LARGEST_IN_MEMORY,
    TASK_SETTINGS,
    FileKind,
    StoredContent,
    TaskFile,
    files_in,
)

_Listing = dict[str, os.DirEntry[str]]


@frozen
class _OnDisk(StoredContent):
    path: str = field(eq=False)
    size: int = field(eq=False)
    digest: str

    def read(self) -> bytes:
        try:
            content = Path(self.path).read_bytes()
        except OSError as error:
            raise unreadable(self.path, error, ErrorCode.INVALID_FIXTURE) from None
        if sha256(content).hexdigest() != self.digest:
            raise EvaluationError(
                ErrorCode.INVALID_FIXTURE, f"{self.path}: changed after the suite was read; read it again"
            )
        return content

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        """Another machine is sent the content itself."""
        return bytes, (self.read(),)


class _SuiteMemory:
    """What a suite's files take. Tasks often start from the same files, which are held and counted once."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._used = 0
        self._contents: dict[bytes, bytes] = {}
        self._trees: dict[str, tuple[TaskFile, ...]] = {}

    def _check(self, size: int, path: str) -> None:
        if size > self._limits.max_suite_bytes:
            bound = f"{self._limits.max_suite_bytes:,} bytes"
            message = f"{path}: takes the suite over the limit of {bound}; {size_remedy(self._limits)}"
            raise EvaluationError(ErrorCode.INVALID_FIXTURE, message)

    def count(self, size: int, path: str) -> None:
        self._used += size
        self._check(self._used, path)

    def read(self, path: str, size: int) -> bytes:
        self._check(size, path)
        with open(path, "rb", buffering=0) as stream:
            content = stream.readall()
        if content not in self._contents:
            self.count(len(content), path)
        return self._contents.setdefault(content, content)

    def leave(self, path: str, size: int) -> StoredContent:
        self._check(size, path)
        with open(path, "rb") as file:
            return _OnDisk(os.path.abspath(path), size, file_digest(file, sha256).hexdigest())

    def starter(self, root: str) -> tuple[TaskFile, ...]:
        """History is refused by name, so it is not worth reading. Tasks often link to one folder."""
        if (real := os.path.realpath(root)) not in self._trees:
            self._trees[real] = _read_tree(root, self, stays=True, unread=HISTORY_FOLDERS)
        return self._trees[real]


def _task_file(entry: os.DirEntry[str], path: str, memory: _SuiteMemory, stays: bool) -> TaskFile:
    status = entry.stat(follow_symlinks=False)
    mode = status.st_mode & 0o777
    if stat.S_ISLNK(status.st_mode):
        return TaskFile(path, os.fsencode(os.readlink(entry)), kind=FileKind.LINK)
    if stat.S_ISDIR(status.st_mode):
        return TaskFile(path, mode=mode, kind=FileKind.FOLDER)
    if stat.S_ISREG(status.st_mode):
        take = memory.leave if stays and status.st_size > LARGEST_IN_MEMORY else memory.read
        return TaskFile(path, take(entry.path, status.st_size), mode)
    raise Refusal(f"{path} is a pipe, socket or device, which cannot be copied; remove it")


def _read_tree(
    root: str, memory: _SuiteMemory, *, stays: bool = False, unread: Collection[str] = ()
) -> tuple[TaskFile, ...]:
    """Everything below `root`, parents first, but for what `unread` folders hold. Links are not followed.

    `stays` says that large files are left on disk.
    """
    files = []
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with os.scandir(os.path.join(root, prefix)) as entries:
            for entry in entries:
                if entry.name not in TOOL_LEFTOVERS:
                    files.append(file := _task_file(entry, prefix + entry.name, memory, stays))
                    if file.kind is FileKind.FOLDER and entry.name not in unread:
                        waiting.append(f"{file.path}/")
    return tuple(sorted(files, key=lambda file: file.path))


def _listing(folder: str) -> _Listing:
    with os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries}


def _wrong_kinds(parts: _Listing) -> list[Problem]:
    kinds = {name: "folder" if name in (*TREES, ENVIRONMENT) else "file" for name in parts}
    return [
        Problem(name, f"must be a {kinds[name]}, or a link to one that exists; replace it")
        for name, entry in parts.items()
        if not (entry.is_dir() if kinds[name] == "folder" else entry.is_file())
    ]


def _read_parts(folder: str, names: Sequence[str], memory: _SuiteMemory) -> Iterator[TaskFile]:
    """Each of those that are there may be a file, a folder, or a link to one."""
    for name in names:
        if os.path.isdir(path := os.path.join(folder, name)):
            yield from files_in("", _read_tree(path, memory, stays=True), f"{name}/")
        elif os.path.isfile(path):
            yield TaskFile(name, memory.read(path, os.path.getsize(path)))


def build_files(folder: str, limits: Limits) -> tuple[TaskFile, ...]:
    """A Dockerfile beside the tests is built by itself, so that it cannot copy them."""
    has_context = os.path.isfile(os.path.join(folder, ENVIRONMENT, DOCKERFILE))
    try:
        files = _read_parts(folder, [ENVIRONMENT if has_context else DOCKERFILE], _SuiteMemory(limits))
        return files_in(f"{ENVIRONMENT}/" if has_context else "", files)
    except OSError as error:
        raise unreadable(error.filename or folder, error, ErrorCode.INVALID_FIXTURE) from None
    except Refusal as refusal:
        raise EvaluationError(ErrorCode.INVALID_FIXTURE, f"{folder}: {refusal}") from None


def _read_task(folder: str, memory: _SuiteMemory, limits: Limits) -> TaskFolder | HarborFolder | Refusal:
    def text(name: str) -> str:
        path, most = parts[name].path, limits.max_suite_bytes
        content = read_text(Path(path), ErrorCode.INVALID_FIXTURE, most, remedy=size_remedy(limits))
        memory.count(len(content.encode()), path)
        return content

    entries = _listing(folder)
    parts = {name: entries[name] for name in TASK_PARTS if name in entries}
    if is_harbor_task(entries) and entries.keys().isdisjoint(PROMPT_FILES):
        try:
            return HarborFolder(text(TASK_SETTINGS), tuple(_read_parts(folder, HARBOR_PARTS, memory)))
        except Refusal as refusal:
            return refusal
    if problems := [*layout_problems(entries), *_wrong_kinds(parts)]:
        return Refusal(*problems)
    trees = {}
    for name in filter(parts.__contains__, TREES):
        try:
            trees[name] = (
                memory.starter(parts[name].path)
                if name == "starter"
                else _read_tree(parts[name].path, memory)
            )
        except Refusal as refusal:
            return Refusal(Problem(name, str(refusal)))
    built = build_files(folder, limits) if ENVIRONMENT in parts or DOCKERFILE in parts else ()
    if ENVIRONMENT in parts and (DOCKERFILE in parts or not built):
        return Refusal(Problem(ENVIRONMENT, f"must hold the task's only {DOCKERFILE}; move it there"))
    (prompt_file,) = filter(parts.__contains__, PROMPT_FILES)
    return TaskFolder(
        prompt_file=prompt_file,
        prompt=text(prompt_file),
        settings=text(TASK_SETTINGS),
        trees=trees,
        build_files=built,
    )


def _is_task(entry: os.DirEntry[str]) -> bool:
    if os.path.lexists(os.path.join(entry.path, TASK_SETTINGS)):
        return True
    if is_ignored_name(entry.name) or entry.is_file() or entry.name == ENVIRONMENT:
        return False
    # Listing a link whose target is gone fails, and says so: it may have been a task.
    return (entry.is_dir() or entry.is_symlink()) and looks_like_task(os.listdir(entry))


def _check_not_a_group(entry: os.DirEntry[str]) -> None:
    if is_ignored_name(entry.name) or not entry.is_dir():
        return
    for depth in ("*", "*/*", "*/*/*"):
        for nested in Path(entry).glob(f"{depth}/{TASK_SETTINGS}"):
            raise EvaluationError(
                ErrorCode.INVALID_FIXTURE,
                f"{nested.parent}: is a task below the top of the suite; "
                f"move it up, give {nested.parent.parent} as the suite, or put _ before {entry.name}",
            )


def _read_tasks(path: Path, limits: Limits) -> dict[str, TaskFolder | HarborFolder | Refusal]:
    memory, entries = _SuiteMemory(limits), _listing(str(path))
    folders = {}
    if TASK_SETTINGS not in entries:
        for name in sorted(entries, key=natural_order):
            entry = entries[name]
            if _is_task(entry):
                folders[name] = _read_task(entry.path, memory, limits)
            else:
                _check_not_a_group(entry)
    if not folders and any(name.lower() in TASK_PARTS for name in entries):
        folders[os.path.basename(os.path.abspath(path))] = _read_task(str(path), memory, limits)
    return folders


def read_task_folders(
    path: Path, options: RowOptions, limits: Limits, defaults: Mapping[str, object]
) -> Result[Suite, EvaluationError]:
    try:
        return suite_of_folders(_read_tasks(path, limits), limits, options, defaults)
    except OSError as error:
        raise unreadable(error.filename or path, error, ErrorCode.INVALID_FIXTURE) from None
