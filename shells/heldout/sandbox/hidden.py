"""The places that no confined program may read, whatever else it is granted."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from heldout.sandbox.search import TaskSearch
from heldout_core.programs.visibility import stem
from heldout_core.suites.rules import HISTORY_FOLDERS
from heldout_core.suites.task import TASK_SETTINGS


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def folders_above(path: str) -> Iterator[str]:
    while (parent := os.path.dirname(path)) != path:
        yield parent
        path = parent


def is_under(path: str, folders: Collection[str]) -> bool:
    return path in folders or any(folder in folders for folder in folders_above(path))


def is_shared_folder(folder: str) -> bool:
    """A home or temporary folder holds much else than a script's source."""
    return any(
        within(os.path.realpath(path), folder) for path in (os.path.expanduser("~"), tempfile.gettempdir())
    )


@frozen
class HiddenPaths:
    suites: frozenset[str]
    others: frozenset[str]  # results, transcripts, credentials
    # The judge's code and the script that runs the evaluation: hidden, unless they are the agent's too.
    harness_code: frozenset[str] = frozenset()
    search: TaskSearch | None = None  # for other copies of the tasks

    def plus(self, others: Iterable[str]) -> "HiddenPaths":
        return evolve(self, others=self.others.union(others))

    def paths(self, needed: Iterable[str]) -> set[str]:
        """A suite folder that also holds what the program needs is narrowed to the tasks in it."""
        needs = list(needed)
        hidden = set(map(os.path.realpath, self.others))
        linked: set[str] = set()
        for suite in self.suites:
            tasks = (
                [suite]
                if _is_task(suite)
                else [entry.path for entry in _entries(suite) if _is_task(entry.path)]
            )
            narrowed = tasks and any(within(need, suite) for need in needs)
            hidden.update(tasks if narrowed else [suite])
            # Links are followed here rather than at load, so that tasks which were not selected count too.
            links = [
                *filter(os.path.islink, tasks),
                *(part.path for task in tasks for part in _entries(task) if part.is_symlink()),
            ]
            linked.update(map(os.path.realpath, links))
        hidden |= linked
        for folder in {above for path in self.suites | linked for above in (Path(path), *Path(path).parents)}:
            hidden.update(_history(folder))
        return hidden

    @property
    def suite_stems(self) -> frozenset[str]:
        return frozenset(stem(os.path.basename(suite)) for suite in self.suites)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as listing:
        return list(listing)
    return []


def _is_task(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, TASK_SETTINGS))


def _history(folder: Path) -> Iterator[str]:
    yield from (os.path.realpath(folder / name) for name in HISTORY_FOLDERS if os.path.exists(folder / name))
    # In a linked work tree or a submodule, .git is a file that says where the history is.
    with suppress(OSError, ValueError):
        elsewhere = folder / (folder / ".git").read_text().removeprefix("gitdir:").strip()
        yield os.path.realpath(elsewhere)
        yield os.path.realpath(elsewhere / (elsewhere / "commondir").read_text().strip())
