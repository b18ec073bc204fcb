"""Loading `agent.py:NAME` or `package.module:NAME`."""

import os
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from heldout.fingerprints.reads import watching_imports
from heldout_core.errors import ErrorCode, EvaluationError, invalid_options, suggestion


def _file_of(reference: str) -> Path | None:
    place = reference.rpartition(":")[0]
    return Path(place).resolve() if place.endswith(".py") else None


def _load_file(file: Path) -> ModuleType:
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(file):
            return module
    name = file.stem
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    spec = spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise ImportError("it is not Python source")
    module = sys.modules[name] = module_from_spec(spec)
    sys.path.insert(0, str(file.parent))  # as `python agent.py` would
    spec.loader.exec_module(module)
    return module


def load_reference(reference: str) -> object:
    place, _, name = reference.rpartition(":")
    file = _file_of(reference)
    if not place or not name.isidentifier():
        raise invalid_options(f"{reference} does not name an object; write it like agent.py:NAME")
    if file and not file.is_file():
        raise invalid_options(f"{place} was not found; fix the path")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        with watching_imports():
            module = _load_file(file) if file else import_module(place)
    except (Exception, SystemExit) as error:
        # These two speak only of code, so their text is safe to show.
        known = isinstance(error, ImportError | SyntaxError)
        why = f"{type(error).__name__}: {error}" if known else f"it raised {type(error).__name__}"
        raise EvaluationError(
            ErrorCode.INVALID_OPTIONS, f"{place} cannot be loaded ({why}); fix that", [error]
        ) from error
    if not hasattr(module, name):
        public = [
            each
            for each, value in vars(module).items()
            if not (each.startswith("_") or isinstance(value, ModuleType))
        ]
        raise invalid_options(
            f"{place} has no {name!r}; {suggestion(name, public) if public else 'define it'}"
        )
    return getattr(module, name)


@contextmanager
def kept_apart(references: Sequence[str]) -> Iterator[Callable[[], None]]:
    """For agents in several checkouts, whose modules share names. Call the result between their imports.

    Afterwards those names cannot be imported: a late import would give both agents the same code.
    """
    folders = {file.parent for file in map(_file_of, references) if file}
    names = Counter(found.name for folder in folders for found in pkgutil.iter_modules([str(folder)]))
    shared = {name for name, count in names.items() if count > 1} - {
        each.partition(".")[0] for each in sys.modules
    }

    def forget() -> None:
        for name in [name for name in sys.modules if name.partition(".")[0] in shared]:
            del sys.modules[name]

    yield forget
    forget()
    sys.modules.update(dict.fromkeys(shared))  # type: ignore[arg-type]
