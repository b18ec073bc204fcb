"""The runs under way: the one place where both shells keep the core's states, under one lock.

Workers call `start_run` and `observe`; the driver calls `check_deadlines`. Under the lock, only the core is called.
"""

from collections.abc import Callable, Sequence
from copy import copy
from threading import Lock
from typing import NamedTuple

from heldout.clock import awake
from heldout.signals import CancelSignal
from heldout_core.lifecycle.calls import (
    Abandoned,
    Call,
    Observation,
    Raised,
    Returned,
    Run,
    RunCallbacks,
    Step,
)
from heldout_core.lifecycle.deadlines import check_deadline, stop_time
from heldout_core.lifecycle.failures import Failures
from heldout_core.lifecycle.run import RunState, advance, begin
from heldout_core.lifecycle.schedule import Plan, Schedule, Start, Stop, Wait
from heldout_core.lifecycle.settings import Settings
from heldout_core.reports.records import RunRecord

_LONGEST_SLEEP_SECONDS = 60.0
# After cancellation a call can be due as soon as it starts.
_CANCELLED_POLL_SECONDS = 0.05
_RUN = Step.RUN  # looked up once, since a member of an enum is slow to get


def make_call(call: Call) -> Returned | Raised:
    try:
        return Returned(call.function(*call.arguments))
    except BaseException as error:
        return Raised(error)


class ActiveRun:
    """A run in the hands of one worker. When that worker is abandoned, a copy goes to a new one."""

    __slots__ = (
        "__weakref__",
        "abandoned",
        "began",
        "call",
        "signal",
        "state",
        "told_at",
        "unlink",
        "worker",
    )

    def __init__(self, state: RunState, call: Call | None, signal: CancelSignal, worker: object) -> None:
        self.state, self.call, self.worker = state, call, worker
        self.signal = signal  # the runtime's, which the run's timeout fires
        self.unlink: Callable[[], None] | None = None  # detaches that signal from the shared one
        self.began = awake.now()
        self.told_at: float | None = None
        self.abandoned = False


class Overdue(NamedTuple):
    """The runs whose calls are to stop, the abandoned ones beside their copies, and how long to sleep."""

    told: list[ActiveRun]
    replaced: list[tuple[ActiveRun, ActiveRun]]
    sleep: float


