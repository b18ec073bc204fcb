"""The one task record that every suite format produces."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from enum import StrEnum
from hashlib import sha256
from typing import Annotated, ClassVar

from attrs import evolve, field, frozen

from heldout_core.errors import Refusal
from heldout_core.messages import AnswerKind, Message, Verdict
from heldout_core.metrics import NO_METRICS, FrozenDict
from heldout_core.validation import values
from heldout_core.validation.converter import KeyStyle
from heldout_core.validation.patterns import extract_pattern
from heldout_core.validation.values import Command, Identifier, Positive, Text

TASK_SETTINGS = "task.toml"  # the file that makes a folder a task
SUITE_SETTINGS = "suite.toml"
LARGEST_IN_MEMORY = 1024  # of a starter file; remembering where a smaller one is would take as much
DOCKERFILE = "Dockerfile"
_IMAGE = re.compile(r"[A-Za-z0-9][\w.:/@-]{0,511}", re.ASCII)
_UNSAFE_PATH = re.compile(r"(?:^|/)\.{0,2}(?:/|\Z)|\0")


def _judged_verdict(value: object) -> Verdict:
    if not issubclass(type(value), str) or values.string(value) not in ("pass", "fail"):
        raise Refusal("must be 'pass' or 'fail'; pick one")
    return Verdict(values.string(value))


def relative_path(value: object) -> str:
    path = values.string(value)
    if _UNSAFE_PATH.search(path):
        raise Refusal("must be a relative path without '.' or '..' parts; write it like src/*.py")
    return path


def image_name(value: object) -> str:
    if not _IMAGE.fullmatch(name := values.string(value)):
        raise Refusal("is not the name of an image; write it like python:3.13-slim")
    return name


def numbers_by_name(value: object) -> Mapping[str, float]:
    if not isinstance(value, Mapping):
        raise values.expected("an object of numbers", value)
    # JSON's true and false count as 1 and 0 in Harbor.
    return FrozenDict(
        {
            values.string(name): values.number(int(each) if isinstance(each, bool) else each)
            for name, each in value.items()
        }
    )


User = Annotated[str, lambda value: str(value) if type(value) is int else values.text(value)]
JudgedVerdict = Annotated[Verdict, _judged_verdict]
RelativePath = Annotated[str, relative_path]


class Split(StrEnum):
    HELD_OUT = "held-out"
    DEV = "dev"


class FileKind(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"


class Proof(StrEnum):
    """What shows that a check's tests ran."""

    JUNIT = "junit"
    MARKER = "marker"
    EXIT_STATUS = "exit-status"
    OUTPUT = "output"  # the solution printed what each case expects
    REWARD = "reward"  # the verifier of each of the task's `steps` left one


class StoredContent(ABC):
    """The content of a large file, which a shell leaves on disk. It is equal to another of the same digest."""

    __slots__ = ()
    size: int
    digest: str

    @abstractmethod
    def read(self) -> bytes: ...


def stand_in(content: bytes) -> bytes | str:
    return sha256(content).hexdigest() if len(content) > LARGEST_IN_MEMORY else content


@frozen
class TaskFile:
    """A file of a task. A link's content is its target."""

    path: str
    _content: bytes | StoredContent = field(default=b"", repr=False)
    mode: int = 0o644
    kind: FileKind = FileKind.FILE

    @property
    def content(self) -> bytes:
        return self._content if isinstance(self._content, bytes) else self._content.read()

    @property
    def size(self) -> int:
        return len(self._content) if isinstance(self._content, bytes) else self._content.size

    @property
    def stand_in(self) -> bytes | str:
        """What tells its content from any other, without reading a stored one."""
        return stand_in(self._content) if isinstance(self._content, bytes) else self._content.digest


def files_in(folder: str, files: Iterable[TaskFile], place: str = "") -> tuple[TaskFile, ...]:
    """Those below a folder, moved to another. Both end with a slash, unless they are the top."""
    return tuple(
        evolve(file, path=place + file.path.removeprefix(folder))
        for file in files
        if file.path.startswith(folder)
    )


def runnable(script: TaskFile) -> TaskFile:
    """Without the line endings that a checkout on Windows gives it, and that no shell can run."""
    if script.content.partition(b"\n")[0].endswith(b"\r"):
        return evolve(script, content=script.content.replace(b"\r\n", b"\n"))
    return script


