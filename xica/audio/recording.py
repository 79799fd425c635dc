"""Audio that can be read block by block, and what it must be like to be separated."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from .._core.backends import load, namespace
from .._core.checks import check_count, check_positive
from .._core.interfaces import Array
from .._core.linalg import with_bits
from .echo import Dereverberator
from .frames import OVERLAP, window_size
from .transform import MAX_MICROPHONES

MAX_SOURCES = 16
SHORTEST_FIRST_WINDOW_MS = 64
_BLOCK_SECONDS, _MOST_BLOCK_ENTRIES = 20, 2**22


class Recording(Protocol):
    name: str
    sample_rate: float
    shape: tuple[int, int]
    """(microphones, samples)."""

    def blocks(self, length: int) -> Iterator[Array]: ...


class InMemory:
    """An array that is read as `AudioFiles` are."""

    def __init__(self, audio: Array, sample_rate: float) -> None:
        self._audio, self.name, self.shape = audio, "audio", audio.shape
        self.sample_rate = check_positive("sample_rate", sample_rate)

    def blocks(self, length: int) -> Iterator[Array]:
        end = self.shape[1]
        return (self._audio[:, start : min(start + length, end)] for start in range(0, end, length))


class Reader(NamedTuple):
    """Reads a recording in blocks of about equal length, each moved to where the work runs."""

    recording: Recording
    backend: str | None
    offset: Array | None = None
    """A column to subtract from the samples."""
    peak: float | None = None
    dereverberator: Dereverberator | None = None

    @property
    def n_blocks(self) -> int:
        (n_microphones, n_samples), rate = self.recording.shape, self.recording.sample_rate
        return max(round(n_samples / min(_BLOCK_SECONDS * rate, _MOST_BLOCK_ENTRIES / n_microphones)), 1)

    def blocks(self) -> Iterator[Array]:
        length = -(-self.recording.shape[1] // self.n_blocks)
        return (load(block, self.backend) for block in self.recording.blocks(length))

    def cleaned(self, blocks: Iterable[Array]) -> Iterable[Array]:
        """Without the offset, in single precision with a peak near 1, and without echo, as far as known."""
        if (offset := self.offset) is not None:
            blocks = (block - offset for block in blocks)
        if (peak := self.peak) is not None:
            blocks = (with_bits(namespace(block), block / peak, 32) for block in blocks)
        return self.dereverberator.dried(blocks, self.recording.shape[1]) if self.dereverberator else blocks


def check_counts(name: str, n_microphones: int, n_sources: int | None) -> None:
    if n_microphones < 2:
        raise ValueError(f"{name} is mono, and separation needs at least two microphones.")
    if n_microphones > MAX_MICROPHONES:
        raise ValueError(f"{name} has {n_microphones} channels, and the limit is {MAX_MICROPHONES}.")
    if n_sources is not None:
        check_count("The number of sources", n_sources, 1, MAX_SOURCES)


def check_length(recording: Recording, window_ms: float | None) -> None:
    (n_microphones, n_samples), rate = recording.shape, recording.sample_rate
    window_ms = SHORTEST_FIRST_WINDOW_MS if window_ms is None else window_ms
    if n_samples < (needed := fewest_frames(n_microphones) / OVERLAP * window_size(rate, window_ms)):
        raise ValueError(
            f"{recording.name} is too short: {n_samples / rate:.3g} s, where {n_microphones} microphones "
            f"and a window of {window_ms:.0f} ms need {needed / rate:.3g} s. Use a longer clip "
            "or a shorter window."
        )


def fewest_frames(n_microphones: int) -> int:
    """Overlapping frames are alike, and each bin needs more independent ones than microphones."""
    return OVERLAP * (n_microphones + 1)
