"""What a report holds, and the checks that come before any use of one."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from enum import StrEnum
from functools import partial
from typing import Annotated, ClassVar

from attrs import field, frozen

from heldout_core.display import Displayed
from heldout_core.errors import ErrorCode, Problem, Problems, Refusal, below, returns_result
from heldout_core.limits import METRICS_PER_SOURCE
from heldout_core.messages import Verdict
from heldout_core.metrics import FrozenDict
from heldout_core.suites.task import Split
from heldout_core.validation import values
from heldout_core.validation.converter import KeyStyle, convert
from heldout_core.validation.values import Identifier

GRADING_RULES = 3
PLAIN_TAGS = "tags"
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_REMEDY = "use the report as it was written, or run the evaluation again"


def _merged_metrics(value: object) -> Mapping[str, float]:
    return values.metrics(value, 2 * METRICS_PER_SOURCE)


def count_only(rows: Sized) -> str:
    """The repr of a field that may hold a million rows."""
    return f"<{len(rows):,}>"


@frozen
class RunRecord:
    """One row of a report."""

    key_style: ClassVar[KeyStyle] = KeyStyle.CLOSED_JSON

    task_id: Identifier
    run_id: Identifier
    candidate_id: Identifier
    verdict: Verdict
    public_metrics: Annotated[Mapping[str, float], _merged_metrics]
    duration_ms: Annotated[float, values.non_negative]
    error_code: Annotated[str, values.error_code] | None


@frozen
class ReportMetrics:
    """Counts and rates over all runs, errors included."""

    key_style: ClassVar[KeyStyle] = KeyStyle.CLOSED_JSON

    total_runs: int
    passed_runs: int
    failed_runs: int
    error_runs: int
    pass_rate: float
    fail_rate: float
    error_rate: float


def strings_by_name(value: object) -> Mapping[str, str]:
    if not isinstance(value, Mapping):
        raise values.expected("an object", value)
    return FrozenDict({values.string(name): values.string(item) for name, item in value.items()})


def _lists_by_name(value: object) -> Mapping[str, tuple[str, ...]]:
    if not isinstance(value, Mapping):
        raise values.expected("an object", value)
    return FrozenDict({values.string(name): convert(items, tuple[str, ...]) for name, items in value.items()})


_Strings = Annotated[Mapping[str, str], strings_by_name]


@frozen(kw_only=True)
class Work:
    """Where a report's runs came from, as of the start that finished it."""

    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_JSON

    made_runs: int = 0
    regraded_runs: int = 0  # graded now, from attempts that were kept
    carried_runs: int = 0
    carried_from: str | None = None  # a date
    spare_runs: int = 0  # under way when a duel or race was decided, and so not in the report
    # In all, over the runs that were made or graded now. They are unknown under a clock of the user's.
    agent_ms: float | None = None
    harness_ms: float | None = None


class Goal(StrEnum):
    """What a duel or race is to find out. It may stop once that is known, or can no longer be expected."""

    CHANGE = "change"
    REGRESSION = "regression"
    EVERY_LOSS = "every-loss"  # only a clear regression ends it early
    WINNER = "winner"


@frozen(kw_only=True)
class Stopping:
    """How a duel or race may stop early. With the runs, it is all that is needed to reach its decision again."""

    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_JSON

    goal: Goal = Goal.CHANGE
    seed: int = 0
    max_drop: Annotated[float, values.share] | None = None
    # The gate's limits on metrics, by name, such as "5" or "20%". A duel goes on while one is undecided.
    max_rise: _Strings = field(default=FrozenDict())
    max_fall: _Strings = field(default=FrozenDict())
    candidate_ids: tuple[str, ...] = ()


