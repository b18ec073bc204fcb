"""Each rule for stopping, at counts chosen on either side of its edge."""

from math import prod, sqrt

import pytest
from attrs import evolve

from heldout_core import Ending, Verdict
from heldout_core.reports.records import Goal, Stopping
from heldout_core.statistics.leads import Layout, Lead, Match
from heldout_core.statistics.stopping import clear_lead, duel_rule, p_value_of_a_lead, race_rule
from tests.core.reports.samples import row
from tests.core.statistics.reports import VERDICTS


def after_each(rule, turns, scores=None):
    """A turn has a letter for each candidate. The tasks come in order, round after round."""
    for turn, letters in enumerate(turns):
        runs = {side: row(1, VERDICTS[letter]) for side, letter in enumerate(letters)}
        if scores:
            runs = {side: evolve(run, public_metrics={"score": scores[side]}) for side, run in runs.items()}
        rule = rule.after(turn % len(rule.layout.units), runs)
        yield rule


def fed(rule, turns, scores=None):
    return list(after_each(rule, turns, scores))[-1]


def duel(tasks=100, rounds=1, units=None, **stopping):
    return duel_rule(Layout(Stopping(**stopping), units or range(tasks), rounds))


def first_ending(rule, turns, scores=None):
    """How many turns it took, and the ending; None if there was none."""
    endings = enumerate((each.ending for each in after_each(rule, turns, scores)), 1)
    return next((each for each in endings if each[1]), None)


def test_a_lead_is_counted_in_standard_deviations():
    assert Lead().z == 0
    assert Lead().after(3).after(0).after(-4).z == -1 / 5
    assert [round(clear_lead(pairs), 2) for pairs in (100, 400, 10**6)] == [2.87, 3.03, 3.49]
    assert clear_lead(2) == clear_lead(50) < clear_lead(51)
    assert [p_value_of_a_lead(z, 3).value for z in (3, 0)] == [pytest.approx(0.05), 1]


def test_a_gain_is_counted_between_tasks_and_owes_nothing_to_errors():
    match = Match()
    for unit in (0, 0, 0, 96, 96, 2304, 110_000):
        match = match.after(Verdict.FAIL, Verdict.PASS, unit)
    assert match.gain() == 7 / sqrt(3**2 + 2**2 + 1 + 1)
    assert match.after(Verdict.PASS, Verdict.FAIL, 0).answers.unit_squares == 2**2 + 2**2 + 1 + 1
    lucky = Match().after(Verdict.ERROR, Verdict.PASS, 0)
    assert (lucky.passes, lucky.gain()) == (Lead(1, 1), 0)


def test_only_pairs_in_which_both_answered_count_as_answers():
    counts = fed(duel(), ["pp", "pe", "ep", "ff", "fp"], scores=(0.25, 0.75)).counts
    assert (counts.pairs, counts.answered_pairs, counts.baseline_passes, counts.candidate_passes) == (
        5,
        3,
        1,
        3,
    )
    assert counts.score.pairs == Lead(1.5, 0.75)


@pytest.mark.parametrize(
    ("turns", "scores", "ending"),
    [
        (["pf"] * 20, None, (9, Ending.CLEAR_LOSS)),  # the root of 9 is the first past 2.87
        (["fp"] * 20, None, (9, Ending.CLEAR_GAIN)),
        (["pp"] * 20, (0.75, 0.25), (13, Ending.CLEAR_LOSS)),  # a score has to lead by 0.7 more
        (["fe"] * 40, None, (30, Ending.CLEAR_LOSS)),  # and errors as well, after the 10 of an outage
    ],
)
def test_a_change_is_clear_as_soon_as_it_leads_by_enough(turns, scores, ending):
    assert first_ending(duel(), turns, scores) == ending


def test_errors_are_no_clear_loss_for_a_candidate_that_passes_more():
    assert first_ending(duel(), ["fp"] + ["fe"] * 40) is None


def test_a_clear_loss_overrules_an_earlier_ending_unless_a_gain_was_still_open():
    early = fed(duel(50, 8, goal=Goal.REGRESSION, max_drop=0.5), ["pp"] * 20)
    assert (early.ending, early.has_ruled_out_drop, early.is_over) == (Ending.DROP_RULED_OUT, True, False)
    assert fed(early, ["pf"] * 10).needs_every_run
    lost = fed(early._replace(is_gain_open=False), ["pf"] * 10)
    assert (lost.ending, lost.has_ruled_out_drop, lost.is_over) == (Ending.CLEAR_LOSS, False, True)


@pytest.mark.parametrize(
    ("goal", "turns", "scores", "ending"),
    [
        # With no lead at all, 2 sqrt(f) passes 1.7 sqrt(1 - f) at 42%.
        (Goal.CHANGE, ["pp"] * 60, None, (42, Ending.NO_CHANGE_EXPECTED)),
        (Goal.REGRESSION, ["pp"] * 60, None, (42, Ending.NO_REGRESSION_EXPECTED)),
        (Goal.REGRESSION, ["fp"] * 4 + ["pp"] * 20, None, (15, Ending.NO_REGRESSION_EXPECTED)),
        (Goal.REGRESSION, ["ff"] * 50 + ["pp"] * 20, None, (60, Ending.NO_REGRESSION_EXPECTED)),
        (Goal.REGRESSION, ["pp"] * 60, (0.25, 0.75), (42, Ending.NO_REGRESSION_EXPECTED)),
        (Goal.CHANGE, ["pp"] * 60, (0.25, 0.26), None),
        (Goal.EVERY_LOSS, ["pp"] * 60, None, None),
    ],
)
def test_a_duel_gives_up_only_on_what_it_can_no_longer_expect(goal, turns, scores, ending):
    assert first_ending(duel(goal=goal), turns, scores) == ending


