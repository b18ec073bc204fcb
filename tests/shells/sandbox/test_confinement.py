"""What a confined agent can reach. Each denial is shown beside the same attempt succeeding unconfined."""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import venv
from pathlib import Path

import pytest

import heldout
from heldout.sandbox.grants import cut_out
from tests.shells.programs.agents import ONE_TASK, evidence_of, outbox, script
from tests.shells.support import cli, fixture_of, needs_landlock, refusal, tasks_of, verdicts, write

pytestmark = needs_landlock()

TRYING = """
import os, socket, sys
for attempt in {attempts!r}:
    try:
        eval(attempt)
        print("ok")
    except OSError:
        print("denied")
"""


def outcomes(project, attempts, tasks=None, agent=None, **options):
    candidate = script(project, TRYING.format(attempts=attempts), evidence="lines", **(agent or {}))
    return dict(zip(attempts, evidence_of(candidate, tasks, **options)[0], strict=True))


def assert_confined(project, allowed, denied, tasks=None, agent=None):
    attempts = [*allowed, *denied]
    assert outcomes(project, attempts, tasks, agent) == dict.fromkeys(allowed, "ok") | dict.fromkeys(
        denied, "denied"
    )
    assert set(outcomes(project, attempts, tasks, agent, sandbox="none").values()) == {"ok"}


def reads(*paths):
    return [f"open({str(path)!r}, 'rb').read(1)" for path in paths]


def git(*arguments):
    if not shutil.which("git"):
        pytest.skip("needs git")
    subprocess.run(
        ["git", "-c", "user.name=a", "-c", "user.email=a@a.invalid", *arguments],
        check=True,
        capture_output=True,
    )


def test_it_reads_its_source_but_nothing_else_that_lies_beside_it(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path / "home", {".ssh/id": "x", "notes": "x"})))
    source = ["helper.py", "lib/prompts/system.txt", "config.json"]
    private = [
        ".env",
        "lib/.env.local",
        "suite.json.bak",
        "old/task/hidden/test.py",
        "last/report.json",
        "log/run-1.txt",
    ]
    marks = ["old/task/task.toml", "last/journal.jsonl", "log/.heldout-transcripts"]
    write(project, dict.fromkeys([*source, *private, *marks], "x"))
    write(project, {"suite.json": fixture_of(ONE_TASK), "lib/other.json": fixture_of(ONE_TASK)})
    os.link("suite.json", "lib/hard.txt")
    os.symlink("../suite.json", "lib/soft.txt")
    git("init")
    private += [
        "suite.json",
        "lib/other.json",
        "lib/hard.txt",
        "lib/soft.txt",
        ".git/HEAD",
        "../home/.ssh/id",
        "../home/notes",
    ]
    assert_confined(
        project,
        reads("/etc/passwd", *(project / name for name in source)),
        reads(*(project / name for name in private)),
        heldout.read_evaluation_tasks("suite.json"),
    )


