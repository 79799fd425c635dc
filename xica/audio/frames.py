"""Cutting samples into windowed frames and adding frames up again, a block at a time."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from .._core.backends import move_like, namespace, on_host
from .._core.checks import check_positive
from .._core.interfaces import Array
from .._core.linalg import with_bits
from .._core.samples import for_each
from .._core.sizes import FEWEST_TILE_FRAMES, FRAME_TILE_ENTRIES
from .._core.stacks import contiguous, pad, spans

OVERLAP = 4
WINDOW_POWERS = {"hann": 2, "sine": 1}
"""Each window is this power of a sine arch."""
WINDOW = "sine"
"""For separation. It spans more of an echo than a Hann window of its length."""
LONGEST_WINDOW = 2**20
_SIZE_STEP = 16  # The bins below the last then fall into bands of eight.


def window_size(sample_rate: float, window_ms: float) -> int:
    """The nearest number of samples that divides into hops and bands, and has a fast FFT."""
    wanted = check_positive("sample_rate", sample_rate) * check_positive("window_ms", window_ms) / 1000
    if not _SIZE_STEP <= wanted <= LONGEST_WINDOW:
        raise ValueError(
            f"A window of {window_ms:g} ms at {sample_rate:g} Hz is {wanted:,.0f} samples, and it must be "
            f"{_SIZE_STEP} to {LONGEST_WINDOW:,}. The window is in milliseconds and the rate in hertz."
        )
    odd_parts = (_SIZE_STEP * 3**i * 5**j for i in range(5) for j in range(4))
    sizes = (odd << max(round(math.log2(wanted / odd)), 0) for odd in odd_parts)
    return min(sizes, key=lambda size: abs(size - wanted))


def n_frames(n_samples: int, size: int) -> int:
    """Every sample lies in OVERLAP frames, the first and the last too."""
    return -(-n_samples * OVERLAP // size) + OVERLAP - 1


@functools.lru_cache(maxsize=16)
def _tapers(kind: str, size: int, bits: int) -> Array:
    """The windows of `analyse` and of `synthesise`, on the host."""
    window = np.sin(np.arange(size) * (math.pi / size)) ** WINDOW_POWERS[kind]
    return with_bits(np, np.stack([window, window / (OVERLAP * np.mean(window**2))]), bits)


def _windows(kind: str, size: int, like: Array) -> Array:
    return move_like(_tapers(kind, size, namespace(like).finfo(like.dtype).bits), like)


def _in_tiles(frames: Array, fill: Callable[[slice], None]) -> None:
    """Call `fill` with spans of frames that stay in cache from the window to the transpose."""
    count = frames.shape[-2]
    most = max(FEWEST_TILE_FRAMES, FRAME_TILE_ENTRIES * count // max(math.prod(frames.shape), 1))
    tiles = list(spans(count, most if on_host(frames) else count))
    for_each(frames, lambda number: fill(tiles[number]), len(tiles), math.prod(frames.shape) // OVERLAP)


def analyse(frames: Array, window: str) -> Array:
    """(..., channels, frames, size) to spectra, (..., bins, channels, frames)."""
    xp, (*batch, n_channels, count, size) = namespace(frames), frames.shape
    # With any other norm, NumPy takes single precision through double, at a third of the speed.
    taper = size * _windows(window, size, frames)[0, :]
    dtype = xp.result_type(frames.dtype, xp.complex64)
    spectra = xp.empty((*batch, size // 2 + 1, n_channels, count), dtype=dtype, device=frames.device)

    def fill(span: slice) -> None:
        spectra[..., span] = xp.moveaxis(xp.fft.rfft(frames[..., span, :] * taper, norm="forward"), -1, -3)

    _in_tiles(frames, fill)
    return spectra


def synthesise(spectra: Array, window: str) -> Array:
    """Spectra to frames which, overlapped and added, undo `analyse`."""
    xp, (*batch, n_bins, n_channels, count) = namespace(spectra), spectra.shape
    taper = _windows(window, 2 * (n_bins - 1), spectra)[1, :]
    frames = xp.empty((*batch, n_channels, count, taper.shape[0]), dtype=taper.dtype, device=spectra.device)

    def fill(span: slice) -> None:
        frames[..., span, :] = xp.fft.irfft(contiguous(xp.moveaxis(spectra[..., span], -3, -1))) * taper

    _in_tiles(frames, fill)
    return frames


def constant_frame(window: str, size: int, like: Array) -> Array:
    """What `analyse` and `synthesise` make of a frame of ones."""
    return namespace(like).prod(_windows(window, size, like), axis=0)


class Framer:
    """Keeps the samples that later frames still need."""

    def __init__(self, size: int) -> None:
        self._hop = size // OVERLAP
        self._rest: Array = None

    def push(self, samples: Array) -> Array:
        """The frames that these (..., samples) complete: (..., frames, size)."""
        xp, hop = namespace(samples), self._hop
        if self._rest is None:
            self._rest = pad(samples[..., :0], (OVERLAP - 1) * hop, -1)
        known = xp.concat([self._rest, samples], axis=-1)
        n_hops = known.shape[-1] // hop
        count = n_hops - OVERLAP + 1
        self._rest = xp.asarray(known[..., count * hop :], copy=True)
        if xp is np and count:  # A view, which saves four times the samples' memory.
            return np.lib.stride_tricks.sliding_window_view(known, OVERLAP * hop, axis=-1)[..., ::hop, :]
        hops = xp.reshape(known[..., : n_hops * hop], (*known.shape[:-1], n_hops, hop))
        return xp.concat([hops[..., i : i + count, :] for i in range(OVERLAP)], axis=-1)

    def ended(self, samples: Array) -> Array:
        """The last samples, with the silence that completes every frame in which any lies."""
        n_waiting = samples.shape[-1] + (0 if self._rest is None else self._rest.shape[-1])
        return pad(samples, samples.shape[-1] + (OVERLAP - 1) * self._hop + -n_waiting % self._hop, -1)


def framed(blocks: Iterable[Array], size: int) -> Iterator[Array]:
    """All frames of a signal that comes in blocks."""
    framer, held = Framer(size), None
    for block in blocks:
        if held is not None:
            yield framer.push(held)
        held = block
    if held is not None:
        yield framer.push(framer.ended(held))


class Adder:
    """Overlaps and adds frames. Its output lags the input of `Framer` by all but one hop of a frame."""

    def __init__(self) -> None:
        self._tail: Array = 0

    def push(self, frames: Array) -> Array:
        """The samples that these (..., frames, size) complete."""
        xp, (*batch, count, size) = namespace(frames), frames.shape
        hop = size // OVERLAP
        hops = xp.zeros((*batch, count + OVERLAP - 1, hop), dtype=frames.dtype, device=frames.device)
        hops[..., : OVERLAP - 1, :] = self._tail
        for i in range(OVERLAP):
            hops[..., i : i + count, :] += frames[..., i * hop : (i + 1) * hop]
        self._tail = xp.asarray(hops[..., count:, :], copy=True)
        return xp.reshape(hops[..., :count, :], (*batch, count * hop))


def joined(blocks: Iterable[Array], n_samples: int) -> Iterator[Array]:
    """Undo `framed`: blocks of samples, undelayed and `n_samples` in all."""
    adder, position = Adder(), 0
    for frames in blocks:
        samples, lag = adder.push(frames), frames.shape[-1] // OVERLAP * (OVERLAP - 1)
        start, stop = (min(max(edge - position, 0), samples.shape[-1]) for edge in (lag, lag + n_samples))
        position += samples.shape[-1]
        if start < stop:
            yield samples[..., start:stop]
