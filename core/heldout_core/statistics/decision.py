"""The one rule for "did it get better?" once the runs are in.

- A loss is a claim about this suite, so every run is evidence, within its task. A gain is a claim about work like
  this suite, so the task or its group is the unit.
- The tasks of a group may share their luck, so together they are one piece of evidence of a loss too.
- An agent's own error is a run that it did not pass. Here an error is only one that is set aside (`set_aside.py`),
  and a pair of runs is answered when it has none.
- The main test of a loss takes the answered pairs, so no error can hide one. A gain must show both there and over
  all runs.
- Further tests look for passes lost to errors, more errors, one broken task, and a lower score. A burst of errors
  is left out of them.
- A broken task is a regression unless there is a significant gain. It is named either way.
- All tests of a loss share one 5% chance of a false alarm. Which of them apply is decided from the layout and from
  both sides together, never from which side did better, so sharing it out that way keeps the bound.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, StrEnum, auto
from itertools import chain, zip_longest
from typing import NamedTuple

from attrs import astuple, frozen

from heldout_core.messages import Verdict
from heldout_core.statistics.exact_tests import (
    Tail,
    fisher_tail,
    sign_flip,
    sign_flip_of_amounts,
    within_tasks,
)

FALSE_ALARMS = 0.05
_MAIN_LEVEL = 0.025
# When no single task can be significant, the main test takes a part of that share: enough for five losses in a row.
_MAIN_LEVEL_ALONE = 0.032
# What a duel's early looks add to the chance that the main test fires, counted on a fair walk.
_COST_OF_LOOKING = 0.0125
_SHARE_AFTER_AN_EARLY_STOP = 0.1
# The squares of groups' totals over those of their repetitions. It is about 1 if each repetition has its own luck.
_SPREAD_OF_LASTING_LUCK = 1.25


class Decision(StrEnum):
    REGRESSED = "regressed"
    IMPROVED = "improved"
    INCONCLUSIVE = "inconclusive"


@frozen
class TaskScore:
    """Counts over a task's pairs of runs."""

    pairs: int = 0
    baseline_passes: int = 0
    candidate_passes: int = 0
    lost_to_errors: int = 0  # the baseline passed and the candidate had an error
    won_from_errors: int = 0  # the other way round
    baseline_errors: int = 0
    candidate_errors: int = 0
    unanswered_pairs: int = 0  # with an error on either side

    @classmethod
    def of(cls, pairs: Iterable[tuple[Verdict, Verdict]]) -> "TaskScore":
        """From the baseline's and the candidate's verdict in each pair."""
        counts = [0] * 8
        for pair in pairs:
            for index in _COUNTED_IN[pair]:
                counts[index] += 1
        return cls(*counts)

    @property
    def difference(self) -> int:
        return self.candidate_passes - self.baseline_passes

    @property
    def difference_from_errors(self) -> int:
        return self.won_from_errors - self.lost_to_errors

    @property
    def answered(self) -> "TaskScore":
        """The same for the pairs in which both sides answered."""
        if not self.unanswered_pairs:
            return self
        return TaskScore(
            self.pairs - self.unanswered_pairs,
            self.baseline_passes - self.lost_to_errors,
            self.candidate_passes - self.won_from_errors,
        )


def _counted_in(before: Verdict, after: Verdict) -> list[int]:
    passed, errors = ([before is each, after is each] for each in (Verdict.PASS, Verdict.ERROR))
    fields = (True, *passed, passed[0] and errors[1], passed[1] and errors[0], *errors, any(errors))
    return [index for index, holds in enumerate(fields) if holds]


_COUNTED_IN = {(before, after): _counted_in(before, after) for before in Verdict for after in Verdict}


def added(scores: Iterable[TaskScore]) -> TaskScore:
    rows = [[count * each for each in astuple(score)] for score, count in Counter(scores).items()]
    return TaskScore(*map(sum, zip(*rows, strict=True)))


class Looks(Enum):
    ONE = auto()
    LAST_OF_A_DUEL = auto()
    AFTER_AN_EARLY_STOP = auto()  # by a rule that cannot be replayed


class Levels(NamedTuple):
    """One-sided, and 0 for a test that does not apply. `single_tasks` is divided among the tasks."""

    gain: float
    answers: float
    passes: float
    errors: float
    single_tasks: float
    score: float


def task_can_break(tasks: int, rounds: int, baseline_passes: int, candidate_passes: int) -> bool:
    """Whether such a fall in one task could be significant by itself."""
    return (
        fisher_tail(rounds, candidate_passes, rounds, baseline_passes) < (FALSE_ALARMS - _MAIN_LEVEL) / tasks
    )


