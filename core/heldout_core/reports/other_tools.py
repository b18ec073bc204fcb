"""The runs in an Inspect log and in a Harbor job, as the rows that `result_rows` reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import isfinite
from typing import NamedTuple

from attrs import evolve

from heldout_core.errors import ErrorCode, Refusal, returns_result, suggestion
from heldout_core.messages import RunError
from heldout_core.metrics import CACHE_READ_TOKENS, CACHE_WRITE_TOKENS, COST, INPUT_TOKENS, OUTPUT_TOKENS
from heldout_core.reports.records import EvaluationReport, Provenance
from heldout_core.reports.result_rows import ResultOptions, metric_name, reports_of_rows
from heldout_core.suites.cells import Cells, as_cell, cell_at, folded
from heldout_core.suites.columns import TAG_NAMES

_INSPECT_VALUES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_INSPECT_USAGE = {
    "total_cost": COST,
    "input_tokens": INPUT_TOKENS,
    "output_tokens": OUTPUT_TOKENS,
    "input_tokens_cache_read": CACHE_READ_TOKENS,
    "input_tokens_cache_write": CACHE_WRITE_TOKENS,
}
_HARBOR_USAGE = {
    "cost_usd": COST,
    "n_input_tokens": INPUT_TOKENS,
    "n_output_tokens": OUTPUT_TOKENS,
    "n_cache_tokens": CACHE_READ_TOKENS,
}
# After these, Harbor takes the reward for a measure of the agent. After any other exception it does not.
_HARBOR_AGENTS_OWN = frozenset(
    {
        "AgentTimeoutError",
        "AgentSafetyRefusalError",
        "ContentPolicyViolationError",
        "OutputTokenExceededError",
    }
    | {"ContextWindowExceededError", "ContextLengthExceededError", "OutputLengthExceededError"}
)


class HarborTrial(NamedTuple):
    result: object
    duration_ms: float | None


def _object(value: object) -> Cells:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Cells]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _amount(value: object) -> float | None:
    with suppress(ValueError, OverflowError):
        if isinstance(value, int | float | str) and isfinite(number := float(value)):
            return number
    return None


def _usage(parts: Sequence[Cells], names: Mapping[str, str]) -> dict[str, float]:
    amounts = {
        name: [each for part in parts if (each := _amount(part.get(key))) is not None]
        for key, name in names.items()
    }
    return {name: sum(own) for name, own in amounts.items() if own}


def _reports(
    rows: Sequence[Cells], others: Sequence[str], options: ResultOptions, by: str | None, made: Provenance
) -> list[EvaluationReport]:
    """`others` are the columns of further scores, which become metrics."""
    placed = [(f"run {number}", as_cell(row)) for number, row in enumerate(rows, 1)]
    own = ResultOptions(
        pass_score=options.pass_score, tag_field=options.tag_field, metric_field=tuple(others)
    )
    found = reports_of_rows(placed, made.source or "", own, by, made)
    if (reports := found.value_or(None)) is None:
        raise Refusal(found.failure().message)
    return reports


def _inspect_scores(sample: Cells) -> Iterator[tuple[str, float]]:
    for scorer, score in _object(sample.get("scores")).items():
        value = _object(score).get("value")
        for name, each in {f"{scorer}.{key}": item for key, item in _object(value).items()}.items() or [
            (scorer, value)
        ]:
            word = (
                _INSPECT_VALUES.get(each if len(each) == 1 else each.lower())
                if isinstance(each, str)
                else None
            )
            if (number := _amount(each) if word is None else word) is not None:
                yield name, number


@returns_result(ErrorCode.INVALID_REPORT)
def inspect_reports(
    header: Cells, samples: object, options: ResultOptions, by: str | None, date: str | None
) -> list[EvaluationReport]:
    """The score is the one that Inspect leads with, unless another is named."""
    scores = [(sample, dict(_inspect_scores(sample))) for sample in _objects(samples)]
    if not (names := list(dict.fromkeys(name for _, own in scores for name in own))):
        raise Refusal("holds no scored sample; have Inspect score it, and log its samples")
    scorer, part = (cell_at(header, f"results.headline.{key}") for key in ("scorer", "score"))
    leading = next((each for each in (scorer, f"{scorer}.{part}") if each in names), names[0])
    if (chosen := options.score_field or leading) not in names:
        raise Refusal(f"has no score named {chosen!r}; {suggestion(str(chosen), names)}")
    others = {name: f"score.{metric_name(name)}"[:64] for name in names if name != chosen}
    wanted = TAG_NAMES | set(map(folded, (*options.tag_field, by or "")))
    rows = [
        {
            **{
                name: each for name, each in _object(sample.get("metadata")).items() if folded(name) in wanted
            },
            **_usage(_objects(list(_object(sample.get("model_usage")).values())), _INSPECT_USAGE),
            **{column: own.get(name) for name, column in others.items()},
            "candidate": cell_at(header, "eval.model"),
            "task_id": sample.get("id"),
            "epoch": sample.get("epoch"),
            "score": own.get(str(chosen)),
            "seconds": _amount(sample.get("total_time")),
            "error_code": RunError.AGENT_EXCEPTION.value if sample.get("error") else None,
        }
        for sample, own in scores
    ]
    planned = int(
        _amount(cell_at(header, "results.total_samples") or header.get("total_samples")) or len(rows)
    )
    commit = cell_at(header, "eval.revision.commit")
    made = Provenance(
        source="inspect",
        verdicts_from=f"the scorer {chosen}",
        date=date,
        commit=commit if isinstance(commit, str) else None,
    )
    made = made if header.get("status") == "success" else evolve(made, planned_runs=max(planned, len(rows)))
    return _reports(rows, list(others.values()), options, by, made)


def reward_score(rewards: Mapping[str, float]) -> float:
    """Harbor's `reward`, or else the mean of the several that a task gives, so that it takes all of them to pass."""
    return rewards["reward"] if "reward" in rewards else sum(rewards.values()) / len(rewards)


