"""A model as candidate and as judge, against a scripted server on loopback."""

import json
from pathlib import Path

import pytest

import heldout
from heldout import tasks_from_rows
from heldout.cluster import connect
from tests.shells.models.chat_server import KEY, serving
from tests.shells.support import cli, refusal, verdicts, write

pytestmark = pytest.mark.usefixtures("project")
SUM = tasks_from_rows([{"question": "19 + 23?", "answer": "42"}])
ESSAY = tasks_from_rows([{"question": "Greet me.", "rubric": "Is polite"}])
PASS = '{"reason": "REASON", "verdict": "pass", "score": 0.75}'


def says(shell, reply):
    return shell.Candidate.from_function("a", lambda _: reply)


def test_a_model_is_asked_again_after_a_429_and_its_usage_is_recorded(shell):
    with serving(429, 503, "Let me add.\nThe answer is 42.") as requests:
        candidate = shell.Candidate.from_model(
            "gpt-4o-mini", system="Be brief.", parameters={"temperature": 0}
        )
        (run,) = shell.run(candidate, SUM).runs
    assert (run.candidate_id, run.verdict, len(requests)) == ("gpt-4o-mini", "pass", 3)
    assert [run.public_metrics[name] for name in ("inputTokens", "cacheReadTokens", "outputTokens")] == [
        800,
        200,
        100,
    ]
    assert requests[0] == {
        "model": "gpt-4o-mini",
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "19 + 23?"}],
        "temperature": 0,
        "key": f"Bearer {KEY}",
    }


@pytest.mark.parametrize(("status", "calls"), [(429, 6), (400, 1)])
def test_a_call_that_fails_is_that_runs_error(shell, status, calls):
    with serving(status) as requests:
        assert verdicts(shell.run(shell.Candidate.from_model("m"), SUM)) == ["MODEL_FAILED"]
    assert len(requests) == calls


def test_a_bad_key_stops_the_evaluation_and_is_not_shown():
    write(".", {"a.csv": "prompt,answer\na,1\nb,2"})
    with serving(401) as requests:
        shown = cli("run", "a.csv", "--candidate", "model:m", status=3).console
    assert "check the key" in shown and "CANARY" not in shown and len(requests) == 1