def test_a_script_in_the_home_folder_reads_only_source_there(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    write(project, dict.fromkeys(["helper.py", "package/__init__.py", "taxes.txt", "Documents/a.py"], "x"))
    allowed, denied = ["helper.py", "package/__init__.py"], ["taxes.txt", "Documents/a.py"]
    assert_confined(
        project, reads(*(project / name for name in allowed)), reads(*(project / name for name in denied))
    )


def test_a_granted_folder_does_not_open_the_suite_or_the_history_of_a_linked_work_tree(project, tmp_path):
    write(tmp_path, {"main/tasks.csv": "prompt,answer\nquestion,42\n", "main/data.txt": "x"})
    git("-C", tmp_path / "main", "init", "--separate-git-dir", tmp_path / "history")
    git("-C", tmp_path / "main", "add", ".")
    git("-C", tmp_path / "main", "commit", "-m", "x")
    git("-C", tmp_path / "main", "worktree", "add", tmp_path / "linked")
    shutil.rmtree(tmp_path / "main")
    assert_confined(
        project,
        reads(tmp_path / "linked/data.txt"),
        reads(tmp_path / "linked/tasks.csv", tmp_path / "history/HEAD"),
        heldout.read_evaluation_tasks(tmp_path / "linked/tasks.csv"),
        {"allow_read": [tmp_path]},
    )


@pytest.mark.parametrize("history", [".git", ".hg", ".jj", ".svn"])
def test_the_history_above_a_suite_cannot_be_granted(project, history):
    write(project, {"suite.json": fixture_of(ONE_TASK), f"{history}/copy": "x"})
    candidate = heldout.Candidate.from_command("a", "cat", allow_read=[history])
    tasks = heldout.read_evaluation_tasks("suite.json")
    assert "its history" in refusal("INVALID_OPTIONS", heldout.run_evaluation, candidate, tasks).message


def test_the_working_folder_can_itself_be_the_suite(project):
    write(project, {"sum/prompt.md": "q", "sum/task.toml": 'expected = "42"', "helper.py": "x"})
    tasks = heldout.read_evaluation_tasks(".")
    assert_confined(project, reads(project / "helper.py"), reads(project / "sum/task.toml"), tasks)


def test_a_task_that_was_not_selected_is_hidden_wherever_it_is_linked_from(project, tmp_path):
    write(
        tmp_path,
        {
            f"{name}/{file}": text
            for name in ("project/suite/a", "shared/b")
            for file, text in (("prompt.md", name), ("task.toml", 'expected = "1"'))
        },
    )
    os.symlink(tmp_path / "shared/b", "suite/b")
    tasks = heldout.read_evaluation_tasks("suite", select="a")
    assert_confined(
        project, [], reads(tmp_path / "shared/b/task.toml"), tasks, {"allow_read": [tmp_path / "shared"]}
    )


def test_linked_hidden_files_are_hidden_even_when_their_task_was_not_selected(project):
    toml = "[check]\ncommand = 'true'\nproof = 'exit-status'\noutputs = ['x']"
    for name in "ab":
        write(project, {f"{name}/prompt.md": name, f"{name}/task.toml": toml, f"_{name}/test": "x"})
        os.symlink(f"../_{name}", f"{name}/hidden")
    tasks = heldout.read_evaluation_tasks(".", select="a")
    assert_confined(project, [], reads(project / "_a/test", project / "_b/test"), tasks)


def test_the_judges_code_and_the_results_are_hidden(project):
    attempts = reads(project / "judge.py", project / "out/manifest.json", project / "out/journal.jsonl")
    judge = "import heldout\njudge = lambda case: heldout.Judgement('fail' if 'ok' in case.public_evidence else 'pass')"
    write(
        project,
        {"agent.py": TRYING.format(attempts=attempts), "judge.py": judge, "suite.json": fixture_of(ONE_TASK)},
    )
    for sandbox, verdict in (("landlock", "pass"), ("none", "fail")):
        options = ["--judge", "judge.py:judge", "--evidence", "lines", "--sandbox", sandbox, "--out", "out"]
        cli("run", "suite.json", *options, "--", "python3", "agent.py")
        assert verdicts(heldout.read_results("out")) == [verdict]
        assert json.loads(Path("out/manifest.json").read_text())["settings"]["sandbox"] == sandbox
        shutil.rmtree("out")


def test_it_writes_only_in_its_own_folders_and_where_it_is_allowed(project, temp_root):
    box = outbox(project)
    write(project, {"kept.txt": "x"})
    own = ["'x'", "os.environ['HOME'] + '/x'", "os.environ['TMPDIR'] + '/x'", "'/dev/null'", repr(f"{box}/x")]
    others = ["'../x'", repr(f"{project}/x"), repr(f"{temp_root}/x")]
    denied = [
        *(f"open({path}, 'w')" for path in others),
        f"os.truncate('{project}/kept.txt', 0)",
        f"os.link('{project}/kept.txt', 'l')",
    ]
    assert_confined(project, [f"open({path}, 'w')" for path in own], denied, agent={"allow_write": [box]})


def test_it_cannot_read_another_run(project):
    both, paths = threading.Barrier(2), {}

    class Workspace:
        def __init__(self, context):
            self.path = paths[context.run_id] = write(project.parent / "runs" / context.run_id, {"work": "x"})
            both.wait(60)

        def cleanup(self):
            pass

    source = TRYING.format(attempts=["open('../run-000001/work')", "open('../run-000002/work')"])
    seen = evidence_of(
        script(project, source, evidence="lines"), repetitions=2, concurrency=2, workspace_factory=Workspace
    )
    assert seen == [["ok", "denied"], ["denied", "ok"]]


def test_it_cannot_look_into_the_harness_or_its_supervisor(project):
    for pid in (str(os.getpid()), "{os.getppid()}"):
        attempts = [f"open(f'/proc/{pid}/{name}', 'rb').read(1)" for name in ("environ", "maps")]
        assert_confined(
            project, ["open('/proc/self/environ').read()"], [*attempts, f"os.readlink(f'/proc/{pid}/fd/1')"]
        )
        assert outcomes(project, [attempt := f"open(f'/proc/{pid}/mem', 'rb')"]) == {attempt: "denied"}


@needs_landlock(6)
def test_it_cannot_signal_the_harness_or_reach_an_abstract_socket(project):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name := f"\0heldout-test-{os.getpid()}")
        server.listen()
        denied = [
            f"os.kill({os.getpid()}, 0)",
            "os.kill(os.getppid(), 0)",
            f"socket.socket(socket.AF_UNIX).connect({name!r})",
        ]
        assert_confined(project, ["os.kill(os.getpid(), 0)"], denied)


