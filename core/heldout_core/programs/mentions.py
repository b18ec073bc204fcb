"""The files, modules and environment variables that a piece of code, in any language, names.

This is for what cannot be observed: what a program reads, and what Python code read before an evaluation began. It
only ever adds to what counts, so a name that is taken for a file by mistake costs a refusal and no more.
"""

import re
from collections.abc import Iterable
from itertools import filterfalse
from typing import NamedTuple

from heldout_core.lazy_patterns import on_first_use

_LONGEST_PATH = 250
_PATH_LIKE = on_first_use(r"[\w.~@+*-]*+(?:/[\w.~@+*-]*+)*+")
_QUOTED = on_first_use(r"""["'`]([\w.@+* -]{1,100})["'`]""")
# A word such as "data" is a key or a label, unless its line does something with paths.
_ABOUT_PATHS = on_first_use(r"/|path|join|dir|folder|glob|open|load|read|walk", re.IGNORECASE)
_IMPORT = on_first_use(
    r"\b(?:import|from)[ \t]+(\.*\w[\w.]*(?:[ \t]*,[ \t]*\w[\w.]*)*)|[ \t]-m[ \t]+([\w.]+)"
)
_IMPORT_BY_NAME = on_first_use(
    r"\b(?:import|import_module|__import__|require\w*|from)\b[^'\"\n]{0,20}['\"]([^'\"\n]+)"
)
_FIRST_QUOTED_WORD = on_first_use(r"""["'`]([\w.-]+)""")
_WORD = on_first_use(r"[A-Za-z_]\w*")

_SUFFIX = on_first_use(r"""(?<!\w)(\.[a-z]\w{0,7})["'`]""")
_WRITING = on_first_use(
    r"""^(?!.*(?:read|load)).*(?:, *(?:mode *= *)?["'][wax]b?["']|\.write_(?:text|bytes)\()"""
)
_LISTING = on_first_use(r"readdir|listdir|scandir|iterdir|glob\b|Glob|\bwalk|\bfind |\bls |\*/|/\*|\*\.\w")
# Pydantic reads the variable MODEL into a field called model, and code that goes through all variables may do the like.
_ANY_LETTER_CASE = on_first_use(r"BaseSettings|environ\.items|entries\(process\.env")

# Variables that say where a process runs, and so differ in every terminal and CI job.
_OF_THE_SESSION = on_first_use(
    r"_|PATH|HOME|PWD|OLDPWD|SHLVL|SHELL|USER|USERNAME|LOGNAME|HOSTNAME|TMP|TMPDIR|TEMP|DISPLAY|COLUMNS|LINES|PS\d"
    r"|TERM|COLORTERM|NO_COLOR|FORCE_COLOR|STY|WINDOWID|CI|VIRTUAL_ENV|LD_LIBRARY_PATH|PYTHON[A-Z]*"
    r"|(?:TERM|ITERM|TMUX|SSH|XDG|DBUS|VSCODE|CONDA|PYTEST|HELDOUT|DASK|SSL_CERT)(?:_\w+)?"
    r"|(?:GITHUB|RUNNER|ACTIONS|CI|GITLAB|BUILDKITE|CIRCLE|JENKINS|BUILD|SLURM)_(?!\w*(?:MODE|PROMPT|AGENT|JUDGE))\w+"
    r"|\w+_CA_(?:BUNDLE|CERTS)|(?i:\w+_proxy)"
)


def is_session_variable(name: str) -> bool:
    return bool(_OF_THE_SESSION().fullmatch(name))


class Mentions(NamedTuple):
    paths: frozenset[str]  # as they are written, whole or in part: "./lib", "prompts", "*.md", "/data/kb.db"
    modules: frozenset[str]  # files that are named without their suffix, and packages
    words: frozenset[str]
    quoted: frozenset[str]  # the first word of each string
    suffixes: frozenset[
        str
    ]  # strings such as ".md", with which code puts names together or picks them from a list
    written: frozenset[str]  # those of the paths that stand only on lines which write a file
    lists_folders: bool

    def variables(self, names: Iterable[str]) -> list[str]:
        """Those of some variables that it names, in full or by a prefix such as `APP_`."""
        prefixes = tuple(word for word in self.words if word.endswith("_") and word.strip("_").isupper())
        return [
            name
            for name in names
            if (name in self.words or name.startswith(prefixes)) and not is_session_variable(name)
        ]


def _paths(text: str) -> set[str]:
    found = {word for word in _PATH_LIKE().findall(text) if "." in word or "/" in word}
    for line in text.splitlines():
        if ('"' in line or "'" in line or "`" in line) and (quoted := _QUOTED().findall(line)):
            is_about_paths = _ABOUT_PATHS().search(line)
            found.update(word for word in quoted if is_about_paths or "." in word)
    return {word for word in found if word.strip("./") and len(word) <= _LONGEST_PATH}


def _modules(text: str) -> set[str]:
    dotted = [name for match in _IMPORT().findall(text) for name in re.split(r"[,\s]+", "".join(match))]
    found = {name.strip(".").replace(".", "/") for name in dotted}
    for name in _IMPORT_BY_NAME().findall(text):
        name = name.partition("{")[0].partition("$")[0]  # of a name that is worked out, the package is known
        found.add(name if "/" in name else name.strip(".").replace(".", "/"))
    return {name for name in found if name.strip("./") and len(name) <= _LONGEST_PATH}


def mentions_in(text: str, words_from: str | None = None) -> Mentions:
    """`words_from` is the part of the text in which a variable can be named, if not all of it."""
    words = set(_WORD().findall(text if words_from is None else words_from))
    if _ANY_LETTER_CASE().search(text):
        words |= {word.upper() for word in _WORD().findall(text)}
    lines = text.splitlines()
    written = _paths("\n".join(filter(_WRITING().search, lines)))
    paths = _paths("\n".join(filterfalse(_WRITING().search, lines)))
    return Mentions(
        paths=frozenset(paths | written),
        modules=frozenset(_modules(text)),
        words=frozenset(words),
        quoted=frozenset(_FIRST_QUOTED_WORD().findall(text)),
        suffixes=frozenset(_SUFFIX().findall(text)),
        written=frozenset(written - paths),
        lists_folders=bool(_LISTING().search(text)),
    )
