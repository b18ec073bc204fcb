"""What two reports say about the change between them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from attrs import evolve, field, frozen

from heldout_core.display import Displayed
from heldout_core.errors import ErrorCode, returns_result
from heldout_core.metrics import FrozenDict
from heldout_core.reports.comparison import EvaluationComparison, RunComparison, pair_runs
from heldout_core.reports.records import EvaluationReport, count_only
from heldout_core.reports.shared_tasks import aligned, checked_reports
from heldout_core.statistics.amounts import MetricDelta, duration_delta, metric_deltas
from heldout_core.statistics.decision import (
    FALSE_ALARMS,
    NO_EVIDENCE,
    Decision,
    Evidence,
    Levels,
    Looks,
    PValue,
    Significance,
    Tally,
    TaskScore,
    added,
    answered_passes,
    can_regress,
    changed_tasks,
    decide,
    gain_tests,
    levels_for,
    passes,
)
from heldout_core.statistics.evidence import Pair, evidence_of, pairs_by_task
from heldout_core.statistics.intervals import Interval, agreeing, by_unit, delta_interval
from heldout_core.statistics.replay import replayed_duel
from heldout_core.statistics.set_aside import unexplained_bursts
from heldout_core.statistics.stopping import DuelRule, Ending, clear_lead, losses, p_value_of_a_lead
from heldout_core.statistics.summary import Summary, summary_of, tasks_by

_FEWEST_PAIRS_TO_STOP = 9  # no fair walk of fewer steps reaches a clear lead


@frozen
class TaskChange:
    """`score` counts the verdicts as they are. In `tested`, an agent's own error is a run that did not pass."""

    task_id: str
    score: TaskScore
    tested: TaskScore = field(repr=False)
    runs: tuple[RunComparison, ...] = field(repr=False)


@frozen(kw_only=True)
class Change:
    """The two sides' means over some pairs of runs, and what can be said of the difference."""

    decision: Decision
    baseline: float
    candidate: float
    delta: Interval
    p_value: float
    pairs: int


@frozen(kw_only=True)
class Assessment(Displayed):
    """Deltas are candidate minus baseline. An interval excludes 0 just when its change is significant."""

    decision: Decision
    delta: Interval
    # Of the change in pass rate. It allows for the other tests and looks, so it is significant below `level`.
    p_value: float
    # The most by which `p_value` can be off; 0 when it was counted exactly.
    p_value_error: float = field(repr=False)
    level: float = field(default=FALSE_ALARMS, repr=False)
    broken_tasks: tuple[str, ...] = field(repr=count_only)
    fixed_tasks: tuple[str, ...] = field(repr=count_only)
    # The baseline passed these, and all the candidate's runs of them lie in a burst of errors.
    unanswered_tasks: tuple[str, ...] = field(repr=False)
    # The pass rate fell significantly. A result can be `regressed` without that, for any of the next three.
    dropped_overall: bool = field(repr=False)
    # The pass rate in the pairs with no error that is set aside, if there are any.
    answered: Change | None = field(repr=False)
    score: Change | None = field(repr=False)  # a judge's score, in the pairs that have one
    errors_rose: bool = field(repr=False)  # those that are not the agent's own
    # When `regressed`, errors are at least half of the loss. When `inconclusive`, an apparent change depends on them.
    due_to_errors: bool = field(repr=False)
    # The largest drop in pass rate that the data allow, taking the baseline's errors that are set aside for passes.
    possible_drop: float = field(repr=False)
    # The baseline passed so few runs that losing them all would not be significant.
    too_small: bool = field(repr=False)
    # The next three are set for the two sides of a duel that could stop early.
    planned_rounds: int | None = field(repr=False)
    ending: Ending | None = field(repr=False)  # why it stopped, if that was early
    ruled_out_drop: float | None = field(repr=False)  # the margin of `max_drop`, if its rule ruled that out
    saved_runs: int = field(repr=False)
    by_tag: Mapping[str, Change] = field(repr=False)
    duration_ms: MetricDelta = field(repr=False)
    metrics: Mapping[str, MetricDelta] = field(repr=False)
    tasks: tuple[TaskChange, ...] = field(repr=False)
    baseline: Summary = field(repr=False)
    candidate: Summary = field(repr=False)
    comparison: EvaluationComparison = field(repr=False)


