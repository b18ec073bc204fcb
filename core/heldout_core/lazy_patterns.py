"""Regular expressions that are compiled when they are first needed."""

import re
from collections.abc import Callable
from functools import cache


def on_first_use(pattern: str, flags: int = 0) -> Callable[[], re.Pattern[str]]:
    """Compiling takes up to milliseconds, which importing heldout should not spend."""
    return cache(lambda: re.compile(pattern, flags))
