"""Replies and errors in the shapes that providers document, or that their users have reported."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heldout_core.messages import Message
from heldout_core.programs.completions import (
    Completion,
    Ending,
    Usage,
    read_usage,
    reported_cost,
    usage_metrics,
)
from heldout_core.programs.model_faults import Fault, FaultKind, read_outcome
from heldout_core.programs.models import harmless_request, with_other_name

PARAMETERS = ("max_tokens", "temperature", "user", "response_format")
NO_TOKENS = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


def reply(content="42", finish_reason="stop", usage=None, **in_choice):
    choice = {"message": {"content": content}, "finish_reason": finish_reason, **in_choice}
    return {"choices": [choice], "usage": usage, "error": None}


def error(message, **details):
    return {"error": {"message": message, **details}}


@pytest.mark.parametrize(
    ("body", "text", "ending"),
    [
        (reply(), "42", Ending.WHOLE),
        (reply(finish_reason=None), "42", Ending.WHOLE),
        (reply(finish_reason="eos"), "42", Ending.WHOLE),
        (reply(finish_reason="STOP", native_finish_reason="anything"), "42", Ending.WHOLE),
        (reply(usage=NO_TOKENS), "42", Ending.WHOLE),
        (reply(None), "", Ending.WHOLE),
        (reply("error: insufficient_quota"), "error: insufficient_quota", Ending.WHOLE),
        (reply(["4", {"text": "2"}]), "42", Ending.WHOLE),
        (
            reply([{"type": "reasoning", "text": "7"}, {"type": "output_text", "text": "42"}]),
            "42",
            Ending.WHOLE,
        ),
        (reply([{"text": "7", "thought": True}, {"type": "text", "text": "42"}]), "42", Ending.WHOLE),
        (reply([{"type": "thinking", "thinking": "42"}], "length"), "", Ending.CUT_OFF),
        (reply(finish_reason="model_length"), "42", Ending.CUT_OFF),
        (reply(native_finish_reason="MAX_TOKENS"), "42", Ending.CUT_OFF),
        ({"choices": [{"finish_reason": "length"}]}, "", Ending.CUT_OFF),
        (reply(message={"content": None, "refusal": "No."}), "No.", Ending.DECLINED),
        (reply("", "content_filter", native_finish_reason="refusal"), "", Ending.DECLINED),
    ],
)
def test_what_the_model_said_is_read(body, text, ending):
    assert read_outcome(200, body, {}) == Completion(text, ending)


FAULTS = {
    FaultKind.BROKEN: [
        (200, reply(finish_reason="error")),
        (200, reply(finish_reason="insufficient_system_resource")),
        (200, reply(finish_reason="abort")),
        (200, reply(finish_reason="a_new_reason")),
        (200, reply(provider_specific_fields={"native_finish_reason": "network_error"})),
        (200, reply(error={"code": 400, "message": "Provider returned error"})),
        (200, {"error": "the runner stopped"}),
        (200, reply(None, usage=NO_TOKENS)),
        (200, reply("It is", None, NO_TOKENS)),
        (200, reply("", None)),
        (200, reply({"text": "42"})),
        (200, reply([{"type": "text", "text": 42}])),
        (200, {"choices": []}),
        (200, {"choices": [{"finish_reason": "stop"}]}),
        (200, "<html>Sign in</html>"),
        (503, error("The moderation service is down")),
        (529, error("Overloaded")),
    ],
    FaultKind.BUSY: [
        (429, error("You exceeded your current quota, please check your plan and billing details.")),
        (429, error("Rate limit reached on requests per min. Please add a payment method.")),
        (402, error("Wait", metadata={"limit_source": "openrouter_in_flight_budget"})),
        (200, error("Rate-limited upstream", code=429)),
        (408, None),
    ],
    FaultKind.PROMPT: [
        (403, error("Your input was flagged", metadata={"flagged_input": "My API key is invalid"})),
        (403, {"error": "Content violates usage guidelines. Failed check: SAFETY_CHECK_TYPE_BIO"}),
        (400, error("The response was filtered", code="content_filter")),
        (400, error("Content Exists Risk")),
        (400, error("'max_tokens' is not allowed to exceed this model's maximum context length")),
        (400, error("prompt is too long: 200001 tokens > 200000 maximum")),
        (500, error("try increasing it", type="exceed_context_size_error")),
        (200, error("Your input was flagged", code=403)),
        (200, reply("It is 4", "content_filter")),
        (200, reply("", "SAFETY")),
        (200, {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
    ],
    FaultKind.SETUP: [
        (401, error("This key was flagged")),
        (400, [error("API key expired. Please renew the API key.")]),
        (400, {"error": "Incorrect API key provided: xa***yz."}),
        (403, error("Your API key was reported as leaked.")),
        (403, error("Project `p` does not have access to model `m`")),
        (402, error("Insufficient Balance")),
        (200, error("Pay", code=402)),
        (429, error("You exceeded your current quota", type="insufficient_quota")),
        (429, error("Quota", details=[{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}])),
        (429, {"error": "Your team has either used all available credits or reached its spending limit."}),
        (403, {"error": "Your newly created team doesn't have any credits or licenses yet."}),
        (403, error("Key limit exceeded (total limit).")),
        (400, error("Your credit balance is too low to access the Anthropic API.")),
        (400, error("Budget has been exceeded! Current cost: 26, Max budget: 25")),
        (429, error("Ask your admin", type="budget_exceeded")),
        (400, error("x/y is not a valid model ID")),
        (404, "404 page not found"),
    ],
    FaultKind.INVALID: [
        (400, error("Bad request")),
        (400, error("An empty message from the user is not supported")),
        (400, error("Cannot read 'She sells 16 eggs per day'")),
        (413, "<html>Too large</html>"),
    ],
    FaultKind.FORBIDDEN: [(403, "<html>Blocked</html>")],
}


@pytest.mark.parametrize(
    ("kind", "status", "body"), [(kind, *case) for kind, cases in FAULTS.items() for case in cases]
)
def test_a_fault_is_known_by_its_words_and_then_by_its_status(kind, status, body):
    assert read_outcome(status, body, {}, PARAMETERS).kind is kind


def test_the_endpoints_words_are_only_in_a_faults_detail():
    fault = read_outcome(400, error("Cannot read SECRET"), {})
    assert "SECRET" in fault.detail and "SECRET" not in fault.message + repr(fault)


@pytest.mark.parametrize(
    ("status", "body", "name"),
    [
        (
            400,
            error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
            "max_tokens",
        ),
        (422, {"detail": [{"loc": ["body", "user"], "msg": "Extra inputs are not permitted"}]}, "user"),
        (400, error("`temperature` is deprecated for this model."), "temperature"),
        (400, error("This response_format type is unavailable now"), "response_format"),
        (200, error("Provider error", metadata={"raw": "'max_tokens' is not supported"}), "max_tokens"),
    ],
)
def test_a_parameter_that_the_model_rejects_is_named(status, body, name):
    fault = read_outcome(status, body, {}, PARAMETERS)
    assert (fault.kind, fault.parameter) == (FaultKind.SETUP, name)
    assert read_outcome(status, body, {}, ["seed"]).parameter is None


def test_only_the_limit_on_tokens_has_another_name():
    old, new = {"max_tokens": 9, "seed": 1}, {"max_completion_tokens": 9, "seed": 1}
    assert with_other_name(old, "max_tokens") == new
    assert with_other_name(new, "max_completion_tokens") == old
    assert with_other_name(old, "seed") is with_other_name(old, None) is None
    assert with_other_name(old | new, "max_tokens") is None


def test_a_harmless_request_keeps_the_system_role_and_none_of_the_words():
    chat = [Message("system", "SECRET"), Message("user", "SECRET")]
    assert [each.role for each in harmless_request(chat)] == ["system", "user"]
    assert [each.role for each in harmless_request(chat[1:])] == ["user"]
    assert not any("SECRET" in each.content for each in harmless_request(chat))


def test_the_pause_is_the_one_that_the_endpoint_asks_for():
    assert read_outcome(429, None, {"retry-after": "2.5"}).wait == 2.5
    assert read_outcome(429, [error("Please retry in 36.4s.")], {}).wait == 36.4
    assert read_outcome(429, None, {"retry-after": "soon"}).wait is None


def thinking(tokens):
    return {"completion_tokens_details": {"reasoning_tokens": tokens}}


@pytest.mark.parametrize(
    ("usage", "read"),
    [
        ({"completion_tokens": 10, "total_tokens": 3010}, Usage(1000, 2010)),
        ({"completion_tokens": 10, "total_tokens": 3010, **thinking(2000)}, Usage(1000, 2010)),
        ({"completion_tokens": 2010, "total_tokens": 3010, **thinking(2000)}, Usage(1000, 2010)),
        ({"completion_tokens": 2010, **thinking(2000)}, Usage(1000, 2010)),
        ({"completion_tokens": 10, **thinking(2000)}, Usage(1000, 2010)),
        ({"total_tokens": 3000}, Usage(1000, 2000)),
        ({"completion_tokens": 10, "total_tokens": 0, "prompt_tokens_details": None}, Usage(1000, 10)),
        ({"completion_tokens": 10, "prompt_cache_hit_tokens": 64}, Usage(1000, 10, 64)),
        (
            {"completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 7, "cache_write_tokens": 9}},
            Usage(1000, 10, 7, 9),
        ),
        ({}, None),
        ({"completion_tokens": -1}, None),
        ({"completion_tokens": True}, None),
    ],
)
def test_thinking_is_counted_once_wherever_it_is_reported(usage, read):
    assert read_usage({"usage": {"prompt_tokens": 1000, **usage}}) == read


def test_metrics_count_cached_tokens_apart_and_leave_out_what_is_unknown():
    assert usage_metrics(Usage(1000, 10, 7, 9), 0) == {
        "inputTokens": 984,
        "outputTokens": 10,
        "cacheReadTokens": 7,
        "cacheWriteTokens": 9,
        "costUsd": 0,
    }
    assert usage_metrics(None, None) == {}


@pytest.mark.parametrize(
    ("usage", "header", "cost"),
    [
        ({"cost": 0}, "", 0),
        ({"cost": 1, "cost_details": {"upstream_inference_cost": 1}}, "", 1),
        ({"cost": 1, "is_byok": True, "cost_details": {"upstream_inference_cost": 20}}, "", 21),
        ({}, "2.5e-05", 0.000025),
        ({}, "0.0", None),
        ({"cost": float("nan")}, "None", None),
    ],
)
def test_a_cost_that_the_endpoint_reports_is_read(usage, header, cost):
    assert reported_cost({"usage": usage}, {"x-litellm-response-cost": header}) == cost


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "text", "stop"])
ANYTHING = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "text", "refusal", "content", "code"]), inner)
    ),
    max_leaves=5,
)


@given(st.sampled_from([200, 400]), ANYTHING, ANYTHING, ANYTHING, ANYTHING)
def test_no_shape_of_reply_raises(status, content, reason, failure, count):
    body = reply(
        content, reason, {"prompt_tokens": count, "total_tokens": count, "cost": count}, error=failure
    )
    assert isinstance(read_outcome(status, body, {}), Completion | Fault)
    assert all(each >= 0 for each in usage_metrics(read_usage(body), reported_cost(body, {})).values())


def test_an_empty_account_is_known_in_a_providers_own_fields():
    reply = {"choices": None, "base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}}
    assert read_outcome(200, reply, {}).kind is FaultKind.SETUP
    assert read_outcome(200, {"choices": [], "id": "1"}, {}).kind is FaultKind.BROKEN
