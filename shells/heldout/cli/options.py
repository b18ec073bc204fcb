"""The flags that commands share, in groups. Each group is a record whose fields are its flags."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated

import typer
from attrs import asdict, frozen

from heldout.storage.files import storing
from heldout.suites.loading import ChosenTasks, choose_tasks
from heldout_core.errors import ErrorCode, checked_option, invalid_options, unwrap
from heldout_core.lifecycle.settings import Settings, read_settings
from heldout_core.limits import LARGE_LIMITS, STANDARD_LIMITS
from heldout_core.programs.settings import EvidenceMode, OutputFormat, PromptDelivery
from heldout_core.reports.results_folder import DEFAULT_TIMEOUT
from heldout_core.suites.answers import AnswerRule
from heldout_core.suites.choices import ChoiceForm
from heldout_core.suites.task import Split
from heldout_core.validation import values

_RESULTS = Path("heldout-results")


def flag(panel: str | None, name: str, purpose: str, metavar: str | None = None) -> object:
    return typer.Option(name, help=purpose, metavar=metavar, rich_help_panel=panel)


_first = partial(flag, None)  # on the first screen of the help
_suite = partial(flag, "Suite")
_columns = partial(flag, "Columns of a row file")
_runs = partial(flag, "Runs")
_judging = partial(flag, "Judging")
_privacy = partial(flag, "Privacy")
_program = partial(flag, "Agents that are programs")
SplitFlag = Annotated[
    Split | None, _suite("--split", "Which tasks to take: held-out to measure, dev to tune.")
]


class LimitsName(StrEnum):
    STANDARD = "standard"
    LARGE = "large"


class SandboxName(StrEnum):
    LANDLOCK = "landlock"
    CONTAINER = "container"
    NONE = "none"


@frozen(kw_only=True)
class SuiteOptions:
    suite: Annotated[
        Path,
        typer.Argument(
            metavar="SUITE",
            help="A file of tasks, such as a CSV, or a folder.",
        ),
    ]
    split: SplitFlag = Split.HELD_OUT
    tag: Annotated[
        list[str] | None, _suite("--tag", "Take only the tasks with this tag. Repeatable.", "TAG")
    ] = None
    task: Annotated[
        list[str] | None, _suite("--task", "Take only the tasks whose id matches. Repeatable.", "GLOB")
    ] = None
    sample: Annotated[int | None, _first("--sample", "Take this many tasks, drawn by --seed.", "N")] = None
    seed: Annotated[int, _suite("--seed", "For --sample, and for the order of a duel or race.", "N")] = 0
    skip_unsupported: Annotated[
        bool | None,
        _suite("--skip-unsupported", "Leave out assertions and tasks that heldout cannot carry out."),
    ] = None
    limits: Annotated[
        LimitsName | None,
        _suite("--limits", "If unset, standard for a fixture and large for any other suite."),
    ] = None
    id_field: Annotated[str | None, _columns("--id-field", "Ids, if not id, task_id or name.", "NAME")] = None
    prompt_field: Annotated[
        str | None, _columns("--prompt-field", "Prompts, if not prompt, input or question.", "NAME")
    ] = None
    template: Annotated[
        str | None, _columns("--template", r"A prompt from several, like '{context}\n\n{question}'.", "TEXT")
    ] = None
    expected_field: Annotated[
        str | None, _columns("--expected-field", "Answers, if not expected, answer or target.", "NAME")
    ] = None
    expected_pattern: Annotated[
        str | None,
        _columns("--expected-pattern", "Take the answer out of a longer cell, like '#### (.+)'.", "REGEX"),
    ] = None
    answers: Annotated[
        AnswerRule | None, _columns("--answers", "How much of a list of answers is required.")
    ] = None
    aliases_field: Annotated[
        list[str] | None, _columns("--aliases-field", "Further right answers, if not aliases.", "NAME")
    ] = None
    distractors_field: Annotated[
        list[str] | None,
        _columns("--distractors-field", "Wrong options, to shuffle with the answer. Repeatable.", "NAME"),
    ] = None
    choices_field: Annotated[
        list[str] | None, _columns("--choices-field", "Options: one column, or several like A,B,C.", "NAME")
    ] = None
    choice_answers: Annotated[
        ChoiceForm | None,
        _columns("--choice-answers", f"How the right option is named: {', '.join(ChoiceForm)}.", "FORM"),
    ] = None
    rubric_field: Annotated[str | None, _columns("--rubric-field", "Rubrics, if not rubric.", "NAME")] = None
    tag_field: Annotated[
        list[str] | None,
        _columns("--tag-field", "Tags, if not tags, category, subject, difficulty or level.", "NAME"),
    ] = None
    group_field: Annotated[
        str | None, _columns("--group-field", "Tasks that share it count as one piece of evidence.", "NAME")
    ] = None
    ignore_field: Annotated[
        list[str] | None, _columns("--ignore-field", "Give this column no role. Repeatable.", "NAME")
    ] = None
    sheet: Annotated[str | None, _columns("--sheet", "Which sheet of a spreadsheet.", "NAME")] = None

    def read(self) -> ChosenTasks:
        given = {
            name: value for name, value in asdict(self, recurse=False).items() if value not in (None, [])
        }
        given["split"], given["select"] = self.split, given.pop("task", ())
        if self.template:  # a shell passes \n on as two characters
            given["template"] = re.sub(
                r"\\([n\\])", lambda found: "\n" if found[1] == "n" else "\\", self.template
            )
        limits = {LimitsName.STANDARD: STANDARD_LIMITS, LimitsName.LARGE: LARGE_LIMITS}.get(
            given.pop("limits", None)
        )
        return choose_tasks(given.pop("suite"), limits, given)


@frozen(kw_only=True)
class HarnessOptions:
    concurrency: Annotated[int, _first("--concurrency", "How many runs at once.", "N")] = 1
    judge: Annotated[
        str | None,
        _first(
            "--judge",
            "exact (if unset), normalized, substring, regex, numeric, choice, json, math, rubric:MODEL or FILE:NAME.",
            "JUDGE",
        ),
    ] = None
    judge_command: Annotated[
        str | None, _judging("--judge-command", "A program that replies pass or fail.", "COMMAND")
    ] = None
    extract: Annotated[
        str | None, _judging("--extract", "The answer is the last match in a reply, or its group.", "REGEX")
    ] = None
    sandbox: Annotated[
        SandboxName | None,
        _privacy("--sandbox", "How programs are confined: landlock (if unset), container or none.", "WAY"),
    ] = None
    image: Annotated[
        str | None,
        _privacy("--image", "Run in containers of this image, unless a task has its own.", "IMAGE"),
    ] = None
    wrapper: Annotated[
        str | None, _privacy("--wrapper", "Confine programs with this command instead.", "COMMAND")
    ] = None
    transcripts: Annotated[
        Path | None,
        _privacy("--transcripts", "Keep what agents and checks print, privately.", "DIR"),
    ] = None
    verbose: Annotated[bool, _privacy("--verbose", "Show what Python code prints and raises.")] = False

    def as_options(self) -> dict[str, object]:
        own = {"concurrency": self.concurrency, "judge": self._judge(), "sandbox": self._sandbox()}
        return {**own, "transcripts": self.transcripts, "extract": self.extract, "image": self.image}

    def settings(self, **others: object) -> Settings:
        return unwrap(read_settings({**self.as_options(), **others}))

    def _judge(self) -> object:
        if self.judge is None and self.judge_command is None:
            return None
        from heldout import judges  # noqa: PLC0415 - heavy

        if self.judge_command is None:
            return judges.named(self.judge or "")
        if self.judge is not None:
            raise invalid_options("--judge and --judge-command each choose the judge; keep one")
        return judges.command(self.judge_command)

    def _sandbox(self) -> object:
        if self.wrapper is None:
            return (self.sandbox or SandboxName.LANDLOCK).value
        if self.sandbox is not None:
            raise invalid_options("--sandbox and --wrapper each choose the confinement; keep one")
        return checked_option("--wrapper", values.command_words, self.wrapper)


StoreFlag = Annotated[
    str | None,
    _privacy("--store", "Where attempts are kept, or off; HELDOUT_STORE or your own if unset.", "DIR"),
]
AllowChangedFlag = Annotated[
    bool, _runs("--allow-changed", "Go on although the agent or judge changed; reports say so.")
]


def by_name(pairs: Sequence[str] | None) -> dict[str, str]:
    return {name: value for name, _, value in (each.partition("=") for each in pairs or ())}


def store_choice(store: str | None) -> bool | str:
    return True if store is None else False if store.lower() == "off" else store


@frozen(kw_only=True)
class ResultsOptions:
    out: Annotated[
        Path | None,
        _first("--out", f"The results folder; a new one in {_RESULTS}/ if unset.", "DIR"),
    ] = None
    resume: Annotated[bool, _first("--resume", "Do only the runs that the folder lacks.")] = False
    allow_changed: AllowChangedFlag = False
    label: Annotated[
        list[str] | None, _runs("--label", "Record this in the manifest. Repeatable.", "NAME=VALUE")
    ] = None
    store: StoreFlag = None
    max_cost: Annotated[
        float | None, _first("--max-cost", "Start no run once this much is spent.", "USD")
    ] = None
    cluster: Annotated[
        str | None, _runs("--cluster", "Run on Dask: local, or a tls:// address.", "ADDRESS")
    ] = None
    insecure_cluster: Annotated[
        bool, _runs("--insecure-cluster", "Accept a cluster that agents could ask for answers.")
    ] = False

    def as_options(self, out: Path) -> dict[str, object]:
        """A cluster is named by its address here, and joins the settings once it is connected."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        labels = by_name(given.pop("label", None))
        own = {"labels": labels, "store": store_choice(self.store), "in_rounds": True}
        return {**given, **own, "out": out, "cluster": None}

    @property
    def resumes(self) -> bool:
        return self.resume

    @contextmanager
    def folder(self, name: str) -> Iterator[Path]:
        """Unless chosen: the next of NAME-1, NAME-2, or the last of them when resuming."""
        suffixes = [path.name[len(name) + 1 :] for path in _RESULTS.glob(f"{name}-*")]
        last = max((int(suffix) for suffix in suffixes if suffix.isdecimal()), default=0)
        if self.out or (last and self.resumes):
            yield self.out or _RESULTS / f"{name}-{last}"
            return
        for number in count(last + 1):  # making the folder claims it from others that start at the same time
            with storing(_RESULTS, ErrorCode.INVALID_OPTIONS), suppress(FileExistsError):
                (folder := _RESULTS / f"{name}-{number}").mkdir(parents=True)
                break
        try:
            yield folder
        finally:
            with suppress(OSError):  # they are empty only if the command was refused
                folder.rmdir()
                _RESULTS.rmdir()


