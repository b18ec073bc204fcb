"""The rules that tasks of every format must meet. Each format hands its tasks to `checked_tasks`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from string import ascii_uppercase
from typing import TypeVar

from attrs import evolve

from heldout_core.errors import ErrorCode, Problem, Problems, Refusal, below, prefixed, returns_result
from heldout_core.limits import ALTERNATIVE_ANSWERS, MIB, STANDARD_LIMITS, Limits, check_limit
from heldout_core.messages import AnswerKind
from heldout_core.suites.task import DOCKERFILE, Check, FileKind, Proof, Split, Task, TaskFile
from heldout_core.validation import values
from heldout_core.validation.converter import convert
from heldout_core.validation.json_text import parse_json
from heldout_core.validation.patterns import checked_pattern

_Item = TypeVar("_Item")
EXPECTED = "expectedPublicEvidence.includes"
RECORDED = "candidatePublicEvidence"
_ONLY_WITH_PROOF = dict.fromkeys(("reports", "must_pass"), Proof.JUNIT) | dict.fromkeys(
    ("cases", "build", "tolerance"), Proof.OUTPUT
)
HISTORY_FOLDERS = frozenset({".git", ".hg", ".jj", ".svn"})


def check_evidence(evidence: Sequence[str], limits: Limits, beside: int = 0) -> None:
    """Refuse one side's evidence if it is over the budget; `beside` is the length of the other side's."""
    if len(evidence) > limits.max_evidence_items:
        raise Refusal(f"has more than {limits.max_evidence_items} items; keep only the answer")
    lengths = list(map(len, evidence))
    if lengths and max(lengths) > limits.max_evidence_item_length:
        raise Refusal(f"has an item of more than {limits.max_evidence_item_length:,} characters; shorten it")
    if sum(lengths) + beside > limits.max_evidence_total_length:
        raise Refusal(
            f"takes required plus candidate evidence past {limits.max_evidence_total_length:,} characters; "
            "shorten it"
        )


def check_task_count(count: int, limits: Limits) -> None:
    if count == 0:
        raise Refusal("there are no tasks; add at least one")
    check_limit(count, "tasks", limits, "max_tasks", "select fewer (--task, --sample)")


def parents(path: str) -> Iterator[str]:
    while "/" in path:
        path = path.rpartition("/")[0]
        yield path


def _leads_out(link: TaskFile, links: frozenset[str]) -> bool:
    target = link.content.decode(errors="surrogateescape")
    if not target or target.startswith("/"):
        return True
    position = link.path.split("/")[:-1]
    for part in target.split("/"):
        if "/".join(position) in links or (part == ".." and not position):
            return True  # a path through another link could end anywhere
        if part == "..":
            position.pop()
        elif part not in ("", "."):
            position.append(part)
    return False


def _check_links(files: Sequence[TaskFile]) -> None:
    links = frozenset(file.path for file in files if file.kind is FileKind.LINK)
    if problems := [
        f"{file.path} is a link that leads out of its folder; replace it with a copy"
        for file in files
        if file.path in links and (_leads_out(file, links) or not links.isdisjoint(parents(file.path)))
    ]:
        raise Refusal(*problems)


def _check_answers(task: Task, limits: Limits, problems: Problems) -> None:
    expected, required = task.expected_public_evidence, task.expected_public_evidence.includes
    if not required and task.check is None and task.rubric is None:
        problems.add(EXPECTED, "is empty, so the task has nothing to check; add an expected answer")
    if len(set(required)) != len(required):
        problems.add(EXPECTED, "repeats an item; keep one")
    if task.choices and not set(required) <= set(ascii_uppercase[: len(task.choices)]):
        problems.add(EXPECTED, "must be the letters of some of the task's choices; write it like B")
    if expected.any_one:
        limits = evolve(limits, max_evidence_items=ALTERNATIVE_ANSWERS)
    if expected.kind is AnswerKind.JSON:
        limits = evolve(limits, max_evidence_item_length=limits.max_evidence_total_length)
    for item in required:
        if expected.kind is AnswerKind.JSON:
            problems.check(EXPECTED, parse_json, item)
        elif expected.kind is AnswerKind.PATTERN:
            problems.check(EXPECTED, checked_pattern, item)
    earlier = len(problems)
    problems.check(EXPECTED, check_evidence, required, limits)
    if task.candidate_public_evidence:
        beside = 0 if len(problems) > earlier else sum(map(len, required))  # so that it is said only once
        problems.check(RECORDED, check_evidence, task.candidate_public_evidence, limits, beside)


def output_cases(task: Task) -> list[tuple[str, TaskFile, TaskFile | None]]:
    """The name of each case, its input, and the output that it expects."""
    folder = f"{task.check.cases}/" if task.check and task.check.cases else "\0"
    files = {
        file.path.removeprefix(folder): file for file in task.hidden_files if file.path.startswith(folder)
    }
    names = [path.removesuffix(".in") for path in files if path.endswith(".in")]
    return [
        (name, files[f"{name}.in"], files.get(f"{name}.out") or files.get(f"{name}.ans")) for name in names
    ]


def _check_proof(task: Task, check: Check, problems: Problems) -> None:
    for name, proof in _ONLY_WITH_PROOF.items():
        if getattr(check, name) and check.proof is not proof:
            problems.add(f"check.{name}", f"is for proof = '{proof}'; drop it, or change the proof")
    if check.proof is not Proof.OUTPUT:
        return
    if not (cases := output_cases(task)):
        problems.add(
            "check.cases", "must name a folder in hidden/ with files such as 1.in and 1.out; correct it"
        )
    for name, _, expected in cases:
        if expected is None or expected.size > MIB:
            problems.add("check.cases", f"has no {name}.out of at most 1 MiB beside {name}.in; add one")


def _check_files(task: Task, problems: Problems) -> None:
    """These rules keep the answer out of the starter files, and make sure that a check checks something."""
    trees = {"starter": task.starter_files, "hidden": task.hidden_files, "solution": task.solution_files}
    for name, files in trees.items():
        if files:
            problems.check(name, _check_links, files)
    parts = {part for file in task.starter_files for part in file.path.split("/")}
    for history in sorted(HISTORY_FOLDERS & parts):
        problems.add("starter", f"holds {history}, whose history can reveal the answer; remove it")
    for name, step in (("setup", task.setup), ("check", task.check)):
        if step:
            problems.check(f"{name}.command", values.check_command, step.command)
    if bool(task.steps) != bool(task.check and task.check.proof is Proof.REWARD) or (
        task.steps and not task.container
    ):
        problems.add(
            "check.proof",
            "is 'reward' exactly in Harbor's tasks, which have steps and a container; change it",
        )
    if (
        task.container
        and task.container.files
        and all(file.path != DOCKERFILE for file in task.container.files)
    ):
        problems.add("environment", f"has no {DOCKERFILE}; add one")
    if task.check and not (task.check.outputs or task.steps):
        rule = 'is empty, so no work of the agent is checked; list its files, like ["src/**"]'
        problems.add("check.outputs", rule)
    if task.check:
        _check_proof(task, task.check, problems)
    if task.hidden_files and not task.check:
        problems.add("hidden", "has files but no check would use them; add a [check] table")


def checked_tasks(
    items: Iterable[tuple[str, _Item]],
    read: Callable[[str, _Item], Task],
    limits: Limits,
    locate: Callable[[str, str], str] = below,
    id_remedy: str = "rename one",
) -> tuple[Task, ...]:
    """Read each item, and apply the rules of single tasks and those between tasks.

    An item comes beside its place, such as "tasks[3]" or "line 7". `locate` spells a field of the task at some
    place as its format does. The limit on the number of tasks waits for selection.
    """
    tasks, problems = [], Problems()
    place_of_id: dict[str, str] = {}
    first_with_prompt: dict[str, tuple[Split, str]] = {}
    for place, item in items:
        if (task := problems.check("", read, place, item)) is None:
            continue
        tasks.append(task)
        own = Problems()
        asked = "".join((task.prompt, *task.later_turns))
        units = len(asked) if asked.isascii() else len(asked.encode("utf-16-le")) // 2
        own.check("prompt", check_limit, units, "UTF-16 code units", limits, "max_prompt_length", "cut it")
        _check_answers(task, limits, own)
        if task.has_files or task.hidden_files or task.solution_files or task.container or task.steps:
            _check_files(task, own)
        if task.id in place_of_id:
            own.add("id", f"is also the id of {place_of_id[task.id]}; {id_remedy}")
        place_of_id.setdefault(task.id, place)
        split, other = first_with_prompt.setdefault(asked.strip(), (task.split, place))
        if split is not task.split:
            own.add(
                "prompt",
                f"is also the prompt of {other}, in the {split} split; tuning would leak, so remove one",
            )
        problems += [Problem(locate(place, path), rule) for path, rule in own]
    problems.refuse_if_any()
    return tuple(tasks)


def numbered(listed: Iterable[object]) -> Iterator[tuple[str, object]]:
    return ((f"tasks[{index}]", item) for index, item in enumerate(listed))


def _copied(place: str, task: object) -> Task:
    if type(task) is not Task:
        raise Refusal(Problem(place, "must be a heldout.Task; use load_evaluation_tasks"))
    return convert(task, Task, place)


@returns_result(ErrorCode.INVALID_FIXTURE)
def validate_tasks(tasks: object, limits: Limits = STANDARD_LIMITS) -> tuple[Task, ...]:
    """Check and copy the tasks of one evaluation, which a program may have built or changed itself."""
    listed = prefixed("tasks:", values.items, tasks)
    prefixed("tasks:", check_task_count, len(listed), limits)
    copies = checked_tasks(numbered(listed), _copied, limits)
    if len({task.split for task in copies}) > 1:
        raise Refusal("dev and held-out tasks never share a report; pass the tasks of one split")
    if len({bool(task.steps) for task in copies}) > 1:
        raise Refusal("Harbor's tasks and others never share an evaluation; select one kind, with --task")
    return copies
