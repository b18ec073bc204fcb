"""From the rows of any format to a suite."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from typing import cast

from heldout_core.errors import ErrorCode, Problem, Problems, Refusal, prefixed, returns_result
from heldout_core.limits import Limits
from heldout_core.messages import Verdict
from heldout_core.metrics import NO_METRICS
from heldout_core.suites.answers import SlowPatternError, answer_texts
from heldout_core.suites.assertions import showable_name
from heldout_core.suites.cells import (
    Cells,
    as_cell,
    as_metadata,
    cell_at,
    cell_text,
    folded,
    is_blank,
    listed,
    optional_text,
    written_list,
)
from heldout_core.suites.choices import Choices
from heldout_core.suites.columns import (
    Columns,
    RowOptions,
    find_columns,
    listing,
    other_candidates,
    tag_names,
)
from heldout_core.suites.identity import ID_CLASH, legal_id
from heldout_core.suites.prompts import Question, filled_template, question_of
from heldout_core.suites.row_grading import RowGrading
from heldout_core.suites.rules import EXPECTED, RECORDED, checked_tasks
from heldout_core.suites.selection import Suite
from heldout_core.suites.task import Split, Task

# What a reader found, beside where it found it: "line 7", "row 3".
Row = tuple[str, object]
_HELD_OUT = frozenset({"heldout", "holdout", "test", "testing", "eval", "evaluation"})
_DEV = frozenset({"dev", "development", "train", "training", "tune", "tuning"})
_VALIDATION = frozenset({"validation", "valid", "val"})


def _says_held_out(cell: object) -> bool:
    return isinstance(cell, str) and folded(cell) in _HELD_OUT


def _split(cell: object, file_has_held_out: bool) -> Split:
    if is_blank(cell) or _says_held_out(cell):
        return Split.HELD_OUT
    word = folded(cell_text(cell))
    # Beside a test set, a validation set is for tuning. Alone, it is often the one that scores are given on.
    if word in _DEV or (word in _VALIDATION and file_has_held_out):
        return Split.DEV
    doubt = "could mean either split" if word in _VALIDATION else "names no known split"
    raise Refusal(f"{doubt}; write 'held-out' or 'dev', or rename the column to hold every row out")


def _verdict(cell: object) -> Verdict:
    word = (optional_text(cell) or "").lower()
    if word not in (Verdict.PASS, Verdict.FAIL):
        raise Refusal("must be 'pass' or 'fail' for a recorded answer; pick one")
    return Verdict(word)


def tags_of(cell: object, column: str) -> Iterator[str]:
    """A column of tags gives them as they are. Any other gives `column=value`, so that it can be told from the rest."""
    name = column.rpartition(".")[2].strip()
    is_list = folded(name) == "tags"
    items = written_list(cell) or (
        re.split("[,;]", cell) if is_list and isinstance(cell, str) else listed(cell)
    )
    for tag in filter(None, (optional_text(item) for item in items if not isinstance(item, dict | list))):
        yield tag if is_list else f"{name.lower()}={tag}"


def _at(place: str, column: str) -> str:
    return f"{place}: {column.strip()}" if column else place


def _filled_objects(rows: Iterable[Row]) -> Iterator[tuple[str, Cells]]:
    for place, row in rows:
        if all(map(is_blank, row.values() if isinstance(row, dict) else [row])):
            continue
        if not isinstance(row, dict):
            raise Refusal(
                Problem(
                    place, 'must name its fields; write each task like {"prompt": "...", "answer": "..."}'
                )
            )
        yield place, row


class _RowReader:
    """Makes a task of each row in turn."""

    def __init__(self, rows: Sequence[Cells], columns: Columns, options: RowOptions) -> None:
        self._columns, self._options = columns, options
        self.grading = RowGrading(rows, columns, options)
        self.names: dict[str, str] = {}
        self.unsupported: dict[str, str] = {}
        self._numbers = count(1)
        splits = (cell_at(row, columns.split) for row in rows) if columns.split else ()
        self._has_held_out = any(map(_says_held_out, splits))

    def _question(self, row: Cells, choices: Choices | None) -> Question:
        columns, template = self._columns, self._options.template
        options = choices.shown(self.grading.several) if choices else None
        if template is None:
            question = question_of(cell_at(row, columns.prompt), columns.prompt or "")
        else:
            cells = {path: cell_at(row, column) for path, column in columns.template.items()}
            placed = [path for path, column in columns.template.items() if (column,) == columns.choices]
            question = filled_template(template, cells | dict.fromkeys(placed, options))
            options = None if placed else options
        return question.ending_with(options) if options else question

    def _metadata(self, row: Cells) -> tuple[Mapping[str, object], tuple[str, ...]]:
        columns = self._columns
        if not (columns.others or columns.tags):
            return NO_METRICS, ()
        others = {name: row[name] for name in columns.others if name in row}
        tags = [tag for column in columns.tags for tag in tags_of(cell_at(row, column), column)]
        if isinstance(inner := others.get("metadata"), dict):
            others = {**inner, **{name: cell for name, cell in others.items() if name != "metadata"}}
            if not self._options.tag_field:
                tags += [tag for name in tag_names(inner) for tag in tags_of(inner[name], name)]
        metadata = cast(Mapping[str, object], as_metadata(others)) if others else NO_METRICS
        return metadata, tuple(dict.fromkeys(tags))

    def _recorded(self, row: Cells, problems: Problems) -> tuple[tuple[str, ...] | None, Verdict | None]:
        columns = self._columns
        answer, verdict = cell_at(row, columns.recorded), cell_at(row, columns.verdict)
        if is_blank(answer) and is_blank(verdict):
            return None, None
        texts = () if is_blank(answer) else problems.check(columns.recorded or "", answer_texts, answer)
        return texts, problems.check(columns.verdict or "expectedVerdict", _verdict, verdict)

    def task(self, place: str, row: Cells) -> Task:
        columns, problems, number = self._columns, Problems(), next(self._numbers)
        name = problems.check(columns.id or "", optional_text, cell_at(row, columns.id)) or f"row-{number}"
        grading_problems = Problems()
        grading = self.grading.of(row, grading_problems)
        question = problems.check(columns.prompt or "--template", self._question, row, grading.choices)
        problems += grading_problems
        split = problems.check(columns.split or "", _split, cell_at(row, columns.split), self._has_held_out)
        group = problems.check(columns.group or "", optional_text, cell_at(row, columns.group))
        metadata, tags = problems.check("", self._metadata, row) or (NO_METRICS, ())
        recorded, verdict = self._recorded(row, problems)
        if problems or question is None or split is None:
            raise Refusal(*problems).located(partial(_at, place))
        self.names[task_id := legal_id(name)] = name
        if grading.needs:
            self.unsupported[task_id] = " and ".join(grading.needs)
        return Task(
            id=task_id,
            split=split,
            prompt=question.prompt,
            messages=question.messages,
            later_turns=question.later_turns,
            choices=grading.choices.texts if grading.choices else (),
            expected_public_evidence=grading.expected,
            rubric=grading.rubric,
            rubric_assertion=grading.rubric_assertion,
            not_carried_out=grading.not_carried_out,
            candidate_public_evidence=recorded,
            expected_verdict=verdict,
            tags=tags,
            group=group,
            metadata=metadata,
        )


def _filled(rows: Sequence[Cells], names: Iterable[str]) -> list[str]:
    return [name for name in names if not all(is_blank(cell_at(row, name)) for row in rows)]


def _check_columns_are_filled(rows: Sequence[Cells], columns: Columns) -> None:
    """A column that is empty throughout is the wrong column, and no fault of each row."""
    required = {"prompt": columns.prompt}
    has_scores = "targetscores" in map(folded, columns.choices)
    if not (has_scores or _filled(rows, filter(None, (columns.rubric, *columns.assertions)))):
        required["expected"] = columns.expected
    for role, column in required.items():
        if column and not _filled(rows, [column]):
            raise Refusal(
                f"{column}: is empty in every row; {other_candidates(role, _filled(rows, columns.others))}"
            )


def _check_no_column_is_in_doubt(rows: Sequence[Cells], columns: Columns) -> None:
    if doubtful := _filled(rows, columns.doubtful):
        name = doubtful[0]
        raise Refusal(
            f"{name} may bear on the answer in {columns.expected}; "
            f"give it its role with {columns.doubtful[name]}, or leave it out with --ignore-field {name!r}"
        )


def _unused_parts(rows: Sequence[Cells], columns: Columns, options: RowOptions) -> Iterator[str]:
    """A part of the question is left out only once the user has said what the prompt is, and even then is named."""
    if parts := _filled(rows, columns.question_like):
        if not options.prompt_paths:
            template = "\\n\\n".join(f"{{{name.strip()}}}" for name in (*parts, columns.prompt or ""))
            raise Refusal(
                f"{listing(parts)} looks like a part of the question; "
                f"put it in the prompt with --template '{template}', "
                f"or leave it out with --ignore-field {parts[0].strip()!r}"
            )
        yield f"Left out of the prompt, although it looks like a part of the question: {listing(parts)}."


def _suite(placed: Sequence[tuple[str, Cells]], options: RowOptions, limits: Limits) -> Suite:
    objects = [row for _, row in placed]
    columns = find_columns(dict.fromkeys(name for row in objects for name in row), options)
    _check_columns_are_filled(objects, columns)
    _check_no_column_is_in_doubt(objects, columns)
    notes, reader = tuple(_unused_parts(objects, columns, options)), _RowReader(objects, columns, options)
    column_of = {
        "id": columns.id,
        "prompt": columns.prompt,
        EXPECTED: columns.expected,
        RECORDED: columns.recorded,
    }
    tasks = checked_tasks(
        placed, reader.task, limits, lambda place, part: _at(place, column_of[part] or part), ID_CLASH
    )
    form = (("answers are read as", reader.grading.form.value),) if columns.choices else ()
    ignored = frozenset(map(showable_name, columns.ignored_assertions))
    return Suite(tasks, reader.names, columns.roles() + form, notes, reader.unsupported, ignored)


@returns_result(ErrorCode.INVALID_FIXTURE)
def suite_of_rows(rows: Iterable[Row], options: RowOptions, limits: Limits) -> Suite:
    """Empty rows are skipped, and do not count towards the numbers of rows without an id."""
    placed = list(_filled_objects(rows))
    try:
        return _suite(placed, options, limits) if placed else Suite(())
    except SlowPatternError as error:
        raise Refusal(f"--expected-pattern: {error}", code=ErrorCode.INVALID_OPTIONS) from None


@returns_result(ErrorCode.INVALID_FIXTURE)
def rows_in_memory(rows: object) -> list[Row]:
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise Refusal(
            "rows: must be dictionaries, one for each task; from a DataFrame, pass .to_dict('records')"
        )
    return [(f"row {number}", prefixed(f"row {number}:", as_cell, row)) for number, row in enumerate(rows, 1)]
