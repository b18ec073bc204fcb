"""The answer that every format leads with, what a reader must know before trusting it, and why a gate passed."""

import re
from collections.abc import Iterator, Sequence

from heldout_core.display import counted
from heldout_core.rendering.document import (
    date,
    label,
    mean_score,
    name,
    names,
    p_value,
    percent,
    percent_between,
    plain,
    points,
    points_between,
    score_between,
)
from heldout_core.reports.comparison import EvaluationComparison
from heldout_core.statistics.assessment import Assessment, Change
from heldout_core.statistics.decision import Decision, added
from heldout_core.statistics.gates import GateCheck, GateResult, GateRule
from heldout_core.statistics.metric_limits import TIME
from heldout_core.statistics.stopping import Ending
from heldout_core.statistics.summary import Summary
from heldout_core.suites.task import Split

_NOT_IN_A_FILE_NAME = re.compile(r"[^\w ,'./-]")
# With this share of its replies unreadable, a result says more of how they were read than of the agent.
_MANY_UNREADABLE = 0.2
_SIDES_NAMED = 3
# Each summary with the words that say whose it is, such as " of the baseline".
Sides = Sequence[tuple[str, Summary]]


def _replies(summary: Summary) -> int:
    return summary.totals.total_runs - summary.totals.error_runs


def _has_many_unreadable(summary: Summary) -> bool:
    return summary.unreadable_runs > 0 and summary.unreadable_runs / _replies(summary) >= _MANY_UNREADABLE


def _unreadable(sides: Sides) -> str:
    counts = [f"{own.unreadable_runs:,} of the {_replies(own):,} replies{whose}" for whose, own in sides]
    if len(counts) > _SIDES_NAMED:
        counts[_SIDES_NAMED:] = [f"some of {len(counts) - _SIDES_NAMED:,} more"]
    return (
        f"answer could be read in {' and '.join(counts)}, which failed for that; "
        "use --extract to say where the answer stands"
    )


def unreadable_clause(sides: Sides) -> str:
    """The end of a first sentence, for the sides in which many replies could not be read."""
    with_many = [(whose, summary) for whose, summary in sides if _has_many_unreadable(summary)]
    return f"; no {_unreadable(with_many)}" if with_many else ""


def unreadable_notes(sides: Sides) -> Iterator[str]:
    """For the sides with too few for the first sentence."""
    if with_few := [
        (whose, own) for whose, own in sides if own.unreadable_runs and not _has_many_unreadable(own)
    ]:
        yield f"No {_unreadable(with_few)}."


def summary_answer(summary: Summary) -> str:
    rate, totals = summary.pass_rate, summary.totals
    errors = f", with {counted(totals.error_runs, 'error')}" if totals.error_runs else ""
    planned = summary.report.provenance.planned_runs
    partial = f"Partial, with {totals.total_runs:,} of {planned:,} runs done: " if planned else ""
    if (skipped := summary.report.provenance.skipped_runs) and not planned:
        partial = f"Stopped early, after {totals.total_runs:,} of {totals.total_runs + skipped:,} runs: "
    return (
        f"{partial}{name(summary.candidate_id)} passed {totals.passed_runs:,} of {counted(totals.total_runs, 'run')} "
        f"on {counted(len(summary.tasks), 'task')}{errors}: {percent(rate.value)} "
        f"(95% interval {percent_between(rate)}){unreadable_clause([('', summary)])}."
    )


def _figures(assessment: Assessment, change: Change | None = None, is_score: bool = False) -> str:
    """Of the pass rate over all runs, unless another change is given."""
    before, after = assessment.baseline, assessment.candidate
    old, new = (
        (change.baseline, change.candidate) if change else (before.pass_rate.value, after.pass_rate.value)
    )
    delta, chance = (change or assessment).delta, (change or assessment).p_value
    did = (
        f"scored {new:.3f} against {old:.3f}" if is_score else f"passed {percent(new)} against {percent(old)}"
    )
    # After an early stop, p says only that the rule was met.
    test = "" if assessment.ending else f", {p_value(chance)}"
    return (
        f"candidate {name(after.candidate_id)} {did} for baseline {name(before.candidate_id)}, "
        f"{points(delta.value)} points (95% interval {points_between(delta)}{test})"
    )


