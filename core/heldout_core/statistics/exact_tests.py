"""The significance tests: Fisher's for one task, the same over many tasks, and the sign-flip test.

If two agents are alike, a task's passes could as well have fallen on any of its runs; `within_tasks` counts the ways.
Past a few hundred passes that could move, it uses the saddlepoint approximation of Lugannani and Rice.

If two agents are alike, each task's difference could as well have the other sign; the sign-flip test counts
the ways. For suites too large to count, the distribution is convolved in floating point without its negligible
ends. It is first tilted (each sum s weighted by exp(-tilt * s)) so that it centres on the observed sum. What is
dropped is then negligible next to the answer, even when the answer is 1e-200.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate
from math import ceil, copysign, erfc, exp, fsum, lgamma, log, log1p, pi, sinh, sqrt

from attrs import frozen

# Bit operations that take some tens of milliseconds. The standard limits need at most a quarter of them.
_COUNTING_BUDGET = 2**29
_NEGLIGIBLE = 1e-15
_MOST_COUNTED = 400  # passes that could move, or amounts whose sign could flip
_SADDLEPOINT_ERROR = 1e-3  # relative
_STEPS_OF_AN_AMOUNT = 16
_ROUNDING = 1e-9  # relative; a million roundings of 1e-16 each stay well within it


def log_choose(count: int, chosen: int) -> float:
    return lgamma(count + 1) - lgamma(chosen + 1) - lgamma(count - chosen + 1)


def normal_tail(z: float) -> float:
    return erfc(z / sqrt(2)) / 2


@lru_cache(maxsize=4096)
def _log_chances(runs: int, passes: int) -> tuple[float, ...]:
    """For each share of the passes that one of two equal sides could have, from the least."""
    splits = log_choose(2 * runs, passes)
    return tuple(
        log_choose(runs, share) + log_choose(runs, passes - share) - splits
        for share in range(max(0, passes - runs), min(runs, passes) + 1)
    )


@lru_cache(maxsize=4096)
def fisher_tail(runs: int, passes: int, other_runs: int, other_passes: int) -> float:
    """The chance that the first of two equal agents gets so few of the passes that both got."""
    both = passes + other_passes
    splits = log_choose(runs + other_runs, both)
    return sum(
        exp(log_choose(runs, share) + log_choose(other_runs, both - share) - splits)
        for share in range(max(0, both - other_runs), passes + 1)
    )


@frozen
class Tail:
    """`tail` is the chance of a total as far from zero on the same side; it is off by at most `error`."""

    total: int
    tail: float
    error: float

    @property
    def p_value(self) -> float:
        return min(1.0, 2 * self.tail)

    def towards(self, direction: int) -> float:
        """One-sided, and never too small: 1 for a total on the other side."""
        return min(1.0, self.tail + self.error) if self.total * direction > 0 else 1.0


def _counted_tail(sizes: Sequence[int], most: int) -> float:
    """The share of all subsets whose sum is at most `most`, counted in one integer with a slot per sum."""
    slot = len(sizes) + 1
    kept = (1 << slot * (most + 1)) - 1
    subsets = 1
    for size in sizes:
        if size <= most:
            subsets = (subsets + (subsets << slot * size)) & kept
    # A number's remainder by its base minus one is the sum of its digits; the base here is 2**slot.
    return subsets % ((1 << slot) - 1) / (1 << len(sizes))


def sign_flip(differences: Iterable[int]) -> Tail:
    changed = [difference for difference in differences if difference]
    total = sum(changed)
    if not changed:
        return Tail(total, 1.0, 0.0)
    sizes = sorted(map(abs, changed))
    weaker_side = (sum(sizes) - abs(total)) // 2
    if len(sizes) ** 2 * (weaker_side + 1) <= _COUNTING_BUDGET:
        return Tail(total, _counted_tail(sizes, weaker_side), 0.0)
    return Tail(total, *tilted_tail(Counter(sizes), weaker_side))


def _centring_tilt(sizes: Mapping[int, int], target: float) -> float:
    low, high = 0.0, 40.0
    for _ in range(50):
        tilt = (low + high) / 2
        mean = sum(count * size * (1 - 1 / (1 + exp(-tilt * size))) for size, count in sizes.items())
        low, high = (tilt, high) if mean > target else (low, tilt)
    return low


def _binomial(count: int, odds: float) -> list[float]:
    """Built outwards from the most likely value, so that nothing overflows."""
    mode = int((count + 1) * odds / (1 + odds))
    weights = [1.0] * (count + 1)
    for taken in range(mode, count):
        weights[taken + 1] = weights[taken] * odds * (count - taken) / (taken + 1)
    for taken in range(mode, 0, -1):
        weights[taken - 1] = weights[taken] * taken / (odds * (count - taken + 1))
    whole = fsum(weights)
    return [weight / whole for weight in weights]


def _trimmed(chances: list[float]) -> tuple[int, list[float]]:
    """How many were dropped from the front, and what is left; each end loses at most `_NEGLIGIBLE`."""
    front, back = (bisect_right(list(accumulate(end)), _NEGLIGIBLE) for end in (chances, chances[::-1]))
    return front, chances[front : len(chances) - back]


def _convolved(chances: list[float], weights: list[float], stride: int) -> list[float]:
    result = [0.0] * (len(chances) + stride * (len(weights) - 1))
    for index, weight in enumerate(weights):
        span = slice(index * stride, index * stride + len(chances))
        result[span] = [held + weight * chance for held, chance in zip(result[span], chances, strict=True)]
    return result


def tilted_tail(sizes: Mapping[int, int], most: int) -> tuple[float, float]:
    """The chance that a random subset of `sizes` (a count for each) sums to at most `most`, and its error."""
    tilt = _centring_tilt(sizes, max(most, 0.5))
    first_sum, chances = 0, [1.0]
    for size, count in sorted(sizes.items()):
        fewest, weights = _trimmed(_binomial(count, exp(-tilt * size)))
        dropped, chances = _trimmed(_convolved(chances, weights, size))
        first_sum += fewest * size + dropped
    untilt = exp(
        tilt * most + fsum(count * (log1p(exp(-tilt * size)) - log(2)) for size, count in sizes.items())
    )
    sums = zip(range(first_sum, most + 1), chances, strict=False)
    tail = untilt * fsum(chance * exp(tilt * (total - most)) for total, chance in sums)
    # Never 0, which would claim exactness for a tail too small for a float to hold.
    return tail, max(untilt * 4 * len(sizes) * _NEGLIGIBLE + tail * _ROUNDING, 1e-300)


def sign_flip_of_amounts(differences: Iterable[float]) -> Tail:
    """Sizes are rounded up to sixteenths of the largest, which keeps the test valid and lets it be counted."""
    changed = [each for each in differences if each]
    largest = max(map(abs, changed), default=0)
    steps = [int(copysign(ceil(abs(each) / largest * _STEPS_OF_AN_AMOUNT), each)) for each in changed]
    if len(steps) <= _MOST_COUNTED:
        return sign_flip(steps)
    total, spread = sum(steps), sqrt(sum(each * each for each in steps))
    return Tail(total, normal_tail((abs(total) - _STEPS_OF_AN_AMOUNT) / spread), 0.0)


def within_tasks(tables: Iterable[tuple[int, int, int]]) -> Tail:
    """Each table is a task's runs a side, and how many of them passed before and after."""
    alike: Counter[tuple[int, int]] = Counter()
    total = 0
    for runs, before, after in tables:
        total += after - before
        if 0 < before + after < 2 * runs:
            alike[runs, before + after] += 1
    laws = [(_log_chances(*key), count) for key, count in alike.items()]
    movable = sum((len(law) - 1) * count for law, count in laws)
    weaker_side = (movable - abs(total)) // 2
    if movable > _MOST_COUNTED:
        tail = _saddlepoint_tail(laws, weaker_side + 0.5)
        return Tail(total, tail, max(tail * _SADDLEPOINT_ERROR, 1e-15))
    chances = [1.0]
    for law, count in laws:
        weights = list(map(exp, law))
        for _ in range(count):
            chances = _convolved(chances, weights, 1)[: weaker_side + 1]
    return Tail(total, float(f"{fsum(chances):.12g}"), 0.0)  # without the noise of going through logarithms


