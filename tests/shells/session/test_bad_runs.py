"""One bad run is not a broken harness, and an outage is not five hundred bad runs."""

import os
import resource
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

import heldout
from tests.shells.programs.agents import outbox
from tests.shells.support import (
    ASYNCIO,
    HELDOUT,
    cli,
    echoes,
    fixture_of,
    needs_landlock,
    refusal,
    tasks_of,
    until,
    verdicts,
    write,
)

pytestmark = pytest.mark.usefixtures("project")
KEYED = """
import os
def answer(prompt):
    with open("calls.txt", "a") as calls:
        calls.write(prompt + " ")
    if os.environ["API_KEY"] != "mended":
        raise PermissionError("401 bad key " + os.environ["API_KEY"])
    return prompt
"""


@pytest.mark.parametrize("error", [KeyError, SystemExit])
def test_a_function_that_raises_on_one_task_errs_on_that_task(shell, error):
    def answer(prompt):
        if prompt == "p0":
            raise error
        return prompt

    report = shell.run(shell.Candidate.from_function("a", answer), tasks_of(echoes(3)), repetitions=30)
    assert verdicts(report) == ["AGENT_EXCEPTION"] * 30 + ["pass"] * 60


def test_a_coroutine_that_raises_errs_too():
    async def answer(prompt):
        raise ValueError

    assert verdicts(ASYNCIO.run(ASYNCIO.Candidate.from_function("a", answer), tasks_of(echoes(1)))) == [
        "AGENT_EXCEPTION"
    ]


def test_a_dead_key_stops_early_says_why_and_resumes_once_mended():
    write(".", {"suite.json": fixture_of(echoes(100)), "agent.py": KEYED})
    command = ["run", "suite.json", "--candidate", "agent.py:answer", "--repetitions", "5", "--out", "out"]
    said = cli(*command, status=3, env=os.environ | {"API_KEY": "CANARY-dead"}).console
    assert Path("calls.txt").read_text().split() == list(echoes(20))  # round by round
    assert all(
        words in said
        for words in ("AGENT_EXCEPTION", "PermissionError: 401 bad key [masked]", "--keep-going")
    )
    assert "passed 500 of 500" in cli(*command, "--resume", env=os.environ | {"API_KEY": "mended"}).stdout
    assert (
        "with 500 errors"
        in cli(*command[:-1], "all", "--keep-going", status=1, env=os.environ | {"API_KEY": ""}).stdout
    )


def test_a_runtime_of_the_users_may_report_any_number_of_errors():
    class Unable:
        def run(self, request):
            return heldout.Failed("QUOTA")

        def dispose(self):
            pass

    assert (
        verdicts(heldout.run_evaluation(heldout.Candidate("a", lambda _: Unable()), tasks_of(echoes(30))))
        == ["QUOTA"] * 30
    )


def test_runs_that_time_out_without_a_cost_count_against_the_budget():
    released = threading.Event()
    agent = heldout.Candidate.from_function(
        "a",
        lambda prompt: heldout.Completed([prompt], {"costUsd": 1}) if prompt == "p0" else released.wait(30),
    )
    error = refusal(
        "BUDGET_REACHED",
        heldout.run_evaluation,
        agent,
        tasks_of(echoes(9)),
        timeout=0.2,
        max_cost=3,
        out="out",
    )
    released.set()
    assert len(error.runs) == 3 and "estimated for 2" in error.message


def test_the_agents_time_is_apart_from_that_of_grading():
    def judge(case):
        time.sleep(0.2)
        return heldout.Judgement("pass")

    report = heldout.run_evaluation(
        heldout.Candidate.from_function("a", str), tasks_of(echoes(1)), judge=judge
    )
    work = report.provenance.work
    assert work.harness_ms >= 200 and work.agent_ms + work.harness_ms == pytest.approx(
        report.runs[0].duration_ms
    )
    assert "setup and grading" in str(heldout.summarize(report))


def test_the_runs_finish_when_nobody_reads_the_output():
    write(".", {"suite.json": fixture_of(echoes(50)), "agent.py": "answer = lambda prompt: prompt"})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*HELDOUT, "run", "suite.json", "--candidate", "agent.py:answer", "--out", "out"],
        stdout=writer,
        stderr=writer,
    )
    os.close(writer)
    assert (done.returncode, heldout.read_results("out").public_metrics.passed_runs) == (0, 50)


def test_commands_that_start_at_once_each_get_a_folder():
    write(".", {"suite.json": fixture_of(echoes(5)), "agent.py": "answer = lambda prompt: prompt"})
    started = [
        subprocess.Popen([*HELDOUT, "run", "suite.json", "--candidate", "agent.py:answer"]) for _ in range(3)
    ]
    assert [each.wait() for each in started] == [0] * 3 and len(os.listdir("heldout-results")) == 3


@needs_landlock()
def test_an_agent_that_finished_while_the_harness_was_suspended_is_not_late(project):
    box = outbox(project)
    write(".", {"suite.json": fixture_of(echoes(1))})
    agent = f"touch {box}/started; until [ -e {box}/go ]; do sleep 0.01; done; cat"
    options = ["--timeout", "2", "--out", "out", "--allow-write", box]
    harness = subprocess.Popen([*HELDOUT, "run", "suite.json", *options, "--", "sh", "-c", agent])
    until((box / "started").exists)
    harness.send_signal(signal.SIGSTOP)
    (box / "go").touch()
    time.sleep(2.5)  # the point is that the timeout passes
    harness.send_signal(signal.SIGCONT)
    assert (harness.wait(), verdicts(heldout.read_results("out"))) == (0, ["pass"])


@needs_landlock()
def test_running_out_of_descriptors_is_named():
    write(".", {"suite.json": fixture_of(echoes(40))})
    options = ["--concurrency", "40", "--limits", "large", "--", "sh", "-c", "sleep 5; cat"]
    said = cli(
        "run",
        "suite.json",
        *options,
        status=3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
    )
    assert "too many open files" in said.stderr.lower()
