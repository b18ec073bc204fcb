"""Results that other runners wrote: a table, an Inspect log and a Harbor job."""

import re

import pytest

from heldout_core import RunRecord
from heldout_core.reports.other_tools import HarborTrial, harbor_reports, inspect_reports
from heldout_core.reports.records import Provenance
from heldout_core.reports.result_rows import ResultOptions, header_score, metric_name, reports_of_rows
from tests.core.refusals import refusal_text

PROSE = "What is the capital of Peru?"


def table(*rows, by=None, **options):
    placed = [(f"line {number}", row) for number, row in enumerate(rows, 1)]
    return reports_of_rows(placed, "file", ResultOptions(**options), by, Provenance(source="table"))


def only_run(cells, **options):
    (report,) = table({"id": "t", **cells}, **options).unwrap()
    return report.runs[0]


def outcomes(report):
    return [(run.task_id, run.error_code or run.verdict, dict(run.public_metrics)) for run in report.runs]


@pytest.mark.parametrize(
    ("cells", "options", "outcome"),
    [
        ({"Passed": "TRUE"}, {}, "pass"),
        ({"verdict": "unresolved", "correct": "1"}, {}, "fail"),
        ({"verdict": "N/A"}, {}, "NO_RESULT"),
        ({"verdict": "crashed"}, {}, "TASK_FAILED"),
        ({"verdict": "error", "error code": "QUOTA"}, {}, "QUOTA"),
        ({"verdict": "error", "error_code": "Out of quota"}, {}, "TASK_FAILED"),
        ({"verdict": "pass", "error_code": "QUOTA", "status": "timeout"}, {}, "pass"),
        ({"verdict": "fail", "status": "Timeout"}, {}, "TASK_FAILED"),
        ({"status": "success"}, {}, "pass"),
        ({"status": "success", "score": "0"}, {}, "fail"),
        ({"score": "1"}, {}, "pass"),
        ({"score": ""}, {}, "NO_RESULT"),
        ({"score": "7", "passed": "no"}, {}, "fail"),
        ({"score": "7", "passed": "no"}, {"pass_score": 7}, "pass"),
        ({"score": "7", "ok": "no"}, {"pass_score": 7, "verdict_field": "ok"}, "fail"),
        ({"score": "1", "mine": "0.5"}, {"score_field": "mine"}, "fail"),
    ],
)
def test_a_verdict_is_read_from_a_word_or_else_a_score(cells, options, outcome):
    run = only_run(cells, **options)
    assert (run.error_code or run.verdict) == outcome


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("$1.50", 1.5),
        ("1,5", 1.5),
        ("0,125", 0.125),
        ("50 %", 0.5),
        ("1E-2", 0.01),
        ("True", 1),
        ("false", 0),
    ],
)
def test_numbers_are_read_as_spreadsheets_write_them(text, number):
    assert only_run({"pass": "1", "cost": text}).public_metrics == {"costUsd": number}


def test_only_known_and_named_columns_are_read():
    cells = {
        "pass": "1",
        "Prompt Tokens": "7",
        "seconds": "1.5",
        "2nd try": "3",
        "answer": "42",
        "reward": "1",
    }
    assert only_run(cells, metric_field=("2nd try",)) == RunRecord(
        "t", "run-000001", "file", "pass", {"inputTokens": 7, "m2nd_try": 3, "score": 1}, 1500, None
    )
    assert [only_run({"pass": "1", "duration_ms": each}).duration_ms for each in ("-1", "", "0.5")] == [
        0,
        0,
        0.5,
    ]
    assert metric_name("Aa" * 40) == "Aa" * 32


def test_a_task_that_is_known_by_its_prompt_gets_a_digest_for_an_id():
    assert re.fullmatch("task-[0-9a-f]{12}", only_run({"pass": "1", "id": PROSE}).task_id)
    assert only_run({"pass": "1", "id": "a b c d e"}).task_id == "a-b-c-d-e"


def test_each_candidate_gets_a_report_with_its_repetitions_in_order():
    rows = [
        {"name": task, "agent": "Pi", "model": model, "system": PROSE, "trial": trial, "pass": verdict}
        for task, model, trial, verdict in (
            ("a", "x", "10", "0"),
            ("a", "x", "9", "1"),
            ("b", "x", "9", "1"),
            ("a", "", "9", "1"),
        )
    ]
    first, second = table(*rows).unwrap()
    assert (first.candidate_id, second.candidate_id, first.provenance.source) == ("pi-x", "pi", "table")
    assert [(run.run_id[-1], run.task_id, run.verdict) for run in first.runs] == [
        ("1", "a", "pass"),
        ("2", "a", "fail"),
        ("3", "b", "pass"),
    ]
    assert table({"model": "a", "pass": "1"}, id_field="model").unwrap()[0].candidate_id == "file"


