"""An agent's own crash is a run that it did not pass, and only a burst that is shown to be an outage is excused."""

from random import Random

import pytest
from attrs import evolve

from heldout_core import ComparisonGate, Ending, assess, rank, summarize
from heldout_core.lifecycle.schedule import outage_runs
from heldout_core.rendering.sentences import gate_sentence
from heldout_core.reports.records import Goal
from heldout_core.statistics.stopping import shuffled_positions
from tests.core.statistics.reports import assessed, report_of
from tests.core.statistics.test_stopping import always, duel, race


def passes(found, **options):
    return ComparisonGate(**options).check(found).passed


def with_code(report, code):
    runs = tuple(evolve(run, error_code=run.error_code and code) for run in report.runs)
    return evolve(report, runs=runs)


def in_rounds(runs, tasks=50):
    return [runs[task::tasks] for task in range(tasks)]


@pytest.mark.parametrize("raises", [0, 1])
def test_raising_in_the_place_of_wrong_answers_is_no_change(raises):
    random, decisions = Random(raises), []
    for _ in range(60):
        sides = [
            ["".join(random.choices("pfx" if side == raises else "pff", (7, 2, 1), k=8)) for _ in range(50)]
            for side in (0, 1)
        ]
        decisions.append(assessed(*sides, in_rounds=True).decision)
    assert decisions.count("regressed") <= 3 and decisions.count("improved") <= 3


@pytest.mark.parametrize(
    ("code", "decision"),
    [
        ("AGENT_EXCEPTION", "improved"),
        ("AGENT_TIMEOUT", "improved"),
        ("AGENT_EXIT", "improved"),
        ("NO_REWARD", "improved"),
        ("NEVER_HEARD_OF", "improved"),
        ("MODEL_FAILED", "inconclusive"),
        ("API_RATE_LIMIT", "inconclusive"),
    ],
)
def test_mending_errors_is_a_gain_unless_they_are_known_not_to_be_the_agents(code, decision):
    before, after = with_code(report_of("pppe" * 10, "old"), code), report_of("p" * 40, "new")
    assert assess(before, after).unwrap().decision == decision
    assert rank([before, after]).unwrap().is_ahead == (decision == "improved")


def test_a_few_scattered_crashes_are_a_loss_like_any_other():
    found = assessed("p" * 120, ("x" + "p" * 19) * 6)
    assert (found.decision, found.due_to_errors, found.errors_rose) == ("regressed", True, False)
    assert (found.tasks[0].score.candidate_errors, found.tasks[0].tested.candidate_errors) == (1, 0)
    assert "count as runs that failed" in str(found)


def test_a_crash_scores_nothing():
    def scored(letters):
        scores = {"p": {"score": 0.9}, "f": {"score": 0.0}, "x": {}, "e": {}}
        return report_of(letters, metrics=lambda position: scores[letters[position]])

    assert summarize(scored("pxe")).unwrap().score.value == 0.45
    found = assess(scored("px" * 30), scored("fp" * 30)).unwrap()
    assert (found.decision, found.score.delta.value, found.score.pairs) == ("inconclusive", 0, 60)


def test_an_agent_that_never_answered_is_no_baseline():
    found = assessed("x" * 30, "p" * 30)
    assert str(found).startswith("No comparison is possible") and not passes(found)


@pytest.mark.parametrize("start", [0, 90, 181])
@pytest.mark.parametrize(("letter", "decision"), [("x", "regressed"), ("e", "inconclusive")])
def test_a_burst_on_tasks_that_were_never_answered_fails_the_gate(start, letter, decision):
    found = assessed("p" * 200, "p" * start + letter * 19 + "p" * (181 - start), in_rounds=True)
    gate = ComparisonGate().check(found)
    assert (found.decision, gate.passed) == (decision, False)
    assert gate.blamed_tasks == set(found.unanswered_tasks) == {f"t{start + n}" for n in range(19)}


