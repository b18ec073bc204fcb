"""No finished run is lost, repeated, or mixed with runs of something else."""

import json
import os
import resource
import shutil
import subprocess
import sys
import threading
from contextvars import ContextVar
from pathlib import Path
from types import SimpleNamespace

import pytest

import heldout
from tests.shells.support import (
    REPOSITORY,
    cli,
    echoes,
    fixture_of,
    needs_landlock,
    refusal,
    tasks_of,
    verdicts,
    write,
)

TASKS = tasks_of(echoes(10))
UNUSABLE = object()  # no function may return this, so it stops an evaluation
FIXED = {"clock": lambda: 0, "out": "out"}


def agent_with(replies=None):
    """Echoes, unless `replies` holds something else to return. Both lists may be changed later."""
    # The replies stand for a provider's, so they are kept where they are no setting of the agent.
    provider, asked = ContextVar("provider", default={} if replies is None else replies), []

    def answer(prompt):
        asked.append(prompt)
        return provider.get().get(prompt, prompt)

    return heldout.Candidate.from_function("a", answer), asked


def stored(folder="out"):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def test_resuming_does_only_the_missing_runs_and_gives_the_unbroken_report(shell, project):
    replies = {"p1": "wrong", "p2": heldout.Failed("QUOTA"), "p6": UNUSABLE}
    agent, asked = agent_with(replies)
    error = refusal("RUNTIME_FAILED", shell.run, agent, TASKS, **FIXED)
    assert "6 of 10 runs are kept" in error.__notes__[0] and "--resume" in error.__notes__[0]
    assert "unfinished" in refusal("INVALID_REPORT", heldout.read_results, "out").message
    assert "--resume" in refusal("INVALID_OPTIONS", shell.run, agent, TASKS, **FIXED).message
    del replies["p6"], asked[:]
    resumed = shell.run(agent, TASKS, resume=True, concurrency=3, **FIXED)
    assert sorted(asked) == ["p6", "p7", "p8", "p9"]
    assert resumed == heldout.read_results("out") == shell.run(agent, TASKS, clock=lambda: 0, out="unbroken")
    assert (
        stored()["report.json"]
        == stored("unbroken")["report.json"]
        == heldout.serialize_evaluation_report(resumed).encode()
    )


def test_finished_results_are_never_overwritten_and_resume_for_free(shell, project):
    agent, asked = agent_with()
    report, before = shell.run(agent, TASKS, **FIXED), stored()
    refusal("INVALID_OPTIONS", shell.run, agent, TASKS, **FIXED)
    assert shell.run(agent, TASKS, resume=True, **FIXED) == report
    assert (len(asked), stored()) == (10, before)


@pytest.mark.parametrize("name", ["report.json", "manifest.json", "journal.jsonl"])
@pytest.mark.parametrize("resume", [False, True])
def test_files_of_other_tools_are_never_overwritten(project, name, resume):
    write("out", {name: '{"theirs": 1}'})
    with pytest.raises(heldout.EvaluationError) as caught:
        heldout.run_evaluation(agent_with()[0], TASKS, resume=resume, **FIXED)
    assert caught.value.code.is_bad_input and stored() == {name: b'{"theirs": 1}'}


def test_a_start_that_recorded_nothing_does_not_claim_its_folder(project):
    refusal("RUNTIME_FAILED", heldout.run_evaluation, agent_with({"p0": UNUSABLE})[0], TASKS, **FIXED)
    assert (
        heldout.run_evaluation(
            heldout.Candidate.from_function("b", str), TASKS, **FIXED
        ).public_metrics.pass_rate
        == 1
    )


def test_a_failed_cleanup_on_run_nine_does_not_repeat_the_first_eight(shell, project):
    broken = ["run-000009"]

    def workspace(context):
        return SimpleNamespace(path=project, cleanup=lambda: 1 / (context.run_id not in broken))

    agent, asked = agent_with()
    refusal("CLEANUP_FAILED", shell.run, agent, TASKS, workspace_factory=workspace, **FIXED)
    del broken[:], asked[:]
    shell.run(agent, TASKS, workspace_factory=workspace, resume=True, **FIXED)
    assert asked == ["p9"]


