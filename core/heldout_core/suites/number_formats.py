"""What a spreadsheet shows for a value under one of Excel's number formats, on a computer that is set to English.

Only formats whose result is certain are carried out. Any other is refused, since the stored value is not what the
author of the file saw: a cell that shows 25% holds 0.25.
"""

import re
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import NamedTuple

from heldout_core.errors import Refusal

GENERAL = "General"
# The formats that a file names by number alone. Those missing here follow each computer's regional settings.
BUILT_IN_FORMATS = {
    0: GENERAL,
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
    49: "@",
}
_TOKEN = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)(?:-(?P<locale>[^\]]*))?\]'
    r"|(?P<padding>_.)|(?P<unseen>\*.|\[(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\])"
    r"|(?P<code>general|am/pm|y+|m+|d+|h+|s+|[0#?,.]*[0#?][0#?,.]*|[%@;])"
    r"|(?P<plain>[-+$():/,. !&'~^<>={}]|[^\x00-\x7f])|.",
    re.IGNORECASE | re.DOTALL,
)
_DIGITS = re.compile(r"(?P<whole>\?+|(?:[#0]+(?:,[#0]+)*)?)(?P<point>\.(?P<required>0*)(?P<optional>[#?]*))?")
_ENGLISH = re.compile(
    r"[0-9a-f]{1,2}09|en(?:-\w+)?", re.IGNORECASE
)  # by Windows' number for a language, or by name
_SYSTEM_LOCALE = re.compile(r"f[48]00|x-sys\w+|[0-9a-f]{5,}", re.IGNORECASE)  # or another calendar or script
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_STORED_DIGITS = 15
_GENERAL_WIDTH = 11  # the most characters that Excel shows of a number without a format
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)
_NOT_CARRIED_OUT = "has a number format that heldout cannot reproduce"


class _Moment(NamedTuple):
    year: int
    month: int
    day: int
    weekday: int
    hour: int
    minute: int
    second: int
    microsecond: int


class _Token(NamedTuple):
    text: str
    is_code: bool = False


class _Section(NamedTuple):
    """A format has up to four: for positive numbers, negative ones, zero and text."""

    tokens: tuple[_Token, ...]
    is_english: bool
    is_known: bool

    @property
    def codes(self) -> list[str]:
        return [token.text for token in self.tokens if token.is_code]

    def filled(self, texts: Sequence[str]) -> str:
        """With these in the places of its codes."""
        remaining = iter(texts)
        return "".join(next(remaining) if token.is_code else token.text for token in self.tokens)


@lru_cache(maxsize=256)
def _sections(number_format: str) -> list[_Section]:
    sections: list[_Section] = []
    tokens: list[_Token] = []
    is_english = is_known = True
    for found in _TOKEN.finditer(f"{number_format};"):
        if found["code"] == ";":
            sections.append(_Section(tuple(tokens), is_english, is_known))
            tokens, is_english, is_known = [], True, True
        elif found["code"]:
            tokens.append(_Token(found["code"].lower(), is_code=True))
        elif found["padding"]:
            tokens.append(_Token(" "))
        elif found.lastgroup is None or _SYSTEM_LOCALE.fullmatch(found["locale"] or ""):
            is_known = False
        else:
            tokens.append(
                _Token(found["quoted"] or found["escaped"] or found["currency"] or found["plain"] or "")
            )
            if found["locale"] and not _ENGLISH.fullmatch(found["locale"]):
                is_english = False
    return sections


def _general(number: Decimal) -> str:
    text = f"{number.normalize():f}"
    digits = text.removeprefix("-")
    if len(digits) > (_GENERAL_WIDTH if "." in digits else _STORED_DIGITS):
        raise Refusal("holds more digits than it shows")
    return text


def _digits(number: Decimal, code: str) -> str:
    """`number` is not negative, and `code` is such as `#,##0.00`."""
    parts = _DIGITS.fullmatch(code)
    if parts is None:
        raise Refusal(_NOT_CARRIED_OUT)
    required, optional = len(parts["required"] or ""), len(parts["optional"] or "")
    rounded = number.quantize(Decimal(1).scaleb(-required - optional), context=_EXACT)
    whole, _, fraction = f"{rounded:f}".partition(".")
    whole = whole.lstrip("0").zfill(len(parts["whole"].replace(",", "").lstrip("#?")))
    if "," in parts["whole"]:
        whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)
    if parts["point"] is None:
        return whole
    fraction = fraction[:required] + fraction[required:].rstrip("0")
    if not fraction:  # Excel shows a point with nothing after it, and LibreOffice does not
        raise Refusal(_NOT_CARRIED_OUT)
    return f"{whole}.{fraction}"


