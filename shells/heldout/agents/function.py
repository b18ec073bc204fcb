"""A Python function as the agent."""

from collections.abc import Callable, Sequence
from functools import partial

from attrs import evolve, frozen

from heldout.agents.base import Agent
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.parts import FingerprintContext, fingerprint_of_code
from heldout.programs.resources import SharedResources
from heldout.protocols import Runtime
from heldout.signals import CancelSignal
from heldout.storage.attempts import Keeper
from heldout_core.call_traits import NonBlocking, NonBlockingCall, is_async
from heldout_core.errors import invalid_options, unwrap
from heldout_core.lifecycle.functions import MakeArgument, argument_maker, as_reply, check_function_suits
from heldout_core.messages import Completed, Failed, RunError, RunRequest, RuntimeContext
from heldout_core.suites.task import Task


@frozen
class _FunctionRuntime:
    """Holds no state, but is still made for each run, as every runtime is."""

    made_by: "FunctionAgent"
    run_id: str

    dispose = staticmethod(NonBlockingCall(lambda: None))

    def _crashed(self, error: BaseException, request: RunRequest) -> Failed:
        """An exception is the run's error, as a program's crash is, unless it is how the run was stopped."""
        if isinstance(error, KeyboardInterrupt | GeneratorExit) or request.signal.cancelled:
            raise error
        if keeper := self.made_by.keeper:
            from traceback import format_exception  # noqa: PLC0415 - heavy

            text = "".join(
                format_exception(type(error), error, getattr(error.__traceback__, "tb_next", None))
            )
            keeper.keep(self.run_id, "traceback.txt", text.encode(errors="replace"), explains_error=True)
        return Failed(RunError.AGENT_EXCEPTION)

    async def _awaited(self, request: RunRequest, call: Callable[[], object]) -> Completed | Failed:
        try:
            answer = await call()  # type: ignore[misc]
        except BaseException as error:
            return self._crashed(error, request)
        # A coroutine that was cancelled and returned all the same has not finished its answer.
        return Failed(RunError.TASK_FAILED) if request.signal.cancelled else as_reply(answer)


class _PlainFunctionRuntime(_FunctionRuntime):
    __slots__ = ()

    def run(self, request: RunRequest) -> object:
        argument = self.made_by.make_argument(request)
        try:
            answer = self.made_by.function(argument)
        except BaseException as error:
            return self._crashed(error, request)
        # A plain function may hand over a coroutine, as `lambda prompt: ask(prompt)` does.
        return self._awaited(request, lambda: answer) if hasattr(answer, "__await__") else as_reply(answer)


class _AsyncFunctionRuntime(_FunctionRuntime):
    __slots__ = ()

    async def run(self, request: RunRequest) -> Completed | Failed:
        return await self._awaited(
            request, partial(self.made_by.function, self.made_by.make_argument(request))
        )


@frozen
class FunctionAgent(Agent, NonBlocking):
    function: Callable[..., object]
    make_argument: MakeArgument
    kind: type[_FunctionRuntime]
    default_timeout: float | None = None
    keeper: Keeper | None = None

    def __call__(self, context: RuntimeContext) -> Runtime:
        return self.kind(self, context.run_id)  # type: ignore[return-value]

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:
        unwrap(check_function_suits(self.make_argument, tasks, CancelSignal()))

    def fingerprint(self, context: FingerprintContext) -> Fingerprint:
        return fingerprint_of_code(self.owner, self.function, context)

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> "FunctionAgent":
        return evolve(self, keeper=resources.keeper)


def agent_from_function(function: Callable[..., object]) -> FunctionAgent:
    if not callable(function):
        raise invalid_options("from_function needs a function of the prompt; pass one after the id")
    kind = _AsyncFunctionRuntime if is_async(function) else _PlainFunctionRuntime
    return FunctionAgent(function, argument_maker(function), kind)
