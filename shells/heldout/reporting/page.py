"""The HTML pages: each is one file that asks for nothing else."""

from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from heldout_core.rendering.attempts import ShownTask
from heldout_core.rendering.document import (
    date,
    dollars,
    duration,
    filled,
    percent,
    percent_between,
    plain,
    points,
    points_between,
)
from heldout_core.rendering.formats import Findings, document_of
from heldout_core.rendering.many import cost_chart
from heldout_core.rendering.tables import (
    deltas_table,
    error_codes_table,
    errors_table,
    is_spending,
    metrics_table,
    rates_table,
    tag_changes_table,
    tags_table,
    time_table,
    tries_table,
)
from heldout_core.statistics.assessment import Assessment
from heldout_core.statistics.gates import GateResult
from heldout_core.statistics.ranking import Ranking, Trend
from heldout_core.statistics.summary import Summary

_templates = Environment(
    loader=PackageLoader("heldout.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(
    plain=plain,
    percent=percent,
    points=points,
    percent_between=percent_between,
    points_between=points_between,
    duration=duration,
    dollars=dollars,
    date=date,
)


def _is_quality(metric: str) -> bool:
    return not is_spending(metric)


def _summary_context(summary: Summary) -> Mapping[str, object]:
    return {
        "summary": summary,
        "tries": tries_table(summary),
        "costs": filled(time_table(summary), metrics_table(summary, is_spending)),
        "quality": metrics_table(summary, _is_quality),
        "tags": tags_table(summary),
        "errors": errors_table(summary),
    }


def _assessment_context(assessment: Assessment) -> Mapping[str, object]:
    before, after = (
        {task.task_id: task for task in side.tasks} for side in (assessment.baseline, assessment.candidate)
    )
    changed_first = sorted(
        assessment.tasks, key=lambda task: (not task.score.difference, task.score.difference)
    )
    return {
        "assessment": assessment,
        "rates": rates_table(assessment),
        "costs": filled(deltas_table(assessment, is_spending)),
        "quality": deltas_table(assessment, _is_quality),
        "tags": tag_changes_table(assessment),
        "errors": error_codes_table(assessment),
        "marks": dict.fromkeys(assessment.broken_tasks, "broken")
        | dict.fromkeys(assessment.fixed_tasks, "fixed"),
        "rows": [(task, before[task.task_id], after[task.task_id]) for task in changed_first],
    }


def as_html(findings: Findings, gate: GateResult | None) -> str:
    if isinstance(findings, Summary):
        template, context = "summary.html", _summary_context(findings)
    elif isinstance(findings, Assessment):
        template, context = "assessment.html", _assessment_context(findings)
    elif isinstance(findings, Ranking):
        template, context = "ranking.html", {"ranking": findings, "costs": cost_chart(findings)}
    else:
        template, context = (
            ("trend.html" if isinstance(findings, Trend) else "page.html"),
            {"trend": findings},
        )
    return _templates.get_template(template).render(context, document=document_of(findings, gate), gate=gate)


def attempts_page(tasks: Sequence[ShownTask], names: Sequence[str], notes: Sequence[str]) -> str:
    return _templates.get_template("attempts.html").render(tasks=tasks, names=names, notes=notes)