def one_task_can_break(tasks: int, rounds: int) -> bool:
    """Whether a task that falls from all passes to none could be significant by itself."""
    return task_can_break(tasks, rounds, rounds, 0)


def levels(looks: Looks, *, single_tasks: bool, errors: bool, scores: bool) -> Levels:
    main = _MAIN_LEVEL if single_tasks else _MAIN_LEVEL_ALONE
    left = FALSE_ALARMS - main - _COST_OF_LOOKING * (looks is Looks.LAST_OF_A_DUEL)
    weights = (3 * errors, errors, 8 * single_tasks, 3 * scores)
    own = (_MAIN_LEVEL, main, *(left * each / (sum(weights) or 1) for each in weights))
    return Levels(
        *(each * (_SHARE_AFTER_AN_EARLY_STOP if looks is Looks.AFTER_AN_EARLY_STOP else 1) for each in own)
    )


def _independent_changes(changes: Sequence[Sequence[float]], units: Sequence[int]) -> list[float]:
    """The pieces of evidence of a loss, from the change in each pair of each task.

    A group gives one in each repetition. If the groups that gained did so repetition after repetition, then a group's
    luck may last, and each group gives only one. Only gains are asked, so that a lasting loss cannot excuse itself.
    """
    members: dict[int, list[Sequence[float]]] = defaultdict(list)
    for own, unit in zip(changes, units, strict=True):
        members[unit].append(own)
    alone = [change for tasks in members.values() if len(tasks) == 1 for change in tasks[0]]
    groups = [
        list(map(sum, zip_longest(*tasks, fillvalue=0))) for tasks in members.values() if len(tasks) > 1
    ]
    gained = [rounds for rounds in groups if sum(rounds) > 0]
    spread_of_totals = sum(sum(rounds) ** 2 for rounds in gained)
    spread_of_rounds = sum(change**2 for rounds in gained for change in rounds)
    if spread_of_totals > _SPREAD_OF_LASTING_LUCK * spread_of_rounds:
        return [*alone, *map(sum, groups)]
    return [*alone, *chain(*groups)]


# What a test counts: the pairs that it takes, and how many of the baseline's and the candidate's runs are hits.
_Counted = Callable[[TaskScore], tuple[int, int, int]]


def passes(score: TaskScore) -> tuple[int, int, int]:
    return score.pairs, score.baseline_passes, score.candidate_passes


def answered_passes(score: TaskScore) -> tuple[int, int, int]:
    return passes(score.answered)


def _answers(score: TaskScore) -> tuple[int, int, int]:
    return score.pairs, score.pairs - score.baseline_errors, score.pairs - score.candidate_errors


def _all_answers_lost(score: TaskScore) -> tuple[int, int, int]:
    return score.answered.pairs, score.answered.baseline_passes, 0


class Tally(NamedTuple):
    """All is by task. `units` gives tasks that are not independent the same number."""

    scores: Sequence[TaskScore]
    units: Sequence[int]
    # The counts of each pair by itself. They are needed, and given, only where there are groups.
    by_pair: Sequence[Sequence[TaskScore]] = ()

    def of_tasks(self, positions: Sequence[int]) -> "Tally":
        return Tally(
            [self.scores[each] for each in positions],
            [self.units[each] for each in positions],
            [self.by_pair[each] for each in positions] if self.by_pair else (),
        )

    def test(self, counted: _Counted) -> Tail:
        """Whether the candidate has fewer of what is counted, on this suite."""
        if not self.by_pair:
            return within_tasks(map(counted, self.scores))
        changes = [[after - before for _, before, after in map(counted, own)] for own in self.by_pair]
        return sign_flip(map(int, _independent_changes(changes, self.units)))


class Evidence(NamedTuple):
    tally: Tally
    lasting: Tally  # without the pairs in a burst of the candidate's errors
    # By task, the change in a judge's score in each pair. It is empty where scores say no more than verdicts.
    score_changes: Sequence[Sequence[float]] = ()
    # No short outage can have struck all the runs of one task, so its errors may count against it.
    in_rounds: bool = False

    @property
    def scores(self) -> Sequence[TaskScore]:
        return self.tally.scores

    @property
    def units(self) -> Sequence[int]:
        return self.tally.units


class PValue(NamedTuple):
    """Scaled by the level of its test, so that it is significant just when it is below 0.05."""

    value: float = 1.0
    error: float = 0.0

    @classmethod
    def of(cls, test: Tail, direction: int, level: float) -> "PValue":
        scale = FALSE_ALARMS / level
        return (
            cls(min(1.0, test.towards(direction) * scale), test.error * scale)
            if test.total * direction > 0
            else cls()
        )

    @property
    def is_significant(self) -> bool:
        return self.value < FALSE_ALARMS


