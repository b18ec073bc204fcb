"""Running a task's hidden tests on some outputs, in a folder of their own that no agent has touched."""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from secrets import token_hex
from typing import NamedTuple

from heldout.environments.task_folders import TaskFolders
from heldout.programs.launcher import Presence, RunFolders, among
from heldout.programs.resources import SharedResources
from heldout.sandbox.grants import can_share
from heldout.sandbox.streams import CannotStart, ProgramExit
from heldout.workspaces.outputs import Outputs, apply_differences, find_differences
from heldout.workspaces.scratch import remove_tree
from heldout.workspaces.task_files import matching_files, remove_file, write_files, written_files
from heldout_core.errors import Refusal
from heldout_core.limits import MIB
from heldout_core.messages import Signal
from heldout_core.programs.checks import (
    CheckRun,
    OutputRules,
    counted_tests,
    failed_tests,
    patterns_of,
    why_check_failed,
)
from heldout_core.programs.diagnosis import Needs, blames_the_disk, denied_needs, likely_needs
from heldout_core.programs.tested import case_result, junit_results, unreported_names
from heldout_core.suites.rules import output_cases
from heldout_core.suites.task import Check, Proof, Task

_LARGEST_REPORTS = 64 * MIB
_LEAST_FREE_BYTES = 64 * MIB
_MOST_NOTES = 20
_NO_TMP = (
    "it uses /tmp, which cannot be shared with it while the suite, the results or TMPDIR lie there; "
    "move those, or turn namespaces on as heldout doctor says"
)


class Checked(NamedTuple):
    run: CheckRun | None  # None when the outputs were too large
    held_back: Sequence[str] = ()
    is_idle: bool = False  # the outputs were those that it started with


def _brought(task: Task, check: Check) -> Presence:
    """An output counts only when it is named exactly: a wildcard would excuse any misspelt script."""
    return among((*task.starter_files, *task.hidden_files), *check.outputs)


class Checks:
    def __init__(self, resources: SharedResources, environment: TaskFolders) -> None:
        self._resources, self._setups, self._environment = resources, environment.setups, environment
        self._needs: dict[str, Needs] = {}  # by task

    def needs(self, task: Task, check: Check) -> Needs:
        if self._resources.container_of(task):
            return Needs.NOTHING
        if task.id not in self._needs:
            likely = likely_needs(task, check) if self._environment.shares_the_machine else Needs.NOTHING
            if not self._resources.sandbox.is_landlock:  # what is not confined can read the suite anyway
                likely &= Needs.LOOPBACK | Needs.TMP
            self._needs[task.id] = likely | (Needs.LOOPBACK if check.network else Needs.NOTHING)
        return self._needs[task.id]

    def require_startable(self, task: Task, check: Check, folders: RunFolders | None = None) -> None:
        """A check may be provided by a setup or by its own build, and can then be looked for only in their result."""
        command, brought = check.build or check.command, _brought(task, check)
        launcher = self._setups.launcher(task, check, command[0])
        if folders:
            root = folders.place.folders.workspace
            launcher.require_startable(
                command, lambda path: brought(path) or os.path.lexists(f"{root}/{path}"), folders
            )
        elif not task.setup:
            launcher.require_startable(command, brought)

    @contextmanager
    def folders_for(self, task: Task, signal: Signal) -> Iterator[RunFolders]:
        root = self._resources.scratch.folder()
        try:
            start = self._setups.fill(task, str(root.path), signal, keeps_path=False, users="checks")
            with closing(RunFolders(self._resources, str(root.path), start)) as folders:
                yield folders
        finally:
            root.cleanup()

    def run(self, task: Task, check: Check, outputs: Outputs, signal: Signal) -> Checked:
        """A check that the sandbox got in the way of is run again, with what it was denied."""
        could_have = Needs.NOTHING
        if (
            not self._resources.container_of(task)
            and self._environment.shares_the_machine
            and self._resources.sandbox.is_landlock
        ):
            could_have = Needs.LOOPBACK | Needs.TMP | Needs.TERMINALS
        needs = self.needs(task, check)
        while True:
            checked = self._run_once(task, check, outputs, needs, signal)
            if checked.run is None or not why_check_failed(check, checked.run) or signal.cancelled:
                return checked
            denied = denied_needs(checked.run) & could_have
            if Needs.TMP in denied and not can_share("/tmp", self._resources.hidden):
                raise Refusal(_NO_TMP)
            if denied in needs:
                return checked
            needs |= denied

    def keep(self, run_id: str, check: Check, checked: Checked, explains_error: bool = False) -> None:
        if (run := checked.run) is None:
            return
        why, keeper = why_check_failed(check, run), self._resources.keeper
        notes = [
            f"not copied, since only a wildcard matched it: {path}"
            for path in checked.held_back[:_MOST_NOTES]
        ]
        notes.append(f"the check failed: {why}" if why else "the check passed")
        output = run.stdout + run.stderr + os.fsencode("\n".join(["", *notes, ""]))
        keeper.keep(run_id, "check.txt", output, explains_error=explains_error)
        keeper.keep(run_id, "failed-tests.txt", "\n".join(failed_tests(run)).encode(errors="replace"))

    def _run_once(self, task: Task, check: Check, outputs: Outputs, needs: Needs, signal: Signal) -> Checked:
        with ExitStack() as stack:
            folders = stack.enter_context(self.folders_for(task, signal))
            root = folders.place.folders.workspace
            differences = find_differences(outputs, root, OutputRules.of(task, check))
            if differences.is_too_large:
                return Checked(None)
            apply_differences(differences, outputs, root)
            for path, _ in list(matching_files(root, patterns_of(check.reports))):
                remove_file(root, path)  # only this run's reports count
            cases = f"{check.cases}/" if check.cases else "\0"
            write_files(root, [file for file in task.hidden_files if not f"{file.path}/".startswith(cases)])
            if needs:
                stack.enter_context(self._environment.machine_lock.alone(signal))
            if Needs.TMP in needs:
                stack.enter_context(_leaving_tmp_as_it_was(task, check, outputs))
            run = self._run_command(
                task,
                check,
                folders,
                needs if needs and self._environment.shares_the_machine else Needs.NOTHING,
                signal,
            )
            if why_check_failed(check, run):
                _require_room(folders, blames_the_disk(run))
        return Checked(run, differences.held_back, differences.is_empty)

    def _run_command(
        self, task: Task, check: Check, folders: RunFolders, shared: Needs, signal: Signal
    ) -> CheckRun:
        name, marker = token_hex(16), token_hex(16)
        os.mkdir(f"{folders.tmp}/{name}")

        def run(command: Sequence[str], stdin: bytes = b"") -> ProgramExit:
            launcher = self._setups.launcher(task, check, command[0], shared)
            reports = f"{launcher.seen(folders).tmp}/{name}"
            told = {"junit": f"{reports}/report.xml", "junit_dir": reports, "marker": marker}
            try:
                return launcher.run(
                    folders,
                    signal,
                    arguments=command[1:],
                    placeholders={f"{{{key}}}": value for key, value in told.items()},
                    env={f"HELDOUT_{key.upper()}": value for key, value in told.items()},
                    stdin=stdin,
                    timeout=check.timeout,
                )
            except CannotStart:
                program = os.path.normpath(command[0])
                is_agents = OutputRules.of(task, check).declares(program) or (
                    check.build and command is check.command
                )
                if (
                    "/" not in command[0]
                    or not is_agents
                    or any(file.path == program for file in task.hidden_files)
                ):
                    raise
                return ProgramExit(127, b"", b"")  # the program was the agent's to write

        if check.proof is Proof.OUTPUT:
            return _run_cases(task, check, run)
        ended, tests = run(check.command), None
        if check.proof is Proof.JUNIT:
            in_workspace = written_files(folders.place.folders.workspace, check.reports, _LARGEST_REPORTS)
            tests = junit_results(
                [*written_files(folders.tmp, [f"{name}/**/*.xml"], _LARGEST_REPORTS), *in_workspace]
            )
        return CheckRun(
            exit_status=ended.exit_status,
            stdout=ended.stdout,
            stderr=ended.stderr,
            tests=counted_tests(task, check, tests),
            reported=tests or (),
            unreported=unreported_names(tests or (), check.must_pass),
            marker=marker,
        )


