"""Measure what duels and races save by stopping early, and what that costs in detection and false alarms.

Usage: python benchmarks/simulate_duels.py [--trials N] [--seed S] [--swe-bench RESULTS.csv] [WORD ...]
Words pick the cases whose names hold them. Exits 1 when a target is missed.

Every trial goes through the product's own schedule and assessment. Four runs are under way at once, their times vary
as an agent's do, and 1% of them are errors. A share counts every run that was started.
"""

import argparse
import csv
import gzip
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from heapq import heappop, heappush
from itertools import permutations
from random import Random
from time import perf_counter
from typing import NamedTuple

from attrs import evolve
from simulated_agents import task_rates

from heldout_core import EvaluationReport, ExpectedEvidence, Provenance, RunRecord, Task, Verdict
from heldout_core.lifecycle.schedule import History, RunOrder, Start, Stop, order_for, schedule_for
from heldout_core.lifecycle.settings import Settings
from heldout_core.reports.records import Goal, Stopping
from heldout_core.statistics.assessment import assessment_of
from heldout_core.statistics.gates import ComparisonGate, FailOn
from heldout_core.statistics.ranking import ranking_of
from heldout_core.suites.identity import dependent_tasks

CONCURRENCY, ERROR_RATE, BASELINE_RATE = 4, 0.01, 0.6
Agents = Sequence[Sequence[float]]  # each one's chance of passing each task


class Case(NamedTuple):
    """`found` bounds the share of trials that fail the gate, or for a race that have the full run's winner."""

    name: str
    draw: Callable[[Random], Agents]
    rounds: int
    goal: Goal = Goal.REGRESSION
    most_share: float = 1.0
    found: tuple[float, float] = (0.0, 1.0)
    least_power: float = 0.0  # how often the duel fails the gate, as a share of how often the full run does
    is_stored: bool = False
    gate: ComparisonGate = ComparisonGate()
    outage: int = 0  # errors of the candidate in a row
    outage_code: str = "MODEL_FAILED"
    error_rates: tuple[float, ...] = ()  # of the provider, for each side
    crash_shares: tuple[float, ...] = ()  # of its failures, on which each side raises
    raising_tasks: int = 0  # neighbours in the suite, on which the candidate always raises
    group_size: int = 1  # within one repetition, the tasks of a group share one draw of luck
    luck_lasts: bool = False  # that draw holds for all repetitions
    slowdown: float = 1.0  # of the candidate
    thinning: int = 1  # a long duel takes long to simulate, so it gets fewer trials


def lowered(tasks: int, drop: float, random: Random, rate: float = BASELINE_RATE) -> Agents:
    rates = task_rates(random, tasks, rate)
    return rates, [each * (1 - drop / rate) for each in rates]


def one_broken(tasks: int, random: Random) -> Agents:
    rates = task_rates(random, tasks - 1, BASELINE_RATE)
    return [1.0, *rates], [0.0, *rates]


def gain_with_one_broken(tasks: int, before: float, after: float, random: Random) -> Agents:
    rates = task_rates(random, tasks - 1, before)
    kept_failures = (1 - after) / (1 - before)
    return [1.0, *rates], [0.0, *(1 - (1 - each) * kept_failures for each in rates)]


def steady(tasks: int, random: Random) -> Agents:
    """Two agents that give the same verdicts every time."""
    return [[float(random.random() < BASELINE_RATE) for _ in range(tasks)]] * 2


def alike(tasks: int, count: int, random: Random) -> Agents:
    return [task_rates(random, tasks, BASELINE_RATE)] * count


@cache
def systems(path: str) -> list[list[float]]:
    passes: dict[str, dict[str, float]] = defaultdict(dict)
    with (gzip.open if path.endswith(".gz") else open)(path, "rt") as file:
        for row in csv.DictReader(file):
            passes[row["system"]][row["task"]] = float(row["pass"])
    return [[own[task] for task in sorted(own)] for own in passes.values()]


