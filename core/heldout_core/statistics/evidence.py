"""The runs of two reports in pairs, and the counts that the tests of a change are made on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from heldout_core.messages import Verdict
from heldout_core.metrics import SCORE
from heldout_core.reports.records import EvaluationReport, RunRecord
from heldout_core.statistics.decision import Evidence, Tally, TaskScore
from heldout_core.statistics.intervals import evidence_units
from heldout_core.statistics.set_aside import (
    OUTAGE_SHARE,
    counted_errors,
    is_own_error,
    outage,
    tested_score,
)
from heldout_core.statistics.summary import Summary

_Verdicts = tuple[Verdict, Verdict]


class Pair(NamedTuple):
    before: RunRecord
    after: RunRecord
    verdicts: _Verdicts  # as the tests take them
    is_in_burst: bool  # the candidate's error is set aside, and is one of a burst

    @property
    def scores(self) -> tuple[float, float] | None:
        old, new = tested_score(self.before), tested_score(self.after)
        return None if old is None or new is None or Verdict.ERROR in self.verdicts else (old, new)


def pairs_by_task(
    baseline: EvaluationReport, candidate: EvaluationReport, unexplained: Sequence[RunRecord]
) -> dict[str, list[Pair]]:
    """The reports hold the same runs. Tasks come in the baseline's order.

    A burst of the provider's errors is no regression even if it is `unexplained`, though it fails the gate.
    """
    bursts = [*outage(candidate), *(run for run in unexplained if not is_own_error(run))]
    excused = {run.run_id: run for run in bursts[: int(OUTAGE_SHARE * len(candidate.runs))]}
    old_fails, new_fails = (
        counted_errors(baseline, outage(baseline)),
        counted_errors(candidate, excused.values()),
    )
    partners = {run.run_id: run for run in candidate.runs}
    by_task: dict[str, list[Pair]] = defaultdict(list)
    for before in baseline.runs:
        run_id, after = before.run_id, partners[before.run_id]
        verdicts = (
            Verdict.FAIL if run_id in old_fails else before.verdict,
            Verdict.FAIL if run_id in new_fails else after.verdict,
        )
        by_task[before.task_id].append(Pair(before, after, verdicts, run_id in excused))
    return by_task


@cache
def _counts_of_a_pair(verdicts: _Verdicts | None) -> TaskScore:
    return TaskScore.of([verdicts] if verdicts else [])


def _tally(by_task: Sequence[Sequence[_Verdicts | None]], units: Sequence[int]) -> Tally:
    """None holds the place of a pair that is left out, so that the rest keep their repetitions."""
    scores = [TaskScore.of(filter(None, own)) for own in by_task]
    if len(set(units)) == len(units):
        return Tally(scores, units)
    return Tally(scores, units, [list(map(_counts_of_a_pair, own)) for own in by_task])


def _scores_say_more(before: Summary, after: Summary) -> bool:
    """Than the verdicts do."""
    return bool(before.score and after.score) and any(
        run.public_metrics.get(SCORE) not in (None, run.verdict is Verdict.PASS)
        for run in chain(before.report.runs, after.report.runs)
    )


def _change_in_score(pair: Pair) -> float:
    old, new = pair.scores or (0, 0)
    return new - old


def evidence_of(by_task: Mapping[str, Sequence[Pair]], before: Summary, after: Summary) -> Evidence:
    made, tasks = after.report.provenance, by_task.values()
    units = evidence_units(list(by_task), (*before.report.provenance.groups, *made.groups))
    lasting = tally = _tally([[pair.verdicts for pair in own] for own in tasks], units)
    if any(pair.is_in_burst for pair in chain(*tasks)):
        lasting = _tally(
            [[None if pair.is_in_burst else pair.verdicts for pair in own] for own in tasks], units
        )
    changes = [list(map(_change_in_score, own)) for own in tasks] if _scores_say_more(before, after) else []
    return Evidence(tally, lasting, changes, made.in_rounds)
