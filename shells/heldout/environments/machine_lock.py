"""A lock for a check that has to share the machine's network, /tmp or list of processes.

While it runs, no other such check does, and no agent that could answer on its port or read its command. The locks are
files, so they hold between evaluations too, and end with a process that is killed.
"""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from heldout.storage.cache import locked
from heldout_core.messages import Signal


class MachineLock:
    def __init__(self, folder: Path) -> None:
        # Whoever waits to be alone holds the gate, so that new agents cannot keep it waiting for ever.
        self._gate, self._machine = folder / "heldout-turns-gate", folder / "heldout-turns"
        self._held: dict[str, ExitStack] = {}

    def join(self, run_id: str, signal: Signal) -> None:
        """Before an agent starts, so that the wait is no part of its time."""
        self._held[run_id] = held = ExitStack()
        with locked(self._gate, fcntl.LOCK_EX, signal):
            held.enter_context(locked(self._machine, fcntl.LOCK_SH, signal))

    def leave(self, run_id: str) -> None:
        if held := self._held.pop(run_id, None):
            held.close()

    @contextmanager
    def alone(self, signal: Signal) -> Iterator[None]:
        with locked(self._gate, fcntl.LOCK_EX, signal), locked(self._machine, fcntl.LOCK_EX, signal):
            yield

    def close(self) -> None:
        for run_id in list(self._held):
            self.leave(run_id)
