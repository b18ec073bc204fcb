"""Reading the event streams of real coding agents, whose exit status says little."""

from collections.abc import Callable, Mapping
from functools import reduce

from attrs import evolve, frozen

from heldout_core.errors import Refusal
from heldout_core.metrics import (
    CACHE_READ_TOKENS,
    CACHE_WRITE_TOKENS,
    COST,
    INPUT_TOKENS,
    NO_METRICS,
    OUTPUT_TOKENS,
    TURNS,
)
from heldout_core.programs.settings import OutputFormat
from heldout_core.validation import values

_USAGE = (INPUT_TOKENS, OUTPUT_TOKENS, CACHE_READ_TOKENS, CACHE_WRITE_TOKENS, COST)
_REFUSALS = ("refusal", "content_filter", "sensitive")
_CODEX_ACTIONS = ("command_execution", "file_change", "mcp_tool_call", "web_search", "collab_tool_call")


@frozen
class AgentEvents:
    """What the events so far say. `failed` is None until one of them ends a turn."""

    answer: str = ""
    usage: Mapping[str, float] = NO_METRICS
    failed: bool | None = None
    gave_up: bool = (
        False  # at a limit of its own, or since its model refused: an outcome, whatever its exit status
    )
    counted: frozenset[str] = frozenset()  # Claude Code repeats a message's usage with each of its blocks
    hides_usage: bool = False


def _at(data: object, *path: str) -> object:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _add(totals: Mapping[str, float], amounts: Mapping[str, object]) -> Mapping[str, float]:
    summed = dict(totals)
    for name, amount in amounts.items():
        try:
            summed[name] = values.number(summed.get(name, 0) + values.non_negative(amount))
        except Refusal:
            continue  # not reported, which is not the same as zero
    return summed


def _usage(reported: object, *keys: str) -> dict[str, object]:
    """`keys` are an agent's own names for `_USAGE`, in its order."""
    return {name: _at(reported, *key.split(".")) for name, key in zip(_USAGE, keys, strict=False)}


def _pi(so_far: AgentEvents, event: object) -> AgentEvents:
    kind, message = _at(event, "type"), _at(event, "message") or _at(event, "result")
    if kind not in ("message_end", "compaction_end"):
        return so_far
    spent = _usage(_at(message, "usage"), "input", "output", "cacheRead", "cacheWrite", "cost.total")
    usage = _add(so_far.usage, spent)
    if _at(message, "role") != "assistant":  # a tool or a compaction may have called a model
        return evolve(so_far, usage=usage)
    if _at(message, "rawStopReason") in _REFUSALS:
        return AgentEvents("", _add(usage, {TURNS: 1}), failed=False, gave_up=True)
    blocks = _at(message, "content")
    if not isinstance(blocks, list):
        blocks = []
    texts = [_text(_at(block, "text")) for block in blocks if _at(block, "type") == "text"]
    failed = _at(message, "stopReason") in ("error", "aborted")
    return AgentEvents("\n".join(texts), _add(usage, {TURNS: int(not failed)}), failed)


def _claude_code(so_far: AgentEvents, event: object) -> AgentEvents:
    """A result has the whole cost, and the tokens of sub-agents too. A run that is stopped has only its messages."""
    keys = "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
    if (
        _at(event, "type") == "assistant"
        and (own := _text(_at(event, "message", "id"))) not in so_far.counted
    ):
        usage = _add(so_far.usage, _usage(_at(event, "message", "usage"), *keys))
        return evolve(so_far, usage=usage, counted=so_far.counted | {own})
    if _at(event, "type") != "result":
        return so_far
    # A sub-agent that ends late gives a further result, in which only the turns are not totals.
    usage = _add(
        {TURNS: so_far.usage[TURNS]} if TURNS in so_far.usage else {}, {TURNS: _at(event, "num_turns")}
    )
    usage = _add(usage, {COST: _at(event, "total_cost_usd")})
    if (models := _at(event, "modelUsage")) and isinstance(models, dict):
        names = "inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"
        usage = reduce(_add, (_usage(each, *names) for each in models.values()), usage)
    else:
        usage = _add(usage, _usage(_at(event, "usage"), *keys))
    subtype = _text(_at(event, "subtype"))
    if subtype.startswith("error_max_") or _at(event, "stop_reason") in _REFUSALS:
        return AgentEvents("", usage, failed=False, gave_up=True)
    failed = _at(event, "is_error") is True or subtype.startswith("error")
    return AgentEvents(_text(_at(event, "result")), usage, failed)


def _codex(so_far: AgentEvents, event: object) -> AgentEvents:
    """Only a completed turn reports tokens, and never those of a sub-agent. A part of them would pass for the whole."""
    kind, item = _at(event, "type"), _at(event, "item", "type")
    if kind == "item.completed" and item == "agent_message":
        return evolve(so_far, answer=_text(_at(event, "item", "text")))
    if item in _CODEX_ACTIONS and (kind == "item.started" or item == "file_change"):
        # What it said before it acted was commentary.
        so_far = evolve(so_far, answer="")
    if kind == "turn.failed":
        return evolve(so_far, failed=True, usage=NO_METRICS, hides_usage=True)
    if item == "collab_tool_call":
        return evolve(so_far, usage=NO_METRICS, hides_usage=True)
    if kind != "turn.completed":
        return so_far
    keys = "input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"
    usage = dict(_add({}, {} if so_far.hides_usage else _usage(_at(event, "usage"), *keys)))
    if INPUT_TOKENS in usage:  # Codex counts cached tokens as input too; the others do not
        usage[INPUT_TOKENS] -= usage.get(CACHE_READ_TOKENS, 0) + usage.get(CACHE_WRITE_TOKENS, 0)
    return evolve(so_far, usage=_add(so_far.usage, usage), failed=False)


ADAPTERS: dict[OutputFormat, Callable[[AgentEvents, object], AgentEvents]] = {
    OutputFormat.PI: _pi,
    OutputFormat.CLAUDE_CODE: _claude_code,
    OutputFormat.CODEX: _codex,
}
