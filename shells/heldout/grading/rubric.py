"""A model as the judge."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from itertools import count

from heldout.grading.base import Grader
from heldout.models.client import ModelClient, Spending
from heldout.models.part import ModelPart, explanation
from heldout.programs.resources import SharedResources
from heldout.retries import PassingFault, retrying
from heldout.storage.attempts import Keeper
from heldout_core.errors import Refusal
from heldout_core.judges.base import judgement_by_kind
from heldout_core.judges.rubric import GRADE_FORMAT, ModelGrade, grading_request, read_grade
from heldout_core.messages import (
    AnswerKind,
    GradingRefused,
    JudgeInput,
    Judgement,
    Message,
    Signal,
    Verdict,
)
from heldout_core.metrics import judge_usage
from heldout_core.programs.completions import Completion, Ending
from heldout_core.programs.model_faults import Fault, FaultKind
from heldout_core.programs.models import ModelSettings
from heldout_core.suites.task import Task

_TRIES_AT_A_VERDICT = 3


class RubricJudge(ModelPart, Grader):
    def __call__(self, case: JudgeInput) -> Judgement:
        """For a judge of the user's that calls this one."""
        with closing(ModelClient(self.settings, os.environ)) as client:
            return _ModelGrading(self.settings, client, None).judge(case)

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:
        self.variables()

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[[JudgeInput], Judgement]:
        return _ModelGrading(self.settings, self.open_client(resources), resources.keeper).judge


class _ModelGrading:
    def __init__(self, settings: ModelSettings, client: ModelClient, keeper: Keeper | None) -> None:
        self._shared_rubric, self._client, self._keeper = settings.system, client, keeper
        self._sends_schema = "response_format" not in settings.parameters

    def judge(self, case: JudgeInput) -> Judgement:
        has_rubric = bool(case.rubric or self._shared_rubric)
        # A model is paid only for what needs one.
        by_kind = judgement_by_kind(case) if case.answer_kind is not AnswerKind.JSON else None
        if by_kind and (by_kind.verdict is Verdict.FAIL or not has_rubric):
            return by_kind
        if not (has_rubric or case.required_evidence):
            return Judgement(Verdict.PASS)  # a task that only its check grades
        if not case.answer_text.strip():
            return Judgement(Verdict.FAIL, score=0)
        spending, tries = Spending(), count()
        grade = retrying(
            lambda: self._grade(case, spending, again=next(tries) > 0), case.signal, _TRIES_AT_A_VERDICT
        )
        return Judgement(grade.verdict, judge_usage(spending.metrics), score=grade.score)

    def _grade(self, case: JudgeInput, spending: Spending, again: bool) -> ModelGrade:
        messages = grading_request(case, self._shared_rubric, again=again)
        outcome = self._ask(messages, case.signal, spending)
        if isinstance(outcome, Fault):
            self._keep(case, "judge-stderr.txt", explanation(outcome))
            if outcome.kind is FaultKind.PROMPT or (
                outcome.kind not in (FaultKind.SETUP, FaultKind.BUSY)
                and self._client.concerns_only(messages, outcome, case.signal, spending)
            ):
                raise _grading_refused(outcome.message, spending)
            raise Refusal(outcome.message)
        self._keep(case, "judge-reason.txt", outcome.text)
        if outcome.ending is Ending.DECLINED:
            raise _grading_refused("the model declined to grade the reply", spending)
        try:
            return read_grade(outcome.text, case.answer_text, cut_off=outcome.ending is Ending.CUT_OFF)
        except Refusal as refusal:
            raise PassingFault(*refusal.problems) from None

    def _ask(self, messages: Sequence[Message], signal: Signal, spending: Spending) -> Completion | Fault:
        """Not every endpoint takes a schema. It is given up once a request has succeeded only without it."""
        if not self._sends_schema:
            return self._client.complete(messages, signal, spending)
        outcome = self._client.complete(messages, signal, spending, response_format=GRADE_FORMAT)
        if isinstance(outcome, Fault) and (
            outcome.kind is FaultKind.INVALID or outcome.parameter == "response_format"
        ):
            outcome = self._client.complete(messages, signal, spending)
            if isinstance(outcome, Completion):
                self._sends_schema = False
        return outcome

    def _keep(self, case: JudgeInput, name: str, text: str) -> None:
        if self._keeper:
            self._keeper.keep(case.run_id, name, text.encode(errors="replace"), explains_error=True)


def _grading_refused(why: str, spending: Spending) -> GradingRefused:
    refusal = GradingRefused(why)
    refusal.metrics = judge_usage(spending.metrics)
    return refusal
