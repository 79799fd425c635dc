"""FLAC, Ogg, MP3, M4A and the sound of videos, through FFmpeg, to the end of the stream.

A decoder skips what it cannot read, which would shift all that follows. Where timestamps say how much was
skipped, silence takes its place. Where they do not, the file is refused.
"""

import contextlib
import functools
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from .._core.interfaces import Array
from . import flac
from .audio import NotAudioError
from .ogg import OUT_OF_TIME, check_pages

_TIMESTAMPED = {"flac", "mov", "matroska", "mpegts", "flv", "asf"}
_WITH_DURATION = {"flac", "mov", "matroska", "caf"}  # That of the others may be a guess from the bit rate.
_ENDED_BY_HEADER = {"wav", "w64", "aiff", "au", "caf"}
_JITTER_SECONDS, _CODEC_DELAY_SECONDS, _LONGEST_GAP_SECONDS = 0.1, 0.2, 600
_MP3_FRAME = re.compile(rb"\xff[\xe0-\xff]")
_MP3_JOINT = re.compile(rb"ID3|TAG|APETAGEX|\xff.{5}\0+(Xing|Info)", re.S)  # What ends or starts a file
_OPUS_RATES = (8000, 12_000, 16_000, 24_000, 48_000)
_VORBIS_ORDER = ("FL", "FC", "FR", "SL", "SR", "BL", "BC", "BR", "LFE")