@cache
def pairs_with_gap(path: str, least: float, most: float) -> list[Agents]:
    pairs = permutations(systems(path), 2)
    return [pair for pair in pairs if least <= (sum(pair[0]) - sum(pair[1])) / len(pair[0]) < most]


def real_pair(path: str, least: float, most: float, random: Random) -> Agents:
    return random.choice(pairs_with_gap(path, least, most))


def real_field(path: str, count: int, random: Random) -> Agents:
    return random.sample(systems(path), count)


def gate_cases() -> Iterator[Case]:
    """Crashes, bursts, a broken task beside a gain, small drops, groups and limits."""
    rare, same = (0.0, 0.05), partial(lowered, 50, 0, rate=0.7)
    yield Case("500 x 1, the same verdicts every time", partial(steady, 500), 1, most_share=0.45, found=rare)
    for who, shares in (("baseline", (1 / 3, 0)), ("candidate", (0, 1 / 3))):
        yield Case(f"50 x 8, the {who} raises on some failures", same, 8, found=rare, crash_shares=shares)
    yield Case("50 x 8, both raise on all failures", same, 8, found=rare, crash_shares=(1, 1))
    yield Case(
        "50 x 8, 16 exceptions in a row", same, 8, found=rare, outage=16, outage_code="AGENT_EXCEPTION"
    )
    yield Case("200 x 1, 19 neighbouring tasks raise", partial(lowered, 200, 0), 1, raising_tasks=19)
    gain = partial(gain_with_one_broken, 100, 0.09, 0.38)
    yield Case("100 x 8, 9% to 38% with one task broken", gain, 8, found=rare, thinning=2)
    strict = ComparisonGate(FailOn.BROKEN)
    yield Case("100 x 8, the same with --fail-on broken", gain, 8, found=(0.7, 1), gate=strict, thinning=2)
    yield Case("80 x 5, 3.5-point drop", partial(lowered, 80, 0.035, rate=0.45), 5, least_power=0.9)
    for rounds in (1, 4):
        grouped = Case("", partial(lowered, 200, 0), rounds, group_size=10, thinning=rounds)
        yield grouped._replace(name=f"20 groups of 10 x {rounds}, no change", found=rare, most_share=0.45)
    yield grouped._replace(
        name="20 groups of 10 x 4, no change, luck lasts", found=rare, most_share=0.45, luck_lasts=True
    )
    yield grouped._replace(name="20 groups of 10 x 4, 15-point drop", draw=partial(lowered, 200, 0.15))
    limited = Case("", same, 8, gate=ComparisonGate(max_rise={"time": "20%"}))
    yield limited._replace(name="50 x 8, time rises 30%, limit of 20%", slowdown=1.3, least_power=0.9)
    yield limited._replace(name="50 x 8, time does not rise, limit of 20%", found=rare)


