"""A folder's hidden list of what earlier runs wrote there, so that a run leaves none of it over."""

import contextlib
import json
import os
import zlib
from collections.abc import Sequence
from pathlib import Path

_NAME, _VERSION = ".xica-outputs.json", 1
_FINGERPRINT_BYTES = 2**20

type NameSets = Sequence[Sequence[str]]
"""Each set has all names that may be written, and replaces the earlier set with the same first name."""


def existing_files(folder: Path, sets: NameSets) -> list[str]:
    """The files with these names, and the other files of the sets that they replace."""
    ledger, names = _read(folder), [name for names in sets for name in names]
    earlier = [name for first, *_ in sets for name in _unchanged(folder, ledger.get(first, {}))]
    return [name for name in dict.fromkeys(names + earlier) if os.path.lexists(folder / name)]


def replaced_files(folder: Path, sets: NameSets) -> set[str]:
    """What the earlier sets wrote. One that is not in the ledger is taken to have had the same names."""
    ledger, found = _read(folder), set[str]()
    for names in sets:
        if names[0] in ledger:
            found.update(_unchanged(folder, ledger[names[0]]))
        elif os.path.lexists(folder / names[0]):
            found.update(names)
    return found


def draft_ledger(folder: Path, drafts: Path, sets: NameSets) -> None:
    """Add the folder's next ledger to the drafts."""
    ledger = _read(folder)
    changes = {
        names[0]: {name: _fingerprint(drafts / name) for name in names if (drafts / name).exists()}
        for names in sets
        if len(names) > 1 or names[0] in ledger  # A single file leaves nothing over.
    }
    if changes:
        (drafts / _NAME).write_text(json.dumps({"format_version": _VERSION, "sets": ledger | changes}))


def _read(folder: Path) -> dict[str, dict[str, str]]:
    """For the first name of each set, the files that were written, with their fingerprints."""
    with contextlib.suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        return dict(json.loads((folder / _NAME).read_bytes())["sets"])
    return {}


def _unchanged(folder: Path, files: dict[str, str]) -> list[str]:
    return [name for name in files if name == Path(name).name and _fingerprint(folder / name) == files[name]]


def _fingerprint(path: Path) -> str:
    """Enough to tell a file from another that the user has since given its name."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_size} {zlib.crc32(file.read(_FINGERPRINT_BYTES)):08x}"