def test_tags_come_from_the_usual_columns_and_those_that_are_named():
    cells = {
        "id": "t",
        "pass": "1",
        "tags": "a, b,",
        "Level": ["1", {}],
        "tag.kind": "x",
        "Lang": "en",
        "set": True,
    }
    (report,) = table(cells | {"notes": "n"}, by="lang", tag_field=("set",)).unwrap()
    assert report.provenance.tags == dict.fromkeys(
        ("a", "b", "level=1", "kind=x", "lang=en", "set=true"), ("t",)
    )


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([], {}, "must hold 1 to 999,999 runs, each with a task id and a verdict or score; correct it"),
        (["a"], {}, "line 1: is not an object with a task id and a verdict or score; correct it"),
        ([{"pass": "1"}], {}, "has no column of task ids; call it task_id, or name it with --id-field"),
        (
            [{"id": "t", "status": "success"}],
            {"pass_score": 1},
            "has no column of verdicts or scores; name one with --verdict-field or --score-field",
        ),
        ([{"id": "t", "case": "c"}], {}, "has the columns id, case; name the right one with --id-field"),
        (
            [{"id": "t", "pass": "1", "solved": "1"}],
            {},
            "has the columns pass, solved; name the right one with --verdict-field",
        ),
        ([{"id": " ", "pass": "1"}], {}, "line 1: id: is empty; fill it in, or remove the row"),
        ([{"id": "t", "pass": "1", "cost": "1,000"}], {}, "line 1: cost: is not a plain number; correct it"),
        (
            [{"id": "t", "pass": "0.5"}],
            {},
            "line 1: pass: is not pass, fail or error, true or false, or 1 or 0; "
            "correct it, or name a column of scores with --score-field",
        ),
        (
            [{"id": "t", "score": "1.5"}],
            {},
            "line 1: score: is not from 0 to 1; say what it takes to pass with --pass-score",
        ),
        (
            [{"id": "t", "pass": "1", "epoch": "1"}] * 2,
            {},
            "line 2: has the same task and epoch as line 1; remove one",
        ),
        (
            [{"id": "a/b", "pass": "1"}, {"id": "A b", "pass": "1"}],
            {},
            "line 2: id: reads as a-b, as another task's does; "
            "ids ignore letter case and read most punctuation as '-', so rename one",
        ),
    ],
)
def test_a_table_in_doubt_is_refused_with_the_remedy(rows, options, message):
    assert refusal_text(table, *rows, **options) == message


def test_a_header_is_known_by_an_id_and_a_result():
    headers = (["Results"], ["Task ID"], ["task", "Reward"], ["key", "status"], ["key", "ok"])
    assert [header_score(each, ResultOptions()) for each in headers] == [0, 1, 2, 1, 0]
    assert header_score(headers[-1], ResultOptions(id_field="key", verdict_field="OK")) == 2


def inspected(*samples, by=None, header=None, **options):
    whole = {
        "status": "success",
        "eval": {"model": "lab/small", "revision": {"commit": "abc"}},
        **(header or {}),
    }
    return inspect_reports(whole, list(samples), ResultOptions(**options), by, "today")


def sample(name="t", epoch=1, **values):
    return {
        "id": name,
        "epoch": epoch,
        "scores": {scorer: {"value": value} for scorer, value in values.items()},
    }


def test_an_inspect_log_gives_a_run_for_each_sample_and_epoch():
    usage = {"a": {"input_tokens": 3, "total_cost": 0.5}, "b": {"input_tokens": 4, "output_tokens": None}}
    extras = {
        "model_usage": usage,
        "total_time": 2,
        "metadata": {"Subject": "law", "lang": "en", "set": "x", "cost": 9},
    }
    (report,) = inspected(
        sample("a", 2, match="P", style={"brief": "Yes", "note": "fine"}),
        sample("a", 1, match="C") | extras,
        sample("b") | {"error": {"message": "secret"}},
        sample("c", match="nan"),
        by="Lang",
        tag_field=("set",),
    ).unwrap()
    assert outcomes(report) == [
        ("a", "pass", {"costUsd": 0.5, "inputTokens": 7, "score": 1}),
        ("a", "fail", {"score": 0.5, "score.style.brief": 1}),
        ("b", "AGENT_EXCEPTION", {}),
        ("c", "NO_RESULT", {}),
    ]
    assert (report.candidate_id, report.runs[0].duration_ms) == ("lab-small", 2000)
    tags = dict.fromkeys(("subject=law", "lang=en", "set=x"), ("a",))
    assert report.provenance == Provenance(
        verdicts_from="the scorer match, where 1 or more passes",
        source="inspect",
        date="today",
        commit="abc",
        tags=tags,
    )


@pytest.mark.parametrize(
    ("headline", "options", "score"),
    [
        (None, {}, 0.1),
        ({"scorer": "second", "score": "second"}, {}, 0.2),
        ({"scorer": "third", "score": "part"}, {}, 0.3),
        ({"scorer": "second"}, {"score_field": "first"}, 0.1),
    ],
)
def test_its_score_is_the_one_that_it_leads_with(headline, options, score):
    own = sample(first=0.1, second="0.2", third={"part": 0.3})
    (report,) = inspected(
        own, header={"results": {"headline": headline}}, pass_score=score, **options
    ).unwrap()
    assert (report.runs[0].public_metrics["score"], report.runs[0].verdict) == (score, "pass")


