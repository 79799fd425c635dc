"""Small convolutive mixtures with known talkers, and scores."""

from typing import NamedTuple

import numpy as np
import pytest
import scipy.signal
from scipy.optimize import linear_sum_assignment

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


def responses(rng, count, n_microphones):
    taps = 0.15 * rng.standard_normal((count, n_microphones, 96)) * np.exp(-np.arange(96) / 24)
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


def recorded(data_dir, name):
    soundfile = pytest.importorskip("soundfile")
    return [soundfile.read(data_dir / f"scenes/{name}{part}.flac")[0].T for part in ("", ".reference")]


def improvement(sources, references, microphone):
    sdr = pytest.importorskip("fast_bss_eval.numpy").sdr
    unprocessed = np.broadcast_to(microphone, references.shape)
    return np.mean(sdr(references, sources.astype(float)) - sdr(references, unprocessed))
