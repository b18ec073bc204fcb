"""Choosing the tasks of one evaluation: by split, tag, name and then sample. The task limit comes last."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from fnmatch import translate
from typing import Annotated

from attrs import evolve, field, frozen

from heldout_core.digests import shuffle_key
from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.limits import Limits
from heldout_core.suites.omissions import omission_problems
from heldout_core.suites.rules import check_task_count
from heldout_core.suites.task import Split, SuiteDefaults, Task, WholeSuite
from heldout_core.validation import values


def _sample_size(value: object) -> int:
    size = values.integer(value)
    if size < 1:
        raise Refusal("must be at least 1; raise it, or leave it out to take every task")
    return size


@frozen(kw_only=True)
class Selection:
    split: Split | None = Split.HELD_OUT
    select: Annotated[tuple[str, ...], values.one_or_more] = ()
    tag: Annotated[tuple[str, ...], values.one_or_more] = ()
    sample: Annotated[int, _sample_size] | None = None
    seed: int = 0
    skip_unsupported: bool = False


@frozen
class Suite:
    """Every task of a suite, by id the names that their author wrote, and how its file was understood."""

    tasks: tuple[Task, ...]
    names: Mapping[str, str] = field(factory=dict, repr=False)
    columns: tuple[tuple[str, str], ...] = ()  # each role, beside the columns that have it
    notes: tuple[str, ...] = ()  # what the file holds that no evaluation will use
    unsupported: Mapping[str, str] = field(factory=dict)  # by task, what it needs that we cannot give
    ignored: frozenset[str] = frozenset()  # the columns of assertions that the user has left out by name


def _matching(suite: Suite, glob: str) -> set[str]:
    matches = re.compile(translate(glob), re.IGNORECASE).match
    written = ((task.id, suite.names.get(task.id, task.id)) for task in suite.tasks)
    # Equality finds a name such as `sort[empty]`, which as a glob does not match itself.
    return {task_id for task_id, name in written if name == glob or matches(name) or matches(task_id)}


def _in_split(tasks: tuple[Task, ...], split: Split | None) -> tuple[Task, ...]:
    chosen = tuple(task for task in tasks if split in (None, task.split))
    if tasks and not chosen:
        other = tasks[0].split
        raise Refusal(
            f"has only {other} tasks; use --split {other}, or set the split of some tasks to '{split}'"
        )
    return chosen


def _tagged(tasks: tuple[Task, ...], tags: Sequence[str]) -> tuple[Task, ...]:
    """A tag such as `subject=law` is also known by its value alone."""
    if not tags:
        return tasks
    having: dict[str, set[str]] = defaultdict(set)
    for task in tasks:
        for name in {name for tag in task.tags for name in (tag, tag.partition("=")[2] or tag)}:
            having[name.casefold()].add(task.id)
    for tag in tags:
        if tag.casefold() not in having:
            remedy = (
                "`heldout check` lists the tags" if having else "name the column of tags with --tag-field"
            )
            raise Refusal(f"--tag {tag!r} selects nothing; {remedy}", code=ErrorCode.INVALID_OPTIONS)
    wanted = set().union(*(having[tag.casefold()] for tag in tags))
    return tuple(task for task in tasks if task.id in wanted)


def _named(tasks: tuple[Task, ...], suite: Suite, globs: Sequence[str]) -> tuple[Task, ...]:
    if not globs or not tasks:
        return tasks
    available = {task.id for task in tasks}
    wanted: set[str] = set()
    for glob in globs:
        found = _matching(suite, glob)
        if available.isdisjoint(found):
            remedy = "it names tasks of the other split; change --split"
            remedy = remedy if found else f"give an id such as {tasks[0].id!r}, or a glob with *"
            raise Refusal(f"--task {glob!r} selects nothing; {remedy}", code=ErrorCode.INVALID_OPTIONS)
        wanted |= found
    return tuple(task for task in tasks if task.id in wanted)


def _supported(tasks: tuple[Task, ...], suite: Suite, skips: bool) -> tuple[Task, ...]:
    rest = tuple(task for task in tasks if task.id not in suite.unsupported)
    if skips and rest:
        return rest
    remedy = f"; --skip-unsupported takes the other {len(rest):,}" if rest else ""
    problems = list(omission_problems(rest, suite.ignored))
    problems += [
        f"{task.id}: needs {suite.unsupported[task.id]}, which heldout does not support{remedy}"
        for task in tasks
        if task.id in suite.unsupported
    ]
    if problems:
        raise Refusal(*problems)
    return rest


def _sampled(tasks: tuple[Task, ...], size: int | None, seed: int) -> tuple[Task, ...]:
    """A larger sample holds each smaller one."""
    if size is None:
        return tasks
    ranked = sorted((task.id for task in tasks), key=lambda task_id: shuffle_key(seed, task_id))
    drawn = set(ranked[:size])
    return tuple(task for task in tasks if task.id in drawn)


@returns_result(ErrorCode.INVALID_FIXTURE)
def select_tasks(
    suite: Suite,
    selection: Selection,
    limits: Limits,
    source: str | None = None,
    defaults: SuiteDefaults | None = None,
) -> tuple[Task, ...]:
    """Each is told where it came from: `source` is the suite's path, and `defaults` are from its `suite.toml`."""
    named = _named(_tagged(_in_split(suite.tasks, selection.split), selection.tag), suite, selection.select)
    tasks = _sampled(_supported(named, suite, selection.skip_unsupported), selection.sample, selection.seed)
    # An evaluation runs one split, so each has the limit to itself.
    check_task_count(max(Counter(task.split for task in tasks).values(), default=0), limits)
    whole = WholeSuite(
        held_out=tuple(task for task in suite.tasks if task.split is Split.HELD_OUT),
        left_out=tuple(suite.unsupported[task.id] for task in named if task.id in suite.unsupported),
    )
    return tuple(
        evolve(
            task,
            source=source,
            suite_defaults=defaults,
            whole_suite=whole,
            rubric_assertion=None if selection.skip_unsupported else task.rubric_assertion,
        )
        for task in tasks
    )
