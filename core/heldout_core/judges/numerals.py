"""Numbers as people and models write them, read exactly or not at all."""

import re
from collections import deque
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from typing import NamedTuple, cast
from unicodedata import normalize

from heldout_core.lazy_patterns import on_first_use
from heldout_core.replies.doubts import NEARBY, is_denied, is_denied_afterwards, is_supposed, is_taken_back
from heldout_core.replies.languages import (
    BOUND_OR_SIGN,
    CHANGING,
    OR,
    SCALES,
    UNCLEAR_SCALES,
    any_of,
    whole_words,
)
from heldout_core.replies.text import without_full_width

CURRENCY = "[$€£¥₹￥₩₽]"
_GROUPED = r"(?!0)(?:\d{1,3}(?:,\d{3})+|\d{1,2}(?:,\d\d)+,\d{3})"  # the second is the Indian way
_PLAIN = re.compile(rf"(?:(?:{_GROUPED}|\d+)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{{1,3}})?")
# Takes all that hangs together, so that no part of 3,5 or 2^8 or 10:30 is mistaken for the number.
_NUMERAL = re.compile(
    r"(?=[-+.\d])"  # rules out most places at once
    rf"(?:(?<![A-Za-z\d)}}])(?P<sign>[-+]){CURRENCY}?)?"
    r"(?P<name>(?<=[A-Za-z^])|(?<=\^[-{(])|(?<=[A-Za-z]_)|(?<=_\{))?"  # H2O, m^2 and x_1 hold no number
    r"(?P<digits>(?:\d++ (?=\d++/\d))?(?:(?<![A-Za-z.])\.)?\d++(?:(?:[.,/:]|\^[-{(]?|[eE][-+]?)\d++)*+)"
)
_AROUND_A_NUMBER = re.compile(rf"\s*(?:{CURRENCY}\s*)?|\s*(?:{CURRENCY}|%)?\.?\s*")
_PART = r"(?:\{ ?(-?[\d.,]+) ?\}|(\d))"
_LATEX_FRACTION = re.compile(rf"(?:(?<=\d)(?P<whole>) ?)?\\[dt]?frac ?{_PART} ?{_PART}")
_ONE_SIGN_FRACTION = re.compile("(?:(?<=\\d)(?P<whole>) ?)?(?P<sign>[\u00bc-\u00be\u2150-\u215e])")
_GROUP_SEPARATOR = re.compile(r"(?:\{,\}|\\,|,\\! ?|\uff0c|\u066c)(?=\d{3})")
_SPACE = r"(?:[ \u00a0\u2000-\u200a\u202f\u205f\u3000'\u2019_~]|\\[ ;:])"
_SPACED_GROUPS = re.compile(rf"\d(?<![A-Za-z\d_^]\d)\d{{0,2}}(?:{_SPACE}\d{{3}}(?![\d/]))++")
_POWER_OF_TEN = re.compile(
    r"(?:[x*\u00d7\u00b7\u22c5]|\\times|\\cdot) ?10"
    r"(?:\^(?:\{ ?([-+]?\d{1,3}) ?\}|\(([-+]?\d{1,3})\)|([-+]?\d{1,3})(?!\d))"
    r"|(\u207b?[\u00b2\u00b3\u00b9\u2070-\u2079]{1,3}))"
)
# Other ways to write a sign that is part of a number. A full-width comma that groups no digits ends a clause.
_SAME_SIGNS = {
    **dict.fromkeys("\u2212\u2010\u2011\u2012\u2013\ufe63", "-"),
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    "\u066b": ".",
    "\u2044": "/",
    "\uff0c": ", ",
    "\\$": "$",
    "\\%": "%",
}
_DECORATION = re.compile(
    r"\^\{?\\circ\}?|\\(?:text\w*|math(?:rm|bf)|mbox|left|right|[!,; ])|\*\*(?!\d)|(?<!\d)\*\*"
)
_OPERATOR = r"(?:[-+*/\u00d7\u00f7\u00b7\u00b1]|\\times|\\cdot|\\div|\\pm)"
_SYMBOL = (
    r"(?:\\(?:sqrt|pi|[dt]?frac|log|ln|sin|cos|tan|binom)|[\u221a\u03c0]|\b(?:sqrt|pi|log|ln|sin|cos|tan)\b)"
)
# What shows that a numeral is only a part of an expression, such as 5\sqrt{3}, 4a-2, 3² or the range 10-12.
_PART_BEFORE = re.compile(
    rf"(?:{_SYMBOL}[ {{(\[]*|(?:[\d)}}]|(?<![A-Za-z])[a-z]|{_SYMBOL}) ?{_OPERATOR} ?\(?{CURRENCY}?|\d x |\}}\{{"
    rf"|(?<![\w-])-(?:[A-Z]{{3}} ?|[A-Z]{{1,2}}{CURRENCY})"  # the sign of -USD 12 or -R$12
    # A dash that stands apart may be a bullet or a minus sign.
    rf"|(?:(?<![\w-])-{CURRENCY}?[ ({{]++|(?<!\w)\u2014|[\u00b1\u2213\u2260\u2264\u2265]"
    r"|\\(?:pm|mp|neq?|[lg](?:eq?|t))|[!<>]="
    rf"|(?<!<)<|(?:[\w:] |^)>) ?{CURRENCY}? ?)\Z"
)
_PART_AFTER = re.compile(
    rf" ?{_SYMBOL}|[\u00b2\u00b3\u00b9\u2070-\u207b]|\)?\^|[a-fi-knp-rt-z](?![A-Za-z])|\}}\{{"
    rf"|!? ?{_OPERATOR} ?(?:[\d(\\]|[a-z](?![A-Za-z]))(?<!/[a-z])| x ?\d|\+(?!\S)"
)
_LARGEST_FIRST = sorted(SCALES, reverse=True)  # so that 千万 is not taken for 千
_SCALE_WORD = whole_words("|".join(SCALES.values()))
_TO_THE_WORD = r"[ ${}~-]{0,4}"
_SCALE = on_first_use(_TO_THE_WORD + whole_words("|".join(f"({SCALES[scale]})" for scale in _LARGEST_FIRST)))
# A letter is a scale in 5K, 5M and $5 m, and a unit in 5 K and 5m.
_UNCLEAR_SCALE = on_first_use(
    rf"(?! K\b){_TO_THE_WORD}{any_of(UNCLEAR_SCALES, CHANGING)}|(?:[MBGT]|MM)(?![A-Za-z])"
)
_SCALE_OF_MONEY = re.compile(r" ?(?i:[kmbt]|mm)(?![A-Za-z])")
_MONEY = re.compile(rf"{CURRENCY}\Z")
# "3万5000" and "2 million 500" are one number, in parts.
_MORE_PARTS = on_first_use(rf" ?(?:\d|{_SCALE_WORD})")
_QUALIFIER = on_first_use(rf"(?:{any_of(BOUND_OR_SIGN)}|\d ?{_SCALE_WORD}) ?(?:\\\(|{CURRENCY})?\Z")
# "12 or more", "12 or thirteen"
_OR_IN_WORDS = on_first_use(rf"\$? {any_of(OR)} [^\W\d]{{2}}")
_LONGEST_NUMERAL = 1000
_LONGEST_OPERATION = 12
_MOST_NUMERALS = 32


