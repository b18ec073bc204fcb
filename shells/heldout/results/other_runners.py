"""Reading the results of other runners: tables, Inspect logs and Harbor jobs."""

import json
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from heldout.results.folder import LARGEST_REPORT, utc_date
from heldout.storage.files import csv_cells_up_to, read_text
from heldout.suites.binary_tables import reading_with_extra
from heldout_core.errors import ErrorCode, EvaluationError, Refusal, returns_result, unwrap
from heldout_core.reports.other_tools import HarborTrial, harbor_reports, inspect_reports
from heldout_core.reports.records import EvaluationReport, Provenance
from heldout_core.reports.result_rows import ResultOptions, header_score, reports_of_rows
from heldout_core.suites.cells import as_cell, cell_at
from heldout_core.suites.rows import Row
from heldout_core.suites.tables import rows_below
from heldout_core.validation.values import unix_newlines

_HARBOR_RESULT = "result.json"
_TABLES = (".csv", ".tsv", ".txt")
_LINES = (".jsonl", ".ndjson")
_Found = list[tuple[Path, EvaluationReport]]


def _text(path: Path) -> str:
    return read_text(path, ErrorCode.INVALID_REPORT, LARGEST_REPORT)


def _parsed(text: str | bytes, place: object) -> object:
    """Python's own dialect, since pandas and Inspect write NaN."""
    with suppress(ValueError, RecursionError):  # unchained, because the error holds the text
        return json.loads(text)
    raise EvaluationError(
        ErrorCode.INVALID_REPORT, f"{place}: is not valid JSON; use the file as it was written"
    )


def _time(data: object, path: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(str(cell_at(data, path) if isinstance(data, dict) else "")).astimezone(
            UTC
        )
    return None


def _date(data: object, path: str) -> str | None:
    return utc_date(time.timestamp()) if (time := _time(data, path)) else None


def _harbor_job(folder: Path, options: ResultOptions) -> list[EvaluationReport]:
    trials = []
    for file in sorted(folder.glob(f"*/{_HARBOR_RESULT}")):
        result = _parsed(_text(file), file)
        began, ended = _time(result, "started_at"), _time(result, "finished_at")
        trials.append(
            HarborTrial(result, (ended - began).total_seconds() * 1000 if began and ended else None)
        )
    job = _parsed(_text(folder / _HARBOR_RESULT), folder / _HARBOR_RESULT)
    return unwrap(harbor_reports(job, trials, options, _date(job, "started_at")), folder)


@returns_result(ErrorCode.INVALID_REPORT)
def _eval_members(path: Path) -> list[bytes]:
    with reading_with_extra("an Inspect log", "inspect"):
        if sys.version_info >= (3, 14):
            from zipfile import ZipFile  # noqa: PLC0415 - it reads Zstandard from this version on
        else:
            from backports.zstd.zipfile import ZipFile  # noqa: PLC0415 - optional
        with ZipFile(path) as archive:
            if "header.json" not in archive.namelist():
                raise Refusal(
                    "is the log of an evaluation that never ended; finish it with inspect eval-retry"
                )
            members = [archive.getinfo(name) for name in ("header.json", "summaries.json")]
            if any(each.file_size > LARGEST_REPORT for each in members):
                raise Refusal(
                    f"is over the limit of {LARGEST_REPORT:,} bytes once unpacked; use a smaller log"
                )
            return [archive.read(each) for each in members]


def _inspect_log(
    path: Path, header: object, samples: object, options: ResultOptions, by: str | None
) -> list[EvaluationReport]:
    header = header if isinstance(header, dict) else {}
    return unwrap(inspect_reports(header, samples, options, by, _date(header, "eval.created")), path)


@returns_result(ErrorCode.INVALID_REPORT)
def _as_rows(word: str, numbered: list[tuple[int, object]]) -> list[Row]:
    return [(f"{word} {number}", as_cell(row)) for number, row in numbered]


def _file(path: Path, options: ResultOptions, by: str | None) -> list[EvaluationReport]:
    name = Path(path.name.lower().removesuffix(".gz"))
    if name.suffix == ".eval":
        header, samples = (_parsed(each, path) for each in unwrap(_eval_members(path), path))
        return _inspect_log(path, header, samples, options, by)
    text = _text(path)
    if name.suffix in _TABLES:
        with csv_cells_up_to(len(text)):
            rows = rows_below(text, lambda names: header_score(names, options))
    elif name.suffix in _LINES and not text.lstrip().startswith("["):
        lines = (
            (number, line.strip("\ufeff \t"))
            for number, line in enumerate(unix_newlines(text).split("\n"), 1)
        )
        rows = _as_rows(
            "line", [(number, _parsed(line, f"{path}: line {number}")) for number, line in lines if line]
        )
    elif '"publicMetrics"' in text or not text.lstrip().startswith(("[", "{")):
        return []
    elif isinstance(data := _parsed(text, path), list):
        rows = _as_rows("row", list(enumerate(data, 1)))
    elif isinstance(data, dict) and "eval" in data:
        return _inspect_log(path, data, data.get("samples"), options, by)
    else:
        return []
    return unwrap(
        rows.bind(lambda own: reports_of_rows(own, name.stem, options, by, Provenance(source="table"))), path
    )


def other_reports(path: Path, options: ResultOptions, by: str | None) -> _Found:
    """Nothing for a path that is no other runner's. A folder of jobs or of logs gives them all."""
    if not path.is_dir():
        return [(path, each) for each in _file(path, options, by)] if path.exists() else []
    if (path / _HARBOR_RESULT).exists():
        return [(path, each) for each in _harbor_job(path, options)]
    jobs = [each.parent for each in path.glob(f"*/{_HARBOR_RESULT}")]
    logs = [each for suffix in ("eval", "json") for each in path.glob(f"[0-9]*T*_*.{suffix}")]
    return [each for inner in sorted(jobs + logs) for each in other_reports(inner, options, by)]
