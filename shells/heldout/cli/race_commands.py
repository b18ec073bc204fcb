"""`heldout duel` and `heldout race`, which run several agents in turns and stop once the answer is known."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from heldout.agents.program import READY
from heldout.candidates import only_one
from heldout.cli.candidates import CANDIDATE_FORMS, choose_rivals
from heldout.cli.console import private_console
from heldout.cli.evaluation import evaluate, read_with_notes
from heldout.cli.failures import GATE_FAILED
from heldout.cli.options import HarnessOptions, ProgramOptions, RunOptions, SuiteOptions
from heldout.cli.result_options import ByFlag, ComparisonGateOptions, OutputOptions
from heldout.operations import assess
from heldout.reporting.output import NO_JUNIT, check_output
from heldout.session.duel import plan_duel
from heldout.session.lineup import race_lineup
from heldout_core.errors import invalid_options, unwrap
from heldout_core.rendering.formats import Format
from heldout_core.reports.results_folder import MANIFEST, SIDES
from heldout_core.statistics.ranking import race_of
from heldout_core.statistics.summary import check_tag

_EarlyStopFlag = Annotated[bool, typer.Option(help="Make no more runs than the answer needs.")]


def _is_results(reference: str) -> bool:
    """Any folder counts, so that a wrong one is refused as results. One named like a ready agent must hold some."""
    path = Path(reference)
    return (
        reference.endswith(".json")
        or (path / MANIFEST).exists()
        or (path.is_dir() and reference not in READY)
    )


def duel(
    suite: SuiteOptions,
    runs: RunOptions,
    harness: HarnessOptions,
    program: ProgramOptions,
    baseline: Annotated[
        str,
        typer.Option(
            help=f"The agent before the change, or its results folder. {CANDIDATE_FORMS}.", metavar="AGENT"
        ),
    ],
    candidate: Annotated[str, typer.Option(help="The agent after it.", metavar="AGENT")],
    thresholds: ComparisonGateOptions,
    shown: OutputOptions,
    gate: Annotated[
        bool, typer.Option("--gate", help="Ask only whether it regressed; do not wait for a gain.")
    ] = False,
    confirm_with: Annotated[
        str | None,
        typer.Option(
            help="Run this baseline afresh before stored results fail the candidate.", metavar="AGENT"
        ),
    ] = None,
    early_stop: _EarlyStopFlag = True,
    by: ByFlag = None,
) -> None:
    """Run two agents in turns, and exit 1 if the candidate regressed."""
    rules, (tasks, _, limits) = thresholds.gate(), read_with_notes(suite)
    unwrap(check_tag(by, tasks))
    is_stored = _is_results(baseline)
    if confirm_with and not is_stored:
        raise invalid_options("--confirm-with is for a --baseline that is stored results; drop it")
    with runs.folder("duel") as out, private_console(harness.verbose) as console:
        check_output(shown.output, suite.suite, *(out / side for side in SIDES))
        references = [each for each in (confirm_with if is_stored else baseline, candidate) if each]
        *live, new = map(only_one, references, choose_rivals(references, program.given(), harness.extract))
        options = {**harness.as_options(), **runs.as_options(out), "limits": limits}
        plan = plan_duel(
            baseline if is_stored else live[0],
            new,
            options,
            rules,
            early_stop=early_stop,
            gate=gate,
            seed=suite.seed,
            confirm_with=live[0] if confirm_with else None,
        )
        reports, notes, _ = evaluate(plan.lineup, tasks, plan.settings, console, runs.cluster)
        if confirm_with and (again := plan.confirmation(assess(*reports), reports[1])):
            print(
                "It regressed from the stored runs; running the baseline afresh to confirm that.",
                file=console,
            )
            reports, notes, _ = evaluate(again.lineup, tasks, again.settings, console, runs.cluster)
    assessment = assess(*reports, by=by)
    shown.show(assessment, outcome := rules.check(assessment))
    typer.echo("\n".join(["", *notes]), err=True)
    raise typer.Exit(0 if outcome.passed else GATE_FAILED)


def race(
    suite: SuiteOptions,
    runs: RunOptions,
    harness: HarnessOptions,
    program: ProgramOptions,
    candidate: Annotated[
        list[str],
        typer.Option(
            help=f"{CANDIDATE_FORMS}. Repeatable, and a file may stand for several.", metavar="AGENT"
        ),
    ],
    shown: OutputOptions,
    early_stop: _EarlyStopFlag = True,
) -> None:
    """Find the best of several agents, dropping each once it cannot win."""
    if shown.format is Format.JUNIT:
        raise invalid_options(NO_JUNIT)
    tasks, _, limits = read_with_notes(suite)
    with runs.folder("race") as out, private_console(harness.verbose) as console:
        agents = list(chain(*choose_rivals(candidate, program.given(), harness.extract)))
        settings = harness.settings(limits=limits, **runs.as_options(out))
        lineup = race_lineup(agents, settings, early_stop=early_stop, seed=suite.seed)
        check_output(shown.output, suite.suite, *(out / name for name in lineup.names))
        reports, notes, _ = evaluate(lineup, tasks, settings, console, runs.cluster)
    shown.show(race_of(lineup.names, reports).ranking)
    typer.echo("\n".join(["", *notes]), err=True)
