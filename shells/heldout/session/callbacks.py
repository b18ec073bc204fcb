"""Turning a candidate and the settings into the callbacks that its runs are made with, on this machine."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from time import monotonic

from attrs import evolve

from heldout.candidates import AnyCandidate, FunctionRuntimes
from heldout.programs.base import Component, Program, SharedResources, preparing
from heldout.storage.attempts import Keeper
from heldout.workspaces.scratch import Folder
from heldout_core.call_traits import NonBlockingCall, StoppableCall
from heldout_core.errors import ErrorCode, invalid_options
from heldout_core.judges.base import BuiltinJudge
from heldout_core.lifecycle.calls import RunCallbacks
from heldout_core.lifecycle.settings import Settings
from heldout_core.messages import JudgeInput
from heldout_core.reports.records import RunRecord
from heldout_core.suites.task import Task

Hook = Callable[[RunRecord], object]
_PATH = type(Path())
_NO_FOLDER = Folder(Path(os.devnull), NonBlockingCall(lambda: None))  # nothing can be written below this


def _as_path(value: str | Path) -> Path:
    return value if type(value) is _PATH else Path(value)


def run_timeout(candidate: AnyCandidate, settings: Settings) -> float | None:
    factory = candidate.create_runtime
    return settings.timeout or (
        factory.default_timeout if isinstance(factory, Component | FunctionRuntimes) else None
    )


def _keeping_answers(judge: Callable[..., object], keeper: Keeper) -> Callable[[JudgeInput], object]:
    def keep_and_judge(case: JudgeInput) -> object:
        keeper.keep(case.run_id, "reply.txt", case.reply.encode(errors="replace"))
        keeper.keep(case.run_id, "answer.txt", "\n".join(case.public_evidence).encode(errors="replace"))
        return judge(case)

    return keep_and_judge


def plain_callbacks(
    candidate: AnyCandidate,
    settings: Settings,
    resources: SharedResources,
    record: Hook,
    has_folders: bool = True,
) -> RunCallbacks:
    """The callbacks as they were given, with no program prepared."""
    create_workspace = settings.workspace_factory
    if create_workspace is None and not has_folders:
        create_workspace = NonBlockingCall(lambda _: _NO_FOLDER)
    elif create_workspace is None:
        with preparing("the temporary folder", ErrorCode.WORKSPACE_FAILED):
            create_workspace = NonBlockingCall(resources.scratch.folder)
    return RunCallbacks(
        candidate_id=candidate.id,
        limits=settings.limits,
        clock=monotonic if settings.clock is None else settings.clock,
        create_workspace=create_workspace,
        create_runtime=candidate.create_runtime,
        judge=settings.chosen_judge,
        as_path=_as_path,
        timeout=run_timeout(candidate, settings),
        extract=settings.extract,
        record=NonBlockingCall(record),
        observe=settings.on_run,
        add_agent_time=resources.keeper.add_agent_time if settings.clock is None else None,
    )


def reads_files(judge: object) -> bool:
    """A judge of the user's is given each task's metadata, and the workspace."""
    return isinstance(judge, Program) or not isinstance(judge, Component | BuiltinJudge)


def _with_task_files(
    callbacks: RunCallbacks,
    tasks: Sequence[Task],
    resources: SharedResources,
    is_ours: bool,
    judge_reads_files: bool,
) -> RunCallbacks:
    from heldout.programs.task_runs import TaskRuns  # noqa: PLC0415 - heavy

    runs = TaskRuns(tasks, resources, is_ours=is_ours, judge_reads_files=judge_reads_files)
    resources.preparations.append(runs.prepare)

    def record(run: RunRecord) -> object:
        runs.forget(run.run_id)
        return callbacks.record(run)

    return evolve(
        callbacks,
        prepare_workspace=StoppableCall(runs.prepare_workspace),
        check=StoppableCall(runs.check),
        record=NonBlockingCall(record),
    )


def _prepare_machine(
    factory: object, tasks: Sequence[Task], settings: Settings, resources: SharedResources
) -> None:
    """Choose where the runs' folders go, and make the images that they need."""
    resources.concurrency, resources.image = settings.concurrency, settings.image
    resources.has_users_workspaces = settings.workspace_factory is not None
    is_program = isinstance(factory, Program)
    can_do_steps = isinstance(factory, Component) and factory.can_do_steps and not settings.workspace_factory
    if not can_do_steps and any(task.steps for task in tasks):
        raise invalid_options(
            "a Harbor task is done inside its container, so it takes a program and no workspace_factory; "
            "give the agent's command"
        )
    if not (running := [task for task in tasks if is_program or task.has_files]):
        return
    from heldout.programs.machine import containers_of, keep_out_of_tmp  # noqa: PLC0415 - heavy

    if any(task.check and not resources.container_of(task) for task in running):
        keep_out_of_tmp(resources)
    if contained := list(filter(resources.container_of, running)):
        with preparing(f"task {contained[0].id}", ErrorCode.WORKSPACE_FAILED):
            containers_of(resources).build(contained)


