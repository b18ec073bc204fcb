"""A broken task beside a gain, small drops in a duel, groups that share their luck, and limits on metrics."""

import json
from random import Random

import pytest

import heldout
from heldout_core import ComparisonGate, Ending, RunGate, assess, trend
from heldout_core.rendering.sentences import gate_sentence
from heldout_core.reports.records import Goal
from tests.core.statistics.reports import assessed, report_of, summarized
from tests.core.statistics.test_stopping import always, duel, noisy, played

BEFORE = ["p" * 8] * 9 + ["f" * 8] * 91
AFTER = ["f" * 8] + ["p" * 8] * 38 + ["f" * 8] * 61


def test_a_significant_gain_is_improved_and_names_the_task_that_broke():
    found = assessed(BEFORE, AFTER)
    assert (found.decision, found.broken_tasks) == ("improved", ("t0",))
    assert str(found).splitlines()[0].endswith(", but it broke t0.")
    for format in ("markdown", "html", "json", "junit"):
        assert "but it broke t0." in heldout.render(found, format).replace("`", "")
    steps = trend([report_of(BEFORE, "old"), report_of(AFTER, "new")]).unwrap()
    assert "new broke t0." in str(steps)
    assert json.loads(heldout.render(steps, "json"))["steps"][1]["change"]["brokenTasks"] == ["t0"]


def test_only_a_gate_that_asks_fails_for_a_task_that_broke_beside_a_gain():
    found = assessed(BEFORE, AFTER)
    usual, strict = ComparisonGate().check(found), ComparisonGate("broken").check(found)
    assert (usual.passed, usual.blamed_tasks) == (True, set())
    assert (gate_sentence(strict), strict.blamed_tasks) == ("Gate failed: 1 task broke.", {"t0"})


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (BEFORE, BEFORE, "passed: no regression is significant; no task broke."),
        ("p" * 30, "p" * 30, "too few repetitions to tell whether a single task broke."),
        ("p" * 30, "f" * 15 + "p" * 15, "failed: the regression is significant."),
    ],
)
def test_the_gate_on_broken_tasks_says_what_it_could_tell(before, after, words):
    assert gate_sentence(ComparisonGate("broken").check(assessed(before, after))).endswith(words)


@pytest.mark.parametrize("concurrency", [1, 6])
@pytest.mark.parametrize(("gained", "decision"), [(8, "improved"), (3, "regressed")])
def test_a_gate_that_finds_a_broken_task_makes_every_run_to_see_whether_the_whole_gained(
    concurrency, gained, decision
):
    def baseline(task, _):
        return "pf"[task >= 30]

    def candidate(task, _):
        return "pf"[task == 0 or task >= 30 + gained]

    found = duel(baseline, candidate, goal=Goal.REGRESSION, concurrency=concurrency)
    assert (found.decision, found.broken_tasks) == (decision, ("t0",))
    assert (found.saved_runs, found.ending, found.planned_rounds) == (0, None, 8)


def test_a_duel_finds_small_drops_nearly_as_often_as_the_full_run():
    found = found_in_full = 0
    for trial in range(40):
        agents = noisy(0.9, f"old {trial}"), noisy(0.86, f"new {trial}")
        found += duel(*agents, tasks=80, rounds=5, goal=Goal.REGRESSION).decision == "regressed"
        sides = (["".join(agent(task, n + 1) for n in range(5)) for task in range(80)] for agent in agents)
        found_in_full += assessed(*sides).decision == "regressed"
    assert found >= 0.9 * found_in_full > 8


