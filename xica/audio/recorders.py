"""Recorders with clocks of their own, read as one recording."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._core.backends import to_numpy
from .._core.interfaces import Array
from .._core.sizes import AUDIO_BLOCK_SAMPLES
from .recording import Recording

_MOMENT_S = 0.02


class Clock(NamedTuple):
    """What the reference has at time t, a channel has at ``offset_s + t (1 + drift)``."""

    offset_s: float = 0.0
    drift: float = 0.0

    def then(self, other: "Clock") -> "Clock":
        """That of a channel whose clock against this one is `other`."""
        rate = 1 + other.drift
        return Clock(other.offset_s + rate * self.offset_s, rate * (1 + self.drift) - 1)


class Recorders:
    """The channels of all parts, on the clock of the reference channel and for as long as it lasts.

    A channel is digital silence where its recorder is missing.
    """

    def __init__(
        self, parts: Sequence[Recording], reference: int, clocks: Sequence[Clock] = (), rate: float = 0
    ) -> None:
        self.parts, self.reference = parts, reference
        self._channels = [(part, row) for part in parts for row in range(part.shape[0])]
        self.clocks = list(clocks) or [Clock()] * len(self._channels)
        own = self._channels[reference][0]
        self.name, self.sample_rate = " + ".join(part.name for part in parts), rate or own.sample_rate
        self.shape = len(self._channels), round(own.shape[1] * self.sample_rate / own.sample_rate)

    def spans(self) -> Array:
        """For each channel, its first sample and the end of its last. A moment more or less is none."""
        n_samples = self.shape[1]
        seconds = np.array([[0, part.shape[1] / part.sample_rate] for part, _ in self._channels])
        offsets, drifts = np.array(self.clocks).T[..., None]
        spans = ((seconds - offsets) / (1 + drifts) * self.sample_rate).round().clip(0, n_samples).astype(int)
        return np.where(abs(spans - [0, n_samples]) < _MOMENT_S * self.sample_rate, [0, n_samples], spans)

    def shared_span(self) -> slice:
        starts, stops = self.spans().T
        if starts.max() >= stops.min():
            raise ValueError(
                f"{self.name} is too short: there is no time at which all its channels were recorded."
            )
        return slice(int(starts.max()), int(stops.min()))

    def blocks(self, length: int) -> Iterator[Array]:
        [part, *others] = self.parts
        if others or any(map(any, self.clocks)) or part.sample_rate != self.sample_rate:
            return self._joined_blocks(length)
        return part.blocks(length)

    def _joined_blocks(self, length: int) -> Iterator[Array]:
        groups: dict[tuple[Recording, Clock], list[int]] = {}
        for number, ((part, _), clock) in enumerate(zip(self._channels, self.clocks, strict=True)):
            groups.setdefault((part, clock), []).append(number)
        streams = [
            (numbers, _in_blocks(self._retimed(*key, numbers), length))
            for key, numbers in sorted(groups.items(), key=lambda group: self.reference not in group[1])
        ]
        for first in streams[0][1]:
            block = np.zeros((self.shape[0], first.shape[1]), first.dtype)
            block[streams[0][0]] = first
            for numbers, stream in streams[1:]:
                samples = next(stream, first[:1, :0])[:, : first.shape[1]]
                block[numbers, : samples.shape[1]] = samples
            yield block

    def _retimed(self, part: Recording, clock: Clock, numbers: list[int]) -> Iterator[Array]:
        rows = [self._channels[number][1] for number in numbers]
        own = (to_numpy(block)[rows] for block in part.blocks(AUDIO_BLOCK_SAMPLES))
        blocks = _advanced(own, round(clock.offset_s * part.sample_rate))
        rate = part.sample_rate * (1 + clock.drift)
        return blocks if rate == self.sample_rate else _resampled(blocks, rate, self.sample_rate)


def _advanced(blocks: Iterable[Array], count: int) -> Iterator[Array]:
    """Without the first `count` samples. If that is negative, after so much silence."""
    for block in blocks:
        yield block[:, count:] if count >= 0 else np.pad(block, ((0, 0), (-count, 0)))
        count = max(count - block.shape[1], 0)


def _resampled(blocks: Iterator[Array], rate: float, new_rate: float) -> Iterator[Array]:
    import soxr

    for first in itertools.islice(blocks, 1):
        quality = "HQ" if first.dtype == np.float32 else "VHQ"  # The second works in double precision.
        stream = soxr.ResampleStream(rate, new_rate, len(first), first.dtype, quality)
        for block in itertools.chain([first], blocks):
            yield stream.resample_chunk(np.ascontiguousarray(block.T)).T
        yield stream.resample_chunk(first.T[:0].copy(), last=True).T


def _in_blocks(pieces: Iterable[Array], length: int) -> Iterator[Array]:
    held: list[Array] = []
    for piece in pieces:
        held.append(piece)
        while sum(part.shape[1] for part in held) >= length:
            samples = np.concatenate(held, axis=1)
            held = [samples[:, length:]]
            yield samples[:, :length]
    if any(part.size for part in held):
        yield np.concatenate(held, axis=1)
