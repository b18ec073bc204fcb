"""What starts next, or why the evaluation stops, as an immutable state machine. Its rules:

- A turn is one planned run, which each candidate makes in its turn. Who goes first moves on by one with each
  task and each round, so that drift in a provider falls on all alike.
- A run that is among the runs so far is not made again, unless it is an error and errors are retried. One
  whose answer was kept is only graded.
- A stopping rule says which runs it still wants. It sees each turn in planned order, never in the order they ended,
  so it decides alike at any concurrency. Runs start only a few turns ahead of it, and count only if it still wants
  them when it gets there. A duel's rule may end by asking for every run, and those passed over are then made.
- Once the budget is spent, or a candidate's runs keep ending in errors, no run starts. The evaluation stops when
  those under way have ended. A resume makes the runs of such an outage again.

The runs so far are the shell's to hold, by candidate and then by run id, so that each step costs the same
however many there are.
"""

from collections.abc import Container, Mapping, Sequence
from functools import reduce
from itertools import chain, groupby
from typing import NamedTuple, Protocol

from attrs import evolve, field, frozen

from heldout_core.errors import ErrorCode, EvaluationError, Refusal, returns_result
from heldout_core.lifecycle.calls import PlannedRun
from heldout_core.lifecycle.settings import Settings
from heldout_core.messages import Completed, RunError, Verdict
from heldout_core.metrics import COST, JUDGE_COST, FrozenDict
from heldout_core.reports.records import (
    EvaluationReport,
    Goal,
    Provenance,
    RunRecord,
    Stopping,
    count_only,
    run_id_of,
    tally,
)
from heldout_core.statistics.intervals import evidence_units
from heldout_core.statistics.leads import Layout
from heldout_core.statistics.set_aside import is_beyond_chance, is_own_error
from heldout_core.statistics.stopping import DuelRule, duel_rule, race_rule, shuffled_positions
from heldout_core.suites.identity import dependent_tasks
from heldout_core.suites.task import Task

RunsSoFar = Sequence[Mapping[str, RunRecord]]
# Ten runs at 0.1 must reach 1, although their floating-point sum falls just short.
_ROUNDING = 1e-9
_ERRORS_IN_AN_OUTAGE = 20
_MOST_TIMEOUTS_WITHOUT_A_PRICE = 3
# Further ahead wastes runs at a stop. Nearer leaves workers waiting for one slow run.
_TURNS_AHEAD_FOR_A_WORKER = 3
_SHARE_OF_TURNS_AHEAD = 0.02


@frozen
class RunOrder(Sequence[PlannedRun]):
    """The turns of an evaluation: task by task, as in its report, or in rounds of one repetition.

    `shuffled` gives the positions of the tasks in the order that they come within a round. `only` gives
    each task's repetitions when an evaluation that stopped early is graded again.
    """

    tasks: Sequence[Task] = field(repr=count_only)
    repetitions: int = 1
    in_rounds: bool = False
    shuffled: Sequence[int] = field(default=(), repr=False)
    only: Sequence[int] = field(default=(), repr=False)

    def __len__(self) -> int:
        return len(self.tasks) * self.repetitions

    def __getitem__(self, turn: int) -> PlannedRun:  # type: ignore[override]
        if not 0 <= turn < len(self.tasks) * self.repetitions:
            raise IndexError(turn)
        if self.in_rounds:
            earlier, position = divmod(turn, len(self.tasks))
        else:
            position, earlier = divmod(turn, self.repetitions)
        position = self.shuffled[position] if self.shuffled else position
        run_id = run_id_of(position, earlier, self.repetitions)
        return PlannedRun(self.tasks[position], run_id, earlier + 1, position)

    def report(
        self,
        runs: Mapping[str, RunRecord],
        counted: Sequence[int] | None = None,
        suite_digest: str | None = None,
        provenance: Provenance = Provenance(),  # noqa: B008 - it is frozen
    ) -> EvaluationReport:
        """One candidate's report, numbered as an evaluation of that many rounds would be.

        `counted` says how many repetitions of each task count, if not all.
        """
        counted = counted or self.only or [self.repetitions] * len(self.tasks)
        rows, rounds = [], max(counted)
        for position, count in enumerate(counted):
            for earlier in range(count):
                row = runs[run_id_of(position, earlier, self.repetitions)]
                rows.append(
                    row
                    if rounds == self.repetitions
                    else evolve(row, run_id=run_id_of(position, earlier, rounds))
                )
        provenance = evolve(provenance, skipped_runs=len(self) - len(rows))
        return EvaluationReport(
            rows[0].candidate_id, tuple(rows), tally(rows), suite_digest=suite_digest, provenance=provenance
        )