class Numeral(NamedTuple):
    """A number in some text. `value` is None when it cannot be read, or is a part of an expression."""

    value: Fraction | None
    start: int
    end: int
    scale: int = 1  # what a word such as "million" multiplies `value` by
    # The words around it deny it, bound it, or sign or scale it in a way that cannot be read.
    qualified: bool = False


def _fraction(found: re.Match[str]) -> str:
    above, below = (part for part in found.groups()[1:] if part)
    return f"{'' if found['whole'] is None else ' '}{above}/{below}"


def _spelt_out(found: re.Match[str]) -> str:
    return ("" if found["whole"] is None else " ") + normalize("NFKC", found["sign"]).replace("\u2044", "/")


def _with_commas(found: re.Match[str]) -> str:
    return ",".join(re.findall(r"\d+", found[0]))


def with_exponents(text: str, form: str) -> str:
    """With each "times ten to the power" that follows a number written in this form."""
    pieces, position = [], 0
    for power in _POWER_OF_TEN.finditer(text):
        end = power.start() - text.endswith(" ", 0, power.start())
        if end > position and text[end - 1].isdigit():
            exponent = normalize("NFKC", power[power.lastindex or 0]).replace("\u2212", "-")
            pieces += [text[position:end], form.format(exponent)]
            position = power.end()
    return "".join([*pieces, text[position:]])


