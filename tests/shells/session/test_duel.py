import threading
from pathlib import Path

import pytest

import heldout
from tests.shells.support import cli, echoes, fixture_of, needs_landlock, refusal, tasks_of, write

TASKS = tasks_of(echoes(20))


def side(name, log, wrong=(), faults=None):
    def answer(prompt):
        log.append(f"{name}{prompt[1:]}")
        if faults and len(log) == faults[0]:
            return faults.pop() + 1j  # no function may return this
        return "wrong" if prompt in wrong else prompt

    return heldout.Candidate.from_function(name, answer)


def test_the_sides_are_interleaved_and_take_turns_to_go_first(shell):
    log = []
    duel = shell.duel(side("a", log), side("b", log), TASKS[:2], repetitions=2, early_stop=False)
    assert log == ["a0", "b0", "b1", "a1", "b0", "a0", "a1", "b1"]
    assert (duel.decision, duel.saved_runs) == ("inconclusive", 0)


def test_a_clear_result_stops_early_and_leaves_two_ordinary_folders(shell, project):
    log = []
    duel = shell.duel(
        side("a", log), side("b", log, echoes(12)), TASKS, repetitions=8, concurrency=4, out="out"
    )
    assert (duel.decision, duel.saved_runs, len(duel.candidate.runs) < 20) == (
        "regressed",
        320 - len(log),
        True,
    )
    before, after = heldout.read_results("out/baseline"), heldout.read_results("out/candidate")
    assert (before, after, heldout.assess(before, after)) == (duel.baseline, duel.candidate, duel.assessment)
    plain = shell.run(side("c", []), TASKS)
    assert "stopped early" in refusal("INVALID_REPORT", heldout.assess, before, plain).message
    assert not heldout.ComparisonGate().check(heldout.assess(before, plain, shared_tasks=True)).passed


def test_without_early_stopping_everything_runs(shell):
    log = []
    duel = shell.duel(side("a", log, echoes(12)), side("b", log), TASKS, repetitions=3, early_stop=False)
    assert (duel.decision, len(log), duel.saved_runs) == ("improved", 120, 0)


def test_a_broken_duel_resumes_to_the_same_decision(shell, project):
    log, faults, options = [], [53], {"repetitions": 4, "clock": lambda: 0}
    sides = side("a", log, (), faults), side("b", log, echoes(2), faults)
    assert (
        "52 of 160" in refusal("RUNTIME_FAILED", shell.duel, *sides, TASKS, out="out", **options).__notes__[0]
    )
    assert (
        "early stopping"
        in refusal(
            "INVALID_OPTIONS", shell.duel, *sides, TASKS, out="out", resume=True, early_stop=False, **options
        ).message
    )
    resumed = shell.duel(*sides, TASKS, out="out", resume=True, **options)
    assert len(log) == 2 * len(resumed.baseline.runs) + 1
    assert resumed == shell.duel(*sides, TASKS, **options)


CHECKOUTS = {
    "suite.json": fixture_of(echoes(20)),
    **dict.fromkeys(
        ["old/agent.py", "new/agent.py"], "import helper\nanswer = lambda prompt: helper.reply(prompt)"
    ),
    "old/helper.py": "reply = lambda prompt: prompt",
    "new/helper.py": "reply = lambda prompt: 'wrong'",
}
DUEL = ["duel", "suite.json", "--baseline", "old/agent.py:answer", "--candidate", "new/agent.py:answer"]


def test_the_command_gates_like_compare_and_each_checkout_runs_its_own_code(project):
    write(project, CHECKOUTS)
    printed = cli(*DUEL, "--repetitions", "8", "--out", "out", status=1).stdout
    assert (
        printed.startswith("Regressed")
        and "saved 302 of 320 runs" in printed
        and "old.agent.answer" in printed
    )
    assert cli("compare", "out/baseline", "out/candidate", status=1).stdout == printed
    assert "baseline or candidate" in cli("report", "out", status=2).stderr


