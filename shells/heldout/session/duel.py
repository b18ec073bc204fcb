"""A duel: who takes part, and the second duel that confirms a loss against a stored baseline."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from heldout.agents.kept import KeptAgent
from heldout.candidates import Candidate
from heldout.results.folder import read_report
from heldout.session.lineup import Lineup, candidate_ids, checked_candidate
from heldout_core.digests import digest
from heldout_core.errors import checked_option, invalid_options, unwrap
from heldout_core.lifecycle.confirming import budget_left, needs_confirming
from heldout_core.lifecycle.settings import Settings, read_settings
from heldout_core.metrics import FrozenDict
from heldout_core.reports.records import EvaluationReport, Goal, Stopping, checked_report, runs_by_task
from heldout_core.reports.results_folder import SIDES
from heldout_core.reports.serialization import report_text
from heldout_core.statistics.assessment import Assessment
from heldout_core.statistics.gates import ComparisonGate, FailOn
from heldout_core.validation import values

_CONFIRMATION = "confirmation"


class DuelPlan(NamedTuple):
    lineup: Lineup
    settings: Settings
    thresholds: ComparisonGate
    confirm_with: object | None = None

    def confirmation(self, found: Assessment, candidate: EvaluationReport) -> "DuelPlan | None":
        """The duel to make next, if any. It reuses the candidate's runs, and makes the baseline's afresh."""
        out = self.settings.out
        if self.confirm_with is None or out is None or not needs_confirming(found, self.thresholds):
            return None
        candidates = [self.confirm_with, self.lineup.candidates[1]]
        stopping = self.lineup.stopping
        if stopping:
            stopping = evolve(stopping, candidate_ids=candidate_ids(candidates))
        settings = evolve(
            self.settings,
            out=str(Path(out, _CONFIRMATION)),
            reuse=out,
            max_cost=budget_left(self.settings.max_cost, candidate),
        )
        return DuelPlan(Lineup(candidates, SIDES, stopping, fresh=SIDES[:1]), settings, self.thresholds)


def _stored_report(baseline: object) -> EvaluationReport | None:
    if isinstance(baseline, str | PathLike):
        return read_report(baseline)
    if isinstance(baseline, EvaluationReport):
        return checked_option("baseline:", checked_report, baseline)
    return None


def _as_text(limits: Mapping[str, float | str]) -> Mapping[str, str]:
    return FrozenDict(
        {name: limit if isinstance(limit, str) else str(float(limit)) for name, limit in limits.items()}
    )


def _goal(thresholds: ComparisonGate, gate: bool) -> Goal:
    if thresholds.fail_on is FailOn.ANY:
        return Goal.EVERY_LOSS
    return Goal.REGRESSION if gate else Goal.CHANGE


def plan_duel(
    baseline: object,
    candidate: object,
    options: Mapping[str, object],
    thresholds: ComparisonGate,
    *,
    early_stop: bool,
    gate: bool,
    seed: int,
    confirm_with: object | None = None,
) -> DuelPlan:
    """A stored baseline sets the repetitions, unless the options do."""
    if stored := _stored_report(baseline):
        agent = KeptAgent({"agent's stored runs": digest([report_text(stored)])}, None)
        baseline = Candidate(stored.candidate_id, agent)
        options = {"repetitions": min(map(len, runs_by_task(stored.runs).values())), **options}
    stopping = Stopping(
        goal=_goal(thresholds, gate),
        seed=checked_option("seed:", values.integer, seed),
        max_drop=thresholds.max_drop,
        max_rise=_as_text(thresholds.max_rise),
        max_fall=_as_text(thresholds.max_fall),
        candidate_ids=candidate_ids([baseline, candidate]),
    )
    lineup = Lineup(
        [baseline, candidate],
        SIDES,
        stopping if early_stop else None,
        stored,
        fresh=SIDES[:1] if stored else (),
    )
    settings = unwrap(read_settings(options))
    if confirm_with is not None:
        checked_candidate(confirm_with)
        if not stored:
            raise invalid_options("confirm_with is for a baseline that is stored results; drop it")
        if settings.out is None:
            raise invalid_options("confirm_with reuses the candidate's runs from a results folder; pass out=")
    return DuelPlan(lineup, settings, thresholds, confirm_with)