def _task_file(file: object) -> TaskFile:
    if type(file) is not TaskFile:
        raise values.expected("a heldout.TaskFile", file)
    if type(content := file._content) is not bytes and not isinstance(content, StoredContent):
        raise values.expected("bytes", content)
    return TaskFile(
        relative_path(file.path), content, values.integer(file.mode), values.choice(file.kind, FileKind)
    )


_Files = tuple[Annotated[TaskFile, _task_file], ...]
_Patterns = tuple[RelativePath, ...]


@frozen(kw_only=True)
class Setup:
    """A command that installs dependencies into a workspace. `env` names the variables that it is passed.

    With `inputs`, it is given only the starter files that match, and tasks that have the same ones share its result.
    """

    command: tuple[str, ...] = field(repr=False)
    timeout: Positive = 600
    env: tuple[Text, ...] = ()
    inputs: _Patterns | None = None
    allow_read: tuple[Text, ...] = ()
    allow_write: tuple[Text, ...] = ()


@frozen(kw_only=True)
class Check:
    """A command that runs hidden tests on those of the agent's files that match `outputs`."""

    command: tuple[str, ...] = field(repr=False)
    outputs: tuple[RelativePath, ...]
    proof: Proof
    timeout: Positive = 60
    env: tuple[Text, ...] = ()
    network: bool = False
    allow_skips: bool = False
    allow_read: tuple[Text, ...] = ()
    allow_write: tuple[Text, ...] = ()
    reports: _Patterns = ()  # where the tests write JUnit files, if they cannot be told a path
    must_pass: tuple[Text, ...] = field(default=(), repr=False)  # the only tests that count, if not all
    grade_unfinished: bool = False  # whether to grade an agent that timed out or exited with an error
    # For proof by output: the folder of hidden files that holds the cases, and what to run before them.
    cases: RelativePath | None = None
    build: Command | None = field(default=None, repr=False)
    tolerance: Annotated[float, values.non_negative] = 0


@frozen(kw_only=True)
class Healthcheck:
    """A shell command that must succeed before the agent starts. Failures do not count in the start period."""

    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_SETTINGS

    command: Text = field(repr=False)
    interval_sec: float = 5
    timeout_sec: Positive = 30
    start_period_sec: float = 0
    start_interval_sec: float = 5
    retries: int = 3


@frozen(kw_only=True, cache_hash=True)
class Container:
    """What a task's programs run in: an `image`, or else what the Dockerfile among `files` builds."""

    image: Annotated[str, image_name] | None = None
    files: _Files = field(default=(), repr=False)
    cpus: Positive | None = None
    memory_mb: Positive | None = None
    network: bool = True  # for the agent
    build_timeout: Positive = 3600
    # These are for tasks with `steps`.
    workdir: Text | None = None
    env: tuple[Text, ...] = field(default=(), repr=False)
    healthcheck: Healthcheck | None = None

    @property
    def has_image(self) -> bool:
        return bool(self.image or self.files)


@frozen(kw_only=True)
class Artifact:
    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_SETTINGS

    source: Text
    exclude: tuple[Text, ...] = ()
    service: Text = "main"


@frozen(kw_only=True)
class Collector:
    """A shell command that writes down the state of the agent's container, for a verifier in another."""

    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_SETTINGS

    command: Text = field(repr=False)
    timeout_sec: Positive = 60
    user: User | None = None
    service: Text = "main"


@frozen(kw_only=True)
class Verifier:
    """With a `container`, it runs apart from the agent, and is given only the `artifacts`."""

    folders: tuple[Text, ...]  # of the task's hidden files, which are laid over each other in /tests
    timeout: Positive = 600
    user: User | None = None
    env: tuple[Text, ...] = field(default=(), repr=False)
    container: Container | None = None
    artifacts: tuple[Artifact, ...] = ()
    collectors: tuple[Collector, ...] = ()


@frozen(kw_only=True)
class TaskStep:
    """One instruction of a Harbor task. All of a task's steps are done in one container, and verified in turn."""

    instruction: Text = field(repr=False)
    verifier: Verifier
    timeout: Positive | None = None
    user: User | None = None
    files: _Files = field(default=(), repr=False)  # for the working folder
    has_setup: bool = False  # in the setup.sh among those
    healthcheck: Healthcheck | None = None
    # The rewards that it takes to go on, and whether its own replace the mean of the steps so far.
    least_rewards: Annotated[Mapping[str, float], numbers_by_name] = NO_METRICS
    replaces_rewards: bool = False
    solution: Text | None = None  # the folder of the task's solution files that solves it
    solution_env: tuple[Text, ...] = field(default=(), repr=False)


