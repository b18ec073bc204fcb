"""`heldout doctor` and `heldout cache`, which are about this machine."""

import os
import shutil
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from heldout.programs.machine import can_reuse_copies, has_namespaces, landlock_abi
from heldout.programs.resources import SharedResources, preparing
from heldout.sandbox.containers.engine import Engine, find_engine
from heldout.sandbox.containers.images import remove_images
from heldout.sandbox.hidden import HiddenPaths
from heldout.signals import CancelSignal
from heldout.storage.attempts import RunKeeper
from heldout.storage.cache import SEARCHED, Cache, cache_root
from heldout_core.display import counted
from heldout_core.errors import ErrorCode
from heldout_core.limits import MIB
from heldout_core.programs.visibility import SandboxChoice
from heldout_core.rendering.machine import NAMESPACE_SETTINGS, Machine, machine_text


def _setting(name: str) -> str | None:
    with suppress(OSError):
        return Path("/proc/sys", name.replace(".", "/")).read_text().strip()
    return None


def doctor() -> None:
    """Say what this machine can do to keep runs apart, and what would improve that."""
    with ExitStack() as stack:
        resources = SharedResources(
            stack=stack,
            signal=CancelSignal(),
            sandbox=SandboxChoice("landlock"),
            known_hidden=HiddenPaths(frozenset(), frozenset()),
            keeper=RunKeeper(None, None),
            environment=os.environ,
        )
        machine = Machine(
            is_linux=sys.platform == "linux",
            landlock_abi=landlock_abi(),
            has_namespaces=has_namespaces(resources),
            reuses_copies=can_reuse_copies(resources),
            settings={name: _setting(name) for name in NAMESPACE_SETTINGS},
            turned_off=[
                name
                for name in ("HELDOUT_NAMESPACES", "HELDOUT_REUSED_COPIES")
                if os.environ.get(name, "").lower() == "off"
            ],
            engine=find_engine(),
            is_in_container=any(map(os.path.exists, ("/.dockerenv", "/run/.containerenv"))),
        )
    typer.echo(machine_text(machine))


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Drop all that no evaluation is using.")] = False,
    images: Annotated[
        bool, typer.Option("--clear-images", help="Remove the images that heldout built.")
    ] = False,
) -> None:
    """Say where the results of setups are kept and how much they take, or clear them."""
    if (root := cache_root()) is None:
        return typer.echo("The cache is off, or there is no home folder for it; HELDOUT_CACHE names one.")
    with closing(Cache(root)) as found:
        if clear:
            found.shrink(-1)
            shutil.rmtree(root / SEARCHED, ignore_errors=True)
        if images:
            with preparing("removing images", ErrorCode.CLEANUP_FAILED), closing(Engine()) as engine:
                typer.echo(f"Removed {counted(remove_images(engine), 'image')}.")
        held = found.entries()
    size = f"{sum(each.size for each in held) / MIB:,.1f} of {found.limit / MIB:,.0f} MiB"
    return typer.echo(f"{root} holds {counted(len(held), 'result')} of setups and proofs, in {size}.")
