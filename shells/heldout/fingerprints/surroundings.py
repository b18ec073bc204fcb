"""The machine as an evaluation finds it, for telling the user's code from all else."""

import os
from collections.abc import Mapping
from functools import cached_property

from attrs import field, frozen

from heldout.fingerprints.files import (
    Stamp,
    entries_of,
    inodes_being_written,
    is_users,
)
from heldout.sandbox.hidden import HiddenPaths
from heldout.storage.cache import cache_root
from heldout.storage.memos import written_reports


@frozen(slots=False)
class Surroundings:
    hidden: HiddenPaths
    # As they were at the start, since a run that sets a variable will do so again.
    variables: Mapping[str, str] = field(factory=lambda: dict(os.environ), repr=False)
    _programs: dict[str, set[str]] = field(factory=dict, init=False)

    @cached_property
    def never_code(self) -> frozenset[str]:
        """The results, the store and the files of tasks. A suite's folder may also hold a judge's data."""
        paths = [*self.hidden.others, *filter(os.path.isfile, self.hidden.suites)]
        if cache := cache_root():
            paths.append(str(cache))
        return frozenset(os.path.realpath(path) for path in paths)

    @cached_property
    def not_searched(self) -> frozenset[str]:
        """Where no files are looked for that code may use without naming them."""
        return self.never_code | self.hidden.paths([])

    def users_programs(self, search_path: str) -> set[str]:
        """The names in those folders of a PATH that are not the system's."""
        if search_path not in self._programs:
            folders = [folder for folder in search_path.split(os.pathsep) if is_users(folder + os.sep)]
            self._programs[search_path] = {name for folder in folders for name in entries_of(folder)}
        return self._programs[search_path]

    @cached_property
    def _logs(self) -> set[int]:
        return inodes_being_written()

    @cached_property
    def _reports(self) -> set[str]:
        return set(written_reports())

    def is_report_or_log(self, path: str, stamp: Stamp | None) -> bool:
        return path in self._reports or (stamp is not None and stamp.inode in self._logs)
