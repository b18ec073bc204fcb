import json

import pytest
from attrs import evolve

from heldout_core import ErrorCode, RunRecord, Task, Verdict, aggregate_runs
from heldout_core.digests import digest
from heldout_core.reports.records import Provenance
from heldout_core.reports.results_folder import (
    JOURNAL_HEADER,
    Journal,
    Manifest,
    StoredSettings,
    describes,
    journal_line,
    manifest_text,
    parse_journal,
    parse_manifest,
    with_report,
)
from heldout_core.reports.resuming import changes
from heldout_core.suites.identity import suite_aspects, suite_digest
from heldout_core.suites.task import ExpectedEvidence, FileKind, Setup, Split, TaskFile

PLAN = {"run-000001": "t", "run-000002": "t"}
PASSED = RunRecord("t", "run-000001", "a", Verdict.PASS, {"costUsd": 0.5}, 1.5, None)
ERRED = RunRecord("t", "run-000002", "a", Verdict.ERROR, {}, 0, "QUOTA")
SETTINGS = StoredSettings(
    tasks=1,
    repetitions=2,
    concurrency=1,
    timeout=None,
    cleanup_timeout_ms=1000,
    limits="standard",
    sandbox="landlock",
)
MANIFEST = Manifest(
    format_version=3,
    candidate_id="a",
    suite_digest="s",
    settings=SETTINGS,
    provenance=Provenance(judge_digest="j"),
    fingerprints={"prompts": "p"},
)


def journal(content):
    return parse_journal(content.splitlines(keepends=True), "a", PLAN)


def test_a_journal_cut_at_any_byte_keeps_its_whole_records():
    lines = [JOURNAL_HEADER, journal_line(ERRED), journal_line(PASSED)]
    content = b"".join(lines)
    for size in range(len(content) + 1):
        whole = content[:size].count(b"\n")
        expected = Journal((ERRED, PASSED)[: max(whole - 1, 0)], len(b"".join(lines[:whole])))
        assert journal(content[:size]).unwrap() == expected


def test_only_an_error_may_be_followed_by_another_try():
    again = evolve(PASSED, run_id=ERRED.run_id)
    assert journal(JOURNAL_HEADER + journal_line(ERRED) + journal_line(again)).unwrap().runs == (ERRED, again)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        (journal_line(PASSED), "is not a run that this evaluation had left to do"),
        (journal_line(evolve(ERRED, task_id="u")), "is not a run that this evaluation had left to do"),
        (journal_line(evolve(ERRED, candidate_id="b")), "candidateId differs from the report's"),
        (b"\xff\n", "column 1: not valid JSON (Expecting value); fix the syntax there"),
        (b"[]\n", "must be an object, not a list; change it"),
    ],
)
def test_a_damaged_line_is_named(line, problem):
    error = journal(JOURNAL_HEADER + journal_line(PASSED) + line).failure()
    assert error.code is ErrorCode.INVALID_REPORT
    assert error.message == f"line 3: {problem}. Delete that line and its run is done again"


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ('{"formatVersion":4}', "has format version 4, and this heldout reads 3; upgrade heldout"),
        ('{"formatVersion":true}', "has no formatVersion that heldout wrote; use another results folder"),
        ('{"formatVersion":0}', "has no formatVersion that heldout wrote; use another results folder"),
        ("[]", "has no formatVersion that heldout wrote; use another results folder"),
    ],
)
def test_another_format_is_refused(header, message):
    for error in (journal(header.encode() + b"\n").failure(), parse_manifest(header).failure()):
        assert (error.code, error.message) == (ErrorCode.INVALID_REPORT, message)


def test_a_manifest_round_trips_and_is_checked():
    text = manifest_text(MANIFEST)
    assert parse_manifest(text).unwrap() == MANIFEST
    for fingerprints in ([], {"a": 1}):
        error = parse_manifest(json.dumps(json.loads(text) | {"fingerprints": fingerprints})).failure()
        assert error.code is ErrorCode.INVALID_REPORT and error.message.startswith("fingerprints: must be")


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"settings": evolve(SETTINGS, concurrency=8, limits="large")}, []),
        (
            {"settings": evolve(SETTINGS, repetitions=3, timeout=1, sandbox="none")},
            ["timeout", "sandbox", "repetitions"],
        ),
        ({"candidate_id": "b"}, ["candidate id"]),
        ({"provenance": Provenance(judge_digest="k", planned_rounds=2)}, ["judge", "early stopping"]),
        ({"fingerprints": {"agent's code": "c"}}, ["agent's code", "prompts"]),
    ],
)
def test_changes_that_could_move_a_verdict_are_named(change, names):
    assert [name for kind in changes(MANIFEST, evolve(MANIFEST, **change)) for name in kind] == names


def test_a_finished_manifest_vouches_for_its_own_report_only():
    report = evolve(aggregate_runs("a", [PASSED]).unwrap(), provenance=Provenance(retried_runs=1))
    done = with_report(MANIFEST, report, "text")
    assert done.provenance.retried_runs == 1
    assert [describes(done, "text"), describes(done, "other"), describes(MANIFEST, "text")] == [
        True,
        False,
        False,
    ]


TASK = Task(
    id="t", prompt="p", expected_public_evidence=ExpectedEvidence(("a",)), starter_files=(TaskFile("f"),)
)


@pytest.mark.parametrize(
    ("change", "aspect"),
    [
        ({"id": "u"}, "task ids"),
        ({"split": Split.DEV}, "task ids"),
        ({"prompt": "q"}, "prompts"),
        ({"expected_public_evidence": ExpectedEvidence(("b",))}, "expected answers"),
        ({"candidate_public_evidence": ("a",)}, "recorded answers"),
        ({"starter_files": (TaskFile("f", b"x"),)}, "starter files"),
        ({"starter_files": (TaskFile("f", mode=0o755),)}, "starter files"),
        ({"starter_files": (TaskFile("f", kind=FileKind.FOLDER),)}, "starter files"),
        ({"hidden_files": (TaskFile("f"),)}, "hidden files"),
        ({"solution_files": (TaskFile("f"),)}, "reference solutions"),
        ({"setup": Setup(command=("x",))}, "setup and check commands"),
    ],
)
def test_each_edit_of_a_suite_changes_its_own_aspect(change, aspect):
    before, after = suite_aspects([TASK]), suite_aspects([evolve(TASK, **change)])
    assert [name for name in before if before[name] != after[name]] == [aspect]
    assert suite_digest(before) != suite_digest(after)


def test_a_digest_ignores_what_differs_between_checkouts_and_sees_a_moved_boundary():
    moved = evolve(TASK, starter_files=(TaskFile("f", mode=0o664),), source="/elsewhere")
    assert suite_aspects([TASK]) == suite_aspects([moved])
    assert digest(["ab", "c"]) != digest(["a", "bc"])
    assert digest(["é", "\ud800"]) == digest(["é".encode(), b"\xed\xa0\x80"])
