"""What is shown of a held-out task's errors without a reveal."""

import pytest

from heldout_core.lifecycle.attempts import KeptTask
from heldout_core.rendering.error_texts import ErrorTexts, last_error_note

WHY = "([…] is withheld in case it quotes the task; --reveal shows it)"
PASSAGE = "The Danube runs through Wien and then through Bratislava."


def task(answer, prompt=None):
    return KeptTask("t", prompt or f"Question {answer[::-1]}?", (answer,), False, None, False)


def shown(*printed):
    """Of the first task. The suite has one more, which did not fail."""
    tasks = [each for each, _ in printed]
    return ErrorTexts(printed, [*tasks, task("unrelated")]).shown(printed[0][1], tasks[0]).split("\n")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("540", "'540kg'"),
        ("70000", "'$70,000'"),
        ("东京", "答案是东京。"),
        ("12", "twelve"),
        ("Lima", "TGltYQ=="),
        ("0.25", "1/4"),
    ],
)
def test_a_message_of_one_task_is_withheld_however_often_it_is_repeated(answer, message):
    own = task(answer), f"ValueError: no number in {message}"
    assert shown(own, own, (task("other"), "ValueError: no number in this")) == ["ValueError: […]", WHY]


@pytest.mark.parametrize("answer", ["Lima", "429", "limit"])
def test_a_message_that_another_task_has_too_is_shown(answer):
    message = "RateLimitError: 429 over the limit"
    assert shown((task(answer), message), (task("other"), message)) == [message]


def test_numbers_that_differ_between_runs_are_withheld_and_the_rest_is_shown():
    one, other = "12:00:01 status 503 for '540kg' (req_a1)", "12:00:02 status 503 for '7kg' (req_b2)"
    assert shown((task("540"), one), (task("7"), other)) == ["[…] status 503 for '[…]' ([…])", WHY]
    assert shown((task("70000"), "got $70,000"), (task("80000"), "got $80,000")) == ["got $[…]", WHY]


def test_tasks_with_the_same_answer_or_prompt_do_not_vouch_for_each_other():
    assert shown((task("12", "One?"), "twelve"), (task("12", "Two?"), "twelve")) == ["[…]", WHY]
    assert shown((task("12", "One?"), "twelve"), (task("XII", "One?"), "twelve")) == ["[…]", WHY]


@pytest.mark.parametrize(("message", "is_shown"), [("no connection", True), ("bad '540kg'", False)])
def test_where_all_tasks_have_one_answer_a_shared_message_must_not_hold_it(message, is_shown):
    tasks = [task("540", "One?"), task("540", "Two?")]
    text = ErrorTexts([(each, message) for each in tasks], tasks).shown(message, tasks[0])
    assert (text == message) == is_shown


def test_a_passage_that_tasks_share_and_a_list_of_all_answers_are_withheld():
    tasks = task("Donau", f"{PASSAGE} Which river?"), task("70000", f"{PASSAGE} How long?")
    for message in (f"too long: {PASSAGE[:40]}", "gold = ['Donau', '70,000']"):
        assert shown(*((each, message) for each in tasks)) == ["[…]", WHY]


def test_places_in_the_code_and_the_kind_of_exception_are_shown_of_any_crash():
    places = [
        "Traceback (most recent call last):",
        '  File "agent.py", line 42, in ask',
        "    at ask (/a.js:3:9)",
    ]
    text = "\n".join(
        [*places, "    source(42)", "    ^^^^", "json.JSONDecodeError: Expecting 42", "KeyError"]
    )
    assert shown((task("42"), text)) == [*places, "[…]", "json.JSONDecodeError: […]", "KeyError", WHY]


def test_unless_they_quote_the_task():
    coding = task("x", "def has_close_elements(numbers): ...")
    assert shown((coding, '  File "<string>", line 1, in has_close_elements')) == ["[…]", WHY]
    assert shown((task("KeyError"), "KeyError: 3")) == ["[…]", WHY]
    assert shown((task("540"), '  File "540kg.py", line 1')) == ["[…]", WHY]


def test_the_last_error_is_told_by_the_same_rule_and_without_keys():
    def note(*texts):
        errors = [(task(f"answer {'i' * number}"), text) for number, text in enumerate(texts, 1)]
        return last_error_note(errors, [each for each, _ in errors])

    assert (
        note(*[b"a\n401: api_key=abcdefghi\xff\n"] * 2) == "The last error ended with: 401: api_key=[masked]"
    )
    assert note(b"x" * 400, b"x" * 400) == f"The last error ended with: {'x' * 300}"
    told = note(b"KeyError: 'one'", b"KeyError: 'two'")
    assert "KeyError: […]" in told and "--reveal" in told and "two" not in told