def local_callbacks(
    candidate: AnyCandidate,
    tasks: Sequence[Task],
    settings: Settings,
    resources: SharedResources,
    record: Hook,
) -> RunCallbacks:
    """Whatever is known not to work fails here, before any agent has been paid for."""
    factory: object = candidate.create_runtime
    # A function or a model is not told where its workspace is, and a built-in judge never looks.
    is_ours = isinstance(factory, Component | FunctionRuntimes)
    uses_files = isinstance(factory, Program) or not is_ours
    if isinstance(factory, Component) and factory.needs_git:
        tasks = [evolve(task, git=True) for task in tasks]
    has_files = any(task.has_files for task in tasks)
    _prepare_machine(factory, tasks, settings, resources)
    # The attempts of another agent may come with files.
    is_seen = bool(settings.reuse or settings.allow_changed) or not isinstance(
        settings.chosen_judge, BuiltinJudge
    )
    has_folders = uses_files or has_files or is_seen
    callbacks = plain_callbacks(candidate, settings, resources, record, has_folders)
    if isinstance(factory, Component):
        with preparing(f"the agent {candidate.id}", ErrorCode.RUNTIME_FACTORY_FAILED):
            callbacks = evolve(callbacks, create_runtime=factory.prepare(resources, tasks))
    elif isinstance(factory, FunctionRuntimes):
        callbacks = evolve(callbacks, create_runtime=evolve(factory, keeper=resources.keeper))
    if isinstance(judge := callbacks.judge, Component):
        with preparing("the judge", ErrorCode.JUDGE_FAILED):
            callbacks = evolve(callbacks, judge=judge.prepare(resources, tasks))
    if settings.transcripts:
        callbacks = evolve(callbacks, judge=_keeping_answers(callbacks.judge, resources.keeper))
    if any(task.steps for task in tasks):
        from heldout.programs.harbor.callbacks import HarborRuns  # noqa: PLC0415 - heavy

        runs = HarborRuns(callbacks, tasks, resources, settings.timeout)
        resources.preparations.append(runs.prove)
        return runs.callbacks(keeps=bool(settings.out and settings.store))
    if has_files:
        callbacks = _with_task_files(callbacks, tasks, resources, is_ours, reads_files(settings.chosen_judge))
    if not (settings.out and settings.store):
        return callbacks
    keeper = resources.keeper
    if has_folders:
        from heldout.session.keeping import keeping_files  # noqa: PLC0415 - heavy

        callbacks = keeping_files(callbacks, tasks, settings, resources, uses_files)
    keep_reply = NonBlockingCall(lambda planned, attempt, _: keeper.keep_attempt(planned.run_id, attempt))
    return callbacks if uses_files else evolve(callbacks, keep=keep_reply)


def with_suite_defaults(settings: Settings, tasks: object) -> Settings:
    """What a `suite.toml` says about grading holds wherever the caller's options say nothing."""
    found = (
        {task.suite_defaults for task in tasks if type(task) is Task}
        if isinstance(tasks, Sequence)
        else set()
    )
    if (
        len({each and (each.judge, each.judge_command, each.extract) for each in found}) > 1
        and settings.judge is None
    ):
        raise invalid_options(
            "the tasks come from suites that are graded differently; pass judge=, or run them apart"
        )
    if len(found) != 1 and settings.judge is not None:
        return settings
    if (defaults := next(iter(found), None)) is None:
        return settings
    from heldout import judges  # noqa: PLC0415 - heavy

    judge = settings.judge
    if judge is None and defaults.judge:
        judge = judges.named(defaults.judge, defaults.folder)
    elif judge is None and defaults.judge_command:
        judge = judges.command_in(defaults.folder, defaults.judge_command)
    return evolve(settings, judge=judge, extract=settings.extract or defaults.extract)
