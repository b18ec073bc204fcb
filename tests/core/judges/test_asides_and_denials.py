# ruff: noqa: RUF001 - the replies are in other scripts on purpose
"""What a reply only mentions, offers beside something else or corrects is not its answer."""

import pytest

from tests.core.judges.test_final_answers import verdict


@pytest.mark.parametrize("expected", ["12", "13"])
@pytest.mark.parametrize(
    "reply",
    [
        "12 apples or 13 oranges",
        "The answer is 12 boys or 13 girls.",
        "12 Äpfel oder 13 Birnen",
        "12 days or 13 days",
        "Answer: 12 (exclusive) or 13 (inclusive)",
        "Either 12 or\n13",
        "12, otherwise 13.",
        "12 vs. 13",
        "Anywhere from 12 to 13 people.",
    ],
)
def test_neither_of_two_alternatives_passes(reply, expected):
    assert verdict("numeric", expected, reply) == "fail"


@pytest.mark.parametrize(
    ("reply", "given", "mentioned"),
    [
        ("It takes 120 minutes, or 2 hours.", "2", "120"),
        ("需要120分钟，或2小时。", "2", "120"),
        ("That is 200 cents, or $2.", "2", "200"),
        ("The count fell from 5 to 2.", "2", "5"),
        ("There are 9.\n\n**Confidence:** 0.8", "9", "0.8"),
        ("9\nConfidence (0-10): 8", "9", "8"),
        ('{"result": 9, "confidence": 8}', "9", "8"),
        ("There are 9 planets [3][8].", "9", "8"),
        ("4 and 5 make a sum of [9]", "9", "5"),
        ("The answer is 8. Actually, it is 9.", "9", "8"),
        (r"\boxed{8}. Sorry, I meant 9.", "9", "8"),
        ("The answer is 8.\n\nWait, I made a mistake. 4+5=9.", "9", "8"),
        ("You might think the answer is 8, but there are 9.", "9", "8"),
        ("It is not 8. The answer is 9. My mistake for the confusion.", "9", "8"),
    ],
)
def test_the_number_that_is_given_passes_and_the_one_that_is_mentioned_fails(reply, given, mentioned):
    assert verdict("numeric", given, reply) == "pass"
    assert verdict("numeric", mentioned, reply) == "fail"


@pytest.mark.parametrize(
    "reply", ["Answer: ~~12~~", "Answer: -USD 12", "Answer: -R$12", "Answer: 12!+1", r"\boxed{12!}"]
)
def test_a_number_that_is_struck_out_or_a_part_of_another_fails(reply):
    assert verdict("numeric", "12", reply) == "fail"


def test_a_corrected_letter_is_the_one_that_is_picked():
    reply = "The answer is B. Wait, actually it is C."
    assert (verdict("choice", "B", reply), verdict("choice", "C", reply)) == ("fail", "pass")


@pytest.mark.parametrize(
    "reply",
    [
        "It is not Lima",
        "The capital isn't **Lima**, it is Cusco.",
        "It's not in Lima.",
        "Cusco rather than Lima",
        "Lima is not the capital.",
        "I don't think it is Lima.",
        "~~Lima~~ Cusco",
        "Es ist nicht Lima.",
        "不是Lima",
        "Limaではありません",
    ],
)
def test_a_denied_name_is_not_held(reply):
    assert verdict("substring", "Lima", reply) == "fail"


@pytest.mark.parametrize(
    "reply",
    [
        "It is Lima, not Cusco.",
        "Not Cusco but Lima.",
        "None other than Lima.",
        "If I am not mistaken it is Lima.",
        "Believe it or not Lima is the capital.",
        "Lima is the capital, and Cusco is not Lima.",
        "The song is called Where Is Lima?",
    ],
)
def test_a_negation_of_something_else_leaves_a_name_held(reply):
    assert verdict("substring", "Lima", reply) == "pass"


@pytest.mark.parametrize(
    ("expected", "reply", "outcome"),
    [
        ('{"a": 1}', '{"b": {"a": 1}', "fail"),
        ('{"a": 1}', '[\n  {"a": 2},\n  {"a": 1},\n  {"a"', "fail"),
        ("[1, 2]", "[[1, 2], [3", "fail"),
        ('{"a": 1}', 'Draft {"a": oops. Corrected: {"a": 1}', "pass"),
    ],
)
def test_a_member_of_json_that_was_cut_off_is_not_the_reply(expected, reply, outcome):
    assert verdict("json", expected, reply) == outcome
