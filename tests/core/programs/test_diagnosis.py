"""Whose fault a failed check is, from what the runners of several languages print."""

import pytest

from heldout_core import Task
from heldout_core.programs.checks import CheckRun
from heldout_core.programs.diagnosis import Needs, blames_the_disk, denied_needs, foreign_lacks, likely_needs
from heldout_core.programs.tested import Ended
from heldout_core.programs.tested import Tested as Result
from heldout_core.suites.task import Check, FileKind, Proof, TaskFile

NO_NUMPY = "ModuleNotFoundError: No module named 'numpy.linalg'"


def check(*command, outputs=("answer.txt",)):
    return Check(command=command or ("pytest",), outputs=outputs, proof=Proof.JUNIT)


def task(prompt="Solve it.", hidden=b"", **parts):
    return Task(id="t", prompt=prompt, **{"hidden_files": (TaskFile("test_it.py", hidden),), **parts})


def printed(text, status=1, **parts):
    return CheckRun(exit_status=status, stderr=text.encode(), **parts)


def lacks(run, outputs=("answer.txt",), **parts):
    return list(map(str, foreign_lacks(task(**parts), check(outputs=outputs), run)))


@pytest.mark.parametrize(
    ("own", "command", "needs"),
    [
        (task(), ["pytest"], Needs.NOTHING),
        (task(hidden=b"get('http://localhost:80')"), ["pytest"], Needs.LOOPBACK),
        (task(hidden=b"import pty\nopen('/tmp/a')"), ["pytest"], Needs.TERMINALS | Needs.TMP),
        (task(hidden=b"open(f'{home}/tmp/a')"), ["pytest"], Needs.NOTHING),
        (task("Write to /tmp"), ["pytest"], Needs.TMP),
        (task(), ["ls", "/tmp", "now"], Needs.TMP),
        (task(solution_files=(TaskFile("a.js", b"server.listen(80)"),)), ["jest"], Needs.LOOPBACK),
        (task(hidden=b"localhost".ljust(262_144)), ["pytest"], Needs.NOTHING),
        (task(), ["sh", "-c", "test 42"], Needs.SECRET_COMMAND),
        (task(), ["node", "-e", "42"], Needs.SECRET_COMMAND),
        (task(hidden_files=()), ["grep", "42", "localhost"], Needs.SECRET_COMMAND | Needs.LOOPBACK),
    ],
)
def test_a_tasks_own_words_say_what_its_check_will_need(own, command, needs):
    assert likely_needs(own, check(*command)) == needs


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("self.socket.bind(address)\nPermissionError: [Errno 13] Permission denied", Needs.LOOPBACK),
        ("EACCES: permission denied, mkdir '/tmp/jest'", Needs.TMP),
        (
            "sh: cannot create /tmp/a: Permission denied\nOSError: out of pty devices",
            Needs.TMP | Needs.TERMINALS,
        ),
        ("Permission denied: 'data/tmp'", Needs.NOTHING),
        ("socket closed; cannot write /tmp/a", Needs.NOTHING),
    ],
)
def test_a_denial_is_found_in_any_stream_and_in_the_report(text, needs):
    runs = (
        printed(text),
        CheckRun(exit_status=1, stdout=text.encode()),
        printed("", tests=[Result("", "a", Ended.FAILED, text)]),
        printed("", tests=[Result("", "a", Ended.FAILED, "", text)]),
    )
    assert list(map(denied_needs, runs)) == [needs] * 4


def test_a_full_disk_is_recognised():
    assert blames_the_disk(printed("write: no space left on device"))
    assert not blames_the_disk(printed("assert 1 == 2"))


