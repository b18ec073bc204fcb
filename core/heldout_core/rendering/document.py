"""What the formats for people have in common: an answer, a few sentences, bounded tables, and readable numbers.

Users' names stand between backticks in all of it, so that each format can keep them literal in its own way.
"""

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from attrs import frozen

from heldout_core.statistics.intervals import Interval

_Item = TypeVar("_Item")
TableRow = tuple[str, ...]

# Keeps a terminal readable, and a pull-request comment far below GitHub's 65,536 characters.
ROWS_SHOWN = 20
ROWS_ASKED_FOR = 100  # in a table that is the answer, such as a ranking
_NAMES_SHOWN = 5
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_.:-]")


@frozen
class Table:
    """The first `labels` columns are words and the others numbers. `more` rows were left out."""

    header: TableRow
    rows: tuple[TableRow, ...]
    more: int = 0
    labels: int = 1


@frozen
class Document:
    answer: str
    gate: str | None
    notes: tuple[str, ...]
    tables: tuple[Table, ...]
    chart: tuple[str, ...] = ()  # lines, for a font of fixed width


def name(text: str) -> str:
    """Valid names are kept whole; one from a hand-built record cannot break out of its backticks."""
    return f"`{_NOT_IN_A_NAME.sub('?', text)}`"


def label(text: str) -> str:
    """For what people name freely, such as a tag or a folder. It stays on one line and within one cell."""
    return "`" + "".join(each if each.isprintable() and each not in "`|" else "?" for each in text[:80]) + "`"


def date(text: str | None, length: int) -> str:
    """Only digits and their separators, since a manifest can be edited."""
    return re.sub(r"[^\d:-]", " ", (text or "")[:length])


def names(texts: Sequence[str]) -> str:
    more = len(texts) - _NAMES_SHOWN
    return ", ".join(map(name, texts[:_NAMES_SHOWN])) + (f" and {more:,} more" if more > 0 else "")


def plain(text: str) -> str:
    return text.replace("`", "")


def bounded_table(
    header: TableRow,
    items: Sequence[_Item],
    row: Callable[[_Item], TableRow],
    most: int = ROWS_SHOWN,
    labels: int = 1,
) -> Table:
    return Table(header, tuple(map(row, items[:most])), max(0, len(items) - most), labels)


def filled(*tables: Table) -> tuple[Table, ...]:
    return tuple(table for table in tables if table.rows)


UNAVAILABLE = "unavailable"
_NOTHING = 1e-9  # what is smaller comes from rounding
_MOST_FURTHER_DIGITS = 3


def percent(share: float, more_digits: int = 0) -> str:
    """Only none and all are shown as 0% and 100%, so a share near either gets the digits that set it apart."""
    digits = 1
    while _NOTHING < share < 1 - _NOTHING and round(100 * share, digits) in (0, 100):
        digits += 1
    return f"{100 * share:.{digits + more_digits}f}%"


def points(change: float, more_digits: int = 0) -> str:
    """Only no change is shown as zero."""
    if _NOTHING < abs(change) < 0.0005:
        return f"{100 * change:+.{1 + more_digits}g}"
    return f"{100 * change:+z.{1 + more_digits}f}"


def mean_score(value: float, more_digits: int = 0) -> str:
    return f"{value:.{3 + more_digits}f}"


def _between(interval: Interval, show: Callable[[float, int], str], scale: int) -> str:
    """An end gets further digits where rounding would carry it past the value."""

    def shown(end: float, side: int) -> str:
        texts = [show(end, more_digits) for more_digits in range(_MOST_FURTHER_DIGITS + 1)]
        holding = (
            text for text in texts if side * (float(text.rstrip("%")) / scale - interval.value) > -_NOTHING
        )
        return next(holding, texts[0])

    return f"{shown(interval.low, -1)} to {shown(interval.high, 1)}"


def points_between(interval: Interval) -> str:
    return _between(interval, points, scale=100)


def percent_between(interval: Interval) -> str:
    return _between(interval, percent, scale=100)


def score_between(interval: Interval) -> str:
    return _between(interval, mean_score, scale=1)


def dollars(value: float | None) -> str:
    return UNAVAILABLE if value is None else f"${value:,.2f}" if 0.1 <= value < 1000 else f"${amount(value)}"


def p_value(chance: float) -> str:
    return "p < 1e-300" if chance < 1e-300 else f"p = {chance:.3g}".replace("e-0", "e-")


def amount(value: float | None) -> str:
    if value is None:
        return UNAVAILABLE
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:z.4g}"


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNAVAILABLE
    for unit, size, least in (("h", 3_600_000, 2), ("min", 60_000, 2), ("s", 1000, 0.9995)):
        if abs(milliseconds) >= least * size:
            return f"{milliseconds / size:.3g} {unit}"
    return f"{milliseconds:z.3g} ms"


def signed(value: float | None, show: Callable[[float | None], str]) -> str:
    return f"+{show(value)}" if value is not None and value > 0 else show(value)