def _rates(assessment: Assessment) -> str:
    return f"{percent(assessment.candidate.pass_rate.value)} against {percent(assessment.baseline.pass_rate.value)}"


def _has_own_errors(assessment: Assessment) -> bool:
    return any(task.score != task.tested for task in assessment.tasks)


def _rise_in_errors(assessment: Assessment) -> str:
    before, after = assessment.baseline, assessment.candidate
    total = added(task.tested for task in assessment.tasks)
    errors = "errors other than its own" if _has_own_errors(assessment) else "errors"
    return (
        f"candidate {name(after.candidate_id)} had {errors} in {percent(total.candidate_errors / total.pairs)} of its "
        f"runs against {percent(total.baseline_errors / total.pairs)} for baseline {name(before.candidate_id)}, "
        "which is more than a short outage explains"
    )


def _regression(assessment: Assessment) -> str:
    """It leads with what fell, which need not be the pass rate."""
    after, answered = assessment.candidate, assessment.answered
    if assessment.dropped_overall:
        return _figures(assessment) + ("; the loss comes from errors" if assessment.due_to_errors else "")
    if answered and answered.decision is Decision.REGRESSED:
        which = "were not set aside" if _has_own_errors(assessment) else "both answered"
        where = f"in the {counted(answered.pairs, 'pair')} of runs that {which}"
        return f"{where}, {_figures(assessment, answered)}; errors hide this over all runs, at {_rates(assessment)}"
    if assessment.score and assessment.score.decision is Decision.REGRESSED:
        cause = _figures(assessment, assessment.score, is_score=True)
    elif assessment.broken_tasks:
        cause = f"candidate {name(after.candidate_id)} broke {names(assessment.broken_tasks)}"
    else:
        cause = _rise_in_errors(assessment)
    return f"{cause}; over all tasks it passed {_rates(assessment)}"


def _doubt(assessment: Assessment) -> str:
    cause = ""
    if assessment.due_to_errors:
        what = (
            "gain depends on the baseline"
            if assessment.delta.value > 0
            else "loss depends on a burst of the candidate"
        )
        cause = f", but the {what}'s errors"
    if not assessment.possible_drop:
        return f"{cause}; the interval rules out a drop"
    why = " if the baseline's errors were passes" if assessment.possible_drop > -assessment.delta.low else ""
    return f"{cause}; a drop of up to {points(assessment.possible_drop)[1:]} points is consistent with the data{why}"


def _improvement(assessment: Assessment) -> str:
    if assessment.delta.low > 0:
        gain = _figures(assessment)
    else:
        gain = f"{_figures(assessment, assessment.score, is_score=True)}; it passed {_rates(assessment)}"
    return f"{gain}, but it broke {names(assessment.broken_tasks)}" if assessment.broken_tasks else gain


def _finding(assessment: Assessment) -> str:
    if assessment.decision is Decision.REGRESSED:
        return f"Regressed: {_regression(assessment)}"
    if assessment.answered is None:
        for whose, side in (("baseline", assessment.baseline), ("candidate", assessment.candidate)):
            if side.totals.error_runs == side.totals.total_runs:
                return f"No comparison is possible: every run of {whose} {name(side.candidate_id)} ended in an error"
        return "No comparison is possible: in every pair of runs, one side ended in an error"
    if assessment.decision is Decision.INCONCLUSIVE:
        return f"Inconclusive: {_figures(assessment)}{_doubt(assessment)}"
    return f"Improved: {_improvement(assessment)}"


def _sides(assessment: Assessment) -> Sides:
    return (" of the baseline", assessment.baseline), (" of the candidate", assessment.candidate)


def assessment_answer(assessment: Assessment) -> str:
    return f"{_finding(assessment)}{unreadable_clause(_sides(assessment))}."


