"""The parts that an agent, a judge, a setup or a check is known by, and which of them differ between evaluations.

A part has a name, such as "agent's file tools.py", and a value of words. Most words are digests, and two values are
the same when they share one. The other words are the marks below. Whatever no mark excuses is a change.

Results are shared, and a run may name a file after its prompt or its answer. So a name that the code itself does not
hold is stored as a digest, such as `logs/#1f0c2a9d44be.json`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from heldout_core.digests import digest

Parts = Mapping[str, str]

# These stand between the owner and the name of a part.
FILE = "'s file "
FOLDER = "'s folder "  # the names in a folder that was listed
VARIABLE = "'s variable "
SETTING = "'s setting "
OUTPUT = "'s output "  # a pattern for the files that runs wrote

ABSENT = "absent"  # the digest of a file or a variable that is not there
# A part that only one evaluation has is no change when it is optional. Runs of other tasks read other files, say.
OPTIONAL = "optional"
NAMED = "named"  # the code has the file's own name, so being like an output does not excuse it
READ = "read"  # runs were seen to read the file, so not even being an output excuses it
EXCUSED = "excused"  # the content does not count: runs write the file, or it is only the agent's
_MARKS = frozenset({OPTIONAL, NAMED, READ, EXCUSED})

_MOST_NAMED = 8
_NUMBER = re.compile(r"[0-9a-f]{6,}(?:-[0-9a-f]{4,})*|\d+")
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{0,7}\Z")
_WITHHELD = re.compile(r"#(?P<form>[0-9a-f]{12})(?P<numbers>-[0-9a-f]{12})?(?P<suffix>\.\w+)?")


def has_mark(value: str, mark: str) -> bool:
    return mark in value.split()


def marks_of(value: str) -> list[str]:
    return [word for word in value.split() if word in _MARKS]


def joined(*values: str) -> str:
    """One value with all the words of several."""
    return " ".join(dict.fromkeys(word for value in values for word in value.split()))


def parts_of(parts: Parts, *owners: str) -> dict[str, str]:
    starts = tuple(f"{owner}'s " for owner in owners)
    return {name: value for name, value in parts.items() if name.startswith(starts)}


@lru_cache(maxsize=1024)
def withheld(name: str) -> str:
    """What is stored for the name of a file or a folder. Names that differ only in their numbers start alike."""
    suffix = found[0] if (found := _SUFFIX.search(name)) else ""
    stem = name.removesuffix(suffix)
    form = _NUMBER.sub("*", stem)
    numbers = f"-{digest([stem])[-12:]}" if form != stem else ""
    return f"#{digest([form])[-12:]}{numbers}{suffix}"


def is_withheld(name: str) -> bool:
    return bool(_WITHHELD.fullmatch(name))


def output_pattern(path: str, is_alone: bool) -> str:
    """What else runs are likely to write, given that they wrote the file of this stored path.

    That is the same with other numbers in it. For a name without numbers, it is any like file in its subfolder.
    """
    exact = re.sub(r"[*?\[]", "?", path)
    if is_alone:
        return exact
    numbered = _WITHHELD.sub(_with_any_numbers, exact)
    folder, _, name = exact.rpartition("/")
    if numbered == exact and folder.strip("./") and (found := _WITHHELD.fullmatch(name)):
        return f"{folder}/*{found['suffix'] or ''}"
    return numbered


def _with_any_numbers(name: re.Match[str]) -> str:
    return name[0].replace(name["numbers"], "-*") if name["numbers"] else name[0]


def output_patterns(*sides: Parts) -> set[str]:
    return {name.partition(OUTPUT)[2] for parts in sides for name in parts if OUTPUT in name}


def is_output(path: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(path, pattern) for pattern in patterns)


def _is_same(one: str | None, other: str | None) -> bool:
    words, other_words = set((one or "").split()), set((other or "").split())
    if EXCUSED in words | other_words:
        return True
    if one is None or other is None:
        return not (words | other_words).isdisjoint({OPTIONAL, ABSENT})
    return bool((words & other_words) - _MARKS)


def _is_written(path: str, marks: Collection[str], outputs: Collection[str]) -> bool:
    if READ in marks:
        return False
    return path in outputs if NAMED in marks else is_output(path, outputs)


def differing(before: Parts, after: Parts) -> list[str]:
    """The names of the parts that changed. Settings often follow from a file or a variable, which then comes alone."""
    outputs = output_patterns(before, after)
    changed = []
    for name in {**before, **after}:
        one, other = before.get(name), after.get(name)
        if one == other or OUTPUT in name or _is_same(one, other):
            continue
        if FILE not in name or not _is_written(name.partition(FILE)[2], marks_of(f"{one} {other}"), outputs):
            changed.append(name)
    edited = [name for name in changed if FILE in name and name in before and name in after]
    causes = edited or [name for name in changed if FILE in name or VARIABLE in name]
    return causes or changed


def at_most_a_few(names: Sequence[str]) -> list[str]:
    if len(names) <= _MOST_NAMED:
        return list(names)
    return [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED:,} more"]