NO_EVIDENCE = PValue()


@frozen(kw_only=True)
class Significance:
    """What each test found. `broken` and `fixed` are positions among the tasks."""

    lost_answers: PValue = NO_EVIDENCE
    lost_passes: PValue = NO_EVIDENCE
    more_errors: PValue = NO_EVIDENCE
    lower_score: PValue = NO_EVIDENCE
    gain: PValue = NO_EVIDENCE
    higher_score: PValue = NO_EVIDENCE
    gain_needs_errors: bool = False
    broken: tuple[int, ...] = ()
    fixed: tuple[int, ...] = ()

    @property
    def decision(self) -> Decision:
        losses = (self.lost_answers, self.lost_passes, self.more_errors, self.lower_score)
        if min(losses).is_significant:
            return Decision.REGRESSED
        if min(self.gain, self.higher_score).is_significant:
            return Decision.IMPROVED
        return Decision.REGRESSED if self.broken else Decision.INCONCLUSIVE


def summed_by_unit(amounts: Iterable[float], units: Iterable[int]) -> list[float]:
    sums: dict[int, float] = {}
    for amount, unit in zip(amounts, units, strict=True):
        sums[unit] = sums.get(unit, 0) + amount
    return list(sums.values())


def gain_tests(scores: Sequence[TaskScore], units: Sequence[int], level: float) -> tuple[PValue, PValue]:
    """Over all runs, and where both answered: a baseline that met an outage is not a worse agent."""

    def test(own: Iterable[TaskScore]) -> PValue:
        return PValue.of(
            sign_flip(map(int, summed_by_unit((each.difference for each in own), units))), 1, level
        )

    overall = test(scores)
    has_errors = any(each.unanswered_pairs for each in scores)
    return overall, test(each.answered for each in scores) if has_errors else overall


def levels_for(evidence: Evidence, looks: Looks, layout: tuple[int, int] | None = None) -> Levels:
    """`layout` is the tasks and rounds that were planned, if not all were run."""
    return levels(
        looks,
        single_tasks=one_task_can_break(
            *layout or (len(evidence.scores), max(each.pairs for each in evidence.scores))
        ),
        errors=any(each.unanswered_pairs for each in evidence.scores),
        scores=any(evidence.score_changes),
    )


def changed_tasks(evidence: Evidence, direction: int, level_of_each: float) -> tuple[int, ...]:
    """A task is judged on each side's answers, unless errors are so many that they are what happened to it."""

    def has_changed(score: TaskScore) -> bool:
        counts_errors = evidence.in_rounds and direction < 0 and 2 * score.unanswered_pairs > score.pairs
        before = score.pairs - score.baseline_errors * (not counts_errors), score.baseline_passes
        after = score.pairs - score.candidate_errors * (not counts_errors), score.candidate_passes
        return fisher_tail(*(before + after if direction > 0 else after + before)) < level_of_each

    return tuple(
        position for position, score in enumerate(evidence.scores) if level_of_each and has_changed(score)
    )


def decide(evidence: Evidence, allowed: Levels) -> Significance:
    scores, lasting, changes = evidence.scores, evidence.lasting, evidence.score_changes
    net = sum(each.difference for each in scores)
    gains = gain_tests(scores, evidence.units, allowed.gain)
    found = {"lost_answers": PValue.of(evidence.tally.test(answered_passes), -1, allowed.answers)}
    if allowed.passes and net < 0:
        found["lost_passes"] = PValue.of(lasting.test(passes), -1, allowed.passes)
    if allowed.errors and net <= 0:  # errors in the place of wrong answers do not outweigh more passes
        found["more_errors"] = PValue.of(lasting.test(_answers), -1, allowed.errors)
    if allowed.score and (by_task := list(map(sum, changes))) and sum(by_task) < 0:
        found["lower_score"] = PValue.of(
            sign_flip_of_amounts(_independent_changes(changes, evidence.units)), -1, allowed.score
        )
    elif allowed.score and sum(by_task) > 0 and net >= 0:
        found["higher_score"] = PValue.of(
            sign_flip_of_amounts(summed_by_unit(by_task, evidence.units)), 1, allowed.gain
        )
    return Significance(
        **found,
        gain=max(gains),
        gain_needs_errors=gains[0].is_significant and not gains[1].is_significant,
        broken=changed_tasks(evidence, -1, allowed.single_tasks / len(scores)),
        fixed=changed_tasks(evidence, 1, allowed.single_tasks / len(scores)),
    )


def can_regress(tally: Tally, allowed: Levels) -> bool:
    """Whether a candidate that answered as often, and never rightly, would be `regressed`."""
    return tally.test(_all_answers_lost).towards(-1) < allowed.answers
