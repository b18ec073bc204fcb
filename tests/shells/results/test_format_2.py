"""Results of format 2, with attempts that were kept before the store had a version mark, still open whole."""

import shutil
from pathlib import Path

import pytest

import heldout
from tests.shells.support import REPOSITORY, cli, needs_landlock, verdicts


@pytest.fixture(autouse=True)
def stored(project, monkeypatch):
    shutil.copytree(REPOSITORY / "fixtures/format-2", project, dirs_exist_ok=True)
    monkeypatch.setenv("HELDOUT_STORE", "store")


def test_replies_a_conversation_and_changed_files_are_shown():
    assert "passed 4 of 8 runs" in cli("report", "replies").stdout
    shown = cli("show", "replies", "*", "--reveal").stdout
    assert all(
        words in shown for words in ("SANTIGO", "SANTIAGO", "Earlier reply:\n    HELLO", "line went dead")
    )
    shown = cli("show", "files", "--reveal").stdout
    assert all(words in shown for words in ("-??\n    +two", "+++ b/notes/log.txt", "the check failed"))


def test_replies_are_graded_again_and_compare_with_what_they_were():
    assert "0 of 8 verdicts changed" in cli("regrade", "replies", "rows.jsonl", "--out", "same").stdout
    before, after = heldout.read_results("replies"), heldout.read_results("same")
    assert heldout.compare_evaluations(before, before).public_metrics.unchanged_runs == 8
    assert verdicts(after) == verdicts(before)
    cli("compare", "replies", "same", "--allow-changed")
    Path("rows.jsonl").write_text(Path("rows.jsonl").read_text().replace("SANTIGO", "SANTIAGO"))
    assert "2 of 8 verdicts changed" in cli("regrade", "replies", "rows.jsonl", "--out", "mended").stdout
    assert "chile: 0 of 2 passed, then 2 of 2 passed" in cli("show", "replies", "mended").stdout


def test_a_judge_is_given_the_whole_conversation():
    seen = {}

    def judge(case):
        seen[case.task_id] = [*(message.content for message in case.messages), case.reply.strip()]
        return heldout.Judgement("pass")

    heldout.regrade("replies", heldout.read_evaluation_tasks("rows.jsonl"), judge=judge, out="new")
    assert seen["chat"] == ["hello", "HELLO", "goodbye", "GOODBYE"]


@needs_landlock()
def test_changed_files_are_put_back_and_graded_again():
    seen = {}

    def judge(case):
        files = (path for path in case.workspace_path.rglob("*") if path.is_file())
        seen[case.task_id] = {str(path.relative_to(case.workspace_path)): path.read_text() for path in files}
        return heldout.Judgement("pass")

    assert "0 of 2 verdicts changed" in cli("regrade", "files", "suite", "--out", "same").stdout
    Path("suite/wrong/hidden/wanted.txt").write_text("two\n")
    mended = heldout.regrade("files", heldout.read_evaluation_tasks("suite"), judge=judge, out="mended")
    assert verdicts(mended.report) == ["pass", "pass"]
    assert seen["wrong"] == {"answer.txt": "two\n", "notes/log.txt": "done\n"}