def sharing_luck(rate, name):
    return lambda position, repetition: noisy(rate, name)(position // 10, repetition)


GROUPS = tuple(tuple(f"t{10 * group + n}" for n in range(10)) for group in range(20))


@pytest.mark.parametrize("rounds", [1, 3])
def test_groups_that_share_their_luck_raise_few_false_alarms(rounds):
    alarms = {"grouped": 0, "ungrouped": 0, "duel": 0}
    for trial in range(40):
        agents = sharing_luck(0.5, f"a{trial}"), sharing_luck(0.5, f"b{trial}")
        luck = [
            ["".join(agent(10 * at, n + 1) for n in range(rounds)) for at in range(20)] for agent in agents
        ]
        sides = [[own[task // 10] for task in range(200)] for own in luck]
        alarms["grouped"] += assessed(*sides, groups=GROUPS).decision == "regressed"
        alarms["ungrouped"] += assessed(*sides).decision == "regressed"
        if rounds == 1:
            names = [f"g{task // 10}" for task in range(200)]
            alarms["duel"] += duel(*agents, tasks=200, rounds=1, groups=names).decision == "regressed"
    assert max(alarms["grouped"], alarms["duel"]) <= 2 < alarms["ungrouped"]


def test_groups_that_fail_in_every_repetition_are_a_regression():
    assert assessed(["pppp"] * 200, ["ffff"] * 20 + ["pppp"] * 180, groups=GROUPS).decision == "regressed"


def test_groups_that_also_gain_in_every_repetition_show_that_their_luck_lasts():
    before, after = ["pppp"] * 50 + ["ffff"] * 150, ["ffff"] * 50 + ["pppp"] * 10 + ["ffff"] * 140
    assert assessed(before, after, groups=GROUPS).decision == "inconclusive"
    agents = (lambda task, _, side=side: side[task][0] for side in (before, after))
    names = [f"g{task // 10}" for task in range(200)]
    assert duel(*agents, tasks=200, rounds=4, groups=names).decision == "inconclusive"


def test_one_groups_bad_luck_lowers_neither_a_score_nor_a_tag():
    tags = {"kind=a": tuple(f"t{n}" for n in range(50))}

    def side(score_of_the_first_group, verdicts):
        def metrics(position):
            return {"score": score_of_the_first_group if position < 20 else 0.9}

        return report_of(verdicts, metrics=metrics, groups=GROUPS, tags=tags)

    found = assess(side(0.9, "p" * 200), side(0.2, "f" * 20 + "p" * 180), by="kind").unwrap()
    assert {found.decision, found.score.decision, found.by_tag["a"].decision} == {"inconclusive"}


def timed(seconds, **options):
    return assess(*played([always("p")] * 2, goal=Goal.REGRESSION, seconds=seconds, **options)).unwrap()


TIME_LIMIT = {"max_rise": {"time": "20%"}}


def test_a_duel_goes_on_while_a_limit_is_undecided():
    def seconds(side, task):
        return Random(f"{side} {task}").lognormvariate(0, 0.7) * (1.3 if side else 1)

    assert timed(seconds, tasks=400, rounds=1).saved_runs > 400
    found = timed(seconds, tasks=400, rounds=1, **TIME_LIMIT)
    assert found.saved_runs == 0 and not ComparisonGate(**TIME_LIMIT).check(found).passed


@pytest.mark.parametrize(("slowdown", "passed"), [(1, True), (2, False)])
def test_a_limit_that_is_clearly_kept_or_passed_costs_no_runs(slowdown, passed):
    found = timed(lambda side, _: slowdown if side else 1, **TIME_LIMIT)
    assert (found.ending, found.saved_runs) == (Ending.NO_REGRESSION_EXPECTED, 464)
    assert ComparisonGate(**TIME_LIMIT).check(found).passed == passed


@pytest.mark.parametrize("slow", range(0, 60, 10))
def test_a_limit_waits_for_the_one_task_that_is_slow(slow):
    found = timed(lambda side, task: 30 if side and task == slow else 1, tasks=60, rounds=1, **TIME_LIMIT)
    assert not ComparisonGate(**TIME_LIMIT).check(found).passed


def test_a_duel_that_stopped_without_a_limit_passes_it_only_with_its_whole_interval():
    found = timed(lambda side, task: 1 + side * (task % 10 == 0))
    assert ComparisonGate(max_rise={"time": "50%"}).check(found).passed
    assert "stopped early" in gate_sentence(ComparisonGate(max_rise={"time": "15%"}).check(found))


def measured(letters):
    figures = {"safe": 1, "costUsd": 0.01}
    return report_of(letters, metrics=lambda at: figures if letters[at] == "p" else {}, duration=lambda _: 5)


@pytest.mark.parametrize(
    "options", [{"min_mean": {"safe": 1}}, {"max_total": {"costUsd": 1}}, {"max_mean": {"time": 1}}]
)
def test_a_gate_does_not_pass_on_figures_that_most_runs_lack(options):
    def sentence(letters):
        return gate_sentence(RunGate(**options).check(heldout.summarize(measured(letters))))

    assert sentence("p" + "x" * 9).endswith(
        "is known for only 10.0% of the runs, so its limit cannot be checked."
    )
    assert sentence("p" * 5 + "x" * 5).startswith("Gate passed")


@pytest.mark.parametrize("metric", ["costUsd", "time"])
def test_nor_does_a_comparison(metric):
    found = assess(measured("p" * 8 + "x" * 12), measured("p" * 8 + "x" * 12)).unwrap()
    assert "known for only 40.0%" in gate_sentence(ComparisonGate(max_rise={metric: 1}).check(found))


def test_a_comparison_does_not_pass_on_the_few_pairs_that_errors_left():
    assert gate_sentence(ComparisonGate().check(assessed("peee" * 20, "pfff" * 20))) == (
        "Gate failed: errors left only 25.0% of the pairs of runs to compare; run those again."
    )


def test_a_gate_says_when_some_runs_lack_its_figure():
    result = RunGate(max_total={"costUsd": 1}).check(heldout.summarize(measured("pppx")))
    assert gate_sentence(result).endswith("in the 75.0% of the runs that report it.")


def test_a_limit_on_the_score_counts_a_crash_as_nothing():
    summary = summarized("pppxx", metrics=lambda position: {"score": 1} if position < 3 else {})
    assert "the mean score of 0.6 is below" in gate_sentence(RunGate(min_mean={"score": 0.8}).check(summary))


def test_a_mark_that_only_some_runs_bear_can_be_limited():
    summary = summarized("fppp", metrics=lambda position: {} if position else {"noAnswer": 1})
    assert [RunGate(max_total={"noAnswer": most}).check(summary).passed for most in (0, 1)] == [False, True]


@pytest.mark.parametrize(("scale", "is_bounded"), [(1, True), (5, False)])
def test_the_interval_of_a_metric_from_zero_to_one_stays_in_bounds(scale, is_bounded):
    before = report_of("ppp", metrics=lambda position: {"safe": scale * (position < 2)})
    after = report_of("ppp", metrics=lambda position: {"safe": scale * (position == 2)})
    delta = assess(before, after).unwrap().metrics["safe"]
    assert ((delta.low, delta.high) == (-1, 1)) == is_bounded
