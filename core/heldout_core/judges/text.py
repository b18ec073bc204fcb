"""The judges that compare text, options and data: exact, normalized, substring, regex, choice and json."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import final
from unicodedata import normalize

from attrs import frozen

from heldout_core.call_traits import NonBlocking
from heldout_core.errors import Refusal
from heldout_core.judges.base import BuiltinJudge, choice_judgement
from heldout_core.judges.choice import chosen_letters
from heldout_core.judges.json_data import expected_json, json_matches
from heldout_core.lazy_patterns import on_first_use
from heldout_core.limits import EVIDENCE_ITEM_LENGTH
from heldout_core.messages import AnswerKind, JudgeInput, Judgement, Verdict
from heldout_core.metrics import NO_ANSWER
from heldout_core.replies import Marked, first_sentence, last_line, marked_answers, unwrapped
from heldout_core.replies.doubts import is_name_denied
from heldout_core.replies.languages import MAYBE, OR, any_of
from heldout_core.replies.text import without_full_stop, without_full_width
from heldout_core.validation.patterns import checked_pattern, matches_of

# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no space between words, nor Korean before particles.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W_{_UNSPACED}]"
_INSIDE_A_WORD_OR_NUMBER = on_first_use(
    rf"(?<={_LETTER})(?={_LETTER})"
    r"|(?<=\d)(?=[-.,/:]\d)|(?<=\d[-.,/:])(?=\d)"  # 4 in 4.5, 4,000, 3/4 or 3-4
    r"|(?<=\d)(?<!\d{4})(?= \d{3}(?!\d))|(?<=\d )(?<!\d{4} )(?=\d{3}(?!\d))"  # 4 or 500 in 4 500
    rf"|(?<=[-\u2212.])(?<!{_LETTER}.)(?<!\.\.)(?=\d)"  # 4 in -4 or .4
)
_TYPOGRAPHIC = str.maketrans("\u2018\u2019\u02bc\u201c\u201d\u2010\u2011", "'''" + '""--')
# An answer is hedged when "or" joins it to another, or to a short list that it stands in.
_OR_AFTER = on_first_use(
    rf"[*\"')]{{0,2}}(?:, [^\s,.]++(?: [^\s,.]+)??){{0,8}},? ?{any_of(OR)}(?!-) ?([^.,;:!?。]+)"
)
_OR_BEFORE = on_first_use(rf"(?<!-){any_of(OR)} ?(?:{any_of(MAYBE)} ?)?[*\"'(]{{0,2}}\Z")
_CLAUSE_END = re.compile(r"[.,;:!?(。]")
_NEARBY = 80
_LONGEST_JOINT = 24
_MOST_DOUBTED_PLACES = 64
# Where words have no space between them, two characters are about one.
_WORD = on_first_use(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")
_LONGEST_NAME = 4  # words


def _spaced(text: str) -> str:
    if not text.isascii():
        text = normalize("NFC", without_full_width(text)).translate(_TYPOGRAPHIC)
    return " ".join(text.split())


def _normalized(text: str) -> str:
    return _spaced(text.casefold())


def _stated_forms(prose: str, marks: Sequence[Marked], expected: Sequence[str]) -> Iterator[str]:
    """The ways to write out a reply's one final answer, such as with and without its full stop."""
    body = prose.strip().removesuffix("```").rstrip()
    for count in {each.count("\n") + 1 for each in expected} - {1}:  # an answer of several lines
        yield "\n".join(line.rstrip() for line in body.rsplit("\n", count)[-count:]).strip()
    if not marks or "\n" not in body[marks[0].start :]:
        yield from (last_line(prose), unwrapped(last_line(body)))
    if marks:
        said = marks[0].text
        forms = (said,) if marks[0].boxed else (said, without_full_stop(said), first_sentence(said))
        yield from (each for form in forms for each in (form, unwrapped(form.rstrip("*"))))


def _nothing_is_left(case: JudgeInput) -> bool:
    """Whether a reply is blank, all reasoning, or has no match of `extract`. A runtime may list no evidence."""
    if case.prose is None:
        return not case.answers and bool(case.reply)
    return not case.prose.strip()


def _is_prose(line: str, expected: Sequence[str]) -> bool:
    """Whether a line is a sentence, or longer than a name, and has over twice the words of any expected answer."""
    words = len(_WORD().findall(line[:EVIDENCE_ITEM_LENGTH]))
    if words <= 2 * max(len(_WORD().findall(each)) for each in expected):
        return False
    return words > _LONGEST_NAME or line.endswith((".", "!", "?", "。"))


def _equal(expected: Sequence[str], case: JudgeInput, plain: Callable[[str], str]) -> list[bool] | None:
    prose = case.prose
    if prose is None:
        given = set(map(plain, case.answers))
        return None if _nothing_is_left(case) else [each in given for each in expected]
    given = set(map(plain, {case.reply, case.reply.strip(), prose.strip()}))
    if given.issuperset(expected):
        return [True for _ in expected]
    marks = marked_answers(prose)
    given.update(map(plain, set(_stated_forms(prose, marks, case.required_evidence))))
    met = [each in given for each in expected]
    if any(met) or marks:
        return met
    return None if _nothing_is_left(case) or _is_prose(last_line(prose), expected) else met


def _alternative(text: str, start: int, end: int) -> str:
    """What "or" joins to this part of a text."""
    if after := _OR_AFTER().match(text, end, end + _NEARBY):
        return after[1]
    if joint := _OR_BEFORE().search(text, max(start - _LONGEST_JOINT, 0), start):
        before = text[max(start - _NEARBY, 0) : joint.start()].rstrip(" ,")
        return _CLAUSE_END.split(before)[-1]
    return ""