def origin_notes(*sides: tuple[str, Summary]) -> Iterator[str]:
    if any(summary.report.provenance.split is Split.DEV for _, summary in sides):
        yield "These are tasks of the dev split, so this is not a held-out result."
    most_grouped = min(
        (summary for _, summary in sides), key=lambda each: each.independent_tasks - len(each.tasks)
    )
    if (units := most_grouped.independent_tasks) < (tasks := len(most_grouped.tasks)):
        pieces = counted(units, "piece")
        yield f"Tasks that share a prompt or a group count as one, so these {tasks:,} are {pieces} of evidence."
    if (
        len({summary.report.provenance.grading_rules for _, summary in sides if summary.report.suite_digest})
        > 1
    ):
        yield "Two releases of heldout graded the sides, and they read replies differently; run the older side again."
    if any(summary.report.provenance.source for _, summary in sides) and len(sides) > 1:
        yield "Tasks were matched by id alone, so an edited task would go unnoticed."
    origins = dict.fromkeys(filter(None, (summary.report.provenance.verdicts_from for _, summary in sides)))
    if origins:
        yield f"Imported verdicts were read from {' and '.join(map(label, origins))}."
    for whose, summary in sides:
        if omitted := summary.report.provenance.not_carried_out:
            yield f"Not carried out, so no part of the result{whose}: {', '.join(map(label, omitted))}."
        if (retried := summary.report.provenance.retried_runs) > 0:
            yield f"Retried after an error: {counted(retried, 'run')}{whose}. Only the last try is counted."
        if files := summary.report.provenance.files_with_tasks:
            where = f"{counted(files, 'file')} beside the agent{whose}"
            yield f"Held-out tasks were found in {where}, which may mean contamination."
        if allowed := summary.report.provenance.allowed_changes:
            changed = ", ".join(_NOT_IN_A_FILE_NAME.sub("?", each) for each in allowed)
            yield f"A change{whose} was overridden with --allow-changed, so the runs may not be alike: `{changed}`."
    if revealed := max(summary.report.provenance.revealed_tasks for _, summary in sides):
        verb = "has" if revealed == 1 else "have"
        yield f"{counted(revealed, 'task')} of this suite {verb} been looked at with --reveal."


def _work_notes(*sides: tuple[str, Summary]) -> Iterator[str]:
    for whose, summary in sides:
        if (work := summary.report.provenance.work) is None:
            continue
        today, then = date(summary.report.provenance.date, 10), date(work.carried_from, 16)
        regraded = f", {work.regraded_runs:,} graded again from kept attempts" if work.regraded_runs else ""
        since = f" from {then} UTC" if then and work.carried_runs + work.regraded_runs else ""
        if work.made_runs or regraded:
            made = f"{work.made_runs:,} made now ({today}){regraded}"
            yield f"Runs{whose}: {made}, {work.carried_runs:,} carried over{since}."
        else:
            yield f"No run{whose} was made now: {work.carried_runs:,} carried over{since}."


def summary_notes(summary: Summary) -> Iterator[str]:
    yield from unreadable_notes([("", summary)])
    yield from origin_notes(("", summary))
    yield from _work_notes(("", summary))
    if summary.report.provenance.skipped_runs:
        yield "This is one side of a duel or race, so its figures are not those of a full evaluation."
    if score := summary.score:
        yield f"Mean score: {mean_score(score.value)} (95% interval {score_between(score)})."
    unproven = set(summary.report.provenance.unproven_tasks)
    if never := [
        task.task_id for task in summary.tasks if task.failed and not task.passed and task.task_id in unproven
    ]:
        yield f"These never passed, and have no reference solution to show that they can: {names(never)}."
    if flaky := summary.flaky_tasks:
        yield f"{counted(len(flaky), 'flaky task')} passed only sometimes: {names(flaky)}."


def _error_notes(assessment: Assessment) -> Iterator[str]:
    before, after = assessment.baseline, assessment.candidate
    if before.totals.error_runs or after.totals.error_runs:
        is_ours = not (before.report.provenance.source and after.report.provenance.source)
        how = " with --retry-errors" if is_ours else ""
        yield (
            f"The baseline had {counted(before.totals.error_runs, 'error')} and the candidate "
            f"{after.totals.error_runs:,}. An error is a run with no answer; if an outage caused them, "
            f"run those again{how}."
        )
    if unanswered := assessment.unanswered_tasks:
        yield f"The baseline passed these, and the candidate never answered them: {names(unanswered)}."
    if _has_own_errors(assessment):
        yield "Errors that are not known to be the provider's, the machine's or an outage count as runs that failed."


