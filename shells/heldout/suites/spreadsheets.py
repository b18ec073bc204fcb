"""Reading spreadsheets. A library gives each cell's stored value, and the file's own XML says how it is shown."""

import posixpath
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from functools import lru_cache, partial
from pathlib import Path
from string import digits
from xml.etree.ElementTree import Element, iterparse, parse

from heldout.suites.binary_tables import BYTES_A_CELL, check_unpacked_size, reading_with_extra
from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.limits import Limits
from heldout_core.suites.number_formats import BUILT_IN_FORMATS, GENERAL, shown_text
from heldout_core.suites.sheet_cells import UNCOMPUTED, sheet_cell

_Position = tuple[int, int]  # a row and a column, from 0
# From a cell's position and stored value to what it shows. It raises `Refusal` where that is not known.
_Display = Callable[[_Position, object], str]
_ODF_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODF_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_ODF_CONTENT = "content.xml"


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    column = 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return column - 1


def _position(reference: str) -> _Position:
    letters = reference.rstrip(digits)
    return int(reference[len(letters) :]) - 1, _column(letters)


def _attribute(element: Element, name: str) -> str:
    """In whichever namespace, since Excel's strict and transitional files have different ones."""
    return next((value for key, value in element.items() if key.rpartition("}")[2] == name), "")


class _ExcelFile:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower().replace("\\", "/"): name for name in archive.namelist()}
        (book_path,) = (path for _, kind, path in self._related("") if kind == "officeDocument")
        book, related = self._xml(book_path), list(self._related(book_path))
        paths = {relation_id: path for relation_id, _, path in related}
        self._sheets = {
            sheet.get("name"): paths[_attribute(sheet, "id")] for sheet in book.findall(".//{*}sheet")
        }
        # A program that cannot compute formulas stores 0 for each, and asks for this.
        self._is_uncomputed = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in book.findall("{*}calcPr")
        )
        styles = next((self._xml(path) for _, kind, path in related if kind == "styles"), Element("none"))
        codes = BUILT_IN_FORMATS | {
            int(each.attrib["numFmtId"]): each.attrib["formatCode"] for each in styles.findall("{*}numFmts/*")
        }
        self._formats = [codes.get(int(each.get("numFmtId", 0))) for each in styles.findall("{*}cellXfs/*")]
        self._conditional_formats = {
            str(index) for index, each in enumerate(styles.findall("{*}dxfs/*")) if each.findall("{*}numFmt")
        }

    def _xml(self, path: str) -> Element:
        with self._archive.open(self._names[path.lower()]) as member:
            return parse(member).getroot()

    def _related(self, path: str) -> Iterator[tuple[str, str, str]]:
        """The id, kind and path of each part that this one refers to."""
        folder, name = posixpath.split(path)
        for each in self._xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = posixpath.normpath(posixpath.join(folder, each.attrib["Target"])).lstrip("/")
            yield each.attrib["Id"], each.attrib["Type"].rpartition("/")[2], target

    def _lacks_result(self, cell: Element) -> bool:
        if not (len(cell) and cell[0].tag.endswith("}f")):  # a formula comes before its result
            return False
        result = cell.findtext("{*}v") or ""
        is_empty_text = cell.get("t") == "str" and not self._is_uncomputed
        return (result == "" and not is_empty_text) or (result == "0" and self._is_uncomputed)

    def display(self, sheet: str) -> _Display:
        styles: dict[_Position, int] = {}
        without_result: set[_Position] = set()
        row, has_conditional_format = -1, False
        with self._archive.open(self._names[self._sheets[sheet].lower()]) as member:
            for _, element in iterparse(member):
                if not element.tag.endswith(("}row", "}cfRule")):
                    continue
                if element.tag.endswith("}cfRule"):
                    has_conditional_format |= element.get("dxfId") in self._conditional_formats
                    continue
                row, column = int(element.get("r", row + 2)) - 1, -1
                for cell in element:
                    reference = cell.get("r")
                    row, column = _position(reference) if reference else (row, column + 1)
                    if style := int(cell.get("s", 0)):
                        styles[row, column] = style
                    if self._lacks_result(cell):
                        without_result.add((row, column))
                element.clear()

        def shown(position: _Position, value: object) -> str:
            if position in without_result:
                raise Refusal(UNCOMPUTED)
            if has_conditional_format and not isinstance(value, str | bool):
                raise Refusal("may be shown by a conditional number format")
            style = styles.get(position, 0)
            return shown_text(value, self._formats[style] if style < len(self._formats) else GENERAL)

        return shown


def _repeats(element: Element, what: str) -> int:
    return int(element.get(f"{_ODF_TABLE}number-{what}-repeated", 1))


