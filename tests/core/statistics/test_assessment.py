import pytest
from attrs import astuple, evolve
from hypothesis import given
from scipy import stats

from heldout_core import ErrorCode
from heldout_core.reports.records import Work
from heldout_core.statistics.assessment import assess
from tests.core.statistics.reports import assessed, assessed_by_score, report_of, report_pairs, seeded


@pytest.mark.parametrize(
    ("before", "after", "decision", "p_value"),
    [
        (["f"] * 6, ["p"] * 6, "improved", 1 / 32),
        (["ppppp"] * 2, ["fffff", "ppppp"], "regressed", pytest.approx(1 / 126)),
        (["p"] * 5 + ["f"], ["f"] * 6, "regressed", pytest.approx(1 / 32 * 0.05 / 0.032)),
        (["p"] * 4 + ["f"], ["f"] * 5, "inconclusive", pytest.approx(1 / 16 * 0.05 / 0.032)),
        (["pf"] * 9, ["fp"] * 9, "inconclusive", 1),
    ],
)
def test_a_change_is_significant_when_its_p_is_below_five_percent(before, after, decision, p_value):
    found = assessed(before, after)
    assert (found.decision, found.p_value, found.level, found.due_to_errors) == (
        decision,
        p_value,
        0.05,
        False,
    )


def test_four_tasks_that_each_win_three_repetitions_are_four_pieces_of_evidence():
    found = assessed(["fff"] * 4 + ["ppp"] * 20, ["ppp"] * 24)
    assert (found.decision, found.p_value) == ("inconclusive", 0.125)
    assert found.comparison.public_metrics.improved_runs == 12


def test_a_broken_task_is_caught_when_the_average_hides_it():
    steady = ["pf" * 8] * 254
    found = assessed(["p" * 16, "f" * 16, *steady], ["f" * 16, "p" * 16, *steady])
    assert (found.decision, found.delta.value, found.dropped_overall) == ("regressed", 0, False)
    assert (found.broken_tasks, found.fixed_tasks) == (("t0",), ("t1",))


@pytest.mark.parametrize(("tasks", "broken"), [(6, ("t0",)), (7, ())])
def test_single_tasks_are_corrected_for_their_number(tasks, broken):
    """Five of five falling to none has a two-sided p of 1/126, between 0.05/7 and 0.05/6."""
    assert assessed(["ppppp"] * tasks, ["fffff"] + ["ppppp"] * (tasks - 1)).broken_tasks == broken


def test_a_gain_only_from_the_baselines_errors_is_not_improved():
    found = assessed(["e"] * 20 + ["p"] * 20, ["p"] * 40)
    assert found.delta.low == 0 < found.delta.value
    assert (found.decision, found.due_to_errors) == ("inconclusive", True)


def test_a_gain_that_stands_without_the_errors_is_improved():
    assert assessed(["e"] * 20 + ["f"] * 6, ["p"] * 26).decision == "improved"


@pytest.mark.parametrize(("errors", "due_to_errors"), [(10, True), (5, True), (4, False)])
def test_a_loss_that_is_half_errors_says_so(errors, due_to_errors):
    found = assessed(["p"] * 10, ["e"] * errors + ["f"] * (10 - errors))
    assert (found.decision, found.due_to_errors) == ("regressed", due_to_errors)


def test_an_inconclusive_result_bounds_the_drop_more_tightly_with_more_tasks():
    few, many = (assessed(["pf"] * tasks, ["fp"] * tasks) for tasks in (10, 200))
    assert few.possible_drop == -few.delta.low > 0.2
    assert 0 < many.possible_drop < 0.02


@pytest.mark.parametrize(
    ("tasks", "repetitions", "too_small"),
    [(4, 1, True), (5, 1, False), (2, 2, False), (1, 3, True), (1, 4, False)],
)
def test_a_layout_is_too_small_exactly_when_the_worst_result_is_inconclusive(tasks, repetitions, too_small):
    worst = assessed(["p" * repetitions] * tasks, ["f" * repetitions] * tasks)
    assert worst.too_small == too_small == (worst.decision == "inconclusive")


def test_a_cost_that_one_side_lacks_is_unavailable_not_zero():
    found = assess(report_of(["pp"], metrics=lambda _: {"costUsd": 2}), report_of(["pp"])).unwrap()
    assert astuple(found.metrics["costUsd"]) == (0, 2, None, None, None, None)


def test_metric_deltas_use_only_runs_where_both_sides_report():
    before = report_of(["ppp"], metrics=[{"turns": 1}, {"turns": 100}, {}].__getitem__)
    after = report_of(["ppp"], metrics=[{"turns": 4}, {}, {"turns": 50}].__getitem__)
    assert astuple(assess(before, after).unwrap().metrics["turns"]) == (1, 1, 4, 3, None, None)


