"""Which errors say nothing of the agent, and are set aside when two agents are compared.

An agent's own crash or timeout is a run that it did not pass. Leaving it out would flatter an agent that crashes where
another answers wrongly. So an error is set aside only if its code is known to be the provider's or the machine's, or
if it is part of a burst that is shown to be an outage.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby, zip_longest
from math import log

from heldout_core.digests import shuffle_key
from heldout_core.messages import RunError, Verdict
from heldout_core.metrics import SCORE
from heldout_core.reports.records import EvaluationReport, RunRecord, runs_by_task
from heldout_core.statistics.exact_tests import log_choose

NOT_THE_AGENTS = frozenset(
    {
        RunError.MODEL_FAILED,
        RunError.JUDGE_MODEL_FAILED,
        RunError.STEP_NOT_READY,
        "MODEL_TIMEOUT",
        # The codes that are made from the names of Harbor's exceptions when one of its jobs is read.
        "API_RATE_LIMIT",
        "API_USAGE_LIMIT",
        "API_INTERNAL_SERVER",
        "API_OVERLOADED",
        "API_CONNECTION_CLOSED",
        "API_RESPONSE_STALLED",
        "NETWORK_CONNECTION",
        "ENVIRONMENT_START_TIMEOUT",
        "SANDBOX_BUILD_FAILED",
    }
)
# A candidate is excused errors in at most this share of its runs, since it may be what brought the outage about.
OUTAGE_SHARE = 0.1
_FEWEST_ERRORS_IN_A_BURST = 5  # fewer losses could not be significant
# Runs overlap and some calls get through, so an outage is seldom an unbroken row of errors.
_MOST_ANSWERS_BETWEEN_ERRORS = 2
_CHANCE_OF_A_BURST = 0.05


def is_set_aside(run: RunRecord) -> bool:
    return run.error_code in NOT_THE_AGENTS


def is_own_error(run: RunRecord) -> bool:
    return run.error_code is not None and not is_set_aside(run)


def tested_verdict(run: RunRecord) -> Verdict:
    """The verdict as the tests of a change take it: `error` only for one that is not the agent's."""
    return Verdict.FAIL if is_own_error(run) else run.verdict


def tested_score(run: RunRecord) -> float | None:
    """A run that the agent itself did not finish has earned nothing."""
    if run.error_code:
        return 0 if is_own_error(run) else None
    return run.public_metrics.get(SCORE)


def is_beyond_chance(errors: int, among: int, usual_rate: float, all_runs: int) -> bool:
    """Whether so many errors among so few neighbouring runs are unlikely to come anywhere in `all_runs`."""
    if not usual_rate:
        return True
    return log_choose(among, errors) + errors * log(usual_rate) < log(_CHANCE_OF_A_BURST / all_runs)


def _errors(runs: Iterable[RunRecord]) -> list[RunRecord]:
    return [run for run in runs if run.error_code]


def _answered_tasks(runs: Iterable[RunRecord]) -> set[str]:
    return {run.task_id for run in runs if not run.error_code}


def _clusters(runs: Sequence[RunRecord]) -> Iterator[Sequence[RunRecord]]:
    """The stretches of runs in which errors follow each other closely."""
    clusters: list[list[int]] = []
    for place, run in enumerate(runs):
        if not run.error_code:
            continue
        if clusters and place - clusters[-1][-1] <= _MOST_ANSWERS_BETWEEN_ERRORS + 1:
            clusters[-1].append(place)
        else:
            clusters.append([place])
    return (runs[each[0] : each[-1] + 1] for each in clusters if len(each) >= _FEWEST_ERRORS_IN_A_BURST)


def _in_rounds(tasks: Sequence[Sequence[RunRecord]]) -> list[RunRecord]:
    return [run for own in zip_longest(*tasks) for run in own if run is not None]


def _possible_orders(report: EvaluationReport) -> Iterator[Sequence[RunRecord]]:
    made, tasks = report.provenance, list(runs_by_task(report.runs).values())
    if stopping := made.stopping:
        yield _in_rounds(sorted(tasks, key=lambda own: shuffle_key(stopping.seed, own[0].task_id)))
    yield _in_rounds(tasks)
    if made.is_stored_baseline or not made.in_rounds:
        yield list(chain(*tasks))


def _separate_errors(errors: Iterable[RunRecord]) -> int:
    """A task that makes an agent crash tends to do so every time, so its crashes in a row count once."""
    return len(list(groupby(errors, lambda run: run.task_id if is_own_error(run) else run.run_id)))


def _errors_in_bursts(
    report: EvaluationReport, usual_rate: Callable[[Sequence[RunRecord]], float]
) -> list[RunRecord]:
    """A burst has too many errors for chance, at the report's error rate and at the `usual_rate` of its own runs.

    Where the order of the runs is not known, each that it could have been is tried.
    """

    def found_in(runs: Sequence[RunRecord]) -> list[RunRecord]:
        found = []
        for cluster in _clusters(runs):
            errors, rate = _errors(cluster), max(report.public_metrics.error_rate, usual_rate(cluster))
            separate = _separate_errors(errors)
            among = separate + len(cluster) - len(errors)
            if separate >= _FEWEST_ERRORS_IN_A_BURST and is_beyond_chance(separate, among, rate, len(runs)):
                found += errors
        return found

    return max(map(found_in, _possible_orders(report)), key=len)


def outage(report: EvaluationReport) -> list[RunRecord]:
    """The errors in bursts on tasks that the agent answers at other times, earliest first."""
    if report.public_metrics.error_runs < _FEWEST_ERRORS_IN_A_BURST:
        return []
    task_runs = Counter(run.task_id for run in report.runs)
    task_errors = Counter(run.task_id for run in _errors(report.runs))

    def rate_at_other_times(cluster: Sequence[RunRecord]) -> float:
        tasks = {run.task_id for run in cluster}
        other_runs = sum(task_runs[task] for task in tasks) - len(cluster)
        other_errors = sum(task_errors[task] for task in tasks) - len(_errors(cluster))
        return other_errors / other_runs if other_runs else 1

    answered = _answered_tasks(report.runs)
    return [run for run in _errors_in_bursts(report, rate_at_other_times) if run.task_id in answered]


def unexplained_bursts(baseline: EvaluationReport, candidate: EvaluationReport) -> list[RunRecord]:
    """The candidate's errors in bursts that the baseline did not have, on tasks that it never answered."""
    if candidate.public_metrics.error_runs < _FEWEST_ERRORS_IN_A_BURST:
        return []
    baseline_errors = {run.run_id for run in _errors(baseline.runs)}

    def baseline_rate(cluster: Sequence[RunRecord]) -> float:
        return sum(run.run_id in baseline_errors for run in cluster) / len(cluster)

    answered = _answered_tasks(candidate.runs)
    return [run for run in _errors_in_bursts(candidate, baseline_rate) if run.task_id not in answered]


def counted_errors(report: EvaluationReport, excused: Iterable[RunRecord]) -> set[str]:
    """The ids of the errors that the tests take for fails. An agent that never answered was not measured at all."""
    if report.public_metrics.error_runs in (0, len(report.runs)):
        return set()
    return {run.run_id for run in report.runs if is_own_error(run)} - {run.run_id for run in excused}
