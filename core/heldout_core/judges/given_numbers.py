"""Which of the numbers in a reply it gives as its answer."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from heldout_core.judges.numerals import CURRENCY, Numeral, first_numerals, last_numerals, plain_numbers
from heldout_core.lazy_patterns import on_first_use
from heldout_core.replies import Marked, first_sentence, marked_answers
from heldout_core.replies.doubts import NEARBY, is_remark, says_there_is_none
from heldout_core.replies.languages import (
    AND,
    BECOMING,
    BETWEEN,
    CONFIDENCE,
    HOW_MANY,
    MAYBE,
    MEASURES,
    NOT,
    NUMBER_WORDS,
    OR,
    SCALES,
    SHORT_OR,
    TO,
    any_of,
    whole_words,
)

_EQUALS = re.compile(r"(?<![!<>])=|\\approx|\u2248")
_EXPLANATION = re.compile(r",? (?:because|since|as(?! well)|which)\b|(?<=\w) \((?=[A-Za-z\d]+\W+\w)")
_OR = on_first_use(any_of(OR))
_FACTORIAL = re.compile(r"\d!")
_MINUS_APART = re.compile(r"^[ $]*+- +")

# What stands between two neighbours that are alternatives: the unit of the first, a joint, and the start of the second.
_UNIT = r"(?P<unit> ?[^\s\d,.;()$]++(?: [^\s\d,.;()$]++){0,2}?| ?[^\s\d,.;()$]{1,4}?)??"
_TO_THE_JOINT = r"(?:\\\)|\([a-z ]{1,24}\)|[ )$,.;(}{])*+"
_TO_THE_NUMBER = rf"(?:[ \n,{{}}]|about |even |[a-z] ?= ?|\\\(|{CURRENCY})*+"
_ALTERNATIVE = on_first_use(
    rf"{_UNIT}{_TO_THE_JOINT}"
    rf"(?:{any_of(OR, SHORT_OR)}|(?P<range>{any_of(TO)})|(?P<and>{any_of(AND)})|(?={any_of(MAYBE)}))"
    rf"[ ,]*+(?P<maybe>{any_of(MAYBE)})?{_TO_THE_NUMBER}"
)
_BETWEEN = on_first_use(rf"{any_of(BETWEEN)}{_TO_THE_NUMBER}\Z")
_CHANGE_FROM = on_first_use(rf"{any_of(BECOMING)}[^.\n]*? from{_TO_THE_NUMBER}\Z")
_MEASURE = on_first_use(rf"\$? ?(?:square |cubic )?({any_of(MEASURES)})")
_WORD_NEXT = re.compile(r"\$? ?[^\W\d]|\\?%")
# Two numbers that are all of a statement, but for a comma or one word in any language.
_ONE_JOINT = re.compile(rf"[ $]*+(?:[,;/、&] ?)?(?:[^\W\d]++ ?)?{CURRENCY}?")
# "13, not 12"
_BUT_NOT = on_first_use(rf"(?: ?[^\s\d,.]++)?(?:,| \(| and|, and) ?{any_of(NOT)} ?{CURRENCY}?")
# Two words, or a few characters of a script without spaces, before any number.
_SENTENCE = on_first_use(r"[^\W\d]++(?:,|['\u2019]s)? ++[^\W\d]|[^\W\d\0-\u0dff]{3}")
_WORDS = re.compile(r"[^\W\d]{2}")
_FIRST_STEP = re.compile(r"(?:\w+ )?1[.):]\** +[*\w]")
_NEXT_EQUATION = re.compile(r"\s*+[^=\n]*+=")
_NUMBER_WORD = on_first_use(any_of(NUMBER_WORDS))
_DIGITS = re.compile(r"\d++(?:[.,/]\d++)*+")
# Numbers that follow an answer and are none: "Confidence: 90%", and the sources in "9 planets [1][2]".
_ASIDE = on_first_use(
    rf"{any_of(CONFIDENCE)}(?: \([^()]{{1,12}}\))?\"? ?: ?\"?[\d./]++"
    rf"|(?:(?<=[a-z]{{4}})(?<!equals) |(?<=[A-Za-z.]))(?:\[\d\d?\])++"
)
_LONGEST_ENDING = 200


class GivenNumber(NamedTuple):
    value: Fraction
    written: str  # as a decimal or a percentage, where the reply has it so


def _size(numeral: Numeral) -> Fraction | None:
    if numeral.value is None or numeral.scale == 1:
        return numeral.value
    return numeral.value * numeral.scale


def _is_one_amount(text: str, one: Numeral, other: Numeral, unit: str) -> bool:
    """Whether two neighbours are one amount in two units, as in "120 minutes, or 2 hours"."""
    if unit == "%" and one.value is not None and other.value is not None and one.value == other.value * 100:
        return True
    if unit.strip() == "cents" and text.endswith("$", 0, other.start):
        return True
    first, second = _MEASURE().match(text, one.end), _MEASURE().match(text, other.end)
    if first is None or second is None:
        return False
    return first[1].removesuffix("s") != second[1].removesuffix("s")


def _is_hedge(text: str, one: Numeral, other: Numeral) -> bool:
    """Whether two neighbours are offered as alternatives, or as the ends of a range."""
    if other.start - one.end > NEARBY or (one.value is not None and _size(one) == _size(other)):
        return False
    joint = _ALTERNATIVE().fullmatch(text, one.end, other.start)
    if joint is None:
        return False
    before = text[max(one.start - NEARBY, 0) : one.start]
    if joint["and"]:
        return _BETWEEN().search(before) is not None
    if joint["range"]:
        same_unit = not joint["unit"] or text.startswith(joint["unit"], other.end)
        return same_unit and not _CHANGE_FROM().search(before)
    return bool(joint["maybe"]) or not _is_one_amount(text, one, other, joint["unit"] or "")


def _is_list(text: str, one: Numeral, other: Numeral) -> bool:
    return bool(
        _size(one) != _size(other)
        and not other.qualified
        and _ONE_JOINT.fullmatch(text, one.end, other.start)
        and not _WORD_NEXT.match(text, other.end)
    )


def _unread(numeral: Numeral) -> Numeral:
    return numeral._replace(value=None)


def _in_box(content: str, count: int) -> tuple[str, list[Numeral]]:
    """A box holds the answer and nothing else, so a dash that opens it is no bullet."""
    text = plain_numbers(content, spaces_group=count == 1)
    if count > 1:
        return text, first_numerals(text, count + 1)
    if not _OR().search(text):
        text = _EQUALS.split(text)[-1]
    text = _MINUS_APART.sub("-", text)
    numerals = first_numerals(text)
    if len(set(map(_size, numerals))) > 1 or _FACTORIAL.search(text):
        return text, [_unread(numerals[0])]
    return text, numerals[:1]


def _new_number(text: str, numerals: list[Numeral], question: str) -> Numeral:
    """Of the numbers in a sentence, the answer is the only one that the question does not hold."""
    if len(set(map(_size, numerals))) == 1:
        return numerals[0]
    known = set(_DIGITS.findall(plain_numbers(question)))
    new = [each for each in numerals if text[each.start : each.end] not in known]
    return new[0] if len(set(map(_size, new))) == 1 else _unread(numerals[0])


def _announced(statement: str, count: int, question: str) -> tuple[str, list[Numeral]]:
    """An announcement opens with the answer, works it out, or is a sentence that holds it."""
    text = first_sentence(plain_numbers(statement, spaces_group=count == 1))
    if count > 1:
        return text, first_numerals(text, count)
    if not _OR().search(text):
        text = _EQUALS.split(_EXPLANATION.split(text)[0])[-1]
    numerals = first_numerals(text)
    if len(numerals) < 2:
        return text, numerals
    if _is_list(text, *numerals[:2]):
        return text, [_unread(numerals[0])]
    opens_with_it = not _WORDS.search(text, 0, numerals[0].start)
    answer = numerals[0] if opens_with_it else _new_number(text, numerals, question)
    if any(answer in pair and _is_hedge(text, *pair) for pair in pairwise(numerals)):
        return text, [_unread(answer)]
    return text, [answer]


def _heads_the_working(reply: str, mark: Marked) -> bool:
    """Whether "Answer:" only opens a reply that goes on to work the answer out."""
    if "\n" in reply[mark.start : mark.end]:
        goes_on = "=" in mark.text and _NEXT_EQUATION.match(reply, mark.end)
        if goes_on or _FIRST_STEP.match(mark.text):
            return True
    if reply[: mark.start].strip() or not _SENTENCE().match(mark.text):
        return False
    rest = mark.text.removeprefix(first_sentence(mark.text)) + reply[mark.end :]
    return _DIGITS.search(rest) is not None


def _at_the_end(reply: str, count: int) -> tuple[str, list[Numeral]]:
    text = plain_numbers(reply, spaces_group=count == 1)
    without_asides = text[:-_LONGEST_ENDING] + _ASIDE().sub("", text[-_LONGEST_ENDING:])
    if _DIGITS.search(without_asides):
        text = without_asides
    numerals = last_numerals(text, max(count, 2))
    if count == 1 and len(numerals) == 2:
        one, last = numerals
        is_repeated = text[one.start : one.end] == text[last.start : last.end]
        if _BUT_NOT().fullmatch(text, one.end, last.start) and not is_repeated:
            return text, [one]
        if _is_hedge(text, one, last):
            return text, [_unread(last)]
    return text, numerals[-count:]


def is_number_in_words(statement: str) -> bool:
    return _NUMBER_WORD().match(statement) is not None


def marks_of_values(text: str) -> Iterator[Marked]:
    """The marked answers, without headings and remarks such as "the answer is reasonable"."""
    for mark in marked_answers(text):
        if mark.boxed or not (is_remark(mark.text) or _heads_the_working(text, mark)):
            yield mark


def _given(reply: str, count: int, question: str) -> tuple[str, list[Numeral]]:
    for mark in marks_of_values(reply):
        text, numerals = _in_box(mark.text, count) if mark.boxed else _announced(mark.text, count, question)
        if len(numerals) > count:
            return text, []
        if len(numerals) == count or (mark.boxed and count == 1):
            return text, numerals
        if says_there_is_none(mark.text) or is_number_in_words(mark.text):
            return text, numerals
    return _at_the_end(reply, count)


def _is_asked_in(scale: int, question: str) -> bool:
    """Whether the question asks "how many dozens", or for an amount "in millions"."""
    word = whole_words(SCALES[scale])
    return re.search(rf"{any_of(HOW_MANY)} ?{word}|\bin {word}(?: of \w+)?[).?]", question) is not None


def given_numbers(reply: str, count: int, question: str) -> list[GivenNumber]:
    """The numbers that a reply gives as its answer, without those that cannot be read."""
    text, numerals = _given(reply, count, question)
    given = []
    for numeral in numerals:
        if numeral.value is None:
            continue
        if numeral.scale == 1:
            percent = "%" if text.startswith("%", numeral.end) else ""
            given.append(GivenNumber(numeral.value, text[numeral.start : numeral.end] + percent))
        else:
            value = numeral.value * (1 if _is_asked_in(numeral.scale, question) else numeral.scale)
            given.append(GivenNumber(value, str(value)))
    return given
