"""What a suite asks for that an evaluation does not carry out. It is refused unless the user allows it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from heldout_core.display import counted
from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.suites.assertions import BESIDE_THE_ANSWER
from heldout_core.suites.task import Task


def tasks_by_omission(tasks: Sequence[Task]) -> dict[str, list[str]]:
    """The ids of the tasks that have each assertion or evaluator that is not carried out."""
    ids: dict[str, list[str]] = defaultdict(list)
    for task in tasks:
        for name in task.not_carried_out:
            ids[name].append(task.id)
    return dict(ids)


def omission_problems(tasks: Sequence[Task], allowed: Collection[str]) -> Iterator[str]:
    for name, ids in tasks_by_omission(tasks).items():
        if name in allowed:
            continue
        where = ids[0] if len(ids) == 1 else f"{ids[0]} and {len(ids) - 1:,} more"
        remedy = "drop that column by --ignore-field" if name.endswith(BESIDE_THE_ANSWER) else "remove it"
        yield f"{where}: heldout does not carry out {name}; {remedy}, or grade without it by --skip-unsupported"


def omissions(tasks: Sequence[Task], ignores_rubrics: bool = False) -> tuple[str, ...]:
    """Each as a phrase for a report, such as "IsInstance in 8 tasks"."""
    phrases = [f"{name} in {counted(len(ids), 'task')}" for name, ids in tasks_by_omission(tasks).items()]
    with_rubrics = sum(task.rubric is not None for task in tasks)
    if ignores_rubrics and with_rubrics:
        phrases.append(f"the rubric of {counted(with_rubrics, 'task')}")
    suites = dict.fromkeys(task.whole_suite for task in tasks if task.whole_suite)
    left_out = Counter(need for suite in suites for need in suite.left_out)
    phrases += [f"{counted(count, 'whole task')} needing {need}" for need, count in left_out.items()]
    return tuple(phrases)


@returns_result(ErrorCode.INVALID_FIXTURE)
def check_rubrics_may_be_ignored(tasks: Sequence[Task]) -> None:
    """For a judge that ignores rubrics. One that came from an assertion is a part of the verdict in its own tool."""
    names = Counter(task.rubric_assertion for task in tasks if task.rubric_assertion)
    if names:
        raise Refusal(
            *(
                f"{name} (in {counted(count, 'task')}) is not carried out by this judge; "
                "use --judge rubric:MODEL, or grade without it by --skip-unsupported"
                for name, count in names.items()
            )
        )
