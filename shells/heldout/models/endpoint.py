"""One request to an OpenAI-compatible endpoint, bounded in time and in size."""

import json
from collections.abc import Mapping, Sequence
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import TIMEOUT_MAX, Thread
from time import monotonic
from typing import NamedTuple

from heldout_core.limits import MIB
from heldout_core.messages import Message
from heldout_core.programs.model_faults import Fault, FaultKind

_LARGEST_BODY = 64 * MIB
_TOO_LARGE = Fault(FaultKind.PROMPT, f"the model's reply is over {_LARGEST_BODY // MIB} MiB; set max_tokens")


class Response(NamedTuple):
    """`body` is parsed JSON, or else text."""

    status: int
    headers: Mapping[str, str]
    body: object


def _parsed(content: bytes | bytearray) -> object:
    text = content.decode("utf-8-sig", errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


class Endpoint:
    def __init__(self, base_url: str | None, key: str, timeout: float) -> None:
        import openai  # noqa: PLC0415 - optional

        self._openai, self._timeout = openai, min(timeout, TIMEOUT_MAX)
        self._client = openai.OpenAI(
            api_key=key,
            base_url=base_url,
            timeout=self._timeout,
            max_retries=0,  # the SDK's own would go on being paid for after a run was cancelled
        )
        # The SDK loads this part on first use, which must not count towards a request's time.
        self._create = self._client.chat.completions.with_streaming_response.create
        self.base_url = str(self._client.base_url)
        self._timed_out = Fault(
            FaultKind.TIMED_OUT,
            f"the model's endpoint did not finish its reply within {timeout:g} seconds; raise the model's timeout",
        )

    def close(self) -> None:
        self._client.close()

    def post(
        self, model: str, messages: Sequence[Message], parameters: Mapping[str, object]
    ) -> Response | Fault:
        """The SDK's timeout starts afresh with each byte, so the request has a thread and we keep the time."""
        deadline = monotonic() + self._timeout
        outcomes: SimpleQueue[Response | Fault] = SimpleQueue()

        def send() -> None:
            outcomes.put(self._exchange(model, messages, parameters, deadline))

        Thread(target=copy_context().run, args=[send], name="heldout-model", daemon=True).start()
        try:
            return outcomes.get(timeout=self._timeout)
        except Empty:
            return self._timed_out

    def _exchange(
        self, model: str, messages: Sequence[Message], parameters: Mapping[str, object], deadline: float
    ) -> Response | Fault:
        """It raises nothing, since the SDK's errors quote the request and part of the key."""
        # A reply that is sent on to a model may hold half of a surrogate pair, which UTF-8 cannot carry.
        chat = [
            {"role": each.role, "content": each.content.encode(errors="replace").decode()}
            for each in messages
        ]
        try:
            with self._create(model=model, messages=chat, extra_body=parameters) as response:  # type: ignore[arg-type]
                content = bytearray()
                for chunk in response.iter_bytes():
                    content += chunk
                    # Leaving here closes the connection, which tells the server to stop.
                    if monotonic() > deadline:
                        return self._timed_out
                    if len(content) > _LARGEST_BODY:
                        return _TOO_LARGE
                return Response(response.status_code, response.headers, _parsed(content))
        except self._openai.APIStatusError as error:
            # The SDK has parsed the body, and taken its "error" out if it has one.
            return Response(error.status_code, error.response.headers, error.body)
        except (
            Exception
        ) as error:  # those of reading a body are the HTTP library's, which varies with the SDK
            if monotonic() >= deadline:
                return self._timed_out
            message = "the model's endpoint cannot be reached; check the base URL and the network"
            return Fault(FaultKind.BUSY, message, type(error.__cause__ or error).__name__)
