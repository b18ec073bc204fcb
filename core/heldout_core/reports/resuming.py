"""What differs between stored results and the evaluation at hand, and whether that evaluation may use their runs."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from attrs import evolve

from heldout_core.errors import ErrorCode, Refusal, returns_result
from heldout_core.reports.comparison import USERS_JUDGE, changed_images, judges_differ
from heldout_core.reports.fingerprints import VARIABLE, at_most_a_few, differing, parts_of
from heldout_core.reports.results_folder import DEFAULT_TIMEOUT, GRADING_OWNERS, JOURNAL, Manifest

# The parts that formats 1 and 2 knew by the digests that are still made.
_AS_IN_EVERY_FORMAT = (
    "version",
    "command",
    "settings",
    "environment",
    "model and its settings",
    "stored runs",
)


class Changes(NamedTuple):
    """What differs that could change a verdict, by name. Concurrency, limits and budget cannot, so they may."""

    agent: list[str]
    judge: list[str]
    conditions: list[str]  # under which the agent runs
    others: list[str]

    @property
    def keep_attempts(self) -> bool:
        return not (self.agent or self.conditions)


def _differing(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return [name for name in {**before, **after} if before.get(name) != after.get(name)]


def _of(owner: str, stored: Manifest, wanted: Manifest, edited: Collection[str]) -> list[str]:
    before, after = parts_of(stored.fingerprints, owner), parts_of(wanted.fingerprints, owner)
    if stored.format_version >= 3:
        return at_most_a_few(differing(before, after))
    # Its digests of code cannot be made again, so a file counts as changed when it is newer than the folder. It knew
    # nothing of variables.
    shared = [f"{owner}'s {what}" for what in (*_AS_IN_EVERY_FORMAT, "seeded configuration")]
    changed = [name for name in shared if name in after and before.get(name) != after[name]]
    return at_most_a_few(changed + [name for name in after if name in edited or VARIABLE in name])


def _conditions(manifest: Manifest) -> dict[str, object]:
    return {
        # Functions had no timeout on the command line, and still have none in the library.
        "timeout": manifest.settings.timeout or DEFAULT_TIMEOUT,
        "wrapper command": manifest.fingerprints.get("wrapper command"),
    }


def _others(manifest: Manifest) -> dict[str, object]:
    return {
        "candidate id": manifest.candidate_id,
        "repetitions": manifest.settings.repetitions,
        "early stopping": manifest.provenance.planned_rounds is None,
        **{
            name: value
            for name, value in manifest.fingerprints.items()
            if name.partition("'s ")[0] not in ("agent", "wrapper command", *GRADING_OWNERS)
        },
    }


def changes(stored: Manifest, wanted: Manifest, edited: Collection[str] = ()) -> Changes:
    """`edited` names the fingerprints of files that are newer than the stored manifest."""
    before, after = stored.provenance, wanted.provenance
    judge = _judge_changes(stored, wanted, edited) + _of("check", stored, wanted, edited)
    conditions, others = (_differing(part(stored), part(wanted)) for part in (_conditions, _others))
    if len({stored.settings.sandbox, wanted.settings.sandbox} - {None}) > 1:
        conditions.append("sandbox")
    if before.stopping and after.stopping and before.stopping != after.stopping:
        others.append("early stopping (its seed, what it asks, or the candidates)")
    if len({before.metadata_digest, after.metadata_digest} - {None}) > 1:
        others.append("metadata")
    agent = _of("agent", stored, wanted, edited) + _of("setup", stored, wanted, edited)
    agent += [f"the image {name}" for name in changed_images(before.images, after.images)]
    if changed_images(before.agent_images, after.agent_images):
        agent.append("agent's installation")
    return Changes(agent, judge, conditions, others)


def _judge_changes(stored: Manifest, wanted: Manifest, edited: Collection[str]) -> list[str]:
    before, after = stored.provenance.judge_digest, wanted.provenance.judge_digest
    changed = _of("judge", stored, wanted, edited)
    if stored.format_version < 3 and after == USERS_JUDGE and parts_of(stored.fingerprints, "judge"):
        return changed
    if before != after and judges_differ(stored.provenance, wanted.provenance):
        return ["judge"] if USERS_JUDGE in (before, after) else changed or ["judge"]
    return changed


def allowing(manifest: Manifest, *allowed: Sequence[str]) -> Manifest:
    names = dict.fromkeys(name for each in (manifest.provenance.allowed_changes, *allowed) for name in each)
    return evolve(manifest, provenance=evolve(manifest.provenance, allowed_changes=tuple(names)))


def asks_the_same(stored: Manifest, wanted: Manifest, found: Changes) -> bool:
    """Whether the attempts of a folder are still those of this evaluation, however they are to be graded."""
    before, after = (
        (list(side.provenance.asked_digests.items()), side.settings.repetitions) for side in (stored, wanted)
    )
    return found.keep_attempts and before == after


def continued(stored: Manifest, wanted: Manifest, found: Changes | None) -> Manifest:
    """The manifest of a folder that goes on, with what still holds for its runs. `found` is None if it has none."""
    wanted = evolve(wanted, attempts_id=stored.attempts_id or wanted.attempts_id)
    if found is None:
        return wanted
    before, after = stored.provenance, wanted.provenance
    provenance = evolve(after, grading_rules=before.grading_rules, labels={**before.labels, **after.labels})
    manifest = evolve(wanted, provenance=provenance, reused_cost=stored.reused_cost or wanted.reused_cost)
    return allowing(manifest, before.allowed_changes, found.agent, found.judge)


def _occupied(folder: object, remedy: str = "") -> Refusal:
    return Refusal(f"{folder} already holds results; {remedy}choose another --out")


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_folder_is_ours(folder: object, files: Collection[str]) -> None:
    """A report or manifest without a journal was put there by someone else."""
    if files and JOURNAL not in files:
        raise _occupied(folder)


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_resume(
    folder: object, found: Changes | None, *, resume: bool, finished: bool, allow_changed: bool
) -> None:
    """A folder with runs in it is only ever continued, on request, by the evaluation that began it.

    `found` is None for a folder that has no manifest.
    """
    if found is None:
        raise _occupied(folder)
    if not resume:
        raise _occupied(folder, "" if finished else "add --resume to finish them, or ")
    overridable, fixed = found.agent + found.judge, found.conditions + found.others
    if changed := fixed if allow_changed else overridable + fixed:
        afresh = f"keep the answers with --reuse {folder} and" if found.keep_attempts else "start afresh with"
        override = "" if fixed else ". If that cannot matter, add --allow-changed"
        raise Refusal(
            f"{folder} cannot be resumed, because these changed: {', '.join(changed)}; "
            f"undo that, or {afresh} another --out{override}"
        )


@returns_result(ErrorCode.INVALID_OPTIONS)
def check_reuse(folder: object, found: Changes, allow_changed: bool) -> None:
    if not (found.keep_attempts or allow_changed):
        raise Refusal(
            f"{folder} cannot be reused, because these changed: {', '.join(found.agent + found.conditions)}; "
            "undo that, or leave out --reuse. If that cannot matter, add --allow-changed"
        )
