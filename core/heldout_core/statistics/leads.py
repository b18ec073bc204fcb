"""What duels and races count as their runs come in. Each count is immutable, and a step costs the same at any size.

If two agents are alike, each pair of runs that differs is a fair coin, so one side's lead is a fair walk. Its size is
counted in standard deviations, z.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import sqrt
from typing import Generic, NamedTuple, TypeVar

from heldout_core.messages import Verdict
from heldout_core.reports.records import RunRecord, Stopping
from heldout_core.statistics.decision import one_task_can_break, task_can_break
from heldout_core.statistics.metric_limits import ChangeLimit, change_limits
from heldout_core.statistics.set_aside import is_set_aside, tested_score, tested_verdict

_Item = TypeVar("_Item")
_WIDTH = 48  # cubed, it is more than the most tasks there can be
_ERRORS_THAT_MAY_BE_AN_OUTAGE = 3  # in a row


class _ByTask(NamedTuple, Generic[_Item]):
    """An item for each task, in a tree of tuples, so that changing one costs the same however many there are."""

    tree: tuple[tuple[tuple[_Item, ...], ...], ...]

    def __repr__(self) -> str:
        return "<by task>"

    def at(self, index: int) -> _Item:
        return self.tree[index // _WIDTH**2][index // _WIDTH % _WIDTH][index % _WIDTH]

    def with_item(self, index: int, item: _Item) -> "_ByTask[_Item]":
        first, second, third = index // _WIDTH**2, index // _WIDTH % _WIDTH, index % _WIDTH
        tree, branch, leaf = list(self.tree), list(self.tree[first]), list(self.tree[first][second])
        leaf[third] = item
        branch[second] = tuple(leaf)
        tree[first] = tuple(branch)
        return _ByTask(tuple(tree))


def _for_each_task(item: _Item) -> _ByTask[_Item]:
    return _ByTask((((item,) * _WIDTH,) * _WIDTH,) * _WIDTH)


class Layout(NamedTuple):
    """`units` has a number for each task, which is the same for tasks that are not independent."""

    stopping: Stopping
    units: Sequence[int]
    rounds: int

    @property
    def pairs(self) -> int:
        return len(self.units) * self.rounds


class Lead(NamedTuple):
    """The sum of the second side's advantage in each pair, and of its squares."""

    net: float = 0
    squares: float = 0

    def after(self, change: float) -> "Lead":
        return Lead(self.net + change, self.squares + change * change) if change else self

    @property
    def z(self) -> float:
        return self.net / sqrt(self.squares) if self.squares else 0.0


class GroupedLead(NamedTuple):
    """A lead in which all the pairs of one unit count as one step. A pair without a unit is a step by itself."""

    pairs: Lead = Lead()
    unit_squares: float = 0
    by_unit: _ByTask[float] = _for_each_task(0.0)

    def after(self, change: float, unit: int | None) -> "GroupedLead":
        if not change:
            return self
        if unit is None:
            return GroupedLead(self.pairs.after(change), self.unit_squares + change * change, self.by_unit)
        earlier = self.by_unit.at(unit)
        squares = self.unit_squares + change * (2 * earlier + change)
        return GroupedLead(self.pairs.after(change), squares, self.by_unit.with_item(unit, earlier + change))

    @property
    def net(self) -> float:
        return self.pairs.net

    @property
    def squares(self) -> float:
        return max(self.pairs.squares, self.unit_squares)

    @property
    def z(self) -> float:
        return self.pairs.net / sqrt(self.squares) if self.pairs.squares else 0.0


def errors_in_a_row(earlier: int, run: RunRecord) -> int:
    return earlier + 1 if run.error_code else 0


def verdict_so_far(run: RunRecord, in_a_row: int) -> Verdict:
    """Only later runs can show whether errors in a row were an outage, so for now they are set aside."""
    return Verdict.ERROR if in_a_row >= _ERRORS_THAT_MAY_BE_AN_OUTAGE else tested_verdict(run)


class Match(NamedTuple):
    """How the second of two candidates stands against the first."""

    passes: Lead = Lead()
    # The passes in pairs with no error that is set aside. All the rounds of a task or group are one step.
    answers: GroupedLead = GroupedLead()

    def after(self, first: Verdict, second: Verdict, unit: int) -> "Match":
        if not (change := (second is Verdict.PASS) - (first is Verdict.PASS)):
            return self
        if Verdict.ERROR in (first, second):
            return Match(self.passes.after(change), self.answers)
        return Match(self.passes.after(change), self.answers.after(change, unit))

    def gain(self, direction: int = 1) -> float:
        """It must show between tasks, and must owe nothing to errors that are set aside."""
        return min(direction * self.answers.z, direction * self.passes.z)


