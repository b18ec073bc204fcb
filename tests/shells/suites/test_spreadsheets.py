"""A task is made of what a spreadsheet's cells show, or the file is refused."""

import zipfile
from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from heldout import read_evaluation_tasks
from tests.shells.suites.test_published_forms import asked, graded
from tests.shells.support import refusal

pytestmark = pytest.mark.usefixtures("project")
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


def workbook(**cells):
    """One row below its header. A pair is a value and its format."""
    book = openpyxl.Workbook()
    book.active.append(list(cells))
    for column, cell in enumerate(cells.values(), 1):
        value, number_format = cell if isinstance(cell, tuple) else (cell, "General")
        book.active.cell(2, column, value).number_format = number_format
    book.save("a.xlsx")
    return "a.xlsx"


def refused(path, **options):
    return refusal("INVALID_FIXTURE", read_evaluation_tasks, path, **options).message


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (0.25, "0%", "25%"),
        (-0.12345, "0.0%", "-12.3%"),
        (1234567, "#,##0", "1,234,567"),
        (7, "000", "007"),
        (2.675, "0.00", "2.68"),
        (2.5, "0", "3"),
        (0.5, "#.0#", ".5"),
        (1250, '"$"#,##0.00', "$1,250.00"),
        (9.5, "#,##0.00\\ [$€-407]", "9.50 €"),
        (-3, "0.0;[Red]\\(0.0\\)", "(3.0)"),
        (12, 'General" kg"', "12 kg"),
        (5, ACCOUNTING, "$5.00"),
        ("as typed", ACCOUNTING, "as typed"),
        ("7", '"No. "@', "No. 7"),
        (0.00001, "General", "0.00001"),
        (0.1 + 0.2, "General", "0.3"),
        (True, "General", "TRUE"),
        (date(2024, 5, 6), "dd/mm/yyyy", "06/05/2024"),
        (date(2024, 5, 6), "[$-409]dddd, mmmm\\ d\\,\\ yyyy;@", "Monday, May 6, 2024"),
        (date(2024, 3, 4), "d-mmm", "4-Mar"),
        (datetime(2024, 5, 6, 0, 7, 8), "YYYY-MM-DD HH:MM:SS", "2024-05-06 00:07:08"),
        (time(13, 5), "h:mm AM/PM", "1:05 PM"),
    ],
)
def test_a_prompt_and_an_answer_are_what_their_cells_show(value, number_format, shown):
    path = workbook(amount=(value, number_format), answer=(value, number_format))
    tasks = read_evaluation_tasks(path, template="Say {amount}")
    assert asked(tasks) == [(f"Say {shown}", shown)]
    assert graded(tasks, shown) == ["pass"]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ((date(2024, 5, 6), "mm-dd-yy"), "such as the short date"),
        ((date(2024, 5, 6), "[$-407]mmmm"), "cannot reproduce"),
        ((date(2024, 5, 6), "[$-F800]dddd"), "cannot reproduce"),
        ((timedelta(hours=30), "[h]:mm:ss"), "cannot reproduce"),
        *(((1500.5, each), "cannot reproduce") for each in ("0.00E+00", "# ?/?", "0,", "[>1]0;0.0", "00-00")),
        ((7, "0.#"), "cannot reproduce"),
        (1 / 3, "more digits than it shows"),
        ("=1+1", "saved without its result"),
        ("#DIV/0!", "is an error"),
    ],
)
def test_a_cell_whose_text_is_not_certain_is_refused_wherever_it_counts(cell, cause):
    for column in ("question", "answer"):
        message = refused(workbook(**{"question": "q", "answer": "a", column: cell}))
        assert f"row 2: {column}: " in message and cause in message
    assert asked(read_evaluation_tasks(workbook(question="q", answer="a", checked=cell))) == [("q", "a")]


def test_options_and_the_variables_of_assertions_are_shown_too_and_ids_are_not():
    (task,) = read_evaluation_tasks(
        workbook(id=(1, "00"), question="q", A=(0.1, "0%"), B=(1, "0%"), answer="B")
    )
    assert (task.id, task.choices) == ("1", ("10%", "100%"))
    path = workbook(question="q", rate=(0.1, "0%"), __expected="contains:{{rate}}")
    assert graded(read_evaluation_tasks(path), "It is 10%.", "0.1") == ["pass", "fail"]


@pytest.mark.parametrize(("result", "shown"), [("0.5", "50%"), ("0", None)])
def test_a_formula_gives_its_stored_result_unless_that_only_holds_its_place(result, shown):
    with (
        zipfile.ZipFile(workbook(question="q", answer=("=1/2", "0%"))) as old,
        zipfile.ZipFile("b.xlsx", "w") as new,
    ):
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(
                name, text.replace("<v />", f"<v>{result}</v>").replace("<v></v>", f"<v>{result}</v>")
            )
    if shown:
        assert asked(read_evaluation_tasks("b.xlsx")) == [("q", shown)]
    else:
        assert "without its result" in refused("b.xlsx")


def open_document(*cells):
    def row(*own):
        return f"<table:table-row>{''.join(own)}</table:table-row>"

    def text(value):
        return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'

    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    rows = row(text("question"), text("answer")) + "".join(row(text("q"), cell) for cell in cells)
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Quiz">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return "a.ods"


def test_an_open_document_says_itself_what_each_cell_shows():
    def cell(kind, value, shown):
        attributes = f'office:value-type="{kind}" office:value="{value}"'
        return f"<table:table-cell {attributes}><text:p>{shown}</text:p></table:table-cell>"

    path = open_document(cell("percentage", 0.25, "25 %"), cell("float", 7, "007"), cell("float", 3.0, "3.0"))
    assert asked(read_evaluation_tasks(path)) == [("q", "25 %"), ("q", "007"), ("q", "3")]
    assert "without the text that it shows" in refused(open_document(cell("percentage", 0.25, "")))
    assert "without its result" in refused(open_document('<table:table-cell table:formula="of:=1+1"/>'))
