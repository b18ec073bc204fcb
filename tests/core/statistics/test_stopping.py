"""Duels and races through the schedule, without a thread."""

from collections import defaultdict
from random import Random

import pytest
from attrs import evolve
from scipy import stats

from heldout_core import (
    ComparisonGate,
    Ending,
    Provenance,
    RunGate,
    RunRecord,
    aggregate_runs,
    assess,
    rank,
    summarize,
)
from heldout_core.lifecycle.schedule import History, Start, Stop, order_for, schedule_for
from heldout_core.lifecycle.settings import Settings
from heldout_core.reports.records import Goal, Stopping
from heldout_core.statistics.assessment import Duel
from heldout_core.statistics.decision import Looks, levels
from heldout_core.statistics.ranking import race_of
from heldout_core.statistics.stopping import clear_lead, shuffled_positions
from heldout_core.suites.identity import dependent_tasks
from tests.core.lifecycle.machine import TASK
from tests.core.statistics.reports import ERROR_CODES, VERDICTS


def played(agents, tasks=50, rounds=8, concurrency=1, groups=(), seconds=lambda *_: 0, **stopping):
    """An agent gives a letter for a task's position and a repetition, and `seconds` a time for a side and a position.

    Runs end in a random order.
    """
    suite = [
        evolve(TASK, id=f"t{n}", prompt=f"{n}", group=groups[n] if groups else None) for n in range(tasks)
    ]
    ids = tuple(f"c{n}" for n in range(len(agents)))
    settings, stopping = (
        Settings(repetitions=rounds, concurrency=concurrency),
        Stopping(candidate_ids=ids, **stopping),
    )
    order, runs, under_way, random = (
        order_for(suite, settings, len(ids), stopping),
        [{} for _ in ids],
        [],
        Random(0),
    )
    schedule = schedule_for(order, settings, [History()] * len(ids), stopping)
    while True:
        schedule, step = schedule.next(runs) if len(under_way) < concurrency else (schedule, None)
        if isinstance(step, Stop):
            break
        if isinstance(step, Start):
            under_way.append(step)
            continue
        side, planned = under_way.pop(random.randrange(len(under_way)))
        letter = agents[side](planned.position, planned.repetition)
        duration, code = 1000 * seconds(side, planned.position), ERROR_CODES.get(letter)
        run = RunRecord(planned.task.id, planned.run_id, ids[side], VERDICTS[letter], {}, duration, code)
        runs[side][run.run_id], schedule = run, schedule.after(run, side)
    made = Provenance(
        stopping=stopping,
        planned_rounds=rounds,
        grading_rules=3,
        in_rounds=True,
        asked_digests={task.id: task.id for task in suite},
        groups=dependent_tasks(suite),
    )
    counted = step.counted or [None] * len(runs)
    return [order.report(own, counted[side], None, evolve(made, side=side)) for side, own in enumerate(runs)]


def duel(*agents, **options):
    return assess(*played(agents, **options)).unwrap()


def noisy(rate, name):
    return lambda position, repetition: "pf"[Random(f"{name} {position} {repetition}").random() > rate]


def always(letter):
    return lambda *_: letter


@pytest.mark.parametrize("pairs", [20, 100, 400, 1500])
def test_a_fair_walk_seldom_leads_clearly_or_fails_the_last_look(pairs):
    allowed = levels(Looks.LAST_OF_A_DUEL, single_tasks=False, errors=True, scores=True)
    chances, early, bar = {0: 1.0}, 0.0, clear_lead(pairs)
    for step in range(1, pairs + 1):
        moved = defaultdict(float)
        for lead, chance in chances.items():
            moved[lead - 1] += chance / 2
            moved[lead + 1] += chance / 2
        chances = {lead: chance for lead, chance in moved.items() if lead < bar * step**0.5}
        early = 1 - sum(chances.values())
    last = sum(
        chance
        for lead, chance in chances.items()
        if stats.binom.sf((pairs + lead) / 2 - 1, pairs, 0.5) < allowed.answers
    )
    assert early < 0.02 and early + last + sum(allowed[2:]) <= 0.05


def test_a_clear_loss_stops_in_mid_round():
    found = duel(always("p"), always("f"))
    assert (found.decision, found.ending, len(found.tasks), found.saved_runs) == (
        "regressed",
        Ending.CLEAR_LOSS,
        10,
        780,
    )
    assert [task.task_id for task in found.tasks] != [f"t{n}" for n in range(10)]
    assert duel(always("p"), always("f"), seed=1).tasks != found.tasks


