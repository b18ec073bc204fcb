"""Published task files and labelled replies, read as they stand."""

import gzip
import json
import re

import pytest

import heldout
from heldout import LARGE_LIMITS
from heldout_core.judges.choice import chosen_letters
from heldout_core.judges.numerals import only_number
from tests.shells.support import cli, verdicts, write

pytestmark = [pytest.mark.real_data, pytest.mark.usefixtures("project")]
NQ_OPEN = "nq-open/NQ-open.dev.jsonl.gz"
ANY_LISTED = """
import gzip, json
ROWS = list(map(json.loads, gzip.open({path!r})))
ANSWERS = {{row["question"]: row["answer"][number % len(row["answer"])] for number, row in enumerate(ROWS)}}
def answer(prompt): return ANSWERS[prompt]
"""


def json_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as lines:
        return list(map(json.loads, lines))


def read(path, **options):
    return heldout.read_evaluation_tasks(path, limits=LARGE_LIMITS, **options)


def expected(tasks):
    return [task.expected_public_evidence.includes for task in tasks]


def test_any_listed_answer_passes_all_of_nq_open(data):
    write(".", {"agent.py": ANY_LISTED.format(path=str(data / NQ_OPEN))})
    assert "passed 3,610 of 3,610" in cli("run", data / NQ_OPEN, "--candidate", "agent.py:answer").stdout


def test_aqua(data):
    rows, tasks = json_lines(data / "aqua/test.json"), read(data / "aqua/test.json")
    for row, task in zip(rows, tasks, strict=True):
        assert task.prompt.startswith(row["question"].rstrip()) and row["rationale"] not in task.prompt
        assert all(
            option.strip().endswith(text) for option, text in zip(row["options"], task.choices, strict=True)
        )
        assert row["correct"] in task.expected_public_evidence.includes and "A. A)" not in task.prompt


def test_mgsm(data):
    rows = [line.split("\t") for line in (data / "mgsm/mgsm_de.tsv").read_text().splitlines()]
    assert [
        [task.prompt, *task.expected_public_evidence.includes] for task in read(data / "mgsm/mgsm_de.tsv")
    ] == rows
    assert len(rows) == 250


def test_inspect(data):
    rows, tasks = json_lines(path := data / "inspect/theory_of_mind.jsonl"), read(path)
    assert [task.prompt for task in tasks] == [row["input"][0]["content"] for row in rows]
    assert expected(tasks) == [(row["target"],) for row in rows]


def test_pydantic_evals(data):
    import yaml

    cases = yaml.safe_load((path := data / "pydantic-evals/time_range_v1.yaml").read_text())["cases"]
    with pytest.warns(heldout.SuiteWarning, match="IsInstance"):
        tasks = read(path, skip_unsupported=True)
    assert [json.loads(task.prompt) for task in tasks] == [case["inputs"] for case in cases]
    assert [json.loads(each) for (each,) in expected(tasks)] == [case["expected_output"] for case in cases]
    assert all("friendly style" in task.rubric for task in tasks)


def test_choice_agrees_with_the_publisher_of_mmlu_pro_and_makes_no_guess(data):
    tasks = read(next((data / "mmlu-pro").glob("*.zip")))
    replies = {task.id: task.metadata["generated_text"] for task in tasks}
    stated = {task.id: set(re.findall(r"answer is \(?([A-J])\)?", replies[task.id])) for task in tasks}
    chosen = {task.id: chosen_letters(replies[task.id], task.choices) for task in tasks}
    agreed = [chosen[task.id] == {task.metadata["pred"]} for task in tasks if len(stated[task.id]) == 1]
    assert (len(tasks), len(agreed)) == (12_032, 11_777) and sum(agreed) / len(agreed) >= 0.999
    assert [chosen[task.id] for task in tasks if not stated[task.id]] == [set()] * 253
    print(f"MMLU-Pro: {sum(agreed):,} of {len(agreed):,}")


def disagreements(rows, judge, program):
    """Each row is an answer, a reply and its label. The prompt is the reply, for an agent that repeats it."""
    tasks = heldout.tasks_from_rows(
        [{"prompt": reply, "answer": answer} for answer, reply, _ in rows], limits=LARGE_LIMITS
    )
    echo = (
        heldout.Candidate.from_command("echo", ["cat"])
        if program
        else heldout.Candidate.from_function("echo", str)
    )
    report = heldout.run_evaluation(echo, tasks, judge=judge, limits=LARGE_LIMITS, concurrency=2)
    return sum(
        verdict != ("pass" if label else "fail")
        for verdict, (*_, label) in zip(verdicts(report), rows, strict=True)
    )


@pytest.mark.parametrize("program", [False, True])
def test_math_and_numeric_agree_with_the_published_labels(data, program):
    samples = json_lines(data / "math-samples/math_cot_100.jsonl.gz")
    rows = [(row["gt"], *each) for row in samples for each in zip(row["code"], row["score"], strict=True)]
    numbers = [row for row in rows if only_number(row[0]) is not None]
    assert (len(rows), len(numbers)) == (800, 760)
    assert disagreements(rows, heldout.judges.math(), program) <= 1
    assert disagreements(numbers, heldout.judges.NumericJudge(), program) <= 2
    gsm8k = [
        (row["ground_truth"].rpartition("A: ")[2], each["solution"], each["is_correct"])
        for row in json_lines(data / "gsm8k/example_model_solutions.jsonl.gz")
        for each in row.values()
        if isinstance(each, dict)
    ]
    assert (len(gsm8k), disagreements(gsm8k, heldout.judges.NumericJudge(), program)) == (5276, 0)


def test_a_judge_is_measured_against_the_labels_of_nq301(data):
    labels = [
        "--replies",
        data / "nq301/NQ301_human.tsv",
        "--reply-field",
        "Model answer",
        "--label-field",
        "Acceptable?",
    ]
    shown = cli("check", data / NQ_OPEN, *labels, "--judge", "substring").stdout
    assert "agrees with 1,086 of 1,490 labels (72.9%). False passes: 28. False fails: 376." in shown