def test_a_late_import_that_could_be_either_checkouts_fails_loudly(project):
    late = "def answer(prompt):\n    import helper\n    return helper.reply(prompt)"
    write(project, CHECKOUTS | dict.fromkeys(["old/agent.py", "new/agent.py"], late))
    assert "ModuleNotFoundError" in cli(*DUEL, "--out", "out", "--repetitions", "3", status=3).stderr
    assert not Path("out/baseline/report.json").exists()


def test_a_duel_is_resumed_only_with_the_question_and_order_it_began_with(shell, project):
    log = []
    sides = side("a", log), side("b", log)
    first = shell.duel(*sides, TASKS, repetitions=8, gate=True, out="out")
    for changed in ({}, {"gate": True, "seed": 1}):
        error = refusal(
            "INVALID_OPTIONS", shell.duel, *sides, TASKS, repetitions=8, out="out", resume=True, **changed
        )
        assert "early stopping" in error.message
    again = shell.duel(*sides, TASKS, repetitions=8, gate=True, out="out", resume=True, concurrency=8)
    assert (again.candidate, again.saved_runs) == (first.candidate, 320 - len(log))


def test_retrying_one_sides_errors_moves_the_stop_in_both_folders(project):
    is_up = threading.Event()

    def flaky(prompt):
        return heldout.Failed("DOWN") if not is_up.is_set() and prompt < "p2" else "wrong"

    sides = side("a", []), heldout.Candidate.from_function("b", flaky)
    first = heldout.run_duel(*sides, TASKS, repetitions=4, out="out")
    is_up.set()
    second = heldout.run_duel(*sides, TASKS, repetitions=4, out="out", retry_errors=True)
    assert len(second.baseline.runs) < len(first.baseline.runs)
    assert (
        heldout.assess(*heldout.read_all_results("out").values()).ending
        == second.assessment.ending
        == "clear-loss"
    )


@pytest.mark.parametrize("out", [None, "duel"])
def test_a_stored_baseline_is_never_run(shell, project, out):
    log = []
    stored = shell.run(side("a", []), TASKS[::-1], repetitions=4, out="base", timeout=50)
    duel = shell.duel("base" if out else stored, side("b", log, echoes(12)), TASKS, out=out)
    assert (duel.decision, duel.saved_runs) == ("regressed", 160 - len(log))
    assert "stored ones" in str(duel) and "50 s for the baseline, none for the candidate" in str(duel)
    if out:
        assert heldout.assess(*heldout.read_all_results(out).values()) == duel.assessment


def test_a_stored_baseline_must_be_whole_and_of_these_tasks(project):
    log = []
    heldout.run_evaluation(side("a", []), TASKS[:19], repetitions=2, out="base")
    heldout.run_duel(side("a", []), side("b", [], echoes(20)), TASKS, out="early")
    for baseline, tasks, options, words in [
        ("base", TASKS, {}, "lacks 1 of these tasks as they are now, such as t19"),
        ("base", TASKS[:19], {"repetitions": 3}, "only 2 runs of a task"),
        ("base", TASKS[:19], {"judge": heldout.judges.named("substring")}, "another judge"),
        ("early/baseline", TASKS, {}, "not a whole evaluation"),
    ]:
        assert (
            words
            in refusal(
                "INVALID_OPTIONS", heldout.run_duel, baseline, side("b", log), tasks, **options
            ).message
        )
    assert not log


def test_a_side_that_stopped_in_mid_round_is_graded_again_as_it_was(shell, project):
    duel = shell.duel(
        side("a", []), side("b", [], echoes(20)), TASKS, repetitions=8, out="out", concurrency=3
    )
    again = shell.regrade("out/candidate", TASKS, out="again")
    assert (again.changed_runs, len(again.report.runs)) == ((), len(duel.candidate.runs))
    assert heldout.assess(duel.baseline, heldout.read_results("again")).ending == "clear-loss"


