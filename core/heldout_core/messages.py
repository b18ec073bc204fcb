"""What passes between heldout and the code it is given: factories, runtimes and judges."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, TypeVar

from attrs import Factory, field, frozen

from heldout_core.errors import Refusal
from heldout_core.metrics import NO_METRICS
from heldout_core.replies import final_answer, without_reasoning

if TYPE_CHECKING:
    from pathlib import Path

_Item_co = TypeVar("_Item_co", covariant=True)


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"


class RunError(StrEnum):
    """The error codes that heldout itself gives to a run. Runtimes may report any other."""

    TASK_FAILED = "TASK_FAILED"
    AGENT_TIMEOUT = "AGENT_TIMEOUT"
    AGENT_EXIT = "AGENT_EXIT"
    AGENT_EXCEPTION = "AGENT_EXCEPTION"
    AGENT_OUTPUT_INVALID = "AGENT_OUTPUT_INVALID"
    MODEL_FAILED = "MODEL_FAILED"
    JUDGE_MODEL_FAILED = "JUDGE_MODEL_FAILED"  # the judge's provider would not grade this one reply
    # For Harbor's tasks, where the agent has its say in the container that is verified.
    NO_REWARD = "NO_REWARD"
    VERIFIER_TIMEOUT = "VERIFIER_TIMEOUT"
    STEP_NOT_READY = "STEP_NOT_READY"
    CONTAINER_BROKEN = "CONTAINER_BROKEN"


class Signal(Protocol):
    """The listening side of a `CancelSignal`."""

    @property
    def cancelled(self) -> bool: ...
    def wait(self, timeout: float | None = None) -> bool: ...
    async def wait_async(self) -> None: ...
    def on_cancel(self, callback: Callable[[], object]) -> Callable[[], None]: ...


@frozen
class WorkspaceContext:
    """What a workspace factory is told. Repetitions count from 1."""

    candidate_id: str
    task_id: str
    run_id: str
    repetition: int
    signal: Signal


@frozen
class RuntimeContext:
    """What a runtime factory is told. Its signal also fires at the run's timeout."""

    candidate_id: str
    task_id: str
    run_id: str
    repetition: int
    signal: Signal
    workspace_path: "Path"


@frozen
class Message:
    """One message of a chat."""

    role: Literal["system", "user", "assistant"]
    content: str = field(repr=False)


def chat_text(messages: Sequence[Message]) -> str:
    """A chat for an agent that takes plain text. A single message from the user is just its content."""
    if len(messages) == 1 and messages[0].role == "user":
        return messages[0].content
    return "\n\n".join(f"{message.role.title()}: {message.content}" for message in messages)


@frozen
class RunRequest:
    """All that a runtime learns of its task. In a conversation, `prompt` is the new turn."""

    prompt: str = field(repr=False)
    signal: Signal
    _chat: tuple[Message, ...] = field(default=(), repr=False)

    @property
    def is_chat(self) -> bool:
        return bool(self._chat)

    @property
    def messages(self) -> tuple[Message, ...]:
        """The same as a chat, with the earlier turns of a conversation and the replies to them."""
        return self._chat or (Message("user", self.prompt),)


class Items(Protocol[_Item_co]):
    """A sequence that is not a string, which to a type checker is a sequence of strings.

    A string does not match because its `__contains__` takes only strings.
    """

    def __contains__(self, value: object, /) -> bool: ...
    def __getitem__(self, index: int, /) -> _Item_co: ...
    def __iter__(self) -> Iterator[_Item_co]: ...
    def __len__(self) -> int: ...
    def __reversed__(self) -> Iterator[_Item_co]: ...


class _Int(Protocol):
    """A metric is never a boolean, but to a type checker a `bool` is an `int`. This matches `int` alone."""

    __class__: type[int]


class _Float(Protocol):
    """A `float` without the rule that lets any `int`, and so a `bool`, stand for one."""

    def hex(self) -> str: ...
    def is_integer(self) -> bool: ...


def _evidence(given: Items[str]) -> Sequence[str]:
    """These two only tell type checkers what a constructor takes. The lifecycle checks the values."""
    return given  # type: ignore[return-value]


def _metrics(given: Mapping[str, _Int | _Float]) -> Mapping[str, float]:
    return given  # type: ignore[return-value]


@frozen
class Completed:
    """The agent answered. Its evidence is a list of strings; its metrics are published in the report."""

    public_evidence: Sequence[str] = field(default=(), repr=False, converter=_evidence)
    public_metrics: Mapping[str, float] = field(default=NO_METRICS, converter=_metrics)


@frozen
class Failed:
    """The agent has no valid answer. The judge is not called."""

    error_code: str
    public_metrics: Mapping[str, float] = field(default=NO_METRICS, converter=_metrics)


