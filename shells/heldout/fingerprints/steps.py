"""What a setup or a check depends on outside its task: the files that it is granted, and its variables."""

import os
from collections.abc import Iterable, Sequence

from heldout.fingerprints.commands import MOST_FILES_BY_NAME, folder_digest, scripts_on_path
from heldout.fingerprints.files import is_log, is_script, is_users, short
from heldout.fingerprints.fingerprint import Fingerprint
from heldout.fingerprints.named_files import NamedFiles
from heldout.fingerprints.surroundings import Surroundings
from heldout_core.digests import digest
from heldout_core.programs.mentions import mentions_in
from heldout_core.reports.fingerprints import OPTIONAL, joined
from heldout_core.suites.task import Check, Setup, Task


def granted_paths(paths: Iterable[str], base: str) -> list[str]:
    """Those of a setup or a check, which a task gives from its suite's folder."""
    return [os.path.normpath(os.path.join(base, os.path.expanduser(path))) for path in paths]


def step_fingerprint(step: Setup | Check, base: str, surroundings: Surroundings) -> Fingerprint:
    """What a setup or a check depends on outside its task. Its parts are optional, as its task may not be chosen.

    A folder that it may write is a cache, so of that only what its command names counts.
    """
    readable, writable = (
        list(map(os.path.realpath, granted_paths(paths, base)))
        for paths in (step.allow_read, step.allow_write)
    )
    fingerprint = Fingerprint(
        "setup" if isinstance(step, Setup) else "check", surroundings, base, is_confined=True
    )
    folders = [path for path in (*readable, *writable) if os.path.isdir(path)]
    named = NamedFiles(fingerprint, folders, reads_configuration=True)
    # Its relative paths start in the workspace, which has no folder yet.
    named.follow(mentions_in(" ".join(step.command), words_from=""), os.devnull)
    fingerprint.names.keep_clear([*named.names, *named.files, *readable])
    words = [word for each in step.command for word in each.split()]
    on_path = scripts_on_path(words, surroundings.variables.get("PATH", os.defpath), surroundings)
    fingerprint.named.update(named.files, on_path, filter(os.path.isfile, readable))
    fingerprint.add_files(sorted(filter(is_script, fingerprint.named)), OPTIONAL)
    for path in readable:
        files = list(filter(is_users, fingerprint.files_below(path))) if is_users(path + os.sep) else []
        if len(files) > MOST_FILES_BY_NAME:
            fingerprint.add(
                f"files in {fingerprint.names.of(path)}", joined(short(folder_digest(path)), OPTIONAL)
            )
            continue
        fingerprint.add_files((each for each in files if each == path or not is_log(each)), OPTIONAL)
        names = digest(sorted(os.path.relpath(each, path) for each in files if each in fingerprint.stamps))
        fingerprint.add(f"list of files in {fingerprint.names.of(path)}", joined(short(names), OPTIONAL))
    fingerprint.add_variables((name for name in step.env if "=" not in name), OPTIONAL)
    return fingerprint


def steps_fingerprints(tasks: Sequence[Task], surroundings: Surroundings) -> list[Fingerprint]:
    """One for each setup and check that reaches outside its task in a way of its own."""
    distinct = {
        (type(step), step.command, step.allow_read, step.allow_write, step.env, task.source): (
            step,
            task.source,
        )
        for task in tasks
        for step in (task.setup, task.check)
        if step
    }
    found = (
        step_fingerprint(step, source or os.getcwd(), surroundings) for step, source in distinct.values()
    )
    return [each for each in found if each.parts]
