"""The gates as assertions. `Gate` is the type of the `heldout_gate` fixture."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Literal, Unpack

import pytest

from heldout.candidates import AnyCandidate
from heldout.either_shell import session_and_driver
from heldout.operations import assess, summarize
from heldout.protocols import StrPath
from heldout.reporting.output import rendered
from heldout.results.reading import read_results
from heldout.session.duel import plan_duel
from heldout.session.lineup import Lineup, race_lineup
from heldout.session.options import AsyncOptions
from heldout.session.session import Reports
from heldout.suites.loading import read_evaluation_tasks
from heldout_core.errors import unwrap
from heldout_core.lifecycle.settings import Settings, read_settings
from heldout_core.rendering.formats import Findings, Format
from heldout_core.reports.records import EvaluationReport
from heldout_core.statistics.assessment import Assessment, Duel
from heldout_core.statistics.gates import ComparisonGate, GateResult, RunGate, check_suites_are_known
from heldout_core.statistics.ranking import Race, race_of
from heldout_core.statistics.summary import Summary, check_tag
from heldout_core.suites.task import Task

__all__ = ["Gate"]
_Limits = Mapping[str, float | str] | None


def _require(findings: Findings, gate: GateResult) -> None:
    if not gate.passed:
        # A traceback would bury the summary, and could print a test's prompts and answers as arguments.
        pytest.fail(rendered(findings, Format.TEXT, gate), pytrace=False)


def _tasks(suite: Sequence[Task] | StrPath, settings: Settings) -> Sequence[Task]:
    return (
        read_evaluation_tasks(suite, limits=settings.limits) if isinstance(suite, str | PathLike) else suite
    )


def _reports(lineup: Lineup, suite: Sequence[Task] | StrPath, settings: Settings) -> Reports:
    session, conduct = session_and_driver(lineup, _tasks(suite, settings), settings)
    return conduct(session)


class Gate:
    """A failed gate fails the test with the summary. Bad input raises `EvaluationError`.

    A suite is tasks or the path of some. It runs in whichever shell the candidates and options need.
    """

    def run(
        self, candidate: AnyCandidate, suite: Sequence[Task] | StrPath, **options: Unpack[AsyncOptions]
    ) -> EvaluationReport:
        return _reports(Lineup([candidate]), suite, unwrap(read_settings(options)))[0]

    def race(
        self,
        candidates: Sequence[AnyCandidate],
        suite: Sequence[Task] | StrPath,
        *,
        seed: int = 0,
        **options: Unpack[AsyncOptions],
    ) -> Race:
        lineup = race_lineup(
            candidates, settings := unwrap(read_settings(options)), early_stop=True, seed=seed
        )
        return race_of(lineup.names, _reports(lineup, suite, settings))

    def duel(
        self,
        baseline: AnyCandidate | EvaluationReport | StrPath,
        candidate: AnyCandidate,
        suite: Sequence[Task] | StrPath,
        *,
        fail_on: Literal["regressed", "broken", "any"] = "regressed",
        max_drop: float | None = None,
        max_rise: _Limits = None,
        max_fall: _Limits = None,
        by: str | None = None,
        seed: int = 0,
        **options: Unpack[AsyncOptions],
    ) -> Duel:
        """`heldout duel --gate`: make only the runs that it takes to pass the test or fail it."""
        gate = ComparisonGate(fail_on, max_drop, max_rise=max_rise, max_fall=max_fall)
        plan = plan_duel(baseline, candidate, options, gate, early_stop=True, gate=True, seed=seed)
        unwrap(check_tag(by, tasks := _tasks(suite, plan.settings)))
        before, after = _reports(plan.lineup, tasks, plan.settings)
        _require(assessment := assess(before, after, by=by), gate.check(assessment))
        return Duel(before, after, assessment)

    def assert_pass_rate(
        self,
        report: EvaluationReport,
        at_least: float,
        *,
        max_error_rate: float | None = None,
        min_mean: _Limits = None,
        max_mean: _Limits = None,
        max_total: _Limits = None,
        by: str | None = None,
    ) -> Summary:
        """The gate of `heldout run`."""
        gate = RunGate(at_least, max_error_rate, min_mean=min_mean, max_mean=max_mean, max_total=max_total)
        _require(summary := summarize(report, by=by), gate.check(summary))
        return summary

    def assert_no_regression(
        self,
        report: EvaluationReport,
        *,
        baseline: EvaluationReport | StrPath,
        fail_on: Literal["regressed", "broken", "any"] = "regressed",
        max_drop: float | None = None,
        max_rise: _Limits = None,
        max_fall: _Limits = None,
        by: str | None = None,
        ids_only: bool = False,
        shared_tasks: bool = False,
    ) -> Assessment:
        """The gate of `heldout compare`. The baseline is a report, or a path that `read_results` takes."""
        gate = ComparisonGate(fail_on, max_drop, max_rise=max_rise, max_fall=max_fall)
        if isinstance(baseline, str | PathLike):
            baseline = read_results(baseline)
        assessment = assess(baseline, report, shared_tasks=shared_tasks, by=by)
        if not ids_only:
            unwrap(check_suites_are_known({"the baseline": baseline, "the candidate": report}))
        _require(assessment, gate.check(assessment))
        return assessment
