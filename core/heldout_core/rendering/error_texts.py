"""What may be shown of a held-out task's errors without a reveal.

An answer can be written in endless ways, so looking for it cannot make a text safe. Instead a line is withheld unless
something shows that it is not about its task: other tasks' runs printed it too, or it names a place in the code or a
kind of exception. Looking for the task only ever withholds more.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby

from attrs import define, field

from heldout_core.lifecycle.attempts import KeptTask
from heldout_core.programs.credentials import masked, secrets_in
from heldout_core.programs.output import readable
from heldout_core.replies import last_line

_WITHHELD = "[…]"
_NEEDS_REVEAL = f"{_WITHHELD} is withheld in case it quotes the task"
_LONGEST_NOTE = 300
_MOST_TASKS_OF_A_LINE = 20
# In letters and digits. A line that several tasks have is less suspect, and meets more prompts by chance.
_PASSAGE_OF_ONE, _PASSAGE_OF_SEVERAL = 10, 20
_FRAME = re.compile(
    r"Traceback \(most recent call last\):"
    r'| +File "[^"]+", line \d+(?:, in [\w<>.]+)?'  # Python
    r"| +at (?:[\w<>.$ ]+\()?[^\s()]+:\d+\)?"  # JavaScript and Java
)
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception)\b", re.ASCII)
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\[nrt]|\bline \d+")
_PART = re.compile(r"[\w.,:+-]+|[^\w.,:+-]+")
_DIGIT = re.compile(r"\d")

# The parts of a line, with None for each that holds a digit. Times and the ids of requests differ from run to run.
_Shape = tuple[str | None, ...]


def _shape(parts: Sequence[str]) -> _Shape:
    return tuple(None if _DIGIT.search(part) else part for part in parts)


@lru_cache(maxsize=256)
def _words(text: str) -> tuple[str, str]:
    """Its words with spaces around each, and with none. A unit is apart from its number, and `70,000` is one number."""
    text = _ESCAPE.sub(lambda at: chr(int(at[1], 16)) if at[1] else " ", text)
    text = re.sub(r"(?<=\d)[,. _'](?=\d{3}\b)", "", unicodedata.normalize("NFKC", text).casefold())
    words = re.findall(r"[a-z]+|\d+|[^\W_]", text)
    return f" {' '.join(words)} ", "".join(words)


def _texts_of(task: KeptTask) -> list[str]:
    return [task.prompt, *task.expected, task.rubric or ""]


def _holds_whole(line: str, task: KeptTask) -> bool:
    """Whether a line holds all of the task's prompt, or all of one of its answers."""
    spaced, _ = _words(line)
    for text in _texts_of(task):
        own, joined = _words(text)
        if (own in spaced) if joined else (text and text in line):
            return True
    return False


def _holds_a_passage(line: str, task: KeptTask, size: int) -> bool:
    """Pieces overlap by half, so any passage that is half as long again as `size` is found."""
    _, joined = _words(line)
    pieces = [joined[at : at + size] for at in range(0, len(joined) - size + 1, size // 2)]
    return any(piece in _words(text)[1] for text in _texts_of(task) for piece in pieces)


def _could_quote(line: str, task: KeptTask) -> bool:
    return _holds_whole(line, task) or _holds_a_passage(line, task, _PASSAGE_OF_ONE)


@define
class _Lines:
    """All the lines of one shape. `parts` has None where they differ."""

    parts: list[str | None]
    tasks: dict[str, KeptTask] = field(factory=dict)  # some of those that printed one, by their prompts


class ErrorTexts:
    """What the runs of an evaluation printed as errors, each with its task."""

    def __init__(self, printed: Iterable[tuple[KeptTask, str]], suite: Iterable[KeptTask]) -> None:
        self._answers_differ = len({tuple(task.expected) for task in suite}) > 1
        self._lines: dict[_Shape, _Lines] = {}
        self._shared: dict[_Shape, bool] = {}
        known: dict[str, _Lines] = {}
        for task, text in printed:
            for line in text.splitlines():
                if line not in known:
                    known[line] = self._add(line)
                if len(tasks := known[line].tasks) < _MOST_TASKS_OF_A_LINE:
                    tasks[task.prompt] = task

    def _add(self, line: str) -> _Lines:
        parts = _PART.findall(line)
        lines = self._lines.setdefault(_shape(parts), _Lines(parts))
        lines.parts = [old if old == new else None for old, new in zip(lines.parts, parts, strict=True)]
        return lines

    def _is_shared(self, lines: _Lines) -> bool:
        """Tasks may also share an answer or a passage, and an agent may print every answer that it has."""
        tasks, line = lines.tasks.values(), "".join(part or _WITHHELD for part in lines.parts)
        answers = {tuple(task.expected) or task.prompt for task in tasks}
        if len(tasks) < 2 or (len(answers) < 2 and self._answers_differ):
            return False
        if any(_holds_a_passage(line, task, _PASSAGE_OF_SEVERAL) for task in tasks):
            return False
        return 2 * sum(_holds_whole(line, task) for task in tasks) <= len(tasks)

    def _shared_part(self, line: str) -> str | None:
        parts = _PART.findall(line)
        if (lines := self._lines.get(shape := _shape(parts))) is None:
            return None
        if shape not in self._shared:
            self._shared[shape] = self._is_shared(lines)
        if not self._shared[shape]:
            return None
        return "".join(
            own if own == common else _WITHHELD for own, common in zip(parts, lines.parts, strict=True)
        )

    def _safe_line(self, line: str, task: KeptTask | None) -> str:
        if not line.strip():
            return ""
        if task and _FRAME.fullmatch(line) and not _could_quote(line, task):
            return line
        if shared := self._shared_part(line):
            return shared
        kind = _EXCEPTION.match(line)
        if task and kind and not _could_quote(kind[0], task):
            return line if line == kind[0] else f"{kind[0]}: {_WITHHELD}"
        return _WITHHELD

    def shown(self, text: str, task: KeptTask | None) -> str:
        """The text without all that could show the task."""
        lines = [self._safe_line(line, task) for line in text.splitlines()]
        is_whole = lines == [line if line.strip() else "" for line in text.splitlines()]
        if is_whole:
            return text
        return "\n".join([*(line for line, _ in groupby(lines)), f"({_NEEDS_REVEAL}; --reveal shows it)"])

    def last_error_note(self, line: str, task: KeptTask) -> str:
        """For an evaluation that stopped. A provider's error may quote a key that is known to nobody here."""
        safe = self._safe_line(line, task)
        note = f"The last error ended with: {masked(safe, secrets_in({}, safe)).strip()[:_LONGEST_NOTE]}"
        return note if safe == line else f"{note} ({_NEEDS_REVEAL}; heldout show --reveal shows it)"


def last_error_note(errors: Sequence[tuple[KeptTask, bytes]], suite: Iterable[KeptTask]) -> str:
    """`errors` are the latest ones, in their order."""
    texts = [(task, last_line(readable(output))) for task, output in errors]
    task, line = texts[-1]
    return ErrorTexts(texts, suite).last_error_note(line, task)
