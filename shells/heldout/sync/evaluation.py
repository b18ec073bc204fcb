"""The sync shell's entry points."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Literal, Unpack

from heldout.candidates import Candidate
from heldout.cluster import assemble_on_cluster
from heldout.operations import assess
from heldout.protocols import StrPath
from heldout.session.duel import DuelPlan, plan_duel
from heldout.session.lineup import Lineup, race_lineup
from heldout.session.options import Options, showing
from heldout.session.regrade import plan_regrade
from heldout.session.session import EvaluationSession
from heldout.sync.driver import conduct
from heldout_core.errors import unwrap
from heldout_core.lifecycle.reuse import Regrading, regrading
from heldout_core.lifecycle.settings import Settings, read_settings
from heldout_core.reports.records import EvaluationReport
from heldout_core.statistics.assessment import Duel
from heldout_core.statistics.gates import ComparisonGate
from heldout_core.statistics.ranking import Race, race_of
from heldout_core.suites.task import Task


def new_session(lineup: Lineup, tasks: object, settings: Settings) -> EvaluationSession:
    on_cluster = partial(assemble_on_cluster, conduct)
    return EvaluationSession(lineup, tasks, settings, awaits=False, on_cluster=on_cluster)


@showing(Options)
def run_evaluation(
    candidate: Candidate, tasks: Sequence[Task], **options: Unpack[Options]
) -> EvaluationReport:
    """Run a candidate on every task, each time in a fresh workspace and runtime.

    A wrong answer is a `fail`, an agent without an answer is an `error`, and a broken harness gives no report.
    """
    return conduct(new_session(Lineup([candidate]), tasks, unwrap(read_settings(options))))[0]


@showing(Options)
def run_duel(
    baseline: Candidate | EvaluationReport | StrPath,
    candidate: Candidate,
    tasks: Sequence[Task],
    *,
    early_stop: bool = True,
    gate: bool = False,
    max_drop: float | None = None,
    max_rise: Mapping[str, float | str] | None = None,
    max_fall: Mapping[str, float | str] | None = None,
    fail_on: Literal["regressed", "broken", "any"] = "regressed",
    seed: int = 0,
    confirm_with: Candidate | None = None,
    **options: Unpack[Options],
) -> Duel:
    """Run two candidates in turns, on shuffled tasks, until it is known whether the second is better or worse.

    The baseline may be stored results, or their path; then only the candidate runs. If it regresses from them, the
    agent `confirm_with` is run as a fresh baseline, and that duel is returned. This needs `out`.

    Stopping:
        early_stop: False makes every run, in the suite's order.
        gate: ask only whether the candidate regressed, and do not wait for a gain.
        max_drop, max_rise, max_fall, fail_on: those of the `ComparisonGate` that you will check, which the duel
            then settles.
        seed: for the order of the tasks.
    """
    thresholds = ComparisonGate(fail_on, max_drop, max_rise=max_rise, max_fall=max_fall)
    plan = plan_duel(
        baseline,
        candidate,
        options,
        thresholds,
        early_stop=early_stop,
        gate=gate,
        seed=seed,
        confirm_with=confirm_with,
    )

    def make(plan: DuelPlan) -> Duel:
        before, after = conduct(new_session(plan.lineup, tasks, plan.settings))
        return Duel(before, after, assess(before, after))

    duel = make(plan)
    confirmation = plan.confirmation(duel.assessment, duel.candidate)
    return make(confirmation) if confirmation else duel


@showing(Options)
def run_race(
    candidates: Sequence[Candidate],
    tasks: Sequence[Task],
    *,
    early_stop: bool = True,
    seed: int = 0,
    **options: Unpack[Options],
) -> Race:
    """Run several candidates in turns, and drop each once it cannot win. The options are as in `run_duel`."""
    lineup = race_lineup(
        candidates, settings := unwrap(read_settings(options)), early_stop=early_stop, seed=seed
    )
    return race_of(lineup.names, conduct(new_session(lineup, tasks, settings)))


@showing(Options)
def regrade(results: StrPath, tasks: Sequence[Task], **options: Unpack[Options]) -> Regrading:
    """Grade the kept attempts of a results folder again, into `out`, with the tasks and the judge as they are now."""
    plan = plan_regrade(results, tasks, unwrap(read_settings(options)))
    return regrading(plan.before, conduct(new_session(plan.lineup, plan.tasks, plan.settings))[0])