class _TaskSoFar(NamedTuple):
    pairs: int = 0
    baseline_hopes: int = 0  # its passes, and the errors that are set aside and might have been passes
    candidate_passes: int = 0
    answered_pairs: int = 0
    answered_passes: int = 0  # of both sides together

    @property
    def variance(self) -> float:
        """Of the difference in passes, were the task's runs shuffled between the sides, as the last test does."""
        runs = 2 * self.answered_pairs
        return self.answered_passes * (runs - self.answered_passes) / (runs - 1) if runs else 0.0

    def may_be_broken(self, layout: Layout) -> bool:
        """It is unseen or far behind, and the rest of its runs could make that significant."""
        if self.pairs and 2 * (self.baseline_hopes - self.candidate_passes) <= self.pairs:
            return False
        most_passes = self.baseline_hopes + layout.rounds - self.pairs
        return task_can_break(len(layout.units), layout.rounds, most_passes, self.candidate_passes)

    def pairs_in_doubt(self, layout: Layout) -> int:
        return layout.rounds - self.pairs if self.may_be_broken(layout) else 0


class DuelCounts(NamedTuple):
    """What a duel has seen. Leads are the candidate's, and a pair is answered unless an error in it is set aside."""

    layout: Layout
    group_sizes: Mapping[int, int]  # by unit, for those of several tasks
    limits: Sequence[tuple[ChangeLimit, Lead]]  # each with the lead of the pairs that are past it
    pairs_in_doubt: int  # that the tasks which may be broken have left
    pairs: int = 0
    answered_pairs: int = 0
    baseline_passes: int = 0  # in the answered pairs
    candidate_passes: int = 0
    match: Match = Match()  # without the errors that may be an outage
    answers: GroupedLead = GroupedLead()
    errors: GroupedLead = GroupedLead()  # the provider's or the machine's
    score: GroupedLead = GroupedLead()
    cautious: Lead = Lead()  # the passes, taking each error of the baseline that is set aside for a pass
    variance_within_tasks: float = 0
    # What `answers` and `score` lost to the candidate's own errors in a row, which may yet prove an outage.
    passes_lost_in_bursts: int = 0
    score_lost_in_bursts: float = 0
    latest_errors: tuple[int, int] = (0, 0)  # of each side, in a row
    has_broken_task: bool = False  # one has made all its runs, and may still be broken
    tasks: _ByTask[_TaskSoFar] = _for_each_task(_TaskSoFar())

    @classmethod
    def of(cls, layout: Layout) -> "DuelCounts":
        limits = change_limits(layout.stopping.max_rise, layout.stopping.max_fall)
        return cls(
            layout,
            group_sizes={unit: size for unit, size in Counter(layout.units).items() if size > 1},
            limits=[(each, Lead()) for each in limits],
            pairs_in_doubt=layout.pairs if one_task_can_break(len(layout.units), layout.rounds) else 0,
        )

    def is_in_doubt(self, position: int) -> bool:
        return self.tasks.at(position).pairs_in_doubt(self.layout) > 0

    def after(self, position: int, baseline: RunRecord, candidate: RunRecord) -> "DuelCounts":
        layout, unit, task = self.layout, self.layout.units[position], self.tasks.at(position)
        group = unit if unit in self.group_sizes else None
        passed, passes = baseline.verdict is Verdict.PASS, candidate.verdict is Verdict.PASS
        had_error, has_error = is_set_aside(baseline), is_set_aside(candidate)
        is_answered = not (had_error or has_error)
        change = passes - passed if is_answered else 0
        old_score, new_score = tested_score(baseline), tested_score(candidate)
        score_change = 0 if old_score is None or new_score is None else new_score - old_score

        in_a_row = (
            errors_in_a_row(self.latest_errors[0], baseline),
            errors_in_a_row(self.latest_errors[1], candidate),
        )
        before, after = verdict_so_far(baseline, in_a_row[0]), verdict_so_far(candidate, in_a_row[1])
        might_have_passed = before is not Verdict.FAIL
        may_be_an_outage = after is Verdict.ERROR
        new_task = _TaskSoFar(
            task.pairs + 1,
            task.baseline_hopes + might_have_passed,
            task.candidate_passes + passes,
            task.answered_pairs + is_answered,
            task.answered_passes + (passed + passes if is_answered else 0),
        )
        is_broken = new_task.pairs == layout.rounds and new_task.may_be_broken(layout)
        return DuelCounts(
            layout,
            self.group_sizes,
            limits=[(each, lead.after(each.excess(baseline, candidate))) for each, lead in self.limits],
            pairs_in_doubt=self.pairs_in_doubt
            + new_task.pairs_in_doubt(layout)
            - task.pairs_in_doubt(layout),
            pairs=self.pairs + 1,
            answered_pairs=self.answered_pairs + is_answered,
            baseline_passes=self.baseline_passes + (passed and is_answered),
            candidate_passes=self.candidate_passes + passes,
            match=self.match.after(before, after, unit),
            answers=self.answers.after(change, group),
            errors=self.errors.after(has_error - had_error, group),
            score=self.score.after(score_change, group),
            cautious=self.cautious.after(passes - might_have_passed),
            variance_within_tasks=self.variance_within_tasks + new_task.variance - task.variance,
            passes_lost_in_bursts=self.passes_lost_in_bursts - (change if may_be_an_outage else 0),
            score_lost_in_bursts=self.score_lost_in_bursts - (score_change if may_be_an_outage else 0),
            latest_errors=in_a_row,
            has_broken_task=self.has_broken_task or is_broken,
            tasks=self.tasks.with_item(position, new_task),
        )
