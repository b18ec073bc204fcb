"""Reports from rows that each hold a task's id and a verdict or score, as other runners write them.

Only columns that are known or named are read, since any other may hold a prompt or an answer.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Annotated, NamedTuple
from unicodedata import normalize

from attrs import evolve, frozen

from heldout_core.digests import digest
from heldout_core.errors import ErrorCode, Refusal, prefixed, returns_result
from heldout_core.limits import LARGE_LIMITS
from heldout_core.messages import RunError, Verdict
from heldout_core.metrics import (
    COST,
    INPUT_TOKENS,
    JUDGE_COST,
    OUTPUT_TOKENS,
    SCORE,
    USAGE_METRICS,
    FrozenDict,
)
from heldout_core.reports.records import PLAIN_TAGS, EvaluationReport, Provenance, RunRecord, run_id_of, tally
from heldout_core.suites.cells import Cells, cell_at, folded, is_blank, listed, optional_text
from heldout_core.suites.columns import TAG_NAMES, chosen_column, listing
from heldout_core.suites.identity import ID_CLASH, distinct_names, legal_id
from heldout_core.suites.labels import VERDICT_WORDS
from heldout_core.suites.rows import Row
from heldout_core.validation import values
from heldout_core.validation.values import Text

# For each role, a column of an earlier set is taken before one of a later set. Two of one set are ambiguous.
_IDS = (
    ("taskid", "instanceid", "sampleid", "questionid", "problemid", "caseid", "testid", "taskname"),
    ("task", "id", "case", "problem", "sample", "instance"),
    ("name",),
)
_VERDICTS = (("verdict",), ("pass", "passed", "correct", "iscorrect", "resolved", "solved"))
_SCORES = (("score",), ("reward",))
_STATUSES = (("result", "outcome"), ("success",), ("status",))  # these may only say that a run ended
_SCORE_LIKE = re.compile(
    r"accura|score|reward|grade|rating|correct|match|pass|solved|verdict|judg|precision|recall|bleu|rouge"
    r"|^(?:acc|em|f1)(?:norm)?$"
)
_ROW_NUMBERS = ("", "index", "unnamed:0")  # as pandas names its index
_CANDIDATES = ("results", "candidateid", "candidate", "system", "agent", "model")
_TRIALS = (("repetition", "trial", "epoch", "attempt"),)
_MILLISECONDS = {"durationms": 1, "latencyms": 1, "durations": 1000, "durationseconds": 1000, "seconds": 1000}
_METRICS = {folded(name): name for name in (*USAGE_METRICS, JUDGE_COST)} | {
    "cost": COST,
    "prompttokens": INPUT_TOKENS,
    "completiontokens": OUTPUT_TOKENS,
}
_WORDS = {
    **VERDICT_WORDS,
    **dict.fromkeys(("passed", "success", "resolved", "solved"), Verdict.PASS),
    **dict.fromkeys(("failed", "failure", "unresolved", "unsolved"), Verdict.FAIL),
    **dict.fromkeys(("error", "errored", "timeout", "crashed"), Verdict.ERROR),
}
_NO_VALUE = ("nan", "null", "none", "n/a", "na", "-")
_NUMBER = re.compile(
    r"\$?([-+]?(?:\d+(?:\.\d*|,(?!\d{3}$)\d+)?|0,\d+|\.\d+)(?:e[-+]?\d+)?)\s*(%?)", re.IGNORECASE
)
_MOST_WORDS_IN_A_NAME = 5
NO_RESULT = "NO_RESULT"
_Names = Annotated[tuple[str, ...], values.one_or_more]


@frozen(kw_only=True)
class ResultOptions:
    """What a user can say about how to read another runner's results."""

    candidate: _Names = ()
    id_field: Text | None = None
    verdict_field: Text | None = None
    score_field: Text | None = None
    pass_score: float | None = None
    metric_field: _Names = ()
    tag_field: _Names = ()


