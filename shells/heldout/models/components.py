"""A model as the candidate, and a model as the judge."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import count
from typing import NoReturn, Self

from attrs import frozen

from heldout.models.client import ModelClient, Spending, endpoint_variables
from heldout.programs.base import Component, PassingFault, SharedResources, retrying
from heldout.storage.attempts import Keeper
from heldout_core.call_traits import NonBlockingCall
from heldout_core.errors import Refusal, invalid_options, unwrap
from heldout_core.judges.base import judgement_by_kind
from heldout_core.judges.rubric import GRADE_FORMAT, ModelGrade, grading_request, read_grade
from heldout_core.messages import (
    AnswerKind,
    Completed,
    Failed,
    GradingRefused,
    JudgeInput,
    Judgement,
    Message,
    Reply,
    RunError,
    RunRequest,
    RuntimeContext,
    Signal,
    Verdict,
)
from heldout_core.metrics import CUT_OFF, judge_usage
from heldout_core.programs.completions import Completion, Ending
from heldout_core.programs.model_faults import Fault, FaultKind
from heldout_core.programs.models import ModelSettings
from heldout_core.suites.task import Task
from heldout_core.validation.converter import read_options

_TRIES_AT_A_VERDICT = 3


@frozen(repr=False)
class _ModelComponent(Component):
    settings: ModelSettings

    @classmethod
    def of(cls, options: Mapping[str, object], file: object = None) -> Self:
        return cls(unwrap(read_options(options, ModelSettings), file))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.settings.fingerprint()})"

    def parts(self, owner: str) -> dict[str, str]:
        return {f"{owner}'s model and its settings": self.settings.fingerprint()}

    def variables(self) -> dict[str, str]:
        return endpoint_variables(self.settings, os.environ)

    def _client(self, resources: SharedResources) -> ModelClient:
        return resources.stack.enter_context(closing(ModelClient(self.settings, resources.environment)))


class _ModelRuntime:
    dispose = staticmethod(NonBlockingCall(lambda: None))

    def __init__(
        self, settings: ModelSettings, client: ModelClient, keeper: Keeper, context: RuntimeContext
    ) -> None:
        self._settings, self._client, self._keep = settings, client, partial(keeper.keep, context.run_id)

    def run(self, request: RunRequest) -> Completed | Failed:
        messages, spending = self._settings.with_system(request.messages), Spending()
        outcome = self._client.complete(messages, request.signal, spending)
        if isinstance(outcome, Completion):
            metrics = {**spending.metrics, CUT_OFF: int(outcome.ending is Ending.CUT_OFF)}
            return Reply((outcome.text,), metrics, extract=self._settings.extract)
        if outcome.kind is FaultKind.SETUP or (
            outcome.kind is FaultKind.FORBIDDEN
            and not self._client.concerns_only(messages, outcome, request.signal, spending)
        ):
            raise Refusal(outcome.message)
        self._keep("stderr.txt", _explanation(outcome).encode(errors="replace"), explains_error=True)
        return Failed(RunError.MODEL_FAILED, spending.metrics)


class ModelAgent(_ModelComponent):
    def __call__(self, context: object, /) -> NoReturn:
        raise Refusal(
            "a model cannot be called from inside another factory; pass its candidate to heldout directly"
        )

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:
        self.variables()
        for task in tasks:
            if task.starter_files or task.check:
                raise invalid_options(
                    f"task {task.id} has files to work on, which a model alone cannot do; use an agent such as pi"
                )

    def prepare(
        self, resources: SharedResources, tasks: Sequence[Task]
    ) -> Callable[[RuntimeContext], object]:
        return NonBlockingCall(_ModelRuntime, self.settings, self._client(resources), resources.keeper)


class RubricJudge(_ModelComponent):
    def __call__(self, case: JudgeInput) -> Judgement:
        """For a judge of the user's that calls this one."""
        with closing(ModelClient(self.settings, os.environ)) as client:
            return _Grader(self.settings, client, None).judge(case)

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:
        self.variables()

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[[JudgeInput], Judgement]:
        return _Grader(self.settings, self._client(resources), resources.keeper).judge


class _Grader:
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
            self._keep(case, "judge-stderr.txt", _explanation(outcome))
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


def _explanation(fault: Fault) -> str:
    """What an endpoint says of a wrong key may quote a part of it, which masking would miss."""
    return fault.message if fault.kind is FaultKind.SETUP else f"{fault.message}\n{fault.detail}"
