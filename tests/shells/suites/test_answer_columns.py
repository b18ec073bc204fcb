"""Tables as pandas writes them, and the columns that stand beside an answer: aliases, wrong options and labels."""

from collections import Counter
from pathlib import Path

import pytest

import heldout
from heldout import read_evaluation_tasks, tasks_from_rows
from heldout_core.validation import patterns
from tests.shells.suites.test_published_forms import asked, graded, read, refused
from tests.shells.support import cli, refusal, write

pytestmark = pytest.mark.usefixtures("project")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", ",question,answer\n0,Who?,me\n1,Why?,so\n"),
        ("a.csv", ",,question,answer\nx,0,Who?,me\nx,1,Why?,so\n"),
        ("a.tsv", "\tquestion\tanswer\n0\tWho?\tme\n1\tWhy?\tso\n"),
        ("a.csv", "question,answer,\nWho?,me,\nWhy?,so,\n"),
        ("a.csv", "question,answer,\nWho?,me\nquestion,answer\nWhy?,so\n"),
        ("a.csv", "question,answer,,\nWho?,me,,checked\nWhy?,so,,\n"),
        ("a.json", {"question": {"0": "Who?", "1": "Why?"}, "answer": {"0": "me", "1": "so"}}),
        (
            "a.jsonl",
            '{"": 0, "question": "Who?", "answer": "me"}\n{"": 1, "question": "Why?", "answer": "so"}',
        ),
    ],
)
def test_a_column_without_a_name_has_no_role(name, content):
    assert read(name, content) == read("clean.csv", "question,answer\nWho?,me\nWhy?,so")


@pytest.mark.parametrize(
    "rows", ["Say 1000,1,000", "Capital?,Lima,Peru\nWhy?,so", "Capital?,Lima,Peru,\nWhy?,so,"]
)
def test_a_cell_does_not_slip_under_the_comma_that_ends_a_header(rows):
    assert "line 2: " in refused("a.csv", f"question,answer,\n{rows}")


def test_a_table_without_a_header_repeats_none():
    assert asked(read("a.csv", "0,1\n1,2\n2,3", prompt_field="1", expected_field="2")) == [
        ("0", "1"),
        ("1", "2"),
        ("2", "3"),
    ]


@pytest.mark.parametrize(
    "row",
    [
        {"answer": "Mumbai", "aliases": ["Bombay", "Bom, bay"]},
        {"answer": "Mumbai", "Answer Aliases": "Bombay | Bom, bay"},
        {"answer": "Mumbai", "accepted_answers": "Bombay; Mumbai; Bom, bay"},
        {"answer": "Mumbai", "aliases": "['Bombay', 'Bom, bay']"},
        {"answer": "Mumbai", "aliases": '["Bombay", "Bom, bay"]'},
        {"answer": "Mumbai", "alias1": "Bombay", "alias2": "Bom, bay", "alias3": ""},
        {"answer": ["Mumbai", "Bombay"], "aliases": ["Bom, bay"]},
        {"Answer": {"Value": "Mumbai", "Aliases": ["Bombay", "Bom, bay"], "Type": "Entity"}},
    ],
)
def test_any_alias_passes(row):
    tasks = tasks_from_rows([{"question": "City?", **row}])
    assert graded(tasks, "Mumbai", "Bombay", "Bom, bay", "bay") == ["pass", "pass", "pass", "fail"]


@pytest.mark.parametrize("aliases", ["", "[]", [], ["a"], None])
def test_a_row_without_further_aliases_expects_what_it_would_without_the_column(aliases):
    (task,) = tasks_from_rows([{"question": "q", "answer": "a", "aliases": aliases}])
    assert task.expected_public_evidence == heldout.ExpectedEvidence(("a",))


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        ({"answer": "a", "aliases": "Paris, Texas"}, {}, "aliases: a comma could separate"),
        ({"expected": ["a", "b"], "aliases": ["c"]}, {}, "several required parts"),
        ({"answer": "a", "aliases": ["b"]}, {"template": "{question} {aliases}"}, "holds the answer"),
        ({"answer": "a", "synonyms": ["b"]}, {}, "--aliases-field 'synonyms'"),
        ({"answer": "a", "answers": ["a", "b"]}, {}, "--choices-field 'answers'"),
        ({"answers": ["a", "b"], "correct": 1}, {}, "--expected-field 'correct' --choices-field 'answers'"),
        ({"answer": "a", "wrong_answer": "b"}, {}, "--distractors-field 'wrong_answer'"),
        ({"answer": ["a", "b"], "distractors": ["c"]}, {}, "must be one option"),
        (
            {"answer": "a", "distractors": ["b"]},
            {"template": "{distractors} {question}"},
            "only wrong options",
        ),
        (
            {"answer": "yes", "option1": "b", "option2": "c"},
            {},
            "--distractors-field if they are only the wrong",
        ),
    ],
)
def test_a_column_whose_meaning_is_in_doubt_is_asked_about(row, options, message):
    assert message in refused("a.json", [{"question": "q", **row}], **options)


