"""What became of each test, from the JUnit files that test runners write, or from a solution's own output."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from math import isclose
from typing import NamedTuple
from xml.etree import ElementTree

from heldout_core.validation.values import unix_newlines

# GoogleTest and CTest say these in attributes, where others have a <skipped> element.
_NOT_RUN = frozenset({"notrun", "disabled", "skipped", "suppressed", "ignored", "pending", "todo"})
_SEPARATORS = re.compile(r"\.py::|::|/|#|\s>\s|\s+")


class Ended(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()
    FAILED_AS_EXPECTED = auto()


class Tested(NamedTuple):
    group: str
    name: str
    ended: Ended
    message: str = ""
    details: str = ""

    @property
    def full_name(self) -> str:
        return self.name if self.name.startswith(self.group) else f"{self.group}.{self.name}"

    def __repr__(self) -> str:
        return f"Tested({self.ended.name})"


def _case(case: ElementTree.Element) -> Tested:
    names = case.get("classname", ""), case.get("name", "")
    for fault in (*case.findall("failure"), *case.findall("error")):
        return Tested(*names, Ended.FAILED, fault.get("message", ""), fault.text or "")
    said = {case.get(name, "").lower() for name in ("status", "result")}
    if (skip := case.find("skipped")) is not None and skip.get("type") == "pytest.xfail":
        return Tested(*names, Ended.FAILED_AS_EXPECTED)
    if skip is not None or said & _NOT_RUN:
        return Tested(*names, Ended.SKIPPED)
    return Tested(*names, Ended.FAILED if said & {"fail", "failed"} else Ended.PASSED)


def _of_report(root: ElementTree.Element) -> Iterator[Tested]:
    yield from (cases := list(map(_case, root.iter("testcase"))))
    if any(case.ended is Ended.FAILED for case in cases):
        return
    # A suite can fail by itself, as when it does not compile. Surefire counts tests that passed on a rerun too.
    counts = (suite.get(name) or "0" for suite in root.iter("testsuite") for name in ("failures", "errors"))
    faults = [*root.iter("failure"), *root.iter("error")]
    if faults or (any(count != "0" for count in counts) and root.find(".//flakyFailure") is None):
        yield Tested("", "the suite itself", Ended.FAILED, "", "\n".join(each.text or "" for each in faults))


def junit_results(reports: Iterable[bytes]) -> tuple[Tested, ...] | None:
    """None unless there is a report and all can be read.

    Expat fetches no external entity, and refuses entities that expand out of all proportion.
    """
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        if roots := [ElementTree.fromstring(report) for report in reports]:
            return tuple(result for root in roots for result in _of_report(root))
    return None


def dotted(name: str) -> str:
    """`tests/test_a.py::Sums::test_b`, as SWE-bench has it, and `tests.test_a.Sums.test_b` are one test."""
    return _SEPARATORS.sub(".", name.strip())


def _names_of(result: Tested) -> tuple[str, str]:
    return dotted(result.name), dotted(f"{result.group}.{result.name}")


def named_results(results: Sequence[Tested], names: Sequence[str]) -> list[Tested]:
    """One for each name: the worst of the tests that have it, alone or after their group's."""
    worst: dict[str, Tested] = {}
    for result in sorted(results, key=lambda each: (each.ended is Ended.FAILED, each.ended is Ended.SKIPPED)):
        worst |= dict.fromkeys(_names_of(result), result)
    return [worst.get(dotted(name)) or Tested("", name, Ended.FAILED, "it did not run") for name in names]


def unreported_names(results: Sequence[Tested], names: Sequence[str]) -> list[str]:
    known = {name for result in results for name in _names_of(result)} if names else set()
    return [name for name in names if dotted(name) not in known]


def _words(output: bytes) -> list[list[str]]:
    return [
        line.split() for line in unix_newlines(output.decode(errors="surrogateescape")).strip().split("\n")
    ]


def _is_same_word(word: str, expected: str, tolerance: float) -> bool:
    with suppress(ValueError):
        if word != expected and tolerance:
            return isclose(float(word), float(expected), rel_tol=tolerance, abs_tol=tolerance)
    return word == expected


def case_result(
    name: str, exit_status: int | None, output: bytes, expected: bytes, tolerance: float
) -> Tested:
    """Lines and words must match. The white space between words does not count."""
    if exit_status != 0:
        how = "it ran out of time" if exit_status is None else f"it exited with status {exit_status}"
        return Tested("", name, Ended.FAILED, how)
    lines, wanted = _words(output), _words(expected)
    is_same = list(map(len, lines)) == list(map(len, wanted)) and all(
        _is_same_word(*pair, tolerance)
        for both in zip(lines, wanted, strict=True)
        for pair in zip(*both, strict=True)
    )
    return Tested("", name, Ended.PASSED) if is_same else Tested("", name, Ended.FAILED, "its output differs")
