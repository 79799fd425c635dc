"""Audio files, read and written whole or a block at a time."""

import contextlib
import itertools
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._core.interfaces import Array
from .._core.sizes import AUDIO_BLOCK_SAMPLES

type AudioSource = str | os.PathLike[str] | IO[bytes]

_HIGHEST_PEAK = 0.99
_MOST_WAV_BYTES = 2**32 - 2**16
_COMPRESSED = (b"fLaC", b"OggS", b"ID3", b"\xff")


class NotAudioError(ValueError):
    """No decoder can open the file."""


def is_audio_source(item: object) -> bool:
    return isinstance(item, str | os.PathLike) or hasattr(item, "read")


def _name(source: AudioSource) -> str:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", None)
    return str(name) if isinstance(name, str | os.PathLike) else "the stream"


def _open(source: AudioSource) -> Any:
    """A decoder, with `sample_rate`, `n_channels`, `n_samples` and `blocks`."""
    if isinstance(source, str | os.PathLike):
        return _decoder(Path(source), _name(source))
    # A stream is copied to disk, since it is read more than once and may not fit in memory.
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "audio"
        with contextlib.suppress(AttributeError, OSError):  # A pipe cannot be rewound.
            source.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        decoder = _decoder(path, _name(source))
        weakref.finalize(decoder, stack.pop_all().close)
    return decoder


def _decoder(path: Path, name: str) -> Any:
    import soundfile

    from .uncompressed import Uncompressed

    if not path.is_file():
        raise FileNotFoundError(f"{path} is not a file.")
    with path.open("rb") as file:
        is_compressed = file.read(4).startswith(_COMPRESSED)
    with contextlib.suppress(soundfile.SoundFileError, TypeError):
        if not (is_compressed or (decoder := Uncompressed(path, name)).is_compressed):
            return decoder
    from .compressed import Compressed

    return Compressed(path, name)


def read_audio(source: AudioSource, most_seconds: float | None = None) -> tuple[Array, int]:
    """(channels, samples), and the sample rate. Reading stops just after `most_seconds`."""
    decoder = _open(source)
    if most_seconds is None:
        blocks = list(decoder.blocks(AUDIO_BLOCK_SAMPLES))
    else:
        blocks = list(itertools.islice(decoder.blocks(int(most_seconds * decoder.sample_rate) + 1), 1))
    return np.concatenate([np.empty((decoder.n_channels, 0), np.float32), *blocks], 1), decoder.sample_rate


class AudioFiles:
    """The channels of one file, or of several that were recorded together."""

    def __init__(self, sources: Sequence[AudioSource]) -> None:
        self._names, self._decoders = list(map(_name, sources)), list(map(_open, sources))
        rates, lengths = zip(*((one.sample_rate, one.n_samples) for one in self._decoders), strict=True)
        check_equal(self._names, rates, "sample rates", "Hz")
        check_equal(self._names, lengths, "lengths", "samples")
        self.name, self.sample_rate = " + ".join(self._names), rates[0]
        self.shape = (sum(decoder.n_channels for decoder in self._decoders), lengths[0])

    def blocks(self, length: int) -> Iterator[Array]:
        """All samples from the start, as (channels, at most `length`)."""
        readers, position = [decoder.blocks(length) for decoder in self._decoders], 0
        for parts in itertools.zip_longest(*readers, fillvalue=np.empty((0, 0))):
            check_equal(self._names, [position + part.shape[1] for part in parts], "lengths", "samples")
            position += parts[0].shape[1]
            yield np.concatenate(parts)


def check_equal(names: Sequence[object], values: Sequence[object], what: str, unit: str) -> None:
    for name, value in zip(names, values, strict=True):
        if value != values[0]:
            raise ValueError(
                f"The files have unequal {what}: {names[0]} has {values[0]} {unit} and {name} has {value}. "
                "They must be channels of one synchronous recording."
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
