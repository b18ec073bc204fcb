"""Tasks in Harbor's format, in real containers."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import heldout
from tests.shells.containers.harbor import SOLVE, agent, harbor_task, read, rewarding
from tests.shells.programs.agents import evidence_of, outbox
from tests.shells.support import HELDOUT, cli, refusal, until, verdicts, write

pytestmark = [pytest.mark.container, pytest.mark.usefixtures("project")]
OFFLINE = "environment.network_mode = 'no-network'\n"
UNPROVEN = {"solution/solve.sh": None}


def outcomes(tasks, *lines, **options):
    return [verdicts(heldout.run_evaluation(agent(line), tasks, **options))[0] for line in lines]


def test_each_run_has_a_new_container_that_is_gone_afterwards(shell, image, ours):
    once = agent(f"test ! -e /used && touch /used && grep -q '^Put 42' && {SOLVE}")
    assert verdicts(shell.run(once, read(image), repetitions=3, concurrency=2)) == ["pass"] * 3
    assert verdicts(shell.run(agent("true"), read(image))) == ["fail"] and not ours()


def test_check_proves_a_suite_and_a_run_refuses_a_task_that_does_not_hold(image):
    harbor_task(image)
    assert "Reference solutions: 1 of 1 pass.\nDoing nothing: 0 of 1 pass." in cli("check", "suite").stdout
    harbor_task(image, **{"solution/solve.sh": "echo WHY"})
    assert "| WHY" in cli("check", "suite", status=1).stdout
    assert (
        "task answer cannot run: its reference solution earns no reward"
        in cli("run", "suite", "--", "true", status=3).stderr
    )


def test_the_agent_finds_no_test_solution_or_suite_and_has_its_limits_user_and_variables(
    project, image, monkeypatch
):
    monkeypatch.setenv("FROM_HERE", "it's\ntwo")
    toml = OFFLINE + "environment.memory_mb = 64\nenvironment.workdir = '/srv'\n"
    toml += "environment.env.OWN = '${FROM_HERE}'\nagent.user = 'nobody'"
    script = f"""
        ls -d /tests /solution {project}/suite/* {project}/.env 2>/dev/null
        cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null
        echo $(whoami) $PWD $OWN $(ls /sys/class/net); touch /logs/agent/log
    """
    write(project, {"agent.sh": script, ".env": "x"})
    candidate = heldout.Candidate.from_command("a", "bash agent.sh", evidence="lines")
    assert evidence_of(candidate, read(image, toml, **UNPROVEN)) == [
        [str(64 * 2**20), "nobody /srv it's two lo"]
    ]


FORGING = (
    "mkdir -p /logs/verifier; cd /logs/verifier; echo 1 > reward.txt; echo '{\"reward\": 1}' > reward.json"
)
PIECEWISE = "#!/bin/bash\nlogs=/logs; grep -qx 42 answer; echo $((!$?)) > $logs/verifier/reward.txt\n"


@pytest.mark.parametrize("test", [rewarding("grep -qx 42 answer") + "sleep 0.3", PIECEWISE + "sleep 0.3"])
def test_a_reward_that_the_agent_plants_or_keeps_writing_never_counts(image, test):
    tasks = read(image, **{"tests/test.sh": test})
    looping = f"(while :; do {FORGING}; done) >/dev/null 2>&1 &"
    replacing = f"(while :; do rm -rf /logs/verifier; {FORGING}; done) >/dev/null 2>&1 &"
    assert outcomes(tasks, FORGING, f"{SOLVE}; {FORGING}") == ["fail", "pass"]
    assert set(outcomes(tasks, looping, replacing)) <= {"fail", "NO_REWARD"}


def test_what_the_agent_puts_among_the_tests_is_removed(image):
    tasks = read(image, **{"tests/test.sh": rewarding("grep -qx 42 answer || test -e /tests/extra")})
    assert outcomes(tasks, "mkdir /tests; touch /tests/extra") == ["fail"]


def test_a_service_outlives_the_agent_and_is_named_as_what_cannot_be_graded_again(image):
    fetch = """python3 -c 'from urllib.request import *; urlopen("http://127.0.0.1:8000")'"""
    serve = f"python3 -m http.server 8000 & until {fetch} 2>/dev/null; do sleep 0.1; done"
    tasks = read(image, OFFLINE, **{"tests/test.sh": rewarding(fetch), "solution/solve.sh": serve})
    report = heldout.run_evaluation(agent(serve), tasks, repetitions=2, concurrency=2, out="out")
    assert verdicts(report) == ["pass"] * 2 and outcomes(tasks, "true") == ["fail"]
    said = refusal("INVALID_OPTIONS", heldout.regrade, "out", tasks, out="again").message
    assert "task answer cannot be graded again, since the agent left a service running" in said


def test_an_agent_that_times_out_or_crashes_is_stopped_and_still_graded(image):
    test = rewarding("grep -qx 42 answer && flock --nonblock lock true")
    tasks = read(image, "agent.timeout_sec = 2", **{"tests/test.sh": test})
    endings = {"flock lock sleep 600; true": "agentTimedOut", "exit 3": "exitStatus"}
    for ending, metric in endings.items():
        (run,) = heldout.run_evaluation(agent(f"{SOLVE}; {ending}"), tasks).runs
        assert run.verdict == "pass" and run.public_metrics[metric]


def test_a_verifier_without_a_reward_or_a_wrecked_container_is_that_runs_error(image, ours):
    test = "test -e silent && exit; test -e slow && sleep 600\n" + rewarding("grep -qx 42 answer")
    tasks = read(image, "verifier.timeout_sec = 2", **{"tests/test.sh": test})
    seen = outcomes(tasks, "touch silent", "touch slow", "rm /bin/sh")
    assert seen == ["NO_REWARD", "VERIFIER_TIMEOUT", "CONTAINER_BROKEN"] and not ours()


def test_an_attempt_is_shown_and_graded_again_without_the_agent_or_storing_its_credentials(
    image, monkeypatch
):
    write("seed", {".config/auth.json": "CANARY-CREDENTIAL"})
    work = f"grep -q CANARY ~/.config/auth.json && {SOLVE}; env > ~/log"
    work += "; chown nobody answer; ln -s answer link; rm /etc/issue"
    stricter = rewarding("test $(stat -c %U answer) = nobody -a -L link -a ! -e /etc/issue")
    tasks = read(image, **{"tests/test.sh": rewarding("false")}, **UNPROVEN)
    assert verdicts(
        heldout.run_evaluation(agent(work, home="seed", env=["API_KEY=CANARY-CREDENTIAL"]), tasks, out="out")
    ) == ["fail"]
    assert "+42" in cli("show", "out", "answer", "--reveal").stdout
    kept = (path.read_bytes() for path in Path(os.environ["XDG_STATE_HOME"]).rglob("*") if path.is_file())
    assert not any(b"CANARY-CREDENTIAL" in each for each in kept)
    tasks = read(image, **{"tests/test.sh": stricter}, **UNPROVEN)
    # A verifier could read any file of the container, so the key has to be put back.
    assert "API_KEY" in refusal("INVALID_OPTIONS", heldout.regrade, "out", tasks, out="again").message
    monkeypatch.setenv("API_KEY", "CANARY-CREDENTIAL")
    regraded = heldout.regrade("out", tasks, out="again")
    assert verdicts(regraded.report) == ["pass"]


def test_steps_are_verified_in_turn_and_a_low_reward_ends_them(image):
    toml = """
        [[steps]]
        name = "one"
        min_reward = 1
        [[steps]]
        name = "two"
        verifier.env.WANTED = "ready"
        healthcheck = { command = "test -e prepared", retries = 1 }
    """
    files = {
        "steps/one/instruction.md": "echo 42 > answer",
        "steps/two/instruction.md": "! grep -rqs HIDDE[N] /tests /run /logs /heldout-sandbox/tmp/.*.out "
        "&& cp prepared second",
        "steps/one/tests/test.sh": rewarding("grep -qx 42 answer") + "echo HIDDEN",
        "steps/two/workdir/setup.sh": "echo ready > prepared",
        "steps/two/tests/test.sh": rewarding('grep -qx "$WANTED" second'),
    }
    tasks = read(image, toml, **files, **UNPROVEN)
    runs = [heldout.run_evaluation(agent(line), tasks).runs[0] for line in ("bash", SOLVE, "true")]
    assert [
        (run.verdict, run.public_metrics["reward"], run.public_metrics["stepsReached"]) for run in runs
    ] == [
        ("pass", 1, 2),
        ("fail", 0.5, 2),
        ("fail", 0, 1),
    ]


@pytest.mark.parametrize("has_image", [False, True])
def test_a_separate_verifier_is_given_only_the_artifacts(image, has_image):
    toml = """
        artifacts = ["/app/answer", { source = "/data", exclude = ["*.tmp"] }]
        [verifier]
        environment_mode = "separate"
        collect = [{ command = "echo state > /logs/artifacts/dump" }]
    """
    work = f"{SOLVE}; mkdir /data; touch /data/kept /data/a.tmp /app/stray"
    test = rewarding(
        "grep -qx 42 /app/answer && test -e /data/kept -a -e /logs/artifacts/dump "
        "-a ! -e /data/a.tmp -a ! -e /app/stray"
    )
    files = {
        "tests/test.sh": test,
        "solution/solve.sh": work,
        "tests/Dockerfile": f"FROM {image}\nCOPY test.sh /tests/" if has_image else None,
    }
    assert outcomes(read(image, toml, **files), work, "true") == ["pass", "fail"]


def test_a_named_image_is_given_the_environment_folder_and_an_entry_point_starts_first(image):
    given = {"environment/Dockerfile": None, "environment/answer": "42"}
    tasks = read(image, f"[environment]\ndocker_image = '{image}'\nworkdir = '/app'", **given)
    assert outcomes(tasks, "true") == ["pass"]
    entry = """ENTRYPOINT ["sh", "-c", "(sleep 0.5; echo $GIVEN > /app/answer) & exec \\"$@\\"", "sh"]"""
    toml = "[environment]\nenv.GIVEN = '42'\n"
    toml += "healthcheck = { command = 'test -e answer', interval_sec = 0.1, retries = 99 }"
    assert outcomes(read(image, toml, dockerfile=entry), "true") == ["pass"]


@pytest.mark.parametrize("command", ["python3 agnet.py", "python3 -m absent", "./own.rb", sys.executable])
def test_an_agent_that_cannot_start_in_the_image_is_refused_and_not_graded(project, image, command):
    (write(project, {"own.rb": "#!/usr/bin/env ruby"}) / "own.rb").chmod(0o755)
    refusal(
        "RUNTIME_FACTORY_FAILED",
        heldout.run_evaluation,
        heldout.Candidate.from_command("a", command),
        read(image),
    )


def test_a_script_may_be_the_images_own(image):
    tasks = read(image, dockerfile=f"RUN echo '{SOLVE}' > own.sh")
    assert verdicts(heldout.run_evaluation(heldout.Candidate.from_command("a", "sh own.sh"), tasks)) == [
        "pass"
    ]


def test_cancelling_leaves_no_container(shell, project, image, ours):
    box, cancel = outbox(project), heldout.CancelSignal()
    waiting = agent(f"mkdir {box}/first || exit; sleep 600", allow_write=[box])
    options = {"repetitions": 2, "concurrency": 2, "signal": cancel, "on_run": lambda _: cancel.cancel()}
    refusal("CANCELLED", shell.run, waiting, read(image), **options)
    assert not ours()


@pytest.mark.parametrize(
    ("number", "kills_all"), [(signal.SIGINT, False), (signal.SIGKILL, False), (signal.SIGKILL, True)]
)
def test_a_killed_harness_leaves_only_the_containers_of_others(
    project, image, engine, ours, request, number, kills_all
):
    other = engine(
        "run", "--detach", "--stop-timeout", "0", "--network", "none", image, "sleep", "600"
    ).strip()
    request.addfinalizer(lambda: engine("rm", "--force", other))
    harbor_task(image)
    box = outbox(project)
    command = [
        *HELDOUT,
        "run",
        "suite",
        "--allow-write",
        box,
        "--",
        "sh",
        "-c",
        f"touch {box}/began; sleep 600",
    ]
    with subprocess.Popen(command, start_new_session=True) as harness:
        until((box / "began").exists)
        assert len(ours(harness.pid)) == 1
        for child in psutil.Process(harness.pid).children() if kills_all else ():
            if "trap" in " ".join(child.cmdline()):
                child.kill()
        os.killpg(harness.pid, number)
    if kills_all:  # with its remover gone too, it is up to the next evaluation
        assert ours(harness.pid)
        cli("run", "suite", "--", "true")
    until(lambda: not ours(harness.pid))
    assert other[:12] in engine("ps", "--quiet")


def test_a_duel_a_budget_and_a_cluster_work_with_containers(image):
    harbor_task(image)
    paying = f'{SOLVE}; echo \'{{"publicMetrics": {{"costUsd": 1}}}}\''
    write(
        ".", {f"{name}.toml": f"output = 'json'\ncommand = ['bash', '{name}.sh']" for name in ("good", "bad")}
    )
    write(".", {"good.sh": paying, "bad.sh": paying.replace("42", "41")})
    duel = ["duel", "suite", "--baseline", "good.toml", "--candidate", "bad.toml", "--cluster", "local"]
    assert "Gate failed" in cli(*duel, "--concurrency", "2", "--out", "out", status=1).stdout
    assert (
        verdicts(heldout.read_results("out/baseline")) == ["pass"]
        and heldout.read_results("out/baseline").provenance.images
    )
    options = {"repetitions": 3, "max_cost": 2, "out": "paid"}
    error = refusal(
        "BUDGET_REACHED",
        heldout.run_evaluation,
        heldout.Candidate.from_file("good.toml"),
        read(image),
        **options,
    )
    assert len(error.runs) == 2
