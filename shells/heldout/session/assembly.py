"""Putting an environment, an agent and its graders together, as the callbacks of one candidate's runs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

from attrs import evolve

from heldout.agents.base import agent_of
from heldout.candidates import AnyCandidate
from heldout.environments.base import Demands, Environment
from heldout.environments.folders import Folders
from heldout.environments.no_folders import NoFolders, create_no_folder
from heldout.grading.base import Grader, grader_of
from heldout.programs.resources import SharedResources, each_at_once, preparing
from heldout.storage.attempts import Keeper, kept_changes
from heldout_core.call_traits import NonBlockingCall, StoppableCall
from heldout_core.errors import ErrorCode
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.calls import PlannedRun, RunCallbacks
from heldout_core.lifecycle.settings import Settings
from heldout_core.messages import JudgeInput, Signal
from heldout_core.reports.records import RunRecord
from heldout_core.suites.task import Task

Hook = Callable[[RunRecord], object]
_PATH = type(Path())


class Assembled(NamedTuple):
    callbacks: RunCallbacks
    # To be called before the first run, with the tasks that have runs to make and whether to prove them.
    prepare_tasks: Callable[[Sequence[Task], bool], None] = lambda tasks, proves: None


def _as_path(value: str | Path) -> Path:
    return value if type(value) is _PATH else Path(value)


def run_timeout(candidate: AnyCandidate, settings: Settings) -> float | None:
    return settings.timeout or agent_of(candidate.create_runtime).default_timeout


def common_callbacks(
    candidate: AnyCandidate, settings: Settings, keeper: Keeper, record: Hook
) -> RunCallbacks:
    """Those that are the same wherever a run is made. Nothing is prepared, and there is no workspace."""
    return RunCallbacks(
        candidate_id=candidate.id,
        limits=settings.limits,
        clock=monotonic if settings.clock is None else settings.clock,
        create_workspace=create_no_folder,
        create_runtime=candidate.create_runtime,
        as_path=_as_path,
        extract=settings.extract,
        record=NonBlockingCall(record),
        observe=settings.on_run,
        add_agent_time=keeper.add_agent_time if settings.clock is None else None,
    )


def _environment_for(demands: Demands, resources: SharedResources) -> tuple[Environment, Grader | None]:
    """The environment that the tasks call for, with the grader of what an agent does there."""
    agent, tasks, settings, judge_reads_files = demands
    if any(task.steps for task in tasks):
        from heldout.environments.harbor.environment import HarborContainers  # noqa: PLC0415 - heavy
        from heldout.grading.harbor import HarborVerifier  # noqa: PLC0415 - heavy

        containers = HarborContainers(demands, resources)
        return containers, HarborVerifier(containers)
    if any(task.has_files for task in tasks):
        from heldout.environments.task_folders import TaskFolders  # noqa: PLC0415 - heavy
        from heldout.grading.hidden_tests import HiddenTests  # noqa: PLC0415 - heavy

        folders = TaskFolders(demands, resources)
        return folders, HiddenTests(folders)
    may_bring_files = settings.reuse or settings.allow_changed  # the attempts of another agent may
    if agent.uses_files or judge_reads_files or may_bring_files or settings.workspace_factory is not None:
        return Folders(demands, resources), None
    return NoFolders(demands, resources), None


def assemble(
    candidate: AnyCandidate,
    tasks: Sequence[Task],
    settings: Settings,
    resources: SharedResources,
    record: Hook,
) -> Assembled:
    """For runs on this machine. Whatever is known not to work fails here, before any agent has been paid for."""
    agent, judge = agent_of(candidate.create_runtime), grader_of(settings.chosen_judge)
    if agent.needs_git:
        tasks = [evolve(task, git=True) for task in tasks]
    environment, check = _environment_for(Demands(agent, tasks, settings, judge.reads_files), resources)
    with preparing(f"the agent {candidate.id}", ErrorCode.RUNTIME_FACTORY_FAILED):
        create_runtime = agent.prepare(resources, tasks)
    with preparing("the judge", ErrorCode.JUDGE_FAILED):
        judge_reply = judge.prepare(resources, tasks)
    if settings.transcripts:
        judge_reply = partial(_keep_answer_and_judge, resources.keeper, judge_reply)

    def forget_and_record(run: RunRecord) -> object:
        environment.forget(run.run_id)
        return record(run)

    callbacks = evolve(
        common_callbacks(candidate, settings, resources.keeper, forget_and_record),
        create_workspace=environment.create_workspace,
        prepare_workspace=environment.fill_workspace,
        create_runtime=environment.runtimes(create_runtime),
        timeout=environment.run_timeout(run_timeout(candidate, settings)),
        keep=_keeping(environment) if settings.keeps_attempts else None,
        restore=StoppableCall(_restore, environment),
        judge=judge_reply,
        check=check.prepare(resources, tasks) if check else None,
    )
    return Assembled(callbacks, partial(_prepare_tasks, environment, check))


def _prepare_tasks(environment: Environment, check: Grader | None, due: Sequence[Task], proves: bool) -> None:
    def prepare(task: Task, signal: Signal) -> None:
        environment.set_up(task, signal)
        if check:
            check.try_task(task, proves, signal)

    tasks = (environment.tasks[task.id] for task in due)  # as the agent needs them
    if with_files := [task for task in tasks if task.has_files]:
        each_at_once(prepare, with_files, environment.resources)


def _keep_answer_and_judge(keeper: Keeper, judge: Callable[..., object], case: JudgeInput) -> object:
    keeper.keep(case.run_id, "reply.txt", case.reply.encode(errors="replace"))
    keeper.keep(case.run_id, "answer.txt", "\n".join(case.public_evidence).encode(errors="replace"))
    return judge(case)


def _keeping(environment: Environment) -> Callable[[PlannedRun, Attempt, Path], None]:
    keeper = environment.resources.keeper

    def keep_reply(planned: PlannedRun, attempt: Attempt, _: Path) -> None:
        keeper.keep_attempt(planned.run_id, attempt)

    def keep_with_files(planned: PlannedRun, attempt: Attempt, workspace: Path) -> None:
        snapshot = environment.snapshot(planned, workspace)
        if snapshot.diff is not None:
            keeper.keep(planned.run_id, "diff.txt", snapshot.diff.encode(errors="replace"))
        attempt = evolve(
            attempt,
            changes_bytes=len(snapshot.packed),
            kept_outputs=snapshot.kept_outputs,
            why_not_kept=snapshot.why_not_kept,
        )
        keeper.keep_attempt(planned.run_id, attempt, snapshot.packed)

    return (
        StoppableCall(keep_with_files)
        if environment.demands.agent.uses_files
        else NonBlockingCall(keep_reply)
    )


def _restore(environment: Environment, planned: PlannedRun, workspace: Path) -> None:
    environment.restore(planned, workspace, kept_changes(environment.resources.keeper, planned))
