"""Reports written as one string a task: `p` is a pass, `f` a fail and `e` a provider's error.

An `x` is a crash of the agent itself.
"""

from collections.abc import Callable, Mapping, Sequence

from attrs import evolve
from hypothesis import settings
from hypothesis import strategies as st

from heldout_core import EvaluationReport, RunRecord, Verdict, aggregate_runs
from heldout_core.reports.records import Provenance
from heldout_core.statistics.assessment import Assessment, assess
from heldout_core.statistics.summary import Summary, summarize

VERDICTS = {"p": Verdict.PASS, "f": Verdict.FAIL, "e": Verdict.ERROR, "x": Verdict.ERROR}
ERROR_CODES = {"e": "MODEL_FAILED", "x": "AGENT_EXCEPTION"}
seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def report_of(
    tasks: Sequence[str],
    name: str = "agent",
    metrics: Callable[[int], Mapping[str, float]] = lambda position: {},
    duration: Callable[[int], float] = lambda position: 0,
    **provenance: object,
) -> EvaluationReport:
    rows = [(f"t{task}", letter) for task, letters in enumerate(tasks) for letter in letters]
    runs = [
        RunRecord(
            task_id,
            f"run-{position + 1:06d}",
            name,
            VERDICTS[letter],
            metrics(position),
            duration(position),
            ERROR_CODES.get(letter),
        )
        for position, (task_id, letter) in enumerate(rows)
    ]
    return evolve(aggregate_runs(name, runs).unwrap(), provenance=Provenance(**provenance))


def summarized(tasks: Sequence[str], **options) -> Summary:
    return summarize(report_of(tasks, **options)).unwrap()


def assessed(before: Sequence[str], after: Sequence[str], **options) -> Assessment:
    return assess(report_of(before, "old", **options), report_of(after, "new", **options)).unwrap()


def assessed_by_score(tasks: Sequence[str], before: float, after: float) -> Assessment:
    """Both sides have the same verdicts, and each gives all its runs one score."""
    sides = (report_of(tasks, metrics=lambda _, score=score: {"score": score}) for score in (before, after))
    return assess(*sides).unwrap()


@st.composite
def report_pairs(draw: st.DrawFn) -> tuple[EvaluationReport, EvaluationReport]:
    """Anything that parses: unequal repetitions, patchy metrics and the largest numbers there are."""
    sizes = draw(st.lists(st.integers(1, 5), min_size=1, max_size=8))
    amounts = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from(
        [1.7976931348623157e308, -1e308]
    )
    metrics = st.dictionaries(st.sampled_from(["costUsd", "a_b_"]), amounts)

    def side(name: str) -> EvaluationReport:
        tasks = [draw(st.text("pfex", min_size=size, max_size=size)) for size in sizes]
        return report_of(tasks, name, lambda _: draw(metrics), lambda _: abs(draw(amounts)))

    return side("old"), side("new")
