"""The options of an evaluation, checked once, into one record, before anything is created."""

from collections.abc import Callable, Mapping
from typing import Annotated, cast

from attrs import astuple, fields_dict, frozen

from heldout_core.call_traits import is_async
from heldout_core.errors import ErrorCode, Problems, Refusal, returns_result, suggestion
from heldout_core.judges.text import default_judge
from heldout_core.limits import LARGE_LIMITS, STANDARD_LIMITS, Limits, check_limit
from heldout_core.messages import Signal
from heldout_core.programs.visibility import SandboxChoice, sandbox_choice
from heldout_core.reports.records import strings_by_name
from heldout_core.suites.task import image_name
from heldout_core.validation import values
from heldout_core.validation.converter import convert
from heldout_core.validation.patterns import extract_pattern
from heldout_core.validation.values import Positive


def _count(value: object) -> int:
    if isinstance(value, float) or values.integer(value) < 1:
        raise Refusal("must be a whole number, 1 or more; change it")
    return values.integer(value)


def _limits(value: object) -> Limits:
    if type(value) is not Limits:
        raise Refusal("must be a Limits record; use heldout.STANDARD_LIMITS or heldout.LARGE_LIMITS")
    if any(_count(own) > most for own, most in zip(astuple(value), astuple(LARGE_LIMITS), strict=True)):
        raise Refusal("goes past heldout.LARGE_LIMITS, which reports are built to hold; lower it")
    return value


def _function(value: object) -> Callable[..., object]:
    if not callable(value):
        raise Refusal("must be callable; pass a function")
    return value


def _folder(value: object) -> str:
    path = getattr(value, "__fspath__", lambda: value)()
    if not isinstance(path, str) or not path:
        raise values.expected("the path of a folder", value)
    return path


def _signal(value: object) -> Signal:
    if not (hasattr(value, "cancelled") and hasattr(value, "on_cancel")):
        raise Refusal("must be a heldout.CancelSignal; pass one")
    return cast(Signal, value)


_LANDLOCK = SandboxChoice("landlock")
_Count = Annotated[int, _count]
_Function = Annotated[Callable[..., object], _function]
_Folder = Annotated[str, _folder]


@frozen(kw_only=True, repr=False)
class Settings:
    """The keyword options of `run_evaluation`, `run_duel` and `run_race`, with their defaults."""

    repetitions: _Count = 1
    concurrency: _Count = 1
    timeout: Positive | None = None
    judge: _Function | None = None
    extract: Annotated[str, extract_pattern] | None = None
    workspace_factory: _Function | None = None
    clock: _Function | None = None
    signal: Annotated[Signal, _signal] | None = None
    cleanup_timeout_ms: Positive = 1000
    limits: Annotated[Limits, _limits] = STANDARD_LIMITS
    on_run: _Function | None = None
    out: _Folder | None = None
    resume: bool = False
    retry_errors: bool = False
    reuse: _Folder | None = None
    allow_changed: bool = False
    keep_going: bool = False
    in_rounds: bool = False
    max_cost: Positive | None = None
    store: Annotated[bool | str, lambda value: value if isinstance(value, bool) else _folder(value)] = True
    labels: Annotated[Mapping[str, str], strings_by_name] | None = None
    sandbox: Annotated[SandboxChoice, sandbox_choice] = _LANDLOCK
    image: Annotated[str, image_name] | None = None
    transcripts: _Folder | None = None
    cluster: Annotated[object, lambda client: client] = None  # checked where Dask is imported
    insecure_cluster: bool = False

    @property
    def keeps_attempts(self) -> bool:
        return bool(self.out and self.store)

    @property
    def chosen_judge(self) -> Callable[..., object]:
        return default_judge if self.judge is None else self.judge

    def async_options(self) -> list[str]:
        """The names of the options whose functions have to be awaited."""
        return [name for name in ("judge", "workspace_factory", "on_run") if is_async(getattr(self, name))]


@returns_result(ErrorCode.INVALID_OPTIONS)
def read_settings(options: Mapping[str, object]) -> Settings:
    for name in options.keys() - fields_dict(Settings).keys():
        raise Refusal(f"unknown option {name!r}; {suggestion(name, fields_dict(Settings))}")
    settings = convert(options, Settings)
    if is_async(settings.clock):
        raise Refusal("clock is async; pass a plain function")
    return settings


@returns_result(ErrorCode.INVALID_OPTIONS)
def within_limits(settings: Settings, tasks: int) -> Settings:
    """Check the settings against the limits, the number of tasks and each other."""
    limits, problems = settings.limits, Problems()
    problems.check("repetitions", check_limit, settings.repetitions, "a task", limits, "max_repetitions")
    if not problems:
        problems.check(
            "repetitions", check_limit, tasks * settings.repetitions, "runs in all", limits, "max_runs"
        )
    problems.check("concurrency", check_limit, settings.concurrency, "at once", limits, "max_concurrency")
    problems.check(
        "cleanup_timeout_ms", check_limit, settings.cleanup_timeout_ms, "ms", limits, "max_cleanup_timeout_ms"
    )
    for name in ("resume", "retry_errors", "reuse", "max_cost"):
        if getattr(settings, name) and settings.out is None:
            problems.add(name, "needs a results folder to keep the runs in; pass out=")
    problems.refuse_if_any()
    return settings
