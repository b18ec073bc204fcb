"""Whether a result is good enough to let a change through."""

from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum, auto
from functools import partial
from typing import Literal, NamedTuple

from attrs import Attribute, astuple, field, frozen

from heldout_core.errors import ErrorCode, Refusal, checked_option, prefixed, returns_result
from heldout_core.metrics import AGENT_TIMED_OUT, JUDGE_TIMED_OUT, NO_ANSWER, NO_METRICS, SCORE, FrozenDict
from heldout_core.reports.comparison import Outcome
from heldout_core.reports.records import EvaluationReport
from heldout_core.statistics.amounts import MetricDelta
from heldout_core.statistics.assessment import Assessment
from heldout_core.statistics.decision import Decision, added, one_task_can_break
from heldout_core.statistics.metric_limits import TIME, ChangeLimit, change_limits, read_limit
from heldout_core.statistics.set_aside import tested_score
from heldout_core.statistics.summary import Summary, has_times
from heldout_core.validation import values

_ROUNDING = 1e-9  # a mean of ten times 0.1 is not over 0.1
_LEAST_KNOWN_SHARE = 0.5  # of the runs, for a gate to pass on a figure
_ONLY_WHERE_TRUE = (
    AGENT_TIMED_OUT,
    JUDGE_TIMED_OUT,
    NO_ANSWER,
)  # a run that lacks one of these is not unknown


class FailOn(StrEnum):
    REGRESSED = "regressed"  # a significant regression
    BROKEN = "broken"  # that, or a broken task beside a gain
    ANY = "any"  # any regressed run


def _fail_on(value: FailOn | Literal["regressed", "broken", "any"]) -> FailOn:
    return checked_option("fail_on:", partial(values.choice, choices=FailOn), value)


def _optional_share(_gate: object, attribute: "Attribute[float | None]", value: float | None) -> None:
    if value is not None:
        checked_option(f"{attribute.name}:", values.share, value)


def _limits(
    may_be_relative: bool,
) -> Callable[[object, "Attribute[Mapping[str, float | str]]", object], None]:
    def check(given: object) -> None:
        if not isinstance(given, Mapping):
            raise values.expected("a mapping from metrics to limits", given)
        values.metrics(dict.fromkeys(given, 0))
        for name, value in given.items():
            prefixed(name, read_limit, value, may_be_relative)

    return lambda _gate, attribute, given: checked_option(f"{attribute.name}:", check, given)


def _copied(limits: Mapping[str, float | str] | None) -> Mapping[str, float | str]:
    return FrozenDict(limits) if isinstance(limits, Mapping) else NO_METRICS if limits is None else limits


class GateRule(StrEnum):
    FINISHED = auto()
    RAN_IN_FULL = auto()
    SOME_ANSWER = auto()
    SOME_PAIR_ANSWERED = auto()
    MOST_PAIRS_ANSWERED = auto()
    SOME_PASS_KEPT = auto()
    MIN_PASS_RATE = auto()
    MAX_ERROR_RATE = auto()
    NOT_REGRESSED = auto()
    NO_UNANSWERED_TASK = auto()
    NO_BROKEN_TASK = auto()
    TOO_FEW_REPETITIONS_TO_BREAK = auto()
    NO_REGRESSED_RUN = auto()
    NO_NET_LOSS_IN_SMALL_LAYOUT = auto()
    MAX_DROP = auto()
    METRIC_IS_KNOWN = auto()
    MIN_MEAN = auto()
    MAX_MEAN = auto()
    MAX_TOTAL = auto()
    MAX_RISE = auto()
    MAX_FALL = auto()


@frozen
class GateCheck:
    """One rule of a gate, with what was found and the limit that it was held to.

    With `is_relative`, both are shares of the baseline's mean of the `metric`. `known_share` is the share of
    the runs, or of their pairs, that the metric was measured on.
    """

    rule: GateRule
    passed: bool
    found: float = 0
    limit: float = 0
    metric: str | None = None
    is_relative: bool = False
    known_share: float = 1