@frozen(kw_only=True)
class Provenance:
    """How a report came about. The manifest stores this; the report's own bytes never do."""

    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_JSON

    judge_digest: str | None = None
    # The parts of a judge of the user's, and what setups and checks use outside their tasks. The manifest has them
    # among its fingerprints.
    grading_parts: _Strings = field(default=FrozenDict(), repr=count_only)
    split: Split = Split.HELD_OUT
    retried_runs: int = 0
    # Set by a duel or race that was allowed to stop early. Format 1 has only the rounds.
    planned_rounds: int | None = None
    stopping: Stopping | None = None
    side: int = 0  # this report's place among the candidates
    skipped_runs: int = 0  # planned, but not in the report because of an early stop
    is_stored_baseline: bool = (
        False  # its runs were taken from other results, not made beside the candidate's
    )
    in_rounds: bool = False  # known to have made one repetition of every task before the next
    # What the agent ran under, by name, such as its timeout.
    conditions: _Strings = field(default=FrozenDict())
    # The id of each image, by its name or its Dockerfile's digest, and that of the agent's layer on each of those ids.
    images: _Strings = field(default=FrozenDict(), repr=count_only)
    agent_images: _Strings = field(default=FrozenDict(), repr=count_only)
    source: str | None = None  # the other tool or the kind of file that the runs were read from
    verdicts_from: str | None = None  # the column, scorer or reward that such a source had them in
    # What the suite asks for and the user chose to go without, such as "IsInstance in 8 tasks".
    not_carried_out: tuple[str, ...] = ()
    # The ids of tasks that are not independent. A task may be in several groups, which then count as one.
    groups: tuple[tuple[str, ...], ...] = field(default=(), repr=count_only)
    # Set when the judge is the user's own, which may read the tasks' metadata.
    metadata_digest: str | None = None
    # Which edition of heldout's own rules for reading a reply was used; `GRADING_RULES` for new results.
    grading_rules: int = 1
    # By task id and in the suite's order: of what the agent is given, and of how it is graded. Format 1 has none.
    asked_digests: _Strings = field(default=FrozenDict(), repr=count_only)
    graded_digests: _Strings = field(default=FrozenDict(), repr=count_only)
    # The ids of the tasks that have each tag.
    tags: Annotated[Mapping[str, tuple[str, ...]], _lists_by_name] = field(
        default=FrozenDict(), repr=count_only
    )
    labels: _Strings = field(default=FrozenDict())
    date: str | None = None  # of the latest start, in UTC
    commit: str | None = None
    work: Work | None = None
    # What had changed, when the user chose to go on with the runs from before all the same.
    allowed_changes: tuple[str, ...] = ()
    revealed_tasks: int = 0
    # The ids of tasks that have a check, and no reference solution to show that it can be passed.
    unproven_tasks: tuple[str, ...] = field(default=(), repr=count_only)
    files_with_tasks: int = 0  # those beside the agent that hold held-out tasks
    # Set for the runs so far of an evaluation that is not finished.
    planned_runs: int | None = None
    # Set for a report that was narrowed to the tasks it shares with another: how many were left out, and why.
    left_out: tuple[str, ...] = ()


@frozen
class EvaluationReport(Displayed):
    """The runs of one candidate. Reports are equal when what they would publish is equal."""

    key_style: ClassVar[KeyStyle] = KeyStyle.CLOSED_JSON

    candidate_id: Identifier
    runs: tuple[RunRecord, ...] = field(repr=count_only)
    public_metrics: ReportMetrics
    suite_digest: str | None = field(default=None, eq=False, repr=False, kw_only=True)
    provenance: Provenance = field(default=Provenance(), eq=False, repr=False, kw_only=True)

    def rows(self) -> list[dict[str, str | float | None]]:
        """One flat row for each run, as `pandas.DataFrame` takes them. Each metric and kind of tag is a column."""
        return _flat_rows(self)


def tag_values(provenance: Provenance) -> dict[str, dict[str, tuple[str, ...]]]:
    """The ids of the tasks with each value of each kind of tag. `subject=law` is of the kind `subject`."""
    kinds: dict[str, dict[str, tuple[str, ...]]] = {}
    for tag, task_ids in provenance.tags.items():
        kind, value = tag.split("=", 1) if "=" in tag else (PLAIN_TAGS, tag)
        kinds.setdefault(kind, {})[value] = task_ids
    return kinds


