"""A container that lasts for a whole run, as Harbor's tasks need, and an agent in one.

Each call of the engine takes as long as a quick run, so what has to be done as root goes with the next command.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from secrets import token_hex
from typing import NamedTuple

from attrs import evolve

from heldout.sandbox.commands import filled
from heldout.sandbox.containers.archives import files_of_folder, packed
from heldout.sandbox.containers.contained import Contained
from heldout.sandbox.containers.engine import BEGIN, Engine, NotBegun, exports, quoted
from heldout.sandbox.containers.images import Image
from heldout.sandbox.protocol import FIXED, Execution, Folders, Place, Supervise
from heldout.sandbox.streams import ProgramExit, Stream
from heldout_core.messages import Signal
from heldout_core.suites.task import FileKind, TaskFile

OWN_FOLDER = os.path.dirname(FIXED.home)
_SEED, _TMP = f"{OWN_FOLDER}/seed", f"{OWN_FOLDER}/tmp"
# Children go first, and nothing else: a service that was left running has no parent any more.
_END_TREE = (
    'end() { kill -STOP "$1"; for each in $(grep -lx "PPid:.$1" /proc/[0-9]*/status); do '
    'each=${each#/proc/}; (end "${each%/status}"); done; kill -KILL "$1"; }'
)
_LIST_NEW_PROCESSES = (
    'for h_each in /proc/[0-9]*; do case " $h_before " in *" $h_each "*) ;; *) read -r h_state <$h_each/stat && '
    'case $h_state in *") Z "*) ;; *) echo "$h_each";; esac;; esac; done'
)


class Ran(NamedTuple):
    """`afterwards` is what the script that followed the command printed."""

    ended: ProgramExit
    afterwards: bytes


class LastingContainer:
    """Every method may raise `NotBegun`."""

    def __init__(
        self,
        engine: Engine,
        image: Image,
        options: Sequence[str],
        workdir: str | None,
        variables: Mapping[str, str],
    ) -> None:
        self._engine, self.image, self._variables = engine, image, variables
        self.workdir = os.path.join(image.workdir, workdir) if workdir else image.workdir
        self.name, self._run = engine.new_container()
        self._options = options
        self._due = [f"mkdir -p {_TMP} {quoted(self.workdir)}", f"chmod 777 {OWN_FOLDER} {_TMP}"]
        self._files: list[TaskFile] = []
        # For the agent's next command.
        self.user: str | None = None
        self.timeout: float | None = None
        self.seeded: set[str] = set()  # relative to its home folder
        self.has_services = False

    def start(self) -> None:
        """The image's entry point runs, as in Harbor, and is given the task's variables."""
        lines = (f"{name}={value}\n" for name, value in self._variables.items() if "\n" not in value)
        command = [*self._run, "--detach", "--env-file", "/dev/stdin", *self._options, self.image.id]
        self._engine.output(*command, "sh", "-c", "sleep infinity", stdin=os.fsencode("".join(lines)))

    def remove(self) -> None:
        self._engine.remove(self.name)

    def as_root(self, *commands: str, files: Iterable[TaskFile] = ()) -> None:
        """The files are written after all the commands that are due."""
        self._due += commands
        self._files += files

    def script(
        self,
        script: str,
        *,
        user: str | None = "0",
        stdin: bytes = b"",
        stdout: Stream | None = None,
        timeout: float | None = None,
        signal: Signal | None = None,
        stop: Callable[[], object] | None = None,
    ) -> ProgramExit:
        if (user or self.image.user) not in ("", "0", "root") or stdin:
            self.settle()
        due, self._due = self._due, []
        if self._files:
            due, stdin, self._files = [*due, "tar -xf - -C /"], packed(self._files), []
        shell = [
            "exec",
            "--interactive",
            *(["--user", user] if user else []),
            "--workdir",
            "/",
            self.name,
            "sh",
        ]
        return self._engine.script(
            shell,
            f"{' && '.join([*due, BEGIN])} || exit; {script}",
            stdin=stdin,
            stdout=stdout,
            timeout=timeout,
            signal=signal,
            stop=stop or self.remove,
        )

    def settle(self) -> None:
        if self._due or self._files:
            self.script(":")

    def run(
        self,
        execution: Execution,
        signal: Signal,
        *,
        user: str | None,
        before: str = ":",
        afterwards: str = ":",
    ) -> Ran:
        """Its output goes by way of files, so that a service which it leaves can go on printing."""
        launch, mark = execution.launch, token_hex(8)
        own = f"{_TMP}/.{token_hex(8)}"
        if execution.stdin:
            self.as_root(files=[TaskFile(f"{own}.in", execution.stdin)])
        command = quoted("sh", "-c", f'echo $$ >{own}.pid; exec "$@"', "sh", *launch.argv)
        script = (
            f"cd {quoted(self.workdir)}; {before}; h_before=$(echo /proc/[0-9]*); "
            f"({exports({**self._variables, **launch.env})}; exec {command}) "
            f"<{f'{own}.in' if execution.stdin else '/dev/null'} >{own}.out 2>{own}.err; h_status=$?; "
            f"cat {own}.out; tail -c 1000000 {own}.err >&2; rm -f {own}.*; echo {mark} >&2; "
            f"{{ {afterwards}; }} >&2 2>/dev/null; exit $h_status"
        )
        waiting = f"for _ in 1 2 3; do [ -s {own}.pid ] || sleep 1; done"
        ended = self.script(
            script,
            user=user,
            stdout=Stream(execution.listen),
            timeout=execution.timeout,
            signal=signal,
            stop=lambda: self._stop(f'{_END_TREE}; {waiting}; end "$(cat {own}.pid)"'),
        )
        stderr, _, rest = ended.stderr.partition(f"{mark}\n".encode())
        return Ran(evolve(ended, stderr=stderr), rest)

    def _stop(self, script: str) -> None:
        with suppress(NotBegun):  # the client is then killed, and the container goes at the end of the run
            self.script(script, timeout=10)

    def run_agent(self, execution: Execution, signal: Signal, before: str = ":") -> ProgramExit:
        timed = evolve(execution, timeout=self.timeout)
        ended, left = self.run(timed, signal, user=self.user, before=before, afterwards=_LIST_NEW_PROCESSES)
        self.has_services |= bool(left.strip())
        return ended

    def changes(self) -> list[tuple[str, str]]:
        """What the engine knows to differ from the image: "A", "C" or "D", beside each path."""
        return [(line[0], line[2:]) for line in self._engine.output("diff", self.name).split("\n") if line]

    def is_there(self) -> bool:
        return self._engine.is_there(self.name)


class InLastingContainer(Contained):
    """`containers` are those of the runs under way, by their workspaces. The image's own HOME stays."""

    containers: Mapping[str, LastingContainer]

    def has_file(self, path: str) -> bool:
        return super().has_file(os.path.join(self._workdir, path))

    def seen(self, place: Place) -> Folders:
        if place.folders.workspace not in self.containers:  # it is only being tried
            return super().seen(place)
        return Folders(self.containers[place.folders.workspace].workdir, FIXED.home, _TMP)

    def run(self, execution: Execution, place: Place, signal: Signal, supervise: Supervise) -> ProgramExit:
        if place.folders.workspace not in self.containers:
            return super().run(execution, place, signal, supervise)
        container, launch = self.containers[place.folders.workspace], execution.launch
        seed = [] if container.seeded else list(files_of_folder(place.folders.home, _SEED))
        container.seeded |= {file.path.removeprefix(_SEED) for file in seed if file.kind is FileKind.FILE}
        container.as_root(f"rm -rf {FIXED.home}", files=[*seed, *files_of_folder(place.folders.tmp, _TMP)])
        before = f'ln -s "$HOME" {FIXED.home}'
        if seed:
            before += f'; cp -R {_SEED}/. "$HOME"'
        variables = {name: value for name, value in launch.env.items() if name not in ("HOME", "TMPDIR")}
        return container.run_agent(evolve(execution, launch=launch._replace(env=variables)), signal, before)

    def take(self, place: Place, file: str, most_bytes: int, signal: Signal) -> bytes:
        path, container = (
            quoted(filled(file, self.seen(place).placeholders)),
            self.containers[place.folders.workspace],
        )
        with suppress(NotBegun):  # the agent has broken its container, which the verifier is about to find
            return container.script(
                f"cat {path}; rm -f {path}", stdout=Stream(most=most_bytes), timeout=60
            ).stdout
        return b""
