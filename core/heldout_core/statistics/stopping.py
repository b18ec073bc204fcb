"""When a duel or a race has seen enough. Each rule is immutable, and looks after every turn, in planned order.

Here z is one side's lead in standard deviations of a fair walk, and f is the share of the planned pairs that are done.

- A change is clear once z reaches `clear_lead`, which a fair walk does in under 2% of duels. For a gain, the tasks'
  own totals are the steps.
- A change is no longer expected once even a lucky remainder would not bring it: z < 2 sqrt(f) - 1.7 sqrt(1 - f).
  That adds no false alarm, and proves nothing. Late in a duel it would save little and lose much, so it is not used.
- A drop beyond a margin is ruled out once a bet against it has paid forty to one.
- Only a clear loss ends a duel while a limit on a metric is undecided.
- After any ending but a clear loss, tasks that are unseen or far behind still run, since one broken task hides in
  an average. Such a task is a regression only if the whole has not improved. So if one turns up while a gain is
  still open, every run is made after all.
- A race drops a candidate that trails a rival by 2.8 sqrt(1 - f). Its last two go on until one is clearly ahead, or
  that is no longer expected.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import combinations
from math import exp, log, log1p, sqrt
from typing import NamedTuple

from heldout_core.digests import shuffle_key
from heldout_core.reports.records import Goal, RunRecord
from heldout_core.statistics.decision import FALSE_ALARMS, PValue
from heldout_core.statistics.exact_tests import normal_tail
from heldout_core.statistics.leads import DuelCounts, Layout, Lead, Match, errors_in_a_row, verdict_so_far
from heldout_core.statistics.set_aside import OUTAGE_SHARE

# A duel gives up only between these shares of the planned pairs.
_LEAST_SHARE, _MOST_SHARE = 0.15, 0.75
# With fewer, even a candidate that lost them all might not be significant.
_LEAST_BASELINE_PASSES = 10
# A rise in time or cost often comes from a few tasks, so a limit waits for every task or for this many.
_TASKS_TO_DECIDE_A_LIMIT = 100
# The tests of errors and of scores, and a race's winner, have a small share of the false alarms.
_FURTHER_LEAD = 0.7
_WINNERS_FURTHER_LEAD = 0.15
# Groups are few, so their lead moves in large steps and stays above the bar for longer by chance.
_FURTHER_LEAD_OF_GROUPS = 0.15
_WORRYING_ERRORS = 2
_STAKES = (0.25, 0.5, 0.75)
_ODDS = 40
_HOPELESS = 2.8


class Ending(StrEnum):
    """Why a duel or race needed no more runs."""

    CLEAR_LOSS = "clear-loss"
    CLEAR_GAIN = "clear-gain"
    NO_REGRESSION_EXPECTED = "no-regression-expected"
    NO_CHANGE_EXPECTED = "no-change-expected"
    DROP_RULED_OUT = "drop-ruled-out"


def clear_lead(pairs: int) -> float:
    """A fit to the exact chances of a fair walk: 2.87 for 100 pairs, 3.03 for 400 and 3.49 for a million."""
    return sqrt(2.7 + 3.62 * log(log(max(pairs, 50))))


def p_value_of_a_lead(z: float, clear: float) -> PValue:
    return PValue(min(1.0, FALSE_ALARMS * normal_tail(z) / normal_tail(clear)))


def shuffled_positions(task_ids: Sequence[str], seed: int) -> list[int]:
    return sorted(range(len(task_ids)), key=lambda position: shuffle_key(seed, task_ids[position]))


def _lead_to_go_on(share: float) -> float:
    return 2 * sqrt(share) - 1.7 * sqrt(1 - share)


def lead_to_go_on_in_a_race(share: float) -> float:
    return 2.1 * sqrt(share) - 2 * sqrt(1 - share)


def losses(counts: DuelCounts) -> tuple[float, float, float]:
    """In answers, through errors and in score, past what an outage may explain; each is held to `clear_lead`."""
    excused = OUTAGE_SHARE * counts.layout.pairs
    answers = Lead(counts.answers.net + min(counts.passes_lost_in_bursts, excused), counts.answers.squares)
    score = Lead(counts.score.net + min(counts.score_lost_in_bursts, excused), counts.score.squares)
    errors = Lead(counts.errors.net - excused, counts.errors.squares)
    more_errors = errors.z if counts.match.passes.net <= 0 else 0
    return -answers.z, more_errors - _FURTHER_LEAD, -score.z - _FURTHER_LEAD


def _possible_loss(counts: DuelCounts) -> float:
    """The z of the last test as things stand, whichever side's errors in a row turn out to be an outage."""
    net = min(counts.answers.net, counts.match.answers.net)
    variance = counts.answers.squares if counts.group_sizes else counts.variance_within_tasks
    return -Lead(net, variance).z


