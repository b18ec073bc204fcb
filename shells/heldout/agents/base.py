"""What an evaluation needs to know of an agent, whatever its kind."""

from collections.abc import Callable, Sequence
from typing import ClassVar

from heldout.fingerprints.fingerprint import Fingerprint
from heldout.parts import FingerprintContext, Part, fingerprint_of_code
from heldout.programs.resources import SharedResources
from heldout_core.suites.task import Task


class Agent(Part):
    """`prepare` returns the factory of its runtimes. The defaults suit an agent that only answers a prompt."""

    owner = "agent"
    uses_files: ClassVar[bool] = (
        False  # whether it works in its workspace, whose changes are then part of its attempt
    )
    can_do_steps: ClassVar[bool] = False  # those of a Harbor task, which are done inside its container
    is_ours: ClassVar[bool] = (
        True  # false where the user wrote the runtime, so that nothing can be assumed of it
    )
    makes_runs: ClassVar[bool] = True  # false where it only stands for runs that were made before

    @property
    def default_timeout(self) -> float | None:
        return None

    @property
    def extract(self) -> str | None:
        """Its own pattern for its answer."""
        return None

    @property
    def needs_git(self) -> bool:
        return False

    def gives_solution(self, task_id: str) -> bool | None:
        """For known answers, whether that of a task is its reference solution. It is None for a real agent."""
        return None


class _UsersRuntimes(Agent):
    """A runtime factory that the user wrote."""

    uses_files = True
    is_ours = False

    def __init__(self, factory: Callable[..., object]) -> None:
        self._factory = factory

    def fingerprint(self, context: FingerprintContext) -> Fingerprint:
        return fingerprint_of_code(self.owner, self._factory, context)

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[..., object]:
        return self._factory


def agent_of(create_runtime: Callable[..., object]) -> Agent:
    """A candidate's `create_runtime` is either an agent of ours or a factory of the user's."""
    return create_runtime if isinstance(create_runtime, Agent) else _UsersRuntimes(create_runtime)