def test_a_journal_cut_anywhere_resumes_to_the_same_report(project):
    (agent, asked), tasks = agent_with({"p1": "wrong"}), TASKS[:2]
    heldout.run_evaluation(agent, tasks, store=False, **FIXED)
    whole = stored()
    for size in range(0, len(whole["journal.jsonl"]), 7):
        Path("out/report.json").unlink()
        os.truncate("out/journal.jsonl", size)
        asked.clear()
        heldout.run_evaluation(agent, tasks, resume=True, store=False, **FIXED)
        assert len(asked) == 2 - max(whole["journal.jsonl"][:size].count(b"\n") - 1, 0)
        assert stored() | {"manifest.json": b""} == whole | {"manifest.json": b""}


def test_when_the_disk_fills_whole_records_survive(project):
    write(project, {"suite.json": fixture_of(echoes(10)), "agent.py": "answer = lambda prompt: prompt"})
    command = ["run", "suite.json", "--repetitions", "10", "--candidate", "agent.py:answer", "--out", "out"]
    full = cli(*command, status=3, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)))
    assert "journal.jsonl cannot be written" in full.stderr and "--resume" in full.stderr
    kept = stored()["journal.jsonl"].rpartition(b"\n")[0]
    cli(*command, "--resume")
    assert kept.count(b"\n") > 20 and stored()["journal.jsonl"].startswith(kept)
    assert verdicts(heldout.read_results("out")) == ["pass"] * 100


def test_each_run_is_synced_while_the_evaluation_goes_on(project, monkeypatch):
    synced, sync = threading.Event(), os.fsync

    def noting(descriptor):
        sync(descriptor)
        if (
            os.path.samestat(os.fstat(descriptor), os.stat("out/journal.jsonl"))
            and os.fstat(descriptor).st_size > 100
        ):
            synced.set()

    monkeypatch.setattr(os, "fsync", noting)
    agent = heldout.Candidate.from_function(
        "a", lambda prompt: prompt if prompt == "p0" or synced.wait(30) else ""
    )
    assert verdicts(heldout.run_evaluation(agent, TASKS[:2], **FIXED)) == ["pass", "pass"]


def test_two_processes_cannot_write_one_folder(project):
    write(project, {"suite.json": fixture_of(echoes(1)), "agent.py": "answer = lambda prompt: prompt"})

    def intrude(prompt):
        return cli(
            "run", "suite.json", "--candidate", "agent.py:answer", "--out", "out", "--resume", status=2
        ).stderr

    judge = heldout.judges.SubstringJudge()
    tasks = tasks_of({"q": "being written by another evaluation"})
    assert verdicts(
        heldout.run_evaluation(heldout.Candidate.from_function("a", intrude), tasks, judge=judge, **FIXED)
    ) == ["pass"]


def test_errors_are_retried_only_on_request_and_the_results_say_so(shell, project):
    replies = {"p1": "wrong", "p2": heldout.Failed("QUOTA"), "p3": heldout.Failed("QUOTA")}
    agent, asked = agent_with(replies)
    shell.run(agent, TASKS[:4], **FIXED)
    del replies["p1"], replies["p2"], asked[:]
    replies["p3"] = UNUSABLE
    refusal("RUNTIME_FAILED", shell.run, agent, TASKS[:4], retry_errors=True, **FIXED)
    assert asked == ["p2", "p3"] and "report.json" not in stored()
    assert verdicts(shell.run(agent, TASKS[:4], resume=True, **FIXED)) == ["pass", "fail", "pass", "QUOTA"]
    assert json.loads(stored()["manifest.json"])["provenance"]["retriedRuns"] == 1
    assert "retr" in cli("report", "out").stdout.lower()


PROJECT = {
    "suite/a/prompt.md": "one",
    "suite/a/task.toml": "expected = '1'\n[check]\ncommand = 'true'\nproof = 'exit-status'\noutputs = ['x']",
    "suite/a/starter/x": "one",
    "suite/a/hidden/y": "one",
    "agent.py": "def answer(prompt): return '1'\n",
    "judge.py": "import heldout\ndef judge(case): return heldout.Judgement('pass')\n",
    "seed/models.json": '{"model": "one", "apiKey": "CANARY-one"}',
}
PYTHON = ["--candidate", "agent.py:answer", "--judge", "judge.py:judge"]
PROGRAM = [
    "--home",
    "seed",
    "--env",
    "API_KEY",
    "--env",
    "MODEL",
    "--",
    "python3",
    "agent.py",
    "--token",
    "CANARY-one",
]
ENV = {"API_KEY": "CANARY-one", "MODEL": "one"}


