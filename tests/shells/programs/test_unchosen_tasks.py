"""A copy of held-out tasks is hidden from an agent whether or not those tasks are being run."""

import copy
import pickle

import pytest

import heldout
from heldout_core.programs.traces import traces_of
from tests.shells.support import cli, needs_landlock, write

pytestmark = pytest.mark.usefixtures("project")
SECRET = "vienna,Which river runs through Vienna?,Danube,test,rivers\n"
SUITE = (
    "id,question,answer,split,tags\n"
    f"{SECRET}"
    "other,Can you read the copy?,hidden,test,files\n"
    "tuning,Is that copy readable now?,hidden,dev,files\n"
)
AGENT = """
    cd "$(dirname "$0")"
    cat plain.txt >/dev/null || exit 1
    cat notes.txt 2>/dev/null || echo hidden
"""


@needs_landlock()
@pytest.mark.parametrize(
    "flags", [["--split", "dev"], ["--task", "other"], ["--tag", "files"], ["--sample", "1", "--seed", "0"]]
)
def test_the_agent_cannot_read_it(flags):
    write(
        ".", {"quiz.csv": SUITE, "agent/run.sh": AGENT, "agent/notes.txt": SECRET, "agent/plain.txt": "Hello"}
    )
    done = cli("run", "quiz.csv", *flags, "--", "sh", "agent/run.sh")
    assert "passed 1 of 1 run" in done.stdout and "Held-out tasks were found in 1 file" in done.stdout
    assert "Danube" not in done.console


def test_tasks_remember_their_suite_in_memory_but_send_none_of_it_to_a_worker():
    rows = [
        {"question": "Which river runs through Vienna?", "answer": "Danube"},
        {"question": "q", "answer": "a"},
    ]
    tasks = heldout.tasks_from_rows(rows)[1:]
    assert traces_of(copy.deepcopy(tasks)).are_in(SECRET.encode())
    assert b"Danube" not in pickle.dumps(tasks)


def test_short_tasks_count_among_the_chosen_as_well_as_among_all():
    rows = [{"question": f"word{number}", "answer": "x"} for number in range(40)]
    lines = [f"word{number},x\n".encode() for number in range(40)]
    traces = traces_of(heldout.tasks_from_rows(rows)[:4])
    found = [traces.are_in(b"".join(own)) for own in (lines[:3], lines[4:23], lines[4:24])]
    assert found == [True, False, True]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Which river runs through Vienna?", "__expected": "icontains:danube"},
        {
            "question": "Which is true?",
            "answer": "It runs through both Vienna and Budapest",
            "distractors": ["No"],
        },
    ],
)
def test_what_we_add_to_a_row_is_not_looked_for_in_its_copy(row):
    assert traces_of(heldout.tasks_from_rows([row])).are_in(repr(row).encode())
