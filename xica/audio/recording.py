"""Audio that can be read block by block, and what it must be like to be separated."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from .._core.backends import load
from .._core.checks import check_count, check_positive
from .._core.interfaces import Array
from ..io.audio import AudioFiles
from .frames import OVERLAP, WINDOW, analyse, framed, window_size
from .transform import MAX_MICROPHONES

MAX_SOURCES = 16
_WINDOW_MS_AT_ONE_SECOND = 152
_AUTOMATIC_WINDOW_MS = (64, 640)
_BLOCK_SECONDS, _MOST_BLOCK_ENTRIES = 20, 2**22


class InMemory:
    """An array that is read as `AudioFiles` are."""

    def __init__(self, audio: Array, sample_rate: float) -> None:
        self._audio, self.name, self.shape = audio, "audio", audio.shape
        self.sample_rate = check_positive("sample_rate", sample_rate)

    def blocks(self, length: int) -> Iterator[Array]:
        end = self.shape[1]
        return (self._audio[:, start : min(start + length, end)] for start in range(0, end, length))


type Recording = InMemory | AudioFiles
"""Its `shape` is (microphones, samples), of which the length of a compressed file may be an estimate."""


class Reader(NamedTuple):
    """Reads a recording in blocks of about equal length, each moved to where the work runs."""

    recording: Recording
    size: int
    """Of the window."""
    backend: str | None
    offset: Array | None = None
    """A column to subtract from the samples."""

    @property
    def n_blocks(self) -> int:
        (n_microphones, n_samples), rate = self.recording.shape, self.recording.sample_rate
        length = min(_BLOCK_SECONDS * rate, _MOST_BLOCK_ENTRIES / n_microphones)
        return max(round(n_samples / max(length, 4 * self.size)), 1)

    def blocks(self) -> Iterator[Array]:
        for block in self.recording.blocks(-(-self.recording.shape[1] // self.n_blocks)):
            samples = load(block, self.backend)
            yield samples if self.offset is None else samples - self.offset

    def spectra(self) -> Iterator[Array]:
        return (analyse(frames, WINDOW) for frames in framed(self.blocks(), self.size))


def check_counts(recording: Recording, n_sources: int | None) -> None:
    name, (n_microphones, _) = recording.name, recording.shape
    if n_microphones < 2:
        raise ValueError(f"{name} is mono, and separation needs at least two microphones.")
    if n_microphones > MAX_MICROPHONES:
        raise ValueError(f"{name} has {n_microphones} channels, and the limit is {MAX_MICROPHONES}.")
    if n_sources is not None and check_count("The number of sources", n_sources, 1) > n_microphones:
        raise ValueError(
            f"Cannot separate {n_sources} talkers: {name} has {n_microphones} microphones, and there must be "
            "at least one for each talker."
        )
    if (n_sources or n_microphones) > MAX_SOURCES:
        raise ValueError(
            f"At most {MAX_SOURCES} talkers can be separated, and {name} has {n_microphones} microphones. "
            "Say how many talkers there are."
        )


def fewest_frames(n_microphones: int) -> int:
    """Overlapping frames are alike, and each bin needs more independent ones than microphones."""
    return OVERLAP * (n_microphones + 1)


def window_for(recording: Recording, window_ms: float | None, is_joint: bool) -> int:
    """A long window spans more of the room's echo, and a short one leaves more frames to learn from."""
    (n_microphones, n_samples), rate = recording.shape, recording.sample_rate
    n_windows = fewest_frames(n_microphones) / OVERLAP
    if window_ms is None:
        shortest, longest = _AUTOMATIC_WINDOW_MS
        balanced = _WINDOW_MS_AT_ONE_SECOND * math.sqrt(n_samples / rate)
        # IVA and ILRMA fall into swapped bands more often as frames get fewer.
        preferred = min(balanced, longest) / (2 if is_joint else 1)
        window_ms = max(shortest, min(preferred, 500 * n_samples / rate / n_windows))
    size = window_size(rate, window_ms)
    if n_samples < n_windows * size:
        raise ValueError(
            f"{recording.name} is too short: {n_samples / rate:.3g} s, where {n_microphones} microphones "
            f"and a window of {window_ms:.0f} ms need {n_windows * size / rate:.3g} s. Use a longer clip "
            "or a shorter window."
        )
    return size
