"""The steps of a run, and the report that they add up to."""

import json
import stat
from collections import OrderedDict
from itertools import count
from pathlib import Path

import numpy
import pytest

import heldout
from heldout import Completed, Failed, Judgement
from tests.shells.contract.rig import STEPS, giving, meeting
from tests.shells.support import REPOSITORY, echoes, refusal, tasks_of, verdicts


def test_a_run_goes_through_its_steps_in_order(rig):
    readings, steps_before = iter([10, 10.25]), []

    def clock():
        steps_before.append(len(rig.visits))
        return next(readings)

    report = rig.run(clock=clock)
    assert (rig.steps(), steps_before) == (STEPS, [0, 6])
    assert report.runs[0].duration_ms == 250


def test_each_step_is_told_which_run_it_serves(rig):
    rig.script(run=giving(Completed(["b", "b"]))).run(tasks_of({"ask": ["a", "b"]}), repetitions=2)
    workspace, runtime, request, case = (rig.seen(step)[1].argument for step in STEPS[:4])
    who, path = ("agent", "t0", "run-000002", 2), Path("/nowhere/run-000002")
    assert workspace == heldout.WorkspaceContext(*who, request.signal)
    assert runtime == heldout.RuntimeContext(*who, request.signal, path)
    assert request.prompt == "ask"
    assert case == heldout.JudgeInput("t0", "run-000002", "ask", ("a", "b"), ("b", "b"), path, request.signal)


def test_the_report_keeps_plan_order_when_runs_end_in_reverse(rig):
    turns = {number: heldout.CancelSignal() for number in range(5)}
    turns[4].cancel()

    def wait_for_turn(visit):
        yield turns[visit.number]

    rig.script(run=wait_for_turn, on_run=lambda visit: turns[visit.number - 1].cancel())
    report = rig.run(2, repetitions=2, concurrency=4)
    assert [visit.argument for visit in rig.seen("on_run")] == list(reversed(report.runs))
    assert [f"{run.task_id} {run.run_id}" for run in report.runs] == [
        "t0 run-000001",
        "t0 run-000002",
        "t1 run-000003",
        "t1 run-000004",
    ]


@pytest.mark.parametrize(("options", "most"), [({}, 1), ({"concurrency": 3}, 3), ({"concurrency": 8}, 8)])
def test_concurrency_is_reached_and_never_passed(rig, options, most):
    arrive = meeting(most)

    def meet(_):
        yield arrive()

    rig.script(run=meet).run(20, **options)
    live = peak = 0
    for visit in rig.visits:
        live += (visit.step == "workspace") - (visit.step == "cleanup")
        peak = max(peak, live)
    assert peak == most


@pytest.mark.parametrize(
    ("evidence", "verdict", "matched"),
    [(["b", "x", "a", "a"], "pass", 2), (["a"], "fail", 1), (["ab", "a b", "A"], "fail", 0), ([], "fail", 0)],
)
def test_the_default_judge_wants_each_required_item_whole(rig, evidence, verdict, matched):
    (run,) = rig.script(run=giving(Completed(evidence))).run(tasks_of({"ask": ["a", "b"]}), judge=None).runs
    assert (run.verdict, run.public_metrics) == (verdict, {"requiredEvidence": 2, "matchedEvidence": matched})


@pytest.mark.parametrize(("given", "reported"), [("HTTP:429", "HTTP:429"), ("it broke", "TASK_FAILED")])
def test_an_agent_without_an_answer_is_an_error_and_is_not_judged(rig, given, reported):
    (run,) = rig.script(run=giving(Failed(given, {"attempts": 1}))).run().runs
    assert (run.verdict, run.error_code, run.public_metrics) == ("error", reported, {"attempts": 1})
    assert rig.steps() == [step for step in STEPS if step != "judge"]


def test_metrics_are_merged_from_ordinary_values_and_copied(rig):
    metrics = OrderedDict(cost=numpy.float32(0.5), turns=numpy.int64(3))
    rig.script(run=giving(Completed(["a"], metrics)), judge=giving(Judgement("pass", {"score": 1})))
    report = rig.script(dispose=lambda _: metrics.clear()).run()
    assert '"publicMetrics":{"cost":0.5,"score":1,"turns":3}' in heldout.serialize_evaluation_report(report)


