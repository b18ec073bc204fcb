"""How many tasks and repetitions it takes to see a change, from how much earlier runs varied.

The change is taken to fall on all tasks in proportion: a drop takes the same share of each task's passes, and a gain
the same share of its failures. The sizes come from the normal approximation of the tests that decide.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import ceil, sqrt
from statistics import NormalDist, fmean

from attrs import field, frozen

from heldout_core.display import Displayed
from heldout_core.errors import ErrorCode, Refusal, prefixed, returns_result
from heldout_core.metrics import COST, total_cost
from heldout_core.reports.records import EvaluationReport, count_only
from heldout_core.reports.shared_tasks import checked_reports
from heldout_core.statistics.intervals import NORMAL
from heldout_core.statistics.summary import Summary, summary_of
from heldout_core.validation import values

_REPETITIONS = (1, 2, 4, 8, 16)
_MOST_REPETITIONS = 1024
_FEWEST_TASKS_FOR_A_GAIN = 6


@frozen
class Size:
    """A comparison of that many tasks and repetitions. The rest is for both sides together, with no early stop."""

    tasks: int
    repetitions: int
    runs: int
    cost_usd: float | None
    duration_ms: float | None  # one run at a time


@frozen(kw_only=True)
class Sizes:
    """What it takes to see a change in one direction."""

    with_these_tasks: Size | None  # None when no number of repetitions is enough
    by_repetitions: tuple[Size, ...]


@frozen(kw_only=True)
class Planning(Displayed):
    """`drop` or `gain` is None when the pass rate leaves no room for that change."""

    change: float
    power: float
    tasks: int
    pass_rate: float
    # Runs of one task were seen to vary. Otherwise as much variation as there can be is assumed.
    is_noise_measured: bool = field(repr=False)
    drop: Sizes | None = field(repr=False)
    gain: Sizes | None = field(repr=False)
    never_passed: tuple[str, ...] = field(repr=count_only)


def _noise(summaries: Sequence[Summary]) -> float | None:
    """The mean variance of one run within its task. Two agents differ by at least as much as one does from itself."""
    if repeated := [each for each in summaries if each.repetitions > 1]:
        return fmean(each.pass_hat_k[1] - each.pass_hat_k[2] for each in repeated)
    firsts = [{task.task_id: task.passed / len(task.runs) for task in each.tasks} for each in summaries]
    gaps = [
        [abs(one[task] - other[task]) for task in one if task in other] for one, other in pairwise(firsts)
    ]
    return min((fmean(each) / 2 for each in gaps if each), default=None)


@frozen
class _Model:
    """`room` is the share of runs that could change: the passes for a drop, and the rest for a gain."""

    change: float
    power: float
    room: float
    noise: float
    is_drop: bool

    def tasks_needed(self, repetitions: int) -> int:
        kept, squares = 1 - self.change / self.room, self.room - min(self.noise, self.room * (1 - self.room))
        noise = (self.room - squares + kept * self.room - kept**2 * squares) / repetitions
        effect = (1 - kept) ** 2 * squares
        # The variance of a task's change, as the test takes it to be and as it is.
        assumed = noise + effect / (2 * repetitions - 1) if self.is_drop else noise + effect
        actual = noise if self.is_drop else noise + effect - self.change**2
        spread = NORMAL * sqrt(assumed) + NormalDist().inv_cdf(self.power) * sqrt(max(actual, 0))
        root = (spread + sqrt(spread**2 + 4 * self.change / repetitions)) / (2 * self.change)
        return max(ceil(root**2), 1 if self.is_drop else _FEWEST_TASKS_FOR_A_GAIN)


def _sizes(model: _Model, tasks: int, cost: float | None, duration_ms: float | None) -> Sizes | None:
    if model.change > model.room:
        return None

    def size(count: int, repetitions: int) -> Size:
        runs = 2 * count * repetitions
        return Size(count, repetitions, runs, cost and runs * cost, duration_ms and runs * duration_ms)

    enough = (each for each in range(1, _MOST_REPETITIONS + 1) if model.tasks_needed(each) <= tasks)
    return Sizes(
        with_these_tasks=next((size(tasks, each) for each in enough), None),
        by_repetitions=tuple(size(model.tasks_needed(each), each) for each in _REPETITIONS),
    )


def _between(value: object, least: float, most: float) -> float:
    if not least <= (number := values.number(value)) <= most:
        raise Refusal(f"must be from {least:g} to {most:g}; write 5% as 0.05", code=ErrorCode.INVALID_OPTIONS)
    return number


@returns_result(ErrorCode.INVALID_REPORT)
def plan(
    reports: Sequence[EvaluationReport] | Mapping[str, EvaluationReport],
    change: float = 0.05,
    power: float = 0.8,
) -> Planning:
    """What it takes to see a `change` in pass rate in that share of tries, which is the `power`."""
    change, power = (
        prefixed("change:", _between, change, 0.001, 1),
        prefixed("power:", _between, power, 0.5, 0.999),
    )
    summaries = [summary_of(each) for each in checked_reports(reports).values()]
    rate, measured = fmean(each.pass_rate.value for each in summaries), _noise(summaries)
    noise = rate * (1 - rate) if measured is None else measured
    costs = [
        total_cost({name: metric.mean for name, metric in each.metrics.items()})
        for each in summaries
        if COST in each.metrics
    ]
    prices = fmean(costs) if costs else None, max(each.duration_ms.mean for each in summaries) or None
    tasks = {task.task_id for each in summaries for task in each.tasks}
    units = len(tasks) - max(len(each.tasks) - each.independent_tasks for each in summaries)
    passed = {task.task_id for each in summaries for task in each.tasks if task.passed}
    return Planning(
        change=change,
        power=power,
        tasks=len(tasks),
        pass_rate=rate,
        is_noise_measured=measured is not None,
        drop=_sizes(_Model(change, power, rate, noise, True), len(tasks), *prices),
        gain=_sizes(_Model(change, power, 1 - rate, noise, False), units, *prices),
        never_passed=tuple(sorted(tasks - passed)),
    )
