"""The settings of a program that is an agent, the same from a file, the command line or the library."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import product
from math import prod
from typing import Annotated

from attrs import evolve, field, frozen

from heldout_core.errors import ErrorCode, Problems, Refusal, prefixed, returns_result
from heldout_core.limits import MOST_CANDIDATES
from heldout_core.messages import AnswerKind
from heldout_core.metrics import JUDGE_METRICS, FrozenDict
from heldout_core.programs.secret_digests import may_be_secret
from heldout_core.suites.identity import legal_id
from heldout_core.suites.task import Task, relative_path
from heldout_core.validation import values
from heldout_core.validation.converter import convert
from heldout_core.validation.patterns import extract_pattern
from heldout_core.validation.toml_text import parse_toml
from heldout_core.validation.values import Command, Identifier, Positive, Text

PROMPT = "{prompt}"
PROMPT_FILE = "{prompt_file}"
JSON_PATH = "$."  # no pattern that could match starts so
_WHOLE_PROMPT_ARGUMENT = re.compile(r"(?:--?[\w-]+=)?\{prompt\}")
_LONGEST_ARGUMENT_BYTES = 131_000  # Linux allows 128 KiB
_ONE_VALUE = (
    "model",
    "system",
    "base_url",
    "timeout",
    "extract",
    "home",
)  # so a list can only mean several candidates
_NAME_OF_A_VALUE = re.compile(r"(?!\w+://|sk-)[\w./:@-]{1,60}")


class PromptDelivery(StrEnum):
    STDIN = "stdin"
    FILE = "file"
    ARGUMENT = "argument"


class OutputFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    PI = "pi"
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"


class EvidenceMode(StrEnum):
    LAST_LINE = "last-line"
    LINES = "lines"


_Place = Annotated[str, extract_pattern]


def _usage_places(value: object) -> Mapping[str, str]:
    if not isinstance(value, Mapping):
        raise Refusal(
            "must be a table of metrics and where each is found; write it like costUsd = 'Cost: (\\S+)'"
        )
    if not JUDGE_METRICS.isdisjoint(values.metrics(dict.fromkeys(value, 0))):
        raise Refusal("uses a name that belongs to the judge; rename it")
    return FrozenDict({name: prefixed(f"{name}:", extract_pattern, place) for name, place in value.items()})


def _own_file(value: object) -> str:
    folder, _, path = values.text(value).partition("/")
    if folder not in ("{tmp}", "{home}", "{workspace}"):
        raise Refusal("must be in one of the run's folders; start it with {tmp}/, {home}/ or {workspace}/")
    return f"{folder}/{relative_path(path)}"


@frozen(kw_only=True)
class CommandSettings:
    id: Identifier
    command: Command = field(repr=False)
    version: Text | None = None
    prompt: PromptDelivery | None = None
    output: OutputFormat = OutputFormat.TEXT
    evidence: EvidenceMode = EvidenceMode.LAST_LINE
    extract: Annotated[str, extract_pattern] | None = None
    timeout: Positive = 600
    env: tuple[Text, ...] = field(default=(), repr=False)
    home: Text | None = None
    allow_read: tuple[Text, ...] = ()
    allow_write: tuple[Text, ...] = ()
    network: bool = True
    # Added to the command on the later turns of a conversation, so that it carries on its own session.
    later_turns: tuple[Text, ...] = ()
    install: Text | None = None  # a shell command that puts it into a container's image
    git: bool = False  # whether it needs every workspace to be a repository
    # For text output. Each is a pattern in what it prints, or a path in the JSON of its `usage_file`.
    error: _Place | None = None
    reply: _Place | None = None
    usage: Annotated[Mapping[str, str], _usage_places] = field(default=FrozenDict())
    usage_file: Annotated[str, _own_file] | None = None

    @property
    def places(self) -> list[str]:
        return list(filter(None, (self.error, self.reply, *self.usage.values())))

    @property
    def describes_output(self) -> bool:
        return bool(self.places)


_PLACEHOLDERS = {PromptDelivery.FILE: PROMPT_FILE, PromptDelivery.ARGUMENT: PROMPT}


@returns_result(ErrorCode.INVALID_OPTIONS)
def read_command_settings(data: object) -> CommandSettings:
    """A placeholder chooses the delivery; a delivery without its placeholder takes the last argument."""
    settings, problems = convert(data, CommandSettings), Problems()
    used = [way for way, mark in _PLACEHOLDERS.items() if any(mark in word for word in settings.command)]
    delivery = settings.prompt or (used[0] if used else PromptDelivery.STDIN)
    for way in used:
        if way is not delivery:
            problems.add(
                "command", f"holds {_PLACEHOLDERS[way]}, but the prompt goes in another way; keep one"
            )
    if any(PROMPT in word and not _WHOLE_PROMPT_ARGUMENT.fullmatch(word) for word in settings.command):
        rule = f"has {PROMPT} inside other text, where it could run as code; make it an argument of its own"
        problems.add("command", rule)
    if settings.output is OutputFormat.JSON and (settings.extract or settings.evidence is EvidenceMode.LINES):
        problems.add("output", "is json, where the agent names its own evidence; drop extract and evidence")
    if settings.describes_output and settings.output is not OutputFormat.TEXT:
        problems.add("output", "says how to read the agent, and so do error, reply and usage; keep one way")
    if any(place.startswith(JSON_PATH) for place in settings.places) != bool(settings.usage_file):
        problems.add(
            "usage_file", f"goes with paths that start with {JSON_PATH} in usage, reply or error; give both"
        )
    problems.refuse_if_any()
    added = () if used or delivery is PromptDelivery.STDIN else (_PLACEHOLDERS[delivery],)
    return evolve(settings, prompt=delivery, command=(*settings.command, *added))


def _filled_in(value: object, mark: str, text: str) -> object:
    if isinstance(value, list):
        return [_filled_in(each, mark, text) for each in value]
    return value.replace(mark, text) if isinstance(value, str) else value


def _with_setting(settings: Mapping[str, object], name: str, value: object) -> dict[str, object]:
    """A name is a placeholder if the command or the variables hold it, and otherwise a setting, perhaps dotted."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    places = {key: settings[key] for key in ("command", "env") if f"{{{name}}}" in str(settings.get(key))}
    if isinstance(places.get("command"), str):  # split first, so that the value stays one argument
        places["command"] = list(prefixed("command:", values.command_words, places["command"]))
    if places:
        return {**settings, **{key: _filled_in(each, f"{{{name}}}", text) for key, each in places.items()}}
    head, _, rest = name.partition(".")
    inner = settings.get(head)
    return {
        **settings,
        head: _with_setting(inner if isinstance(inner, dict) else {}, rest, value) if rest else value,
    }


