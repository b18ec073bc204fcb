"""No reply of a model rejects an evaluation."""

import asyncio

import pytest

import heldout
from heldout import Completed, Failed
from tests.shells.support import ASYNCIO, SYNC, refusal, tasks_of, verdicts

TASKS = tasks_of({"19 + 23?": "42"})
TOO_LONG = "x" * 4097


@pytest.fixture(params=["sync", "plain", "async", "plain-that-gives-a-coroutine"])
def answering(request):
    def evaluate(reply):
        async def coroutine(_):
            return reply

        ways = {"async": coroutine, "plain-that-gives-a-coroutine": lambda prompt: coroutine(prompt)}
        shell = SYNC if request.param == "sync" else ASYNCIO
        return shell.run(
            shell.Candidate.from_function("agent", ways.get(request.param, lambda _: reply)), TASKS
        )

    return evaluate


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("42", "pass"),
        (" 42\n", "pass"),
        ("It is 42", "fail"),
        (["so", "", "42"], "pass"),
        (("42",), "pass"),
        (Completed(["42", ""]), "pass"),
        (Failed("MODEL_TIMEOUT"), "MODEL_TIMEOUT"),
        ("", "fail"),
        (" \n", "fail"),
        (None, "fail"),
        pytest.param("\ud800", "fail", id="half-a-pair"),
        pytest.param(TOO_LONG, "fail", id="too-long"),
        (["42", TOO_LONG], "pass"),
        (42, "pass"),
        ({"answer": "42"}, "pass"),
        ({"guess": "42"}, "fail"),
        ([TOO_LONG, "42"], "pass"),
        (["thinking"] * 100 + ["42"], "pass"),
        ([TOO_LONG[1:]] * 20 + ["42"], "pass"),
    ],
)
def test_every_reply_has_an_outcome(answering, reply, outcome):
    assert verdicts(answering(reply)) == [outcome]


@pytest.mark.parametrize("reply", [b"42", object(), {"answer": {"42"}}])
def test_a_value_that_is_no_reply_is_the_functions_fault(answering, reply):
    refusal("RUNTIME_FAILED", answering, reply)


def test_the_function_gets_the_prompt_and_nothing_else(shell):
    calls = []
    shell.run(
        shell.Candidate.from_function("agent", lambda *given, **named: calls.append((given, named))), TASKS
    )
    assert calls == [(("19 + 23?",), {})]


def test_something_that_cannot_be_called_is_refused_at_once(shell):
    refusal("INVALID_OPTIONS", shell.Candidate.from_function, "agent", "42")


def test_a_sync_candidate_also_runs_in_the_asyncio_shell():
    assert verdicts(ASYNCIO.run(heldout.Candidate.from_function("agent", lambda _: "42"), TASKS)) == ["pass"]


def test_a_coroutine_in_the_sync_shell_is_refused():
    coroutine = asyncio.sleep(0, "42")
    candidate = heldout.Candidate.from_function("agent", lambda _: coroutine)
    assert "heldout.aio" in str(refusal("RUNTIME_FAILED", SYNC.run, candidate, TASKS))
    coroutine.close()
