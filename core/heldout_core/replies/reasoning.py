"""Leaving out the reasoning that a model writes before its reply. A model's markers are one line of a table."""

import re

from heldout_core.lazy_patterns import on_first_use

# A pattern for the marker that opens reasoning, and one for the marker that ends it. Each starts with a plain
# character, which lets the search skip all others, and has no capturing group.
_TAGS = (
    (
        r"<(?i:think(?:ing)?|thought|reasoning|scratchpad)>",
        r"</(?i:think(?:ing)?|thought|reasoning|scratchpad)>",
    ),
    (r"<\w{1,12}[:|]think\w{0,8}>", r"</\w{1,12}[:|]think\w{0,8}>"),  # Seed-OSS, MiniMax M3, ERNIE, K2
    (r"<think:\w{1,16}>", r"</think:\w{1,16}>"),  # Hunyuan
    (r"◁think▷", r"◁/think▷"),  # Kimi-VL, Kimi-Dev
    (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),  # Kimi K3
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral, Ministral
    (r"<\|channel\|>analysis", r"<\|channel\|>final(?:[^\n]{0,30}?<\|message\|>)?"),  # gpt-oss
    (r"<\|channel>", r"<channel\|>"),  # Gemma 4
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker, Sky-T1
    (r"<\|content_thinking\|>", r"<\|content_text\|>"),  # Inkling
    (None, r"\[BEGIN FINAL RESPONSE\]"),  # Apriel, whose template opens the reasoning
)
# These are ordinary words, so they open reasoning only at the start of a reply.
_PHRASES = (
    (r"Here(?: is|'s) my thought process:", r"Here(?: is|'s) my response:"),  # Granite 3.2
    (r"Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),  # Apriel
    (
        r"(?:assistant)?analysis(?=[A-Z][a-z]*+ [a-z]|.*assistantfinal)",
        r"assistantfinal",
    ),  # gpt-oss without its special tokens
    (r"to=self<\|message\|>", r"to=user<\|message\|>"),  # Muse
)
# What the same models put around the reply that follows their reasoning.
_WRAPPER = on_first_use(
    r"<\|(?:open|close)\|>\w{1,12}<\|sep\|>|<\|\w{1,32}\|>|</?response>|<turn\|>|\[END FINAL RESPONSE\]"
)
# The empty group takes part only in a marker that ends reasoning.
_TAG = on_first_use(
    "|".join([*(opening for opening, _ in _TAGS if opening), *(f"{ending}()" for _, ending in _TAGS)])
)
_FIRST_CHARACTERS = {marker.lstrip("\\")[0] for pair in _TAGS for marker in pair if marker}
_PHRASE = on_first_use(r"(?s)\s*+(?:" + "|".join(f"({opening})" for opening, _ in _PHRASES) + ")")


def _after_phrase(text: str) -> str:
    opening = _PHRASE().match(text)
    if opening is None or opening.lastindex is None:
        return text
    _, ending = _PHRASES[opening.lastindex - 1]
    ended = re.compile(ending).search(text, opening.end())
    return text[ended.end() :] if ended else ""


def _outside_tags(text: str) -> str:
    if not any(character in text for character in _FIRST_CHARACTERS):
        return text
    kept: list[str] = []
    position, inside = 0, False
    for tag in _TAG().finditer(text):
        if tag.lastindex:
            if not inside:
                kept.clear()
            position, inside = tag.end(), False
        elif not inside:
            kept.append(text[position : tag.start()])
            inside = True
    if not inside:
        kept.append(text[position:])
    return "".join(kept)


def without_reasoning(text: str) -> str:
    """Reasoning that is never closed was cut off. If it was never opened, the prompt's template opened it."""
    reply = _outside_tags(_after_phrase(text))
    return text if len(reply) == len(text) else _WRAPPER().sub("", reply)
