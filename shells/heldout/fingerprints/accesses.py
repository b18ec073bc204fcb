"""Seeing the files and environment variables that Python code in this process uses.

An audit hook sees files, SQLite and subprocesses. Python cannot remove one, so it is added on first use and does
nothing while nobody listens. Variables, and files that are only looked for, raise no audit event. For as long as anyone
listens, `os.environ` is given a subclass, and the functions that look for a file are wrapped.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from enum import Enum, auto
from functools import cache, wraps
from pathlib import Path
from threading import Lock, local
from types import CodeType

from heldout.fingerprints.files import is_users

# These read source in order to import it or to print a traceback.
_READERS_OF_SOURCE = ("importlib._bootstrap_external", "tokenize", "linecache", "zipimport")
_MOST_WORDS = 100


class Access(Enum):
    READ = auto()
    WRITE = auto()
    LIST = auto()
    CONNECT = auto()  # to an SQLite database
    START = (
        auto()
    )  # of a command, which is given as its folder and its words, with a null character between each
    VARIABLE = auto()


Listener = Callable[[Access, str], object]
# Gives those who are to be told of what the calling thread does now. It is asked often, so it must be quick.
Audience = Callable[[], list[Listener]]

_audiences: list[Audience] = []
_patches = ExitStack()
_lock = Lock()
_thread = local()


def _report(describe: Callable[..., Iterator[tuple[Access, str]]], *arguments: object) -> None:
    if not _audiences or getattr(_thread, "is_reporting", False):
        return
    _thread.is_reporting = True  # a listener reads files too
    try:
        if listeners := [each for audience in tuple(_audiences) for each in audience()]:
            # The user's own call is about to refuse such arguments, with a better message.
            with suppress(OSError, TypeError, ValueError):
                for access, name in list(describe(*arguments)):
                    for listener in listeners:
                        listener(access, name)
    finally:
        _thread.is_reporting = False


def _of_file(access: Access, subject: object) -> Iterator[tuple[Access, str]]:
    if isinstance(subject, str | bytes | os.PathLike) and is_users(
        path := os.path.abspath(os.fsdecode(subject))
    ):
        # The name of a link is kept, so that pointing it at another file is a change.
        folder, name = os.path.split(path)
        yield access, os.path.join(os.path.realpath(folder), name)


def _opened(path: object, mode: object, flags: int) -> Iterator[tuple[Access, str]]:
    if flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_TRUNC:
        yield from _of_file(Access.READ, path)
    if flags & os.O_ACCMODE != os.O_RDONLY:
        yield from _of_file(Access.WRITE, path)


def _listed(path: object) -> Iterator[tuple[Access, str]]:
    return _of_file(Access.LIST, "." if path is None else path)


def _renamed(source: object, target: object, *folders: object) -> Iterator[tuple[Access, str]]:
    return _of_file(Access.WRITE, target)


def _removed(path: object, folder: int | None) -> Iterator[tuple[Access, str]]:
    """A path that starts from an open folder cannot be placed."""
    if folder in (None, -1):
        yield from _of_file(Access.WRITE, path)


def _connected(database: str | bytes | os.PathLike[str]) -> Iterator[tuple[Access, str]]:
    name = os.fsdecode(database)
    if name.startswith("file:"):
        name = name.removeprefix("file:").partition("?")[0].removeprefix("//")
    if name not in ("", ":memory:"):
        yield from _of_file(Access.CONNECT, name)


def _executed(code: object) -> Iterator[tuple[Access, str]]:
    if isinstance(code, CodeType) and not code.co_filename.startswith("<"):
        yield from _of_file(Access.READ, code.co_filename)


def _started(command: object, given_folder: str | None = None) -> Iterator[tuple[Access, str]]:
    """Words that can name no file are dropped, since a prompt among them would make every command a new one."""
    folder = os.path.realpath(os.fsdecode(given_folder or "."))
    given = command if isinstance(command, list | tuple) else [command]
    words = [word.strip("'\"") for each in given for word in os.fsdecode(each).split()[:_MOST_WORDS]]  # type: ignore[arg-type]
    if words[:2] == ["/bin/sh", "-c"]:
        del words[:2]
    kept = [
        word
        for before, word in zip(("", *words), words, strict=False)
        if before in ("", "-m", "|", "&&", ";") or word == "-m" or os.path.exists(os.path.join(folder, word))
    ]
    if kept := list(filter(None, kept)):
        yield Access.START, "\0".join([folder, *kept])


_EVENTS: dict[str, Callable[..., Iterator[tuple[Access, str]]]] = {
    "open": _opened,
    "os.listdir": _listed,
    "os.scandir": _listed,
    "os.rename": _renamed,
    "os.remove": _removed,
    "sqlite3.connect": _connected,
    "exec": _executed,
    "subprocess.Popen": lambda program, arguments, folder, variables: _started(arguments, folder),
    "os.system": _started,
}


def _audit(event: str, arguments: tuple[object, ...]) -> None:
    if event in _EVENTS and _audiences:
        caller = sys._getframe().f_back
        if not (caller and caller.f_globals.get("__name__") in _READERS_OF_SOURCE):
            _report(_EVENTS[event], *arguments)


@cache
def _add_hook() -> None:
    sys.addaudithook(_audit)
    # A child process would wait for ever on a lock that another thread of its parent held.
    os.register_at_fork(after_in_child=_audiences.clear)


class _WatchedEnvironment(os._Environ[str]):
    """Going through all the variables, as a copy does, is no use of any one of them."""

    def __iter__(self) -> Iterator[str]:
        names = list(super().__iter__())
        _thread.listed = {id(name): name for name in names}
        return iter(names)

    def __getitem__(self, name: str) -> str:
        if isinstance(name, str) and id(name) not in getattr(_thread, "listed", ()):
            _report(iter, [(Access.VARIABLE, name)])
        return super().__getitem__(name)


def _watch_for_missing_files(holder: object, name: str) -> None:
    """A file that code looked for in vain would change what it does by being there."""
    look = getattr(holder, name)

    @wraps(look)
    def looking(path: object, *arguments: object, **options: object) -> object:
        if not (is_there := look(path, *arguments, **options)):
            _report(_of_file, Access.READ, path)
        return is_there

    def put_back() -> None:
        if getattr(holder, name) is looking:
            setattr(holder, name, look)

    setattr(holder, name, looking)
    _patches.callback(put_back)


def _patch() -> None:
    if type(environment := os.environ) is os._Environ:
        environment.__class__ = _WatchedEnvironment
        _patches.callback(setattr, environment, "__class__", os._Environ)
    for holder, name in ((os.path, "exists"), (os.path, "isfile"), (Path, "exists"), (Path, "is_file")):
        _watch_for_missing_files(holder, name)


@contextmanager
def listening(audience: Audience) -> Iterator[None]:
    _add_hook()
    with _lock:
        if not _audiences:
            _patch()
        _audiences.append(audience)
    try:
        yield
    finally:
        with _lock:
            with suppress(ValueError):  # in a child process
                _audiences.remove(audience)
            if not _audiences:
                _patches.close()