@frozen(kw_only=True)
class RunOptions(ResultsOptions):
    repetitions: Annotated[
        int | None, _first("--repetitions", "How many runs of each task; 1 if unset.", "N")
    ] = None
    timeout: Annotated[
        float | None,
        _first("--timeout", f"A slower run is an error; {DEFAULT_TIMEOUT} if unset.", "SECONDS"),
    ] = None
    retry_errors: Annotated[bool, _runs("--retry-errors", "Resume, and do error runs again.")] = False
    reuse: Annotated[
        Path | None, _runs("--reuse", "Run only what these results of the same agent lack.", "RESULTS")
    ] = None
    keep_going: Annotated[bool, _runs("--keep-going", "Go on even if runs keep ending in errors.")] = False

    @property
    def resumes(self) -> bool:
        return self.resume or (self.retry_errors and not self.reuse)


@frozen(kw_only=True)
class ProgramOptions:
    prompt: Annotated[
        PromptDelivery | None, _program("--prompt", "How the prompt goes in; stdin if unset.")
    ] = None
    agent_output: Annotated[
        OutputFormat | None,
        _program("--agent-output", f"What stdout holds: {', '.join(OutputFormat)}; text if unset.", "FORMAT"),
    ] = None
    evidence: Annotated[
        EvidenceMode | None, _program("--evidence", "What counts as the answer; the last line if unset.")
    ] = None
    env: Annotated[
        list[str] | None,
        _first("--env", "Give a program this variable, such as its key. Or NAME=VALUE.", "NAME"),
    ] = None
    home: Annotated[
        Path | None, _program("--home", "Copy this folder into each run's home folder.", "DIR")
    ] = None
    allow_read: Annotated[
        list[Path] | None, _program("--allow-read", "Let it read this. Repeatable.", "PATH")
    ] = None
    allow_write: Annotated[
        list[Path] | None, _program("--allow-write", "Let it write this. Repeatable.", "PATH")
    ] = None
    network: Annotated[bool | None, _program("--network/--no-network", "It has the network if unset.")] = None

    def given(self) -> dict[str, object]:
        chosen = {name: value for name, value in asdict(self).items() if value not in (None, [])}
        return {name.removeprefix("agent_"): value for name, value in chosen.items()}
