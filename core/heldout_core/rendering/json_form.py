"""JSON for programs: every figure, unrounded and unbounded. What is unavailable is null."""

import json
from collections.abc import Mapping
from typing import cast

from attrs import asdict, fields, has

from heldout_core.rendering.document import plain
from heldout_core.rendering.formats import Findings, document_of
from heldout_core.reports.comparison import Outcome
from heldout_core.statistics.assessment import Assessment
from heldout_core.statistics.gates import GateResult
from heldout_core.statistics.ranking import Ranking, Trend, TrendStep
from heldout_core.statistics.summary import Summary
from heldout_core.validation.converter import camel_case, unstructure

_FORMAT_VERSION = 1


def _camel(value: object) -> object:
    """For the small records, whose fields are all to be written."""
    if isinstance(value, tuple):
        return list(map(_camel, value))
    if not has(kind := type(value)):
        return value
    return {camel_case(each.name): _camel(getattr(value, each.name)) for each in fields(kind)}


def _summary(summary: Summary) -> Mapping[str, object]:
    provenance = summary.report.provenance
    return {
        "candidateId": summary.candidate_id,
        "passRate": asdict(summary.pass_rate),
        "totals": unstructure(summary.totals),
        "score": unstructure(summary.score),
        "byTag": {tag: _camel(each) for tag, each in summary.by_tag.items()},
        "repetitions": summary.repetitions,
        "passAtK": dict(summary.pass_at_k),
        "passHatK": dict(summary.pass_hat_k),
        "flakyTasks": summary.flaky_tasks,
        "errorsByCode": dict(summary.errors_by_code),
        "unreadableRuns": summary.unreadable_runs,
        "durationMs": asdict(summary.duration_ms),
        "metrics": unstructure(summary.metrics),
        "split": provenance.split,
        "retriedRuns": provenance.retried_runs,
        "work": unstructure(provenance.work),
        "date": provenance.date,
        "commit": provenance.commit,
        "labels": dict(provenance.labels),
        "allowedChanges": provenance.allowed_changes,
        "revealedTasks": provenance.revealed_tasks,
        "partial": provenance.planned_runs is not None,
        "stoppedEarly": provenance.skipped_runs > 0,
        "conditions": dict(provenance.conditions),
        "tasks": [
            {"taskId": task.task_id, "passed": task.passed, "failed": task.failed, "errors": task.errors}
            for task in summary.tasks
        ],
    }


def _assessment(assessment: Assessment) -> Mapping[str, object]:
    changed = tuple(run for run in assessment.comparison.runs if run.outcome is not Outcome.UNCHANGED)
    return {
        "decision": assessment.decision,
        "delta": asdict(assessment.delta),
        "pValue": assessment.p_value,
        "pValueError": assessment.p_value_error,
        "level": assessment.level,
        "possibleDrop": assessment.possible_drop,
        "brokenTasks": assessment.broken_tasks,
        "fixedTasks": assessment.fixed_tasks,
        "unansweredTasks": assessment.unanswered_tasks,
        "droppedOverall": assessment.dropped_overall,
        "dueToErrors": assessment.due_to_errors,
        "errorsRose": assessment.errors_rose,
        "answered": _camel(assessment.answered),
        "score": _camel(assessment.score),
        "byTag": {tag: _camel(each) for tag, each in assessment.by_tag.items()},
        "ending": assessment.ending,
        "ruledOutDrop": assessment.ruled_out_drop,
        "tooSmall": assessment.too_small,
        "plannedRounds": assessment.planned_rounds,
        "leftOut": assessment.candidate.report.provenance.left_out,
        "savedRuns": assessment.saved_runs,
        "totals": unstructure(assessment.comparison.public_metrics),
        "durationMs": asdict(assessment.duration_ms),
        "metrics": unstructure(assessment.metrics),
        "baseline": _summary(assessment.baseline),
        "candidate": _summary(assessment.candidate),
        "changedRuns": unstructure(changed),
    }


def _ranking(ranking: Ranking) -> Mapping[str, object]:
    standings = [
        {
            "name": each.name,
            "change": _camel(each.change),
            "tiedWith": each.tied_with,
            "isBestForItsCost": each.is_best_for_its_cost,
            **_summary(each.summary),
        }
        for each in ranking.standings
    ]
    return {
        "winner": ranking.winner,
        "isAhead": ranking.is_ahead,
        "isRace": ranking.is_race,
        "savedRuns": ranking.saved_runs,
        "groups": ranking.groups,
        "standings": standings,
    }


def _step(step: TrendStep) -> Mapping[str, object]:
    change = None
    if found := step.assessment:
        change = {
            "decision": found.decision,
            "delta": asdict(found.delta),
            "pValue": found.p_value,
            "brokenTasks": found.broken_tasks,
        }
    return {"name": step.name, "change": change, **_summary(step.summary)}


def _figures(findings: Findings) -> Mapping[str, object]:
    if isinstance(findings, Summary):
        return _summary(findings)
    if isinstance(findings, Assessment):
        return _assessment(findings)
    if isinstance(findings, Ranking):
        return _ranking(findings)
    if isinstance(findings, Trend):
        return {"steps": list(map(_step, findings.steps))}
    return cast(Mapping[str, object], _camel(findings))


def as_json(findings: Findings, gate: GateResult | None) -> str:
    document = document_of(findings, gate)
    data = {
        "answer": plain(document.answer),
        "formatVersion": _FORMAT_VERSION,
        "notes": [plain(note) for note in document.notes],
        "gate": gate and {"passed": gate.passed, "reason": document.gate},
        **_figures(findings),
    }
    return json.dumps(data, allow_nan=False) + "\n"
