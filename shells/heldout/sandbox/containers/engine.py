"""Calling Podman or Docker, and making sure that no container of ours outlives this process.

An engine's client is not run by a supervisor, which would kill the monitor that Podman leaves beside each container.
"""

import os
import re
import selectors
import shlex
import shutil
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import count
from secrets import token_hex
from threading import Thread
from typing import IO

from heldout.clock import awake
from heldout.sandbox.streams import CHUNK_BYTES, ProgramExit, Stream
from heldout_core.digests import digest
from heldout_core.errors import Refusal
from heldout_core.messages import Signal
from heldout_core.programs.output import readable

_LABEL = "heldout.owner"
_TICK_SECONDS, _LONGEST_CALL, _LONGEST_STOP = 0.02, 600, 15
_LINES_QUOTED = 12
_ENGINE_FAILED = 125
# A script comes as the first line of stdin, so that nothing in it stands in a command line or in the engine's records.
_READ_SCRIPT = "h_line='\n'; IFS= read -r h_script; eval \"$h_script\""
_BEGUN = b"heldout-has-begun\n"
BEGIN = f"echo {_BEGUN.decode().strip()} >&2"
# This waits for the harness to end. Unless it said that all is removed, a call may still be creating a container.
_REMOVE_AT_THE_END = """trap '' INT TERM HUP; read -r _ && exit
for pause in 0 2 5; do
    sleep $pause; left=$("$0" ps --all --quiet --filter "label=$1"); [ -z "$left" ] || "$0" rm --force --volumes $left
done"""


def find_engine() -> str | None:
    names = [os.environ["HELDOUT_ENGINE"]] if os.environ.get("HELDOUT_ENGINE") else ["podman", "docker"]
    return next(filter(None, map(shutil.which, names)), None)


def quoted(*words: str) -> str:
    """For a script, which has to stay on one line."""
    return shlex.join(words).replace("\n", "'\"$h_line\"'")


def exports(variables: Mapping[str, str]) -> str:
    named = [f"{name}={value}" for name, value in variables.items() if name.isidentifier()]
    return f"export {quoted(*named)}" if named else ":"


def _feed(pipe: IO[bytes], content: bytes) -> None:
    with suppress(OSError), pipe:  # the program does not want its input
        pipe.write(content)


class NotBegun(Refusal):
    """A script did not get as far as `BEGIN`."""


