"""From what the command line names, such as `agent.py:NAME` or a command, to a candidate."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from attrs import evolve

from heldout.candidates import AnyCandidate, AsyncCandidate, Candidate, only_one
from heldout.importing import kept_apart, load_reference
from heldout.sandbox.commands import python_module, script_of
from heldout_core.call_traits import is_async
from heldout_core.errors import invalid_options

CANDIDATE_FORMS = (
    "agent.py:NAME, package.module:NAME, model:NAME, agent.toml, "
    "or pi, claude-code, codex, mini-swe-agent or aider"
)


def _id_from(text: str) -> str:
    return re.sub(r"[^a-z0-9._-]+", "-", text.lower()).strip("._-")[:64] or "agent"


def is_python(reference: str | None) -> bool:
    """Whether it runs in this process, as a model's client does too."""
    return reference is not None and ":" in reference and not reference.endswith(".toml")


def _names_own_module(name: str) -> bool:
    return name.isidentifier() and any(map(os.path.isfile, ("model.py", "model/__init__.py")))


def _python_candidate(reference: str) -> AnyCandidate:
    # A module of the user's that is named model keeps its meaning.
    if reference.startswith("model:") and not _names_own_module(reference.removeprefix("model:")):
        return Candidate.from_model(reference.removeprefix("model:"))
    found = load_reference(reference)
    if isinstance(found, Candidate | AsyncCandidate):
        return found
    if not callable(found) or isinstance(found, type):
        raise invalid_options(
            f"{reference} is neither a Candidate nor a function of the prompt; name one of those"
        )
    place, _, name = reference.rpartition(":")
    # The folder is part of the id, to tell old/agent.py from new/agent.py.
    folders = () if os.path.isabs(place) else Path(place).parent.parts[-1:]
    kind = AsyncCandidate if is_async(found) else Candidate
    return kind.from_function(
        _id_from(".".join([*folders, Path(place).name.removesuffix(".py"), name])), found
    )


def _named(
    reference: str | None, command: Sequence[str], options: dict[str, object], extract: str | None
) -> Sequence[AnyCandidate]:
    """`extract` joins the settings of a program or a candidate file, where it replaces their own."""
    if extract and not is_python(reference):
        options = {**options, "extract": extract}
    if reference is None and not command:
        raise invalid_options(
            "no agent is named; add --candidate agent.py:NAME, or end with -- PROGRAM ARGUMENTS"
        )
    if reference is None:
        named = script_of(command) or python_module(command) or command[0]
        return [Candidate.from_command(_id_from(Path(named).stem), command, **options)]  # type: ignore[arg-type]
    if is_python(reference):
        if command or options:
            extra = f"--{next(iter(options)).replace('_', '-')}" if options else "a command"
            raise invalid_options(
                f"{extra} is for agents that are programs, and {reference} is not one; drop it"
            )
        return [_python_candidate(reference)]
    from heldout.agents.program import READY  # noqa: PLC0415 - heavy

    if not reference.endswith(".toml") and reference not in READY:
        raise invalid_options(f"{reference} does not name a candidate; use {CANDIDATE_FORMS}")
    return Candidate.all_from_file(reference, *command, **options)  # type: ignore[arg-type]


def choose_candidate(
    reference: str | None,
    command: Sequence[str],
    options: dict[str, object],
    extract: str | None,
    id: str | None,
) -> AnyCandidate:
    candidate = only_one(reference, _named(reference, command, options, extract))
    return candidate if id is None else evolve(candidate, id=id)


def choose_rivals(
    references: Sequence[str], options: dict[str, object], extract: str | None
) -> list[Sequence[AnyCandidate]]:
    """Those that each reference stands for. Program options go to the programs; with none, they are refused."""
    any_program, found = not all(map(is_python, references)), []
    with kept_apart(references) as forget:
        for reference in references:
            forget()
            found.append(
                _named(reference, (), {} if any_program and is_python(reference) else options, extract)
            )
    return found
