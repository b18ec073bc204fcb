"""Finding the final answer in a reply.

An answer that the reply marks, by boxing or announcing it, beats whatever stands after it, unless the reply then
denies it or takes it back. Every search here is linear in the length of the reply.
"""

import json
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from heldout_core.lazy_patterns import on_first_use
from heldout_core.limits import EVIDENCE_ITEM_LENGTH, EVIDENCE_TOTAL_LENGTH
from heldout_core.replies.doubts import is_denied, is_supposed, is_taken_back
from heldout_core.replies.languages import (
    AND,
    ANNOUNCEMENTS,
    FINAL,
    MAYBE,
    NOT,
    OR,
    SHORT_OR,
    any_of,
    whole_words,
)
from heldout_core.replies.reasoning import without_reasoning
from heldout_core.replies.text import first_sentence, last_line, unwrapped, without_full_stop

# A box holds an answer and nothing else: LaTeX's, a tag, or a field of JSON.
_FIELD = r"(?i:(?:final|correct)[_ ]?)?(?i:answer)"
_BOX = re.compile(
    rf"\\(?i:boxed|fbox) ?\{{|<(?i:(?:final_)?answer)>|<\|begin_of_box\|>|\"{_FIELD}\" ?:|'{_FIELD}' ?:"
)
_BRACE = re.compile(r"\\.|[{}]")
_END_OF_TAG = re.compile(r"</(?i:(?:final_)?answer)>|<\|end_of_box\|>")
_FIELD_VALUE = re.compile(r"""\s*+(?:"((?:[^"\\]++|\\.)*+)"|'([^']*+)'|(\[[^\[\]]*+\]|[^\s,{}\[]++))""")
# What may stand between boxes that are offered together, and what makes the offer a hedge.
_BETWEEN_BOXES = on_first_use(rf"(?:[\s$,;、\uff0c()\[\]{{}}\\]|\b\w ?=|{any_of(AND)})*+")
_DOUBT = on_first_use(rf"{any_of(OR, MAYBE)}|(?<=[}}$)]) ?{any_of(SHORT_OR)} ?[$\\]")
_OR_ANOTHER = on_first_use(
    rf"(?m)[\s$,\uff0c()\]\\]*+{any_of(OR, SHORT_OR)} ?(?:{any_of(MAYBE)} ?)?([^\s\\]+?)\)?[.。]?\r?$"
)

_NEGATION_FIRST = on_first_use(rf"[ *]*+(?:[a-z]+ly )?{any_of(NOT)}")
_FINAL = on_first_use(any_of(FINAL))
# A line with more than markup on it. Where it is not the announcement's own, it may be a quotation.
_STATEMENT = re.compile(r"(?m)^(?![ \t]*+```|(?:[ \t\r*#$>:.]|\\[\[(]|---)*+$)(?:(?<=\n) ?> (?=.*\w))?(.+)")
_REST_OF_LINE = re.compile(r" *+(?!\.\s|\.\Z)(\S.*)")  # for an answer that is markup itself
_FIRST_WORD = re.compile(r"(?:\\[a-z]+|[^\w-])*+(-?\w+(?:[.,/]\d+)*)")
# A reply is searched from its end, and only so many marks are looked at.
_MOST_MARKS = 16
_MOST_USES_OF_A_NOUN = 64
_LONGEST_GAP = 60
_LONGEST_LEAD = 20


class Marked(NamedTuple):
    """An answer that a reply boxed or announced, where in the reply its mark starts, and where the answer ends."""

    text: str
    start: int
    end: int
    boxed: bool


def _in_braces(text: str, start: int) -> tuple[str, int] | None:
    depth = 1
    for token in _BRACE.finditer(text, start, start + EVIDENCE_TOTAL_LENGTH):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0:
            return text[start : token.start()], token.end()
    return None


def _in_field(text: str, start: int) -> tuple[str, int] | None:
    value = _FIELD_VALUE.match(text, start, start + EVIDENCE_TOTAL_LENGTH)
    if value is None:
        return None
    content = value[value.lastindex or 0]
    if value[1]:
        with suppress(ValueError):  # a model may write LaTeX there without escaping it
            content = json.loads(f'"{content}"')
    return content, value.end()


def _box(text: str, opening: re.Match[str]) -> tuple[str, int] | None:
    """The content of a box and where it ends; None if it is never closed."""
    start = opening.end()
    if opening[0].endswith("{"):
        return _in_braces(text, start)
    if opening[0].endswith(":"):
        return _in_field(text, start)
    closing = _END_OF_TAG.search(text, start, start + EVIDENCE_TOTAL_LENGTH)
    return (text[start : closing.start()], closing.end()) if closing else None


