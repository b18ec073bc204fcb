"""One run of a Harbor task: its steps in one container, each with its verifier.

Services of the agent's may still run while a verifier does, and so may a loop that writes a reward. So the reward is
read from a folder with a random name, which replaces /logs/verifier in the tests. For tests that put that path together
themselves, it is a link through a descriptor that only the verifier's processes have.
"""

import os
import tarfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from secrets import token_hex
from typing import TypeVar

from attrs import evolve

from heldout.clock import awake
from heldout.programs.machine import containers_of
from heldout.programs.resources import SharedResources
from heldout.sandbox.containers.archives import unpacked
from heldout.sandbox.containers.contained import limits_of
from heldout.sandbox.containers.engine import NotBegun, quoted
from heldout.sandbox.containers.lasting import OWN_FOLDER, LastingContainer
from heldout.sandbox.protocol import Execution, Launch
from heldout.sandbox.streams import Stream
from heldout_core.errors import Refusal
from heldout_core.lifecycle.steps import StepProgress
from heldout_core.messages import Completed, Failed, Judgement, Reply, RunError, Signal
from heldout_core.programs.checks import LARGEST_OUTPUT_BYTES
from heldout_core.programs.rewards import (
    Rewards,
    read_rewards,
    reward_judgement,
    task_variables,
)
from heldout_core.reports.results_folder import DEFAULT_TIMEOUT
from heldout_core.suites.harbor import ARTIFACTS
from heldout_core.suites.task import (
    Container,
    FileKind,
    Healthcheck,
    Task,
    TaskFile,
    TaskStep,
    Verifier,
    files_in,
)

VERIFIER_LOGS = "/logs/verifier"
_HAD_TESTS = f"{OWN_FOLDER}/had-tests"
_SHOW_REWARD = (
    "for name in reward.json reward.txt; do [ -f $name ] && echo $name && head -c 65536 $name && break; done"
)
_ENTRY_POINT_SECONDS = 2  # about what Harbor's own start leaves a service that has no healthcheck
Output = Completed | Failed
_Value = TypeVar("_Value")


def _command(line: str, timeout: float | None = None, env: Mapping[str, str] | None = None) -> Execution:
    return Execution(launch=Launch(["bash", "-c", line], env or {}, ""), timeout=timeout)


def _as_script(files: Sequence[TaskFile], path: str) -> list[TaskFile]:
    return [evolve(file, mode=0o755) if file.path == path else file for file in files]


class _NoVerdict(Refusal):
    def __init__(self, error_code: RunError, why: str) -> None:
        super().__init__(why)
        self.error_code = error_code


