"""Finding the files beside a program that hold held-out tasks."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import IO, TYPE_CHECKING

from heldout.storage.memos import Memo, read_memo, write_memo
from heldout_core.limits import MIB
from heldout_core.suites.task import Task

if TYPE_CHECKING:
    from heldout_core.programs.traces import Traces

_BLOCK, _OVERLAP, _MOST_BYTES = 4 * MIB, MIB // 16, 256 * MIB
_WORTH_REMEMBERING = 8 * MIB
_MOST_MEMOS = 32
_NO_TEXT = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".mp3", ".mp4", ".wav", ".woff", ".woff2", ".ttf"),
    *(
        ".so",
        ".a",
        ".o",
        ".rlib",
        ".rmeta",
        ".class",
        ".wasm",
        ".safetensors",
        ".gguf",
        ".onnx",
        ".pt",
        ".npy",
    ),
)
_ARCHIVES = (".zip", ".xlsx", ".ods", ".eval")


def _blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    """They overlap, so that a task on the edge of one is whole in the next."""
    end = b""
    for _ in range(_MOST_BYTES // _BLOCK):
        if not (block := stream.read(_BLOCK)):
            return
        yield end + block
        end = block[-_OVERLAP:]


def _blocks(path: str) -> Iterator[bytes]:
    """An archive that cannot be opened holds nothing that can be found."""
    with suppress(Exception), open(path, "rb") as file:
        if path.lower().endswith(".gz"):
            import gzip  # noqa: PLC0415 - heavy

            yield from _blocks_of(gzip.open(file))  # type: ignore[arg-type]  # noqa: SIM115
        elif path.lower().endswith(_ARCHIVES):
            from zipfile import ZipFile  # noqa: PLC0415 - heavy

            with ZipFile(file) as archive:
                # A spreadsheet keeps its text and its numbers in different members.
                room, parts = _MOST_BYTES, []
                for name in archive.namelist():
                    parts.append(archive.open(name).read(room))
                    room -= len(parts[-1])
                yield b" ".join(parts)
        else:
            yield from _blocks_of(file)


class TaskSearch:
    """A large folder is read once for a suite: files that held nothing are remembered by their size and time."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self._clean: Memo = {}
        self.found: set[str] = set()

    def __reduce__(self) -> tuple[Callable[[Sequence[Task]], "TaskSearch"], tuple[tuple[()]]]:
        """A worker is sent only files that were searched here."""
        return TaskSearch, ((),)

    @cached_property
    def _traces(self) -> "Traces":
        from heldout_core.programs.traces import traces_of  # noqa: PLC0415 - heavy

        return traces_of(self._tasks)

    def holding_tasks(self, files: Sequence[os.DirEntry[str]]) -> list[str]:
        if not self._tasks:
            return []
        stamps: dict[str, tuple[int, int]] = {}
        for file in files:
            with suppress(OSError):
                if not file.name.lower().endswith(_NO_TEXT):
                    stamps[file.path] = (details := file.stat()).st_size, details.st_ctime_ns
        is_large = sum(size for size, _ in stamps.values()) > _WORTH_REMEMBERING
        if is_large:
            self._clean |= read_memo(self._traces.digest[-24:])
        unread = [path for path, stamp in stamps.items() if self._clean.get(path) != list(stamp)]
        holding = [path for path in unread if any(map(self._traces.are_in, _blocks(path)))]
        self.found.update(holding)
        self._clean |= {path: list(stamps[path]) for path in unread if path not in self.found}
        if is_large and len(unread) > len(holding):
            write_memo(self._traces.digest[-24:], self._clean)
        return holding