def _cumulants(laws: Iterable[tuple[Sequence[float], int]], tilt: float) -> tuple[float, float, float]:
    """With each value v weighted by exp(tilt * v): the log of the whole weight, and the sum's mean and variance."""
    logarithm = mean = variance = 0.0
    for law, count in laws:
        logs = [each + tilt * value for value, each in enumerate(law)]
        top = max(logs)
        weights = [exp(each - top) for each in logs]
        whole = sum(weights)
        centre = sum(value * each for value, each in enumerate(weights)) / whole
        logarithm += count * (top + log(whole))
        mean += count * centre
        variance += count * sum((value - centre) ** 2 * each for value, each in enumerate(weights)) / whole
    return logarithm, mean, variance


def _saddlepoint_tail(laws: Sequence[tuple[Sequence[float], int]], bound: float) -> float:
    tilt = 0.0
    logarithm, mean, variance = _cumulants(laws, tilt)
    if (mean - bound) ** 2 < variance / 100:  # so near the middle, the formula divides noise by noise
        return normal_tail((mean - bound) / sqrt(variance))
    while abs(mean - bound) > 1e-7 * sqrt(variance):  # the mean is convex here, so Newton never overshoots
        tilt -= (mean - bound) / variance
        logarithm, mean, variance = _cumulants(laws, tilt)
    root, scaled = sqrt(2 * (tilt * bound - logarithm)), 2 * sinh(-tilt / 2) * sqrt(variance)
    return max(0.0, normal_tail(root) + exp(-(root**2) / 2) / sqrt(2 * pi) * (1 / scaled - 1 / root))
