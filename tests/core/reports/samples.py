"""Reports to test with."""

from pathlib import Path

from attrs import evolve
from hypothesis import strategies as st

from heldout_core import RunRecord, Task, Verdict, aggregate_runs
from heldout_core.reports.records import Provenance
from heldout_core.reports.results_folder import FORMAT_VERSION, Manifest, StoredSettings, described
from heldout_core.suites.identity import asked_digest, graded_digest, suite_aspects, suite_digest
from heldout_core.suites.task import ExpectedEvidence

FIXTURES = Path(__file__).parents[3] / "fixtures"
GOLDEN = (FIXTURES / "golden-report.json").read_text()
REMEDY = "use the report as it was written, or run the evaluation again"


def row(number, verdict, candidate_id="agent", metrics=None, duration_ms=0):
    code = "MODEL_TIMEOUT" if verdict == "error" else None
    return RunRecord(
        f"t{number}", f"run-{number:06d}", candidate_id, Verdict(verdict), metrics or {}, duration_ms, code
    )


def report_of(*verdicts, candidate_id="agent"):
    rows = [row(number, verdict, candidate_id) for number, verdict in enumerate(verdicts, 1)]
    return aggregate_runs(candidate_id, rows).unwrap()


VERDICTS = st.sampled_from(["pass", "fail", "error"])
_NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
_METRICS = st.dictionaries(st.text("aZ9_.-", max_size=3).map("m".__add__), _NUMBERS, max_size=3)
REPORTS = st.lists(st.tuples(VERDICTS, _METRICS, _NUMBERS.map(abs)), min_size=1, max_size=5).map(
    lambda drawn: aggregate_runs(
        "agent", [row(number, verdict, "agent", *rest) for number, (verdict, *rest) in enumerate(drawn, 1)]
    ).unwrap()
)


def manifest_of(tasks, repetitions=1, fingerprints=None, timeout=None, sandbox=None, **provenance):
    settings = StoredSettings(
        tasks=len(tasks),
        repetitions=repetitions,
        concurrency=1,
        timeout=timeout,
        cleanup_timeout_ms=1000,
        limits="standard",
        sandbox=sandbox,
    )
    digests = {
        "asked_digests": {task.id: asked_digest(task) for task in tasks},
        "graded_digests": {task.id: graded_digest(task, with_metadata=False) for task in tasks},
    }
    return Manifest(
        format_version=FORMAT_VERSION,
        candidate_id="agent",
        suite_digest=suite_digest(suite_aspects(tasks)),
        settings=settings,
        provenance=Provenance(**digests | provenance),
        fingerprints=fingerprints or {},
    )


def tasks_of(*questions):
    """Each is written `id:prompt:answer`."""
    return [
        Task(id=name, prompt=prompt, expected_public_evidence=ExpectedEvidence((answer,)))
        for name, prompt, answer in (each.split(":") for each in questions)
    ]


def results_of(tasks, *verdicts, **provenance):
    """A report with its manifest's facts. Each task's verdicts are a string: `p`ass, `f`ail or `e`rror."""
    names, rounds = {"p": "pass", "f": "fail", "e": "error"}, max(map(len, verdicts))
    rows = [
        evolve(row(position * rounds + earlier + 1, names[letter]), task_id=task.id)
        for position, (task, letters) in enumerate(zip(tasks, verdicts, strict=True))
        for earlier, letter in enumerate(letters)
    ]
    return described(aggregate_runs("agent", rows).unwrap(), manifest_of(tasks, rounds, **provenance))


def in_format_1(stored):
    """A manifest or a report, without a digest for each task."""
    old = evolve(stored, provenance=evolve(stored.provenance, asked_digests={}, graded_digests={}))
    return evolve(old, format_version=1) if isinstance(old, Manifest) else old
