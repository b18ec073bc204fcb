"""Totals, means, percentiles and paired changes of durations and metrics, which may be as large as a float can be."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import fsum, inf, isfinite

from attrs import frozen

from heldout_core.metrics import FrozenDict
from heldout_core.reports.records import RunRecord
from heldout_core.statistics.intervals import margin_of_mean, pooled_mean


@frozen
class MetricSummary:
    """Over the `runs` that report the metric. `total` is None when no float can hold it."""

    runs: int
    total: float | None
    mean: float


@frozen
class Durations:
    """Milliseconds a run. Percentiles interpolate between the two nearest runs."""

    total: float | None
    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


def _safe_unit(amounts: Iterable[float]) -> float:
    """A power of two to count in, so that neither sums nor squares overflow."""
    return 2.0**600 if max(map(abs, amounts)) > 1e120 else 1.0


def _finite(amount: float) -> float | None:
    return amount if isfinite(amount) else None


def summarize_amounts(amounts: Sequence[float]) -> MetricSummary:
    unit = _safe_unit(amounts)
    total = fsum(amount / unit for amount in amounts)
    # Rounding must not carry the mean outside the values, where it could overflow.
    mean = min(max(total / len(amounts) * unit, min(amounts)), max(amounts))
    return MetricSummary(len(amounts), _finite(total * unit), mean)


def _percentile(ordered: Sequence[float], percent: int) -> float:
    index, hundredths = divmod((len(ordered) - 1) * percent, 100)
    below, above = ordered[index], ordered[index + bool(hundredths)]
    return below + (above - below) * (hundredths / 100)


def summarize_durations(runs: Sequence[RunRecord]) -> Durations:
    ordered = sorted(run.duration_ms for run in runs)
    overall = summarize_amounts(ordered)
    return Durations(overall.total, overall.mean, *(_percentile(ordered, at) for at in (50, 90, 95, 99, 100)))


def summarize_metrics(runs: Sequence[RunRecord]) -> Mapping[str, MetricSummary]:
    amounts: dict[str, list[float]] = defaultdict(list)
    for run in runs:
        for name, amount in run.public_metrics.items():
            amounts[name].append(amount)
    return FrozenDict((name, summarize_amounts(amounts[name])) for name in sorted(amounts))


# The two sides come as parallel lists: a million small tuples would keep the garbage collector busy.
_Runs = Sequence[RunRecord]


@frozen
class MetricDelta:
    """Means a run, over the `pairs` of runs in which both sides report the metric.

    `value` is candidate minus baseline, and None when it is unavailable: with no such pair, the means are
    each side's own. `low` and `high` are its 95% interval, which takes two tasks. If every value is from 0 to 1,
    the interval stays within -1 and 1.
    """

    pairs: int
    baseline: float | None
    candidate: float | None
    value: float | None = None
    low: float | None = None
    high: float | None = None


def _paired_delta(
    baseline: _Runs, before: list[float], after: list[float], unit_of: Mapping[str, int], most_change: float
) -> MetricDelta:
    unit = _safe_unit(before + after)
    changes: dict[int, list[float]] = defaultdict(list)
    for run, old, new in zip(baseline, before, after, strict=True):
        changes[unit_of[run.task_id]].append(new / unit - old / unit)
    tasks = [(fsum(each), len(each)) for each in changes.values()]
    change = pooled_mean(tasks)
    estimates = [change]
    if len(tasks) > 1:
        margin = margin_of_mean(tasks)
        estimates += [max(change - margin, -most_change), min(change + margin, most_change)]
    means = summarize_amounts(before).mean, summarize_amounts(after).mean
    return MetricDelta(len(before), *means, *(_finite(each * unit) for each in estimates))


def duration_delta(baseline: _Runs, partners: _Runs, unit_of: Mapping[str, int]) -> MetricDelta:
    """`partners` are the candidate's runs, in the order of the baseline's. `unit_of` joins tasks of a group."""
    before, after = ([run.duration_ms for run in side] for side in (baseline, partners))
    return _paired_delta(baseline, before, after, unit_of, most_change=inf)


def metric_deltas(
    baseline: _Runs, partners: _Runs, unit_of: Mapping[str, int], *sides: Mapping[str, MetricSummary]
) -> Mapping[str, MetricDelta]:
    """`sides` are the summaries of the baseline's metrics and of the candidate's."""
    shared: dict[str, tuple[list[RunRecord], list[RunRecord]]] = defaultdict(lambda: ([], []))
    for run, partner in zip(baseline, partners, strict=True):
        for name in run.public_metrics:
            if name in partner.public_metrics:
                before, after = shared[name]
                before.append(run)
                after.append(partner)

    def delta(name: str) -> MetricDelta:
        if name in shared:
            before, after = ([run.public_metrics[name] for run in side] for side in shared[name])
            is_a_share = all(0 <= each <= 1 for each in chain(before, after))
            return _paired_delta(
                shared[name][0], before, after, unit_of, most_change=1 if is_a_share else inf
            )
        own = [side[name].mean if name in side else None for side in sides]
        return MetricDelta(0, *own)

    return FrozenDict((name, delta(name)) for name in sorted({name for side in sides for name in side}))
