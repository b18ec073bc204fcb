"""Going from a callable through the objects that it holds, to the user's code behind it and its settings' values."""

import gc
import linecache
import marshal
import os
import pickle
import re
import sys
from argparse import Namespace
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sized
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from importlib.util import resolve_name
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import NamedTuple, cast

from heldout.fingerprints.files import is_users
from heldout_core.digests import digest
from heldout_core.programs.python_source import Import, PythonSource, Used, python_source

_DEEPEST_CONTAINER, _DEEPEST_IN_A_LIBRARY, _MOST_OBJECTS_OF_LIBRARIES = 12, 2, 1000
_PLAIN = (str, bytes, int, float, complex, re.Pattern, NoneType, range, Enum, PurePath)
# Other objects of the standard library are locks, threads, files and the like, which hold no settings.
_PLAIN_MODULES = ("decimal", "fractions", "datetime")
_RECORD_MODULES = ("string", "configparser", "collections")
_OWN_TO_A_PROCESS = re.compile(r"(?:^|_)(?:id|pid|time|timestamp|at|created|started)$")
_RANDOM_ID = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}")
_MARKS_OF_RECORDS = ("__dataclass_fields__", "__attrs_attrs__", "__pydantic_fields_set__")
_MODULES_OF_TABLES = ("numpy", "pandas", "polars", "pyarrow", "scipy")
_MOST_ITEMS_AS_TEXT = 1000
_CACHED_FUNCTION = type(cache(len))
Globals = dict[str, object]


class Setting(NamedTuple):
    name: str  # the variable, parameter or attribute
    text: str
    holder: int  # the id of the object that has it
    part_of: str | None = None  # for one inside a library's object, the setting that holds that object


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] in ("heldout", "heldout_core")


def _is_standard(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] in sys.stdlib_module_names


def is_users_module(namespace: Mapping[str, object]) -> bool:
    """One without a file is a notebook or a prompt."""
    file = namespace.get("__file__")
    if not isinstance(file, str):
        return namespace.get("__name__") == "__main__"
    return is_users(os.path.abspath(file)) and not _is_ours(namespace.get("__name__"))


def namespace_of(module: object) -> Globals:
    """A lazy module would load if it were asked for an attribute."""
    return object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}


def _is_users_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    if module is None:  # its module was set aside for another checkout's, or never was in the table
        return not (_is_standard(kind) or _is_ours(kind.__module__))
    return is_users_module(namespace_of(module))


def source_at(path: str) -> PythonSource | None:
    try:
        text: bytes | str = Path(path).read_bytes()
    except OSError:
        text = "".join(linecache.getlines(path))  # a notebook's cell
    return python_source(text) if text else None


def _real(path: str) -> str:
    return os.path.realpath(path) if os.path.isfile(path) else path


def _shown(value: object) -> str:
    return hex(value) if type(value) is int and value.bit_length() > 64 else repr(value)


def _digest_of_large(container: object) -> str | None:
    """Of one that holds much, and only plain data. This is many times as quick as making text of it."""
    if type(container) in (dict, list, tuple) and len(cast(Sized, container)) > _MOST_ITEMS_AS_TEXT:
        with suppress(ValueError):
            return digest([marshal.dumps(container, 2)])  # type: ignore[arg-type]
    return None


def _content_of(value: object) -> str:
    """Of a table or an array, which keeps its data where it cannot be looked at."""
    if type(value).__module__.partition(".")[0] in _MODULES_OF_TABLES and hasattr(type(value), "shape"):
        with suppress(Exception):
            return f" {digest([pickle.dumps(value, protocol=5)])}"
    return ""


def plain_text(value: object, depth: int = 0) -> str | None:
    """Plain data as text that is the same in every process; None for anything else."""
    if issubclass(type(value), _PLAIN):
        return _shown(value)
    if type(value) not in (dict, list, tuple, set, frozenset) or depth > _DEEPEST_CONTAINER:
        return None
    if found := _digest_of_large(value):
        return found
    items = [plain_text(item, depth + 1) for item in _items(value)]
    return None if None in items else _joined(value, map(str, items))


def _items(container: object) -> list[object]:
    """A copy, since another thread may be changing it."""
    return list(container.items() if isinstance(container, Mapping) else cast(Iterable[object], container))


def _joined(container: object, items: Iterable[str]) -> str:
    if isinstance(container, tuple):
        return ": ".join(pair) if len(pair := list(items)) == 2 else f"({', '.join(pair)})"
    return f"[{', '.join(sorted(items) if isinstance(container, set | frozenset) else items)}]"


