"""The cells of a spreadsheet, which may show something else than they store. A task is made of what they show."""

from collections.abc import Callable, Collection, Iterator

from heldout_core.errors import Problems, Refusal
from heldout_core.suites.cells import Cells
from heldout_core.suites.columns import Columns
from heldout_core.suites.promptfoo import variable_names

UNCOMPUTED = "is an error, or a formula that was saved without its result"


class FormattedCell(str):
    """The stored value as text. `shown` is what the cell shows instead, or why that is not known."""

    __slots__ = ("shown",)
    shown: str | Refusal


def _stored_text(value: object) -> str:
    """A spreadsheet holds every number as a float, of which 15 digits count."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else f"{value:.15g}"
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def sheet_cell(value: object, display: Callable[[object], str]) -> str:
    stored = _stored_text(value)
    shown: str | Refusal
    try:
        shown = display(value)
    except Refusal as refusal:
        shown = refusal.with_traceback(None)
    if shown == stored:
        return stored
    cell = FormattedCell(stored)
    cell.shown = shown
    return cell


def _asked_or_graded(row: Cells, columns: Columns) -> Iterator[str | None]:
    yield from (*columns.shown, columns.expected, columns.rubric, columns.recorded)
    yield from (*columns.choices, *columns.aliases, *columns.distractors, *columns.assertions)
    for column in columns.assertions:
        yield from variable_names(str(row[column]))


def _row_as_shown(place: str, row: Cells, columns: Columns, problems: Problems) -> Cells:
    if FormattedCell not in map(type, row.values()):
        return row
    as_shown = set(_asked_or_graded(row, columns))
    cells = {}
    for column, cell in row.items():
        cells[column] = str(cell)
        if not (isinstance(cell, FormattedCell) and column in as_shown):
            continue
        if isinstance(cell.shown, str):
            cells[column] = cell.shown
        else:
            problems.add(f"{place}: {column}", f"{cell.shown}; enter it as text, or save the sheet as CSV")
    return cells


def rows_as_shown(rows: Collection[tuple[str, Cells]], columns: Columns) -> list[tuple[str, Cells]]:
    """Columns that are neither asked nor graded keep their stored values, so no format of theirs is refused."""
    problems = Problems()
    shown = [(place, _row_as_shown(place, row, columns, problems)) for place, row in rows]
    problems.refuse_if_any()
    return shown