@frozen
class GateResult:
    """`blamed_tasks` are those whose regression made a comparison fail."""

    checks: tuple[GateCheck, ...]
    blamed_tasks: frozenset[str] = frozenset()

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)


def _answered_at_all(summary: Summary) -> Iterator[GateCheck]:
    """Neither a part of an evaluation nor an agent that never answered passes, whatever the thresholds are."""
    if summary.report.provenance.planned_runs:
        yield GateCheck(GateRule.FINISHED, passed=False)
    if summary.totals.error_runs == summary.totals.total_runs:
        yield GateCheck(GateRule.SOME_ANSWER, passed=False)


class _Figure(NamedTuple):
    """What a limit is checked against, and the share of the runs that it was measured on."""

    value: float | None
    known_share: float = 1


def _held_to(
    rule: GateRule, metric: str, figure: _Figure, limit: float, is_relative: bool = False
) -> GateCheck:
    """What is not known, or is not known of most runs, is never within a limit."""
    found, known_share = figure
    if found is None:
        return GateCheck(GateRule.METRIC_IS_KNOWN, False, metric=metric, known_share=0)
    excess = limit - found if rule is GateRule.MIN_MEAN else found - limit
    is_within = excess <= _ROUNDING * abs(limit)
    if is_within and known_share < _LEAST_KNOWN_SHARE:
        return GateCheck(GateRule.METRIC_IS_KNOWN, False, metric=metric, known_share=known_share)
    return GateCheck(rule, is_within, found, limit, metric, is_relative, known_share)


def _figure(summary: Summary, name: str, rule: GateRule) -> _Figure:
    """The total or the mean of a metric, as the rule asks."""
    totals, is_total = summary.totals, rule is GateRule.MAX_TOTAL
    if name == SCORE and summary.score and not is_total:
        scored = sum(tested_score(run) is not None for run in summary.report.runs)
        return _Figure(summary.score.value, scored / totals.total_runs)
    if metric := summary.metrics.get(name):
        share = metric.runs / totals.total_runs
        if name in _ONLY_WHERE_TRUE:
            return _Figure(metric.total if is_total else metric.mean * share)
        return _Figure(metric.total if is_total else metric.mean, share)
    milliseconds = summary.duration_ms.total if is_total else summary.duration_ms.mean
    if name != TIME or milliseconds is None or not has_times(summary):
        return _Figure(None)
    # A run that ends in an error does not show how long an answer takes.
    return _Figure(milliseconds / 1000, (totals.total_runs - totals.error_runs) / totals.total_runs)


def _delta(assessment: Assessment, name: str) -> MetricDelta | None:
    """Of a metric, or of the time in seconds. Its `pairs` are those that measure it."""
    if name == SCORE and (score := assessment.score):
        return MetricDelta(score.pairs, score.baseline, score.candidate, *astuple(score.delta))
    if name != TIME or name in assessment.metrics:
        return assessment.metrics.get(name)
    if not (has_times(assessment.baseline) and has_times(assessment.candidate)):
        return None
    _, *milliseconds = astuple(assessment.duration_ms)
    without_errors = sum(task.score.answered.pairs for task in assessment.tasks)
    return MetricDelta(without_errors, *(None if each is None else each / 1000 for each in milliseconds))


def _check_change(assessment: Assessment, limit: ChangeLimit) -> GateCheck:
    rule = GateRule.MAX_RISE if limit.direction > 0 else GateRule.MAX_FALL
    delta = _delta(assessment, limit.metric)
    if delta is None or delta.baseline is None or delta.value is None:
        return _held_to(rule, limit.metric, _Figure(None), limit.amount)
    scale, most, is_relative = 1.0, limit.amount, False
    if limit.is_relative and delta.baseline:
        scale, is_relative = abs(delta.baseline), True
    elif limit.is_relative:
        most = 0  # any share of nothing is nothing
    figure = _Figure(limit.direction * delta.value / scale, delta.pairs / len(assessment.comparison.runs))
    check = _held_to(rule, limit.metric, figure, most, is_relative)
    if check.passed and _stopped_without_regard_to(limit, assessment):
        worst = delta.high if limit.direction > 0 else delta.low
        if worst is None or limit.direction * worst / scale > most:
            return GateCheck(GateRule.RAN_IN_FULL, passed=False)
    return check


