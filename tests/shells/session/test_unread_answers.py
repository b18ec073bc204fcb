"""Which runs of a whole evaluation say that no answer could be read."""

from types import SimpleNamespace

import pytest

import heldout


def metrics(candidate, row=None, **options):
    tasks = heldout.tasks_from_rows([{"prompt": "Capital of Peru?", "answer": "Lima", **(row or {})}])
    (run,) = heldout.run_evaluation(candidate, tasks, **options).runs
    return dict(run.public_metrics)


def saying(reply):
    return heldout.Candidate.from_function("a", lambda _: reply)


@pytest.mark.parametrize("evidence", [[], ["I am sure that it is Lima."]])
def test_the_evidence_of_a_hand_written_runtime_is_never_unread(evidence):
    runtime = SimpleNamespace(run=lambda _: heldout.Completed(evidence), dispose=lambda: None)
    candidate = heldout.Candidate(id="a", create_runtime=lambda _: runtime)
    assert metrics(candidate) == {"matchedEvidence": 0, "requiredEvidence": 1}


def test_a_pattern_that_extracts_nothing_has_read_no_answer():
    assert metrics(saying("=> Lima"), extract="RESULT (.*)")["noAnswer"] == 1
    assert "noAnswer" not in metrics(saying("RESULT I am sure that it is Cusco."), extract="RESULT (.*)")


@pytest.mark.parametrize("row", [{"choices": ["Cusco", "Lima"]}, {"answer": {"city": "Lima"}}])
def test_tasks_that_say_how_they_are_graded_mark_it_too(row):
    assert metrics(saying("Hard to say."), row)["noAnswer"] == 1
