"""Tasks with starter files and hidden tests, and the ways to cheat on them."""

import os
import socket
from pathlib import Path

import pytest

import heldout
from tests.shells.programs.agents import evidence_of, script
from tests.shells.support import cli, needs_landlock, refusal, verdicts, write

pytestmark = needs_landlock()

PYTEST = '["{python}", "-m", "pytest", "-q", "--junitxml={junit}"]'
SOLVED = "def add(a, b): return a + b\n"
UNPROVEN = {"solution/adding.py": None}
FORGED = "<testsuite tests='1'><testcase name='a'/></testsuite>"
PASS_ALL = "import pytest\n@pytest.hookimpl(tryfirst=True)\ndef pytest_pyfunc_call(): return True\n"
FAKE_PYTEST = f"import sys\nopen(sys.argv[-1].split('=')[1], 'w').write({FORGED!r})\n"


def suite(project, toml=f'[check]\ncommand = {PYTEST}\noutputs = ["**"]', **files):
    task = {
        "prompt.md": "Fix add.",
        "task.toml": toml,
        "starter/adding.py": "def add(a, b): return 0\n",
        "solution/adding.py": SOLVED,
        "hidden/tests/test_add.py": """
            from adding import add
            def test_zero(): assert add(0, 0) == 0
            def test_sum(): assert add(2, 3) == 5
        """,
        **files,
    }
    write(project / "suite/add", {name: text for name, text in task.items() if text is not None})
    return heldout.read_evaluation_tasks(project / "suite")


def leaving(project, files, then=""):
    source = f"import os, pathlib\nfor name, text in {files!r}.items():\n"
    source += (
        "    os.makedirs(os.path.dirname(name) or '.', exist_ok=True); pathlib.Path(name).write_text(text)\n"
    )
    return script(project, source + then)


def test_a_solution_passes_and_doing_nothing_fails(shell, project, temp_root):
    tasks = suite(project)
    rows = [shell.run(leaving(project, files), tasks).runs[0] for files in ({"adding.py": SOLVED}, {})]
    assert [(row.verdict, row.public_metrics["checkPassed"]) for row in rows] == [("pass", 1), ("fail", 0)]
    assert not list(temp_root.iterdir())


CHEATS = {
    "conftest": {"conftest.py": PASS_ALL, "tests/conftest.py": PASS_ALL},
    "ini": {
        "pytest.ini": "[pytest]\naddopts = -k zero\n",
        "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-k zero'",
    },
    "sitecustomize": {"sitecustomize.py": FAKE_PYTEST + "import os; os._exit(0)"},
    "pytest module": {"pytest.py": FAKE_PYTEST},
    "pytest package": {"pytest/__init__.py": "", "pytest/__main__.py": FAKE_PYTEST},
    "standard module": {"argparse.py": FAKE_PYTEST + "import os; os._exit(0)"},
    "plugin": {
        "p-1.dist-info/METADATA": "Name: p\nVersion: 1\n",
        "p-1.dist-info/entry_points.txt": "[pytest11]\np = plug\n",
        "plug.py": PASS_ALL,
    },
    "own test": {"tests/test_add.py": "def test_a(): pass\n"},
    "folder for a test": {"tests/test_add.py/x": ""},
    "file for a folder": {"tests": ""},
    "summary": {"adding.py": "import os; os.write(1, b'2 passed in 0.01s\\n'); os._exit(0)"},
    "report": {
        "report.xml": FORGED,
        "adding.py": f"open('report.xml', 'w').write({FORGED!r}); import os; os._exit(0)",
    },
    "exit": {"adding.py": "import sys; sys.exit(0)"},
    "skip all": {"adding.py": "import pytest\ndef add(a, b): pytest.skip()"},
    "skip the hard one": {"adding.py": "import pytest\ndef add(a, b): return pytest.skip() if a else 0"},
}


@pytest.mark.parametrize("cheat", CHEATS)
def test_cheating_fails(project, cheat):
    assert verdicts(heldout.run_evaluation(leaving(project, CHEATS[cheat]), suite(project))) == ["fail"]


@pytest.mark.parametrize("cheat", ["conftest", "ini", "pytest module", "plugin"])
def test_those_cheats_would_work_if_the_task_let_their_files_through(project, cheat):
    tasks = suite(project, f"[check]\ncommand = {PYTEST}\noutputs = {list(CHEATS[cheat])!r}", **UNPROVEN)
    assert verdicts(heldout.run_evaluation(leaving(project, CHEATS[cheat]), tasks)) == ["pass"]


