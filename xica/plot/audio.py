"""Spectrograms of a recording and of its talkers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from .._core.backends import to_numpy
from .._core.interfaces import Array
from ..audio.overview import overview
from ..audio.recording import InMemory, Recording
from ..audio.transform import as_audio

_RANGE_DB = 80
_MOST_PANELS = 65


def spectrograms(audio: Array, sample_rate: float, titles: Sequence[str] | None = None) -> Figure:
    """A panel for each row of (channels, samples) audio, such as separated sources, on one colour scale."""
    audio = to_numpy(as_audio(audio))
    if audio.ndim != 2 or len(audio) > _MOST_PANELS:
        raise ValueError(f"Pass (channels, samples) with at most {_MOST_PANELS} channels, not {audio.shape}.")
    titles = [f"Source {number}" for number in range(len(audio))] if titles is None else titles
    if len(titles) != len(audio):
        raise ValueError(f"There are {len(titles)} titles for {len(audio)} channels.")
    recording = InMemory(audio, sample_rate)
    return draw_spectrograms(np.stack([overview(recording, n) for n in range(len(audio))]), recording, titles)


def draw_spectrograms(powers: Array, recording: Recording, titles: Sequence[str]) -> Figure:
    """`powers` is (panels, bins, columns), over the whole of the recording."""
    decibels = 10 * np.log10(np.maximum(powers / (powers.max() or 1), 10 ** (-_RANGE_DB / 10)))
    extent = (0, recording.shape[1] / recording.sample_rate, 0, recording.sample_rate / 2000)
    figure = Figure(figsize=(10, 0.6 + 1.9 * len(powers)), layout="constrained")
    panels = figure.subplots(len(powers), sharex=True, squeeze=False)[:, 0]
    for panel, levels, title in zip(panels, decibels, titles, strict=True):
        image = panel.imshow(
            levels, "magma", vmin=-_RANGE_DB, vmax=0, origin="lower", extent=extent, aspect="auto"
        )
        panel.set_title(title, parse_math=False)
        panel.set_ylabel("kHz")
    panels[-1].set_xlabel("Time (s)")
    figure.colorbar(image, ax=panels, label="dB", aspect=15 * len(powers))
    return figure
