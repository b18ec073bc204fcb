import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from returns.pipeline import is_successful

from heldout_core import STANDARD_LIMITS, ErrorCode, Split, Task, Verdict, load_evaluation_tasks
from heldout_core.suites.cells import as_cell
from heldout_core.suites.columns import RowOptions
from heldout_core.suites.rows import suite_of_rows
from heldout_core.suites.rules import validate_tasks
from heldout_core.suites.task import ExpectedEvidence
from heldout_core.validation.converter import read_options
from tests.core.suites.samples import ANY_DATA, CANARY, QUICK, fixture, fixture_task, refusal

ROW = {"prompt": f"Say {CANARY}", "answer": CANARY}


def read(*rows, **options):
    placed = [(f"line {number}", row) for number, row in enumerate(rows, 1)]
    return read_options(options, RowOptions).bind(
        lambda checked: suite_of_rows(placed, checked, STANDARD_LIMITS)
    )


def tasks(*rows, **options):
    return read(*rows, **options).unwrap().tasks


def answers(cell, **options):
    return tasks(ROW | {"answer": cell}, **options)[0].expected_public_evidence.includes


@pytest.mark.parametrize(
    "names", [("id", "prompt", "expected"), ("Task ID", "INPUT", " Answer "), ("name", "Question", "target")]
)
def test_usual_column_names(names):
    suite = read(dict(zip(names, [" Eval/7 ", " hi\n", "42"], strict=True)) | {"other": 1}).unwrap()
    assert suite.tasks == (
        Task(
            id="eval-7",
            prompt=" hi\n",
            expected_public_evidence=ExpectedEvidence(("42",)),
            metadata={"other": 1},
        ),
    )
    assert suite.names == {"eval-7": "Eval/7"}


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (
            {"input": "x"},
            "'prompt' and 'input' could each be the prompt column; pick one with --prompt-field",
        ),
        (
            {"Answer": "x"},
            "'answer' and 'Answer' could each be the answer column; pick one with --expected-field",
        ),
        ({"id": "x", "name": "y"}, "'id' and 'name' could each be the id column; pick one with --id-field"),
        ({"split": "", "Split": ""}, "'split' and 'Split' could each be the split column; rename one"),
    ],
)
def test_two_possible_columns_are_asked_about_even_in_different_rows(extra, message):
    assert refusal(read(ROW, ROW | extra)) == message


def test_named_columns_settle_it():
    row = ROW | {"Answer": "b", "Long text": "c", "id": "d", "key": "e"}
    (task,) = tasks(row, id_field="key", prompt_field="long_text", expected_field="Answer")
    assert (task.id, task.prompt, task.expected_public_evidence.includes) == ("e", "c", ("b",))


def test_a_column_named_as_the_prompt_is_not_published_as_the_id():
    assert tasks({"name": CANARY, "answer": "a"}, prompt_field="name")[0].id == "row-1"


def test_a_missing_column_lists_only_names_that_cannot_be_prompts():
    assert refusal(read({"prompt": "a", " gold label": "b", f"What is {CANARY}?": "c"})) == (
        "no answer column (expected, answer, target); name it with --expected-field "
        "(the columns include prompt, gold label)"
    )
    assert refusal(read(ROW, id_field="key")) == (
        "no column is named 'key'; correct --id-field (the columns include prompt, answer)"
    )
    assert refusal(read({f"What is {CANARY}?": "c"})).splitlines()[1:] == [
        "  no prompt column (prompt, input, question); name it with --prompt-field",
        "  no answer column (expected, answer, target); name it with --expected-field",
    ]


def test_rows_without_ids_are_numbered_past_empty_rows():
    rows = ROW, {}, None, {"prompt": " ", "answer": None}, ROW | {"id": "own"}, ROW | {"id": ""}
    assert [task.id for task in tasks(*rows)] == ["row-1", "own", "row-3"]
    assert tasks({}) == ()


def test_ids_that_become_equal_are_refused_naming_both_rows():
    assert refusal(read(ROW | {"Name": "A/1"}, ROW, ROW | {"Name": "a 1"})) == (
        "line 3: Name: is also the id of line 1; "
        "ids ignore letter case and read most punctuation as '-', so rename one"
    )


