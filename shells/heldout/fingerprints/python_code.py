"""Python code in this process is known by its modules and its settings, and later by what its runs read."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from heldout.fingerprints.files import Stamp, digests_of, is_users, short, stamp_of
from heldout.fingerprints.fingerprint import Fingerprint, Surroundings
from heldout.fingerprints.named_files import NamedFiles
from heldout.fingerprints.python_objects import (
    Globals,
    Reach,
    Setting,
    is_users_module,
    namespace_of,
    plain_text,
    source_at,
)
from heldout.sandbox.grants import is_shared_folder
from heldout_core.digests import digest
from heldout_core.programs.mentions import mentions_in
from heldout_core.programs.secret_digests import is_provider_key, may_be_secret, setting_digest
from heldout_core.reports.fingerprints import NAMED, OPTIONAL, joined

_LONGEST_PATH = 1000
_MAY_VARY_OR_EVALUATE = re.compile(rb"time|uuid|pid|temp|environ|getenv|secrets|random|heldout")
# A counter or a cache is no setting. For each setting that runs have changed in this process, this has its digest
# from before them, or None if it was not there, by its holder, its name and its digest afterwards.
_before_runs: dict[tuple[int, str, str], str | None] = {}


class _Digests:
    """Of settings. The folders of this checkout are taken out of them, and so are providers' keys."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        folders = {fingerprint.root, os.path.dirname(fingerprint.root), os.getcwd()}
        folders |= {os.path.expanduser("~")}
        folders |= {str(each) for each in _above(fingerprint.root) if not is_shared_folder(each)}
        self._folders = sorted((folder for folder in folders if len(folder) > 1), key=len, reverse=True)
        self._secrets = {
            name: value
            for name, value in fingerprint.surroundings.variables.items()
            if value and (may_be_secret(name) or is_provider_key(name, value))
        }

    def of(self, setting: Setting) -> str:
        text = setting.text
        for folder in self._folders if "/" in text else ():
            text = text.replace(folder, "...")
        return short(setting_digest(setting.name, text, self._secrets))


def _above(folder: str) -> Iterator[str]:
    while (parent := os.path.dirname(folder)) != folder:
        yield (folder := parent)


@lru_cache(maxsize=4096)
def _traits(path: str, stamp: Stamp | None) -> tuple[bool, Collection[str]]:
    """Whether a module holds a judge or an evaluation, and its names that differ in every process."""
    with suppress(OSError), open(path, "rb") as file:
        if _MAY_VARY_OR_EVALUATE.search(file.read()) and (source := source_at(path)):
            return source.is_shared, source.different_each_time
    return False, ()


def _loaded_modules() -> dict[str, Globals]:
    """The user's, by their files."""
    namespaces = (namespace_of(module) for module in list(sys.modules.values()))
    return {
        os.path.realpath(file): namespace
        for namespace in namespaces
        if isinstance(file := namespace.get("__file__"), str)
        and is_users(file)
        and is_users_module(namespace)
    }


def _plain_globals(modules: Mapping[str, Globals]) -> dict[str, Setting]:
    settings = {}
    for path, namespace in modules.items():
        _, varying = _traits(path, stamp_of(path))
        for name, value in list(namespace.items()):
            if not name.startswith("__") and name not in varying and (text := plain_text(value)) is not None:
                text = value if isinstance(value, str) else text
                settings[f"{namespace['__name__']}.{name}"] = Setting(name, text, id(namespace))
    return settings


def _lasting_settings(reach: Reach) -> dict[str, Setting]:
    varying = set[str]().union(*(file.source.different_each_time for file in reach.files.values()))
    return {key: setting for key, setting in reach.settings.items() if setting.name not in varying}


def _add_code(fingerprint: Fingerprint, reach: Reach) -> None:
    on_disk = {path: file for path, file in reach.files.items() if os.path.isfile(path)}
    # A whole file is also known by its bytes, as it is when it has not been loaded yet.
    whole = digests_of({path: stamp_of(path) for path, file in on_disk.items() if file.is_whole}, "")
    for path, file in on_disk.items():
        fingerprint.add_code(path, joined(short(file.used.digest), whole.get(path, "")))
    if cells := sorted(file.used.digest for path, file in reach.files.items() if path not in on_disk):
        fingerprint.add("source", digest(cells))


def _add_named(fingerprint: Fingerprint, reach: Reach) -> NamedFiles:
    """What code reads while it is imported cannot be observed, so the files and variables that it names count."""
    search_path = [
        os.path.realpath(path or ".") for path in sys.path if is_users(os.path.abspath(path) + os.sep)
    ]
    named = NamedFiles(fingerprint, [os.getcwd(), *search_path], reads_configuration=False)
    named.already_read(reach.files)
    for path, file in reach.files.items():
        if is_users(path) or not os.path.isfile(path):
            named.follow(file.used.mentions, os.path.dirname(path) if os.path.isfile(path) else os.getcwd())
    texts = (setting.text for setting in reach.settings.values() if len(setting.text) < _LONGEST_PATH)
    paths = mentions_in("\n".join(text for text in texts if " " not in text), words_from="")
    named.follow(paths._replace(modules=frozenset()), fingerprint.root)
    fingerprint.add_files(sorted(named.files), NAMED)
    fingerprint.add_files(sorted(named.in_folders))
    fingerprint.named.update(named.files, named.in_folders)
    fingerprint.add_variables(sorted(named.variables))
    return named


def callable_fingerprint(
    owner: str, subject: object, surroundings: Surroundings, of_others: Collection[str] = ()
) -> Fingerprint:
    """An agent may get at any module that is loaded, so all of the user's count for it, but for those `of_others`."""
    is_agent = owner == "agent"
    reach = Reach(subject, whole_modules=is_agent)
    sources = [path for path in reach.with_functions if os.path.isfile(path)]
    fingerprint = Fingerprint(owner, surroundings, os.path.dirname(sources[0]) if sources else None)
    fingerprint.is_observed = True
    fingerprint.sources.update(sources)
    fingerprint.add("function", digest([reach.description]))
    _add_code(fingerprint, reach)
    named = _add_named(fingerprint, reach)

    def is_used(path: str) -> bool:
        if path in named.files:
            return True
        is_shared, _ = _traits(path, stamp_of(path))
        return is_agent and not is_shared and path not in of_others

    others = {
        path: each for path, each in _loaded_modules().items() if path not in reach.files and is_used(path)
    }
    fingerprint.add_files(sorted(others), OPTIONAL)
    fingerprint.named.update(others)
    digests = _Digests(fingerprint)

    def settings_now(reach: Reach) -> dict[str, tuple[int, str]]:
        settings = _plain_globals(others) | _lasting_settings(reach)
        return {key: (setting.holder, digests.of(setting)) for key, setting in settings.items()}

    first = {
        key: _before_runs.get((holder, key, found), found)
        for key, (holder, found) in settings_now(reach).items()
    }
    for key, found in first.items():
        if found is not None:
            # Which other modules are loaded depends on what ran before.
            fingerprint.add(f"setting {key}", found if key in reach.settings else joined(found, OPTIONAL))

    def remember_what_runs_changed() -> None:
        for key, (holder, found) in settings_now(Reach(subject, whole_modules=is_agent)).items():
            if found != first.get(key):
                _before_runs[holder, key, found] = first.get(key)

    fingerprint.at_end = remember_what_runs_changed
    return fingerprint
