"""Confirming a loss against a stored baseline, which may have been lucky, with fresh runs of that baseline."""

from heldout_core.metrics import total_cost
from heldout_core.reports.records import EvaluationReport
from heldout_core.statistics.assessment import Assessment
from heldout_core.statistics.decision import Decision
from heldout_core.statistics.gates import ComparisonGate, FailOn

_LEAST_BUDGET = 1e-9  # a budget must be above nothing


def needs_confirming(found: Assessment, gate: ComparisonGate) -> bool:
    """Whether the gate fails for something that a lucky stored baseline could have caused."""
    if found.decision is Decision.REGRESSED:
        return True
    return gate.fail_on is FailOn.BROKEN and bool(found.broken_tasks)


def budget_left(max_cost: float | None, candidate: EvaluationReport) -> float | None:
    """The confirming duel shares its budget with the one before, in which only the candidate ran."""
    if max_cost is None:
        return None
    spent = sum(total_cost(run.public_metrics) for run in candidate.runs)
    return max(max_cost - spent, _LEAST_BUDGET)
