"""A program as a candidate: made from settings or a candidate file, and run once for each run."""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Self

from attrs import asdict, evolve, frozen

from heldout.agents.base import Agent
from heldout.fingerprints.commands import command_fingerprint, folder_digest
from heldout.fingerprints.files import files_below
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.parts import CommandPart, FingerprintContext
from heldout.programs.launcher import Launcher, Presence, RunFolders, among
from heldout.programs.machine import containers_of, sandbox_of
from heldout.programs.resources import SharedResources
from heldout.protocols import StrPath
from heldout.sandbox.commands import (
    mirrored,
    mirrored_folder,
    required_paths,
    resolve_command,
)
from heldout.sandbox.grants import files_under, portable_files_of
from heldout.storage.files import read_text
from heldout.workspaces.task_files import write_files
from heldout_core.call_traits import NonBlockingCall, StoppableCall
from heldout_core.digests import digest
from heldout_core.errors import ErrorCode, invalid_options, unwrap
from heldout_core.limits import MIB
from heldout_core.messages import Completed, Failed, RunRequest, RuntimeContext, chat_text
from heldout_core.programs.adapters import ADAPTERS
from heldout_core.programs.credentials import secrets_in
from heldout_core.programs.output import ParsedOutput, parse_block, runtime_output
from heldout_core.programs.secret_digests import command_digest, variables_digest
from heldout_core.programs.settings import (
    PROMPT,
    PROMPT_FILE,
    CommandSettings,
    PromptDelivery,
    check_agent_suits,
    read_candidate_file,
    read_command_settings,
)
from heldout_core.programs.visibility import named_variables
from heldout_core.suites.task import Container, Task, TaskFile
from heldout_core.validation import values

READY = {file.stem: file for file in sorted(Path(__file__).with_name("ready").glob("*.toml"))}
_PATH_OPTIONS = ("home", "allow_read", "allow_write")
_LIST_OPTIONS = ("env", "allow_read", "allow_write")


class CommandRuntime:
    def __init__(
        self,
        settings: CommandSettings,
        launchers: Mapping[str, Launcher],
        resources: SharedResources,
        context: RuntimeContext,
    ) -> None:
        self._settings = settings
        self._launcher = launchers[context.task_id]
        self._keeper = resources.keeper
        self._context = context
        self._folders = RunFolders(resources, os.path.abspath(context.workspace_path))
        self._parsed = ParsedOutput()
        self._turns = 0
        self.dispose = NonBlockingCall(self._folders.close)

    def _run(self, request: RunRequest) -> Completed | Failed:
        settings, folders = self._settings, self._folders
        self._parsed, self._turns = ParsedOutput(), self._turns + 1
        is_first = self._turns == 1
        is_later = request.is_chat and not is_first  # each step of a Harbor task starts afresh
        seen = self._launcher.seen(folders)
        if settings.home and is_first:
            folders.fill_home(seen)
            shutil.copytree(settings.home, folders.home, dirs_exist_ok=True)
        # A coding agent that cannot carry on its session is told the conversation again.
        forgets = (settings.output in ADAPTERS or settings.describes_output) and not settings.later_turns
        prompt = chat_text(request.messages) if is_later and forgets else request.prompt
        prompt_file, env = f"{seen.tmp}/prompt.txt", {}
        if settings.prompt is PromptDelivery.FILE:
            write_files(folders.tmp, [TaskFile("prompt.txt", prompt.encode(errors="replace"))])
        if request.is_chat:
            messages = json.dumps(list(map(asdict, request.messages))).encode()
            write_files(folders.tmp, [TaskFile("messages.json", messages)])
            env["HELDOUT_MESSAGES"] = f"{seen.tmp}/messages.json"
        ended = self._launcher.run(
            folders,
            request.signal,
            arguments=(*self._launcher.arguments, *settings.later_turns) if is_later else None,
            placeholders={PROMPT: prompt, PROMPT_FILE: prompt_file},
            env=env,
            stdin=prompt.encode(errors="replace") if settings.prompt is PromptDelivery.STDIN else b"",
            listen=self._listen,
        )
        # The log is removed, so that the next turn does not count it again.
        log = (
            self._launcher.take(folders, settings.usage_file, request.signal) if settings.usage_file else b""
        )
        output = runtime_output(self._parsed, ended.exit_status, settings, ended.stderr, log)
        failed = isinstance(output, Failed)
        turn = "" if is_first else f"turn-{self._turns}."
        self._keeper.keep(self._context.run_id, f"{turn}stdout.txt", ended.stdout)
        self._keeper.keep(self._context.run_id, f"{turn}stderr.txt", ended.stderr, explains_error=failed)
        return output

    def _listen(self, block: bytes) -> None:
        self._parsed = parse_block(self._parsed, block, self._settings)

    @property
    def run(self) -> Callable[[RunRequest], Completed | Failed]:
        return StoppableCall(self._run)


