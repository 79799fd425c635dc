"""Writing files so that nothing is overwritten by accident or left half-written."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


def check_writable(path: Path, overwrite: bool, option: str = "--force") -> None:
    """Fail before the work, not after it."""
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file.")
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass {option} to replace it.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise PermissionError(f"Cannot write {path}: its folder is missing or read-only.")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Path]:
    """A draft with the same suffix, which takes the place of `path` once it is complete."""
    draft = path.with_name(f".{path.stem}-{os.urandom(4).hex()}{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
