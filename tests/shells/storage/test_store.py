"""A store that is too small, read-only, or on NFS."""

import errno
import fcntl
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import heldout
from heldout.results.folder import StoredResults
from heldout.storage.attempts import KeptRuns
from heldout.storage.cache import Cache
from heldout.storage.store import find_store
from tests.shells.support import cli, echoes, refusal, tasks_of, verdicts, write

pytestmark = pytest.mark.usefixtures("project")
WORDY = heldout.Candidate.from_function("a", lambda _: "x" * 10_000)


def is_kept(results):
    return bool(KeptRuns(find_store(), StoredResults.of(Path(results)).manifest.attempts_id).attempts())


@pytest.fixture
def small(monkeypatch):
    """A store that is nearly full, with the evaluations a and b."""
    monkeypatch.setenv("HELDOUT_STORE_LIMIT", "35kB")
    for out in "ab":
        heldout.run_evaluation(WORDY, tasks_of(echoes(1)), out=out)


def test_an_evaluation_over_the_limit_is_told_of_at_once_and_drops_no_other(small):
    write(".", {"agent.py": "answer = lambda _: 'x' * 10_000", "tasks.csv": "prompt,answer\np,a"})
    for out in ("large", "larger"):
        command = ["run", "tasks.csv", "--candidate", "agent.py:answer", "--repetitions", "9", "--out", out]
        said = cli(*command).stderr
        assert said.index("HELDOUT_STORE_LIMIT") < said.index("5/9 runs")
    assert list(map(is_kept, ["a", "b", "large", "larger"])) == [True, True, False, True]
    heldout.run_evaluation(WORDY, tasks_of(echoes(1)), out="c")
    assert list(map(is_kept, ["a", "b", "larger", "c"])) == [True, True, False, True]


def test_the_sides_of_a_duel_count_as_one_evaluation(small):
    other = heldout.Candidate.from_function("b", lambda _: "y" * 10_000)
    with pytest.warns(heldout.StoreWarning, match="HELDOUT_STORE_LIMIT"):
        heldout.run_duel(WORDY, other, tasks_of(echoes(3)), repetitions=1, out="duel")
    assert all(map(is_kept, ["a", "b", "duel/baseline", "duel/candidate"]))


def test_nothing_is_dropped_for_an_evaluation_that_is_under_way(small):
    def answer(prompt):
        if prompt == "p3":
            heldout.run_evaluation(heldout.Candidate.from_function("b", str), tasks_of(echoes(1)), out="tiny")
        return "x" * 10_000

    with pytest.warns(heldout.StoreWarning):
        heldout.run_evaluation(heldout.Candidate.from_function("a", answer), tasks_of(echoes(4)), out="large")
    assert all(map(is_kept, ["a", "b", "tiny"]))


READ_ONLY = """
import os, subprocess, warnings, heldout
from heldout.storage.store import find_store, remember_revealed

class Writer:
    def __init__(self, context):
        self.folder = context.workspace_path
    def run(self, request):
        (self.folder / "made").write_text("42")
        return heldout.Completed([])
    def dispose(self):
        pass

def judge(case):
    return heldout.Judgement("pass" if (case.workspace_path / "made").exists() else "fail")

def evaluate(name, store):
    tasks, options = heldout.tasks_from_rows([{"prompt": "p", "answer": "a"}]), {"judge": judge, "store": store}
    with warnings.catch_warnings(record=True, action="always") as told:
        made = heldout.run_evaluation(heldout.Candidate("a", Writer), tasks, out=name, **options)
        again = store == "kept" and heldout.regrade("first", tasks, out=name + "-again", **options).report
    print(name, made.runs[0].verdict, again and again.runs[0].verdict, {each.category.__name__ for each in told})

evaluate("first", "kept")  # which also imports all that is needed
os.mkdir("empty")
if os.geteuid() == 0:
    subprocess.run(["chown", "-R", "65534", "."], check=True)
    os.setuid(65534)
subprocess.run(["chmod", "-R", "a-w", "kept", "empty"], check=True)
evaluate("second", "kept")
evaluate("third", "empty")
remember_revealed(["seen"], "kept")
print(find_store().revealed(), os.access("kept", os.W_OK), os.listdir("empty"))
"""


def test_a_read_only_store_costs_no_run_and_can_be_graded_from_and_looked_at():
    with tempfile.TemporaryDirectory() as folder:
        own = dict.fromkeys(("XDG_STATE_HOME", "XDG_CACHE_HOME", "TMPDIR"), folder)
        done = subprocess.run(
            [sys.executable, "-c", READ_ONLY],
            cwd=folder,
            env=os.environ | own,
            capture_output=True,
            text=True,
        )
    assert done.stdout.splitlines() == [
        "first pass pass set()",
        "second pass pass {'StoreWarning'}",
        "third pass False {'StoreWarning'}",
        "{'seen'} False []",
    ], done.stderr


def test_a_folder_of_other_files_is_refused_as_a_store():
    write("mine", {"notes.txt": "x"})
    error = refusal("INVALID_OPTIONS", heldout.run_evaluation, WORDY, tasks_of(echoes(1)), store="mine")
    assert "holds other files" in error.message


@pytest.fixture
def nfs(monkeypatch):
    """As flock(2) says of NFS: a file must be open for reading to share its lock, and for writing to own it."""
    flock = fcntl.flock

    def nfs_flock(file, operation):
        descriptor = file if isinstance(file, int) else file.fileno()
        wrong = os.O_WRONLY if operation & fcntl.LOCK_SH else os.O_RDONLY
        if not os.path.isdir(descriptor) and fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == wrong:
            raise OSError(errno.EBADF, os.strerror(errno.EBADF))
        flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", nfs_flock)


@pytest.mark.filterwarnings("error")
def test_attempts_are_kept_and_dropped_with_the_locks_of_nfs(nfs, small):
    for out in "cd":
        heldout.run_evaluation(WORDY, tasks_of(echoes(1)), out=out)
    assert list(map(is_kept, "abcd")) == [False, True, True, True]
    assert verdicts(heldout.regrade("d", tasks_of(echoes(1)), out="again").report) == ["fail"]


def test_the_cache_is_used_with_the_locks_of_nfs(nfs, tmp_path):
    with closing(Cache(tmp_path / "cache")) as cache:
        cache.entry("key", lambda _: {"made": 1}, heldout.CancelSignal())
        assert cache.record("key") == {"made": 1}
