"""Pairing two reports run by run."""

from collections import Counter
from collections.abc import Mapping
from enum import StrEnum
from typing import ClassVar

from attrs import evolve, field, frozen

from heldout_core.display import Displayed
from heldout_core.errors import ErrorCode, Refusal, prefixed, returns_result
from heldout_core.messages import Verdict
from heldout_core.metrics import FrozenDict
from heldout_core.reports.fingerprints import at_most_a_few, differing, parts_of
from heldout_core.reports.records import EvaluationReport, Provenance, checked_report, count_only
from heldout_core.validation.converter import KeyStyle

USERS_JUDGE = "own"  # stands for the digest of a judge that is the user's own code, and is known by its parts
_USERS_JUDGE_IN_FORMAT_2 = "source-"  # starts its digest
_OR_SHARED = "or compare the tasks that are unchanged with --shared-tasks"
_RANK = {Verdict.ERROR: 0, Verdict.FAIL: 1, Verdict.PASS: 2}


class Outcome(StrEnum):
    IMPROVED = "improved"
    REGRESSED = "regressed"
    UNCHANGED = "unchanged"


@frozen
class RunComparison:
    key_style: ClassVar[KeyStyle] = KeyStyle.CLOSED_JSON

    task_id: str
    run_id: str
    baseline_verdict: Verdict
    candidate_verdict: Verdict
    outcome: Outcome


@frozen
class ComparisonMetrics:
    """Deltas are candidate minus baseline."""

    key_style: ClassVar[KeyStyle] = KeyStyle.CLOSED_JSON

    pass_rate_delta: float
    fail_rate_delta: float
    error_rate_delta: float
    improved_runs: int
    regressed_runs: int
    unchanged_runs: int


@frozen
class EvaluationComparison(Displayed):
    key_style: ClassVar[KeyStyle] = KeyStyle.CLOSED_JSON

    baseline_candidate_id: str
    candidate_candidate_id: str
    runs: tuple[RunComparison, ...] = field(repr=count_only)
    public_metrics: ComparisonMetrics


def _known_to_differ(one: str | None, other: str | None) -> bool:
    return one is not None and other is not None and one != other


def grading_changes(one: Provenance, other: Provenance) -> list[str]:
    """What differs in the judges and the checks. Results of another tool, or a lone report, do not say."""
    if one.judge_digest is None or other.judge_digest is None:
        return []
    if one.judge_digest == other.judge_digest:
        before, after = (parts_of(each.grading_parts, "judge", "check") for each in (one, other))
        return differing(before, after)
    # Formats 1 and 2 knew a judge of the user's by different digests, so across the two nothing can be told.
    in_format_2 = {
        each.judge_digest.startswith(_USERS_JUDGE_IN_FORMAT_2) for each in (one, other) if each.judge_digest
    }
    return [] if len(in_format_2) > 1 and not (one.asked_digests and other.asked_digests) else ["judge"]


def setup_changes(one: Provenance, other: Provenance) -> list[str]:
    return differing(parts_of(one.grading_parts, "setup"), parts_of(other.grading_parts, "setup"))


def judges_differ(one: Provenance, other: Provenance) -> bool:
    return bool(grading_changes(one, other))


def _how_judges_differ(one: Provenance, other: Provenance) -> str:
    digests = {one.judge_digest, other.judge_digest}
    if USERS_JUDGE in digests and any(str(each).startswith(_USERS_JUDGE_IN_FORMAT_2) for each in digests):
        return " (or may have been: an earlier release recorded too little of the judge)"
    changed = grading_changes(one, other)
    return "" if changed == ["judge"] else f" (these changed: {', '.join(at_most_a_few(changed))})"


def changed_images(one: Mapping[str, str], other: Mapping[str, str]) -> list[str]:
    return [name for name, own in one.items() if _known_to_differ(own, other.get(name))]


def check_same_surroundings(one: Provenance, other: Provenance) -> None:
    """The agents must have started from the same setups, in the same images."""
    if changed := setup_changes(one, other):
        raise Refusal(
            f"the tasks were set up differently (these changed: {', '.join(at_most_a_few(changed))}); "
            "evaluate both with the same, or add --allow-changed if the difference cannot matter"
        )
    if changed := changed_images(one.images, other.images):
        raise Refusal(
            f"the runs were made in different builds of {len(changed):,} of their images, such as {changed[0]}; "
            "evaluate both in the same, or add --allow-changed if the difference cannot matter"
        )


