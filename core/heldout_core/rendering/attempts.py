"""What `heldout show` says of a task: the only rendering that holds prompts, answers and output."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

from heldout_core.display import counted
from heldout_core.lifecycle.attempts import Attempt, KeptTask
from heldout_core.messages import Verdict
from heldout_core.programs.output import readable
from heldout_core.rendering.error_texts import ErrorTexts
from heldout_core.reports.records import RunRecord

ERROR_FILES = ("stderr.txt", "traceback.txt")
_TITLES = {
    "diff.txt": "Changes",
    "failed-tests.txt": "Failed tests",
    "check.txt": "The check printed",
    "judge-reason.txt": "The judge's reason",
    "judge-stdout.txt": "The judge printed",
    "traceback.txt": "Traceback",
}
_LINES_SHOWN = 40


class Section(NamedTuple):
    title: str
    text: str


class ShownTask(NamedTuple):
    """`sides` holds the sections about the runs, for each of the results. A hidden task has none of its own."""

    id: str
    outcome: str
    is_hidden: bool
    sections: Sequence[Section]
    sides: Sequence[Sequence[Section]]


def _clean(text: str) -> str:
    return readable(text.encode(errors="replace")).strip("\n")


def run_sections(
    run: RunRecord,
    task: KeptTask | None,
    attempt: Attempt | None,
    printed: Mapping[str, bytes],
    hidden_by: ErrorTexts | None,
) -> Iterator[Section]:
    """Of a hidden task, only what explains an error is shown, and only as much of it as `hidden_by` allows."""
    is_hidden = hidden_by is not None
    heading, is_error = f"{run.run_id}: {run.error_code or run.verdict}", run.verdict is Verdict.ERROR
    if is_error or not is_hidden:
        yield Section(heading, "")
    if not (is_error or is_hidden):
        reply = _clean("\n".join(attempt.public_evidence)) or "(nothing)" if attempt else "(not kept)"
        earlier = (
            [each for each in attempt.chat if each.role == "assistant"]
            if attempt and task and task.has_turns
            else []
        )
        yield from (Section("Earlier reply", _clean(each.content)) for each in earlier)
        yield Section("Reply", reply)
    order = {name: position for position, name in enumerate(_TITLES)}
    for name in sorted(printed, key=lambda name: order.get(name, len(order))):
        text, is_cause = (
            readable(printed[name]).strip("\n"),
            is_error and name.endswith(ERROR_FILES),
        )
        is_wanted = is_cause if is_hidden else name in _TITLES or is_error or name.endswith("stderr.txt")
        if is_wanted and text.strip() and not name.startswith("setup"):
            title = _TITLES.get(name, name.removesuffix(".txt").capitalize())
            yield Section(title, hidden_by.shown(text, task) if hidden_by else text)


def task_sections(tasks: Sequence[KeptTask]) -> list[Section]:
    """Where two results differ in how they grade the task, both ways are shown."""
    sections = [
        Section(title, _clean(text))
        for task in tasks
        for title, text in (
            ("Prompt", task.prompt),
            ("Expected, any one of" if task.any_one else "Expected", "\n".join(task.expected)),
            ("Rubric", task.rubric),
        )
        if text
    ]
    return list(dict.fromkeys(sections))


def passes(runs: Sequence[RunRecord]) -> str:
    return f"{sum(run.verdict is Verdict.PASS for run in runs):,} of {len(runs):,} passed"


def _section_lines(sections: Sequence[Section], whole: bool) -> Iterator[str]:
    for title, text in sections:
        lines = text.expandtabs(4).splitlines()
        if not whole and (more := len(lines) - _LINES_SHOWN) > 0:
            half = _LINES_SHOWN // 2
            lines[half:-half] = [f"[{counted(more, 'more line')}; name the task to see them]"]
        yield from (f"{title}:", *(f"    {line}" for line in lines)) if text else ("", f"-- {title}")


def shown_text(tasks: Sequence[ShownTask], names: Sequence[str], width: int, whole: bool) -> str:
    """Two results stand side by side if their lines fit the width, and otherwise one above the other."""
    lines: list[str] = []
    for task in tasks:
        lines += [f"== {task.id}: {task.outcome}", *_section_lines(task.sections, whole)]
        columns = [list(_section_lines(side, whole)) for side in task.sides]
        if len(columns) > 1 and any(columns):
            columns = [["", f"[{name}]", *column] for name, column in zip(names, columns, strict=True)]
            left, right = (max(map(len, column)) for column in columns)
            if left + right + 3 <= width:
                rows = zip_longest(*(column[1:] for column in columns), fillvalue="")
                columns = [["", *(f"{one.ljust(left)} | {other}".rstrip() for one, other in rows)]]
        for column in columns:
            lines += column
        if any(columns):
            lines.append("")
    return "\n".join(lines)
