"""From a path or from rows to the tasks of one evaluation.

Together the parsers are heavy, so each is imported only for a suite that is in its format.
"""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict, Unpack

from attrs import evolve, fields_dict
from returns.result import Result

from heldout.storage.files import csv_cells_up_to, read_text, zipped_name
from heldout_core.display import counted
from heldout_core.errors import ErrorCode, EvaluationError, SuiteWarning, invalid_options, suggestion, unwrap
from heldout_core.limits import LARGE_LIMITS, MIB, STANDARD_LIMITS, Limits, size_remedy
from heldout_core.suites.columns import RowOptions
from heldout_core.suites.containers import with_image
from heldout_core.suites.file_formats import SuiteFormat, fixture_suite, format_of, is_fixture, json_rows
from heldout_core.suites.omissions import tasks_by_omission
from heldout_core.suites.rows import Row, rows_in_memory, suite_of_rows
from heldout_core.suites.selection import Selection, Suite, select_tasks
from heldout_core.suites.task import SUITE_SETTINGS, TASK_SETTINGS, Task, TaskFile
from heldout_core.validation.converter import read_options


class TaskOptions(TypedDict, total=False):
    """The keyword options of `read_evaluation_tasks` and `tasks_from_rows`."""

    split: str | None
    tag: str | Sequence[str]
    select: str | Sequence[str]
    sample: int | None
    seed: int
    skip_unsupported: bool
    id_field: str | None
    prompt_field: str | None
    template: str | None
    expected_field: str | None
    expected_pattern: str | None
    answers: Literal["any", "all"] | None
    aliases_field: str | Sequence[str]
    distractors_field: str | Sequence[str]
    choices_field: str | Sequence[str]
    choice_answers: Literal["letter", "text", "from-0", "from-1"] | None
    rubric_field: str | None
    tag_field: str | Sequence[str]
    group_field: str | None
    ignore_field: str | Sequence[str]
    sheet: str | None


class ChosenTasks(NamedTuple):
    tasks: tuple[Task, ...]
    suite: Suite
    limits: Limits


def _format(path: Path) -> SuiteFormat:
    # A path that is not there is reported as that, whatever its name.
    is_there = os.path.exists(path)
    name = (
        Path(zipped_name(path, ErrorCode.INVALID_FIXTURE))
        if is_there and path.suffix.lower() == ".zip"
        else path
    )
    return unwrap(format_of(name.suffixes if is_there else ()), path)


def _text(path: Path, limits: Limits) -> str:
    return read_text(path, ErrorCode.INVALID_FIXTURE, limits.max_suite_bytes, remedy=size_remedy(limits))


def _text_rows(
    text: str, kind: SuiteFormat, options: RowOptions, limits: Limits
) -> Result[list[Row], EvaluationError]:
    if kind is SuiteFormat.YAML:
        from heldout.suites.yaml_rows import yaml_rows  # noqa: PLC0415

        return yaml_rows(text, limits.max_suite_bytes)
    if kind is not SuiteFormat.TABLE:
        return json_rows(text, one_a_line=kind is SuiteFormat.JSON_LINES)
    from heldout_core.suites.tables import table_rows  # noqa: PLC0415

    with csv_cells_up_to(len(text)):
        return table_rows(text, options)


def read_rows(path: Path, options: RowOptions, limits: Limits) -> list[Row]:
    kind = _format(path)
    if kind not in (SuiteFormat.PARQUET, SuiteFormat.SPREADSHEET):
        return unwrap(_text_rows(_text(path, limits), kind, options, limits), path)
    from heldout.suites.binary_tables import parquet_rows  # noqa: PLC0415
    from heldout.suites.spreadsheets import spreadsheet_cells  # noqa: PLC0415
    from heldout_core.suites.tables import sheet_rows  # noqa: PLC0415

    if kind is SuiteFormat.PARQUET:
        return unwrap(parquet_rows(path, limits), path)
    return unwrap(spreadsheet_cells(path, limits).bind(lambda sheets: sheet_rows(sheets, options)), path)


def _read_suite(
    path: Path, options: RowOptions, given: Limits | None, defaults: Mapping[str, object]
) -> tuple[Suite, Limits]:
    limits = given or LARGE_LIMITS
    if os.path.isdir(path):
        from heldout.suites.task_folders import read_task_folders  # noqa: PLC0415

        return unwrap(read_task_folders(path, options, limits, defaults), path), limits
    if _format(path) is not SuiteFormat.JSON:
        rows = read_rows(path, options, limits)
    elif is_fixture(text := _text(path, limits)):
        limits = given or STANDARD_LIMITS
        return unwrap(fixture_suite(text, options, limits), path), limits
    else:
        rows = unwrap(json_rows(text, one_a_line=False), path)
    return unwrap(suite_of_rows(rows, options, limits), path), limits


def _selection_and_row_options(options: Mapping[str, object]) -> tuple[Selection, dict[str, object]]:
    for name in options.keys() - TaskOptions.__annotations__.keys():
        raise invalid_options(f"unknown option {name!r}; {suggestion(name, TaskOptions.__annotations__)}")
    selecting = fields_dict(Selection)
    selection = unwrap(
        read_options({name: options[name] for name in options if name in selecting}, Selection)
    )
    return selection, {
        name: value for name, value in options.items() if name not in selecting and value is not None
    }


