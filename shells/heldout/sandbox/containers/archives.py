"""Files to and from a container, as tar archives in memory."""

import io
import os
import tarfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from time import time

from heldout.sandbox.hidden import within
from heldout.workspaces.layers import entries_below
from heldout_core.suites.task import FileKind, TaskFile

_TYPES = {FileKind.FILE: tarfile.REGTYPE, FileKind.FOLDER: tarfile.DIRTYPE, FileKind.LINK: tarfile.SYMTYPE}


def packed(files: Iterable[TaskFile]) -> bytes:
    """Their paths are from the root, and they belong to the root user."""
    with tarfile.open(fileobj=(written := io.BytesIO()), mode="w") as archive:
        for file in files:
            member = tarfile.TarInfo(file.path.lstrip("/"))
            member.type, member.mode, member.mtime = _TYPES[file.kind], file.mode, int(time())
            content = file.content
            if file.kind is FileKind.LINK:
                member.linkname, content = os.fsdecode(content), b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return written.getvalue()


def files_of_folder(folder: str, place: str) -> Iterator[TaskFile]:
    """Open to every user, since the agent may be any."""
    for path, entry in entries_below(folder):
        if entry.is_dir():
            yield TaskFile(f"{place}/{path}", mode=0o777, kind=FileKind.FOLDER)
        else:
            with open(entry, "rb") as file:
                yield TaskFile(
                    f"{place}/{path}", file.read(), 0o777 if entry.stat().st_mode & 0o100 else 0o666
                )


def unpacked(data: bytes, places: Collection[str], excluded: Collection[str] = ()) -> list[TaskFile]:
    """The files and folders within some places, by absolute paths. The agent may have written the archive itself.

    Raises `tarfile.TarError` for a damaged one.
    """
    files = []
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as archive:
        for member in archive:
            path = os.path.normpath("/" + member.name.lstrip("/"))
            if not any(within(path, place) for place in places) or member.issparse():
                continue
            # As in tar, a pattern may match from any slash on, and covers what is below its match.
            if any(fnmatchcase(f"{path}/", f"*/{glob.strip('/')}/*") for glob in excluded):
                continue
            if member.isdir():
                files.append(TaskFile(path, mode=0o777, kind=FileKind.FOLDER))
            elif member.isfile() or member.islnk():
                with suppress(KeyError):  # a hard link to what is not there
                    content = archive.extractfile(member)
                    files.append(TaskFile(path, content.read() if content else b"", member.mode & 0o777))
    return files