class Engine:
    def __init__(self) -> None:
        if (program := find_engine()) is None:
            raise Refusal(
                "it needs Podman or Docker, and no engine was found; install one, or correct HELDOUT_ENGINE"
            )
        self._program, self._numbers, self._names = program, count(1), set[str]()
        self._machine = f"heldout-{digest([socket.gethostname(), str(os.geteuid())])[-8:]}"
        self._owner = f"{self._machine}-{os.getpid()}-{token_hex(4)}"
        self._remove_stale()
        self._remover = subprocess.Popen(
            ["/bin/sh", "-c", _REMOVE_AT_THE_END, program, f"{_LABEL}={self._owner}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def _remove_stale(self) -> None:
        """Those of a process of this machine that was killed together with its remover."""
        listed = self.output("ps", "--all", "--filter", f"label={_LABEL}", "--format", "{{.Names}}")
        for name, process in re.findall(rf"^({self._machine}-(\d+)-\S+)$", listed, re.MULTILINE):
            try:
                os.kill(int(process), 0)
            except OSError:
                self.call(["rm", "--force", "--volumes", name])

    def call(
        self,
        arguments: Sequence[str],
        *,
        stdin: bytes = b"",
        stdout: Stream | None = None,
        timeout: float | None = _LONGEST_CALL,
        signal: Signal | None = None,
        stop: Callable[[], object] | None = None,
    ) -> ProgramExit:
        """`stop` ends a script in a container. Until that has begun, its time does not run and it is not stopped."""
        stdout, stderr, head, pipe = stdout or Stream(), Stream(), b"", subprocess.PIPE
        # Podman's own format would drop a Dockerfile's SHELL and HEALTHCHECK.
        variables = {"BUILDAH_FORMAT": "docker", **os.environ}
        with (
            subprocess.Popen(
                [self._program, *arguments],
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                env=variables,
                start_new_session=True,
            ) as client,
            selectors.DefaultSelector() as selector,
        ):
            (feeder := Thread(target=_feed, args=(client.stdin, stdin), name="heldout-feeder")).start()
            for source, stream in ((client.stdout, stdout), (client.stderr, stderr)):
                selector.register(source or 0, selectors.EVENT_READ, stream)
            has_begun, is_stopped, since = stop is None, False, awake.now()
            try:
                while selector.get_map():
                    # Podman's monitor may keep a pipe open. What is read after the client has ended is all there is.
                    has_ended, ready = client.poll() is not None, selector.select(_TICK_SECONDS)
                    if has_ended and not ready:
                        break
                    for key, _ in ready:
                        if not (chunk := os.read(key.fd, CHUNK_BYTES)):
                            selector.unregister(key.fileobj)
                        if not has_begun and key.data is stderr:
                            head, mark, chunk = (head + chunk).partition(_BEGUN)
                            has_begun, since = bool(mark), awake.now()
                        key.data.add(chunk)
                    allowed = _LONGEST_STOP if is_stopped else timeout if has_begun else _LONGEST_CALL
                    is_late = allowed is not None and awake.now() > since + allowed
                    if is_late or (has_begun and not is_stopped and signal and signal.cancelled):
                        (stop if stop and has_begun and not is_stopped else client.kill)()
                        is_stopped, since = True, awake.now()
                client.wait()
            finally:
                client.kill()
                feeder.join()
        if not has_begun:
            raise NotBegun(self.complaint(arguments[0], ProgramExit(client.returncode, b"", head)))
        return ProgramExit(None if is_stopped else client.returncode, stdout.end(), stderr.end())

    def complaint(self, what: str, ended: ProgramExit) -> str:
        said = readable(ended.stdout + ended.stderr).strip().splitlines()[-_LINES_QUOTED:]
        how = "ran out of time" if ended.exit_status is None else f"exited with status {ended.exit_status}"
        summary = f"{os.path.basename(self._program)} {what} {how}"
        return "\n    | ".join([f"{summary}:", *said]) if said else summary

    def output(
        self,
        *arguments: str,
        stdin: bytes = b"",
        timeout: float = _LONGEST_CALL,
        signal: Signal | None = None,
    ) -> str:
        ended = self.call(arguments, stdin=stdin, timeout=timeout, signal=signal, stdout=Stream(most=2**26))
        if ended.exit_status != 0:
            raise Refusal(self.complaint(arguments[0], ended))
        return os.fsdecode(ended.stdout)

    def script(
        self,
        arguments: Sequence[str],
        script: str,
        *,
        stdin: bytes = b"",
        stdout: Stream | None = None,
        timeout: float | None = _LONGEST_CALL,
        signal: Signal | None = None,
        stop: Callable[[], object],
    ) -> ProgramExit:
        """`arguments` start a shell in a container. The script says `BEGIN` once nothing is left to prepare."""
        given = script.encode(errors="surrogateescape") + b"\n" + stdin
        return self.call(
            [*arguments, "-c", _READ_SCRIPT],
            stdin=given,
            stdout=stdout,
            timeout=timeout,
            signal=signal,
            stop=stop,
        )

    @cached_property
    def own_user(self) -> str:
        """The user in a container whose files are ours outside it."""
        is_rootless = os.geteuid() and re.search(
            r'"rootless": ?true|name=rootless', self.output("info", "--format", "{{json .}}")
        )
        return "0:0" if is_rootless else f"{os.geteuid()}:{os.getegid()}"

    def new_container(self) -> tuple[str, list[str]]:
        """A name, and the start of the command that runs a container under it."""
        self._names.add(name := f"{self._owner}-{next(self._numbers)}")
        # SELinux would deny it the mounted folders, unless those were labelled anew.
        options = [
            "--label",
            f"{_LABEL}={self._owner}",
            "--stop-timeout",
            "0",
            "--security-opt",
            "label=disable",
        ]
        return name, ["run", "--name", name, *options]

    def run_once(
        self,
        image: str,
        options: Sequence[str],
        script: str,
        *,
        stdin: bytes = b"",
        stdout: Stream | None = None,
        timeout: float | None = _LONGEST_CALL,
        signal: Signal | None = None,
    ) -> ProgramExit:
        """A script in a container that ends with it. The image's entry point is left out."""
        name, run = self.new_container()
        shell = [*run, "--rm", "--interactive", *options, "--entrypoint", "/bin/sh", image]
        ended = self.script(
            shell,
            script,
            stdin=stdin,
            stdout=stdout,
            timeout=timeout,
            signal=signal,
            stop=lambda: self.call(["kill", name]),
        )
        if (
            ended.exit_status == _ENGINE_FAILED
        ):  # or the script chose that status, and then the engine still answers
            self.output("ps", "--quiet")
        elif ended.exit_status is not None:
            self._names.discard(name)
        return ended

    def is_there(self, name: str) -> bool:
        return self.call(["container", "inspect", "--format", "{{.Id}}", name]).exit_status == 0

    def remove(self, name: str) -> None:
        ended = self.call(["rm", "--force", "--volumes", name])
        if ended.exit_status != 0 and self.is_there(name):
            raise Refusal(self.complaint("rm", ended))
        self._names.discard(name)

    def close(self) -> None:
        for name in list(self._names):
            with suppress(Refusal):
                self.remove(name)
        self._remover.communicate(b"" if self._names else b"\n")
