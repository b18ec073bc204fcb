"""What the math judge settles by itself, and which expressions it hands on to be compared."""

import re
from collections.abc import Callable, Sequence

from heldout_core.judges.base import judgement_of, with_metric, without_answer
from heldout_core.judges.given_numbers import given_numbers, is_number_in_words, marks_of_values
from heldout_core.judges.numerals import first_numerals, only_number, plain_numbers, with_exponents
from heldout_core.lazy_patterns import on_first_use
from heldout_core.limits import EVIDENCE_ITEM_LENGTH
from heldout_core.messages import JudgeInput, Judgement
from heldout_core.metrics import JUDGE_TIMED_OUT
from heldout_core.replies import first_sentence, last_line
from heldout_core.replies.doubts import is_denied, is_denied_afterwards, says_there_is_none
from heldout_core.replies.languages import OR, SHORT_OR, any_of
from heldout_core.replies.text import without_full_width

# Says which of some expressions equal the one in a text. It gives an empty list if the text holds none,
# and None if finding out takes too long.
Compare = Callable[[Sequence[str], str], Sequence[bool] | None]

_OR = on_first_use(rf"{any_of(OR)}|[\d$] {any_of(SHORT_OR)} [\d$]")
_SEVERAL_VALUES = on_first_use(rf",|\\pm|{any_of(OR)}")
_DELIMITER = re.compile(r"(?<!\\)\$|\\[(\[]")
_FORMULA = re.compile(r"(?<![\\$])\$++[^$]++\$++|\\[(\[].{1,1000}?\\[)\]]")
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{2,}+ |[\u0400-\u04ff\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af]")
_UNIT = re.compile(r"\d [^\W\d]{3}")
_ONLY_WORDS = re.compile(r"[^\W\d]++(?:[ ,'-]++[^\W\d]++)*+")
_SHORT_NAME = 3  # such as x, pi or abc
_EXPONENT = re.compile(r"(?<=\d)[eE]\+?(-?\d+)")


def _is_words(text: str) -> bool:
    return len(text) > _SHORT_NAME and _ONLY_WORDS.fullmatch(text) is not None


def _final_answer(text: str, expected: Sequence[str]) -> tuple[str, bool]:
    """The answer, and whether it is boxed. Where a formula is expected, words alone are no answer."""
    expects_words = any(_ONLY_WORDS.fullmatch(each) or "\\text" in each for each in expected)
    in_words = None
    for mark in marks_of_values(text):
        if mark.boxed:
            return mark.text, True
        said = first_sentence(mark.text)
        if expects_words or not _is_words(said) or says_there_is_none(said) or is_number_in_words(said):
            return said, False
        in_words = in_words or said
    return in_words or last_line(text), False


def _in_latex(text: str) -> str:
    if only_number(text) is not None and not re.search(r"\\[dt]?frac", text):
        # Left as they are, "12 500" would be read as 512, and "1.6e-19" as 1.6 * e - 19.
        text = _EXPONENT.sub(r"\\times10^{\1}", plain_numbers(text)).replace("$", "\\$").replace("%", "\\%")
    elif not _DELIMITER.search(text):
        text = with_exponents(text, r"\times10^{{{}}}")
    return text if _DELIMITER.search(text) else f"\\boxed{{{text}}}"


def _is_qualified(answer: str) -> bool:
    """Whether words deny, bound, sign or scale a part of the answer. The comparison would not see them."""
    numerals = first_numerals(plain_numbers(answer))
    return any(each.qualified or each.scale != 1 for each in numerals) or any(
        is_denied(answer, each.start()) or is_denied_afterwards(answer, each.end())
        for each in _FORMULA.finditer(answer)
    )


def _to_compare(answer: str, boxed: bool, case: JudgeInput) -> str | None:
    """The answer as it is handed on; None if it is hedged, or qualified in a way that cannot be read."""
    if _OR().search(answer) and not any(map(_SEVERAL_VALUES().search, case.required_evidence)):
        return None
    is_prose = not boxed and _WORD.search(answer) is not None
    has_formula = "\\" in answer or _FORMULA.search(answer) is not None
    has_unit = _UNIT.search(answer) and None not in map(only_number, case.required_evidence)
    if _is_qualified(answer) or ((is_prose or has_unit) and not has_formula):
        numbers = given_numbers(case.answer_text, 1, case.prompt)
        return _in_latex(numbers[0].written) if numbers else None
    return answer if is_prose else _in_latex(answer)


def math_judgement(case: JudgeInput, compare: Compare) -> Judgement:
    expected = case.required_evidence
    answer, boxed = _final_answer(case.answer_text.strip(), expected)
    if answer in expected or not expected:
        return judgement_of((each == answer for each in expected), case.any_one)
    # Where one number is expected and one is given, that is quicker to compare here.
    *numbers, given = map(only_number, (*expected, answer))
    if given is not None and given in numbers:
        return judgement_of((each == given for each in numbers), case.any_one)
    if not boxed:
        answer = answer[-EVIDENCE_ITEM_LENGTH:]
    text = answer and _to_compare(without_full_width(answer), boxed, case)
    met = compare([_in_latex(without_full_width(each)) for each in expected], text) if text else []
    if met is None:
        return with_metric(judgement_of((False for _ in expected), case.any_one), JUDGE_TIMED_OUT, 1)
    return judgement_of(met, case.any_one) if met else without_answer(case)
