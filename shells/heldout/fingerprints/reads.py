"""Whose doing an access to a file or a variable is: a run's agent or judge, or a line of a module being imported."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from threading import current_thread
from types import FrameType
from typing import NamedTuple, Protocol
from weakref import ref

from heldout.fingerprints.accesses import Access, Listener, listening
from heldout.fingerprints.files import is_users
from heldout.sandbox.hidden import within
from heldout_core.lifecycle.calls import RunCallbacks, Step
from heldout_core.lifecycle.run import RunState

_AGENT_STEPS = (Step.CREATE_RUNTIME, Step.RUN)


class Listeners(NamedTuple):
    agent: Listener | None
    judge: Listener | None


class _Run(Protocol):
    state: RunState


# The reference is weak, so that nothing of a task can be reached from the context of its run.
_current_run: ContextVar[ref[_Run] | None] = ContextVar("heldout_run", default=None)


def enter_run(run: _Run) -> None:
    """A worker calls this in the context of each run."""
    _current_run.set(ref(run))


def _runs_at_work(under_way: Callable[[], Sequence[_Run]]) -> Sequence[_Run]:
    """A thread of the user's own has no run. It works for the agents under way or, without any, for the judges."""
    if (current := _current_run.get()) and (run := current()):
        return [run]
    if current_thread().name.startswith("heldout-"):
        return []
    runs = under_way()
    return [run for run in runs if run.state.step in _AGENT_STEPS] or runs


def _is_in_workspace(path: str, state: RunState) -> bool:
    """A user's own workspace may be the whole project, and then it holds more than the run's files."""
    case = getattr(state, "case", None)
    workspace = case.workspace_path if case else getattr(state, "path", None)
    if workspace is None:
        return False
    return within(path, folder := os.path.realpath(workspace)) and not within(os.getcwd(), folder)


def _outside_workspace(listener: Listener, state: RunState, access: Access, name: str) -> None:
    if access in (Access.VARIABLE, Access.START) or not _is_in_workspace(name, state):
        listener(access, name)


def watching(
    callbacks: RunCallbacks, listeners: Listeners, under_way: Callable[[], Sequence[_Run]]
) -> AbstractContextManager[None]:
    """Tell the listeners what the runs that are made with these callbacks use."""
    by_step = {**dict.fromkeys(_AGENT_STEPS, listeners.agent), Step.JUDGE: listeners.judge}

    def audience() -> list[Listener]:
        return [
            partial(_outside_workspace, listener, state)
            for run in _runs_at_work(under_way)
            if (state := run.state).run.callbacks is callbacks and (listener := by_step.get(state.step))
        ]

    return listening(audience)


class AccessAtImport(NamedTuple):
    """`module` and `line` are those of the user's top-level statement that was running."""

    module: str
    line: int
    access: Access
    name: str


accesses_at_import: dict[AccessAtImport, None] = {}


def _note_at_import(access: Access, name: str) -> None:
    frame: FrameType | None = sys._getframe()
    while frame and not (frame.f_code.co_name == "<module>" and is_users(frame.f_code.co_filename)):
        frame = frame.f_back
    if frame and (module := os.path.realpath(frame.f_code.co_filename)) != name:
        accesses_at_import[AccessAtImport(module, frame.f_lineno, access, name)] = None


def watching_imports() -> AbstractContextManager[None]:
    """Remember what the user's modules use while they are imported, for the fingerprints that are made later."""
    return listening(lambda: [_note_at_import])
