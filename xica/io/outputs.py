"""A command's files, written as one set: the old set or the new one is whole, and they are never mixed.

A run works in a hidden folder beside its outputs, which holds:

    lock        held while the run lives, so that other runs can tell a dead run from a live one
    names.json  the names that it claims
    new/        its drafts
    plan.json   the drafts that are being moved into place. While it exists, the move can be undone.
    old/        the files that they replace
"""

import contextlib
import json
import os
import shutil
import zlib
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import filelock

from .._core.files import check_writable, writing

_WORKSPACE, _LOCK, _RECORD = ".xica-run-", ".xica-lock", ".xica-outputs.json"
_RECORD_VERSION = 1
_FINGERPRINT_BYTES = 2**20

type Record = dict[str, dict[str, str]]
"""For the first name of each set, the files that were written, with their fingerprints."""


@contextlib.contextmanager
def output_files(
    folder: Path, *sets: Sequence[str], inputs: Collection[Path] = (), force: bool
) -> Iterator[Path]:
    """Claim names in `folder`, and give a folder for drafts, which move into place when the block ends.

    A set has every name that may be written. It replaces the earlier set with the same first name, of which
    no file is left over.
    """
    names = [name for own in sets for name in own]

    def replaced() -> list[str]:
        found = _existing(folder, sets)
        for path in (folder / name for name in found):
            if path.exists() and any(map(path.samefile, inputs)):
                raise ValueError(f"{path} is an input. Choose another place with -o.")
            check_writable(path, force)
        return found

    with _made(folder), _workspace(folder, names) as workspace:
        replaced()  # Fail before the work.
        yield workspace / "new"
        with _alone_in(folder):
            written = _listing(workspace / "new")
            if unclaimed := written.difference(names):
                raise RuntimeError(f"{min(unclaimed)} was written, but not claimed.")
            old = _to_remove(folder, sets, replaced()) | written
            _draft_record(workspace, sets)
            _move_in(workspace, old)


def _existing(folder: Path, sets: Sequence[Sequence[str]]) -> list[str]:
    """The files with these names, and the others of the sets that they replace."""
    record, names = _read_record(folder), [name for own in sets for name in own]
    earlier = [name for own in sets for name in _intact(folder, record.get(own[0], {}))]
    return [name for name in dict.fromkeys(names + earlier) if os.path.lexists(folder / name)]


def _to_remove(folder: Path, sets: Sequence[Sequence[str]], existing: list[str]) -> set[str]:
    """What the earlier sets wrote. One that is not in the record is taken to have had the same names."""
    record, names = _read_record(folder), set[str]()
    for own in sets:
        if own[0] in record:
            names.update(_intact(folder, record[own[0]]))
        elif own[0] in existing:
            names.update(own)
    return names


def _intact(folder: Path, files: dict[str, str]) -> list[str]:
    return [name for name in files if name == Path(name).name and _fingerprint(folder / name) == files[name]]


def _fingerprint(path: Path) -> str:
    """Enough to tell a file from another that the user has since given its name."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return f"{path.stat().st_size} {zlib.crc32(file.read(_FINGERPRINT_BYTES)):08x}"


def _read_record(folder: Path) -> Record:
    with contextlib.suppress(FileNotFoundError, KeyError, TypeError, ValueError):
        return dict(json.loads((folder / _RECORD).read_bytes())["sets"])
    return {}


def _draft_record(workspace: Path, sets: Sequence[Sequence[str]]) -> None:
    drafts, record = workspace / "new", _read_record(workspace.parent)
    changes = {
        own[0]: {name: _fingerprint(drafts / name) for name in own if (drafts / name).exists()}
        for own in sets
        if len(own) > 1 or own[0] in record  # A single file leaves nothing over.
    }
    if changes:
        (drafts / _RECORD).write_text(
            json.dumps({"format_version": _RECORD_VERSION, "sets": record | changes})
        )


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
    """If one is unfinished. This may itself be interrupted and repeated."""
    folder, plan = workspace.parent, workspace / "plan.json"
    if plan.exists():
        for name in (_listing(folder) - _listing(workspace / "new")).intersection(
            json.loads(plan.read_bytes())
        ):
            (folder / name).replace(workspace / "new" / name)
        for name in _listing(workspace / "old"):
            (workspace / "old" / name).replace(folder / name)
        plan.unlink()


def _listing(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()}


@contextlib.contextmanager
def _made(folder: Path) -> Iterator[None]:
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
        with _alone_in(folder) as claimed:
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
def _alone_in(folder: Path) -> Iterator[set[str]]:
    """Keep other runs out for a moment, and clear up after dead ones. Gives the live ones' names."""
    with filelock.FileLock(folder / _LOCK):
        try:
            yield {name for workspace in folder.glob(f"{_WORKSPACE}*") for name in _claims(workspace)}
        finally:
            with contextlib.suppress(OSError):  # On Windows, filelock removes it.
                (folder / _LOCK).unlink()


def _claims(workspace: Path) -> list[str]:
    try:
        filelock.FileLock(workspace / "lock", timeout=0).acquire().lock.release()
    except OSError:  # The run lives, is another user's, or is just removing its workspace.
        with contextlib.suppress(OSError, ValueError):
            return list(json.loads((workspace / "names.json").read_bytes()))
        return []
    _undo_move(workspace)
    shutil.rmtree(workspace, ignore_errors=True)
    return []
