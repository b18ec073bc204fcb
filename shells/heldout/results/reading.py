"""From a path to the results that it holds, whether heldout wrote them or another runner did."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from heldout.protocols import StrPath
from heldout.results.folder import read_report, read_results_so_far, side_folders
from heldout_core.errors import invalid_options, suggestion, unwrap
from heldout_core.reports.records import EvaluationReport
from heldout_core.reports.result_rows import ResultOptions
from heldout_core.reports.results_folder import JOURNAL, REPORT
from heldout_core.suites.columns import listing
from heldout_core.suites.identity import distinct_names, legal_id
from heldout_core.validation.converter import read_options


class ReadOptions(TypedDict, total=False):
    """The keyword options of `read_results` and `read_all_results`."""

    candidate: str | Sequence[str]
    id_field: str | None
    verdict_field: str | None
    score_field: str | None
    pass_score: float | None
    metric_field: str | Sequence[str]
    tag_field: str | Sequence[str]


def _reports_at(
    path: Path, options: ResultOptions, by: str | None, so_far: bool
) -> list[tuple[Path, EvaluationReport]]:
    read_ours = read_results_so_far if so_far else read_report
    if path.name == REPORT or any(os.path.exists(path / name) for name in (REPORT, JOURNAL)):
        return [(path, read_ours(path))]
    if sides := side_folders(path):
        return [(side, read_ours(side)) for side in sides]
    from heldout.results.other_runners import other_reports  # noqa: PLC0415 - heavy

    return other_reports(path, options, by) or [(path, read_ours(path))]


def _place_name(path: Path) -> str:
    return legal_id(
        Path(os.path.abspath(path.parent if path.name == REPORT else path)).name.partition(".json")[0]
    )


def read_named(
    paths: Sequence[Path], options: Mapping[str, object], by: str | None = None, so_far: bool = False
) -> dict[str, EvaluationReport]:
    """Each is named by its candidate, or by its place where that would not tell them apart.

    `by` is a column to take tags from, if there is one of that name. `so_far` accepts an unfinished folder.
    """
    chosen = unwrap(
        read_options({name: each for name, each in options.items() if each is not None}, ResultOptions)
    )
    found = [each for path in paths for each in _reports_at(path, chosen, by, so_far)]
    ids = [report.candidate_id for _, report in found]
    places = [_place_name(place) for place, _ in found]
    names = [
        own if ids.count(own) == 1 or places.count(place) > 1 else place
        for own, place in zip(ids, places, strict=True)
    ]
    named = dict(zip(distinct_names(names), (report for _, report in found), strict=True))
    for name in (each for each in chosen.candidate if legal_id(each) not in named):
        raise invalid_options(
            f"--candidate {name!r} is in none of these results; {suggestion(legal_id(name), named)}"
        )
    return {name: named[name] for name in map(legal_id, chosen.candidate)} or named


def only_report(named: Mapping[str, EvaluationReport], path: StrPath) -> EvaluationReport:
    if len(named) > 1 and side_folders(Path(path)):
        return read_report(path)  # which says what to name instead
    if len(named) > 1:
        raise invalid_options(
            f"{path} holds several candidates ({listing(list(named))}); pick one with --candidate"
        )
    return next(iter(named.values()))


def read_all_results(*paths: StrPath, **options: Unpack[ReadOptions]) -> dict[str, EvaluationReport]:
    """Every report at these paths, by name: the sides of a duel or race, or the candidates of a table."""
    return read_named(list(map(Path, paths)), options)


def read_results(path: StrPath, **options: Unpack[ReadOptions]) -> EvaluationReport:
    """Read a results folder, a report file, a CSV or JSON Lines table, an Inspect log or a Harbor job.

    Options, for the last three:
        candidate: which one to take, when there are several.
        id_field, verdict_field, score_field: the columns, where their names do not say. The last also picks an
            Inspect scorer or a Harbor reward.
        pass_score: the least score that passes, which is 1 unless there are verdicts.
        metric_field, tag_field: further columns to take as metrics and as tags.

    Raises `EvaluationError` for a bad file or option.
    """
    return only_report(read_all_results(path, **options), path)
