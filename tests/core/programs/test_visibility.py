from functools import partial

import pytest

from heldout_core import ErrorCode
from heldout_core.lifecycle.settings import read_settings
from heldout_core.programs.visibility import (
    SandboxChoice,
    check_landlock,
    inherited_variables,
    is_environment,
    is_made_by_tools,
    is_private_folder,
    is_private_name,
    named_variables,
)
from tests.core.refusals import refusal_text

landlock_problem = partial(refusal_text, check_landlock)


def read_sandbox(value):
    return read_settings({"sandbox": value}).map(lambda settings: settings.sandbox)


def test_only_the_allowlist_is_inherited():
    kept = {"PATH": "p", "https_proxy": "h", "SSL_CERT_FILE": "c"}
    assert inherited_variables({**kept, "OPENAI_API_KEY": "k", "HOME": "/h", "PYTHONPATH": "x"}) == kept


def test_named_variables_are_passed_on_or_set():
    assert named_variables(["KEY", "A=b=c", "EMPTY="], {"KEY": "k", "EMPTY": "x"}).unwrap() == {
        "KEY": "k",
        "A": "b=c",
        "EMPTY": "",
    }


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("KEY", "env KEY is not set here; export it, or stop passing it"),
        ("sk-secret", "env entry 2 is not NAME or NAME=VALUE; give the name"),
        ("hf_secret", "env entry 2 is not set here; export it, or stop passing it"),
        ("HOME", "each run has its own HOME; seed a home folder with --home"),
        ("TMPDIR=/x", "each run has its own TMPDIR; seed a home folder with --home"),
    ],
)
def test_a_bad_entry_is_refused_without_echoing_what_may_be_a_key(entry, message):
    assert named_variables(["A=1", entry], {"HOME": "/h"}).failure().message == message


def test_the_sandbox_is_a_name_or_a_wrapper():
    assert read_sandbox("landlock").unwrap().is_landlock
    assert read_sandbox("none").unwrap() == SandboxChoice("none")
    assert read_sandbox(["env", "-u", "A"]).unwrap() == SandboxChoice("wrapper", ("env", "-u", "A"))
    error = read_sandbox("docker").failure()
    assert error.code is ErrorCode.INVALID_OPTIONS
    assert error.message == (
        "sandbox: must be 'landlock', 'container', 'none', or a wrapper command as a list; pick one"
    )


def test_a_kernel_that_cannot_confine_is_refused_with_the_choices():
    assert [landlock_problem(abi, True) is None for abi in (0, 2, 3)] == [False, False, True]
    assert [landlock_problem(abi, False) is None for abi in (3, 4)] == [False, True]
    for problem in (landlock_problem(0, True), landlock_problem(3, False)):
        assert "--sandbox none" in problem and "--wrapper" in problem


def test_what_is_private_beside_a_script():
    private = [".env", ".git", "heldout-work-a", "prod.env", "tls.key", "tasks.json.bak", "tasks.xlsx"]
    public = ["agent.py", "tasks.py", "tasks", "prompts.txt", "report.json"]
    assert [name for name in private + public if is_private_name(name, public, {"tasks"})] == private
    assert is_private_name("report.json", ["journal.jsonl"], ())
    assert is_private_folder(["task.toml", "x"]) and is_private_folder(["HEAD", "objects", "refs"])
    assert not is_private_folder(["objects", "x"])
    assert list(map(is_environment, (["pyvenv.cfg"], ["conda-meta"], ["lib"]))) == [True, True, False]


def test_only_what_tools_leave_in_a_project_is_no_part_of_its_code():
    own = ["prompt.txt", ".env", "cache", "answer_key.json"]
    left = [".git", "__pycache__", "node_modules", "heldout-work-1", "a.pyc", "heldout-results", "kb.db-shm"]
    assert list(filter(is_made_by_tools, [*own, *left])) == left
    assert is_private_name("secrets.yaml", (), ())
