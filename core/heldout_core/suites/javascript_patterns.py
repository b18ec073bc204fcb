"""A regular expression of JavaScript, which promptfoo's are, as one of Python that matches the same texts."""

import re

from heldout_core.errors import Refusal
from heldout_core.validation.patterns import checked_pattern

_ESCAPE = re.compile(r"\\.", re.DOTALL)
_TOKEN = re.compile(
    r"(?P<escape>\\.)"
    r"|(?P<set>\[(?:\\.|[^\]\\])*+\]?)"
    # Flags, named groups, possessive repeats and `{,3}` are Python's or JavaScript's alone.
    r"|(?P<foreign>\(\?(?![:=!]|<[=!])|[*+?}]\+|\{,)",
    re.DOTALL,
)
_SHARED_ESCAPES = "sSnrtfvxu123456789"
# In JavaScript, digits and the letters of words are those of ASCII.
_ASCII_ONLY = "dDwWbB"
_ASCII_IN_A_SET = {"d": "0-9", "w": "A-Za-z0-9_"}
_DIFFERS = "means something else in Python"


def _shared(escape: str) -> str:
    letter = escape[1]
    if letter.isascii() and letter.isalnum() and letter not in _SHARED_ESCAPES:
        raise Refusal(_DIFFERS)
    return escape


def _escape_in_a_set(found: re.Match[str]) -> str:
    return _ASCII_IN_A_SET.get(found[0][1]) or _shared(found[0])


def _translated(token: re.Match[str]) -> str:
    text = token[0]
    if token["escape"]:
        return f"(?a:{text})" if text[1] in _ASCII_ONLY else _shared(text)
    if token["foreign"] or text in ("[]", "[^]") or "[:" in text[1:]:
        raise Refusal(_DIFFERS)
    return _ESCAPE.sub(_escape_in_a_set, text)


def python_pattern(javascript: str) -> str | None:
    """None if it is no regular expression, or has a part that the two languages do not share."""
    try:
        return checked_pattern(_TOKEN.sub(_translated, javascript)).pattern
    except Refusal:
        return None
