"""Why a model's endpoint gave no usable reply, and so what is worth doing next.

The status alone does not tell. A wrong key is 401 at OpenAI and 400 at Gemini, an empty account is 400, 402, 403 or
429, a 403 may concern one prompt or the key, and a gateway reports errors inside a 200. So the error's words are
read first, and the status decides only where they say nothing that we know.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from enum import Enum, auto

from attrs import field, frozen

from heldout_core.limits import NESTING_DEPTH
from heldout_core.programs.completions import Completion, Ending, read_completion, value_at


class FaultKind(Enum):
    BUSY = auto()  # it cannot be reached, or asks us to slow down
    BROKEN = auto()  # it failed while it answered
    TIMED_OUT = auto()
    PROMPT = auto()  # it refuses this prompt, and would take others
    SETUP = auto()  # no request can succeed until the user mends the key, the account or the settings
    # These two do not say whether the prompt or the setup is at fault.
    INVALID = auto()
    FORBIDDEN = auto()


MOST_TRIES = 6
# A request that timed out has taken long, and may be billed all the same.
_TRIES = {FaultKind.BUSY: MOST_TRIES, FaultKind.BROKEN: MOST_TRIES, FaultKind.TIMED_OUT: 2}


@frozen
class Fault:
    """`message` is ours and may be shown. `detail` is the endpoint's, and may quote the prompt or the key."""

    kind: FaultKind
    message: str
    detail: str = field(default="", repr=False)
    wait: float | None = None  # how many seconds the endpoint asked to be left alone
    parameter: str | None = None  # one of the request's that the model does not take

    @property
    def tries(self) -> int:
        """How often a request is made while it meets a fault of this kind."""
        return _TRIES.get(self.kind, 1)


def _any_of(*phrases: str) -> re.Pattern[str]:
    """A space also stands for the underscore or hyphen of an error's code."""
    return re.compile("|".join(phrases).replace(" ", "[ _-]?"), re.IGNORECASE)


_CHECK_KEY = "check the key"
_CHECK_ACCESS = "check that the key may use this model"
_CHECK_MODEL = "check the model's name and the base URL"
_ADD_CREDIT = "the account's credit or quota is used up; add to it or wait for it, and resume"
_SETUP_STATUSES = {401: _CHECK_KEY, 402: _ADD_CREDIT, 404: _CHECK_MODEL, 405: _CHECK_MODEL, 410: _CHECK_MODEL}
# Any other code of an error inside a 200 may be that of one of a gateway's providers, and the next may do better.
_INNER_STATUSES = {"401": 401, "402": 402, "429": 429}
_SETUP_WORDS = {
    # "You exceeded your current quota" is not here, since Gemini says that of its limit for a minute.
    _ADD_CREDIT: _any_of(
        "insufficient (?:quota|balance|credit|funds)",
        "credit balance",
        "(?:out of|no|any|all available) credits",
        "budget (?:has been )?exceeded",
        "exceeded budget",
        "(?:key|spend|spending|billing hard) limit",
        "billing not active",
        "exceeded current quota error",
        "specified (?:workspace )?api usage limits",
    ),
    _CHECK_KEY: _any_of(
        "(?:invalid|incorrect|expired|valid) (?:x )?api key",
        "api key (?:is |has |was )?(?:not valid|invalid|expired|disabled|revoked|blocked|reported)",
        "authentication error",
        "account (?:is |has been )?(?:deactivated|suspended)",
    ),
    _CHECK_MODEL: _any_of(
        "model not (?:found|exist)", r"(?:invalid|unknown|not a valid) model\b(?! (?:output|response))"
    ),
}
_PROMPT_WORDS = {
    "its filter blocked the request": _any_of(
        "moderat(?:ion|ed)",
        "flagged",
        "content (?:management )?(?:filter|policy)",
        "usage (?:policy|guidelines)",
        "safety check",
        "prohibited content",
        "invalid prompt",
        "content exists risk",
    ),
    "the request is too long for the model": _any_of(
        "context (?:length|window|size|limit)",
        "(?:prompt|input) is too long",
        "maximum (?:prompt|model) length",
    ),
}
_NO_ACCESS = _any_of(
    "(?:not have|no) access to (?:the )?model", "not allowed to access", "unsupported country"
)
_NOT_TAKEN = _any_of(
    "unsupported",
    "(?:not|n't) (?:support|permitted|allowed)",
    "unrecognized",
    "unknown (?:name|field|parameter)",
    "unavailable now",
    "deprecated",
    "instead",
)
_DAILY_LIMIT = _any_of("per day")
# OpenRouter's 402 while the requests under way have reserved all of the credit.
_CREDIT_IS_RESERVED = "in_flight_budget"
_ASKED_WAIT = re.compile(r"retry in (\d+(?:\.\d+)?)s")  # Gemini sends no Retry-After
_SECONDS = re.compile(r"\d+(?:\.\d+)?")
# These quote the request, whose words say nothing about the fault.
_ECHOES = ("input", "flagged_input", "failed_generation")
_LONGEST_ERROR = 20_000


