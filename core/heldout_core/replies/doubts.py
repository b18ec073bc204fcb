"""Whether a reply denies, only supposes or takes back what stands at some place in it.

Each test looks a fixed distance from that place, so it takes the same time in any reply.
"""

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
    on_first_use,
)

NEARBY = 48
_AT_A_LETTER = r"(?=[^\W\d])"  # spares the search trying every word of a table at each digit and space
_OPENING_MARKUP = r"(?:[ *_`\"'$€£¥₹(\[{}:]|\\[(\[]|\\boxed|\\text)*+"
_CLOSING_MARKUP = r"(?:[ *_`\"'$%)\]}]|\\[)\]])*+"
_WORD = f"(?!{any_of(CLAUSE_WORDS)}){SPACED_LETTER}++"
_WORKING = r"(?:[-+*/x\u00d7\d ().]{1,30}= ?)?"
# "not 12", "cannot be exactly 12", "does not equal 3 * 4 = 12"
_DENIAL = on_first_use(rf"{_AT_A_LETTER}{any_of(NOT)}(?: {_WORD}){{0,3}}(?!:){_OPENING_MARKUP}{_WORKING}\Z")
_IT_IS = r"(?: it's| (?:it|there|the (?:\w+ )?answer) (?:is|are|was|were)| the)?"
_SUPPOSITION = on_first_use(rf"{_AT_A_LETTER}{any_of(SUPPOSING)}(?: that)?{_IT_IS}{_OPENING_MARKUP}\Z")
_DENIAL_AFTER = on_first_use(rf"{_CLOSING_MARKUP}(?:{any_of(NOT_AFTER)}|[?\uff1f])")
_TAKING_BACK = on_first_use(rf"[^.!\n。]*+[.!\n。]++[\s*$]*+{any_of(TAKING_BACK)}")
_ADVERBS = r"(?:(?:[a-z]+ly|indeed|also|still|thus|therefore|quite) ){0,2}"
_REMARK = on_first_use(_ADVERBS + any_of(REMARKS))
_NO_VALUE = on_first_use(_ADVERBS + any_of(NO_VALUE, NOT))


def is_denied(text: str, start: int) -> bool:
    """Whether a negation leads up to this place."""
    return _DENIAL().search(text, max(start - NEARBY, 0), start) is not None


def is_supposed(text: str, start: int) -> bool:
    """Whether words such as "if" or "I don't think" lead up to this place."""
    return _SUPPOSITION().search(text, max(start - NEARBY, 0), start) is not None


def is_denied_afterwards(text: str, end: int) -> bool:
    """Whether words such as "is wrong", or a question mark, follow this place."""
    return _DENIAL_AFTER().match(text, end, end + NEARBY) is not None


def is_taken_back(text: str, end: int) -> bool:
    """Whether the sentence after this place opens with words such as "Wait, no"."""
    return _TAKING_BACK().match(text, end, end + 2 * NEARBY) is not None


def is_remark(statement: str) -> bool:
    """Whether what follows "the answer is" only says something about it, as "reasonable" does."""
    return _REMARK().match(statement[:NEARBY]) is not None


def says_there_is_none(statement: str) -> bool:
    """Whether what follows "the answer is" opens with a word such as "undefined" or "wrong"."""
    return _NO_VALUE().match(statement[:NEARBY]) is not None
