"""Taking credentials out of an attempt before it is kept, and putting them back before it is graded again.

A judge must see what the agent wrote, so a mask is never graded. The store remembers where each value stood, and a
salted digest of it. The value itself has to be found again, in a variable or in the suite. If it is not, and grading
could read it, the attempt counts as not kept.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from hashlib import sha256

import attrs
from attrs import evolve

from heldout_core.errors import Refusal
from heldout_core.lifecycle.attempts import Attempt, FileChanges, MaskedValue
from heldout_core.limits import MIB
from heldout_core.programs.credentials import MASK
from heldout_core.suites.task import Task, TaskFile

_CHANGES = -1  # the part of an attempt that follows its texts
_LARGEST_FILE_SEARCHED = MIB
_WORD_OR_SIGN = re.compile(rb"[A-Za-z0-9]+|\S")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _digest(salt: str, value: bytes) -> str:
    return sha256(salt.encode() + value).hexdigest()[:32]


def _mask(size: int) -> bytes:
    """It is as long as the value, so that every offset stays right."""
    return MASK.encode().ljust(size, b"*")


def _written_over(content: bytes, part: int, values: Iterable[tuple[MaskedValue, bytes]]) -> bytes:
    changed = bytearray(content)
    for masked, value in values:
        for own_part, offset in masked.places:
            if own_part == part:
                changed[offset : offset + masked.size] = value
    return bytes(changed)


def _with_texts_written_over(attempt: Attempt, values: Sequence[tuple[MaskedValue, bytes]]) -> Attempt:
    texts = [
        _written_over(_encoded(text), part, values).decode(errors="surrogatepass")
        for part, text in enumerate(attempt.texts)
    ]
    count = len(attempt.public_evidence)
    chat = (evolve(message, content=text) for message, text in zip(attempt.chat, texts[count:], strict=True))
    return evolve(attempt, public_evidence=tuple(texts[:count]), chat=tuple(chat))


def _why_not_kept(missing: Iterable[MaskedValue]) -> str | None:
    names = sorted({f"the value of {each.variable}" if each.variable else "a credential" for each in missing})
    if not names:
        return None
    return f"wrote {' and '.join(names)}, which is masked in the store until you export it as it was"


def _files_that_may_be_named(changes: bytes, secrets: Iterable[str]) -> Sequence[TaskFile] | None:
    """None if a path holds a credential or is not one that we take. Any file then counts as read by grading."""
    listing = changes.partition(b"\n")[0]
    if not changes or any(_encoded(secret) in listing for secret in secrets):
        return None
    try:
        return FileChanges.unpacked(changes).files
    except Refusal:
        return None


def _values_in(
    attempt: Attempt, changes: bytes, secrets: Mapping[str, str | None], salt: str
) -> list[MaskedValue]:
    parts = [*enumerate(map(_encoded, attempt.texts)), (_CHANGES, changes)]
    places_of = {}
    for secret in secrets:
        value = _encoded(secret)
        if holders := [(part, content) for part, content in parts if value in content]:
            places_of[secret] = [
                (part, match.start())
                for part, content in holders
                for match in re.finditer(re.escape(value), content)
            ]
    if not places_of:
        return []
    files = None if attempt.masked else _files_that_may_be_named(changes, places_of)
    found = []
    for secret, places in places_of.items():
        value, paths = _encoded(secret), None
        if files is not None and all(part == _CHANGES for part, _ in places):
            paths = tuple(file.path for file in files if value in file.content)
        found.append(
            MaskedValue(secrets[secret], len(value), salt, _digest(salt, value), tuple(places), paths)
        )
    return found


def masked_attempt(
    attempt: Attempt, changes: bytes, secrets: Mapping[str, str | None], salt: str
) -> tuple[Attempt, bytes]:
    """An attempt and its packed changes as they may be stored. `secrets` gives each value's variable, if it has one.

    What was masked in it before is masked again, whether or not that is still a secret.
    """
    if not (attempt.masked or changes):  # nearly every attempt is a short reply that holds no credential
        text = "".join(attempt.texts)
        if not any(secret in text for secret in secrets):
            return attempt, changes
    if attempt.masked:
        attempt = _with_texts_written_over(attempt, [(each, _mask(each.size)) for each in attempt.masked])
    found = _values_in(attempt, changes, secrets, salt)
    if not (found or attempt.masked):
        return attempt, changes
    masks = [(each, _mask(each.size)) for each in found]
    attempt, changes = _with_texts_written_over(attempt, masks), _written_over(changes, _CHANGES, masks)
    if attempt.why_not_kept and not attempt.masked:  # it can never be graded, so nothing need be put back
        return attempt, changes
    masked = (*found, *(evolve(each, value=None) for each in attempt.masked))
    return evolve(attempt, masked=masked, why_not_kept=_why_not_kept(masked)), changes


def _texts_in(part: object) -> Iterator[bytes]:
    """Every text of a task, and the content of its smaller files."""
    if isinstance(part, str):
        yield _encoded(part)
    elif isinstance(part, TaskFile):
        if part.size <= _LARGEST_FILE_SEARCHED:
            yield part.content
    elif isinstance(part, Mapping):
        yield from _texts_in(list(part.values()))
    elif isinstance(part, Sequence):
        for each in part:
            yield from _texts_in(each)
    elif attrs.has(type(part)):
        yield from _texts_in(attrs.astuple(part, recurse=False))  # type: ignore[arg-type]


def _candidates(size: int, known: Iterable[str], tasks: Sequence[Task]) -> Iterator[bytes]:
    """The suite may hold the value too, as it does when the password is `postgres` and so is an answer."""
    yield from (value for value in map(_encoded, known) if len(value) == size)
    for text in _texts_in(tasks):
        yield from {text[word.start() : word.start() + size] for word in _WORD_OR_SIGN.finditer(text)}


def _found_values(attempt: Attempt) -> list[tuple[MaskedValue, bytes]]:
    return [(each, each.value) for each in attempt.masked if each.value]


def _reading_of(tasks: Sequence[Task], judge_reads_files: bool) -> Callable[[str], bool]:
    """Says whether grading could read a file that an agent wrote. A check is given only its outputs."""
    from heldout_core.programs.checks import OutputRules  # noqa: PLC0415 - heavy

    if judge_reads_files or any(task.steps for task in tasks):
        return lambda _: True
    rules = [OutputRules.of(task, task.check) for task in tasks if task.check]
    return cache(lambda path: any(each.declares(path) for each in rules))


def unmasked_attempts(
    attempts: Mapping[str, Attempt], known: Sequence[str], tasks: Sequence[Task], judge_reads_files: bool
) -> dict[str, Attempt]:
    """The same attempts, with every masked value put back that is among the `known` ones or in the `tasks`."""

    @cache
    def value_of(size: int, salt: str, digest: str) -> bytes | None:
        return next((each for each in _candidates(size, known, tasks) if _digest(salt, each) == digest), None)

    is_read, unmasked = _reading_of(tasks, judge_reads_files), {}
    for run_id, attempt in attempts.items():
        masked = tuple(
            evolve(each, value=value_of(each.size, each.salt, each.digest)) for each in attempt.masked
        )
        missing = (
            each
            for each in masked
            if not each.value and (each.files is None or any(map(is_read, each.files)))
        )
        found = evolve(attempt, masked=masked, why_not_kept=_why_not_kept(missing))
        unmasked[run_id] = _with_texts_written_over(found, _found_values(found))
    return unmasked


def unmasked_changes(attempt: Attempt, changes: bytes) -> bytes:
    """The packed changes of an attempt that `unmasked_attempts` gave."""
    return _written_over(changes, _CHANGES, _found_values(attempt))
