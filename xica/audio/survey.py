"""A first pass over a recording: it checks every sample, and keeps a bounded sample of excerpts."""

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._core.backends import namespace, to_numpy
from .._core.inputs import check_finite
from .._core.interfaces import Array
from .._core.linalg import to_double, with_bits
from .._core.samples import covariance
from .._core.stacks import join, pad, spans
from .frames import OVERLAP, WINDOW, analyse, framed, n_frames
from .recording import Reader, fewest_frames

_EXCERPT_S = 2
_SAMPLE_ENTRIES, _SAMPLE_S = 2**24, (64, 160)  # The sample holds this many entries, within these lengths.
_FRAME_ENTRIES, _FRAMES = 2**23, (320, 1024)  # Likewise, the frames that are fitted.
_TICK_S = 0.016
_LEAST_OFFSET = 0.01  # A constant is removed above this share of a microphone's power.
# A tap is this much above the loud ticks of its microphone, and this much above the ticks around it.
_TAP_OVER_LOUD, _TAP_OVER_NEARBY, _NEARBY_TICKS, _MOST_TAPS_PER_S = 60, 100, 10, 0.4
_ROUNDING, _HISS, _STEADY = 1e-10, 1e-5, 2.5  # The first two are powers beside the strongest direction's.


class Sample(NamedTuple):
    """Excerpts end to end, in single precision with a peak of 1. A short recording is one excerpt."""

    audio: Array
    sample_rate: float
    breaks: Array
    """The places, on the host, that no frame should span: cuts and taps."""
    live: Array
    """The middle of each tick that is not digital silence."""

    def usable(self, size: int, n_earlier: int = 0) -> Array:
        """For each frame, whether it has sound, and no break lies in it or in so many frames before it."""
        hop = size // OVERLAP
        stops = hop * (1 + np.arange(n_frames(self.audio.shape[1], size)))

        def count(places: Array, length: int) -> Array:
            return np.searchsorted(places, stops) - np.searchsorted(places, stops - length, "right")

        tick = _tick(self.sample_rate)
        return (count(self.live, max(size, 2 * tick)) > 0) & (count(self.breaks, size + n_earlier * hop) == 0)

    def has_room_for(self, size: int) -> bool:
        return bool(self.usable(size).sum() >= fewest_frames(self.audio.shape[0]))

    def spectra(self, size: int) -> Array:
        """Of a bounded number of the usable frames, without the last bin."""
        [frames], numbers = framed([self.audio], size), np.flatnonzero(self.usable(size))
        most = np.clip(_FRAME_ENTRIES // (frames.shape[0] * size), *_FRAMES)
        numbers = numbers[np.linspace(0, len(numbers) - 1, min(most, len(numbers))).round().astype(int)]
        if len(numbers) < frames.shape[1]:
            runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
            frames = join([frames[:, int(run[0]) : int(run[-1]) + 1, :] for run in runs], 1)
        return analyse(frames, WINDOW)[:-1, ...]

    def rank(self) -> tuple[int, Array]:
        """How many channels have sound of their own, and whether each is silent.

        A direction that holds only faint and steady hiss, such as dither, does not count.
        """
        xp, ticks = namespace(self.audio), _in_ticks(self.audio, self.sample_rate)
        ticks = to_double(xp, ticks[:, :: max(ticks.shape[1] // _FRAMES[1], 1), :])
        moments = to_numpy(xp.mean(by_tick := covariance(xp, xp.moveaxis(ticks, 1, 0)), axis=0))
        powers, axes = np.linalg.eigh(moments)
        is_empty = powers <= _ROUNDING * powers.max()
        if np.any(is_faint := powers <= _HISS * powers.max()):
            levels = np.sum(axes * (to_numpy(by_tick) @ axes), axis=1)
            loud, usual = np.quantile(levels[levels.max(axis=1) > 0], [0.95, 0.5], axis=0)
            is_empty |= is_faint & (loud < _STEADY * usual)
        return int(np.sum(~is_empty)), np.diag(moments) <= _ROUNDING * moments.max()


def survey(reader: Reader, shared: slice) -> tuple[Reader, Sample]:
    """The reader with the offset and the peak that were found, and a sample of the `shared` span."""
    name, rate = reader.recording.name, reader.recording.sample_rate
    if not (excerpts := _loud_excerpts(_pieces(reader, shared), reader.recording.shape[0], rate)):
        raise ValueError(f"{name} holds no sound: it is digital silence throughout.")
    audio = join([samples for _, samples in excerpts], 1)
    xp = namespace(audio)
    peak = float(xp.max(xp.abs(audio))) if reader.peak is None else 1.0
    ticks = _in_ticks(audio := with_bits(xp, audio / peak, 32), rate)
    changes = ticks[..., 1:] - ticks[..., :-1]
    means = [xp.mean(ticks, axis=-1), xp.vecdot(ticks, ticks) / ticks.shape[-1], xp.vecdot(changes, changes)]
    means, powers, sharpness = to_numpy(xp.stack(means))
    is_live = powers.any(axis=0)
    if reader.offset is None and reader.peak is None:
        # An offset makes a step at each end, which would outweigh the talkers.
        offset = np.median(means[:, is_live], axis=1)
        if np.any(offset**2 > _LEAST_OFFSET * powers[:, is_live].mean(axis=1)):
            column = xp.asarray(peak * offset[:, None].astype(float), device=audio.device)
            return survey(reader._replace(offset=xp.astype(column, excerpts[0][1].dtype)), shared)

    starts, lengths = np.array([(start, samples.shape[1]) for start, samples in excerpts]).T
    is_cut = np.append(starts, reader.recording.shape[1]) != np.append(0, starts + lengths)
    middles = (np.arange(ticks.shape[1]) + 0.5) * ticks.shape[2]
    breaks = np.append(np.append(0, np.cumsum(lengths))[is_cut], middles[_taps(sharpness, is_live)])
    return reader._replace(peak=reader.peak or peak), Sample(audio, rate, np.sort(breaks), middles[is_live])


def _pieces(reader: Reader, shared: slice) -> Iterator[tuple[int, Array]]:
    """The cleaned blocks as far as they lie in the span, each with its start."""

    def checked() -> Iterator[Array]:
        position = 0
        for block in reader.blocks():
            check_finite(block, reader.recording.name, first_sample=position)
            position += block.shape[-1]
            yield block

    position = 0
    for block in reader.cleaned(checked()):
        start, stop = max(shared.start - position, 0), min(shared.stop - position, block.shape[1])
        if start < stop:
            yield position + start, block[:, start:stop]
        position += block.shape[1]


def _loud_excerpts(
    blocks: Iterable[tuple[int, Array]], n_microphones: int, rate: float
) -> list[tuple[int, Array]]:
    """A weighted reservoir sample. Louder excerpts are likelier, so that pauses do not crowd out speech."""
    generator = np.random.default_rng(0)
    room = np.clip(_SAMPLE_ENTRIES / n_microphones / rate, *_SAMPLE_S) * rate
    kept: list[tuple[float, int, Array]] = []
    for position, block in blocks:
        xp, parts = namespace(block), list(spans(block.shape[1], int(_EXCERPT_S * rate)))
        peaks = to_numpy(xp.stack([xp.max(xp.abs(block[:, part])) for part in parts])).astype(float)
        for part, key in zip(parts, np.sqrt(peaks) / generator.exponential(size=len(parts)), strict=True):
            if key > 0:
                heapq.heappush(kept, (key, position + part.start, xp.asarray(block[:, part], copy=True)))
                room -= part.stop - part.start
            while room < 0:
                room += heapq.heappop(kept)[2].shape[1]
    return sorted(((start, samples) for _, start, samples in kept), key=lambda excerpt: excerpt[0])


def _taps(sharpness: Array, is_live: Array) -> Array:
    """The ticks in which a microphone was knocked. Frequent ones are taken for an instrument."""
    loud = np.quantile(sharpness[:, is_live], 0.95, axis=1, keepdims=True)
    channels, ticks = np.nonzero(sharpness > _TAP_OVER_LOUD * loud)
    nearby = np.clip(ticks[:, None] + np.arange(-_NEARBY_TICKS, _NEARBY_TICKS + 1), 0, len(is_live) - 1)
    around = np.median(sharpness[channels[:, None], nearby], axis=1)
    taps = ticks[sharpness[channels, ticks] > _TAP_OVER_NEARBY * around]
    n_knocks = len(np.unique(taps // _NEARBY_TICKS))
    return taps if n_knocks <= max(_MOST_TAPS_PER_S * _TICK_S * is_live.sum(), 2) else taps[:0]


def _tick(sample_rate: float) -> int:
    return max(int(_TICK_S * sample_rate), 2)


def _in_ticks(audio: Array, sample_rate: float) -> Array:
    count = -(-audio.shape[1] // (tick := _tick(sample_rate)))
    return namespace(audio).reshape(pad(audio, count * tick, 1), (audio.shape[0], count, tick))
