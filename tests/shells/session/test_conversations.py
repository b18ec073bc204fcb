"""Conversations, and inputs that are more than text, in both shells."""

import json
import sys
from dataclasses import dataclass
from datetime import date
from types import SimpleNamespace
from typing import TypedDict

import attrs
import pytest

import heldout
from heldout import Completed, Failed, Message, tasks_from_rows
from tests.shells.support import cli, needs_landlock, refusal, verdicts, write

TURNS = ["I am Ada.", "Thanks.", "Who am I?"]
TALK = tasks_from_rows([{"turns": TURNS, "answer": "Ada"}])
ORDER = tasks_from_rows(
    [{"inputs": {"count": 2, "due": "2024-05-06"}, "expected_output": {"count": 2, "due": "2024-05-06"}}]
)


def scripted(shell, *outputs):
    log = []

    def runtime(context):
        replies = iter(outputs)
        log.append("created")
        return SimpleNamespace(
            run=lambda request: log.append(request) or next(replies), dispose=lambda: log.append("disposed")
        )

    return shell.Candidate("a", runtime), log


def test_turns_go_one_by_one_to_one_runtime_and_only_the_last_reply_is_judged(shell):
    candidate, log = scripted(shell, *(Completed([reply], {"costUsd": 1}) for reply in ("Hi", "Sure", "Ada")))
    (run,) = shell.run(candidate, TALK).runs
    assert (run.verdict, run.public_metrics["costUsd"]) == ("pass", 3)
    created, *requests, disposed = log
    assert (created, [request.prompt for request in requests], disposed) == ("created", TURNS, "disposed")
    assert [message.content for message in requests[1].messages] == ["I am Ada.", "Hi", "Thanks."]
    assert verdicts(shell.run(scripted(shell, *map(Completed, (["Ada"], ["Ada"], ["Bob"])))[0], TALK)) == [
        "fail"
    ]


def test_an_error_ends_a_conversation_and_keeps_what_it_cost(shell):
    candidate, log = scripted(shell, Completed(["Hi"], {"costUsd": 1}), Failed("QUOTA", {"costUsd": 2}))
    (run,) = shell.run(candidate, TALK).runs
    assert (run.error_code, run.public_metrics, len(log)) == ("QUOTA", {"costUsd": 3}, 4)


def test_a_function_is_given_the_conversation_so_far_and_no_more(shell):
    texts, chats, dictionaries = [], [], []

    def as_chat(messages: "list[Message]"):
        chats.append(messages)

    def as_dictionaries(messages: list[dict[str, str]]):
        dictionaries.append(messages)

    for function in (lambda text: texts.append(text) or "Hi", as_chat, as_dictionaries):
        shell.run(shell.Candidate.from_function("a", function), TALK)
    assert texts[:2] == ["I am Ada.", "User: I am Ada.\n\nAssistant: Hi\n\nUser: Thanks."]
    assert [len(each) for each in chats] == [1, 3, 5] and chats[0] == [Message("user", "I am Ada.")]
    assert dictionaries[0] == [{"role": "user", "content": "I am Ada."}]


@needs_landlock()
def test_a_program_keeps_its_workspace_and_home_between_turns(shell, project):
    source = """
        import json, os, sys
        turn, notes = sys.stdin.read(), os.path.expanduser("~/notes")
        for name in ("here", notes):
            open(name, "a").write(turn + "|")
        chat = json.load(open(os.environ["HELDOUT_MESSAGES"])) if sys.argv[1:] else []
        print(open("here").read(), open(notes).read(), len(chat), *sys.argv[1:])
    """
    write(project, {"agent/agent.py": source, "seed/notes": "seeded|"})
    candidate = shell.Candidate.from_command(
        "a", [sys.executable, "agent/agent.py"], home="seed", later_turns=["--again"]
    )
    said = "|".join(TURNS)
    tasks = tasks_from_rows([{"turns": TURNS, "answer": f"{said}| seeded|{said}| 5 --again"}])
    assert verdicts(shell.run(candidate, tasks, repetitions=2)) == ["pass", "pass"]


@attrs.frozen
class AsAttrs:
    count: int
    due: date


@dataclass
class AsDataclass:
    count: int
    due: date


class AsTypedDict(TypedDict):
    count: int
    due: str


@pytest.mark.parametrize("kind", [AsAttrs, AsDataclass, AsTypedDict, dict])
def test_a_function_gets_the_record_that_it_asks_for_and_may_return_one(shell, kind):
    given = []

    def agent(order: kind):
        given.append(order)
        return order

    assert verdicts(shell.run(shell.Candidate.from_function("a", agent), ORDER)) == ["pass"]
    assert given == [kind(count=2, due=date(2024, 5, 6) if kind in (AsAttrs, AsDataclass) else "2024-05-06")]


def test_any_other_function_gets_json_text(shell):
    assert verdicts(shell.run(shell.Candidate.from_function("a", json.loads), ORDER)) == ["pass"]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [("text", "not a JSON object"), ({"count": 1.5, "due": "CANARY"}, "count: must be a whole number")],
)
def test_an_input_that_does_not_fit_is_refused_before_any_run(shell, inputs, cause):
    def agent(order: AsAttrs):
        raise AssertionError

    tasks = tasks_from_rows([{"inputs": inputs, "answer": "a"}])
    message = refusal("INVALID_OPTIONS", shell.run, shell.Candidate.from_function("a", agent), tasks).message
    assert message.startswith("task row-1: ") and cause in message and "CANARY" not in message


def test_a_judge_sees_every_item_and_the_whole_reply(shell):
    def forbids_rm(case):
        return heldout.Judgement("fail" if "rm" in case.answers and case.reply.startswith("rm\n") else "pass")

    for reply in (["rm", *(f"tool{number}" for number in range(32))], ["rm", "x" * 2**20]):
        candidate = shell.Candidate.from_function("a", lambda _, reply=reply: reply)
        assert verdicts(shell.run(candidate, TALK, judge=forbids_rm)) == ["fail"]


def test_extract_works_for_a_function_and_is_part_of_what_resumes(project):
    write(project, {"a.csv": "prompt,answer\n[7] of 9,7", "a.py": "def echo(prompt): return prompt"})
    run = ["run", "a.csv", "--candidate", "a.py:echo", "--out", "out", "--resume", "--extract"]
    assert "passed 1 of 1" in cli(*run, r"\[(\d)\]").stdout
    assert "extract pattern" in cli(*run, r"\d", status=2).stderr


def test_a_pattern_that_hangs_stops_the_evaluation_and_names_its_task(shell):
    tasks = tasks_from_rows([{"id": "slow", "prompt": "a" * 70 + ".", "answer": r"^(a|a|aa)+\1$"}])
    error = refusal(
        "JUDGE_FAILED",
        shell.run,
        shell.Candidate.from_function("a", str),
        tasks,
        judge=heldout.judges.RegexJudge(),
    )
    assert "task slow" in error.message and "did not finish" in error.message
