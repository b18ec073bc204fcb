"""The fingerprints of an evaluation's agents, judge, setups and checks, kept up to date with what its runs do."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import product
from threading import RLock
from time import monotonic

from heldout.agents.base import Agent
from heldout.fingerprints.accesses import Access
from heldout.fingerprints.files import entries_of, is_script
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.fingerprints.outputs import OutputFinder
from heldout.fingerprints.reads import Listeners, accesses_at_import
from heldout.fingerprints.surroundings import Surroundings
from heldout.grading.base import Grader
from heldout.parts import FingerprintContext, Part
from heldout.sandbox.hidden import within
from heldout_core.errors import ErrorCode, EvaluationError
from heldout_core.programs.visibility import is_private_name
from heldout_core.suites.task import Task

_LEAST_SECONDS_BETWEEN_LOOKS, _SHARE_OF_TIME_FOR_LOOKS = 1, 0.01
_MOST_REMEMBERED = 10_000
# Code may read a file once and keep what it found, so its later evaluations in this process start from what it read.
_read_before: dict[tuple[str, ...], dict[tuple[Access, str], None]] = defaultdict(dict)


class Fingerprints:
    """An agent's fingerprint is made only once it is needed."""

    def __init__(
        self,
        agents: Sequence[Agent],
        judge: Grader,
        tasks: Sequence[Task],
        surroundings: Surroundings,
        is_confined: bool,
    ) -> None:
        self._candidates, self._surroundings, self._is_confined = agents, surroundings, is_confined
        self._agents: dict[int, Fingerprint] = {}
        self._seen: set[tuple[int, Access, str]] = set()
        self._finders: list[OutputFinder] = []
        self._next_look = 0.0
        self._with_saved_settings: set[int] = set()
        self.revision = 0  # it grows whenever a fingerprint may have changed
        self.leak: EvaluationError | None = None  # once it is set, no further verdict can be trusted
        self._lock = RLock()
        self.judge = self._of(judge, FingerprintContext(surroundings))
        self.grading = [self.judge]
        self._recall(self.judge)
        # What the judge names or has read may hold the answers, so confined agents are kept from it.
        self.judges_data = {path for path in self.judge.named if not is_script(path)}
        if any(task.setup or task.check for task in tasks):
            from heldout.fingerprints.steps import steps_fingerprints  # noqa: PLC0415 - heavy

            self.grading += steps_fingerprints(tasks, surroundings)
        self._leave_files_to_agents()

    def _of(self, part: Part, context: FingerprintContext) -> Fingerprint:
        found = part.fingerprint(context)
        self._finders.append(OutputFinder(found))
        return found

    def agent(self, position: int) -> Fingerprint:
        with self._lock:
            if position not in self._agents:
                context = FingerprintContext(
                    self._surroundings,
                    self._is_confined,
                    self.judge.sources,
                    self.judge.named,
                    self.judges_data,
                )
                self._agents[position] = found = self._of(self._candidates[position], context)
                self._recall(found)
            return self._agents[position]

    def _all(self) -> list[Fingerprint]:
        return [*self._agents.values(), *self.grading]

    def _confined_programs(self) -> list[Fingerprint]:
        programs = [position for position, each in enumerate(self._candidates) if each.is_program]
        return list(map(self.agent, programs)) if self._is_confined else []

    def hidden_although_named(self) -> list[str]:
        """The judge's files that a confined agent's own code names too."""
        if not self.judges_data:
            return []
        wanted = (agent.named - agent.sources for agent in self._confined_programs())
        return sorted(
            {path for named in wanted for path in named & self.judges_data if not _is_private(path)}
        )

    def listeners(self, position: int) -> Listeners | None:
        """None if no code that matters runs in this process."""
        owners = [self._agents.get(position), self.judge]
        found = [partial(self._saw, each) if each and each.is_observed else None for each in owners]
        return Listeners(*found) if any(found) else None

    def _recall(self, own: Fingerprint) -> None:
        """What its code used while it was imported, and in earlier evaluations of this process."""
        if own.is_observed:
            for module, line, access, name in list(accesses_at_import):
                if own.is_own_line(module, line):
                    self._note(own, access, name)
            for access, name in list(_read_before[_key_of(own)]):
                self._note(own, access, name)

    def _saw(self, own: Fingerprint, access: Access, name: str) -> None:
        if (id(own), access, name) in self._seen:
            return
        with self._lock:
            self._seen.add((id(own), access, name))
            remembered = _read_before[_key_of(own)]
            if access is Access.WRITE:
                remembered.pop((Access.READ, name), None)
            elif len(remembered) < _MOST_REMEMBERED and (id(own), Access.WRITE, name) not in self._seen:
                remembered[access, name] = None
            if own is self.judge and access in (Access.READ, Access.CONNECT):
                self._check_is_hidden(name)
            self._note(own, access, name)
            if access is Access.START:
                self._leave_files_to_agents()
            self.revision += 1

    def _note(self, own: Fingerprint, access: Access, name: str) -> None:
        if access is Access.VARIABLE:
            own.saw_variable(name)
        elif access is Access.LIST:
            own.saw_listing(name)
        elif access is Access.WRITE:
            self._note_output(name, has_others_like_it=True)
        elif access is Access.CONNECT:
            own.saw_database(name)
        elif access is Access.START:
            self._note_start(own, name)
        else:
            own.saw_read(name)
        if own is not self.judge and access is not Access.WRITE:
            for each in self.grading:
                each.leave_to_the_agent([name])

    def _note_start(self, own: Fingerprint, command: str) -> None:
        """What another process reads and writes is not seen, so it counts as a program does."""
        from heldout.fingerprints.commands import CommandFiles  # noqa: PLC0415 - heavy

        folder, *words = command.split("\0")
        own.starts_programs = True
        found = CommandFiles(own, words, folder, {})
        # A bare word is no folder in an agent's command, but here it was kept for being one.
        given = [*found.given, *(os.path.normpath(os.path.join(folder, word)) for word in words[1:])]
        for path in (*given, *found.programs, *sorted(found.named.files | found.named.in_folders)):
            if os.path.isfile(path):
                own.saw_read(path)
        for name in sorted(found.named.variables):
            own.saw_variable(name)
        for each in dict.fromkeys([*found.folders, *filter(os.path.isdir, given)]):
            own.add_unnamed_files(each, () if own is self.judge else self.judge.named)

    def _leave_files_to_agents(self) -> None:
        if any(each.unnamed_files for each in self.grading):
            for position, each in product(range(len(self._candidates)), self.grading):
                each.leave_to_the_agent(self.agent(position).named)

    def _note_output(self, path: str, has_others_like_it: bool) -> None:
        for each in self._all():
            each.saw_written(path, has_others_like_it)

    def _check_is_hidden(self, path: str) -> None:
        if path in self.judges_data or is_script(path) or not self.judge.is_own(path):
            return
        for agent in self._confined_programs():
            is_granted = path in agent.sources or any(within(path, each) for each in agent.writable)
            if agent.stamps.get(path) and not is_granted and not _is_private(path):
                self.leak = EvaluationError(
                    ErrorCode.JUDGE_FAILED,
                    f"the judge read {path}, which the agent can read too; move it away from the agent's folder, "
                    "or grant it to the agent by name with --allow-read if it holds no answers",
                )

    def after_run(self) -> None:
        """Called before a run counts. Looking at every file takes a while, so it is not done after each."""
        if (started := monotonic()) >= self._next_look:
            self._look_for_outputs()
            pause = (monotonic() - started) / _SHARE_OF_TIME_FOR_LOOKS
            self._next_look = monotonic() + max(pause, _LEAST_SECONDS_BETWEEN_LOOKS)

    def _look_for_outputs(self) -> None:
        with self._lock:
            for finder in self._finders:
                for path, has_others_like_it in finder.look():
                    self._note_output(path, has_others_like_it)
            for each in self._all():
                if each.rewrote_an_input and id(each) not in self._with_saved_settings:
                    # It cannot wait for the end, which a kill would skip.
                    self._with_saved_settings.add(id(each))
                    each.note_changed_settings(True)
            self.revision += 1

    def finish(self) -> None:
        """Called once no run is under way, however the evaluation ended."""
        with self._lock:
            self._look_for_outputs()
            self._finders.clear()
            for each in self._all():
                each.finish()
            self.revision += 1


def _key_of(own: Fingerprint) -> tuple[str, ...]:
    return own.owner, own.parts.get(f"{own.owner}'s function", ""), *sorted(own.sources)


def _is_private(path: str) -> bool:
    """Such a file is hidden from confined agents by its name."""
    folder, name = os.path.split(path)
    return is_private_name(name, entries_of(folder), ())
