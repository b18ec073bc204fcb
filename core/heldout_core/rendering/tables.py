"""The tables about one report, then those about two."""

from collections.abc import Callable, Iterable
from heapq import nsmallest

from attrs import astuple

from heldout_core.metrics import (
    COST,
    INPUT_TOKENS,
    NO_ANSWER,
    OUTPUT_TOKENS,
    SCORE,
    USAGE_METRICS,
    judge_usage,
)
from heldout_core.rendering.document import (
    ROWS_ASKED_FOR,
    ROWS_SHOWN,
    Table,
    TableRow,
    amount,
    bounded_table,
    duration,
    label,
    name,
    percent,
    percent_between,
    points,
    points_between,
    signed,
)
from heldout_core.reports.comparison import EvaluationComparison, Outcome, RunComparison
from heldout_core.statistics.amounts import MetricDelta
from heldout_core.statistics.assessment import Assessment, Change
from heldout_core.statistics.decision import Decision
from heldout_core.statistics.metric_limits import TIME
from heldout_core.statistics.summary import Summary, TagSummary, TaskSummary, has_times

_LEADING_METRICS = (COST, INPUT_TOKENS, OUTPUT_TOKENS)
_SPENDING = USAGE_METRICS | judge_usage(dict.fromkeys(USAGE_METRICS, 0)).keys()


def cost_first(metrics: Iterable[str]) -> list[str]:
    """So that a bounded table never leaves out what people pay for."""
    return sorted(metrics, key=lambda metric: (metric not in _LEADING_METRICS, metric))


def is_spending(metric: str) -> bool:
    return metric == TIME or metric in _SPENDING


def telling_tries(repetitions: int) -> list[int]:
    """The values of k worth a row: powers of two, and the largest."""
    tries = {2**power for power in range(repetitions.bit_length())} | {repetitions}
    return sorted(tries) if repetitions > 1 else []


def tries_table(summary: Summary) -> Table:
    def row(k: int) -> TableRow:
        return f"{k:,}", percent(summary.pass_at_k[k]), percent(summary.pass_hat_k[k])

    header = ("Tries (k)", "Some pass (pass@k)", "All pass (pass^k)")
    return bounded_table(header, telling_tries(summary.repetitions), row)


def errors_table(summary: Summary) -> Table:
    codes = list(summary.errors_by_code.items())
    return bounded_table(("Error code", "Runs"), codes, lambda each: (name(each[0]), f"{each[1]:,}"))


def _time_parts(summary: Summary) -> list[tuple[str, float, float]]:
    """The mean and the total of each part of a run. They are known for the runs of the latest start."""
    work = summary.report.provenance.work
    if not (work and (runs := work.made_runs + work.regraded_runs)) or work.agent_ms is None:
        return []
    which = " (new runs)" if work.carried_runs else ""
    parts = (("the agent", work.agent_ms), ("setup and grading", work.harness_ms or 0))
    return [(part + which, total / runs, total) for part, total in parts]


def time_table(summary: Summary) -> Table:
    time = summary.duration_ms
    row = ("a run", *map(duration, (time.mean, time.p50, time.p95, time.max, time.total)))
    parts = [
        (part, duration(mean), "", "", "", duration(total)) for part, mean, total in _time_parts(summary)
    ]
    header = ("Time", "Mean", "Median", "95th percentile", "Longest", "Total")
    return Table(header, (row, *parts) if has_times(summary) else ())


def metrics_table(summary: Summary, among: Callable[[str], bool] = bool) -> Table:
    def row(metric: str) -> TableRow:
        found = summary.metrics[metric]
        return name(metric), amount(found.mean), amount(found.total), f"{found.runs:,}"

    return bounded_table(("Metric", "Mean", "Total", "Runs"), cost_first(filter(among, summary.metrics)), row)


def tags_table(summary: Summary) -> Table:
    def row(item: tuple[str, TagSummary]) -> TableRow:
        tag, own = item
        return (
            label(tag),
            percent(own.pass_rate.value),
            percent_between(own.pass_rate),
            f"{own.tasks:,}",
            f"{own.runs:,}",
        )

    header = ("Tag", "Pass rate", "95% interval", "Tasks", "Runs")
    return bounded_table(header, list(summary.by_tag.items()), row, ROWS_ASKED_FOR)


def weakest_tasks_table(summary: Summary) -> Table:
    def row(task: TaskSummary) -> TableRow:
        return name(task.task_id), f"{task.passed:,}", f"{task.failed:,}", f"{task.errors:,}"

    imperfect = [task for task in summary.tasks if task.passed < len(task.runs)]
    imperfect.sort(key=lambda task: task.passed / len(task.runs))
    return bounded_table(("Weakest tasks", "Pass", "Fail", "Error"), imperfect, row)


