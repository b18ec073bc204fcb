"""How a stored duel or race ended, found by leading its rule through its runs again."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TypeVar

from attrs import evolve

from heldout_core.messages import RunError
from heldout_core.reports.records import EvaluationReport, Goal, RunRecord, runs_by_task
from heldout_core.statistics.intervals import NORMAL, evidence_units
from heldout_core.statistics.leads import DuelCounts, Layout
from heldout_core.statistics.stopping import (
    DuelRule,
    Ending,
    RaceRule,
    clear_lead,
    duel_rule,
    lead_to_go_on_in_a_race,
    losses,
    race_rule,
    rules_out_drop,
    shuffled_positions,
)

_Rule = TypeVar("_Rule", DuelRule, RaceRule)
_Turn = tuple[int, dict[int, RunRecord]]  # a task's position, and a run of it by each side that made one
# Releases that graded by these rules or earlier ones set every error aside, and their duels gave up as races do.
_EARLIER_GRADING_RULES = 2
_EARLIER_LEAST_SHARE = 0.1


def _layout(reports: Sequence[EvaluationReport]) -> Layout | None:
    """None unless the reports are all the sides of one duel or race, each in its own place."""
    first = reports[0].provenance
    stopping, rounds, task_ids = first.stopping, first.planned_rounds, list(first.asked_digests)
    if not (stopping and rounds and task_ids):
        return None
    sides = [
        (each.provenance.stopping, each.provenance.planned_rounds, each.provenance.side) for each in reports
    ]
    if sides != [(stopping, rounds, side) for side in range(len(stopping.candidate_ids))]:
        return None
    return Layout(stopping, evidence_units(task_ids, first.groups), rounds)


def _turns(reports: Sequence[EvaluationReport], layout: Layout) -> Iterator[_Turn]:
    """Every planned turn, in order."""
    task_ids = list(reports[0].provenance.asked_digests)
    sides = [runs_by_task(each.runs) for each in reports]
    for earlier, position in product(
        range(layout.rounds), shuffled_positions(task_ids, layout.stopping.seed)
    ):
        runs = [each.get(task_ids[position], ()) for each in sides]
        yield position, {side: own[earlier] for side, own in enumerate(runs) if earlier < len(own)}


def _replayed(start: _Rule, reports: Sequence[EvaluationReport]) -> _Rule | None:
    """None unless the rule wants just the runs that the reports hold."""
    rule, left = start, sum(len(each.runs) for each in reports)
    for position, runs in _turns(reports, rule.layout):
        if rule.is_over:
            break
        wanted = [side for side in range(len(reports)) if rule.wants(side, position)]
        if any(side not in runs for side in wanted):
            return None
        if wanted:
            rule, left = rule.after(position, {side: runs[side] for side in wanted}), left - len(wanted)
    if isinstance(rule, DuelRule) and rule.needs_every_run:
        # Only the last test decides then, so nothing that the rule has seen counts.
        return None if any(each.provenance.skipped_runs for each in reports) else start
    return None if left else rule


def _is_of_an_earlier_release(reports: Sequence[EvaluationReport]) -> bool:
    return all(each.provenance.grading_rules <= _EARLIER_GRADING_RULES for each in reports)


def _with_errors_set_aside(report: EvaluationReport) -> EvaluationReport:
    runs = (evolve(run, error_code=RunError.MODEL_FAILED) if run.error_code else run for run in report.runs)
    return evolve(report, runs=tuple(runs))


def _counts_so_far(reports: Sequence[EvaluationReport], layout: Layout) -> Iterator[DuelCounts]:
    counts = DuelCounts.of(layout)
    yield counts
    for position, runs in _turns(reports, layout):
        if len(runs) == len(reports):
            counts = counts.after(position, runs[0], runs[1])
            yield counts


def _earlier_duel(reports: Sequence[EvaluationReport], layout: Layout) -> DuelRule | None:
    """A duel of an earlier release keeps its ending, unless counting its crashes tells another story."""
    last = deque(_counts_so_far(reports, layout), maxlen=1).pop()
    clear, stopping = clear_lead(layout.pairs), layout.stopping
    if max(losses(last)) >= clear:
        return DuelRule(last, Ending.CLEAR_LOSS)
    gain, has_ruled_out_drop, could_give_up = 0.0, False, False
    for as_then in _counts_so_far(list(map(_with_errors_set_aside, reports)), layout):
        share, loss = as_then.answered_pairs / layout.pairs, -as_then.answers.pairs.z
        gain = max(gain, as_then.match.gain())
        has_ruled_out_drop |= rules_out_drop(as_then)
        could_give_up |= share >= _EARLIER_LEAST_SHARE and loss < lead_to_go_on_in_a_race(share)
    if -as_then.answers.z >= clear and -last.answers.z >= NORMAL:
        return DuelRule(as_then, Ending.CLEAR_LOSS)
    if max(loss, -last.answers.pairs.z) >= clear or any(len(each.runs) != last.pairs for each in reports):
        return None
    if gain >= clear:
        return DuelRule(last, Ending.CLEAR_GAIN, has_ruled_out_drop, gain)
    if has_ruled_out_drop:
        return DuelRule(last, Ending.DROP_RULED_OUT, has_ruled_out_drop)
    if not could_give_up or stopping.max_drop is not None or stopping.goal is Goal.EVERY_LOSS:
        return None
    is_gate = stopping.goal is Goal.REGRESSION
    return DuelRule(last, Ending.NO_REGRESSION_EXPECTED if is_gate else Ending.NO_CHANGE_EXPECTED)


def replayed_duel(reports: Sequence[EvaluationReport]) -> DuelRule | None:
    """The rule as it stood when the duel of these reports ended.

    None if they are not the sides of one, or if their runs no longer lead it to an end, as after a regrade.
    """
    layout = _layout(reports)
    if layout is None or layout.stopping.goal is Goal.WINNER:
        return None
    rule = _replayed(duel_rule(layout), reports)
    if rule is None and _is_of_an_earlier_release(reports):
        return _earlier_duel(reports, layout)
    return rule


def replayed_race(reports: Sequence[EvaluationReport]) -> RaceRule | None:
    """The same for a race."""
    layout = _layout(reports)
    if layout is None or layout.stopping.goal is not Goal.WINNER:
        return None
    rule = _replayed(race_rule(layout), reports)
    if rule is None and _is_of_an_earlier_release(reports):
        return _replayed(race_rule(layout), list(map(_with_errors_set_aside, reports)))
    return rule
