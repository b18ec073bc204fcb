"""Task folders: what their names and settings mean. Nothing that looks like part of a task is passed over."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Annotated, NamedTuple

from attrs import asdict, field, fields_dict, frozen

from heldout_core.errors import ErrorCode, Problem, Refusal, prefixed, returns_result, suggestion
from heldout_core.limits import Limits
from heldout_core.messages import Verdict
from heldout_core.metrics import NO_METRICS
from heldout_core.suites.answers import AnswerRule, expected_of
from heldout_core.suites.cells import as_cell, as_metadata, listed, parse_as_typed
from heldout_core.suites.choices import ChoiceForm, choices_of, form_of, readings_of, right_letters
from heldout_core.suites.columns import NO_ROW_OPTIONS, RowOptions
from heldout_core.suites.harbor import HarborFolder, harbor_task
from heldout_core.suites.identity import ID_CLASH, legal_id
from heldout_core.suites.prompts import Question, question_of
from heldout_core.suites.rules import EXPECTED, RECORDED, checked_tasks
from heldout_core.suites.selection import Suite
from heldout_core.suites.task import (
    DOCKERFILE,
    TASK_SETTINGS,
    Check,
    Container,
    ExpectedEvidence,
    Proof,
    Setup,
    Split,
    SuiteDefaults,
    Task,
    TaskFile,
    image_name,
    runnable,
)
from heldout_core.validation import values
from heldout_core.validation.converter import convert
from heldout_core.validation.toml_text import parse_toml
from heldout_core.validation.values import Command, Positive, Text, unix_newlines

PROMPT_FILES = ("prompt.md", "prompt.txt", "prompt.json")
TREES = ("starter", "hidden", "solution")
ENVIRONMENT = "environment"  # a Dockerfile with the files that it copies
TASK_PARTS = (TASK_SETTINGS, *PROMPT_FILES, *TREES, DOCKERFILE, ENVIRONMENT)
# Left behind by tools; reading them would change the suite's digest from one run to the next.
TOOL_LEFTOVERS = frozenset({"__pycache__", ".DS_Store"})
_BESIDE_THE_TASK = re.compile(r"(readme|notes|licen[cs]e)(\..*)?|thumbs\.db|desktop\.ini|.*~", re.IGNORECASE)
_SCRIPT = re.compile(r"(?:^|[;&|] |(?<![\w.])(?:ba)?sh (?:-\w+ )*)(?:\./)?([\w./-]+\.sh)\b")
_NEAR = 0.8


def is_ignored_name(name: str) -> bool:
    return name.startswith((".", "_"))


def looks_like_task(names: Iterable[str]) -> bool:
    return any(
        name.partition(".")[0] in ("task", "prompt") or get_close_matches(name, TASK_PARTS, cutoff=_NEAR)
        for name in map(str.lower, names)
    )


def _is_stray(name: str) -> bool:
    if is_ignored_name(name):
        return name[1:] in TREES  # `.hidden` is an easy way to misread the layout
    return name not in TASK_PARTS and not _BESIDE_THE_TASK.fullmatch(name)


def layout_problems(names: Collection[str]) -> Iterator[Problem]:
    """Paths are relative to the task's folder."""
    for name in sorted(filter(_is_stray, names)):
        remedy = suggestion(name, TASK_PARTS)
        yield Problem(name, f"is not part of a task; {remedy} (other names are ignored if they start with _)")
    if TASK_SETTINGS not in names:
        yield Problem(TASK_SETTINGS, "is missing; add it, or start the folder's name with _ if it is no task")
    prompts = [name for name in PROMPT_FILES if name in names]
    if not prompts:
        yield Problem(PROMPT_FILES[0], "is missing; add it, with what the agent is asked to do")
    for extra in prompts[1:]:
        yield Problem(extra, f"is a second prompt beside {prompts[0]}; keep one")


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `task-2` before `task-10`, the same on every machine."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _answers(value: object) -> tuple[str, ...]:
    listed = value if isinstance(value, list) else [value]
    # TOML would read 1.50 as 1.5, so a number cannot be kept as it was typed.
    if not all(isinstance(item, str) for item in listed):
        raise Refusal("must be a string or a list of strings; put quotes around each answer")
    return tuple(values.text(values.string(item).strip()) for item in listed)


def _expected(rule: AnswerRule, value: object) -> ExpectedEvidence:
    """A table is JSON that the agent is to give."""
    is_json = any(isinstance(item, dict) for item in listed(value))
    return expected_of(as_cell(value) if is_json else list(_answers(value)), "", rule)


_Answers = Annotated[tuple[str, ...], _answers]


@frozen(kw_only=True)
class _Setup(Setup):
    command: Command = field(repr=False)


@frozen(kw_only=True)
class _Check(Check):
    command: Command = field(repr=False)
    proof: Proof | None = None  # type: ignore[assignment]


