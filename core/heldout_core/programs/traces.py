"""Telling by its content whether a file holds held-out tasks, in whatever format and under whatever name.

Text is reduced to its words, so quoting and escapes do not matter. A task is known by a few words in a row around the
rarest of its prompt, and a file's words are first looked up in one set, so the time does not grow with the suite.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from attrs import field, frozen

from heldout_core.digests import digest
from heldout_core.messages import AnswerKind
from heldout_core.suites.choices import Choices
from heldout_core.suites.task import Split, Task, stand_in

_AS_WORDS = bytes(each if each > 127 or chr(each).isalnum() else 32 for each in range(256)).lower()
_LABEL = re.compile(r"^\w{1,12}: ")  # as a template puts before a question
# What is put around the text of an assertion to make a pattern of it. No copy of the file has that.
_PATTERN_SYNTAX = re.compile(r"\\[AZ]|\(\?[a-z]:")
_WORDS_IN_A_TRACE = 10
# Fewer words than this could stand anywhere, so it takes several such tasks to count.
_TELLING_WITH_AN_ANSWER, _TELLING_ALONE, _SEVERAL = 3, 6, 3
_TELLING_BYTES = 12  # for scripts that put no space between words
_SHORTEST_FILE = 20


def _words(data: bytes) -> list[bytes]:
    return data.replace(b"\\n", b" ").replace(b"\\t", b" ").translate(_AS_WORDS).split()


class _Trace(NamedTuple):
    task: int  # its place among the tasks that are looked for
    words: tuple[bytes, ...]
    answers: tuple[frozenset[bytes], ...]  # the words of each, of which one must be there too
    is_telling: bool


@frozen
class Traces:
    by_rarest_word: dict[bytes, list[_Trace]] = field(repr=False)
    files: frozenset[bytes] = field(repr=False)  # hidden tests and solutions
    tasks: int
    chosen_tasks: int  # those that are being run, which come first

    @property
    def digest(self) -> str:
        traces = (trace for own in self.by_rarest_word.values() for trace in own)
        parts = (
            b" ".join((*trace.words, *sorted(frozenset[bytes]().union(*trace.answers)))) for trace in traces
        )
        return digest([*parts, *sorted(self.files), str(self.chosen_tasks)])

    def are_in(self, data: bytes) -> bool:
        if data in self.files:
            return True
        words = _words(data)
        if self.by_rarest_word.keys().isdisjoint(words):
            return False
        present, text = set(words), b" %s " % b" ".join(words)
        short: set[int] = set()
        for trace in (
            each for word in self.by_rarest_word.keys() & present for each in self.by_rarest_word[word]
        ):
            has_words = present.issuperset(trace.words) and any(map(present.issuperset, trace.answers))
            if has_words and b" %s " % b" ".join(trace.words) in text:
                if trace.is_telling:
                    return True
                short.add(trace.task)
        chosen = sum(task < self.chosen_tasks for task in short)
        return _are_many(len(short), self.tasks) or _are_many(chosen, self.chosen_tasks)


def _are_many(found: int, among: int) -> bool:
    return found >= max(_SEVERAL, among // 2)


def _spellings(text: str) -> Iterator[list[bytes]]:
    yield _words(text.encode())
    if not text.isascii():
        yield _words(json.dumps(text).encode())


def _unchosen(chosen: Sequence[Task]) -> Iterator[Task]:
    """The other held-out tasks of the suites that these were chosen from."""
    known = {(task.id, task.prompt) for task in chosen if task.split is Split.HELD_OUT}
    for suite in dict.fromkeys(task.whole_suite for task in chosen if task.whole_suite):
        yield from (task for task in suite.held_out if (task.id, task.prompt) not in known)


def _question(task: Task) -> str:
    """Its prompt without the options, which we letter and follow with a request."""
    if not task.choices:
        return task.prompt
    for several in (False, True):
        before, options, after = task.prompt.partition(Choices(task.choices).shown(several))
        if options:
            return before + after
    return task.prompt


def _telling_lines(tasks: Sequence[Task]) -> list[str]:
    """For each task, the longest of the lines of its prompt that the fewest other prompts have."""
    lines = [
        dict.fromkeys(_LABEL.sub("", line) for line in _question(task).split("\n") if line.strip())
        for task in tasks
    ]
    shared = Counter(line for own in lines for line in own)
    return [min(own, key=lambda line: (shared[line], -len(line)), default="") for own in lines]


def _written_answers(task: Task, line: str) -> Sequence[str]:
    expected = task.expected_public_evidence
    if task.choices:
        # A file may give the answer to a choice in any form. A question that says little is known by an option.
        return task.choices if line.isascii() and len(_words(line.encode())) < _TELLING_ALONE else ()
    if expected.kind is AnswerKind.PATTERN:
        return [_PATTERN_SYNTAX.sub(" ", pattern) for pattern in expected.includes]
    return expected.includes


def traces_of(tasks: Sequence[Task]) -> Traces:
    """Of every held-out task of the suite that `tasks` were chosen from, whichever split they are in."""
    chosen = [task for task in tasks if task.split is Split.HELD_OUT]
    held_out = [*chosen, *_unchosen(tasks)]
    lines = _telling_lines(held_out)
    seen = Counter(word for line in lines for word in set(_words(line.encode())))
    found: dict[bytes, list[_Trace]] = {}
    for position, (task, line) in enumerate(zip(held_out, lines, strict=True)):
        given = _written_answers(task, line)
        answers = tuple(frozenset(words) for answer in given for words in _spellings(answer)) or (
            frozenset(),
        )
        for words in filter(None, _spellings(line)):
            rarest = min(range(len(words)), key=lambda place: (seen[words[place]], -len(words[place])))
            start = max(0, min(rarest - _WORDS_IN_A_TRACE // 2, len(words) - _WORDS_IN_A_TRACE))
            own = tuple(words[start : start + _WORDS_IN_A_TRACE])
            is_long = any(len(word) >= _TELLING_BYTES and not word.isascii() for word in own)
            is_telling = is_long or len(own) >= (_TELLING_WITH_AN_ANSWER if given else _TELLING_ALONE)
            found.setdefault(words[rarest], []).append(_Trace(position, own, answers, is_telling))
    starter = {file.stand_in for task in (*tasks, *held_out) for file in task.starter_files}
    files = {file.content for task in held_out for file in (*task.hidden_files, *task.solution_files)}
    secret = frozenset(
        each for each in files if len(each) >= _SHORTEST_FILE and stand_in(each) not in starter
    )
    return Traces(found, secret, len(held_out), len(chosen))