def test_the_duration_interval_is_the_paired_t_interval_of_task_means():
    before = report_of(["pp"] * 3, duration=[10, 20, 100, 300, 50, 50].__getitem__)
    after = report_of(["pp"] * 3, duration=[20, 30, 150, 290, 40, 120].__getitem__)
    found = assess(before, after).unwrap().duration_ms
    expected = stats.ttest_rel([25, 220, 80], [15, 200, 50]).confidence_interval()
    assert (found.value, found.low, found.high) == pytest.approx((20, *expected), abs=1e-4)


@seeded
@given(report_pairs())
def test_runs_pair_by_identity_and_swapping_sides_mirrors_the_result(pair):
    before, after = pair
    found, mirrored = assess(before, after).unwrap(), assess(after, before).unwrap()
    shuffled = assess(before, evolve(after, runs=after.runs[::-1])).unwrap()
    assert (shuffled.delta, shuffled.metrics, shuffled.tasks) == (found.delta, found.metrics, found.tasks)
    assert (mirrored.delta.value, mirrored.fixed_tasks) == (-found.delta.value, found.broken_tasks)


def test_reports_of_different_runs_are_refused():
    assert assess(report_of(["pp"]), report_of(["p", "p"])).failure().code is ErrorCode.INVALID_REPORT


def test_a_gain_counts_once_for_each_group():
    groups = tuple(tuple(f"t{n}" for n in range(start, start + 10)) for start in (0, 10, 20))
    assert assessed("f" * 30, "p" * 30).decision == "improved"
    assert assessed("f" * 30, "p" * 30, groups=groups).decision == "inconclusive"


@pytest.mark.parametrize(("before", "after", "decision"), [(0.5, 0.49, "regressed"), (0.49, 0.5, "improved")])
def test_a_small_change_in_score_on_every_task_is_found(before, after, decision):
    assert assessed_by_score("f" * 30, before, after).decision == decision


def test_a_tag_can_improve_by_itself():
    sides = (
        report_of(own, tags={"kind=a": tuple(f"t{n}" for n in range(12))})
        for own in ("f" * 20, "p" * 12 + "f" * 8)
    )
    found = assess(*sides, by="kind").unwrap().by_tag
    assert [each.decision for each in found.values()] == ["improved", "inconclusive"]


def test_a_group_is_judged_by_all_its_tasks():
    groups = tuple(tuple(f"t{n}" for n in range(start, start + 3)) for start in range(0, 36, 3))
    found = assessed("fpf" * 12, "pfp" * 12, groups=groups)
    assert (found.decision, found.delta.value) == ("improved", pytest.approx(1 / 3))
    found = assessed("fff" * 12, "ppf" * 12, groups=groups)
    assert found.decision == "improved" and found.delta.low > 0.3


def test_results_that_stopped_early_by_an_unknown_rule_are_held_to_stricter_tests():
    options = {"tags": {"all": tuple(f"t{n}" for n in range(20))}}
    before, after = report_of("f" * 20, **options), report_of("p" * 6 + "f" * 14, **options)
    early = evolve(after, provenance=evolve(after.provenance, skipped_runs=1))
    found = [assess(before, each, by="all").unwrap() for each in (after, early)]
    assert [each.decision for each in found] == ["improved", "inconclusive"]
    assert [each.by_tag["all"].decision for each in found] == ["improved", "inconclusive"]


@pytest.mark.parametrize("side", [0, 1])
def test_the_tags_of_either_side_can_be_used(side):
    sides = (report_of("pf", tags={"kind=a": ("t0",)} if each == side else {}) for each in (0, 1))
    assert list(assess(*sides, by="kind").unwrap().by_tag) == ["a", "(others)"]


def test_a_gain_on_one_of_many_tags_needs_more_evidence():
    tags = {
        f"kind={letter}": tuple(f"t{n}" for n in range(6 * at, 6 * at + 6))
        for at, letter in enumerate("abcd")
    }
    found = assess(report_of("f" * 24, tags=tags), report_of("p" * 6 + "f" * 18), by="kind").unwrap()
    assert (found.decision, found.by_tag["a"].decision) == ("improved", "inconclusive")


def test_runs_that_were_under_way_at_a_stop_were_paid_for():
    assert assessed("pf", "pf", skipped_runs=5, work=Work(spare_runs=2)).saved_runs == 2 * (5 - 2)


def test_results_of_different_tasks_are_assessed_only_when_asked():
    sides = report_of("ppf"), report_of("pp")
    assert assess(*sides).failure().message.startswith("the reports hold different runs")
    assert len(assess(*sides, shared_tasks=True).unwrap().tasks) == 2