class Compressed:
    """A decoder. Raises `NotAudioError` if FFmpeg finds no sound in the file."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._warned: set[str] = set()
        with _Part(path, name, 0, 0).opened() as part:
            if (first := next(filter(None, part.decoded()), None)) is None:
                raise ValueError(f"Cannot read {name} as audio: none of it can be decoded.")
            self._layout = first.sample_rate, first.layout.nb_channels
            self.sample_rate, self.n_channels = self._layout
            self._order = list(range(self.n_channels))
            self._starts, self._is_cut = flac.stream_starts(path) if part.kind == "flac" else [0], False
            if part.kind == "ogg":
                self._starts, self._is_cut = check_pages(path, name)
                self._follow_ogg_header(part.codec, [channel.name for channel in first.layout.channels])
            if (count := len(part.container.streams.audio)) > 1:
                self._warn(f"has {count} sound tracks. Only the first is used.")

    def _follow_ogg_header(self, codec: Any, channels: list[str]) -> None:
        """FFmpeg reorders channels as loudspeakers, and gives Opus at 48 kHz whatever it was recorded at."""
        if codec.name == "libopus":
            rate = int.from_bytes(codec.extradata[12:16], "little") or _OPUS_RATES[-1]
            self.sample_rate = next((valid for valid in _OPUS_RATES if valid >= rate), _OPUS_RATES[-1])
        if codec.name != "flac" and set(channels) <= set(_VORBIS_ORDER):
            self._order.sort(key=lambda number: _VORBIS_ORDER.index(channels[number]))

    @functools.cached_property
    def n_samples(self) -> int:
        return sum(map(len, self._pieces()))

    def blocks(self, length: int) -> Iterator[Array]:
        pieces, count = list[Array](), 0
        for piece in self._pieces():
            pieces.append(piece)
            if (count := count + len(piece)) >= length:
                *whole, rest = np.split(np.concatenate(pieces), range(length, count + 1, length))
                pieces, count = [rest], len(rest)
                yield from (block.T[self._order] for block in whole)
        if count:
            yield np.concatenate(pieces).T[self._order]

    def _pieces(self) -> Iterator[Array]:
        """All samples, as (some samples, channels)."""
        resampler = av.AudioResampler("flt", rate=self.sample_rate)
        for frame in itertools.chain(self._frames(), [None]):
            if isinstance(frame, float):
                yield np.broadcast_to(np.float32(0), (round(frame * self.sample_rate), self.n_channels))
            else:
                for converted in resampler.resample(frame):
                    yield converted.to_ndarray().reshape(-1, self.n_channels)

    def _frames(self) -> Iterator[Any]:
        """Decoded frames, and between them the seconds of any that are lost."""
        seconds, is_cut = 0.0, self._is_cut
        for part in self._parts():
            end, has_failed = part.start_time, False
            for frame in part.decoded():
                if frame is None:
                    has_failed = True
                    continue
                if (frame.sample_rate, frame.layout.nb_channels) != self._layout:
                    raise ValueError(f"{self._name} changes its sample rate or channels at {seconds:.2f} s.")
                is_timed = part.kind in _TIMESTAMPED and frame.pts is not None
                gap = frame.time - end if is_timed else 0.0
                # An MP3 that was cut from a stream starts with a part of a frame.
                is_mid_stream = seconds or part.kind != "mp3"
                if (has_failed and not is_timed and is_mid_stream) or gap > _LONGEST_GAP_SECONDS:
                    raise ValueError(f"{self._name} is damaged at {seconds:.2f} s, {OUT_OF_TIME}")
                if gap > (0.5 / frame.sample_rate if has_failed or part.kind == "flac" else _JITTER_SECONDS):
                    self._warn(f"is damaged. Silence takes the place of {gap:.2f} s from {seconds:.2f} s on.")
                    seconds += gap
                    yield gap
                duration, has_failed = frame.samples / frame.sample_rate, False
                seconds, end = seconds + duration, (frame.time if is_timed else end) + duration
                yield frame
            is_cut |= part.is_cut() or (has_failed and part.kind != "mp3")  # Junk after an MP3 is common.
        if is_cut:
            self._warn(f"was cut short. Only the {seconds:.2f} s that are there are used.")

    def _parts(self) -> Iterator["_Part"]:
        """Files that were joined end to end are decoded one by one."""
        for start, stop in itertools.pairwise([*self._starts, 0]):
            with _Part(self._path, self._name, start, stop).opened() as part:
                yield part
        while part.joint:
            with contextlib.ExitStack() as stack:
                try:
                    part = stack.enter_context(_Part(self._path, self._name, part.joint, 0).opened("mp3"))
                except NotAudioError:  # Only tags follow.
                    return
                yield part

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            warnings.warn(f"{self._name} {text}", stacklevel=2)


class _Part:
    """The first sound track in some bytes of a file. A `stop` of 0 is the file's end."""

    def __init__(self, path: Path, name: str, start: int, stop: int) -> None:
        self._url, self._name, self._start = f"subfile,,start,{start},end,{stop},,:file:{path}", name, start
        self._end_time = 0.0
        self.joint = 0
        """Where another MP3 file starts, once decoding has got there."""

    @contextlib.contextmanager
    def opened(self, kind: str | None = None) -> Iterator["_Part"]:
        options = {"protocol_whitelist": "file,subfile"}  # A playlist must not send FFmpeg to the network.
        try:
            with av.open(self._url, format=kind, options=options) as container:
                self.container: Any = container
                self.kind = container.format.name.split(",")[0]
                self._stream: Any = next(iter(container.streams.audio), None)
                if not (self._stream and self._stream.codec_context):
                    raise NotAudioError(f"Cannot read {self._name} as audio: it has no sound track.")
                self.codec = _codec(self._stream.codec_context)
                start = 0 if self.kind == "flac" else self._stream.start_time or 0
                self.start_time = _seconds(start, self._stream.time_base)
                yield self
        except av.FFmpegError as error:
            raise NotAudioError(
                f"Cannot read {self._name} as audio: {error.strerror}. It is damaged, or is not WAV, FLAC, "
                "Ogg, MP3, M4A or another format of FFmpeg or libsndfile."
            ) from error

    def decoded(self) -> Iterator[Any]:
        """Frames, and None where something could not be decoded."""
        for packet in self._packets():
            try:
                yield from [None] if packet is None else self.codec.decode(packet)
            except av.FFmpegError:
                yield None

    def _packets(self) -> Iterator[Any]:
        n_bytes = block_size = 0
        for packet in self.container.demux():
            is_track = packet.stream_index == self._stream.index
            if is_track and packet.size and self.kind == "flac":
                block_size = max(block_size, packet.duration or 0)
                packet.pts = flac.first_sample(bytes(packet), block_size)
            elif is_track and packet.size and self.kind == "mp3" and n_bytes:
                if _MP3_JOINT.match(content := bytes(packet)):
                    # The next file starts with its ID3v2 tag, or after the last one's ID3v1 tag.
                    tag_bytes = max(content.find(b"ID3"), 128 * content.startswith(b"TAG"))
                    self.joint = self._start + packet.pos + tag_bytes
                    return
                if not _MP3_FRAME.match(content):
                    yield None
            if packet.pts is not None:
                end = _seconds(packet.pts + (packet.duration or 0), packet.time_base)
                self._end_time = max(self._end_time, end)
            if is_track:
                n_bytes += packet.size
                yield packet
        # These formats only come here if libsndfile has refused their header.
        if self.kind in _ENDED_BY_HEADER and n_bytes < 0.9 * self.container.size - 2**13:
            raise ValueError(f"{self._name} is damaged: it holds more than its header counts.")

    def is_cut(self) -> bool:
        """Whether its header states a longer duration than was decoded."""
        has_lame_header = self.kind == "mp3" and self._stream.start_time and not self.joint
        stated = (self.container.duration or 0) / av.time_base
        if self.kind == "caf":  # Its duration is what is there.
            stated = self._stream.frames / self.codec.sample_rate
        slack = _JITTER_SECONDS if self.kind in ("flac", "mp3") else _CODEC_DELAY_SECONDS
        return bool(self.kind in _WITH_DURATION or has_lame_header) and stated > self._end_time + slack


def _seconds(ticks: int, time_base: Any) -> float:
    return ticks * time_base.numerator / time_base.denominator  # A `Fraction` for each packet would be slow.


def _codec(given: Any) -> Any:
    if given.name == "flac":
        given.options = {"err_detect": "crccheck+explode"}
    if given.name != "opus":
        return given
    # FFmpeg's own decoder delays some channels of Opus against the others.
    codec: Any = av.CodecContext.create("libopus", "r")
    codec.extradata, codec.layout = given.extradata, given.layout
    codec.options = {"request_sample_fmt": "flt"}
    return codec
