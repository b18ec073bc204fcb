"""A worker of the sync shell: one thread that makes all the calls of one run after another."""

from contextvars import copy_context
from threading import current_thread
from types import CoroutineType

from heldout.fingerprints.reads import enter_run
from heldout.session.tracker import ActiveRun, RunTracker, make_call
from heldout_core.errors import Refusal
from heldout_core.lifecycle.calls import Call, Raised, Returned
from heldout_core.lifecycle.run import late_release


def work(tracker: RunTracker, active: ActiveRun | None) -> None:
    """`active` is a run to take over from a worker that was abandoned."""
    while active := active or tracker.start_run(current_thread()):
        if not copy_context().run(_complete, tracker, active):
            return
        active = None


def _complete(tracker: RunTracker, active: ActiveRun) -> bool:
    """Take a run to its end. False means that this worker was abandoned."""
    enter_run(active)
    while call := active.call:
        seen = _make_plain_call(call)
        if not tracker.observe(active, seen):
            if release := late_release(call.step, seen):
                _make_plain_call(release)
            return False
    return True


def _make_plain_call(call: Call) -> Returned | Raised:
    """Nothing here can await, and an async `dispose` must not pass for one that ran."""
    seen = make_call(call)
    if type(seen) is Returned and type(seen.value) is CoroutineType:
        seen.value.close()
        return Raised(Refusal("it is async; use heldout.aio.run_evaluation"))
    return seen
