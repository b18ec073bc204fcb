from pathlib import Path

import heldout
from tests.shells.support import cli, echoes, fixture_of, refusal, tasks_of, write

TASKS = tasks_of(echoes(20))


def priced(asked, reply=heldout.Completed):
    def answer(prompt):
        asked.append(prompt)
        return reply([prompt] if reply is heldout.Completed else "QUOTA", {"costUsd": 0.1})

    return heldout.Candidate.from_function("a", answer)


def test_the_budget_stops_new_runs_and_leaves_the_evaluation_resumable(shell, project):
    agent = priced(asked := [])
    for _ in range(2):  # what an earlier start spent still counts
        refusal("BUDGET_REACHED", shell.run, agent, TASKS, out="out", max_cost=1, resume=True)
        assert len(asked) == 10 and not Path("out/report.json").exists()
    assert (
        shell.run(agent, TASKS, out="out", max_cost=2, resume=True).public_metrics.passed_runs
        == len(asked)
        == 20
    )


def test_runs_that_have_started_are_finished_and_kept(shell, project):
    refusal("BUDGET_REACHED", shell.run, priced(asked := []), TASKS, out="out", max_cost=0.1, concurrency=4)
    assert 1 <= len(asked) == Path("out/journal.jsonl").read_text().count("runId") <= 4


def test_tries_that_were_retried_still_count(project):
    agent = priced(asked := [], heldout.Failed)
    heldout.run_evaluation(agent, TASKS[:4], out="out")
    refusal(
        "BUDGET_REACHED", heldout.run_evaluation, agent, TASKS[:4], out="out", retry_errors=True, max_cost=0.6
    )
    assert len(asked) == 6


def test_a_budget_that_cannot_be_kept_is_refused(project):
    asked = []
    free = heldout.Candidate.from_function("a", asked.append)
    assert "out=" in refusal("INVALID_OPTIONS", heldout.run_evaluation, free, TASKS, max_cost=1).message
    assert (
        "costUsd"
        in refusal("INVALID_OPTIONS", heldout.run_evaluation, free, TASKS, max_cost=1, out="out").message
    )
    assert len(asked) == 1


def test_the_command_line_resumes_its_default_folder(project):
    source = "import heldout\nanswer = lambda prompt: heldout.Completed([prompt], {'costUsd': 1})"
    write(project, {"suite.json": fixture_of(echoes(4)), "agent.py": source})
    command = ["run", "suite.json", "--candidate", "agent.py:answer"]
    stopped = cli(*command, "--max-cost", "2", status=3)
    assert "2 of 4 runs are kept" in stopped.stderr and not stopped.stdout
    assert "2 from before" in cli(*command, "--resume").stderr
    assert [path.name for path in Path("heldout-results").iterdir()] == ["agent.answer-1"]
