"""Finding the files that runs write without being seen to, such as the log of a program that is not confined."""

from collections.abc import Iterator

from heldout.fingerprints.files import is_script, stamp_of
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.sandbox.hidden import within


class OutputFinder:
    """The user may also edit a file while runs go on, and that must count as a change.

    So a file is taken for an output only if the first run changed it, or it keeps changing, or runs were given it
    to write. Source is never one.
    """

    def __init__(self, fingerprint: Fingerprint) -> None:
        self._fingerprint = fingerprint
        self._is_first_look = True
        self._changed_once: set[str] = set()

    def _is_writable(self, path: str) -> bool:
        return any(within(path, each) for each in self._fingerprint.writable)

    def look(self) -> Iterator[tuple[str, bool]]:
        """Each new output, and whether runs are likely to write others like it."""
        own, is_first_look = self._fingerprint, self._is_first_look
        self._is_first_look = False
        if own.is_confined and not own.writable:
            return
        for path, before in list(own.stamps.items()):
            is_writable = self._is_writable(path)
            if not (is_writable or own.may_write_unseen(path)) or (now := stamp_of(path)) == before:
                continue
            own.stamps[path] = now
            if (is_writable or is_first_look or path in self._changed_once) and not is_script(path):
                yield path, True
            self._changed_once.add(path)
        for path in own.find_files():
            if path not in own.stamps and not is_script(path):
                is_writable = self._is_writable(path)
                if is_writable or own.may_write_unseen(path):
                    yield path, is_writable or is_first_look
