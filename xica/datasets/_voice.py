"""A small formant synthesiser for Japanese words, written with one letter a sound."""

import numpy as np

from .._core.interfaces import Array

SAMPLE_RATE = 16_000
# Milliseconds, three formants in hertz, the voice's amplitude, the noise's amplitude and its frequency.
_SOUNDS = {
    "a": (120, 750, 1200, 2600, 1.0, 0.0, 2000),
    "i": (110, 290, 2250, 3000, 0.8, 0.0, 2000),
    "u": (110, 340, 1300, 2300, 0.8, 0.0, 2000),
    "e": (120, 480, 1900, 2550, 0.9, 0.0, 2000),
    "o": (120, 480, 850, 2550, 0.9, 0.0, 2000),
    "y": (60, 270, 2200, 3000, 0.5, 0.0, 2000),
    "r": (30, 350, 1500, 2300, 0.3, 0.0, 2000),
    "m": (70, 250, 1000, 2200, 0.3, 0.0, 2000),
    "n": (80, 250, 1600, 2600, 0.3, 0.0, 2000),
    "d": (45, 200, 1700, 2600, 0.1, 0.1, 3500),
    "g": (50, 200, 1400, 2200, 0.1, 0.1, 1500),
    "z": (80, 250, 1600, 2600, 0.2, 0.2, 5500),
    "k": (70, 300, 1800, 2300, 0.0, 0.2, 2000),
    "s": (110, 300, 1600, 2600, 0.0, 0.3, 6000),
    "c": (100, 280, 2100, 2900, 0.0, 0.4, 3800),
    "h": (70, 700, 1300, 2600, 0.0, 0.1, 1300),
}
_BANDWIDTHS = (90, 120, 170)
_HOP = 128
_HISS = 0.003


def speak(word: str, pitch: float, tract: float, generator: np.random.Generator) -> Array:
    """One take. `tract` scales the formants; tempo, pitch, formants and level vary from take to take."""
    table = np.array([_SOUNDS[letter] for letter in word.replace("ch", "c")])
    table *= generator.lognormal(0, [0.2, 0.06, 0.06, 0.04, 0.2, 0.2, 0.06], table.shape)
    ends = np.cumsum(table[:, 0]) * generator.uniform(0.85, 1.15) * SAMPLE_RATE / 1000
    lengths, times = np.diff(ends, prepend=0), np.arange(0, ends[-1], _HOP)
    knots = (ends[:, None] - lengths[:, None] * [0.8, 0.2]).ravel()  # Each sound holds, then glides.
    *formants, voice, noise, hertz = (np.interp(times, knots, np.repeat(x, 2))[:, None] for x in table.T[1:])

    axis = np.fft.rfftfreq(2 * _HOP, 1 / SAMPLE_RATE) / tract
    resonances = sum(1 / np.hypot(1, (axis - f) / b) for f, b in zip(formants, _BANDWIDTHS, strict=True))
    melody = pitch * generator.lognormal(0, 0.08) * np.linspace(1.15, 0.85, (len(times) + 1) * _HOP)
    pulses = np.diff(np.floor(np.cumsum(melody / SAMPLE_RATE)), prepend=0)
    wave = _filtered(pulses, 8 * voice * resonances / (1 + axis / 800))
    wave += _filtered(generator.standard_normal(len(pulses)), noise * np.exp(-(((axis - hertz) / 900) ** 2)))
    wave = np.pad(wave / abs(wave).max(), generator.integers(400, 2400, 2))
    return (generator.uniform(0.3, 0.9) * (wave + generator.normal(0, _HISS, len(wave)))).astype(np.float32)


def _filtered(source: Array, gains: Array) -> Array:
    """Overlap and add, with a row of `gains` for each hop."""
    frames = np.lib.stride_tricks.sliding_window_view(source, 2 * _HOP)[::_HOP] * np.hanning(2 * _HOP)
    shaped = np.fft.irfft(np.fft.rfft(frames) * gains)
    return (np.pad(shaped[:, :_HOP], ((0, 1), (0, 0))) + np.pad(shaped[:, _HOP:], ((1, 0), (0, 0)))).ravel()
