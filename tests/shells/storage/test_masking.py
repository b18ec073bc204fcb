"""No file of the store holds a key, and no mask changes a verdict."""

import os
from pathlib import Path

import pytest

import heldout
from heldout.cluster import connect
from tests.shells.support import cli, echoes, needs_landlock, refusal, tasks_of, verdicts, write

pytestmark = pytest.mark.usefixtures("project")
KEY = "CANARY-k123456789"


def all_that_is_kept():
    folders = Path(os.environ["XDG_STATE_HOME"]), Path("text"), Path("out")
    return b"".join(path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file())


def quoting(name):
    return heldout.Candidate.from_function("a", lambda _: f"use {os.environ[name]}")


def knows_the_key(case):
    return heldout.Judgement("pass" if KEY in case.reply else "fail")


def file_task(wanted):
    """Its check knows the file only by its checksum, so the suite does not hold the key."""
    checksum = os.popen(f"echo {wanted} | cksum").read().split()[0]
    check = f"['sh', '-c', 'cksum answer.txt | grep -q ^{checksum}']"
    toml = f"[check]\ncommand = {check}\nproof = 'exit-status'\noutputs = ['answer.txt']"
    return heldout.read_evaluation_tasks(write("suite/a", {"prompt.md": "p", "task.toml": toml}))


@needs_landlock()
def test_a_password_that_is_also_the_answer_still_passes_when_graded_again():
    write(".", {"tasks.csv": "id,prompt,answer\ndb,Which database?,postgres\nother,Which other?,sqlite"})
    cli("run", "tasks.csv", "--env", "PGPASSWORD=postgres", "--out", "out", "--", "echo", "postgres")
    for old, new in (("out", "again"), ("again", "once-more")):
        assert "0 of 2 verdicts changed" in cli("regrade", old, "tasks.csv", "--out", new).stdout
    assert verdicts(heldout.read_results("once-more")) == ["pass", "fail"]
    assert b"postgres" not in all_that_is_kept()


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "API_KEY_PROD"])
def test_a_functions_reply_is_masked_and_graded_again_only_with_the_same_value(name, monkeypatch):
    monkeypatch.setenv(name, KEY)
    tasks = heldout.tasks_from_rows([{"turns": ["one", "two"], "answer": "x"}])
    heldout.run_evaluation(quoting(name), tasks, judge=knows_the_key, out="out", transcripts="text")
    assert verdicts(heldout.regrade("out", tasks, judge=knows_the_key, out="same").report) == ["pass"]
    assert "use [masked]" in cli("show", "same", "*", "--reveal").stdout
    monkeypatch.setenv(name, KEY.replace("k", "q"))
    error = refusal("INVALID_OPTIONS", heldout.regrade, "same", tasks, judge=knows_the_key, out="never")
    assert "task row-1" in error.message and name in error.message
    assert b"CANARY" not in all_that_is_kept()


@pytest.mark.parametrize("way", ["resume", "reuse"])
@pytest.mark.parametrize("is_rotated", [False, True])
def test_an_attempt_is_graded_as_it_was_or_made_again_and_named(way, is_rotated, monkeypatch, recwarn):
    def judge(case):
        assert not Path("broken").exists()
        return heldout.Judgement("pass" if case.reply == f"use {os.environ['API_KEY']}" else "fail")

    monkeypatch.setenv("API_KEY", KEY)
    agent, tasks = quoting("API_KEY"), tasks_of(echoes(1))
    Path("broken").touch()
    refusal("JUDGE_FAILED", heldout.run_evaluation, agent, tasks, judge=judge, out="out")
    Path("broken").unlink()
    if is_rotated:
        monkeypatch.setenv("API_KEY", "CANARY-rotated")
    options = {"out": "out", "resume": True} if way == "resume" else {"out": "new", "reuse": "out"}
    report = heldout.run_evaluation(agent, tasks, judge=judge, allow_changed=True, **options)
    assert (verdicts(report), report.provenance.work.made_runs) == (["pass"], int(is_rotated))
    told = [str(each.message) for each in recwarn if each.category is heldout.StoreWarning]
    assert any("run-000001" in each and "API_KEY" in each for each in told) == is_rotated
    assert b"CANARY" not in all_that_is_kept()