def test_a_gate_gives_up_sooner_than_a_duel_that_waits_for_a_gain():
    agents = noisy(0.5, "a"), noisy(0.6, "b")
    gate, patient = duel(*agents, goal=Goal.REGRESSION), duel(*agents)
    assert (gate.decision, gate.ending, ComparisonGate().check(gate).passed) == (
        "inconclusive",
        Ending.NO_REGRESSION_EXPECTED,
        True,
    )
    assert "because a regression could no longer be expected" in str(gate)
    assert patient.decision == "improved" and patient.saved_runs < gate.saved_runs


@pytest.mark.parametrize("goal", [Goal.REGRESSION, Goal.CHANGE])
@pytest.mark.parametrize("broken", range(0, 50, 7))
def test_one_broken_task_is_named_after_a_gain_was_settled(goal, broken):
    found = duel(lambda task, _: "pf"[task % 7 > 0], lambda task, _: "pf"[task == broken], goal=goal)
    assert (found.decision, found.broken_tasks) == ("improved", (f"t{broken}",))
    assert found.saved_runs > 650


def test_a_gain_within_one_group_never_becomes_clear():
    found = duel(always("f"), lambda task, _: "pf"[task > 11], tasks=20, groups=["g"] * 12 + [None] * 8)
    assert found.decision == "inconclusive"


def test_errors_in_the_first_round_do_not_stop_it_and_lasting_ones_do():
    burst = duel(
        always("p"), lambda task, repetition: "e" if repetition == 1 and task < 12 else "p", tasks=20
    )
    assert (burst.decision, burst.saved_runs) == ("inconclusive", 0)
    lasting = duel(always("p"), lambda task, _: "pe"[task % 2])
    assert (lasting.decision, lasting.errors_rose, lasting.saved_runs > 400) == ("regressed", True, True)


def test_it_never_gives_up_on_a_candidate_that_has_passed_nothing():
    found = duel(lambda task, _: "pf"[task > 2], always("f"), tasks=500, rounds=1, goal=Goal.REGRESSION)
    assert found.saved_runs == 0 and not ComparisonGate().check(found).passed


def test_a_margin_ends_it_only_once_it_is_ruled_out():
    options = {"tasks": 500, "rounds": 1, "goal": Goal.REGRESSION, "max_drop": 0.05}
    found = duel(always("p"), always("p"), **options)
    assert (found.ending, found.possible_drop <= 0.05, found.saved_runs > 700) == (
        Ending.DROP_RULED_OUT,
        True,
        True,
    )
    assert (
        ComparisonGate(max_drop=0.05).check(found).passed
        and not ComparisonGate(max_drop=0.01).check(found).passed
    )
    outage = duel(
        lambda task, _: "e" if task % 5 == 0 else "p",
        lambda task, _: "f" if task % 5 == 0 else "p",
        **options,
    )
    assert outage.saved_runs == 0 and not ComparisonGate(max_drop=0.05).check(outage).passed


def test_a_gate_on_any_loss_sees_every_task():
    agents, options = (always("p"), lambda task, _: "pf"[task == 77]), {"tasks": 100, "rounds": 1}
    assert duel(*agents, goal=Goal.EVERY_LOSS, **options).comparison.public_metrics.regressed_runs == 1
    assert not ComparisonGate("any").check(duel(always("p"), always("p"), **options)).passed


@pytest.mark.parametrize("seed", range(25))
def test_the_reports_are_the_same_at_any_concurrency_and_lead_back_to_the_same_end(seed):
    random = Random(seed)
    agents = [noisy(random.choice([0.4, 0.6]), f"{seed} {side}") for side in range(2)]
    options = {
        "tasks": random.randint(1, 40),
        "rounds": random.choice([1, 3, 9]),
        "max_drop": random.choice([None, 0.3]),
    }
    reports = played(agents, goal=random.choice([Goal.CHANGE, Goal.REGRESSION]), **options)
    assert reports == played(agents, concurrency=7, goal=reports[0].provenance.stopping.goal, **options)
    found = assess(*reports).unwrap()
    assert found.planned_rounds == options["rounds"] and bool(found.ending) == bool(found.saved_runs)
    assert (found.decision == "inconclusive") == (
        found.delta.low <= 0 <= found.delta.high and not found.broken_tasks
    )


def test_results_that_stopped_early_pass_for_nothing_else():
    before, after = played([always("p")] * 2, goal=Goal.REGRESSION)
    assert not RunGate(min_pass_rate=0.5).check(summarize(after).unwrap()).passed
    assert not ComparisonGate().check(assess(after, before).unwrap()).passed
    assert ComparisonGate().check(assess(before, after).unwrap()).passed