class _Columns(NamedTuple):
    task: str
    verdict: str | None
    score: str | None
    status: str | None
    trial: str | None
    error_code: str | None
    duration: str | None
    candidate: Sequence[str]
    metrics: Mapping[str, str]  # by the metric's name
    tags: Sequence[str]


class _Run(NamedTuple):
    trial: str | None
    verdict: Verdict
    metrics: Mapping[str, float]
    duration_ms: float
    error_code: str | None


def _column(
    names: Collection[str], usual: Sequence[Collection[str]], chosen: str | None = None, flag: str = ""
) -> str | None:
    if chosen:
        return chosen_column(chosen, names, flag)
    found = next(filter(None, ([name for name in names if folded(name) in each] for each in usual)), [])
    if len(found) > 1 and flag:
        raise Refusal(f"has the columns {listing(found)}; name the right one with {flag}")
    return found[0] if len(found) == 1 else None


def header_score(names: Collection[str], options: ResultOptions) -> int:
    """How many of the two columns that every row needs are among these."""
    roles = (
        (*_IDS, [options.id_field]),
        (*_VERDICTS, *_SCORES, *_STATUSES, [options.verdict_field, options.score_field]),
    )
    return sum(
        not {folded(name) for name in names}.isdisjoint(map(folded, filter(None, chain(*each))))
        for each in roles
    )


def _is_prose(text: str) -> bool:
    return len(text.split()) > _MOST_WORDS_IN_A_NAME


def _says_no(cell: object) -> bool | None:
    """Whether a cell reads as a failure or as less than a full score. None if it is no verdict or score at all."""
    text = str(cell).strip().lower()
    if text in _WORDS:
        return _WORDS[text] is not Verdict.PASS
    if found := _NUMBER.fullmatch(text):
        share = float(found[1].replace(",", ".")) / (100 if found[2] else 1)
        return share < 1 if 0 <= share <= 1 else None
    return None


def _contradicts(rows: Sequence[Cells], other: str, verdict: str) -> bool:
    """Whether a column holds only verdicts or scores, and says no in a row that the verdict's column passes."""
    filled = [
        row for row in rows if not is_blank(row.get(other)) and str(row[other]).lower() not in _NO_VALUE
    ]
    readings = [(_says_no(row.get(verdict)), _says_no(row[other])) for row in filled]
    return (False, True) in readings and all(says_no is not None for _, says_no in readings)


def _rivals(rows: Sequence[Cells], names: Collection[str], columns: _Columns) -> list[str]:
    """The columns that could hold the verdict as well as the one that was taken by its name."""
    verdict = columns.verdict or ""
    known = {columns.task, verdict, columns.score, columns.trial, columns.error_code, columns.duration}
    known |= {*columns.candidate, *columns.tags}
    unread = [name for name in names if name not in known and folded(name) not in (*_METRICS, *_ROW_NUMBERS)]
    if verdict != columns.status:
        named_alike = [name for name in unread if folded(name) in chain(*_VERDICTS)]
        return [name for name in named_alike if _contradicts(rows, name, verdict)]
    # A status of "success" often says no more than that the run did not crash.
    if folded(verdict) == "status" and any(
        str(row.get(verdict)).strip().lower() == "success" for row in rows
    ):
        return unread
    return [name for name in unread if _SCORE_LIKE.search(folded(name)) or _contradicts(rows, name, verdict)]


def _check_verdict_is_clear(rows: Sequence[Cells], names: Collection[str], columns: _Columns) -> None:
    if rivals := _rivals(rows, names, columns):
        raise Refusal(
            f"is ambiguous: the verdict could be in {columns.verdict}, or in {listing(rivals)}; "
            "name its column with --verdict-field, or a column of scores with --score-field"
        )