@frozen(kw_only=True)
class _Settings:
    split: Split = Split.HELD_OUT
    expected: Annotated[ExpectedEvidence, partial(_expected, AnswerRule.ALL)] | None = None
    answers: Annotated[ExpectedEvidence, partial(_expected, AnswerRule.ANY)] | None = None
    choices: _Answers = field(default=(), repr=False)
    choice_answers: ChoiceForm | None = None
    rubric: Text | None = field(default=None, repr=False)
    turns: tuple[Text, ...] = field(default=(), repr=False)
    tags: Annotated[tuple[str, ...], values.one_or_more] = ()
    group: Text | None = None
    metadata: Annotated[
        Mapping[str, object], lambda table: values.json_object(as_metadata(as_cell(table)))
    ] = field(default=NO_METRICS, repr=False)
    solution: _Answers | None = field(default=None, repr=False)
    git: bool = False
    image: Annotated[str, image_name] | None = None
    cpus: Positive | None = None
    memory_mb: Positive | None = None
    network: bool = True
    setup: _Setup | None = None
    check: _Check | None = None


@frozen(kw_only=True)
class TaskFolder:
    prompt_file: str
    prompt: str = field(repr=False)
    settings: str = field(repr=False)
    trees: Mapping[str, tuple[TaskFile, ...]] = field(repr=False)
    build_files: tuple[TaskFile, ...] = field(default=(), repr=False)


def _check(written: _Check) -> Check:
    words = " ".join((*written.command, *written.env))
    signs = {
        Proof.OUTPUT: written.cases,
        Proof.JUNIT: written.reports or "{junit" in words,
        Proof.MARKER: "{marker}" in words,
    }
    if proof := written.proof or next(filter(signs.get, signs), None):
        return Check(**asdict(written, recurse=False) | {"proof": proof})
    rule = (
        "is needed, to show that the tests ran; put {junit} or {marker} in the command, "
        "or set it to 'junit', 'marker' or 'exit-status'"
    )
    raise Refusal(Problem("check.proof", rule))


def _with_choices(
    question: Question, settings: _Settings
) -> tuple[Question, ExpectedEvidence, tuple[str, ...]]:
    if settings.expected and settings.answers:
        raise Refusal(Problem("answers", "is any one of several and expected is all of them; keep one"))
    expected = settings.expected or settings.answers or ExpectedEvidence(())
    choices = prefixed("choices:", choices_of, {"choices": list(settings.choices)}, ["choices"])
    if choices is None:
        return question, expected, ()
    readings = readings_of(expected.includes, choices) if expected.includes else {}
    form = settings.choice_answers or prefixed("expected:", form_of, [readings], None)
    right = prefixed("expected:", right_letters, readings, form, choices, expected.any_one)
    return (
        question.ending_with(choices.shown(len(right.includes) > 1 and not right.any_one)),
        right,
        choices.texts,
    )


def _container(settings: _Settings, files: tuple[TaskFile, ...]) -> Container | None:
    """A task's own Dockerfile beats an image among the suite's defaults."""
    own = Container(
        image=None if files else settings.image,
        files=files,
        cpus=settings.cpus,
        memory_mb=settings.memory_mb,
        network=settings.network,
    )
    return None if own == Container() else own


def _with_scripts(files: tuple[TaskFile, ...], step: Setup | Check | None) -> tuple[TaskFile, ...]:
    """Only a script that the command runs is changed, since the line endings of any other file may be meant."""
    scripts = _SCRIPT.findall(" ".join(step.command)) if step else ()
    return tuple(runnable(file) if file.path in scripts else file for file in files)


def _in_settings(name: str, key: str) -> str:
    return f"{name}/{TASK_SETTINGS}: {key}" if key else f"{name}/{TASK_SETTINGS}"


def _over(defaults: Mapping[str, object], own: Mapping[str, object]) -> dict[str, object]:
    """A task's own keys replace the suite's, within each table. `false` in the place of a table turns that off."""
    merged = {**defaults, **own}
    for key, value in own.items():
        if isinstance(shared := defaults.get(key), dict) and isinstance(value, dict):
            merged[key] = shared | value
        elif isinstance(shared, dict) and value is False:
            del merged[key]
    return merged


