"""What a judge of the user's is given compares equal to parsed JSON, and is that run's own."""

import json

import attrs
import pytest

import heldout
from tests.shells.support import verdicts

pytestmark = pytest.mark.usefixtures("project")
EXTRA = {"ids": [1, 2], "order": {"lines": [{"sizes": []}], "note": None}}


def seen_by_a_judge(shell, row, reply, look=lambda case: case):
    seen = []

    def judge(case):
        seen.append(look(case))
        return heldout.Judgement("pass")

    tasks = heldout.tasks_from_rows([{"question": "q", **row}])
    agent = shell.Candidate.from_function("a", lambda _: reply)
    assert verdicts(shell.run(agent, tasks, judge=judge, repetitions=2)) == ["pass", "pass"]
    return seen


def test_metadata_is_plain_json_data(shell):
    case, _ = seen_by_a_judge(shell, {"answer": "a", **EXTRA}, "[1, 2]")
    assert case.metadata["ids"] == json.loads(case.reply)
    assert case.metadata == EXTRA == attrs.evolve(case, rubric="r").metadata
    assert (type(case.metadata["order"]), type(case.metadata["order"]["lines"])) == (dict, list)


@pytest.mark.parametrize("extra", [EXTRA, {}])
def test_one_runs_judge_cannot_change_what_another_sees(shell, extra):
    def look_and_change(case):
        before = json.dumps(case.metadata)
        case.metadata.setdefault("ids", []).append(3)
        case.metadata.get("order", {}).clear()
        return json.loads(before), case.metadata["ids"][-1]

    assert seen_by_a_judge(shell, {"answer": "a", **extra}, "a", look_and_change) == [(extra, 3)] * 2


def test_options_and_evidence_equal_lists_as_well_as_tuples(shell):
    case, _ = seen_by_a_judge(shell, {"options": ["x", "y"], "answer": "B"}, ["A", "B"])
    for given, items in (
        (case.choices, ["x", "y"]),
        (case.required_evidence, ["B"]),
        (case.public_evidence, ["A", "B"]),
    ):
        assert given == items and items == given and given in {tuple(items)}
        assert (given != items, given != tuple(items), given != [*items, "z"]) == (False, False, True)
        assert given != "".join(items)
