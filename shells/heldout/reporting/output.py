"""Findings as the text of a file in some format, and where `--output` may write it."""

from os.path import realpath
from pathlib import Path
from typing import Literal

from heldout.storage.files import storing, write_atomically
from heldout.storage.memos import note_written_report
from heldout_core.errors import ErrorCode, invalid_options, unwrap
from heldout_core.rendering.formats import Findings, Format, as_markdown, as_text, document_of
from heldout_core.rendering.json_form import as_json
from heldout_core.rendering.junit import as_junit
from heldout_core.reports.records import EvaluationReport
from heldout_core.reports.results_folder import JOURNAL, MANIFEST, REPORT, RESULT_FILES, SIDES
from heldout_core.statistics.assessment import Assessment
from heldout_core.statistics.gates import ComparisonGate, GateResult, RunGate
from heldout_core.statistics.planning import Planning
from heldout_core.statistics.ranking import Ranking, Trend
from heldout_core.statistics.summary import Summary
from heldout_core.validation.converter import read_options

NO_JUNIT = "junit is for a gate, which only one result or two have; choose another format"


def _reports(findings: Findings) -> dict[str, EvaluationReport]:
    if isinstance(findings, Summary):
        return {findings.candidate_id: findings.report}
    if isinstance(findings, Assessment):
        return dict(zip(SIDES, (findings.baseline.report, findings.candidate.report), strict=True))
    if isinstance(findings, Planning):
        raise invalid_options("a plan has no runs to list; use the json format")
    return {
        each.name: each.summary.report
        for each in (findings.steps if isinstance(findings, Trend) else findings.standings)
    }


def rendered(findings: Findings, format: Format, gate: GateResult | None) -> str:
    match format:
        case Format.TEXT:
            return as_text(document_of(findings, gate))
        case Format.MARKDOWN:
            return as_markdown(document_of(findings, gate))
        case Format.JSON:
            return as_json(findings, gate)
        case Format.JUNIT:
            if isinstance(findings, Summary):
                return as_junit(findings, gate or RunGate().check(findings))
            if isinstance(findings, Assessment):
                return as_junit(findings, gate or ComparisonGate().check(findings))
            raise invalid_options(NO_JUNIT)
        case Format.CSV:
            from heldout_core.rendering.csv_form import as_csv  # noqa: PLC0415 - heavy

            return as_csv(_reports(findings))
        case Format.HTML:
            from heldout.reporting.page import as_html  # noqa: PLC0415 - Jinja2 is heavy

            return as_html(findings, gate)


def render(
    findings: Summary | Assessment | Ranking | Trend | Planning,
    format: Literal["text", "json", "markdown", "junit", "html", "csv"] = "text",
    gate: GateResult | None = None,
) -> str:
    """What `summarize`, `assess`, `rank`, `trend` or `plan` found, as the whole text of a file.

    With a `gate`, it says why that passed or failed.
    """
    if not isinstance(findings, Findings):
        raise invalid_options(
            "only a Summary, Assessment, Ranking, Trend or Planning can be rendered; "
            "pass heldout.summarize(report) or heldout.assess(baseline, candidate)"
        )
    return rendered(findings, unwrap(read_options(format, Format), "format"), gate)


def _holds_results(folder: Path) -> bool:
    return (folder / JOURNAL).exists() or all((folder / name).exists() for name in (REPORT, MANIFEST))


def check_output(output: Path | None, *results: Path) -> None:
    """Results cost money, so output never replaces them. `results` are those in use, even if not yet written."""
    if output is None:
        return
    target, in_use = Path(realpath(output)), {Path(realpath(each)) for each in results}
    with storing(output, ErrorCode.INVALID_OPTIONS):
        if output.exists() and not output.is_file():
            raise invalid_options(
                f"--output {output} is not a plain file; name one, or leave it out to print"
            )
        if target in in_use or (
            target.name in RESULT_FILES and (target.parent in in_use or _holds_results(target.parent))
        ):
            raise invalid_options(f"--output {output} would overwrite results; choose another name")


def write_output(output: Path, text: str, mode: int = 0o666) -> None:
    check_output(output)
    target = Path(realpath(output))
    with storing(output, ErrorCode.INVALID_OPTIONS):
        target.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(target, text, mode)
    note_written_report(str(target))
