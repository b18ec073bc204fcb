"""Trying a call again after a fault that may pass."""

import os
from collections.abc import Callable
from typing import TypeVar

from heldout_core.errors import Refusal
from heldout_core.messages import Signal

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 60
_Value = TypeVar("_Value")


class PassingFault(Refusal):
    """A fault that may be gone on the next try. `wait` is how long its source asked to be left alone."""

    wait: float | None = None


def retrying(attempt: Callable[[], _Value], signal: Signal, tries: int) -> _Value:
    """Each pause is twice the last, and none outlasts the signal."""
    for number in range(tries - 1):
        try:
            return attempt()
        except PassingFault as fault:
            # The jitter keeps runs that failed together from trying again together.
            pause = (
                _FIRST_PAUSE_SECONDS * 2**number * (1 + os.urandom(1)[0] / 1024)
                if fault.wait is None
                else fault.wait
            )
            if signal.wait(min(pause, _LONGEST_PAUSE_SECONDS)):
                raise
    return attempt()
