"""Any number of results side by side: ranked, as the outcome of a race, or in the order they were made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, pairwise

from attrs import field, frozen

from heldout_core.display import Displayed
from heldout_core.errors import ErrorCode, returns_result
from heldout_core.messages import Verdict
from heldout_core.metrics import COST, FrozenDict
from heldout_core.reports.records import EvaluationReport, count_only
from heldout_core.reports.shared_tasks import aligned, checked_reports
from heldout_core.statistics.assessment import Assessment, Change, assessment_of, pass_rate_change, saved_runs
from heldout_core.statistics.decision import NO_EVIDENCE, Looks, PValue, TaskScore, gain_tests, levels
from heldout_core.statistics.intervals import evidence_units
from heldout_core.statistics.replay import replayed_race
from heldout_core.statistics.set_aside import counted_errors, outage
from heldout_core.statistics.stopping import RaceRule, p_value_of_a_lead
from heldout_core.statistics.summary import Summary, summary_of

# The looks of a race, and picking its best, leave this much of the level for its last test.
_LAST_LEVEL_OF_A_RACE = 0.0125


@frozen(kw_only=True)
class Standing:
    name: str
    summary: Summary = field(repr=False)
    # Against the winner, on the runs that both made. None for the winner itself.
    change: Change | None = field(repr=False)
    tied_with: tuple[str, ...] = field(repr=False)  # those that it cannot be told apart from
    # No other has as high a pass rate for less, or a higher one for the same. None without a cost.
    is_best_for_its_cost: bool | None = field(repr=False)

    @property
    def cost(self) -> float | None:
        """The mean of a run."""
        return _cost(self.summary)


@frozen(kw_only=True)
class Ranking(Displayed):
    """The best comes first. No two within one of the `groups` can be told apart."""

    standings: tuple[Standing, ...] = field(repr=count_only)
    groups: tuple[tuple[str, ...], ...] = field(repr=False)
    winner: str
    is_ahead: bool  # by more than noise, of every other that a race did not drop in its first half
    is_race: bool = field(repr=False)
    saved_runs: int = field(repr=False)


@frozen
class Race:
    """Each candidate's report of the runs that it made, by its name, and what they say."""

    reports: Mapping[str, EvaluationReport] = field(repr=count_only)
    ranking: Ranking

    @property
    def winner(self) -> str:
        return self.ranking.winner

    @property
    def is_ahead(self) -> bool:
        return self.ranking.is_ahead

    @property
    def saved_runs(self) -> int:
        return self.ranking.saved_runs

    def __str__(self) -> str:
        return str(self.ranking)


@frozen
class TrendStep:
    name: str
    summary: Summary = field(repr=False)
    assessment: Assessment | None = field(repr=False)  # against the step before


@frozen
class Trend(Displayed):
    """The oldest comes first."""

    steps: tuple[TrendStep, ...] = field(repr=count_only)


def _cost(summary: Summary) -> float | None:
    return summary.metrics[COST].mean if COST in summary.metrics else None


def _verdicts_by_task(summary: Summary) -> dict[str, tuple[Verdict, ...]]:
    fails = counted_errors(summary.report, outage(summary.report))
    return {
        task.task_id: tuple(Verdict.FAIL if run.run_id in fails else run.verdict for run in task.runs)
        for task in summary.tasks
    }


class _Field:
    """The verdicts of all sides, by task, so that any two can be paired."""

    def __init__(self, reports: Mapping[str, EvaluationReport]) -> None:
        self.summaries = {name: summary_of(report) for name, report in reports.items()}
        self._verdicts = {name: _verdicts_by_task(summary) for name, summary in self.summaries.items()}
        self._ids = list({task: None for own in self._verdicts.values() for task in own})
        self._units = evidence_units(
            self._ids, {group for each in reports.values() for group in each.provenance.groups}
        )

    def _scores(self, first: str, second: str) -> list[TaskScore]:
        one, other = self._verdicts[first], self._verdicts[second]
        return [_paired(one.get(task, ()), other.get(task, ())) for task in self._ids]

    def lead(self, ahead: str, behind: str, level: float) -> PValue:
        return max(gain_tests(self._scores(behind, ahead), self._units, level))

    def change(self, ahead: str, behind: str, p_value: PValue) -> Change | None:
        return pass_rate_change(self._scores(ahead, behind), self._units, p_value, NO_EVIDENCE)

    def best_first(self, names: Sequence[str]) -> list[str]:
        """Equal pass rates go by score, and then by cost."""

        def key(name: str) -> tuple[float, float, float]:
            own = self.summaries[name]
            return -own.pass_rate.value, -own.score.value if own.score else 0, _cost(own) or 0

        return sorted(names, key=key)


@lru_cache(maxsize=1024)
def _paired(before: tuple[Verdict, ...], after: tuple[Verdict, ...]) -> TaskScore:
    return TaskScore.of(zip(before, after, strict=False))


_Leads = Mapping[tuple[str, str], PValue]