def condition_notes(*sides: tuple[str, Summary]) -> Iterator[str]:
    known = [(whose, summary.report.provenance.conditions) for whose, summary in sides]
    for condition in dict.fromkeys(key for _, own in known for key in own):
        first = {own[condition]: whose for whose, own in reversed(known) if condition in own}
        if len(first) > 1:
            each = ", ".join(f"{label(value)} for {whose}" for value, whose in reversed(first.items()))
            yield f"The {plain(name(condition))} differed, which can move verdicts: {each}."


def _why_it_stopped(assessment: Assessment) -> str:
    match assessment.ending:
        case Ending.CLEAR_LOSS | Ending.CLEAR_GAIN:
            return "the change was clear. Early stops tend to overstate a change"
        case Ending.DROP_RULED_OUT:
            return f"a drop of more than {100 * (assessment.ruled_out_drop or 0):g} points was ruled out on this suite"
    what = "a regression" if assessment.ending is Ending.NO_REGRESSION_EXPECTED else "a clear change"
    return f"{what} could no longer be expected. That does not prove the two equal"


def _duel_notes(assessment: Assessment) -> Iterator[str]:
    sides = [side.report for side in (assessment.baseline, assessment.candidate)]
    whole = sum(len(side.runs) + side.provenance.skipped_runs for side in sides)
    saved = f"saved {assessment.saved_runs:,} of {whole:,} runs"
    if assessment.ending:
        yield f"The duel stopped early and {saved}, because {_why_it_stopped(assessment)}."
    elif any(side.provenance.skipped_runs for side in sides):
        yield "Some of these results stopped early, so they are not a full evaluation, and the tests are stricter."
    if sides[0].provenance.is_stored_baseline:
        yield (
            f"The baseline's runs are stored ones{'' if assessment.ending else f', which {saved}'}, so a provider "
            f"that has changed since looks like a change in the candidate."
        )
        if assessment.decision is Decision.REGRESSED:
            yield "A lucky stored baseline raises false alarms; --confirm-with runs it afresh."


def assessment_notes(assessment: Assessment) -> Iterator[str]:
    before, after = assessment.baseline, assessment.candidate
    score, answered = assessment.score, assessment.answered
    yield from _error_notes(assessment)
    yield from unreadable_notes(sides := _sides(assessment))
    yield from condition_notes(("the baseline", before), ("the candidate", after))
    yield from _duel_notes(assessment)
    if score and not (
        answered and (score.baseline, score.candidate) == (answered.baseline, answered.candidate)
    ):
        yield (
            f"Score: {score.decision}, {score.candidate:.3f} against {score.baseline:.3f}, "
            f"{points(score.delta.value)} points (95% interval {points_between(score.delta)})."
        )
    yield from left_out_notes(after)
    yield from origin_notes(*sides)
    yield from _work_notes(*sides)
    for what, tasks in (("Broken", assessment.broken_tasks), ("Fixed", assessment.fixed_tasks)):
        if tasks:
            yield f"{what}, each significant by itself: {names(tasks)}."
    if assessment.too_small and assessment.answered:
        passes = round(assessment.answered.baseline * assessment.answered.pairs)
        which = "were not set aside" if _has_own_errors(assessment) else "both sides answered"
        more = "groups" if after.independent_tasks < len(after.tasks) else "tasks"
        yield (
            f"The baseline passed {counted(passes, 'run')} that {which}, and even losing all of them "
            f"would not be significant; use more {more} or repetitions."
        )
    if assessment.by_tag:
        yield f"Each tag's decision allows for all {len(assessment.by_tag):,} of them, and is no part of the gate."


def left_out_notes(summary: Summary, sides: str = "both") -> Iterator[str]:
    if left_out := summary.report.provenance.left_out:
        tasks = counted(len(summary.tasks), "task")
        yield f"Compared on the {tasks} that {sides} share. Left out: {'; '.join(left_out)}."


def _told_apart(check: GateCheck, scale: int) -> tuple[str, str]:
    """What was found and its limit, with enough digits to tell them apart."""
    for digits in range(3, 10 if check.metric else 18):
        found, limit = (f"{float(f'{scale * each:.{digits}g}'):z.15g}" for each in (check.found, check.limit))
        if found != limit or check.found == check.limit:
            break
    return found, limit


