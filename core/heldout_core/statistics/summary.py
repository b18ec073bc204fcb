"""What one report says about its candidate."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from attrs import field, frozen

from heldout_core.display import Displayed
from heldout_core.errors import ErrorCode, Refusal, returns_result, suggestion
from heldout_core.messages import Verdict
from heldout_core.metrics import NO_ANSWER, SCORE, FrozenDict
from heldout_core.reports.records import (
    PLAIN_TAGS,
    EvaluationReport,
    Provenance,
    ReportMetrics,
    RunRecord,
    checked_report,
    count_only,
    runs_by_task,
    tag_values,
)
from heldout_core.statistics.amounts import Durations, MetricSummary, summarize_durations, summarize_metrics
from heldout_core.statistics.intervals import Interval, by_unit, evidence_units, mean_interval, rate_interval
from heldout_core.statistics.set_aside import tested_score
from heldout_core.suites.identity import tasks_by_tag
from heldout_core.suites.task import Task

_OTHERS = "(others)"


@frozen
class TaskSummary:
    task_id: str
    passed: int
    failed: int
    errors: int
    runs: tuple[RunRecord, ...] = field(repr=False)

    @property
    def flaky(self) -> bool:
        """It passed sometimes, but not always."""
        return 0 < self.passed < len(self.runs)


@frozen
class TagSummary:
    tasks: int
    runs: int
    pass_rate: Interval


@frozen(kw_only=True)
class Summary(Displayed):
    """Errors count as runs that did not pass, everywhere. `repetitions` is the fewest that any task has."""

    candidate_id: str
    pass_rate: Interval
    repetitions: int
    # The mean of a judge's scores, over the runs that have one. An agent's own error scores 0.
    score: Interval | None = field(repr=False)
    by_tag: Mapping[str, TagSummary] = field(repr=False)
    pass_at_k: Mapping[int, float] = field(repr=False)
    pass_hat_k: Mapping[int, float] = field(repr=False)
    tasks: tuple[TaskSummary, ...] = field(repr=count_only)
    # A group of tasks counts as one of these.
    independent_tasks: int = field(repr=False)
    flaky_tasks: tuple[str, ...] = field(repr=False)
    errors_by_code: Mapping[str, int] = field(repr=False)
    unreadable_runs: int = field(repr=False)  # that failed because no answer could be read in the reply
    duration_ms: Durations = field(repr=False)
    metrics: Mapping[str, MetricSummary] = field(repr=False)
    report: EvaluationReport = field(repr=False)

    @property
    def totals(self) -> ReportMetrics:
        return self.report.public_metrics


def has_times(summary: Summary) -> bool:
    """Results that were read from elsewhere may have no durations."""
    return bool(summary.duration_ms.max or not summary.report.provenance.source)


def _all_drawn(tasks: Iterable[tuple[int, int]]) -> list[float]:
    """For k from 1, the mean chance that k draws without replacement are all hits. A task is (hits, runs)."""
    alike = Counter(tasks)
    sums = [0.0] * min(runs for _, runs in alike)
    for (hits, runs), count in sorted(alike.items()):
        chance = 1.0
        for drawn in range(min(hits, len(sums))):
            chance *= (hits - drawn) / (runs - drawn)
            sums[drawn] += count * chance
    total = alike.total()
    return [each / total for each in sums]


def pass_hat_k(passes: Iterable[tuple[int, int]]) -> Mapping[int, float]:
    """The chance that all of k tries pass, for each k that every task has runs for."""
    return FrozenDict(enumerate(_all_drawn(passes), start=1))


def pass_at_k(passes: Iterable[tuple[int, int]]) -> Mapping[int, float]:
    """The chance that some of k tries pass, for each k that every task has runs for."""
    all_miss = _all_drawn((runs - passed, runs) for passed, runs in passes)
    return FrozenDict(enumerate((1 - chance for chance in all_miss), start=1))


def _tasks(report: EvaluationReport) -> tuple[TaskSummary, ...]:
    return tuple(
        TaskSummary(task_id, count(Verdict.PASS), count(Verdict.FAIL), count(Verdict.ERROR), tuple(runs))
        for task_id, runs in runs_by_task(report.runs).items()
        for count in [[run.verdict for run in runs].count]
    )


def tasks_by(by: str | None, task_ids: Sequence[str], *sides: Provenance) -> dict[str, list[int]]:
    """The positions of the tasks with each value of a kind of tag, or with one plain tag, and of the others."""
    if by is None:
        return {}
    kinds = {kind: values for side in reversed(sides) for kind, values in tag_values(side).items()}
    plain = {tag: {tag: ids} for tag, ids in kinds.get(PLAIN_TAGS, {}).items()}
    known = {name.casefold(): values for name, values in (plain | kinds).items()}
    if by.casefold() not in known:
        remedy = (
            suggestion(by, kinds) if kinds else "name the column of tags with --tag-field when you run them"
        )
        raise Refusal(f"--by {by!r} is no tag of these tasks; {remedy}", code=ErrorCode.INVALID_OPTIONS)
    position = {task_id: index for index, task_id in enumerate(task_ids)}
    found = {
        value: [position[each] for each in ids if each in position]
        for value, ids in sorted(known[by.casefold()].items())
    }
    others = sorted(set(position.values()).difference(*found.values()))
    return {value: own for value, own in (*found.items(), (_OTHERS, others)) if own}


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_tag(by: str | None, tasks: Sequence[Task]) -> None:
    """So that a misspelt one is found before any run is paid for."""
    if by is not None:
        tasks_by(by, (), Provenance(tags=tasks_by_tag(tasks)))


def _score(tasks: Sequence[TaskSummary], units: Sequence[int]) -> Interval | None:
    """An agent may report a metric of this name on a scale of its own, which is then not a judge's score."""
    scores = [[score for run in task.runs if (score := tested_score(run)) is not None] for task in tasks]
    is_judged = any(SCORE in run.public_metrics for task in tasks for run in task.runs if not run.error_code)
    if not is_judged or not all(0 <= each <= 1 for own in scores for each in own):
        return None
    return mean_interval(
        [each for each in by_unit(((sum(own), len(own)) for own in scores), units) if each[1]]
    )