def _decided_by(
    rule: DuelRule, evidence: Evidence, allowed: Levels, in_full: Significance | None
) -> Significance:
    """A task is tested by itself only once all its runs are made, so running doubtful ones on adds no false alarm."""
    layout, clear = rule.layout, clear_lead(rule.layout.pairs)
    gain = rule.gain_at_ending if rule.ending is Ending.CLEAR_GAIN else 0
    answers, errors, score, gained = (p_value_of_a_lead(z, clear) for z in (*losses(rule.counts), gain))
    if in_full:
        return evolve(
            in_full,
            lost_answers=min(in_full.lost_answers, answers),
            more_errors=min(in_full.more_errors, errors),
            lower_score=min(in_full.lower_score, score),
        )
    broken = changed_tasks(evidence, -1, allowed.single_tasks / len(layout.units))
    return Significance(
        lost_answers=answers,
        more_errors=errors,
        lower_score=score,
        gain=gained if sum(each.difference for each in evidence.scores) > 0 else NO_EVIDENCE,
        broken=tuple(each for each in broken if evidence.scores[each].pairs == layout.rounds),
    )


def _change(
    tasks: Sequence[tuple[float, float, int]], units: Sequence[int], loss: PValue, gain: PValue
) -> Change | None:
    """Each task is the baseline's total, the candidate's, and its pairs."""
    before, after, pairs = (sum(column) for column in zip(*tasks, strict=True))
    if not pairs:
        return None
    p_value = gain if after > before else loss if after < before else NO_EVIDENCE
    direction = p_value.is_significant * (1 if after > before else -1)
    differences = by_unit(((new - old, count) for old, new, count in tasks), units)
    return Change(
        decision=(Decision.INCONCLUSIVE, Decision.IMPROVED, Decision.REGRESSED)[direction],
        baseline=before / pairs,
        candidate=after / pairs,
        delta=agreeing(delta_interval([each for each in differences if each[1]]), direction, pairs),
        p_value=p_value.value,
        pairs=int(pairs),
    )


def pass_rate_change(
    scores: Iterable[TaskScore], units: Sequence[int], loss: PValue, gain: PValue
) -> Change | None:
    return _change(
        [(each.baseline_passes, each.candidate_passes, each.pairs) for each in scores], units, loss, gain
    )


def _score_change(
    by_task: Iterable[Sequence[Pair]], evidence: Evidence, found: Significance
) -> Change | None:
    """Scores that only repeat the verdicts have the verdicts' tests."""
    scored = [[scores for pair in own if (scores := pair.scores)] for own in by_task]
    tasks = [(sum(old for old, _ in own), sum(new for _, new in own), len(own)) for own in scored]
    tests = (
        (found.lower_score, found.higher_score)
        if evidence.score_changes
        else (found.lost_answers, found.gain)
    )
    return _change(tasks, evidence.units, *tests)


def _by_tag(tally: Tally, positions: Mapping[str, Sequence[int]], level: float) -> Mapping[str, Change]:
    """The level is divided among the tags, so that looking at many does not find one by chance."""
    changes = {}
    for tag, tasks in positions.items():
        own, own_level = tally.of_tasks(tasks), level / len(positions)
        loss = PValue.of(own.test(answered_passes), -1, own_level)
        gain = max(gain_tests(own.scores, own.units, own_level))
        changes[tag] = pass_rate_change(own.scores, own.units, loss, gain)
    return FrozenDict({tag: change for tag, change in changes.items() if change})


def _due_to_errors(
    found: Significance, evidence: Evidence, as_run: Sequence[TaskScore], dropped: bool, level: float
) -> bool:
    """`as_run` counts every error, the agents' own too."""
    if found.decision is Decision.REGRESSED:
        blamed = as_run if dropped else [as_run[each] for each in found.broken]
        mostly = blamed and sum(2 * each.difference_from_errors - each.difference for each in blamed) <= 0
        return bool(mostly) or found.more_errors.is_significant
    is_outage = evidence.tally is not evidence.lasting and evidence.tally.test(passes).towards(-1) < level
    return found.decision is Decision.INCONCLUSIVE and (found.gain_needs_errors or is_outage)


def _saved_runs(side: EvaluationReport) -> int:
    made = side.provenance
    return (
        made.skipped_runs
        + len(side.runs) * made.is_stored_baseline
        - (made.work.spare_runs if made.work else 0)
    )


def saved_runs(sides: Iterable[EvaluationReport]) -> int:
    """How many of the planned runs were not paid for."""
    return sum(map(_saved_runs, sides))