def _stopped_without_regard_to(limit: ChangeLimit, assessment: Assessment) -> bool:
    """A duel that was given a limit goes on until that is decided. Any other may have left it open."""
    stopping = assessment.candidate.report.provenance.stopping
    if not (stopping and assessment.ending) or assessment.decision is Decision.REGRESSED:
        return False
    return limit not in change_limits(stopping.max_rise, stopping.max_fall)


def _check_no_task_broke(assessment: Assessment) -> GateCheck:
    rounds = assessment.planned_rounds or max(task.score.pairs for task in assessment.tasks)
    if not assessment.broken_tasks and not one_task_can_break(len(assessment.tasks), rounds):
        return GateCheck(GateRule.TOO_FEW_REPETITIONS_TO_BREAK, passed=True)
    return GateCheck(GateRule.NO_BROKEN_TASK, not assessment.broken_tasks, len(assessment.broken_tasks))


@frozen
class RunGate:
    """The gate of `heldout run` and `heldout report`.

    Rates are shares from 0 to 1. The other limits go by the name of a metric, or by "time" for a run's seconds.
    """

    min_pass_rate: float | None = field(default=None, validator=_optional_share)
    max_error_rate: float | None = field(default=None, validator=_optional_share)
    min_mean: Mapping[str, float | str] = field(
        default=None, converter=_copied, validator=_limits(False), kw_only=True
    )
    max_mean: Mapping[str, float | str] = field(
        default=None, converter=_copied, validator=_limits(False), kw_only=True
    )
    max_total: Mapping[str, float | str] = field(
        default=None, converter=_copied, validator=_limits(False), kw_only=True
    )

    def check(self, summary: Summary) -> GateResult:
        checks, totals = list(self._bounds(summary)), summary.totals
        if (most := self.max_error_rate) is not None:
            checks.insert(
                0, GateCheck(GateRule.MAX_ERROR_RATE, totals.error_rate <= most, totals.error_rate, most)
            )
        if (least := self.min_pass_rate) is not None:
            checks.insert(
                0, GateCheck(GateRule.MIN_PASS_RATE, totals.pass_rate >= least, totals.pass_rate, least)
            )
        if checks and summary.report.provenance.skipped_runs:
            checks.append(GateCheck(GateRule.RAN_IN_FULL, passed=False))
        return GateResult((*_answered_at_all(summary), *checks))

    def _bounds(self, summary: Summary) -> Iterator[GateCheck]:
        rules = GateRule.MIN_MEAN, GateRule.MAX_MEAN, GateRule.MAX_TOTAL
        for rule, limits in zip(rules, (self.min_mean, self.max_mean, self.max_total), strict=True):
            for name, limit in limits.items():
                yield _held_to(rule, name, _figure(summary, name, rule), *read_limit(limit, False))