def _task(defaults: Mapping[str, object], name: str, folder: TaskFolder | Refusal) -> Task:
    if isinstance(folder, Refusal):
        raise folder.located(lambda path: f"{name}/{path}")
    if not folder.prompt.strip():
        raise Refusal(
            Problem(f"{name}/{folder.prompt_file}", "is empty; write what the agent is asked to do")
        )
    cell: object = unix_newlines(folder.prompt)
    if folder.prompt_file.endswith(".json"):
        cell = prefixed(f"{name}/{folder.prompt_file}:", parse_as_typed, folder.prompt)
    question = prefixed(f"{name}/{folder.prompt_file}:", question_of, cell, "prompt")
    try:
        settings = convert(_over(defaults, parse_toml(folder.settings)), _Settings)
        question, expected, choices = _with_choices(question._replace(later_turns=settings.turns), settings)
        check = _check(settings.check) if settings.check else None
    except Refusal as refusal:
        raise refusal.located(partial(_in_settings, name)) from None
    starter, hidden, solution = (folder.trees.get(tree, ()) for tree in TREES)
    return Task(
        id=legal_id(name),
        split=settings.split,
        prompt=question.prompt,
        messages=question.messages,
        later_turns=question.later_turns,
        choices=choices,
        expected_public_evidence=expected,
        rubric=settings.rubric,
        tags=settings.tags,
        group=settings.group,
        metadata=settings.metadata,
        candidate_public_evidence=settings.solution,
        expected_verdict=None if settings.solution is None else Verdict.PASS,
        starter_files=_with_scripts(starter, settings.setup),
        hidden_files=_with_scripts(hidden, check),
        solution_files=solution,
        setup=Setup(**asdict(settings.setup, recurse=False)) if settings.setup else None,
        check=check,
        git=settings.git,
        container=_container(settings, folder.build_files),
    )


@returns_result(ErrorCode.INVALID_FIXTURE)
def suite_of_folders(
    folders: Mapping[str, TaskFolder | HarborFolder | Refusal],
    limits: Limits,
    options: RowOptions = NO_ROW_OPTIONS,
    defaults: Mapping[str, object] = NO_METRICS,
) -> Suite:
    """`folders` is by name, in the order of the suite. One that could not be read is there as its refusal."""

    def locate(name: str, part: str) -> str:
        if part == "id":
            return f"{name}/"
        if part == "prompt" and isinstance(folder := folders[name], TaskFolder):
            return f"{name}/{folder.prompt_file}"
        key = {EXPECTED: "expected", RECORDED: "solution"}.get(part, part)
        return f"{name}/{part}" if part in TREES else _in_settings(name, key)

    def read(name: str, folder: TaskFolder | HarborFolder | Refusal) -> Task:
        if not isinstance(folder, HarborFolder):
            return _task(defaults, name, folder)
        try:
            task, needs = harbor_task(name, folder)
        except Refusal as refusal:
            raise refusal.located(lambda path: f"{name}/{path}") from None
        unsupported.update({task.id: " and ".join(needs)} if needs else {})
        return task

    unsupported: dict[str, str] = {}
    options.check_unused("a folder of tasks")
    if not folders:
        raise Refusal(f"has no folder with a {TASK_SETTINGS}; add one, or name the file that holds the tasks")
    tasks = checked_tasks(folders.items(), read, limits, locate, ID_CLASH)
    return Suite(
        tasks, {task.id: name for task, name in zip(tasks, folders, strict=True)}, unsupported=unsupported
    )


class SuiteSettings(NamedTuple):
    file: str | None = None
    options: RowOptions = NO_ROW_OPTIONS
    grading: SuiteDefaults | None = None
    task_defaults: Mapping[str, object] = NO_METRICS
    image: str | None = None
    skip_unsupported: bool = False


@returns_result(ErrorCode.INVALID_OPTIONS)
def read_suite_settings(text: str, folder: str, given: Mapping[str, object]) -> SuiteSettings:
    """A `suite.toml`, with the row options that are `given` on top of its own."""
    data = parse_toml(text)
    grading = fields_dict(SuiteDefaults).keys() - {"folder"}
    known = {"file", "defaults", "image", "skip_unsupported", *grading, *fields_dict(RowOptions)}
    for key in data.keys() - known:
        raise Refusal(f"unknown key {key!r:.60}; {suggestion(key, sorted(known))}")
    if {"judge", "judge_command"} <= data.keys():
        raise Refusal("judge and judge_command each choose the judge; keep one")
    file = prefixed("file:", values.text, data.pop("file")) if "file" in data else None
    image = prefixed("image:", image_name, data.pop("image")) if "image" in data else None
    skips = prefixed("skip_unsupported:", values.boolean, data.pop("skip_unsupported", False))
    if not isinstance(shared := data.pop("defaults", {}), dict) or (shared and file):
        raise Refusal(
            "defaults: is a table of what every task.toml leaves out, so it is for task folders; correct it"
        )
    for key in shared.keys() - fields_dict(_Settings).keys():
        raise Refusal(f"defaults: unknown key {key!r:.60}; {suggestion(key, fields_dict(_Settings))}")
    defaults = convert(
        {"folder": folder, **{key: data.pop(key) for key in grading & data.keys()}}, SuiteDefaults
    )
    if given.keys() & {"template", "prompt_field"}:  # either one replaces the other
        data = {key: value for key, value in data.items() if key not in ("template", "prompt_field")}
    return SuiteSettings(file, convert({**data, **given}, RowOptions), defaults, shared, image, skips)
