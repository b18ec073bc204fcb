"""The documents about many results: a ranking or a race, a trend, and a plan."""

from collections.abc import Iterator, Sequence
from math import log10
from string import ascii_lowercase
from typing import NamedTuple

from attrs import evolve

from heldout_core.display import counted
from heldout_core.metrics import COST
from heldout_core.rendering.document import (
    ROWS_ASKED_FOR,
    UNAVAILABLE,
    Document,
    Table,
    TableRow,
    bounded_table,
    date,
    dollars,
    duration,
    filled,
    label,
    mean_score,
    name,
    names,
    percent,
    percent_between,
    points,
    points_between,
)
from heldout_core.rendering.sentences import (
    Sides,
    condition_notes,
    left_out_notes,
    origin_notes,
    unreadable_clause,
    unreadable_notes,
)
from heldout_core.statistics.decision import Decision
from heldout_core.statistics.planning import Planning, Size, Sizes
from heldout_core.statistics.ranking import Ranking, Standing, Trend, TrendStep
from heldout_core.statistics.summary import Summary, has_times

_CHART_WIDTH, _CHART_HEIGHT = 60, 12
_NAMES_IN_A_TIE = 4
_COMMIT_LENGTH = 10


class CostPoint(NamedTuple):
    """`across` and `up` are from 0 to 1."""

    place: int
    standing: Standing
    across: float
    up: float


class CostChart(NamedTuple):
    """Pass rate against cost. Costs often differ a hundredfold, so that scale is logarithmic unless one is free."""

    points: Sequence[CostPoint]
    costs: tuple[float, float]
    rates: tuple[float, float]
    is_logarithmic: bool


def cost_chart(ranking: Ranking) -> CostChart | None:
    priced = [
        (place, each, each.cost) for place, each in enumerate(ranking.standings, 1) if each.cost is not None
    ]
    if len(priced) < 2:
        return None
    costs, rates = [cost for *_, cost in priced], [each.summary.pass_rate.value for _, each, _ in priced]
    is_logarithmic = min(costs) > 0

    def shares(amounts: Sequence[float]) -> list[float]:
        span = max(amounts) / 2 - min(amounts) / 2
        return [(each / 2 - min(amounts) / 2) / span if span else 0.5 for each in amounts]

    places = zip(
        priced, shares(list(map(log10, costs)) if is_logarithmic else costs), shares(rates), strict=True
    )
    found = [CostPoint(place, each, across, up) for (place, each, _), across, up in places]
    return CostChart(found, (min(costs), max(costs)), (min(rates), max(rates)), is_logarithmic)


def _chart_lines(chart: CostChart | None) -> Iterator[str]:
    if chart is None:
        return
    grid = [[" "] * (_CHART_WIDTH + 4) for _ in range(_CHART_HEIGHT)]
    for point in reversed(chart.points):  # the better of two that overlap is the one that shows
        row, column = (
            grid[round((1 - point.up) * (_CHART_HEIGHT - 1))],
            round(point.across * (_CHART_WIDTH - 1)),
        )
        row[column : column + len(f" {point.place} ")] = f" {point.place} "
    edges = {0: percent(chart.rates[1]), _CHART_HEIGHT - 1: percent(chart.rates[0])}
    scale = " (logarithmic)" if chart.is_logarithmic else ""
    yield f"Pass rate against the cost of a run{scale}, by place"
    yield from (f"{edges.get(index, ''):>6} |{''.join(row)}".rstrip() for index, row in enumerate(grid))
    yield f"{'':7}+{'-' * (_CHART_WIDTH + 2)}"
    yield f"{'':9}{dollars(chart.costs[0]):<{_CHART_WIDTH // 2}}{dollars(chart.costs[1]):>{_CHART_WIDTH // 2}}"


def _sides(named: Sequence[Standing | TrendStep]) -> list[tuple[str, Summary]]:
    return [(label(each.name), each.summary) for each in named]


def _possessive_sides(named: Sequence[Standing | TrendStep]) -> Sides:
    return [(f" of {whose}", summary) for whose, summary in _sides(named)]


def _shared_notes(named: Sequence[Standing | TrendStep]) -> Iterator[str]:
    sides = _sides(named)
    if with_errors := [whose for whose, summary in sides if summary.totals.error_runs]:
        yield (
            f"Errors count as runs that did not pass, and {len(with_errors):,} of these had some. "
            "If an outage caused them, run those again with --retry-errors."
        )
    yield from unreadable_notes(_possessive_sides(named))
    yield from condition_notes(*sides)
    yield from left_out_notes(sides[0][1], "all")
    yield from origin_notes(*_possessive_sides(named))


