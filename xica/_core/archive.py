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

# A damaged directory can name any offset, cipher or compression.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def write_archive(
    path: str | os.PathLike[str], kind: str, version: int, arrays: Mapping[str, Array], overwrite: bool
) -> None:
    check_writable(path := Path(path), overwrite, "overwrite=True")
    with writing(path) as draft, draft.open("wb") as file:
        np.savez(file, format=kind, format_version=version, **arrays)


def archive_kind(path: str | os.PathLike[str]) -> str | None:
    """What the file says it holds. If it says nothing, `read_archive` can tell why."""
    with Path(path).open("rb") as file, contextlib.suppress(*_DAMAGE):
        return str(_read_array(zipfile.ZipFile(file), "format"))
    return None


def read_archive(
    path: str | os.PathLike[str], kind: str, version: int, names: Iterable[str], since: Mapping[str, int] = {}
) -> dict[str, Array]:
    """`since` says which version brought a name. A file of an earlier version is read without it."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                found = str(_read_array(archive, "format")), int(_read_array(archive, "format_version"))
                if found[0] == kind and 1 <= found[1] <= version:
                    return {
                        name: _read_array(archive, name) for name in names if since.get(name, 1) <= found[1]
                    }
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a saved {kind}: {error}") from error
    if found[0] != kind:
        raise ValueError(f"{path} holds {found[0]!r}, not a saved {kind}.")
    raise ValueError(
        f"{path} has format version {found[1]}, and this xica reads version {version}. Upgrade xica."
    )


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    with archive.open(f"{name}.npy") as member:
        try:
            return np.lib.format.read_array(member, allow_pickle=False)
        finally:
            # The checksum is only compared at the end, where a damaged header may keep NumPy from going.
            member.read()