def _columns(rows: Sequence[tuple[str, Cells]], options: ResultOptions, by: str | None) -> _Columns:
    names = dict.fromkeys(name for _, row in rows for name in row)
    task = _column(names, _IDS, options.id_field, "--id-field")
    score = _column(names, _SCORES, options.score_field, "--score-field")
    by_score = options.pass_score is not None and not options.verdict_field
    verdict = None if by_score else _column(names, _VERDICTS, options.verdict_field, "--verdict-field")
    status = _column(names, _STATUSES)
    if task is None:
        raise Refusal("has no column of task ids; call it task_id, or name it with --id-field")
    if not (verdict or score or (status and not by_score)):
        raise Refusal("has no column of verdicts or scores; name one with --verdict-field or --score-field")
    metrics = {_METRICS[folded(name)]: name for name in names if folded(name) in _METRICS}
    tags = [
        name for name in names if folded(name) in (*TAG_NAMES, by and folded(by)) or name.startswith("tag.")
    ]
    columns = _Columns(
        task,
        verdict or (None if score else status),
        score,
        status,
        _column(names, _TRIALS),
        _column(names, [["errorcode"]]),
        _column(names, [[each] for each in _MILLISECONDS]),
        [
            name
            for name in names
            if folded(name) in _CANDIDATES
            and name != task
            and all(isinstance(cell := row.get(name, ""), str) and not _is_prose(cell) for _, row in rows)
        ],
        metrics
        | {metric_name(each): chosen_column(each, names, "--metric-field") for each in options.metric_field},
        list(
            dict.fromkeys([*tags, *(chosen_column(each, names, "--tag-field") for each in options.tag_field)])
        ),
    )
    if columns.verdict and not options.verdict_field:
        _check_verdict_is_clear([row for _, row in rows], names, columns)
    return columns


def metric_name(name: str) -> str:
    legal = re.sub(r"[^A-Za-z0-9_.-]+", "_", name)
    return (legal if legal[:1].isalpha() else f"m{legal}")[:64]


def _text(row: Cells, column: str | None) -> str | None:
    text = prefixed(f"{column}:", optional_text, cell_at(row, column)) if column else None
    return None if text is None or text.lower() in _NO_VALUE else text


def _number(row: Cells, column: str | None) -> float | None:
    if (text := _text(row, column)) is None:
        return None
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    if not (found := _NUMBER.fullmatch(text)):
        raise Refusal(f"{column}: is not a plain number; correct it")
    return prefixed(f"{column}:", values.number, float(found[1].replace(",", ".")) / (100 if found[2] else 1))


def _run(row: Cells, columns: _Columns, options: ResultOptions) -> _Run:
    score, word = _number(row, columns.score), _text(row, columns.verdict)
    is_share = score is None or 0 <= score <= 1
    if word and word.lower() not in _WORDS:
        raise Refusal(
            f"{columns.verdict}: is not pass, fail or error, true or false, or 1 or 0; "
            "correct it, or name a column of scores with --score-field"
        )
    if not (is_share or columns.verdict or options.pass_score is not None):
        raise Refusal(f"{columns.score}: is not from 0 to 1; say what it takes to pass with --pass-score")
    verdict = _WORDS[word.lower()] if word else Verdict.ERROR
    if not columns.verdict and score is not None:
        verdict = (
            Verdict.PASS
            if score >= (1 if options.pass_score is None else options.pass_score)
            else Verdict.FAIL
        )
    if verdict is Verdict.FAIL and _WORDS.get((_text(row, columns.status) or "").lower()) is Verdict.ERROR:
        verdict = Verdict.ERROR
    metrics = {name: _number(row, column) for name, column in columns.metrics.items()} | {SCORE: score}
    code = _text(row, columns.error_code) or (RunError.TASK_FAILED if word else NO_RESULT)
    return _Run(
        _text(row, columns.trial),
        verdict,
        values.metrics({name: each for name, each in metrics.items() if each is not None}),
        max(_number(row, columns.duration) or 0, 0) * _MILLISECONDS.get(folded(columns.duration or ""), 0),
        None
        if verdict is not Verdict.ERROR
        else str(code if values.ERROR_CODE.fullmatch(code) else RunError.TASK_FAILED),
    )


