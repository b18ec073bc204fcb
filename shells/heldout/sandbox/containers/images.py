"""The images of an evaluation: each is pulled or built once, and an agent is installed in a layer on top of it."""

import fcntl
import json
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from heldout.sandbox.containers.engine import BEGIN, Engine
from heldout.storage.cache import Cache, Record, locked
from heldout.workspaces.scratch import Scratch
from heldout.workspaces.task_files import write_files
from heldout_core.digests import digest
from heldout_core.messages import Signal
from heldout_core.suites.identity import files_digest
from heldout_core.suites.task import DOCKERFILE, Container, Healthcheck, TaskFile

_REPOSITORY = "localhost/heldout"
_INSTALLER = Path(__file__).with_name("heldout-install")
_LONGEST_INSTALL = 3600
_HAS_REGISTRY = re.compile(r"(?:localhost|[^/]*[.:][^/]*)/")


class Image(NamedTuple):
    id: str
    user: str
    workdir: str
    has_entrypoint: bool
    has_volumes: bool
    healthcheck: Healthcheck | None


def _image(inspected: str) -> Image:
    (found,) = json.loads(inspected)
    own = found.get("Config") or {}
    health = own.get("Healthcheck") or found.get("Healthcheck") or {}
    kind, *words = health.get("Test") or ["NONE"]
    patience = (health.get("StartPeriod", 0) + health.get("Retries", 3) * health.get("Interval", 30e9)) / 1e9
    command = shlex.join(words) if kind == "CMD" else " ".join(words)
    return Image(
        found["Id"].removeprefix("sha256:"),
        own.get("User") or "",
        own.get("WorkingDir") or "/",
        bool(own.get("Entrypoint")),
        bool(own.get("Volumes")),
        Healthcheck(command=command, start_period_sec=patience, start_interval_sec=0.5, retries=1)
        if words
        else None,
    )


def remove_images(engine: Engine) -> int:
    """Only our names go, so an image that has another, or a container, stays."""
    tags = engine.output("images", "--format", "{{.Repository}}:{{.Tag}}").split()
    return sum(
        engine.call(["rmi", tag]).exit_status == 0 for tag in tags if tag.startswith(f"{_REPOSITORY}:")
    )


class Images:
    def __init__(self, engine: Engine, cache: Cache, tell: Callable[[str], object]) -> None:
        self.engine, self._cache, self._tell = engine, cache, tell
        self._known: dict[str, Image] = {}

    def _once(self, name: str, make: Callable[[], object], signal: Signal) -> Image:
        if name not in self._known:
            self._known[name] = self._found_or_made(name, make, signal)
        return self._known[name]

    def _found_or_made(self, name: str, make: Callable[[], object], signal: Signal) -> Image:
        """Another evaluation may be making it at the same time."""
        inspect = ["image", "inspect", name]
        with locked(
            self._cache.users.with_name(f"heldout-image-{digest([name])[-2:]}"), fcntl.LOCK_EX, signal
        ):
            if (found := self.engine.call(inspect)).exit_status == 0:
                return _image(found.stdout.decode())
            make()
            return _image(self.engine.output(*inspect))

    def _build(self, tag: str, files: Sequence[TaskFile], timeout: float, signal: Signal) -> None:
        with closing(Scratch()) as scratch:
            write_files(context := str(scratch.folder().path), files)
            self.engine.output("build", "--force-rm", "--tag", tag, context, timeout=timeout, signal=signal)

    def of(self, container: Container, signal: Signal, whose: str = "a task") -> Image:
        name = container.image or f"{_REPOSITORY}:{files_digest(container.files)[-24:]}"

        def make() -> None:
            self._tell(f"{'Pulling' if container.image else 'Building'} the image of {whose}")
            if not container.image:
                return self._build(name, container.files, container.build_timeout, signal)
            # Podman has no default registry, and tasks are written for Docker's.
            whole = name if _HAS_REGISTRY.match(name) else f"docker.io/{name}"
            self.engine.output("pull", whole, timeout=container.build_timeout, signal=signal)
            return None

        return self._once(name, make, signal)

    def with_agent(self, image: Image, install: str | None, signal: Signal, whose: str = "a task") -> Image:
        if install is None:
            return image
        base = f"{_REPOSITORY}:{image.id[:24]}"  # Docker builds on no image that has only an id
        lines = [
            f"FROM {base}",
            "USER 0",
            f"COPY {_INSTALLER.name} /usr/local/bin/",
            f"RUN {json.dumps(['/bin/sh', '-ec', install])}",
            f"USER {image.user or 0}",
        ]
        files = [
            TaskFile(DOCKERFILE, "\n".join(lines).encode()),
            TaskFile(_INSTALLER.name, _INSTALLER.read_bytes(), 0o755),
        ]
        tag = f"{_REPOSITORY}:{files_digest(files)[-24:]}"

        def make() -> None:
            self._tell(f"Installing the agent in the image of {whose}")
            self.engine.output("tag", image.id, base)
            self._build(tag, files, _LONGEST_INSTALL, signal)

        return self._once(tag, make, signal)

    def holds(self, image: Image, condition: str, signal: Signal) -> bool:
        """Whether a shell command succeeds in an image. That is remembered, so it costs a container only once."""

        def look(_: Path) -> Record:
            options = ["--network", "none"]
            return {
                "holds": self.engine.run_once(image.id, options, f"{BEGIN}; {condition}").exit_status == 0
            }

        return bool(self._cache.entry(digest([image.id, condition])[-24:], look, signal)[1]["holds"])
