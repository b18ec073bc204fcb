"""Which format a suite file is in, and what one in JSON holds: rows, perhaps wrapped in an object, or a fixture."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from heldout_core.errors import ErrorCode, Refusal, prefixed, returns_result
from heldout_core.limits import Limits
from heldout_core.suites.cells import Cells, listed, parse_as_typed
from heldout_core.suites.columns import HEADER_FOUND, NO_ROW_OPTIONS, RowOptions, header_score, listing
from heldout_core.suites.fixture import tasks_to_select_from
from heldout_core.suites.promptfoo import with_defaults
from heldout_core.suites.rows import Row
from heldout_core.suites.selection import Suite
from heldout_core.validation import values
from heldout_core.validation.json_text import parse_json
from heldout_core.validation.values import unix_newlines

# Files joined with `cat` keep their byte-order marks.
_FILLED_LINE = re.compile(r"[^\s\ufeff][^\n]*")
_LIST = re.compile(r"\s*+\[")
# One whole object on the first line and another opening the next: no single JSON document looks so.
_OBJECT_LINES = re.compile(r"\s*+\{[^\r\n]*\}[ \t]*+[\r\n][\s\ufeff]*+\{")


_WRAPPERS = (
    "cases",
    "examples",
    "tasks",
    "tests",
    "data",
    "rows",
    "questions",
    "samples",
    "items",
    "records",
)
# Keys beside a wrapped list that hold for each of its rows.
_SHARED_EVALUATORS = ("evaluators", "report_evaluators")


class SuiteFormat(Enum):
    JSON = auto()
    JSON_LINES = auto()
    YAML = auto()
    TABLE = auto()
    PARQUET = auto()
    SPREADSHEET = auto()


_BY_SUFFIX = {
    ".json": SuiteFormat.JSON,
    ".jsonl": SuiteFormat.JSON_LINES,
    ".ndjson": SuiteFormat.JSON_LINES,
    ".yaml": SuiteFormat.YAML,
    ".yml": SuiteFormat.YAML,
    ".csv": SuiteFormat.TABLE,
    ".tsv": SuiteFormat.TABLE,
    ".txt": SuiteFormat.TABLE,  # Excel's name for TSV
    ".parquet": SuiteFormat.PARQUET,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), SuiteFormat.SPREADSHEET),
}


@returns_result(ErrorCode.INVALID_FIXTURE)
def format_of(suffixes: Sequence[str]) -> SuiteFormat:
    """A name without a suffix, such as a pipe's, is taken for JSON."""
    kinds = [suffix for suffix in map(str.lower, suffixes) if suffix not in (".gz", ".zip")]
    if found := _BY_SUFFIX.get(kinds[-1] if kinds else ".json"):
        return found
    remedy = "name its folder instead" if kinds[-1] in (".toml", ".md") else "export it as CSV or JSON Lines"
    raise Refusal(f"is not a folder of tasks or a {', '.join(_BY_SUFFIX)} file; {remedy}")


def is_fixture(text: str) -> bool:
    """Only one object can be. JSON Lines is not, although exports often save it as `.json`."""
    return '"schemaVersion"' in text and not (_LIST.match(text) or _OBJECT_LINES.match(text))


def _wrapped_key(data: Cells) -> str | None:
    """The key of the list of rows in an object; None if the object is itself one task."""
    lists = [
        key
        for key, value in data.items()
        if isinstance(value, list) and any(isinstance(item, dict) for item in value)
    ]
    if header_score(data, NO_ROW_OPTIONS) == HEADER_FOUND and not set(lists) & set(_WRAPPERS[:3]):
        return None
    lists = [key for key in lists if key in _WRAPPERS] or [
        key for key in lists if key not in _SHARED_EVALUATORS
    ]
    if len(lists) > 1:
        raise Refusal(f"holds several lists that could be the tasks ({listing(lists)}); keep one")
    is_chat = lists and all(isinstance(item, dict) and "role" in item for item in listed(data[lists[0]]))
    return lists[0] if lists and not is_chat else None


def _is_by_column(data: Cells) -> bool:
    """As `DataFrame.to_json` writes unless it is told otherwise: each column is an object, by the rows' numbers."""
    first = next(iter(data.values()), None)
    return (
        isinstance(first, dict)
        and bool(first)
        and all(map(str.isdecimal, first))
        and all(isinstance(column, dict) and column.keys() == first.keys() for column in data.values())
    )


def _rows_of_columns(data: Cells) -> list[Row]:
    columns = {name: column for name, column in data.items() if isinstance(column, dict)}
    return [
        (f"row {number}", {name: column[index] for name, column in columns.items()})
        for number, index in enumerate(next(iter(columns.values())), 1)
    ]


def unwrapped_rows(data: Cells, place: str) -> list[Row]:
    """The rows of a file that is one object. What it says of all its rows is added to each."""
    if _is_by_column(data):
        return _rows_of_columns(data)
    if (key := _wrapped_key(data)) is None:
        return [(place, data)]
    shared = [each for name in _SHARED_EVALUATORS for each in listed(data.get(name) or [])]
    # BIG-bench's instructions, and the templates of a promptfoo configuration.
    prefix = {"task_prefix": text} if (text := data.get("task_prefix") or data.get("prompts")) else {}
    rows: list[Row] = []
    for number, row in enumerate(listed(data[key]), 1):
        if isinstance(row, dict):
            row = {**prefix, **row}
            if shared:
                row["evaluators"] = [*listed(row.get("evaluators") or []), *shared]
            row = with_defaults(row, data)
        rows.append((f"row {number}", row))
    return rows


def _filled_lines(text: str) -> Iterator[tuple[int, str]]:
    number, counted = 1, 0
    for line in _FILLED_LINE.finditer(text):
        number += text.count("\n", counted, line.start())
        counted = line.end()
        yield number, line[0]


@returns_result(ErrorCode.INVALID_FIXTURE)
def json_rows(text: str, one_a_line: bool = True) -> list[Row]:
    if _LIST.match(text):
        return [(f"row {number}", row) for number, row in enumerate(values.items(parse_as_typed(text)), 1)]
    if not one_a_line and text.strip() and not _OBJECT_LINES.match(text):
        data = parse_as_typed(text)
        return unwrapped_rows(data, "line 1") if isinstance(data, dict) else [("line 1", data)]
    return [
        (f"line {number}", prefixed(f"line {number}:", parse_as_typed, line))
        for number, line in _filled_lines(unix_newlines(text))
    ]


@returns_result(ErrorCode.INVALID_FIXTURE)
def fixture_suite(text: str, options: RowOptions, limits: Limits) -> Suite:
    data = parse_json(text)
    options.check_unused("a fixture")
    return Suite(tasks_to_select_from(data, limits))
