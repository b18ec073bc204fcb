"""What a row expects: one answer, any of several, or JSON."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

from heldout_core.errors import Refusal
from heldout_core.messages import AnswerKind
from heldout_core.suites.cells import cell_at, cell_text, folded, is_blank, json_text, listed
from heldout_core.suites.task import ExpectedEvidence
from heldout_core.validation import values
from heldout_core.validation.patterns import checked_pattern, matches_of
from heldout_core.validation.values import unix_newlines

# A list under a name with one of these words means any one of its items, as in the tools that write it.
_ANY_NAME = re.compile(r"answer|target|ideal|alias|accept|gold|reference")
_ALL_NAME = re.compile(r"expected|required")
# An object with one of these keys lists answers in some published layout. It is no JSON for an agent to write.
_ANSWER_LISTS = ("aliases", "spans")
_MAIN_ANSWERS = ("value", "text", "answer")  # the keys of the answer that such aliases belong to
_LEADING_FLAGS = re.compile(r"(?:\(\?[a-z]+\))*")


class AnswerRule(StrEnum):
    ANY = "any"
    ALL = "all"


class SlowPatternError(Exception):
    """It is no `Refusal`, since those are collected row by row, and each row could take as long again."""


def answer_pattern(value: object) -> re.Pattern[str]:
    pattern = checked_pattern(values.text(value), re.MULTILINE)
    if pattern.groups > 1:
        raise Refusal("has more than one group; keep one around the answer and write the others as (?:...)")
    if not pattern.groups:
        return pattern
    # An empty group is added, so that a match in which the user's group takes no part gives no answer.
    rest = _LEADING_FLAGS.sub("", pattern.pattern, count=1)
    flags, end = pattern.pattern.removesuffix(rest), "\n" if pattern.flags & re.VERBOSE else ""
    return checked_pattern(f"{flags}(?:{rest}{end})()", re.MULTILINE)


def _extracted(answer: str, pattern: re.Pattern[str]) -> str:
    try:
        matches = matches_of(pattern, answer)
    except Refusal as refusal:
        raise SlowPatternError(str(refusal)) from None
    found = [match for match in map(str.strip, matches) if match]
    if not found:
        raise Refusal("has nothing that matches --expected-pattern; correct the row or the pattern")
    return found[-1]


def _answer_text(cell: object, pattern: re.Pattern[str] | None) -> str:
    """Trimmed, because an agent's answer is: with space around it, an answer could never be matched."""
    text = cell_text(cell)
    return _extracted(text, pattern) if pattern else unix_newlines(text.strip())


def answer_texts(cell: object, pattern: re.Pattern[str] | None = None) -> tuple[str, ...]:
    if isinstance(cell, dict) and "includes" in cell:  # as in a fixture
        cell = cell["includes"]
    return tuple(_answer_text(item, pattern) for item in listed(cell))


@lru_cache(maxsize=64)
def lists_alternatives(column: str) -> bool | None:
    """What a list under this name means; None when the name does not say."""
    name = folded(column)
    if _ALL_NAME.search(name):
        return False
    return True if _ANY_NAME.search(name) else None


def _without_wrapping(cell: object, column: str) -> object:
    """SQuAD's answers are objects, but the agent is to give only their text."""
    objects = [item for item in listed(cell) if isinstance(item, dict)]
    if objects and all("answer_start" in item for item in objects):
        return cell_at({"": cell}, ".text")
    if not isinstance(cell, dict):
        return cell
    keys = {folded(key): key for key in cell}
    main = [cell[keys[name]] for name in _MAIN_ANSWERS if name in keys]
    if main and "aliases" in keys and lists_alternatives(column):  # as in TriviaQA
        return [*main, *listed(cell[keys["aliases"]])]
    for name in _ANSWER_LISTS:
        if name in cell:
            raise Refusal(
                f"is an object that lists answers; name the list, as in --expected-field {column}.{name}"
            )
    return cell["includes"] if cell.keys() == {"includes"} else cell


def expected_of(
    cell: object, column: str, rule: AnswerRule | None, pattern: re.Pattern[str] | None = None
) -> ExpectedEvidence:
    if isinstance(cell, str):  # nearly every row, and none of the rules below bears on it
        return ExpectedEvidence((_answer_text(cell, pattern),))
    cell = _without_wrapping(cell, column)
    # A list under this name is one value, as a whole.
    is_output = isinstance(cell, list) and rule is None and folded(column) == "expectedoutput"
    items = [cell] if is_output else listed(cell)
    any_one = lists_alternatives(column) if rule is None else rule is AnswerRule.ANY
    if any_one and not all(map(is_blank, items)):
        items = [item for item in items if not is_blank(item)]
    is_json = any(isinstance(item, dict | list) for item in items)
    texts = tuple(values.text(json_text(item)) for item in items) if is_json else answer_texts(items, pattern)
    if any_one is None and len(texts) > 1:
        raise Refusal("is a list; say whether one item is enough with --answers any, or use --answers all")
    texts = tuple(dict.fromkeys(texts)) if any_one else texts
    return ExpectedEvidence(
        texts, any_one=bool(any_one) and len(texts) > 1, kind=AnswerKind.JSON if is_json else AnswerKind.TEXT
    )


def with_aliases(expected: ExpectedEvidence, aliases: Sequence[str]) -> ExpectedEvidence:
    texts = tuple(dict.fromkeys([*expected.includes, *map(unix_newlines, aliases)]))
    if texts == expected.includes:
        return expected
    if expected.kind is not AnswerKind.TEXT or (len(expected.includes) > 1 and not expected.any_one):
        raise Refusal("has aliases, but the answer is JSON or has several required parts; use --ignore-field")
    return ExpectedEvidence(texts, any_one=True)
