"""What an endpoint's faults and habits do to an evaluation, for a model as the candidate and as the judge."""

import json
import re
from threading import Event

import pytest

import heldout
from heldout import tasks_from_rows
from heldout.models.client import listed_cost
from heldout_core.programs.completions import Usage
from tests.shells.models.chat_server import Drip, Sent, completion, error, serving
from tests.shells.support import PATIENCE_SECONDS, REPOSITORY, cli, refusal, verdicts, write

pytestmark = pytest.mark.usefixtures("project")
SUM = tasks_from_rows([{"question": "19 + 23?", "answer": "42"}])
THREE = tasks_from_rows([{"question": name, "answer": "42"} for name in ("first", "touchy", "last")])
PASS = '{"reason": "Right.", "verdict": "pass", "score": 1}'
FAIL = '{"reason": "Wrong.", "verdict": "fail", "score": 0}'
PRICES = {"input": 1000, "output": 10000}
FLAGGED = error(403, "m requires moderation. Your input was flagged.", code=403)
NO_MAX_TOKENS = error(
    400,
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    param="max_tokens",
)


def answered(shell, tasks, model=None, **options):
    return shell.run(shell.Candidate.from_model("m", **model or {}), tasks, **options)


def graded(shell, tasks, model=None, **options):
    agent = shell.Candidate.from_function("a", lambda _: "42", version="1")
    return shell.run(agent, tasks, judge=heldout.judges.rubric("m", **model or {}), **options)


def only_touchy(refused, otherwise):
    return lambda request: refused if "touchy" in json.dumps(request["messages"]) else otherwise


@pytest.mark.parametrize(
    "broken",
    [
        completion("It is 4", "error"),
        completion("It is 4", None, error={"code": 502, "message": "Provider disconnected"}),
        Sent(200, b'{"choices": [{"mess'),
    ],
)
def test_an_error_inside_a_200_is_tried_again_and_is_never_a_fail(shell, broken):
    with serving(broken, "42"):
        assert verdicts(answered(shell, SUM)) == ["pass"]
    with serving(broken) as requests:
        assert verdicts(answered(shell, SUM)) == ["MODEL_FAILED"]
    assert len(requests) == 6


def test_a_verdict_in_a_reply_that_broke_does_not_count(shell):
    with serving(completion(PASS, "error"), FAIL):
        assert verdicts(graded(shell, SUM)) == ["fail"]


def test_tries_that_failed_are_paid_for(shell):
    with serving(completion("", "error")):
        (run,) = answered(shell, SUM, {"prices": PRICES}).runs
    assert (run.error_code, run.public_metrics["costUsd"]) == ("MODEL_FAILED", 12)


def test_thinking_is_counted_and_paid_for(shell):
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 3010}
    with serving(completion("42", usage=usage), completion(PASS, usage=usage)):
        judge = heldout.judges.rubric("m", prices=PRICES)
        (run,) = answered(shell, SUM, {"prices": PRICES}, judge=judge).runs
    names = ("outputTokens", "costUsd", "judgeOutputTokens", "judgeCostUsd")
    assert [run.public_metrics[name] for name in names] == [2010, 21.1, 2010, 21.1]


def test_a_list_of_parts_is_read_without_its_thinking(shell):
    def parts(thought, text):
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": thought}]}
        return completion([thinking, {"type": "text", "text": text}])

    with serving(parts("The answer is 7.", "42"), parts(PASS, FAIL)) as requests:
        assert verdicts(answered(shell, SUM)) == ["pass"]
        assert verdicts(graded(shell, SUM)) == ["fail"]
    assert len(requests) == 2


@pytest.mark.parametrize(
    "refused", [FLAGGED, Sent(403, b"<html>Blocked</html>"), 400, completion("4", "content_filter")]
)
def test_a_prompt_that_is_refused_is_that_runs_error(shell, refused):
    with serving(only_touchy(refused, "42")):
        assert verdicts(answered(shell, THREE)) == ["pass", "MODEL_FAILED", "pass"]


