"""What becomes of each run when a results folder is opened again: it is carried over, graded again, or made again.

1. A run that has a verdict in the folder's own journal is carried over.
2. A run that the journal does not mention is taken from the results that are reused, unless the folder is finished.
3. A run that is still without a verdict is graded again if its attempt was kept, and kept whole enough for its task.
   The folder's own attempt comes before that of the reused results.
4. Every other run is made again, if the schedule asks for it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import evolve

from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.reuse import Reused
from heldout_core.lifecycle.schedule import RunOrder
from heldout_core.messages import Verdict
from heldout_core.reports.records import RunRecord
from heldout_core.suites.task import Task


class Earlier(NamedTuple):
    """What the results folder holds. `tries` has every try of each run, in the order in which they were made."""

    tries: Sequence[RunRecord]
    is_finished: bool


class Recovered(NamedTuple):
    tries: Sequence[RunRecord]  # the folder's own, and then those that are reused with their verdicts
    attempts: Mapping[str, Attempt]  # those that are to be graded, by run
    reused: Sequence[Reused]  # those of the reused runs that the folder still needs


def runs_without_verdicts(earlier: Earlier, order: RunOrder, retry_errors: bool) -> dict[str, Task]:
    """The runs whose kept attempts are worth looking for, each with its task."""
    if earlier.is_finished and not retry_errors:
        return {}
    last_tries = {run.run_id: run for run in earlier.tries}
    judged = {run_id for run_id, run in last_tries.items() if run.verdict is not Verdict.ERROR}
    return {planned.run_id: planned.task for planned in order if planned.run_id not in judged}


def gradable(
    kept: Mapping[str, Attempt], tasks: Mapping[str, Task], judge_reads_files: bool
) -> dict[str, Attempt]:
    """`kept` and `tasks` are both by run."""
    return {
        run_id: attempt
        for run_id, attempt in kept.items()
        if attempt.can_be_graded(tasks[run_id], judge_reads_files)
    }


def recover(
    earlier: Earlier, own_attempts: Mapping[str, Attempt], offered: Sequence[Reused], replaces_extract: bool
) -> Recovered:
    """With `replaces_extract`, the evaluation's pattern for the answer takes the place of the agent's own."""
    tried = {run.run_id for run in earlier.tries}
    reused = [] if earlier.is_finished else [run for run in offered if run.run_id not in tried]
    tries, attempts = list(earlier.tries), dict(own_attempts)
    for run in reused:
        if run.record:
            tries.append(run.record)
            attempts.pop(run.run_id, None)
        elif run.attempt:
            attempts.setdefault(run.run_id, run.attempt)
    if replaces_extract:
        attempts = {run_id: evolve(attempt, extract=None) for run_id, attempt in attempts.items()}
    return Recovered(tries, attempts, reused)