@needs_landlock(9)
def test_it_cannot_connect_to_a_unix_socket_of_the_host_even_beside_its_script(project):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("s")
        server.listen()
        connect = f"(os.chdir('{project}'), socket.socket(socket.AF_UNIX).connect('s'))"
        own = "(s := socket.socket(socket.AF_UNIX), s.bind('o'), s.listen(), socket.socket(s.family).connect('o'))"
        assert_confined(project, [own], [connect])


def test_it_has_the_network_unless_told_otherwise(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        attempt = f"socket.create_connection({server.getsockname()})"
        assert outcomes(project, [attempt]) == {attempt: "ok"}
        assert outcomes(project, [attempt], agent={"network": False}) == {attempt: "denied"}


def test_a_virtual_environment_under_the_home_folder_just_works(project, tmp_path, monkeypatch):
    home = write(tmp_path / "home", {"code/editable.py": "ANSWER = 40", "secret": "x"})
    venv.create(home / ".venvs/a", symlinks=True)
    write(
        next(home.glob(".venvs/a/lib/*/site-packages")),
        {"installed.py": "ANSWER = 2", "e.pth": f"{home}/code"},
    )
    monkeypatch.setenv("HOME", str(home))
    write(project, {"agent.py": "import editable, installed; print(editable.ANSWER + installed.ANSWER)"})
    assert evidence_of(heldout.Candidate.from_command("a", [f"{home}/.venvs/a/bin/python", "agent.py"])) == [
        ["42"]
    ]


def test_an_environment_beside_the_script_keeps_its_certificates(project):
    write(
        project,
        dict.fromkeys(["venv/pyvenv.cfg", "venv/ca.pem", "env/conda-meta/x", "env/ca.pem", "my.pem"], "x"),
    )
    assert_confined(
        project, reads(project / "venv/ca.pem", project / "env/ca.pem"), reads(project / "my.pem")
    )


def test_a_package_installed_as_nvm_does_it_just_works(project, tmp_path, monkeypatch):
    files = {
        "bin/runner": '#!/bin/sh\nexec /bin/sh "$(readlink -f "$1")"\n',
        "lib/node_modules/tool/cli.js": '#!/usr/bin/env runner\ncat "$(dirname "$0")/../dependency/answer"\n',
        "lib/node_modules/dependency/answer": "42",
    }
    prefix = write(tmp_path / "home/.nvm/versions/node/v22", files)
    for name in list(files)[:2]:
        (prefix / name).chmod(0o755)
    (prefix / "bin/tool").symlink_to("../lib/node_modules/tool/cli.js")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    assert evidence_of(heldout.Candidate.from_command("a", "tool")) == [["42"]]


@pytest.mark.skipif(not shutil.which("pyenv"), reason="needs pyenv")
def test_a_pyenv_shim_just_works_as_the_agent_and_as_its_tool(project, monkeypatch):
    root = subprocess.run(["pyenv", "root"], capture_output=True, text=True, check=True).stdout.strip()
    monkeypatch.setenv("PATH", f"{root}/shims:{root}/bin:/usr/bin:/bin")
    for command in (["python3", "-c", "print(42)"], ["sh", "-c", "python3 -c 'print(42)'"]):
        assert evidence_of(heldout.Candidate.from_command("a", command)) == [["42"]]


def test_without_landlock_nothing_runs_until_the_user_chooses(project, monkeypatch):
    monkeypatch.setattr("heldout.sandbox.landlock.abi_version", lambda: 0)
    candidate, tasks = heldout.Candidate.from_command("a", "printenv WRAPPED"), tasks_of(ONE_TASK)
    message = refusal("INVALID_OPTIONS", heldout.run_evaluation, candidate, tasks).message
    assert "--sandbox none" in message and "--wrapper" in message
    wrapper = [
        sys.executable,
        "-c",
        "import os, sys; os.environ['WRAPPED'] = str(os.path.samefile('.', sys.argv[1]))\n"
        "os.execvp(sys.argv[2], sys.argv[2:])",
        "{workspace}",
    ]
    assert evidence_of(candidate, sandbox=wrapper, out="out") == [["True"]]
    assert json.loads(Path("out/manifest.json").read_text())["settings"]["sandbox"] == "wrapper"


def test_carving_grants_the_largest_trees_without_a_hole(tmp_path):
    write(tmp_path, dict.fromkeys(["a/x", "b/x", "b/hole/x", "b/c/x"], ""))
    assert cut_out([str(tmp_path)], {f"{tmp_path}/b/hole"}) == {
        f"{tmp_path}/{name}" for name in ("a", "b/x", "b/c")
    }