@pytest.mark.parametrize(
    "refused",
    [
        400,
        403,
        500,
        FLAGGED,
        error(400, "This model's maximum context length is 8192 tokens."),
        completion(PASS, "content_filter"),
        completion([{"type": "refusal", "refusal": "I cannot help with that."}]),
    ],
)
def test_a_grading_that_is_refused_is_that_runs_error_and_the_schema_stays(shell, refused):
    with serving(only_touchy(refused, PASS)) as requests:
        assert verdicts(graded(shell, THREE)) == ["pass", "JUDGE_MODEL_FAILED", "pass"]
    assert "response_format" in requests[-1]


def test_a_refused_grading_keeps_both_costs_and_is_made_again_without_the_agent(shell):
    options = {"judge": heldout.judges.rubric("m", prices=PRICES), "out": "out"}
    with serving("42", completion("", "content_filter")):
        (run,) = answered(shell, SUM, {"prices": PRICES}, **options).runs
    assert run.error_code == "JUDGE_MODEL_FAILED"
    assert (run.public_metrics["costUsd"], run.public_metrics["judgeCostUsd"]) == (2, 2)
    assert "withheld the reply" in cli("show", "out", "*", "--reveal").stdout
    with serving(PASS) as requests:
        assert verdicts(answered(shell, SUM, {"prices": PRICES}, retry_errors=True, **options)) == ["pass"]
    assert len(requests) == 1


def test_a_refused_grading_passes_through_a_judge_of_the_users(shell):
    rubric = heldout.judges.rubric("m")
    agent = shell.Candidate.from_function("a", lambda _: "42")
    with serving(FLAGGED):
        assert verdicts(shell.run(agent, SUM, judge=lambda case: rubric(case))) == ["JUDGE_MODEL_FAILED"]


@pytest.mark.parametrize("status", [400, 403, 500])
def test_a_judge_that_refuses_a_harmless_request_too_stops_the_evaluation(shell, status):
    with serving(status) as requests:
        assert f"status {status}" in refusal("JUDGE_FAILED", graded, shell, THREE).message
    assert "touchy" not in json.dumps(requests)


def test_a_403_for_every_request_stops_the_candidate(shell):
    with serving(403) as requests:
        assert "may use this model" in refusal("RUNTIME_FAILED", answered, shell, THREE).message
    assert "touchy" not in json.dumps(requests)


@pytest.mark.parametrize(
    ("dead", "remedy"),
    [
        (402, "credit"),
        (error(429, "You exceeded your current quota.", code="insufficient_quota"), "credit"),
        (Sent(400, [{"error": {"message": "API key not valid. Please pass a valid API key."}}]), "the key"),
    ],
)
@pytest.mark.parametrize(
    ("evaluate", "reply", "code"), [(answered, "42", "RUNTIME_FAILED"), (graded, PASS, "JUDGE_FAILED")]
)
def test_an_empty_account_or_a_dead_key_stops_at_once_and_resumes(shell, dead, remedy, evaluate, reply, code):
    with serving(reply, dead) as requests:
        assert remedy in refusal(code, evaluate, shell, THREE, out="out").message
    assert len(requests) == 2
    with serving(reply) as requests:
        assert verdicts(evaluate(shell, THREE, out="out", resume=True)) == ["pass"] * 3
    assert len(requests) == 2


@pytest.mark.parametrize("key", ["sk-abc\r", "sk-abc ", "sk-\u2026abc"])
def test_a_key_that_cannot_be_sent_is_refused_before_any_run(shell, monkeypatch, key):
    with serving("42") as requests, monkeypatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", key)
        assert "OPENAI_API_KEY holds" in refusal("INVALID_OPTIONS", answered, shell, SUM).message
    assert requests == []


def test_a_reply_that_drips_is_timed_out_and_hung_up_on(shell):
    drip = Drip(b"HTTP/1.0 200 OK\r\n\r\n", Event())
    with serving(drip):
        assert verdicts(answered(shell, SUM, {"timeout": 0.5})) == ["MODEL_FAILED"]
        assert drip.hung_up.wait(PATIENCE_SECONDS)


