"""The agent of stored results, for grading its attempts again or for comparing with its runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from attrs import field, frozen

from heldout.agents.base import Agent
from heldout.programs.resources import SharedResources
from heldout_core.errors import Refusal
from heldout_core.suites.task import Task


@frozen
class KeptAgent(Agent):
    """Stands for an agent whose runs were made before, and is never called."""

    can_do_steps = True
    makes_runs = False
    digests: Mapping[str, str] = field(repr=False)
    timeout: float | None

    def __call__(self, context: object, /) -> NoReturn:
        raise Refusal("its attempt is no longer kept, and grading again calls no agent; run it again")

    def settings_digests(self) -> dict[str, str]:
        return dict(self.digests)

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[..., object]:
        return self

    @property
    def default_timeout(self) -> float | None:
        return self.timeout
