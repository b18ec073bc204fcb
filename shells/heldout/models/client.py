"""One model's chat completions, with retries, and what each call used and cost."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec

from heldout.models.endpoint import Endpoint, Response
from heldout.retries import PassingFault, retrying
from heldout_core.errors import invalid_options
from heldout_core.lifecycle.outputs import added_metrics
from heldout_core.messages import Message, Signal
from heldout_core.metrics import NO_METRICS
from heldout_core.programs.completions import Completion, Usage, read_usage, reported_cost, usage_metrics
from heldout_core.programs.model_faults import MOST_TRIES, Fault, FaultKind, read_outcome
from heldout_core.programs.models import ModelSettings, harmless_request, with_other_name


def endpoint_variables(settings: ModelSettings, environment: Mapping[str, str]) -> dict[str, str]:
    """The key and the address as the environment has them. A server of one's own often needs no key."""
    if find_spec("openai") is None or find_spec("genai_prices") is None:
        raise invalid_options(
            "a model needs heldout's models extra; install that, as in pip install '.[models]'"
        )
    found = {
        name: environment[name] for name in (settings.api_key_env, "OPENAI_BASE_URL") if environment.get(name)
    }
    name = settings.api_key_env if settings.api_key_env.isupper() else "the variable that api_key_env names"
    key = found.get(settings.api_key_env, "")
    if not (key.isascii() and key.isprintable() and key == key.strip()):
        # No request could carry it, which would look like an endpoint that cannot be reached.
        raise invalid_options(
            f"{name} holds a line break, a stray space or a character that no key has; set it again"
        )
    if not found and not settings.base_url:
        raise invalid_options(
            f"{name} is not set; export it, or OPENAI_BASE_URL for a server that needs no key"
        )
    return found


def listed_cost(usage: Usage, model: str, base_url: str) -> float | None:
    """A price holds only at its provider's own address. Any other server may run a model of the same name."""
    import genai_prices  # noqa: PLC0415 - optional

    with suppress(LookupError, ValueError):
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        return float(genai_prices.calc_price(tokens, model, provider_api_url=base_url).total_price)
    return None


class Spending:
    """What the requests of one run or grading have used. Those that failed may be billed too."""

    def __init__(self) -> None:
        self.metrics = NO_METRICS

    def add(self, metrics: Mapping[str, float]) -> None:
        self.metrics = added_metrics(self.metrics, metrics)


class _TryAgain(PassingFault):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault, self.wait = fault, fault.wait


class ModelClient:
    def __init__(self, settings: ModelSettings, environment: Mapping[str, str]) -> None:
        variables = endpoint_variables(settings, environment)
        self._settings = settings
        self._parameters = settings.parameters  # under the names that this model turns out to take
        self._endpoint = Endpoint(
            settings.base_url or variables.get("OPENAI_BASE_URL"),
            variables.get(settings.api_key_env, "unused"),
            settings.timeout,
        )

    def close(self) -> None:
        self._endpoint.close()

    def complete(
        self, messages: Sequence[Message], signal: Signal, spending: Spending, **defaults: object
    ) -> Completion | Fault:
        """A fault has had all its tries. `defaults` are parameters that the settings may replace."""
        parameters = self._parameters
        outcome = self._with_retries(messages, {**defaults, **parameters}, signal, spending, MOST_TRIES)
        if isinstance(outcome, Fault) and (renamed := with_other_name(parameters, outcome.parameter)):
            self._parameters = renamed
            return self._with_retries(messages, {**defaults, **renamed}, signal, spending, MOST_TRIES)
        return outcome

    def concerns_only(
        self, messages: Sequence[Message], fault: Fault, signal: Signal, spending: Spending
    ) -> bool:
        """Whether a fault that gives no cause concerns only these messages: a harmless request is answered."""
        if signal.cancelled:
            return False
        tries = MOST_TRIES if fault.tries == 1 else 1  # an endpoint that keeps failing has had its time
        outcome = self._with_retries(harmless_request(messages), self._parameters, signal, spending, tries)
        return isinstance(outcome, Completion)

    def _with_retries(
        self,
        messages: Sequence[Message],
        parameters: Mapping[str, object],
        signal: Signal,
        spending: Spending,
        most_tries: int,
    ) -> Completion | Fault:
        met: Counter[FaultKind] = Counter()

        def attempt() -> Completion | Fault:
            outcome = self._ask(messages, parameters, spending)
            if isinstance(outcome, Fault):
                met[outcome.kind] += 1
                if met[outcome.kind] < outcome.tries:
                    raise _TryAgain(outcome)
            return outcome

        try:
            return retrying(attempt, signal, most_tries)
        except _TryAgain as last:
            return last.fault

    def _ask(
        self, messages: Sequence[Message], parameters: Mapping[str, object], spending: Spending
    ) -> Completion | Fault:
        response = self._endpoint.post(self._settings.model, messages, parameters)
        if isinstance(response, Fault):
            return response
        usage = read_usage(response.body)
        spending.add(usage_metrics(usage, self._cost(usage, response)))
        return read_outcome(response.status, response.body, response.headers, parameters)

    def _cost(self, usage: Usage | None, response: Response) -> float | None:
        if usage and self._settings.prices:
            return self._settings.prices.cost_of(usage)
        reported = reported_cost(response.body, response.headers)
        if reported is None and usage:
            return listed_cost(usage, self._settings.model, self._endpoint.base_url)
        return reported