def _listed_values(table: object, prefix: str = "") -> Iterator[tuple[str, list[object]]]:
    if not isinstance(table, dict):
        raise Refusal(
            f"vary.{prefix.rstrip('.')}".rstrip(".")
            + ': must list values; write [vary] and model = ["a", "b"]'
        )
    for name, own in table.items():
        yield from (
            [(prefix + name, own)]
            if isinstance(own, list) and own
            else _listed_values(own, f"{prefix}{name}.")
        )


def _word_for(value: object, number: int) -> str:
    """Ids are published, so a value that could be a prompt or a key is known by its place in the list."""
    return str(value) if _NAME_OF_A_VALUE.fullmatch(str(value)) else str(number)


@returns_result(ErrorCode.INVALID_OPTIONS)
def read_candidate_file(text: str, name: str) -> list[dict[str, object]]:
    """The settings of each candidate that a file stands for: one for every combination of the values that it lists."""
    settings = dict(parse_toml(text))
    lists = {key: own for key in _ONE_VALUE if isinstance(own := settings.get(key), list) and own}
    settings = {key: value for key, value in settings.items() if key not in lists}
    lists |= _listed_values(settings.pop("vary", {}))
    if prod(map(len, lists.values())) > MOST_CANDIDATES:
        raise Refusal(f"stands for more than {MOST_CANDIDATES} candidates; list fewer values")
    variants = []
    for choice in product(*(enumerate(own, 1) for own in lists.values())):
        own, words = settings, [str(settings.get("id", name))]
        for key, (number, value) in zip(lists, choice, strict=True):
            own = _with_setting(own, key, value)
            words.append(str(number) if may_be_secret(key) else _word_for(value, number))
        variants.append({**own, "id": legal_id("-".join(words))} if lists else own)
    return variants


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_agent_suits(settings: CommandSettings, tasks: Sequence[Task], item_for_item: bool) -> None:
    """Refuse an agent that could not do some task, whatever it answered.

    `item_for_item` says that the judge needs an item of evidence for each one that is required.
    """
    one_item = settings.output is not OutputFormat.JSON and settings.evidence is EvidenceMode.LAST_LINE
    for task in tasks:
        expected = task.expected_public_evidence
        listed = expected.kind is AnswerKind.TEXT and not (expected.any_one or task.choices)
        if item_for_item and one_item and listed and (count := len(expected.includes)) > 1:
            raise Refusal(
                f"task {task.id} requires {count} items of evidence, but only the agent's last line counts; "
                "add --evidence lines"
            )
        if settings.prompt is PromptDelivery.ARGUMENT and any(
            "\0" in turn or len(turn.encode()) > _LONGEST_ARGUMENT_BYTES
            for turn in (task.prompt, *task.later_turns)
        ):
            raise Refusal(
                f"the prompt of task {task.id} holds a NUL or is over {_LONGEST_ARGUMENT_BYTES:,} bytes, "
                "so it cannot be an argument; use --prompt stdin or --prompt file"
            )