@frozen
class CommandAgent(CommandPart, Agent):
    uses_files = True
    can_do_steps = True

    settings: CommandSettings
    base: str  # the folder that the command was typed in

    @property
    def default_timeout(self) -> float:
        return self.settings.timeout

    @property
    def extract(self) -> str | None:
        return self.settings.extract

    @property
    def needs_git(self) -> bool:
        return self.settings.git

    def variables(self) -> dict[str, str]:
        return unwrap(named_variables(self.settings.env, os.environ))

    def check_suits(self, tasks: Sequence[Task], item_for_item: bool) -> None:
        settings = self.settings
        self.variables()
        unwrap(check_agent_suits(settings, tasks, item_for_item))
        if settings.home and not os.path.isdir(settings.home):
            raise invalid_options(
                f"home: {settings.home} is not a folder; name one that holds the configuration"
            )
        for path in (*settings.allow_read, *settings.allow_write):
            if not os.path.exists(path):
                raise invalid_options(f"{path} is granted to the agent but does not exist; fix the path")

    def fingerprint(self, context: FingerprintContext) -> Fingerprint:
        settings = self.settings
        judges_files = context.judges_data if context.is_confined else context.named_by_judge
        reading = (settings.prompt, settings.output, settings.evidence, settings.extract, settings.network)
        grants = [
            [os.path.relpath(path, self.base) for path in paths]
            for paths in (settings.allow_read, settings.allow_write)
        ]
        described = [*settings.places, *settings.usage]
        if settings.git:
            described.append("git")
        seeded = files_below(os.path.realpath(settings.home)) if settings.home else ()
        found = command_fingerprint(
            "agent",
            settings.command,
            self.base,
            context.surroundings,
            variables=self.variables(),
            readable=settings.allow_read,
            writable=settings.allow_write,
            is_confined=context.is_confined,
            left_out=[*context.judges_sources, *judges_files, *seeded],
        )
        found.add("command", command_digest(settings.command))
        found.add("settings", digest(map(str, (*reading, *grants, *settings.later_turns, *described))))
        found.add("environment", variables_digest(self.variables()))
        found.add("seeded configuration", folder_digest(settings.home) if settings.home else digest([]))
        return found

    def secrets(self) -> set[str]:
        seeded = [Path(path) for path in files_under(self.settings.home)] if self.settings.home else []
        texts = [file.read_text(errors="replace") for file in seeded if file.stat().st_size < MIB]
        return secrets_in(
            self.variables(), " ".join(self.settings.command), *self.variables().values(), *texts
        )

    def portable_files(self, resources: SharedResources) -> Iterator[str]:
        """Granted paths are not sent: like the program's installation, they belong to the machine."""
        if home := self.settings.home:
            resources.require_not_hidden(home)
            yield from files_under(os.path.realpath(home))
        yield from portable_files_of(self.settings.command, self.base, resources.hidden)

    def relocated(self, mirror: str) -> Self:
        settings = self.settings
        home = settings.home and mirrored_folder(settings.home, mirror)
        command = mirrored(settings.command, self.base, mirror)
        settings = evolve(settings, command=command, home=home)
        return evolve(self, settings=settings, base=mirrored_folder(self.base, mirror))

    def prepare(
        self, resources: SharedResources, tasks: Sequence[Task]
    ) -> Callable[[RuntimeContext], object]:
        settings, command = self.settings, resolve_command(self.settings.command, self.base)
        env = unwrap(named_variables(settings.env, resources.environment))
        if command.module_root:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [command.module_root, env.get("PYTHONPATH")]))
        if settings.home:
            resources.require_not_hidden(settings.home)
        required = required_paths(command)
        required = evolve(
            required,
            named=[*required.named, *settings.allow_read],
            granted=settings.allow_read,
            writable=settings.allow_write,
        )
        sharing: dict[Container | None, list[Task]] = defaultdict(list)
        for task in tasks:
            sharing[resources.container_of(task)].append(task)
        if settings.install and any(sharing):
            containers_of(resources).install(tasks, settings.install)
        launchers: dict[str, Launcher] = {}
        for container, own in sharing.items():
            launcher = Launcher(
                command.words,
                resources,
                env=env,
                network=settings.network and (container is None or container.network),
                required=required,
                base=self.base,
                sandbox=sandbox_of(resources, own[0], settings.install),
            )
            if not any(task.setup for task in own):
                launcher.require_startable(command.words, _in_every_workspace(own))
            launchers |= {task.id: launcher for task in own}
        return NonBlockingCall(CommandRuntime, settings, launchers, resources)


