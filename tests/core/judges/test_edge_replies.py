"""Replies at the edges of each judge's rules."""

import pytest

from heldout_core import JudgeInput, Task
from heldout_core.judges.base import check_judge_suits
from heldout_core.judges.choice import chosen_letters
from heldout_core.judges.names import JUDGES, named_judge
from heldout_core.judges.text import JsonJudge, many_hold_their_answer
from heldout_core.limits import REPLY_LENGTH
from heldout_core.messages import AnswerKind, Reading
from heldout_core.replies import final_answer, json_texts, within_limit
from tests.core.judges.cases import passes
from tests.core.judges.test_final_answers import CITIES, case_of
from tests.core.refusals import refusal_text


@pytest.mark.parametrize(
    ("expected", "reply", "is_met"),
    [
        ('{"a": [{"b": 1}]}', '{"a": [{"b": 1, "c": 2}]}', True),
        ('{"a": 1}', 'Not {"a": 2} but {"a": 1}, see [1]', True),
        ('{"a": 1}', "[1]", False),
        ("null", "[1] is all there is", False),
        ('"yes"', "So\nAnswer: yes", True),
        ('"<think>"', '"<think>"', True),
        ("1.0", "So\nAnswer: 1", True),
        ("1", "1e99999999999999999999", False),
    ],
)
def test_json_is_found_in_prose_and_compared_as_data(expected, reply, is_met):
    case = case_of(expected, reply, answer_kind=AnswerKind.JSON)
    assert (JsonJudge(extra_fields=True)(case).verdict == "pass") == is_met


def test_a_functions_list_of_strings_is_that_list():
    assert [passes(JsonJudge(), '["a", "b"]', items) for items in (["a", "b"], ["b", "a"])] == [True, False]
    assert JsonJudge()(case_of('["a"]', "a")).verdict == "fail"
    assert JsonJudge()(case_of("[1]", "a\n[1]", Reading.ITEMS)).verdict == "pass"


@pytest.mark.parametrize(
    ("judge", "remedy"),
    [
        ("json", "is not JSON; write it as JSON, or use another judge"),
        ("choice", "is not a letter; write it like B, or name the column of options with --choices-field"),
    ],
)
def test_an_answer_that_a_judge_cannot_read_is_refused(judge, remedy):
    assert refusal_text(JUDGES[judge]._read, "a word") == remedy


@pytest.mark.parametrize(
    ("reply", "letters"),
    [
        ("canberra.", "C"),
        ("Answer: Canberra. It was built for that.", "C"),
        ("Canberra. Or so I thought.", ""),
        ("Answer: B, A good guess", "B"),
        ("C\nIt was built for that.", "C"),
        ("Hard to say.\nC", "C"),
        ("B is a large city", ""),
        ("B: Perth, in the west", "B"),
        ("Answer: B, I think, or C.", ""),
        ("A) is large\nB) is far\nC", "C"),
        ("A) Sydney\nB) Perth", ""),
        ("B\nNo, C is correct", "C"),
        ("Answer: ABCD", "ABCD"),
    ],
)
def test_letters_count_where_they_are_stated(reply, letters):
    assert chosen_letters(reply, CITIES) == set(letters)


@pytest.mark.parametrize(
    ("judge", "expected", "reply", "verdict"),
    [
        ("exact", "a\nb", "x\ny\nz\na \nb", "pass"),
        ("exact", "Dr. No", "Answer: Dr. No.", "pass"),
        ("exact", "Answer: 42", "So\nAnswer: 42", "pass"),
        ("exact", "41", "Answer: 42\n41", "fail"),
        ("exact", "4", "\\boxed{4. Or 5}", "fail"),
        ("substring", "Lima", "\\boxed{Cusco}, not Lima", "fail"),
        ("substring", "Lima", "The answer is the capital,\nLima", "pass"),
        ("substring", ["Lima", "Cusco"], "Lima or Quito, and Cusco", "pass"),
        ("choice", ["A", "C"], "A and C", "pass"),
    ],
)
def test_only_the_final_answer_is_compared(judge, expected, reply, verdict):
    assert JUDGES[judge](case_of(expected, reply)).verdict == verdict


def test_a_reply_mentions_an_answer_as_whole_words_near_its_end():
    replies = (["It is", "NEW", "York or Boston"], ["New Yorker"], ["New York", "x" * 1992])
    failed = [(each, ["", "New York"]) for each in replies]
    assert [many_hold_their_answer([each], 1) for each in failed] == [True, False, False]
    assert many_hold_their_answer(failed, 2)
    assert not many_hold_their_answer(failed, 3)


@pytest.mark.parametrize(
    ("items", "any_one", "verdict"),
    [
        (["A", "Canberra"], False, "pass"),
        (["A", "C"], True, "fail"),
        (["C"], True, "pass"),
        (["B"], True, "fail"),
    ],
)
def test_options_may_be_listed_as_items_but_only_one_of_several_alternatives(items, any_one, verdict):
    case = JudgeInput("t", "r", "p", ("A", "C"), tuple(items), None, None, choices=CITIES, any_one=any_one)
    assert JUDGES["exact"](case).verdict == verdict


