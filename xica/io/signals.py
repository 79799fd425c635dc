"""Signals from arrays, tables, audio or EEG."""

import re
import tokenize
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.inputs import as_signals
from .._core.interfaces import Array
from . import eeg
from .audio import NotAudioError, check_equal, read_audio
from .channels import Selection
from .table import read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# UTF-16 with its mark, or bytes with a digit and no control character.
_TEXT = re.compile(rb"(\xff\xfe|\xfe\xff).[\0-\x7f].*|(?=.*\d)[^\0-\x08\x0e-\x19]*", re.DOTALL)


class SignalFile(NamedTuple):
    signals: Array
    """(..., channels, samples)."""
    suffix: str
    """The kind of file to write its sources to."""
    names: Sequence[str] = ()
    """Of the channels, if they have any."""
    sample_rate: float | None = None
    is_good: Array | None = None
    """Which samples may take part in a fit, unless all may."""
    left_out: Sequence[str] = ()
    """Lines for the report."""
    is_transposed: bool = False
    info: Any = None
    """MNE's description of the channels."""


def read_signals(paths: Sequence[Path], decimal: str | None, selection: Selection) -> SignalFile:
    """Several files are channels of one recording."""
    files = [_read(path, decimal, selection) for path in paths]
    if len(files) == 1:
        return files[0]
    if any(file.info for file in files):
        raise ValueError("Several files are channels of one recording. Give EEG or MEG files one at a time.")
    check_equal(paths, [file.suffix for file in files], "kinds", "output")
    check_equal(paths, [file.sample_rate for file in files], "sample rates", "Hz")
    check_equal(paths, [file.signals.shape[-1] for file in files], "lengths", "samples")
    check_equal(paths, [file.signals.shape[:-2] for file in files], "batches", "problems")
    labels = [path.stem for path in paths] if len({path.stem for path in paths}) == len(paths) else paths
    names, notes = list[str](), list[str]()
    for label, file in zip(map(str, labels), files, strict=True):
        channels = file.names or range(1, file.signals.shape[-2] + 1)
        names += [f"{label}: {name}" for name in channels] if len(channels) > 1 else [label]
        notes += [f"{label}: {note}" for note in file.left_out]
    signals = np.concatenate([file.signals for file in files], axis=-2)
    is_good = _outside_gaps(signals) if files[0].suffix == ".csv" else None
    return files[0]._replace(signals=signals, names=names, is_good=is_good, left_out=notes)


def _read(path: Path, decimal: str | None, selection: Selection) -> SignalFile:
    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    suffix = path.suffix.lower()
    if path.name.lower().endswith(eeg.SUFFIXES):
        signals, info, is_good, notes = eeg.read_eeg(path, selection)
        return SignalFile(signals, ".npy", info["ch_names"], info["sfreq"], is_good, notes, info=info)
    if suffix in eeg.COMPANIONS:
        raise ValueError(f"{path} is a part of a recording. Name its {eeg.COMPANIONS[suffix]} file.")
    with path.open("rb") as file:
        is_text = _TEXT.fullmatch(file.read(2**13)) is not None
    if suffix in _TABLE_SUFFIXES or is_text:
        signals, names, notes = read_table(path, decimal, selection)
        return SignalFile(signals, ".csv", names, is_good=_outside_gaps(signals), left_out=notes)
    if selection.kept or selection.skipped:
        raise ValueError(f"--channels and --skip take names, and the channels of {path} have none.")
    if suffix == ".npy":
        return _read_array(path)
    try:
        signals, sample_rate = read_audio(path)
    except NotAudioError as error:
        raise ValueError(f"{error} Save an array as .npy, and a table as text, such as CSV.") from error
    return SignalFile(signals, ".wav", sample_rate=sample_rate)


def _outside_gaps(signals: Array) -> Array | None:
    is_good = np.isfinite(signals).all(axis=0)
    return None if is_good.all() else is_good


def _read_array(path: Path) -> SignalFile:
    try:
        signals = as_signals(np.atleast_2d(np.lib.format.open_memmap(path, "r")), "The array")
    except (SyntaxError, TypeError, ValueError, tokenize.TokenError) as error:
        raise ValueError(f"Cannot read {path} as a NumPy array of signals: {error}") from error
    is_transposed = signals.shape[-2] > signals.shape[-1]
    return SignalFile(signals.mT if is_transposed else signals, ".npy", is_transposed=is_transposed)
