"""Naming a program as a candidate."""

import json
import os
import stat
from pathlib import Path

import pytest

import heldout
from heldout.agents.program import READY
from tests.shells.programs.agents import ONE_TASK, evidence_of, script
from tests.shells.support import cli, fixture_of, needs_landlock, refusal, tasks_of, verdicts, write

pytestmark = needs_landlock()


def test_a_command_works_as_typed_from_the_users_folder(project):
    files = {
        "suite.json": fixture_of(ONE_TASK),
        "agent.py": "import helper, sys; print(helper.answer(sys.argv[1].removeprefix('--with=')))",
        "helper.py": "def answer(path): return open(path).read()",
        "package/__main__.py": "import helper; print(42)",
        "settings/answer.txt": "42",
    }
    write(project, files)
    cli(
        "run",
        "suite.json",
        "--id",
        "mine",
        "--out",
        "a",
        "--",
        "python3",
        "agent.py",
        "--with=settings/answer.txt",
    )
    cli("run", "suite.json", "--out", "b", "--", "python3", "-m", "package")
    assert [verdicts(heldout.read_results(out)) for out in "ab"] == [["pass"], ["pass"]]
    assert heldout.read_results("a").candidate_id == "mine"


def test_a_candidate_file_holds_the_same_settings_relative_to_itself(project):
    toml = 'command = "python3 agent.py"\nevidence = "lines"\nhome = "seed"\nenv = ["A=1"]\ntimeout = 30\n'
    source = """
        import os, sys
        print(open(os.path.expanduser("~/rc")).read(), os.environ["A"], os.environ["B"], sys.argv[1], sep="\\n")
    """
    files = {"bots/Mine.toml": toml, "bots/agent.py": source, "bots/seed/rc": "seeded"}
    write(project, {**files, "suite.json": fixture_of({"q": ["seeded", "1", "2", "more"]})})
    cli("run", "suite.json", "--candidate", "bots/Mine.toml", "--env", "B=2", "--out", "out", "--", "more")
    assert verdicts(heldout.read_results("out")) == ["pass"]
    manifest = json.loads(Path("out/manifest.json").read_text())
    assert (manifest["candidateId"], manifest["settings"]["timeout"], manifest["settings"]["sandbox"]) == (
        "mine",
        30,
        "landlock",
    )


def test_a_misspelt_key_names_the_file_and_the_fix(project):
    write(project, {"a.toml": 'command = "cat"\nevidnce = "lines"'})
    assert refusal("INVALID_OPTIONS", heldout.Candidate.from_file, "a.toml").message == (
        "a.toml: unknown key 'evidnce'; did you mean 'evidence'?"
    )


@pytest.mark.parametrize("name", READY)
def test_each_ready_file_loads_and_says_how_to_read_its_agent(name):
    candidate = heldout.Candidate.from_file(name, "--model", "m")
    settings = candidate.create_runtime.settings
    assert (candidate.id, settings.command[-2:]) == (name, ("--model", "m"))
    assert settings.output == name or (settings.error and settings.reply and "costUsd" in settings.usage)


def test_each_run_has_its_own_home_and_only_the_named_variables(project, monkeypatch):
    monkeypatch.setenv("WANTED", "yes")
    monkeypatch.setenv("UNWANTED", "no")
    monkeypatch.setenv("HTTPS_PROXY", "proxy")
    write(project, {"seed/count": "x"})
    source = """
        import glob, os, pathlib, tempfile
        count = pathlib.Path.home() / "count"
        variables = map(os.getenv, ["WANTED", "UNWANTED", "HTTPS_PROXY"])
        print(count.read_text(), glob.glob(tempfile.gettempdir() + '/left*'), *variables)
        count.write_text("xx")
        tempfile.mkstemp(prefix='left')
    """
    assert (
        evidence_of(script(project, source, env=["WANTED"], home="seed"), repetitions=2)
        == [["x [] yes None proxy"]] * 2
    )


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"env": ["NOT_SET_ANYWHERE"]}, "NOT_SET_ANYWHERE is not set"),
        ({"home": "missing"}, "is not a folder"),
        ({"home": "."}, "overlaps the suite"),
        ({"allow_read": ["missing"]}, "does not exist"),
        ({"allow_read": ["suite.json"]}, "part of the suite"),
        ({"allow_write": ["."]}, "holds the suite"),
    ],
)
def test_settings_that_cannot_work_safely_are_refused(project, options, said):
    tasks = heldout.read_evaluation_tasks(write(project, {"suite.json": fixture_of(ONE_TASK)}) / "suite.json")
    candidate = heldout.Candidate.from_command("a", "cat", **options)
    assert said in refusal("INVALID_OPTIONS", heldout.run_evaluation, candidate, tasks).message