def _odf_cells(table: Element) -> Iterator[tuple[_Position, Element]]:
    """Those that hold a number, a date or a formula. Empty ones are repeated up to the edge of the sheet."""
    top = 0
    for row in table.iter(f"{_ODF_TABLE}table-row"):
        left = 0
        for cell in row:
            if cell.get(f"{_ODF_OFFICE}value-type", "string") != "string" or cell.get(f"{_ODF_TABLE}formula"):
                for down in range(_repeats(row, "rows")):
                    yield from (
                        ((top + down, left + right), cell) for right in range(_repeats(cell, "columns"))
                    )
            left += _repeats(cell, "columns")
        top += _repeats(row, "rows")


class _OpenDocumentFile:
    """It stores the text that each cell showed when it was saved."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        with archive.open(_ODF_CONTENT) as member:
            tables = parse(member).iter(f"{_ODF_TABLE}table")
            self._tables = {table.get(f"{_ODF_TABLE}name"): table for table in tables}

    def display(self, sheet: str) -> _Display:
        cells = dict(_odf_cells(self._tables[sheet]))

        def shown(position: _Position, value: object) -> str:
            if position not in cells:
                return str(value)
            cell = cells[position]
            text = "\n".join("".join(line.itertext()) for line in cell.findall("{*}p")).strip()
            kind = cell.get(f"{_ODF_OFFICE}value-type")
            is_error = any(key.endswith("}value-type") and each == "error" for key, each in cell.items())
            if is_error or (kind is None and cell.find("{*}p") is None):
                raise Refusal(UNCOMPUTED)
            if kind in (None, "string"):
                return str(value)
            # pandas stores Python's spelling, such as 3.0 or True, which is not what a spreadsheet shows.
            is_plain = kind in ("float", "boolean") and not cell.get(f"{_ODF_TABLE}style-name")
            if is_plain and text in ("", str(value)):
                return shown_text(value, GENERAL)
            if not text.strip("#"):
                raise Refusal("was saved without the text that it shows")
            return text

        return shown


def _old_excel_display(_: _Position, value: object) -> str:
    if not isinstance(value, str | bool):
        raise Refusal("is a number or date in an .xls file, whose formats heldout reads only in .xlsx")
    return shown_text(value, GENERAL)


def _fill_down(grid: list[list[str]], merged: Iterable[tuple[_Position, _Position]]) -> None:
    """A cell that is merged over several rows, such as a passage or a category, belongs to each of them."""
    filled = list(map(any, grid))
    for (top, left), (bottom, _) in merged:
        for row in range(top + 1, min(bottom + 1, len(grid))):
            if filled[row] and left < len(grid[row]):
                grid[row][left] = grid[top][left]


def _refuse_an_error(_: object) -> str:
    raise Refusal(UNCOMPUTED)


def _grid(values: Iterable[Iterable[object]], display: _Display) -> list[list[str]]:
    from python_calamine import CellError  # noqa: PLC0415 - optional

    def cell(position: _Position, value: object) -> str:
        if isinstance(value, CellError):
            return sheet_cell("", _refuse_an_error)
        return sheet_cell(value, partial(display, position))

    return [
        [cell((row, column), value) for column, value in enumerate(own)] for row, own in enumerate(values)
    ]


def _is_zipped(path: Path) -> bool:
    """An `.xls` file is not, although it may hold a ZIP archive near its end, where `is_zipfile` looks."""
    with open(path, "rb") as file:
        return file.read(2) == b"PK"


@returns_result(ErrorCode.INVALID_FIXTURE)
def spreadsheet_cells(path: Path, limits: Limits) -> Mapping[str, list[list[str]]]:
    """The text of each cell, by sheet. Where a cell shows something else, it is a `FormattedCell`."""
    sheets = {}
    with reading_with_extra("a spreadsheet", "excel"), ExitStack() as stack:
        from python_calamine import CalamineWorkbook  # noqa: PLC0415 - optional

        check_unpacked_size(path.stat().st_size, limits)
        file: _ExcelFile | _OpenDocumentFile | None = None
        if _is_zipped(path):
            archive = stack.enter_context(zipfile.ZipFile(path))
            check_unpacked_size(sum(member.file_size for member in archive.infolist()), limits)
            file = _OpenDocumentFile(archive) if _ODF_CONTENT in archive.namelist() else _ExcelFile(archive)
        workbook = stack.enter_context(closing(CalamineWorkbook.from_path(str(path))))
        for name in workbook.sheet_names:
            merges = not isinstance(file, _OpenDocumentFile)  # the library cannot read those of that format
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=merges)
            check_unpacked_size((sheet.total_height + 1) * (sheet.total_width + 1) * BYTES_A_CELL, limits)
            display = file.display(name) if file else _old_excel_display
            sheets[name] = _grid(sheet.to_python(skip_empty_area=False, preserve_errors=True), display)
            _fill_down(sheets[name], sheet.merged_cell_ranges if merges else [])
    return sheets
