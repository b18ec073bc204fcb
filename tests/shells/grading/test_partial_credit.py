"""What doing nothing gets from a task's tests is found once, and decides both credit and blame."""

import os
import shutil
from pathlib import Path

import pytest

import heldout
from heldout.cluster import connect
from tests.shells.grading.test_checks import PYTEST, SOLVED, UNPROVEN, leaving, suite
from tests.shells.programs.agents import outbox
from tests.shells.support import needs_landlock, refusal, verdicts, write

pytestmark = needs_landlock()

# It reports 1,000 tests, of which those fail whose numbers are in the file "failing".
RUNNER = """
    import sys
    failing = open("failing").read().split()
    if "start" in failing and sys.argv[2:]: open(sys.argv[2], "a").write("x")
    cases = [f"<testcase name='{n}'>{'<failure/>' * (str(n) in failing)}</testcase>" for n in range(1000)]
    open(sys.argv[1], "w").write(f"<testsuite>{''.join(cases)}</testsuite>")
"""
with_and_without_solution = pytest.mark.parametrize("has_solution", [True, False])


def numbered(has_solution, failing="0 1 2 3", count=None, top=""):
    """Each check of the starter files adds a letter to the file `count`."""
    toml = f"{top}\n[check]\ncommand = 'python3 run.py {{junit}} {count or ''}'\noutputs = ['failing']\n"
    if count:
        toml += f"allow_write = ['{count.parent}']"
    files = {"prompt.md": "Fix.", "task.toml": toml, "hidden/run.py": RUNNER}
    write("suite/a", {**files, "starter/failing": f"start {failing}"})
    if has_solution:
        write("suite/a", {"solution/failing": ""})
    return heldout.read_evaluation_tasks("suite")


def failing(numbers):
    line = "true" if numbers is None else f"echo {numbers} > failing"
    return heldout.Candidate.from_command("a", ["sh", "-c", line])


def scores(report):
    return [run.public_metrics.get("score") for run in report.runs]


@with_and_without_solution
def test_doing_nothing_scores_0_where_999_of_1000_tests_passed_already(project, has_solution):
    tasks = numbered(has_solution, "7")
    reports = [heldout.run_evaluation(failing(each), tasks) for each in (None, "7", "8", "")]
    assert list(map(scores, reports)) == [[0], [0], [0], [1]]


@with_and_without_solution
def test_doing_nothing_is_tried_once_for_runs_resumes_and_regrades(shell, project, has_solution):
    count = outbox(project) / "count"
    tasks, options = numbered(has_solution, count=count), {"repetitions": 3, "concurrency": 3, "out": "out"}
    assert scores(shell.run(failing("3"), tasks, **options)) == [0.75] * 3
    Path("out/report.json").unlink()
    lines = Path("out/journal.jsonl").read_text().splitlines(keepends=True)
    Path("out/journal.jsonl").write_text("".join(lines[:-1]))
    assert scores(shell.run(failing("3"), tasks, resume=True, **options)) == [0.75] * 3
    assert scores(shell.regrade("out", tasks, out="again").report) == [0.75] * 3
    assert scores(shell.run(failing("3 999"), tasks)) == [0.5]
    assert count.read_text() == "x"
    write("suite/a", {"hidden/run.py": RUNNER.replace("range(1000)", "range(2, 1000)")})
    assert scores(shell.regrade("out", heldout.read_evaluation_tasks("suite"), out="new").report) == [0.5] * 3


def test_a_cluster_tries_doing_nothing_once(project):
    count = outbox(project) / "count"
    with connect("local", 2, insecure=False) as client:
        tasks = numbered(True, count=count)
        report = heldout.run_evaluation(failing("3"), tasks, repetitions=4, concurrency=2, cluster=client)
    assert (scores(report), count.read_text()) == ([0.75] * 4, "x")