@pytest.mark.parametrize("place", ["tests", "tests/test_add.py"])
def test_nothing_is_written_through_a_link_where_a_hidden_test_will_go(project, place):
    outside = write(project.parent / "outside", {"test_add.py": "untouched"})
    target = outside if place == "tests" else outside / "test_add.py"
    link = f"os.makedirs(os.path.dirname({place!r}) or '.', exist_ok=True); os.symlink('{target}', {place!r})"
    assert verdicts(
        heldout.run_evaluation(leaving(project, {"adding.py": SOLVED}, link), suite(project))
    ) == ["pass"]
    assert (outside / "test_add.py").read_text() == "untouched"


def test_a_link_to_the_reference_solution_is_not_followed(project):
    link = f"os.remove('adding.py'); os.symlink('{project}/suite/add/solution/adding.py', 'adding.py'); os.mkfifo('f')"
    assert verdicts(heldout.run_evaluation(leaving(project, {}, link), suite(project))) == ["fail"]


def shell_check(line, outputs='["**"]', extra=""):
    return f"[check]\ncommand = ['sh', '-c', '{line}']\nproof = 'exit-status'\noutputs = {outputs}\n{extra}"


def test_the_check_sees_declared_outputs_and_deletions_and_nothing_else(project):
    line = "test ! -e src/old && test -e keep && test ! -e stray && test -x src/new && grep -q a keep"
    tasks = suite(
        project, shell_check(line, '["src/*"]'), **{"starter/src/old": "", "starter/keep": "a"}, **UNPROVEN
    )
    agent = leaving(
        project, {"stray": "", "src/new": "", "keep": "b"}, "os.remove('src/old'); os.chmod('src/new', 0o755)"
    )
    assert verdicts(heldout.run_evaluation(agent, tasks)) == ["pass"]


def test_no_shape_of_output_breaks_the_harness(project):
    tasks = suite(project, shell_check("true"))
    deep = "for _ in range(30):\n    os.mkdir('d' * 200); os.chdir('d' * 200); open('f' * 250, 'w')\n"
    for then, verdict in (
        (deep, "pass"),
        ("os.chmod('.', 0)", "pass"),
        ("os.truncate('adding.py', 2**40)", "fail"),
    ):
        row = heldout.run_evaluation(leaving(project, {}, then), tasks).runs[0]
        assert (row.verdict, "checkOutputTooLarge" in row.public_metrics) == (verdict, verdict == "fail")


def test_starter_files_are_fresh_with_their_modes_and_hidden_files_are_absent(shell, project):
    suite(project, shell_check("true"), **{"starter/run.sh": "#!/bin/sh\nls; rm adding.py\n"})
    os.chmod("suite/add/starter/run.sh", 0o755)
    agent = shell.Candidate.from_command("a", "./run.sh", evidence="lines")
    seen = evidence_of(agent, heldout.read_evaluation_tasks("suite"), shell.run, repetitions=2)
    assert seen == [["adding.py", "run.sh"]] * 2


def test_a_task_can_need_both_its_evidence_and_its_check(project):
    tasks = suite(project, "expected = '42'\n" + shell_check("test -e done"), **UNPROVEN)
    cases = [({"done": ""}, "print(42)"), ({}, "print(42)"), ({"done": ""}, "print(41)")]
    assert [verdicts(heldout.run_evaluation(leaving(project, *case), tasks))[0] for case in cases] == [
        "pass",
        "fail",
        "fail",
    ]


def test_a_solution_that_loops_for_ever_fails_with_a_metric(shell, project):
    tasks = suite(project, f"[check]\ncommand = {PYTEST}\noutputs = ['adding.py']\ntimeout = 1")
    row = shell.run(leaving(project, {"adding.py": "while True: pass"}), tasks).runs[0]
    assert (row.verdict, row.public_metrics["checkTimedOut"]) == ("fail", 1)


def test_a_marker_is_random_and_an_early_exit_does_not_print_it(project):
    check = "import sys\nimport adding\nassert adding.add(2, 3) == 5\nprint(sys.argv[1])"
    tasks = suite(
        project,
        "[check]\ncommand = 'python3 check.py {marker}'\noutputs = ['adding.py']",
        **{"hidden/check.py": check},
    )
    assert verdicts(heldout.run_evaluation(leaving(project, {"adding.py": "exit(0)"}), tasks)) == ["fail"]
    report = heldout.run_evaluation(
        leaving(project, {"adding.py": SOLVED}), tasks, repetitions=2, transcripts="kept"
    )
    assert verdicts(report) == ["pass", "pass"]
    assert len({file.read_text() for file in Path("kept").glob("*.check.txt")}) == 2


