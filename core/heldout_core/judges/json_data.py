"""Comparing a reply with expected JSON, as data: the order of keys, spacing and `1.0` for `1` make no difference."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

from heldout_core.errors import Refusal
from heldout_core.messages import JudgeInput
from heldout_core.replies import json_texts
from heldout_core.validation.json_text import json_reader

_parse_exactly = json_reader(read_number=Decimal)
_NO_JSON = object()


def expected_json(text: str) -> object:
    try:
        return _parse_exactly(text)
    except (Refusal, ArithmeticError):
        raise Refusal("is not JSON; write it as JSON, or use another judge") from None


def _parsed(text: str) -> object:
    with suppress(Refusal, ArithmeticError):
        return _parse_exactly(text)
    return _NO_JSON


def _same(expected: object, given: object, extra_fields: bool) -> bool:
    if type(expected) is not type(given):  # so that true is not 1
        return False
    if isinstance(expected, dict) and isinstance(given, dict):
        keys_fit = expected.keys() <= given.keys() if extra_fields else expected.keys() == given.keys()
        return keys_fit and all(_same(item, given[key], extra_fields) for key, item in expected.items())
    if isinstance(expected, list) and isinstance(given, list):
        return len(expected) == len(given) and all(
            _same(*pair, extra_fields) for pair in zip(expected, given, strict=True)
        )
    return expected == given


def _given_json(expected: object, case: JudgeInput) -> object:
    """A reply's JSON is all of it, or else the last value of the expected kind that stands in it."""
    if case.prose is None and isinstance(expected, list) and list(case.answers) == expected:
        return expected  # a function's list of strings comes as items
    text = case.answer_text
    given = _parsed(case.reply if case.prose is not None else text)
    if given is not _NO_JSON:
        return given
    if isinstance(expected, dict | list):
        found = map(_parsed, reversed(json_texts(text)))
        return next((each for each in found if type(each) is type(expected)), _NO_JSON)
    if isinstance(expected, str) and text.strip():
        return case.final_answer
    return _parsed(case.final_answer)


def json_matches(expected: Sequence[object], case: JudgeInput, extra_fields: bool) -> list[bool] | None:
    """Whether the reply's JSON is each expected value; None if it has none to compare."""
    given = [_given_json(each, case) for each in expected]
    if given and all(each is _NO_JSON for each in given):
        return None
    return [_same(*pair, extra_fields) for pair in zip(expected, given, strict=True)]
