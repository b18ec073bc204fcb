"""Killing the harness at seeded random moments loses and duplicates no recorded run, and no kept attempt."""

import json
import subprocess
import sys

from tests.shells.support import REPOSITORY

# Forks the harness from a process that has already imported it, so that the kills land in its real work.
KILLER = """
import json, os, random, signal, time
from pathlib import Path
import heldout
from heldout.storage.attempts import KeptRuns
from heldout.storage.store import find_store
from tests.shells.support import ASYNCIO, SYNC, echoes, tasks_of

tasks = tasks_of(echoes(16))

def answer(prompt):
    time.sleep(0.001)
    return {"3": "wrong", "7": heldout.Failed("QUOTA")}.get(prompt[-1], prompt)

def evaluate(shell, out, **options):
    candidate = heldout.Candidate.from_function("a", answer)
    return shell.run(candidate, tasks, repetitions=4, concurrency=4, clock=lambda: 0, out=out, resume=True, **options)

def kept(out):
    manifest = Path(out, "manifest.json")
    return KeptRuns(find_store(), manifest.exists() and json.loads(manifest.read_text())["attemptsId"]).attempts()

def whole_lines(out):
    journal = Path(out, "journal.jsonl")
    return journal.read_text().split("\\n")[1:-1] if journal.exists() else []

evaluate(ASYNCIO, "warm")
began = time.monotonic()
unbroken = evaluate(SYNC, "unbroken")
span = time.monotonic() - began
chance, kills, partial, folders = random.Random(5), 0, 0, 0
while kills < 100:
    out, before = f"out{(folders := folders + 1)}", []
    while not Path(out, "report.json").exists():
        shell, moment = chance.choice([SYNC, ASYNCIO]), chance.random() * span
        told, tell = os.pipe()
        if (child := os.fork()) == 0:
            evaluate(shell, out, on_run=lambda run: os.write(tell, f"{run.run_id} ".encode()))
            os._exit(0)
        os.close(tell)
        time.sleep(moment)
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -9)
        with open(told) as announced:
            seen = announced.read().split()
        lines = whole_lines(out)
        ids = [json.loads(line)["runId"] for line in lines]
        assert lines[: len(before)] == before and len(set(ids)) == len(ids)
        assert set(seen) <= set(ids[len(before) :])
        assert {json.loads(line)["runId"] for line in lines if '"error"' not in line} <= kept(out).keys()
        kills, partial, before = kills + (status == -9), partial + (0 < len(lines) < 64), lines
        span *= 1.05 if status and not seen else 1 if status else 0.9
    assert heldout.read_results(out) == unbroken and heldout.read_results(out).suite_digest
    log = find_store().root / json.loads(Path(out, "manifest.json").read_text())["attemptsId"] / "attempts.jsonl"
    assert len(kept(out)) == log.read_text().count("keptOutputs") == 60  # each answer was paid for once
evaluate(SYNC, "unbroken")
print(json.dumps([kills, partial]))
"""


def test_a_hundred_kills(project, temp_root, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY))
    done = subprocess.run([sys.executable, "-c", KILLER], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    kills, partial = json.loads(done.stdout)
    assert kills >= 100 and partial >= 10
    assert not list(temp_root.iterdir())