def test_errors_stay_in_every_denominator(rig):
    def answer(visit):
        visit.value = {9: Completed(["wrong"]), 10: Failed("MODEL_TIMEOUT")}.get(visit.number, visit.value)

    totals = rig.script(run=answer).run(10).public_metrics
    assert (totals.total_runs, totals.passed_runs, totals.failed_runs, totals.error_runs) == (10, 8, 1, 1)
    assert (totals.pass_rate, totals.fail_rate, totals.error_rate) == (0.8, 0.1, 0.1)


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_fixed_clock_gives_the_same_bytes_everywhere(rig, concurrency):
    report = rig.run(repetitions=9, concurrency=concurrency, clock=lambda: 0, judge=None)
    rows = ",".join(
        f'{{"taskId":"t0","runId":"run-00000{number}","candidateId":"agent","verdict":"pass",'
        '"publicMetrics":{"matchedEvidence":1,"requiredEvidence":1},"durationMs":0,"errorCode":null}'
        for number in range(1, 10)
    )
    text = heldout.serialize_evaluation_report(report)
    assert text == (
        f'{{"candidateId":"agent","runs":[{rows}],"publicMetrics":{{"totalRuns":9,"passedRuns":9,'
        '"failedRuns":0,"errorRuns":0,"passRate":1,"failRate":0,"errorRate":0}}'
    )
    assert heldout.parse_evaluation_report(text) == report


def test_reports_compare_unless_the_suite_was_edited(rig):
    judge = heldout.default_judge  # the rig's own holds the agent's script, and so would change with it
    baseline = rig.run(2, clock=count().__next__, judge=judge)
    worse = rig.script(run=giving(Completed(["p0"]))).run(2, judge=judge)
    comparison = heldout.compare_evaluations(baseline, worse)
    assert [run.outcome for run in comparison.runs] == [heldout.Outcome.UNCHANGED, heldout.Outcome.REGRESSED]
    assert comparison.public_metrics.pass_rate_delta == -0.5
    for edit in ({"p0": "p0", "p1": "edited"}, {"p0": "p0", "edited": "p1"}, echoes(3)):
        refusal("INVALID_REPORT", heldout.compare_evaluations, baseline, rig.run(tasks_of(edit), judge=judge))


def test_the_recorded_fixture_gives_the_same_verdicts_twice_from_fresh_runtimes(rig, temp_root):
    path = REPOSITORY / "fixtures/eval-tasks.json"
    recorded = {
        task["prompt"]: task["candidatePublicEvidence"] for task in json.loads(path.read_text())["tasks"]
    }
    folders = []

    def move_in(visit):
        folders.append(folder := visit.argument.workspace_path)
        assert (list(folder.iterdir()), stat.S_IMODE(folder.stat().st_mode)) == ([], 0o700)
        (folder / "notes").write_text("left behind")

    def replay(visit):
        visit.value = Completed(recorded[visit.argument.prompt])

    rig.script(factory=move_in, run=replay)
    for _ in range(2):
        report = rig.run(
            heldout.read_evaluation_tasks(path), repetitions=2, judge=None, workspace_factory=None
        )
        assert verdicts(report) == ["pass", "pass", "fail", "fail"]
    assert len(set(folders)) == len(rig.seen("factory")) == len(rig.seen("dispose")) == 8
    assert all(folder.is_relative_to(temp_root) for folder in folders)
    assert list(temp_root.iterdir()) == []


def test_a_large_read_only_tree_is_gone_and_trips_no_timeout(rig, temp_root):
    def litter(visit):
        for number in range(20):
            (folder := visit.argument.workspace_path / str(number)).mkdir()
            for name in range(20):
                (folder / str(name)).touch(0o400)
            folder.chmod(0o500 if number % 2 else 0)
        visit.argument.workspace_path.chmod(0o500)

    assert verdicts(rig.script(factory=litter).run(workspace_factory=None)) == ["pass"]
    assert list(temp_root.iterdir()) == []
