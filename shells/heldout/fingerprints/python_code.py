"""Python code in this process is known by its modules and its settings, and later by what its runs read."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache

from heldout.fingerprints.files import Stamp, digests_of, is_script, is_users, short, stamp_of
from heldout.fingerprints.fingerprint import Fingerprint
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
from heldout.fingerprints.surroundings import Surroundings
from heldout.sandbox.hidden import folders_above, is_shared_folder
from heldout_core.digests import digest
from heldout_core.programs.mentions import mentions_in
from heldout_core.programs.python_source import Used
from heldout_core.programs.secret_digests import is_provider_key, may_be_secret, setting_digest
from heldout_core.reports.fingerprints import EXCUSED, NAMED, OPTIONAL, joined

# Code that uses one of these does its work where its reads cannot be seen.
_OTHER_PROCESSES = frozenset({"multiprocessing", "ProcessPoolExecutor", "fork", "joblib", "ray"})
_MOST_WORDS_OF_A_DATE = 3
_WORD_WITH_A_DIGIT = re.compile(r"\b[^\W\d]*+\d\w*")
_LONGEST_PATH = 1000
_MAY_VARY_OR_EVALUATE = re.compile(rb"time|uuid|pid|temp|environ|getenv|secrets|random|heldout")
# A counter or a cache is no setting. For each setting that runs have changed in this process, this has its digest
# from before them, or None if it was not there, by its holder, its name and its digest afterwards.
_before_runs: dict[tuple[int, str, str], str | None] = {}


class _Digests:
    """Of settings. The folders of this checkout are taken out of them, and so are providers' keys."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        folders = {fingerprint.root, os.path.dirname(fingerprint.root), os.getcwd(), os.path.expanduser("~")}
        folders |= {each for each in folders_above(fingerprint.root) if not is_shared_folder(each)}
        self._folders = sorted((folder for folder in folders if len(folder) > 1), key=len, reverse=True)
        self._secrets = {
            name: value
            for name, value in fingerprint.surroundings.variables.items()
            if value and (may_be_secret(name) or is_provider_key(name, value))
        }

    def of(self, setting: Setting) -> str:
        text = setting.text
        if "/" in text:
            for folder in self._folders:
                text = text.replace(folder, "...")
        return short(setting_digest(setting.name, text, self._secrets))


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
    """One setting for each module, since an application may have loaded thousands."""
    settings = {}
    for path, namespace in modules.items():
        _, varying = _traits(path, stamp_of(path))
        texts = {name: plain_text(value) for name, value in list(namespace.items()) if name[:2] != "__"}
        lines = [f"{name} = {text}" for name, text in texts.items() if text and name not in varying]
        settings[f"in {namespace['__name__']}"] = Setting("", "\n".join(lines), id(namespace))
    return settings


def _lasting_settings(reach: Reach) -> dict[str, Setting]:
    varying = set[str]().union(*(file.source.different_each_time for file in reach.files.values()))
    lasting = {}
    for key, setting in reach.settings.items():
        if setting.name not in varying:
            lasting[key] = setting
        elif len(setting.text.split()) > _MOST_WORDS_OF_A_DATE:  # such as a prompt with the date in it
            lasting[key] = setting._replace(text=_WORD_WITH_A_DIGIT.sub("", setting.text))
    return lasting


def _add_code(fingerprint: Fingerprint, reach: Reach) -> None:
    on_disk = {path: file for path, file in reach.files.items() if os.path.isfile(path)}
    # A whole file is also known by its bytes, as it is when it has not been loaded yet.
    whole = digests_of({path: stamp_of(path) for path, file in on_disk.items() if file.is_whole}, "")
    for path, file in on_disk.items():
        fingerprint.add_code(path, joined(short(file.used.digest), whole.get(path, "")))
    if cells := sorted(file.used.digest for path, file in reach.files.items() if path not in on_disk):
        fingerprint.add("source", digest(cells))


def _add_named(fingerprint: Fingerprint, reach: Reach) -> NamedFiles:
    """Code may have been imported before heldout could watch it, so the files and variables that it names count."""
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
    fingerprint.names.keep_clear([*named.names, *filter(is_script, named.files)])
    named.follow_values(paths._replace(modules=frozenset()), fingerprint.root)
    fingerprint.add_files(
        sorted(path for path in named.files if os.path.basename(path) not in named.written), NAMED
    )
    fingerprint.add_files(sorted(named.in_folders))
    fingerprint.named.update(named.files, named.in_folders)
    fingerprint.add_variables(sorted(named.variables))
    return named


def _add_settings(fingerprint: Fingerprint, reach: Reach, other_modules: Mapping[str, Globals]) -> None:
    digests = _Digests(fingerprint)

    def digests_now(settings: Mapping[str, Setting]) -> dict[tuple[int, str], str]:
        return {(setting.holder, key): digests.of(setting) for key, setting in settings.items()}

    settings = _plain_globals(other_modules) | _lasting_settings(reach)
    first = {
        place: _before_runs.get((*place, found), found) for place, found in digests_now(settings).items()
    }
    by_part = defaultdict(list)
    for (_, key), found in first.items():
        if found is not None:
            by_part[settings[key].part_of or key].append(found)
    for key, own in by_part.items():
        value = own[0] if len(own) == 1 else short(digest(own))
        # Which other modules are loaded depends on what ran before.
        fingerprint.add(f"setting {key}", value if key in reach.settings else joined(value, OPTIONAL))

    def note_changed_settings(rewrote_an_input: bool) -> None:
        """A setting that runs change and then save, such as a cache, starts from the saved value next time."""
        by_key = {key: found for (_, key), found in first.items()}
        now = _plain_globals(other_modules) | _lasting_settings(reach.again())
        for (holder, key), found in digests_now(now).items():
            if found != by_key.get(key):
                _before_runs[holder, key, found] = by_key.get(key)
                if rewrote_an_input and key in by_part:
                    fingerprint.add(f"setting {key}", EXCUSED)

    fingerprint.note_changed_settings = note_changed_settings


def _names_in(used: Used) -> set[str]:
    return {*used.variables, *used.attributes, *(each.module.partition(".")[0] for each in used.imports)}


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
    for folder in sorted(named.folders):
        fingerprint.add_unnamed_files(folder, of_others)
    if any(_OTHER_PROCESSES & _names_in(file.used) for file in reach.files.values()):
        fingerprint.starts_programs = True
        fingerprint.add_unnamed_files(fingerprint.root, of_others)
    _add_settings(fingerprint, reach, others)

    def is_own_line(module: str, line: int) -> bool:
        """What a library reads when it is imported is no part of the code that imports it."""
        if module in reach.files:
            return any(line in lines for lines in reach.files[module].used.lines)
        source = source_at(module) if module in others else None
        return source is not None and any(line in lines for lines in source.whole.lines)

    fingerprint.is_own_line = is_own_line
    return fingerprint
