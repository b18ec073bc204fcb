"""Confinement in namespaces: a program's own /tmp, /dev/shm, terminals, processes and, if it has no network, loopback.

The rest of the machine is there, read-only, and Landlock still decides what of it may be read. What a program needs
from the machine's /tmp is reached by links from its own. Mounting it there would not do, since Landlock allows whatever
lies below a folder that it allows.
"""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress

from heldout.sandbox.grants import Grants
from heldout.sandbox.hidden import within
from heldout.sandbox.installations import DEVICES
from heldout.sandbox.landlock import READ, WRITE_FILE, Rules, grants_of
from heldout.sandbox.protocol import (
    FIXED,
    MACHINES_TMP,
    Confinement,
    ConfinementRequest,
    Folders,
    Launch,
    Place,
    View,
)

_SHM = "/dev/shm"


def _in_view(path: str) -> str:
    return MACHINES_TMP + path.removeprefix("/tmp") if within(path, "/tmp") else path


def _names_in_tmp(paths: Sequence[str]) -> set[str]:
    return {name for path in paths if path.startswith("/tmp/") and (name := path.split("/")[2])}


class Isolated(Confinement):
    def __init__(self, request: ConfinementRequest) -> None:
        super().__init__(request)
        required = request.required
        named = [*required.named, *required.sources, *required.writable, *required.installed]
        self._take(
            grants_of(self, request, namespaces=True),
            request.network,
            [self.program, *named, *self.env["PATH"].split(":")],
        )

    def _take(self, grants: Grants, network: bool, named: Sequence[str]) -> None:
        """`named` paths may lead to granted ones through links."""
        granted = [*grants.read, *grants.listed, *grants.write]
        self._rules, self._network = Rules(grants, network=True), network
        self._writable = [path for path in grants.write if path not in DEVICES]
        self._links = _names_in_tmp([*granted, *named])
        self._has_own_shm = not any(within(path, _SHM) for path in granted)

    @classmethod
    def empty(cls) -> "Isolated":
        """For finding out whether this works here."""
        nothing = cls.__new__(cls)
        nothing._take(Grants((), (), ()), False, ())
        return nothing

    def seen(self, place: Place) -> Folders:
        return FIXED._replace(workspace=place.folders.workspace) if place.keeps_path else FIXED

    def _view(self, place: Place) -> View:
        folders, rules = place.folders, self._rules
        targets = (
            FIXED._replace(workspace=_in_view(os.path.realpath(folders.workspace)))
            if place.keeps_path
            else FIXED
        )
        mounts = [(path, _in_view(path), "", "") for path in self._writable]
        allowed = [
            ("/proc", READ),
            ("/dev/pts", rules.write),
            ("/dev/ptmx", WRITE_FILE),
            ("/dev/tty", WRITE_FILE),
        ]
        if self._has_own_shm and not within(targets.workspace, _SHM):
            mounts.append(("tmpfs", _SHM, "tmpfs", ""))
            allowed.append((_SHM, rules.write))
        mounts += [(folder, target, "", "") for folder, target in zip(folders, targets, strict=True)]
        handled = int(rules.handled)
        return View(mounts, [(path, int(access) & handled) for path, access in allowed], self._network)

    def confine(self, launch: Launch, place: Place) -> AbstractContextManager[Launch]:
        kept_paths = [place.folders.workspace] if place.keeps_path else []
        for name in self._links | _names_in_tmp(kept_paths):
            with suppress(FileExistsError):  # from an earlier turn
                os.symlink(f"{MACHINES_TMP}/{name}", f"{place.folders.tmp}/{name}")
        return self._rules.applied_to(launch._replace(view=self._view(place)), place.folders)
