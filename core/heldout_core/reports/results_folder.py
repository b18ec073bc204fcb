"""The files of a results folder beside its report, and what may resume one.

The manifest says what the folder was made from, in digests and settings only. The journal has a header line,
then one report row for each finished run, in the order they ended. Format 1 lacks each task's own digests, and
formats 1 and 2 know an agent's and a judge's code by digests that cannot be made again. They are read as they stand,
and become format 3 when they are resumed.

While an evaluation is under way, each line of a further file adds to the manifest's fingerprints what its runs were
seen to use. Those are moved into the manifest when it finishes.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, ClassVar, cast

from attrs import evolve, frozen

from heldout_core.digests import digest
from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.messages import Verdict
from heldout_core.metrics import FrozenDict
from heldout_core.reports.comparison import USERS_JUDGE
from heldout_core.reports.fingerprints import parts_of
from heldout_core.reports.records import (
    EvaluationReport,
    Provenance,
    RunRecord,
    check_run,
    strings_by_name,
    tally,
)
from heldout_core.reports.serialization import run_text
from heldout_core.validation import values
from heldout_core.validation.converter import KeyStyle, convert, unstructure
from heldout_core.validation.json_text import json_or_none, parse_json
from heldout_core.validation.values import Identifier

REPORT = "report.json"
MANIFEST = "manifest.json"
JOURNAL = "journal.jsonl"
USED = "used.jsonl"
RESULT_FILES = (REPORT, MANIFEST, JOURNAL, USED)
SIDES = ("baseline", "candidate")  # the results folders of a duel
FORMAT_VERSION = 3
GRADING_OWNERS = ("judge", "check", "setup")
EXTRACT_KEY = "extract pattern"
DEFAULT_TIMEOUT = 600
JOURNAL_HEADER = b'{"formatVersion":%d}\n' % FORMAT_VERSION


def _attempts_id(value: object) -> str:
    if not (name := values.string(value)).isalnum():  # it becomes a part of a path
        raise Refusal("is not one that heldout wrote; use the manifest as it was written")
    return name


@frozen(kw_only=True)
class StoredSettings:
    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_JSON

    tasks: int
    repetitions: int
    concurrency: int
    timeout: float | None
    cleanup_timeout_ms: float
    limits: str
    sandbox: str | None  # None when no program was run


@frozen(kw_only=True)
class Manifest:
    key_style: ClassVar[KeyStyle] = KeyStyle.OPEN_JSON

    format_version: int
    candidate_id: Identifier
    suite_digest: str
    settings: StoredSettings
    provenance: Provenance
    # Digests of everything else that a resumed evaluation must share, by the name a refusal uses.
    fingerprints: Annotated[Mapping[str, str], strings_by_name]
    # Set when the evaluation finishes; it ties the manifest to the report beside it.
    report_digest: str | None = None
    # The name of its attempts in the store, and what those that came from other results had cost.
    attempts_id: Annotated[str, _attempts_id] | None = None
    reused_cost: float = 0


def check_format_version(data: object) -> None:
    """Checked before anything else, since a later format may differ in every other field."""
    version = data.get("formatVersion") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise Refusal("has no formatVersion that heldout wrote; use another results folder")
    if version > FORMAT_VERSION:
        raise Refusal(
            f"has format version {version}, and this heldout reads {FORMAT_VERSION}; upgrade heldout"
        )


def manifest_text(manifest: Manifest) -> str:
    """The fingerprints may be many, and are plain already. The provenance's parts are copies of some of them."""
    rest = evolve(
        manifest, fingerprints={}, provenance=evolve(manifest.provenance, grading_parts=FrozenDict())
    )
    data = cast(dict[str, object], unstructure(rest)) | {"fingerprints": dict(manifest.fingerprints)}
    return json.dumps(data, indent=2) + "\n"


def with_parts(manifest: Manifest, parts: Mapping[str, str]) -> Manifest:
    """The same manifest with more or newer fingerprints."""
    fingerprints = FrozenDict({**manifest.fingerprints, **parts})
    grading = parts_of(fingerprints, *GRADING_OWNERS) if manifest.format_version >= 3 else {}
    if manifest.provenance.judge_digest != USERS_JUDGE:
        grading = parts_of(grading, "check", "setup")
    return evolve(
        manifest,
        fingerprints=fingerprints,
        provenance=evolve(manifest.provenance, grading_parts=FrozenDict(grading)),
    )


