"""Users' regular expressions: written as for Python's `re`, and searched with a limit on time."""

import re
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from heldout_core.errors import Refusal
from heldout_core.limits import PATTERN_SECONDS
from heldout_core.validation import values

if TYPE_CHECKING:
    import regex

# The `regex` library reads `{e}` and the like as fuzzy matching, where `re` reads them as text.
_BRACE_AS_TEXT = re.compile(r"(\\N\{[^}]*\}|\\.)|\{(?!\d*,?\d*\})", re.DOTALL)


def checked_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    try:
        return re.compile(pattern, flags)
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        position = getattr(error, "pos", None)  # refused below, unchained: the error quotes the pattern
    where = "" if position is None else f" (at character {position + 1})"
    raise Refusal(f"is not a regular expression{where}; fix it, or escape special characters with \\")


@lru_cache(maxsize=256)
def _with_time_limit(pattern: str, flags: int) -> "regex.Pattern[str]":
    import regex  # noqa: PLC0415 - heavy; unlike `re`, it can give up and lets other threads run

    same = _BRACE_AS_TEXT.sub(lambda found: found[1] or r"\{", pattern)
    return regex.compile(same, flags & re.MULTILINE)


def matches_of(pattern: re.Pattern[str], text: str, most: int | None = None) -> list[str]:
    """Each match, or the first of its groups that took part."""
    limited = _with_time_limit(pattern.pattern, pattern.flags)
    try:
        matches = limited.finditer(text, concurrent=True, timeout=PATTERN_SECONDS)
        return [
            next((group for group in each.groups() if group is not None), each[0])
            for each in islice(matches, most)
        ]
    except TimeoutError:
        raise Refusal(
            f"its regular expression did not finish within {PATTERN_SECONDS} seconds; "
            "rewrite it without a repetition inside another, such as (a+)+"
        ) from None


def extract_pattern(value: object) -> str:
    try:
        return re.compile(values.text(value)).pattern
    except (re.error, RecursionError, OverflowError) as error:
        raise Refusal(f"is not a regular expression ({error}); fix it") from None