def cases(swe_bench: str | None) -> Iterator[Case]:
    same, rare = partial(lowered, 50, 0), (0.0, 0.05)
    yield Case("50 x 8, no change, --gate", same, 8, most_share=0.45, found=rare)
    yield Case(
        "50 x 8, no change, --gate, stored baseline", same, 8, most_share=0.23, found=rare, is_stored=True
    )
    yield Case("50 x 8, no change", same, 8, Goal.CHANGE, found=rare)
    yield Case(
        "50 x 8, no change, --gate --max-drop 0.1", same, 8, found=rare, gate=ComparisonGate(max_drop=0.1)
    )
    yield Case("50 x 8, no change, 16 errors in a row, --gate", same, 8, found=rare, outage=16)
    yield Case("50 x 8, no change, 10% errors, --gate", same, 8, found=rare, error_rates=(0.1, 0.1))
    yield Case("50 x 8, errors rise to 15%, --gate", same, 8, found=(0.9, 1), error_rates=(0.01, 0.15))
    yield Case("50 x 8, 5-point drop, --gate", partial(lowered, 50, 0.05), 8)
    yield Case("50 x 8, 10-point drop, --gate", partial(lowered, 50, 0.1), 8, found=(0.9, 1))
    yield Case("50 x 8, 20-point drop", partial(lowered, 50, 0.2), 8, Goal.CHANGE, 0.23, (0.99, 1))
    yield Case("50 x 8, one broken task, --gate", partial(one_broken, 50), 8, found=(0.95, 1))
    for tasks, rounds, thinning in (
        (10, 4, 1),
        (20, 1, 1),
        (200, 1, 1),
        (1000, 1, 4),
        (10, 64, 2),
        (50, 64, 8),
    ):
        draw = partial(lowered, tasks, 0)
        yield Case(f"{tasks} x {rounds}, no change", draw, rounds, Goal.CHANGE, found=rare, thinning=thinning)
    yield from gate_cases()
    for count in (2, 8):
        yield Case(
            f"race of {count} alike, 50 x 8", partial(alike, 50, count), 8, Goal.WINNER, thinning=count // 2
        )
    if swe_bench:
        gap = partial(partial, real_pair, swe_bench)
        yield Case("SWE-bench, gap under 2 points, --gate", gap(-0.0199, 0.0199), 1, most_share=0.5)
        yield Case(
            "SWE-bench, gap of 10 to 20 points, --gate", gap(0.1, 0.2), 1, most_share=0.26, found=(0.99, 1)
        )
        yield Case("SWE-bench, gap over 20 points, --gate", gap(0.2, 1), 1, most_share=0.09, found=(0.99, 1))
        eight = partial(real_field, swe_bench, 8)
        yield Case("SWE-bench, race of 8", eight, 1, Goal.WINNER, 0.3, (0.99, 1), thinning=2)


@cache
def suite(tasks: int, group_size: int) -> list[Task]:
    expected = ExpectedEvidence(("x",))
    return [
        Task(id=f"t{n}", prompt=f"{n}", expected_public_evidence=expected, group=f"g{n // group_size}")
        for n in range(tasks)
    ]


class Played(NamedTuple):
    share: float  # of the planned runs, that were paid for
    reports: list[EvaluationReport]
    in_full: list[EvaluationReport]  # had every run been made
    seconds: float  # that the schedule took


def all_runs(
    random: Random, case: Case, order: RunOrder, side: int, rates: Sequence[float]
) -> dict[str, RunRecord]:
    """What one side would do in each planned run."""
    is_candidate = side > 0
    error_rate = case.error_rates[side] if case.error_rates else ERROR_RATE
    crash_share = case.crash_shares[side] if case.crash_shares else 0
    outage_start = random.randrange(len(order))
    first_raising = random.randrange(len(rates) - case.raising_tasks + 1)
    luck: dict[tuple[int, int], float] = defaultdict(random.random)
    runs = {}
    for turn, planned in enumerate(order):
        draw = planned.position // case.group_size, 0 if case.luck_lasts else planned.repetition
        passes = luck[draw] < rates[planned.position]
        code = None
        if is_candidate and 0 <= turn - outage_start < case.outage:
            code = case.outage_code
        elif is_candidate and 0 <= planned.position - first_raising < case.raising_tasks:
            code = "AGENT_EXCEPTION"
        elif random.random() < error_rate:
            code = "MODEL_FAILED"
        elif crash_share and not passes and random.random() < crash_share:
            code = "AGENT_EXCEPTION"
        verdict = Verdict.ERROR if code else Verdict.PASS if passes else Verdict.FAIL
        duration = random.lognormvariate(7, 0.7) * (case.slowdown if is_candidate else 1)
        runs[planned.run_id] = RunRecord(
            planned.task.id, planned.run_id, f"agent-{side}", verdict, {}, duration, code
        )
    return runs


