"""Confinement by Landlock: a ruleset that each new process applies to itself before it becomes the program."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache

from attrs import evolve
from landlockpy import (
    AccessFS,
    AccessNet,
    LandlockError,
    Ruleset,
    Scope,
    abi_version,
    fs_for_abi,
    net_for_abi,
)

from heldout.sandbox.commands import interpreters
from heldout.sandbox.grants import Grants, can_share, grants_for
from heldout.sandbox.installations import editable_sources, installed_paths
from heldout.sandbox.protocol import Confinement, ConfinementRequest, Launch, Place
from heldout_core.errors import Refusal
from heldout_core.programs.diagnosis import Needs
from heldout_core.programs.visibility import check_landlock

_READ_FILE = AccessFS.READ_FILE | AccessFS.EXECUTE
READ = _READ_FILE | AccessFS.READ_DIR
WRITE_FILE = _READ_FILE | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV | AccessFS.RESOLVE_UNIX
_WRITE = fs_for_abi(2**16) & ~(AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK)
# Landlock knows ports and no addresses. Leaving out the well-known ports keeps most of the internet out of reach.
_OWN_PORTS = range(1024, 65_536)


def kernel_abi() -> int:
    with suppress(OSError):  # a container's seccomp filter may forbid even the question
        return abi_version()
    return 0


@cache
def _scope() -> Scope:
    """Some kernels claim an ABI whose scopes they refuse."""
    for scope in (Scope.SIGNAL | Scope.ABSTRACT_UNIX_SOCKET, Scope.ABSTRACT_UNIX_SOCKET):
        with suppress(LandlockError, OSError), Ruleset(scoped=scope):
            return scope
    return Scope.NONE


class Rules:
    """Everything but a run's own folders. `shared` paths are the machine's, and can be written."""

    def __init__(
        self, grants: Grants, network: bool, shared: Sequence[str] = (), ports: Sequence[int] = ()
    ) -> None:
        self.handled = fs_for_abi(abi := kernel_abi())
        self.write = self.handled & _WRITE
        self._denied_network = (
            AccessNet.NONE
            if network
            else net_for_abi(abi) & (AccessNet.CONNECT_TCP if ports else ~AccessNet.NONE)
        )
        self._ports = ports if self._denied_network else ()
        rules = [
            *((path, READ if os.path.isdir(path) else _READ_FILE) for path in grants.read),
            *((path, AccessFS.READ_DIR) for path in grants.listed),
            *((path, self.write if os.path.isdir(path) else WRITE_FILE) for path in grants.write),
            *((path, self.write if os.path.isdir(path) else WRITE_FILE) for path in shared),
        ]
        self._rules = [(path, int(access & self.handled)) for path, access in rules]

    @contextmanager
    def applied_to(self, launch: Launch, own_folders: Sequence[str]) -> Iterator[Launch]:
        """The new process adds the paths itself, which is several times as quick and holds up no other run."""
        with Ruleset(handled_fs=self.handled, handled_net=self._denied_network, scoped=_scope()) as ruleset:
            for port in self._ports:
                ruleset.allow_port(port, AccessNet.CONNECT_TCP)
            own = [(folder, int(self.write)) for folder in own_folders]
            yield launch._replace(ruleset=ruleset.fileno(), allowed=[*self._rules, *own])


def grants_of(confinement: Confinement, request: ConfinementRequest, namespaces: bool) -> Grants:
    if refusal := check_landlock(kernel_abi(), request.network, namespaces).swap().value_or(None):
        raise Refusal(refusal.message, code=refusal.code)
    program, env = confinement.program, confinement.env
    programs = [program, *interpreters(program, env["PATH"])] if os.path.isabs(program) else []
    programs = list(dict.fromkeys([*programs, *request.required.programs]))
    required = evolve(
        request.required,
        installed=[*request.required.installed, *installed_paths(programs, env)],
        sources=[
            *request.required.sources,
            *(source for each in programs for source in editable_sources(each)),
        ],
    )
    return grants_for(required, request.hidden)


class Landlocked(Confinement):
    """Without namespaces, a program that needs more than its own folders has to be given the machine's."""

    def __init__(self, request: ConfinementRequest) -> None:
        super().__init__(request)
        wanted = ["/dev/shm", "/tmp"] if Needs.TMP in request.shared else ["/dev/shm"]
        shared = [folder for folder in wanted if can_share(folder, request.hidden)]
        if Needs.TERMINALS in request.shared:
            shared += ["/dev/ptmx", "/dev/pts"]
        ports = _OWN_PORTS if Needs.LOOPBACK in request.shared else ()
        self._rules = Rules(grants_of(self, request, namespaces=False), request.network, shared, ports)

    def confine(self, launch: Launch, place: Place) -> AbstractContextManager[Launch]:
        return self._rules.applied_to(launch, place.folders)