@pytest.mark.parametrize(
    ("cell", "expected"), [(" 007\n", ("007",)), (False, ("false",)), (["a ", True], ("a", "true"))]
)
def test_answers(cell, expected):
    assert answers(cell) == expected


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"answer": None}, "answer: is empty; fill it in, or remove the row"),
        ({"answer": [" "]}, "answer: is empty; fill it in, or remove the row"),
        ({"answer": []}, "answer: is empty, so the task has nothing to check; add an expected answer"),
        ({"answer": {"aliases": [CANARY]}}, "answer: is an object that lists answers; name the list, as in"),
        ({"prompt": [CANARY]}, "prompt: is a list, but not of chat messages"),
        ({"prompt": "a" * 100_001}, "prompt: 100,001 UTF-16 code units is over"),
        ({"id": [CANARY]}, "id: must be a string, not a list; change it"),
        ({"split": CANARY}, "split: names no known split; write 'held-out' or 'dev', or rename the column"),
        (
            {"candidatePublicEvidence": CANARY},
            "expectedVerdict: must be 'pass' or 'fail' for a recorded answer",
        ),
        (
            {"candidate_public_evidence": ["a"] * 33, "expected_verdict": "pass"},
            "candidate_public_evidence: has more than 32 items",
        ),
    ],
)
def test_problems_are_placed_by_the_users_own_names(cells, message):
    assert refusal(read(ROW, ROW | cells)).startswith(f"line 2: {message}")


def test_a_row_names_its_fields():
    assert refusal(read(ROW, [CANARY])).startswith("line 2: must name its fields; write each task like")


@pytest.mark.parametrize(
    ("pattern", "found"), [("#### (.+)", "18"), ("^#### (.*)$", "18"), (r"\d+", "18"), (r"(\d*) eggs", "9")]
)
def test_a_pattern_takes_its_last_match(pattern, found):
    assert answers("9 eggs\n#### 17\n####  18 \nno eggs", expected_pattern=pattern) == (found,)


def test_pattern_problems():
    assert refusal(read(ROW, expected_pattern="#### (.+)")) == (
        "line 1: answer: has nothing that matches --expected-pattern; correct the row or the pattern"
    )
    assert "more than one group" in refusal(read(expected_pattern="(a)(b)"), ErrorCode.INVALID_OPTIONS)
    assert "(at character 2)" in refusal(read(expected_pattern="a("), ErrorCode.INVALID_OPTIONS)


@pytest.mark.parametrize(
    ("words", "split"),
    [
        (
            ["held-out", "Held Out", "held_out", "holdout", "TEST", "testing", "eval", "evaluation"],
            "held-out",
        ),
        (["", None], "held-out"),
        (["dev", " Dev ", "development", "train", "training", "tune", "tuning"], "dev"),
    ],
)
def test_spellings_of_splits(words, split):
    assert {task.split for task in tasks(*(ROW | {"split": word} for word in words))} == {split}


@pytest.mark.parametrize("word", ["validation", "valid", "val"])
def test_validation_is_dev_only_beside_a_test_split(word):
    other = {"prompt": "other", "answer": "a"}
    assert tasks(ROW | {"split": word}, other | {"split": "test"})[0].split is Split.DEV
    message = refusal(read(ROW | {"split": word}, other | {"split": "train"}))
    assert message.startswith("line 1: split: could mean either split")


def test_oracles_are_optional():
    assert tasks(fixture_task()) == load_evaluation_tasks(fixture(fixture_task())).unwrap()
    plain, silent = tasks(ROW, ROW | {"expectedVerdict": "Fail"})
    assert (plain.candidate_public_evidence, plain.expected_verdict) == (None, None)
    assert (silent.candidate_public_evidence, silent.expected_verdict) == ((), Verdict.FAIL)


@QUICK
@given(
    st.sampled_from(
        [*fixture_task(), "answer", "name", "choices", "turns", "rubric", "tags", "evaluators", "metadata"]
    ),
    ANY_DATA,
)
def test_any_cell_gives_valid_tasks_or_a_typed_refusal(name, cell):
    result = read(as_cell(fixture_task(**{name: cell})))
    if is_successful(result):
        assert validate_tasks(result.unwrap().tasks, STANDARD_LIMITS).unwrap() == result.unwrap().tasks
    else:
        assert refusal(result)


OPTIONS = {"question": "Which?", "choices": ["x", "y", "z"]}


