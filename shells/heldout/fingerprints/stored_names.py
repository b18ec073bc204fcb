"""The names by which a results folder knows files: the same in any checkout, and free of what runs put in them."""

import os
from collections.abc import Iterable
from contextlib import suppress

from heldout.sandbox.hidden import is_shared_folder, within
from heldout_core.reports.fingerprints import is_withheld, withheld


def _as_text(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


class StoredNames:
    """Paths are given from `root`, the folder of the code."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._in_code = {"", ".", "..", "~"}
        self._names: dict[str, str] = {}  # by path
        self._paths: dict[str, str] = {}  # by name
        self._listings: dict[str, dict[str, str]] = {}

    def keep_clear(self, paths: Iterable[str]) -> None:
        """These stand in the code or are its own, so they can hold nothing of a task."""
        self._in_code.update(piece for path in paths for piece in path.split(os.sep))

    def is_in_code(self, path: str) -> bool:
        return os.path.basename(path) in self._in_code

    def _relative(self, path: str) -> str:
        if path.startswith(self._root + os.sep):
            return _as_text(path[len(self._root) + 1 :])
        if path == self._root or not is_shared_folder(os.path.commonpath([path, self._root])):
            return _as_text(os.path.relpath(path, self._root))
        if within(path, home := os.path.realpath(os.path.expanduser("~"))):
            return _as_text(os.path.join("~", os.path.relpath(path, home)))
        return _as_text(path)

    def of(self, path: str) -> str:
        if path not in self._names:
            pieces = self._relative(path).split(os.sep)
            name = "/".join([piece if piece in self._in_code else withheld(piece) for piece in pieces])
            self._names[path], self._paths[name] = name, path
        return self._names[path]

    def path_of(self, name: str) -> str:
        """A withheld name is looked for among those that are there now."""
        if name not in self._paths:
            path = os.sep if name.startswith("/") else self._root
            for piece in name.split("/"):
                if piece == "~":
                    path = os.path.realpath(os.path.expanduser("~"))
                elif is_withheld(piece):
                    path = os.path.join(path, self._by_withheld_name(path).get(piece, piece))
                else:
                    path = os.path.normpath(os.path.join(path, piece))
            self._paths[name] = path
        return self._paths[name]

    def _by_withheld_name(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            self._listings[folder] = {}
            with suppress(OSError):
                self._listings[folder] = {withheld(_as_text(name)): name for name in os.listdir(folder)}
        return self._listings[folder]

    def in_full(self, name: str) -> str:
        """For a message to the user, with nothing withheld that can be found."""
        return self._relative(self._paths[name]) if name in self._paths else name
