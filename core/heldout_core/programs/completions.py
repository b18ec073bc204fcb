"""Reading a chat completion: what the model said, how it ended, and what it used.

Every function takes parsed JSON of any shape, since "OpenAI-compatible" servers differ in most details.
"""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from heldout_core.errors import Refusal
from heldout_core.metrics import CACHE_READ_TOKENS, CACHE_WRITE_TOKENS, COST, INPUT_TOKENS, OUTPUT_TOKENS
from heldout_core.validation import values


class Ending(Enum):
    WHOLE = auto()
    CUT_OFF = auto()  # the model reached a limit on its length
    DECLINED = auto()  # the model itself would not answer
    FILTERED = auto()  # the provider withheld all or part of the reply
    BROKEN = auto()  # the provider did not finish it


_FINISH_REASONS = {
    Ending.WHOLE: "stop stop_sequence end end_turn eos eos_token complete completed finished done "
    "tool_call tool_calls tool_use function_call",
    Ending.CUT_OFF: "length max_tokens max_output_tokens model_length model_context_window_exceeded repetition",
    Ending.DECLINED: "refusal",
    Ending.FILTERED: "content_filter content_filtered guardrail_intervened sensitive "
    "safety recitation blocklist prohibited_content spii",
    Ending.BROKEN: "error network_error abort aborted cancelled timeout insufficient_system_resource "
    "malformed_response",
}
_ENDINGS = {reason: ending for ending, reasons in _FINISH_REASONS.items() for reason in reasons.split()}
_SPOKEN_PARTS = ("text", "output_text")


class Completion(NamedTuple):
    """`text` leaves out the thinking that the endpoint set apart."""

    text: str
    ending: Ending


class Usage(NamedTuple):
    """Tokens as they are billed: `prompt` includes the cached ones, and `output` the model's thinking."""

    prompt: int
    output: int
    cache_read: int = 0
    cache_write: int = 0


def value_at(data: object, *path: str | int) -> object:
    """What lies at a path of keys and positions, or None if the data has another shape."""
    for step in path:
        if isinstance(step, int):
            data = data[step] if isinstance(data, list) and step < len(data) else None
        else:
            data = data.get(step) if isinstance(data, Mapping) else None
    return data


def _text_of(content: object) -> str | None:
    """None for content of an unknown shape."""
    if content is None:
        return ""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        return None
    texts = []
    for part in content:
        if isinstance(part, str):
            texts.append(part)
        elif (value_at(part, "type") or "text") in _SPOKEN_PARTS and not value_at(part, "thought"):
            text = value_at(part, "text")
            if not isinstance(text, str):
                return None
            texts.append(text)
    return "".join(texts)


def _refusal_in(message: object) -> str:
    """A refusal is a field of the message, or of a part of its content."""
    content = value_at(message, "content")
    holders = [message, *content] if isinstance(content, list) else [message]
    refusals = [value_at(holder, "refusal") for holder in holders]
    return "".join(refusal for refusal in refusals if isinstance(refusal, str))


def _reason_name(reason: object) -> str:
    """Gemini adds a cause after a colon, as in "content_filter: PROHIBITED_CONTENT"."""
    return str(reason or "").partition(":")[0].strip().lower()


def _stated_ending(choice: object) -> Ending | None:
    """A reason that we do not know is no sign of a whole reply."""
    # Gateways keep the provider's own reason beside theirs. LiteLLM's is "stop" even after an error.
    native = value_at(choice, "native_finish_reason") or value_at(
        choice, "provider_specific_fields", "native_finish_reason"
    )
    native_ending = _ENDINGS.get(_reason_name(native), Ending.WHOLE)
    if native_ending is not Ending.WHOLE:
        return native_ending
    reason = _reason_name(value_at(choice, "finish_reason"))
    return _ENDINGS.get(reason, Ending.BROKEN) if reason else None


def read_completion(reply: object) -> Completion | None:
    """The first choice of a reply. None if the reply is not a chat completion."""
    choice = value_at(reply, "choices", 0)
    message, ending = value_at(choice, "message"), _stated_ending(choice)
    text = _text_of(value_at(message, "content"))
    # Gemini sends no message when its filter, or thinking up to the limit, left nothing to say.
    if text is None or (not isinstance(message, Mapping) and ending in (None, Ending.WHOLE)):
        return None
    if ending is not Ending.BROKEN and not text and (refusal := _refusal_in(message)):
        return Completion(refusal, Ending.DECLINED)
    if ending is not None and ending is not Ending.WHOLE:
        return Completion(text, ending)
    # A server whose model died may still answer 200. A sound reply can lack one of these, but not two.
    lacks = [not text.strip(), ending is None, read_usage(reply) == Usage(0, 0)]
    return Completion(text, Ending.BROKEN if sum(lacks) > 1 else Ending.WHOLE)


def _amount(data: object, *path: str) -> float | None:
    try:
        return values.non_negative(value_at(data, *path))
    except Refusal:
        return None


def read_usage(reply: object) -> Usage | None:
    """None if the reply does not say."""
    usage = value_at(reply, "usage")
    prompt, total = _amount(usage, "prompt_tokens"), _amount(usage, "total_tokens")
    completion = _amount(usage, "completion_tokens")
    if prompt is None or (completion is None and total is None):
        return None
    # OpenAI counts thinking among the completion's tokens. Gemini and xAI count it only in the total.
    output = completion or 0
    thinking = _amount(usage, "completion_tokens_details", "reasoning_tokens") or 0
    if total is not None:
        output = max(output, total - prompt)
    elif thinking > output:
        output += thinking
    read = _amount(usage, "prompt_tokens_details", "cached_tokens") or _amount(
        usage, "prompt_cache_hit_tokens"
    )
    written = _amount(usage, "prompt_tokens_details", "cache_write_tokens") or _amount(
        usage, "cache_creation_input_tokens"
    )
    return Usage(int(prompt), int(output), int(read or 0), int(written or 0))


def reported_cost(reply: object, headers: Mapping[str, str]) -> float | None:
    """In US dollars, as OpenRouter and LiteLLM report it. The names of `headers` are in lower case."""
    usage = value_at(reply, "usage")
    cost = _amount(usage, "cost")
    if cost is not None and value_at(usage, "is_byok"):
        # With a key of the user's own, this is only the gateway's fee, and the provider bills the rest.
        return cost + (_amount(usage, "cost_details", "upstream_inference_cost") or 0)
    if cost is not None:
        return cost
    try:
        # LiteLLM's zero can mean that it knows no price.
        return values.positive(float(headers.get("x-litellm-response-cost", "")))
    except (ValueError, Refusal):
        return None


def usage_metrics(usage: Usage | None, cost: float | None) -> dict[str, float]:
    """What is not known is left out, since unknown is not zero."""
    metrics: dict[str, float] = {}
    if usage is not None:
        metrics[INPUT_TOKENS] = max(usage.prompt - usage.cache_read - usage.cache_write, 0)
        metrics[OUTPUT_TOKENS] = usage.output
        if usage.cache_read:
            metrics[CACHE_READ_TOKENS] = usage.cache_read
        if usage.cache_write:
            metrics[CACHE_WRITE_TOKENS] = usage.cache_write
    if cost is not None:
        metrics[COST] = cost
    return metrics
