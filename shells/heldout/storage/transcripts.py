"""A folder that the user chose for reading what is kept of each run, as plain files."""

import os
from contextlib import suppress
from itertools import count
from pathlib import Path

from heldout.storage.files import storing, write_privately
from heldout_core.errors import ErrorCode, invalid_options
from heldout_core.programs.visibility import TRANSCRIPTS_MARK

_OWNER = ".evaluation"


def check_is_ours(folder: Path, flag: str) -> None:
    """Refuse a folder that holds the user's own files. One that cannot be read is for the writer to find."""
    with suppress(OSError):
        if (names := os.listdir(folder)) and TRANSCRIPTS_MARK not in names:
            raise invalid_options(f"{folder} holds other files; give {flag} a folder of its own")


def claim_private_folder(folder: Path, flag: str) -> None:
    """Make the folder owner-only and git-ignored, which is only right for one that is all ours."""
    check_is_ours(folder, flag)
    with storing(folder, ErrorCode.INVALID_OPTIONS):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name, content in ((TRANSCRIPTS_MARK, b""), (".gitignore", b"*\n")):
            with suppress(FileExistsError):
                write_privately(folder / name, content)
        if (mode := folder.stat().st_mode) & 0o077:
            folder.chmod(mode & 0o700)  # one that was made read-only stays so


def transcripts_folder(chosen: Path, evaluation: str) -> Path:
    """The chosen folder, or if another evaluation has used that, the next of its subfolders 2, 3 and so on."""
    for number in count(1):
        folder = chosen / str(number) if number > 1 else chosen
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            if not any(name.endswith(".txt") for name in os.listdir(folder)):
                write_privately(folder / _OWNER, evaluation.encode())
        with suppress(FileNotFoundError):
            if (folder / _OWNER).read_text() == evaluation:
                break
    return folder
