"""The process that compares mathematical answers with math-verify. It is run by path, and reads JSON lines.

math-verify times out by a signal, which only a main thread gets, and SymPy can compute for hours inside one
call. Here the kernel ends the process once a comparison has had its share of processor time or memory.
"""

import json
import logging
import math
import resource
import signal
import sys
from contextlib import suppress
from typing import Any

_SECONDS = 10
_MEMORY_BYTES = 2**31
# A decimal may stand for a value that it gives to this many digits, as 0.333333 does for 1/3.
_DIGITS = 6
# A float has 15 digits. With a number whose power of ten is beyond this, rounding could hide a real difference.
_WIDEST_ROUNDED = 9


def _parsed(text: str) -> list[Any]:
    """By default, math-verify takes any number out of a formula that it cannot parse."""
    from math_verify import LatexExtractionConfig, parse  # noqa: PLC0415 - optional

    return list(parse(text, [LatexExtractionConfig()], parsing_timeout=None))


def _exponents(parsed: list[Any]) -> list[int]:
    """The power of ten of each number in some expressions, such as -19 for 1.6e-19."""
    import sympy  # type: ignore[import-untyped]  # noqa: PLC0415 - optional

    exponents = [0]
    for expression in parsed:
        if isinstance(expression, str):
            continue
        for part in expression.atoms(sympy.Expr):
            with suppress(Exception):  # SymPy raises all kinds for what has no value
                size = abs(part.evalf()) if part.is_number else None
                if isinstance(size, sympy.Float) and size:
                    exponents.append(math.floor(float(sympy.log(size)) / math.log(10)))
    return exponents


def _exact(expression: Any) -> Any:
    """With each decimal as the fraction that was written."""
    import sympy  # noqa: PLC0415 - optional

    if isinstance(expression, str):
        return expression
    fractions = {each: sympy.Rational(str(each)) for each in expression.atoms(sympy.Float)}
    with suppress(Exception), sympy.evaluate(False):
        return expression.xreplace(fractions)
    return None  # equal to nothing


def _is_equal(expected: list[Any], given: list[Any]) -> bool:
    """math-verify's own tolerances are absolute, so that to it all tiny numbers are equal. These follow the size."""
    from math_verify import verify  # noqa: PLC0415 - optional

    exponents = _exponents([*expected, *given])
    widest = max(map(abs, exponents))
    settings = {"numeric_precision": 15 + 2 * widest, "timeout_seconds": None}
    exact = [list(map(_exact, each)) for each in (expected, given)]
    if widest <= _WIDEST_ROUNDED:
        zeros = max(-min(exponents) - 1, 0)
        if verify(expected, given, float_rounding=_DIGITS + zeros, **settings):
            return True
        if exact == [expected, given]:
            return False
    return bool(verify(*exact, **settings))


def _serve() -> None:
    import math_verify  # noqa: F401, PLC0415 - optional, and loaded before any answer's time starts

    logging.disable()
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    print("ready", flush=True)
    for line in sys.stdin:
        expected, answer = json.loads(line)
        signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
        given = _parsed(answer)
        met = [_is_equal(_parsed(each), given) for each in expected] if given else []
        print(json.dumps(met), flush=True)


if __name__ == "__main__":
    _serve()
