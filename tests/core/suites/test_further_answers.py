"""Columns beside the answer that hold further right answers, or wrong ones."""

import pytest

import heldout


@pytest.mark.parametrize("column", ["answer_2", "Also accept", "second_answer"])
def test_a_column_that_may_hold_another_right_answer_needs_a_role(column):
    rows = [{"question": "Which city?", "answer": "Mumbai", column: "Bombay"}]
    with pytest.raises(heldout.EvaluationError, match="--aliases-field"):
        heldout.tasks_from_rows(rows)
    (task,) = heldout.tasks_from_rows(rows, aliases_field=column)
    assert task.expected_public_evidence.includes == ("Mumbai", "Bombay")


def test_foils_are_wrong_options():
    (task,) = heldout.tasks_from_rows([{"question": "Which?", "answer": "x", "foil1": "y", "foil2": "z"}])
    assert sorted(task.choices) == ["x", "y", "z"]
