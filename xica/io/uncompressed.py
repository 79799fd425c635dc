"""WAV, AIFF and their like, through libsndfile, which starts faster than FFmpeg and knows rare formats.

It reads only the samples that a header counts, so the header is checked against the file's size here.
"""

import contextlib
import io
import struct
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import soundfile

from .._core.interfaces import Array

# By a file's first bytes: where its header gives its size.
_SIZE_FIELDS = {b"RIFF": "<4xI", b"RIFX": ">4xI", b"RF64": "<20xQ", b"riff": "<16xQ", b"FORM": ">4xI"}
_SIZE_FIELDS |= {b".snd": ">8xI"}
_UNKNOWN_SIZES = (0x7F000000, 2**31, 2**32, 2**63, 2**64)  # A program that writes to a pipe puts about these.
_SLACK_BYTES = 128  # Some programs count the header in, or pad the end.

_BYTE_ORDERS = dict.fromkeys(["WAV", "WAVEX", "RF64", "W64"], "LITTLE")
_BYTE_ORDERS |= dict.fromkeys(["AIFF", "AU", "CAF"], "BIG")
_SAMPLE_BYTES = {"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
_SAMPLE_BYTES |= dict.fromkeys(["PCM_S8", "PCM_U8", "ULAW", "ALAW"], 1)


class Uncompressed:
    """Raises `soundfile.SoundFileError`, or TypeError for a .raw file, if the format is not known."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._raw: tuple[int, dict[str, Any]] | None = None
        """If the header is wrong: the offset of the samples, and how to read them as a RAW file."""
        # Opening a short file takes as long as reading it, so it stays open for the first reading.
        self._unread = file = soundfile.SoundFile(path)
        self.sample_rate, self.n_channels, self.n_samples = file.samplerate, file.channels, file.frames
        self.is_compressed = file.subtype.startswith("MPEG") or file.format in ("FLAC", "OGG")
        if file.format in _BYTE_ORDERS and file.subtype in _SAMPLE_BYTES:
            self._find_uncounted_samples(file)
        if _is_cut(path) and not (self.is_compressed or self._raw):
            text = f"Only the {self.n_samples / self.sample_rate:.2f} s that are there are used."
            warnings.warn(f"{name} was cut short. {text}", stacklevel=2)

    def blocks(self, length: int) -> Iterator[Array]:
        file, self._unread = self._unread, None
        try:
            with contextlib.ExitStack() as stack:
                if self._raw:
                    start, layout = self._raw
                    file = soundfile.SoundFile(stack.enter_context(_Tail(self._path, start)), **layout)
                file = stack.enter_context(soundfile.SoundFile(self._path) if file is None else file)
                while len(block := file.read(length, dtype="float32", always_2d=True)):
                    yield block.T
        except soundfile.SoundFileError as error:
            raise ValueError(f"{self._name} is damaged: {error}") from error

    def _find_uncounted_samples(self, file: Any) -> None:
        """An interrupted recorder, or one that writes to a pipe, leaves a header that counts too few."""
        size, frame_bytes = self._path.stat().st_size, file.channels * _SAMPLE_BYTES[file.subtype]
        if size - file.frames * frame_bytes <= _SLACK_BYTES:
            return
        with self._path.open("rb") as raw, soundfile.SoundFile(raw) as reader:
            reader.seek(reader.frames)
            start, tail = raw.tell() - file.frames * frame_bytes, _skip_zeros(raw)
            if tail[:4] in (*_SIZE_FIELDS, b"caff"):
                raise ValueError(f"{self._name} is several files joined end to end. Join their samples.")
            if size - raw.tell() <= _SLACK_BYTES or _is_metadata(tail, size - raw.tell()):
                return
        endian = _BYTE_ORDERS[file.format] if file.endian == "FILE" else file.endian
        layout = {"samplerate": file.samplerate, "channels": file.channels, "subtype": file.subtype}
        self._raw = start, layout | {"format": "RAW", "endian": endian}
        self.n_samples = (size - start) // frame_bytes
        if file.frames:
            counted, found = file.frames / file.samplerate, self.n_samples / file.samplerate
            text = f"{self._name} has a header that counts {counted:.2f} s. All {found:.2f} s are used."
            warnings.warn(text, stacklevel=2)


def _is_cut(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.read(32).ljust(32)
    [stated] = struct.unpack_from(_SIZE_FIELDS[header[:4]], header) if header[:4] in _SIZE_FIELDS else [0]
    is_known = all(abs(stated - size) > 2**16 for size in _UNKNOWN_SIZES)
    return is_known and stated > path.stat().st_size + _SLACK_BYTES


def _skip_zeros(file: io.BufferedReader) -> bytes:
    """Seek to the next byte that is not zero, and give some bytes from there."""
    while (block := file.read(2**16)) and not (block := block.lstrip(b"\0")):
        pass
    file.seek(-len(block), io.SEEK_CUR)
    return block


def _is_metadata(tail: bytes, size: int) -> bool:
    """A tag, or a chunk: four letters and a size that fits."""
    sizes = (int.from_bytes(tail[4:8], "little"), int.from_bytes(tail[4:8], "big"))
    is_chunk = tail[:4].replace(b" ", b"").replace(b"_", b"").isalnum() and min(sizes) <= size
    return is_chunk or tail.startswith((b"ID3", b"APETAGEX")) or tail[4:8] == b"\xf3\xac\xd3\x11"  # Wave64


class _Tail(io.FileIO):
    """A file without its first bytes."""

    def __init__(self, path: Path, start: int) -> None:
        super().__init__(path)
        self._start = start
        self.seek(0)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return super().seek(offset + self._start * (whence == io.SEEK_SET), whence) - self._start

    def tell(self) -> int:
        return super().tell() - self._start
