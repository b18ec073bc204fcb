"""The judge for answers that are numbers."""

from collections.abc import Sequence
from fractions import Fraction
from typing import final

from attrs import field, frozen

from heldout_core.call_traits import NonBlocking
from heldout_core.errors import Refusal, checked_option
from heldout_core.judges.base import BuiltinJudge
from heldout_core.judges.given_numbers import given_numbers
from heldout_core.judges.numerals import only_number
from heldout_core.messages import JudgeInput
from heldout_core.validation import values


def _tolerance(value: float) -> float:
    checked = checked_option("a tolerance", values.non_negative, value)
    return abs(float(checked))  # 0, 0.0 and -0.0 are one judge, with one repr


@final
@frozen(kw_only=True)
class NumericJudge(BuiltinJudge[Fraction], NonBlocking):
    """Pass when the number that a reply gives is the required one, within either tolerance.

    That is the one that it boxes or announces, or else its last.

    A task that requires several numbers looks at that many final numbers, in any order.
    `relative_tolerance` is a share of the required number: 0.01 is 1%.
    """

    tolerance: float = field(default=0.0, converter=_tolerance)
    relative_tolerance: float = field(default=0.0, converter=_tolerance)

    def _read(self, expected: str) -> Fraction:
        number = only_number(expected)
        if number is None:
            raise Refusal(
                "is not a number; write it like -1,234.5 or 3/4, "
                "take it out of its text with --expected-pattern, or use another judge"
            )
        return number

    def _is_close(self, number: Fraction, wanted: Fraction) -> bool:
        if number == wanted:
            return True
        # In decimal, as typed: in floats 1.1 is not within 0.1 of 1.
        allowed = max(Fraction(str(self.tolerance)), Fraction(str(self.relative_tolerance)) * abs(wanted))
        return abs(number - wanted) <= allowed

    def _met(self, expected: Sequence[Fraction], case: JudgeInput) -> list[bool] | None:
        given = given_numbers(case.answer_text, 1 if case.any_one else len(expected), case.prompt)
        if not given:
            return None
        return [any(self._is_close(number.value, wanted) for number in given) for wanted in expected]
