"""Results that other runners wrote."""

import json
import shutil

import pytest

import heldout
from tests.shells.support import REPOSITORY, cli, echoes, refusal, tasks_of, verdicts, write

OTHERS = REPOSITORY / "fixtures/other-runners"


def read(project, name, text, **options):
    (project / name).write_bytes(text.encode())
    return heldout.read_results(name, **options)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("r.csv", "task_id,verdict\na,pass\nb,fail\nc,\n"),
        (
            "r.csv",
            "\ufeffNightly run\r\n\r\nTask ID;Passed;answer\r\nA;TRUE;41\r\n;;\r\nB;FALSE;42\r\nC;;43\r\n",
        ),
        ("r.tsv", "id\tscore\tstatus\na\t1,0\tsuccess\nb\t0,5\tsuccess\nc\tNaN\tfailed\n"),
        (
            "r.jsonl",
            '{"instance_id":"a","resolved":true}\n\n{"instance_id":"b","resolved":0}\n{"instance_id":"c","resolved":null}',
        ),
        ("r.json", '[{"task":"a","reward":1},{"task":"b","reward":0},{"task":"c","reward":NaN}]'),
    ],
)
def test_tables_as_people_write_them(project, name, text):
    report = read(project, name, text)
    assert ([run.task_id for run in report.runs], verdicts(report)) == (
        ["a", "b", "c"],
        ["pass", "fail", "NO_RESULT"],
    )
    assert all(run.public_metrics.keys() <= {"score"} for run in report.runs)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,task,pass\n1,a,1", "name the right one with --id-field"),
        ("prompt,pass\nsecret,1", "has no column of task ids"),
        ("id,answer\n1,secret", "no column of verdicts or scores"),
        ("id,pass\n1,secret", "line 2: pass: is not pass, fail or error"),
        ("id,score\n1,87", "--pass-score"),
        ("id,pass\nA,1\na,0", "line 3: id: reads as a"),
        ("id,trial,pass\na,0,1\na,0,1", "line 3: has the same task and trial as line 2"),
        ("id,model,pass\na,x,1\na,y,1", "pick one with --candidate"),
        ("id,pass\n", "must hold 1 to"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_remedy(project, text, words):
    with pytest.raises(heldout.EvaluationError, match=words) as caught:
        read(project, "r.csv", text)
    assert "secret" not in str(caught.value)


def test_a_prompt_in_the_place_of_a_name_is_not_published(project):
    report = read(
        project,
        "r.csv",
        "task,system,pass\nWhat is the secret of this test?,You are a very secret helpful agent,1",
    )
    assert "secret" not in heldout.serialize_evaluation_report(report)


def test_named_columns(project):
    text = "n,grade,spent,area\n1,87,0.5,x\n2,60,1.5,y"
    options = {
        "id_field": "n",
        "score_field": "grade",
        "pass_score": 80,
        "metric_field": "spent",
        "tag_field": "area",
    }
    summary = heldout.summarize(read(project, "r.csv", text, **options), by="area")
    assert (verdicts(summary.report), summary.metrics["spent"].total, list(summary.by_tag)) == (
        ["pass", "fail"],
        2,
        ["x", "y"],
    )


def test_tables_compare_by_id_whatever_their_order_but_only_when_asked(project):
    rows = [f"t{n},{{}},{'ab'[n % 2]}\n" for n in range(12)]
    header = "task,pass,team\n"
    write(
        project,
        {
            "old.csv": header + "".join(rows).format(*"1" * 12),
            "new.csv": header + "".join(rows[::-1]).format(*"0" * 12),
        },
    )
    assert "--ids-only" in cli("compare", "old.csv", "new.csv", status=2).stderr
    printed = cli("compare", "old.csv", "new.csv", "--ids-only", "--by", "team", status=1).stdout
    assert printed.startswith("Regressed: candidate new passed 0.0%") and "\nb    " in printed
    write(project, {"new.csv": header + "t0,1,a", "two.csv": "task,model,pass\nt0,x,1\nt0,y,0"})
    assert "11 only in the baseline" in cli("compare", "old.csv", "new.csv", "--ids-only", status=2).stderr
    assert "--rank" in cli("compare", "new.csv", "two.csv", "--ids-only", status=2).stderr


def test_our_own_csv_reads_back(project):
    agent = heldout.Candidate.from_function(
        "a", lambda p: heldout.Failed("DOWN") if p == "p1" else heldout.Completed(["p0"], {"costUsd": 2})
    )
    report = heldout.run_evaluation(agent, tasks_of(echoes(3)), repetitions=2, out="out")
    cli("report", "out", "--format", "csv", "--output", "runs.csv")
    again = heldout.read_results("runs.csv", metric_field=["matchedEvidence", "requiredEvidence"])
    assert again == report


def test_inspect_logs():
    good, bad = (
        heldout.read_results(OTHERS / name, tag_field="subject")
        for name in ("inspect-good.eval", "inspect-bad.json.gz")
    )
    assert verdicts(good) == ["pass"] * 7 + ["AGENT_EXCEPTION"]
    assert verdicts(bad) == ["pass"] * 4 + ["fail"] * 3 + ["AGENT_EXCEPTION"]
    assert bad.runs[0].public_metrics == {"inputTokens": 3, "outputTokens": 1, "score": 1, "score.f1": 1}
    assert (good.candidate_id, good.runs[0].task_id, good.provenance.date[:4]) == (
        "mockllm-model",
        "sum-0",
        "2027",
    )
    assert heldout.assess(good, bad, by="subject").by_tag["big"].candidate == 0
    assert (
        "score.match"
        in heldout.read_results(OTHERS / "inspect-bad.json.gz", score_field="f1").runs[0].public_metrics
    )


def test_a_harbor_job(project):
    report = heldout.read_results(OTHERS / "harbor-job")
    assert dict(zip((run.task_id for run in report.runs), verdicts(report), strict=True)) == {
        "half": "fail",
        "right": "pass",
        "silent": "REWARD_FILE_NOT_FOUND",
        "slow": "pass",
        "wrong": "fail",
    }
    assert report.runs[0].public_metrics == {"reward.style": 0, "reward.tests": 1, "score": 0.5}
    shutil.copytree(OTHERS / "harbor-job", "job")
    shutil.rmtree(next((project / "job").glob("wrong*")))
    assert cli("report", "job", status=1).stdout.startswith("Partial, with 4 of 5 runs done")
    (project / "job/result.json").write_text(json.dumps({})[:1])
    assert "is not valid JSON" in refusal("INVALID_REPORT", heldout.read_results, "job").message
