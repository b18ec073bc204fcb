"""Rows in CSV, TSV or a spreadsheet. The header is the line that names our columns, and gives the delimiter."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise, starmap

from attrs import field, frozen

from heldout_core.errors import ErrorCode, Refusal, prefixed, returns_result, suggestion
from heldout_core.suites.cells import Cells, cell_at
from heldout_core.suites.columns import HEADER_FOUND, Columns, RowOptions, find_columns, header_score, listing
from heldout_core.suites.rows import Row
from heldout_core.suites.sheet_cells import rows_as_shown
from heldout_core.validation.values import unix_newlines

_DELIMITERS = ",;\t|"
_DECLARED = re.compile(r'"?sep=([^\s"]|\t)', re.IGNORECASE)  # Excel's first line
_LINES_SEARCHED = 50
_LONGEST_HEADER = 65_536
_LEAST_WORDS_IN_A_QUESTION = 8
_LONGEST_NAME = 50  # of a column, for scripts that put no space between words
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)
_NUMBER = re.compile(r"-?[\d.,/]*\d")
_THOUSANDS = re.compile(r"\d{3}(?!\d)")
_NO_HEADER = (
    f"none of the first {_LINES_SEARCHED} lines is a header; add one such as 'prompt,answer', or name its columns "
    "with --prompt-field and --expected-field (by number, from 1, if it has no header)"
)
_Record = tuple[int, list[str]]


@frozen
class _Header:
    line: int  # 0 in a table that has none
    delimiter: str
    names: tuple[str, ...] = field(repr=False)
    # `id, prompt, answer` shows that space after a delimiter is layout, not part of a cell.
    padded: bool


def text_lines(text: str) -> Iterator[str]:
    """Each line with its line feed, one at a time. `str.splitlines` would also break at U+2028, which is text."""
    start = 0
    while end := text.find("\n", start) + 1:
        yield text[start:end]
        start = end
    if start < len(text):
        yield text[start:]


def _cells_of(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True))


def _candidates(text: str) -> Iterator[_Header]:
    declared = _DECLARED.match(text)
    for number, line in enumerate(islice(text_lines(text), _LINES_SEARCHED), 1):
        for delimiter in declared[1] if declared else _DELIMITERS:
            names = tuple(name.strip() for name in _cells_of(line, delimiter))
            yield _Header(number, delimiter, names, padded=f"{delimiter} " in line)


def _best(headers: Iterable[_Header], options: RowOptions) -> _Header | None:
    """The first line with a question and an answer, or else the nearest miss, which explains the refusal."""
    nearest, most = None, (1, 0)
    for header in headers:
        if (score := header_score(header.names, options)) == HEADER_FOUND:
            return header
        if (score, len(header.names)) > most:  # a title has fewer cells than the header below it
            nearest, most = header, (score, len(header.names))
    return nearest


def _by_number(options: RowOptions) -> bool:
    paths = [*options.prompt_paths, *filter(None, [options.expected_field])]
    return bool(options.prompt_paths) and all(map(str.isdecimal, paths))


def _names_without_header(first: Sequence[str], options: RowOptions) -> tuple[str, ...] | None:
    """Unasked, only two columns are read so, and only when the first row could not be a header."""
    if _by_number(options):
        return tuple(str(number) for number in range(1, len(first) + 1))
    if len(first) < 2 or "".join(first[2:]).strip() or options.prompt_paths or options.expected_field:
        return None
    words, is_number = len(first[0].split()), bool(_NUMBER.fullmatch(first[1].strip()))
    is_task = (
        words >= _LEAST_WORDS_IN_A_QUESTION or len(first[0]) > _LONGEST_NAME or (words > 1 and is_number)
    )
    return ("prompt", "answer") if is_task else None


def _no_header(text: str, options: RowOptions) -> _Header | None:
    """The delimiter is the one that gives the first lines equally many cells, and a tab before any other."""
    lines = [line for line in islice(text_lines(text), _LINES_SEARCHED) if line.strip(_DELIMITERS + " \n")]
    fitting = []
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            rows = (
                [line.split("\t") for line in lines]
                if delimiter == "\t"
                else list(csv.reader(lines, delimiter=delimiter))
            )
            if len({len(cells) for cells in rows}) == 1 and len(rows[0]) > 1:
                fitting.append((delimiter, rows[0]))
    fitting = [each for each in fitting if each[0] == "\t"] or fitting
    names = _names_without_header(fitting[0][1], options) if len(fitting) == 1 else None
    return None if names is None else _Header(0, fitting[0][0], names, padded=False)


def _check_titles(titles: Iterable[_Record], header: _Header, columns: Columns) -> None:
    for number, cells in titles:
        row = dict(zip(header.names, map(str.strip, cells), strict=False))
        asks = any(cell_at(row, path) for path in (columns.prompt, *columns.template.values()))
        if asks and cell_at(row, columns.expected) and not cells[0].startswith("#"):
            raise Refusal(
                f"line {number}: could be a title or a task; "
                f"remove it, or move it below the header on line {header.line}"
            )


def _as_quoted(text: str, header: _Header) -> Iterator[_Record]:
    body = islice(text_lines(text), header.line, None)
    reader = csv.reader(body, delimiter=header.delimiter, skipinitialspace=header.padded, strict=True)
    number = header.line + 1
    try:
        for cells in reader:
            yield number, cells
            number = header.line + reader.line_num + 1
    except csv.Error:
        raise Refusal(
            f"line {number}: a cell opens with a quote but does not end with one; "
            'put the whole cell in quotes and double those inside it: "say ""hi"""'
        ) from None


