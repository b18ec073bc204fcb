"""Task files in the forms that publishers and other tools give them."""

import json
import warnings
import zipfile
from datetime import date
from pathlib import Path

import numpy
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

import heldout
from heldout import ExpectedEvidence, Message, read_evaluation_tasks, tasks_from_rows
from tests.shells.support import cli, refusal, verdicts, write

pytestmark = pytest.mark.usefixtures("project")
SUM = {"question": "2 + 1?", "choices": ["0", "3", "12"]}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Hi?"}]},
]


def read(name, content, **options):
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_evaluation_tasks(name, **options)


def refused(name, content, **options):
    with pytest.raises(heldout.EvaluationError) as caught:
        read(name, content, **options)
    return caught.value.message


def asked(tasks):
    return [(task.prompt, *task.expected_public_evidence.includes) for task in tasks]


def graded(tasks, *replies):
    return [
        verdicts(
            heldout.run_evaluation(heldout.Candidate.from_function("a", lambda _, reply=reply: reply), tasks)
        )[0]
        for reply in replies
    ]


@pytest.mark.parametrize(
    ("column", "options", "wanted"),
    [
        *((name, {}, "pass") for name in ("answer", "answers", "target", "ideal")),
        *((name, {}, "fail") for name in ("expected", "expectedPublicEvidence")),
        ("answer", {"answers": "all"}, "fail"),
        ("expected", {"answers": "any"}, "pass"),
        ("golden_answers", {"expected_field": "golden_answers"}, "pass"),
    ],
)
def test_a_list_means_any_or_all_by_its_name(column, options, wanted):
    assert graded(
        tasks_from_rows([{"question": "City?", column: ["Mumbai", "Bombay"]}], **options), "Mumbai"
    ) == [wanted]


def test_a_list_under_a_name_that_does_not_say_is_asked_about():
    assert "--answers any" in refused(
        "a.json", [{"question": "q", "keys": ["a", "b"]}], expected_field="keys"
    )


def test_there_may_be_many_alternatives_and_pandas_may_have_written_them():
    assert graded(tasks_from_rows([{"question": "q", "answer": [*map(str, range(200)), "7"]}]), "199") == [
        "pass"
    ]
    assert asked(read("a.csv", 'question,answer\nq,"[\'a\', ""b\'s""]"\nr,[\'c\']')) == [
        ("q", "a", "b's"),
        ("r", "c"),
    ]
    assert asked(read("a.csv", "question,answer\nq,['a']\nr,7")) == [("q", "['a']"), ("r", "7")]


@pytest.mark.parametrize(
    "row",
    [
        SUM | {"answer": 1},
        SUM | {"answer": "B"},
        SUM | {"answer": "(b)"},
        SUM | {"answer": "B) 3"},
        {"question": "2 + 1?", "A": "0", "B": "3", "C": "12", "answer": 1},
        {"question": "2 + 1?", "choice0": "0", "choice1": "3", "choice2": "12", "choice3": "", "answer": "1"},
        {"question": "2 + 1?", "option1": "0", "option2": "3", "option3": "12", "answer": "2"},
        {"question": "2 + 1?", "option_a": "0", "option_b": "3", "option_c": "12", "answer": "option_b"},
        {"question": "2 + 1?", "options": ["A)0", "B)3", "C)12"], "correct": "B"},
        {"question": "2 + 1?", "options": {"A": "0", "B": "3", "C": "12"}, "answer": "B"},
        {
            "question": "2 + 1?",
            "choices": {"text": ["0", "3", "12"], "label": ["1", "2", "3"]},
            "answerKey": "2",
        },
        {"input": "2 + 1?", "choices": "0, 3, 12", "target": "B"},
        {"input": "2 + 1?", "target_scores": {"0": 0, "3": 1, "12": 0}},
    ],
)
def test_options_are_shown_lettered_and_graded_as_a_choice(row):
    tasks = read("a.jsonl", row)
    assert tasks[0].prompt.startswith("2 + 1?\n\nA. 0\nB. 3\nC. 12\n\n")
    assert graded(tasks, "B", "The answer is 3.", "A", "1", tasks[0].prompt) == [
        "pass",
        "pass",
        "fail",
        "fail",
        "fail",
    ]