def _in_every_workspace(tasks: Sequence[Task]) -> Presence:
    starters = [among(task.steps[0].files if task.steps else task.starter_files) for task in tasks]
    return lambda path: all(present(path) for present in starters)


def _absolute(value: object, base: str) -> object:
    if isinstance(value, str | os.PathLike) and value:
        return os.path.normpath(os.path.join(base, os.path.expanduser(value)))
    return [_absolute(item, base) for item in value] if isinstance(value, list | tuple) else value


def _with_paths(options: Mapping[str, object], base: str) -> dict[str, object]:
    return {
        name: _absolute(value, base) if name in _PATH_OPTIONS else value for name, value in options.items()
    }


def agent_from_settings(options: Mapping[str, object]) -> CommandAgent:
    return CommandAgent(unwrap(read_command_settings(_with_paths(options, os.getcwd()))), os.getcwd())


def agent_from_file(
    file: Path, stored: Mapping[str, object], arguments: Sequence[str], options: Mapping[str, object]
) -> CommandAgent:
    """Paths in the file are relative to it. `options` add to its lists and replace its other settings."""
    base = os.getcwd() if file in READY.values() else str(file.absolute().parent)
    merged = {"id": file.stem.lower(), **_with_paths(stored, base)}
    for name, value in _with_paths(options, os.getcwd()).items():
        earlier = merged.get(name)
        extends = name in _LIST_OPTIONS and isinstance(earlier, list) and isinstance(value, list | tuple)
        merged[name] = [*earlier, *value] if extends else value  # type: ignore[misc]
    settings = unwrap(read_command_settings(merged), file)
    if arguments:
        longer = {**merged, "command": [*values.command_words(merged["command"]), *arguments]}
        settings = unwrap(read_command_settings(longer))
    return CommandAgent(settings, base)


def candidate_file(path: StrPath) -> tuple[Path, list[dict[str, object]]]:
    """The settings of each candidate in a file, or in the ready one of that name."""
    file = READY.get(os.fspath(path), Path(path))
    return file, unwrap(read_candidate_file(read_text(file, ErrorCode.INVALID_OPTIONS, MIB), file.stem), file)
