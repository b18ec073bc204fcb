"""A real scheduler and real worker processes, on loopback."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client, Security

import heldout
from heldout.cluster import connect
from tests.shells.grading.test_checks import SOLVED, leaving, suite
from tests.shells.programs.agents import ONE_TASK, outbox, script
from tests.shells.programs.test_processes import is_running, stubborn
from tests.shells.support import (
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


@pytest.fixture(scope="module")
def client():
    with connect("local", 4, insecure=False) as connected:
        yield connected


def graded(prompt):
    return {"3": "wrong", "7": heldout.Failed("QUOTA", {"turns": 2})}.get(prompt[-1], prompt)


def test_a_lost_workers_runs_are_redone_and_counted_once(shell, project, client):
    box, tasks = outbox(project), tasks_of(echoes(10))

    def answer(prompt):
        with open(box / "asked", "a") as log:
            log.write(f"{os.getpid()}\n")
        if prompt == "p5" and not (box / "killed").exists():
            (box / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return graded(prompt)

    seen, options = [], {"repetitions": 2, "concurrency": 4, "clock": lambda: 0}
    shell.run(
        shell.Candidate.from_function("a", answer),
        tasks,
        cluster=client,
        out="far",
        on_run=seen.append,
        **options,
    )
    shell.run(shell.Candidate.from_function("a", graded), tasks, out="near", **options)
    assert Path("far/report.json").read_bytes() == Path("near/report.json").read_bytes()
    assert len(seen) == Path("far/journal.jsonl").read_text().count("runId") == 20
    workers = (box / "asked").read_text().split()
    assert len(workers) > 20 and str(os.getpid()) not in workers


def test_concurrency_is_bounded_although_the_workers_have_room(project, client):
    box = outbox(project)

    def alone(prompt):
        (box / "busy").mkdir()
        time.sleep(0.02)
        (box / "busy").rmdir()
        return prompt

    assert (
        verdicts(
            heldout.run_evaluation(
                heldout.Candidate.from_function("a", alone), tasks_of(echoes(6)), cluster=client
            )
        )
        == ["pass"] * 6
    )


def test_async_agents_timeouts_and_duels_work_the_same(client):
    async def answer(prompt):
        return await asyncio.sleep(600 if prompt == "p1" else 0, prompt)

    sides = [heldout.aio.Candidate.from_function("a", each) for each in (answer, str)]
    duel = asyncio.run(heldout.aio.run_duel(*sides, tasks_of(echoes(2)), timeout=1, cluster=client))
    assert (verdicts(duel.baseline), verdicts(duel.candidate)) == (
        ["pass", "AGENT_TIMEOUT"],
        ["pass", "pass"],
    )


def test_failures_keep_their_types_and_their_order(shell, client):
    class Broken:
        def run(self, request):
            raise KeyError("CANARY")

        def dispose(self):
            raise ValueError(threading.Lock())  # which cannot be pickled

    error = refusal(
        "CLEANUP_FAILED",
        shell.run,
        shell.Candidate("a", lambda _: Broken()),
        tasks_of(ONE_TASK),
        cluster=client,
    )
    assert [cause.code.name for cause in error.causes] == ["RUNTIME_FAILED", "CLEANUP_FAILED"]
    assert isinstance(error.causes[0].__cause__, KeyError) and "CANARY" not in str(error)


def test_what_cannot_be_sent_is_refused(client):
    lock = threading.Lock()
    candidate = heldout.Candidate.from_function("a", lambda prompt: str(lock))
    assert (
        "cannot be sent"
        in refusal(
            "INVALID_OPTIONS", heldout.run_evaluation, candidate, tasks_of(ONE_TASK), cluster=client
        ).message
    )


@needs_landlock()
def test_cancelling_kills_the_agents_on_the_workers(shell, project, client):
    cancel, tasks = heldout.CancelSignal(), tasks_of({"hang": "42", "answer": "42"})

    def on_run(run):
        until((outbox(project) / "hang").exists)
        cancel.cancel()

    refusal(
        "CANCELLED",
        shell.run,
        stubborn(project),
        tasks,
        concurrency=2,
        signal=cancel,
        on_run=on_run,
        cluster=client,
    )
    assert not is_running(project, "hang")


@needs_landlock()
def test_workers_need_none_of_the_users_files(project, client, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "42")
    suite(
        project,
        "expected = '42'\n[check]\ncommand = 'python3 check.py {marker}'\noutputs = ['adding.py']",
        **{"hidden/check.py": "import adding, sys; assert adding.add(2, 3) == 5; print(sys.argv[1])"},
    )
    write(
        project,
        {
            "helper.py": "import os; print(os.environ[open(os.environ['HOME'] + '/rc').read()])",
            "seed/rc": "ONLY_HERE",
            "judges/j.py": "print('pass' if '\"42\"]' in input().split('publicEvidence')[1] else 'fail')",
        },
    )
    leaving(project, {"adding.py": SOLVED}, "import helper")
    agent = heldout.Candidate.from_command("a", "python3 agent.py", home="seed", env=["ONLY_HERE"])

    def vanish(run):
        for entry in project.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    options = {"judge": heldout.judges.command("python3 judges/j.py"), "transcripts": project.parent / "kept"}
    report = heldout.run_evaluation(
        agent, heldout.read_evaluation_tasks("suite"), repetitions=2, on_run=vanish, cluster=client, **options
    )
    assert verdicts(report) == ["pass", "pass"] and not list(project.iterdir())
    assert (project.parent / "kept/run-000002.stdout.txt").read_text() == "42\n"


@needs_landlock()
def test_the_suite_does_not_travel_with_the_agent_and_the_scheduler_does_not_talk_to_it(project, client):
    host, port = client.scheduler.address.removeprefix("tls://").split(":")
    source = f"""
        import os, socket, ssl
        print(sorted(os.listdir(os.path.dirname(__file__))))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        try:
            print(len(context.wrap_socket(socket.create_connection(("{host}", {port}), 30)).recv(99)))
        except (ssl.SSLError, ConnectionError):
            print(0)
    """
    write(project, {"tasks.csv": "prompt,answer\nq,42\n", ".env": "x"})
    seen = project.parent / "kept"
    heldout.run_evaluation(
        script(project, source), heldout.read_evaluation_tasks("tasks.csv"), cluster=client, transcripts=seen
    )
    assert (seen / "run-000001.stdout.txt").read_text() == "['agent.py']\n0\n"


@needs_landlock()
def test_a_program_that_workers_lack_is_found_before_any_run(project, client):
    candidate = heldout.Candidate.from_command("a", "no-such-program")
    refusal(
        "RUNTIME_FACTORY_FAILED",
        heldout.run_evaluation,
        candidate,
        tasks_of(ONE_TASK),
        cluster=client,
        out="out",
    )
    assert not Path("out").exists()


def test_the_command_line_starts_a_local_cluster_and_sends_the_users_modules(project, temp_root):
    write(
        project,
        {
            "suite.json": fixture_of(echoes(4)),
            "bot/agent.py": "import helper\ndef answer(prompt): return helper.same(prompt)",
            "bot/helper.py": "def same(text):\n    print('CANARY')\n    return text",
        },
    )
    done = cli(
        "run", "suite.json", "--candidate", "bot/agent.py:answer", "--cluster", "local", "--concurrency", "2"
    )
    assert "passed 4 of 4" in done.stdout and "4/4 runs" in done.stderr and "CANARY" not in done.console
    assert not list(temp_root.iterdir())


def standalone(stack, scheme, env):
    """A scheduler and a worker started as an operator would."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"{scheme}://127.0.0.1:{probe.getsockname()[1]}"
    quiet = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    for role in (["scheduler", "--host", address], ["worker", address, "--no-nanny", "--host", "127.0.0.1"]):
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *role, *quiet], env=env, stderr=subprocess.DEVNULL, cwd="/"
        )
        stack.enter_context(process)
        stack.callback(process.kill)
    return address


