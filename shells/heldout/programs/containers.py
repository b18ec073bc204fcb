"""The containers of one candidate's runs: the images that its tasks need, and a sandbox in each of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing

from heldout.programs.resources import SharedResources, each_at_once, preparing
from heldout.sandbox.commands import RequiredPaths
from heldout.sandbox.containers.contained import Contained, Mounts, mounts_for
from heldout.sandbox.containers.engine import Engine
from heldout.sandbox.containers.images import Image, Images
from heldout.sandbox.containers.lasting import InLastingContainer, LastingContainer
from heldout.sandbox.protocol import Confinement, ConfinementRequest, Sandbox
from heldout_core.errors import ErrorCode
from heldout_core.messages import Signal
from heldout_core.suites.containers import CHOSEN_IMAGE, image_key
from heldout_core.suites.task import Container, Task


class Containers:
    def __init__(self, resources: SharedResources) -> None:
        self._resources = resources
        self.engine = resources.stack.enter_context(closing(Engine()))
        self._images = Images(self.engine, resources.cache, resources.tell)
        self._mounts: dict[str, Mounts] = {}  # finding them means searching the program's folder
        self.lasting: dict[str, LastingContainer] = {}  # those of the runs under way, by their workspaces
        self.agents: dict[Container, InLastingContainer] = {}

    def image(self, container: Container) -> Image:
        return self._images.of(container, self._resources.signal)

    def _needed(
        self, tasks: Sequence[Task], with_verifiers: bool
    ) -> Iterator[tuple[str, tuple[Task, Container]]]:
        for task in reversed(tasks):
            verifiers = [step.verifier.container for step in task.steps] if with_verifiers else []
            for container in filter(None, [self._resources.container_of(task), *verifiers]):
                is_chosen = not (task.container and task.container.has_image)
                yield CHOSEN_IMAGE if is_chosen else image_key(container), (task, container)

    def _for_each_image(
        self, tasks: Sequence[Task], act: Callable[[str, Container, Signal, str], None], with_verifiers: bool
    ) -> None:
        needed = list(dict(self._needed(tasks, with_verifiers)).items())[::-1]

        def one(position: int, signal: Signal) -> None:
            key, (task, container) = needed[position]
            with preparing(f"task {task.id}", ErrorCode.WORKSPACE_FAILED):
                act(key, container, signal, f"{task.id} ({position + 1} of {len(needed)})")

        each_at_once(one, range(len(needed)), self._resources)

    def build(self, tasks: Sequence[Task]) -> None:
        def build(key: str, container: Container, signal: Signal, whose: str) -> None:
            self._resources.in_force.images[key] = self._images.of(container, signal, whose).id

        self._for_each_image(tasks, build, with_verifiers=True)

    def install(self, tasks: Sequence[Task], command: str) -> None:
        def install(_: str, container: Container, signal: Signal, whose: str) -> None:
            base = self.image(container)
            self._resources.in_force.agent_images[base.id] = self._images.with_agent(
                base, command, signal, whose
            ).id

        self._for_each_image(tasks, install, with_verifiers=False)

    def _mounts_for(self, required: RequiredPaths) -> Mounts:
        if (key := repr(required)) not in self._mounts:
            self._mounts[key] = mounts_for(required, self._resources.hidden)
        return self._mounts[key]

    def sandbox(
        self, container: Container, install: str | None = None, *, is_lasting: bool = False
    ) -> Sandbox:
        def confine(request: ConfinementRequest) -> Confinement:
            signal = self._resources.signal
            image = self._images.with_agent(self.image(container), install, signal)
            parts = self._images, image, container, self._mounts_for(request.required), signal, request
            if not is_lasting:
                return Contained(*parts)
            self.agents[container] = agent = InLastingContainer(*parts)
            agent.containers = self.lasting
            return agent

        return confine