def _holds(text: str, part: str, accepted: Collection[str] | None) -> bool:
    """With `accepted`, a place does not count if it is denied, or "or" joins it to anything but one of those."""
    doubted = 0
    start, is_inside = -1, _INSIDE_A_WORD_OR_NUMBER().match
    while (start := text.find(part, start + 1)) >= 0:
        end = start + len(part)
        if is_inside(text, start) or is_inside(text, end):
            continue
        if accepted is None:
            return True
        other = _alternative(text, start, end)
        is_hedged = other and not any(each in other for each in accepted)
        if not (is_hedged or is_name_denied(text, start, end)):
            return True
        doubted += 1
        if doubted == _MOST_DOUBTED_PLACES:
            break
    return False


@final
class _ExactJudge(BuiltinJudge[str], NonBlocking):
    """Pass when every required item equals some item of the evidence, or the final answer of a reply."""

    __slots__ = ()
    item_for_item = True

    def __repr__(self) -> str:
        return "default_judge"  # stored results know this judge by the digest of its repr

    def _read(self, expected: str) -> str:
        return expected

    def _met(self, expected: Sequence[str], case: JudgeInput) -> Iterable[bool] | None:
        return _equal(expected, case, str)


default_judge: Callable[[JudgeInput], Judgement] = _ExactJudge()


@final
@frozen
class NormalizedJudge(BuiltinJudge[str], NonBlocking):
    """`default_judge`, apart from letter case, spacing, and curly against straight quotation marks."""

    item_for_item = True

    def _read(self, expected: str) -> str:
        return _normalized(expected)

    def _met(self, expected: Sequence[str], case: JudgeInput) -> Iterable[bool] | None:
        return _equal(expected, case, _normalized)


@final
@frozen
class SubstringJudge(BuiltinJudge[str], NonBlocking):
    """Pass when every required item is in the answer as whole words or numbers, in any case and spacing."""

    def _read(self, expected: str) -> str:
        if not expected.strip():
            raise Refusal("is blank, so any reply would hold it; write the answer")
        return _spaced(expected)

    def _met(self, expected: Sequence[str], case: JudgeInput) -> Iterable[bool] | None:
        if _nothing_is_left(case):
            return None
        items, prose, one_answer = list(case.answers), case.prose, case.any_one or len(expected) == 1
        if prose is not None and one_answer and (marks := marked_answers(prose)):
            items = [marks[0].text if marks[0].boxed else prose[marks[0].start :]]
        elif prose is not None and any("\n" in each for each in case.required_evidence):
            items = [prose]
        searched = cache(lambda plain: list(map(plain, items)))
        met = []
        for each in expected:
            plain = _spaced if len(each) == 1 else _normalized  # the choice "A" is not the word "a"
            accepted = list(map(plain, expected)) if one_answer else None
            met.append(any(_holds(text, plain(each), accepted) for text in searched(plain)))
        return met


def _mentions(reply: Sequence[str], expected: Sequence[str]) -> bool:
    """Whether the end of a reply holds one of the answers as whole words."""
    said = _normalized(" ".join(reply)[-2000:])
    return any(_holds(said, answer, None) for answer in filter(None, map(_normalized, expected)))


def many_hold_their_answer(failed: Sequence[tuple[Sequence[str], Sequence[str]]], looked_at: int) -> bool:
    """`failed` has the reply and the expected answers of those runs looked at whose attempts were kept."""
    return 2 * sum(_mentions(reply, expected) for reply, expected in failed) >= looked_at


# Not `NonBlocking`: a pattern can backtrack for seconds.
@final
@frozen
class RegexJudge(BuiltinJudge[re.Pattern[str]]):
    """Pass when every required item, read as a regular expression, is found in the answer."""

    def _read(self, expected: str) -> re.Pattern[str]:
        return checked_pattern(expected)

    def _met(self, expected: Sequence[re.Pattern[str]], case: JudgeInput) -> Iterable[bool] | None:
        if _nothing_is_left(case):
            return None
        items = case.answers if case.prose is None else {*case.answers, case.final_answer} - {""}
        return (any(matches_of(pattern, item, 1) for item in items) for pattern in expected)


@final
@frozen
class ChoiceJudge(BuiltinJudge[str], NonBlocking):
    """Pass when the reply picks the right options, for prompts that list them in their own text."""

    def _read(self, expected: str) -> str:
        letters = chosen_letters(expected, ())
        if not letters:
            raise Refusal(
                "is not a letter; write it like B, or name the column of options with --choices-field"
            )
        return "".join(letters)

    def _met(self, expected: Sequence[str], case: JudgeInput) -> Iterable[bool] | None:
        judged = choice_judgement(case, "".join(expected))
        return None if NO_ANSWER in judged.public_metrics else [judged.verdict is Verdict.PASS]


@final
@frozen(kw_only=True)
class JsonJudge(BuiltinJudge[object], NonBlocking):
    """Pass when the reply's JSON equals the expected as data. With `extra_fields`, its objects may hold more."""

    extra_fields: bool = False

    def __call__(self, case: JudgeInput) -> Judgement:
        return self._judge_text(case) if case.answer_kind is AnswerKind.JSON else super().__call__(case)

    def _read(self, expected: str) -> object:
        return expected_json(expected)

    def _met(self, expected: Sequence[object], case: JudgeInput) -> Iterable[bool] | None:
        return json_matches(expected, case, self.extra_fields)