def _corrected(leads: _Leads) -> _Leads:
    """Holm's method, so that equal agents are told apart anywhere in the table at most 5% of the time."""
    corrected, least = {}, 0.0
    for earlier, pair in enumerate(sorted(leads, key=leads.__getitem__)):
        least = max(least, min(1.0, leads[pair].value * (len(leads) - earlier)))
        corrected[pair] = PValue(least)
    return corrected


def _groups(names: Sequence[str], are_tied: Callable[[str, str], bool]) -> Iterator[tuple[str, ...]]:
    """The longest stretches of neighbours within which no two are told apart."""
    start = 0
    for end, name in enumerate(names):
        if apart := [place for place in range(start, end) if not are_tied(names[place], name)]:
            yield tuple(names[start:end])
            start = apart[-1] + 1
    yield tuple(names[start:])


def _race_outcome(field: _Field, names: Sequence[str], rule: RaceRule) -> tuple[list[str], _Leads]:
    """Only the winner's leads are known, since the others stopped when they could not win."""
    order = field.best_first([names[each] for each in rule.running]) + [names[each] for each in rule.dropped]
    leads = {}
    for name in order[1:]:
        own = field.lead(order[0], name, _LAST_LEVEL_OF_A_RACE)
        if rule.ending and name == order[1]:
            own = p_value_of_a_lead(rule.last_lead, rule.clear_lead)
        leads[order[0], name] = own
    return order, leads


def _is_best_for_its_cost(own: Summary, everyone: Sequence[Summary]) -> bool | None:
    if (cost := _cost(own)) is None:
        return None
    points = ((each.pass_rate.value, price) for each in everyone if (price := _cost(each)) is not None)
    return not any(
        rate >= own.pass_rate.value and price <= cost and (rate, price) != (own.pass_rate.value, cost)
        for rate, price in points
    )


def ranking_of(
    reports: Mapping[str, EvaluationReport], shared_tasks: bool = False, allow_changed: bool = False
) -> Ranking:
    """Rank reports that are each known to be valid."""
    names = sorted(reports, key=lambda name: reports[name].provenance.side)
    out_early: set[str] = set()  # too few runs to test, but too far behind to call tied
    if rule := replayed_race([reports[name] for name in names]):
        order, leads = _race_outcome(field := _Field(reports), names, rule)
        out_early = {
            names[each] for each in rule.dropped if 2 * len(reports[names[each]].runs) < rule.layout.pairs
        }
    else:
        field = _Field(aligned(reports, shared_tasks, allow_changed))
        is_early = any(each.provenance.skipped_runs for each in reports.values())
        level = levels(
            Looks.AFTER_AN_EARLY_STOP if is_early else Looks.ONE,
            single_tasks=False,
            errors=False,
            scores=False,
        )
        order = field.best_first(list(reports))
        leads = _corrected({pair: field.lead(*pair, level.gain) for pair in combinations(order, 2)})

    def are_tied(one: str, other: str) -> bool:
        lead = leads.get((one, other)) or leads.get((other, one))
        return lead is not None and not lead.is_significant and out_early.isdisjoint((one, other))

    standings = tuple(
        Standing(
            name=name,
            summary=field.summaries[name],
            change=field.change(order[0], name, leads[order[0], name]) if name != order[0] else None,
            tied_with=tuple(other for other in order if are_tied(name, other)),
            is_best_for_its_cost=_is_best_for_its_cost(field.summaries[name], list(field.summaries.values())),
        )
        for name in order
    )
    return Ranking(
        standings=standings,
        groups=((order[0], *standings[0].tied_with),) if rule else tuple(_groups(order, are_tied)),
        winner=order[0],
        is_ahead=not standings[0].tied_with,
        is_race=rule is not None,
        saved_runs=saved_runs(reports.values()) if rule else 0,
    )


@returns_result(ErrorCode.INVALID_REPORT)
def rank(
    reports: Sequence[EvaluationReport] | Mapping[str, EvaluationReport],
    *,
    shared_tasks: bool = False,
    allow_changed: bool = False,
) -> Ranking:
    """Order results by pass rate, and say which cannot be told apart. The sides of a race give its outcome."""
    return ranking_of(checked_reports(reports, least=2), shared_tasks, allow_changed)


def race_of(names: Sequence[str], reports: tuple[EvaluationReport, ...]) -> Race:
    named = FrozenDict(zip(names, reports, strict=True))
    return Race(named, ranking_of(named))


@returns_result(ErrorCode.INVALID_REPORT)
def trend(
    reports: Sequence[EvaluationReport] | Mapping[str, EvaluationReport],
    *,
    shared_tasks: bool = False,
    allow_changed: bool = False,
) -> Trend:
    """Order results by date, and assess each against the one before. Without dates, they keep the order given."""
    named = aligned(checked_reports(reports, least=2), shared_tasks, allow_changed)
    order = list(named)
    if all(each.provenance.date for each in named.values()):
        order.sort(key=lambda name: named[name].provenance.date or "")
    steps = [(name, assessment_of(named[earlier], named[name])) for earlier, name in pairwise(order)]
    first = TrendStep(order[0], steps[0][1].baseline, None)
    return Trend((first, *(TrendStep(name, each.candidate, each) for name, each in steps)))
