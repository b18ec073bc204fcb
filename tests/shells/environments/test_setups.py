"""A setup runs once, and every workspace and check starts from a private copy of its result."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import heldout
from tests.shells.programs.agents import evidence_of, outbox
from tests.shells.support import HELDOUT, cli, needs_landlock, refusal, until, verdicts, write

pytestmark = needs_landlock()
MANY = "mkdir deps; for n in $(seq 150); do echo $n > deps/$n; done"  # enough for copies to be reused


@pytest.fixture(params=["REUSED_COPIES", "NAMESPACES", "NOTHING"], ids=["new", "no namespaces", "reused"])
def any_start(request, monkeypatch):
    monkeypatch.setenv(f"HELDOUT_{request.param}", "off")


def task(project, name="a", setup=MANY, check="true", top="", more="", **files):
    box = outbox(project)
    toml = f"""{top}
        [setup]
        command = ["sh", "-c", '''printf x >> {box}/setups; {setup}''']
        allow_write = ["{box}"]
        {more}
        [check]
        command = ["sh", "-c", '''{check}''']
        proof = "exit-status"
        outputs = ["src/**"]
    """
    write(project / "suite" / name, {"prompt.md": name, "task.toml": toml, **files})
    return heldout.read_evaluation_tasks("suite")


def setups(project):
    return len((outbox(project) / "setups").read_text())


def agent(line):
    return heldout.Candidate.from_command("a", ["sh", "-c", line], evidence="lines")


def test_it_runs_once_and_nothing_that_a_run_writes_reaches_another(shell, project, any_start):
    spoil = "cat deps/1 deps/2 ~/cached; echo spoilt | tee deps/1 > ~/cached; rm deps/2"
    check = f'test "$({spoil})" = "$(seq 3)"'
    tasks = task(project, setup=f"{MANY}; echo 3 > ~/cached", check=check)
    for _ in range(2):
        assert (
            evidence_of(agent(spoil), tasks, shell.run, repetitions=4, concurrency=4) == [["1", "2", "3"]] * 4
        )
        assert verdicts(shell.run(agent(spoil), tasks)) == ["pass"]
    assert setups(project) == 1


def test_a_virtual_environments_scripts_work_in_each_copy(project, any_start):
    script = 'printf "#!$PWD/.venv/bin/python\\nimport os, sys; print(os.path.relpath(sys.prefix))" > .venv/bin/tool'
    setup = f"{MANY}; python3 -m venv --without-pip .venv; {script}; chmod +x .venv/bin/tool"
    tasks = task(project, setup=setup, check="test $(.venv/bin/tool) = .venv", top="expected = '.venv'")
    assert verdicts(heldout.run_evaluation(agent(".venv/bin/tool"), tasks, repetitions=2)) == ["pass"] * 2


def test_changes_and_deletions_reach_the_check_and_are_graded_again(project, any_start):
    starter = {f"starter/src/{name}": "old" for name in ("kept", "changed", "gone", "replaced/inner")}
    check = 'test "$(grep -r . src | sort | xargs)" = "src/changed:new src/kept:old src/replaced/other:new"'
    work = "echo new > src/changed; rm -r src/gone src/replaced; mkdir src/replaced; echo new > src/replaced/other"
    tasks = task(project, check=check, **starter)
    assert verdicts(heldout.run_evaluation(agent(work), tasks, out="out")) == ["pass"]
    assert "src/gone" in cli("show", "out", "a", "--reveal").stdout
    tasks = task(project, check=f"{check} && true", **starter)
    assert verdicts(heldout.regrade("out", tasks, out="again").report) == ["pass"]


def test_a_check_can_rename_a_folder_that_its_setup_made(project, any_start):
    tasks = task(project, check="""python3 -c "import os; os.rename('deps', 'moved')" """)
    assert verdicts(heldout.run_evaluation(agent("true"), tasks)) == ["pass"]


def test_tasks_with_the_same_inputs_share_a_setup_that_sees_nothing_else(project, any_start):
    for name, needs in zip("abc", "112", strict=True):
        files = {"starter/needs": needs, "starter/own": name}
        tasks = task(project, name, f"ls > seen; {MANY}", more="inputs = ['needs']", **files)
    seen = evidence_of(agent("cat seen needs own"), tasks)
    assert seen == [["needs", "seen", own] for own in ("1a", "1b", "2c")] and setups(project) == 2


def test_a_changed_starter_file_or_variable_runs_it_again(project, monkeypatch):
    for starter, value in ("11", "11", "21", "22"):
        monkeypatch.setenv("CHOICE", value)
        heldout.run_evaluation(
            agent("true"), task(project, more="env = ['CHOICE']", **{"starter/a": starter})
        )
    assert setups(project) == 3


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.parametrize("more", ["", "inputs = ['needs']"])
def test_a_workspace_can_be_a_clean_repository_with_one_commit(project, any_start, more):
    tasks = task(project, top="git = true", more=more, **{"starter/needs": "1", "starter/src/a": "1"})
    line = "git status --short; git rev-list --count HEAD; git ls-files; echo 2 > src/a; git commit -qam x && echo done"
    assert evidence_of(agent(line), tasks, repetitions=2) == [["1", "needs", "src/a", "done"]] * 2


def test_a_suite_gives_defaults_that_a_task_can_change_or_turn_off(project):
    shared = (
        "[defaults]\nexpected = 'ready'\n[defaults.setup]\ncommand = ['sh', '-c', 'echo ready > state']\n"
    )
    own = {"a": "", "b": "setup.command = ['sh', '-c', 'echo other > state']", "c": "setup = false"}
    write("suite", {"suite.toml": shared})
    for name, toml in own.items():
        write(f"suite/{name}", {"prompt.md": name, "task.toml": toml})
    seen = evidence_of(agent("cat state || echo none"), heldout.read_evaluation_tasks("suite"))
    assert seen == [["ready"], ["other"], ["none"]]


def test_a_killed_setup_leaves_nothing_that_counts_and_two_evaluations_share_the_next(project):
    box = outbox(project)
    task(
        project,
        setup=f"echo half > state; until test -e {box}/go; do sleep 0.01; done; echo whole > state",
        top="expected = 'whole'",
    )
    command = [*HELDOUT, "run", "suite", "--min-pass-rate", "1", "--", "cat", "state"]
    with subprocess.Popen(command, start_new_session=True) as killed:
        until((box / "setups").exists)
        os.killpg(killed.pid, signal.SIGKILL)
    both = [subprocess.Popen(command) for _ in range(2)]
    until(lambda: setups(project) == 2)
    (box / "go").touch()
    assert [each.wait() for each in both] == [0, 0] and setups(project) == 2


def test_the_cache_drops_what_was_longest_unused_and_can_be_cleared(project, monkeypatch):
    monkeypatch.setenv("HELDOUT_CACHE_LIMIT", "2500kB")

    def run(name):
        task(project, name, f"yes {name} | head -c 1000000 > big")
        heldout.run_evaluation(agent("true"), heldout.read_evaluation_tasks("suite", select=name))
        return setups(project)

    assert list(map(run, "abacab")) == [1, 2, 2, 3, 3, 4]
    assert "holds 0 results" in cli("cache", "--clear").stdout
    assert run("b") == 5


def test_an_agent_cannot_read_the_cache(project, world):
    tasks, root = task(project), Path(os.environ["XDG_CACHE_HOME"])
    heldout.run_evaluation(agent("true"), tasks)
    (cached,) = root.glob("**/deps/7")
    nosy = heldout.Candidate.from_command(
        "a", ["sh", "-c", f"cat {cached} || echo denied"], allow_read=[root]
    )
    assert evidence_of(nosy, tasks) == [["denied"]]


def test_a_large_starter_file_that_changes_after_loading_is_refused(project):
    tasks = task(project, **{"starter/large": "x" * 5000})
    write("suite/a", {"starter/large": "y" * 5000})
    assert (
        "changed after the suite was read"
        in refusal("INVALID_FIXTURE", heldout.run_evaluation, agent("true"), tasks).message
    )


def test_check_shows_what_a_failed_setup_printed(project):
    task(project, setup="echo no such package >&2; exit 1")
    printed = cli("check", "suite", status=3).stderr
    assert "| no such package" in printed and "What was printed" not in printed