def assessment_of(
    baseline: EvaluationReport, candidate: EvaluationReport, by: str | None = None
) -> Assessment:
    """Assess reports that are known to be valid, and to hold the same runs."""
    before, after, comparison = summary_of(baseline), summary_of(candidate), pair_runs(baseline, candidate)
    by_id = {run.run_id: run for run in candidate.runs}
    partners = [by_id[run.run_id] for run in baseline.runs]
    rows: dict[str, list[RunComparison]] = defaultdict(list)
    for row in comparison.runs:
        rows[row.task_id].append(row)
    unexplained = unexplained_bursts(baseline, candidate)
    by_task = pairs_by_task(baseline, candidate, unexplained)
    ids, evidence = list(by_task), evidence_of(by_task, before, after)
    as_run = scores = evidence.scores
    units = evidence.units
    if before.totals.error_runs or after.totals.error_runs:
        as_run = [
            TaskScore.of((row.baseline_verdict, row.candidate_verdict) for row in rows[task]) for task in ids
        ]

    rule = replayed_duel([baseline, candidate])
    is_early = bool(baseline.provenance.skipped_runs or candidate.provenance.skipped_runs)
    if rule:
        looks = Looks.LAST_OF_A_DUEL if rule.layout.pairs >= _FEWEST_PAIRS_TO_STOP else Looks.ONE
        allowed = levels_for(evidence, looks, (len(rule.layout.units), rule.layout.rounds))
        found = _decided_by(rule, evidence, allowed, None if is_early else decide(evidence, allowed))
    else:
        allowed = levels_for(evidence, Looks.AFTER_AN_EARLY_STOP if is_early else Looks.ONE)
        found = decide(evidence, allowed)

    total = added(scores)
    loss = min(found.lost_answers, found.lost_passes)
    overall = pass_rate_change(scores, units, loss, found.gain)
    assert overall  # a report has at least one run
    answered = pass_rate_change((each.answered for each in scores), units, found.lost_answers, found.gain)
    cautious = delta_interval(
        by_unit(((each.difference - each.baseline_errors, each.pairs) for each in scores), units)
    )
    delta, dropped = overall.delta, overall.decision is Decision.REGRESSED
    possible_drop = max(0.0, -delta.low, -cautious.low * bool(total.baseline_errors))
    margin = rule.layout.stopping.max_drop if rule and rule.has_ruled_out_drop else None
    if margin is not None:
        possible_drop = min(possible_drop, max(margin, -cautious.value))
        delta = evolve(delta, low=max(delta.low, -possible_drop))
    tags = tasks_by(by, ids, candidate.provenance, baseline.provenance)
    unit_of, in_bursts = dict(zip(ids, units, strict=True)), {run.task_id for run in unexplained}
    return Assessment(
        decision=found.decision,
        delta=delta,
        p_value=overall.p_value,
        p_value_error=(found.gain if total.difference > 0 else loss).error,
        broken_tasks=tuple(ids[each] for each in found.broken),
        fixed_tasks=tuple(ids[each] for each in found.fixed),
        unanswered_tasks=tuple(
            task
            for task, score in zip(ids, scores, strict=True)
            if task in in_bursts and score.baseline_passes
        ),
        dropped_overall=dropped,
        answered=answered,
        score=_score_change(by_task.values(), evidence, found) if before.score and after.score else None,
        errors_rose=found.more_errors.is_significant,
        due_to_errors=_due_to_errors(found, evidence, as_run, dropped, allowed.answers),
        possible_drop=possible_drop,
        too_small=found.decision is Decision.INCONCLUSIVE and not can_regress(evidence.tally, allowed),
        planned_rounds=rule and rule.layout.rounds,
        ending=rule.ending if rule and is_early else None,
        ruled_out_drop=margin,
        saved_runs=saved_runs([baseline, candidate]),
        by_tag=_by_tag(
            evidence.tally,
            tags,
            levels_for(evidence, Looks.AFTER_AN_EARLY_STOP).gain if is_early else allowed.gain,
        ),
        duration_ms=duration_delta(baseline.runs, partners, unit_of),
        metrics=metric_deltas(baseline.runs, partners, unit_of, before.metrics, after.metrics),
        tasks=tuple(
            TaskChange(task, score, tested, tuple(rows[task]))
            for task, score, tested in zip(ids, as_run, scores, strict=True)
        ),
        baseline=before,
        candidate=after,
        comparison=comparison,
    )


@returns_result(ErrorCode.INVALID_REPORT)
def assess(
    baseline: EvaluationReport,
    candidate: EvaluationReport,
    *,
    shared_tasks: bool = False,
    allow_changed: bool = False,
    by: str | None = None,
) -> Assessment:
    """Whether the candidate is better or worse than the baseline by more than noise."""
    sides = aligned(
        checked_reports({"baseline": baseline, "candidate": candidate}), shared_tasks, allow_changed
    )
    return assessment_of(sides["baseline"], sides["candidate"], by)


@frozen
class Duel:
    """Two ordinary reports of the runs that were needed, and what they say."""

    baseline: EvaluationReport
    candidate: EvaluationReport
    assessment: Assessment

    @property
    def decision(self) -> Decision:
        return self.assessment.decision

    @property
    def saved_runs(self) -> int:
        return self.assessment.saved_runs

    def __str__(self) -> str:
        return str(self.assessment)