@frozen
class Budget:
    """A ceiling on the cost that runs report, and what they have reported so far."""

    ceiling: float
    reported: float = 0
    priced_runs: int = 0
    unpriced_answers: int = 0
    agent_cost: float = 0
    # A run that was stopped before it reported its cost is taken to have cost as much as the others, on average.
    unpriced_timeouts: int = 0

    @property
    def spent(self) -> float:
        return self.reported + self.unpriced_timeouts * self.agent_cost / max(self.priced_runs, 1)

    def after(self, run: RunRecord, counted: bool = False) -> "Budget":
        """`counted` says that the agent's cost was in the budget already, as that of a kept attempt is."""
        cost = run.public_metrics.get(COST)
        agent, judge = max(cost or 0, 0), max(run.public_metrics.get(JUDGE_COST, 0), 0)
        return Budget(
            self.ceiling,
            self.reported + judge + (0 if counted else agent),
            self.priced_runs + (cost is not None),
            self.unpriced_answers + (cost is None and run.verdict is not Verdict.ERROR and not counted),
            self.agent_cost + agent,
            self.unpriced_timeouts + (cost is None and run.error_code == RunError.AGENT_TIMEOUT),
        )

    @returns_result(ErrorCode.BUDGET_REACHED)
    def check(self) -> None:
        """Whether a further run may start."""
        if self.unpriced_answers and not self.priced_runs:
            raise Refusal(
                f"max_cost cannot be kept, because the agent reports no {COST} metric; "
                "report that metric or drop --max-cost",
                code=ErrorCode.INVALID_OPTIONS,
            )
        if self.unpriced_timeouts >= _MOST_TIMEOUTS_WITHOUT_A_PRICE and not self.priced_runs:
            raise Refusal(
                "the budget may be spent, since every run so far timed out before it reported a cost; "
                "raise --timeout or drop --max-cost"
            )
        if self.spent >= self.ceiling * (1 - _ROUNDING):
            estimate = (
                f" (estimated for {self.unpriced_timeouts:,} that timed out)"
                if self.unpriced_timeouts
                else ""
            )
            raise Refusal(
                f"the runs so far cost {self.spent:.6g}{estimate}, which reaches the budget of {self.ceiling:.6g}; "
                "raise --max-cost to go on"
            )


@frozen(slots=False)
class ErrorStreak:
    """One candidate's latest errors in a row, and what came before them.

    They are no outage if they fall on only a task or two, or if the agent crashes so often that they may be chance.
    """

    tasks_in_suite: int
    answers: int = 0
    earlier_crashes: int = 0  # its own errors before the streak, outside any outage
    errors: tuple[RunRecord, ...] = field(default=(), repr=count_only)

    def after(self, run: RunRecord) -> "ErrorStreak":
        if run.verdict is Verdict.ERROR:
            return ErrorStreak(self.tasks_in_suite, self.answers, self.earlier_crashes, (*self.errors, run))
        crashes = sum(map(is_own_error, self.errors)) if self.errors and not self.is_outage else 0
        return ErrorStreak(self.tasks_in_suite, self.answers + 1, self.earlier_crashes + crashes)

    @property
    def is_outage(self) -> bool:
        count, earlier_runs = len(self.errors), self.answers + self.earlier_crashes
        least_tasks = min(3 if self.answers else 2, self.tasks_in_suite)
        if count < _ERRORS_IN_AN_OUTAGE or len({run.task_id for run in self.errors}) < least_tasks:
            return False
        if not any(map(is_own_error, self.errors)):
            return True
        usual_rate = self.earlier_crashes / earlier_runs if earlier_runs else 0
        return is_beyond_chance(count, count, usual_rate, earlier_runs + count)

    def failure(self) -> EvaluationError:
        codes = ", ".join(dict.fromkeys(str(run.error_code) for run in self.errors))
        return EvaluationError(
            ErrorCode.AGENT_FAILING,
            f"the last {len(self.errors):,} runs of {self.errors[-1].candidate_id} all ended in errors ({codes}); "
            "mend the cause and resume, which makes them again, or add --keep-going to count them and go on",
        )


def outage_runs(tries: Sequence[RunRecord], tasks: int) -> set[str]:
    """The ids of the stored runs that were part of an outage."""
    found: set[str] = set()
    streak = ErrorStreak(tasks)
    for is_error, runs in groupby(tries, lambda run: run.verdict is Verdict.ERROR):
        if not is_error:
            streak = reduce(ErrorStreak.after, runs, streak)
        elif (streak := evolve(streak, errors=tuple(runs))).is_outage:
            found.update(run.run_id for run in streak.errors)
    return found