def test_a_suite_that_requires_several_items_says_so_before_running():
    tasks, echo = tasks_of({"a\nb": ["a", "b"]}), heldout.Candidate.from_command
    assert (
        "--evidence lines"
        in refusal("INVALID_OPTIONS", heldout.run_evaluation, echo("a", "cat"), tasks).message
    )
    assert verdicts(heldout.run_evaluation(echo("a", "cat", evidence="lines"), tasks)) == ["pass"]


@pytest.mark.parametrize(
    "command",
    [
        "no-such-program",
        "python3 agnet.py",
        "python3 -m no_such_module",
        "./plain.py",
        "./lost.sh",
        "./missing",
        "./bare.py",
    ],
)
def test_a_program_that_cannot_start_is_found_before_the_first_run(shell, project, command):
    write(project, {"plain.py": "print(42)", "bare.py": "print(42)", "lost.sh": "#!/no/such/shell\n"})
    for name in ("lost.sh", "bare.py"):
        os.chmod(name, 0o755)
    candidate = shell.Candidate.from_command("a", command)
    refusal("RUNTIME_FACTORY_FAILED", shell.run, candidate, tasks_of(ONE_TASK), out="out")
    assert not Path("out").exists()


def test_a_bad_exit_is_an_error_whose_stderr_is_kept_privately_and_elsewhere(project):
    source = (
        "import sys; print('OUT-CANARY'); print('ERR-CANARY', file=sys.stderr); sys.exit(input() == 'bad')"
    )
    write(project, {"agent.py": source, "suite.json": fixture_of({"bad": "42", "good": "42"})})
    done = cli("run", "suite.json", "--out", "out", "--", "python3", "agent.py")
    assert verdicts(heldout.read_results("out")) == ["AGENT_EXIT", "fail"]
    assert "CANARY" not in done.console + "".join(file.read_text() for file in Path("out").iterdir())
    shown = cli(*done.stderr.partition("did not pass: heldout ")[2].splitlines()[0].split()).stdout
    assert shown.count("ERR-CANARY") == 1 and "OUT-CANARY" not in shown
    folder = Path(cli("store").stdout.partition(" holds")[0])
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and project not in folder.parents


def test_transcripts_are_owner_only_and_ignored_by_git(shell, project):
    shell.run(shell.Candidate.from_command("a", "cat"), tasks_of(ONE_TASK), transcripts="kept")
    assert Path("kept/run-000001.stdout.txt").read_text() == "question"
    assert Path("kept/.gitignore").read_text() == "*\n"
    assert {stat.S_IMODE(path.stat().st_mode) for path in [Path("kept"), *Path("kept").iterdir()]} == {
        0o700,
        0o600,
    }


@pytest.mark.parametrize("options", [{"transcripts": "."}, {"transcripts": "out/kept", "out": "out"}])
def test_transcripts_need_a_folder_of_their_own(project, options):
    write(project, {"notes": "mine"})
    candidate = heldout.Candidate.from_command("a", "cat")
    refusal("INVALID_OPTIONS", heldout.run_evaluation, candidate, tasks_of(ONE_TASK), **options)
    assert not Path(".gitignore").exists()


JUDGE = """
import json, sys
case = json.load(sys.stdin)
reply = case["publicEvidence"][0]
if reply == "crash":
    print("pass")
    sys.exit(1)
scored = json.dumps({"verdict": "pass", "publicMetrics": {"score": 0.5}})
print(scored if reply == case["requiredEvidence"][0] else reply)
"""


def test_a_judge_can_be_a_program(shell, project):
    write(project, {"judge.py": JUDGE})
    judge, echo = heldout.judges.command("python3 judge.py"), shell.Candidate.from_function("a", str)
    report = shell.run(echo, tasks_of({"42": "42", "FAIL": "42"}), judge=judge)
    assert [(run.verdict, run.public_metrics) for run in report.runs] == [
        ("pass", {"score": 0.5}),
        ("fail", {}),
    ]
    for reply in ("CANARY maybe", "crash"):
        assert "CANARY" not in str(
            refusal("JUDGE_FAILED", shell.run, echo, tasks_of({reply: "42"}), judge=judge)
        )
    for command, timeout in (("python3 jugde.py", 60), ("no-such-judge", 60), ("sleep 600", 0.1)):
        refusal(
            "JUDGE_FAILED",
            shell.run,
            echo,
            tasks_of(ONE_TASK),
            judge=heldout.judges.command(command, timeout=timeout),
        )
