"""`heldout init` and `heldout check`, which write a suite and prove one."""

import os
import shlex
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer
from attrs import evolve, frozen

from heldout.agents.known_answers import Answer, KnownAnswers
from heldout.candidates import Candidate
from heldout.cli.console import private_console
from heldout.cli.evaluation import evaluate
from heldout.cli.failures import GATE_FAILED
from heldout.cli.options import HarnessOptions, SplitFlag, SuiteOptions, flag
from heldout.grading.base import unused_rubrics
from heldout.session.lineup import Lineup
from heldout.session.suite_defaults import with_suite_defaults
from heldout.storage.files import storing
from heldout.storage.transcripts import claim_private_folder
from heldout.suites.loading import read_rows
from heldout.workspaces.scratch import Scratch
from heldout_core.errors import ErrorCode, EvaluationError, invalid_options, unwrap
from heldout_core.judges.base import BuiltinJudge
from heldout_core.judges.text import RegexJudge, default_judge
from heldout_core.lifecycle.functions import as_reply
from heldout_core.lifecycle.settings import Settings
from heldout_core.limits import Limits
from heldout_core.messages import Completed, Verdict
from heldout_core.programs.output import readable
from heldout_core.programs.soundness import (
    Trial,
    TrialResult,
    agreement_line,
    contradictions,
    expected_verdict,
    quoted_lines,
    soundness_lines,
    trial_evidence,
)
from heldout_core.rendering.suite import description_lines
from heldout_core.suites.columns import RowOptions
from heldout_core.suites.labels import LabelledReply, replies_in_rows, replies_in_tasks
from heldout_core.suites.task import Split, Task

_LABELS = "Measuring the judge against labels"
_MOST_QUIET_CHECKS = 4
_PROJECT = Path(__file__).with_name("first-project")


def init(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path()) -> None:
    """Write a small suite and an agent to start from."""
    taken = [
        str(folder / entry.name) for entry in sorted(_PROJECT.iterdir()) if (folder / entry.name).exists()
    ]
    if taken:
        raise invalid_options(
            f"{', '.join(taken)} would be overwritten; name another folder, as in: heldout init evals"
        )
    with storing(folder, ErrorCode.INVALID_OPTIONS):
        for file in _PROJECT.rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                target = folder / file.relative_to(_PROJECT)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
    suite, candidate = (shlex.quote(str(folder / name)) for name in ("suite", "agent.toml"))
    typer.echo(
        f"Wrote {suite}, agent.py and agent.toml. Next:\n"
        f"  heldout check {suite}\n"
        f"  heldout run {suite} --candidate {candidate}\n"
        f"  heldout run {suite} --candidate {candidate} --split dev"
    )


@contextmanager
def _showing_what_was_printed(folder: Path) -> Iterator[None]:
    """The folder is about to go, so a note that points to it would be of no use."""
    try:
        yield
    except EvaluationError as error:
        printed = "".join(readable(file.read_bytes()) for file in sorted(folder.glob("*/setup-of-*")))
        error.__notes__ = [note for note in getattr(error, "__notes__", ()) if str(folder) not in note]
        error.__notes__ += quoted_lines(printed)
        raise


@frozen(kw_only=True)
class _WholeSuite(SuiteOptions):
    split: SplitFlag = None


@frozen(kw_only=True)
class _LabelOptions:
    reply_field: Annotated[
        str | None, flag(_LABELS, "--reply-field", "The column of recorded replies.", "NAME")
    ] = None
    label_field: Annotated[
        str | None, flag(_LABELS, "--label-field", "The column that says which are right.", "NAME")
    ] = None
    replies: Annotated[
        Path | None, flag(_LABELS, "--replies", "The file that has them, if not the suite.", "FILE")
    ] = None

    def read(self, tasks: Sequence[Task], limits: Limits) -> list[LabelledReply]:
        if not (self.reply_field and self.label_field):
            if self.reply_field or self.label_field or self.replies:
                raise invalid_options(
                    "measuring the judge takes both --reply-field and --label-field; name both columns"
                )
            return []
        if self.replies is None:
            return unwrap(replies_in_tasks(tasks, self.reply_field, self.label_field))
        # These options only serve to find a table's header.
        rows = read_rows(
            self.replies, RowOptions(prompt_field=self.reply_field, expected_field=self.label_field), limits
        )
        return unwrap(replies_in_rows(rows, tasks, self.reply_field, self.label_field), self.replies)


