"""Columns that list several texts for each row, such as an answer's aliases or the wrong options."""

import re
from collections.abc import Sequence

from heldout_core.errors import Refusal
from heldout_core.suites.cells import (
    Cells,
    cell_at,
    cell_text,
    is_blank,
    listed,
    parse_as_typed,
    written_list,
)
from heldout_core.validation.json_text import json_or_none

_SEPARATORS = "|\n;"
_COMMA_BETWEEN_WORDS = re.compile(r"(?<!\d),|,(?!\d{3}(?!\d))")


def _as_list(cell: object) -> object:
    """A table can hold a list only as text."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        if isinstance(json_or_none(cell), list):
            return parse_as_typed(cell)
        return written_list(cell) or cell
    return cell


class ListingColumns:
    """A lone column may hold several texts in a cell, with one separator throughout. In a series, each holds one."""

    def __init__(self, rows: Sequence[Cells], columns: Sequence[str]) -> None:
        self._columns = columns
        self._separator: str | None = None
        if len(columns) != 1:
            return
        texts = [cell.strip() for row in rows if isinstance(cell := _as_list(cell_at(row, columns[0])), str)]
        self._separator = next((each for each in _SEPARATORS if any(each in text for text in texts)), None)
        if self._separator is None and any(map(_COMMA_BETWEEN_WORDS.search, texts)):
            raise Refusal(
                f"{columns[0]}: a comma could separate its items or be a part of one; "
                'separate them with |, or write a list such as ["a", "b, c"]'
            )

    def texts_in(self, row: Cells) -> list[str]:
        items: list[object] = []
        for column in self._columns:
            cell = cell_at(row, column)
            if len(self._columns) == 1:
                cell = _as_list(cell)
            items += (
                cell.split(self._separator) if self._separator and isinstance(cell, str) else listed(cell)
            )
        return [cell_text(item).strip() for item in items if not is_blank(item)]