def rules_out_drop(counts: DuelCounts) -> bool:
    margin, tasks, lead = counts.layout.stopping.max_drop, len(counts.layout.units), counts.cautious
    # Groups and repetitions make the pairs within a round depend on each other, so only whole rounds are fair.
    is_fair = counts.pairs % tasks == 0 or (not counts.group_sizes and counts.pairs < tasks)
    if margin is None or not is_fair:
        return False
    pairs_by_change = {
        1: (lead.squares + lead.net) / 2,
        -1: (lead.squares - lead.net) / 2,
        0: counts.pairs - lead.squares,
    }
    winnings = (
        sum(pairs * log1p(stake * (margin + change)) for change, pairs in pairs_by_change.items())
        for stake in _STAKES
    )
    # The tasks of a group may win or lose together, so between them they place one bet.
    largest_group = max(counts.group_sizes.values(), default=1)
    return sum(exp(min(each / largest_group, _ODDS)) for each in winnings) >= _ODDS * len(_STAKES)


def _has_undecided_limit(counts: DuelCounts) -> bool:
    has_seen_enough = counts.pairs >= min(len(counts.layout.units), _TASKS_TO_DECIDE_A_LIMIT)
    return not all(
        has_seen_enough and abs(excess.z) >= clear_lead(counts.layout.pairs) for _, excess in counts.limits
    )


def _gain_may_come(counts: DuelCounts) -> bool:
    bar = _lead_to_go_on(counts.pairs / counts.layout.pairs)
    return counts.match.gain() >= bar or (counts.score.net > 0 and counts.score.z >= bar)


def _ending(counts: DuelCounts) -> Ending | None:
    """Any ending but a clear loss."""
    stopping, planned = counts.layout.stopping, counts.layout.pairs
    if (
        stopping.goal is Goal.EVERY_LOSS
        or counts.errors.z >= _WORRYING_ERRORS
        or _has_undecided_limit(counts)
    ):
        return None
    share = counts.pairs / planned
    bar = _lead_to_go_on(share)
    score_may_fall = counts.score.net < 0 and -counts.score.z >= bar
    if score_may_fall or (stopping.max_drop is not None and not rules_out_drop(counts)):
        return None
    if counts.match.gain() >= clear_lead(planned):
        # The tasks in doubt run on alone, and their losses must not swamp the gain that the reports show.
        return Ending.CLEAR_GAIN if 2 * counts.pairs_in_doubt <= counts.match.passes.net else None
    if counts.baseline_passes < _LEAST_BASELINE_PASSES or not counts.candidate_passes:
        return None
    if stopping.goal is Goal.CHANGE and _gain_may_come(counts):
        return None
    if stopping.max_drop is not None:
        return Ending.DROP_RULED_OUT
    if counts.group_sizes:
        bar += _FURTHER_LEAD_OF_GROUPS
    if not _LEAST_SHARE <= share <= _MOST_SHARE or _possible_loss(counts) >= bar:
        return None
    return Ending.NO_CHANGE_EXPECTED if stopping.goal is Goal.CHANGE else Ending.NO_REGRESSION_EXPECTED


