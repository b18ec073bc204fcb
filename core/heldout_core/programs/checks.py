"""Hidden tests: which of the agent's files reach them, and what proves that they passed."""

import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import reduce

from attrs import field, frozen

from heldout_core.limits import MIB
from heldout_core.messages import Judgement, Verdict
from heldout_core.metrics import CHECK_OUTPUT_TOO_LARGE, CHECK_PASSED, CHECK_TIMED_OUT
from heldout_core.programs.output import readable
from heldout_core.programs.tested import Ended, Tested, named_results
from heldout_core.suites.task import Check, Proof, Task

LARGEST_OUTPUT_BYTES = 256 * MIB
# Made by tools and by the setup command, never by hand: no wildcard enters these, or a dot folder.
_GENERATED = frozenset({"__pycache__", "node_modules", "site-packages"})
# These change how tests run rather than what they test, so a pattern must name them to let them through.
_RUNNER_FILES = (
    *("conftest.py", "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg", "pyproject.toml", "package.json"),
    *("sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "*.dist-info", "*.egg-info", "pyvenv.cfg"),
    *("jest.config.*", "vitest.config.*"),
)
_RUNNER_MODULES = frozenset(
    {"pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "typing_extensions"}
    # Python's own modules try to import these, which are not theirs.
    | {"org", "exceptiongroup", "tomli", "colorama", "argcomplete"}
    | sys.stdlib_module_names
)

_EXPECTS_FAILURE = re.compile(rb"xfail|expectedFailure")
PROOFS_BY_TESTS = (Proof.JUNIT, Proof.OUTPUT)

# What is left of each pattern at some folder.
Remainders = frozenset[tuple[str, ...]]


def _module(path: str) -> tuple[str, str] | None:
    """The folder and name under which Python would import a file."""
    folder, _, name = path.rpartition("/")
    if not name.endswith((".py", ".so")):
        return None
    if name.startswith("__init__."):
        folder, _, name = folder.rpartition("/")
    return folder, name.partition(".")[0]


def descend(remainders: Remainders, name: str) -> Remainders:
    """Match one more part of a path. The empty remainder means a match; a folder's covers its files."""
    wild = not name.startswith(".") and name not in _GENERATED
    after = set()
    for parts in remainders:
        while parts[:1] == ("**",) or not parts:
            if wild:
                after.add(parts)
            if not parts:
                break
            parts = parts[1:]
        else:
            head = parts[0]
            if name == head or ((wild or head.startswith(".")) and fnmatchcase(name, head)):
                after.add(parts[1:])
    return frozenset(after)


def is_match(remainders: Remainders) -> bool:
    return any(all(part == "**" for part in parts) for parts in remainders)


def patterns_of(globs: Iterable[str]) -> Remainders:
    return frozenset(tuple(glob.split("/")) for glob in globs)


def matches(patterns: Remainders, path: str) -> bool:
    return is_match(reduce(descend, path.split("/"), patterns))


@frozen
class OutputRules:
    patterns: Remainders
    starter_paths: frozenset[str]
    hidden_modules: frozenset[tuple[str, str]]
    import_roots: frozenset[str]

    @classmethod
    def of(cls, task: Task, check: Check) -> "OutputRules":
        starter, hidden = ({file.path for file in files} for files in (task.starter_files, task.hidden_files))
        known = starter | hidden
        folders = {path.rpartition("/")[0] for path in hidden} | {"src"}
        return cls(
            patterns_of(check.outputs),
            frozenset(starter),
            frozenset(filter(None, map(_module, hidden))),
            frozenset({""} | {folder for folder in folders if f"{folder}/__init__.py" not in known}),
        )

    def declares(self, path: str) -> bool:
        return matches(self.patterns, path) and not self.could_subvert(path)

    def could_subvert(self, path: str) -> bool:
        """Whether a file that only a wildcard matched could configure, or stand in for, the tests."""
        parts = path.split("/")
        if any(pattern[-1] == parts[-1] for pattern in self.patterns):
            return False
        if any(fnmatchcase(part, name) for part in parts for name in _RUNNER_FILES):
            return True
        module = _module(path)
        if module is None or path in self.starter_paths:
            return False
        return module in self.hidden_modules or (
            module[0] in self.import_roots and module[1] in _RUNNER_MODULES
        )


@frozen(kw_only=True)
class CheckRun:
    exit_status: int | None  # None when it ran out of time
    stdout: bytes = field(default=b"", repr=False)
    stderr: bytes = field(default=b"", repr=False)
    tests: Sequence[Tested] | None = field(default=None, repr=False)  # None without a readable report
    reported: Sequence[Tested] = field(default=(), repr=False)  # also those that do not count
    unreported: Sequence[str] = field(
        default=(), repr=False
    )  # the names in `must_pass` that none of them has
    marker: str = ""


def counted_tests(task: Task, check: Check, tests: Sequence[Tested] | None) -> list[Tested] | None:
    """Those that the verdict rests on, each as passed, failed or skipped.

    A solution can call `pytest.xfail` too, so an expected failure counts only in a task whose own files speak of them.
    """
    if tests is None:
        return None
    chosen = named_results(tests, check.must_pass) if check.must_pass else list(tests)
    if any(each.ended is Ended.FAILED_AS_EXPECTED for each in chosen):
        is_meant = any(
            _EXPECTS_FAILURE.search(file.content) for file in (*task.hidden_files, *task.starter_files)
        )
        others = [each for each in chosen if each.ended is not Ended.FAILED_AS_EXPECTED]
        as_skipped = [Tested("", "", Ended.SKIPPED)] * (len(chosen) - len(others))
        chosen = others if is_meant else others + as_skipped
    return [
        each
        for each in chosen
        if not (check.allow_skips and each.ended is Ended.SKIPPED and not check.must_pass)
    ]


def failed_tests(run: CheckRun) -> list[str]:
    """The name of each failed test, with its message."""
    return [
        f"{each.full_name}: {each.message}".strip(": .")
        for each in run.tests or ()
        if each.ended is Ended.FAILED
    ]


def why_check_failed(check: Check, run: CheckRun) -> str | None:
    """Why the check did not pass, in words that show nothing of the task; None when it did.

    It passes only on proof that tests ran. `run.tests` are those that count.
    """
    if run.exit_status is None:
        return f"it did not end within {check.timeout:g} seconds"
    ends = Counter(each.ended for each in run.tests or ())
    if ends[Ended.FAILED]:
        return f"{ends[Ended.FAILED]:,} of {ends.total():,} tests failed"
    if run.exit_status and not (check.must_pass and run.tests):  # tests that are not named may fail
        return f"it exited with status {run.exit_status}"
    if check.proof is Proof.MARKER and run.marker not in map(str.strip, readable(run.stdout).split("\n")):
        return "it did not print the marker on a line of its own"
    if check.proof not in PROOFS_BY_TESTS:
        return None
    if run.tests is None:
        return "it wrote no readable JUnit file"
    if not ends[Ended.PASSED]:
        return "no test was executed"
    return "tests were skipped, and allow_skips is not set" if ends[Ended.SKIPPED] else None


def check_judgement(check: Check, run: CheckRun | None, credit: float = 0) -> Judgement:
    """`run` is None when the outputs were too large to test. `credit` is the score of a check that failed."""
    passed = run is not None and why_check_failed(check, run) is None
    metrics = {CHECK_PASSED: int(passed), CHECK_TIMED_OUT: int(run is not None and run.exit_status is None)}
    if run is None:
        metrics[CHECK_OUTPUT_TOO_LARGE] = 1
    score = 1 if passed else credit
    return Judgement(
        Verdict.PASS if passed else Verdict.FAIL,
        metrics,
        score=score if check.proof in PROOFS_BY_TESTS else None,
    )
