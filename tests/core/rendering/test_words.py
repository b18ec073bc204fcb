import pytest
from attrs import evolve

from heldout_core import Split, compare_evaluations
from heldout_core.rendering.document import duration, p_value, percent, points, signed
from heldout_core.rendering.sentences import assessment_notes, gate_sentence, summary_notes
from heldout_core.statistics.assessment import assess
from heldout_core.statistics.gates import ComparisonGate, FailOn, RunGate
from tests.core.statistics.reports import assessed, assessed_by_score, report_of, summarized


def first_line(findings):
    return str(findings).splitlines()[0]


def test_a_summary_leads_with_its_pass_rate():
    assert first_line(summarized("ppppppppfe")) == (
        "agent passed 8 of 10 runs on 10 tasks, with 1 error: 80.0% (95% interval 47.7% to 94.6%)."
    )


@pytest.mark.parametrize(
    ("before", "after", "start", "end"),
    [
        ("f" * 30, "p" * 30, "Improved: candidate new passed 100.0% against 0.0%", "p = 1.86e-9)."),
        ("p" * 9, "e" * 9, "Regressed: ", "; the loss comes from errors."),
        (
            ["p" * 9, "f" * 9],
            ["f" * 9, "p" * 9],
            "Regressed: candidate new broke t0;",
            "50.0% against 50.0%.",
        ),
        (
            "pppe" * 30,
            "fppp" * 30,
            "Regressed: in the 90 pairs of runs that both answered",
            "at 75.0% against 75.0%.",
        ),
        ("f" * 40, "ef" * 20, "Regressed: candidate new had errors in 50.0%", "0.0% against 0.0%."),
        ("p" * 20, "p" * 20, "Inconclusive: ", "a drop of up to 13.7 points is consistent with the data."),
        (
            "e" * 30 + "p",
            "p" * 31,
            "Inconclusive: ",
            "consistent with the data if the baseline's errors were passes.",
        ),
        ("e" * 30, "p" * 30, "No comparison is possible: ", "every run of baseline old ended in an error."),
        ("ep" * 9, "pe" * 9, "No comparison is possible: ", "one side ended in an error."),
    ],
)
def test_an_assessment_leads_with_its_decision(before, after, start, end):
    answer = first_line(assessed(before, after))
    assert answer.startswith(start)
    assert answer.endswith(end)


@pytest.mark.parametrize(
    ("provenance", "in_summary", "in_assessment"),
    [
        ({"retried_runs": 2}, "Retried after an error: 2 runs.", "2 runs of the candidate"),
        ({"split": Split.DEV}, "dev split", "dev split"),
        (
            {"skipped_runs": 70},
            "Stopped early, after 10 of 80 runs: ",
            "stopped early, so they are not a full evaluation",
        ),
    ],
)
def test_how_the_results_came_about_is_said(provenance, in_summary, in_assessment):
    assert in_summary in str(summarized("p" * 10, **provenance))
    assert in_assessment in str(assessed("p" * 10, "f" * 10, **provenance))
    assert in_assessment not in str(assessed("p" * 10, "f" * 10))


def test_different_conditions_are_stated_next_to_the_decision():
    before = report_of("pp", conditions={"timeout": "600 s", "sandbox": "landlock"})
    after = report_of("pp", conditions={"timeout": "30 s", "sandbox": "landlock"})
    second, third = str(assess(before, after).unwrap()).splitlines()[1:3]
    assert (
        second
        == "The timeout differed, which can move verdicts: 600 s for the baseline, 30 s for the candidate."
    )
    assert "sandbox" not in third


def test_a_missing_cost_is_shown_as_unavailable():
    text = str(assess(report_of("p", metrics=lambda _: {"costUsd": 2}), report_of("p")).unwrap())
    [row] = [line.split() for line in text.splitlines() if line.startswith("costUsd")]
    assert row == ["costUsd", "2", "unavailable", "unavailable", "0"]


def test_changed_runs_are_bounded_with_regressions_first():
    lines = str(assessed("f" * 29 + "p", "p" * 29 + "f")).splitlines()
    assert lines[-21].split() == ["t29", "run-000030", "pass", "fail", "regressed"]
    assert lines[-1] == "and 10 more"


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (
            RunGate(0.667).check(summarized("ppf")),
            "failed: the pass rate of 66.67% is below the minimum of 66.7%",
        ),
        (RunGate(1, 0).check(summarized("p")), "meets the minimum of 100%; the error rate of 0% is within"),
        (RunGate().check(summarized("e")), "failed: every run ended in an error"),
        (
            ComparisonGate().check(assessed("pp", "pf")),
            "failed: there is a net loss of 1 passing run; the baseline",
        ),
        (ComparisonGate(FailOn.ANY).check(assessed("pp", "pp")), "passed: 0 runs regressed"),
        (
            ComparisonGate(max_drop=0.05).check(assessed("p" * 9, "p" * 9)),
            "failed: a drop of more than 5 points",
        ),
    ],
)
def test_a_gate_says_why(result, words):
    assert words in gate_sentence(result)