def test_the_whole_file_says_what_its_answers_mean_and_otherwise_the_user_is_asked():
    def letters(*answers, options=("x", "y", "z"), **named):
        rows = [
            {"question": f"q{number}", "options": options, "answer": each}
            for number, each in enumerate(answers)
        ]
        return ["".join(task.expected_public_evidence.includes) for task in tasks_from_rows(rows, **named)]

    assert (letters(0, 1), letters(3, 1), letters("y", "C")) == (["A", "B"], ["C", "A"], ["B", "C"])
    assert letters("A, C", "AB", ["B", "C"]) == ["AC", "AB", "BC"]
    assert "counted from 0 or counted from 1" in refusal("INVALID_FIXTURE", letters, 1, 2).message
    assert (
        "text or counted from 1" in refusal("INVALID_FIXTURE", letters, "3", options=["3", "2", "1"]).message
    )
    assert letters(1, 2, choice_answers="from-1") == ["A", "B"]
    assert "row 3: answer: is not the letter" in refusal("INVALID_FIXTURE", letters, 0, 0, 3).message


def test_no_task_gives_away_how_many_options_are_right():
    one, two = tasks_from_rows([SUM | {"answer": "A"}, SUM | {"question": "q", "answer": "A,B"}])
    assert one.prompt.splitlines()[-1] == two.prompt.splitlines()[-1]


@pytest.mark.parametrize("column", ["context", "passage", "Body"])
def test_a_part_of_the_question_is_never_dropped_in_silence(column):
    rows = [{column: "It is {red}.", "question": "Colour?", "answer": "red"}]
    assert f"--template '{{{column}}}\\n\\n{{question}}'" in refused("a.json", rows)
    assert asked(read("a.json", rows, template=f"{{{column}}}\n{{{{{{question}}}}}}")) == [
        ("It is {red}.\n{Colour?}", "red")
    ]
    assert asked(read("a.json", rows, ignore_field=column)) == [("Colour?", "red")]
    with pytest.warns(heldout.SuiteWarning, match=column):
        read("a.json", rows, prompt_field="question")


@pytest.mark.parametrize(
    "options",
    [
        {"template": "{question} {answer}"},
        {"template": "{question} {Answer.0}"},
        {"template": "{question} {answer_index}"},
        {"template": "{question} {data}", "expected_field": "data.gold"},
        {"prompt_field": "data", "expected_field": "data.gold"},
        {"prompt_field": "answer", "expected_field": "answer"},
    ],
)
def test_the_answer_cannot_be_put_in_a_prompt(options):
    rows = [{"question": "q", "answer": ["a"], "answer_index": 0, "data": {"gold": "a"}}]
    assert "holds the answer" in refused("a.json", rows, **options)


@pytest.mark.parametrize(
    "answers",
    [
        {"text": ["a", "b", "a"], "answer_start": [1, 2, 1]},
        [{"text": "a", "answer_start": 1}, {"text": "b", "answer_start": 2}],
    ],
)
@pytest.mark.parametrize("options", [{}, {"expected_field": "answers.text"}])
def test_dotted_paths_reach_into_cells(answers, options):
    (task,) = tasks_from_rows([{"doc": {"q": "Who?"}, "answers": answers}], prompt_field="doc.q", **options)
    assert (task.prompt, task.expected_public_evidence) == (
        "Who?",
        ExpectedEvidence(("a", "b"), any_one=True),
    )


def test_chat_messages_keep_their_roles():
    (task,) = read("a.jsonl", {"input": CHAT, "ideal": "Hello"})
    assert task.messages == (Message("system", "Be brief."), Message("user", "Hi?"))
    assert task.prompt == "System: Be brief.\n\nUser: Hi?"
    assert asked(read("a.jsonl", {"input": CHAT[1:], "target": "a"})) == [("Hi?", "a")]
    for last, cause in (
        ({"role": "assistant", "content": "a"}, "may be the answer"),
        ({"role": "user", "content": [{"type": "image"}]}, "not text"),
    ):
        assert cause in refused("a.jsonl", {"input": [*CHAT, last], "target": "a"})


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", {"name": "x", "description": "y", "examples": [{"input": "q", "target": "a"}]}),
        ("a.json", {"whatever": [{"input": "q", "target": "a"}]}),
        ("a.json", {"input": [{"role": "user", "content": "q"}], "target": "a"}),
        ("a.yaml", "cases:\n- inputs: q\n  expected_output: a\nevaluators:\n- EqualsExpected"),
        ("a.yaml", "prompt: q\nanswer: a"),
        ("a.csv", "prompt,__expected\nq,equals:a"),
    ],
)
def test_wrapped_lists_and_single_tasks_are_read(name, content):
    with warnings.catch_warnings(action="error"):
        assert asked(read(name, content)) == [("q", "a")]