def as_text_in_a_spreadsheet(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def _flat_rows(report: EvaluationReport) -> list[dict[str, str | float | None]]:
    tags: dict[str, dict[str, list[str]]] = {}
    for kind, by_value in tag_values(report.provenance).items():
        own = tags[kind if kind == PLAIN_TAGS else f"tag.{kind}"] = {}
        for value, task_ids in by_value.items():
            for task_id in task_ids:
                own.setdefault(task_id, []).append(value)
    metrics = sorted({name for run in report.runs for name in run.public_metrics})
    made = report.provenance
    said = {"verdicts_from": made.verdicts_from, "not_carried_out": "; ".join(made.not_carried_out)}
    caveats = {column: as_text_in_a_spreadsheet(text) for column, text in said.items() if text}
    rows, seen = [], Counter[str]()
    for run in report.runs:
        seen[run.task_id] += 1
        row: dict[str, str | float | None] = {
            "candidate_id": run.candidate_id,
            "task_id": run.task_id,
            "run_id": run.run_id,
            "repetition": seen[run.task_id],
            "verdict": str(run.verdict),
            "passed": int(run.verdict is Verdict.PASS),
            "error_code": run.error_code,
            "duration_ms": run.duration_ms,
        }
        row |= caveats
        for column, by_task in tags.items():
            row[column] = as_text_in_a_spreadsheet(", ".join(by_task.get(run.task_id, ()))) or None
        for name in metrics:
            row[f"metric.{name}" if name in row else name] = run.public_metrics.get(name)
        rows.append(row)
    return rows


def run_id_of(position: int, earlier_repetitions: int, repetitions: int) -> str:
    """`position` is the task's place in its suite."""
    return "run-" + str(position * repetitions + earlier_repetitions + 1).zfill(6)


def runs_by_task(runs: Iterable[RunRecord]) -> dict[str, list[RunRecord]]:
    by_task: dict[str, list[RunRecord]] = {}
    for run in runs:
        by_task.setdefault(run.task_id, []).append(run)
    return by_task


def tally(runs: Sequence[RunRecord]) -> ReportMetrics:
    counts = Counter(run.verdict for run in runs)
    passed, failed, errors = counts[Verdict.PASS], counts[Verdict.FAIL], counts[Verdict.ERROR]
    total = len(runs)
    return ReportMetrics(total, passed, failed, errors, passed / total, failed / total, errors / total)


def check_run(run: RunRecord, candidate_id: str) -> None:
    if run.candidate_id != candidate_id:
        raise Refusal(Problem("candidateId", "differs from the report's"))
    if (run.verdict is Verdict.ERROR) == (run.error_code is None):
        raise Refusal(Problem("errorCode", "must be set when the verdict is 'error', and only then"))


def consistent(report: EvaluationReport) -> EvaluationReport:
    """The rules between the fields of a report whose fields are each valid."""
    problems, seen = Problems(), set()
    for index, run in enumerate(report.runs):
        try:
            if run.run_id in seen:
                raise Refusal(Problem("runId", "is repeated"))
            check_run(run, report.candidate_id)
        except Refusal as refusal:
            problems += refusal.located(partial(below, f"runs[{index}]")).problems
        seen.add(run.run_id)
    if not report.runs:
        problems.add("runs", "is empty")
    elif report.public_metrics != tally(report.runs):
        problems.add("publicMetrics", "does not match the runs")
    if problems:
        raise Refusal(*(Problem(path, f"{rule}; {_REMEDY}") for path, rule in problems))
    return report


def checked_report(report: object) -> EvaluationReport:
    """A checked copy made of plain values only."""
    if type(report) is not EvaluationReport:
        raise Refusal(
            "a report must be an EvaluationReport itself; use run_evaluation or parse_evaluation_report"
        )
    return consistent(convert(report, EvaluationReport))


@returns_result(ErrorCode.INVALID_REPORT)
def aggregate_runs(candidate_id: str, runs: Sequence[RunRecord]) -> EvaluationReport:
    """Make a report of some runs."""
    rows = convert(runs, tuple[RunRecord, ...], "runs")
    if not rows:
        raise Refusal(Problem("runs", f"is empty; {_REMEDY}"))
    return checked_report(EvaluationReport(candidate_id, rows, tally(rows)))