@frozen
class ExpectedEvidence:
    """The items that an answer must include: all of them, or with `any_one`, whichever of them."""

    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_JSON

    includes: tuple[Text, ...] = field(repr=False)
    any_one: bool = field(default=False, kw_only=True)
    kind: AnswerKind = field(default=AnswerKind.TEXT, kw_only=True)


@frozen(kw_only=True)
class SuiteDefaults:
    """What a `suite.toml` says about grading. Its paths are relative to `folder`."""

    folder: str
    judge: Text | None = None
    judge_command: Command | None = field(default=None, repr=False)
    extract: Annotated[str, extract_pattern] | None = field(default=None, repr=False)


class WholeSuite:
    """What the tasks that were chosen from a suite know of the rest of it. They all share one of these.

    `held_out` has every held-out task, chosen or not, since a copy of any of them is to be hidden from agents.
    `left_out` has one item for each task that was skipped, which says what that task needs.
    """

    __slots__ = ("held_out", "left_out")

    def __init__(self, held_out: tuple["Task", ...], left_out: tuple[str, ...]) -> None:
        self.held_out = held_out
        self.left_out = left_out

    def __reduce__(self) -> tuple[object, ...]:
        """A worker of a cluster is sent the task that it runs, and no other."""
        return WholeSuite, ((), self.left_out)

    def __deepcopy__(self, memo: object) -> "WholeSuite":
        return self


def _whole_suite(value: object) -> WholeSuite:
    if type(value) is not WholeSuite:
        raise Refusal("is set by the functions that read a suite; leave it out")
    return value


@frozen(kw_only=True)
class Task:
    """One task. Only its prompt, messages, turns and starter files ever reach a runtime.

    It needs expected evidence, a check or a rubric. One that is built by hand is validated when it is run.
    """

    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_JSON

    id: Identifier
    split: Split = Split.HELD_OUT
    prompt: Text = field(repr=False)
    expected_public_evidence: ExpectedEvidence = field(default=ExpectedEvidence(()), repr=False)
    candidate_public_evidence: tuple[Text, ...] | None = field(default=None, repr=False)
    expected_verdict: JudgedVerdict | None = field(default=None, repr=False)
    starter_files: _Files = field(default=(), repr=False)
    hidden_files: _Files = field(default=(), repr=False)
    solution_files: _Files = field(default=(), repr=False)
    setup: Setup | None = field(default=None, repr=False)
    check: Check | None = field(default=None, repr=False)
    git: bool = field(default=False, repr=False)  # whether the workspace is a Git repository with one commit
    container: Container | None = field(default=None, repr=False)
    steps: tuple[TaskStep, ...] = field(default=(), repr=False)  # for a Harbor task
    # For a chat, of which `prompt` is the plain text.
    messages: tuple[Message, ...] = field(default=(), repr=False)
    # The user's turns after the prompt, which make the task a conversation.
    later_turns: tuple[Text, ...] = field(default=(), repr=False)
    # The options that the prompt shows under the letters A, B, C. The expected evidence is then letters.
    choices: tuple[Text, ...] = field(default=(), repr=False)
    rubric: Text | None = field(default=None, repr=False)
    tags: tuple[Text, ...] = field(default=(), repr=False)
    # Tasks of one group are not independent, so statistics count them as one.
    group: Text | None = field(default=None, repr=False)
    metadata: Annotated[Mapping[str, object], values.json_object] = field(default=NO_METRICS, repr=False)
    suite_defaults: SuiteDefaults | None = field(default=None, repr=False, eq=False)
    # The real path of the suite it was read from, which confinement keeps agents out of.
    source: str | None = field(default=None, repr=False, eq=False)
    whole_suite: Annotated[WholeSuite, _whole_suite] | None = field(default=None, repr=False, eq=False)
    # The names of the assertions and evaluators that its file has for it, and that heldout does not carry out.
    not_carried_out: tuple[Text, ...] = field(default=(), repr=False, eq=False)
    # The name of the assertion that gave the rubric, unless the user has allowed a judge to pass over it.
    rubric_assertion: Text | None = field(default=None, repr=False, eq=False)

    @property
    def has_files(self) -> bool:
        """Whether its workspace has to be prepared or checked."""
        return bool(self.starter_files or self.setup or self.check or self.git)

    @property
    def question(self) -> Hashable:
        """Equal for tasks that give an agent the same things."""
        return self.prompt.strip(), self.later_turns, self.starter_files, self.container
