"""Mel-cepstra of spoken words, brought to one length."""

import functools

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array, Namespace
from .._core.linalg import tiny
from .._core.runs import clamped
from .._core.stacks import pad

WINDOW_SECONDS, STEP_SECONDS = 0.025, 0.010
N_FRAMES, N_COEFFICIENTS = 10, 12
_PRE_EMPHASIS = 0.97
_N_BANDS = 24
_HIGHEST_HERTZ = 8000
_BAND_FLOOR = 1e-6  # Of the utterance's strongest band.
# Speech is what is well above the quietest frame, within these bounds on its share of the loudest.
_ABOVE_NOISE, _SPEECH_LEVELS = 4, (1e-3, 3e-2)
_DIGITAL_SILENCE = 1e-9  # Padding, which says nothing about the noise.


def frame_sizes(sample_rate: float) -> tuple[int, int]:
    """The window and the step, in samples."""
    return round(WINDOW_SECONDS * sample_rate), round(STEP_SECONDS * sample_rate)


def word_cepstra(waves: Array, lengths: Array, sample_rate: float, average: bool) -> Array:
    """From (n, samples), of which each row's first `lengths` count, to (n, 10, 12)."""
    xp = namespace(waves)
    window, step = frame_sizes(sample_rate)
    starts = xp.arange(0, waves.shape[1] - window + 1, step, device=waves.device)
    is_inside = starts + window <= lengths[:, None]
    frames = _frames(xp, waves, starts, window)
    variation = xp.vecdot(frames, frames) - xp.sum(frames, axis=-1) ** 2 / window
    loudness = xp.where(is_inside, xp.maximum(variation, tiny(xp, waves)), 0.0)
    emphasised = xp.concat([waves[:, :1], waves[:, 1:] - _PRE_EMPHASIS * waves[:, :-1]], axis=-1)
    cepstra = _cepstra(xp, _frames(xp, emphasised, starts, window), is_inside, sample_rate)
    is_speech = xp.astype(_is_speech(xp, loudness), waves.dtype)
    return (_averaging if average else _picking)(xp, is_speech) @ cepstra


def _frames(xp: Namespace, waves: Array, starts: Array, window: int) -> Array:
    samples = xp.reshape(starts[:, None] + xp.arange(window, device=waves.device), (-1,))
    return xp.reshape(xp.take(waves, samples, axis=1), (waves.shape[0], -1, window))


def _cepstra(xp: Namespace, frames: Array, is_inside: Array, sample_rate: float) -> Array:
    taper, bands, cosines = (move_like(table, frames) for table in _tables(sample_rate))
    # The scale cancels below. NumPy is several times faster with a `norm`, which keeps it in single
    # precision, and on frames that it need not pad.
    spectrum = xp.fft.rfft(pad(frames * taper, 2 * (bands.shape[0] - 1), -1), norm="ortho")
    energy = xp.where(is_inside[..., None], xp.abs(spectrum) ** 2 @ bands, 0.0)
    return xp.log(energy / xp.max(energy, axis=(1, 2), keepdims=True) + _BAND_FLOOR) @ cosines


@functools.lru_cache(maxsize=8)
def _tables(sample_rate: float) -> tuple[Array, ...]:
    """The Hamming window, triangular bands evenly spaced in mel, and the cosine transform from order 1."""
    window, _ = frame_sizes(sample_rate)
    mel = np.log1p(np.fft.rfftfreq(1 << (window - 1).bit_length(), 1 / sample_rate) / 700)
    spacing = np.log1p(min(sample_rate / 2, _HIGHEST_HERTZ) / 700) / (_N_BANDS + 1)
    bands = np.maximum(1 - abs(mel[:, None] / spacing - np.arange(1, _N_BANDS + 1)), 0)
    phases = np.outer(np.arange(_N_BANDS) + 0.5, np.arange(1, N_COEFFICIENTS + 1)) * np.pi / _N_BANDS
    tables = np.hamming(window), bands, np.sqrt(2 / _N_BANDS) * np.cos(phases)
    return tuple(table.astype(np.float32) for table in tables)


def _is_speech(xp: Namespace, loudness: Array) -> Array:
    level = loudness / xp.max(loudness, axis=-1, keepdims=True)
    noise = xp.min(xp.where(level > _DIGITAL_SILENCE, level, 1.0), axis=-1, keepdims=True)
    return level >= clamped(xp, _ABOVE_NOISE * noise, *_SPEECH_LEVELS)


def _picking(xp: Namespace, is_speech: Array) -> Array:
    """(n, 10, frames) matrices that pick evenly spaced frames, from the first of speech to the last."""
    frames, tenths = (_count(xp, size, is_speech) for size in (is_speech.shape[-1], N_FRAMES))
    first = xp.min(xp.where(is_speech > 0, frames, xp.inf), axis=-1, keepdims=True)
    last = xp.max(is_speech * frames, axis=-1, keepdims=True)
    picked = xp.round(first + (last - first) * tenths / (N_FRAMES - 1))
    return xp.astype(picked[..., None] == frames, is_speech.dtype)


def _averaging(xp: Namespace, is_speech: Array) -> Array:
    """(n, 10, frames) matrices that average each tenth of the speech. Pauses take no time."""
    duration = is_speech * (N_FRAMES / xp.sum(is_speech, axis=-1, keepdims=True))
    end = xp.cumulative_sum(duration, axis=-1)[:, None, :] - _count(xp, N_FRAMES, duration)[:, None]
    return clamped(xp, end, 0, 1) - clamped(xp, end - duration[:, None, :], 0, 1)


def _count(xp: Namespace, size: int, like: Array) -> Array:
    return xp.arange(size, dtype=like.dtype, device=like.device)
