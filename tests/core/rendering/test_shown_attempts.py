"""What `heldout show` prints, and what it keeps back of a held-out task."""

import pytest

from heldout_core.lifecycle.attempts import Attempt, KeptTask
from heldout_core.messages import Message
from heldout_core.rendering.attempts import (
    Section,
    ShownTask,
    passes,
    run_sections,
    shown_text,
    task_sections,
)
from heldout_core.rendering.error_texts import ErrorTexts
from tests.core.reports.samples import row

TASK = KeptTask("t", "Which river runs through Wien, Österreich?", ("42",), False, None, False)
PRINTED = {
    "stdout.txt": b"thinking",
    "stderr.txt": b"\n\x1b[31mwarning\x1b[0m\n",
    "setup-stderr.txt": b"installing",
    "traceback.txt": b"KeyError: 42",
    "check.txt": b" \n",
    "diff.txt": b"+a",
}


def sections(verdict, is_hidden=False, task=TASK, attempt=None, printed=PRINTED):
    errors = ErrorTexts([(TASK, "warning"), (TASK._replace(prompt="Other?"), "warning")], [TASK])
    return list(run_sections(row(1, verdict), task, attempt, printed, errors if is_hidden else None))


def test_a_run_shows_its_reply_and_what_explains_its_verdict():
    explained = [("Changes", "+a"), ("Traceback", "KeyError: 42")]
    assert sections("fail", attempt=Attempt(("a", "b\n"))) == [
        ("run-000001: fail", ""),
        ("Reply", "a\nb"),
        *explained,
        ("Stderr", "warning"),
    ]
    assert sections("error") == [
        ("run-000001: MODEL_TIMEOUT", ""),
        *explained,
        ("Stdout", "thinking"),
        ("Stderr", "warning"),
    ]
    assert [sections("fail", attempt=each)[1].text for each in (None, Attempt())] == [
        "(not kept)",
        "(nothing)",
    ]


def test_earlier_replies_are_the_agents_only_in_a_conversation():
    attempt = Attempt(("b",), chat=(Message("user", "q"), Message("assistant", "a")))
    assert sections("pass", False, TASK._replace(has_turns=True), attempt, {})[1:] == [
        ("Earlier reply", "a"),
        ("Reply", "b"),
    ]
    assert sections("pass", False, TASK, attempt, {})[1:] == [("Reply", "b")]


def test_a_hidden_task_shows_only_what_is_safe_of_the_cause_of_an_error():
    why = "\n([…] is withheld in case it quotes the task; --reveal shows it)"
    assert sections("fail", True, attempt=Attempt(("a",))) == []
    assert sections("error", True)[1:] == [("Traceback", f"KeyError: […]{why}"), ("Stderr", "warning")]
    assert sections("error", True, None)[1:] == [("Traceback", f"[…]{why}"), ("Stderr", "warning")]


def test_a_task_that_is_graded_in_two_ways_shows_both():
    other = TASK._replace(expected=("a", "b"), any_one=True, rubric="Is kind")
    assert task_sections([TASK, other]) == [
        ("Prompt", TASK.prompt),
        ("Expected", "42"),
        ("Expected, any one of", "a\nb"),
        ("Rubric", "Is kind"),
    ]
    assert passes([row(1, "pass"), row(2, "error"), row(3, "fail")]) == "1 of 3 passed"


def test_two_results_stand_side_by_side_if_they_fit():
    sides = [[Section("run", ""), Section("Reply", "\ta")], [Section("run", "")]]
    tasks = [
        ShownTask("t", "changed", False, [Section("Prompt", "q")], sides),
        ShownTask("u", "hidden", True, [], [[], []]),
    ]
    head, tail = ["== t: changed", "Prompt:", "    q", ""], ["", "== u: hidden"]
    assert shown_text(tasks, ["old", "new"], 18, False).split("\n") == [
        *head,
        *("[old]     | [new]", "          |", "-- run    | -- run", "Reply:    |", "        a |"),
        *tail,
    ]
    assert shown_text(tasks, ["old", "new"], 17, False).split("\n") == [
        *head,
        *("[old]", "", "-- run", "Reply:", "        a", "", "[new]", "", "-- run"),
        *tail,
    ]


@pytest.mark.parametrize(
    ("count", "whole", "is_cut"), [(40, False, False), (42, False, True), (42, True, False)]
)
def test_a_long_section_loses_its_middle_unless_its_task_was_named(count, whole, is_cut):
    lines = list(map(str, range(count)))
    long = [Section("Reply", "\n".join(lines))]
    if is_cut:
        lines[20:22] = ["[2 more lines; name the task to see them]"]
    shown = ["Reply:", *(f"    {line}" for line in lines)]
    text = shown_text([ShownTask("t", "failed", False, long, [long])], ["a"], 80, whole)
    assert text.split("\n") == ["== t: failed", *shown, *shown, ""]