def test_flags_give_any_column_either_role_or_none():
    write(".", {"a.csv": "question,answer,also,decoy,aliases\nq,a,b,c,d"})
    assert asked(read_evaluation_tasks("a.csv", aliases_field="also")) == [("q", "a", "b")]
    assert asked(read_evaluation_tasks("a.csv", ignore_field="aliases")) == [("q", "a")]
    row = {"question": "q", "answer": "a", "also": "b", "distractors": ["c"]}
    assert asked(tasks_from_rows([row], aliases_field="also")) == [("q", "a", "b")]
    assert "wrong options: decoy" in cli("check", "a.csv", "--distractors-field", "decoy").stdout


@pytest.mark.parametrize(
    "wrong",
    [
        {"distractor3": "z", "distractor1": "x", "distractor2": "y"},
        {"Incorrect Answer 1": "x ", "Incorrect Answer 2": "y\n", "Incorrect Answer 3": "z"},
        {"incorrect_answers": ["x", "y", "z", "right"]},
        {"wrong_a": "x", "wrong_b": "y", "wrong_c": "z", "wrong_d": ""},
        {"distractors": "x|y|z"},
    ],
)
def test_one_right_option_beside_wrong_ones_is_a_choice(wrong):
    (task,) = tasks = tasks_from_rows([{"question": "Which?", "correct_answer": "right", **wrong}])
    assert task.prompt.startswith("Which?\n\nA. y\nB. right\nC. x\nD. z\n\n")
    assert graded(tasks, "right", *"ABCD") == ["pass", "fail", "pass", "fail", "fail"]


def test_the_right_option_takes_every_place_whatever_the_order_of_the_rows():
    rows = [
        {"id": number, "question": f"Question {number}?", "answer": "a", "distractors": ["b", "c", "d"]}
        for number in range(200)
    ]
    tasks = tasks_from_rows(rows)
    places = Counter(task.expected_public_evidence.includes for task in tasks)
    assert len(places) == 4 and min(places.values()) >= 35
    assert tasks_from_rows(reversed(rows), seed=5) == tasks[::-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,answer,label\nq,,a\nr,,b", "answer: is empty in every row; use --expected-field label"),
        ("question,answer,Ground Truth\nq,,a", "use --expected-field 'Ground Truth'"),
        ("question,answer,key,notes\nq,,a,", "with --expected-field (the columns include key)"),
        ("input,instruction,answer\n,q,a", "input: is empty in every row; use --prompt-field instruction"),
    ],
)
def test_a_column_that_is_empty_throughout_is_one_problem(content, message):
    said = refused("a.csv", content)
    assert message in said and "problems" not in said


def test_a_slow_pattern_for_answers_is_given_up_at_the_first_row(monkeypatch):
    monkeypatch.setattr(patterns, "PATTERN_SECONDS", 0.05)
    rows = [{"question": f"q{number}", "answer": "a" * 60 + "!"} for number in range(3)]
    error = refusal("INVALID_OPTIONS", tasks_from_rows, rows, expected_pattern="^(?:a|aa)+$")
    assert error.message.startswith("--expected-pattern: its regular expression did not finish")


@pytest.mark.parametrize("pattern", [r"is (\d)|so", r"(?i)IS (\d)?", "(?x) is [ ] (\\d)  # the digit"])
def test_a_match_that_leaves_out_the_group_gives_no_answer(pattern):
    rows = [{"question": "q", "answer": "It is 4, and that is so"}]
    assert asked(tasks_from_rows(rows, expected_pattern=pattern)) == [("q", "4")]


def test_a_suite_toml_can_skip_what_is_unsupported():
    Path("a.csv").write_text("prompt,__expected1,__expected2\nq,a,is-json")
    Path("suite.toml").write_text("file = 'a.csv'\nskip_unsupported = true")
    assert "Note: is-json is not carried out, in 1 of 1 task." in cli("check", "suite.toml").stdout
    refusal("INVALID_FIXTURE", read_evaluation_tasks, "suite.toml", skip_unsupported=False)
