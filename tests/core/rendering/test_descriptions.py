"""What `heldout doctor` says of a machine, and `heldout check` of a suite."""

import pytest
from attrs import evolve

from heldout_core.messages import AnswerKind, Message
from heldout_core.rendering.machine import Machine, machine_text
from heldout_core.rendering.suite import description_lines
from heldout_core.suites.selection import Suite
from heldout_core.suites.task import Check, ExpectedEvidence, Proof, Split, Task
from tests.core.reports.samples import tasks_of

BEST = Machine(
    is_linux=True,
    landlock_abi=2,
    has_namespaces=True,
    reuses_copies=True,
    settings={"kernel.unprivileged_userns_clone": "1"},
    turned_off=(),
    is_in_container=False,
    engine="podman",
)


def test_each_ability_of_a_machine_has_its_line():
    assert machine_text(BEST).split("\n") == [
        "Confinement:         yes, by Landlock ABI 2",
        "Namespaces:          yes: each program has its own /tmp, terminals, processes and loopback",
        "Denying the network: yes",
        "Reused copies:       yes: a large workspace starts quickly",
        "Containers:          yes, with podman",
        "",
        "There is nothing to improve.",
    ]
    worst = evolve(BEST, landlock_abi=0, has_namespaces=False, reuses_copies=False, engine=None)
    assert machine_text(worst).split("\n")[:5] == [
        "Confinement:         no, so programs need --image or --sandbox",
        "Namespaces:          no: checks that need /tmp, a terminal or loopback take turns with the machine's",
        "Denying the network: no",
        "Reused copies:       no: each workspace is copied whole",
        "Containers:          no: tasks with an image need Podman or Docker",
    ]
    older = machine_text(evolve(worst, landlock_abi=3))
    assert "yes, by Landlock ABI 3" in older and "Denying the network: no" in older


@pytest.mark.parametrize(
    ("lacks", "advice"),
    [
        ({"turned_off": ("A", "B"), "is_linux": False}, "unset A B"),
        ({"is_linux": False}, "use Linux 5.19 or later, or --image with Podman or Docker"),
        ({"landlock_abi": 1}, "use Linux 5.19 or later, or --image with Podman or Docker"),
        ({"landlock_abi": 0}, "boot Linux 5.19 or later with landlock in its lsm= list"),
        ({"has_namespaces": False}, "allow user namespaces"),
        (
            {"has_namespaces": False, "settings": {"user.max_pid_namespaces": "0"}},
            "sudo sysctl -w user.max_pid_namespaces=15000",
        ),
        (
            {"has_namespaces": False, "is_in_container": True},
            "start this container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined",
        ),
        ({"reuses_copies": False}, "set TMPDIR to a folder on ext4, XFS or Btrfs"),
    ],
)
def test_the_advice_is_for_the_greatest_lack(lacks, advice):
    assert machine_text(evolve(BEST, **lacks)).endswith(f"\nTo improve it: {advice}")


def described(tasks, by_default_judge=True):
    return list(
        description_lines(Suite(tuple(tasks), columns=(("prompt", "question"),)), tasks, by_default_judge)
    )


def test_a_suite_is_described_by_shapes_and_counts():
    def expecting(*items, **options):
        return {"expected_public_evidence": ExpectedEvidence(items, **options)}

    tasks = [
        Task(id="a", prompt="{a", tags=("x\n", "y"), choices=("1", "2"), **expecting("A", "B")),
        Task(id="b", prompt='{"a": 1}', tags=("y",), group="g", **expecting("{}", kind=AnswerKind.JSON)),
        Task(
            id="c",
            prompt="chat",
            messages=(Message("user", "q"),),
            later_turns=("And?",),
            rubric="r",
            group="g",
        ),
        Task(
            id="d",
            prompt="same",
            split=Split.DEV,
            **expecting("a", "b", any_one=True, kind=AnswerKind.PATTERN),
        ),
        Task(
            id="e",
            prompt="same",
            check=Check(command=("x",), outputs=(), proof=Proof.JUNIT),
            **expecting("1"),
        ),
    ]
    assert described(tasks) == [
        "Read 5 tasks (held-out: 4; dev: 1).",
        "  prompt: question",
        "Prompts are text: 2; text with lettered options: 1; a JSON object: 1; chat messages in several turns: 1. "
        "They have 2 to 8 characters.",
        "They are graded by a choice (all of several): 1; JSON: 1; a rubric: 1; assertions (any one of several): 1; "
        "text and hidden tests: 1.",
        "Tags: y: 2; x\\n: 1.",
        "Duplicates: 1 task with the same prompt as an earlier one.",
        "Tasks that share a prompt or a group count as one, which leaves 3 pieces of evidence.",
    ]


def test_numbers_that_are_compared_as_text_are_pointed_out():
    tasks = tasks_of("a:one:1,000", "b:two:2")
    assert described(tasks)[4:] == [
        "Every answer is a number, but is compared as text; --judge numeric takes 1,000 and 1000.0 for the same."
    ]
    assert described(tasks, False)[4:] == described([Task(id="a", prompt="q", rubric="r")])[4:] == []


def test_tags_are_bounded_in_number_and_length():
    task = Task(id="a", prompt="q", rubric="r", tags=tuple(f"{number:02}" * 40 for number in range(32)))
    assert described([task])[-1].endswith(f"; {'29' * 30}: 1; and 2 more.")
