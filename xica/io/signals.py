"""Signals from an array, a table or an audio file, and their sources to a file of the same kind."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._core.inputs import as_signals
from .._core.interfaces import Array
from .audio import read_audio, write_audio
from .table import read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_WAV_PEAK = 0.9  # At unit power, sources would clip.


class SignalFile(NamedTuple):
    signals: Array
    """(..., channels, samples)."""
    suffix: str
    """The kind of file to write its sources to."""
    sample_rate: int | None = None
    left_out: tuple[str, ...] = ()
    """The columns that are not channels."""
    is_transposed: bool = False


def read_signals(path: Path, decimal: str | None = None, skipped: Sequence[str] = ()) -> SignalFile:
    """`decimal` and `skipped` are those of `read_table`."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    if path.suffix.lower() in _TABLE_SUFFIXES:
        signals, left_out = read_table(path, decimal, skipped)
        return SignalFile(signals, ".csv", left_out=left_out)
    if skipped:
        raise ValueError(f"--skip names columns of a table, and {path} is not .csv, .tsv or .txt.")
    return _read_array(path) if path.suffix.lower() == ".npy" else _read_audio(path)


def _read_array(path: Path) -> SignalFile:
    try:
        signals = as_signals(np.lib.format.open_memmap(path, "r"), "The array")
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cannot read {path} as a NumPy array of signals: {error}") from error
    is_transposed = signals.shape[-2] > signals.shape[-1]
    return SignalFile(signals.mT if is_transposed else signals, ".npy", is_transposed=is_transposed)


def _read_audio(path: Path) -> SignalFile:
    try:
        signals, sample_rate = read_audio(path)
    except ValueError as error:
        raise ValueError(f"{error} Arrays and tables must end in .npy, .csv, .tsv or .txt.") from error
    return SignalFile(signals, ".wav", sample_rate)


def write_sources(path: Path, sources: Array, like: SignalFile) -> None:
    if like.sample_rate:
        levelled = sources * (_WAV_PEAK / abs(sources).max(axis=-1, keepdims=True))
        write_audio(path, levelled, like.sample_rate)
    elif like.suffix == ".npy":
        np.save(path, sources.mT if like.is_transposed else sources)
    else:
        header = ",".join(f"source_{number}" for number in range(len(sources)))
        np.savetxt(path, sources.T, fmt="%.10g", delimiter=",", header=header, comments="")
