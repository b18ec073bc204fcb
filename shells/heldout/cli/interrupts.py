"""Turning Ctrl-C, SIGTERM and SIGHUP into the cancellation of an evaluation."""

import os
import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from threading import local

from heldout.signals import CancelSignal


def _undo_in_forks(numbers: Collection[int], undo: Callable[[], None]) -> None:
    """A process that an agent forks must not inherit our handlers, or `multiprocessing` could never terminate it.

    The signals are held back during the fork, since Python drops one that arrives before the child has started.
    """
    thread = local()

    def hold_back() -> None:
        thread.mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)

    def let_through() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, thread.mask)

    def in_child() -> None:
        undo()
        let_through()

    os.register_at_fork(before=hold_back, after_in_parent=let_through, after_in_child=in_child)


@contextmanager
def cancelled_by_signals() -> Iterator[CancelSignal]:
    cancel = CancelSignal()

    def handle(*_: object) -> None:
        if cancel.cancelled:  # asked twice: the code that blocks this thread is interrupted too
            raise KeyboardInterrupt
        cancel.cancel()

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    earlier = {number: signal.signal(number, handle) for number in numbers}

    def put_back() -> None:
        while earlier:
            signal.signal(*earlier.popitem())

    _undo_in_forks(numbers, put_back)
    try:
        yield cancel
    finally:
        put_back()
