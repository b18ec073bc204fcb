"""How loading and grading grow with their input. Prints Markdown tables; needs the `test` extra."""

import csv
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter

import openpyxl
import pyarrow
import pyarrow.parquet
import python_calamine
import yaml
from speed import Table, print_table

import heldout
from heldout import LARGE_LIMITS
from heldout.judges import named

ROWS = (10_000, 100_000)
REPLY_LENGTHS = (2**17, 2**20)
# What each judge expects, and the end of a reply that meets it.
ANSWERS = {
    "exact": ("Lima", "Answer: Lima"),
    "substring": ("Lima", "So it is Lima."),
    "numeric": ("1234.5", "The answer is $1,234.50, for 3 people."),
    "choice": ("B", "The answer is (B)."),
    "json": ('{"a": [1, 2]}', 'Here it is: {"a":[1,2.0]}'),
    "math": ("2\\sqrt{2}", "So it is $\\boxed{\\sqrt{8}}$."),
}
PROSE = "Step 12: the total is 3/4 of $1,200, so we check option (C) and {x} again.\n"
# Each of these is repeated to the reply's length, to make some search start over and over.
FLOODS = (
    "\\boxed{",
    "{",
    '["',
    "<think></think>",
    "The answer is ",
    "1,",
    "9",
    " ",
    "A or ",
    "Lima or ",
    "*",
    "\n",
    "not 1 ",
    "1 234 ",
    '"answer":',
    "答案\uff1a\uff21或",
)


def best_time(operation: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 and sum(times) < 3:
        began = perf_counter()
        operation()
        times.append(perf_counter() - began)
    return min(times)


def _rows(count: int, choices: bool) -> list[dict[str, str]]:
    return [
        {
            "id": f"q{number}",
            "question": f"A shop sold {number} pens on Monday, and twice as many on Tuesday. How many in all?",
            **({letter: f"{number * at} pens" for at, letter in enumerate("ABCD", 1)} if choices else {}),
            "answer": "C" if choices else str(3 * number),
            "category": f"kind-{number % 9}",
        }
        for number in range(1, count + 1)
    ]


def _files(count: int, folder: Path) -> Iterator[tuple[str, Path, Callable[[], object]]]:
    """Each file, beside the bare parser's reading of it."""
    rows = _rows(count, choices=False)
    (path := folder / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    yield "JSON Lines", path, lambda: list(map(json.loads, path.read_text().splitlines()))
    for name, table in (("CSV", rows), ("CSV, four options", _rows(count, choices=True))):
        with (path := folder / "a.csv").open("w", newline="") as file:
            csv.writer(file).writerows([table[0], *map(dict.values, table)])
        yield name, path, lambda path=path: list(csv.DictReader(path.read_text().splitlines()))
    (path := folder / "a.yaml").write_text(yaml.dump(rows, Dumper=yaml.CSafeDumper))
    yield "YAML", path, lambda: yaml.load(path.read_text(), yaml.CSafeLoader)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path := folder / "a.parquet")
    yield "Parquet", path, lambda: pyarrow.parquet.read_table(path).to_pylist()
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for cells in (rows[0], *map(dict.values, rows)):
        sheet.append(list(cells))
    book.save(path := folder / "a.xlsx")
    opened = partial(python_calamine.CalamineWorkbook.from_path, str(path))
    yield "Excel", path, lambda: opened().get_sheet_by_index(0, load_merged_cells=False).to_python()


def loading() -> Table:
    yield ("Loading, for each row", *(f"{count:,} rows" for count in ROWS), "Growth", "Bare parser")
    times: dict[str, list[float]] = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in ROWS:
            for name, path, parse in _files(count, Path(folder)):
                load = partial(heldout.read_evaluation_tasks, path, limits=LARGE_LIMITS)
                times.setdefault(name, []).extend(best_time(each) / count * 1e6 for each in (load, parse))
    for name, (small, _, large, bare) in times.items():
        yield name, f"{small:.0f} µs", f"{large:.0f} µs", f"{large / small:.2f}x", f"{bare:.1f} µs"


def _run_time(judge: str, count: int, reply: str, must_pass: bool = True) -> float:
    """A whole evaluation, with its folders, for each run."""
    rows = ({"prompt": f"q{number}", "answer": ANSWERS[judge][0]} for number in range(count))
    tasks = heldout.tasks_from_rows(rows, limits=LARGE_LIMITS)
    agent, ends = heldout.Candidate.from_function("a", lambda _: reply), []
    report = heldout.run_evaluation(
        agent, tasks, judge=named(judge), limits=LARGE_LIMITS, on_run=lambda _: ends.append(perf_counter())
    )
    assert report.public_metrics.pass_rate == 1 or not must_pass, judge
    return (ends[-1] - ends[0]) / (count - 1)  # from the first run's end, since `math` starts a process


def grading() -> Table:
    yield ("A run with a short reply", *(f"{count:,} rows" for count in ROWS), "Growth")
    for judge in ("exact", "numeric", "choice", "json"):
        small, large = (_run_time(judge, count, PROSE * 4 + ANSWERS[judge][1]) * 1e6 for count in ROWS)
        yield judge, f"{small:.0f} µs", f"{large:.0f} µs", f"{large / small:.2f}x"


def _long_reply(judge: str, filler: str, ending: str = "") -> tuple[float, float]:
    """Milliseconds at the greater length, and how the time for each byte grew from the lesser."""
    texts = (filler * (length // len(filler)) + ending for length in REPLY_LENGTHS)
    small, large = (_run_time(judge, 3, text, must_pass=bool(ending)) * 1e3 for text in texts)
    return large, large / small * REPLY_LENGTHS[0] / REPLY_LENGTHS[1]


def replies() -> Table:
    yield "A run with a reply of 1 MiB", "Prose", "Growth", "Worst flood", "Growth"
    for judge, (_, ending) in ANSWERS.items():
        # The math judge has a limit on time instead, which floods would only reach again and again.
        floods = [] if judge == "math" else [max(_long_reply(judge, each) for each in FLOODS)]
        measured = [_long_reply(judge, PROSE, ending), *floods]
        cells = [cell for time, growth in measured for cell in (f"{time:.0f} ms", f"{growth:.2f}x")]
        yield judge, *cells, *[""] * (4 - len(cells))


if __name__ == "__main__":
    for table in (loading, grading, replies):
        if table.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print_table(table())
