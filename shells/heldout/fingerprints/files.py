"""Which files are the user's own, and a digest of each."""

import fcntl
import os
import re
import stat
import sysconfig
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from hashlib import file_digest
from typing import NamedTuple

import heldout_core
from heldout.sandbox.hidden import is_shared_folder, within
from heldout.storage.memos import read_memo, write_memo
from heldout_core.digests import digest
from heldout_core.limits import MIB
from heldout_core.programs.secret_digests import LARGEST_CONFIGURATION, content_digest
from heldout_core.programs.visibility import (
    SCRATCH_PREFIX,
    SOURCE_SUFFIXES,
    is_environment,
    is_made_by_tools,
    is_private_folder,
)
from heldout_core.reports.fingerprints import ABSENT
from heldout_core.reports.results_folder import FORMAT_VERSION, JOURNAL, RESULT_FILES

_LARGEST_READ = 1024 * MIB  # a larger file is known by its size and time
_WORTH_REMEMBERING = 8 * MIB
_FILE_COST = 8192  # opening a file takes about as long as reading this much
# A file can be changed twice within one tick of the clock that stamps it.
_SETTLED_NS = 50_000_000
_PLACE_OF_PYTHON = re.compile(rb"\A#!/\S*/(?=python)")
_DIGEST_LENGTH = 20
_OURS = tuple(
    os.path.realpath(folder) + os.sep
    for folder in (os.path.dirname(heldout_core.__file__), os.path.dirname(os.path.dirname(__file__)))
)
_OF_THE_MACHINE = (
    *("/proc/", "/sys/", "/dev/", "/run/", "/etc/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/nix/store/"),
    *("/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/lib64/", "/usr/share/", "/System/", "/Library/"),
    sysconfig.get_path("stdlib") + os.sep,
    os.path.realpath(sysconfig.get_path("stdlib")) + os.sep,
)
_INSTALLED = ("-packages/", "/node_modules/", "/__pycache__/", f"/{SCRATCH_PREFIX}")


class Stamp(NamedTuple):
    """It differs once a file has been written."""

    size: int
    modified_ns: int
    changed_ns: int
    inode: int


def stamp_of(path: str) -> Stamp | None:
    """None for what is not a plain file."""
    try:
        details = os.stat(path)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(details.st_mode):
        return None
    return Stamp(details.st_size, details.st_mtime_ns, details.st_ctime_ns, details.st_ino)


def is_users(path: str) -> bool:
    """Whether an absolute path is outside the system, installed packages, heldout and the folders of runs."""
    if not path.startswith("/") or path.startswith(_OF_THE_MACHINE) or path.startswith(_OURS):
        return False
    return not any(part in path for part in _INSTALLED)


def is_script(path: str) -> bool:
    if "." in os.path.basename(path):
        return path.endswith(SOURCE_SUFFIXES)
    if stamp_of(path) is None:  # opening a pipe would wait for ever
        return False
    with suppress(OSError), open(path, "rb") as file:
        return file.read(2) == b"#!"
    return False


def is_log(path: str) -> bool:
    """Such a file counts only where code is given it by name, or is seen to read it."""
    return path.endswith(".log")


def short(full_digest: str) -> str:
    return full_digest[-_DIGEST_LENGTH:]


def _read_digest(path: str, stamp: Stamp) -> str:
    if stamp.size > _LARGEST_READ:
        return short(digest([str(stamp.size), str(stamp.modified_ns)]))
    try:
        with open(path, "rb", buffering=0) as file:
            if stamp.size > LARGEST_CONFIGURATION:
                return short(file_digest(file, "sha256").hexdigest())
            content = file.readall()
    except OSError:
        return ABSENT  # the code cannot read it either
    # An installer writes the place of its environment into the first line of a script.
    content = _PLACE_OF_PYTHON.sub(b"", content, count=1) if content[:2] == b"#!" else content
    return short(content_digest(os.path.basename(path), content))


def digests_of(stamps: dict[str, Stamp | None], memo_name: str) -> dict[str, str]:
    """Many or large files are remembered under the name."""
    filled = {
        path: stamp for path, stamp in stamps.items() if stamp and (stamp.size or not path.endswith("-wal"))
    }
    is_large = sum(stamp.size + _FILE_COST for stamp in filled.values()) > _WORTH_REMEMBERING
    key = f"digests-{short(digest([str(FORMAT_VERSION), memo_name]))}"
    memo, settled_before = read_memo(key) if is_large else {}, time.time_ns() - _SETTLED_NS
    found, is_new = dict.fromkeys(stamps, ABSENT), False
    for path, stamp in filled.items():
        known = memo.get(path)
        if known and tuple(known[1:]) == stamp:
            found[path] = str(known[0])
            continue
        found[path] = _read_digest(path, stamp)
        if stamp.changed_ns < settled_before:
            memo[path], is_new = [found[path], *stamp], True
    if is_large and is_new:
        write_memo(key, memo)
    return found


def entries_of(folder: str) -> dict[str, os.DirEntry[str]]:
    """Without what tools leave in a project, and without results."""
    try:
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
    except OSError:
        return {}
    left_out = RESULT_FILES if JOURNAL in entries else ()
    return {
        name: entry for name, entry in entries.items() if not is_made_by_tools(name) and name not in left_out
    }


def files_below(root: str, hidden: Collection[str] = (), with_dot_files: bool = True) -> Iterator[str]:
    """Without installations, tasks and what is `hidden`. A link to a folder is followed once."""
    if not os.path.isdir(root):
        yield root
        return
    pending, followed = [root], {os.path.realpath(root)}
    while pending:
        entries = entries_of(folder := pending.pop())
        if folder != root and (
            is_environment(entries) or is_private_folder(entries) or "CACHEDIR.TAG" in entries
        ):
            continue
        for name, entry in sorted(entries.items()):
            if entry.path in hidden or (name.startswith(".") and not with_dot_files):
                continue
            if not entry.is_symlink():
                if not entry.is_dir():
                    yield entry.path
                elif is_users(entry.path + os.sep):
                    pending.append(entry.path)
            elif stamp_of(entry.path):
                yield entry.path
            elif _is_new_folder(target := os.path.realpath(entry.path), followed) and target not in hidden:
                followed.add(target)
                pending.append(entry.path)


def _is_new_folder(target: str, followed: Iterable[str]) -> bool:
    if not os.path.isdir(target) or not is_users(target + os.sep) or is_shared_folder(target):
        return False
    return not any(within(target, each) or within(each, target) for each in followed)


def inodes_being_written() -> set[int]:
    """Of the files that this process has open for writing only, such as a log or its redirected output."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            details = os.fstat(descriptor)
            is_written = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
            if is_written and stat.S_ISREG(details.st_mode):
                found.add(details.st_ino)
    return found