def choose_tasks(path: Path, limits: Limits | None, options: Mapping[str, object]) -> ChosenTasks:
    """Without `limits`, a fixture has the standard ones and any other suite the large ones."""
    selection, given = _selection_and_row_options(options)
    row_options, grading = unwrap(read_options(given, RowOptions)), None
    image: str | None = None
    shared: Mapping[str, object] = {}
    settings = (
        path if path.name.lower().endswith(".toml") and path.name != TASK_SETTINGS else path / SUITE_SETTINGS
    )
    is_one_task = not os.path.isfile(settings) and os.path.isfile(path / TASK_SETTINGS)
    if is_one_task:  # it is read as it would be in its suite
        settings = Path(os.path.abspath(path)).parent / SUITE_SETTINGS
    if os.path.isfile(settings):
        from heldout_core.suites.folders import read_suite_settings  # noqa: PLC0415

        text, folder = read_text(settings, ErrorCode.INVALID_OPTIONS, MIB), settings.parent
        file, own_options, grading, shared, image, skips = unwrap(
            read_suite_settings(text, os.path.abspath(folder), given), settings
        )
        if "skip_unsupported" not in options:
            selection = evolve(selection, skip_unsupported=skips)
        if not is_one_task:
            path, row_options = folder / os.path.expanduser(file or "."), own_options
    suite, limits = _read_suite(path, row_options, limits, shared)
    own_grading = None if is_one_task else grading
    tasks = unwrap(select_tasks(suite, selection, limits, os.path.realpath(path), own_grading), path)
    files = _suites_dockerfile(settings, limits) if os.path.isfile(settings) or not is_one_task else ()
    if image or files:
        tasks = tuple(evolve(task, container=with_image(task.container, image, files)) for task in tasks)
    return ChosenTasks(tasks, _with_omissions_noted(suite, tasks), limits)


def _with_omissions_noted(suite: Suite, chosen: Sequence[Task]) -> Suite:
    notes = list(suite.notes)
    if any(task.whole_suite and task.whole_suite.left_out for task in chosen):
        notes += [
            f"{task_id} is left out, since it needs {needs}." for task_id, needs in suite.unsupported.items()
        ]
    for name, ids in tasks_by_omission(chosen).items():
        notes.append(f"{name} is not carried out, in {len(ids):,} of {counted(len(chosen), 'task')}.")
    return evolve(suite, notes=tuple(notes))


def _suites_dockerfile(settings: Path, limits: Limits) -> tuple[TaskFile, ...]:
    """It is in a folder of tasks, or beside a `suite.toml`."""
    if not settings.parent.is_dir():
        return ()
    from heldout.suites.task_folders import build_files  # noqa: PLC0415

    return build_files(str(settings.parent), limits)


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, SuiteWarning, stacklevel=3)


def read_evaluation_tasks(
    path: str | PathLike[str], *, limits: Limits = STANDARD_LIMITS, **options: Unpack[TaskOptions]
) -> tuple[Task, ...]:
    """Read a row file, task folders, a fixture or a `suite.toml`, check all of it, and return the chosen tasks.

    Which tasks:
        split: "held-out" (the default), "dev", or None for both.
        tag: only tasks that have one of these tags.
        select: only tasks whose ids match one of these globs.
        sample, seed: that many of the rest, the same ones for the same seed, which is 0 by default.
        skip_unsupported: leave out the assertions, evaluators and tasks that heldout cannot carry out, which are
            otherwise refused. Reports then say so.

    How a row file is read, where its columns' names do not say (each takes a name or a dotted path):
        id_field, prompt_field, expected_field, choices_field, rubric_field, tag_field, group_field: the columns.
        aliases_field, distractors_field: the columns of further right answers, and of wrong options.
        template: a prompt from several columns, such as "{context} {question}".
        ignore_field: columns that have no role, whatever their names suggest.
        expected_pattern: a regular expression that takes the answer out of a longer cell.
        answers: whether a list of answers means "any" one of them or "all".
        choice_answers: whether the right option is given by "letter", by "text", or counted "from-0" or "from-1".
        sheet: which sheet of a spreadsheet.

    Raises `EvaluationError` for a bad file or option. Warns with `SuiteWarning` of what will not be used.
    """
    if not isinstance(path, str | PathLike) or path == "" or "\0" in str(path):
        raise invalid_options("path: must name a file or folder; for parsed data use load_evaluation_tasks")
    chosen = choose_tasks(Path(path), unwrap(read_options(limits, Limits), "limits"), options)
    _warn(chosen.suite.notes)
    return chosen.tasks


def tasks_from_rows(
    rows: Iterable[Mapping[str, object]], *, limits: Limits = STANDARD_LIMITS, **options: Unpack[TaskOptions]
) -> tuple[Task, ...]:
    """`read_evaluation_tasks` for dictionaries that are already in memory, with the same options."""
    selection, given = _selection_and_row_options(options)
    row_options, limits = (
        unwrap(read_options(given, RowOptions)),
        unwrap(read_options(limits, Limits), "limits"),
    )
    suite = unwrap(rows_in_memory(rows).bind(lambda placed: suite_of_rows(placed, row_options, limits)))
    tasks = unwrap(select_tasks(suite, selection, limits))
    _warn(_with_omissions_noted(suite, tasks).notes)
    return tasks