def test_structured_cases_keep_their_types_and_name_what_is_not_carried_out():
    cases = """
        cases:
        - inputs: {n: 1.50, code: '007', on: true}
          expected_output: {total: 3}
          metadata: {difficulty: easy}
          evaluators: [{IsInstance: Sum}, {LLMJudge: {rubric: Is brief}}]
        evaluators: [{LLMJudge: Is polite}, {MaxDuration: 2}]
    """
    write(".", {"a.yaml": cases})
    with pytest.warns(heldout.SuiteWarning, match="IsInstance|MaxDuration"):
        (task,) = read_evaluation_tasks("a.yaml", skip_unsupported=True)
    assert task.not_carried_out == ("IsInstance", "MaxDuration")
    assert (task.prompt, task.rubric, task.tags) == (
        '{"n": 1.50, "code": "007", "on": true}',
        "Is brief\nIs polite",
        ("difficulty=easy",),
    )
    with pytest.warns(heldout.SuiteWarning, match="rubrics of 1 of 1 tasks are not carried out"):
        assert graded([task], {"total": 3.0}, {"total": "3"}) == ["pass", "fail"]
    assert "row-1: needs IsInstance" in refused(
        "a.yaml", "cases:\n- inputs: q\n  evaluators: [{IsInstance: A}]"
    )


@pytest.mark.parametrize(
    ("cell", "right", "wrong"),
    [
        ("icontains:bonjour", "Oh,\nBonjours!", "icontains"),
        ("contains: a.b", "xa.b", "A.B axb"),
        ("not-icontains:sorry", "Yes.", "Yes.\nSorry"),
        ("starts-with:Dear", "Dear you", "My Dear"),
        ('"contains-all:a,b"', "b\na", "a"),
        ('"contains-any:a,b"', "b", "c"),
        (r"regex:^\d+$", "12", "12a"),
        ("Paris", "Paris", "In Paris"),
    ],
)
def test_a_promptfoo_assertion_is_graded_as_it_says(cell, right, wrong):
    assert graded(read("a.csv", f"prompt,__expected\nq,{cell}"), right, wrong, "") == ["pass", "fail", "fail"]


@pytest.mark.parametrize(
    ("row", "column"),
    [
        ({"prompt": "q", "__expected": "Paris"}, "__expected"),
        ({"inputs": "q", "expected_output": "Paris", "evaluators": ["EqualsExpected"]}, "expected_output"),
    ],
)
def test_equality_is_of_the_whole_reply_unless_the_column_is_named_as_the_answer(row, column):
    replies = ("Paris\n", "The answer is Paris.", "Let me see.\nParis")
    assert graded(tasks_from_rows([row]), *replies) == ["pass", "fail", "fail"]
    assert graded(tasks_from_rows([row], expected_field=column), *replies) == ["pass"] * 3


@pytest.mark.parametrize(
    ("cell", "name"),
    [("similar(0.8):hello", "similar"), ("is-json", "is-json"), ("javascript:1", "javascript")],
)
def test_or_refused_by_name(cell, name):
    assert f"row-1: heldout does not carry out {name};" in refused(
        "a.csv", f"prompt,__expected1,__expected2\nq,a,{cell}"
    )


def test_inspects_files_and_setup_are_named():
    sample = {"input": "q", "target": "a", "files": {"x": "y"}, "setup": "ls"}
    assert "row-1: needs Inspect's files and Inspect's setup" in refused("a.jsonl", sample)
    assert asked(read("a.jsonl", sample, ignore_field=["files", "setup"])) == [("q", "a")]


def test_a_table_needs_no_header():
    assert asked(read("a.tsv", "Wie viel ist 1,000 + 1?\t1,001\nUnd 2?\t2")) == [
        ("Wie viel ist 1,000 + 1?", "1,001"),
        ("Und 2?", "2"),
    ]
    assert "by number" in refused("a.tsv", "Frage\tAntwort\nWer?\tich")
    (task,) = read("a.csv", "Who?,x,y,B", prompt_field="1", expected_field="4", choices_field="2,3")
    assert (task.choices, task.expected_public_evidence.includes) == (("x", "y"), ("B",))


@pytest.mark.parametrize("first", ['"Hamlet" is by whom?', '"Hamlet is by whom?'])
def test_a_tsv_without_quoting_is_read_as_typed(first):
    assert asked(read("a.tsv", f"prompt\tanswer\n{first}\tShakespeare\nHeight?\t6'2\"\n")) == [
        (first, "Shakespeare"),
        ("Height?", "6'2\""),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        "What is 1,000 + 1?,1001",
        "What is 1,000 + 1?,1001\nAnd 2?,2",
        "Say 1000,1,000\nSay 2,2",
        "Paris, France is in,Europe\nq,a",
    ],
)
def test_a_shifted_row_is_named(rows):
    assert "line 2: looks shifted" in refused("a.csv", f"prompt,answer,notes\n{rows}")


