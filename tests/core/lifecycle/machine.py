"""The smallest shell there can be: it takes one run through the lifecycle, with no thread, loop or file."""

from pathlib import PurePath
from types import SimpleNamespace

from attrs import evolve, frozen

from heldout_core import STANDARD_LIMITS, Completed, Judgement, Task
from heldout_core.lifecycle.calls import PlannedRun, Returned, Run, RunCallbacks, Step
from heldout_core.lifecycle.run import advance, begin
from heldout_core.suites.task import Check, ExpectedEvidence, Proof

TASK = Task(id="sum", prompt="19 + 23?", expected_public_evidence=ExpectedEvidence(("42",)))
CHECKED_TASK = evolve(TASK, check=Check(command=("true",), outputs=(), proof=Proof.EXIT_STATUS))
PLACE = "in run-000007 (task sum)"


def callback(name):
    """The core hands this to the shell. It must never call it."""

    def function(*_):
        raise AssertionError(f"the core called {name}")

    function.__name__ = name
    return function


WORKSPACE = SimpleNamespace(path="/folder", cleanup=callback("cleanup"))
RUNTIME = SimpleNamespace(run=callback("run"), dispose=callback("dispose"))
USUAL = {
    Step.START_CLOCK: 1.0,
    Step.CREATE_WORKSPACE: WORKSPACE,
    Step.CREATE_RUNTIME: RUNTIME,
    Step.RUN: Completed(["41"], {"turns": 2}),
    Step.JUDGE: Judgement("pass", {"score": 1}),
    Step.CHECK: Judgement("pass", {"tests": 3}),
    Step.STOP_CLOCK: 1.5,
}


def run_of(task=TASK, extras=()):
    names = ["clock", "create_workspace", "create_runtime", "judge", "record", *extras]
    callbacks = RunCallbacks(
        candidate_id="agent",
        limits=STANDARD_LIMITS,
        as_path=PurePath,
        **{name: callback(name) for name in names},
    )
    return Run(callbacks, PlannedRun(task, "run-000007", 3), "shared signal", "own signal")


def play(seen=None, *, run=None, cancel_at=None, overdue=False):
    """`seen` replaces the usual observation of some steps. The signal fires during the step `cancel_at`."""
    state, call, fault = begin(run or run_of())
    assert fault is None
    calls, faults, cancelled = [], [], False
    while call:
        assert call.step is state.step
        assert len(calls) < len(Step) + len(state.run.planned.task.later_turns)
        assert state.owned == () or call.step < Step.STOP_CLOCK
        calls.append(call)
        cancelled = cancelled or call.step is cancel_at
        observation = (seen or {}).get(call.step, Returned(USUAL.get(call.step)))
        flags = {name: True for name, on in [("cancelled", cancelled), ("overdue", overdue)] if on}
        state, call, fault = advance(state, observation, **flags)
        faults += [fault] if fault else []
    assert (state.step, state.owned, state.run) == (Step.FINISHED, (), run or state.run)
    arguments = {call.step: call.arguments for call in calls}
    return SimpleNamespace(
        names=[call.function.__name__ for call in calls],
        steps=[call.step for call in calls],
        arguments=arguments,
        faults=faults,
        record=arguments.get(Step.RECORD, [None])[0],
    )


@frozen
class Watcher:
    """A stopping rule that notes what it is shown. It is over after `enough` turns, and drops some runs after one."""

    enough: int | None = None
    unwanted: frozenset = frozenset()  # by candidate and position
    looks: tuple = ()

    @property
    def is_over(self):
        return len(self.looks) == self.enough

    def wants(self, candidate, position):
        return not (self.looks and (candidate, position) in self.unwanted)

    def after(self, position, runs):
        return evolve(self, looks=(*self.looks, runs))