@pytest.mark.parametrize(
    ("row", "options", "expected", "request_"),
    [
        (OPTIONS | {"answer": "A"}, {}, ExpectedEvidence(("A",)), "End your"),
        (OPTIONS | {"answer": "A, B"}, {}, ExpectedEvidence(("A", "B")), "One or more"),
        (
            OPTIONS | {"answer": "A, B"},
            {"answers": "any"},
            ExpectedEvidence(("A", "B"), any_one=True),
            "End your",
        ),
        (OPTIONS | {"answer": "So #Y"}, {"expected_pattern": "#(.)"}, ExpectedEvidence(("B",)), "End your"),
        (
            OPTIONS | {"answer_idx": "1"},
            {"expected_field": "answer_idx"},
            ExpectedEvidence(("B",)),
            "End your",
        ),
        (
            OPTIONS | {"choices": "['x', 'y', 'x']", "answer": "A"},
            {},
            ExpectedEvidence(("A", "C"), any_one=True),
            "End your",
        ),
        (
            OPTIONS
            | {
                "choices": [{"text": "x", "label": "first"}, {"text": "y", "label": "last"}],
                "answer": "last",
            },
            {},
            ExpectedEvidence(("B",)),
            "End your",
        ),
        (
            {"input": "Which?", "target_scores": {"x": 1, "y": 1}},
            {},
            ExpectedEvidence(("A", "B"), any_one=True),
            "End your",
        ),
    ],
)
def test_the_request_under_the_options_fits_the_answers(row, options, expected, request_):
    (task,) = tasks(as_cell(row), **options)
    assert task.expected_public_evidence == expected
    assert task.prompt.startswith("Which?\n\nA. x\nB. y\n") and task.prompt.split("\n")[-1].startswith(
        request_
    )


def test_several_answers_are_asked_for_although_only_a_row_in_another_form_has_them():
    rows = [
        OPTIONS | {"question": f"q{number}", "answer": each}
        for number, each in enumerate(["A", "B", ["x", "y"]])
    ]
    assert all("One or more" in task.prompt for task in tasks(*rows))


def test_a_template_may_place_the_options():
    (task,) = tasks(OPTIONS | {"answer": "A"}, template="{choices}\n{question}")
    assert task.prompt.startswith("A. x\nB. y") and task.prompt.endswith("option.\nWhich?")


def test_each_column_is_shown_under_its_role():
    row = {"prompt": "q", "A": "x", "B": "y", "answer": "A", "rubric": "r", "assert": [], "level": "1"}
    suite = read(row | {"metadata": {"subject": "law"}}).unwrap()
    assert dict(suite.columns) == {
        "prompt": "prompt",
        "options": "A, B",
        "answer": "answer",
        "answers are read as": "letter",
        "rubric": "rubric",
        "assertions": "assert",
        "tags": "level",
        "left out of the prompt, and given only to the judge": "level, metadata",
    }
    (task,) = suite.tasks
    assert (task.rubric, task.tags) == ("r", ("level=1", "subject=law"))
    assert task.metadata == {"subject": "law", "level": "1"}


@pytest.mark.parametrize(
    "option", ["choices_field", "tag_field", "ignore_field", "group_field", "rubric_field", "template"]
)
def test_a_column_that_is_not_there_names_its_flag(option):
    assert refusal(read(ROW, **{option: "{gone}" if option == "template" else "gone"})) == (
        f"no column is named 'gone'; correct --{option.replace('_', '-')} (the columns include prompt, answer)"
    )


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (
            ROW | {"My id": "a", "my_id": "b"},
            {"id_field": "myid"},
            "'My id' and 'my_id' could each be the id column; pick one with --id-field",
        ),
        (
            ROW | {"choices": "", "options": ""},
            {},
            "'choices' and 'options' could each be the options column; pick one with --choices-field",
        ),
        (
            ROW | {"expected_note": "a"},
            {"template": "{expected_note}"},
            "'expected_note' holds the answer, so it cannot be in the prompt; name another column",
        ),
        (ROW | {"choices": ["x"]}, {}, "line 1: choices: must be 2 to 26 options"),
        (OPTIONS | {"answer": ""}, {}, "answer: is empty in every row"),
        (ROW | {"rubric": [["a"]]}, {}, "line 1: rubric: must be a string"),
        (ROW | {"set": ["a"]}, {"group_field": "set"}, "line 1: set: must be a string"),
        (
            {"a": "", "answer": "a"},
            {"template": "{a}"},
            "line 1: --template: has nothing in any of its columns",
        ),
    ],
)
def test_a_row_in_doubt_names_its_column(row, options, message):
    assert refusal(read(row, **options)).startswith(message)


def test_the_prompt_is_chosen_in_one_way():
    assert refusal(read(ROW, template="{prompt}", prompt_field="prompt"), ErrorCode.INVALID_OPTIONS) == (
        "--template and --prompt-field each say what the prompt is; keep one"
    )


def test_a_column_of_the_template_is_not_published_as_the_id():
    assert tasks({"name": "Ada", "answer": "a"}, template="Who is {name}?")[0].id == "row-1"


