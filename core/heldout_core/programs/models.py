"""The settings of a model behind an OpenAI-compatible endpoint."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated

from attrs import field, frozen

from heldout_core.digests import digest
from heldout_core.errors import Refusal
from heldout_core.messages import Message
from heldout_core.metrics import NO_METRICS
from heldout_core.programs.completions import Usage
from heldout_core.validation import values
from heldout_core.validation.patterns import extract_pattern
from heldout_core.validation.values import Identifier, Positive, Text

_SET_BY_HELDOUT = ("model", "messages", "stream", "n")
# OpenAI's reasoning models take only the second name of this limit, and Mistral's only the first.
_OTHER_NAMES = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_HARMLESS = "Reply with the word OK."


def _parameters(value: object) -> Mapping[str, object]:
    parameters = values.json_object(value)
    for name in _SET_BY_HELDOUT:
        if name in parameters:
            raise Refusal(f"holds {name}, which heldout sets itself; remove it")
    return parameters


def with_other_name(parameters: Mapping[str, object], rejected: str | None) -> Mapping[str, object] | None:
    """The same parameters in other words, if there are any. None is dropped, as that would change the experiment."""
    other = _OTHER_NAMES.get(rejected or "")
    if other is None or other in parameters:
        return None
    return {other if name == rejected else name: value for name, value in parameters.items()}


def harmless_request(like: Sequence[Message]) -> list[Message]:
    """Messages that no filter or limit can object to. They keep the system role, which some models reject."""
    asked = Message("user", _HARMLESS)
    return [Message("system", _HARMLESS), asked] if like[0].role == "system" else [asked]


@frozen(kw_only=True)
class Prices:
    """US dollars for a million tokens."""

    input: Annotated[float, values.non_negative]
    output: Annotated[float, values.non_negative]

    def cost_of(self, usage: Usage) -> float:
        return (usage.prompt * self.input + usage.output * self.output) / 1e6


@frozen(kw_only=True)
class ModelSettings:
    """For a judge, `system` is a rubric that holds for every task."""

    model: Text
    id: Identifier | None = None
    version: Text | None = None
    system: Text | None = field(default=None, repr=False)
    parameters: Annotated[Mapping[str, object], _parameters] = field(default=NO_METRICS, repr=False)
    base_url: Text | None = field(default=None, repr=False)
    api_key_env: Text = field(default="OPENAI_API_KEY", repr=False)
    prices: Prices | None = None
    timeout: Positive = 600
    extract: Annotated[str, extract_pattern] | None = None

    def fingerprint(self) -> str:
        """The address is left out, since a local server's port changes and a model's name says what it is."""
        return digest(
            [self.model, self.system or "", json.dumps(self.parameters, sort_keys=True), self.extract or ""]
        )

    def with_system(self, messages: Sequence[Message]) -> list[Message]:
        """Many chat templates allow one system message only, so ours goes at the head of the task's."""
        if self.system is None:
            return list(messages)
        if messages[0].role == "system":
            return [Message("system", f"{self.system}\n\n{messages[0].content}"), *messages[1:]]
        return [Message("system", self.system), *messages]
