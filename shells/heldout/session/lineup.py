"""Who takes part in an evaluation, a duel or a race, and how it may stop. A duel is the race of two with a baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from heldout.candidates import AsyncCandidate, Candidate
from heldout_core.errors import checked_option, invalid_options
from heldout_core.lifecycle.settings import Settings
from heldout_core.limits import MOST_CANDIDATES
from heldout_core.reports.records import EvaluationReport, Goal, Stopping
from heldout_core.suites.identity import distinct_names
from heldout_core.validation import values


class Lineup(NamedTuple):
    """`names` are the candidates' folders within the results folder."""

    candidates: Sequence[object]
    names: Sequence[str] = ("",)
    stopping: Stopping | None = None
    stored: EvaluationReport | None = None  # the baseline's runs, if it makes none
    only: Sequence[int] = ()  # each task's repetitions, if not all
    proves: bool = True  # whether a task whose reference solution fails is refused
    fresh: Sequence[str] = ()  # the names of those that take no runs from `reuse`


def checked_candidate(candidate: object) -> AsyncCandidate:
    """A new record, since a subclass or an id that is a subclass of str could change during the evaluation."""
    if not isinstance(candidate, Candidate | AsyncCandidate):
        raise invalid_options(
            "the candidate must be a Candidate; wrap a function with Candidate.from_function"
        )
    if not callable(candidate.create_runtime):
        raise invalid_options("create_runtime must be callable; pass a function")
    return AsyncCandidate(
        checked_option("the candidate's id:", values.identifier, candidate.id),
        candidate.create_runtime,
        version=candidate.version and checked_option("version:", values.text, candidate.version),
    )


def candidate_ids(candidates: Sequence[object]) -> tuple[str, ...]:
    return tuple(checked_candidate(each).id for each in candidates)


def race_lineup(given: object, settings: Settings, *, early_stop: bool, seed: int) -> Lineup:
    """A candidate that is new since the race to `reuse` makes all its runs."""
    candidates = checked_option("candidates:", values.items, given)
    if not 2 <= len(candidates) <= MOST_CANDIDATES:
        raise invalid_options(
            f"a race takes 2 to {MOST_CANDIDATES} candidates, not {len(candidates)}; change their number"
        )
    ids = candidate_ids(candidates)
    stopping = Stopping(
        goal=Goal.WINNER, seed=checked_option("seed:", values.integer, seed), candidate_ids=ids
    )
    names = distinct_names(ids)
    new = [name for name in names if settings.reuse and not Path(settings.reuse, name).exists()]
    return Lineup(candidates, names, stopping if early_stop else None, fresh=new if new != names else ())