def test_without_a_key_or_an_address_nothing_is_sent(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    assert (
        "OPENAI_API_KEY is not set"
        in refusal("INVALID_OPTIONS", heldout.run_evaluation, heldout.Candidate.from_model("m"), SUM).message
    )


def test_a_model_carries_on_a_conversation():
    tasks = tasks_from_rows([{"turns": ["I am Ada.", "Who am I?"], "answer": "Ada"}])
    with serving("<think>hm</think>Hi", "Ada") as requests:
        (run,) = heldout.run_evaluation(heldout.Candidate.from_model("llama3:8b"), tasks).runs
    assert [[each["content"] for each in request["messages"]] for request in requests] == [
        ["I am Ada."],
        ["I am Ada.", "Hi", "Who am I?"],
    ]
    assert (run.verdict, run.public_metrics["outputTokens"]) == ("pass", 200)


def test_a_candidate_file_and_a_judge_file_need_no_code():
    prices = "\n[prices]\ninput = 1000\noutput = 10000"
    files = {
        "a.csv": "prompt,rubric\nGreet me.,Is polite",
        "small.toml": f"model = 'small'\nsystem = 'Be kind.'\n[parameters]\nmax_tokens = 9{prices}",
        "grader.toml": f"model = 'large'{prices}",
    }
    write(".", files)
    run = [
        "run",
        "a.csv",
        "--candidate",
        "small.toml",
        "--judge",
        "rubric:grader.toml",
        "--out",
        "out",
        "--resume",
    ]
    with serving("Good day!", 429, PASS) as requests:
        shown = cli(*run).console
        write(".", {"small.toml": files["small.toml"].replace("kind", "rude")})
        assert "model and its settings" in cli(*run, status=2).stderr
    metrics = heldout.read_results("out").runs[0].public_metrics
    assert (metrics["costUsd"], metrics["judgeCostUsd"], metrics["score"]) == (2, 2, 0.75)
    assert [(request["model"], request.get("max_tokens")) for request in requests] == [
        ("small", 9),
        ("large", None),
        ("large", None),
    ]
    assert "REASON" in cli("show", "out", "*", "--reveal").stdout
    assert not any(
        word in text
        for word in ("REASON", "CANARY")
        for text in (shown, *map(Path.read_text, Path("out").iterdir()))
    )


def test_an_unreadable_grade_is_asked_for_again_and_never_becomes_a_verdict(shell):
    with serving("Looks fine to me", PASS):
        (run,) = shell.run(says(shell, "Hello"), ESSAY, judge=heldout.judges.rubric("m")).runs
    assert (run.verdict, run.public_metrics["judgeOutputTokens"]) == ("pass", 200)
    with serving("pass, I suppose") as requests:
        refusal("JUDGE_FAILED", shell.run, says(shell, "Hello"), ESSAY, judge=heldout.judges.rubric("m"))
    assert len(requests) == 3


def test_a_judge_that_stays_busy_stops_the_evaluation():
    with serving(429) as requests:
        error = refusal(
            "JUDGE_FAILED",
            heldout.run_evaluation,
            says(heldout, "Hi"),
            ESSAY,
            judge=heldout.judges.rubric("m"),
        )
    assert "status 429" in error.message and len(requests) == 6


def test_an_endpoint_that_takes_no_schema_is_asked_without_one_from_then_on():
    with serving(400, PASS) as requests:
        report = heldout.run_evaluation(
            says(heldout, "Hi"), ESSAY, judge=heldout.judges.rubric("m"), repetitions=2
        )
    assert verdicts(report) == ["pass", "pass"]
    assert ["response_format" in request for request in requests] == [True, False, False]


def test_no_model_is_paid_to_grade_silence_or_a_choice():
    choice = tasks_from_rows([{"question": "q", "options": ["x", "y"], "answer": "B"}])
    with serving(PASS) as requests:
        for reply, tasks, wanted in ((" ", ESSAY, "fail"), ("B", choice, "pass"), ("A", choice, "fail")):
            assert verdicts(
                heldout.run_evaluation(says(heldout, reply), tasks, judge=heldout.judges.rubric("m"))
            ) == [wanted]
    assert requests == []


def test_a_rubric_alone_needs_a_judge_that_reads_it():
    assert (
        "--judge rubric:MODEL"
        in refusal("INVALID_FIXTURE", heldout.run_evaluation, says(heldout, "Hi"), ESSAY).message
    )
    write(".", {"a.csv": "prompt,rubric\nGreet me.,Is polite"})
    assert "graded by a rubric: 1" in cli("check", "a.csv").stdout


def test_a_judge_command_is_tried_again_after_a_passing_fault():
    write(".", {"judge.sh": "test -e tried && echo pass || { touch tried; exit 1; }"})
    assert verdicts(
        heldout.run_evaluation(says(heldout, "42"), SUM, judge=heldout.judges.command("sh judge.sh"))
    ) == ["pass"]


def test_models_conversations_and_a_suites_own_judge_travel_to_a_cluster():
    rows = {"turns": ["Think of a half.", "Which?"], "answer": "\\sqrt{1/4}", "source": {"page": [1]}}
    write(".", {"suite.toml": "file = 'a.json'\njudge = 'math'", "a.json": json.dumps([rows])})
    with connect("local", 1, insecure=False) as client, serving("Done.", "\\boxed{0.5}", "Hello.", PASS):
        model = heldout.Candidate.from_model("m")
        talk = heldout.run_evaluation(model, heldout.read_evaluation_tasks("suite.toml"), cluster=client)
        essay = heldout.run_evaluation(model, ESSAY, judge=heldout.judges.rubric("m"), cluster=client)
    assert verdicts(talk) == ["pass"] and essay.runs[0].public_metrics["score"] == 0.75
