"""Describing an evaluation: by digests for its report and manifest, and by the paths that agents must not read."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from heldout.agents.base import agent_of
from heldout.candidates import AnyCandidate
from heldout.fingerprints.surroundings import Surroundings
from heldout.grading.base import grader_of
from heldout.programs.resources import InForce
from heldout.results.folder import utc_date
from heldout.sandbox.hidden import HiddenPaths
from heldout.sandbox.search import TaskSearch
from heldout.session.assembly import run_timeout
from heldout.session.fingerprints import Fingerprints
from heldout.storage.store import store_roots
from heldout_core.digests import digest
from heldout_core.lifecycle.schedule import RunOrder
from heldout_core.lifecycle.settings import Settings
from heldout_core.limits import LARGE_LIMITS, STANDARD_LIMITS
from heldout_core.metrics import FrozenDict
from heldout_core.programs.secret_digests import command_digest
from heldout_core.reports.records import GRADING_RULES, Provenance, Stopping
from heldout_core.reports.results_folder import (
    EXTRACT_KEY,
    FORMAT_VERSION,
    RESULT_FILES,
    Manifest,
    StoredSettings,
    conditions,
)
from heldout_core.suites.identity import (
    asked_digest,
    dependent_tasks,
    graded_digest,
    metadata_digest,
    suite_aspects,
    suite_digest,
    tasks_by_tag,
)
from heldout_core.suites.omissions import omissions


def _commit() -> str | None:
    """That of the checkout which the working folder is in."""
    here = Path.cwd()
    if not any((folder / ".git").exists() for folder in (here, *here.parents)):
        return None
    import subprocess  # noqa: PLC0415 - heavy

    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout.strip()
    return None


class Identity:
    """What all the candidates of an evaluation have in common, worked out once."""

    def __init__(
        self,
        candidates: Sequence[AnyCandidate],
        order: RunOrder,
        settings: Settings,
        names: Sequence[str],
        stopping: Stopping | None,
    ) -> None:
        self._tasks = tasks = order.tasks
        self._settings, self._names = settings, names
        self._aspects = suite_aspects(tasks)
        self.suite_digest = suite_digest(self._aspects)
        self._suites = frozenset(task.source for task in tasks if task.source)
        self._private = [*store_roots(settings.store), *filter(None, [settings.transcripts])]
        self._judge = judge = grader_of(settings.chosen_judge)
        self.is_users_judge = is_users = judge.reads_files
        self.search = TaskSearch(tasks)
        self.fingerprints = Fingerprints(
            [agent_of(candidate.create_runtime) for candidate in candidates],
            judge,
            tasks,
            Surroundings(self._private_paths()),
            is_confined=settings.sandbox.name in ("landlock", "container") or bool(settings.image),
        )
        self.provenance = Provenance(
            judge_digest=judge.digest(self.fingerprints.judge),
            split=tasks[0].split,
            planned_rounds=settings.repetitions if stopping else None,
            stopping=stopping,
            in_rounds=order.in_rounds,
            groups=dependent_tasks(tasks),
            metadata_digest=metadata_digest(tasks) if is_users else None,
            grading_rules=GRADING_RULES,
            unproven_tasks=tuple(task.id for task in tasks if task.check and not task.solution_files),
            asked_digests=FrozenDict({task.id: asked_digest(task) for task in tasks}),
            graded_digests=FrozenDict({task.id: graded_digest(task, is_users) for task in tasks}),
            not_carried_out=omissions(tasks, judge.ignores_rubrics),
            tags=FrozenDict(tasks_by_tag(tasks)),
            labels=settings.labels or FrozenDict(),
            date=utc_date(),
            commit=_commit() if settings.out else None,
        )

    def grading_parts(self) -> Mapping[str, str]:
        """As far as the runs so far have shown them."""
        judge, *steps = self.fingerprints.grading
        counted = [judge, *steps] if self.is_users_judge else steps
        return FrozenDict({name: value for each in counted for name, value in each.parts.items()})

    def _sandbox(self, candidate: AnyCandidate) -> str | None:
        is_program = agent_of(candidate.create_runtime).is_program
        is_contained = self._settings.image or all(task.container for task in self._tasks)
        return (
            ("container" if is_contained else self._settings.sandbox.name)
            if is_program or any(task.setup or task.check for task in self._tasks)
            else None
        )

    def provenance_of(self, candidate: AnyCandidate, side: int, in_force: InForce) -> Provenance:
        own = conditions(run_timeout(candidate, self._settings), self._sandbox(candidate))
        if in_force.confinement and self._sandbox(candidate):
            own = FrozenDict({**own, "confinement": in_force.confinement})
        return evolve(
            self.provenance,
            side=side,
            grading_parts=self.grading_parts(),
            conditions=own,
            files_with_tasks=len(self.search.found),
            images=FrozenDict(sorted(in_force.images.items())),
            agent_images=FrozenDict(sorted(in_force.agent_images.items())),
        )

    def manifest(self, candidate: AnyCandidate, provenance: Provenance) -> Manifest:
        """It has no parts of the agent or the judge yet."""
        settings = self._settings
        # A program's own pattern is among its settings.
        extract = None if agent_of(candidate.create_runtime).extract else settings.extract
        return Manifest(
            format_version=FORMAT_VERSION,
            candidate_id=candidate.id,
            suite_digest=self.suite_digest,
            settings=StoredSettings(
                tasks=len(self._tasks),
                repetitions=settings.repetitions,
                concurrency=settings.concurrency,
                timeout=run_timeout(candidate, settings),
                cleanup_timeout_ms=settings.cleanup_timeout_ms,
                limits={STANDARD_LIMITS: "standard", LARGE_LIMITS: "large"}.get(settings.limits, "custom"),
                sandbox=self._sandbox(candidate),
            ),
            provenance=provenance,
            fingerprints={
                **self._aspects,
                "agent's version": digest([candidate.version or ""]),
                "wrapper command": command_digest(settings.sandbox.wrapper),
                "kind of evaluation (run or duel)": digest([str(len(self._names))]),
                **({EXTRACT_KEY: digest([extract])} if extract else {}),
            },
        )

    def _private_paths(self) -> HiddenPaths:
        folders = filter(None, [self._settings.out, self._settings.reuse])
        results = [
            os.path.join(out, side, name)
            for out in folders
            for side in ("", *self._names)
            for name in RESULT_FILES
        ]
        return HiddenPaths(self._suites, frozenset([*self._private, *results]), search=self.search)

    def hidden_paths(self) -> HiddenPaths:
        code = self._judge.code_paths(self.fingerprints.judge)
        script = getattr(sys.modules.get("__main__"), "__file__", None) or ""
        harness_code = frozenset([*code, *self.fingerprints.judges_data, script])
        return evolve(self._private_paths(), harness_code=harness_code)