def plain_numbers(text: str, spaces_group: bool = True) -> str:
    """The same text with LaTeX's and Unicode's ways to write a number turned into the plain one.

    Without `spaces_group`, "100 200" stays two numbers.
    """
    if "\\" in text or "{" in text or "**" in text or not text.isascii():
        text = _GROUP_SEPARATOR.sub(",", text)
        for written, plain in _SAME_SIGNS.items():
            text = text.replace(written, plain)
        text = without_full_width(text)
        text = _ONE_SIGN_FRACTION.sub(_spelt_out, _LATEX_FRACTION.sub(_fraction, text))
    if spaces_group:
        text = _SPACED_GROUPS.sub(_with_commas, text)
    return with_exponents(_DECORATION.sub("", text), "e{}")


def _decimal(digits: str) -> Fraction | None:
    if len(digits) > _LONGEST_NUMERAL or not _PLAIN.fullmatch(digits):
        return None
    return Fraction(Decimal(digits.replace(",", "")))


def _mixed_fraction(digits: str) -> Fraction | None:
    whole, _, rest = digits.rpartition(" ")
    above, _, below = rest.partition("/")
    units, numerator, denominator = map(_decimal, (whole or "0", above, below))
    if units is None or numerator is None or not denominator:
        return None
    return units + numerator / denominator


def _value(numeral: re.Match[str]) -> Fraction | None:
    digits = numeral["digits"]
    size = _mixed_fraction(digits) if "/" in digits else _decimal(digits)
    return -size if size and numeral["sign"] == "-" else size


def _is_qualified(text: str, start: int, end: int) -> bool:
    return bool(
        _QUALIFIER().search(text, max(start - NEARBY // 2, 0), start)
        or _UNCLEAR_SCALE().match(text, end)
        or _OR_IN_WORDS().match(text, end)
        or (_SCALE_OF_MONEY.match(text, end) and _MONEY.search(text, max(start - 1, 0), start))
        or is_denied(text, start)
        or is_supposed(text, start)
        or is_denied_afterwards(text, end)
        or is_taken_back(text, end)
    )


def _in_context(found: re.Match[str]) -> Numeral:
    text, (start, end) = found.string, found.span()
    scale = _SCALE().match(text, end)
    if scale:
        end = scale.end()
    if _is_qualified(text, start, end) or (scale and _MORE_PARTS().match(text, end)):
        return Numeral(None, start, end, qualified=True)
    # In "5 -3" the sign is an operator.
    follows_number = found["sign"] and start > 1 and text[start - 2].isdigit()
    before = _PART_BEFORE.search(
        text, max(start - _LONGEST_OPERATION, 0), start + 1 if follows_number else start
    )
    value = None if before or _PART_AFTER.match(text, end) else _value(found)
    return Numeral(value, start, end, _LARGEST_FIRST[cast(int, scale.lastindex) - 1] if scale else 1)


def _numerals(text: str) -> Iterator[re.Match[str]]:
    return (each for each in _NUMERAL.finditer(text) if each["name"] is None)


def first_numerals(text: str, most: int = _MOST_NUMERALS) -> list[Numeral]:
    """The first numbers of a text that has been through `plain_numbers`."""
    return list(map(_in_context, islice(_numerals(text), most)))


def last_numerals(text: str, most: int) -> list[Numeral]:
    return list(map(_in_context, deque(_numerals(text), maxlen=most)))


def only_number(text: str) -> Fraction | None:
    """The number that a text consists of, apart from a currency or percent sign."""
    text = plain_numbers(text)
    found = _NUMERAL.search(text)
    if found and all(map(_AROUND_A_NUMBER.fullmatch, (text[: found.start()], text[found.end() :]))):
        return _value(found)
    return None