def _boxed(text: str) -> Marked | None:
    """The last box, with those that are offered beside it: "2, 3" for a list, "2 or 3" for a hedge."""
    answer, start, last_end = "", len(text), 0
    for opening in reversed(deque(_BOX.finditer(text), maxlen=_MOST_MARKS)):
        box = _box(text, opening)
        if box is None:
            continue
        content, end = box[0].strip(), box[1]
        if not content or end > start:  # the latter holds a box that was already taken
            continue
        if not answer:
            other = _OR_ANOTHER().match(text, end, end + _LONGEST_GAP)
            answer, last_end = f"{content} or {other[1]}" if other else content, end
        elif start - end > _LONGEST_GAP:
            break
        elif content != answer:
            doubted = _DOUBT().search(text, end, start + 1)
            if not (doubted or _BETWEEN_BOXES().fullmatch(text, end, start)):
                break
            answer = f"{content}{' or ' if doubted else ', '}{answer}"
        start = opening.start()
    return Marked(answer, start, last_end, boxed=True) if answer else None


class _Announcing(NamedTuple):
    """Patterns for a noun with what follows it, and for what must precede it in a sentence and in a heading."""

    following: re.Pattern[str]
    in_sentence: re.Pattern[str]
    in_heading: re.Pattern[str]


@cache
def _announcing(noun: str) -> _Announcing:
    before, verb, after, enough_alone = ANNOUNCEMENTS[noun]
    link = rf"[ *]{{0,4}}(?P<verb>{whole_words(verb)})[ *]{{0,4}}[:\uff1a]?"
    lead = qualifier = rf"{whole_words(before)}[ _*]{{0,3}}"
    if enough_alone:
        link += r"|[ *_]{0,3}(?:[:\uff1a]|[】\]][:\uff1a]?)|(?P<heading>[*\r]{0,3}\n)"
        lead += r"|(?:^|(?<=[.*#>。【\[]))[-• *_]{0,4}"
    return _Announcing(
        re.compile(f"{noun}(?:{after})?(?:{link})"),
        re.compile(rf"(?m)(?:{lead})\Z"),
        re.compile(rf"(?m)^(?:[#*][#* ]*+(?:{qualifier})?|(?={any_of(FINAL)}){qualifier})\Z"),
    )


def _announcements(text: str) -> list[tuple[int, int, bool]]:
    """Where the last ones start and end, and whether they end in a verb."""
    lowered = text.replace("İ", "i").lower()  # no other letter changes its length
    found = []
    for noun in ANNOUNCEMENTS:
        if noun not in lowered:
            continue
        patterns = _announcing(noun)
        for use in deque(patterns.following.finditer(lowered), maxlen=_MOST_USES_OF_A_NOUN):
            preceding = patterns.in_heading if use.lastgroup == "heading" else patterns.in_sentence
            if lead := preceding.search(lowered, max(use.start() - _LONGEST_LEAD, 0), use.start()):
                found.append((lead.start(), use.end(), use.lastgroup == "verb"))
    return sorted(found)[-_MOST_MARKS:]


def _marks(text: str) -> Iterator[tuple[Marked, bool]]:
    """Each mark, and whether the reply denies it."""
    if box := _boxed(text):
        yield box, is_denied(text, box.start)
    for start, end, has_verb in _announcements(text):
        following = text[end : end + EVIDENCE_ITEM_LENGTH]
        line = _STATEMENT.search(following) or _REST_OF_LINE.match(following)
        if line is None or _BOX.search(line[1]) or is_supposed(text, start):
            continue
        mark = Marked(line[1].strip(" \t\r*") or line[1].strip(), start, end + line.end(), boxed=False)
        if has_verb and (negation := _NEGATION_FIRST().match(following)):
            yield mark._replace(text=following[negation.end() :]), True
        else:
            yield mark, False


def _first_word(mark: Marked) -> str | None:
    found = _FIRST_WORD.match(mark.text)
    return found[1] if found else None


def _is_taken_back(text: str, mark: Marked) -> bool:
    if mark.boxed:
        return is_taken_back(text, mark.end)
    said_at = text.rfind(mark.text, mark.start, mark.end)
    return is_taken_back(text, said_at + len(first_sentence(mark.text)))


def marked_answers(text: str) -> list[Marked]:
    """The best first: the last box, then announcements from the last. A later "final answer" replaces a box."""
    standing: list[Marked] = []
    denied: set[str | None] = set()
    for mark, is_denial in sorted(_marks(text), key=lambda each: -each[0].start):
        if is_denial:
            denied.add(_first_word(mark))
        elif _is_taken_back(text, mark):
            break
        elif not denied or _first_word(mark) not in denied:
            standing.append(mark)
    box = next((mark for mark in standing if mark.boxed), None)
    if box is None:
        return standing
    later = standing[: standing.index(box)]
    final = [mark for mark in later if _FINAL().search(text, mark.start, mark.start + _LONGEST_LEAD)]
    best = [*final[:1], box]
    return [*best, *(mark for mark in standing if mark not in best)]


def final_answer(reply: str) -> str:
    """What a reply boxes or announces, or else its last line."""
    text = without_reasoning(reply)
    marks = marked_answers(text)
    if not marks:
        return last_line(text)
    return unwrapped(marks[0].text if marks[0].boxed else without_full_stop(marks[0].text).rstrip("*"))
