"""The assertions of promptfoo and the evaluators of pydantic-evals: graded as those tools do, or refused by name."""

import pytest

from heldout_core import STANDARD_LIMITS
from heldout_core.suites.cells import Bare
from heldout_core.suites.columns import RowOptions
from heldout_core.suites.file_formats import json_rows, unwrapped_rows
from heldout_core.suites.omissions import check_rubrics_may_be_ignored, omissions
from heldout_core.suites.rows import suite_of_rows
from heldout_core.suites.selection import Selection, select_tasks
from heldout_core.validation.patterns import checked_pattern, matches_of
from tests.core.suites.samples import CANARY, refusal

HAS_A = {"type": "contains", "value": "a"}


def chosen(*rows, skips=False, select=(), **options):
    placed = [(f"line {number}", {"prompt": f"Say {number}", **row}) for number, row in enumerate(rows, 1)]
    selection = Selection(skip_unsupported=skips, select=select)
    return suite_of_rows(placed, RowOptions(**options), STANDARD_LIMITS).bind(
        lambda suite: select_tasks(suite, selection, STANDARD_LIMITS)
    )


def passes(row, reply):
    (task,) = chosen(row).unwrap()
    assert task.expected_public_evidence.kind == "pattern"
    return all(matches_of(checked_pattern(each), reply) for each in task.expected_public_evidence.includes)


def asserting(*assertions, **test):
    return {"assert": list(assertions), "vars": {}, **test}


def evaluating(*evaluators):
    return {"evaluators": list(evaluators)}


@pytest.mark.parametrize(
    ("row", "right", "wrong"),
    [
        ({"__expected": "not-contains:{{secret}}", "secret": "hunter2"}, "{{secret}}", "It is hunter2."),
        ({"__expected": "icontains:{{ city }}!", "city": "Lima"}, "LIMA!", "Lima"),
        ({"__expected": 'contains-any:"1,000",thousand'}, "1,000", '"1 and 000"'),
        ({"__expected": r'contains-all: "say ""a"", \"b\"" , c,'}, 'c say "a", "b"', "say a, b c"),
        ({"__expected": "contains-any:{{place}},x", "place": "Paris, TX"}, "Paris, TX", "Paris"),
        ({"__expected": "not-contains-all:a,b"}, "a", "b a"),
        ({"__expected": "not-starts-with:I"}, "Am I", "I am"),
        ({"__expected": "not-equals:no"}, "no way", "no"),
        ({"__expected": "contains:a", "__expected_more": "contains:b"}, "ab", "a"),
        ({"__expected": r"regex:^\w+ \d$"}, "cafe 3", "café 3"),
        ({"__expected": r"regex:^[\d.]+\b"}, "3.5é", "٣"),
        (asserting({"type": "contains", "value": " a "}), "is a cat", "banana"),
        (asserting({"type": "contains", "value": "a,b"}), "a,b", "a"),
        (asserting({"type": "contains", "value": Bare("1.5")}), "1.5", "115"),
        (asserting({"type": "contains-any", "value": ["a,b", "c"]}), "a,b", "a"),
        (asserting({"type": "contains-any", "value": "{{x}}"}, vars={"x": "a, b"}), "b", "x"),
        (asserting(HAS_A, {"type": "contains", "value": "b", "weight": Bare("0")}), "a", "b"),
        (asserting(HAS_A, {"type": "python", "value": "b", "weight": Bare("0")}), "a", "b"),
        (asserting(HAS_A, {"type": "contains", "value": "b", "weight": Bare("9")}), "ab", "b"),
        (asserting(HAS_A, {"type": "equals", "value": "an"}), "an", "and"),
        (asserting(HAS_A, options={"provider": "x", "repeat": Bare("2")}), "a", "b"),
        (evaluating({"Contains": "{{a}}"}), "{{a}}", "{{A}}"),
        (evaluating({"Contains": {"value": "a", "case_sensitive": False}}), "A", "b"),
        (evaluating({"Contains": {"value": Bare("3"), "as_strings": True}}), "33", "4"),
        (evaluating({"name": "Contains", "arguments": ["a"]}), "a", "A"),
    ],
)
def test_it_is_graded_as_its_own_tool_does(row, right, wrong):
    assert passes(row, right) and not passes(row, wrong)


