"""A multichannel recording from a file, and its sources to a file of the same kind."""

import dataclasses
from pathlib import Path

import numpy as np

from .._core.inputs import as_signals
from .._core.interfaces import Array
from .table import read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_WAV_PEAK = 0.9


@dataclasses.dataclass(frozen=True)
class Recording:
    signals: Array
    """(..., channels, samples)."""
    suffix: str
    """The kind of file to write its sources to."""
    sample_rate: int | None = None
    left_out: tuple[str, ...] = ()
    """The columns that are not channels."""
    is_transposed: bool = False


def read_recording(path: Path, decimal: str | None = None) -> Recording:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    if path.suffix.lower() in _TABLE_SUFFIXES:
        signals, left_out = read_table(path, decimal)
        return Recording(signals, ".csv", left_out=left_out)
    return _read_array(path) if path.suffix.lower() == ".npy" else _read_audio(path)


def _read_array(path: Path) -> Recording:
    try:
        signals = as_signals(np.lib.format.open_memmap(path, "r"), "The array")
    except (TypeError, ValueError) as error:
        raise ValueError(f"Cannot read {path} as a NumPy array of signals: {error}") from error
    is_transposed = signals.shape[-2] > signals.shape[-1]
    return Recording(signals.mT if is_transposed else signals, ".npy", is_transposed=is_transposed)


def _read_audio(path: Path) -> Recording:
    import soundfile

    try:
        samples, sample_rate = soundfile.read(path, dtype="float32", always_2d=True)
    except (soundfile.SoundFileError, TypeError) as error:
        raise ValueError(
            f"Cannot read {path} as audio, and it is not .npy, .csv, .tsv or .txt: {error}"
        ) from error
    return Recording(samples.T, ".wav", sample_rate)


def write_sources(path: Path, sources: Array, like: Recording) -> None:
    if like.suffix == ".npy":
        np.save(path, sources.mT if like.is_transposed else sources)
    elif like.suffix == ".csv":
        header = ",".join(f"source_{number}" for number in range(len(sources)))
        np.savetxt(path, sources.T, fmt="%.10g", delimiter=",", header=header, comments="")
    else:
        import soundfile

        # At unit power they would clip.
        levelled = sources * (_WAV_PEAK / abs(sources).max(axis=-1, keepdims=True))
        soundfile.write(path, levelled.T, like.sample_rate, "FLOAT")