def test_a_row_may_leave_out_its_last_cells():
    assert asked(read("a.csv", "prompt,answer,notes\nWhat is 10 * 10?,100,easy\nSay 5,5")) == [
        ("What is 10 * 10?", "100"),
        ("Say 5", "5"),
    ]


def test_parquet_excel_zip_and_rows_in_memory_give_the_same_tasks():
    rows = [
        {"id": 1, "question": "When?", "answer": "2024-05-06", "level": 2},
        {"id": 2, "question": "How many?", "answer": "7", "level": 3},
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), "a.parquet")
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Quiz")
    for cells in (["Our quiz"], [], list(rows[0]), [1, "When?", date(2024, 5, 6), 2], [2, "How many?", 7, 3]):
        sheet.append(cells)
    book.save("a.xlsx")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("data/a.json", json.dumps(rows))
    from_numpy = [{**row, "id": numpy.int64(row["id"]), "rubric": float("nan")} for row in rows]
    for tasks in (*map(read_evaluation_tasks, ("a.parquet", "a.xlsx", "a.zip")), tasks_from_rows(from_numpy)):
        assert [(task.id, *task.tags) for task in tasks] == [("1", "level=2"), ("2", "level=3")]
        assert asked(tasks) == [("When?", "2024-05-06"), ("How many?", "7")]
    book.copy_worksheet(sheet)
    book.save("a.xlsx")
    assert "--sheet" in refusal("INVALID_FIXTURE", read_evaluation_tasks, "a.xlsx").message
    assert len(read_evaluation_tasks("a.xlsx", sheet="Quiz")) == 2


def test_a_cell_merged_over_several_rows_belongs_to_each():
    book = openpyxl.Workbook()
    for cells in (["category", "question", "answer"], ["sums", "1 + 1?", 2], [None, "2 + 2?", 4], []):
        book.active.append(cells)
    book.active.merge_cells("A2:A4")
    book.save("a.xlsx")
    assert [task.tags for task in read_evaluation_tasks("a.xlsx")] == [("category=sums",)] * 2


@pytest.mark.parametrize("question", ["How many eggs?", "她每天在农贸市场赚多少钱" * 5])
def test_a_table_without_a_header_may_end_each_row_with_its_delimiter(question):
    assert asked(read("a.tsv", f"{question}\t18\t\nAnd now?\t3\t\n")) == [(question, "18"), ("And now?", "3")]


def test_an_image_is_never_shown_as_text():
    assert (
        "binary data"
        in refusal(
            "INVALID_FIXTURE",
            tasks_from_rows,
            [{"question": "q", "image": b"x", "answer": "a"}],
            template="{image}",
        ).message
    )


def test_tags_select_and_other_columns_reach_only_the_judge():
    rows = [
        {"question": "a", "answer": "a", "tags": "x, y", "Subject": "Law", "source": {"page": 7}},
        {"question": "b", "answer": "b", "tags": ["y"], "Subject": "Art"},
    ]
    assert [task.tags for task in tasks_from_rows(rows)] == [("x", "y", "subject=Law"), ("y", "subject=Art")]
    assert [len(tasks_from_rows(rows, tag=tag)) for tag in ("y", "law", "subject=art", ["x", "art"])] == [
        2,
        1,
        1,
        2,
    ]
    assert "selects nothing" in refusal("INVALID_OPTIONS", tasks_from_rows, rows, tag="z").message
    seen = []
    judge = lambda case: seen.append(case.metadata) or heldout.default_judge(case)  # noqa: E731
    agent = heldout.Candidate.from_function("a", lambda prompt: seen.append(prompt) or prompt)
    before = heldout.run_evaluation(agent, tasks_from_rows(rows, tag="x"), judge=judge)
    assert seen == ["a", {"tags": "x, y", "Subject": "Law", "source": {"page": 7}}]
    edited = tasks_from_rows([rows[0] | {"source": {"page": 8}}])
    after = heldout.run_evaluation(agent, edited, judge=judge)
    assert "different metadata" in refusal("INVALID_REPORT", heldout.assess, before, after).message


@pytest.mark.parametrize("options", [{}, {"group_field": "topic"}])
def test_tasks_that_are_not_independent_are_one_piece_of_evidence(options, shell):
    rows = [
        {"question": f"q{number}" if options else "q", "answer": "a", "topic": "s"} for number in range(12)
    ]
    tasks = tasks_from_rows(rows, **options)
    old, new = (shell.Candidate.from_function(name, lambda _, name=name: name) for name in "ba")
    duel = shell.duel(old, new, tasks, repetitions=3, out="duel")
    stored = heldout.assess(*map(heldout.read_results, ("duel/baseline", "duel/candidate")))
    for assessment in (duel.assessment, stored):
        assert (assessment.decision, assessment.p_value) == ("inconclusive", 1)
        assert assessment.candidate.pass_rate.low < 0.5
    assert "these 12 are 1 piece of evidence" in str(stored)