class StoppingRule(Protocol):
    """An immutable judge of which runs are still needed. A task is known by its position in the suite."""

    @property
    def is_over(self) -> bool: ...
    def wants(self, candidate: int, position: int) -> bool:
        """Once this is false, it stays so."""

    def after(self, position: int, runs: Mapping[int, RunRecord]) -> "StoppingRule":
        """Take the next turn's runs, by candidate."""


@frozen(kw_only=True, eq=False)
class Plan:
    """What never changes during an evaluation. `answers` are kept ones, and `redo` errors to make again.

    Both go by candidate and run id. No run of a candidate in `stored` is ever made.
    """

    order: Sequence[PlannedRun]
    candidates: int = 1
    retry_errors: bool = False
    answers: Mapping[tuple[int, str], Completed] = field(factory=dict, repr=False)
    redo: Container[tuple[int, str]] = field(default=frozenset(), repr=False)
    stored: Container[int] = frozenset()
    turns_ahead: int = 1  # of what a stopping rule has seen

    def is_due(self, earlier: RunRecord | None, candidate: int = 0) -> bool:
        if candidate in self.stored:
            return False
        if earlier is None or earlier.verdict is not Verdict.ERROR:
            return earlier is None
        key = candidate, earlier.run_id
        return self.retry_errors or key in self.redo or key in self.answers


class Start(NamedTuple):
    """Make this run, with the candidate at this position."""

    candidate: int
    planned: PlannedRun


class Wait(NamedTuple):
    """Nothing can start until the runs under way have ended."""

    running: int


class Stop(NamedTuple):
    """The evaluation is over. With a rule, `counted` gives for each candidate how many runs of each task count."""

    counted: Sequence[Sequence[int]] | None = None
    error: EvaluationError | None = None


class _Seen(NamedTuple):
    """A turn that the rule has seen, and those before it."""

    position: int
    candidates: tuple[int, ...]
    earlier: "_Seen | None"


@frozen(slots=False, eq=False)
class Schedule:
    """Where an evaluation stands. Ask `next` what to do, and tell `after` of each run that it started."""

    plan: Plan
    budget: Budget | None = None
    rule: StoppingRule | None = None
    streaks: tuple[ErrorStreak | None, ...] = ()  # by candidate, for those whose outages stop the evaluation
    _slot: int = 0  # how many runs, of all candidates, were started or passed over
    _running: int = 0
    _error: EvaluationError | None = None
    # These are kept only for a rule.
    _looked_at: int = 0
    _seen: _Seen | None = field(default=None, repr=False)
    _under_way: frozenset[tuple[int, str]] = frozenset()

    def next(self, runs: RunsSoFar) -> tuple["Schedule", Start | Wait | Stop]:
        plan, rule, slot, error = self.plan, self.rule, self._slot, self._error
        looked_at, seen, under_way, turns = self._looked_at, self._seen, self._under_way, len(plan.order)
        start = None
        while not (rule and rule.is_over):
            if rule and (looked_at + 1) * plan.candidates <= slot:
                planned = plan.order[looked_at]
                wanted = [each for each in range(plan.candidates) if rule.wants(each, planned.position)]
                if under_way.isdisjoint([(each, planned.run_id) for each in wanted]):
                    if wanted:
                        rule = rule.after(
                            planned.position, {each: runs[each][planned.run_id] for each in wanted}
                        )
                        seen = _Seen(planned.position, tuple(wanted), seen)
                    looked_at += 1
                    continue
            if slot == turns * plan.candidates or (
                rule and slot == (looked_at + plan.turns_ahead) * plan.candidates
            ):
                break
            if (due := _due_at(plan, rule, runs, slot)) and (error := error or self._objection()):
                break
            slot += 1
            if start := due:
                under_way = under_way | {(start.candidate, start.planned.run_id)} if rule else under_way
                break
        running = self._running + (start is not None)
        state = Schedule(
            plan, self.budget, rule, self.streaks, slot, running, error, looked_at, seen, under_way
        )
        if start or running:
            return state, start or Wait(running)
        if isinstance(rule, DuelRule) and rule.needs_every_run:
            return Schedule(plan, self.budget, None, self.streaks).next(runs)
        # The runs that were under way may have made the one that could not start needless.
        if rule and (rule.is_over or looked_at == turns):
            return state, Stop(_counted(plan, seen))
        return state, Stop(None, error)

    def _objection(self) -> EvaluationError | None:
        if self.budget and (error := self.budget.check().swap().value_or(None)):
            return error
        return next(
            (each.failure() for each in self.streaks if each and each.errors and each.is_outage), None
        )

    def after(self, run: RunRecord, candidate: int = 0) -> "Schedule":
        """A started run has ended, and is among the runs so far."""
        budget = self.budget and self.budget.after(run, (candidate, run.run_id) in self.plan.answers)
        streaks, under_way = self.streaks, self._under_way and self._under_way - {(candidate, run.run_id)}
        if streaks and (streak := streaks[candidate]):
            streaks = (*streaks[:candidate], streak.after(run), *streaks[candidate + 1 :])
        rest = self._error, self._looked_at, self._seen, under_way
        return Schedule(self.plan, budget, self.rule, streaks, self._slot, self._running - 1, *rest)


