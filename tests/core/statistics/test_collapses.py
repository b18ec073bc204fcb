"""What the default gate must catch, what it must let through, and that its words agree with it."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heldout_core import ComparisonGate, RunGate, assess, summarize
from heldout_core.rendering.sentences import gate_sentence
from tests.core.statistics.reports import assessed, report_of, seeded


def passes(found, **options):
    return ComparisonGate(**options).check(found).passed


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["pppp"] * 10, ["ffff"] * 5 + ["pppp"] * 5),
        (["ppp"] * 5 + ["fff"] * 15, ["fff"] * 20),
        (["ppppp"] * 5, ["ppppp"] + ["fffff"] * 4),
        ("pppppp", "pfffff"),
        ("pppppppppp", "eeeffffppp"),
        ("p" * 100, "e" * 25 + "p" * 75),
    ],
)
def test_a_collapse_is_regressed(before, after):
    found = assessed(before, after)
    assert (found.decision, found.delta.high < 0, passes(found)) == ("regressed", True, False)


def test_a_net_gain_passes_where_no_test_is_possible():
    found = assessed("pffff", "fpppp")
    assert found.too_small and passes(found)


LAYOUTS = st.integers(1, 4).flatmap(
    lambda runs: st.lists(
        st.tuples(*[st.text("pppfex", min_size=runs, max_size=runs)] * 2), min_size=1, max_size=40
    )
)


@settings(seeded, max_examples=300)
@given(LAYOUTS)
def test_losing_every_pass_always_fails_the_gate(tasks):
    before, after = zip(*tasks, strict=True)
    found = assessed(["p" + before[0][1:], *before[1:]], [each.replace("p", "f") for each in after])
    assert not passes(found)


@settings(seeded, max_examples=300)
@given(LAYOUTS, st.sampled_from(["", "p", "f"]))
def test_the_sentence_the_interval_and_the_decision_agree(tasks, bias):
    before, after = zip(*tasks, strict=True)
    found = assessed(before, [bias + each[len(bias) :] for each in after])
    answer, delta = str(found).splitlines()[0], found.delta
    assert delta.low <= delta.value <= delta.high
    assert (delta.high < 0) == found.dropped_overall
    assert (found.p_value < found.level) == (delta.high < 0 or delta.low > 0)
    assert found.possible_drop >= -delta.low
    if found.decision == "regressed":
        assert answer.startswith("Regressed") and "to +" not in answer and not passes(found)
    else:
        assert not found.dropped_overall and (found.decision == "improved") == (delta.low > 0)


def test_the_baselines_errors_hide_no_loss_and_earn_no_certificate():
    random = Random(0)
    before = ["".join(random.choices("pe", (70, 30), k=8)) for _ in range(50)]
    found = assessed(before, ["".join(random.choices("pf", (75, 25), k=8)) for _ in range(50)])
    assert (found.decision, found.delta.value > 0, found.answered.delta.high < 0) == ("regressed", True, True)
    assert "--retry-errors" in str(found).splitlines()[1]
    unsure = assessed(["e"] * 60 + ["p"] * 140, ["f"] * 60 + ["p"] * 140)
    assert passes(unsure) and not passes(unsure, max_drop=0.2) and unsure.possible_drop > 0.3


def test_a_baseline_that_never_answered_compares_with_nothing():
    gate = ComparisonGate(max_drop=0.05).check(assessed("e" * 200, "p" * 200))
    assert gate_sentence(gate) == "Gate failed: no pair of runs has two answers, so nothing was compared."


@pytest.mark.parametrize("start", [0, 43, 199, 384])
@pytest.mark.parametrize(("in_rounds", "is_known"), [(False, True), (True, True), (True, False)])
def test_a_burst_of_errors_is_pointed_out_and_is_no_regression(start, in_rounds, is_known):
    runs = "p" * start + "e" * 16 + "p" * (384 - start)
    after = [runs[task::50] if in_rounds else runs[8 * task : 8 * task + 8] for task in range(50)]
    found = assessed(["p" * 8] * 50, after, in_rounds=in_rounds and is_known)
    assert (found.decision, found.broken_tasks, found.due_to_errors) == ("inconclusive", (), True)
    answer, note = str(found).splitlines()[:2]
    assert "burst" in answer and "candidate 16" in note and "--retry-errors" in note


def test_errors_that_last_are_a_regression():
    spread = assessed(
        ["p" * 8] * 50, [("p" * 8 + "e")[task % 9 :].ljust(8, "p")[:8] for task in range(50)], in_rounds=True
    )
    assert (spread.decision, spread.errors_rose, spread.due_to_errors) == ("regressed", True, True)
    one_task = assessed(["p" * 8] * 50, ["e" * 8] + ["p" * 8] * 49, in_rounds=True)
    assert one_task.broken_tasks == ("t0",)


def test_one_error_does_not_hide_a_broken_task():
    assert assessed(["pppepppp"] + ["pf" * 4] * 49, ["f" * 8] + ["fp" * 4] * 49).broken_tasks == ("t0",)


def scored(scores, name="score", verdicts=None):
    return report_of(verdicts or "p" * len(scores), metrics=lambda position: {name: scores[position]})


def test_a_score_is_assessed_like_the_pass_rate():
    high, low = scored([0.9, 0.98] * 5), scored([0.5, 0.6] * 5)
    fell, rose = assess(high, low).unwrap(), assess(low, high).unwrap()
    assert (fell.decision, fell.score.decision, fell.score.delta.high < 0, passes(fell)) == (
        "regressed",
        "regressed",
        True,
        False,
    )
    assert "scored 0.550 against 0.940" in str(fell).splitlines()[0]
    assert (rose.decision, rose.score.delta.low > 0) == ("improved", True)
    assert assess(high, scored([0.98, 0.9] * 5)).unwrap().decision == "inconclusive"
    assert summarize(high).unwrap().score.value == pytest.approx(0.94)


def test_a_metric_named_score_on_another_scale_decides_nothing():
    found = assess(scored([90] * 20), scored([10] * 20)).unwrap()
    assert (found.decision, found.score) == ("inconclusive", None)


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        (
            {"max_rise": {"costUsd": "20%"}},
            "failed: costUsd rose by 25%, which is over the rise of 20% allowed",
        ),
        ({"max_rise": {"costUsd": "25%"}}, "passed: "),
        (
            {"max_rise": {"costUsd": 0.01}},
            "failed: costUsd rose by 0.025, which is over the rise of 0.01 allowed",
        ),
        ({"max_fall": {"costUsd": 0}}, "passed: "),
        ({"max_fall": {"time": 0.5}}, "failed: time fell by 1 s, which is over the fall of 0.5 s allowed"),
        ({"max_rise": {"turns": "20%"}}, "failed: turns is not reported"),
    ],
)
def test_gates_on_a_metrics_change(options, sentence):
    before = report_of("p" * 9, metrics=lambda _: {"costUsd": 0.1}, duration=lambda _: 3000)
    after = report_of("p" * 9, metrics=lambda _: {"costUsd": 0.125}, duration=lambda _: 2000)
    assert sentence in gate_sentence(ComparisonGate(**options).check(assess(before, after).unwrap()))


@pytest.mark.parametrize(
    ("options", "passed"),
    [
        ({"max_mean": {"costUsd": 0.1}, "max_total": {"costUsd": "1"}, "min_mean": {"costUsd": 0.1}}, True),
        ({"max_total": {"costUsd": 0.99}}, False),
        ({"min_mean": {"costUsd": 0.11}}, False),
        ({"max_mean": {"time": 2}}, True),
        ({"max_mean": {"time": 1.9}}, False),
        ({"min_mean": {"score": 0}}, False),
    ],
)
def test_bounds_on_a_metric(options, passed):
    summary = summarize(
        report_of("p" * 10, metrics=lambda _: {"costUsd": 0.1}, duration=lambda _: 2000)
    ).unwrap()
    assert RunGate(**options).check(summary).passed is passed


def tagged(verdicts, size):
    tags = {
        f"subject=s{at // size}": tuple(f"t{each}" for each in range(at, at + size))
        for at in range(0, len(verdicts), size)
    }
    return report_of(verdicts, tags=tags)


def test_a_slice_is_significant_only_if_it_stands_out_among_all_slices():
    before, after = tagged("p" * 400, 20), tagged("f" * 7 + "p" * 13 + "f" * 15 + "p" * 365, 20)
    found = assess(before, after, by="Subject").unwrap()
    assert [tag for tag, change in found.by_tag.items() if change.decision == "regressed"] == ["s1"]
    assert (
        found.by_tag["s0"].delta.high >= 0 and assessed("p" * 20, "f" * 7 + "p" * 13).decision == "regressed"
    )
    assert summarize(after, "subject").unwrap().by_tag["s1"].pass_rate.value == 0.25
    assert "did you mean 'subject'" in summarize(after, "subjcet").failure().message
