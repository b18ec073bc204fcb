"""One candidate's part of an evaluation: its results folder, its kept attempts, and what it has from before."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from threading import Lock

from attrs import evolve

from heldout.agents.base import agent_of
from heldout.candidates import AnyCandidate
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.programs.resources import InForce
from heldout.results.folder import ResultsFolder, StoredResults, read_tries
from heldout.session.identity import Identity
from heldout.session.lineup import Lineup
from heldout.storage.attempts import KeptRuns, RunKeeper
from heldout.storage.store import find_store, is_turned_off, with_revealed
from heldout_core.errors import invalid_options, unwrap
from heldout_core.lifecycle.attempts import Attempt
from heldout_core.lifecycle.recovery import Earlier, gradable, recover, runs_without_verdicts
from heldout_core.lifecycle.reuse import (
    OtherResults,
    Reused,
    as_stored_baseline,
    check_can_be_regraded,
    check_same_setups,
    reused_runs,
    stored_baseline_runs,
    with_reused,
)
from heldout_core.lifecycle.schedule import History, Plan, RunOrder
from heldout_core.lifecycle.settings import Settings
from heldout_core.metrics import FrozenDict
from heldout_core.reports.records import EvaluationReport, Provenance, RunRecord, Work
from heldout_core.reports.results_folder import EXTRACT_KEY, REPORT, Manifest, with_parts
from heldout_core.reports.resuming import Changes, asks_the_same, check_resume, check_reuse, continued
from heldout_core.suites.task import Task


def _parts_of(stored: StoredResults, own: Fingerprint) -> Mapping[str, str]:
    """Those to look at again. Formats 1 and 2 have none, and a setup or a check belongs to tasks that may be gone."""
    is_wanted = stored.manifest.format_version >= 3 and own.owner in ("agent", "judge")
    return stored.manifest.fingerprints if is_wanted else {}


class Side:
    def __init__(self, lineup: Lineup, position: int, settings: Settings, stack: ExitStack) -> None:
        self._settings, self._stack, self._position = settings, stack, position
        name, self._stored = lineup.names[position], None if position else lineup.stored
        self._path = Path(settings.out, name) if settings.out else None
        self._other_path = Path(settings.reuse, name) if settings.reuse and name not in lineup.fresh else None
        self._store = find_store(settings.store)
        self.keeper = RunKeeper(
            self._store, Path(settings.transcripts, name) if settings.transcripts else None
        )
        if self._path and self._store is None and not is_turned_off(settings.store):
            self.keeper.trouble = "there is no home folder for the store; set HOME or HELDOUT_STORE"
        stack.callback(lambda: self.keeper.close(self._is_finished))
        self.runs: dict[str, RunRecord] = {}
        self._provenance = Provenance()
        self._folder: ResultsFolder | None = None
        self._manifest: Manifest | None = None
        # The agent's, the judge's, and those of setups and checks.
        self._fingerprints: Sequence[Fingerprint] = ()
        self._stored_updates: list[int] = []  # how many of each one's are on disk
        self._stored_revision = 0
        self._other: KeptRuns | None = None
        self._reused: Sequence[Reused] = ()
        self._attempts: Mapping[str, Attempt] = {}  # those that are still to be graded
        self._carried_from: str | None = None
        self._retried: set[str] = set()
        self._is_finished = False
        self._lock = Lock()
        self._made = self._regraded = 0
        self._agent_ms = self._whole_ms = 0.0

    def open(
        self, candidate: AnyCandidate, identity: Identity, order: RunOrder, in_force: InForce
    ) -> History:
        """Refuses what cannot be resumed or reused, and changes nothing yet."""
        agent = agent_of(candidate.create_runtime)
        is_regrading, is_adapter = not agent.makes_runs, agent.is_ours and agent.makes_runs
        self._provenance = identity.provenance_of(candidate, self._position, in_force)
        if self._stored:
            self._take_stored(self._stored, identity, order)
        if self._path is None:
            self.runs.update((run.run_id, run.record) for run in self._reused if run.record)
            return History(is_adapter=is_adapter, is_stored=bool(self._stored))
        self._fingerprints = [identity.fingerprints.agent(self._position), *identity.fingerprints.grading]
        manifest = evolve(identity.manifest(candidate, self._provenance), attempts_id=self.keeper.evaluation)
        if self._other_path:
            manifest = self._reuse(self._other_path, manifest, order, identity, is_regrading)
        self._folder = folder = ResultsFolder(self._path, self._stack)
        self._manifest = manifest = self._resume(folder, manifest, order)
        earlier = Earlier(folder.earlier.runs, folder.is_finished)
        tries, self._attempts, self._reused = recover(
            earlier,
            self._own_attempts(manifest, earlier, order, identity),
            self._reused,
            replaces_extract=is_regrading and bool(self._settings.extract),
        )
        for each in tries:
            self._note(each)
        return History(
            tries,
            self._attempts,
            manifest.reused_cost,
            is_finished=folder.is_finished,
            is_adapter=is_adapter,
            is_stored=bool(self._stored),
        )

    def _own_attempts(
        self, manifest: Manifest, earlier: Earlier, order: RunOrder, identity: Identity
    ) -> Mapping[str, Attempt]:
        """Those that an earlier evaluation in this folder kept, and that can be graded now."""
        is_new_folder = manifest.attempts_id == self.keeper.evaluation
        if is_new_folder or not (due := runs_without_verdicts(earlier, order, self._settings.retry_errors)):
            return {}
        kept = KeptRuns(self._store, manifest.attempts_id).attempts(due)
        kept = self.keeper.masker.unmasked(kept, order.tasks, identity.is_users_judge)
        self.keeper.tell_of_masked(kept)
        return gradable(kept, due, identity.is_users_judge)

    def _take_stored(self, stored: EvaluationReport, identity: Identity, order: RunOrder) -> None:
        judge, before = identity.fingerprints.judge, stored.provenance.grading_parts
        parts = {
            **self._provenance.grading_parts,
            **(judge.as_of_now(before) if identity.is_users_judge else {}),
        }
        self._provenance = evolve(self._provenance, grading_parts=FrozenDict(parts))
        wanted = evolve(stored, suite_digest=identity.suite_digest, provenance=self._provenance)
        self._reused = unwrap(stored_baseline_runs(stored, wanted, order, self._settings.allow_changed))
        self._provenance = as_stored_baseline(stored.provenance, self._provenance)
        self._carried_from = stored.provenance.date

    def _changes(self, stored: StoredResults, wanted: Manifest) -> Changes:
        """What earlier runs were seen to read is looked at again first."""
        parts: dict[str, str] = {}
        changed_at: dict[str, float] = {}
        for each in self._fingerprints:
            parts |= each.as_of_now(_parts_of(stored, each))
            changed_at |= each.times_of_files() if stored.manifest.format_version < 3 else {}
        return stored.changes(with_parts(wanted, parts), changed_at)

    def _in_full(self, found: Changes) -> Changes:
        """For a refusal, which may name the files that a results folder withholds."""

        def in_full(name: str) -> str:
            for each in self._fingerprints:
                name = each.in_full(name)
            return name

        return found._replace(agent=list(map(in_full, found.agent)), judge=list(map(in_full, found.judge)))

    def _take_over(self, stored: StoredResults, with_judge: bool) -> None:
        agent, judge, *_ = self._fingerprints
        for each in (agent, judge) if with_judge else (agent,):
            each.take_over(_parts_of(stored, each))

    def _reuse(
        self, path: Path, wanted: Manifest, order: RunOrder, identity: Identity, regrade: bool
    ) -> Manifest:
        stored, journal = read_tries(path)
        found, self._other = self._changes(stored, wanted), KeptRuns(self._store, stored.manifest.attempts_id)
        unwrap(check_reuse(path, self._in_full(found), self._settings.allow_changed or regrade))
        kept = self.keeper.masker.unmasked(self._other.attempts(), order.tasks, identity.is_users_judge)
        other = OtherResults(stored.manifest, journal.runs, kept, (path / REPORT).exists())
        same_judge = not (regrade or found.judge or EXTRACT_KEY in found.others)
        self._reused = unwrap(
            reused_runs(
                other, wanted, order, same_judge=same_judge, judge_reads_files=identity.is_users_judge
            ),
            path,
        )
        if regrade and not self._settings.allow_changed:
            unwrap(check_same_setups(stored.manifest.provenance, wanted.provenance), path)
        if regrade:
            unwrap(check_can_be_regraded(other, order), path)
        else:
            taken = {run.old_run_id for run in self._reused}
            self.keeper.tell_of_masked({run_id: kept[run_id] for run_id in kept.keys() - taken})
        if regrade and (missing := (sum(order.only) or len(order)) - len(self._reused)):
            raise invalid_options(
                f"{path}: {missing:,} of {len(order):,} attempts are not kept whole in the store, which may have been "
                "off, moved or full; name it with --store, or make those runs again with heldout run --reuse"
            )
        self._take_over(stored, with_judge=same_judge)
        self._carried_from = stored.first_date if self._reused else None
        return with_reused(stored.manifest, wanted, self._reused, found, regrade)

    def _resume(self, folder: ResultsFolder, wanted: Manifest, order: RunOrder) -> Manifest:
        settings, stored = self._settings, folder.stored
        found, resume = stored and self._changes(stored, wanted), settings.resume or settings.retry_errors
        if folder.has_runs:
            allowed = settings.allow_changed
            unwrap(
                check_resume(
                    folder.path,
                    found and self._in_full(found),
                    resume=resume,
                    finished=folder.is_finished,
                    allow_changed=allowed,
                )
            )
            folder.read_runs(wanted.candidate_id, order)
        if not (
            stored and found and resume and (folder.has_runs or asks_the_same(stored.manifest, wanted, found))
        ):
            return wanted
        self._take_over(stored, with_judge=folder.has_runs)
        self._carried_from = self._carried_from if self._stored else stored.first_date
        return continued(stored.manifest, wanted, found if folder.has_runs else None)

    def begin(self, plan: Plan, tasks: Sequence[Task]) -> int:
        """Take over the runs from before, and return how many of them need nothing more."""
        due = sum(plan.is_due(run, self._position) for run in self.runs.values())
        if not (self._folder and self._manifest):
            self.keeper.begin(self.keeper.evaluation, None)
            return len(self.runs)
        provenance = evolve(self._manifest.provenance, work=Work(carried_from=self._carried_from))
        self._folder.begin(
            self._with_all_parts(evolve(self._manifest, provenance=provenance)), retrying=due > 0
        )
        is_idle = self._folder.is_finished and not due
        self.keeper.begin(self._manifest.attempts_id or self.keeper.evaluation, None if is_idle else tasks)
        for run in self._reused:
            if self._other:
                self.keeper.take_over(self._other, run)
            if run.record:
                self._folder.journal.append(run.record)
        self._reused = ()
        return len(self.runs) - due

    def _with_all_parts(self, manifest: Manifest) -> Manifest:
        with self._lock:
            self._stored_updates = [len(each.updates) for each in self._fingerprints]
            return with_parts(
                manifest, {name: value for each in self._fingerprints for name, value in each.updates}
            )

    def store_new_parts(self, revision: int) -> None:
        """Of what runs have been seen to read and write. `revision` is that of the evaluation's fingerprints."""
        if (
            revision == self._stored_revision
            or not (self._folder and self._stored_updates)
            or self._is_finished
        ):
            return
        with self._lock:
            new: list[tuple[str, str]] = []
            for position, each in enumerate(self._fingerprints):
                own = each.updates[self._stored_updates[position] :]
                self._stored_updates[position] += len(own)
                new += own
            if new:
                self._folder.add_parts(new)
            self._stored_revision = revision

    def store(self, run: RunRecord) -> None:
        if self._folder:
            self._folder.journal.append(run)
        if run.run_id in self.runs:
            self._retried.add(run.run_id)
        kept, agent_ms = self._attempts.get(run.run_id), 1000 * self.keeper.agent_seconds.pop(run.run_id, 0)
        with self._lock:
            self._made, self._regraded = self._made + (kept is None), self._regraded + (kept is not None)
            self._agent_ms += kept.agent_ms if kept else agent_ms
            self._whole_ms += run.duration_ms

    def _note(self, run: RunRecord) -> None:
        if run.run_id in self.runs:
            self._retried.add(run.run_id)
        self.runs[run.run_id] = run

    def finish(
        self, order: RunOrder, counted: Sequence[Sequence[int]] | None, identity: Identity
    ) -> EvaluationReport:
        is_timed, own = self._settings.clock is None, counted[self._position] if counted else None
        used = sum(own) if own else len(self.runs)
        paid_for = used if self._stored else len(self.runs)
        work = Work(
            made_runs=self._made,
            regraded_runs=self._regraded,
            carried_runs=max(paid_for - self._made - self._regraded, 0),
            spare_runs=paid_for - used,
            carried_from=self._carried_from,
            agent_ms=self._agent_ms if is_timed else None,
            harness_ms=max(self._whole_ms - self._agent_ms, 0) if is_timed else None,
        )
        known = self._manifest.provenance if self._manifest else self._provenance
        if not self._stored:
            known = evolve(known, grading_parts=identity.grading_parts())
        provenance = with_revealed(
            evolve(known, retried_runs=len(self._retried) or known.retried_runs, work=work),
            self._settings.store,
        )
        report = order.report(self.runs, own, identity.suite_digest, provenance)
        if self._folder and self._manifest and self._has_news(self._folder, report):
            self._folder.finish(self._with_all_parts(self._manifest), report)
        self._is_finished = True
        return report

    def _has_news(self, folder: ResultsFolder, report: EvaluationReport) -> bool:
        """A finished folder that is only asked again keeps its own record of when its runs were made."""
        if self._made or self._regraded or not (folder.stored and folder.holds(report)):
            return True
        before, provenance = folder.stored.manifest.provenance, report.provenance
        return (before.allowed_changes, before.labels) != (provenance.allowed_changes, provenance.labels)
