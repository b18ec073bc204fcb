"""A worker of the asyncio shell: it awaits coroutines on the loop, and makes plain calls on a thread beside it."""

import asyncio
from collections.abc import Awaitable, Callable, Generator
from contextlib import suppress
from contextvars import Context
from functools import partial
from inspect import isawaitable
from queue import SimpleQueue
from threading import Thread
from types import CoroutineType, coroutine

from heldout.fingerprints.reads import enter_run
from heldout.session.tracker import ActiveRun, RunTracker, make_call
from heldout_core.call_traits import is_async, is_non_blocking
from heldout_core.lifecycle.calls import Call, Raised, Returned, Step
from heldout_core.lifecycle.deadlines import may_interrupt
from heldout_core.lifecycle.run import late_release

_CLOCKS = (Step.START_CLOCK, Step.STOP_CLOCK)


class PendingCall:
    """A call on a side thread. Unlike a future, it can be awaited again after a cancellation."""

    def __init__(self) -> None:
        self.seen: Returned | Raised | None = None
        self._loop = asyncio.get_running_loop()
        self._waiter: asyncio.Future[None] | None = None

    def run(self, call: Call, context: Context) -> None:
        self.seen = context.run(make_call, call)
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self) -> Returned | Raised:
        # The first wait always suspends, so that the loop gets its turn however quick the call was.
        while self._waiter is None or self.seen is None:
            self._waiter = self._loop.create_future()
            await self._waiter
        return self.seen


class SideThread:
    """One thread, so a runtime's plain methods share it; a daemon, so a stuck one cannot block exit."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._thread: Thread | None = None

    def submit(self, job: Callable[[], object]) -> None:
        if self._thread is None:
            thread = Thread(target=self._serve, name="heldout-side", daemon=True)
            thread.start()
            self._thread = thread
        self._jobs.put(job)

    def send(self, call: Call, context: Context) -> PendingCall:
        pending = PendingCall()
        self.submit(partial(pending.run, call, context))
        return pending

    def close(self, *, wait: bool) -> None:
        """End the thread after its jobs. Only wait for one that is known to be idle."""
        self._jobs.put(None)
        if wait and self._thread:
            self._thread.join()

    def _serve(self) -> None:
        while job := self._jobs.get():
            job()


class Worker:
    def __init__(self) -> None:
        self.thread = SideThread()
        self._task: asyncio.Task[object] | None = None
        self._context = Context()
        self._awaiting: Step | None = None
        self._on_thread = False
        self._interrupted = False
        self._evicted = False

    async def complete(self, tracker: RunTracker, active: ActiveRun, context: Context) -> bool:
        """Take a run to its end, in a context of its own. False means that this worker was abandoned."""
        self._task, self._context = asyncio.current_task(), context
        context.run(enter_run, active)
        while call := active.call:
            if call.step in _CLOCKS or is_non_blocking(call.function):
                seen = make_call(call)
            else:
                seen = await self._call(active, call)
            if not tracker.observe(active, seen):
                if release := late_release(call.step, seen):
                    await self._call(active, release)
                self.thread.close(wait=False)
                return False
        return True

    def interrupt(self, active: ActiveRun) -> None:
        """Cancel a coroutine that was told to stop, once. Waiting for a thread ends only with abandonment."""
        stoppable = self._awaiting is not None and may_interrupt(self._awaiting)
        if self._task and not self._interrupted and (stoppable or (self._on_thread and active.abandoned)):
            self._interrupted = True
            self._task.cancel()

    def evict(self) -> None:
        """End an abandoned worker, even if its coroutine swallows the cancellation."""
        self._evicted = True
        if self._task:
            self._task.cancel()

    async def _call(self, active: ActiveRun, call: Call) -> Returned | Raised:
        try:
            seen = make_call(call) if is_async(call.function) else await self._call_on_thread(active, call)
            if type(seen) is Returned and isawaitable(seen.value):
                self._awaiting = call.step
                return Returned(await self._relay(seen.value))
            return seen
        except BaseException as error:
            return Raised(error)
        finally:
            if self._interrupted and self._task:
                self._task.uncancel()  # the cleanup that follows ignores cancellation
            self._awaiting = None
            self._on_thread = self._interrupted = False

    async def _call_on_thread(self, active: ActiveRun, call: Call) -> Returned | Raised:
        pending = self.thread.send(call, self._context)
        self._on_thread = True
        while True:
            try:
                seen = await pending.wait()
            except asyncio.CancelledError:
                if active.abandoned:
                    loop = asyncio.get_running_loop()
                    self.thread.submit(
                        partial(self._context.run, _release_on_thread, call.step, pending, loop)
                    )
                    raise
            else:
                self._on_thread = False
                return seen

    @coroutine
    def _relay(self, awaitable: Awaitable[object]) -> Generator[object, object, object]:
        """Await in the run's context, and drop a coroutine that goes on after this worker was evicted."""
        steps, within = awaitable.__await__(), self._context.run
        try:
            waiting_for = within(steps.send, None)
            while True:
                try:
                    yield waiting_for
                except BaseException as error:
                    waiting_for = within(steps.throw, error)
                    if self._evicted:
                        with suppress(Exception):
                            within(steps.close)
                        raise
                else:
                    waiting_for = within(steps.send, None)
        except StopIteration as end:
            return end.value


def _release_on_thread(step: Step, pending: PendingCall, loop: asyncio.AbstractEventLoop) -> None:
    """Release a plain factory's late value from its own thread, since the loop may be gone by then."""
    late = pending.seen  # the thread has made the call before it comes to this
    release = late and late_release(step, late)
    seen = make_call(release) if release else late
    if type(seen) is not Returned or type(seen.value) is not CoroutineType:
        return
    if release is None:
        seen.value.close()
        return
    releasing = _quietly(seen.value)
    if loop.is_running():
        with suppress(RuntimeError):  # it has closed since
            asyncio.run_coroutine_threadsafe(releasing, loop)
            return
    asyncio.run(releasing)


async def _quietly(release: Awaitable[object]) -> None:
    with suppress(BaseException):
        await release
