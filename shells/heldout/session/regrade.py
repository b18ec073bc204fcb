"""Grading again is an evaluation that reuses every attempt, with a candidate that stands for the agent of the time."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from heldout.agents.kept import KeptAgent
from heldout.candidates import Candidate
from heldout.protocols import StrPath
from heldout.results.folder import StoredResults, read_report
from heldout.session.lineup import Lineup
from heldout_core.errors import invalid_options, unwrap
from heldout_core.lifecycle.reuse import repetitions_made, tasks_to_regrade
from heldout_core.lifecycle.settings import Settings
from heldout_core.reports.records import EvaluationReport
from heldout_core.suites.rules import validate_tasks
from heldout_core.suites.task import Task


class RegradePlan(NamedTuple):
    before: EvaluationReport
    lineup: Lineup
    tasks: Sequence[Task]
    settings: Settings


def plan_regrade(results: StrPath, tasks: Sequence[Task], settings: Settings) -> RegradePlan:
    if settings.reuse or settings.repetitions > 1 or settings.timeout or settings.retry_errors:
        raise invalid_options(
            "reuse, repetitions, timeout and retry_errors are for running an agent; leave them out"
        )
    if settings.out is None:
        raise invalid_options("the new verdicts need a results folder of their own; pass out=")
    before, folder = read_report(results), Path(results) if Path(results).is_dir() else Path(results).parent
    chosen = unwrap(tasks_to_regrade(before, unwrap(validate_tasks(tasks, settings.limits))), results)
    manifest = StoredResults.of(folder).manifest
    digests = {name: each for name, each in manifest.fingerprints.items() if name.startswith("agent's")}
    candidate = Candidate(before.candidate_id, KeptAgent(digests, manifest.settings.timeout))
    settings = evolve(settings, reuse=str(folder), repetitions=manifest.settings.repetitions)
    only = unwrap(repetitions_made(before, chosen), results) if before.provenance.skipped_runs else ()
    return RegradePlan(before, Lineup([candidate], only=only), chosen, settings)