@pytest.mark.parametrize(
    ("row", "answer"),
    [
        ({"__expected": "{{city}}", "city": "Lima"}, "Lima"),
        ({"__expected": "file"}, "file"),
        ({"__expected": "Note: a"}, "Note: a"),
        (evaluating({"Equals": {"value": {"total": Bare("3")}}}), '{"total": 3}'),
        ({"expected_output": "a", **evaluating("EqualsExpected", {"Equals": "a"})}, "a"),
    ],
)
def test_what_the_reply_must_equal_is_the_answer(row, answer):
    assert chosen(row).unwrap()[0].expected_public_evidence.includes == (answer,)


@pytest.mark.parametrize(
    ("row", "name"),
    [
        *(
            ({"__expected2": f"{name}:{CANARY}"}, name)
            for name in ("pi", "not-similar", "trajectory:tool-used")
        ),
        *(({"__expected2": name}, name) for name in ("moderation", "is-refusal", "perplexity-score")),
        ({"__expected2": "fn:1"}, "javascript"),
        ({"__expected2": f"file://{CANARY}.py"}, "equals with file://"),
        ({"__expected2": "contains:file://a.txt"}, "contains with file://"),
        ({"__expected2": "contains:{{x}}", "x": "file://a.txt"}, "contains with file://"),
        ({"__expected2": "not-contains:{{x}}"}, "not-contains with a variable that its row lacks"),
        ({"__expected2": "not-contains:{{x}}", "x": ""}, "not-contains with an empty value"),
        ({"__expected2": "contains:{{x}}", "x": "{{y}}"}, "contains with a template inside a variable"),
        (
            {"__expected2": "contains:{{x|upper}}", "x": "a"},
            "contains with a template that is more than {{name}}",
        ),
        ({"__expected2": 'contains-any:"a" b'}, "contains-any with a misplaced quotation mark"),
        *(
            ({"__expected2": f"regex:{each}"}, "regex with syntax that JavaScript and Python do not share")
            for each in ("(?i)a", r"\Aa", r"\p{L}", "a{,2}", "a++", "[^]", "[[:alpha:]]", r"[\W]", "(")
        ),
        ({"__threshold": "0.5"}, "__threshold"),
        ({"__prefix": CANARY}, "__prefix"),
        ({"__config:__expected:threshold": "0.5"}, "__config:__expected:threshold"),
        (asserting(threshold=Bare("0.5")), "threshold"),
        (asserting(assertScoringFunction="file://a.js"), "assertScoringFunction"),
        (asserting(options={"suffix": "a"}), "suffix"),
        (asserting(HAS_A | {"transform": "b"}), "contains with transform"),
        (
            asserting({"type": "llm-rubric", "value": "a", "threshold": Bare("0.9")}),
            "llm-rubric with threshold",
        ),
        (
            asserting({"type": "contains", "value": Bare("1.50")}),
            "contains with a number that is not in quotes",
        ),
        (asserting({"type": "contains", "value": ["a"]}), "contains with a value that is not text"),
        (asserting({"type": "equals", "value": {"a": "b"}}), "equals with a value that is not text"),
        (asserting({"type": "starts-with-any", "value": ["a"]}), "starts-with-any"),
        (asserting({"type": "assert-set", "assert": [HAS_A]}), "assert-set"),
        (asserting({"$ref": "#/a"}), "$ref"),
        (evaluating({"IsInstance": "A"}), "IsInstance"),
        (evaluating({"Equals": {"total": "3"}}), "Equals with total"),
        (evaluating({"Contains": {"value": {"a": "b"}}}), "Contains of a value that is not text"),
        (evaluating({"LLMJudge": {"rubric": "a", "assertion": False}}), "LLMJudge that only gives a score"),
        (evaluating(f"What is {CANARY}?"), "an unnamed assertion"),
    ],
)
def test_or_it_is_refused_by_name_until_it_is_skipped(row, name):
    row = {"__expected": "contains:z", **row}
    assert refusal(chosen(row)) == (
        f"row-1: heldout does not carry out {name}; remove it, or grade without it by --skip-unsupported"
    )
    (task,) = tasks = chosen(row, skips=True).unwrap()
    assert task.expected_public_evidence.includes == ("z",)
    assert omissions(tasks) == (f"{name} in 1 task",)