@pytest.mark.parametrize("start", [b"HTTP/1.0 200 OK\r\nServer:", b"HTTP/1.0 500 Oops\r\n\r\n"])
def test_headers_or_an_error_that_drip_are_timed_out_too(start):
    with serving(Drip(start, Event())):
        agent, judge = heldout.Candidate.from_function("a", str), heldout.judges.rubric("m", timeout=0.2)
        stop = refusal("JUDGE_FAILED", heldout.run_evaluation, agent, SUM, judge=judge)
    assert "within 0.2 seconds" in stop.message


def test_a_model_on_loopback_has_no_hosted_price(shell):
    with serving("42", PASS):
        model = shell.Candidate.from_model("deepseek-r1:8b")
        (run,) = shell.run(model, SUM, judge=heldout.judges.rubric("gpt-4o-mini")).runs
    assert {"outputTokens", "judgeOutputTokens"} <= run.public_metrics.keys()
    assert not {"costUsd", "judgeCostUsd"} & run.public_metrics.keys()


def test_a_listed_price_holds_only_at_its_providers_address():
    """The table is read offline, so nothing is sent to these addresses."""
    usage = Usage(1_000_000, 0)
    assert listed_cost(usage, "gpt-4o-mini", "https://api.openai.com/v1/") == 0.15
    assert listed_cost(usage._replace(cache_read=10**6), "gpt-4o-mini", "https://api.openai.com/v1/") < 0.15
    for address in ("http://192.168.1.9:8000/v1/", "http://ollama:11434/v1/", "https://llm.example.com/v1/"):
        assert listed_cost(usage, "gpt-4o-mini", address) is None


def test_the_manuals_example_works_on_a_model_that_rejects_max_tokens_and_temperature():
    example = re.search(r"```toml\n(.*?)```", (REPOSITORY / "docs/models.md").read_text(), re.DOTALL)[1]
    write(".", {"careful.toml": example, "a.csv": "prompt,answer\na,42\nb,42"})

    def reasoning_model(request):
        if "temperature" in request:
            return 400
        return NO_MAX_TOKENS if "max_tokens" in request else "42"

    with serving(reasoning_model) as requests:
        cli("run", "a.csv", "--candidate", "careful.toml", "--min-pass-rate", "1")
    assert [request.get("max_completion_tokens") for request in requests] == [None, 2000, 2000]


def test_a_judge_works_on_a_model_that_rejects_max_tokens_and_bounds_in_a_schema(shell):
    def strict_model(request):
        if re.search("minimum|maximum", json.dumps(request.get("response_format"))):
            return 400
        return NO_MAX_TOKENS if "max_tokens" in request else PASS

    with serving(strict_model) as requests:
        assert verdicts(graded(shell, SUM, {"parameters": {"max_tokens": 99}})) == ["pass"]
    assert requests[-1]["max_completion_tokens"] == 99 and "response_format" in requests[-1]


def test_any_other_parameter_that_is_rejected_is_named_and_never_dropped(shell):
    with serving(
        error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    ) as requests:
        stop = refusal("RUNTIME_FAILED", answered, shell, THREE, {"parameters": {"temperature": 0}})
    assert "the parameter temperature" in stop.message and len(requests) == 1


@pytest.mark.parametrize(
    "draft",
    [
        completion('Draft: {"verdict":"pass"}. Wait, the reply is wrong, so {"reason": "It', "length"),
        completion(PASS, "length"),
        completion(f"{PASS}\nOn second thoughts, it does not pass."),
    ],
)
def test_a_verdict_that_is_cut_off_or_taken_back_is_asked_for_again(shell, draft):
    with serving(draft, FAIL) as requests:
        assert verdicts(graded(shell, SUM)) == ["fail"]
    assert requests[0]["messages"] != requests[1]["messages"]


def test_a_judge_that_is_always_cut_off_says_what_to_raise():
    with serving(completion(PASS, "length")):
        agent, judge = heldout.Candidate.from_function("a", str), heldout.judges.rubric("m")
        assert (
            "raise max_tokens"
            in refusal("JUDGE_FAILED", heldout.run_evaluation, agent, SUM, judge=judge).message
        )


def test_a_reply_with_half_a_surrogate_pair_is_graded(shell):
    with serving("42 \ud83d", PASS):
        assert verdicts(answered(shell, SUM, judge=heldout.judges.rubric("m"))) == ["pass"]
