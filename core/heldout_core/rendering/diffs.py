"""What an agent changed in its files, as a unified diff.

It is made for every attempt, so its time must not grow faster than the files. `difflib` takes the square or the cube
of their length. Here lines are matched as in a patience diff, by those that occur once on each side.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from heldout_core.display import counted
from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.suites.task import FileKind, TaskFile

_LONGEST_DIFFED = 200_000
_MOST_DIFFED = 50
_CONTEXT = 3
_DEEPEST = 4  # each level looks at every line once more


class _Edit(NamedTuple):
    """The numbers of some old lines, and of the new ones that replace them."""

    old: range
    new: range


def _lines_once(lines: Sequence[str], numbers: range) -> dict[str, int]:
    counts = Counter(lines[number] for number in numbers)
    return {lines[number]: number for number in numbers if counts[lines[number]] == 1}


def _longest_rising(pairs: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs that are in order by their second number, as they all are by their first."""
    ends: list[int] = []  # the lowest second number that ends a series of each length
    lengths = []
    for _, second in pairs:
        length = bisect_left(ends, second)
        ends[length : length + 1] = [second]
        lengths.append(length)
    chosen: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(chosen) - 1:
            chosen.append(pair)
    return chosen[::-1]


def _without_equal_ends(old: Sequence[str], new: Sequence[str], part: _Edit) -> _Edit:
    before, after = part
    while before and after and old[before[0]] == new[after[0]]:
        before, after = before[1:], after[1:]
    while before and after and old[before[-1]] == new[after[-1]]:
        before, after = before[:-1], after[:-1]
    return _Edit(before, after)


def _matches(old: Sequence[str], new: Sequence[str], part: _Edit) -> list[tuple[int, int]]:
    """Where every line is repeated, as in a table, lines match only if they have stayed in their places."""
    in_new = _lines_once(new, part.new)
    pairs = [(number, in_new[line]) for line, number in _lines_once(old, part.old).items() if line in in_new]
    if pairs or len(part.old) != len(part.new):
        return _longest_rising(pairs)
    return [(one, other) for one, other in zip(*part, strict=True) if old[one] == new[other]]


def _edits(old: Sequence[str], new: Sequence[str], part: _Edit, depth: int = 1) -> Iterator[_Edit]:
    before, after = part = _without_equal_ends(old, new, part)
    matches = _matches(old, new, part) if before and after and depth <= _DEEPEST else []
    if matches:
        bounds = [(before.start - 1, after.start - 1), *matches, (before.stop, after.stop)]
        for (old_start, new_start), (old_stop, new_stop) in pairwise(bounds):
            between = _Edit(range(old_start + 1, old_stop), range(new_start + 1, new_stop))
            yield from _edits(old, new, between, depth + 1)
    elif before or after:
        yield part


def _span(start: int, stop: int) -> str:
    """Lines count from one, and an empty span is named by the line before it."""
    if stop - start == 1:
        return str(stop)
    return f"{start + 1 if stop > start else start},{stop - start}"


def _hunk(old: Sequence[str], new: Sequence[str], edits: Sequence[_Edit]) -> Iterator[str]:
    first, last = edits[0], edits[-1]
    above, below = min(_CONTEXT, first.old.start), min(_CONTEXT, len(old) - last.old.stop)
    old_span = _span(first.old.start - above, last.old.stop + below)
    yield f"@@ -{old_span} +{_span(first.new.start - above, last.new.stop + below)} @@"
    shown = first.old.start - above
    for edit in edits:
        yield from (f" {line}" for line in old[shown : edit.old.start])
        yield from (f"-{old[number]}" for number in edit.old)
        yield from (f"+{new[number]}" for number in edit.new)
        shown = edit.old.stop
    yield from (f" {line}" for line in old[shown : shown + below])


def _hunks(old: Sequence[str], new: Sequence[str]) -> list[str]:
    groups: list[list[_Edit]] = []
    for edit in _edits(old, new, _Edit(range(len(old)), range(len(new)))):
        if groups and edit.old.start - groups[-1][-1].old.stop <= 2 * _CONTEXT:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return [line for group in groups for line in _hunk(old, new, group)]


def _lines(file: TaskFile | None) -> list[str] | None:
    if file and (file.size > _LONGEST_DIFFED or b"\0" in file.content):
        return None
    return file.content.decode(errors="replace").splitlines() if file else []


def diff_text(starter: Sequence[TaskFile], changes: FileChanges) -> str:
    """Starter files come first, since the rest is often what tools left behind."""
    before, after = (
        {file.path: file for file in files if file.kind is not FileKind.FOLDER}
        for files in (starter, changes.files)
    )
    paths = sorted(
        {*after, *(before.keys() & set(changes.deleted))}, key=lambda path: (path not in before, path)
    )
    lines = []
    for path in paths[:_MOST_DIFFED]:
        old, new = _lines(before.get(path)), _lines(after.get(path))
        if old is not None and new is not None and (hunks := _hunks(old, new)):
            lines.append(f"--- a/{path}" if path in before else "--- /dev/null")
            lines.append(f"+++ b/{path}" if path in after else "+++ /dev/null")
            lines += hunks
        else:
            lines.append(f"{path} was {'changed' if path in after else 'deleted'}")
    if len(paths) > _MOST_DIFFED:
        lines.append(f"and {counted(len(paths) - _MOST_DIFFED, 'more file')}")
    return "\n".join(lines)