class AnswerKind(StrEnum):
    """How a task's expected answers are written."""

    TEXT = "text"
    JSON = "json"
    PATTERN = "pattern"  # regular expressions, which stand for another tool's assertions
    WHOLE = "whole"  # text that the whole reply must equal, as another tool's assertion of equality asks


class Strings(tuple[str, ...]):
    """A tuple that also equals a list of the same strings, since judges compare it with parsed JSON."""

    __slots__ = ()
    __hash__ = tuple.__hash__

    def __eq__(self, other: object) -> bool:
        return tuple.__eq__(self, tuple(other) if isinstance(other, list) else other)

    def __ne__(self, other: object) -> bool:
        return tuple.__ne__(self, tuple(other) if isinstance(other, list) else other)


def _as_parsed(value: object) -> object:
    """A copy of frozen JSON data in the lists and dictionaries that `json.loads` gives."""
    if isinstance(value, dict):
        return {key: _as_parsed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_parsed(item) for item in value]
    return value


@frozen(slots=False)
class JudgeInput:
    """What a judge is given: the expected answers in `required_evidence`, the agent's in `public_evidence`.

    Evidence is bounded. `reply` is all that the agent said, and `answers` is the evidence before it was bounded.
    """

    task_id: str
    run_id: str
    prompt: str = field(repr=False)
    required_evidence: tuple[str, ...] = field(repr=False)
    public_evidence: tuple[str, ...] = field(repr=False)
    workspace_path: "Path"
    signal: Signal
    reply: str = field(
        default=Factory(lambda case: "\n".join(case.public_evidence), takes_self=True),
        repr=False,
        kw_only=True,
    )
    # It counts only beside the evidence that was made of it, so a judge may replace that with `attrs.evolve`.
    _found: "FoundAnswers | None" = field(default=None, repr=False, eq=False, kw_only=True)
    any_one: bool = field(default=False, kw_only=True)
    answer_kind: AnswerKind = field(default=AnswerKind.TEXT, kw_only=True)
    choices: tuple[str, ...] = field(default=(), repr=False, kw_only=True)
    rubric: str | None = field(default=None, repr=False, kw_only=True)
    _metadata: Mapping[str, object] = field(default=NO_METRICS, repr=False, kw_only=True)
    # The chat or conversation up to the last turn; empty for a task that is one plain prompt.
    messages: tuple[Message, ...] = field(default=(), repr=False, kw_only=True)

    @cached_property
    def metadata(self) -> Mapping[str, object]:
        """The task's other columns as plain JSON data. It is this run's own copy, made when it is first read."""
        return {key: _as_parsed(value) for key, value in self._metadata.items()}

    @property
    def answers(self) -> tuple[str, ...]:
        found = self._found
        return found.items if found and found.evidence is self.public_evidence else self.public_evidence

    @property
    def prose(self) -> str | None:
        """The reply without its reasoning; None when the agent or an `extract` pattern picked out the answer."""
        found = self._found
        return found.prose if found and found.evidence is self.public_evidence else None

    @property
    def final_answer(self) -> str:
        """What the reply boxes or announces, or else its last line."""
        return final_answer(self.answer_text)

    @property
    def answer_text(self) -> str:
        """The text in which to look for the final answer."""
        return without_reasoning("\n".join(self.answers)) if self.prose is None else self.prose


class FoundAnswers(NamedTuple):
    """What was found in a reply, beside the bounded evidence that was made of it."""

    evidence: tuple[str, ...]
    items: tuple[str, ...]
    prose: str | None


@frozen
class Judgement:
    """A judge's decision. A judge that cannot decide raises instead.

    A `score` from 0 to 1 is published as the metric of that name.
    """

    verdict: Verdict | Literal["pass", "fail"]
    public_metrics: Mapping[str, float] = field(default=NO_METRICS, converter=_metrics)
    score: float | None = field(default=None, kw_only=True)


class GradingRefused(Refusal):
    """A judge's model would not grade this reply, though it grades others. Only this run ends, as an error.

    It is an exception so that it passes through a judge of the user's that calls ours.
    """

    metrics: Mapping[str, float] = NO_METRICS  # what the judge spent


class Reading(Enum):
    """Which part of a reply is its evidence."""

    WHOLE = auto()
    LAST_LINE = auto()
    LINES = auto()
    ITEMS = auto()  # the agent listed them itself
    EVIDENCE = auto()  # a runtime of the user's gave them, within the limits


@frozen
class Reply(Completed):
    """What one of our own adapters returns. The lifecycle finds its evidence, and never refuses it."""

    reading: Reading = Reading.WHOLE
    extract: str | None = field(default=None, repr=False)
