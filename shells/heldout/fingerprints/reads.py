"""Seeing the files and environment variables that the user's code in this process reads and writes.

An audit hook sees files, SQLite and subprocesses. Python cannot remove one, so it is added on first use and does
nothing between evaluations. Variables are seen by giving `os.environ` a subclass for as long as any runs are watched.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum, auto
from functools import cache
from threading import Lock, current_thread, local
from types import CodeType
from typing import NamedTuple, Protocol
from weakref import ref

from heldout.fingerprints.files import is_users
from heldout.sandbox.hidden import within
from heldout_core.lifecycle.calls import RunCallbacks, Step
from heldout_core.lifecycle.run import RunState

_AGENT_STEPS = (Step.CREATE_RUNTIME, Step.RUN)
# These read source in order to import it or to print a traceback.
_READERS_OF_SOURCE = ("importlib._bootstrap_external", "tokenize", "linecache", "zipimport")


class Access(Enum):
    READ = auto()
    WRITE = auto()
    LIST = auto()
    CONNECT = auto()  # to an SQLite database
    START = auto()  # the file is a part of a command
    VARIABLE = auto()


Listener = Callable[[Access, str], object]


class Listeners(NamedTuple):
    agent: Listener | None
    judge: Listener | None


class _Run(Protocol):
    state: RunState


# The reference is weak, so that nothing of a task can be reached from the context of its run.
_current_run: ContextVar[ref[_Run] | None] = ContextVar("heldout_run", default=None)
_listeners: dict[int, Listeners] = {}  # by the id of the callbacks that their runs are made with
_under_way: dict[int, Callable[[], Sequence[_Run]]] = {}  # likewise
_lock = Lock()
_thread = local()


def enter_run(run: _Run) -> None:
    """A worker calls this in the context of each run."""
    if _listeners:
        _current_run.set(ref(run))


def _listener_of(run: _Run | None) -> Listener | None:
    own = run and _listeners.get(id(run.state.run.callbacks))
    if run is None or not own:
        return None
    if run.state.step in _AGENT_STEPS:
        return own.agent
    return own.judge if run.state.step is Step.JUDGE else None


def _runs_at_work() -> Sequence[_Run]:
    """A thread of the user's own has no run. It works for the agents under way or, without any, for the judges."""
    if (current := _current_run.get()) and (run := current()):
        return [run]
    if current_thread().name.startswith("heldout-"):
        return []
    runs = [run for each in set(_under_way.values()) for run in each() if _listener_of(run)]
    return [run for run in runs if run.state.step in _AGENT_STEPS] or runs


def _is_in_workspace(path: str, run: _Run) -> bool:
    """A user's own workspace may be the whole project, and then it holds more than the run's files."""
    case = getattr(run.state, "case", None)
    workspace = case.workspace_path if case else getattr(run.state, "path", None)
    if workspace is None:
        return False
    return within(path, folder := os.path.realpath(workspace)) and not within(os.getcwd(), folder)


def _tell(access: Access, subject: object) -> None:
    if getattr(_thread, "is_telling", False) or not isinstance(subject, str | bytes | os.PathLike):
        return
    _thread.is_telling = True  # a listener reads files too
    try:
        name = os.fsdecode(subject)
        for run in _runs_at_work():
            if listener := _listener_of(run):
                _tell_listener(listener, access, name, run)
    finally:
        _thread.is_telling = False


def _tell_listener(listener: Listener, access: Access, name: str, run: _Run) -> None:
    if access is Access.VARIABLE:
        listener(access, name)
        return
    with suppress(OSError, ValueError):  # the user's own call is about to fail in the same way
        if is_users(path := os.path.abspath(name)) and not _is_in_workspace(path, run):
            # The name of a link is kept, so that pointing it at another file is a change.
            listener(access, os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)))


def _is_reading_source() -> bool:
    return sys._getframe(3).f_globals.get("__name__") in _READERS_OF_SOURCE


def _opened(path: object, mode: object, flags: int) -> None:
    if _is_reading_source():
        return
    if flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_TRUNC:
        _tell(Access.READ, path)
    if flags & os.O_ACCMODE != os.O_RDONLY:
        _tell(Access.WRITE, path)


def _listed(path: object) -> None:
    if not _is_reading_source():
        _tell(Access.LIST, "." if path is None else path)


def _connected(database: str | bytes | os.PathLike[str]) -> None:
    name = os.fsdecode(database)
    if name.startswith("file:"):
        name = name.removeprefix("file:").partition("?")[0].removeprefix("//")
    if name not in ("", ":memory:"):
        _tell(Access.CONNECT, name)


def _executed(code: object) -> None:
    if isinstance(code, CodeType) and not code.co_filename.startswith("<"):
        _tell(Access.READ, code.co_filename)


def _started(command: object, folder: object = None) -> None:
    import shutil  # noqa: PLC0415 - heavy

    given = command if isinstance(command, list | tuple) else [command]
    words = [word.strip("'\"") for each in given for word in os.fsdecode(each).split()[:100]]  # type: ignore[arg-type]
    base = os.fsdecode(folder) if isinstance(folder, str | bytes | os.PathLike) else ""
    for path in [*(os.path.join(base, word) for word in words), *filter(None, map(shutil.which, words[:4]))]:
        if os.path.isfile(path):
            _tell(Access.START, path)


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _opened,
    "os.listdir": _listed,
    "os.scandir": _listed,
    "os.rename": lambda source, target, *_: _tell(Access.WRITE, target),
    "os.remove": lambda path, folder: _tell(Access.WRITE, path) if folder in (None, -1) else None,
    "sqlite3.connect": _connected,
    "exec": _executed,
    "subprocess.Popen": lambda program, arguments, folder, _: _started(arguments, folder),
    "os.system": _started,
}


def _audit(event: str, arguments: tuple[object, ...]) -> None:
    if event not in _EVENTS or not _listeners or getattr(_thread, "is_telling", False):
        return
    current = _current_run.get()
    if current is None or _listener_of(current()):
        with suppress(TypeError, ValueError):  # arguments that the user's own call will refuse
            _EVENTS[event](*arguments)


@cache
def _add_hook() -> None:
    sys.addaudithook(_audit)
    os.register_at_fork(
        after_in_child=_listeners.clear
    )  # a child would wait for ever on a lock of its parent


class _WatchedEnvironment(os._Environ[str]):
    """Going through all the variables, as a copy does, is no use of any one of them."""

    def __iter__(self) -> Iterator[str]:
        names = list(super().__iter__())
        _thread.listed = {id(name): name for name in names}
        return iter(names)

    def __getitem__(self, name: str) -> str:
        if _listeners and id(name) not in getattr(_thread, "listed", ()):
            _tell(Access.VARIABLE, name)
        return super().__getitem__(name)


@contextmanager
def watching(
    callbacks: RunCallbacks, listeners: Listeners, under_way: Callable[[], Sequence[_Run]]
) -> Iterator[None]:
    """Tell the listeners what the runs that are made with these callbacks use."""
    _add_hook()
    with _lock:
        _listeners[id(callbacks)], _under_way[id(callbacks)] = listeners, under_way
        if type(os.environ) is os._Environ:
            os.environ.__class__ = _WatchedEnvironment
    try:
        yield
    finally:
        with _lock:
            _listeners.pop(id(callbacks), None)
            del _under_way[id(callbacks)]
            if not _listeners and type(os.environ) is _WatchedEnvironment:
                os.environ.__class__ = os._Environ  # type: ignore[assignment]