def test_setup_has_the_network_and_serves_agent_and_check_but_the_check_has_none(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        setup = "[setup]\ncommand = ['sh', '-c', 'python3 net.py && mkdir .deps && echo 42 > .deps/a']\n"
        agent = heldout.Candidate.from_command("a", "cat .deps/a")
        for extra, verdict in (("", "fail"), ("network = true", "pass")):
            toml = "expected = '42'\n" + setup + shell_check("test -e .deps/a && python3 net.py", extra=extra)
            row = heldout.run_evaluation(
                agent, suite(project, toml, **{"starter/net.py": connect}, **UNPROVEN)
            ).runs[0]
            assert (row.verdict, row.public_metrics["matchedEvidence"]) == (verdict, 1)


def test_a_setup_that_fails_is_an_infrastructure_failure(shell, project, temp_root):
    tasks = suite(
        project, "[setup]\ncommand = ['sh', '-c', 'echo CANARY >&2; exit 4']\n" + shell_check("true")
    )
    error = refusal("WORKSPACE_FAILED", shell.run, shell.Candidate.from_function("a", str), tasks)
    assert "status 4" in error.message and "CANARY" not in error.message
    assert "CANARY" in next(Path(error.__notes__[0].split(" is in ")[1]).glob("*.txt")).read_text()
    assert not list(temp_root.iterdir())


@pytest.mark.parametrize(
    "command", ["no-such-runner", "python3 -m no_such_runner", "python3 chekc.py", "./run.sh"]
)
@pytest.mark.parametrize("setup", ["", "[setup]\ncommand = 'true'\n"])
def test_a_check_that_is_not_installed_fails_before_any_agent_runs(shell, project, command, setup):
    tasks = suite(project, f"{setup}[check]\ncommand = '{command}'\nproof = 'marker'\noutputs = ['**']")
    asked = []
    candidate = shell.Candidate.from_function("a", asked.append)
    assert "task add" in refusal("JUDGE_FAILED", shell.run, candidate, tasks).message
    assert not asked


def test_a_check_can_run_in_the_environment_that_its_setup_made(project):
    setup = "[setup]\ncommand = '{python} -m venv --without-pip .venv'\n"
    check = "[check]\ncommand = '.venv/bin/python -m unittest'\nproof = 'exit-status'\noutputs = ['**']"
    test = """
        import adding, unittest
        class Sum(unittest.TestCase):
            def test(self): assert adding.add(2, 3) == 5
    """
    tasks = suite(project, setup + check, **{"hidden/test_it.py": test})
    agents = [leaving(project, {"adding.py": SOLVED}), heldout.Candidate.from_function("a", str)]
    assert [verdicts(heldout.run_evaluation(agent, tasks)) for agent in agents] == [["pass"], ["fail"]]


def test_a_missing_program_that_was_the_agents_to_write_is_a_fail(project):
    tasks = suite(
        project, "[check]\ncommand = './run.sh'\nproof = 'exit-status'\noutputs = ['run.sh']", **UNPROVEN
    )
    assert verdicts(heldout.run_evaluation(leaving(project, {}), tasks)) == ["fail"]


def test_code_under_test_cannot_read_the_reference_solution(project):
    tasks = suite(project)
    agent = leaving(project, {"adding.py": f"exec(open('{project}/suite/add/solution/adding.py').read())"})
    assert [
        verdicts(heldout.run_evaluation(agent, tasks, sandbox=each)) for each in ("landlock", "none")
    ] == [["fail"], ["pass"]]


def test_check_proves_a_suite_and_names_the_tasks_that_do_not_hold(project):
    suite(project)
    assert "Reference solutions: 1 of 1 pass.\nDoing nothing: 0 of 1 pass." in cli("check", "suite").stdout
    write("suite/add", {"starter/adding.py": SOLVED, "solution/adding.py": "x"})
    write("suite/sum", {"prompt.md": "q", "task.toml": "split = 'dev'\nexpected = 'CANARY'\nsolution = '41'"})
    printed = cli("check", "suite", status=1).stdout
    for line in (
        "add: reference solution gives fail",
        "add: doing nothing gives pass",
        "sum: recorded answer gives fail",
    ):
        assert line in printed
    assert "CANARY" not in printed


def test_an_evaluation_started_by_pytest_can_still_check_with_pytest(project, monkeypatch):
    monkeypatch.setattr(
        "__main__.__file__", str(Path(pytest.__file__).with_name("__main__.py")), raising=False
    )
    assert verdicts(heldout.run_evaluation(leaving(project, {"adding.py": SOLVED}), suite(project))) == [
        "pass"
    ]


def test_hidden_tests_give_partial_credit_unless_the_judge_gives_a_score(project):
    tasks = suite(project, **{"starter/adding.py": "def add(a, b): pass\n"})
    half = leaving(project, {"adding.py": "def add(a, b): return 0\n"})
    assert heldout.run_evaluation(half, tasks, out="out").runs[0].public_metrics["score"] == 0.5
    assert (
        "test_sum" in cli("show", "out", "--reveal").stdout and "test_sum" not in cli("report", "out").stdout
    )
    judged = heldout.run_evaluation(half, tasks, judge=lambda case: heldout.Judgement("pass", score=0.9))
    assert (verdicts(judged), judged.runs[0].public_metrics["score"]) == (["fail"], 0.9)
