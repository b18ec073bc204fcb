import re
from difflib import unified_diff

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.rendering import diffs
from heldout_core.rendering.diffs import diff_text
from heldout_core.suites.task import FileKind, TaskFile


def diff_of(old, new):
    before, after = (TaskFile("f", "".join(f"{line}\n" for line in lines).encode()) for lines in (old, new))
    return diff_text([before], FileChanges((after,), ())).split("\n")


def patched(old, diff):
    """Strictly: each header must count its lines, and each line of context must be where the header says."""
    new, taken = [], 0
    for hunk in "\n".join(diff).split("\n@@")[1:]:
        header, *lines = hunk.split("\n")
        spans = re.fullmatch(r" -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", header).groups("1")
        old_start, old_count, new_start, new_count = map(int, spans)
        start = old_start - bool(old_count)
        assert start >= taken
        new += old[taken:start]
        taken = start + old_count
        assert old[start:taken] == [line[1:] for line in lines if line[0] != "+"]
        added = [line[1:] for line in lines if line[0] != "-"]
        assert (len(new), len(added)) == (new_start - bool(new_count), new_count)
        new += added
    return new + old[taken:]


LINES = st.lists(st.sampled_from(["", "}", *"abcdefghijklmnop"]), max_size=40)


@given(LINES, LINES, LINES, LINES, LINES)
def test_a_diff_turns_the_old_file_into_the_new(start, gone, middle, added, end):
    old, new = [*start, *gone, *middle, *end], [*start, *middle, *added, *end]
    assert patched(old, diff_of(old, new)) == new


def test_ordinary_edits_read_as_they_do_in_any_diff():
    old = [f"line {number}" for number in range(60)]
    new = ["first", *old[:9], "changed", *old[10:16], *old[17:24], *old[25:50], *old[52:], old[50]]
    assert diff_of(old, new) == list(unified_diff(old, new, "a/f", "b/f", lineterm=""))


@pytest.mark.parametrize("distinct", [20_000, 50])
def test_each_line_of_a_long_file_is_looked_at_only_a_few_times(distinct, monkeypatch):
    class Counted(list):
        looks = 0

        def __getitem__(self, index):
            Counted.looks += 1
            return super().__getitem__(index)

    lines_of = diffs._lines
    monkeypatch.setattr(diffs, "_lines", lambda file: Counted(lines_of(file)))
    old = [f"a{number % distinct}" for number in range(20_000)]
    new = [line.upper() if number % 2 else line for number, line in enumerate(old)]
    diff = diff_of(old, new)
    assert patched(old, diff) == new and sum(line.startswith("-a") for line in diff) == 10_000
    assert 20_000 < Counted.looks < 20 * 20_000


def test_a_diff_has_the_starter_files_first_and_no_binary_data():
    starter = [TaskFile(name, b"old\n") for name in ("x", "y", "z", "same")]
    changed = (TaskFile("a", b"\xff"), TaskFile("b", kind=FileKind.FOLDER), TaskFile("c", b"c" * 200_001))
    files = (*changed, TaskFile("x", b"new\n"), TaskFile("z", b"\0"))
    assert diff_text([*starter, TaskFile("zz", b"\0")], FileChanges(files, ("y", "zz", "unknown"))).split(
        "\n"
    ) == [
        *("--- a/x", "+++ b/x", "@@ -1 +1 @@", "-old", "+new"),
        *("--- a/y", "+++ /dev/null", "@@ -1 +0,0 @@", "-old"),
        *("z was changed", "zz was deleted"),
        *("--- /dev/null", "+++ b/a", "@@ -0,0 +1 @@", "+\ufffd"),
        "c was changed",
    ]


@pytest.mark.parametrize(("count", "last"), [(50, "49 was changed"), (51, "and 1 more file")])
def test_a_diff_is_of_fifty_files_at_most(count, last):
    files = tuple(TaskFile(f"{number:02}") for number in range(count))
    lines = diff_text([], FileChanges(files, ())).split("\n")
    assert (len(lines), lines[-1]) == (count, last)
