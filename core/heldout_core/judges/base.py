"""What the built-in judges share, and what can be known about a judge and a suite before any run."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import ClassVar, Generic, TypeVar

from heldout_core.errors import ErrorCode, Problems, Refusal, returns_result
from heldout_core.judges.choice import chosen_letters
from heldout_core.judges.json_data import expected_json, json_matches
from heldout_core.messages import AnswerKind, JudgeInput, Judgement, Verdict
from heldout_core.metrics import ANSWER_FOUND, NO_ANSWER, FrozenDict
from heldout_core.suites.task import Task
from heldout_core.validation.patterns import checked_pattern, matches_of
from heldout_core.validation.values import unix_newlines

_Expected = TypeVar("_Expected")


@cache
def _judgement(matched: int, required: int) -> Judgement:
    verdict = Verdict.PASS if matched == required else Verdict.FAIL
    if not required:  # a task that only its check grades
        return Judgement(verdict)
    return Judgement(verdict, FrozenDict(matchedEvidence=matched, requiredEvidence=required))


def judgement_of(met: Iterable[bool], any_one: bool) -> Judgement:
    """Alternatives are one requirement between them."""
    if any_one:
        return _judgement(int(any(met)), 1)
    results = list(met)
    return _judgement(sum(results), len(results))


def with_metric(judgement: Judgement, name: str, value: int) -> Judgement:
    return Judgement(judgement.verdict, {**judgement.public_metrics, name: value})


def without_answer(case: JudgeInput) -> Judgement:
    """The failure of a reply in which no answer could be read."""
    return with_metric(judgement_of((False for _ in case.required_evidence), case.any_one), NO_ANSWER, 1)


def _judgement_if_read(met: Iterable[bool] | None, case: JudgeInput) -> Judgement:
    return without_answer(case) if met is None else judgement_of(met, case.any_one)


def choice_judgement(case: JudgeInput, right: Collection[str]) -> Judgement:
    chosen = chosen_letters(case.answer_text, case.choices)
    if case.prose is None and len(case.answers) > 1:  # the agent listed its choices as items
        chosen = frozenset().union(*(chosen_letters(item, case.choices) for item in case.answers))
    if not chosen:
        return with_metric(with_metric(_judgement(0, 1), NO_ANSWER, 1), ANSWER_FOUND, 0)
    passed = len(chosen) == 1 and chosen <= set(right) if case.any_one else chosen == set(right)
    return with_metric(_judgement(int(passed), 1), ANSWER_FOUND, 1)


def judgement_by_kind(case: JudgeInput) -> Judgement | None:
    """Options, JSON and assertions say themselves how they are graded. None is for a task that expects text."""
    required = case.required_evidence
    if case.choices and required:
        return choice_judgement(case, required)
    if case.answer_kind is AnswerKind.TEXT:
        return None
    if case.answer_kind is AnswerKind.JSON:
        return _judgement_if_read(
            json_matches(list(map(expected_json, required)), case, extra_fields=False), case
        )
    text = case.answer_text.strip()
    if required and not text:
        return without_answer(case)
    if case.answer_kind is AnswerKind.WHOLE:
        return judgement_of((each == unix_newlines(text) for each in required), case.any_one)
    return judgement_of((bool(matches_of(checked_pattern(each), text, 1)) for each in required), case.any_one)


class BuiltinJudge(ABC, Generic[_Expected]):
    """Passes when every expected answer is met, or any one if the task says so.

    An expected answer that cannot be read is the suite's fault, so it never becomes a verdict.
    """

    __slots__ = ()
    # Whether each required item takes an item of evidence of its own.
    item_for_item: ClassVar[bool] = False

    @abstractmethod
    def _read(self, expected: str) -> _Expected:
        """Raises `Refusal`, with words that follow "the expected answer"."""

    @abstractmethod
    def _met(self, expected: Sequence[_Expected], case: JudgeInput) -> Iterable[bool] | None:
        """Whether each expected answer is met; None if no answer can be read in the reply."""

    def read_expected(self, required: Sequence[str]) -> list[_Expected]:
        read: list[_Expected] = []
        try:
            for expected in required:
                read.append(self._read(expected))
        except Refusal as refusal:
            which = f"expected answer {len(read) + 1}" if len(required) > 1 else "the expected answer"
            raise Refusal(f"{which} {refusal}") from None
        return read

    def __call__(self, case: JudgeInput) -> Judgement:
        return judgement_by_kind(case) or self._judge_text(case)

    def _judge_text(self, case: JudgeInput) -> Judgement:
        expected = self.read_expected(case.required_evidence)
        return _judgement_if_read(self._met(expected, case) if expected else (), case)


def check_has_answer(task: Task) -> None:
    if not (task.expected_public_evidence.includes or task.check):
        raise Refusal("has a rubric and no answer, so a model must grade it; use --judge rubric:MODEL")


@returns_result(ErrorCode.INVALID_FIXTURE)
def check_judge_suits(judge: object, tasks: Sequence[Task]) -> None:
    if not isinstance(judge, BuiltinJudge):
        return
    problems = Problems()
    for task in tasks:
        expected = task.expected_public_evidence
        problems.check(f"task {task.id}", check_has_answer, task)
        if expected.kind is AnswerKind.TEXT and not task.choices:
            problems.check(f"task {task.id}", judge.read_expected, expected.includes)
    problems.refuse_if_any()