def _strings(data: object, depth: int = 0) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, list) and depth < NESTING_DEPTH:
        for item in data:
            yield from _strings(item, depth + 1)
    elif isinstance(data, Mapping) and depth < NESTING_DEPTH:
        for key, item in data.items():
            if key not in _ECHOES:
                yield from _strings(item, depth + 1)


def _first_match(patterns: Mapping[str, re.Pattern[str]], words: str) -> str | None:
    return next((meaning for meaning, pattern in patterns.items() if pattern.search(words)), None)


def _rejected_parameter(words: str, parameters: Collection[str]) -> str | None:
    """The first that the error names. A name that is also an everyday word, like `user`, must be set off."""
    if not _NOT_TAKEN.search(words):
        return None
    places = {}
    for name in parameters:
        pattern = (
            rf"\b{re.escape(name)}\b"
            if "_" in name
            else rf"""(?m)(?:^|['"`]){re.escape(name)}(?:$|['"`\\])"""
        )
        if found := re.search(pattern, words):
            places[name] = found.start()
    return min(places, key=places.__getitem__, default=None)


def _asked_wait(headers: Mapping[str, str], words: str) -> float | None:
    if _SECONDS.fullmatch(header := headers.get("retry-after", "")):
        return float(header)
    asked = _ASKED_WAIT.search(words)
    return float(asked[1]) if asked else None


def _fault_of(status: int, error: object, headers: Mapping[str, str], parameters: Collection[str]) -> Fault:
    words = "\n".join(_strings(error))[:_LONGEST_ERROR]
    is_inner = status < 300
    answered = "reported an error inside its reply" if is_inner else f"answered with status {status}"
    if is_inner:
        status = _INNER_STATUSES.get(str(value_at(error, "code")), status)

    def fault(kind: FaultKind, remedy: str, parameter: str | None = None) -> Fault:
        message = f"the model's endpoint {answered}; {remedy}"
        return Fault(kind, message, words, _asked_wait(headers, words), parameter)

    if status == 402 and _CREDIT_IS_RESERVED in words:
        return fault(FaultKind.BUSY, "lower --concurrency, or add credit")
    if remedy := _first_match(_SETUP_WORDS, words) or _SETUP_STATUSES.get(status):
        return fault(FaultKind.SETUP, remedy)
    if status == 429 and _DAILY_LIMIT.search(words):
        return fault(FaultKind.SETUP, _ADD_CREDIT)
    if status in (408, 409, 425, 429):
        return fault(FaultKind.BUSY, "try again later")
    if status <= 500 and (cause := _first_match(_PROMPT_WORDS, words)):
        return fault(FaultKind.PROMPT, cause)
    if name := _rejected_parameter(words, parameters):
        return fault(
            FaultKind.SETUP, f"the model does not take the parameter {name} as given; remove it", name
        )
    if is_inner or status >= 500:
        return fault(FaultKind.BROKEN, "try again later")
    if status == 403:
        return fault(FaultKind.SETUP if _NO_ACCESS.search(words) else FaultKind.FORBIDDEN, _CHECK_ACCESS)
    return fault(FaultKind.INVALID, "check the request's parameters")


def read_outcome(
    status: int, reply: object, headers: Mapping[str, str], parameters: Collection[str] = ()
) -> Completion | Fault:
    """What the model said, or else the fault that is the provider's.

    `reply` is the parsed body, or its text if that is not JSON. The names of `headers` are in lower case.
    `parameters` names those that the request had beside its model and messages.
    """
    if status >= 300:
        return _fault_of(status, reply, headers, parameters)
    if error := value_at(reply, "error") or value_at(reply, "choices", 0, "error"):
        return _fault_of(status, error, headers, parameters)
    if isinstance(reply, Mapping) and not reply.get("choices"):
        # Some providers report an empty account or a wrong key in fields of their own.
        fault = _fault_of(status, reply, headers, ())
        if fault.kind is FaultKind.SETUP:
            return fault
    completion = read_completion(reply)
    if completion is None:
        message = "the model's endpoint sent something other than a chat completion; check the base URL"
        return Fault(FaultKind.BROKEN, message, wait=_asked_wait(headers, ""))
    reason = f"finish_reason: {value_at(reply, 'choices', 0, 'finish_reason')}"
    if completion.ending is Ending.BROKEN:
        message = "the model's endpoint did not finish its reply; try again later"
        return Fault(FaultKind.BROKEN, message, reason, _asked_wait(headers, ""))
    if completion.ending is Ending.FILTERED:
        return Fault(FaultKind.PROMPT, "the filter of the model's endpoint withheld the reply", reason)
    return completion