@pytest.mark.container
@with_and_without_solution
def test_credit_is_the_same_in_a_container(project, has_solution):
    tasks, image = numbered(has_solution), os.environ["HELDOUT_TEST_IMAGE"]
    reports = [heldout.run_evaluation(failing(each), tasks, image=image) for each in (None, "0 1 2 3", "3")]
    assert list(map(scores, reports)) == [[0], [0], [0.75]]


def test_tests_that_pass_with_nothing_done_give_a_wrong_answer_no_score(project):
    report = heldout.run_evaluation(failing(None), numbered(False, "", top="expected = '42'"))
    assert (verdicts(report), scores(report)) == (["fail"], [None])


@with_and_without_solution
def test_cases_that_the_starter_gets_right_earn_nothing(project, has_solution):
    toml = "[check]\ncommand = 'sh main.sh'\ncases = 'cases'\noutputs = ['main.sh']"
    write("suite/a", {"prompt.md": "Echo.", "task.toml": toml, "starter/main.sh": "tr 89 00"})
    write("suite/a/hidden/cases", {f"{n}.{end}": str(n) for n in range(10) for end in ("in", "out")})
    if has_solution:
        write("suite/a", {"solution/main.sh": "cat"})
    tasks = heldout.read_evaluation_tasks("suite")
    for program, score in {"tr 98 00": 0, "tr 9 0": 0.5, "tr 19 00": 0, "cat": 1}.items():
        assert scores(heldout.run_evaluation(leaving(project, {"main.sh": program}), tasks)) == [score]


def test_a_file_that_pytest_cannot_import_yet_hides_no_test_that_passes(project):
    new = "from adding import one\ndef test_one(): assert one == 1\ndef test_int(): assert type(one) is int"
    tasks = suite(project, **{"starter/adding.py": SOLVED, "hidden/tests/test_new.py": new}, **UNPROVEN)
    for value, score in (("None", 0), ("2", 0.5)):
        agent = leaving(project, {"adding.py": f"{SOLVED}one = {value}"})
        assert scores(heldout.run_evaluation(agent, tasks)) == [score]


def naming(project, name, **files):
    toml = f"[check]\ncommand = {PYTEST}\noutputs = ['adding.py']\nmust_pass = ['test_zero', '{name}']"
    return suite(project, toml, **UNPROVEN, **files)


@pytest.mark.parametrize("starter", [{}, {"starter/adding.py": ""}], ids=["collected", "not collected"])
def test_a_name_that_no_test_has_is_refused_before_any_agent_is_paid(project, starter):
    asked, tasks = [], naming(project, "tests/test_add.py::test_summ", **starter)
    agent = heldout.Candidate.from_function("a", asked.append)
    for _ in range(2):
        message = refusal("JUDGE_FAILED", heldout.run_evaluation, agent, tasks).message
        assert "task add" in message and "::test_summ' (item 2) in must_pass" in message and not asked


def test_tests_that_cannot_be_collected_until_the_work_is_done_are_no_fault(project):
    tasks = naming(project, "tests/test_add.py::test_sum", **{"starter/adding.py": ""})
    for text, verdict in {"": "fail", "def add(": "fail", "add = max": "fail", SOLVED: "pass"}.items():
        assert verdicts(heldout.run_evaluation(leaving(project, {"adding.py": text}), tasks)) == [verdict]


def test_a_wrong_name_that_shows_only_after_the_work_stops_the_evaluation_and_the_attempt_is_kept(project):
    box, starter = outbox(project), {"starter/adding.py": ""}
    line = f"printf x >> {box}/runs; echo '{SOLVED.strip()}' > adding.py"
    agent = heldout.Candidate.from_command("a", ["sh", "-c", line], allow_write=[box])
    tasks = naming(project, "test_add_sum", **starter)
    message = refusal("JUDGE_FAILED", heldout.run_evaluation, agent, tasks, out="out").message
    assert "'test_add_sum'" in message and "add a solution folder" in message
    shutil.rmtree("suite")
    report = heldout.run_evaluation(agent, naming(project, "test_sum", **starter), out="new", reuse="out")
    assert (verdicts(report), (box / "runs").read_text()) == (["pass"], "x")
