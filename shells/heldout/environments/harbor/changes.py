"""Finding what an agent did to its container's files, and doing that again to a fresh one."""

import os
import tarfile
from collections.abc import Collection
from contextlib import suppress

from heldout.sandbox.containers.archives import unpacked
from heldout.sandbox.containers.engine import NotBegun
from heldout.sandbox.containers.lasting import OWN_FOLDER, LastingContainer
from heldout.sandbox.hidden import within
from heldout.sandbox.streams import Stream
from heldout_core.errors import Refusal
from heldout_core.lifecycle.attempts import FileChanges
from heldout_core.limits import MIB
from heldout_core.suites.task import TaskFile, files_in

_MOST_BYTES = 64 * MIB
# An archive keeps the owners, times and links that a verifier may look at.
_ARCHIVE = "container.tar"
_NOT_THE_AGENTS = (OWN_FOLDER, "/logs/verifier", "/logs/agent", "/dev", "/proc", "/sys", "/run/.containerenv")


class NotKept(Refusal):
    """Its text follows "the agent"."""


def find_changes(container: LastingContainer, mounted: Collection[str]) -> FileChanges:
    """Seeded files are left out, since they may hold credentials."""
    if container.image.has_volumes:
        raise NotKept("worked in an image with volumes, whose changes the engine does not list")
    left_out, seeded = (*_NOT_THE_AGENTS, *mounted), tuple(container.seeded)
    found = [
        (kind, path)
        for kind, path in container.changes()
        if not (any(within(path, folder) for folder in left_out) or (kind != "D" and path.endswith(seeded)))
    ]
    names = os.fsencode("".join(f".{path}\0" for kind, path in found if kind != "D"))
    command = "tar -cf - -C / --numeric-owner --no-recursion --null -T -"
    try:
        ended = container.script(
            f"{{ {command} 2>/dev/null || echo failed >&2; }} | head -c {_MOST_BYTES + 1}",
            stdin=names,
            stdout=Stream(most=_MOST_BYTES + 1),
            timeout=600,
        )
    except NotBegun:
        raise NotKept("broke its container") from None
    if len(ended.stdout) > _MOST_BYTES:
        raise NotKept(f"changed more than {_MOST_BYTES // MIB} MiB in its container")
    if ended.stderr or ended.exit_status != 0:
        raise NotKept("left files that the image's tar could not pack")
    return FileChanges(
        (TaskFile(_ARCHIVE, ended.stdout),),
        tuple(path[1:] for kind, path in found if kind == "D"),
    )


def shown_changes(changes: FileChanges, workdir: str) -> FileChanges:
    """Those in the working folder, for a reader."""
    with suppress(tarfile.TarError):
        return FileChanges(files_in("/", unpacked(changes.files[0].content, [workdir])), ())
    return FileChanges((), ())


def restore_changes(container: LastingContainer, changes: FileChanges) -> None:
    if changes.deleted:
        container.script("cd / && xargs -0 rm -rf --", stdin=os.fsencode("\0".join(changes.deleted)))
    if container.script("tar -xpf - -C / --numeric-owner", stdin=changes.files[0].content).exit_status != 0:
        raise Refusal("the files of its kept attempt could not be put back; run it again")
