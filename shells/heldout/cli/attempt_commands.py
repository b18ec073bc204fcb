"""`heldout show` and `heldout store`, which read and clear the kept attempts."""

import shutil
from collections.abc import Sequence
from enum import StrEnum
from fnmatch import fnmatchcase
from os.path import realpath
from pathlib import Path
from typing import Annotated

import typer

from heldout.cli.failures import BAD_INPUT
from heldout.cli.options import StoreFlag, flag, store_choice
from heldout.reporting.output import write_output
from heldout.results.folder import read_results_so_far, read_tries
from heldout.sandbox.hidden import within
from heldout.storage.attempts import KeptRuns
from heldout.storage.store import Store, find_store, remember_revealed
from heldout_core.display import counted
from heldout_core.errors import invalid_options
from heldout_core.limits import MIB
from heldout_core.messages import Verdict
from heldout_core.programs.output import readable
from heldout_core.programs.visibility import TRANSCRIPTS_MARK
from heldout_core.rendering.attempts import (
    ERROR_FILES,
    ShownTask,
    passes,
    run_sections,
    shown_text,
    task_sections,
)
from heldout_core.rendering.error_texts import ErrorTexts
from heldout_core.reports.records import RunRecord, runs_by_task
from heldout_core.reports.results_folder import JOURNAL, SIDES
from heldout_core.suites.identity import legal_id, same_tasks
from heldout_core.suites.task import Split

_TASKS_SHOWN = 20
_RUNS_SHOWN = 3
_RUNS_COMPARED = 500  # for the lines that the errors of several tasks share


class ShowFormat(StrEnum):
    TEXT = "text"
    HTML = "html"


class _Results:
    """A results folder beside what is kept of it."""

    def __init__(self, folder: Path, store: Store | None) -> None:
        self.report = read_results_so_far(folder)
        stored, journal = read_tries(folder if folder.is_dir() else folder.parent)
        self.kept = KeptRuns(store, stored.manifest.attempts_id)
        self.tasks = self.kept.tasks()
        if not self.tasks:
            raise invalid_options(
                f"no attempt of {folder} is kept: the store was off, has dropped them, or is elsewhere; "
                "name it with --store, or run again"
            )
        # From the journal, since a duel that stopped early numbers its report's runs anew.
        self.runs = runs_by_task(journal.last_tries())

    def error_texts(self) -> ErrorTexts:
        """Errors come first, and among them every task's first before any task's second."""
        runs = sorted(
            (run.error_code is None, number, run.run_id, task_id)
            for task_id, own in self.runs.items()
            for number, run in enumerate(sorted(own, key=lambda run: run.error_code is None))
        )
        printed = (
            (self.tasks[task_id], readable(output))
            for _, _, run_id, task_id in runs[:_RUNS_COMPARED]
            for name, output in self.kept.printed(run_id).items()
            if name.endswith(ERROR_FILES) and task_id in self.tasks
        )
        return ErrorTexts(printed, self.tasks.values())

    def share(self, task_id: str) -> float:
        return sum(run.verdict is Verdict.PASS for run in self.runs[task_id]) / len(self.runs[task_id])


def _rows(sides: Sequence[_Results], pattern: str | None, every: bool) -> list[tuple[str, ...]]:
    """Each task to show, by its id on each side: those that are named, that changed, or that did not pass."""
    first, last = sides[0], sides[-1]
    same = same_tasks(first.report.provenance.asked_digests, last.report.provenance.asked_digests)
    # A task whose prompt was edited is still shown beside its earlier self.
    pairs = [(same.get(task_id, task_id), task_id) for task_id in last.runs]
    rows = [pair[-len(sides) :] for pair in pairs if pair[0] in first.runs]
    if pattern:
        named = [row for row in rows if fnmatchcase(row[-1], pattern.lower()) or row[-1] == legal_id(pattern)]
        if not named:
            raise invalid_options(f"{pattern} is no task of these results, nor a results folder; correct it")
        return named
    if len(sides) == 1:
        return sorted(
            (row for row in rows if every or last.share(row[0]) < 1), key=lambda row: last.share(row[0])
        )
    change = {row: last.share(row[1]) - first.share(row[0]) for row in rows}
    return sorted((row for row in rows if change[row]), key=change.__getitem__)