@pytest.mark.parametrize(
    ("expected", "reply", "verdict"),
    [
        ("4", "Answer: 2 + 2 = 4. Check: 4 - 2 = 2", "pass"),
        ("4", "Answer: 4, since 4 - 2 = 2", "pass"),
        ("4", "\\boxed{x = 3 or x = 4}", "fail"),
        ("4", "\\boxed{none} 4", "fail"),
        (["3", "4"], "\\boxed{x = 3, y = 4}", "pass"),
        (["3", "4"], "x is 3, so \\boxed{4}", "pass"),
        ("-0.5", "**-1/2**", "pass"),
    ],
)
def test_a_number_is_taken_from_where_it_is_stated(expected, reply, verdict):
    assert JUDGES["numeric"](case_of(expected, reply)).verdict == verdict


def test_alternatives_allow_one_number_only():
    assert JUDGES["numeric"](case_of(["3", "4"], "First 3, then 5", any_one=True)).verdict == "fail"


def test_a_rubric_alone_needs_a_model():
    assert refusal_text(check_judge_suits, JUDGES["exact"], [Task(id="t", prompt="p", rubric="r")]) == (
        "task t: has a rubric and no answer, so a model must grade it; use --judge rubric:MODEL"
    )


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (r"\boxed{2} and \boxed{3}", "2, 3"),
        (r"\boxed{2} or \boxed{3}", "2 or 3"),
        (r"\boxed{2} is wrong, so \boxed{3}", "3"),
        (r"\boxed{2} is wrong, so \boxed{3}, or thereabouts, I think", "3"),
        (r"\boxed{2}" + " " * 60 + r"\boxed{3}", "2, 3"),
        (r"\boxed{2}" + " " * 61 + r"\boxed{3}", "3"),
        ("Let me see. " * 9 + r"\boxed{2}, \boxed{3}", "2, 3"),
        (r"\boxed{2} as in \boxed{}", "2"),
        (r"\boxed{2}, \boxed{}, \boxed{3}", "3"),
        (r"\boxed{etc.}", "etc."),
        ("Answer: **Max**.", "Max"),
        ("**Answer: Rex X**", "Rex X"),
        ("**Answer:** X.", "X"),
        ("First try: 7\n</think>\n", ""),
        (r"\boxed{2}" + r"\boxed{}" * 16 + "\n3", "3"),
    ],
)
def test_the_final_answer_of_a_reply_with_several_marks(reply, answer):
    assert final_answer(reply) == answer


def test_a_long_reply_keeps_half_of_the_limit_at_each_end():
    half = REPLY_LENGTH // 2
    text, left_out = within_limit("a" * half + "-" * 3 + "z" * half)
    assert (text.split("\n"), left_out) == (["a" * half, "[3 characters left out]", "z" * half], 3)


def test_json_is_looked_for_in_quotations_and_a_fence_ends_what_was_left_open():
    assert json_texts('He said "take [1]" at once') == ["[1]"]
    assert json_texts("[1, ``` then 2] and [3][4]") == ["[3]", "[4]"]


@pytest.mark.parametrize(
    ("reply", "choices", "letters"),
    [
        ("Answer: I think so", "abcdefghi", ""),
        ("Answer: A) is what I pick", "abc", "A"),
        ("Answer: B or so I think", "abc", "B"),
        ("Answer: A, B, C", "abc", "ABC"),
        ("(b).", "xyz", "B"),
        ("B (Perth), on the coast", CITIES, "B"),
        ("B. (Perth) on the coast", ("(Sydney)", "(Perth)"), "B"),
        ("B) something else", CITIES, ""),
        ("B seems plausible", (), ""),
        ("Answer: A. Vitamin B or C.", ("Vitamin B or C", "Iron", "Zinc"), "A"),
        ("B\nIt lies in the west.\nThat is all.", CITIES, "B"),
        ("Perth\nI go with C", CITIES, "C"),
    ],
)
def test_the_letters_that_a_reply_picks(reply, choices, letters):
    assert chosen_letters(reply, choices) == set(letters)


@pytest.mark.parametrize(
    ("expected", "reply", "is_met"),
    [
        ("-3", "It is -3", True),
        ("3", "It is -3", False),
        ("-3", "That leaves 5 -3", False),
        ("12", "From $10 to $12", False),
        ("12", "It rose from $10 to $12", True),
        ("12", "10 to 12", False),
        ("1500", "**1,500**", True),
        ("50", r"50\%", True),
        ("3000000", "2 million or 3 million", False),
    ],
)
def test_a_number_is_read_with_its_sign_and_is_no_answer_in_a_range(expected, reply, is_met):
    assert (JUDGES["numeric"](case_of(expected, reply)).verdict == "pass") == is_met


@pytest.mark.parametrize(
    ("kind", "expected", "reply"), [("json", ["[1]", "[2]"], "[2]"), ("pattern", ["a", "b"], "b")]
)
def test_any_one_of_several_answers_is_enough_for_every_kind(kind, expected, reply):
    cases = (case_of(expected, reply, answer_kind=AnswerKind(kind), any_one=each) for each in (True, False))
    assert [JUDGES["exact"](case).verdict for case in cases] == ["pass", "fail"]


def test_a_task_that_only_its_check_grades_passes_the_judge():
    assert passes(JUDGES["exact"], [], "anything")


def test_the_json_judge_names_its_one_setting():
    assert refusal_text(named_judge, "json:loose") == (
        "the json judge has one setting; write json:fields to allow further fields"
    )