@pytest.mark.parametrize(
    ("header", "planned"), [({"results": {"total_samples": 5}}, 5), ({"total_samples": 3}, 3), ({}, 1)]
)
def test_a_log_that_did_not_finish_is_partial(header, planned):
    (report,) = inspected(sample(match="I"), header={"status": "cancelled", **header}).unwrap()
    assert report.provenance.planned_runs == planned


def test_a_log_without_the_score_is_refused():
    assert (
        refusal_text(inspected, sample())
        == "holds no scored sample; have Inspect score it, and log its samples"
    )
    assert (
        refusal_text(inspected, sample(match=1), score_field="matc")
        == "has no score named 'matc'; did you mean 'match'?"
    )
    assert refusal_text(inspected, sample(match=5)).startswith("run 1: score: is not from 0 to 1")


def trial(name, rewards=None, raised=None, **more):
    result = {
        "task_name": name,
        "agent_info": {"name": "pi", "model_info": {"name": "small"}},
        "verifier_result": {"rewards": rewards},
        "exception_info": raised and {"exception_type": raised},
    }
    return HarborTrial(result | more, 1500)


def job(*trials, planned=None, **options):
    return harbor_reports({"n_total_trials": planned}, trials, ResultOptions(**options), "today")


def test_a_harbor_reward_counts_only_where_harbor_counts_it():
    usage = {"agent_result": {"n_input_tokens": 10, "n_cache_tokens": 4, "cost_usd": 1}}
    (report,) = job(
        trial("b", {"speed": 1, "is right": 0}, step_results=[usage, usage]),
        trial("a", {"reward": 1, "speed": 0}, "AgentTimeoutError", agent_result={"n_input_tokens": 3}),
        trial(
            "c",
            {"reward": 1},
            step_results=[{"exception_info": {"exception_type": "RewardFileNotFoundError"}}],
        ),
        trial("d", {"reward": "none"}),
        planned=4,
    ).unwrap()
    used = {"cacheReadTokens": 8, "costUsd": 2, "inputTokens": 12}
    assert outcomes(report) == [
        ("a", "pass", {"inputTokens": 3, "reward.speed": 0, "score": 1}),
        ("b", "fail", {**used, "reward.is_right": 0, "reward.speed": 1, "score": 0.5}),
        ("c", "REWARD_FILE_NOT_FOUND", {}),
        ("d", "NO_RESULT", {}),
    ]
    assert (report.candidate_id, report.runs[0].duration_ms) == ("pi-small", 1500)
    assert report.provenance == Provenance(
        verdicts_from="each trial's reward, where 1 or more passes", source="harbor", date="today"
    )


def test_one_of_several_rewards_can_be_the_score_and_missing_trials_make_a_job_partial():
    own = trial("a", {"speed": 1, "right": 0}, agent_info={"name": "oracle"})
    (report,) = job(own, planned=2, score_field="speed").unwrap()
    assert (report.candidate_id, report.runs[0].verdict, report.provenance.planned_runs) == (
        "oracle",
        "pass",
        2,
    )
    assert refusal_text(job, own, score_field="x") == "no trial has a reward named 'x'; correct --score-field"


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"score_field": "x"}, "--score-field"),
        ({"metric_field": ("x",)}, "--metric-field"),
        ({"tag_field": ("x",)}, "--tag-field"),
    ],
)
def test_a_column_that_is_not_there_is_refused_by_the_flag_that_named_it(options, flag):
    assert f"no column is named 'x'; correct {flag} (" in refusal_text(
        table, {"id": "t", "score": "1"}, **options
    )


@pytest.mark.parametrize("cells", [{"score": "1e999"}, {"score": ["1"]}, {"id": ["t"]}])
def test_a_bad_cell_is_refused_by_its_column(cells):
    assert refusal_text(table, {"id": "t", "score": "1"} | cells).startswith(f"line 1: {next(iter(cells))}: ")


def test_a_tables_report_has_its_totals_and_a_number_too_large_is_no_score():
    (report,) = table({"id": "t", "score": "1"}, {"id": "u", "score": "0"}).unwrap()
    assert report.public_metrics.pass_rate == 0.5
    (report,) = inspected(sample(match="C"), sample("u", match=10**400)).unwrap()
    assert [run.error_code for run in report.runs] == [None, "NO_RESULT"]


def test_an_inspect_log_without_a_model_or_a_commit_is_named_after_its_tool():
    (report,) = inspected(sample(match="C"), header={"eval": {"revision": {"commit": 7}}}).unwrap()
    assert (report.candidate_id, report.provenance.commit) == ("inspect", None)
