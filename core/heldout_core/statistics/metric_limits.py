"""Limits on metrics and time, as gates and duels read them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from heldout_core.errors import Refusal
from heldout_core.metrics import SCORE
from heldout_core.reports.records import RunRecord
from heldout_core.statistics.set_aside import tested_score
from heldout_core.validation import values

TIME = "time"  # a run's duration, in seconds, unless a metric has that name
_AMOUNT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(%?)\s*")


def read_limit(value: object, may_be_relative: bool) -> tuple[float, bool]:
    """The amount, and whether it is a share of the baseline's."""
    if not isinstance(value, str):
        return values.number(value), False
    if not (found := _AMOUNT.fullmatch(value)) or (found[2] and not may_be_relative):
        forms = "a number or a percentage such as 20%" if may_be_relative else "a number"
        raise Refusal(f"must be {forms}; change it")
    return values.number(float(found[1]) / (100 if found[2] else 1)), bool(found[2])


def _amount(run: RunRecord, metric: str) -> float | None:
    if metric == SCORE:
        return tested_score(run)
    if metric == TIME and TIME not in run.public_metrics:
        return run.duration_ms / 1000
    return run.public_metrics.get(metric)


class ChangeLimit(NamedTuple):
    """How far a metric's mean may move. `direction` is 1 for a rise and -1 for a fall."""

    metric: str
    direction: int
    amount: float
    is_relative: bool

    def excess(self, baseline: RunRecord, candidate: RunRecord) -> float:
        """How far one pair of runs is past the limit, negative if within it, and 0 if it cannot tell."""
        before, after = _amount(baseline, self.metric), _amount(candidate, self.metric)
        if before is None or after is None:
            return 0
        allowed = self.amount * abs(before) if self.is_relative else self.amount
        return self.direction * (after - before) - allowed


def change_limits(
    max_rise: Mapping[str, float | str], max_fall: Mapping[str, float | str]
) -> tuple[ChangeLimit, ...]:
    return tuple(
        ChangeLimit(metric, direction, *read_limit(given, may_be_relative=True))
        for direction, limits in ((1, max_rise), (-1, max_fall))
        for metric, given in limits.items()
    )