class DuelRule(NamedTuple):
    """The baseline is candidate 0."""

    counts: DuelCounts
    ending: Ending | None = None
    has_ruled_out_drop: bool = False
    gain_at_ending: float = 0
    is_gain_open: bool = False  # it ended without waiting for a gain that could still have come
    needs_every_run: bool = False  # the rule is over, but has not settled the duel

    @property
    def layout(self) -> Layout:
        return self.counts.layout

    @property
    def is_over(self) -> bool:
        if self.ending is None:
            return False
        return self.ending is Ending.CLEAR_LOSS or self.needs_every_run or not self.counts.pairs_in_doubt

    def wants(self, candidate: int, position: int) -> bool:
        return self.ending is None or (not self.is_over and self.counts.is_in_doubt(position))

    def after(self, position: int, runs: Mapping[int, RunRecord]) -> "DuelRule":
        counts = self.counts.after(position, runs[0], runs[1])
        is_clear_loss = max(losses(counts)) >= clear_lead(counts.layout.pairs)
        if is_clear_loss and not self.is_gain_open:
            return DuelRule(counts, Ending.CLEAR_LOSS)
        if self.ending:
            rule = self._replace(counts=counts)
        elif ending := _ending(counts):
            is_gain_open = ending is not Ending.CLEAR_GAIN and _gain_may_come(counts)
            rule = DuelRule(counts, ending, rules_out_drop(counts), counts.match.gain(), is_gain_open)
        else:
            return DuelRule(counts)
        # The tasks in doubt were picked for their losses, so those cannot say whether the whole got better or worse.
        return rule._replace(needs_every_run=rule.is_gain_open and (is_clear_loss or counts.has_broken_task))


class RaceRule(NamedTuple):
    layout: Layout
    running: tuple[int, ...]  # the candidates that are not dropped
    matches: Mapping[tuple[int, int], Match]
    latest_errors: Mapping[int, int]  # of each candidate, in a row
    dropped: tuple[int, ...] = ()  # the latest first
    turns: int = 0
    ending: Ending | None = None

    @property
    def is_over(self) -> bool:
        return self.ending is not None

    @property
    def clear_lead(self) -> float:
        return clear_lead(self.layout.pairs) + _WINNERS_FURTHER_LEAD

    @property
    def last_lead(self) -> float:
        """Of whichever of the last two is ahead."""
        match = self.matches[self.running[0], self.running[1]]
        return max(match.gain(), match.gain(-1))

    def wants(self, candidate: int, position: int) -> bool:
        return self.ending is None and candidate in self.running

    def after(self, position: int, runs: Mapping[int, RunRecord]) -> "RaceRule":
        unit, share = self.layout.units[position], (self.turns + 1) / self.layout.pairs
        in_a_row = {each: errors_in_a_row(self.latest_errors[each], runs[each]) for each in self.running}
        verdicts = {each: verdict_so_far(runs[each], in_a_row[each]) for each in self.running}
        matches = {
            (first, second): self.matches[first, second].after(verdicts[first], verdicts[second], unit)
            for first, second in combinations(self.running, 2)
        }
        deficits = dict.fromkeys(self.running, 0.0)
        for (first, second), match in matches.items():
            # In the first half a deficit must show without the errors that are set aside, too.
            sizes = match.passes.z, match.passes.z if 2 * share > 1 else match.answers.pairs.z
            deficits[first], deficits[second] = (
                max(deficits[first], min(sizes)),
                max(deficits[second], -max(sizes)),
            )
        bar, ranked = _HOPELESS * sqrt(1 - share), sorted(self.running, key=deficits.__getitem__)
        hopeless = [each for each in ranked[2:] if deficits[each] > bar > 0]
        running = tuple(each for each in self.running if each not in hopeless)
        rule = RaceRule(self.layout, running, matches, in_a_row, (*hopeless, *self.dropped), self.turns + 1)
        if len(running) > 2 or share == 1:
            return rule
        if rule.last_lead >= self.clear_lead:
            return rule._replace(ending=Ending.CLEAR_GAIN)
        may_get_ahead = rule.last_lead >= lead_to_go_on_in_a_race(share) + _FURTHER_LEAD
        is_settled = deficits[ranked[1]] > bar and not may_get_ahead
        return rule._replace(ending=Ending.NO_CHANGE_EXPECTED) if is_settled else rule


def duel_rule(layout: Layout) -> DuelRule:
    return DuelRule(DuelCounts.of(layout))


def race_rule(layout: Layout) -> RaceRule:
    candidates = range(len(layout.stopping.candidate_ids))
    matches = dict.fromkeys(combinations(candidates, 2), Match())
    return RaceRule(layout, tuple(candidates), matches, dict.fromkeys(candidates, 0))
