"""Audio files, read and written whole or a block at a time."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._core.interfaces import Array
from .._core.sizes import AUDIO_BLOCK_SAMPLES
from .unfinished import check_finished

_HIGHEST_PEAK = 0.99
_MOST_WAV_BYTES = 2**32 - 2**16


class NotAudioError(ValueError):
    """libsndfile cannot decode the file."""


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[Any]:
    import soundfile

    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    try:
        with soundfile.SoundFile(path) as file:
            yield file
    except (soundfile.SoundFileError, TypeError) as error:  # A .raw file raises the second.
        raise NotAudioError(
            f"Cannot read {path} as audio: {str(getattr(error, 'error_string', error)).rstrip('.')}. "
            "It is damaged, or is not WAV, FLAC, Ogg, MP3, AIFF or another format of libsndfile."
        ) from error


def read_audio(path: str | os.PathLike[str], most_seconds: float | None = None) -> tuple[Array, int]:
    """(channels, samples), and the sample rate. Reading stops just after `most_seconds`."""
    with _reading(Path(path)) as file:
        check_finished(Path(path), file)
        length = -1 if most_seconds is None else int(most_seconds * file.samplerate) + 1
        return file.read(length, "float32", always_2d=True).T, file.samplerate


def _header(path: Path) -> tuple[int, int, int]:
    with _reading(path) as file:
        check_finished(path, file)
        return file.samplerate, file.frames, file.channels


def _blocks(path: Path, length: int) -> Iterator[Array]:
    with _reading(path) as file:
        while len(block := file.read(length, dtype="float32", always_2d=True)):
            yield block.T


class AudioFiles:
    """The channels of one file, or of several that were recorded together."""

    def __init__(self, paths: Sequence[str | os.PathLike[str]]) -> None:
        self._paths = [Path(path) for path in paths]
        rates, lengths, channels = zip(*map(_header, self._paths), strict=True)
        self._check_equal(rates, "sample rates", "Hz")
        self._check_equal(lengths, "lengths", "samples")
        self.name = " + ".join(map(str, self._paths))
        self.sample_rate, self.shape = rates[0], (sum(channels), lengths[0])

    def blocks(self, length: int) -> Iterator[Array]:
        """All samples from the start, as (channels, at most `length`)."""
        readers, position = [_blocks(path, length) for path in self._paths], 0
        for parts in itertools.zip_longest(*readers, fillvalue=np.empty((0, 0))):
            self._check_equal([position + part.shape[1] for part in parts], "lengths", "samples")
            position += parts[0].shape[1]
            yield np.concatenate(parts)

    def _check_equal(self, values: Sequence[int], what: str, unit: str) -> None:
        for path, value in zip(self._paths, values, strict=True):
            if value != values[0]:
                raise ValueError(
                    f"The files have unequal {what}: {self._paths[0]} has {values[0]} {unit} and {path} has "
                    f"{value}. They must be microphones of one synchronous recording."
                )


def write_audio(path: Path, audio: Array, sample_rate: int) -> None:
    """Write (channels, samples) as a floating-point WAV file, turned down if it would clip."""
    write_unclipped([path], [audio[None]], sample_rate, audio.shape)


def write_unclipped(
    paths: Sequence[Path], blocks: Iterable[Array], sample_rate: int, shape: tuple[int, int]
) -> float:
    """Write blocks of (files, channels, samples) as floating-point WAV files of `shape`.

    If any would clip, all are turned down alike. Returns that gain.
    """
    import soundfile

    kind = "WAV" if 4 * shape[0] * shape[1] < _MOST_WAV_BYTES else "RF64"
    layout = {"samplerate": sample_rate, "channels": shape[0], "subtype": "FLOAT", "format": kind}
    peak = 0.0
    try:
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(soundfile.SoundFile(path, "w+", **layout)) for path in paths]
            for block in blocks:
                peak = max(peak, float(abs(block).max()))
                for file, samples in zip(files, block, strict=True):
                    file.write(samples.T)
            gain = 1.0 if peak <= _HIGHEST_PEAK else _HIGHEST_PEAK / peak
            for file in files if gain < 1 else []:
                _amplify(file, gain)
    except (soundfile.SoundFileError, AssertionError) as error:  # The second is soundfile's short write.
        raise OSError(f"Cannot write {paths[0].name}. Is the disk full? {error}") from error
    return gain


def _amplify(file: Any, gain: float) -> None:
    for start in range(0, file.frames, AUDIO_BLOCK_SAMPLES):
        file.seek(start)
        samples = file.read(AUDIO_BLOCK_SAMPLES, dtype="float32")
        file.seek(start)
        file.write(gain * samples)
