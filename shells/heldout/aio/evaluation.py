"""The asyncio shell's entry points."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, Unpack

from heldout.aio.driver import conduct, conduct_on_new_loop
from heldout.candidates import AnyCandidate
from heldout.cluster import assemble_on_cluster
from heldout.operations import assess
from heldout.protocols import StrPath
from heldout.session.duel import DuelPlan, plan_duel
from heldout.session.lineup import Lineup, race_lineup
from heldout.session.options import AsyncOptions, showing
from heldout.session.regrade import plan_regrade
from heldout.session.session import EvaluationSession
from heldout_core.errors import unwrap
from heldout_core.lifecycle.reuse import Regrading, regrading
from heldout_core.lifecycle.settings import Settings, read_settings
from heldout_core.reports.records import EvaluationReport
from heldout_core.statistics.assessment import Duel
from heldout_core.statistics.gates import ComparisonGate
from heldout_core.statistics.ranking import Race, race_of
from heldout_core.suites.task import Task


def new_session(lineup: Lineup, tasks: object, settings: Settings) -> EvaluationSession:
    on_cluster = partial(assemble_on_cluster, conduct_on_new_loop)
    return EvaluationSession(lineup, tasks, settings, awaits=True, on_cluster=on_cluster)


@showing(AsyncOptions)
async def run_evaluation(
    candidate: AnyCandidate, tasks: Sequence[Task], **options: Unpack[AsyncOptions]
) -> EvaluationReport:
    """`heldout.run_evaluation`, where factories, runtimes, judges and hooks may each be plain or async."""
    return (await conduct(new_session(Lineup([candidate]), tasks, unwrap(read_settings(options)))))[0]


@showing(AsyncOptions)
async def run_duel(
    baseline: AnyCandidate | EvaluationReport | StrPath,
    candidate: AnyCandidate,
    tasks: Sequence[Task],
    *,
    early_stop: bool = True,
    gate: bool = False,
    max_drop: float | None = None,
    max_rise: Mapping[str, float | str] | None = None,
    max_fall: Mapping[str, float | str] | None = None,
    fail_on: Literal["regressed", "broken", "any"] = "regressed",
    seed: int = 0,
    confirm_with: AnyCandidate | None = None,
    **options: Unpack[AsyncOptions],
) -> Duel:
    """`heldout.run_duel`, where factories, runtimes, judges and hooks may each be plain or async."""
    thresholds = ComparisonGate(fail_on, max_drop, max_rise=max_rise, max_fall=max_fall)
    plan = await asyncio.to_thread(
        plan_duel,
        baseline,
        candidate,
        options,
        thresholds,
        early_stop=early_stop,
        gate=gate,
        seed=seed,
        confirm_with=confirm_with,
    )

    async def make(plan: DuelPlan) -> Duel:
        before, after = await conduct(new_session(plan.lineup, tasks, plan.settings))
        return Duel(before, after, assess(before, after))

    duel = await make(plan)
    confirmation = plan.confirmation(duel.assessment, duel.candidate)
    return await make(confirmation) if confirmation else duel


@showing(AsyncOptions)
async def run_race(
    candidates: Sequence[AnyCandidate],
    tasks: Sequence[Task],
    *,
    early_stop: bool = True,
    seed: int = 0,
    **options: Unpack[AsyncOptions],
) -> Race:
    """`heldout.run_race`, where factories, runtimes, judges and hooks may each be plain or async."""
    lineup = race_lineup(
        candidates, settings := unwrap(read_settings(options)), early_stop=early_stop, seed=seed
    )
    return race_of(lineup.names, await conduct(new_session(lineup, tasks, settings)))


@showing(AsyncOptions)
async def regrade(results: StrPath, tasks: Sequence[Task], **options: Unpack[AsyncOptions]) -> Regrading:
    """`heldout.regrade`, where factories, judges and hooks may each be plain or async."""
    plan = await asyncio.to_thread(plan_regrade, results, tasks, unwrap(read_settings(options)))
    return regrading(plan.before, (await conduct(new_session(plan.lineup, plan.tasks, plan.settings)))[0])