@pytest.mark.parametrize(
    ("row", "need"),
    [
        ({"__expected": "is-json"}, "is-json"),
        ({"__expected": "a", "prompt": "file://a.txt"}, "a prompt from file://"),
        (asserting(HAS_A | {"weight": Bare("0")}), "passing with no assertion that counts"),
        ({"__expected": ""}, "passing with no assertion that counts"),
        (asserting(HAS_A, prompt={"language": ["de", "fr"]}), "a test for each value of a variable"),
        (asserting(HAS_A, options={"transform": "output.a"}), "contains with transform"),
        ({"expected_output": None, **evaluating("MaxDuration")}, "MaxDuration"),
    ],
)
def test_a_task_with_nothing_left_to_grade_it_is_never_run(row, need):
    other = {"__expected": "a"}
    assert f"row-1: needs {need}, which" in refusal(chosen(row, other))
    assert f"row-1: needs {need}, which" in refusal(chosen(row, skips=True))
    rest = chosen(row, other, skips=True).unwrap()
    assert ([task.id for task in rest], omissions(rest)) == (["row-2"], (f"1 whole task needing {need}",))
    assert omissions(chosen(row, other, select=("row-2",)).unwrap()) == ()


def test_either_an_answer_or_the_assertions_beside_it_are_left_out_by_name():
    row = {"answer": "a", "__expected": "contains:{{answer}}"}
    assert "contains beside the answer column; drop that column by --ignore-field" in refusal(chosen(row))
    assert chosen(row, ignore_field=("answer",)).unwrap()[0].expected_public_evidence.kind == "pattern"
    assert omissions(chosen(row, ignore_field=("__expected",)).unwrap()) == ("__expected in 1 task",)


def test_the_rubric_of_an_assertion_is_ignored_only_when_the_user_allows_it():
    row = {"expected_output": "a", **evaluating({"LLMJudge": "Is kind"})}
    assert refusal(chosen(row).bind(check_rubrics_may_be_ignored)).startswith(
        "LLMJudge (in 1 task) is not carried"
    )
    tasks = chosen(row, skips=True).unwrap()
    assert check_rubrics_may_be_ignored(tasks).unwrap() is None
    assert (omissions(tasks), omissions(tasks, ignores_rubrics=True)) == ((), ("the rubric of 1 task",))


def test_scenarios_are_not_dropped_in_silence():
    assert "scenarios" in refusal(
        json_rows('{"tests": [{"vars": {}}], "scenarios": ["a"]}', one_a_line=False)
    )


def test_a_test_overrides_the_defaults_of_its_configuration():
    test = {"vars": {"a": "own"}, "options": {"disableDefaultAsserts": True}}
    ((_, row),) = unwrapped_rows(
        {"tests": [test], "defaultTest": asserting(HAS_A, vars={"a": "1", "b": "2"})}, ""
    )
    assert row == test | {"vars": {"a": "own", "b": "2"}}


@pytest.mark.parametrize(
    ("shared", "added"),
    [
        ({}, {}),
        ({"task_prefix": "Say"}, {"task_prefix": "Say"}),
        ({"prompts": ["Say"]}, {"task_prefix": ["Say"]}),
        ({"defaultTest": {"assert": ["a"]}}, {"evaluators": ["a"]}),
        ({"defaultTest": {"threshold": "1"}}, {"threshold": "1"}),
        ({"defaultTest": "file://a.yaml"}, {"evaluators": [{"type": "defaultTest"}]}),
    ],
)
def test_what_a_file_says_of_all_its_rows_is_added_to_each(shared, added):
    assert unwrapped_rows({"tests": [{"a": "b"}, "c"], **shared}, "here") == [
        ("row 1", {"a": "b", **added}),
        ("row 2", "c"),
    ]


@pytest.mark.parametrize(
    "data",
    [{"chat": [{"role": "user"}]}, {"notes": ["a"]}, {"input": "q", "target": "a", "data": [{"a": "b"}]}],
)
def test_an_object_without_a_list_of_rows_is_one_row(data):
    assert unwrapped_rows(data, "here") == [("here", data)]
