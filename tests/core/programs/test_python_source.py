"""Which edits of a file change the digest of what one of its functions uses."""

import ast
from textwrap import dedent

import pytest

from heldout_core.programs.python_source import Import, python_source

SHARED = """
    import heldout, sdk, unused
    from . import helpers as h
    sdk.retries = 1
    CHECKS, TOOLS = [], {}
    LIMIT = 2
    CHECKS.append(3)
    TOOLS["search"] = 4
    grader = sdk.Model("5")
    @grader.validator
    def validate(): return 6
    for CASE in [7]: pass
    def answer(prompt): return TOOLS, 8
    def judge(case, least=LIMIT):
        "Nine."
        answer = [TOOLS for TOOLS in case]
        print(answer)
        return heldout.Judgement(CHECKS, grader, CASE, h.tidy)
    def main(): heldout.run_evaluation(answer, out="10")
    if __name__ == "__main__":
        print(answer(11))
    main()
    sdk.upload(12)
"""


def used(source, *names):
    return python_source(dedent(source)).used_by((), names)


@pytest.mark.parametrize("old", ["= 1\n", "= 2\n", "(3)", '"5"', "return 6", "[7]", "Nine", "helpers"])
def test_what_defines_or_changes_a_name_that_is_used_counts(old):
    edited = SHARED.replace(old, old.replace(old.strip('= \n()"[]').split()[-1], "other"))
    assert used(SHARED, "judge").digest != used(edited, "judge").digest


@pytest.mark.parametrize("old", ["unused", "4", "8", "10", "11", "12"])
def test_what_is_about_other_names_or_comes_with_the_evaluation_does_not(old):
    assert used(SHARED, "judge").digest == used(SHARED.replace(old, "other"), "judge").digest
    assert (
        python_source(dedent(SHARED)).whole.digest
        != python_source(dedent(SHARED.replace(old, "other"))).whole.digest
    )


def test_comments_layout_and_keys_are_no_part_of_it():
    assert used("a = (1)  # one\n", "a").digest == used("a=1", "a").digest
    assert used("a = Client(api_key='one-1')", "a").digest == used("a = Client(api_key='two-2')", "a").digest
    assert (
        used("a = Client(stop_token='one')", "a").digest != used("a = Client(stop_token='two')", "a").digest
    )


def test_a_variable_that_a_function_declares_global_or_looks_up_by_name_is_used():
    assert "b" in used("b = 2\ndef a():\n    global b\n    b = b + 1", "a").variables
    found = used("b = 2\ndef a(): return globals()['b']", "a")
    assert "b" in found.variables and found.uses_reflection and not used(SHARED, "judge").uses_reflection


def test_only_the_imports_that_are_used_are_given():
    assert used(SHARED, "judge").imports == (
        Import(0, "heldout", None),
        Import(0, "sdk", None),
        Import(1, "", "helpers"),
    )
    assert used("from a import *\nx = 1", "x").imports == (Import(0, "a", "*"),)


def test_a_variable_of_the_environment_is_named_only_in_a_string():
    assert used("MODEL = 1\ndef a(): return MODEL, env['STRICT']", "a").mentions.variables(
        ["MODEL", "STRICT"]
    ) == ["STRICT"]


def test_a_file_is_shared_when_it_holds_a_judge_or_an_evaluation():
    sources = ("heldout.run_race(a)", "def j(case): return Judgement('pass')", "heldout.Completed([])")
    assert [python_source(each).is_shared for each in sources] == [True, True, False]
    assert [python_source(each) for each in ("def", "\0", "1" + "+1" * 100_000)] == [None] * 3


def test_names_that_are_set_from_the_clock_or_the_job_differ_each_time():
    source = """
        STARTED = time.time()
        LOG: str = f"{STARTED}.txt"
        JOB = os.getenv("GITHUB_RUN_ID")
        NAME = os.getenv("MODEL")
        TIME = settings.time
        def f(self):
            self.run = uuid.uuid4()
            NAME = time.time()
    """
    assert python_source(dedent(source)).different_each_time == {"STARTED", "LOG", "JOB", "run"}


def test_a_function_is_found_by_its_first_line_and_a_lambda_by_its_columns():
    source = python_source("@tool\ndef a(): pass\nb = lambda: 1, lambda: (lambda: 22)")
    assert source.function_at(1, "a", ()).name == "a"
    assert source.function_at(1, "b", ()) is source.function_at(2, "a", ()) is None
    bodies = [
        ast.unparse(source.function_at(3, "<lambda>", each).body) for each in ((), [12], [13], [24, 32], [32])
    ]
    assert bodies == ["1", "1", "1", "lambda: 22", "22"]
