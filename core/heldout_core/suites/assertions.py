"""The assertions of promptfoo and the evaluators of pydantic-evals that one row has, and the grading they add up to."""

import re
from collections.abc import Sequence

from attrs import define, evolve, field

from heldout_core.messages import AnswerKind
from heldout_core.suites.answers import expected_of
from heldout_core.suites.cells import is_text
from heldout_core.suites.task import ExpectedEvidence

BESIDE_THE_ANSWER = "beside the answer column"
_NAME = re.compile(r"[\w$:-]{1,40}", re.ASCII)


def showable_name(name: object) -> str:
    """Reports publish it, and anything wordier than a name could be a prompt or an answer."""
    return name if isinstance(name, str) and _NAME.fullmatch(name) else "an unnamed assertion"


def containing(text: str, ignores_case: bool = False) -> str:
    return f"(?i:{re.escape(text)})" if ignores_case else re.escape(text)


def equal_to(text: str) -> str:
    """A reply is trimmed, so the text is too."""
    return rf"\A{re.escape(text.strip())}\Z"


def all_of(patterns: Sequence[str]) -> str:
    return r"\A" + "".join(f"(?=(?s:.*){pattern})" for pattern in patterns)


def negated(pattern: str) -> str:
    return rf"\A(?!(?s:.*)(?:{pattern}))"


@define
class Assertions:
    """They are sorted by how heldout carries them out. Each stands beside its name, by which it can be refused."""

    equals: list[tuple[object, str]] = field(factory=list)
    patterns: dict[str, str] = field(factory=dict)
    rubrics: list[tuple[str, str]] = field(factory=list)
    unsupported: list[str] = field(factory=list)
    equals_the_answer: bool = False  # whether one of them compares the reply with the row's own answer

    def expected(self, own: ExpectedEvidence | None) -> ExpectedEvidence:
        """`own` is the row's answer. A task has one kind of answer, so assertions of another are unsupported."""
        if self.patterns and own is None and all(isinstance(value, str) for value, _ in self.equals):
            return self._as_patterns([str(value) for value, _ in self.equals])
        answers = [(expected_of(value, "expected_output", None), name) for value, name in self.equals]
        first = own or (answers[0][0] if answers else ExpectedEvidence(()))
        beside = BESIDE_THE_ANSWER if own else "beside another answer"
        others = [*self.patterns.values(), *(name for answer, name in answers if answer != first)]
        self.unsupported += [f"{name} {beside}" for name in others]
        is_exact = self.equals_the_answer or any(is_text(value) for value, _ in self.equals)
        if is_exact and len(first.includes) == 1 and first.kind is AnswerKind.TEXT:
            return evolve(first, kind=AnswerKind.WHOLE)
        return first

    def _as_patterns(self, equal_texts: Sequence[str]) -> ExpectedEvidence:
        patterns = dict.fromkeys([*self.patterns, *map(equal_to, equal_texts)])
        return ExpectedEvidence(tuple(patterns), kind=AnswerKind.PATTERN)