def _records(text: str, header: _Header) -> list[_Record]:
    """Many TSV files use no quoting. One is read so when quotes would break it, and each line is a whole row."""
    if header.delimiter != "\t" or '"' not in text or '""' in text:
        return list(_as_quoted(text, header))
    lines = enumerate(islice(text_lines(text), header.line, None), header.line + 1)
    as_typed = [(number, line.removesuffix("\n").split("\t")) for number, line in lines if line.strip()]
    if any(len(cells) != len(header.names) for _, cells in as_typed):
        return list(_as_quoted(text, header))
    with suppress(Refusal):
        quoted = [record for record in _as_quoted(text, header) if "".join(record[1]).strip()]
        if [len(cells) for _, cells in quoted] == [len(cells) for _, cells in as_typed]:
            return quoted
    return as_typed


def _is_split(left: str, right: str) -> bool:
    """Whether two cells look like one that held the delimiter, as in "1,000" or "Paris, France"."""
    in_a_number = left[-1:].isdecimal() and _THOUSANDS.match(right)
    return bool(in_a_number or right.startswith(" ") or left.count("(") > left.count(")"))


def _check_widths(records: Sequence[_Record], header: _Header, prompt: str | None) -> None:
    width, remedy = len(header.names), f"put quotes around a cell that holds {header.delimiter!r}"
    # A delimiter at the end of every row is a habit of some exports. On some rows only, cells have shifted.
    uniform = len({len(cells) for _, cells in records}) == 1
    short_line, shortest = min(records, key=lambda record: len(record[1]), default=(0, []))
    asked = header.names.index(prompt) if prompt in header.names else width
    for number, cells in records:
        if len(cells) > width and (not uniform or "".join(cells[width:]).strip()):
            raise Refusal(f"line {number}: has {len(cells)} cells but the header has {width}; {remedy}")
        if header.delimiter != ",":
            continue
        if len(cells) > len(shortest) and any(starmap(_is_split, pairwise(cells))):
            raise Refusal(
                f"line {number}: looks shifted, since line {short_line} has only {len(shortest)} cells; {remedy}"
            )
        question, following = [*cells[asked : asked + 2], "", ""][:2]
        if (
            following.rstrip().endswith("?")
            and not question.rstrip().endswith(("?", ".", "!", ":"))
            and _is_split(question, following)
        ):
            raise Refusal(f"line {number}: looks shifted, since its question ends in the next cell; {remedy}")


def _check_unnamed_end(records: Sequence[_Record], header: _Header) -> None:
    """A header may end in its delimiter. A cell below that end is a note only if its row shows no sign of a shift."""
    named = len(_without_empty_end(header.names))
    if not header.delimiter or named == len(header.names):
        return
    overflowing = [(number, cells) for number, cells in records if "".join(cells[named:]).strip()]
    # A spreadsheet gives every row as many cells, and leaves a note out of some.
    is_export = len({len(cells) for _, cells in records}) == 1 and len(overflowing) < len(records)
    if overflowing and not is_export:
        raise Refusal(
            f"line {overflowing[0][0]}: has a cell in a column without a name; name that column, "
            f"or put quotes around a cell that holds {header.delimiter!r}"
        )


def _without_empty_end(cells: Sequence[str]) -> list[str]:
    kept = list(cells)
    while kept and not kept[-1]:
        kept.pop()
    return kept


