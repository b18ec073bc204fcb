"""Seeing why a run did not pass, and what that costs a held-out task."""

import stat
from pathlib import Path

import pytest

import heldout
from tests.shells.grading.test_checks import leaving, suite
from tests.shells.support import cli, needs_landlock

pytestmark = pytest.mark.usefixtures("project")
ROWS = [
    {"id": name, "prompt": f"The CANARY question about {name}?", "answer": "Lima"}
    for name in ("peru", "key", "keys", "echo")
]


def answer(prompt):
    if "key" in prompt:
        raise PermissionError("401 bad key")
    if "echo" in prompt:
        raise ValueError(prompt)
    return "Quito \x1b[2J"


def test_a_held_out_task_needs_a_reveal_which_is_remembered():
    tasks, agent = heldout.tasks_from_rows(ROWS), heldout.Candidate.from_function("a", answer)
    heldout.run_evaluation(agent, tasks, out="out")
    shown = cli("show", "out").stdout
    assert "PermissionError: 401 bad key" in shown and "it quotes the task" in shown and "--reveal" in shown
    assert not any(
        word in shown + cli("show", "out", "peru", status=2).console for word in ("CANARY", "Lima", "Quito")
    )
    assert "looked at" not in cli("report", "out").stdout
    shown = cli("show", "out", "peru", "--reveal").stdout
    assert all(words in shown for words in ("question about peru", "Lima", "Quito")) and "\x1b" not in shown
    cli("store", "--clear")
    later = heldout.run_evaluation(agent, tasks)
    for text in (cli("report", "out").stdout, str(heldout.summarize(later))):
        assert "1 task of this suite has been looked at" in text
    assert "is kept" in cli("show", "out", status=2).stderr


def test_an_answer_in_a_traceback_is_withheld_however_it_is_written():
    said = {"540": "540kg", "70000": "$70,000", "东京": "答案是东京。", "12": "twelve"}

    def crash(prompt):
        return float(list(said.values())[int(prompt[-1])])

    rows = [{"prompt": f"Question {number}", "answer": each} for number, each in enumerate(said)]
    heldout.run_evaluation(
        heldout.Candidate.from_function("a", crash), heldout.tasks_from_rows(rows), out="out"
    )
    for form in ("text", "html"):
        shown = cli("show", "out", "--format", form).stdout
        assert not any(each in shown for each in said.values())
        assert all(words in shown for words in ("ValueError: […]", "in crash", "--reveal shows it"))
    shown = cli("show", "out", "--reveal").stdout
    assert all(each in shown for each in said.values())


def test_two_results_show_the_dev_tasks_that_changed_side_by_side():
    tasks = heldout.tasks_from_rows([row | {"split": "dev"} for row in ROWS], split="dev")
    for out, reply in (("old", "Lima"), ("new", "Quito")):
        agent = heldout.Candidate.from_function(
            "a", lambda prompt, reply=reply: reply if "peru" in prompt else "Lima"
        )
        heldout.run_evaluation(agent, tasks, out=out)
    shown = cli("show", "old", "new").stdout
    assert "== peru: 1 of 1 passed, then 0 of 1 passed" in shown and "== key" not in shown
    assert ["Lima", "|", "Quito"] in map(str.split, shown.splitlines())
    assert "== key" in cli("show", "old", "new", "key").stdout
    assert "looked at" not in cli("report", "new").stdout
    cli("show", "new", "--format", "html", "--output", "page.html")
    assert stat.S_IMODE(Path("page.html").stat().st_mode) == 0o600
    assert "outside the results" in cli("show", "new", "--output", "new/page.html", status=2).stderr
    assert "no task" in cli("show", "new", "nothing", status=2).stderr


@needs_landlock()
def test_the_diff_and_the_failed_tests_are_shown(project):
    tasks = suite(project)
    heldout.run_evaluation(leaving(project, {"adding.py": "def add(a, b): return a * b\n"}), tasks, out="out")
    shown = cli("show", "out", "add", "--reveal").stdout
    assert "-def add(a, b): return 0\n    +def add(a, b): return a * b" in shown
    assert "Failed tests:\n    tests.test_add.test_sum: assert 6 == 5" in shown