def _tags(row: Cells, columns: Sequence[str]) -> Iterator[str]:
    for column in columns:
        cells = [each for each in listed(cell_at(row, column)) if isinstance(each, str | bool)]
        for text in filter(None, map(optional_text, cells)):
            if folded(column) == PLAIN_TAGS:
                yield from filter(None, map(str.strip, text.split(",")))
            else:
                yield f"{column.removeprefix('tag.').lower()}={text}"


def _task_id(row: Cells, column: str, known: dict[str, str]) -> str:
    """`known` gives the name that each id stands for. A task that is known by its prompt gets a digest of it."""
    if (name := prefixed(f"{column}:", optional_text, cell_at(row, column))) is None:
        raise Refusal(f"{column}: is empty; fill it in, or remove the row")
    task_id = f"task-{digest([name])[-12:]}" if _is_prose(name) else legal_id(name)
    if known.setdefault(task_id, name) != name:
        raise Refusal(f"{column}: reads as {task_id}, as another task's does; {ID_CLASH}")
    return task_id


def _report(name: str, by_task: Mapping[str, Sequence[_Run]], provenance: Provenance) -> EvaluationReport:
    rounds = max(map(len, by_task.values()))
    rows = tuple(
        RunRecord(task_id, run_id_of(position, earlier, rounds), name, *run[1:])
        for position, (task_id, runs) in enumerate(by_task.items())
        for earlier, run in enumerate(sorted(runs, key=lambda run: (len(run.trial or ""), run.trial or "")))
    )
    return EvaluationReport(name, rows, tally(rows), provenance=provenance)


@returns_result(ErrorCode.INVALID_REPORT)
def reports_of_rows(
    rows: Sequence[Row], name: str, options: ResultOptions, by: str | None, made: Provenance
) -> list[EvaluationReport]:
    """One for each candidate, in the order they first come. Without a column of them, there is one of this `name`.

    A column named `by` gives tags.
    """
    objects = [(place, row) for place, row in rows if isinstance(row, dict)]
    for place in (place for place, row in rows if not isinstance(row, dict)):
        raise Refusal(f"{place}: is not an object with a task id and a verdict or score; correct it")
    if not 0 < len(objects) <= LARGE_LIMITS.max_runs:
        raise Refusal(
            f"must hold 1 to {LARGE_LIMITS.max_runs:,} runs, each with a task id and a verdict or score; correct it"
        )
    columns = _columns(objects, options, by)
    runs: dict[str, dict[str, list[_Run]]] = {}
    tags: dict[str, dict[str, None]] = {}
    ids: dict[str, str] = {}
    trials: dict[tuple[str, ...], str] = {}
    for place, row in objects:
        task_id, run = (
            prefixed(f"{place}:", _task_id, row, columns.task, ids),
            prefixed(f"{place}:", _run, row, columns, options),
        )
        candidate = "-".join(filter(None, (_text(row, each) for each in columns.candidate))) or name
        candidate = normalize("NFC", candidate)
        if run.trial and (first := trials.setdefault((candidate, task_id, run.trial), place)) != place:
            raise Refusal(f"{place}: has the same task and {columns.trial} as {first}; remove one")
        runs.setdefault(candidate, {}).setdefault(task_id, []).append(run)
        for tag in _tags(row, columns.tags):
            tags.setdefault(tag, {})[task_id] = None
    origin = made.verdicts_from or f"the column {columns.verdict or columns.score}"
    if not columns.verdict:
        origin += f", where {1 if options.pass_score is None else options.pass_score:g} or more passes"
    made = evolve(made, verdicts_from=origin, tags=FrozenDict({tag: tuple(own) for tag, own in tags.items()}))
    names = distinct_names([legal_id(each) for each in runs])
    return [_report(each, by_task, made) for each, by_task in zip(names, runs.values(), strict=True)]