def play(random: Random, case: Case) -> Played:
    agents = case.draw(random)
    tasks = suite(len(agents[0]), case.group_size)
    stopping = Stopping(
        goal=case.goal,
        seed=random.getrandbits(32),
        max_drop=case.gate.max_drop,
        max_rise=case.gate.max_rise,
        candidate_ids=tuple(f"agent-{side}" for side in range(len(agents))),
    )
    settings = Settings(repetitions=case.rounds, concurrency=CONCURRENCY)
    order = order_for(tasks, settings, len(agents), stopping)
    every = [all_runs(random, case, order, side, rates) for side, rates in enumerate(agents)]
    histories = [History(is_stored=case.is_stored and not side) for side in range(len(agents))]
    runs = [dict(own) if history.is_stored else {} for own, history in zip(every, histories, strict=True)]
    began = perf_counter()
    schedule, under_way, now, paid = schedule_for(order, settings, histories, stopping), [], 0.0, 0
    while True:
        if len(under_way) < CONCURRENCY:
            schedule, step = schedule.next(runs)
            if isinstance(step, Stop):
                break
            if isinstance(step, Start):
                run_id = step.planned.run_id
                heappush(under_way, (now + every[step.candidate][run_id].duration_ms, step.candidate, run_id))
                paid += 1
                continue
        now, side, run_id = heappop(under_way)
        runs[side][run_id] = every[side][run_id]
        schedule = schedule.after(runs[side][run_id], side)
    seconds = perf_counter() - began
    made = Provenance(
        in_rounds=True, asked_digests={task.id: task.id for task in tasks}, groups=dependent_tasks(tasks)
    )
    early = evolve(made, stopping=stopping, planned_rounds=case.rounds)
    counted = step.counted or [None] * len(runs)
    reports = [
        order.report(own, counted[side], None, evolve(early, side=side)) for side, own in enumerate(runs)
    ]
    # An outage strikes runs that were made one after another, so its report has to keep their order.
    in_order = evolve(made, stopping=stopping) if case.outage else made
    in_full = [order.report(own, None, None, in_order) for own in every]
    return Played(paid / len(agents) / len(order), reports, in_full, seconds)


def trial(random: Random, case: Case) -> tuple[float, bool, bool]:
    """The share of runs; then for a duel whether it failed the gate, and whether it does when everything is run.

    For a race, whether its winner has the most passes when everything is run, and whether it was called ahead.
    """
    share, reports, in_full, _ = play(random, case)
    if case.goal is Goal.WINNER:
        ranking = ranking_of({each.candidate_id: each for each in reports})
        passes = {each.candidate_id: each.public_metrics.passed_runs for each in in_full}
        return share, passes[ranking.winner] == max(passes.values()), ranking.is_ahead
    found, found_in_full = assessment_of(*reports), assessment_of(*in_full)
    assert found.planned_rounds, "the assessment follows the duel's own rule"
    # A margin fails the gate whenever it is not ruled out, which is no alarm.
    gate = evolve(case.gate, max_drop=None)
    return share, not gate.check(found).passed, not gate.check(found_in_full).passed


def measure(options: argparse.Namespace, case: Case) -> tuple[str, bool]:
    random, trials = Random(f"{options.seed} {case.name}"), max(1, options.trials // case.thinning)
    outcomes = [trial(random, case) for _ in range(trials)]
    share, found, other = (sum(each) / trials for each in zip(*outcomes, strict=True))
    met = share <= case.most_share and case.found[0] <= found <= case.found[1]
    met &= found >= case.least_power * other
    if "alike" in case.name or case.found[1] <= 0.05:
        met &= other <= 0.05
    return (
        f"{case.name:48} {trials:6,} {share:7.1%} {found:10.1%} {other:10.1%}  {'ok' if met else 'MISSED'}",
        met,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000, help="for each case")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--swe-bench", help="the table that examples/swe-bench describes")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    chosen = [
        case for case in cases(options.swe_bench) if any(word in case.name for word in options.words or [""])
    ]
    print(f"{'':48} trials   share gate fails    in full\n{'':63} or winner   or ahead")
    missed = False
    with ProcessPoolExecutor() as pool:
        for line, met in pool.map(partial(measure, options), chosen):
            print(line, flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    raise SystemExit(main())
