"""Whether a reply denies, only supposes or takes back what stands at some place in it.

Each test looks a fixed distance from that place, so it takes the same time in any reply.
"""

import re

from heldout_core.lazy_patterns import on_first_use
from heldout_core.replies.languages import (
    CLAUSE_WORDS,
    NO_VALUE,
    NOT,
    NOT_AFTER,
    REMARKS,
    SPACED_LETTER,
    SUPPOSING,
    TAKING_BACK,
    any_of,
)

NEARBY = 48
_AT_A_LETTER = r"(?=[^\W\d])"  # spares the search trying every word of a table at each digit and space
_OPENING_MARKUP = r"(?:[ *_`\"'$€£¥₹(\[{}:]|\\[(\[]|\\boxed|\\text)*+"
_CLOSING_MARKUP = r"(?:[ *_`\"'$%)\]}]|\\[)\]])*+"
_WORD = f"(?!{any_of(CLAUSE_WORDS)}){SPACED_LETTER}++"
_WORKING = r"(?:[-+*/x\u00d7\d ().]{1,30}= ?)?"
# "not 12", "cannot be exactly 12", "does not equal 3 * 4 = 12"
_DENIAL = on_first_use(rf"{_AT_A_LETTER}{any_of(NOT)}(?: {_WORD}){{0,3}}(?!:){_OPENING_MARKUP}{_WORKING}\Z")
_STRUCK_OUT = re.compile(rf"(?<![\w~])~~(?! ){_OPENING_MARKUP}\Z")
# A name is denied only from close by: "not in Lima", but not "did not hesitate to name Lima".
_DENIAL_OF_A_NAME = on_first_use(
    rf"{_AT_A_LETTER}(?<! or ){any_of(NOT)}(?: (?:be|actually|called|in|on|at|from|by|the|an?)){{0,3}}"
    rf"(?!:){_OPENING_MARKUP}\Z"
)
_IT_IS = r"(?: it's| (?:it|there|the (?:\w+ )?answer) (?:is|are|was|were)| the)?"
_SUPPOSITION = on_first_use(rf"{_AT_A_LETTER}{any_of(SUPPOSING)}(?: that)?{_IT_IS}{_OPENING_MARKUP}\Z")
_DENIAL_AFTER = on_first_use(rf"{_CLOSING_MARKUP}{any_of(NOT_AFTER)}")
_QUESTION_MARK = re.compile(rf"{_CLOSING_MARKUP}[?\uff1f]")
_TAKING_BACK = on_first_use(rf"[^.!\n。]*+[.!\n。]++[\s*$]*+{any_of(TAKING_BACK)}")
_ADVERBS = r"(?:(?:[a-z]+ly|indeed|also|still|thus|therefore|quite) ){0,2}"
_REMARK = on_first_use(_ADVERBS + any_of(REMARKS))
_NO_VALUE = on_first_use(_ADVERBS + any_of(NO_VALUE, NOT))


def _leads_up_to(pattern: re.Pattern[str], text: str, start: int) -> bool:
    return pattern.search(text, max(start - NEARBY, 0), start) is not None


def _follows(pattern: re.Pattern[str], text: str, end: int) -> bool:
    return pattern.match(text, end, end + NEARBY) is not None


def is_denied(text: str, start: int) -> bool:
    """Whether a negation leads up to this place, or what stands there is struck out."""
    return _leads_up_to(_DENIAL(), text, start) or _leads_up_to(_STRUCK_OUT, text, start)


def is_name_denied(text: str, start: int, end: int) -> bool:
    """Whether these words are denied, struck out or only supposed. A question mark may be a part of a title."""
    return (
        _leads_up_to(_DENIAL_OF_A_NAME(), text, start)
        or _leads_up_to(_STRUCK_OUT, text, start)
        or is_supposed(text, start)
        or _follows(_DENIAL_AFTER(), text, end)
    )


def is_supposed(text: str, start: int) -> bool:
    """Whether words such as "if" or "I don't think" lead up to this place."""
    return _leads_up_to(_SUPPOSITION(), text, start)


def is_denied_afterwards(text: str, end: int) -> bool:
    """Whether words such as "is wrong", or a question mark, follow this place."""
    return _follows(_DENIAL_AFTER(), text, end) or _follows(_QUESTION_MARK, text, end)


def is_taken_back(text: str, end: int) -> bool:
    """Whether the sentence after this place opens with words such as "Wait, no"."""
    return _TAKING_BACK().match(text, end, end + 2 * NEARBY) is not None


def is_remark(statement: str) -> bool:
    """Whether what follows "the answer is" only says something about it, as "reasonable" does."""
    return _REMARK().match(statement[:NEARBY]) is not None


def says_there_is_none(statement: str) -> bool:
    """Whether what follows "the answer is" opens with a word such as "undefined" or "wrong"."""
    return _NO_VALUE().match(statement[:NEARBY]) is not None
