"""A run on disk: manifest.json, and a Parquet file for each finished chunk."""

import contextlib
import hashlib
import itertools
import json
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import filelock
import pyarrow as pa
import pyarrow.parquet as pq

from .._core.files import writing
from .._version import __version__
from .batch import Scores
from .chunks import Chunk
from .columns import CONDITION
from .table import Grid, Table, status_codes

_FORMAT, _VERSION = "xica trials", 2
_READABLE = [(_FORMAT, 1), (_FORMAT, _VERSION)]
_IN_VERSION_1 = {"scores": [{"name": "snr"}]}  # It had no choice of scores.
_MANIFEST = "manifest.json"
_CHUNK_NAME = re.compile(r"(\d{4})-(\d{10})-(\d{10})\.parquet")
_DRAFTS = "chunks/.*-*-*-*.parquet"


class DamagedChunkError(ValueError):
    pass


class Folder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        manifest = self.path / _MANIFEST
        if not manifest.is_file():
            raise FileNotFoundError(f"{self.path} holds no run of trials: it has no {_MANIFEST}.")
        try:
            self._manifest = json.loads(manifest.read_bytes())
            found = self._manifest["format"], self._manifest["format_version"]
            if found in _READABLE:
                stored = dict(self._manifest["specification"])
                self._description = _IN_VERSION_1 | stored
                self.grid = Grid(self._description)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{manifest} is damaged, or is not that of a run: {error!r}") from error
        if found not in _READABLE:
            raise ValueError(
                f"{manifest} has format {found[0]!r}, version {found[1]}, and this xica reads {_FORMAT!r}, "
                f"up to version {_VERSION}."
            )
        self._digest = hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()

    @classmethod
    @contextlib.contextmanager
    def claim(cls, path: str | os.PathLike[str], description: Mapping[str, Any]) -> Iterator[Self]:
        """The folder of this specification, begun if it is new, with no other run inside."""
        path = Path(path).expanduser()
        if path.exists() and not path.is_dir():
            raise NotADirectoryError(f"{path} is a file. Name a folder for the run.")
        path.mkdir(parents=True, exist_ok=True)
        if any(path.glob("[!.]*")):
            if not (path / _MANIFEST).exists():
                raise FileExistsError(f"{path} holds other files and no {_MANIFEST}. Name an empty folder.")
            cls(path)  # Leave no lock in a folder that is not ours.
        try:
            # The system frees this lock when its process dies, however that happens.
            lock = filelock.FileLock(path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise BlockingIOError(f"Another run is writing to {path}. Wait for it, or stop it.") from None
        with lock:
            if not (path / _MANIFEST).exists():
                _write_manifest(path / _MANIFEST, description)
            folder = cls(path)
            if difference := _difference(folder._description, description, ""):
                raise ValueError(
                    f"{path} holds a run with another specification: {difference}. Only n_trials may "
                    "change; name another folder for anything else."
                )
            (path / "chunks").mkdir(exist_ok=True)
            for draft in path.glob(_DRAFTS):
                draft.unlink()
            yield folder

    def check_extendable(self) -> None:
        if (version := self._manifest.get("xica_version")) != __version__:
            raise ValueError(
                f"{self.path} was begun by xica {version}, whose scores may differ from those of "
                f"{__version__}. Go on with that version, or name another folder."
            )

    def chunks(self) -> list[Chunk]:
        names = (_CHUNK_NAME.fullmatch(path.name) for path in self.path.glob("chunks/*.parquet"))
        chunks = sorted(Chunk(*map(int, name.groups())) for name in names if name)
        if chunks and chunks[-1].condition >= len(self.grid.conditions):
            raise self._foreign(chunks[-1])
        for earlier, later in itertools.pairwise(chunks):
            if earlier.condition == later.condition and later.start < earlier.stop:
                raise ValueError(f"{self._file(earlier)} and {self._file(later).name} overlap. Remove one.")
        return chunks

    def intact(self, chunks: Sequence[Chunk]) -> Iterator[tuple[Chunk, Scores]]:
        """Those that can be read. The others are removed, to be computed again."""
        for chunk in chunks:
            try:
                yield chunk, self.read(chunk)
            except DamagedChunkError:
                logging.getLogger("xica").warning("%s is damaged, and is computed again.", self._file(chunk))
                self._file(chunk).unlink()

    def read(self, chunk: Chunk, names: Sequence[str] | None = None) -> Scores:
        path, names = self._file(chunk), list(names or self.grid.scores)
        content = pa.BufferReader(path.read_bytes())  # Trouble with the disk must not be taken for damage.
        try:
            with pq.ParquetFile(content, page_checksum_verification=True) as file:
                if (file.schema_arrow.metadata or {}).get(b"xica") == self._stamp(chunk):
                    columns = file.read(None if names == list(self.grid.scores) else names, use_threads=False)
                    return {name: _values(columns[name]).reshape(-1, chunk.n_trials) for name in names}
        except (pa.ArrowException, OSError, KeyError, ValueError) as error:
            raise DamagedChunkError(f"{path} is damaged. Repeat the run to compute it again.") from error
        raise self._foreign(chunk)

    def _foreign(self, chunk: Chunk) -> ValueError:
        return ValueError(f"{self._file(chunk)} is from another run, or was renamed or edited. Move it away.")

    def write(self, chunk: Chunk, scores: Scores) -> None:
        table = Table(self.grid, [chunk])
        table.put(chunk, scores)
        rows = pa.Table.from_pandas(table.frame(), preserve_index=False, nthreads=1)
        # pyarrow would take a path with a colon for a URI.
        with writing(self._file(chunk)) as draft, draft.open("wb") as file:
            pq.write_table(
                rows.replace_schema_metadata({"xica": self._stamp(chunk)}),
                file,
                compression="zstd",
                use_dictionary=[*CONDITION, "method", "n_iter", "status"],
                column_encoding={"trial": "DELTA_BINARY_PACKED"},
                write_page_checksum=True,
            )

    def _file(self, chunk: Chunk) -> Path:
        return self.path / "chunks" / "{:04}-{:010}-{:010}.parquet".format(*chunk)

    def _stamp(self, chunk: Chunk) -> bytes:
        """Stored in a chunk, it ties the file to its name and to this specification."""
        return f"{self._digest} {self._file(chunk).stem}".encode()


def _values(column: Any) -> Any:
    return status_codes(column.to_pandas()) if pa.types.is_dictionary(column.type) else column.to_numpy()


def _write_manifest(path: Path, description: Mapping[str, Any]) -> None:
    manifest = {"format": _FORMAT, "format_version": _VERSION, "xica_version": __version__}
    with writing(path) as draft, draft.open("w") as file:
        print(json.dumps(manifest | {"specification": description}, indent=1), file=file, flush=True)
        os.fsync(file.fileno())  # A chunk that a power cut tears is computed again, but this cannot be.


def _difference(there: Any, here: Any, place: str) -> str | None:
    """The first entry in which two descriptions differ."""
    if there == here:
        return None
    if place in ("methods", "scores") and len(there) == len(here):
        there, here = ({f"[{i}]": entry for i, entry in enumerate(side)} for side in (there, here))
    elif place in ("methods", "scores"):
        there, here = ([entry["name"] for entry in side] for side in (there, here))
    if isinstance(there, dict) and isinstance(here, dict):
        key = next(key for key in [*here, *there] if there.get(key) != here.get(key))
        if place == "source_digests":
            return f"the function of source {key} gives other numbers now"
        if key in ("function", "batched"):
            return f"the function of {here['name']}, or a value that it uses, has changed"
        return _difference(there.get(key), here.get(key), f"{place} {key}".strip().replace(" [", "["))
    return f"{place} is {there!r} there and {here!r} here"
