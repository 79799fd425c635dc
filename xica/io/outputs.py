"""A command's files, written as one set: the old set or the new one is whole, and they are never mixed.

A run works in a hidden folder beside its outputs, which holds:

    lock        held while the run lives, so that other runs can tell a dead run from a live one
    names.json  the names that it claims
    new/        its drafts
    plan.json   the drafts that are being moved into place. While it exists, the move can be undone.
    old/        the files that they replace
"""

import contextlib
import itertools
import json
import os
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import filelock

from .._core.files import check_writable, writing
from .ledger import draft_ledger, existing_files, replaced_files

_WORKSPACE, _LOCK = ".xica-run-", ".xica-lock"


@contextlib.contextmanager
def output_files(
    folder: Path, *sets: Sequence[str], inputs: Collection[Path] = (), force: bool
) -> Iterator[Path]:
    """Claim names in `folder`, and give a folder for drafts, which move into place when the block ends.

    Each set has all names that may be written, and replaces the whole earlier set with the same first name.
    """
    names = list(itertools.chain(*sets))

    def check_replaceable() -> None:
        for path in (folder / name for name in existing_files(folder, sets)):
            if path.exists() and any(map(path.samefile, inputs)):
                raise ValueError(f"{path} is an input. Choose another place with -o.")
            check_writable(path, force)

    with _created(folder), _workspace(folder, names) as workspace:
        check_replaceable()  # Fail before the work.
        yield (drafts := workspace / "new")
        with _locked(folder):
            if unclaimed := _listing(drafts).difference(names):
                raise RuntimeError(f"{min(unclaimed)} was written, but not claimed.")
            check_replaceable()
            draft_ledger(folder, drafts, sets)
            _move_in(workspace, replaced_files(folder, sets))


def _move_in(workspace: Path, old: set[str]) -> None:
    folder, new = workspace.parent, sorted(_listing(workspace / "new"))
    try:
        with writing(workspace / "plan.json") as draft:
            draft.write_text(json.dumps(new))
        for name in old.union(new):
            with contextlib.suppress(FileNotFoundError):
                (folder / name).replace(workspace / "old" / name)
        for name in new:
            (workspace / "new" / name).replace(folder / name)
        (workspace / "plan.json").unlink()
    finally:
        _undo_move(workspace)


def _undo_move(workspace: Path) -> None:
    """Put the old files back, if a move is unfinished. This may itself be interrupted and repeated."""
    folder, plan = workspace.parent, workspace / "plan.json"
    if plan.exists():
        moved_in = set(json.loads(plan.read_bytes())) - _listing(workspace / "new")
        for name in moved_in & _listing(folder):
            (folder / name).replace(workspace / "new" / name)
        for name in _listing(workspace / "old"):
            (workspace / "old" / name).replace(folder / name)
        plan.unlink()


def _listing(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()}


@contextlib.contextmanager
def _created(folder: Path) -> Iterator[None]:
    """The folders that this makes are removed again if they stay empty."""
    chain = [folder.absolute(), *folder.absolute().parents]
    missing = [path for path in chain if not path.exists()]
    if not (existing := next(path for path in chain if path not in missing)).is_dir():
        raise NotADirectoryError(f"{existing} is a file. Name a folder with -o.")
    if not os.access(existing, os.W_OK):
        raise PermissionError(f"Cannot write to {folder}: {existing} is read-only.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for path in missing:
            with contextlib.suppress(OSError):
                path.rmdir()


@contextlib.contextmanager
def _workspace(folder: Path, names: list[str]) -> Iterator[Path]:
    workspace = folder / f"{_WORKSPACE}{os.urandom(6).hex()}"
    lock = filelock.FileLock(workspace / "lock")
    try:
        with _locked(folder) as claimed:
            if taken := claimed.intersection(names):
                raise BlockingIOError(
                    f"Another run is writing {folder / min(taken)}. Wait for it to end, or choose another "
                    "place with -o."
                )
            for part in ("new", "old"):
                (workspace / part).mkdir(parents=True)
            lock.acquire()
            (workspace / "names.json").write_text(json.dumps(names))
        yield workspace
    finally:
        lock.release()
        if not (workspace / "plan.json").exists():  # Else it holds old files, for the next run to put back.
            shutil.rmtree(workspace, ignore_errors=True)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[set[str]]:
    """Keep other runs out for a moment, and clear up after dead ones. Gives the live ones' names."""
    with filelock.FileLock(folder / _LOCK):
        try:
            yield {name for workspace in folder.glob(f"{_WORKSPACE}*") for name in _claims(workspace)}
        finally:
            with contextlib.suppress(OSError):  # On Windows, filelock removes it.
                (folder / _LOCK).unlink()


def _claims(workspace: Path) -> list[str]:
    """The names that a live run has claimed. A dead run's workspace is rolled back and removed."""
    try:
        filelock.FileLock(workspace / "lock", timeout=0).acquire().lock.release()
    except OSError:  # The run lives, is another user's, or is just removing its workspace.
        with contextlib.suppress(OSError, ValueError):
            return list(json.loads((workspace / "names.json").read_bytes()))
        return []
    _undo_move(workspace)
    shutil.rmtree(workspace, ignore_errors=True)
    return []