def _cached_text(held: object) -> str | None:
    """Of a cached function's result, or its table of them. Clients and the like are left out."""
    items = _items(held) if type(held) is dict else [held]
    return "".join(plain_text(item) or "" for item in items)


def _compiled(value: object) -> str:
    """For a function that was typed at a prompt, and so has no source."""
    if isinstance(value, CodeType):
        return repr((value.co_code, value.co_names, [*map(_compiled, value.co_consts)]))
    return plain_text(value) or ""


class _File:
    """What is wanted of one Python file."""

    def __init__(self, source: PythonSource, namespace: Globals, is_whole: bool) -> None:
        self.source, self.namespace, self.is_whole = source, namespace, is_whole
        self.functions: set[object] = set()
        self.names: set[str] = set()

    @property
    def used(self) -> Used:
        if self.is_whole:
            return self.source.whole
        return self.source.used_by(self.functions, self.names)  # type: ignore[arg-type]


class Reach:
    """All that a callable leads to.

    With `whole_modules`, each module that it reaches counts whole, unless it also holds a judge or an evaluation.
    """

    def __init__(self, subject: object, whole_modules: bool) -> None:
        self._subject, self._whole_modules = subject, whole_modules
        self._paths_of_libraries: Counter[str] = Counter()  # how many objects of libraries are at each
        self.files: dict[str, _File] = {}
        self.settings: dict[str, Setting] = {}  # by a path of names, such as `judge.threshold`
        self.with_functions: list[str] = []  # the files of its own functions, the first one first
        self._modules: dict[int, Globals] = {}  # those that the code holds as objects
        self._seen: dict[int, object] = {}  # which also keeps each id from being used again
        self._taken: dict[int, set[str]] = defaultdict(set)
        self._arguments: list[tuple[str, Namespace]] = []
        self._uses_of_paths: Counter[str] = Counter()
        self._left: deque[partial[None]] = deque()
        self.description = self._describe(subject, "", 0, is_start=True)
        while self._left or self._follow_names():
            while self._left:
                self._left.popleft()()

    def again(self) -> "Reach":
        return Reach(self._subject, self._whole_modules)

    def _follow_names(self) -> bool:
        """Take the value of each name that the code found so far has. Says whether there were any new ones."""
        used = {path: file.used for path, file in list(self.files.items())}
        attributes = set[str]().union(*(each.attributes for each in used.values()))
        reflects = any(each.uses_reflection for each in used.values())
        for path, each in used.items():
            file = self.files[path]
            self._take_globals(file.namespace, list(file.namespace) if file.is_whole else each.variables)
            for wanted in each.imports:
                self._take_import(file.namespace, wanted, each.variables)
        for namespace in list(self._modules.values()):
            self._want(namespace, list(namespace) if reflects else attributes)
        if "__subclasses__" in attributes:
            for kind in [each for each in self._seen.values() if issubclass(type(each), type)]:
                subclasses: list[type] = type.__subclasses__(cast(type, kind))
                for subclass in filter(_is_users_class, subclasses):
                    self._describe(subclass, "", 0)
        for prefix, arguments in self._arguments:  # a script's own options, such as --resume, are among them
            self._take_attributes(prefix, arguments, attributes.intersection(vars(arguments)), 0)
        has_grown = any(file.used is not used.get(path) for path, file in self.files.items())
        return bool(self._left) or has_grown

    def _file(self, path: str, namespace: Globals) -> _File | None:
        path = _real(path)
        if path not in self.files and (source := source_at(path)):
            is_whole = (
                self._whole_modules and not source.is_shared and os.path.isfile(path) and is_users(path)
            )
            self.files[path] = _File(source, namespace, is_whole)
        return self.files.get(path)

    def _want(self, namespace: Globals, names: Iterable[str]) -> None:
        """Some names of one of the user's modules."""
        path = namespace.get("__file__")
        if isinstance(path, str) and is_users_module(namespace) and (file := self._file(path, namespace)):
            file.names.update(name for name in names if name in namespace and not name.startswith("__"))

    def _take_import(self, namespace: Globals, wanted: Import, variables: Iterable[str]) -> None:
        with suppress(ImportError):
            name = resolve_name("." * wanted.level + wanted.module, str(namespace.get("__package__") or ""))
            names = variables if wanted.name == "*" else filter(None, [wanted.name])
            self._want(namespace_of(sys.modules.get(name)), names)

    def _take_globals(self, namespace: Globals, names: Iterable[str]) -> None:
        if not is_users_module(namespace):
            return
        module = Path(str(namespace.get("__file__", "main"))).with_suffix("")
        prefix = module.parent.name if module.name == "__init__" else module.name
        for name in sorted(set(names).intersection(namespace) - self._taken[id(namespace)]):
            self._taken[id(namespace)].add(name)
            if not name.startswith("__") or name == "__doc__":
                self._take(prefix, name, namespace[name], id(namespace))

    def _outermost(self, path: str) -> str | None:
        """The outermost object of a library's that a path leads through."""
        names = path.split(".")
        starts = (".".join(names[:count]) for count in range(1, len(names)))
        return next((start for start in starts if start in self._paths_of_libraries), None)

    def _take(self, prefix: str, name: str, value: object, holder: int, depth: int = 0) -> None:
        def take() -> None:
            path = key = f"{prefix}.{name}" if prefix else name
            self._uses_of_paths[path] += 1
            if self._uses_of_paths[path] > 1:  # as for the items of a list
                key = f"{path} ({self._uses_of_paths[path]})"
            text = self._describe(value, path, depth)
            if depth:
                self.settings[key] = Setting(name, _RANDOM_ID.sub("", text), holder, self._outermost(path))
            else:
                self.settings[key] = Setting(name, text, holder)

        self._left.append(partial(take))

    def _describe(
        self, value: object, path: str, depth: int, is_start: bool = False, nesting: int = 0
    ) -> str:
        """Text for a value. What it holds beside plain data is noted, to be looked at next."""
        kind = type(value)
        if issubclass(kind, _PLAIN) or kind.__module__ in _PLAIN_MODULES:
            return str.__str__(cast(str, value)) if issubclass(kind, str) and not nesting else _shown(value)
        is_mapping = issubclass(kind, dict) or kind.__name__ in ("mappingproxy", "FrozenDict")
        if is_mapping or issubclass(kind, list | tuple | set | frozenset | deque):
            if nesting > _DEEPEST_CONTAINER:
                return ""
            if found := _digest_of_large(value):
                return found
            items = (self._describe(item, path, depth, nesting=nesting + 1) for item in _items(value))
            return _joined(value, items)
        if id(value) not in self._seen:
            self._seen[id(value)] = value
            self._left.append(partial(self._look_into, value, path, depth, is_start))
        return self._name_of(value)

    def _name_of(self, value: object) -> str:
        kind = type(value)
        if type(value) is FunctionType:
            return f"<{value.__qualname__}>"
        if type(value) is MethodType:
            return self._name_of(value.__func__)
        if issubclass(kind, partial):
            return self._name_of(cast(partial[object], value).func)
        if _is_ours(kind.__module__) and callable(value):
            return repr(value)
        if issubclass(kind, type) or kind.__name__ == "builtin_function_or_method":
            return f"<{getattr(value, '__qualname__', '')}>"
        return f"<a {kind.__name__}{_content_of(value)}>"

    def _look_into(self, value: object, path: str, depth: int, is_start: bool) -> None:
        """The object's type is asked and never the object, since a proxy may raise at any question."""
        kind = type(value)
        if type(value) is FunctionType:
            self._look_into_function(value, path, is_start)
        elif type(value) is MethodType:
            self._describe(value.__func__, path, depth, is_start)
            self._describe(value.__self__, path, depth, is_start)
        elif issubclass(kind, partial) and isinstance(value, partial):
            self._describe(value.func, path, depth, is_start)
            for name, each in [*enumerate(value.args), *value.keywords.items()]:
                self._take(path, _parameter_name(value.func, name), each, id(value), depth)
        elif issubclass(kind, ModuleType):
            if is_users_module(namespace := namespace_of(value)):
                self._modules[id(namespace)] = namespace
        elif issubclass(kind, type):
            self._look_into_class(cast(type, value))
        elif kind is Namespace:
            self._arguments.append((path, value))  # type: ignore[arg-type]
        elif not _is_ours(kind.__module__):
            self._look_into_object(value, path, depth, is_start)

    def _look_into_function(self, function: FunctionType, path: str, is_start: bool) -> None:
        code, namespace = function.__code__, function.__globals__
        if "__wrapped__" in function.__dict__:
            self._describe(function.__dict__["__wrapped__"], path, 0, is_start)
        if _is_ours(namespace.get("__name__")) or code.co_filename.startswith("<attrs"):
            return
        # A library's function is the same after an upgrade, unless it is itself the agent or the judge.
        is_own = is_users_module(namespace) or is_users(os.path.abspath(code.co_filename)) or is_start
        if is_own:
            self._add_function(function, path)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has no value yet
                if is_own or callable(cell.cell_contents):
                    self._take(
                        path, name, cell.cell_contents, id(cell), 0 if is_own else _DEEPEST_IN_A_LIBRARY
                    )
        if is_own:
            parameters = code.co_varnames[: code.co_argcount]
            defaults = zip(reversed(parameters), reversed(function.__defaults__ or ()), strict=False)
            for name, value in [*defaults, *(function.__kwdefaults__ or {}).items()]:
                self._take(path, name, value, id(function))

    def _add_function(self, function: FunctionType, path: str) -> None:
        code, line = function.__code__, function.__code__.co_firstlineno
        file = self._file(code.co_filename, function.__globals__)
        columns = [start for row, _, start, end in code.co_positions() if row == line and start and end]
        if file and (node := file.source.function_at(line, code.co_name, columns)):
            file.functions.add(node)
            self.with_functions.append(_real(code.co_filename))
            if code.co_name == "<lambda>":  # its name does not say which of its file's it is
                self._take(path, "code", file.source.used_by([node], ()).digest, id(function))
        elif not code.co_filename.startswith("<string") or "__create_fn__" not in code.co_qualname:
            self._take(path, "code", _compiled(code), id(function))
            self._take_globals(function.__globals__, code.co_names)

    def _look_into_class(self, kind: type) -> None:
        for each in filter(_is_users_class, kind.__mro__):
            self._want(namespace_of(sys.modules.get(each.__module__)), [each.__name__])
            for name, member in list(vars(each).items()):
                if type(member) in (staticmethod, classmethod, property):
                    member = member.fget if isinstance(member, property) else member.__func__
                is_method = (
                    type(member) is FunctionType and "__create_fn__" not in member.__code__.co_qualname
                )
                is_public_data = not name.startswith("_") or (name[:2] != "__" and plain_text(member))
                if is_method or is_public_data or name == "__doc__":
                    self._take(each.__name__, name, member, id(each))

    def _look_into_object(self, value: object, path: str, depth: int, is_start: bool) -> None:
        kind = type(value)
        attributes: Globals = {}
        with suppress(Exception):  # a proxy may refuse
            attributes = dict(object.__getattribute__(value, "__dict__"))
        slots = [name for each in kind.__mro__ for name in getattr(each, "__slots__", ())]
        names = [
            name for name in (*attributes, *slots) if isinstance(name, str) and not name.startswith("__")
        ]
        if "__wrapped__" in attributes:
            self._describe(attributes["__wrapped__"], path, depth, is_start)
        if kind is _CACHED_FUNCTION:  # what it has cached may have been read before the evaluation began
            held = [
                each
                for each in gc.get_referents(value)
                if type(each) is not dict or "__wrapped__" not in each
            ]
            self._take(
                path, "cache", [text for each in held if (text := _cached_text(each))], id(value), depth
            )
        if any(map(_is_users_class, kind.__mro__)):
            self._describe(kind, path, 0)
            self._take_attributes(path, value, names, depth)
        elif kind is SimpleNamespace or kind.__module__ in _RECORD_MODULES:
            self._take_attributes(path, value, names, depth + (kind is not SimpleNamespace))
        elif not _is_standard(kind):
            self._look_into_library_object(value, path, names, depth)

    def _look_into_library_object(self, value: object, path: str, names: Iterable[str], depth: int) -> None:
        """Records, such as prompts and chains, are followed all the way. Deep in any other is a client's state."""
        is_record = any(hasattr(type(value), mark) for mark in _MARKS_OF_RECORDS)
        if depth >= _DEEPEST_IN_A_LIBRARY or self._paths_of_libraries.total() >= _MOST_OBJECTS_OF_LIBRARIES:
            return
        self._paths_of_libraries[path] += 1
        public = [name for name in names if is_record or not name.startswith("_")]
        lasting = [name for name in public if name == "model_id" or not _OWN_TO_A_PROCESS.search(name)]
        self._take_attributes(path, value, lasting, max(depth, 1) if is_record else depth + 1)

    def _take_attributes(self, path: str, value: object, names: Iterable[str], depth: int) -> None:
        for name in sorted(set(names) - self._taken[id(value)]):
            self._taken[id(value)].add(name)
            with suppress(AttributeError):  # a slot that has no value
                self._take(path, name, object.__getattribute__(value, name), id(value), depth)


def _parameter_name(function: object, place: object) -> str:
    code = getattr(function, "__code__", None)
    if isinstance(place, int) and code and place < code.co_argcount:
        return str(code.co_varnames[place])
    return str(place)
