"""Remembering, in the cache, what was found in large sets of files, for as long as each file is unchanged."""

import json
import os
from contextlib import suppress
from typing import cast

from heldout.storage.cache import SEARCHED, cache_root
from heldout.storage.files import write_atomically
from heldout_core.errors import EvaluationError

_MOST_MEMOS = 64
Memo = dict[str, list[object]]  # by path


def read_memo(key: str) -> Memo:
    """One that is missing or damaged holds nothing."""
    with suppress(OSError, ValueError):
        if (root := cache_root()) and isinstance(
            memo := json.loads((root / SEARCHED / key).read_bytes()), dict
        ):
            return cast(Memo, memo)
    return {}


def write_memo(key: str, memo: Memo) -> None:
    """Without a cache that can be written, the work is simply done again next time."""
    with suppress(OSError, EvaluationError):
        if root := cache_root():
            (folder := root / SEARCHED).mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(folder / key, json.dumps(memo))
            for old in sorted(folder.iterdir(), key=os.path.getmtime)[:-_MOST_MEMOS]:
                old.unlink()


_REPORTS, _MOST_REPORTS = "written-reports", 1000


def note_written_report(path: str) -> None:
    """A report that lies beside an agent is no part of that agent."""
    write_memo(_REPORTS, {each: [] for each in [*written_reports(), path][-_MOST_REPORTS:]})


def written_reports() -> list[str]:
    return list(read_memo(_REPORTS))
