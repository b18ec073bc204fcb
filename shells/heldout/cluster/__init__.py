"""Running the same lifecycle on Dask workers. Dask does the scheduling, and redoes a lost worker's runs."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from attrs import evolve

from heldout.candidates import AnyCandidate
from heldout.programs.resources import SharedResources
from heldout.session.assembly import Assembled, Hook, common_callbacks
from heldout.session.session import Conduct
from heldout_core.call_traits import StoppableCall
from heldout_core.errors import invalid_options
from heldout_core.lifecycle.settings import Settings
from heldout_core.suites.task import Task


@contextmanager
def _needing_dask() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise invalid_options(
            "a cluster needs Dask; install heldout with its extra, as in '.[dask]'"
        ) from None


def connect(address: str, concurrency: int, insecure: bool) -> AbstractContextManager[object]:
    """`local` starts a cluster; any other address takes its credentials from Dask's configuration."""
    with _needing_dask():
        from heldout.cluster.connection import open_client  # noqa: PLC0415 - Dask is optional
    return open_client(address, concurrency, insecure)


def assemble_on_cluster(
    conduct: Conduct,
    candidate: AnyCandidate,
    tasks: Sequence[Task],
    settings: Settings,
    resources: SharedResources,
    record: Hook,
) -> Assembled:
    """The callbacks hand each whole run to a worker, which puts its parts together there."""
    with _needing_dask():
        from heldout.cluster.client import Dispatcher  # noqa: PLC0415 - Dask is optional
    dispatcher = Dispatcher(conduct, candidate, tasks, settings, resources)
    callbacks = common_callbacks(candidate, settings, resources.keeper, record)
    return Assembled(evolve(callbacks, delegate=StoppableCall(dispatcher.run)))
