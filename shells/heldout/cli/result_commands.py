"""`heldout report`, `heldout compare` and `heldout plan`, which read stored results."""

from pathlib import Path
from typing import Annotated

import typer
from attrs import asdict

from heldout import operations
from heldout.cli.failures import GATE_FAILED
from heldout.cli.result_options import (
    ByFlag,
    ComparisonGateOptions,
    OutputOptions,
    ReadingOptions,
    RunGateOptions,
)
from heldout.reporting.output import check_output
from heldout.results.reading import only_report, read_named
from heldout_core.errors import invalid_options, unwrap
from heldout_core.reports.records import Goal
from heldout_core.statistics.gates import ComparisonGate, check_suites_are_known

_SIDES = ("the baseline", "the candidate")
_KINDS = "a results folder, a report file, a CSV or JSON Lines table, an Inspect log or a Harbor job"


def report(
    results: Annotated[Path, typer.Argument(help=f"Any of {_KINDS}.")],
    shown: OutputOptions,
    thresholds: RunGateOptions,
    reading: ReadingOptions,
    by: ByFlag = None,
    ids_only: Annotated[bool, typer.Option("--ids-only", hidden=True)] = False,  # one result matches nothing
) -> None:
    """Show the results of an evaluation, or as much as there is of them."""
    gate = thresholds.gate()
    check_output(shown.output, results)
    summary = operations.summarize(
        only_report(read_named([results], asdict(reading), by, so_far=True), results), by=by
    )
    shown.show(summary, outcome := gate.check(summary))
    raise typer.Exit(0 if outcome.passed else GATE_FAILED)


def compare(
    results: Annotated[
        list[Path], typer.Argument(help=f"The baseline and the candidate, or more. Each is {_KINDS}.")
    ],
    thresholds: ComparisonGateOptions,
    shown: OutputOptions,
    reading: ReadingOptions,
    by: ByFlag = None,
    rank: Annotated[
        bool, typer.Option("--rank", help="Rank them, with no gate, even if only two are named.")
    ] = False,
    trend: Annotated[bool, typer.Option("--trend", help="Show them by date and commit.")] = False,
    ids_only: Annotated[
        bool, typer.Option("--ids-only", help="Match tasks by id alone when a suite digest is unknown.")
    ] = False,
    shared_tasks: Annotated[
        bool, typer.Option("--shared-tasks", help="Compare only the tasks that are unchanged in all.")
    ] = False,
    allow_changed: Annotated[
        bool,
        typer.Option(
            "--allow-changed", help="Compare although the judges or images differ; the report says so."
        ),
    ] = False,
) -> None:
    """Say whether the candidate is better than the baseline, and exit 1 if it regressed. Or rank more than two."""
    gate = thresholds.gate()
    check_output(shown.output, *results)
    named = read_named(results, asdict(reading), by)
    if len(named) < 2:
        raise invalid_options("there is only one result to compare; name another, or use heldout report")
    if len(results) == 2 < len(named) and not (rank or trend):  # a gate must not turn into a ranking unasked
        raise invalid_options(f"these hold {len(named)} results; pick two with --candidate, or add --rank")
    stopping = next(iter(named.values())).provenance.stopping
    is_pair = len(named) == 2 and not (rank or trend) and not (stopping and stopping.goal is Goal.WINNER)
    if not ids_only:
        unwrap(check_suites_are_known(dict(zip(_SIDES, named.values(), strict=True)) if is_pair else named))
    if not is_pair:
        if gate != ComparisonGate() or by:
            raise invalid_options(
                "gates and --by are for a baseline and a candidate; name two results, or drop them"
            )
        order = operations.trend if trend else operations.rank
        return shown.show(order(named, shared_tasks=shared_tasks, allow_changed=allow_changed))
    assessment = operations.assess(
        *named.values(), shared_tasks=shared_tasks, allow_changed=allow_changed, by=by
    )
    shown.show(assessment, outcome := gate.check(assessment))
    raise typer.Exit(0 if outcome.passed else GATE_FAILED)


def plan(
    results: Annotated[list[Path], typer.Argument(help=f"Earlier results. Each is {_KINDS}.")],
    shown: OutputOptions,
    reading: ReadingOptions,
    change: Annotated[
        float, typer.Option(help="The change in pass rate to see; 0.05 is 5 points.", metavar="X")
    ] = 0.05,
    power: Annotated[float, typer.Option(help="The share of tries that should see it.", metavar="X")] = 0.8,
    ids_only: Annotated[bool, typer.Option("--ids-only", hidden=True)] = False,  # a plan goes by ids anyway
) -> None:
    """Say how many tasks and repetitions it takes to see a change, what that costs, and which tasks never pass."""
    check_output(shown.output, *results)
    shown.show(operations.plan(read_named(results, asdict(reading)), change=change, power=power))