class RunTracker:
    def __init__(self) -> None:
        self.signal = CancelSignal()
        self.failures = Failures()
        self.runs: Sequence[dict[str, RunRecord]] = ()  # the runs so far, by candidate and run id
        self.counted: Sequence[Sequence[int]] | None = None  # which runs make the result, if not all
        self.concurrency = 0
        # The driver sets this. It is not a callback of the signal, because runtimes can reach those.
        self.wake: Callable[[], object] = lambda: None
        self._schedule = Schedule(Plan(order=()))
        self._callbacks: Sequence[RunCallbacks] = ()
        self._next: Start | Wait | Stop | None = None  # what the schedule said, until a worker acts on it
        self._cleanup_seconds = self._shortest_deadline = _LONGEST_SLEEP_SECONDS
        self._active: set[ActiveRun] = set()
        self._lock = Lock()

    def load(
        self,
        schedule: Schedule,
        runs: Sequence[dict[str, RunRecord]],
        callbacks: Sequence[RunCallbacks],
        settings: Settings,
    ) -> None:
        self._schedule, self.runs, self._callbacks = schedule, runs, callbacks
        self.concurrency = settings.concurrency
        self._cleanup_seconds = settings.cleanup_timeout_ms / 1000
        timeouts = [each.timeout for each in callbacks if each.timeout]
        self._shortest_deadline = min(_LONGEST_SLEEP_SECONDS, self._cleanup_seconds, *timeouts)

    def has_runs_to_start(self) -> bool:
        """Asked while idle. Workers end whenever the schedule says to wait, and this lets new ones begin."""
        if self.signal.cancelled:
            return False
        self._schedule, self._next = self._schedule.next(self.runs)
        if isinstance(self._next, Stop):
            self.counted = self._next.counted
            if self._next.error:
                self.fail(self._next.error)
        return isinstance(self._next, Start)

    @property
    def idle(self) -> bool:
        with self._lock:
            return not self._active and (isinstance(self._next, Wait | Stop) or self.signal.cancelled)

    def under_way(self) -> list[ActiveRun]:
        """Any thread may ask at any time, so no lock is taken. Copying a set is atomic."""
        return list(self._active)

    def stop(self) -> None:
        self._fire(self.signal)
        self.wake()

    def _fire(self, signal: CancelSignal) -> None:
        try:
            signal.cancel()
        except KeyboardInterrupt as interrupt:  # raised in a listener, on a thread that still has work to do
            self.fail(interrupt)

    def fail(self, failure: BaseException) -> None:
        with self._lock:
            self.failures = self.failures.after(failure)
        self.stop()

    def record(self, candidate: int, run: RunRecord) -> None:
        with self._lock:
            self.runs[candidate][run.run_id] = run
            self._schedule = self._schedule.after(run, candidate)

    def start_run(self, worker: object) -> ActiveRun | None:
        """None when no run may start now."""
        with self._lock:
            if self._next is None and not self.signal.cancelled:
                self._schedule, self._next = self._schedule.next(self.runs)
            if isinstance(start := self._next, Start) and not self.signal.cancelled:
                self._next, callbacks = None, self._callbacks[start.candidate]
                own = CancelSignal() if callbacks.timeout else self.signal
                state, call, _ = begin(Run(callbacks, start.planned, self.signal, own))
                self._active.add(active := ActiveRun(state, call, own, worker))
                if callbacks.timeout:
                    active.unlink = self.signal.on_cancel(own.cancel)
                return active
        self.wake()
        return None

    def observe(self, active: ActiveRun, seen: Observation) -> bool:
        """Move a run on. False means that the worker was abandoned and its observation no longer counts."""
        now, run = awake.now(), active.state.run
        timeout = run.callbacks.timeout
        if active.state.step is _RUN and run.callbacks.add_agent_time and not active.abandoned:
            run.callbacks.add_agent_time(run.planned.run_id, now - active.began)
        overdue = timeout is not None and now >= active.began + timeout
        # The core is pure, so this is safe to do before knowing whether it counts.
        state, call, failure = advance(active.state, seen, self.signal.cancelled, overdue)
        with self._lock:
            if active.abandoned:
                return False
            active.state, active.call, active.began, active.told_at = state, call, now, None
            if failure is not None:
                self.failures = self.failures.after(failure)
            if call is None:
                self._active.remove(active)
        if failure is not None:
            self.stop()
        if call is None and active.unlink:
            active.unlink()
        return True

    def check_deadlines(self) -> Overdue:
        now, cancelled = awake.now(), self.signal.cancelled
        told, timed_out, replaced = [], [], []
        # A call that starts while the driver sleeps cannot be due sooner than this.
        next_check = now + self._shortest_deadline
        with self._lock:
            for active, call in [(each, each.call) for each in self._active if each.call]:
                timeout = active.state.run.callbacks.timeout
                stop_at = stop_time(call.step, active.began, cancelled, timeout, self._cleanup_seconds)
                deadline = check_deadline(call, stop_at, active.told_at, now)
                if deadline.tell_to_stop:
                    active.told_at = now
                    told.append(active)
                    if call.step is Step.RUN:
                        timed_out.append(active.signal)
                if deadline.abandon:
                    replaced.append((active, self._abandon(active)))
                else:
                    next_check = min(next_check, deadline.next_check)
            if cancelled and self._active:
                next_check = min(next_check, now + _CANCELLED_POLL_SECONDS)
        for signal in timed_out:
            self._fire(signal)
        for _, successor in replaced:
            self.observe(successor, Abandoned())
        return Overdue(told, replaced, next_check - now)

    def _abandon(self, active: ActiveRun) -> ActiveRun:
        successor = copy(active)
        active.abandoned = True
        self._active.remove(active)
        self._active.add(successor)
        return successor
