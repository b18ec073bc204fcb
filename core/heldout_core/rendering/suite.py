"""How a suite was understood, for `heldout check`. It shows the shape of prompts and answers, and never their text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from heldout_core.display import counted
from heldout_core.judges.numerals import only_number
from heldout_core.messages import AnswerKind
from heldout_core.statistics.intervals import evidence_units
from heldout_core.suites.identity import dependent_tasks
from heldout_core.suites.selection import Suite
from heldout_core.suites.task import Task
from heldout_core.validation.json_text import json_or_none

_TAGS_SHOWN = 30


def _prompt_shape(task: Task) -> str:
    is_object = task.prompt.startswith("{") and isinstance(json_or_none(task.prompt), dict)
    shape = "chat messages" if task.messages else "a JSON object" if is_object else "text"
    return (
        shape
        + (" in several turns" if task.later_turns else "")
        + (" with lettered options" if task.choices else "")
    )


def _answer_shape(task: Task) -> str:
    expected = task.expected_public_evidence
    kinds = {
        AnswerKind.TEXT: "text",
        AnswerKind.JSON: "JSON",
        AnswerKind.PATTERN: "assertions",
        AnswerKind.WHOLE: "equality of the whole reply",
    }
    kind = "a choice" if task.choices else kinds[expected.kind]
    if len(expected.includes) > 1:
        kind += " (any one of several)" if expected.any_one else " (all of several)"
    parts = {kind: expected.includes, "hidden tests": task.check, "a rubric": task.rubric}
    return " and ".join(name for name, part in parts.items() if part)


def _counts(kinds: Iterable[str], most: int | None = None) -> str:
    counts = Counter(kinds)
    shown = [f"{kind}: {count:,}" for kind, count in counts.most_common(most)]
    return "; ".join(
        [*shown, *([f"and {len(counts) - len(shown):,} more"] if len(counts) > len(shown) else [])]
    )


def _expects_a_number(task: Task) -> bool:
    answers = task.expected_public_evidence.includes
    return bool(answers) and all(only_number(answer) is not None for answer in answers)


def description_lines(suite: Suite, tasks: Sequence[Task], by_default_judge: bool) -> Iterator[str]:
    yield f"Read {counted(len(tasks), 'task')} ({_counts(task.split for task in tasks)})."
    yield from (f"  {role}: {columns}" for role, columns in suite.columns)
    lengths = [len(task.prompt) for task in tasks]
    span = " to ".join(f"{length:,}" for length in sorted({min(lengths), max(lengths)}))
    yield f"Prompts are {_counts(map(_prompt_shape, tasks))}. They have {span} characters."
    yield f"They are graded by {_counts(map(_answer_shape, tasks))}."
    if by_default_judge and all(map(_expects_a_number, tasks)):
        yield "Every answer is a number, but is compared as text; --judge numeric takes 1,000 and 1000.0 for the same."
    if tags := [tag for task in tasks for tag in task.tags]:
        yield f"Tags: {_counts((repr(tag[:60])[1:-1] for tag in tags), _TAGS_SHOWN)}."
    if repeated := sum(count - 1 for count in Counter(task.question for task in tasks).values()):
        yield f"Duplicates: {counted(repeated, 'task')} with the same prompt as an earlier one."
    if (units := len(set(evidence_units([task.id for task in tasks], dependent_tasks(tasks))))) < len(tasks):
        yield f"Tasks that share a prompt or a group count as one, which leaves {counted(units, 'piece')} of evidence."
