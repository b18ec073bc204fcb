"""A model as the agent."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

from heldout.agents.base import Agent
from heldout.models.client import ModelClient, Spending
from heldout.models.part import ModelPart, explanation
from heldout.programs.resources import SharedResources
from heldout.storage.attempts import Keeper
from heldout_core.call_traits import NonBlockingCall
from heldout_core.errors import Refusal, invalid_options
from heldout_core.messages import (
    Completed,
    Failed,
    Reply,
    RunError,
    RunRequest,
    RuntimeContext,
)
from heldout_core.metrics import CUT_OFF
from heldout_core.programs.completions import Completion, Ending
from heldout_core.programs.model_faults import FaultKind
from heldout_core.programs.models import ModelSettings
from heldout_core.suites.task import Task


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
        self._keep("stderr.txt", explanation(outcome).encode(errors="replace"), explains_error=True)
        return Failed(RunError.MODEL_FAILED, spending.metrics)


class ModelAgent(ModelPart, Agent):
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
        return NonBlockingCall(_ModelRuntime, self.settings, self.open_client(resources), resources.keeper)