def test_a_task_folder_has_all_the_same():
    files = {
        "s/pick/prompt.md": "Which?",
        "s/pick/task.toml": "choices = ['x', 'y']\nexpected = 'y'\ntags = ['easy']\ngroup = 'g'\n[metadata]\npage = 7",
        "s/talk/prompt.json": CHAT,
        "s/talk/task.toml": "turns = ['Again?']\nanswers = ['a', 'b']\nrubric = 'Is kind'",
        "s/sum/prompt.json": {"a": 1},
        "s/sum/task.toml": "[expected]\ntotal = 1.5",
    }
    pick, total, talk = read_evaluation_tasks(write(".", files) / "s")
    assert (pick.choices, pick.tags, pick.group, pick.metadata) == (("x", "y"), ("easy",), "g", {"page": 7})
    assert graded([pick], "B", "A") + graded([total], '{"total": 1.50}') == ["pass", "fail", "pass"]
    assert (len(talk.messages), talk.later_turns, talk.rubric) == (2, ("Again?",), "Is kind")
    assert talk.expected_public_evidence.any_one and total.prompt == '{"a": 1}'


def test_a_suite_toml_names_the_file_its_options_and_its_judge_once():
    files = {
        "evals/data/raw.csv": 'context,q,gold\nIt is,1000,"#### 1,000"',
        "evals/suite.toml": "file = 'data/raw.csv'\ntemplate = '{context} {q} or so'\n"
        "expected_pattern = '#### (.+)'\njudge = 'numeric'\nextract = 'is (\\d+)'",
    }
    write(".", files)
    echo = heldout.Candidate.from_function("echo", str)
    assert verdicts(heldout.run_evaluation(echo, read_evaluation_tasks("evals"))) == ["pass"]
    assert verdicts(
        heldout.run_evaluation(echo, read_evaluation_tasks("evals"), judge=heldout.default_judge)
    ) == ["fail"]
    assert "passed 1 of 1" in cli("run", "evals/suite.toml", "--sandbox", "none", "--", "cat").stdout
    write(".", {"evals/j.py": "import heldout\nasync def no(case): return heldout.Judgement('fail')"})
    write(
        ".",
        {
            "evals/own.toml": files["evals/suite.toml"].replace("numeric", "j.py:no"),
            "evals/bad.toml": "jugde = 'x'",
        },
    )
    assert "passed 0 of 1" in cli("run", "evals/own.toml", "--sandbox", "none", "--", "cat").stdout
    assert "did you mean 'judge'" in cli("check", "evals/bad.toml", status=2).stderr


def test_check_shows_what_it_understood_and_no_answer():
    write(
        ".",
        {
            "a.csv": "id,question,answer,level,notes\n"
            "x,SECRET?,CANARY,1,n\ny,SECRET?,CANARY,1,n\nz,SECRET 2?,CANARY,2,n"
        },
    )
    shown = cli("check", "a.csv").stdout
    assert (
        "nothing was proved" in shown
        and "holds" not in shown
        and "CANARY" not in shown
        and "SECRET" not in shown
    )
    for part in (
        "prompt: question",
        "only to the judge: level, notes",
        "level=1: 2; level=2: 1",
        "Duplicates: 1 task",
    ):
        assert part in shown


def test_check_names_a_prompt_with_two_answers():
    write(".", {"a.csv": "id,question,answer\nx,q,1\ny,q,2"})
    assert "x and y have the same prompt but different answers" in cli("check", "a.csv", status=1).stdout


def test_check_measures_the_judge_against_labels():
    rows = [{"question": "q", "answer": "1", "said": ["1", "one", "1 or 2"], "ok": [False, True, False]}]
    write(".", {"a.json": rows, "b.tsv": "Question\tReply\tRight?\nq\tIt is 1.\tYes\nother\t1\tNo"})
    own = cli("check", "a.json", "--reply-field", "said", "--label-field", "ok").stdout
    assert "agrees with 1 of 3 labels (33.3%). False passes: 1. False fails: 1." in own
    apart = ["--replies", "b.tsv", "--reply-field", "Reply", "--label-field", "Right?", "--judge", "numeric"]
    assert "agrees with 1 of 1 labels" in cli("check", "a.json", *apart).stdout
