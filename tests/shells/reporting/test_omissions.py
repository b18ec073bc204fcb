"""Reports in every format say what was not carried out, and where imported verdicts came from."""

import pytest

import heldout
from tests.shells.support import REPOSITORY, cli, refusal, write

pytestmark = pytest.mark.usefixtures("project")
FORMATS = ("text", "markdown", "json", "junit", "html", "csv")
CASES = """
    cases:
    - {inputs: a, expected_output: a, evaluators: [{IsInstance: str}, {LLMJudge: Is kind}]}
    - {inputs: b, evaluators: [{MaxDuration: 2}]}
"""


@pytest.mark.filterwarnings("ignore::heldout.SuiteWarning")
def test_what_was_skipped_is_told_from_a_results_folder():
    write(".", {"a.yaml": CASES})
    echo = ["--out", "results", "--sandbox", "none", "--", "cat"]
    assert "does not carry out IsInstance" in cli("run", "a.yaml", *echo, status=2).stderr
    assert "IsInstance in 1 task" in cli("run", "a.yaml", "--skip-unsupported", *echo).stdout
    report = heldout.read_results("results")
    for findings in (heldout.summarize(report), heldout.assess(report, report)):
        for text in (heldout.render(findings, each) for each in FORMATS):
            assert "IsInstance in 1 task" in text and "the rubric of 1 task" in text
            assert "1 whole task needing MaxDuration" in text


def test_a_judge_that_would_ignore_an_assertion_is_refused(shell):
    row = {"inputs": "a", "expected_output": "a", "evaluators": [{"LLMJudge": "Is kind"}]}
    tasks, echo = heldout.tasks_from_rows([row]), shell.Candidate.from_function("echo", str)
    assert (
        "LLMJudge (in 1 task) is not carried out"
        in refusal("INVALID_FIXTURE", shell.run, echo, tasks).message
    )
    report = shell.run(echo, tasks, judge=lambda case: heldout.Judgement("pass"))
    assert report.provenance.not_carried_out == ()


@pytest.mark.parametrize(
    ("path", "options", "origin"),
    [
        ("a.csv", {"verdict_field": "status"}, "the column status"),
        (
            "a.csv",
            {"score_field": "accuracy", "pass_score": 0.5},
            "the column accuracy, where 0.5 or more passes",
        ),
        (REPOSITORY / "fixtures/other-runners/inspect-bad.json.gz", {}, "the scorer "),
        (REPOSITORY / "fixtures/other-runners/harbor-job", {}, "s reward, where 1 or more passes"),
    ],
)
def test_an_import_says_where_its_verdicts_came_from(path, options, origin):
    write(".", {"a.csv": "id,status,accuracy\na,success,0"})
    summary = heldout.summarize(next(iter(heldout.read_all_results(path, **options).values())))
    assert all(origin in heldout.render(summary, each) for each in FORMATS)