def _metric_reason(check: GateCheck, metric: str) -> str:
    unit = "%" if check.is_relative else " s" if metric == TIME else ""
    found, limit = (each + unit for each in _told_apart(check, 100 if check.is_relative else 1))
    standing = "within" if check.passed else "over"
    match check.rule:
        case GateRule.METRIC_IS_KNOWN if check.known_share:
            share = percent(check.known_share)
            return f"{metric} is known for only {share} of the runs, so its limit cannot be checked"
        case GateRule.METRIC_IS_KNOWN:
            return f"{metric} is not reported, so its limit cannot be checked"
        case GateRule.MIN_MEAN:
            return f"the mean {metric} of {found} {'meets' if check.passed else 'is below'} the minimum of {limit}"
        case GateRule.MAX_MEAN | GateRule.MAX_TOTAL:
            return f"the {check.rule.removeprefix('max_')} {metric} of {found} is {standing} the maximum of {limit}"
    moved = "rose" if (check.rule is GateRule.MAX_RISE) == (check.found >= 0) else "fell"
    allowed = f"the {check.rule.removeprefix('max_')} of {limit} allowed"
    return f"{metric} {moved} by {found.lstrip('-')}, which is {standing} {allowed}"


def _reason(check: GateCheck) -> str:
    if check.metric:
        reason = _metric_reason(check, check.metric)
        if check.known_share < 1 and check.rule is not GateRule.METRIC_IS_KNOWN and check.metric != TIME:
            return f"{reason}, in the {percent(check.known_share)} of the runs that report it"
        return reason
    found, limit = _told_apart(check, 100)
    regressed = f"{counted(int(check.found), 'run')} regressed"
    match check.rule:
        case GateRule.FINISHED:
            return "the results are partial; finish them with --resume"
        case GateRule.RAN_IN_FULL:
            return "the results stopped early, and this gate needs runs that they lack; evaluate in full"
        case GateRule.SOME_PAIR_ANSWERED:
            return "no pair of runs has two answers, so nothing was compared"
        case GateRule.MOST_PAIRS_ANSWERED:
            return f"errors left only {percent(check.known_share)} of the pairs of runs to compare; run those again"
        case GateRule.NO_UNANSWERED_TASK:
            tasks = counted(int(check.found), "task")
            return f"a burst of errors struck {tasks} that the baseline passed, and nothing shows that it was an outage"
        case GateRule.NO_BROKEN_TASK:
            return "no task broke" if check.passed else f"{counted(int(check.found), 'task')} broke"
        case GateRule.TOO_FEW_REPETITIONS_TO_BREAK:
            return "there are too few repetitions to tell whether a single task broke"
        case GateRule.SOME_PASS_KEPT:
            return "the candidate lost every pass of the baseline"
        case GateRule.SOME_ANSWER:
            return "every run ended in an error, so nothing was measured"
        case GateRule.MIN_PASS_RATE:
            return (
                f"the pass rate of {found}% {'meets' if check.passed else 'is below'} the minimum of {limit}%"
            )
        case GateRule.MAX_ERROR_RATE:
            standing = "within" if check.passed else "over"
            return f"the error rate of {found}% is {standing} the maximum of {limit}%"
        case GateRule.NOT_REGRESSED:
            return "no regression is significant" if check.passed else "the regression is significant"
        case GateRule.NO_REGRESSED_RUN:
            return f"{regressed}, and any regressed run fails this gate"
        case GateRule.NO_NET_LOSS_IN_SMALL_LAYOUT:
            lost = (
                f"a net loss of {counted(int(check.found), 'passing run')}" if check.found else "no net loss"
            )
            return f"there is {lost}; the baseline passed too few runs for a test, so any net loss fails the gate"
        case GateRule.MAX_DROP if check.passed:
            return f"a drop of more than {limit} points is ruled out"
    return f"a drop of more than {limit} points is not ruled out (it could be {found}; more tasks narrow the interval)"


def gate_sentence(gate: GateResult | None) -> str | None:
    """None when there was nothing to check."""
    if gate is None or not gate.checks:
        return None
    reasons = "; ".join(_reason(check) for check in gate.checks if check.passed is gate.passed)
    return f"Gate {'passed' if gate.passed else 'failed'}: {reasons}."


def run_counts(comparison: EvaluationComparison) -> str:
    totals = comparison.public_metrics
    return (
        f"Runs: {totals.regressed_runs:,} regressed, {totals.improved_runs:,} improved, "
        f"{totals.unchanged_runs:,} unchanged."
    )