def race(*agents, **options):
    return rank(played(agents, goal=Goal.WINNER, **options)).unwrap()


def test_a_race_drops_the_weak_and_says_whether_the_winner_is_ahead():
    ahead = race(noisy(0.2, "a"), noisy(0.9, "b"), noisy(0.5, "c"), noisy(0.3, "d"))
    assert (ahead.winner, ahead.is_ahead, ahead.is_race, ahead.saved_runs > 1200) == ("c1", True, True, True)
    assert all(each.change.delta.high < 0 for each in ahead.standings[1:])
    tied = race(noisy(0.2, "a"), noisy(0.8, "b"), noisy(0.8, "c"), concurrency=5)
    assert (tied.is_ahead, set(tied.groups[0])) == (False, {"c1", "c2"})
    assert tied.standings[-1].summary.totals.total_runs < 50 and "but is tied with" in str(tied)


def test_an_outage_at_the_start_drops_nobody():
    def struck(task, repetition):
        return "e" if repetition == 1 and task < 15 else "p"

    assert race(struck, noisy(0.85, "a"), noisy(0.8, "b")).winner == "c0"


def test_a_race_is_the_same_in_whatever_order_its_reports_come():
    reports = played([noisy(0.2, "a"), noisy(0.9, "b"), noisy(0.5, "c")], goal=Goal.WINNER)
    found = race_of(["x", "y", "z"], tuple(reports))
    assert (found.winner, found.reports["z"], str(found)) == ("y", reports[2], str(found.ranking))
    backwards = rank(dict(zip("zyx", reversed(reports), strict=True))).unwrap()
    assert backwards == found.ranking and backwards.is_race


@pytest.mark.parametrize(("loses_at", "is_ahead"), [(range(40, 44), True), (range(60, 64), False)])
def test_a_candidate_that_was_dropped_late_may_be_tied_with_the_winner(loses_at, is_ahead):
    order = shuffled_positions([f"t{n}" for n in range(100)], 0)

    def losing(turns):
        return lambda task, _: "pf"[order.index(task) in turns]

    ranking = race(always("p"), losing([1]), losing(loses_at), tasks=100, rounds=1)
    assert ("c2" not in ranking.standings[0].tied_with) == is_ahead


def test_a_clear_gain_is_improved_and_its_sentence_gives_no_p():
    reports = played([always("f"), always("p")], rounds=1)
    found = assess(*reports).unwrap()
    assert (found.decision, found.ending) == ("improved", Ending.CLEAR_GAIN)
    assert "p =" not in str(found) and str(Duel(*reports, found)) == str(found)


@pytest.mark.parametrize(("tasks", "looks"), [(8, Looks.ONE), (12, Looks.LAST_OF_A_DUEL)])
def test_a_duel_that_could_have_stopped_early_pays_for_its_looks(tasks, looks):
    found = duel(always("p"), lambda task, _: "pe"[task < 7], tasks=tasks, rounds=1, goal=Goal.EVERY_LOSS)
    allowed = levels(looks, single_tasks=False, errors=True, scores=False)
    assert found.p_value == pytest.approx(0.5**7 * 0.05 / allowed.passes)


def test_the_margin_that_a_duel_ruled_out_bounds_its_interval():
    found = duel(noisy(0.7, "a"), noisy(0.7, "b"), tasks=30, rounds=20, goal=Goal.REGRESSION, max_drop=0.15)
    assert (found.ending, found.ruled_out_drop) == (Ending.DROP_RULED_OUT, 0.15)
    assert -found.delta.low <= found.possible_drop <= 0.15


def test_a_duel_that_stopped_for_a_falling_score_is_regressed():
    def scored(report, score):
        return evolve(report, runs=tuple(evolve(run, public_metrics={"score": score}) for run in report.runs))

    before, after = played([always("p")] * 2, tasks=100, rounds=1, goal=Goal.EVERY_LOSS)
    first = {f"t{n}" for n in shuffled_positions([f"t{n}" for n in range(100)], 0)[:13]}
    sides = (
        evolve(
            aggregate_runs(each.candidate_id, [run for run in each.runs if run.task_id in first]).unwrap(),
            provenance=evolve(each.provenance, skipped_runs=87),
        )
        for each in (scored(before, 1), scored(after, 0.5))
    )
    found = assess(*sides).unwrap()
    assert (found.decision, found.ending) == ("regressed", Ending.CLEAR_LOSS)
