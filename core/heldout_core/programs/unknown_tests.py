"""Whether a name in `must_pass` that a report lacks is a fault of the task, where no reference solution can tell.

A test may be missing because the work is: its file cannot be loaded yet, or the runner stopped before it. That has to
show. Otherwise the name is taken for unknown, and no agent is failed for it.
"""

import re
from collections.abc import Collection, Sequence

from heldout_core.programs.checks import CheckRun
from heldout_core.programs.diagnosis import all_said
from heldout_core.programs.tested import Ended, dotted
from heldout_core.suites.task import Check, Task

_LARGEST_SEARCHED = 4_194_304
_MOST_NAMED = 3
# What runners say when they did not get to every test.
_STOPPED_SHORT = re.compile(
    "|".join(
        (
            r"collection failure|errors? during collection|stopping after \d+ failure",  # pytest
            r"Failed to import test module|\bsetUp(?:Class|Module) \(",  # unittest
            r"Test suite failed to run|Failed Suites \d|\"before (?:all|each)\" hook",  # jest, vitest and mocha
            r"\[(?:build|setup) failed\]|(?m:^panic: )",  # Go
            r"not run due to|could not compile",  # nextest
            r"COMPILATION ERROR|Compilation failed|initializationError",  # Maven and Gradle
        )
    )
)


def _without_parameters(name: str) -> str:
    return name.partition("[")[0]


def _own_name(name: str) -> str:
    return dotted(_without_parameters(name)).rpartition(".")[2]


def _task_text(task: Task, check: Check) -> str:
    files = (*task.hidden_files, *task.starter_files)
    contents = (file.content.decode(errors="replace") for file in files if file.size <= _LARGEST_SEARCHED)
    return "\n".join([*check.command, task.prompt, *(file.path for file in files), *contents])


def _stopped_short(task: Task, run: CheckRun) -> bool:
    if run.exit_status is None or not run.reported:
        return True
    failed = {each.name for each in run.reported if each.ended is Ended.FAILED}
    if run.exit_status and not failed:  # the check failed, and no test says why
        return True
    if any(
        file.path in failed for file in (*task.hidden_files, *task.starter_files)
    ):  # it could not be loaded
        return True
    return bool(_STOPPED_SHORT.search(all_said(run)))


def _below_no_failure(names: Sequence[str], run: CheckRun) -> list[str]:
    """A file, a class or a parent test that fails or is skipped as a whole is reported in the place of its tests."""
    undone = {
        dotted(each_name)
        for each in run.reported
        if each.ended is not Ended.PASSED
        for each_name in (each.name, each.full_name)
    }
    undone -= {dotted(each.group) for each in run.reported if each.group != each.name}  # these were loaded

    def is_below(name: str) -> bool:
        parts = dotted(_without_parameters(name)).split(".")
        return any(".".join(parts[:count]) in undone for count in range(1, len(parts)))

    return [name for name in names if not is_below(name)]


def _with_unwritten_words(names: Sequence[str], text: str) -> list[str]:
    """Runners build names from paths, titles and numbers, so only the words are looked for."""
    words = {name: set(re.findall(r"[^\W\d_]+", _without_parameters(name).lower())) for name in names}
    unwritten = {word for word in set().union(*words.values()) if word not in text}
    return [name for name in names if words[name] & unwritten]


def unknown_tests(task: Task, check: Check, run: CheckRun, never_seen: Collection[str]) -> list[str]:
    """`never_seen` are the names that doing nothing did not report either."""
    missing = [name for name in run.unreported if name in never_seen]
    if not missing:
        return []
    text = _task_text(task, check)
    unexplained = [] if _stopped_short(task, run) else _below_no_failure(missing, run)
    lacking = set(run.unreported)  # each of these stands among the tests as a failure
    if any(each.ended is Ended.FAILED and each.name not in lacking for each in run.tests or ()):
        # The run fails anyway, and that may have kept a later step from running a test that the task does have.
        not_run = set(re.findall(r"\w+", text)) - {_own_name(each.name) for each in run.reported}
        unexplained = [name for name in unexplained if _own_name(name) not in not_run]
    unknown = set(unexplained)
    if not (task.setup or task.container or check.allow_read):  # any of those could bring tests of its own
        unknown.update(_with_unwritten_words(missing, text.lower()))
    return [name for name in missing if name in unknown]


def unknown_tests_message(check: Check, names: Sequence[str]) -> str:
    """Parameters are left out, since they may be answers."""
    shown = [
        f"{_without_parameters(name)!r} (item {check.must_pass.index(name) + 1})"
        for name in names[:_MOST_NAMED]
    ]
    if len(names) > _MOST_NAMED:
        shown.append(f"{len(names) - _MOST_NAMED:,} more")
    return (
        f"no test was found for {', '.join(shown)} in must_pass; correct the name or, "
        "if the test exists only once the work is done, add a solution folder that shows it"
    )
