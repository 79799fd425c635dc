"""Small convolutive mixtures with known talkers, and scores."""

from typing import NamedTuple

import numpy as np
import pytest
import scipy.signal
from scipy.optimize import linear_sum_assignment

from xica._core.backends import to_numpy

RATE = 8000


class Scene(NamedTuple):
    audio: np.ndarray
    images: np.ndarray
    """(talkers, microphones, samples)."""


def voices(rng, count, seconds):
    """Noise in syllables of random loudness, some of them silent."""
    syllables = rng.exponential(size=(count, int(8 * seconds))) * (
        rng.random((count, int(8 * seconds))) < 0.7
    )
    envelope = np.kron(syllables, np.hanning(RATE // 8))
    return scipy.signal.lfilter([1], [1, -0.8], envelope * rng.standard_normal(envelope.shape))


def responses(rng, count, n_microphones, length=96, echo=0.15):
    taps = (
        echo * rng.standard_normal((count, n_microphones, length)) * np.exp(-4 * np.arange(length) / length)
    )
    np.put_along_axis(taps, rng.integers(8, size=(count, n_microphones, 1)), 1, axis=-1)
    return taps


def mix(dry, taps, noise=1e-3):
    images = 0.02 * scipy.signal.oaconvolve(dry[:, None], taps, axes=-1)[..., : dry.shape[-1]]
    audio = images.sum(axis=0)
    audio += noise * audio.std() * np.random.default_rng(0).standard_normal(audio.shape)
    return Scene(audio.astype("float32"), images)


def scene(count=2, seconds=6, n_microphones=None, seed=0):
    rng = np.random.default_rng(seed)
    return mix(voices(rng, count, seconds), responses(rng, count, n_microphones or count))


def matched(sources, references):
    """The output of each reference, and its plain signal-to-noise ratio in dB."""
    errors = np.sum((references[:, None] - np.asarray(sources, float)) ** 2, axis=-1)
    rows, order = linear_sum_assignment(errors)
    return order, 10 * np.log10(np.sum(references**2, axis=-1) / (errors[rows, order] + 1e-300))


def worst_snr(sources, references):
    return matched(sources, references)[1].min()


def total(result):
    return to_numpy(result.sources).sum(axis=0) + to_numpy(result.residual)


def skewed(audio, offset_s=0.0, ppm=0.0, rate=RATE, n_samples=None):
    """As from a recorder at which sound comes `offset_s` later, and whose clock is `ppm` fast."""
    fine = scipy.signal.resample_poly(audio, 16, 1, axis=1)
    times = (np.arange(n_samples or audio.shape[1]) / rate - offset_s) / (1 + 1e-6 * ppm)
    return np.float32([np.interp(16 * RATE * times, np.arange(fine.shape[1]), x, 0, 0) for x in fine])


def recorded(data_dir, name):
    soundfile = pytest.importorskip("soundfile")
    return [soundfile.read(data_dir / f"scenes/{name}{part}.flac")[0].T for part in ("", ".reference")]


def improvement(sources, references, microphone):
    sdr = pytest.importorskip("fast_bss_eval.numpy").sdr
    unprocessed = np.broadcast_to(microphone, references.shape)
    return np.mean(sdr(references, sources.astype(float)) - sdr(references, unprocessed))
