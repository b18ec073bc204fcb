"""Which edits make an agent or a judge another one, and which manifest speaks for a report."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import pytest

import heldout
from tests.shells.support import cli, refusal, tasks_of, write

TASKS, ECHO = tasks_of({"1": "1"}), heldout.Candidate.from_function("a", str)


class Counting:
    def __init__(self, threshold):
        self.threshold, self.spent = threshold, 0.0

    def __call__(self, case):
        self.spent += 0.5
        return at_least(self.threshold, case)


def at_least(threshold, case):
    return heldout.Judgement("pass" if len(case.public_evidence) >= threshold else "fail")


def closing_over(threshold):
    return lambda case: at_least(threshold, case)


@pytest.mark.parametrize(
    "make",
    [
        Counting,
        closing_over,
        lambda value: partial(at_least, value),
        lambda value: heldout.judges.NumericJudge(tolerance=value),
    ],
)
def test_comparison_sees_a_judges_settings_but_not_its_counters(make):
    judge = make(1)
    first, again, twin, other = (
        heldout.run_evaluation(ECHO, TASKS, judge=each) for each in (judge, judge, make(1), make(2))
    )
    for same in (again, twin):
        assert heldout.compare_evaluations(first, same).public_metrics.unchanged_runs == 1
    assert "different judges" in refusal("INVALID_REPORT", heldout.compare_evaluations, first, other).message


def test_a_setting_that_is_changed_between_evaluations_in_one_process_is_a_change(project):
    settings = {"model": "small", "calls": 0}

    def answer(prompt):
        settings["calls"] += 1
        return settings["model"]

    agent = heldout.Candidate.from_function("a", answer)
    for out in ("first", "second", "first", "second"):
        heldout.run_evaluation(agent, TASKS, out=out, resume=True)
    settings["model"] = "large"
    refused = refusal("INVALID_OPTIONS", heldout.run_evaluation, agent, TASKS, out="first", resume=True)
    assert "agent's setting settings;" in refused.message


def test_the_environment_is_as_it_was_after_an_evaluation(project):
    kinds = []
    agent = heldout.Candidate.from_function("a", lambda prompt: kinds.append(type(os.environ)) or "1")
    heldout.run_evaluation(agent, TASKS, out="out")
    assert issubclass(kinds[0], type(os.environ)) and type(os.environ) is os._Environ


def test_a_manifest_speaks_only_for_the_report_it_was_written_with(project):
    digest = heldout.run_evaluation(ECHO, TASKS, out="a").suite_digest
    heldout.run_evaluation(ECHO, tasks_of({"1": "2"}), out="b")
    Path("a/pretty.json").write_text(json.dumps(json.loads(Path("a/report.json").read_text()), indent=2))
    shutil.copy("b/report.json", "a/stray.json")
    assert [heldout.read_results(f"a/{name}").suite_digest for name in ("", "pretty.json", "stray.json")] == [
        digest,
        digest,
        None,
    ]


AGENT = {
    "bot/agent.py": """
        from pathlib import Path
        import tools
        HERE = Path(__file__).parent
        LOG = HERE / "calls.txt"
        def answer(prompt):
            from lib import late
            with LOG.open("a") as log:
                log.write("x")
            topic = "maths"
            Path("/proc"), Path("/proc/1/cwd"), Path("/usr/lib")
            (HERE / "data" / "out.txt").write_text((HERE / "data" / "in.txt").read_text() + prompt)
            (HERE / "prompts" / f"{topic}.md").read_text(), (HERE / "api_key.txt").read_text()
            return tools.tidy((HERE / "system.txt").read_text())
        if __name__ == "__main__":
            print(answer("1"))
    """,
    "bot/tools.py": "def tidy(text): return text.strip()",
    "bot/lib/__init__.py": "",
    "bot/lib/late.py": "LIMIT = 1",
    "bot/unused.py": "LIMIT = 1",
    "bot/api_key.txt": "some-key",
    **{
        f"bot/{name}": "1"
        for name in (
            "system.txt",
            "prompts/maths.md",
            "data/in.txt",
            "data/out.txt",
            "notes.txt",
            "calls.txt",
        )
    },
}


@pytest.mark.parametrize(
    "form", [["--candidate", "bot/agent.py:answer"], ["--sandbox", "none", "--", "{python}", "bot/agent.py"]]
)
def test_an_agent_is_the_code_and_data_that_it_uses(project, form):
    write(project, {**AGENT, "suite.csv": "prompt,answer\nq,1"})
    command = ["run", "suite.csv", "--out", "out", "--resume", *form]
    cli(*command)
    write(project, {"bot/calls.txt": "x", "bot/api_key.txt": "another"})
    if form[0] == "--candidate":  # a program may read anything beside it, and in any way
        write(project, {"bot/unused.py": "LIMIT = 2", "bot/notes.txt": "2"})
        write(project, {"bot/tools.py": "# Tidier.\ndef tidy(text):\n    return (text.strip())"})
    assert "No run was made now" in cli(*command).stdout
    for name in ("tools.py", "lib/late.py", "system.txt", "prompts/maths.md", "data/in.txt"):
        before = Path("bot", name).read_text()
        write("bot", {name: before + "\nLIMIT = 3"})
        assert f"these changed: agent's file {name};" in cli(*command, status=2).stderr
        write("bot", {name: before})


def test_a_package_is_known_by_all_its_modules(project):
    write(project, {"bot/__init__.py": "", "bot/main.py": "print(1)", "suite.csv": "prompt,answer\nq,1"})
    command = [
        "run",
        "suite.csv",
        "--out",
        "out",
        "--resume",
        "--sandbox",
        "none",
        "--",
        "{python}",
        "-m",
        "bot.main",
    ]
    cli(*command)
    write(project, {"bot/main.py": "print(2)"})
    assert "these changed: agent's file bot/main.py;" in cli(*command, status=2).stderr


def test_a_script_in_another_language_is_known_with_the_files_beside_it(project):
    files = {
        "agent.sh": '. "$(dirname "$0")/parts.sh"',
        "parts.sh": "echo 1",
        "suite.csv": "prompt,answer\nq,1",
    }
    command = ["run", "suite.csv", "--out", "out", "--resume", "--sandbox", "none", "--", "sh", "agent.sh"]
    cli(*command, cwd=write(project, files))
    write(project, {"parts.sh": "echo 2"})
    assert "these changed: agent's file parts.sh;" in cli(*command, status=2).stderr


JUDGE = '''
import heldout
from shared import tidy
WORDS = ["one"]
weights = {"one": 1}
CHECKS = []
def register(check):
    CHECKS.append(check)
@register
def short(text):
    return len(text) < 10
def judge(case, *, least=1):
    """Passes anything."""
    return heldout.Judgement("pass", {"n": len([WORDS, weights, CHECKS, tidy]) + least})
def answer(prompt):
    return "1"
'''


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ('["one"]', '["two"]', False),
        ('"one": 1', '"one": 2', False),
        ("least=1", "least=2", False),
        ("< 10", "< 11", False),
        ("strip()", "lower()", False),
        ("    return heldout", "    # A comment.\n\n    return   heldout", True),
        ("Passes anything", "Lets all pass", False),
        ('return "1"', 'return "2"', True),
        ("return 1", "return 2", True),
    ],
)
def test_a_judge_is_its_source_and_settings_but_not_its_layout_or_its_neighbours(project, old, new, same):
    files = {"evals.py": JUDGE, "shared.py": "def tidy(text): return text.strip()\ndef other(): return 1"}
    for out in ("before", "after"):
        edited = {name: text.replace(old, new) if out == "after" else text for name, text in files.items()}
        write(out, {**edited, "suite.csv": "prompt,answer\nq,1"})
        cli(
            "run",
            "suite.csv",
            "--candidate",
            "evals.py:answer",
            "--judge",
            "evals.py:judge",
            "--out",
            ".",
            cwd=out,
        )
    assert (
        "different judges" in cli("compare", "before", "after", status=0 if same else 2).stderr
    ) is not same


def test_lists_given_to_a_judge_and_lambdas_on_one_line_tell_judges_apart():
    def holding(words):
        return lambda case: heldout.Judgement("pass", {"words": len(words)})

    for judges in (
        map(holding, (["a"], ["b"])),
        (lambda _: heldout.Judgement("pass"), lambda _: heldout.Judgement("fail")),
    ):
        reports = [heldout.run_evaluation(ECHO, TASKS, judge=judge) for judge in judges]
        assert "different judges" in refusal("INVALID_REPORT", heldout.compare_evaluations, *reports).message