def test_it_fails_the_gate_although_noise_hides_the_loss():
    found = assessed("pf" * 100, "fp" * 40 + "x" * 19 + "fp" * 50 + "p")
    assert found.decision == "inconclusive" and "never answered them: t80, t82" in str(found)
    assert gate_sentence(ComparisonGate().check(found)) == (
        "Gate failed: a burst of errors struck 10 tasks that the baseline passed, "
        "and nothing shows that it was an outage."
    )


def test_two_neighbouring_tasks_that_always_crash_are_no_burst():
    after = ["xxxxx"] * 2 + ["ppppp"] * 2 + ["pfpfp"] * 76
    found = assessed(["ppppp"] * 2 + ["fffff"] * 2 + ["pfpfp"] * 76, after)
    assert not found.unanswered_tasks and passes(found)


def test_neighbouring_tasks_that_make_both_sides_crash_are_no_burst():
    found = assessed("p" * 100 + "xxxp" * 10 + "p" * 60, "p" * 100 + "pxxx" * 10 + "p" * 60)
    assert not found.unanswered_tasks and passes(found)


@pytest.mark.parametrize("burst", ["x" * 16, "xxxp" * 7])
@pytest.mark.parametrize("start", [0, 43, 372])
def test_a_burst_on_tasks_that_are_answered_at_other_times_is_an_outage(burst, start):
    struck, steady = in_rounds(("p" * start + burst).ljust(400, "p")), ["p" * 8] * 50
    for sides in ((steady, struck), (struck, steady)):
        found = assessed(*sides, in_rounds=True)
        assert (found.decision, found.due_to_errors, passes(found)) == ("inconclusive", True, True)


def test_neighbouring_tasks_that_mostly_crash_in_every_round_are_no_outage():
    after = [["xxxp", "xxpx", "xpxx", "pxxx"][task % 4] if 50 <= task < 69 else "pppp" for task in range(200)]
    assert assessed(["pppp"] * 200, after, in_rounds=True).decision == "regressed"


def test_an_outage_excuses_at_most_a_tenth_of_the_candidates_runs():
    assert assessed(["p" * 8] * 50, in_rounds("p" * 300 + "x" * 100), in_rounds=True).decision == "regressed"


def struck_at_the_start(turns):
    first = shuffled_positions([f"t{n}" for n in range(50)], 0)[:turns]
    return lambda task, repetition: "x" if repetition == 1 and task in first else "p"


@pytest.mark.parametrize("goal", [Goal.REGRESSION, Goal.CHANGE])
def test_a_duel_waits_to_see_whether_crashes_in_a_row_are_an_outage(goal):
    assert duel(always("p"), struck_at_the_start(19), goal=goal).decision == "inconclusive"
    assert duel(struck_at_the_start(19), always("p"), goal=goal).decision == "inconclusive"


def test_a_duel_stops_early_for_scattered_or_lasting_crashes():
    scattered = duel(always("p"), lambda task, _: "px"[task % 5 == 0], goal=Goal.REGRESSION)
    lasting = duel(always("p"), always("x"), goal=Goal.REGRESSION)
    for found in (scattered, lasting):
        assert (found.decision, found.ending, found.saved_runs > 600) == (
            "regressed",
            Ending.CLEAR_LOSS,
            True,
        )


def test_a_race_counts_crashes_but_drops_nobody_for_a_burst():
    crashing = race(always("p"), lambda task, repetition: "px"[(task + repetition) % 4 == 0])
    assert (crashing.winner, crashing.is_ahead, crashing.saved_runs > 400) == ("c0", True, True)
    sometimes_wrong = [lambda task, repetition: "pf"[(task + repetition) % 8 == 0]] * 2
    assert race(struck_at_the_start(19), *sometimes_wrong).winner == "c0"


@pytest.mark.parametrize(
    ("earlier", "streak", "is_outage"),
    [
        ("p" * 10, "x", True),
        ("x" * 9 + "p", "x", False),
        ("x" * 9 + "p", "e", True),
        ("e" * 9 + "p", "x", True),
    ],
)
def test_a_streak_of_crashes_is_made_again_only_if_the_agent_seldom_crashes(earlier, streak, is_outage):
    tries = report_of(earlier * 5 + streak * 20).runs
    assert len(outage_runs(tries, 70)) == 20 * is_outage
