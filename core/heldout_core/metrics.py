"""The names of the metrics that heldout reports itself, and the read-only mapping that holds metrics."""

from collections.abc import Collection, Mapping
from typing import NoReturn, TypeVar

COST = "costUsd"
INPUT_TOKENS = "inputTokens"  # without those read from or written to a cache
OUTPUT_TOKENS = "outputTokens"
CACHE_READ_TOKENS = "cacheReadTokens"
CACHE_WRITE_TOKENS = "cacheWriteTokens"
TURNS = "turns"
USAGE_METRICS = frozenset({COST, INPUT_TOKENS, OUTPUT_TOKENS, CACHE_READ_TOKENS, CACHE_WRITE_TOKENS, TURNS})
EXIT_STATUS = "exitStatus"  # negative for a signal
AGENT_TIMED_OUT = "agentTimedOut"  # for a run that was graded all the same
DROPPED_LINES = "droppedLines"  # items that the judge finds only in the whole reply, not in the evidence
EVIDENCE_CUT = "evidenceCut"  # the evidence holds only the end of an item
DROPPED_CHARACTERS = "droppedCharacters"  # left out of the middle of a reply that was over the limit
CUT_OFF = "cutOff"  # a model stopped at its limit of tokens

SCORE = "score"
ANSWER_FOUND = "answerFound"
NO_ANSWER = "noAnswer"  # 1 on a failed run in whose reply the judge could read no answer
JUDGE_COST = "judgeCostUsd"
JUDGE_TIMED_OUT = "judgeTimedOut"

CHECK_PASSED = "checkPassed"
CHECK_TIMED_OUT = "checkTimedOut"
CHECK_OUTPUT_TOO_LARGE = "checkOutputTooLarge"
JUDGE_METRICS = frozenset(
    {"matchedEvidence", "requiredEvidence", CHECK_PASSED, CHECK_TIMED_OUT, CHECK_OUTPUT_TOO_LARGE}
)


_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class FrozenDict(dict[_Key, _Value]):
    """A mapping that frozen records can hold: unlike a mapping proxy, it hashes, pickles and is JSON."""

    __slots__ = ()

    def _refuse(self, *_args: object, **_named: object) -> NoReturn:
        raise TypeError("metrics cannot be changed; copy them with dict()")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[object, ...]:
        return FrozenDict, (dict(self),)


NO_METRICS: Mapping[str, float] = FrozenDict()


def total_cost(metrics: Mapping[str, float]) -> float:
    """What the agent and the judge cost together, in dollars. A cost that was not reported counts as nothing."""
    return metrics.get(COST, 0) + metrics.get(JUDGE_COST, 0)


def judge_usage(metrics: Mapping[str, float], names: Collection[str] = USAGE_METRICS) -> dict[str, float]:
    """A judge's usage gets names of its own, so that it stands beside the agent's."""
    return {
        f"judge{name[0].upper()}{name[1:]}" if name in names else name: each for name, each in metrics.items()
    }
