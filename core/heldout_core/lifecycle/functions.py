"""Between a user's function and the lifecycle: the argument that it asks for, and what it may return."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields as dataclass_fields
from dataclasses import is_dataclass
from decimal import Decimal
from enum import Enum, StrEnum
from functools import cache, partial
from inspect import signature
from inspect import unwrap as unwrap_function
from numbers import Integral, Real
from types import SimpleNamespace
from typing import TypeGuard, cast, get_args, get_origin, get_type_hints, is_typeddict

from attrs import asdict, evolve, has
from cattrs import Converter

from heldout_core.errors import ErrorCode, Problems, Refusal, returns_result
from heldout_core.messages import Completed, Failed, Message, Reading, Reply, RunRequest, Signal, chat_text
from heldout_core.suites.task import Task
from heldout_core.validation import values
from heldout_core.validation.converter import problems_in
from heldout_core.validation.json_text import json_or_none

# Makes a function's argument from a request.
MakeArgument = Callable[[RunRequest], object]


def _as_text(request: RunRequest) -> str:
    """A function keeps nothing between calls, so in a conversation it is given all of it so far."""
    return chat_text(request.messages) if request.is_chat else request.prompt


@cache
def _input_converter() -> Converter:
    """cattrs would turn null into "None" and 1.9 into 1, and the agent would be asked something else."""
    from cattrs.preconf.json import make_converter  # noqa: PLC0415 - heavy

    converter = make_converter()
    for kind, rule in (
        (str, values.string),
        (int, values.integer),
        (float, values.number),
        (bool, values.boolean),
    ):
        converter.register_structure_hook(kind, lambda value, _, rule=rule: rule(value))
    converter.register_structure_hook(StrEnum, values.choice)
    return converter


def _as_record(kind: type, request: RunRequest) -> object:
    data = json_or_none(request.prompt)
    if not isinstance(data, dict):
        raise Refusal(
            f"the function takes {kind.__name__}, but the task's input is not a JSON object; annotate it as str"
        )
    try:
        validate = getattr(kind, "model_validate_json", None)  # a pydantic model
        return validate(request.prompt) if validate else _input_converter().structure(data, kind)
    except Exception as error:
        problems = "; ".join(map(str, problems_in(error, "")))  # the error's own text quotes the input
    raise Refusal(f"the task's input does not fit {kind.__name__} ({problems})")


def argument_maker(function: Callable[..., object]) -> MakeArgument:
    """By the annotation of the function's parameter. One that has none, or any other, is given text."""
    try:
        kind = next(iter(signature(function).parameters.values())).annotation
        if isinstance(kind, str):  # evaluated alone, since other annotations may be for type checkers only
            written = function.func if isinstance(function, partial) else function
            written = written if hasattr(written, "__globals__") else type(written).__call__
            names = getattr(unwrap_function(written), "__globals__", {})
            kind = get_type_hints(SimpleNamespace(__annotations__={"": kind}), names)[""]
    except (ValueError, TypeError, StopIteration, NameError, AttributeError, SyntaxError):
        return _as_text
    origin, item = get_origin(kind) or kind, (*get_args(kind), dict)[0]
    if origin in (list, tuple, Sequence) and item is Message:
        return lambda request: list(request.messages) if origin is list else request.messages
    if origin in (list, Sequence) and ((get_origin(item) or item) in (dict, Mapping) or is_typeddict(item)):
        return lambda request: list(map(asdict, request.messages))
    if origin in (dict, Mapping):
        return partial(_as_record, dict)
    is_record = isinstance(kind, type) and (has(kind) or is_dataclass(kind) or issubclass(kind, dict))
    return partial(_as_record, kind) if is_record or hasattr(kind, "model_validate_json") else _as_text


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_function_suits(make_argument: MakeArgument, tasks: Sequence[Task], signal: Signal) -> None:
    """An input that does not fit is found before any run, since it is no fault of the agent."""
    if make_argument is _as_text:
        return
    problems = Problems()
    for task in tasks:
        for turn in (task.prompt, *task.later_turns):
            problems.check(f"task {task.id}", make_argument, RunRequest(turn, signal))
    problems.refuse_if_any()


def _as_data(value: object) -> object:
    """What `json` cannot write by itself."""
    if has(type(value)):
        return asdict(value, recurse=False)  # type: ignore[arg-type]
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclass_fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "isoformat"):
        return value.isoformat()
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Real | Decimal):
        return int(value) if isinstance(value, Integral) else float(value)
    raise TypeError


def _lenient(metrics: Mapping[str, float]) -> Mapping[str, float]:
    """True counts as 1 and a Decimal as its number. None and NaN mean that nothing was measured."""
    if not isinstance(metrics, Mapping) or not metrics:
        return metrics
    given: Mapping[str, object] = metrics
    plain = {
        name: int(each) if isinstance(each, bool) else float(each) if isinstance(each, Decimal) else each
        for name, each in given.items()
    }
    return {name: cast(float, each) for name, each in plain.items() if each is not None and each == each}


def _strings(value: object) -> TypeGuard[Sequence[str]]:
    listed = isinstance(value, Sequence) and not isinstance(value, bytes)
    return listed and all(isinstance(item, str) for item in cast(Sequence[object], value))


def as_reply(value: object) -> Completed | Failed:
    """What a function returned, as a runtime's output. Data other than text is a reply in JSON."""
    if isinstance(value, str):
        return Reply((value,))
    if isinstance(value, Failed):
        return Failed(value.error_code, _lenient(value.public_metrics))
    if isinstance(value, Completed):
        evidence = value.public_evidence
        # One item is the reply itself, wrapped only to report metrics beside it.
        reply = as_reply(evidence[0] if _strings(evidence) and len(evidence) == 1 else evidence)
        return evolve(reply, public_metrics=_lenient(value.public_metrics))
    if value is None:  # how model clients report a refusal or an empty completion
        return Reply(())
    if _strings(value):
        return Reply(value, reading=Reading.ITEMS)
    try:
        return Reply((json.dumps(value, default=_as_data, ensure_ascii=False),))
    except (TypeError, ValueError):
        raise Refusal(
            "the function must return a string, a list of strings, JSON data, Completed or Failed"
        ) from None
