"""Named arrays in an .npz file that says what it holds, and in which version of the format."""

import contextlib
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from .files import check_writable, writing
from .interfaces import Array

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError)


def write_archive(
    path: str | os.PathLike[str], kind: str, version: int, arrays: Mapping[str, Array], overwrite: bool
) -> None:
    check_writable(path := Path(path), overwrite, "overwrite=True")
    with writing(path) as draft, draft.open("wb") as file:
        np.savez(file, format=kind, format_version=version, **arrays)


def archive_kind(path: str | os.PathLike[str]) -> str | None:
    """What the file says it holds. If it says nothing, `read_archive` can tell why."""
    with Path(path).open("rb") as file, contextlib.suppress(*_DAMAGE):
        return str(np.lib.npyio.NpzFile(file, allow_pickle=False)["format"])
    return None


def read_archive(
    path: str | os.PathLike[str], kind: str, version: int, names: Iterable[str]
) -> dict[str, Array]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                found = str(archive["format"]), int(archive["format_version"])
                if found == (kind, version):
                    return {name: archive[name] for name in names}
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a saved {kind}: {error}") from error
    if found[0] != kind:
        raise ValueError(f"{path} holds {found[0]!r}, not a saved {kind}.")
    raise ValueError(
        f"{path} has format version {found[1]}, and this xica reads version {version}. Upgrade xica."
    )
