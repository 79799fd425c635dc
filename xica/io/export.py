"""Results as CSV, NumPy or WAV files."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._core.interfaces import Array
from .audio import write_audio
from .signals import SignalFile

_WAV_PEAK = 0.9  # At unit power, sources would clip.
_ROWS_AT_ONCE = 1024
_FORMULA = re.compile(r"\s*[-+=@]")


def write_sources(path: Path, sources: Array, like: SignalFile) -> None:
    """To a file of the input's kind."""
    if like.suffix == ".wav":
        levelled = sources * (_WAV_PEAK / abs(sources).max(axis=-1, keepdims=True))
        write_audio(path, levelled, int(like.sample_rate or 0))
    elif like.suffix == ".npy":
        np.save(path, sources.mT if like.is_transposed else sources)
    else:  # `numpy.savetxt` is slower, and cannot leave a gap empty.
        line = ",".join(["%.10g"] * len(sources)) + "\n"
        empty = "" if len(sources) > 1 else '""'  # Readers skip a blank line.
        with path.open("w") as file:
            print(*(f"source_{number}" for number in range(len(sources))), sep=",", file=file)
            for start in range(0, sources.shape[1], _ROWS_AT_ONCE):
                rows = sources[:, start : start + _ROWS_AT_ONCE].T
                file.write((line * len(rows) % tuple(rows.ravel().tolist())).replace("nan", empty))


def write_matrix(path: Path, matrix: Array) -> None:
    if path.suffix == ".npy":
        np.save(path, matrix)
    else:
        with path.open("w") as file:  # Given a path, NumPy would import all its compressors.
            np.savetxt(file, matrix, delimiter=",")


def write_channels(path: Path, names: Sequence[str], mixing: Array, demixing: Array) -> None:
    """A row for each channel, with its entries of both matrices."""
    titles = [f"{matrix}_{number}" for matrix in ("mixing", "demixing") for number in range(len(demixing))]
    rows = zip(map(_as_text, names), *mixing.T.tolist(), *demixing.tolist(), strict=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["channel", *titles], *rows])


def write_frame(path: Path, frame: Any) -> None:
    """A DataFrame as CSV, with its labels kept as text."""
    labels = frame.select_dtypes(exclude=["number", "bool"])
    frame = frame.assign(**{name: labels[name].astype(str).map(_as_text) for name in labels})
    frame.rename(columns=_as_text).to_csv(path, index=False)


def _as_text(name: str) -> str:
    """For a cell of a CSV file, which a spreadsheet must not take for a formula."""
    return f"'{name}" if _FORMULA.match(name) else name