def _due_at(plan: Plan, rule: StoppingRule | None, runs: RunsSoFar, slot: int) -> Start | None:
    turn, place = divmod(slot, plan.candidates)
    planned = plan.order[turn]
    candidate = (planned.position + planned.repetition - 1 + place) % plan.candidates
    if rule and not rule.wants(candidate, planned.position):
        return None
    if not plan.is_due(runs[candidate].get(planned.run_id), candidate):
        return None
    answer = plan.answers.get((candidate, planned.run_id))
    return Start(candidate, planned if answer is None else evolve(planned, answer=answer))


def _counted(plan: Plan, seen: _Seen | None) -> list[list[int]]:
    tasks = len(plan.order) // plan.order[len(plan.order) - 1].repetition
    counted = [[0] * tasks for _ in range(plan.candidates)]
    while seen:
        for candidate in seen.candidates:
            counted[candidate][seen.position] += 1
        seen = seen.earlier
    return counted


class History(NamedTuple):
    """What one candidate brings to an evaluation."""

    tries: Sequence[RunRecord] = ()
    attempts: Mapping[str, Completed] = FrozenDict()  # those that are still to be graded
    reused_cost: float = 0  # what other results had paid for some of those
    is_finished: bool = False
    is_adapter: bool = False  # whether the agent runs through one of our own adapters
    is_stored: bool = False  # its runs are all that there will be


def order_for(
    tasks: Sequence[Task], settings: Settings, candidates: int, stopping: Stopping | None
) -> RunOrder:
    """Files are often sorted by subject or difficulty, so whatever may stop in mid-round is shuffled."""
    shuffled = shuffled_positions([task.id for task in tasks], stopping.seed) if stopping else ()
    return RunOrder(tasks, settings.repetitions, settings.in_rounds or candidates > 1, shuffled)


def schedule_for(
    order: RunOrder, settings: Settings, histories: Sequence[History], stopping: Stopping | None
) -> Schedule:
    """The schedule of an evaluation, a duel or a race."""
    tasks, sides = len(order.tasks), list(enumerate(histories))
    watched = [each.is_adapter and not settings.keep_going and not each.is_finished for each in histories]
    plan = Plan(
        order=[each for each in order if each.repetition <= order.only[each.position]]
        if order.only
        else order,
        candidates=len(histories),
        retry_errors=settings.retry_errors,
        answers={(at, run_id): attempt for at, each in sides for run_id, attempt in each.attempts.items()},
        redo={(at, run_id) for at, each in sides if watched[at] for run_id in outage_runs(each.tries, tasks)},
        stored={at for at, each in sides if each.is_stored},
        turns_ahead=max(
            _TURNS_AHEAD_FOR_A_WORKER * settings.concurrency, int(_SHARE_OF_TURNS_AHEAD * len(order))
        ),
    )
    budget = None
    if settings.max_cost:
        kept = sum(attempt.public_metrics.get(COST, 0) for attempt in plan.answers.values())
        budget = Budget(settings.max_cost, kept - sum(each.reused_cost for each in histories))
        budget = reduce(
            Budget.after, chain(*(each.tries for each in histories if not each.is_stored)), budget
        )
    streaks = tuple(ErrorStreak(tasks) if each else None for each in watched)
    if stopping is None:
        return Schedule(plan, budget, None, streaks)
    units = evidence_units([task.id for task in order.tasks], dependent_tasks(order.tasks))
    layout = Layout(stopping, units, order.repetitions)
    return Schedule(
        plan, budget, race_rule(layout) if stopping.goal is Goal.WINNER else duel_rule(layout), streaks
    )