def _ranking_finding(ranking: Ranking) -> str:
    best = ranking.standings[0]
    rate = best.summary.pass_rate
    lead = (
        f"{label(best.name)} {'won the race' if ranking.is_race else 'comes first'} with {percent(rate.value)} "
        f"(95% interval {percent_between(rate)})"
    )
    if ranking.is_ahead:
        rest = (
            label(ranking.standings[1].name)
            if ranking.is_race or len(ranking.standings) == 2
            else "all the others"
        )
        return f"{lead}, and is ahead of {rest} by more than noise"
    more = len(best.tied_with) - _NAMES_IN_A_TIE
    tied = ", ".join(map(label, best.tied_with[:_NAMES_IN_A_TIE])) + (
        f" and {more:,} more" if more > 0 else ""
    )
    return f"{lead}, but is tied with {tied}: the gap could be noise"


def _ranking_notes(ranking: Ranking) -> Iterator[str]:
    reports = [each.summary.report for each in ranking.standings]
    if ranking.is_race:
        whole = sum(len(each.runs) + each.provenance.skipped_runs for each in reports)
        yield (
            f"The race saved {ranking.saved_runs:,} of {whole:,} runs by dropping those that could not win. Each pass "
            "rate is over the runs that were made, and each gap over those that the winner made too. "
            "Both tend to flatter the winner."
        )
    else:
        pairs = counted(len(reports) * (len(reports) - 1) // 2, "comparison")
        yield f"Results that share a group cannot be told apart, allowing for the {pairs}."
        if any(each.provenance.skipped_runs for each in reports):
            yield "Some of these results stopped early, so they are not a full evaluation, and the tests are stricter."
    if any(each.is_best_for_its_cost for each in ranking.standings):
        yield "A star marks a cost that nothing as good undercuts."
    yield from _shared_notes(ranking.standings)


def _without_empty_columns(table: Table) -> Table:
    kept = [
        index
        for index in range(len(table.header))
        if any(row[index] not in ("", UNAVAILABLE) for row in table.rows)
    ]
    header, *rows = (tuple(row[index] for index in kept) for row in (table.header, *table.rows))
    return Table(header, tuple(rows), table.more, sum(index < table.labels for index in kept))


def _measures(summary: Summary, mark: str = "") -> TableRow:
    cost = summary.metrics.get(COST)
    return (
        mean_score(summary.score.value) if summary.score else "",
        f"{summary.totals.error_runs:,}" if summary.totals.error_runs else "",
        mark + dollars(cost.mean) if cost else UNAVAILABLE,
        duration(summary.duration_ms.mean) if has_times(summary) else "",
    )


_MEASURES = ("Score", "Errors", "Cost a run", "Time a run")


def _ranking_table(ranking: Ranking) -> Table:
    def row(item: tuple[int, Standing]) -> TableRow:
        (place, own), summary = item, item[1].summary
        groups = (number for number, group in enumerate(ranking.groups) if own.name in group)
        letters = "".join(ascii_lowercase[each % 26] + "'" * (each // 26) for each in groups)
        is_behind = own.change and own.change.decision is Decision.REGRESSED
        status = "winner" if place == 1 else "tied" if letters else "behind" if is_behind else "dropped"
        return (
            f"{place:,}",
            label(own.name),
            status if ranking.is_race else letters,
            percent(summary.pass_rate.value),
            percent_between(summary.pass_rate),
            f"{points(own.change.delta.value)} ({points_between(own.change.delta)})" if own.change else "",
            f"{summary.totals.total_runs:,}",
            *_measures(summary, "* " if own.is_best_for_its_cost else ""),
        )

    header = (
        "#",
        "Candidate",
        "Outcome" if ranking.is_race else "Groups",
        "Pass rate",
        "95% interval",
        "Gap",
        "Runs",
    )
    places = list(enumerate(ranking.standings, 1))
    return _without_empty_columns(bounded_table((*header, *_MEASURES), places, row, ROWS_ASKED_FOR, labels=3))


def ranking_document(ranking: Ranking) -> Document:
    chart = tuple(_chart_lines(cost_chart(ranking)))
    answer = f"{_ranking_finding(ranking)}{unreadable_clause(_possessive_sides(ranking.standings))}."
    return Document(answer, None, tuple(_ranking_notes(ranking)), (_ranking_table(ranking),), chart)


def trend_document(trend: Trend) -> Document:
    def row(step: TrendStep) -> TableRow:
        made, found, rate = step.summary.report.provenance, step.assessment, step.summary.pass_rate
        return (
            date(made.date, 16),
            name(made.commit[:_COMMIT_LENGTH]) if made.commit else "",
            label(step.name),
            found.decision.value if found else "",
            percent(rate.value),
            percent_between(rate),
            f"{points(found.delta.value)} ({points_between(found.delta)})" if found else "",
            *_measures(step.summary),
        )

    first, last = trend.steps[0], trend.steps[-1]
    decisions = [step.assessment.decision for step in trend.steps if step.assessment]
    answer = (
        f"The pass rate went from {percent(first.summary.pass_rate.value)} in {label(first.name)} to "
        f"{percent(last.summary.pass_rate.value)} in {label(last.name)}"
        f"{unreadable_clause(_possessive_sides(trend.steps))}. Of {counted(len(decisions), 'step')}, "
        f"{decisions.count(Decision.REGRESSED):,} regressed and {decisions.count(Decision.IMPROVED):,} improved."
    )
    notes = [
        "Each step is tested by itself against the one before, so a long trend will hold a chance one now and then."
    ]
    for step in trend.steps[-ROWS_ASKED_FOR:]:
        if step.assessment and step.assessment.broken_tasks:
            notes.append(f"{label(step.name)} broke {names(step.assessment.broken_tasks)}.")
    if not all(step.summary.report.provenance.date for step in trend.steps):
        notes.append("Not all of these have a date, so they stand in the order given.")
    header = ("Date (UTC)", "Commit", "Results", "Step", "Pass rate", "95% interval", "Change", *_MEASURES)
    table = bounded_table(
        header, trend.steps[::-1], row, ROWS_ASKED_FOR, labels=4
    )  # the latest are the ones to keep
    table = _without_empty_columns(evolve(table, rows=table.rows[::-1]))
    return Document(answer, None, (*notes, *_shared_notes(trend.steps)), (table,))


def _what_it_takes(sizes: Sizes | None, planning: Planning, what: str) -> str:
    change = f"a {what} of {100 * planning.change:g} points"
    if sizes is None:
        return f"A pass rate of {percent(planning.pass_rate)} leaves no room for {change}."
    if (size := sizes.with_these_tasks) is None:
        most = sizes.by_repetitions[-1]
        return f"Seeing {change} takes more tasks: {most.tasks:,} with {most.repetitions:,} repetitions."
    cost = "" if size.cost_usd is None else f", about {dollars(size.cost_usd)}"
    layout = f"{counted(size.repetitions, 'repetition')} of {counted(size.tasks, 'task')}"
    return f"Seeing {change} takes {layout}: {size.runs:,} runs{cost}."


def plan_document(planning: Planning) -> Document:
    def row(item: tuple[str, Size]) -> TableRow:
        what, size = item
        counts = (f"{each:,}" for each in (size.repetitions, size.tasks, size.runs))
        return what, *counts, dollars(size.cost_usd), duration(size.duration_ms)

    directions = {"drop": planning.drop, "gain": planning.gain}
    drop, gain = (_what_it_takes(own, planning, what) for what, own in directions.items())
    notes = [
        gain,
        f"Each size finds it in {100 * planning.power:g}% of tries, from a rate of {percent(planning.pass_rate)}.",
        "Runs, cost and time are for both sides, one run at a time. A duel that stops early takes less.",
    ]
    if not planning.is_noise_measured:
        notes.append(
            "These results repeat no task, so the most noise there can be is assumed; repetitions would measure it."
        )
    if never := planning.never_passed:
        notes.append(f"Tasks that no run passed are often broken, and there are {len(never):,} of them.")
    sizes = [(f"a {what}", size) for what, own in directions.items() if own for size in own.by_repetitions]
    tables = filled(
        _without_empty_columns(
            bounded_table(("To see", "Repetitions", "Tasks", "Runs", "Cost", "Time"), sizes, row)
        ),
        bounded_table(("Never passed",), never, lambda task: (name(task),), ROWS_ASKED_FOR),
    )
    return Document(drop, None, tuple(notes), tables)
