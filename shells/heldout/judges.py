"""Judges beside `heldout.default_judge`. Pass one as `judge=`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Unpack, cast

from heldout.importing import load_reference
from heldout.protocols import Judge, ModelOptions, StrPath
from heldout_core.errors import invalid_options, unwrap
from heldout_core.judges.names import named_judge
from heldout_core.judges.numeric import NumericJudge
from heldout_core.judges.text import ChoiceJudge, JsonJudge, NormalizedJudge, RegexJudge, SubstringJudge
from heldout_core.validation.converter import read_options

__all__ = [
    "ChoiceJudge",
    "JsonJudge",
    "NormalizedJudge",
    "NumericJudge",
    "RegexJudge",
    "SubstringJudge",
    "command",
    "math",
    "named",
    "rubric",
]


def command(command: str | Sequence[str], *, timeout: float = 120) -> Judge:
    """A program that reads the case as JSON on stdin and ends its output with `pass` or `fail`."""
    return command_in(os.getcwd(), command, timeout)


def command_in(folder: str, command: str | Sequence[str], timeout: float = 120) -> Judge:
    from heldout.grading.program import CommandJudge  # noqa: PLC0415 - heavy
    from heldout_core.programs.judge_protocol import JudgeSettings  # noqa: PLC0415 - heavy

    settings = unwrap(read_options({"command": command, "timeout": timeout}, JudgeSettings))
    return CommandJudge(settings.command, settings.timeout, folder)


def math() -> Judge:
    """Pass when the reply's final answer is mathematically the expected one. It needs the `math` extra."""
    from heldout.grading.math_judge import MathJudge  # noqa: PLC0415 - heavy

    return MathJudge()


def rubric(model: str, **options: Unpack[ModelOptions]) -> Judge:
    """A model that grades by each task's rubric or reference. `system` is a rubric for every task."""
    return _rubric({"model": model, **options})


def _rubric(options: Mapping[str, object], file: StrPath | None = None) -> Judge:
    from heldout.grading.rubric import RubricJudge  # noqa: PLC0415 - heavy

    return RubricJudge.of(options, file)


def named(name: str, folder: StrPath = "") -> Judge:
    """The judge that `--judge` means by this name. A file that it names is looked for in `folder`."""
    kind, _, setting = name.strip().partition(":")
    if kind.lower() == "math" and not setting:
        return math()
    if kind.lower() == "rubric":
        if not setting:
            raise invalid_options("the rubric judge needs a model; write rubric:MODEL, or rubric:FILE.toml")
        if not setting.endswith(".toml"):
            return rubric(setting)
        from heldout.agents.program import candidate_file  # noqa: PLC0415 - heavy

        file, (stored, *others) = candidate_file(os.path.join(folder, setting))
        if others:
            raise invalid_options(f"{file} lists several values, and a judge is one model; keep one")
        return _rubric(stored, file)
    if re.fullmatch(r".+:[A-Za-z_]\w*", name) and kind.lower() not in ("numeric", "json"):
        return cast(Judge, load_reference(os.path.join(folder, name) if ".py:" in name else name))
    return unwrap(named_judge(name))
