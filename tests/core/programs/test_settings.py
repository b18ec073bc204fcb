from functools import partial

import pytest

from heldout_core import ErrorCode, Task
from heldout_core.programs.settings import check_agent_suits, read_command_settings
from heldout_core.suites.task import ExpectedEvidence
from tests.core.refusals import refusal_text

suite_problem = partial(refusal_text, check_agent_suits)


def settings(**options):
    return read_command_settings({"id": "a", "command": ["a"], **options})


@pytest.mark.parametrize(
    ("options", "delivery", "command"),
    [
        ({}, "stdin", ("a",)),
        ({"prompt": "argument"}, "argument", ("a", "{prompt}")),
        ({"prompt": "file"}, "file", ("a", "{prompt_file}")),
        ({"command": "a --ask={prompt} -v"}, "argument", ("a", "--ask={prompt}", "-v")),
        ({"command": "a @{prompt_file}", "prompt": "file"}, "file", ("a", "@{prompt_file}")),
    ],
)
def test_the_prompt_goes_where_its_placeholder_is(options, delivery, command):
    read = settings(**options).unwrap()
    assert (read.prompt, read.command) == (delivery, command)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"command": ["sh", "-c", "echo {prompt}"]},
            "command: has {prompt} inside other text, where it could run as code; make it an argument of its own",
        ),
        (
            {"command": "a {prompt}", "prompt": "stdin"},
            "command: holds {prompt}, but the prompt goes in another way; keep one",
        ),
        (
            {"output": "json", "extract": "x"},
            "output: is json, where the agent names its own evidence; drop extract and evidence",
        ),
        (
            {"output": "json", "evidence": "lines"},
            "output: is json, where the agent names its own evidence; drop extract and evidence",
        ),
        ({"extract": "*"}, "extract: is not a regular expression (nothing to repeat at position 0); fix it"),
        ({"timout": 1}, "unknown key 'timout'; did you mean 'timeout'?"),
    ],
)
def test_settings_that_cannot_work_are_refused(options, message):
    error = settings(**options).failure()
    assert (error.code, error.message) == (ErrorCode.INVALID_OPTIONS, message)


def task(prompt="p", required=("a",)):
    return Task(id="t", prompt=prompt, expected_public_evidence=ExpectedEvidence(required))


def test_a_suite_that_requires_several_items_says_so():
    tasks = [task(), task(required=("a", "b"))]
    assert suite_problem(settings().unwrap(), tasks, True) == (
        "task t requires 2 items of evidence, but only the agent's last line counts; add --evidence lines"
    )
    assert suite_problem(settings().unwrap(), tasks, False) is None
    assert suite_problem(settings(evidence="lines").unwrap(), tasks, True) is None
    assert suite_problem(settings(output="json").unwrap(), tasks, True) is None


@pytest.mark.parametrize("prompt", ["a\0b", "é" * 65_501])
def test_a_prompt_that_cannot_be_an_argument_is_refused(prompt):
    as_argument = settings(prompt="argument").unwrap()
    assert suite_problem(as_argument, [task(prompt)], True) == (
        "the prompt of task t holds a NUL or is over 131,000 bytes, so it cannot be an argument; "
        "use --prompt stdin or --prompt file"
    )
    assert suite_problem(settings().unwrap(), [task(prompt)], True) is None
    assert suite_problem(as_argument, [task("é" * 65_500)], True) is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"usage": "a"},
            "usage: must be a table of metrics and where each is found; write it like costUsd = 'Cost: (\\S+)'",
        ),
        ({"usage": {"checkPassed": "a"}}, "usage: uses a name that belongs to the judge; rename it"),
        (
            {"reply": "$.a", "usage_file": "/etc/a"},
            "usage_file: must be in one of the run's folders; start it with {tmp}/, {home}/ or {workspace}/",
        ),
        (
            {"reply": "a", "output": "pi"},
            "output: says how to read the agent, and so do error, reply and usage; keep one way",
        ),
        *(({"reply": "$.a", "usage_file": f"{{{each}}}/a/b"}, None) for each in ("tmp", "home", "workspace")),
    ],
)
def test_a_description_of_an_agents_output_is_checked(options, message):
    assert refusal_text(settings, **options) == message