def used_line(parts: Iterable[tuple[str, str]]) -> bytes:
    """It starts with a line break too, so that a line which a kill cut short cannot spoil the next."""
    return f"\n{json.dumps(dict(parts))}\n".encode()


def parse_used(text: str) -> dict[str, str]:
    """A line that was cut short is passed over: the run that it is about was not recorded."""
    parts: dict[str, str] = {}
    for line in text.splitlines():
        if isinstance(found := json_or_none(line), dict):
            parts.update((str(name), str(value)) for name, value in found.items())
    return parts


@returns_result(ErrorCode.INVALID_REPORT)
def parse_manifest(text: str) -> Manifest:
    data = parse_json(text)
    check_format_version(data)
    return with_parts(convert(data, Manifest), {})


def with_report(manifest: Manifest, report: EvaluationReport, text: str) -> Manifest:
    return evolve(manifest, provenance=report.provenance, report_digest=digest([text]))


def conditions(timeout: float | None, sandbox: str | None) -> Mapping[str, str]:
    return FrozenDict(
        {"timeout": f"{timeout:g} s" if timeout else "none"} | ({"sandbox": sandbox} if sandbox else {})
    )


def described(report: EvaluationReport, manifest: Manifest) -> EvaluationReport:
    """A report with what its manifest knows. Format 1 has some of that only in its settings."""
    made, settings = manifest.provenance, manifest.settings
    if manifest.format_version == 1:
        made = evolve(
            made,
            conditions=conditions(settings.timeout, settings.sandbox),
            in_rounds=bool(made.planned_rounds),
        )
    if made.planned_rounds and not made.stopping and manifest.report_digest:
        made = evolve(made, skipped_runs=max(0, settings.tasks * made.planned_rounds - len(report.runs)))
    return evolve(report, suite_digest=manifest.suite_digest, provenance=made)


def describes(manifest: Manifest, canonical_text: str) -> bool:
    return manifest.report_digest == digest([canonical_text])


@frozen
class Journal:
    runs: tuple[RunRecord, ...]  # a run that was retried is here once for each try
    whole_bytes: int  # anything after this is a record that was cut short

    def last_tries(self) -> tuple[RunRecord, ...]:
        """One record for each run, in the order of a report."""
        last = {run.run_id: run for run in self.runs}
        return tuple(last[run_id] for run_id in sorted(last))


def journal_line(run: RunRecord) -> bytes:
    return f"{run_text(run)}\n".encode()


def _run_of(
    line: str, candidate_id: str, task_of_run: Mapping[str, str] | None, settled: Collection[str]
) -> RunRecord:
    run = convert(parse_json(line), RunRecord)
    try:
        check_run(run, candidate_id)
    except Refusal as refusal:
        raise Refusal(" ".join(refusal.problems[0])) from None
    if (task_of_run is not None and task_of_run.get(run.run_id) != run.task_id) or run.run_id in settled:
        raise Refusal("is not a run that this evaluation had left to do")
    return run


@returns_result(ErrorCode.INVALID_REPORT)
def parse_journal(
    lines: Iterable[bytes], candidate_id: str, task_of_run: Mapping[str, str] | None = None
) -> Journal:
    """Read the whole lines of a journal, each of which must be a run of the plan, if that is given."""
    runs: list[RunRecord] = []
    settled: set[str] = set()
    whole_bytes = 0
    for number, line in enumerate(lines, 1):
        if not line.endswith(b"\n"):
            break
        whole_bytes += len(line)
        text = line.decode(errors="replace").rstrip()
        if number == 1:
            check_format_version(json_or_none(text))
            continue
        try:
            runs.append(run := _run_of(text, candidate_id, task_of_run, settled))
        except Refusal as refusal:
            raise Refusal(f"line {number}: {refusal}. Delete that line and its run is done again") from None
        if run.verdict is not Verdict.ERROR:
            settled.add(run.run_id)
    return Journal(tuple(runs), whole_bytes)


@returns_result(ErrorCode.INVALID_REPORT)
def partial_report(manifest: Manifest, journal: Journal) -> EvaluationReport:
    """The runs so far of an evaluation that is not finished, marked as that."""
    rows = journal.last_tries()
    if not rows:
        raise Refusal("holds no finished run yet; run its command again with --resume")
    planned = manifest.settings.tasks * manifest.settings.repetitions
    report = described(EvaluationReport(manifest.candidate_id, rows, tally(rows)), manifest)
    return evolve(report, provenance=evolve(report.provenance, planned_runs=planned, work=None))