def check_comparable(baseline: EvaluationReport, candidate: EvaluationReport) -> None:
    """Two valid reports must hold the same runs of the same suite."""
    before, after = ({run.run_id: run.task_id for run in side.runs} for side in (baseline, candidate))
    if before != after:
        run_id, task_id = min(before.items() ^ after.items())
        if baseline.provenance.skipped_runs or candidate.provenance.skipped_runs:
            raise Refusal(f"a side stopped early, so it lacks runs; evaluate it in full, {_OR_SHARED}")
        side = "baseline" if before.get(run_id) == task_id else "candidate"
        raise Refusal(
            f"the reports hold different runs ({len(before):,} and {len(after):,}; only the {side} has "
            f"{run_id} of task {task_id}); evaluate both on the same tasks with the same repetitions, {_OR_SHARED}"
        )
    if _known_to_differ(baseline.suite_digest, candidate.suite_digest):
        raise Refusal(
            f"the suite digests differ, so a task was edited in between; evaluate both on the same suite, {_OR_SHARED}"
        )
    if judges_differ(baseline.provenance, candidate.provenance):
        raise Refusal(
            "the reports were judged by different judges"
            f"{_how_judges_differ(baseline.provenance, candidate.provenance)}; evaluate both with the same judge, "
            "grade one again with heldout regrade, or add --allow-changed if the difference cannot matter"
        )
    check_same_surroundings(baseline.provenance, candidate.provenance)
    if _known_to_differ(baseline.provenance.metadata_digest, candidate.provenance.metadata_digest):
        raise Refusal(
            "the judge was given different metadata, so a task was edited in between; "
            f"evaluate both on the same suite, {_OR_SHARED}"
        )


def outcome_of(before: Verdict, after: Verdict) -> Outcome:
    if before is after:
        return Outcome.UNCHANGED
    return Outcome.IMPROVED if _RANK[after] > _RANK[before] else Outcome.REGRESSED


def pair_runs(baseline: EvaluationReport, candidate: EvaluationReport) -> EvaluationComparison:
    """Compare reports that `check_comparable` has accepted."""
    verdicts = {run.run_id: run.verdict for run in candidate.runs}
    rows = tuple(
        RunComparison(run.task_id, run.run_id, run.verdict, verdict, outcome_of(run.verdict, verdict))
        for run in baseline.runs
        for verdict in [verdicts[run.run_id]]
    )
    outcomes = Counter(row.outcome for row in rows)
    before, after = baseline.public_metrics, candidate.public_metrics
    totals = ComparisonMetrics(
        after.pass_rate - before.pass_rate,
        after.fail_rate - before.fail_rate,
        after.error_rate - before.error_rate,
        outcomes[Outcome.IMPROVED],
        outcomes[Outcome.REGRESSED],
        outcomes[Outcome.UNCHANGED],
    )
    return EvaluationComparison(baseline.candidate_id, candidate.candidate_id, rows, totals)


@returns_result(ErrorCode.INVALID_REPORT)
def compare_evaluations(baseline: EvaluationReport, candidate: EvaluationReport) -> EvaluationComparison:
    """Pair two reports of the same suite run by run. To tell a change from noise, use `assess`."""
    baseline, candidate = (
        prefixed("baseline:", checked_report, baseline),
        prefixed("candidate:", checked_report, candidate),
    )
    check_comparable(baseline, candidate)
    return pair_runs(baseline, candidate)


def overridable_changes(one: Provenance, other: Provenance) -> tuple[str, ...]:
    found = {
        "judge": judges_differ(one, other),
        "setups": setup_changes(one, other),
        "images": changed_images(one.images, other.images),
    }
    return tuple(name for name, has_changed in found.items() if has_changed)


def whatever_changed(report: EvaluationReport, other: EvaluationReport) -> EvaluationReport:
    """The same report, which now compares with the other although their judges or images differ, and says so."""
    own = report.provenance
    if not (changed := overridable_changes(other.provenance, own)):
        return report
    allowed = (*own.allowed_changes, *changed)
    unknown = evolve(own, judge_digest=None, grading_parts=FrozenDict(), images=FrozenDict())
    return evolve(report, provenance=evolve(unknown, allowed_changes=allowed))
