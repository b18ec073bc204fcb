"""A command made ready to run many times: found, given its environment, confined, and known to start."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial

from heldout.programs.machine import supervisors
from heldout.programs.processes import execute
from heldout.programs.resources import SharedResources, WorkspaceStart
from heldout.sandbox.commands import PYTHON, RequiredPaths, filled, python_module, script_of
from heldout.sandbox.protocol import ConfinementRequest, Execution, Folders, Launch, Place, Sandbox
from heldout.sandbox.streams import ProgramExit
from heldout.workspaces.scratch import Folder
from heldout_core.errors import Refusal
from heldout_core.limits import MIB
from heldout_core.messages import Signal
from heldout_core.programs.diagnosis import Needs
from heldout_core.programs.settings import PROMPT
from heldout_core.suites.rules import parents
from heldout_core.suites.task import TaskFile

_NOT_FOUND = 3
_LARGEST_TAKEN = 64 * MIB
_FIND_MODULE = f"import importlib.util as u, sys; sys.exit(0 if u.find_spec(sys.argv[1]) else {_NOT_FOUND})"
# Whether a relative path will be there, in the folder where the command runs.
Presence = Callable[[str], bool]


class RunFolders:
    """A program's own home and temporary folders, beside the workspace that it is to run in."""

    def __init__(
        self, resources: SharedResources, workspace: str | None, start: WorkspaceStart | None = None
    ) -> None:
        self._resources, self._made = resources, list[Folder]()
        self.home, self.tmp = self._new_folder(), self._new_folder()
        workspace = workspace or self._new_folder()
        self._start = (
            start
            or resources.starts.get(workspace)
            or WorkspaceStart(keeps_path=resources.has_users_workspaces)
        )
        self.place = Place(Folders(workspace, self.home, self.tmp), self._start.keeps_path)
        self._is_filled = False

    def _new_folder(self) -> str:
        self._made.append(folder := self._resources.scratch.folder())
        return str(folder.path)

    def fill_home(self, seen: Folders) -> None:
        """With what the task's setup left in its own, such as a compiler's cache."""
        if self._start.home and not self._is_filled:
            copies = self._resources.copies
            copies.fill(
                self.home, [self._start.home], seen[:2], copies.users_of(self.place.folders.workspace)
            )
        self._is_filled = True

    def close(self) -> None:
        for folder in self._made:
            folder.cleanup()


class Launcher:
    def __init__(
        self,
        command: Sequence[str],
        resources: SharedResources,
        *,
        env: Mapping[str, str],
        network: bool,
        required: RequiredPaths,
        base: str,
        sandbox: Sandbox,
        shared: Needs = Needs.NOTHING,
    ) -> None:
        self._resources, self._pool, self.arguments = resources, supervisors(resources), command[1:]
        request = ConfinementRequest(
            program=command[0],
            base=base,
            env=env,
            network=network,
            required=required,
            hidden=resources.hidden,
            shared=shared,
        )
        self._confinement = sandbox(request)
        self._found_modules: set[str] = set()

    @property
    def program(self) -> str:
        return self._confinement.program

    def seen(self, folders: RunFolders) -> Folders:
        """The paths by which the program knows its folders."""
        return self._confinement.seen(folders.place)

    def run(
        self,
        folders: RunFolders,
        signal: Signal,
        *,
        arguments: Sequence[str] | None = None,
        placeholders: Mapping[str, str] | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes = b"",
        timeout: float | None = None,
        listen: Callable[[bytes], None] | None = None,
    ) -> ProgramExit:
        """`placeholders` are filled in the arguments, and all but the prompt in the variables too."""
        confinement, seen = self._confinement, self.seen(folders)
        folders.fill_home(seen)
        fillings = {PYTHON: confinement.python, **seen.placeholders, **(placeholders or {})}
        words = (filled(word, fillings) for word in (self.arguments if arguments is None else arguments))
        argv = [confinement.program, *words]
        fillings.pop(PROMPT, None)
        variables = {name: filled(value, fillings) for name, value in confinement.env.items()}
        variables |= {"HOME": seen.home, "TMPDIR": seen.tmp, **(env or {})}
        execution = Execution(
            launch=Launch(argv, variables, seen.workspace), stdin=stdin, timeout=timeout, listen=listen
        )
        return confinement.run(execution, folders.place, signal, partial(execute, self._pool))

    def take(self, folders: RunFolders, file: str, signal: Signal) -> bytes:
        return self._confinement.take(folders.place, file, _LARGEST_TAKEN, signal)

    def require_startable(
        self, command: Sequence[str], present: Presence, folders: RunFolders | None = None
    ) -> None:
        """An interpreter starts even when its script or module is missing, and that must be no verdict.

        A module is looked for in `folders`, where a setup may have installed it, or else once for all tasks.
        """
        require_script(command, lambda path: present(path) or self._confinement.has_file(path))
        module = python_module(command)
        if module is None or present(module) or present(f"{module}.py") or module in self._found_modules:
            return
        with closing(RunFolders(self._resources, None, WorkspaceStart())) as empty:
            arguments, signal = ["-c", _FIND_MODULE, module], self._resources.signal
            status = self.run(folders or empty, signal, arguments=arguments, timeout=60).exit_status
        program = self._confinement.program
        if status == _NOT_FOUND:
            raise Refusal(f"the module {module!r} is not installed for {program}; install it")
        if status:
            raise Refusal(f"{program} exits with status {status} at once; check its installation")
        if folders is None:
            self._found_modules.add(module)


def among(files: Iterable[TaskFile], *more: str) -> Presence:
    paths = [*(file.path for file in files), *more]
    return {each for path in paths for each in (path, *parents(path))}.__contains__


def require_script(command: Sequence[str], present: Presence) -> None:
    for path in filter(None, (command[0] if "/" in command[0] else None, script_of(command))):
        if not present(os.path.normpath(path)):
            raise Refusal(f"the file {path!r} was not found; fix its path")