def rates_table(assessment: Assessment) -> Table:
    before, after = assessment.baseline, assessment.candidate
    rates = [
        ("pass", before.totals.pass_rate, after.totals.pass_rate),
        ("fail", before.totals.fail_rate, after.totals.fail_rate),
        ("error", before.totals.error_rate, after.totals.error_rate),
    ]
    if (k := before.repetitions) > 1:
        rates.append((f"pass@{k} (some try passes)", before.pass_at_k[k], after.pass_at_k[k]))
        rates.append((f"pass^{k} (every try passes)", before.pass_hat_k[k], after.pass_hat_k[k]))
    rows = tuple((rate, percent(one), percent(other), points(other - one)) for rate, one, other in rates)
    return Table(("Rate", "Baseline", "Candidate", "Points"), rows)


def error_codes_table(assessment: Assessment) -> Table:
    before, after = assessment.baseline.errors_by_code, assessment.candidate.errors_by_code
    return bounded_table(
        ("Error code", "Baseline", "Candidate"),
        list({**after, **before}),
        lambda code: (name(code), f"{before.get(code, 0):,}", f"{after.get(code, 0):,}"),
    )


def deltas_table(assessment: Assessment, among: Callable[[str], bool] = bool) -> Table:
    def row(item: tuple[str, MetricDelta, Callable[[float | None], str]]) -> TableRow:
        what, delta, show = item
        known = delta.low is not None and delta.high is not None
        interval = f"{signed(delta.low, show)} to {signed(delta.high, show)}" if known else ""
        change = signed(delta.value, show)
        return (
            what,
            show(delta.baseline),
            show(delta.candidate),
            change,
            interval,
            "" if show is duration and not delta.pairs else f"{delta.pairs:,}",
        )

    # Only runs with no answer have that metric, so its mean is always 1. The sentences give its count.
    deltas = {metric: delta for metric, delta in assessment.metrics.items() if metric != NO_ANSWER}
    if score := assessment.score:  # it has the interval that its test agrees with
        deltas[SCORE] = MetricDelta(score.pairs, score.baseline, score.candidate, *astuple(score.delta))
    metrics = [(name(metric), deltas[metric], amount) for metric in cost_first(filter(among, deltas))]
    header = ("Mean of a run", "Baseline", "Candidate", "Change", "95% interval", "Pairs")
    sides = zip(_time_parts(assessment.baseline), _time_parts(assessment.candidate), strict=False)
    parts = [
        (part, MetricDelta(0, before, after, after - before), duration)
        for (part, before, _), (_, after, _) in sides
    ]
    is_timed = among(TIME) and has_times(assessment.baseline) and has_times(assessment.candidate)
    times = [("time", assessment.duration_ms, duration), *parts] if is_timed else []
    return bounded_table(header, [*times, *metrics], row)


def tag_changes_table(assessment: Assessment) -> Table:
    def row(item: tuple[str, Change]) -> TableRow:
        tag, change = item
        rates = percent(change.baseline), percent(change.candidate)
        return (
            label(tag),
            change.decision.value,
            *rates,
            points(change.delta.value),
            points_between(change.delta),
            f"{change.pairs:,}",
        )

    header = ("Tag", "Decision", "Baseline", "Candidate", "Points", "95% interval", "Pairs")
    ordered = sorted(
        assessment.by_tag.items(),
        key=lambda item: (item[1].decision is Decision.INCONCLUSIVE, item[1].delta.value),
    )
    return bounded_table(header, ordered, row, ROWS_ASKED_FOR, labels=2)


def changed_runs_table(comparison: EvaluationComparison, first_tasks: frozenset[str] = frozenset()) -> Table:
    """Regressions come first, and among them those of `first_tasks`."""

    def row(run: RunComparison) -> TableRow:
        verdicts = run.baseline_verdict.value, run.candidate_verdict.value
        return name(run.task_id), name(run.run_id), *verdicts, run.outcome.value

    changed = (run for run in comparison.runs if run.outcome is not Outcome.UNCHANGED)
    shown = nsmallest(
        ROWS_SHOWN, changed, key=lambda run: (run.outcome is Outcome.IMPROVED, run.task_id not in first_tasks)
    )
    more = len(comparison.runs) - comparison.public_metrics.unchanged_runs - len(shown)
    return Table(("Task", "Run", "Baseline", "Candidate", "Outcome"), tuple(map(row, shown)), more, labels=5)
