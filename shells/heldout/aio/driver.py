"""Takes a session through its steps: starts a task for each worker, and watches deadlines from the caller's task."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from contextvars import copy_context
from typing import TypeVar, cast

from heldout.aio.worker import SideThread, Worker
from heldout.session.session import Session
from heldout.session.tracker import ActiveRun, RunTracker
from heldout_core.lifecycle.calls import Call, Raised, Step
from heldout_core.lifecycle.deadlines import GRACE_SECONDS

_Value = TypeVar("_Value")
# The loop holds tasks weakly, and an abandoned one outlives its evaluation.
_tasks: set[asyncio.Task[None]] = set()
# Runs that never wait would hold the loop, so a worker goes on in a new task after this long.
_SLICE_SECONDS = 0.002
_LAST_CANCELLATION_SECONDS = 1


async def conduct(session: Session[_Value]) -> _Value:
    try:
        await _off_loop(session.open, session.tracker.fail)
        while session.tracker.has_runs_to_start():
            await _make_runs(session.tracker)
    except BaseException as error:
        session.tracker.fail(error)
    late: list[BaseException] = []
    try:
        return await _off_loop(session.close, late.append)
    finally:
        if late:
            raise late[0]


def conduct_on_new_loop(session: Session[_Value]) -> _Value:
    """Not `asyncio.run`, which would wait for ever for a thread that an abandoned agent is stuck in."""
    if asyncio._get_running_loop():  # as in an async test; a thread can run only one loop
        context = copy_context()
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(lambda: context.run(lambda: conduct_on_new_loop(session))).result()
            finally:
                session.tracker.stop()  # in case this thread was interrupted
    with closing(asyncio.new_event_loop()) as loop:
        try:
            return loop.run_until_complete(conduct(session))
        finally:
            if left := asyncio.all_tasks(loop):
                for task in left:
                    task.cancel()
                loop.run_until_complete(asyncio.wait(left, timeout=_LAST_CANCELLATION_SECONDS))


async def _off_loop(function: Callable[[], _Value], cancelled: Callable[[BaseException], None]) -> _Value:
    """Do our own blocking work off the loop, and see it through even when the caller is cancelled."""
    thread = SideThread()
    pending = thread.send(Call(Step.FINISHED, function), copy_context())
    seen = None
    while seen is None:
        try:
            seen = await pending.wait()
        except asyncio.CancelledError as error:
            cancelled(error)
    thread.close(wait=True)
    if isinstance(seen, Raised):
        raise seen.error
    return cast(_Value, seen.value)


async def _make_runs(tracker: RunTracker) -> None:
    """Do the tracker's runs. The caller's cancellation is noted, and the cleanup still happens."""
    abandoned = _AbandonedWorkers()
    try:
        await _watch_deadlines(tracker, abandoned)
    finally:
        await abandoned.close()


async def _watch_deadlines(tracker: RunTracker, abandoned: "_AbandonedWorkers") -> None:
    loop, context, woken = asyncio.get_running_loop(), copy_context(), asyncio.Event()
    workers: dict[Worker, asyncio.Task[None]] = {}

    def wake() -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(woken.set)

    def start(worker: Worker, active: ActiveRun | None) -> None:
        _tasks.add(task := loop.create_task(work(worker, active), context=context.copy()))
        task.add_done_callback(_tasks.discard)
        workers[worker] = task
        if active:
            active.worker = worker

    async def work(worker: Worker, active: ActiveRun | None) -> None:
        task, slice_end = asyncio.current_task(), loop.time() + _SLICE_SECONDS
        while (active := active or tracker.start_run(worker)) and await worker.complete(
            tracker, active, context.copy()
        ):
            if loop.time() > slice_end or (task and task.cancelling()):
                start(worker, None)
                return
            active = None

    tracker.wake = wake
    for _ in range(tracker.concurrency):
        start(Worker(), None)
    while not (tracker.idle and all(task.done() for task in workers.values())):
        told, replaced, sleep = tracker.check_deadlines()
        for active in [*told, *(stuck for stuck, _ in replaced)]:
            cast(Worker, active.worker).interrupt(active)
        for stuck, successor in replaced:
            lost = cast(Worker, stuck.worker)
            abandoned.add(lost, workers.pop(lost))
            start(Worker(), successor)
        alarm = loop.call_later(0 if tracker.idle else sleep, woken.set)
        try:
            await woken.wait()
        except asyncio.CancelledError as error:
            tracker.fail(error)
        alarm.cancel()
        woken.clear()
    for worker in workers:
        worker.thread.close(wait=True)


class _AbandonedWorkers:
    """Lets the loop close although code that was abandoned on it will not stop.

    A closing loop cancels every task and waits for all of them. A worker cannot tell that cancellation from a
    timeout inside its coroutine. Nothing else ever cancels this class's own task, so it can, and evicts them.
    """

    def __init__(self) -> None:
        self._workers: dict[asyncio.Future[None], Worker] = {}
        self._closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._watch())
        _tasks.add(self._task)
        self._task.add_done_callback(_tasks.discard)

    def add(self, worker: Worker, task: asyncio.Task[None]) -> None:
        self._workers[task] = worker
        task.add_done_callback(self._workers.pop)

    async def close(self) -> None:
        """No more workers will be abandoned. The watch ends when the last of those that were has ended."""
        self._closed.set_result(None)
        if not self._workers:
            await asyncio.wait([self._task])

    async def _watch(self) -> None:
        grace = None
        while pending := [each for each in (self._closed, *self._workers) if not each.done()]:
            try:
                await asyncio.wait(pending, timeout=grace)
            except asyncio.CancelledError:
                grace = GRACE_SECONDS
            else:
                if grace:
                    for worker in self._workers.values():
                        worker.evict()