def _is_unreadable(run: RunRecord) -> bool:
    return run.verdict is Verdict.FAIL and bool(run.public_metrics.get(NO_ANSWER))


def summary_of(report: EvaluationReport, by: str | None = None) -> Summary:
    """Summarize a report that is already known to be valid."""
    tasks = _tasks(report)
    passes = [(task.passed, len(task.runs)) for task in tasks]
    ids = [task.task_id for task in tasks]
    units = evidence_units(ids, report.provenance.groups)
    independent, metrics = by_unit(passes, units), summarize_metrics(report.runs)

    def of_tag(own: Sequence[int]) -> TagSummary:
        totals = by_unit((passes[each] for each in own), (units[each] for each in own))
        return TagSummary(len(own), sum(passes[each][1] for each in own), rate_interval(totals))

    codes = Counter(run.error_code for run in report.runs if run.error_code)
    return Summary(
        candidate_id=report.candidate_id,
        pass_rate=rate_interval(independent),
        independent_tasks=len(independent),
        repetitions=min(runs for _, runs in passes),
        pass_at_k=pass_at_k(passes),
        pass_hat_k=pass_hat_k(passes),
        tasks=tasks,
        flaky_tasks=tuple(task.task_id for task in tasks if task.flaky),
        errors_by_code=FrozenDict(codes.most_common()),
        unreadable_runs=sum(map(_is_unreadable, report.runs)) if NO_ANSWER in metrics else 0,
        duration_ms=summarize_durations(report.runs),
        metrics=metrics,
        score=_score(tasks, units) if SCORE in metrics else None,
        by_tag=FrozenDict({tag: of_tag(own) for tag, own in tasks_by(by, ids, report.provenance).items()}),
        report=report,
    )


@returns_result(ErrorCode.INVALID_REPORT)
def summarize(report: EvaluationReport, by: str | None = None) -> Summary:
    """The pass rate with its interval, pass@k, pass^k, flaky tasks, errors, time and metrics of a report."""
    return summary_of(checked_report(report), by)
