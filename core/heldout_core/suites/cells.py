"""The values in a row. Whatever the format, a cell is None, a boolean, text, or a list or object of those."""

import json
import re
from ast import literal_eval
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from math import inf

from heldout_core.errors import Refusal
from heldout_core.limits import NESTING_DEPTH
from heldout_core.metrics import FrozenDict
from heldout_core.validation import values
from heldout_core.validation.json_text import TOO_DEEP, json_or_none, json_reader

Cells = Mapping[str, object]
_JSON_LITERAL = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|True|False")
_NOISE = re.compile(r"[\s_\ufeff\u200b-]+")
_QUOTED = r"""(?:"(?:[^"\\]|\\[\\"/nrtxuU])*+"|'(?:[^'\\]|\\[\\'nrtxuU])*+')"""
_WRITTEN_LIST = re.compile(rf"\[\s*{_QUOTED}(?:\s*,?\s*{_QUOTED})*+\s*\]", re.DOTALL)


class Bare(str):
    """A number or a truth value that was written without quotes. It stays as typed, so 1.50 is not 1.5."""

    __slots__ = ()


parse_as_typed = json_reader(read_number=Bare)


class Binary(str):
    """Stands for bytes, so that their column can be left out but never shown as text."""

    __slots__ = ()


def unquoted(text: str) -> str:
    return Bare(text) if _JSON_LITERAL.fullmatch(text) else text


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """`Task ID`, `task_id` and `taskId` are one name."""
    return _NOISE.sub("", name).casefold()


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip()) or cell == []


def is_text(cell: object) -> bool:
    """Whether it is filled, and neither a number nor a truth value."""
    return isinstance(cell, str) and not isinstance(cell, Bare) and not is_blank(cell)


def _not_binary(cell: object) -> object:
    if isinstance(cell, Binary):
        raise Refusal("holds binary data such as an image, which heldout cannot show an agent; use text")
    return cell


def cell_text(cell: object) -> str:
    if is_blank(cell):
        raise Refusal("is empty; fill it in, or remove the row")
    return str(cell).lower() if isinstance(cell, bool) else values.text(_not_binary(cell))


def optional_text(cell: object) -> str | None:
    return None if is_blank(cell) else cell_text(cell).strip()


def listed(cell: object) -> list[object]:
    return cell if isinstance(cell, list) else [cell]


def written_list(cell: object) -> list[object] | None:
    """The strings of a list that pandas or NumPy wrote into a table's cell, such as ['a', 'b']."""
    if not isinstance(cell, str) or not _WRITTEN_LIST.fullmatch(cell.strip()):
        return None
    with suppress(ValueError, SyntaxError):
        return [json_or_none(each) or literal_eval(each) for each in re.findall(_QUOTED, cell, re.DOTALL)]
    return None


def cell_at(row: Cells, path: str | None) -> object:
    """By a column's name, or by a dotted path into it. A name that meets a list is taken from each item."""
    if path is None:
        return None
    if path in row:
        return row[path]
    cell: object = row
    for name in path.split(".") if "." in path else [path]:
        if isinstance(cell, list) and name.isdecimal():
            cell = cell[int(name)] if int(name) < len(cell) else None
        elif isinstance(cell, list):
            cell = [item.get(name) for item in cell if isinstance(item, dict)]
        else:
            cell = cell.get(name) if isinstance(cell, dict) else None
    return cell


def json_text(cell: object) -> str:
    """A cell as JSON, with its numbers as they were typed."""
    if isinstance(cell, dict):
        return (
            "{" + ", ".join(f"{json_text(str(key))}: {json_text(item)}" for key, item in cell.items()) + "}"
        )
    if isinstance(cell, list):
        return f"[{', '.join(map(json_text, cell))}]"
    return cell.lower() if isinstance(cell, Bare) else json.dumps(_not_binary(cell), ensure_ascii=False)


def as_metadata(cell: object) -> object:
    """Immutable, with numbers as numbers."""
    if isinstance(cell, dict):
        return FrozenDict({str(key): as_metadata(item) for key, item in cell.items()})
    if isinstance(cell, list):
        return tuple(map(as_metadata, cell))
    if isinstance(cell, Bare):
        value = json_or_none(cell.lower())
        return str(cell) if value is None or value in (inf, -inf) else value
    return str(cell) if isinstance(cell, str) else cell


def as_cell(value: object, depth: int = 0) -> object:
    """From a value of Python, pandas, Parquet or a spreadsheet. NaN is how those write an empty cell."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return values.string(value)
    if depth > NESTING_DEPTH:
        raise Refusal(TOO_DEEP)
    if isinstance(value, Mapping):
        return {str(key): as_cell(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_cell(item, depth + 1) for item in value]
    if hasattr(value, "tolist"):  # an array or a scalar of NumPy
        return as_cell(value.tolist(), depth + 1)
    if isinstance(value, int | float | Decimal):
        return unquoted(str(value)) if value == value else None
    if hasattr(value, "isoformat"):
        return value.isoformat() if value == value else None
    if isinstance(value, bytes):  # an image or a sound, which no prompt can hold
        return Binary(f"<{len(value):,} bytes>")
    if type(value).__name__ == "NAType":  # pandas
        return None
    raise Refusal(f"holds a {type(value).__name__}; use text, numbers, lists and dictionaries")