def _run_cases(task: Task, check: Check, run: Callable[[Sequence[str], bytes], ProgramExit]) -> CheckRun:
    """The solution is a process of its own that is given only its input, so it has nothing to read or to forge."""
    if check.build and (built := run(check.build, b"")).exit_status != 0:
        return CheckRun(exit_status=built.exit_status, stdout=built.stdout, stderr=built.stderr)
    tests, first_failure = [], None
    for name, given, expected in output_cases(task):
        ended = run(check.command, given.content)
        wanted = expected.content if expected else b""
        tests.append(case_result(name, ended.exit_status, ended.stdout, wanted, check.tolerance))
        first_failure = first_failure or (ended if tests[-1].message else None)
        if ended.exit_status is None:  # the other cases would each take as long
            return CheckRun(exit_status=None, tests=tests, reported=tests)
    shown = first_failure or ProgramExit(0, b"", b"")
    return CheckRun(
        exit_status=shown.exit_status, stdout=shown.stdout, stderr=shown.stderr, tests=tests, reported=tests
    )


def _require_room(folders: RunFolders, is_blamed: bool) -> None:
    """A disk that only the solution filled has room again once its folders are gone."""

    def free() -> int:
        return shutil.disk_usage(os.path.dirname(folders.tmp)).free

    if free() < (_LEAST_FREE_BYTES if is_blamed else MIB // 16):
        for folder in folders.place.folders:
            remove_tree(folder)
        if free() < _LEAST_FREE_BYTES:
            raise Refusal(
                f"the disk that holds {os.path.dirname(folders.tmp)} is full; make room, or set TMPDIR"
            )


@contextmanager
def _leaving_tmp_as_it_was(task: Task, check: Check, outputs: Outputs) -> Iterator[None]:
    """What one solution leaves at a fixed path must not pass the next. Only new paths that it names are removed."""
    texts = [
        " ".join((*check.command, task.prompt)).encode(),
        *(file.content for file in task.hidden_files),
        *written_files(outputs.folder, check.outputs, _LARGEST_REPORTS),
    ]
    named = {
        b"/tmp/" + name for text in texts for name in re.findall(rb"(?<![\w.}])/tmp/([\w-][\w.-]*)", text)
    }
    new = [os.fsdecode(path) for path in named if not os.path.lexists(path)]
    try:
        yield
    finally:
        for path in new:
            with suppress(OSError):
                remove_tree(path)