class HarborRun:
    def __init__(self, task: Task, container: Container, resources: SharedResources, name: str) -> None:
        """What is printed is kept under `name`."""
        self._task, self._own, self._resources, self._name = task, container, resources, name
        self._containers = containers_of(resources)
        self._started: list[LastingContainer] = []
        self._progress = StepProgress(task.steps)
        self._printed = b""

    @property
    def container(self) -> LastingContainer:
        return self._started[0]

    def _variables(self, entries: Sequence[str]) -> dict[str, str]:
        return task_variables(entries, self._resources.environment)

    def _start(self, own: Container, signal: Signal, *, is_agents: bool) -> LastingContainer:
        agent = self._containers.agents.get(own) if is_agents else None
        image, options = (
            (agent.image, agent.options)
            if agent
            else (self._containers.image(own), limits_of(own, own.network))
        )
        container = LastingContainer(
            self._containers.engine, image, options, own.workdir, self._variables(own.env)
        )
        self._started.append(container)
        container.start()
        logs = f"/logs /logs/agent {ARTIFACTS} {VERIFIER_LOGS}"
        container.as_root(
            f"mkdir -p {logs}", f"chmod 777 {logs}", f"{{ [ ! -d /tests ] || : >{_HAD_TESTS}; }}"
        )
        if image.has_entrypoint and not (image.healthcheck or own.healthcheck):
            signal.wait(_ENTRY_POINT_SECONDS)
        for healthcheck in (image.healthcheck, own.healthcheck if is_agents else None):
            self._await_health(container, healthcheck, None, signal)
        return container

    def begin(self, signal: Signal) -> None:
        self._start(self._own, signal, is_agents=True)
        self._prepare(self._task.steps[0], signal)

    def close(self) -> None:
        while self._started:
            self._started.pop().remove()

    def note(self, printed: bytes, explains_error: bool = False) -> None:
        self._printed += printed
        self._resources.keeper.keep(self._name, "check.txt", self._printed, explains_error=explains_error)

    def _await_health(
        self, container: LastingContainer, check: Healthcheck | None, user: str | None, signal: Signal
    ) -> None:
        began, failures = awake.now(), 0
        while check and not signal.cancelled:
            is_starting = awake.now() < began + check.start_period_sec
            ended, _ = container.run(_command(check.command, check.timeout_sec), signal, user=user)
            if ended.exit_status == 0:
                return
            if (failures := failures + (not is_starting)) >= max(check.retries, 1):
                self.note(ended.stdout + ended.stderr, explains_error=True)
                raise _NoVerdict(RunError.STEP_NOT_READY, "its healthcheck keeps failing; mend the task")
            signal.wait(check.start_interval_sec if is_starting else check.interval_sec)

    def _prepare(self, step: TaskStep, signal: Signal) -> None:
        container = self.container
        container.as_root(files=files_in("", step.files, f"{container.workdir.rstrip('/')}/"))
        if step.has_setup:
            setup = _command(f"bash {quoted(container.workdir + '/setup.sh')}", self._own.build_timeout)
            if (ended := container.run(setup, signal, user=step.user).ended).exit_status != 0:
                self.note(ended.stdout + ended.stderr, explains_error=True)
                raise _NoVerdict(RunError.STEP_NOT_READY, "the setup.sh of its step failed; mend the task")
        self._await_health(container, step.healthcheck, step.user, signal)

    def _solve(self, step: TaskStep, signal: Signal) -> Output:
        """By the reference solution, however that ends."""
        files = files_in(step.solution or "", self._task.solution_files, "/solution/")
        self.container.as_root(files=_as_script(files, "/solution/solve.sh"))
        variables = {"DEBIAN_FRONTEND": "noninteractive", **self._variables(step.solution_env)}
        ended = self.container.run_agent(_command("/solution/solve.sh", env=variables), signal)
        self.note(ended.stdout + ended.stderr)
        return Reply(())

    def known_attempt(self, solves: bool, signal: Signal) -> Output:
        """By the reference solution, or else by doing nothing."""
        return self.attempt(
            lambda step: self._solve(step, signal) if solves else Reply(()),
            lambda step: step.timeout or DEFAULT_TIMEOUT,
            signal,
        )

    def attempt(
        self, act: Callable[[TaskStep], Output], timeouts: Callable[[TaskStep], float | None], signal: Signal
    ) -> Output:
        try:
            while not self._progress.is_over:
                step, is_first = self._progress.step, not self._progress.earned
                if not is_first:  # the first was prepared with the container, which no agent had touched
                    self._guarded(partial(self._prepare, step, signal))
                self.container.user, self.container.timeout = step.user, timeouts(step)
                output = act(step) if is_first else self._guarded(partial(act, step))
                self._progress = self._progress.after_agent(output)
                if signal.cancelled or not self._progress.is_verified_at_once:
                    break
                self._verify_step(signal)
        except _NoVerdict as fault:
            self._explain(fault)
            self._progress = self._progress.after_fault(fault.error_code)
        return self._progress.answer(signal.cancelled)

    def grade(self, signal: Signal) -> Judgement | Failed:
        try:
            if not self._progress.is_over:
                self._verify_step(signal)
        except _NoVerdict as fault:
            self._explain(fault)
            return Failed(fault.error_code)
        return reward_judgement(self._task.steps, self._progress.earned)

    def _verify_step(self, signal: Signal) -> None:
        rewards = self._guarded(partial(self._verify, self._progress.step.verifier, signal))
        self._progress = self._progress.after_verifier(rewards)

    def _explain(self, fault: _NoVerdict) -> None:
        self.note(f"\nno verdict: {fault}\n".encode(errors="replace"), explains_error=True)

    def _guarded(self, act: Callable[[], _Value]) -> _Value:
        """An agent that wrecks its container must cost only its own run. A fault of the engine stops them all."""
        try:
            return act()
        except NotBegun as refusal:
            if not self.container.is_there():
                raise
            raise _NoVerdict(RunError.CONTAINER_BROKEN, str(refusal)) from None

    def _artifacts(self, verifier: Verifier, signal: Signal) -> list[TaskFile]:
        for hook in verifier.collectors:
            self.container.run(_command(hook.command, hook.timeout_sec), signal, user=hook.user)
        files, room = [], LARGEST_OUTPUT_BYTES
        for each in verifier.artifacts:
            path = os.path.normpath("/" + each.source.lstrip("/"))
            command = quoted("tar", "-cf", "-", "-C", "/", f".{path}")
            archive = self.container.script(
                f"{command} | head -c {room + 1}",
                stdout=Stream(most=room + 1),
                timeout=verifier.timeout,
                signal=signal,
            ).stdout
            if (room := room - len(archive)) < 0:
                raise _NoVerdict(RunError.NO_REWARD, "its artifacts are over 256 MiB")
            with suppress(tarfile.TarError):  # as in Harbor, the verifier finds out what is missing
                files += unpacked(archive, [path], each.exclude)
        return files

    def _verify(self, verifier: Verifier, signal: Signal) -> Rewards:
        # It is as long as the path that it replaces, so that it fits in a compiled test too.
        private = f"/run/{token_hex(5)}"[: len(VERIFIER_LOGS)]
        container, link = self.container, "/proc/self/fd/9"
        if verifier.container:
            files = self._artifacts(verifier, signal)
            container, link = self._start(verifier.container, signal, is_agents=False), private
            folders = {file.path for file in files if file.kind is FileKind.FOLDER}
            tops = sorted(path for path in folders if os.path.dirname(path) not in folders)
            container.as_root(*(f"rm -rf {quoted(path)}" for path in tops), files=files)
        tests = [
            evolve(file, content=file.content.replace(VERIFIER_LOGS.encode(), private.encode()))
            for folder in verifier.folders
            for file in files_in(folder, self._task.hidden_files, "/tests/")
        ]
        commands = [
            f"{{ [ -e {_HAD_TESTS} ] || rm -rf /tests; }}",
            f"mkdir -p {private} && chmod 777 {private}",
            f"{{ rm -rf {VERIFIER_LOGS}; mkdir -p /logs; ln -sn {link} {VERIFIER_LOGS} || :; }} 2>/dev/null",
        ]
        if not tests:  # the image has them
            commands.append("chmod +x /tests/test.sh")
        container.as_root(*commands, files=_as_script(tests, "/tests/test.sh"))
        show = f"cd {private} && {_SHOW_REWARD}"
        execution = _command("/tests/test.sh 2>&1", verifier.timeout, self._variables(verifier.env))
        ended, left = container.run(
            execution, signal, user=verifier.user, before=f"exec 9<{private}", afterwards=show
        )
        self.note(ended.stdout.replace(private.encode(), VERIFIER_LOGS.encode()))
        if verifier.container:
            self._started.pop().remove()
        else:  # the next step's agent must not find them
            container.as_root(
                f"rm -rf /tests {private} {VERIFIER_LOGS} {_HAD_TESTS}", f"mkdir -m 777 -p {VERIFIER_LOGS}"
            )
        if ended.exit_status is None:
            raise _NoVerdict(
                RunError.VERIFIER_TIMEOUT, f"its verifier did not end within {verifier.timeout:g} seconds"
            )
        name, _, text = left.decode(errors="replace").partition("\n")
        if (rewards := read_rewards(name, text)) is None:
            raise _NoVerdict(
                RunError.NO_REWARD, f"its verifier left no reward that can be read in {VERIFIER_LOGS}"
            )
        self.note(f"\nrewards: {dict(rewards)}\n".encode(errors="replace"))
        return rewards
