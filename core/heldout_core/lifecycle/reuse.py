"""What an evaluation takes over from other results: verdicts that still hold, and attempts to grade again.

A run is taken over only as the same repetition of a task that asks the same, so one attempt never counts twice.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from attrs import evolve, field, frozen

from heldout_core.display import counted
from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.schedule import RunOrder, outage_runs
from heldout_core.messages import Verdict
from heldout_core.metrics import total_cost
from heldout_core.reports.comparison import (
    RunComparison,
    check_same_surroundings,
    judges_differ,
    outcome_of,
    overridable_changes,
    setup_changes,
)
from heldout_core.reports.fingerprints import at_most_a_few
from heldout_core.reports.records import (
    EvaluationReport,
    Provenance,
    RunRecord,
    count_only,
    run_id_of,
    runs_by_task,
)
from heldout_core.reports.results_folder import Manifest
from heldout_core.reports.resuming import Changes, allowing
from heldout_core.reports.shared_tasks import task_digests
from heldout_core.suites.identity import asked_digest, same_tasks
from heldout_core.suites.task import Task

_OF_THE_AGENTS_RUNS = (
    "commit",
    "planned_rounds",
    "stopping",
    "side",
    "in_rounds",
    "conditions",
    "agent_images",
)


class Reused(NamedTuple):
    """Without a `record`, the attempt is to be graded again."""

    old_run_id: str
    run_id: str
    record: RunRecord | None
    attempt: Attempt | None

    @property
    def cost(self) -> float:
        if self.record:
            return total_cost(self.record.public_metrics)
        return total_cost(self.attempt.public_metrics) if self.attempt else 0


class OtherResults(NamedTuple):
    manifest: Manifest
    tries: Sequence[RunRecord]
    attempts: Mapping[str, Attempt]
    is_finished: bool


def _digests(other: Manifest, wanted: Manifest) -> Provenance:
    if other.provenance.asked_digests:
        return other.provenance
    if other.suite_digest != wanted.suite_digest:
        raise Refusal(
            "is in format 1, which has no digest for each task, and its suite differs; leave out --reuse"
        )
    return wanted.provenance


def _reused(
    other: OtherResults, wanted: Manifest, order: RunOrder, same_judge: bool, judge_reads_files: bool
) -> Iterator[Reused]:
    before, after = _digests(other.manifest, wanted), wanted.provenance
    positions = {task_id: position for position, task_id in enumerate(before.asked_digests)}
    same, repetitions = (
        same_tasks(before.asked_digests, after.asked_digests),
        other.manifest.settings.repetitions,
    )
    outage = set() if other.is_finished else outage_runs(other.tries, len(positions))
    records = {run.run_id: run for run in other.tries}
    for position, task in enumerate(order.tasks):
        if (old := same.get(task.id)) is None:
            continue
        holds = same_judge and before.graded_digests.get(old) == after.graded_digests[task.id]
        for earlier in range(min(repetitions, order.only[position] if order.only else order.repetitions)):
            old_id = run_id_of(positions[old], earlier, repetitions)
            run_id = run_id_of(position, earlier, order.repetitions)
            record, attempt = records.get(old_id), other.attempts.get(old_id)
            is_error = record is not None and record.verdict is Verdict.ERROR
            # An error stands whatever the grading is, unless a later try has answered or it was part of an outage.
            stands = (attempt is None and old_id not in outage) if is_error else holds
            if record and stands:
                renamed = evolve(record, task_id=task.id, run_id=run_id, candidate_id=wanted.candidate_id)
                yield Reused(old_id, run_id, renamed, attempt)
            elif attempt and attempt.can_be_graded(task, judge_reads_files):
                yield Reused(old_id, run_id, None, attempt)


@returns_result(ErrorCode.INVALID_OPTIONS)
def reused_runs(
    other: OtherResults, wanted: Manifest, order: RunOrder, *, same_judge: bool, judge_reads_files: bool
) -> list[Reused]:
    return list(_reused(other, wanted, order, same_judge, judge_reads_files))


def _asked_before(stored: Provenance, tasks: Sequence[Task]) -> dict[str, str]:
    """For each task that the stored results asked in the same words, its id there."""
    return same_tasks(stored.asked_digests, {task.id: asked_digest(task) for task in tasks})


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_same_setups(stored: Provenance, wanted: Provenance) -> None:
    """An attempt is what an agent changed in its workspace, so it means nothing in one that was set up otherwise."""
    if changed := setup_changes(stored, wanted):
        raise Refusal(
            f"cannot be graded again, because these changed: {', '.join(at_most_a_few(changed))}; "
            "undo that, or run the agent again. If that cannot matter, add --allow-changed"
        )


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_can_be_regraded(other: OtherResults, order: RunOrder) -> None:
    wanted = set(_asked_before(other.manifest.provenance, order.tasks).values())
    attempts = ((run.task_id, other.attempts.get(run.run_id)) for run in other.tries if run.task_id in wanted)
    if causes := {
        task_id: attempt.why_not_kept for task_id, attempt in attempts if attempt and attempt.why_not_kept
    }:
        remedy = "leave it out with --task, or make its runs again with heldout run --reuse"
        raise Refusal(
            *(
                f"task {task_id} cannot be graded again, since the agent {why}; {remedy}"
                for task_id, why in causes.items()
            )
        )


@returns_result(ErrorCode.INVALID_OPTIONS)
def stored_baseline_runs(
    stored: EvaluationReport, wanted: EvaluationReport, order: RunOrder, allow_changed: bool
) -> list[Reused]:
    """A stored report's runs as the baseline's in a duel. `wanted` has no runs yet, only the duel's digests."""
    made, in_full = stored.provenance, "make it in full with heldout run"
    if stored.suite_digest is None:
        raise Refusal(
            "the stored baseline has no suite digest, so an edited task would go unnoticed; use a results folder"
        )
    if made.skipped_runs or made.planned_runs:
        raise Refusal(f"the stored baseline is not a whole evaluation; {in_full}")
    if judges_differ(made, wanted.provenance) and not allow_changed:
        raise Refusal(
            "the stored baseline had another judge; grade it again with heldout regrade, or add --allow-changed"
        )
    if not allow_changed:
        check_same_surroundings(made, wanted.provenance)
    own = runs_by_task(stored.runs)
    before, after = task_digests(stored, wanted, graded=True)
    same = same_tasks(before, after) if made.asked_digests else {task: task for task in own}
    if missing := [task.id for task in order.tasks if same.get(task.id) not in own]:
        raise Refusal(
            f"the stored baseline lacks {len(missing):,} of these tasks as they are now, such as {missing[0]}; "
            "bring it up to date with heldout run --reuse, or leave them out with --task"
        )
    if (rounds := min(len(own[same[task.id]]) for task in order.tasks)) < order.repetitions:
        raise Refusal(
            f"the stored baseline has only {counted(rounds, 'run')} of a task; lower --repetitions, or {in_full}"
        )
    return [
        Reused(run.run_id, run_id, evolve(run, task_id=task.id, run_id=run_id), None)
        for position, task in enumerate(order.tasks)
        for earlier, run in enumerate(own[same[task.id]][: order.repetitions])
        for run_id in [run_id_of(position, earlier, order.repetitions)]
    ]