def test_a_duel_gives_up_neither_at_its_start_nor_near_its_end():
    gate = duel(300, goal=Goal.REGRESSION)
    assert first_ending(gate, ["fp"] * 4 + ["pp"] * 60) == (45, Ending.NO_REGRESSION_EXPECTED)
    assert first_ending(gate, ["pf"] + ["pp"] * 223 + ["fp"]) == (225, Ending.NO_REGRESSION_EXPECTED)
    assert first_ending(gate, ["pf"] + ["pp"] * 224 + ["fp"] + ["pp"] * 74) is None


def test_a_duel_gives_up_by_the_variance_of_its_last_test():
    """Two losses in one task vary less when its runs are shuffled than two coins do."""
    counts = fed(duel(2, 4), ["pf", "pp", "pf"]).counts
    assert (counts.answers.squares, counts.variance_within_tasks) == (2, pytest.approx(4 / 3))


@pytest.mark.parametrize(("scores", "goal"), [((1, 0.5), Goal.REGRESSION), ((0.5, 1), Goal.CHANGE)])
def test_a_score_that_is_still_moving_keeps_the_duel_going(scores, goal):
    assert first_ending(fed(duel(goal=goal), ["pp"], scores), ["pp"] * 90) is None


@pytest.mark.parametrize("start", [[], ["pf"], ["fp"] * 2, ["pf", "fp", "pf"], ["ef"]])
def test_a_drop_is_ruled_out_once_the_bets_against_it_have_paid_forty_to_one(start):
    turns = [*start, *["pp"] * 99][:99]
    changes = [{"pp": 0, "fp": 1}.get(each, -1) for each in turns]

    def paid(count):
        return (
            sum(prod(1 + stake * (0.2 + each) for each in changes[:count]) for stake in (0.25, 0.5, 0.75)) / 3
        )

    due = next(count for count in range(100) if paid(count) >= 40)
    rule = duel(goal=Goal.REGRESSION, max_drop=0.2)
    assert first_ending(rule, turns) == (due, Ending.DROP_RULED_OUT)


@pytest.mark.parametrize("layout", [{"tasks": 20, "rounds": 4}, {"units": [0, *range(39)], "rounds": 4}])
def test_pairs_that_depend_on_each_other_rule_out_a_drop_only_in_whole_rounds(layout):
    """A group of two tasks places one bet, so it takes twice the pairs."""
    due = 80 if "units" in layout else 40
    assert first_ending(duel(max_drop=0.2, goal=Goal.REGRESSION, **layout), ["pp"] * 99) == (
        due,
        Ending.DROP_RULED_OUT,
    )


def test_after_the_ending_only_tasks_that_are_unseen_or_may_be_broken_run():
    rule = fed(duel(34, 8), ["pf"] + ["fp"] * 32)
    assert (rule.ending, rule.gain_at_ending) == (Ending.CLEAR_GAIN, 31 / sqrt(33))
    assert ([task for task in range(34) if rule.wants(1, task)], rule.counts.pairs_in_doubt) == ([0, 33], 15)
    assert fed(rule, ["pf"]).wants(1, 0)
    assert not fed(rule, ["pp"]).wants(1, 0)  # one loss in two is no longer far behind


def test_a_gain_is_not_clear_while_the_tasks_in_doubt_could_take_half_of_it_back():
    assert first_ending(duel(34, 8), ["pf"] + ["fp"] * 33) == (33, Ending.CLEAR_GAIN)


def test_a_task_too_seldom_repeated_to_break_is_not_waited_for():
    assert fed(duel(), ["fp"] * 9).is_over


def race(candidates, tasks=100):
    stopping = Stopping(goal=Goal.WINNER, candidate_ids=tuple(map(str, range(candidates))))
    return race_rule(Layout(stopping, range(tasks), 1))


@pytest.mark.parametrize(
    ("turn", "kept_for"),
    [
        ("ppf", 7),  # the root of 8 is the first past 2.8 sqrt(1 - f)
        ("ppe", 50),  # errors may be an outage for the first half
    ],
)
def test_a_race_drops_a_candidate_that_is_too_far_behind(turn, kept_for):
    assert [fed(race(3), [turn] * count).dropped for count in (kept_for, kept_for + 1)] == [(), (2,)]


def test_a_small_deficit_is_enough_near_the_end_and_drops_nobody_at_the_end():
    assert fed(race(3), ["ppf"] + ["ppp"] * 86).dropped == ()
    assert fed(race(3), ["ppf"] + ["ppp"] * 87).dropped == (2,)
    assert fed(race(3), ["ppp"] * 99).dropped == ()
    assert fed(race(3), ["ppp"] * 99 + ["ppf"]).dropped == ()


def test_a_race_ends_only_between_its_last_two_and_before_its_last_turn():
    assert first_ending(race(2), ["pf"] * 20) == (10, Ending.CLEAR_GAIN)
    assert first_ending(race(3), ["pff"] * 20) == (10, Ending.CLEAR_GAIN)
    assert first_ending(race(2), ["pf"] + ["pp"] * 99) == (88, Ending.NO_CHANGE_EXPECTED)
    assert first_ending(race(2, tasks=9), ["pf"] * 9) is None
    assert first_ending(race(3), ["ppp"] * 100) is None