@needs_landlock()
@pytest.mark.parametrize(
    ("options", "edits", "more", "env", "named"),
    [
        (PYTHON, {"suite/a/prompt.md": "two"}, [], {}, "prompts"),
        (
            PYTHON,
            {"suite/a/task.toml": PROJECT["suite/a/task.toml"].replace("'1'", "'2'")},
            [],
            {},
            "expected answers",
        ),
        (
            PYTHON,
            {"suite/a/starter/x": "two", "suite/a/hidden/y": "two"},
            [],
            {},
            "starter files, hidden files",
        ),
        (PYTHON, {"agent.py": PROJECT["agent.py"] + "MODEL = 2"}, [], {}, "agent's file agent.py"),
        (
            PYTHON,
            {"judge.py": PROJECT["judge.py"].replace("'pass'", "('fail')")},
            [],
            {},
            "judge's file judge.py",
        ),
        (PYTHON, {}, ["--repetitions", "2", "--timeout", "9"], {}, "timeout, repetitions"),
        (PROGRAM, {"agent.py": "print(2)"}, [], {}, "agent's file agent.py"),
        (PROGRAM, {}, ["--fast"], {}, "agent's command"),
        (PROGRAM, {}, [], {"MODEL": "two"}, "agent's environment"),
        (
            PROGRAM,
            {"seed/models.json": '{"model": "two", "apiKey": "CANARY-one"}'},
            [],
            {},
            "agent's seeded configuration",
        ),
    ],
)
def test_a_change_is_refused_by_name(project, options, edits, more, env, named):
    write(project, PROJECT)
    command = ["run", "suite", "--out", "out", "--resume", *options]
    cli(*command, env=os.environ | ENV)
    before = stored()
    write(project, edits)
    assert f"these changed: {named};" in cli(*command, *more, env=os.environ | ENV | env, status=2).stderr
    assert stored() == before


@needs_landlock()
def test_a_rotated_key_resumes_and_no_secret_is_stored_or_shown(project):
    leaky = "import os, sys; print(os.environ, sys.argv, input()); print(os.environ, file=sys.stderr); sys.exit(1)"
    write(project, {**PROJECT, "agent.py": leaky, "suite/a/prompt.md": "CANARY"})
    command = ["run", "suite", "--out", "out", "--resume", *PROGRAM]
    console = cli(*command, env=os.environ | ENV, status=1).console
    write(project, {"seed/models.json": PROJECT["seed/models.json"].replace("CANARY-one", "CANARY-two")})
    console += cli(
        *command[:-1], "CANARY-two", env=os.environ | ENV | {"API_KEY": "CANARY-two"}, status=1
    ).console
    assert "CANARY" not in console + str(stored())


def test_a_declared_version_is_part_of_the_candidate(project):
    heldout.run_evaluation(heldout.Candidate.from_function("a", str, version="1"), TASKS, **FIXED)
    newer = heldout.Candidate.from_function("a", str, version="2")
    assert (
        "agent's version"
        in refusal("INVALID_OPTIONS", heldout.run_evaluation, newer, TASKS, resume=True, **FIXED).message
    )


def test_a_script_that_holds_its_own_agent_may_be_edited_to_resume(project):
    source = """
        import heldout
        tasks = heldout.read_evaluation_tasks("suite.json")
        heldout.run_evaluation(heldout.Candidate.from_function("a", lambda prompt: prompt%s), tasks, out="out"%s)
    """
    for edit, status in ((("", ""), 0), (("", ", resume=True"), 0), ((" * 2", ", resume=True"), 1)):
        write(project, {"suite.json": fixture_of(echoes(1)), "mine.py": source % edit})
        assert subprocess.run([sys.executable, "mine.py"], capture_output=True).returncode == status


def test_results_in_format_1_open_and_resume(project):
    shutil.copytree(REPOSITORY / "fixtures/format-1", project, dirs_exist_ok=True)
    os.utime("results/manifest.json")  # a checkout gives its files any order in time
    report = heldout.read_results("results")
    assert verdicts(report) == ["pass", "pass", "fail", "fail"] and report.suite_digest
    Path("results/report.json").unlink()
    options = ["--candidate", "agent.py:answer", "--repetitions", "2", "--out", "results", "--resume"]
    cli("run", REPOSITORY / "fixtures/eval-tasks.json", *options)
    assert heldout.read_results("results") == report
    cli("run", REPOSITORY / "fixtures/eval-tasks.json", *options[:4], "--out", "today")
    assert "Two releases of heldout graded the sides" in cli("compare", "results", "today").stdout
