"""What agents and graders have in common: each is checked, fingerprinted and prepared before the first run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import ClassVar, NamedTuple, NoReturn, Self

from heldout.fingerprints.fingerprint import Fingerprint
from heldout.fingerprints.surroundings import Surroundings
from heldout.programs.resources import SharedResources
from heldout_core.errors import Refusal
from heldout_core.programs.credentials import secrets_in
from heldout_core.suites.task import Task


class FingerprintContext(NamedTuple):
    """An agent may share a folder with the judge, and its fingerprint then leaves the judge's files out."""

    surroundings: Surroundings
    is_confined: bool = False  # whether programs can read only what they are allowed to
    judges_sources: Set[str] = frozenset()
    named_by_judge: Set[str] = frozenset()
    judges_data: Set[str] = frozenset()  # those of the named files that are no scripts


class Part(ABC):
    """The defaults suit a part that has no files and needs no credentials."""

    owner: ClassVar[str]  # "agent" or "judge", as a refusal calls it
    is_program: ClassVar[bool] = False

    @abstractmethod
    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[..., object]:
        """What the lifecycle calls in each run. Whatever is known not to work is refused here."""

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:  # noqa: B027
        """Refuse settings that do not suit the suite, before anything is created.

        `item_for_item` says that the judge compares each item of an answer with an expected one.
        """

    def settings_digests(self) -> Mapping[str, str]:
        """By the names that a refusal uses for them."""
        return {}

    def fingerprint(self, context: FingerprintContext) -> Fingerprint:
        found = Fingerprint(self.owner, context.surroundings, is_confined=True)
        found.add_parts(self.settings_digests())
        return found

    def variables(self) -> dict[str, str]:
        """The environment variables that it needs on another machine."""
        return {}

    def secrets(self) -> set[str]:
        """The values of the credentials that it is given."""
        return secrets_in(self.variables())

    def portable_files(self, resources: SharedResources) -> Iterable[str]:
        """The files that must be sent with it to another machine."""
        return ()

    def relocated(self, mirror: str) -> Self:
        """Itself on another machine, where those files lie under `mirror` with their full paths."""
        return self


class CommandPart(Part):
    """A part that is a command. It is callable only so that it has the type of a factory or a judge."""

    is_program = True

    def __call__(self, argument: object, /) -> NoReturn:
        raise Refusal(
            "a command cannot be called from inside another factory or judge; pass it to heldout directly"
        )


def fingerprint_of_code(owner: str, code: object, context: FingerprintContext) -> Fingerprint:
    """For a function or a callable object of the user's."""
    from heldout.fingerprints.python_code import callable_fingerprint  # noqa: PLC0415 - heavy

    return callable_fingerprint(owner, code, context.surroundings, context.named_by_judge)