def as_stored_baseline(stored: Provenance, wanted: Provenance) -> Provenance:
    """The duel's own provenance, with the facts about the runs that it takes as they are."""
    facts = {
        name: getattr(stored, name)
        for name in ("commit", "labels", "conditions", "grading_rules", "retried_runs")
    }
    allowed = (*stored.allowed_changes, *overridable_changes(stored, wanted))
    return evolve(wanted, is_stored_baseline=True, allowed_changes=allowed, **facts)


def with_reused(
    other: Manifest, wanted: Manifest, runs: Sequence[Reused], found: Changes, regrade: bool
) -> Manifest:
    """The manifest of an evaluation that takes these runs over, with what still holds for them."""
    before, after = other.provenance, wanted.provenance
    if any(run.record and run.record.verdict is not Verdict.ERROR for run in runs):
        after = evolve(after, grading_rules=before.grading_rules)
    if regrade:
        labels = {**before.labels, **after.labels}
        after = evolve(after, labels=labels, **{name: getattr(before, name) for name in _OF_THE_AGENTS_RUNS})
    manifest = evolve(wanted, provenance=after, reused_cost=sum(run.cost for run in runs))
    return allowing(manifest, before.allowed_changes, () if regrade else found.agent + found.conditions)


@returns_result(ErrorCode.INVALID_OPTIONS)
def tasks_to_regrade(report: EvaluationReport, tasks: Sequence[Task]) -> list[Task]:
    """Those of the suite that the agent was asked, as they are now."""
    if not report.provenance.asked_digests:
        raise Refusal("is in format 1 or has no manifest, so none of its attempts were kept; run it again")
    same = _asked_before(report.provenance, tasks)
    if not same:
        raise Refusal(
            "holds no task that this suite asks in the same words; name the suite that it was run on"
        )
    return [task for task in tasks if task.id in same]


@returns_result(ErrorCode.INVALID_OPTIONS)
def repetitions_made(report: EvaluationReport, tasks: Sequence[Task]) -> list[int]:
    """Of each of the tasks to regrade, in a report that stopped early."""
    same = _asked_before(report.provenance, tasks)
    runs = runs_by_task(report.runs)
    if not any(made := [len(runs.get(same[task.id], ())) for task in tasks]):
        raise Refusal("stopped before any of these tasks was run; choose others")
    return made


@frozen
class Regrading:
    """Kept attempts, graded again. `left_out` are the ids of earlier tasks that the suite no longer asks."""

    report: EvaluationReport
    # In each, the baseline's verdict is the one from before.
    changed_runs: tuple[RunComparison, ...] = field(repr=count_only)
    left_out: tuple[str, ...] = field(repr=count_only)


def regrading(before: EvaluationReport, after: EvaluationReport) -> Regrading:
    same = same_tasks(before.provenance.asked_digests, after.provenance.asked_digests)
    old, used = runs_by_task(before.runs), set(same.values())
    changed = [
        RunComparison(task_id, run.run_id, was.verdict, run.verdict, outcome_of(was.verdict, run.verdict))
        for task_id, runs in runs_by_task(after.runs).items()
        for was, run in zip(old[same[task_id]], runs, strict=False)
        if was.verdict is not run.verdict
    ]
    return Regrading(after, tuple(changed), tuple(task_id for task_id in old if task_id not in used))
