"""What this machine can do to confine a program, found by trying."""

import os
import sys
import tempfile
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING

from heldout.programs.processes import SupervisorPool, execute
from heldout.programs.resources import SharedResources
from heldout.sandbox.protocol import FIXED, Confinement, Execution, Folders, Launch, Place, Sandbox
from heldout.sandbox.wrapper import Wrapped
from heldout.signals import CancelSignal
from heldout.storage.cache import cache_root
from heldout.workspaces.copies import shows_every_change
from heldout.workspaces.scratch import Scratch
from heldout_core.errors import Refusal, unwrap
from heldout_core.programs.visibility import check_landlock
from heldout_core.suites.task import Task

if TYPE_CHECKING:
    from heldout.programs.containers import Containers

_known: dict[object, bool] = {}  # a kernel does not change while a process runs


def supervisors(resources: SharedResources) -> SupervisorPool:
    return resources.shared(SupervisorPool)


def landlock_abi() -> int:
    if sys.platform != "linux":
        return 0
    from heldout.sandbox.landlock import kernel_abi  # noqa: PLC0415 - landlockpy is installed on Linux only

    return kernel_abi()


def _can_isolate(scratch: Scratch, pool: SupervisorPool) -> bool:
    from heldout.sandbox.namespaces import Isolated  # noqa: PLC0415 - landlockpy is installed on Linux only

    made = [scratch.folder() for _ in range(3)]
    place = Place(Folders(*(str(each.path) for each in made)), keeps_path=False)
    try:
        with (
            suppress(Refusal, OSError),
            Isolated.empty().confine(Launch((), {}, FIXED.workspace), place) as launch,
        ):
            return execute(pool, Execution(launch=launch), CancelSignal()).exit_status == 0
        return False
    finally:
        for each in made:
            each.cleanup()


def _is_refused(what: str) -> bool:
    return os.environ.get(f"HELDOUT_{what}", "").lower() == "off"


def has_namespaces(resources: SharedResources) -> bool:
    if not resources.sandbox.is_landlock or _is_refused("NAMESPACES") or not landlock_abi():
        return False
    if "namespaces" not in _known:
        with closing(Scratch()) as scratch:
            _known["namespaces"] = _can_isolate(scratch, supervisors(resources))
    return _known["namespaces"]


def keep_out_of_tmp(resources: SharedResources) -> None:
    """Without namespaces a check may have to be given /tmp, and other runs' folders must not come with it."""
    if resources.sandbox.is_landlock and tempfile.gettempdir() == "/tmp" and not has_namespaces(resources):
        with suppress(OSError):
            if root := cache_root():
                root.mkdir(parents=True, exist_ok=True)
                resources.scratch_parent = str(root) if os.access(root, os.W_OK) else None


def can_reuse_copies(resources: SharedResources) -> bool:
    """Only a confined program is sure to leave no process behind that still holds its files."""
    if not resources.sandbox.is_landlock or _is_refused("REUSED_COPIES"):
        return False
    if (disk := os.stat(resources.scratch.root).st_dev) not in _known:
        folder = resources.scratch.folder()
        _known[disk] = shows_every_change(str(folder.path))
        folder.cleanup()
    return _known[disk]


def containers_of(resources: SharedResources) -> "Containers":
    from heldout.programs.containers import Containers  # noqa: PLC0415 - heavy

    return resources.one(Containers, partial(Containers, resources))


def sandbox_of(resources: SharedResources, task: Task, install: str | None = None) -> Sandbox:
    """A task that has a container runs in it, whatever is chosen for the others."""
    if container := resources.container_of(task):
        return containers_of(resources).sandbox(container, install, is_lasting=bool(task.steps))
    choice = resources.sandbox
    if not choice.is_landlock:
        return partial(Wrapped, choice.wrapper) if choice.wrapper else Confinement
    if not landlock_abi():
        unwrap(check_landlock(abi=0, network=True))
    from heldout.sandbox.landlock import Landlocked  # noqa: PLC0415 - landlockpy is installed on Linux only
    from heldout.sandbox.namespaces import Isolated  # noqa: PLC0415

    is_isolated = has_namespaces(resources)
    resources.in_force.confinement = (
        f"Landlock ABI {landlock_abi()}, {'with' if is_isolated else 'no'} namespaces"
    )
    return Isolated if is_isolated else Landlocked
