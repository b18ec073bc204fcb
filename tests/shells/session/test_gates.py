"""The gates as people meet them: real agents that raise, the command line, and duels that were stored earlier."""

import json
from itertools import count

import pytest
from attrs import evolve

import heldout
from heldout_core.reports.records import tally
from tests.shells.support import REPOSITORY, cli, echoes, fixture_of, tasks_of, write

AGENTS = """
    def steady(prompt):
        return prompt

    def raising(prompt):
        if 90 <= int(prompt[1:]) < 109:
            raise ValueError
        return prompt

    def weak(prompt):
        return prompt if int(prompt[1:]) < 2 else "wrong"

    def stronger(prompt):
        return prompt if prompt != "p0" else "wrong"
"""


def test_neighbouring_tasks_that_now_raise_fail_the_gate(project):
    write(project, {"suite.json": fixture_of(echoes(200)), "agent.py": AGENTS})
    for name in ("steady", "raising"):
        cli("run", "suite.json", "--candidate", f"agent.py:{name}", "--out", name)
    assert cli("compare", "steady", "raising", status=1).stdout.startswith("Regressed")


def test_a_task_that_broke_beside_a_gain_fails_only_the_gate_that_asks(project):
    write(project, {"suite.json": fixture_of(echoes(20)), "agent.py": AGENTS})
    sides = "--baseline", "agent.py:weak", "--candidate", "agent.py:stronger"
    answer = cli(
        "duel", "suite.json", *sides, "--gate", "--repetitions", "8", "--out", "out"
    ).stdout.splitlines()[0]
    assert answer.startswith("Improved") and answer.endswith("but it broke t0.")
    assert "Gate failed: 1 task broke." in cli("compare", "out", "--fail-on", "broken", status=1).stdout


def test_a_gate_makes_the_runs_that_it_passed_over_once_a_broken_task_leaves_the_gain_open(shell, project):
    calls = []

    def side(name, right):
        return heldout.Candidate.from_function(
            name, lambda prompt: calls.append(name) or (prompt if int(prompt[1:]) in right else "wrong")
        )

    sides, options = (side("old", range(12)), side("new", range(1, 20))), {"repetitions": 8, "gate": True}
    duel = shell.duel(*sides, tasks_of(echoes(30)), concurrency=4, out="out", **options)
    assert (duel.decision, duel.assessment.broken_tasks, duel.saved_runs) == ("improved", ("t0",), 0)
    assert heldout.assess(*heldout.read_all_results("out").values()) == duel.assessment
    shell.duel(*sides, tasks_of(echoes(30)), out="out", resume=True, **options)
    assert len(calls) == 2 * 30 * 8


def test_a_duel_takes_the_limits_of_its_gate_and_stores_them(shell, project):
    def costing(name, cost):
        calls = count()
        return heldout.Candidate.from_function(
            name, lambda prompt: heldout.Completed([prompt], {"costUsd": cost * (1 + next(calls) % 2)})
        )

    tasks = tasks_of(echoes(100))
    assert shell.duel(costing("old", 1), costing("new", 1.5), tasks, gate=True).saved_runs
    duel = shell.duel(costing("old", 1), costing("new", 1.5), tasks, max_rise={"costUsd": 0.75}, out="out")
    assert duel.saved_runs == 0
    stored = json.loads((project / "out/candidate/manifest.json").read_text())["provenance"]["stopping"]
    assert stored["maxRise"] == {"costUsd": "0.75"}


@pytest.fixture
def earlier_duel():
    """Its rule gave up after 24 of 50 pairs, where today's does after 21."""
    return list(heldout.read_all_results(REPOSITORY / "fixtures/format-2-duel").values())


def test_a_duel_of_an_earlier_release_keeps_its_ending_and_passes_its_gate(earlier_duel):
    found = heldout.assess(*earlier_duel)
    assert (found.decision, found.ending, found.saved_runs) == ("inconclusive", "no-regression-expected", 52)
    assert heldout.ComparisonGate().check(found).passed


def test_it_does_not_pass_once_its_candidates_crashes_count(earlier_duel):
    before, after = earlier_duel
    crashed = [
        evolve(run, verdict=heldout.Verdict.ERROR, error_code="AGENT_EXIT") if number % 2 else run
        for number, run in enumerate(after.runs)
    ]
    after = evolve(after, runs=tuple(crashed), public_metrics=tally(crashed))
    assert not heldout.ComparisonGate().check(heldout.assess(before, after)).passed
