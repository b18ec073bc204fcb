"""A judge that is a program. It is the user's own trusted code, so it runs unconfined, in their folder."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Self

from attrs import evolve, field, frozen

from heldout.fingerprints.commands import command_fingerprint
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.grading.base import Grader
from heldout.parts import CommandPart, FingerprintContext
from heldout.programs.launcher import require_script
from heldout.programs.machine import supervisors
from heldout.programs.processes import execute
from heldout.programs.resources import SharedResources
from heldout.retries import PassingFault, retrying
from heldout.sandbox.commands import find_program, mirrored, mirrored_folder, portable_paths, resolve_command
from heldout.sandbox.grants import portable_files_of
from heldout.sandbox.protocol import Execution, Launch
from heldout.sandbox.streams import ProgramExit
from heldout_core.call_traits import StoppableCall
from heldout_core.errors import Refusal
from heldout_core.messages import JudgeInput, Judgement
from heldout_core.programs.judge_protocol import judge_request, read_judge_reply
from heldout_core.programs.secret_digests import command_digest
from heldout_core.suites.task import Task

_TRIES = 3


@frozen
class CommandJudge(CommandPart, Grader):
    reads_files = True

    command: tuple[str, ...] = field(repr=False)
    timeout: float
    base: str

    def code_paths(self, own: Fingerprint) -> Collection[str]:
        return portable_paths(self.command, self.base).named

    def fingerprint(self, context: FingerprintContext) -> Fingerprint:
        found = command_fingerprint("judge", self.command, self.base, context.surroundings)
        found.add("command", command_digest(self.command))
        return found

    def portable_files(self, resources: SharedResources) -> list[str]:
        return portable_files_of(self.command, self.base, resources.hidden)

    def relocated(self, mirror: str) -> Self:
        command = mirrored(self.command, self.base, mirror)
        return evolve(self, command=command, base=mirrored_folder(self.base, mirror))

    def prepare(self, resources: SharedResources, tasks: Sequence[Task]) -> Callable[[JudgeInput], Judgement]:
        words = resolve_command(self.command, self.base).words
        argv = [find_program(words[0], os.environ.get("PATH", os.defpath), self.base), *words[1:]]
        require_script(words, lambda path: os.path.exists(os.path.join(self.base, path)))
        pool, env = supervisors(resources), dict(os.environ)

        def judge(case: JudgeInput) -> Judgement:
            execution = Execution(
                launch=Launch(argv, env, self.base), stdin=judge_request(case), timeout=self.timeout
            )
            ended = execute(pool, execution, case.signal)
            judgement = None
            try:
                judgement = self._judgement(ended)
            finally:
                resources.keeper.keep(case.run_id, "judge-stdout.txt", ended.stdout)
                resources.keeper.keep(
                    case.run_id, "judge-stderr.txt", ended.stderr, explains_error=not judgement
                )
            return judgement

        return StoppableCall(lambda case: retrying(partial(judge, case), case.signal, _TRIES))

    def _judgement(self, ended: ProgramExit) -> Judgement:
        if ended.exit_status is None:
            raise PassingFault(f"it did not end within {self.timeout:g} seconds; raise its timeout")
        if ended.exit_status:
            raise PassingFault(
                f"it exited with status {ended.exit_status}; it must exit 0 for either verdict"
            )
        try:
            return read_judge_reply(ended.stdout)
        except Refusal as refusal:
            raise PassingFault(*refusal.problems) from None