def reward_metrics(rewards: Mapping[str, float]) -> dict[str, float]:
    return {f"reward.{metric_name(name)}"[:64]: each for name, each in rewards.items() if name != "reward"}


def _harbor_row(trial: HarborTrial, chosen: str | None) -> dict[str, object]:
    result = _object(trial.result)
    parts = [result, *_objects(result.get("step_results"))]
    given = _object(cell_at(result, "verifier_result.rewards"))
    rewards = {name: number for name, each in given.items() if (number := _amount(each)) is not None}
    raised = [str(name) for part in parts if (name := cell_at(part, "exception_info.exception_type"))]
    usage = _usage([_object(part.get("agent_result")) for part in parts], _HARBOR_USAGE)
    if INPUT_TOKENS in usage:  # Harbor's count holds the cached ones too
        usage[INPUT_TOKENS] -= usage.get(CACHE_READ_TOKENS, 0)
    is_graded = rewards and _HARBOR_AGENTS_OWN.issuperset(raised)
    code = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", raised[0].removesuffix("Error")).upper() if raised else None
    return {
        **usage,
        **reward_metrics(rewards),
        "agent": cell_at(result, "agent_info.name"),
        "model": cell_at(result, "agent_info.model_info.name") or "",
        "task_id": result.get("task_name"),
        "score": (rewards.get(chosen) if chosen else reward_score(rewards)) if is_graded else None,
        "duration_ms": trial.duration_ms,
        "error_code": code,
    }


@returns_result(ErrorCode.INVALID_REPORT)
def harbor_reports(
    job: object, trials: Sequence[HarborTrial], options: ResultOptions, date: str | None
) -> list[EvaluationReport]:
    rows = sorted(
        (_harbor_row(each, options.score_field) for each in trials), key=lambda row: str(row["task_id"])
    )
    if options.score_field and all(row["score"] is None for row in rows):
        raise Refusal(f"no trial has a reward named {options.score_field!r}; correct --score-field")
    planned = int(_amount(_object(job).get("n_total_trials")) or 0)
    made = Provenance(
        source="harbor",
        verdicts_from=f"the reward {options.score_field}" if options.score_field else "each trial's reward",
        date=date,
        planned_runs=planned if planned > len(rows) else None,
    )
    others = sorted({name for row in rows for name in row if name.startswith("reward.")})
    return _reports(rows, others, options, None, made)
