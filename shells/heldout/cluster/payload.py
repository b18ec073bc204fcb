"""What travels to a worker and back, packed so that no file system need be shared."""

import os
import site
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from operator import methodcaller
from pathlib import Path
from types import ModuleType
from typing import cast

import cloudpickle
from attrs import frozen
from distributed.core import clean_exception, error_message

from heldout.candidates import AnyCandidate
from heldout.fingerprints.accesses import Access
from heldout.parts import Part
from heldout.programs.resources import InForce, SharedResources
from heldout.sandbox.hidden import HiddenPaths, within
from heldout.session.session import Conduct
from heldout.storage.attempts import Keeper
from heldout.storage.masking import Masker
from heldout_core.errors import ErrorCode, EvaluationError, invalid_options
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.settings import Settings
from heldout_core.limits import MIB
from heldout_core.reports.records import RunRecord
from heldout_core.suites.task import TaskFile

_LARGEST_FILES_BYTES = 64 * MIB


@frozen(kw_only=True, repr=False)
class Payload:
    """All that a worker needs besides the task."""

    conduct: Conduct
    candidate: AnyCandidate
    settings: Settings
    agent_files: tuple[TaskFile, ...]
    judge_files: tuple[TaskFile, ...]
    hidden: HiddenPaths
    variables: Mapping[str, str]


def files_of(part: Part, resources: SharedResources) -> tuple[TaskFile, ...]:
    paths = list(part.portable_files(resources))
    if sum(map(os.path.getsize, paths)) > _LARGEST_FILES_BYTES:
        raise invalid_options(
            f"the files beside the program come to over {_LARGEST_FILES_BYTES // MIB} MiB, too much to send "
            "to workers; move its script to a folder of its own, or install it on them"
        )
    return tuple(TaskFile(path[1:], Path(path).read_bytes(), os.stat(path).st_mode & 0o777) for path in paths)


def _own_modules() -> Sequence[ModuleType]:
    """The user's modules that are not installed, and so cannot be imported on a worker."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("heldout", "heldout_core")
        and getattr(module, "__name__", None) == name
        and isinstance(file := vars(module).get("__file__"), str)
        and "-packages/" not in file
        and not any(within(file, folder) for folder in installed)
    ]


def pack(payload: Payload) -> bytes:
    already = cloudpickle.list_registry_pickle_by_value()
    modules = [module for module in _own_modules() if module.__name__ not in already]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(payload))
    except Exception as error:
        raise invalid_options(
            "the candidate, judge, workspace factory or clock cannot be sent to workers; "
            "create clients, locks and connections inside the function instead of beside it"
        ) from error
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


@frozen(repr=False)
class _SentException:
    """A user's exception may not pickle, so Dask's own fallback is used."""

    exception: bytes
    traceback: bytes | None

    @classmethod
    def of(cls, error: BaseException) -> "_SentException":
        message = error_message(error)
        return cls(cast(bytes, message["exception"].data), getattr(message["traceback"], "data", None))

    def received(self) -> BaseException:
        _, error, traceback = clean_exception(self.exception, self.traceback)
        return cast(BaseException, error).with_traceback(traceback)


@frozen(repr=False)
class SentError:
    code: ErrorCode
    message: str
    causes: tuple["SentError | _SentException", ...]
    gathered: bool

    @classmethod
    def of(cls, error: EvaluationError) -> "SentError":
        causes = [
            cls.of(each) if isinstance(each, EvaluationError) else _SentException.of(each)
            for each in error.causes
        ]
        return cls(error.code, error.message, tuple(causes), error.gathered)

    def received(self) -> EvaluationError:
        return EvaluationError(
            self.code, self.message, [cause.received() for cause in self.causes], self.gathered
        )


class WorkerResult:
    """What a worker sends back. It is also the run's keeper, until the client can store all that.

    The worker's own credentials are masked here, since the client does not know them.
    """

    def __init__(self, keeps_all: bool, earlier_changes: bytes) -> None:
        self.run: RunRecord | None = None
        self.error: SentError | None = None
        self.in_force = InForce()
        # What the agent's and the judge's Python code read and wrote, in order.
        self.accesses: tuple[dict[tuple[Access, str], None], ...] = ({}, {})
        self._keeps_all, self._earlier_changes = keeps_all, earlier_changes
        self._calls: list[Callable[[Keeper], object]] = []

    def keep(self, run_id: str, name: str, output: bytes, *, explains_error: bool = False) -> None:
        if self._keeps_all or explains_error:
            output = Masker().printed(output)
            self._calls.append(methodcaller("keep", run_id, name, output, explains_error=explains_error))

    def keep_attempt(self, run_id: str, attempt: Attempt, changes: bytes = b"") -> None:
        self._calls.append(methodcaller("keep_attempt", run_id, *Masker().attempt(attempt, changes)))

    def add_agent_time(self, run_id: str, seconds: float) -> None:
        self._calls.append(methodcaller("add_agent_time", run_id, seconds))

    def changes(self, run_id: str) -> bytes:
        changes, self._earlier_changes = self._earlier_changes, b""  # so that they do not travel back
        return changes

    def hand_over(self, keeper: Keeper) -> None:
        for call in self._calls:
            call(keeper)
