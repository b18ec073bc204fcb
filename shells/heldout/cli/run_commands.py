"""`heldout run` and `heldout regrade`, which make the results of one agent."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from heldout.cli.candidates import CANDIDATE_FORMS, choose_candidate
from heldout.cli.console import private_console
from heldout.cli.evaluation import evaluate, read_with_notes
from heldout.cli.failures import GATE_FAILED
from heldout.cli.options import (
    HarnessOptions,
    ProgramOptions,
    ResultsOptions,
    RunOptions,
    SuiteOptions,
    flag,
)
from heldout.cli.result_options import ByFlag, OutputOptions, RunGateOptions
from heldout.reporting.output import check_output
from heldout.results.folder import StoredResults
from heldout.session.lineup import Lineup
from heldout.session.regrade import plan_regrade
from heldout.session.suite_defaults import with_suite_defaults
from heldout.storage.attempts import KeptRuns
from heldout.storage.store import find_store
from heldout_core.errors import unwrap
from heldout_core.judges.text import many_hold_their_answer
from heldout_core.lifecycle.outputs import CheckedAnswer, read_output
from heldout_core.lifecycle.reuse import regrading
from heldout_core.lifecycle.settings import Settings
from heldout_core.messages import Verdict
from heldout_core.programs.output import readable
from heldout_core.rendering.formats import regrading_text
from heldout_core.reports.records import EvaluationReport
from heldout_core.statistics.summary import check_tag, summary_of
from heldout_core.suites.task import Split, Task

_LINES_SHOWN = 12
_WIDTH = 300
_FAILS_LOOKED_AT = 50


def run(
    suite: SuiteOptions,
    runs: RunOptions,
    harness: HarnessOptions,
    program: ProgramOptions,
    thresholds: RunGateOptions,
    shown: OutputOptions,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- PROGRAM ARGUMENTS]", help="The agent, or more for --candidate."),
    ] = None,
    candidate: Annotated[str | None, typer.Option(help=f"{CANDIDATE_FORMS}.", metavar="AGENT")] = None,
    id: Annotated[str | None, flag("Output", "--id", "The candidate's name in reports.", "NAME")] = None,
    by: ByFlag = None,
) -> None:
    """Run an agent on a suite and store the results.

    For example: heldout run tasks.csv --repetitions 4 -- python agent.py
    """
    gate, (tasks, _, limits) = thresholds.gate(), read_with_notes(suite)
    unwrap(check_tag(by, tasks))
    with ExitStack() as stack:
        with private_console(harness.verbose) as console:
            agent = choose_candidate(candidate, command or (), program.given(), harness.extract, id)
            out = stack.enter_context(runs.folder(agent.id))
            settings = harness.settings(limits=limits, **runs.as_options(out))
            check_output(shown.output, suite.suite, out)
            (report,), notes, printed = evaluate(Lineup([agent]), tasks, settings, console, runs.cluster)
        summary, notes = summary_of(report, by), [*_strictness_note(report, tasks, out, settings), *notes]
        shown.show(summary, outcome := gate.check(summary))
        for line in _dev_failures(report, tasks, out, settings):
            typer.echo(line, err=not shown.prints_text)
    for file in (
        each for folder in printed if harness.verbose for each in sorted(folder.glob("*.traceback.txt"))
    ):
        typer.echo(readable(file.read_bytes()), err=True)
    typer.echo("\n".join(["", *notes]), err=True)
    raise typer.Exit(0 if outcome.passed else GATE_FAILED)


def regrade(
    results: Annotated[Path, typer.Argument(help="A results folder whose attempts are kept.")],
    suite: SuiteOptions,
    kept: ResultsOptions,
    harness: HarnessOptions,
    thresholds: RunGateOptions,
    shown: OutputOptions,
) -> None:
    """Grade kept attempts again, with a corrected answer, hidden test or judge. It calls no agent."""
    gate, (tasks, _, limits) = thresholds.gate(), read_with_notes(suite)
    with kept.folder("regrade") as out, private_console(harness.verbose) as console:
        check_output(shown.output, suite.suite, results, out)
        plan = plan_regrade(results, tasks, harness.settings(limits=limits, **kept.as_options(out)))
        (report,), notes, _ = evaluate(plan.lineup, plan.tasks, plan.settings, console, kept.cluster)
    summary = summary_of(report)
    changes = regrading_text(plan.before, regrading(plan.before, report), len(tasks) - len(plan.tasks))
    typer.echo(changes, err=not shown.prints_text)
    shown.show(summary, outcome := gate.check(summary))
    typer.echo("\n".join(["", *notes]), err=True)
    raise typer.Exit(0 if outcome.passed else GATE_FAILED)


def _quoted(items: Sequence[str]) -> str:
    return ", ".join(json.dumps(item[:_WIDTH], ensure_ascii=False) for item in items) or "nothing"


def _kept(out: Path, settings: Settings) -> KeptRuns:
    return KeptRuns(find_store(settings.store), StoredResults.of(out).manifest.attempts_id)


def _strictness_note(
    report: EvaluationReport, tasks: Sequence[Task], out: Path, settings: Settings
) -> list[str]:
    """A model that answers in sentences scores nothing by the default judge, and a new user cannot see why."""
    expected = {
        task.id: task.expected_public_evidence.includes for task in tasks if not (task.check or task.choices)
    }
    failed = (run for run in report.runs if run.verdict is Verdict.FAIL and run.task_id in expected)
    looked_at = {run.run_id: expected[run.task_id] for run in islice(failed, _FAILS_LOOKED_AT)}
    if not looked_at or with_suite_defaults(settings, tasks).judge or settings.extract:
        return []
    attempts = _kept(out, settings).attempts(looked_at)
    replies = [(attempt.public_evidence, looked_at[run_id]) for run_id, attempt in attempts.items()]
    if not many_hold_their_answer(replies, len(looked_at)):
        return []
    return [
        "Note: many replies that failed hold the expected answer among other words. Ask for the answer alone, "
        "or try heldout regrade with --judge substring or numeric."
    ]


def _dev_failures(
    report: EvaluationReport, tasks: Sequence[Task], out: Path, settings: Settings
) -> Iterator[str]:
    """Expected against actual, for the dev split and never for any other."""
    dev = {task.id: task for task in tasks if task.split is Split.DEV}
    failures = {
        run.run_id: run for run in report.runs if run.verdict is not Verdict.PASS and run.task_id in dev
    }
    if not failures:
        return
    kept = _kept(out, settings)
    attempts = kept.attempts(failures)
    for run_id, run in failures.items():
        yield f"\n{run.task_id} ({run_id}): {run.error_code or run.verdict}"
        if expected := dev[run.task_id].expected_public_evidence.includes:
            yield f"  expected: {_quoted(expected)}"
            read = run_id in attempts and read_output(
                attempts[run_id], expected, settings.limits, settings.extract
            )
            actual = _quoted(read.found.evidence) if isinstance(read, CheckedAnswer) else "not kept"
            yield f"  actual:   {'nothing' if run.error_code else actual}"
        printed = kept.printed(run_id)
        text = printed.get("traceback.txt") or printed.get(
            "stderr.txt" if run.error_code else "check.txt", b""
        )
        for line in readable(text).strip().splitlines()[-_LINES_SHOWN:]:
            yield f"  | {line[:_WIDTH]}"
