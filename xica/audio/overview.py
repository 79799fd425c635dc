"""A spectrogram of bounded size, for a recording of any length."""

import numpy as np

from .._core.interfaces import Array
from .._core.linalg import power
from .._core.sizes import AUDIO_BLOCK_SAMPLES
from .frames import analyse, framed, n_frames, window_size
from .recording import Recording

_WINDOW_MS = 32
_MOST_COLUMNS = 1500


def overview(recording: Recording, channel: int) -> Array:
    """Powers of shape (bins, columns). Each column is the sum of some consecutive frames."""
    rate, n_samples = recording.sample_rate, recording.shape[1]
    size = window_size(rate, max(_WINDOW_MS, 32_000 / rate))
    count = n_frames(n_samples, size)
    step = -(-count // _MOST_COLUMNS)
    powers, done = np.zeros((-(-count // step), 1, size // 2 + 1)), 0
    for frames in framed((block[channel, None] for block in recording.blocks(AUDIO_BLOCK_SAMPLES)), size):
        columns = (done + np.arange(frames.shape[1])).clip(max=count - 1) // step
        starts = np.flatnonzero(np.diff(columns, prepend=-1))
        powers[columns[starts]] += np.add.reduceat(power(np, analyse(frames.astype(float), "hann")).T, starts)
        done += len(columns)
    return powers[:, 0].T