def test_rounding_never_claims_all_or_none():
    assert [percent(each) for each in (0, 0.0001, 0.9999, 1)] == ["0.0%", "0.01%", "99.99%", "100.0%"]


def test_records_are_short_at_a_prompt_and_tables_in_a_notebook():
    before, after = report_of(["pf"] * 200), report_of(["ff"] * 200)
    comparison = compare_evaluations(before, after).unwrap()
    for record in (before, comparison, assess(before, after).unwrap(), summarized(["pf"] * 200)):
        assert len(repr(record)) < 400
        assert record._repr_markdown_().startswith("**")
        assert "| :-- |" in record._repr_markdown_()
    assert evolve(before, runs=())._repr_markdown_() is None


def test_a_gain_that_rests_on_the_baselines_errors_is_in_doubt():
    assert ", but the gain depends on the baseline's errors; " in first_line(
        assessed("e" * 20 + "p" * 20, "p" * 40)
    )
    assert "p = 1); a drop" in first_line(assessed("p" * 20, "p" * 20))
    assert (
        first_line(assessed("f", "e"))
        == "No comparison is possible: every run of candidate new ended in an error."
    )


def test_a_gain_in_score_alone_leads_with_the_score():
    line = first_line(assessed_by_score("f" * 30, 0.25, 0.75))
    assert line.startswith(
        "Improved: candidate agent scored 0.750 against 0.250 for baseline agent, +50.0 points"
    )
    assert line.endswith("; it passed 0.0% against 0.0%.")


def test_a_loss_that_errors_hide_gives_the_figures_of_the_answers():
    assert "candidate new passed 66.7% against 100.0%" in first_line(assessed("pppe" * 30, "fppp" * 30))


@pytest.mark.parametrize(
    ("before", "after", "note"),
    [
        ({}, {}, None),
        ({}, {"split": Split.DEV}, "These are tasks of the dev split, so this is not a held-out result."),
        ({"source": "table"}, {}, "Tasks were matched by id alone, so an edited task would go unnoticed."),
        (
            {"grading_rules": 1},
            {"grading_rules": 2},
            "Two releases of heldout graded the sides, and they read replies differently; run the older side again.",
        ),
        (
            {},
            {"retried_runs": 1},
            "Retried after an error: 1 run of the candidate. Only the last try is counted.",
        ),
        ({}, {"revealed_tasks": 2}, "2 tasks of this suite have been looked at with --reveal."),
        (
            {},
            {"left_out": ("1 new", "2 edited")},
            "Compared on the 20 tasks that both share. Left out: 1 new; 2 edited.",
        ),
        (
            {},
            {"groups": (("t0", "t1"),)},
            "Tasks that share a prompt or a group count as one, so these 20 are 19 pieces of evidence.",
        ),
        (
            {"skipped_runs": 1},
            {},
            "Some of these results stopped early, so they are not a full evaluation, and the tests are stricter.",
        ),
    ],
)
def test_what_a_reader_must_know_of_either_side_is_said_once(before, after, note):
    sides = (
        evolve(report_of("p" * 20, **each), suite_digest="sha256:" + "0" * 64) for each in (before, after)
    )
    assert list(assessment_notes(assess(*sides).unwrap())) == [note] * bool(note)


def test_one_result_alone_was_matched_with_nothing_and_a_proved_task_is_not_doubted():
    assert list(summary_notes(summarized("pf", source="table", unproven_tasks=("t0",)))) == []


def test_tasks_that_broke_or_were_fixed_are_named_and_so_is_a_layout_that_is_too_small():
    assert list(assessment_notes(assessed(["p" * 9, "f" * 9], ["f" * 9, "p" * 9]))) == [
        "Broken, each significant by itself: `t0`.",
        "Fixed, each significant by itself: `t1`.",
    ]
    (note,) = assessment_notes(assessed("ppf", "ppf"))
    assert note.startswith("The baseline passed 2 runs that both sides answered")


def test_small_and_large_figures_keep_their_meaning():
    assert [points(each) for each in (0, 0.0002, -0.0005, 0.25)] == ["+0.0", "+0.02", "-0.1", "+25.0"]
    assert [p_value(each) for each in (0, 1e-300)] == ["p < 1e-300", "p = 1e-300"]
    times = {999: "999 ms", 119_000: "119 s", 120_000: "2 min", 7_140_000: "119 min", 7_200_000: "2 h"}
    assert {each: duration(each) for each in times} == times
    assert [signed(each, duration) for each in (0.5, 0, -1)] == ["+0.5 ms", "0 ms", "-1 ms"]
