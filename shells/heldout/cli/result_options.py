"""The flags for what is done with results: how they are read, the gates they must pass, and how they are shown."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from attrs import frozen

from heldout.cli.options import by_name, flag
from heldout.reporting.output import rendered, write_output
from heldout_core.rendering.formats import Findings, Format
from heldout_core.statistics.gates import ComparisonGate, FailOn, GateResult, RunGate

_gates = partial(flag, "Gates: exit 1 when one fails")
_output = partial(flag, "Output")
_reading = partial(flag, "Results of other runners")
_Limits = list[str] | None


@frozen(kw_only=True)
class ReadingOptions:
    candidate: Annotated[
        list[str] | None, _reading("--candidate", "Take only this one of several. Repeatable.", "NAME")
    ] = None
    id_field: Annotated[
        str | None, _reading("--id-field", "Task ids, if not task_id, task or id.", "NAME")
    ] = None
    verdict_field: Annotated[
        str | None, _reading("--verdict-field", "Verdicts, if not verdict, pass or correct.", "NAME")
    ] = None
    score_field: Annotated[
        str | None,
        _reading("--score-field", "A column of scores, an Inspect scorer or a Harbor reward.", "NAME"),
    ] = None
    pass_score: Annotated[
        float | None, _reading("--pass-score", "The least score that passes; 1 if unset.", "X")
    ] = None
    metric_field: Annotated[
        list[str] | None, _reading("--metric-field", "Take this column as a metric. Repeatable.", "NAME")
    ] = None
    tag_field: Annotated[
        list[str] | None, _reading("--tag-field", "Take this column as tags. Repeatable.", "NAME")
    ] = None


@frozen(kw_only=True)
class RunGateOptions:
    min_pass_rate: Annotated[
        float | None, _gates("--min-pass-rate", "The least pass rate, from 0 to 1.", "X")
    ] = None
    max_error_rate: Annotated[
        float | None, _gates("--max-error-rate", "The most error rate, from 0 to 1.", "X")
    ] = None
    min_mean: Annotated[
        _Limits, _gates("--min-mean", "For a metric, like score=0.8. Repeatable.", "NAME=X")
    ] = None
    max_mean: Annotated[
        _Limits, _gates("--max-mean", "For a metric, or time in seconds, like time=30. Repeatable.", "NAME=X")
    ] = None
    max_total: Annotated[
        _Limits, _gates("--max-total", "Over all runs, like costUsd=5. Repeatable.", "NAME=X")
    ] = None

    def gate(self) -> RunGate:
        least, most, in_all = map(by_name, (self.min_mean, self.max_mean, self.max_total))
        return RunGate(
            self.min_pass_rate, self.max_error_rate, min_mean=least, max_mean=most, max_total=in_all
        )


@frozen(kw_only=True)
class ComparisonGateOptions:
    fail_on: Annotated[
        FailOn,
        _gates(
            "--fail-on",
            "A significant regression; also a broken task beside a gain; or any regressed run.",
        ),
    ] = FailOn.REGRESSED
    max_drop: Annotated[
        float | None,
        _gates("--max-drop", "A larger drop in pass rate must be ruled out; 0.05 is 5 points.", "X"),
    ] = None
    max_rise: Annotated[
        _Limits,
        _gates("--max-rise", "For a metric or time, like costUsd=20% or time=5. Repeatable.", "NAME=X"),
    ] = None
    max_fall: Annotated[
        _Limits, _gates("--max-fall", "For a metric, like score=0.02. Repeatable.", "NAME=X")
    ] = None

    def gate(self) -> ComparisonGate:
        return ComparisonGate(
            self.fail_on, self.max_drop, max_rise=by_name(self.max_rise), max_fall=by_name(self.max_fall)
        )


ByFlag = Annotated[
    str | None, _output("--by", "Break it down by this kind of tag, like subject, or by tags.", "TAG")
]


@frozen(kw_only=True)
class OutputOptions:
    format: Annotated[Format, _output("--format", f"One of {', '.join(Format)}.", "FORMAT")] = Format.TEXT
    output: Annotated[
        Path | None, _output("--output", "Write the format to this file, and print text.", "FILE")
    ] = None

    @property
    def prints_text(self) -> bool:
        return self.format is Format.TEXT or self.output is not None

    def show(self, findings: Findings, gate: GateResult | None = None) -> None:
        if self.output is not None:
            write_output(self.output, rendered(findings, self.format, gate))
        # As bytes, because a page says that it is UTF-8 whatever the terminal's encoding is.
        typer.echo(rendered(findings, Format.TEXT if self.output else self.format, gate).encode(), nl=False)