def _shown(
    sides: Sequence[_Results], rows: Sequence[tuple[str, ...]], hidden: bool, whole: bool
) -> list[ShownTask]:
    def chosen(runs: list[RunRecord]) -> list[RunRecord]:
        return (
            runs if whole else sorted(runs, key=lambda run: run.verdict)[:_RUNS_SHOWN]
        )  # errors, then fails

    columns = []
    for position, side in enumerate(sides):
        runs = [chosen(side.runs[row[position]]) for row in rows]
        attempts = {} if hidden else side.kept.attempts({run.run_id for each in runs for run in each})
        has_errors = any(run.error_code for each in runs for run in each)
        hidden_by = None
        if hidden:
            hidden_by = side.error_texts() if has_errors else ErrorTexts((), ())
        columns.append(
            [
                [
                    section
                    for run in each
                    for section in run_sections(
                        run,
                        side.tasks.get(run.task_id),
                        attempts.get(run.run_id),
                        side.kept.printed(run.run_id),
                        hidden_by,
                    )
                ]
                for each in runs
            ]
        )
    shown = []
    for row, *runs_of_each in zip(rows, *columns, strict=True):
        own = list(zip(sides, row, strict=True))
        outcome = ", then ".join(passes(side.runs[task_id]) for side, task_id in own)
        sections = [] if hidden else task_sections([side.tasks[task_id] for side, task_id in own])
        shown.append(ShownTask(row[-1], outcome, hidden, sections, runs_of_each))
    return shown


def show(
    results: Annotated[Path, typer.Argument(help="A results folder.")],
    more: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[LATER RESULTS] [TASK]", help="Results to set beside them; a task's id, or a glob."
        ),
    ] = None,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="Show held-out tasks too. Later reports say how many were seen.")
    ] = False,
    format: Annotated[ShowFormat, flag(None, "--format", "text, or html for one private page.", "FORMAT")] = (
        ShowFormat.TEXT
    ),
    output: Annotated[
        Path | None, flag(None, "--output", "Write it to this file, owner-only.", "FILE")
    ] = None,
    store: StoreFlag = None,
) -> None:
    """Show why runs did not pass: the prompt, the reply, the changes, the failed tests and the judge's reason."""
    words, folders, kept = list(more or ()), [results], find_store(store_choice(store))
    if words and (len(words) > 1 or Path(words[0], JOURNAL).exists()):
        folders.append(Path(words.pop(0)))
    elif (results / SIDES[0] / JOURNAL).exists():
        folders = [results / side for side in SIDES]
    if len(words) > 1:
        raise invalid_options("show takes one or two results and one task; use a glob for several tasks")
    if output and any(within(realpath(output), realpath(each)) for each in (results, *folders)):
        raise invalid_options(
            "results are for sharing and this page is not; write it outside the results folder"
        )
    sides, is_page, pattern = (
        [_Results(folder, kept) for folder in folders],
        format is ShowFormat.HTML,
        next(iter(words), None),
    )
    rows = _rows(sides, pattern, every=is_page)
    held_out = any(side.report.provenance.split is Split.HELD_OUT for side in sides)
    if held_out and not reveal:  # errors are all that can be shown, so they come first
        rows.sort(key=lambda row: not any(run.error_code for run in sides[-1].runs[row[-1]]))
    left = 0 if is_page or pattern else max(len(rows) - _TASKS_SHOWN, 0)
    rows = rows[: len(rows) - left]
    if held_out and reveal:  # remembered before anything is seen
        seen = [
            side.report.provenance.asked_digests[row[at]] for at, side in enumerate(sides) for row in rows
        ]
        remember_revealed(seen, store_choice(store))
    hidden, names = held_out and not reveal, list(map(str, folders))
    tasks = _shown(sides, rows, hidden, whole=is_page or bool(pattern))
    notes = []
    if not rows:
        notes.append(
            "No task's pass rate changed." if len(sides) > 1 else "Every run passed; name a task to see it."
        )
    if left:
        notes.append(f"{left:,} more tasks are not shown; name one, or use --format html.")
    if hidden:
        notes.append(
            "Held-out tasks stay hidden without --reveal, which later reports on the suite will tell of."
        )
    if is_page:
        from heldout.reporting.page import attempts_page  # noqa: PLC0415 - Jinja2 is heavy

        text = attempts_page(tasks, names, notes)
    else:
        width = shutil.get_terminal_size((120, 24)).columns
        text = "\n".join([shown_text(tasks, names, width, whole=bool(pattern)), *notes, ""]).lstrip("\n")
    if output:
        write_output(output, text, mode=0o600)
    typer.echo(f"Wrote {output}, which only you can read.\n".encode() if output else text.encode(), nl=False)
    if (
        hidden
        and pattern
        and not any(section.text for task in tasks for side in task.sides for section in side)
    ):
        raise typer.Exit(BAD_INPUT)


def store(
    clear: Annotated[
        bool, typer.Option("--clear", help="Drop every evaluation that is not under way.")
    ] = False,
    store: StoreFlag = None,
) -> None:
    """Say where attempts are kept and how much they take, or clear them."""
    if (found := find_store(store_choice(store))) is None:
        return typer.echo("The store is off, or there is no home folder for it; HELDOUT_STORE names one.")
    if clear and (found.root / TRANSCRIPTS_MARK).exists():
        found.shrink(-1)
    held = list(found.evaluations())
    size = f"{sum(each.size for each in held) / MIB:,.1f} of {found.limit / MIB:,.0f} MiB"
    return typer.echo(f"{found.root} holds {counted(len(held), 'evaluation')}, in {size}.")
