"""What identifies a task and a suite: legal ids, and a digest of each aspect, so a refusal can name what changed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from json import dumps
from typing import Protocol
from unicodedata import normalize

from attrs import fields, frozen, has

from heldout_core.digests import digest
from heldout_core.messages import AnswerKind
from heldout_core.suites.task import Check, Setup, Task, TaskFile
from heldout_core.validation.converter import unstructure
from heldout_core.validation.values import IDENTIFIER

ID_CLASH = "ids ignore letter case and read most punctuation as '-', so rename one"
_ILLEGAL = re.compile(r"[^a-z0-9._-]+")
_FIRST_SETTINGS = ("command", "outputs", "proof", "timeout", "env", "network", "allow_skips")
_DIGEST_LENGTH = 10
_TASK_DIGEST_LENGTH = 24
_STEM_LENGTH = 64 - len("-") - _DIGEST_LENGTH


def legal_id(name: str) -> str:
    """`HumanEval/0` becomes `humaneval-0`. Where letters would be lost, a digest keeps names apart."""
    lowered = normalize("NFKC", name).lower()
    if IDENTIFIER.fullmatch(lowered):
        return lowered
    unaccented = re.sub("[\u0300-\u036f]", "", normalize("NFD", lowered))
    stem = _ILLEGAL.sub("-", unaccented).lstrip("._-").rstrip("-")
    if lowered.isascii() and IDENTIFIER.fullmatch(stem):
        return stem
    return f"{stem[:_STEM_LENGTH] or 'task'}-{digest([lowered])[-_DIGEST_LENGTH:]}"


def distinct_names(names: Sequence[str]) -> list[str]:
    """A name that comes again gets a number."""
    found: dict[str, None] = {}
    for name in names:
        numbered = (f"{name[:58]}-{number}" for number in count(2))
        found[
            name if name not in found else next(each for each in numbered if each not in (*found, *names))
        ] = None
    return list(found)


class _Parts(Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[str | bytes]: ...


@frozen
class _FileParts:
    """One file at a time, so that those on disk are never all in memory."""

    files: Sequence[TaskFile]

    def __len__(self) -> int:
        return 4 * len(self.files)

    def __iter__(self) -> Iterator[str | bytes]:
        for file in self.files:
            # Git keeps only the executable bit, so the rest of a mode differs between checkouts.
            yield from (file.path, file.kind, "x" if file.mode & 0o100 else "", file.content)


def _files(files: Sequence[TaskFile]) -> _Parts:
    return _FileParts(files) if files else ()


def _settings(*records: Setup | Check | None) -> list[str]:
    """Stored results know a suite by the first settings that there were, so any other counts only where it is set."""

    def chosen(record: Setup | Check) -> dict[str, object]:
        own = ((each, getattr(record, each.name)) for each in fields(type(record)))
        return {
            each.name: value for each, value in own if each.name in _FIRST_SETTINGS or value != each.default
        }

    return [dumps(unstructure(chosen(record))) if record else "" for record in records]


_ASPECTS: dict[str, Callable[[Task], _Parts]] = {
    "task ids": lambda task: (task.id, task.split),
    "prompts": lambda task: (task.prompt,),
    "expected answers": lambda task: task.expected_public_evidence.includes,
    "recorded answers": lambda task: (task.expected_verdict or "", *(task.candidate_public_evidence or ())),
    "starter files": lambda task: _files(task.starter_files),
    "hidden files": lambda task: _files(task.hidden_files),
    "reference solutions": lambda task: _files(task.solution_files),
    "setup and check commands": lambda task: (*_settings(task.setup, task.check), *_git(task)),
}


def _git(task: Task) -> tuple[str, ...]:
    return ("git",) if task.git else ()


def _form(task: Task) -> tuple[str, ...]:
    expected = task.expected_public_evidence
    form = (task.messages, task.later_turns, task.choices, task.rubric, expected.any_one)
    return (
        (dumps(unstructure((*form, expected.kind))),)
        if any(form) or expected.kind is not AnswerKind.TEXT
        else ()
    )


def _described(value: object) -> object:
    if isinstance(value, TaskFile):
        return files_digest([value])
    if has(kind := type(value)):
        return [_described(getattr(value, each.name)) for each in fields(kind)]
    return list(map(_described, value)) if isinstance(value, tuple) else value


def _surroundings(task: Task) -> tuple[str, ...]:
    """Its container, and what its steps give the agent. Between steps, the verifier decides what comes next."""
    asked = [(step.timeout, step.user, step.files, step.has_setup, step.healthcheck) for step in task.steps]
    gates = [step.least_rewards for step in task.steps[:-1]]
    return (dumps(_described((task.container, *asked, *gates))),) if task.container else ()


def _verifiers(task: Task) -> tuple[str, ...]:
    return tuple(dumps(_described((step.verifier, step.replaces_rewards))) for step in task.steps)


def _parts(tasks: Sequence[Task], aspect: Callable[[Task], _Parts]) -> Iterator[str | bytes]:
    for task in tasks:
        parts = aspect(task)
        yield str(len(parts))
        yield from parts


def suite_aspects(tasks: Sequence[Task]) -> dict[str, str]:
    aspects = {name: digest(_parts(tasks, aspect)) for name, aspect in _ASPECTS.items()}
    # Left out where no task has any, so that such a suite keeps the digest that stored results know it by.
    if any(map(_form, tasks)):
        aspects["turns, choices, rubrics and kinds of answer"] = digest(_parts(tasks, _form))
    if any(task.container for task in tasks):
        aspects["containers and steps"] = digest(
            _parts(tasks, lambda task: _surroundings(task) + _verifiers(task))
        )
    return aspects


def files_digest(files: Sequence[TaskFile]) -> str:
    """It reads no file that is stored on disk."""
    return digest(
        part
        for file in files
        for part in (file.path, file.kind, "x" if file.mode & 0o100 else "", file.stand_in)
    )


def _short(parts: Iterable[str | bytes]) -> str:
    return digest(parts)[-_TASK_DIGEST_LENGTH:]


def asked_digest(task: Task) -> str:
    """Of all that the agent is given."""
    chat = dumps(unstructure((task.messages, task.later_turns))) if task.messages or task.later_turns else ""
    starter = [files_digest(task.starter_files)] if task.starter_files else []
    return _short([task.prompt, chat, *_settings(task.setup), *_git(task), *starter, *_surroundings(task)])


def graded_digest(task: Task, with_metadata: bool) -> str:
    """Of how the task is graded. The prompt is a part, so that nobody without it can try short answers against it."""
    metadata = dumps(task.metadata, sort_keys=True) if with_metadata and task.metadata else ""
    expected = task.expected_public_evidence.includes
    parts = (
        task.prompt,
        metadata,
        "".join(_form(task)),
        *_settings(task.check),
        str(len(expected)),
        *expected,
    )
    return _short([*parts, *_files(task.hidden_files), *_verifiers(task)])


def tasks_by_tag(tasks: Sequence[Task]) -> dict[str, tuple[str, ...]]:
    ids: dict[str, list[str]] = defaultdict(list)
    for task in tasks:
        for tag in task.tags:
            ids[tag].append(task.id)
    return {tag: tuple(each) for tag, each in ids.items()}


def same_tasks(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """For each new id, the old one that has its digest. Ids by position shift, but no old task is used twice."""
    same = {task_id: task_id for task_id, own in new.items() if old.get(task_id) == own}
    free: dict[str, list[str]] = defaultdict(list)
    for task_id in reversed(list(old)):
        if task_id not in same:
            free[old[task_id]].append(task_id)
    return {
        task_id: same.get(task_id) or free[own].pop()
        for task_id, own in new.items()
        if task_id in same or free[own]
    }


def metadata_digest(tasks: Sequence[Task]) -> str:
    return digest(dumps(task.metadata, sort_keys=True) for task in tasks)


def dependent_tasks(tasks: Sequence[Task]) -> tuple[tuple[str, ...], ...]:
    """The ids of tasks that share a group, and of those that ask the same thing of the same files."""
    members: dict[object, list[str]] = defaultdict(list)
    for task in tasks:
        members[task.question].append(task.id)
        if task.group is not None:
            members[task.group].append(task.id)
    return tuple(tuple(ids) for ids in members.values() if len(ids) > 1)


def suite_digest(aspects: Mapping[str, str]) -> str:
    return digest(aspects.values())
