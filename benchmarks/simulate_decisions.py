"""Measure how often the intervals hold the truth and how often the decision is right.

Usage: python benchmarks/simulate_decisions.py [--trials N] [--seed S]. Exits 1 when a target is missed.

Trials feed counts of passes to the functions that `summarize` and `assess` call, which spares building and
validating some hundred million rows.
"""

import argparse
from collections.abc import Sequence
from itertools import product
from random import Random
from typing import NamedTuple

from simulated_agents import UNEVEN_TASKS, count_passes, task_rates

from heldout_core.statistics.decision import (
    Decision,
    Evidence,
    Looks,
    Significance,
    Tally,
    TaskScore,
    decide,
    levels_for,
)
from heldout_core.statistics.intervals import Interval, agreeing, delta_interval, rate_interval

TASKS = (10, 20, 50, 200)
REPETITIONS = (1, 4, 16)
RATES = (0.5, 0.8, 0.95)
LIKENESS = (UNEVEN_TASKS, 5.0, None)
DROP = 0.1


class Cell(NamedTuple):
    tasks: int
    repetitions: int
    rate: float
    likeness: float | None

    def __str__(self) -> str:
        spread = f"beta of weight {self.likeness:g}" if self.likeness else "equal tasks"
        return f"{self.tasks} x {self.repetitions} at {self.rate}, {spread}"


class Shares(NamedTuple):
    rate_covered: float
    no_change_covered: float
    even_drop_covered: float
    collapse_covered: float
    false_alarms: float
    detected: float


def holds(interval: Interval, truth: float) -> bool:
    return interval.low <= truth <= interval.high


def assessed(before: Sequence[int], after: Sequence[int], repetitions: int) -> tuple[Significance, Interval]:
    scores = [TaskScore(repetitions, *passes) for passes in zip(before, after, strict=True)]
    tally = Tally(scores, range(len(scores)))
    evidence = Evidence(tally, lasting=tally)
    found = decide(evidence, levels_for(evidence, Looks.ONE))
    delta = delta_interval([(each.difference, repetitions) for each in scores])
    return found, agreeing(
        delta, found.gain.is_significant - found.lost_answers.is_significant, len(scores) * repetitions
    )


def trial(random: Random, cell: Cell) -> Shares:
    """A baseline against an identical agent, one worse on every task, and one that lost whole tasks."""
    tasks, repetitions, rate, likeness = cell
    rates, kept = task_rates(random, tasks, rate, likeness), 1 - DROP / rate
    before, same, worse = (
        count_passes(random, [each * scale for each in rates], repetitions) for scale in (1, 1, kept)
    )
    collapsed = [passes * (random.random() < kept) for passes in same]
    unchanged, lower, lost = (assessed(before, after, repetitions) for after in (same, worse, collapsed))
    return Shares(
        holds(rate_interval([(passes, repetitions) for passes in before]), rate),
        holds(unchanged[1], 0),
        holds(lower[1], -DROP),
        holds(lost[1], -DROP),
        unchanged[0].decision is Decision.REGRESSED,
        lower[0].decision is Decision.REGRESSED,
    )


def simulate(cell: Cell, trials: int, seed: int) -> Shares:
    random = Random(f"{seed} {cell}")
    outcomes = [trial(random, cell) for _ in range(trials)]
    return Shares(*(sum(column) / trials for column in zip(*outcomes, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="for each cell")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    cells = [Cell(*each) for each in product(TASKS, REPETITIONS, RATES, LIKENESS)]
    found = {cell: simulate(cell, options.trials, options.seed) for cell in cells}
    power_cell = Cell(50, 8, 0.6, UNEVEN_TASKS)
    power = {power_cell: simulate(power_cell, options.trials, options.seed)}
    targets = (
        ("coverage of the pass rate", found, "rate_covered", 0.9, 1.0),
        ("coverage of the delta, no change", found, "no_change_covered", 0.9, 1.0),
        ("coverage of the delta, even drop", found, "even_drop_covered", 0.9, 1.0),
        ("coverage of the delta, lost tasks", found, "collapse_covered", 0.9, 1.0),
        ("false regressed", found, "false_alarms", 0.0, 0.05),
        ("detection of 0.6 to 0.5", power, "detected", 0.9, 1.0),
    )
    print(f"{len(cells)} cells, {options.trials:,} trials each, seed {options.seed}; the worst cell of each:")
    missed = False
    for label, results, measure, least, most in targets:
        shares = {cell: getattr(each, measure) for cell, each in results.items()}
        worst = (min if least else max)(shares, key=shares.__getitem__)
        met = least <= shares[worst] <= most
        missed |= not met
        target = f"at least {least:.0%}" if least else f"at most {most:.0%}"
        print(f"{label:34} {shares[worst]:6.1%}  {target:12}  {'ok' if met else 'MISSED':6}  {worst}")
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
