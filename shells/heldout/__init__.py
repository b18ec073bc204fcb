"""Find out whether your AI agent got better, on tasks whose answers it never sees."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heldout import aio as aio
    from heldout import judges as judges
    from heldout.candidates import Candidate as Candidate
    from heldout.candidates import CommandOptions as CommandOptions
    from heldout.operations import assess as assess
    from heldout.operations import compare_evaluations as compare_evaluations
    from heldout.operations import load_evaluation_tasks as load_evaluation_tasks
    from heldout.operations import parse_evaluation_report as parse_evaluation_report
    from heldout.operations import plan as plan
    from heldout.operations import rank as rank
    from heldout.operations import serialize_evaluation_report as serialize_evaluation_report
    from heldout.operations import summarize as summarize
    from heldout.operations import trend as trend
    from heldout.protocols import Answer as Answer
    from heldout.protocols import Judge as Judge
    from heldout.protocols import ModelOptions as ModelOptions
    from heldout.protocols import Runtime as Runtime
    from heldout.protocols import Workspace as Workspace
    from heldout.reporting.output import render as render
    from heldout.results.reading import ReadOptions as ReadOptions
    from heldout.results.reading import read_all_results as read_all_results
    from heldout.results.reading import read_results as read_results
    from heldout.session.options import Options as Options
    from heldout.signals import CancelSignal as CancelSignal
    from heldout.suites.loading import TaskOptions as TaskOptions
    from heldout.suites.loading import read_evaluation_tasks as read_evaluation_tasks
    from heldout.suites.loading import tasks_from_rows as tasks_from_rows
    from heldout.sync.evaluation import regrade as regrade
    from heldout.sync.evaluation import run_duel as run_duel
    from heldout.sync.evaluation import run_evaluation as run_evaluation
    from heldout.sync.evaluation import run_race as run_race
    from heldout_core import LARGE_LIMITS as LARGE_LIMITS
    from heldout_core import STANDARD_LIMITS as STANDARD_LIMITS
    from heldout_core import AnswerKind as AnswerKind
    from heldout_core import Assessment as Assessment
    from heldout_core import Change as Change
    from heldout_core import Check as Check
    from heldout_core import ComparisonGate as ComparisonGate
    from heldout_core import ComparisonMetrics as ComparisonMetrics
    from heldout_core import Completed as Completed
    from heldout_core import Container as Container
    from heldout_core import Decision as Decision
    from heldout_core import Duel as Duel
    from heldout_core import Durations as Durations
    from heldout_core import Ending as Ending
    from heldout_core import ErrorCode as ErrorCode
    from heldout_core import EvaluationComparison as EvaluationComparison
    from heldout_core import EvaluationError as EvaluationError
    from heldout_core import EvaluationReport as EvaluationReport
    from heldout_core import ExpectedEvidence as ExpectedEvidence
    from heldout_core import Failed as Failed
    from heldout_core import FailOn as FailOn
    from heldout_core import FileKind as FileKind
    from heldout_core import GateCheck as GateCheck
    from heldout_core import GateResult as GateResult
    from heldout_core import GateRule as GateRule
    from heldout_core import Interval as Interval
    from heldout_core import JudgeInput as JudgeInput
    from heldout_core import Judgement as Judgement
    from heldout_core import Limits as Limits
    from heldout_core import Message as Message
    from heldout_core import MetricDelta as MetricDelta
    from heldout_core import MetricSummary as MetricSummary
    from heldout_core import Outcome as Outcome
    from heldout_core import Planning as Planning
    from heldout_core import Proof as Proof
    from heldout_core import Provenance as Provenance
    from heldout_core import Race as Race
    from heldout_core import Ranking as Ranking
    from heldout_core import ReportMetrics as ReportMetrics
    from heldout_core import RunComparison as RunComparison
    from heldout_core import RunGate as RunGate
    from heldout_core import RunRecord as RunRecord
    from heldout_core import RunRequest as RunRequest
    from heldout_core import RuntimeContext as RuntimeContext
    from heldout_core import Setup as Setup
    from heldout_core import Signal as Signal
    from heldout_core import Size as Size
    from heldout_core import Sizes as Sizes
    from heldout_core import Split as Split
    from heldout_core import Standing as Standing
    from heldout_core import Summary as Summary
    from heldout_core import TagSummary as TagSummary
    from heldout_core import Task as Task
    from heldout_core import TaskChange as TaskChange
    from heldout_core import TaskFile as TaskFile
    from heldout_core import TaskScore as TaskScore
    from heldout_core import TaskSummary as TaskSummary
    from heldout_core import Trend as Trend
    from heldout_core import TrendStep as TrendStep
    from heldout_core import Verdict as Verdict
    from heldout_core import WorkspaceContext as WorkspaceContext
    from heldout_core import default_judge as default_judge
    from heldout_core.errors import StoreWarning as StoreWarning
    from heldout_core.errors import SuiteWarning as SuiteWarning
    from heldout_core.lifecycle.reuse import Regrading as Regrading
    from heldout_core.reports.records import Work as Work
else:
    # Each name is loaded on first use, because pytest imports this package for its plugin in every project.
    _NAMES = {
        "heldout.candidates": "Candidate CommandOptions",
        "heldout.protocols": "Answer Judge ModelOptions Runtime Workspace",
        "heldout.reporting.output": "render",
        "heldout.session.options": "Options",
        "heldout.signals": "CancelSignal",
        "heldout.results.reading": "ReadOptions read_all_results read_results",
        "heldout.suites.loading": "TaskOptions read_evaluation_tasks tasks_from_rows",
        "heldout.sync.evaluation": "regrade run_duel run_evaluation run_race",
        "heldout.operations": (
            "assess compare_evaluations load_evaluation_tasks parse_evaluation_report "
            "plan rank serialize_evaluation_report summarize trend"
        ),
        "heldout_core.errors": "StoreWarning SuiteWarning",
        "heldout_core.lifecycle.reuse": "Regrading",
        "heldout_core.reports.records": "Work",
        "heldout_core": (
            "AnswerKind Message Change Ending Planning Race Ranking Size Sizes Standing TagSummary Trend TrendStep "
            "LARGE_LIMITS STANDARD_LIMITS Assessment Check ComparisonGate ComparisonMetrics Completed Container "
            "Decision Duel Durations ErrorCode EvaluationComparison EvaluationError EvaluationReport "
            "ExpectedEvidence FailOn Failed FileKind GateCheck GateResult GateRule Interval JudgeInput "
            "Judgement Limits MetricDelta MetricSummary Outcome Proof Provenance ReportMetrics "
            "RunComparison RunGate RunRecord RunRequest RuntimeContext Setup Signal Split Summary Task "
            "TaskChange TaskFile TaskScore TaskSummary Verdict WorkspaceContext default_judge "
        ),
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
    __all__ = sorted(["aio", "judges", *_HOMES])

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'heldout' has no attribute {name!r}")
        value = (
            getattr(import_module(_HOMES[name]), name) if name in _HOMES else import_module(f"heldout.{name}")
        )
        globals()[name] = value
        return value

    def __dir__() -> list[str]:
        return __all__