@pytest.mark.parametrize(
    ("text", "status", "lack"),
    [
        (NO_NUMPY, 1, "the module 'numpy.linalg'"),
        ("/usr/bin/python3: No module named pytest.", 1, "the module 'pytest'"),
        ("Error: Cannot find module '@babel/core'", 1, "the package '@babel/core'"),
        ("no required module provides package example.com/x; to add it", 1, "the package 'example.com/x'"),
        ("ERROR: file or directory not found: tests/gone.py", 4, "the file 'tests/gone.py'"),
        ("fixture 'mocker' not found", 1, "the fixture 'mocker'"),
        ("pytest: error: unrecognized arguments: --cov", 4, "the option '--cov'"),
        ('npm error Missing script: "test"', 1, "the script 'test'"),
        ("sh: 1: jest: not found", 127, "the program 'jest'"),
        ("run.sh: line 2: cargo: command not found\ndone", 0, "the program 'cargo'"),
    ],
)
def test_what_the_agent_was_not_asked_for_is_named_once(text, status, lack):
    assert lacks(printed(f"{text}\n{text}", status)) == [f"{lack} is missing"]


def test_a_shell_command_that_does_not_parse_is_no_fault_of_the_agent():
    run = printed('sh: 1: Syntax error: "(" unexpected', 2)
    assert lacks(run, outputs=("**",)) == ["its shell command has a syntax error"]


def test_only_what_explains_the_failure_is_read():
    failed, skipped = (
        Result("", "a", Ended.FAILED, "", "assert 1 == 2"),
        Result("", "b", Ended.SKIPPED, NO_NUMPY),
    )
    for run in (
        printed("cat: answer.log: No such file or directory", 1),
        printed("Cannot find module './answer'"),
        printed(NO_NUMPY + "\nmore" * 30),
        printed(f"{NO_NUMPY}\nsh: 1: jest: not found", 127, tests=[failed, skipped]),
    ):
        assert lacks(run) == []
    for run in (
        printed(NO_NUMPY + "\nmore" * 29 + "\n\n"),
        CheckRun(exit_status=1, stdout=NO_NUMPY.encode(), stderr=b"warning"),
        printed(NO_NUMPY, tests=[Result("", "a", Ended.FAILED)]),
        printed("", tests=[failed, Result("", "b", Ended.FAILED, "", NO_NUMPY)]),
    ):
        assert lacks(run) == ["the module 'numpy.linalg' is missing"]


@pytest.mark.parametrize(
    ("parts", "is_the_agents"),
    [
        ({"starter_files": (TaskFile("src/numpy/linalg.py"),)}, True),
        ({"solution_files": (TaskFile("numpy.test.py"),)}, True),
        ({"outputs": ("lib/deep/numpy.test.py",)}, True),
        ({"outputs": ("*.py",)}, False),
        ({"prompt": "Use numpy."}, False),
        *(
            ({"outputs": (pattern,), "prompt": "Use numpy."}, True)
            for pattern in ("*.py", "src/*.py", "*/__init__.py", "num*y", "requirements.txt")
        ),
        ({"outputs": ("*.py",), "prompt": "Use numpy-like or fake_numpy arrays."}, False),
        ({"outputs": ("*.py",), "later_turns": ("Now add numpy",)}, True),
        *(
            ({"outputs": ("*.py",), "starter_files": (TaskFile(name, b"\xff numpy"),)}, is_a_note)
            for name, is_a_note in (
                ("README.md", True),
                ("a.rst", True),
                ("notes.txt", True),
                ("requirements.txt", False),
                ("a.py", False),
            )
        ),
        ({"outputs": ("*.py",), "starter_files": (TaskFile("a.md", b"numpy", kind=FileKind.LINK),)}, False),
    ],
)
def test_a_module_is_the_agents_if_it_could_have_supplied_it_and_known_to(parts, is_the_agents):
    assert (not lacks(printed(NO_NUMPY), **parts)) == is_the_agents


def test_a_program_is_known_by_its_last_name_and_an_option_is_never_the_agents():
    assert lacks(printed("sh: 1: ./out/bin/run.v2.sh: not found", 127), outputs=("run.sh",)) == []
    run = printed("error: unrecognized arguments: --cov")
    assert lacks(run, outputs=("**",), prompt="Support --cov") == ["the option '--cov' is missing"]
