"""Running an evaluation from a terminal, with progress and interruption."""

import os
import shlex
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple, TextIO

import typer
from attrs import evolve

from heldout.agents.function import FunctionAgent
from heldout.candidates import AnyCandidate
from heldout.cli.console import ProgressDisplay
from heldout.cli.interrupts import cancelled_by_signals
from heldout.cli.options import SuiteOptions
from heldout.cluster import connect
from heldout.either_shell import session_and_driver
from heldout.grading.base import unused_rubrics
from heldout.session.lineup import Lineup
from heldout.session.session import Reports
from heldout.session.suite_defaults import with_suite_defaults
from heldout.suites.loading import ChosenTasks
from heldout_core.call_traits import NonBlockingCall
from heldout_core.errors import StoreWarning, SuiteWarning
from heldout_core.lifecycle.settings import Settings
from heldout_core.reports.results_folder import DEFAULT_TIMEOUT, SIDES
from heldout_core.suites.task import Task


def read_with_notes(suite: SuiteOptions) -> ChosenTasks:
    """What a suite holds in vain is said before anything is paid for."""
    chosen = suite.read()
    for note in chosen.suite.notes:
        typer.echo(f"Note: {note}", err=True)
    return chosen


class Evaluated(NamedTuple):
    """`notes` are to tell the user after the reports. `printed` are the folders of transcripts or errors."""

    reports: Reports
    notes: list[str]
    printed: list[Path]


def _with_timeout(candidate: object) -> object:
    """On the command line a function has the default timeout of a program, and in Python it has none."""
    if isinstance(candidate, AnyCandidate) and isinstance(agent := candidate.create_runtime, FunctionAgent):
        return evolve(candidate, create_runtime=evolve(agent, default_timeout=DEFAULT_TIMEOUT))
    return candidate


def evaluate(
    lineup: Lineup,
    tasks: Sequence[Task],
    settings: Settings,
    console: TextIO | None = None,
    cluster: str | None = None,
) -> Evaluated:
    """Progress is shown on `console`, if there is one."""
    settings = with_suite_defaults(settings, tasks)
    if console:
        for note in unused_rubrics(settings.chosen_judge, tasks):
            print(f"Note: {note}", file=console)
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore", category=SuiteWarning))
        warnings.simplefilter("ignore", StoreWarning)
        if cluster:
            client = stack.enter_context(connect(cluster, settings.concurrency, settings.insecure_cluster))
            settings = evolve(settings, cluster=client)
        if console:
            planned = len(lineup.names) * (sum(lineup.only) or len(tasks) * settings.repetitions)
            display = stack.enter_context(closing(ProgressDisplay(console, planned, lambda: session.kept)))
            settings = evolve(settings, on_run=NonBlockingCall(display.observe))
        settings = evolve(settings, signal=stack.enter_context(cancelled_by_signals()))
        session, conduct = session_and_driver(
            lineup._replace(candidates=list(map(_with_timeout, lineup.candidates))), tasks, settings
        )
        if console:
            session.tell = lambda text: print(text, file=console, flush=True)
        reports = conduct(session)
    notes = session.store_notes()
    if settings.transcripts:
        notes += [f"Transcripts are in {folder}" for folder in session.printed()]
    if (
        settings.out
        and settings.store
        and not notes
        and any(each.public_metrics.pass_rate < 1 for each in reports)
    ):
        # A race's folders are shown one at a time, and a stored baseline's attempts stay with its own results.
        shown = lineup.names if lineup.names == SIDES and not lineup.stored else lineup.names[-1:]
        folders = [os.path.join(settings.out, name).rstrip(os.sep) for name in shown]
        moved = ["--store", settings.store] if isinstance(settings.store, str) else []
        notes.append(f"To see why runs did not pass: {shlex.join(['heldout', 'show', *folders, *moved])}")
    return Evaluated(reports, [*notes, f"Results are in {settings.out}"], session.printed())
