"""What every way to confine a program takes and gives."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, Protocol

from attrs import evolve, field, frozen

from heldout.sandbox.commands import RequiredPaths, find_program
from heldout.sandbox.hidden import HiddenPaths
from heldout.sandbox.installations import machine_variables
from heldout.sandbox.streams import ProgramExit
from heldout.workspaces.task_files import remove_file, written_files
from heldout_core.messages import Signal
from heldout_core.programs.diagnosis import Needs


@frozen(kw_only=True, repr=False)
class ConfinementRequest:
    """A program as its command names it. `base` is the folder that the command was typed in."""

    program: str
    base: str
    env: Mapping[str, str]
    network: bool
    required: RequiredPaths
    hidden: HiddenPaths
    # What it is to share with the machine, where it cannot have its own.
    shared: Needs = Needs.NOTHING


class Folders(NamedTuple):
    workspace: str
    home: str
    tmp: str

    @property
    def placeholders(self) -> dict[str, str]:
        return {"{workspace}": self.workspace, "{home}": self.home, "{tmp}": self.tmp}


# The paths in a program's own view of the machine, which are the same in every run.
FIXED = Folders(workspace="/heldout-sandbox/workspace", home="/heldout-sandbox/home", tmp="/tmp")
MACHINES_TMP = "/heldout-sandbox/machine-tmp"
OWN_FOLDERS = (FIXED.workspace, FIXED.home, MACHINES_TMP)


class Place(NamedTuple):
    """Where one program runs."""

    folders: Folders
    keeps_path: bool  # others use the workspace by its real path, so the program must too


class View(NamedTuple):
    """A program's own view of the machine, in the form that the supervisor takes."""

    mounts: list[tuple[str, str, str, str]]
    allowed: list[tuple[str, int]]
    has_network: bool


class Launch(NamedTuple):
    """`ruleset` is the Landlock ruleset that the new process is to apply to itself, with the `allowed` paths."""

    argv: Sequence[str]
    env: Mapping[str, str]
    cwd: str
    ruleset: int | None = None
    allowed: Sequence[tuple[str, int]] = ()
    view: View | None = None


@frozen(kw_only=True)
class Execution:
    launch: Launch = field(repr=False)
    stdin: bytes = field(default=b"", repr=False)
    timeout: float | None = None
    listen: Callable[[bytes], None] | None = None


# Runs a process of this machine to its end, and leaves none of its descendants.
Supervise = Callable[[Execution, Signal], ProgramExit]


class Confinement:
    """How to start a program, any number of times. This one confines nothing, and each other way extends it."""

    python = sys.executable  # what {python} stands for

    def __init__(self, request: ConfinementRequest) -> None:
        """A program with a relative path is one in the folder where it will run, and is not looked for now."""
        is_local = "/" in request.program and not os.path.isabs(request.program)
        self.env = machine_variables(request.env)
        self.program = (
            request.program if is_local else find_program(request.program, self.env["PATH"], request.base)
        )

    def has_file(self, path: str) -> bool:
        """Whether the program will find it, apart from what its workspace is given."""
        return os.path.isabs(path) and os.path.exists(path)

    def seen(self, place: Place) -> Folders:
        """The paths by which the program knows its folders."""
        return place.folders

    def confine(self, launch: Launch, place: Place) -> AbstractContextManager[Launch]:
        """What to start in the place of a launch, while the program runs."""
        return nullcontext(launch)

    def run(self, execution: Execution, place: Place, signal: Signal, supervise: Supervise) -> ProgramExit:
        with self.confine(execution.launch, place) as launch:
            return supervise(evolve(execution, launch=launch), signal)

    def take(self, place: Place, file: str, most_bytes: int, signal: Signal) -> bytes:
        """Read and remove a file that the program wrote. Its path starts with the placeholder of a folder."""
        folder, _, path = file.partition("/")
        content = b"\n".join(written_files(place.folders.placeholders[folder], [path], most_bytes))
        remove_file(place.folders.placeholders[folder], path)
        return content


class Sandbox(Protocol):
    def __call__(self, request: ConfinementRequest, /) -> Confinement:
        """Raises `Refusal` when the program cannot be started."""
