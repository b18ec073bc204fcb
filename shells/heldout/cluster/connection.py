"""Reaching a cluster that agents cannot: whoever can talk to a scheduler can read every task."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import dask.config
from distributed import Client, LocalCluster, Scheduler, Security, Worker

from heldout.workspaces.scratch import Scratch
from heldout_core.errors import ErrorCode, EvaluationError, invalid_options

_PRIVATE_SCHEMES = ("tls://", "inproc://")
_ROLES = ("client", "scheduler", "worker")
_OPEN = (
    "the cluster does not use TLS, so an agent with a network could ask it for the answers; "
    "use a tls:// address, or accept that with --insecure-cluster (insecure_cluster=True)"
)


def credential_files(security: Security) -> set[str]:
    """The keys that this process or its configuration knows of, and Dask's configuration, which may hold some."""
    known = [getattr(security, f"tls_{role}_{part}", None) for role in _ROLES for part in ("key", "cert")]
    known += [
        dask.config.get(f"distributed.comm.tls.{role}.{part}", None)
        for role in _ROLES
        for part in ("key", "cert")
    ]
    files = {os.path.abspath(path) for path in known if path and "\n" not in path}
    # The keys of the other roles usually lie beside ours.
    for folder in {os.path.dirname(file) for file in files if os.path.exists(file)}:
        files |= {
            os.path.join(folder, name) for name in os.listdir(folder) if name.endswith((".pem", ".key"))
        }
    return files | set(dask.config.paths)


def stop_pages(dask_worker: Worker | Scheduler) -> None:
    """Dask serves plain HTTP whatever its TLS settings, even with no dashboard, and agents could read it."""
    if server := getattr(dask_worker, "http_server", None):
        dask_worker.loop.add_callback(server.stop)


def _stop_pages_of_the_scheduler(dask_scheduler: Scheduler) -> None:
    stop_pages(dask_scheduler)


def require_private(client: object, insecure: bool) -> Client:
    if not isinstance(client, Client) or client.asynchronous or client.scheduler is None:
        raise invalid_options("cluster must be an open distributed.Client; make it without asynchronous=True")
    addresses = [client.scheduler.address, *client.nthreads()]
    if not insecure and not all(address.startswith(_PRIVATE_SCHEMES) for address in addresses):
        raise invalid_options(_OPEN)
    if not insecure:
        client.run_on_scheduler(_stop_pages_of_the_scheduler)
        client.run(stop_pages, on_error="ignore")
    return client


def _local_cluster(concurrency: int, stack: ExitStack) -> LocalCluster:
    workers = min(concurrency, os.cpu_count() or 1)
    # No web pages: they would be open to agents, whatever the TLS settings.
    no_pages: dict[str, object] = {f"distributed.{role}.http.routes": [] for role in ("scheduler", "worker")}
    folder = str(stack.enter_context(closing(Scratch())).root)
    stack.enter_context(dask.config.set({**no_pages, "temporary-directory": folder}))
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=-(-concurrency // workers),
        security=True,  # temporary credentials, held in memory
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        silence_logs=logging.CRITICAL,
        memory_limit=0,
    )


@contextmanager
def open_client(address: str, concurrency: int, insecure: bool) -> Iterator[Client]:
    if address != "local" and not address.startswith(_PRIVATE_SCHEMES) and not insecure:
        raise invalid_options(_OPEN)
    if address.startswith("tls://") and not dask.config.get("distributed.comm.tls.client.cert", None):
        raise invalid_options(
            "a tls:// cluster needs credentials; set distributed.comm.tls.ca-file, client.cert and client.key "
            "in Dask's configuration"
        )
    with ExitStack() as stack:
        try:
            target = (
                stack.enter_context(_local_cluster(concurrency, stack)) if address == "local" else address
            )
            client = stack.enter_context(Client(target, set_as_default=False))
        except (OSError, ValueError, RuntimeError) as error:
            message = f"the cluster {address} cannot be reached ({error}); check its address and credentials"
            raise EvaluationError(ErrorCode.CLUSTER_FAILED, message) from None
        yield client
