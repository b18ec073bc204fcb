import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

import heldout
from tests.shells.support import HELDOUT, cli, fixture_of, needs_landlock, until, verdicts, write

AGENTS = """
import asyncio, pathlib, threading, time
import heldout, heldout.aio

def plain(prompt):
    print("I was asked", prompt)
    return "42"

async def awaited(prompt):
    return "42"

sync_candidate = heldout.Candidate.from_function("named", plain)
aio_candidate = heldout.aio.Candidate.from_function("named", awaited)

def raising(prompt):
    raise KeyError(prompt)

def unable(prompt):
    return heldout.Failed("QUOTA")

def stuck(prompt):
    pathlib.Path("started").touch()
    threading.Event().wait()

async def stuck_in_a_thread(prompt):
    await asyncio.to_thread(stuck, prompt)

def broken(case):
    raise KeyError(case.prompt)

async def lenient(case):
    return heldout.Judgement("pass")
"""


@pytest.fixture(autouse=True)
def files(project):
    suite = fixture_of({"CANARY-one": "42", "CANARY-two": "CANARY-43"})
    write(project, {"suite.json": suite, "agent.py": AGENTS, "bots/__init__.py": "", "bots/mine.py": AGENTS})


def run(name, *options, **expectations):
    return cli(
        "run",
        "suite.json",
        "--candidate",
        name if ":" in name else f"agent.py:{name}",
        *options,
        **expectations,
    )


@pytest.mark.parametrize("name", ["plain", "awaited", "sync_candidate", "aio_candidate", "bots.mine:plain"])
def test_every_kind_of_candidate_runs_and_nothing_private_is_shown_or_stored(name):
    done = run(name, "--out", "out", "--repetitions", "2", "--concurrency", "2")
    assert (
        "passed 2 of 4 runs" in done.stdout.splitlines()[0]
        and "4/4 runs: 2 pass, 2 fail, 0 error" in done.stderr
    )
    report = heldout.parse_evaluation_report(Path("out/report.json").read_text())
    assert verdicts(report) == ["pass", "pass", "fail", "fail"]
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert (manifest["formatVersion"], manifest["settings"]["repetitions"]) == (3, 2)
    assert manifest["suiteDigest"].startswith("sha256:")
    assert "CANARY" not in done.console + "".join(file.read_text() for file in Path("out").iterdir())


def test_the_default_folder_is_new_each_time_and_a_named_one_is_never_overwritten():
    for _ in range(2):
        run("plain")
    assert sorted(os.listdir("heldout-results")) == ["agent.plain-1", "agent.plain-2"]
    assert "already holds results" in run("plain", "--out", "heldout-results/agent.plain-1", status=2).stderr


@pytest.mark.parametrize(("judge", "passes"), [("agent.py:lenient", 2), ("substring", 1)])
def test_the_judge_is_a_name_or_code(judge, passes):
    run("plain", "--judge", judge, "--out", "out")
    assert heldout.read_results("out").public_metrics.passed_runs == passes


def test_json_output_is_not_spoilt_by_an_agent_that_prints():
    done = run("plain", "--format", "json", "--verbose")
    assert json.loads(done.stdout) and "I was asked CANARY-one" in done.stderr


def test_when_a_judge_raises_it_says_where_but_not_what():
    options = "plain", "--judge", "agent.py:broken"
    message = run(*options, status=3).stderr
    assert "in broken" in message and "KeyError" in message and "--resume" in message
    assert "CANARY" not in message and "Traceback" not in message
    assert "KeyError: 'CANARY-one'" in run(*options, "--verbose", status=3).stderr


def test_when_a_function_raises_its_run_is_an_error():
    done = run("raising", status=1)
    assert "AGENT_EXCEPTION" in done.stdout and "CANARY" not in done.console
    assert "KeyError: 'CANARY-one'" in run("raising", "--verbose", status=1).stderr


def test_gates_exit_1_and_all_errors_never_exit_0():
    run("plain", "--min-pass-rate", "0.5")
    run("plain", "--min-pass-rate", "0.6", status=1)
    run("unable", status=1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("missing.json --candidate agent.py:plain", "missing.json"),
        ("broken.json --candidate agent.py:plain", "broken.json: tasks[0].prompt: must not be empty"),
        ("suite.json", "no agent is named"),
        ("suite.json --candidate agent.py", "agent.py:NAME"),
        ("suite.json --candidate agnet.py:plain", "agnet.py was not found"),
        ("suite.json --candidate agent.py:plian", "did you mean 'plain'?"),
        ("suite.json --candidate agent.py:time", "neither a Candidate nor a function"),
        ("suite.json --candidate nowhere:plain", "No module named 'nowhere'"),
        ("suite.json --candidate crash.py:plain", "crash.py:1 in <module>"),
        ("suite.json --candidate agent.py:plain --env A", "--env is for agents that are programs"),
        ("suite.json --candidate agent.py:plain --concurrency 9", "--limits large"),
        ("suite.json --candidate agent.py:plain --repetitions 0", "repetitions: must be a whole number"),
        ("suite.json --candidate agent.py:plain --timeout nan", "timeout: must be finite"),
        ("suite.json --candidate agent.py:plain --id Bad!", "a-z 0-9"),
        ("suite.json --candidate agent.py:plain --judge numric", "did you mean 'numeric'?"),
        ("suite.json --candidate agent.py:plain --judge regex --judge-command x", "keep one"),
        ("suite.json --candidate agent.py:plain --out suite.json", "cannot be written"),
        ("suite.json --candidate agent.py:plain --out o --output o/report.json", "would overwrite"),
        ("suite.json --candidate agent.py:plain --cluster tcp://127.0.0.1:1", "--insecure-cluster"),
    ],
)
def test_bad_input_exits_2_with_its_place_and_creates_nothing(project, arguments, said):
    write(project, {"broken.json": fixture_of({"": "CANARY"}), "crash.py": "raise ValueError('CANARY')"})
    before = set(os.listdir())
    message = cli("run", *arguments.split(), status=2).console
    assert said in message and "Traceback" not in message and "CANARY" not in message
    assert set(os.listdir()) - {"__pycache__"} == before