@frozen
class ComparisonGate:
    """The gate of `heldout compare` and `heldout duel`. `max_drop` is a share from 0 to 1.

    `max_rise` and `max_fall` go by the name of a metric, or by "time". Each is an amount a run, or one such as "20%".
    """

    fail_on: FailOn = field(default=FailOn.REGRESSED, converter=_fail_on)
    max_drop: float | None = field(default=None, validator=_optional_share)
    max_rise: Mapping[str, float | str] = field(
        default=None, converter=_copied, validator=_limits(True), kw_only=True
    )
    max_fall: Mapping[str, float | str] = field(
        default=None, converter=_copied, validator=_limits(True), kw_only=True
    )

    def check(self, assessment: Assessment) -> GateResult:
        checks, tasks = list(self._can_be_compared(assessment)), assessment.tasks
        total, is_regressed = added(each.tested for each in tasks), assessment.decision is Decision.REGRESSED
        worse = [
            each.task_id for each in tasks if min(each.tested.difference, each.tested.answered.difference) < 0
        ]
        if self.fail_on is FailOn.ANY:
            regressed = assessment.comparison.public_metrics.regressed_runs
            checks.append(GateCheck(GateRule.NO_REGRESSED_RUN, not regressed, regressed))
            blamed = [
                each.task_id for each in tasks if Outcome.REGRESSED in (run.outcome for run in each.runs)
            ]
            if is_regressed and not regressed:
                checks.append(GateCheck(GateRule.NOT_REGRESSED, passed=False))
        elif assessment.too_small:
            lost = -min(total.difference, total.answered.difference, 0)
            checks.append(GateCheck(GateRule.NO_NET_LOSS_IN_SMALL_LAYOUT, not lost, lost))
            blamed = worse if lost else []
        elif total.baseline_passes and not (total.candidate_passes or is_regressed):
            checks.append(GateCheck(GateRule.SOME_PASS_KEPT, passed=False))
            blamed = worse
        else:
            checks.append(GateCheck(GateRule.NOT_REGRESSED, not is_regressed))
            answers_fell = assessment.answered and assessment.answered.decision is Decision.REGRESSED
            is_spread = assessment.dropped_overall or assessment.errors_rose or answers_fell
            blamed = worse if is_spread else []
            if is_regressed:
                blamed += assessment.broken_tasks
        if self.fail_on is FailOn.BROKEN:
            checks.append(_check_no_task_broke(assessment))
            blamed += assessment.broken_tasks
        # Like a broken task, these are outweighed by a significant gain.
        if (unanswered := assessment.unanswered_tasks) and (
            assessment.decision is Decision.INCONCLUSIVE or self.fail_on is FailOn.BROKEN
        ):
            checks.append(GateCheck(GateRule.NO_UNANSWERED_TASK, False, len(unanswered)))
            blamed += unanswered
        if (most := self.max_drop) is not None and assessment.answered:
            checks.append(
                GateCheck(GateRule.MAX_DROP, assessment.possible_drop <= most, assessment.possible_drop, most)
            )
        checks += [_check_change(assessment, each) for each in change_limits(self.max_rise, self.max_fall)]
        return GateResult(tuple(dict.fromkeys(checks)), frozenset(blamed))

    def _can_be_compared(self, assessment: Assessment) -> Iterator[GateCheck]:
        sides = [side.report.provenance for side in (assessment.baseline, assessment.candidate)]
        yield from (checks := list(_answered_at_all(assessment.candidate)))
        if sides[0].planned_runs:
            yield GateCheck(GateRule.FINISHED, passed=False)
        if not (assessment.answered or checks):
            yield GateCheck(GateRule.SOME_PAIR_ANSWERED, passed=False)
        if answered := assessment.answered:
            share = answered.pairs / len(assessment.comparison.runs)
            if share < _LEAST_KNOWN_SHARE and assessment.decision is not Decision.REGRESSED:
                yield GateCheck(GateRule.MOST_PAIRS_ANSWERED, passed=False, known_share=share)
        # Runs that were enough for one duel's question are not enough for another.
        has_unseen_tasks = len(assessment.tasks) < len(sides[1].asked_digests)
        is_enough = assessment.ending and not (self.fail_on is FailOn.ANY and has_unseen_tasks)
        if any(side.skipped_runs for side in sides) and not (
            is_enough or assessment.decision is Decision.REGRESSED
        ):
            yield GateCheck(GateRule.RAN_IN_FULL, passed=False)


@returns_result(ErrorCode.INVALID_REPORT)
def check_suites_are_known(reports: Mapping[str, EvaluationReport]) -> None:
    """A gate must not trust equal ids unasked, because they can hide an edited prompt or answer."""
    for name, report in reports.items():
        if report.suite_digest is None:
            folder = "" if report.provenance.source else "use its results folder, or "
            raise Refusal(
                f"{name} has no suite digest, so an edited task would go unnoticed; "
                f"{folder}pass --ids-only (ids_only=True) to match tasks by id alone"
            )