def test_fresh_runs_can_overrule_a_lucky_stored_baseline(project):
    write(project, CHECKOUTS)
    cli("run", "suite.json", "--candidate", "old/agent.py:answer", "--out", "lucky")
    gate = ["duel", "suite.json", "--gate", "--baseline", "lucky", "--candidate", "new/agent.py:answer"]
    assert "--confirm-with" in cli(*gate, status=1).stdout
    assert cli(*gate, "--confirm-with", "old/agent.py:answer", status=1).stdout.startswith("Regressed")
    confirmed = cli(*gate, "--confirm-with", "new/agent.py:answer").stdout
    assert confirmed.startswith("Inconclusive") and "Runs of the baseline: 20 made now" in confirmed


def test_a_stored_loss_is_confirmed_in_python_without_making_the_candidates_runs_again(shell, project):
    lucky, log = shell.run(side("a", []), TASKS), []
    new, as_bad, good = side("b", log, echoes(12)), side("a", log, echoes(12)), side("a", log)
    overruled = shell.duel(lucky, new, TASKS, confirm_with=as_bad, early_stop=False, out="overruled")
    assert overruled.decision == "inconclusive"
    assert sorted(log) == sorted(f"{name}{number}" for name in "ab" for number in range(20))
    assert overruled.baseline == heldout.read_results("overruled/confirmation/baseline")
    assert shell.duel(lucky, new, TASKS, confirm_with=good, out="confirmed").decision == "regressed"


def test_a_baseline_is_run_afresh_only_for_a_loss_against_stored_results(shell, project):
    stored, log = shell.run(side("a", []), TASKS), []
    old, new = side("a", log), side("b", [])
    assert shell.duel(stored, new, TASKS, confirm_with=old, out="out").decision == "inconclusive"
    assert "pass out=" in refusal("INVALID_OPTIONS", shell.duel, stored, new, TASKS, confirm_with=old).message
    live = refusal("INVALID_OPTIONS", shell.duel, old, new, TASKS, confirm_with=old, out="live")
    assert "stored results" in live.message
    assert log == []


def test_a_race_pays_little_for_the_hopeless_and_resumes(shell, project):
    log, faults = [], [20]
    field = [
        side("a", log, echoes(20), faults),
        side("b", log, (), faults),
        side("a", log, echoes(6), faults),
    ]
    refusal("RUNTIME_FAILED", shell.race, field, TASKS, repetitions=8, out="out")
    race = shell.race(field, TASKS, repetitions=8, out="out", resume=True)
    assert (race.winner, list(race.reports), race.saved_runs) == ("b", ["a", "b", "a-2"], 481 - len(log))
    assert len(race.reports["a"].runs) < 10
    assert heldout.rank(heldout.read_all_results("out")) == race.ranking
    assert "2 to 64 candidates" in refusal("INVALID_OPTIONS", shell.race, field[:1], TASKS).message


@needs_landlock()
def test_a_file_that_lists_values_stands_for_a_candidate_each(project):
    agent = """
        command = "sh -c 'read p; [ ${#p} -lt $0 ] && echo $p || echo $WORD' {length}"
        env = ["WORD={word}"]
        [vary]
        length = [1, 9]
        word = ["no", "a long $(word)"]
    """
    write(project, {"suite.json": fixture_of(echoes(20)), "agent.toml": agent})
    printed = cli("race", "suite.json", "--candidate", "agent.toml", "--out", "out").stdout
    assert printed.startswith("agent-9-no won the race") and "is tied with agent-9-2:" in printed
    assert cli("compare", "out").stdout == printed
    assert "stands for 4 candidates" in cli("run", "suite.json", "--candidate", "agent.toml", status=2).stderr


def test_a_models_file_can_list_models_and_parameters(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    write(
        project,
        {"m.toml": 'model = ["a", "org/B"]\nparameters.stop = ["x"]\nvary.parameters.temperature = [0, 0.5]'},
    )
    field = heldout.Candidate.all_from_file("m.toml")
    assert [each.id for each in field] == ["m-a-0", "m-a-0.5", "m-org-b-0", "m-org-b-0.5"]
    assert field[-1].create_runtime.settings.parameters == {"stop": ("x",), "temperature": 0.5}
