"""Masks are taken out again before grading, or the attempt is not graded."""

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from heldout_core.lifecycle.attempts import Attempt, FileChanges, attempt_line, parse_attempts
from heldout_core.lifecycle.masking import masked_attempt, unmasked_attempts, unmasked_changes
from heldout_core.messages import Message
from heldout_core.suites.task import Check, ExpectedEvidence, Proof, Task, TaskFile

SECRETS = {"postgres": "PGPASSWORD", "me:postgres": None, "gres-clé-9": "A_KEY"}
TASK = Task(id="t", prompt="Hi?", check=Check(command=("x",), outputs=("*.py",), proof=Proof.JUNIT))
TEXTS = st.lists(st.sampled_from([*SECRETS, "post", "[masked]", "é", "\ud800", "\n", '"'])).map("".join)


def stored(attempt, changes=b"", secrets=SECRETS):
    attempt, changes = masked_attempt(attempt, changes, secrets, "salt")
    line = attempt_line("r", attempt)
    assert not any(secret.encode() in line + changes for secret in SECRETS)
    return dict(parse_attempts([line]))["r"], changes


def unmasked(attempt, known=(), task=TASK, judge_reads_files=False):
    return unmasked_attempts({"r": attempt}, known, [task], judge_reads_files)["r"]


def packed(**files):
    return FileChanges(
        tuple(
            TaskFile(name.replace("_", "."), text.encode(errors="replace")) for name, text in files.items()
        ),
        (),
    ).packed()


@given(TEXTS, TEXTS, TEXTS, st.sampled_from(["a_py", "postgres_py"]))
def test_all_comes_back_as_it_was_even_after_it_is_kept_a_second_time(reply, said, content, name):
    attempt, changes = Attempt((reply, reply), chat=(Message("assistant", said),)), packed(**{name: content})
    kept, kept_changes = stored(attempt, changes)
    again, _ = stored(unmasked(kept, list(SECRETS)), secrets={})
    for each in (kept, again):
        found = unmasked(each, list(SECRETS))
        assert (evolve(found, masked=()), unmasked_changes(found, kept_changes)) == (attempt, changes)


def test_a_value_that_has_changed_is_not_put_in_and_the_attempt_is_not_graded():
    kept, _ = stored(Attempt(("use postgres",)))
    for attempt in (kept, unmasked(kept, ["mariadb1"])):
        assert attempt.public_evidence == ("use [masked]",) and not attempt.can_be_graded(TASK, False)
        assert "PGPASSWORD" in attempt.why_not_kept


@pytest.mark.parametrize(
    "holder",
    [
        {"expected_public_evidence": ExpectedEvidence(("postgres",))},
        {"prompt": "Is postgresql free?"},
        {"hidden_files": (TaskFile("test.py", b"assert db == 'postgres'"),)},
        {"metadata": {"databases": ["postgres"]}},
    ],
)
def test_a_value_that_the_suite_holds_needs_no_variable(holder):
    attempt = unmasked(stored(Attempt(("postgres",)))[0], task=evolve(TASK, **holder))
    assert attempt.public_evidence == ("postgres",) and attempt.can_be_graded(TASK, False)


@pytest.mark.parametrize(
    ("name", "judge_reads_files", "can"),
    [
        ("a_log", False, True),
        ("a_log", True, False),
        ("a_py", False, False),
        ("postgres_log", False, False),
        ("/a_log", False, False),
    ],
)
def test_a_value_is_needed_only_in_a_file_that_grading_could_read(name, judge_reads_files, can):
    kept, _ = stored(Attempt(), packed(**{name: "postgres"}))
    assert unmasked(kept, judge_reads_files=judge_reads_files).can_be_graded(TASK, judge_reads_files) == can


def test_an_attempt_that_could_not_be_kept_stays_so():
    kept, _ = stored(Attempt(("postgres",), why_not_kept="left a service running"))
    assert (kept.masked, kept.why_not_kept) == ((), "left a service running")
