"""Whether a check that failed says anything about the agent: it may have lacked something that is not the agent's."""

import re
from collections.abc import Iterator
from enum import Flag, auto
from typing import NamedTuple

from heldout_core.programs.checks import CheckRun, OutputRules
from heldout_core.programs.output import readable
from heldout_core.programs.tested import Ended
from heldout_core.suites.task import Check, FileKind, Task

_LAST_LINES = 30
_LARGEST_SEARCHED = 262_144
_NOT_FOUND = 127


class Needs(Flag):
    """What a check can be given only by sharing it with the rest of the machine."""

    NOTHING = 0
    LOOPBACK = auto()
    TMP = auto()
    TERMINALS = auto()
    SECRET_COMMAND = auto()  # it may hold the answer, which others could read in the list of processes


_HINTS = {
    Needs.LOOPBACK: re.compile(
        rb"127\.0\.0\.1|localhost|\[::1\]|0\.0\.0\.0|httptest\.|\.listen\(|AF_INET|supertest"
    ),
    Needs.TMP: re.compile(rb"(?<![\w.}])/tmp\b"),
    Needs.TERMINALS: re.compile(rb"\b(?:openpty|forkpty|pexpect|node-pty|pty\.\w+\(|import pty)"),
}
_DENIED = r"(?:[Pp]ermission ?[Dd]enied|EACCES|AccessDenied)"
_DENIALS = {
    Needs.LOOPBACK: re.compile(rf"(?is)\A(?=.*(?:socket|bind|connect|listen|urlopen|dial))(?=.*{_DENIED})"),
    Needs.TMP: re.compile(
        rf"{_DENIED}[^\n]{{0,200}}(?<![\w.])/tmp\b|(?<![\w.])/tmp\b[^\n]{{0,200}}{_DENIED}"
    ),
    Needs.TERMINALS: re.compile(r"out of pty devices|/dev/ptmx|openpty|forkpty"),
}
_NAME = r"([\w@.+/-]{1,100})"
_LACKS = (
    ("the module", rf"No module named '?{_NAME}"),
    ("the package", rf"Cannot find (?:module|package) '(?![./]){_NAME}"),
    ("the package", rf"(?:no required module provides package|no matching package named) `?{_NAME}"),
    ("the file", rf"(?:can't open file '|ERROR: file or directory not found: ){_NAME}"),
    ("the fixture", rf"fixture '{_NAME}' not found"),
    ("the option", rf"error: unrecognized arguments: {_NAME}"),
    ("the script", rf'Missing script: "{_NAME}'),
)
_NO_PROGRAM = re.compile(
    r"(?:^|: )['\u2018]?([\w.+/-]{1,200})['\u2019]?: (?:(?:command )?not found|No such file or directory)$",
    re.M,
)
_SHELL_SYNTAX = re.compile(
    r"^(?:/\S+/)?(?:ba|da)?sh: (?:-c: line )?\d+: .{0,80}(?:[Ss]yntax error|unexpected EOF)", re.M
)
_DEPENDENCY_FILES = ("requirements.txt", "pyproject.toml", "package.json", "Cargo.toml", "go.mod")
_DISK_IS_FULL = re.compile(r"No space left on device|ENOSPC|Disk quota exceeded", re.IGNORECASE)


def likely_needs(task: Task, check: Check) -> Needs:
    """From the task's own words, since a test may hide why it could not go on."""
    files = (file for file in (*task.hidden_files, *task.solution_files) if file.size < _LARGEST_SEARCHED)
    text = b"\n".join(
        [" ".join(check.command).encode(), task.prompt.encode(), *(file.content for file in files)]
    )
    needs = (
        Needs.NOTHING
        if task.hidden_files and {"-c", "-e"}.isdisjoint(check.command)
        else Needs.SECRET_COMMAND
    )
    for need, hint in _HINTS.items():
        needs |= need if hint.search(text) else Needs.NOTHING
    return needs


def all_said(run: CheckRun) -> str:
    tests = run.reported or run.tests or ()
    return "\n".join(
        [readable(run.stdout + run.stderr), *(f"{each.message}\n{each.details}" for each in tests)]
    )


def denied_needs(run: CheckRun) -> Needs:
    text, needs = all_said(run), Needs.NOTHING
    for need, denial in _DENIALS.items():
        needs |= need if denial.search(text) else Needs.NOTHING
    return needs


def blames_the_disk(run: CheckRun) -> bool:
    return bool(_DISK_IS_FULL.search(all_said(run)))


class Lack(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} is missing" if self.name else self.kind


def _lacks(run: CheckRun) -> Iterator[Lack]:
    """Only in what explains the failure, since a warning further up may be harmless."""
    failures = [f"{each.message}\n{each.details}" for each in run.tests or () if each.ended is Ended.FAILED]
    ends = (
        "\n".join(readable(stream).rstrip().split("\n")[-_LAST_LINES:]) for stream in (run.stdout, run.stderr)
    )
    has_report = any(each.details for each in run.tests or ())
    text = "\n".join(failures if has_report else ends)
    for kind, pattern in _LACKS:
        yield from (Lack(kind, name.rstrip(".")) for name in re.findall(pattern, text))
    if not has_report:
        if run.exit_status in (0, _NOT_FOUND):  # it is 0 when a later command of the script went well
            yield from (Lack("the program", name) for name in _NO_PROGRAM.findall(text))
        if _SHELL_SYNTAX.search(text):
            yield Lack("its shell command has a syntax error", "")


def _is_the_agents(lack: Lack, task: Task, rules: OutputRules) -> bool:
    """Whether the agent could have supplied it, and could have known to."""
    name = lack.name.partition(".")[0] if lack.kind == "the module" else lack.name.rpartition("/")[2]
    places = [f"{root}{name}{ending}" for root in ("", "src/") for ending in ("", ".py", "/__init__.py")]
    known = {
        part.partition(".")[0]
        for file in (*task.starter_files, *task.solution_files)
        for part in file.path.split("/")
    }
    if not name or lack.kind == "the option":
        return False
    if name in known or any(
        pattern[-1].partition(".")[0] == name.partition(".")[0] for pattern in rules.patterns
    ):
        return True
    notes = (
        file.content.decode(errors="replace")
        for file in task.starter_files
        if file.kind is FileKind.FILE
        and file.path.endswith((".md", ".rst", ".txt"))
        and "requirements" not in file.path
    )
    could = any(map(rules.declares, (*places, *_DEPENDENCY_FILES)))
    return could and any(
        re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)
        for text in (task.prompt, *task.later_turns, *notes)
    )


def foreign_lacks(task: Task, check: Check, run: CheckRun) -> list[Lack]:
    """What a failed check lacked that the agent was not asked for. The agent's own code may still have wanted it."""
    lacks = dict.fromkeys(_lacks(run))
    rules = OutputRules.of(task, check) if lacks else None
    return [lack for lack in lacks if rules and not _is_the_agents(lack, task, rules)]
