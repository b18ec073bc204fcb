"""The thing being measured: a name, and a way to make a fresh runtime."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Never, Protocol, Self, TypedDict, TypeVar, Unpack

from attrs import field, frozen

from heldout.agents.function import agent_from_function
from heldout.protocols import Answer, AsyncRuntime, ModelOptions, Runtime, StrPath
from heldout_core.call_traits import is_async
from heldout_core.errors import invalid_options
from heldout_core.messages import Items, RuntimeContext
from heldout_core.suites.identity import legal_id

_Item = TypeVar("_Item")
_Answer_co = TypeVar("_Answer_co", covariant=True)


def only_one(path: object, listed: Sequence[_Item]) -> _Item:
    if len(listed) > 1:
        raise invalid_options(
            f"{path} stands for {len(listed)} candidates; use heldout race (all_from_file), or keep one value"
        )
    return listed[0]


class _OfRecord(Protocol[_Answer_co]):
    """A function of any one argument. As a second `Callable`, it would leave a lambda's parameter untyped."""

    def __call__(self, argument: Never, /) -> _Answer_co: ...


class CommandOptions(TypedDict, total=False):
    """The keyword options of `Candidate.from_command`, which are also the keys of a candidate file."""

    version: str
    prompt: Literal["stdin", "file", "argument"]
    output: Literal["text", "json", "pi", "claude-code", "codex"]
    evidence: Literal["last-line", "lines"]
    extract: str
    timeout: float
    env: Items[str]
    home: StrPath
    allow_read: Items[StrPath]
    allow_write: Items[StrPath]
    network: bool
    later_turns: Items[str]
    install: str
    git: bool
    error: str
    reply: str
    usage: Mapping[str, str]
    usage_file: str


@frozen
class _Named:
    id: str
    # Part of what `resume` checks: raise it when something changes that heldout cannot see, such as a model.
    version: str | None = field(default=None, kw_only=True)

    @classmethod
    def from_command(cls, id: str, command: str | Sequence[str], **options: Unpack[CommandOptions]) -> Self:
        """A program, run confined in each run's workspace."""
        from heldout.agents.program import agent_from_settings  # noqa: PLC0415 - heavy

        agent = agent_from_settings({"id": id, "command": command, **options})
        return cls(id, create_runtime=agent, version=agent.settings.version)  # type: ignore[call-arg]

    @classmethod
    def from_file(cls, path: StrPath, *arguments: str, **options: Unpack[CommandOptions]) -> Self:
        """A program or a model described by a TOML file, or a ready one by name, such as "pi" or "aider".

        `arguments` are added to its command. `options` add to its lists and replace its other settings.
        """
        return only_one(path, cls.all_from_file(path, *arguments, **options))

    @classmethod
    def all_from_file(cls, path: StrPath, *arguments: str, **options: Unpack[CommandOptions]) -> list[Self]:
        """`from_file` for a file that lists values for its settings: one candidate for each combination."""
        from heldout.agents.program import candidate_file  # noqa: PLC0415 - heavy

        file, listed = candidate_file(path)
        return [cls._of_settings(file, stored, arguments, options) for stored in listed]

    @classmethod
    def _of_settings(
        cls, file: Path, stored: Mapping[str, object], arguments: Sequence[str], options: Mapping[str, object]
    ) -> Self:
        from heldout.agents.program import agent_from_file  # noqa: PLC0415 - heavy

        if "model" in stored and "command" not in stored:
            if arguments:
                raise invalid_options(
                    f"{file} describes a model, which takes no arguments; set parameters in the file"
                )
            return cls._of_model({"id": legal_id(file.stem), **stored, **options}, file)
        agent = agent_from_file(file, stored, arguments, options)
        return cls(agent.settings.id, create_runtime=agent, version=agent.settings.version)  # type: ignore[call-arg]

    @classmethod
    def from_model(cls, model: str, *, id: str | None = None, **options: Unpack[ModelOptions]) -> Self:
        """A model behind an OpenAI-compatible endpoint. It needs the `models` extra."""
        return cls._of_model({"model": model, "id": id, **options})

    @classmethod
    def _of_model(cls, options: Mapping[str, object], file: StrPath | None = None) -> Self:
        from heldout.agents.model import ModelAgent  # noqa: PLC0415 - heavy

        agent = ModelAgent.of(options, file)
        name = agent.settings.id or legal_id(agent.settings.model)
        return cls(name, create_runtime=agent, version=agent.settings.version)  # type: ignore[call-arg]


@frozen
class Candidate(_Named):
    """An agent under evaluation. `create_runtime` is called once for each run."""

    create_runtime: Callable[[RuntimeContext], Runtime] = field(repr=False)

    @classmethod
    def from_function(
        cls, id: str, function: Callable[[str], Answer] | _OfRecord[Answer], *, version: str | None = None
    ) -> Self:
        """A function from the prompt to its answer.

        Annotate its parameter as a record or a list of `Message`s to be given the task's input in that form.
        """
        if is_async(function):
            raise invalid_options("the function is async; use heldout.aio.Candidate.from_function")
        return cls(id, agent_from_function(function), version=version)


@frozen
class AsyncCandidate(_Named):
    """An agent under evaluation, whose factory and runtimes may be plain or async."""

    create_runtime: Callable[[RuntimeContext], AsyncRuntime | Awaitable[AsyncRuntime]] = field(repr=False)

    @classmethod
    def from_function(
        cls,
        id: str,
        function: Callable[[str], Answer | Awaitable[Answer]] | _OfRecord[Answer | Awaitable[Answer]],
        *,
        version: str | None = None,
    ) -> Self:
        """A plain or async function from the prompt to its answer.

        Annotate its parameter as a record or a list of `Message`s to be given the task's input in that form.
        """
        return cls(id, agent_from_function(function), version=version)


AnyCandidate = Candidate | AsyncCandidate
