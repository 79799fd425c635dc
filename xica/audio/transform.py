"""The short-time Fourier transform and its inverse."""

from typing import Literal

from .._core.backends import namespace, where_input_lives
from .._core.checks import check_choice, check_count
from .._core.inputs import as_signals, as_spectra, check_finite
from .._core.interfaces import Array
from .._core.linalg import is_complex
from .frames import OVERLAP, WINDOW_POWERS, analyse, framed, joined, n_frames, synthesise, window_size

type Window = Literal["hann", "sine"]
MAX_MICROPHONES = 64


@where_input_lives
def stft(audio: Array, sample_rate: float, *, window_ms: float = 256, window: Window = "hann") -> Array:
    """Spectra of shape (..., bins, channels, frames), as `auxica`, `auxiva` and `ilrma` take them.

    Frames overlap by three quarters, and frame t is centred on sample ``(t - 1) * hop``.

    Parameters
    ----------
    audio : (..., channels, samples)
        Real. The work runs where it lives.
    sample_rate
        In hertz.
    window_ms
        It is rounded to a multiple of 16 samples that has a fast FFT.
    window
        The periodic "hann" window, or "sine", its square root.

    Examples
    --------
    >>> import numpy as np
    >>> stft(np.ones((2, 16000)), 16000, window_ms=64).shape
    (513, 2, 66)
    """
    check_choice("window", window, WINDOW_POWERS)
    size, audio = window_size(sample_rate, window_ms), as_audio(audio)
    check_finite(audio, "audio")
    [frames] = framed([audio], size)
    return analyse(frames, window)


@where_input_lives
def istft(spectra: Array, n_samples: int, *, window: Window = "hann") -> Array:
    """The (..., channels, samples) audio of spectra from `stft`: exact, and undelayed.

    `n_samples` is the length of the audio that was transformed, and `window` the one that was used.
    """
    check_choice("window", window, WINDOW_POWERS)
    spectra, n_samples = as_spectra(spectra, "spectra"), check_count("n_samples", n_samples, 1)
    *_, n_bins, _, count = spectra.shape
    size = 2 * (n_bins - 1)
    if not is_complex(namespace(spectra), spectra) or size % OVERLAP or not size:
        raise ValueError(
            "spectra must be complex, of shape (..., bins, channels, frames) with an odd number of bins, "
            f"as from xica.stft. These are {spectra.dtype} of shape {tuple(spectra.shape)}."
        )
    if count != n_frames(n_samples, size):
        raise ValueError(
            f"{n_samples} samples make {n_frames(n_samples, size)} frames of {n_bins} bins, and there are "
            f"{count}. n_samples must be the length of the audio that was transformed."
        )
    [audio] = joined([synthesise(spectra, window)], n_samples)
    return audio


def as_audio(values: object) -> Array:
    """A real array of shape (..., channels, samples)."""
    audio = as_signals(values, "audio")
    if is_complex(namespace(audio), audio):
        raise ValueError("audio must be real samples, and this is complex. Spectra go to xica.auxiva.")
    if (shape := tuple(audio.shape))[-2] > max(shape[-1], MAX_MICROPHONES):
        raise ValueError(f"audio has shape {shape}, and it must be (channels, samples). Pass audio.T.")
    return audio


def as_complex_spectra(values: object) -> Array:
    X = as_spectra(values)
    if not is_complex(namespace(X), X):
        raise ValueError("X must be complex spectra, and it is real. xica.stft makes them from samples.")
    check_finite(X)
    return X
