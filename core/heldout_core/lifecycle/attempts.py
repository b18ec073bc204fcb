"""What an agent did in one run, apart from any grading, and the form in which that is kept."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from attrs import evolve, field, frozen

from heldout_core.messages import Message, Reading, Reply
from heldout_core.programs.credentials import MASK
from heldout_core.suites.task import FileKind, Task, TaskFile, relative_path

# Each record has its own, since a resumed evaluation may have been begun by an earlier version. Format 1 has no mark.
STORE_FORMAT = 2
_MASKED_FOR_GOOD = "quoted a credential, which an earlier version of heldout masked for good"
_as_json = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


@frozen
class MaskedValue:
    """A credential that was taken out of an attempt, with what it takes to know it again and put it back."""

    variable: str | None
    size: int
    salt: str
    digest: str = field(repr=False)
    # Each is the number of one of the attempt's texts, or -1 for its packed changes, and an offset in bytes.
    places: tuple[tuple[int, int], ...] = field(repr=False)
    files: tuple[str, ...] | None = field(repr=False)  # those that hold it, or None if more than files do
    value: bytes | None = field(default=None, repr=False)  # once it is found again; never stored


@frozen
class Attempt(Reply):
    """A runtime's output, with what else it takes to grade that again. Its metrics are those of all its turns."""

    chat: tuple[Message, ...] = field(default=(), repr=False)
    agent_ms: float = 0
    changes_bytes: int = 0  # the size of its `FileChanges`, which are kept beside it
    # None when all that the agent did to its workspace is kept; otherwise the patterns of the files that are.
    kept_outputs: tuple[str, ...] | None = None
    why_not_kept: str | None = None  # what it did that no files can stand for
    masked: tuple[MaskedValue, ...] = field(default=(), repr=False)

    @property
    def texts(self) -> list[str]:
        return [*self.public_evidence, *(message.content for message in self.chat)]

    def can_be_graded(self, task: Task, judge_reads_files: bool) -> bool:
        if self.why_not_kept:
            return False
        if self.kept_outputs is None:
            return True
        return not judge_reads_files and (task.check is None or task.check.outputs == self.kept_outputs)


def attempt_line(run_id: str, attempt: Attempt, agent_ms: float = 0) -> bytes:
    """It starts with a line break too, so that a record which a kill cut short cannot spoil the next."""
    record: dict[str, object] = {
        "formatVersion": STORE_FORMAT,
        "runId": run_id,
        "reply": attempt.public_evidence,
        "reading": attempt.reading.name,
        "extract": attempt.extract,
        "metrics": attempt.public_metrics,
        "chat": [(message.role, message.content) for message in attempt.chat],
        "agentMs": attempt.agent_ms or round(agent_ms, 3),
        "changesBytes": attempt.changes_bytes,
        "keptOutputs": attempt.kept_outputs,
    }
    if attempt.why_not_kept:
        record["whyNotKept"] = attempt.why_not_kept
    if attempt.masked:
        record["masked"] = [
            (each.variable, each.size, each.salt, each.digest, each.places, each.files)
            for each in attempt.masked
        ]
    return f"\n{_as_json(record)}\n".encode()


def parse_attempts(lines: Iterable[bytes]) -> Iterator[tuple[str, Attempt]]:
    """A damaged record is passed over, and so is one of a later format: its run is simply not kept."""
    for line in lines:
        with suppress(ValueError, LookupError, TypeError):
            record = json.loads(line) if len(line) > 1 else {}
            run_id, outputs = str(record["runId"]), record["keptOutputs"]
            attempt = Attempt(
                tuple(record["reply"]),
                record["metrics"],
                Reading[record["reading"]],
                record["extract"],
                tuple(Message(*each) for each in record["chat"]),
                float(record["agentMs"]),
                int(record["changesBytes"]),
                None if outputs is None else tuple(outputs),
                record.get("whyNotKept"),
                tuple(
                    MaskedValue(
                        variable,
                        size,
                        salt,
                        digest,
                        tuple((part, offset) for part, offset in places),
                        None if files is None else tuple(files),
                    )
                    for variable, size, salt, digest, places, files in record.get("masked", ())
                ),
            )
            version = record.get("formatVersion", 1)
            if version == 1 and any(MASK in text for text in attempt.texts):
                attempt = evolve(attempt, why_not_kept=_MASKED_FOR_GOOD)
            if version <= STORE_FORMAT:
                yield run_id, attempt


class FileChanges(NamedTuple):
    """What an agent did to its workspace."""

    files: tuple[TaskFile, ...]
    deleted: tuple[str, ...]

    def packed(self) -> bytes:
        """A line of JSON that lists them, then the content of each file in turn."""
        listed = [(file.path, len(file.content), file.mode, file.kind) for file in self.files]
        head = json.dumps({"files": listed, "deleted": self.deleted}).encode()
        return b"".join([head, b"\n", *(file.content for file in self.files)])

    @classmethod
    def unpacked(cls, data: bytes) -> "FileChanges":
        start = data.index(b"\n") + 1
        head, files = json.loads(data[:start]), []
        for path, size, mode, kind in head["files"]:
            files.append(TaskFile(relative_path(path), data[start : start + size], mode, FileKind(kind)))
            start += size
        return cls(tuple(files), tuple(map(relative_path, head["deleted"])))


class KeptTask(NamedTuple):
    """As much of a task as it takes to understand its attempts without the suite."""

    id: str
    prompt: str
    expected: Sequence[str]
    any_one: bool
    rubric: str | None
    has_turns: bool

    @classmethod
    def of(cls, task: Task) -> "KeptTask":
        prompt = "\n\n".join([task.prompt, *(f"Then: {turn}" for turn in task.later_turns)])
        expected = task.expected_public_evidence
        return cls(task.id, prompt, expected.includes, expected.any_one, task.rubric, bool(task.later_turns))

    def __repr__(self) -> str:
        return f"KeptTask({self.id})"