def test_a_plain_address_needs_the_flag(project):
    with ExitStack() as stack:
        plain = stack.enter_context(
            Client(standalone(stack, "tcp", os.environ), set_as_default=False, timeout=60)
        )
        arguments = heldout.Candidate.from_function("a", graded), tasks_of(echoes(1))
        assert "TLS" in refusal("INVALID_OPTIONS", heldout.run_evaluation, *arguments, cluster=plain).message
        assert verdicts(heldout.run_evaluation(*arguments, cluster=plain, insecure_cluster=True)) == ["pass"]


@needs_landlock()
def test_agents_cannot_read_the_credentials_of_a_tls_cluster_even_in_a_granted_folder(project):
    made = Security.temporary()
    keys = write(
        project.parent / "keys", {"cert": made.tls_client_cert, "private": made.tls_client_key, "public": "x"}
    )
    prefix = "DASK_DISTRIBUTED__COMM__TLS__"
    env = {**os.environ, f"{prefix}CA_FILE": f"{keys}/cert"}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        env |= {f"{prefix}{role}__CERT": f"{keys}/cert", f"{prefix}{role}__KEY": f"{keys}/private"}
    write(project, {"suite.json": fixture_of({f"{keys}/public": "x", f"{keys}/private": "denied"})})
    with ExitStack() as stack:
        options = ["--cluster", standalone(stack, "tls", env), "--allow-read", keys, "--out", "out"]
        cli("run", "suite.json", *options, "--", "sh", "-c", 'cat "$(cat)" || echo denied', env=env)
    assert verdicts(heldout.read_results("out")) == ["pass", "pass"]


def test_a_cluster_of_the_users_own_serves_no_page_while_agents_run():
    def listening(ports):
        with socket.socket() as first, socket.socket() as second:
            return [
                each.connect_ex(("127.0.0.1", port)) == 0
                for each, port in zip((first, second), ports, strict=True)
            ]

    with Client(n_workers=1, security=True, dashboard_address="127.0.0.1:0", set_as_default=False) as own:
        ports = [
            own.cluster.scheduler.http_server.port,
            *own.run(lambda dask_worker: dask_worker.http_server.port).values(),
        ]
        assert listening(ports) == [True, True]
        agent = heldout.Candidate.from_function("a", lambda _: str(listening(ports).count(True)))
        assert verdicts(heldout.run_evaluation(agent, tasks_of({"How many?": "0"}), cluster=own)) == ["pass"]
