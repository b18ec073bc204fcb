"""Choosing the shell for callers that block, and that take plain and async candidates alike: commands and tests."""

from collections.abc import Callable, Sequence

from heldout.candidates import AsyncCandidate
from heldout.session.lineup import Lineup
from heldout.session.session import EvaluationSession, Reports
from heldout.session.suite_defaults import with_suite_defaults
from heldout.sync import driver, evaluation
from heldout_core.call_traits import is_async
from heldout_core.lifecycle.settings import Settings
from heldout_core.suites.task import Task


def session_and_driver(
    lineup: Lineup, tasks: Sequence[Task], settings: Settings
) -> tuple[EvaluationSession, Callable[[EvaluationSession], Reports]]:
    settings = with_suite_defaults(settings, tasks)
    async_candidate = any(
        isinstance(each, AsyncCandidate) or is_async(getattr(each, "create_runtime", None))
        for each in lineup.candidates
    )
    if not (async_candidate or settings.async_options()):
        return evaluation.new_session(lineup, tasks, settings), driver.conduct
    from heldout.aio.driver import conduct_on_new_loop  # noqa: PLC0415 - asyncio is heavy
    from heldout.aio.evaluation import new_session  # noqa: PLC0415

    return new_session(lineup, tasks, settings), conduct_on_new_loop
