"""Filling a workspace with a task's starter files and the result of its setup, which is made once and cached."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, cast

from attrs import evolve

from heldout.fingerprints.steps import granted_paths, step_fingerprint
from heldout.fingerprints.surroundings import Surroundings
from heldout.programs.launcher import Launcher, RunFolders, among
from heldout.programs.machine import can_reuse_copies, containers_of, has_namespaces, sandbox_of
from heldout.programs.resources import SharedResources, WorkspaceStart
from heldout.sandbox.commands import RequiredPaths, programs_named
from heldout.sandbox.installations import installation
from heldout.sandbox.protocol import FIXED
from heldout.storage.cache import Record
from heldout.workspaces.layers import Layer, sealed
from heldout.workspaces.task_files import remove_file, write_files
from heldout_core.digests import digest
from heldout_core.errors import Refusal, unwrap
from heldout_core.messages import Signal
from heldout_core.programs.checks import matches, patterns_of
from heldout_core.programs.diagnosis import Needs
from heldout_core.programs.secret_digests import variables_digest
from heldout_core.programs.visibility import named_variables
from heldout_core.suites.identity import files_digest
from heldout_core.suites.task import Check, FileKind, Setup, Task, TaskFile

# Fewer files are written afresh as quickly as a used copy is looked through.
_MOST_COPIED_FILES, _MOST_COPIED_BYTES = 100, 8 * 2**20
_DOWNLOADS = (".cache/pip", ".npm/_cacache", ".npm/_logs")  # nothing that is installed needs these
_GIT = (
    "git",
    "-c",
    "user.name=heldout",
    "-c",
    "user.email=heldout@localhost",
    "-c",
    "core.hooksPath=/dev/null",
)
_GIT_VARIABLES = {
    **dict.fromkeys(("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"), os.devnull),
    **dict.fromkeys(
        ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z"
    ),  # for the same commit every time
}


class _Made(NamedTuple):
    """A cached workspace, and the home folder that its setup left."""

    tree: Layer
    home: Layer | None = None


def _made(folder: Path, record: Record) -> _Made:
    """A cache may have been moved, so a record does not say where its folders are."""
    layers = {name: cast(list[object], record.get(name)) for name in ("tree", "home")}
    return _Made(*(own and Layer(str(folder / name), *own[1:]) for name, own in layers.items()))  # type: ignore[arg-type]


def _record(tree: Layer, home: Layer | None = None) -> Record:
    return {
        "tree": tree,
        "home": home if home and home.files else None,
        "size": tree.size + (home.size if home else 0),
    }


def _commit(tree: str, starter: Sequence[TaskFile], installed: Sequence[str]) -> None:
    """`installed` are the names that a setup added, which stay out of the commit and out of `git status`."""

    def git(*words: str, stdin: bytes = b"") -> None:
        variables = {"PATH": os.environ.get("PATH", os.defpath), **_GIT_VARIABLES}
        done = subprocess.run(
            [*_GIT, *words], cwd=tree, env=variables, input=stdin, capture_output=True, check=False
        )
        if done.returncode:
            raise Refusal(f"git {words[0]} exited with status {done.returncode}; check its installation")

    if not shutil.which("git"):
        raise Refusal("the task asks for a Git repository, and git is not installed; install it")
    remove_file(tree, ".git")
    git("init", "--quiet", "--initial-branch=main", "--template=")
    with open(
        f"{tree}/.git/config", "a"
    ) as config:  # a copy's files have other inodes, and are still unchanged
        config.write(
            "[core]\ncheckStat = minimal\ntrustctime = false\n[user]\nname = agent\nemail = agent@localhost\n"
        )
    excluded = "".join(f"/{re.sub(r'[][*?]', '?', name)}\n" for name in installed)
    write_files(tree, [TaskFile(".git/info/exclude", os.fsencode(f"__pycache__/\n{excluded}"))])
    git("add", "--all")
    own = [
        file.path
        for file in starter
        if file.kind is not FileKind.FOLDER and os.path.lexists(f"{tree}/{file.path}")
    ]
    git("update-index", "--add", "-z", "--stdin", stdin=os.fsencode("".join(f"{path}\0" for path in own)))
    git("-c", "gc.auto=0", "commit", "--quiet", "--allow-empty", "--message=Start")
    git("repack", "-adq")


class Setups:
    """It also finds and confines each setup's and check's command, once for all the tasks that have it."""

    def __init__(self, resources: SharedResources) -> None:
        self._resources, self._programs_named = resources, cache(programs_named)
        self._surroundings = Surroundings(resources.hidden)
        self._granted_digests: dict[tuple[object, ...], str] = {}
        self._launchers: dict[tuple[object, ...], Launcher] = {}
        self._layers: dict[str, list[_Made]] = {}  # by task, the top one first

    def launcher(
        self, task: Task, step: Setup | Check, program: str = "", shared: Needs = Needs.NOTHING
    ) -> Launcher:
        network = isinstance(step, Setup) or step.network
        base, program = task.source or os.getcwd(), program or step.command[0]
        others = self._programs_named(step.command)
        container = self._resources.container_of(task)
        key = (
            container,
            program,
            others,
            step.env,
            network,
            step.allow_read,
            step.allow_write,
            base,
            shared,
            type(step),
        )
        if key not in self._launchers:
            env = unwrap(named_variables(step.env, self._resources.environment))
            read, written = granted_paths(step.allow_read, base), granted_paths(step.allow_write, base)
            for path in (each for each in (*read, *written) if not os.path.exists(each)):
                raise Refusal(f"{path} is granted to it but does not exist; fix the path")
            # A virtual environment that a setup makes with {python} links to this interpreter.
            installed = [*installation(os.path.realpath(sys.executable)), *read]
            self._launchers[key] = Launcher(
                [program],
                self._resources,
                env=env
                if isinstance(step, Setup)
                else {"PYTHONHASHSEED": "0", **env},  # for one verdict every time
                network=network,
                required=RequiredPaths(installed=installed, granted=read, writable=written, programs=others),
                base=os.getcwd(),
                sandbox=sandbox_of(self._resources, task),
                shared=shared,
            )
        return self._launchers[key]

    def _granted(self, step: Setup | Check, base: str) -> str:
        """A digest of the files outside its task that a step may read."""
        key = type(step), step.command, step.allow_read, step.allow_write, base
        if key not in self._granted_digests:
            parts = step_fingerprint(evolve(step, env=()), base, self._surroundings).parts
            self._granted_digests[key] = digest(word for part in sorted(parts.items()) for word in part)
        return self._granted_digests[key]

    def environment_of(self, task: Task, step: Setup | Check) -> list[str]:
        """What a step's result depends on beside the task: the sandbox, its variables, files and programs."""
        resources = self._resources
        variables = unwrap(named_variables(step.env, resources.environment))
        granted = self._granted(step, task.source or os.getcwd())
        own = [repr(step), *step.command, variables_digest(variables), granted]
        if container := resources.container_of(task):
            return [containers_of(resources).image(container).id, repr(container), *own]
        programs = [self.launcher(task, step).program, *self._programs_named(step.command)]
        stamps = [
            f"{os.path.realpath(each)} {os.path.getmtime(each)}"
            for each in programs
            if os.path.isabs(each) and os.path.exists(each)
        ]
        return [
            resources.sandbox.name,
            *resources.sandbox.wrapper,
            str(has_namespaces(resources)),
            *own,
            *stamps,
        ]

    def _cached(self, parts: Sequence[str], make: Callable[[Path], Record], signal: Signal) -> _Made:
        return _made(*self._resources.cache.entry(digest(parts)[-24:], make, signal))

    def _run_setup(
        self, task: Task, setup: Setup, files: Sequence[TaskFile], git: bool, signal: Signal, entry: Path
    ) -> Record:
        self._resources.tell(f"Setting up {task.id}")
        tree, home = str(entry / "tree"), str(entry / "home")
        os.mkdir(tree, 0o700)
        write_files(tree, files)
        launcher = self.launcher(task, setup, shared=Needs.TMP)
        with closing(RunFolders(self._resources, tree, WorkspaceStart())) as folders:
            ended = launcher.run(folders, signal, arguments=setup.command[1:], timeout=setup.timeout)
            if ended.exit_status == 0:
                for path in _DOWNLOADS:
                    remove_file(folders.home, path)
                shutil.move(folders.home, home)
            paths = launcher.seen(folders)[:2]
        failed, name = (
            ended.exit_status != 0 and not signal.cancelled,
            f"setup-of-{task.id}".replace(".", "-"),
        )
        self._resources.keeper.keep(name, "setup-stdout.txt", ended.stdout, explains_error=failed)
        self._resources.keeper.keep(name, "setup-stderr.txt", ended.stderr, explains_error=failed)
        if ended.exit_status != 0:
            how = (
                "ran out of time" if ended.exit_status is None else f"exited with status {ended.exit_status}"
            )
            raise Refusal(f"the setup command {how}; fix it in the task's [setup] table")
        if git:
            own = {file.path.partition("/")[0] for file in files}
            _commit(tree, files, sorted(set(os.listdir(tree)) - own) if own else ())
        return _record(sealed(tree, paths), sealed(home, paths))

    def _write_starter(
        self, task: Task, files: Sequence[TaskFile], below: _Made | None, entry: Path
    ) -> Record:
        """Inputs of the setup are committed too, and are then taken from the setup's result, as it left them."""
        os.mkdir(tree := str(entry / "tree"), 0o700)
        write_files(tree, task.starter_files if task.git else files)
        if task.git:
            own = {file.path.partition("/")[0] for file in task.starter_files}
            _commit(
                tree, task.starter_files, sorted(set(os.listdir(below.tree.folder)) - own) if below else ()
            )
            for file in set(task.starter_files).difference(files):
                remove_file(tree, file.path)
        return _record(sealed(tree))

    def layers(self, task: Task, signal: Signal) -> list[_Made]:
        """There are none for a few starter files, which are simply written."""
        if (known := self._layers.get(task.id)) is not None:
            return known
        made, rest, git, parts = [], task.starter_files, task.git, []
        if setup := task.setup:
            inputs, is_whole = rest, setup.inputs is None
            if not is_whole:
                patterns = patterns_of(setup.inputs or ())
                inputs = tuple(
                    file for file in rest if file.kind is not FileKind.FOLDER and matches(patterns, file.path)
                )
            parts = [*self.environment_of(task, setup), files_digest(inputs), str(git and is_whole)]
            made.append(
                self._cached(
                    parts, partial(self._run_setup, task, setup, inputs, git and is_whole, signal), signal
                )
            )
            taken = {file.path for file in inputs}
            rest, git = tuple(file for file in rest if file.path not in taken), git and not is_whole
        if git or (rest and (made or _is_large(len(rest), sum(file.size for file in rest)))):
            write = partial(self._write_starter, task, rest, made[0] if made else None)
            made.insert(
                0,
                self._cached([*parts, "starter", files_digest(task.starter_files), str(git)], write, signal),
            )
        return self._layers.setdefault(task.id, made)

    def fill(
        self, task: Task, folder: str, signal: Signal, *, keeps_path: bool, users: str | None
    ) -> WorkspaceStart:
        """`keeps_path` is for a workspace that more than confined programs will use. `users` is as for `Copies`."""
        if not (made := self.layers(task, signal)):
            write_files(folder, task.starter_files)
            return WorkspaceStart(keeps_path=keeps_path)
        home = made[-1].home
        every = [*(each.tree for each in made), *filter(None, [home])]
        is_large = _is_large(sum(each.files for each in every), sum(each.size for each in every))
        is_contained = self._resources.container_of(task) is not None
        if keeps_path or is_contained or not (is_large and can_reuse_copies(self._resources)):
            users = None
        is_fixed = is_contained or has_namespaces(self._resources)
        workspace = FIXED.workspace if is_fixed and not keeps_path else folder
        # A link into the setup's home folder, as uv makes, leads to a run's own copy where that has a fixed path.
        paths = (workspace, FIXED.home) if is_fixed else (workspace,)
        self._resources.copies.fill(folder, [each.tree for each in made], paths, users)
        return WorkspaceStart(home=home, keeps_path=keeps_path)

    def require_startable(self, task: Task) -> None:
        if task.setup:
            self.launcher(task, task.setup, shared=Needs.TMP).require_startable(
                task.setup.command, among(task.starter_files)
            )


def _is_large(files: int, size: int) -> bool:
    return files > _MOST_COPIED_FILES or size > _MOST_COPIED_BYTES