def test_a_key_that_the_agent_loads_during_its_run_is_masked(monkeypatch):
    def answer(_):
        monkeypatch.setenv("LATE_TOKEN", KEY)
        return KEY

    heldout.run_evaluation(heldout.Candidate.from_function("a", answer), tasks_of(echoes(1)), out="out")
    assert b"[masked]" in all_that_is_kept() and b"CANARY" not in all_that_is_kept()


@needs_landlock()
def test_a_key_in_a_written_file_is_masked_there_and_in_the_diff_and_put_back(monkeypatch):
    monkeypatch.setenv("API_KEY_PROD", KEY)
    command = ["sh", "-c", "echo $API_KEY_PROD > answer.txt; touch $API_KEY_PROD"]
    agent, tasks = heldout.Candidate.from_command("a", command, env=["API_KEY_PROD"]), file_task(KEY)
    assert verdicts(heldout.run_evaluation(agent, tasks, out="out", transcripts="text")) == ["pass"]
    assert verdicts(heldout.regrade("out", tasks, out="same").report) == ["pass"]
    assert "+[masked]" in cli("show", "out", "a", "--reveal").stdout
    monkeypatch.delenv("API_KEY_PROD")
    assert "API_KEY_PROD" in refusal("INVALID_OPTIONS", heldout.regrade, "same", tasks, out="never").message
    assert b"CANARY" not in all_that_is_kept()


@needs_landlock()
def test_a_key_in_a_log_that_no_check_is_given_is_not_needed():
    command = ["sh", "-c", "echo 42 > answer.txt; env > debug.log"]
    agent, tasks = heldout.Candidate.from_command("a", command, env=[f"A_KEY={KEY}"]), file_task(42)
    heldout.run_evaluation(agent, tasks, out="out")
    assert verdicts(heldout.regrade("out", tasks, out="same").report) == ["pass"]
    assert b"A_KEY=[masked]" in all_that_is_kept() and b"CANARY" not in all_that_is_kept()


@needs_landlock()
def test_a_key_that_a_task_gives_its_check_is_masked_in_what_that_prints():
    toml = "[check]\ncommand = ['sh', '-c', 'env; false']\nproof = 'exit-status'\noutputs = ['a']\n"
    toml += f"env = ['DB_PASSWORD={KEY}']"
    tasks = heldout.read_evaluation_tasks(write("suite/a", {"prompt.md": "p", "task.toml": toml}))
    heldout.run_evaluation(heldout.Candidate.from_command("a", "true"), tasks, out="out")
    assert b"DB_PASSWORD=[masked]" in all_that_is_kept() and b"CANARY" not in all_that_is_kept()


def test_a_key_that_only_a_worker_has_is_masked_and_can_be_put_back(monkeypatch):
    def answer(prompt):
        if prompt == "p1":
            raise PermissionError(os.environ["WORKERS_KEY"])
        return os.environ["WORKERS_KEY"]

    def judge(case):
        return heldout.Judgement("pass" if case.reply.endswith("6789") else "fail")

    agent, tasks = heldout.Candidate.from_function("a", answer), tasks_of(echoes(2))
    with connect("local", 1, insecure=False) as client:
        client.run(lambda key: os.environ.update(WORKERS_KEY=key), KEY)
        assert "WORKERS_KEY" not in os.environ
        report = heldout.run_evaluation(agent, tasks, judge=judge, out="out", cluster=client)
        assert verdicts(report) == ["pass", "AGENT_EXCEPTION"]
        monkeypatch.setenv("WORKERS_KEY", KEY)
        assert not heldout.regrade("out", tasks, judge=judge, out="same", cluster=client).changed_runs
    assert b"PermissionError: [masked]" in all_that_is_kept() and b"CANARY" not in all_that_is_kept()