@pytest.mark.parametrize("name", ["stuck", "stuck_in_a_thread"])
def test_a_stuck_agent_times_out_or_is_interrupted_and_the_process_exits(name, temp_root):
    run(name, "--timeout", "0.05", "--out", "out", status=1)
    assert verdicts(heldout.read_results("out")) == ["AGENT_TIMEOUT"] * 2
    Path("started").unlink(missing_ok=True)
    with subprocess.Popen(
        [*HELDOUT, "run", "suite.json", "--candidate", f"agent.py:{name}"], stderr=subprocess.PIPE
    ) as harness:
        until(Path("started").exists)
        harness.send_signal(signal.SIGINT)
        assert b"--resume" in harness.stderr.read()
    assert harness.returncode == 130 and not list(temp_root.iterdir())


def test_a_terminal_gets_a_bar_instead_of_lines(monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run(
            [*HELDOUT, "run", "suite.json", "--candidate", "agent.py:plain"],
            stdout=subprocess.DEVNULL,
            stderr=terminal,
            check=True,
        )
        shown = b""
        while b"Results are in" not in shown:
            shown += screen.read(65536)
    assert "━".encode() in shown and b"runs:" not in shown


def test_only_dev_runs_show_expected_against_actual(project):
    write(project, {"rows.csv": "prompt,answer,split\na,DEV-ANSWER,dev\nb,HELD-ANSWER,held-out\n"})
    command = ["run", "rows.csv", "--candidate", "agent.py:plain"]
    dev = cli(*command, "--split", "dev", "--out", "out").console
    assert 'expected: "DEV-ANSWER"\n  actual:   "42"' in dev and "HELD" not in dev
    assert (
        "ANSWER" not in cli(*command, "--transcripts", "kept").console + Path("out/journal.jsonl").read_text()
    )


@needs_landlock()
def test_init_writes_a_suite_that_holds_and_an_agent_that_runs():
    assert (
        "would be overwritten" in cli("init", status=2).stderr
        and Path("agent.py").read_text() == AGENTS.lstrip()
    )
    steps = [line.split()[1:] for line in cli("init", "evals").stdout.splitlines()[1:]]
    checked, measured, tuned = (cli(*step).stdout for step in steps)
    assert checked.startswith("The suite holds") and "passed 2 of 3" in measured and 'expected: "7"' in tuned


@pytest.mark.parametrize("command", ["", "run", "check", "duel", "compare", "show", "cache"])
def test_the_help_shows_no_python_type(command):
    printed = cli(*command.split(), "--help").stdout
    assert "Show this message" in printed and "<bool>" not in printed and "<list" not in printed


def test_what_a_beginner_needs_is_on_the_first_screen_of_the_help():
    first = "".join(cli("run", "--help", env={**os.environ, "COLUMNS": "100"}).stdout.splitlines()[:24])
    assert all(
        flag in first
        for flag in ("python agent.py", "--candidate", "--out", "--repetitions", "--judge", "--env")
    )


@pytest.mark.parametrize(
    ("reply", "flags", "is_noted"),
    [("It is Lima.", [], True), ("Limassol", [], False), ("It is Lima.", ["--judge", "normalized"], False)],
)
def test_a_new_user_is_told_when_only_the_default_judges_strictness_fails_the_replies(
    project, reply, flags, is_noted
):
    write(project, {"tasks.csv": "prompt,answer\nThe capital of Peru?,Lima\n"})
    printed = cli("run", "tasks.csv", *flags, "--sandbox", "none", "--", "echo", reply).console
    assert ("--judge substring" in printed) is is_noted and "Lima" not in printed


def test_an_agent_can_terminate_the_processes_that_it_forks(project):
    agent = """
        import multiprocessing, time

        def answer(prompt):
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[2])
            child.start()
            child.terminate()
            child.join()
            return "terminated" if child.exitcode == -15 else "slept on"
    """
    write(project, {"agent.py": agent, "tasks.csv": "prompt,answer\nfork,terminated\n"})
    printed = cli("run", "tasks.csv", "--candidate", "agent.py:answer", "--repetitions", "10").stdout
    assert "passed 10 of 10 runs" in printed
