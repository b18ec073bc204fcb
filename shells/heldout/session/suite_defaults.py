"""The judge and the pattern for answers that a suite names for itself."""

from collections.abc import Sequence

from attrs import evolve

from heldout_core.errors import invalid_options
from heldout_core.lifecycle.settings import Settings
from heldout_core.suites.task import Task


def with_suite_defaults(settings: Settings, tasks: object) -> Settings:
    """What a `suite.toml` says about grading holds wherever the caller's options say nothing."""
    found = (
        {task.suite_defaults for task in tasks if type(task) is Task}
        if isinstance(tasks, Sequence)
        else set()
    )
    if (
        len({each and (each.judge, each.judge_command, each.extract) for each in found}) > 1
        and settings.judge is None
    ):
        raise invalid_options(
            "the tasks come from suites that are graded differently; pass judge=, or run them apart"
        )
    if len(found) != 1 and settings.judge is not None:
        return settings
    if (defaults := next(iter(found), None)) is None:
        return settings
    from heldout import judges  # noqa: PLC0415 - heavy

    judge = settings.judge
    if judge is None and defaults.judge:
        judge = judges.named(defaults.judge, defaults.folder)
    elif judge is None and defaults.judge_command:
        judge = judges.command_in(defaults.folder, defaults.judge_command)
    return evolve(settings, judge=judge, extract=settings.extract or defaults.extract)