def _runs(
    name: str, answers: Mapping[Task, Answer], settings: Settings, console: TextIO | None = None
) -> dict[str, list[tuple[Verdict, str]]]:
    """What each task's known answer gets from the real judge and checks, beside what the check printed."""
    found: dict[str, list[tuple[Verdict, str]]] = defaultdict(list)
    candidate = Candidate(name, KnownAnswers({task.id: answer for task, answer in answers.items()}))
    for split in Split:
        if tasks := [task for task in answers if task.split is split]:
            kept = settings.transcripts and os.path.join(settings.transcripts, f"{split}-{name}")
            lineup = Lineup([candidate], proves=False)
            (report,), _, folders = evaluate(lineup, tasks, evolve(settings, transcripts=kept), console)
            for run in report.runs:
                files = (
                    folder / f"{run.run_id}.check.txt"
                    for folder in folders
                    if run.verdict is not Verdict.PASS
                )
                found[run.task_id].append(
                    (run.verdict, "".join(readable(each.read_bytes()) for each in files if each.exists()))
                )
    return found


def _trials(tasks: Sequence[Task], settings: Settings, console: TextIO) -> Iterator[TrialResult]:
    judge = settings.chosen_judge
    # A pattern is no reply, and a judge of the user's may be paid for, or mean something else by an answer.
    takes_expected = isinstance(judge, BuiltinJudge) and not isinstance(judge, RegexJudge)
    for trial in Trial if takes_expected else (each for each in Trial if each is not Trial.EXPECTED):
        due = {task: verdict for task in tasks if (verdict := expected_verdict(task, trial))}
        answers: dict[Task, Answer] = {
            task: (
                Completed(trial_evidence(task, trial)),
                task.solution_files if trial is Trial.SOLUTION else (),
            )
            for task in due
        }
        if trial is Trial.EXPECTED:  # it may be longer than evidence can be
            answers = {task: (as_reply(answer), ()) for task, (answer, _) in answers.items()}
        # Known answers are answers already, so no pattern has to find them.
        checks = sum(task.check is not None for task in due)
        if is_slow := checks > _MOST_QUIET_CHECKS or any(task.setup or task.container for task in due):
            print(f"Trying: {trial}", file=console, flush=True)
        runs = _runs(
            trial.name.lower(), answers, evolve(settings, extract=None), console if is_slow else None
        )
        for task, expected in due.items():
            verdict, why = min(runs[task.id], key=lambda run: run[0] is expected)
            yield TrialResult(task.id, trial, expected, verdict, len(dict(runs[task.id])) > 1, why)


def _labels_and_verdicts(
    labelled: Sequence[LabelledReply], settings: Settings
) -> Iterator[tuple[Verdict, Verdict]]:
    """A task is run once in an evaluation, so its several replies are spread over several."""
    rounds: dict[int, list[LabelledReply]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for each in labelled:
        seen[each.task.id] += 1
        rounds[seen[each.task.id]].append(each)
    for number, replies in rounds.items():
        runs = _runs(
            f"replies-{number}",
            {each.task: (as_reply(each.reply), ()) for each in replies},
            evolve(settings, repetitions=1),
        )
        yield from ((each.label, runs[each.task.id][0][0]) for each in replies)


def check(
    suite: _WholeSuite,
    harness: HarnessOptions,
    labels: _LabelOptions,
    repetitions: Annotated[
        int, flag(None, "--repetitions", "Try each this often, to find flaky tests.", "N")
    ] = 1,
) -> None:
    """Show how a suite was understood, and prove it: solutions pass, and doing nothing fails."""
    tasks, whole, limits = suite.read()
    labelled = labels.read(tasks, limits)
    with (
        private_console(harness.verbose) as console,
        closing(Scratch()) as scratch,
        _showing_what_was_printed(printed := scratch.folder().path),
    ):
        settings = with_suite_defaults(harness.settings(limits=limits, repetitions=repetitions), tasks)
        if any(task.has_files for task in tasks):  # to show why a solution or a setup failed
            settings = evolve(settings, transcripts=settings.transcripts or str(printed))
        tasks = tuple(evolve(task, suite_defaults=None, rubric_assertion=None) for task in tasks)
        notes = [*whole.notes, *unused_rubrics(settings.chosen_judge, tasks)]
        if harness.transcripts:
            claim_private_folder(harness.transcripts, "--transcripts")
        # Without a model, a task that has only a rubric can be read but not tried.
        gradable = [
            task for task in tasks if not notes or task.expected_public_evidence.includes or task.check
        ]
        results, pairs = (
            list(_trials(gradable, settings, console)),
            list(_labels_and_verdicts(labelled, settings)),
        )
    lines = [*soundness_lines(results, tasks), *([agreement_line(pairs)] if pairs else [])]
    typer.echo(
        "\n".join(
            [
                *lines,
                "",
                *description_lines(whole, tasks, settings.chosen_judge is default_judge),
                *(f"Note: {note}" for note in notes),
            ]
        )
    )
    if not all(result.holds for result in results) or contradictions(tasks):
        raise typer.Exit(GATE_FAILED)