def _number(value: float, sections: Sequence[_Section]) -> str:
    number = Decimal(f"{abs(value):.{_STORED_DIGITS}g}")
    numeric = [section for section in sections[:3] if "@" not in section.codes]
    if not numeric:
        return _general(-number if value < 0 else number)
    section, sign = numeric[0], "-" if value < 0 else ""
    if value < 0 and len(numeric) > 1:
        section, sign = numeric[1], ""
    elif value == 0 and len(numeric) > 2:
        section = numeric[2]
    codes = [code for code in section.codes if code != "%"]
    if len(codes) > 1 or not all(each.is_known for each in numeric):
        raise Refusal(_NOT_CARRIED_OUT)
    number = number.scaleb(2 * section.codes.count("%"))
    digits = ""
    if codes:
        digits = _general(number) if codes == ["general"] else _digits(number, codes[0])
    if sign and not digits.strip("0.,"):  # programs differ on the sign of what rounds to zero
        raise Refusal(_NOT_CARRIED_OUT)
    return sign + section.filled([code if code == "%" else digits for code in section.codes]).strip()


def _moment_part(moment: _Moment, codes: Sequence[str], position: int, is_english: bool) -> str:
    code = codes[position]
    letter, length = code[0], len(code)
    if code == "am/pm" and is_english:
        return "AM" if moment.hour < 12 else "PM"
    if letter == "y":
        return f"{moment.year:04}" if length > 2 else f"{moment.year % 100:02}"
    if letter in "md" and length in (3, 4) and is_english:
        name = _MONTHS[moment.month - 1] if letter == "m" else _WEEKDAYS[moment.weekday]
        return name[:3] if length == 3 else name
    # `m` is the minute after an hour or before a second, and otherwise the month.
    before, after = (
        "".join(codes[max(position - 1, 0) : position]),
        "".join(codes[position + 1 : position + 2]),
    )
    numbers = {
        "d": moment.day,
        "m": moment.minute if before.startswith("h") or after.startswith("s") else moment.month,
        "h": (moment.hour % 12 or 12) if "am/pm" in codes else moment.hour,
        "s": moment.second,
    }
    if letter not in numbers or length > 2:
        raise Refusal(_NOT_CARRIED_OUT)
    return str(numbers[letter]).zfill(length)


def _moment(value: object, section: _Section) -> str:
    """`value` is a date, a time of day, or both."""
    codes = section.codes
    parts = {name: getattr(value, name, 0) for name in _Moment._fields}
    moment = _Moment(**parts)._replace(weekday=value.weekday() if hasattr(value, "weekday") else 0)
    letters = {code[0] for code in codes}
    lacks_its_day = not moment.day and not (letters & set("hs") and letters.isdisjoint("yd"))
    if lacks_its_day or moment.microsecond or not section.is_known:
        raise Refusal(_NOT_CARRIED_OUT)
    return section.filled(
        [_moment_part(moment, codes, at, section.is_english) for at in range(len(codes))]
    ).strip()


def _text(value: str, sections: Sequence[_Section]) -> str:
    if not sections or (len(sections) < 4 and "@" not in sections[-1].codes):
        return value
    section = sections[-1]
    if not section.is_known or set(section.codes) - {"@"}:
        raise Refusal(_NOT_CARRIED_OUT)
    shown = section.filled([value] * len(section.codes))
    return value if shown.strip() == value.strip() else shown


def shown_text(value: object, number_format: str | None) -> str:
    """`number_format` is None where it is one that follows the computer's regional settings."""
    if isinstance(value, bool):
        return str(value).upper()
    is_general = number_format == GENERAL
    if is_general and isinstance(value, str):
        return value
    if is_general and isinstance(value, float) and value.is_integer() and abs(value) < 10**_STORED_DIGITS:
        return str(int(value))  # the commonest kind of number needs no decimal arithmetic
    sections = [] if number_format is None else _sections(number_format or GENERAL)
    if isinstance(value, str):
        return _text(value, sections) if value else value
    if number_format is None:
        raise Refusal("has a format that each computer shows in its own way, such as the short date")
    if sections and isinstance(value, int | float) and abs(value) < 10**_STORED_DIGITS:
        return _number(value, sections)
    if sections and hasattr(value, "isoformat"):
        return _moment(value, sections[0])
    raise Refusal(_NOT_CARRIED_OUT)
