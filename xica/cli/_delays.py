"""Whether sound was mixed with delays and echoes, which one matrix cannot undo."""

import numpy as np

from .._core.interfaces import Array

_FRAME_SECONDS, _MOST_FRAMES, _FEWEST_FRAMES = 0.064, 500, 30
_MOST_SOURCES = 8


def delayed_share(sources: Array, sample_rate: float) -> float:
    """The largest share of a source's power that is a delayed copy of the others.

    Independent sounds that are mixed without delays have real cross-spectra, so this is the squared imaginary
    part of the coherence, less what chance gives. It is averaged over the bins by their power.
    """
    size = max(int(_FRAME_SECONDS * sample_rate), 64)
    if (n_frames := sources.shape[1] // size) < _FEWEST_FRAMES:
        return 0.0
    starts = size * np.linspace(0, n_frames - 1, min(n_frames, _MOST_FRAMES), dtype=int)
    frames = sources[:_MOST_SOURCES, starts[:, None] + np.arange(size)]
    spectra = np.fft.rfft(frames * np.hanning(size)).transpose(2, 0, 1)  # (bins, sources, frames)
    powers = abs(spectra) ** 2
    totals = powers.sum(axis=-1, keepdims=True) + np.finfo(np.float32).eps * powers.mean()
    excess = (spectra @ spectra.conj().mT).imag ** 2 - powers @ powers.mT / 2 * (1 - np.eye(len(frames)))
    return float(((excess / totals.mT).sum(axis=(0, 2)) / totals.sum(axis=(0, 2))).max())
