"""Partial credit: how much of what doing nothing leaves undone a run did."""

from collections import Counter
from collections.abc import Iterable, Sequence

from attrs import evolve, field, frozen

from heldout_core.programs.checks import CheckRun
from heldout_core.programs.tested import Ended, Tested
from heldout_core.suites.task import Check


def _names(tests: Iterable[Tested] | None, *ends: Ended) -> Counter[str]:
    """Several tests may have one name."""
    return Counter(each.full_name for each in tests or () if each.ended in ends)


def passed_names(run: CheckRun) -> list[str]:
    return list(_names(run.tests, Ended.PASSED).elements())


@frozen(kw_only=True)
class IdleResult:
    """What a check made of the starter files as they are, by the tests' whole names."""

    passed: Sequence[str] = field(repr=False)
    failed: Sequence[str] = field(repr=False)
    skipped: Sequence[str] = field(repr=False)  # also those that do not count, since work may make them run
    timed_out: bool
    unreported: Sequence[str] = field(repr=False)  # the names in `must_pass` that its report lacks


def idle_check(check: Check) -> Check:
    """Pytest runs no test at all if one file cannot be imported, which would hide those that pass already."""
    if any(each.partition("=")[0] == "PYTEST_ADDOPTS" for each in check.env):
        return check
    return evolve(check, env=(*check.env, "PYTEST_ADDOPTS=--continue-on-collection-errors"))


def idle_result(run: CheckRun) -> IdleResult:
    return IdleResult(
        passed=passed_names(run),
        failed=list(_names(run.tests, Ended.FAILED).elements()),
        skipped=list(_names(run.reported, Ended.SKIPPED, Ended.FAILED_AS_EXPECTED).elements()),
        timed_out=run.exit_status is None,
        unreported=run.unreported,
    )


def may_earn_credit(run: CheckRun) -> bool:
    """For a check that failed. A report in which all passed shows nothing, since it is not what went wrong."""
    ends = {each.ended for each in run.tests or ()}
    return run.exit_status is not None and Ended.PASSED in ends and len(ends) > 1


def _fixed(check: Check, run: CheckRun, idle: IdleResult, solved: Sequence[str]) -> int:
    """A test that doing nothing did not report may be one that could not be loaded then, or one of the agent's own."""
    gained = _names(run.tests, Ended.PASSED) - Counter(idle.passed)
    seen_undone = Counter([*idle.failed, *idle.skipped])
    if idle.timed_out:  # the tests that it never reached might have passed
        return (gained & seen_undone).total()
    if check.must_pass:
        return gained.total()
    if solved:
        return (gained & Counter(solved)).total()
    # A file that cannot be loaded is reported as one failure, which is gone once its tests run.
    listed_all = seen_undone and seen_undone.keys() <= _names(run.reported, *Ended).keys()
    return (gained & seen_undone if listed_all else gained).total()


def partial_credit(check: Check, run: CheckRun, idle: IdleResult, solved: Sequence[str]) -> float:
    """Each test that the run broke takes back one that it fixed. `solved` are those that the solution passes."""
    fixed = _fixed(check, run, idle, solved)
    broken = Counter(idle.passed) - _names(run.tests, Ended.PASSED)
    if fixed <= broken.total():
        return 0
    left = _names(run.tests, Ended.FAILED, Ended.SKIPPED) - broken
    # A run that stops early reports fewer tests than there are.
    to_fix = max(fixed + left.total(), len(idle.failed), len(solved) - len(idle.passed))
    return (fixed - broken.total()) / to_fix