@pytest.mark.parametrize(
    "grading", [{"rubric": [{"criterion": "Is kind"}]}, {"__expected": "a"}, {"__expected": "contains:a"}]
)
def test_a_row_may_be_graded_without_an_answer(grading):
    (task,) = tasks({"turns": ["q", "r"], "answer": "", **grading})
    assert task.later_turns == ("r",)
    assert (task.rubric or task.expected_public_evidence.includes) in ('{"criterion": "Is kind"}', ("a",))


def test_a_list_under_expected_output_is_one_value_unless_the_user_says_otherwise():
    row = {"prompt": "q", "expected_output": ["a", "b"]}
    whole, each = (tasks(row, **options)[0].expected_public_evidence for options in ({}, {"answers": "all"}))
    assert (whole.kind, json.loads(*whole.includes), each.includes) == ("json", ["a", "b"], ("a", "b"))


def test_a_list_written_as_text_is_text_under_a_name_that_lists_no_alternatives():
    assert tasks({"prompt": "q", "expected": "['a', 'b']"})[0].expected_public_evidence.includes == (
        "['a', 'b']",
    )


def test_an_answer_to_a_choice_may_be_wrapped_as_in_a_fixture():
    row = {"prompt": "q", "choices": ["x", "y"], "expected": {"includes": ["B"]}}
    assert tasks(row)[0].expected_public_evidence.includes == ("B",)


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (
            {"prompt": "q", "answer": {"aliases": ["a"]}},
            {},
            "line 1: answer: is an object that lists answers; name the list, as in --expected-field answer.aliases",
        ),
        (
            {"prompt": "q", "label": ["a", "b"]},
            {},
            "line 1: label: is a list; say whether one item is enough with --answers any, or use --answers all",
        ),
        (
            {"prompt": "q", "options": ["x", "y", "z"], "answer": "1"},
            {},
            "answer: the answers could be counted from 0 or counted from 1; "
            "say which with --choice-answers from-0 or --choice-answers from-1",
        ),
        (
            ROW | {"Topic": "x", "TOPIC": "y"},
            {"tag_field": "topic"},
            "'Topic' and 'TOPIC' could each be the named column; pick one with --tag-field",
        ),
        (
            ROW | {"choices": "x|y", "options": "x|y"},
            {},
            "'choices' and 'options' could each be the options column; pick one with --choices-field",
        ),
    ],
)
def test_a_refusal_names_the_column_and_the_way_on(row, options, message):
    assert refusal(read(row, **options)) == message


@pytest.mark.parametrize(("template", "start"), [("{q}", "why\n\nA. x"), ("{choices}\n{q}", "A. x")])
def test_options_are_shown_once_whether_or_not_the_template_places_them(template, start):
    (task,) = tasks({"q": "why", "choices": ["x", "y"], "answer": "B"}, template=template)
    assert task.prompt.startswith(start) and task.prompt.count("A. x") == 1


def test_a_rubric_is_enough_and_beside_a_template_the_usual_prompt_columns_are_not_chosen_among():
    (task,) = tasks({"input": "a", "question": "b", "rubric": "kind"}, template="{input} {question}")
    assert (task.prompt, task.rubric) == ("a b", "kind")


def test_a_name_may_hold_a_comma_and_a_path_may_be_deep():
    row = {"a": {"b": {"c": "why"}}, "red, or blue": "x|y", "answer": "B"}
    (task,) = tasks(row, prompt_field="a.b.c", choices_field="red, or blue")
    assert task.prompt.startswith("why") and task.choices == ("x", "y")


def test_a_group_column_keeps_its_other_uses():
    (task,) = tasks(ROW | {"subject": "law"}, group_field="subject")
    assert (task.group, task.tags, task.metadata) == ("law", ("subject=law",), {"subject": "law"})


def test_tags_come_from_the_chosen_column_alone():
    row = ROW | {"metadata": {"level": "1", "tags": "['a', 'b']"}}
    assert tasks(row)[0].tags == ("level=1", "a", "b")
    assert tasks(row, tag_field="metadata.level")[0].tags == ("level=1",)


def test_a_column_that_the_prompt_reads_from_is_not_said_to_be_left_out():
    suite = read({"context": {"text": "why"}, "answer": "a"}, prompt_field="context.text").unwrap()
    assert suite.notes == ()


def test_what_was_understood_names_each_role_once_and_counts_names_that_could_be_prompts():
    suite = read(ROW | {"note": "x", "What is the capital of Peru?": "y"}).unwrap()
    assert suite.columns == (
        ("prompt", "prompt"),
        ("answer", "answer"),
        ("left out of the prompt, and given only to the judge", "note, 1 more"),
    )
    assert read({"q": "x", "answer": "a"}, template="{q}").unwrap().columns[0] == ("prompt", "q")