def _is_header(cells: Sequence[str], header: _Header) -> bool:
    return _without_empty_end([cells[0].lstrip("\ufeff"), *cells[1:]]) == _without_empty_end(header.names)


def _rows(
    records: Iterable[_Record], header: _Header, prompt: str | None, word: str = "line"
) -> list[tuple[str, Cells]]:
    filled = []
    for number, cells in records:
        trimmed = [cell.strip() for cell in cells]
        # Tables that were joined repeat their header.
        if any(trimmed) and not (header.line and _is_header(trimmed, header)):
            filled.append((number, trimmed if header.padded else cells))
    _check_widths(filled, header, prompt)
    _check_unnamed_end(filled, header)
    for number, (label, *rest) in filled[-1:]:
        if _TOTAL.fullmatch(label.strip()) and _NUMBER.fullmatch("".join(rest).strip()):
            raise Refusal(f"{word} {number}: looks like a row of totals, not a task; remove it")
    blank = dict.fromkeys(header.names, "")  # a short row lacks cells, not columns
    return [
        (f"{word} {number}", blank | dict(zip(header.names, cells, strict=False))) for number, cells in filled
    ]


def _columns_of(header: _Header | None, options: RowOptions) -> tuple[_Header, Columns]:
    if header is None:
        raise Refusal(_NO_HEADER)  # the first line may be a task, so it is not shown
    return header, prefixed(f"line {header.line or 1}:", find_columns, header.names, options)


@returns_result(ErrorCode.INVALID_FIXTURE)
def table_rows(text: str, options: RowOptions) -> list[Row]:
    """The caller lifts `csv.field_size_limit`, which is a setting of the process."""
    text = unix_newlines(text)
    named = None if _by_number(options) else _best(_candidates(text), options)
    header, columns = _columns_of(named or _no_header(text, options), options)
    titles = enumerate(islice(text_lines(text), max(header.line - 1, 0)), 1)
    _check_titles(((number, _cells_of(line, header.delimiter)) for number, line in titles), header, columns)
    return [*_rows(_records(text, header), header, columns.prompt)]


@returns_result(ErrorCode.INVALID_REPORT)
def rows_below(text: str, score: Callable[[Sequence[str]], int]) -> list[Row]:
    """The rows of a table that holds no tasks. Its header is the first line with the best `score`."""
    text = unix_newlines(text)
    header = max(_candidates(text), key=lambda each: (score(each.names), len(each.names) > 1), default=None)
    if header and len(set(filled := [name for name in header.names if name])) < len(filled):
        raise Refusal(f"line {header.line}: has two columns of one name; rename one")
    return [*_rows(_records(text, header), header, None)] if header else []


def _sheet_header(grid: Sequence[Sequence[str]], options: RowOptions) -> _Header | None:
    lines = enumerate(grid[:_LINES_SEARCHED], 1)
    headers = (_Header(number, "", tuple(map(str.strip, cells)), padded=False) for number, cells in lines)
    if not _by_number(options) and (named := _best(headers, options)):
        return named
    names = _names_without_header(next(filter(any, grid), ()), options)
    return None if names is None else _Header(0, "", names, padded=False)


@returns_result(ErrorCode.INVALID_FIXTURE)
def sheet_rows(sheets: Mapping[str, Sequence[list[str]]], options: RowOptions) -> list[Row]:
    """The rows of the one sheet that has tasks, or of the one that the user named."""
    if options.sheet and options.sheet not in sheets:
        raise Refusal(
            f"has no sheet {options.sheet!r}; {suggestion(options.sheet, sheets)}",
            code=ErrorCode.INVALID_OPTIONS,
        )
    headers = {
        name: _sheet_header(grid, options) for name, grid in sheets.items() if options.sheet in (None, name)
    }
    with_tasks = [
        name
        for name, header in headers.items()
        if header and header_score(header.names, options) == HEADER_FOUND
    ]
    if len(with_tasks) > 1:
        raise Refusal(f"has tasks on several sheets ({listing(with_tasks)}); pick one with --sheet")
    name = next(chain(with_tasks, filter(headers.get, headers)), "")
    header, columns = _columns_of(headers.get(name), options)
    records = list(enumerate(sheets[name], 1))
    _check_titles(records[: max(header.line - 1, 0)], header, columns)
    return [*rows_as_shown(_rows(records[header.line :], header, columns.prompt, "row"), columns)]
