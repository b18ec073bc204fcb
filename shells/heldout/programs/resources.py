"""What the runs of one candidate share on one machine, and preparing it before the first of them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar, cast

from attrs import define, field

from heldout.fingerprints.reads import Listeners
from heldout.sandbox.hidden import HiddenPaths, within
from heldout.signals import CancelSignal
from heldout.storage.attempts import Keeper
from heldout.storage.cache import Cache, cache_root
from heldout.workspaces.layers import Layer
from heldout.workspaces.scratch import Scratch
from heldout_core.errors import ErrorCode, EvaluationError, Refusal, invalid_options
from heldout_core.lifecycle.failures import cancellation
from heldout_core.messages import Signal
from heldout_core.programs.visibility import SandboxChoice
from heldout_core.suites.containers import container_of
from heldout_core.suites.task import Container, Task

if TYPE_CHECKING:
    from heldout.workspaces.copies import Copies


class _Closable(Protocol):
    def close(self) -> None: ...


_Value = TypeVar("_Value")
_Shared = TypeVar("_Shared", bound=_Closable)


class WorkspaceStart(NamedTuple):
    """How a workspace was filled."""

    home: Layer | None = None  # what its setup left in the home folder
    keeps_path: bool = False


@define
class InForce:
    """How programs turned out to be confined, and the ids of their images, as in a `Provenance`."""

    confinement: str | None = None
    images: dict[str, str] = field(factory=dict)
    agent_images: dict[str, str] = field(factory=dict)


@define(slots=False, kw_only=True, repr=False, eq=False)
class SharedResources:
    """What the runs of one candidate share on one machine. `stack` releases all of it."""

    stack: ExitStack
    signal: Signal
    sandbox: SandboxChoice
    known_hidden: HiddenPaths
    keeper: Keeper
    environment: Mapping[str, str]  # where the variables that tasks name are looked up
    concurrency: int = 1
    tell: Callable[[str], object] = lambda _: None  # for what takes long before the first run
    # Whether a program has to know its workspace by the real path, since the user's own code made it.
    has_users_workspaces: bool = False
    scratch_parent: str | None = None
    listeners: Listeners | None = None  # for what Python code reads, when its runs are made elsewhere
    image: str | None = None  # for tasks that have none
    in_force: InForce = field(factory=InForce, init=False)
    # How the workspaces in use were filled, by their paths.
    starts: dict[str, WorkspaceStart] = field(factory=dict, init=False)
    _made: dict[type, object] = field(factory=dict, init=False)

    def __attrs_post_init__(self) -> None:
        # Entered first, so that folders are removed only after the last process has gone.
        self._folders = self.stack.enter_context(ExitStack())

    def shared(self, kind: type[_Shared]) -> _Shared:
        """The one object of some kind, which is made when it is first needed."""
        return self.one(kind, lambda: self.stack.enter_context(closing(kind())))

    def one(self, kind: type[_Value], make: Callable[[], _Value]) -> _Value:
        if kind not in self._made:
            self._made[kind] = make()
        return cast(_Value, self._made[kind])

    def container_of(self, task: Task) -> Container | None:
        return container_of(task, self.image, is_required=self.sandbox.name == "container")

    @cached_property
    def scratch(self) -> Scratch:
        return self._folders.enter_context(closing(Scratch(self.scratch_parent)))

    @cached_property
    def copies(self) -> "Copies":
        from heldout.workspaces.copies import Copies  # noqa: PLC0415 - heavy

        # A run has a workspace and a home folder, and so has its check.
        return Copies(self.scratch, most_spares=4 * self.concurrency)

    @cached_property
    def cache(self) -> Cache:
        """Where the user's cannot be written, one lasts for this evaluation."""
        with suppress(OSError):
            if root := cache_root():
                return self._folders.enter_context(closing(Cache(root)))
        return self._folders.enter_context(closing(Cache(self.scratch.folder().path)))

    @property
    def hidden(self) -> HiddenPaths:
        return self.known_hidden.plus([str(self.scratch.root), *map(str, filter(None, [cache_root()]))])

    def require_not_hidden(self, folder: str) -> None:
        """For a folder that is copied to agents, where confinement could not help."""
        real = os.path.realpath(folder)
        if any(within(path, real) or within(real, path) for path in self.hidden.paths([real])):
            raise invalid_options(
                f"{folder} is copied to every run, but it overlaps the suite, its history or the results; "
                "use a folder that holds only the agent's configuration"
            )


def each_at_once(
    act: Callable[[_Value, Signal], object], items: Iterable[_Value], resources: SharedResources
) -> None:
    """As many at once as there may be runs. The first failure stops the rest."""
    from concurrent.futures import ThreadPoolExecutor  # noqa: PLC0415 - heavy

    signal = CancelSignal()
    withdraw = resources.signal.on_cancel(signal.cancel)

    def one(item: _Value) -> None:
        try:
            if not signal.cancelled:
                act(item, signal)
        except BaseException:
            if not signal.cancelled:
                signal.cancel()
                raise

    with ThreadPoolExecutor(resources.concurrency, "heldout-setup") as pool:
        try:
            list(pool.map(one, items))
        finally:
            signal.cancel()
            withdraw()
    if resources.signal.cancelled:
        raise cancellation()


@contextmanager
def preparing(culprit: str, code: ErrorCode) -> Iterator[None]:
    """Name a failure that is found before the first run, as the lifecycle would have named it later."""
    try:
        yield
    except Refusal as refusal:
        raise EvaluationError(refusal.code or code, f"{culprit} cannot run: {refusal}") from None
    except OSError as error:
        raise EvaluationError(code, f"{culprit} cannot be prepared: {error}", [error]) from error
