"""The frames that a stream looks back at, and the sources that it gives out."""

import numpy as np

from .._core.interfaces import Array

_KEPT_SHARE = 0.25  # Of the number of recent frames.
_SILENT = 0.03  # Of the recent power.
_FADING = 8  # The time constant of a silent source's level, in the number of recent frames.
_LOUDER = 2  # A source takes the output of one that is this much fainter.


class Memory:
    """The recent frames, and for each source the last few in which it was the loudest, however old."""

    def __init__(self, n_recent: int, n_outputs: int) -> None:
        self._n_recent, self.n_seen = n_recent, 0
        self.frames: dict[int, Array] = {}
        """By their number, and with a peak of 1."""
        self.outputs = np.arange(n_outputs)
        """The source on each."""
        self._has_room = True
        self._peaks: dict[int, float] = {}
        self._amplitudes: dict[int, Array] = {}

    def add(self, frame: Array, peak: float) -> None:
        self.n_seen += 1
        self.frames[self.n_seen], self._peaks[self.n_seen] = frame, peak

    def label(self, frames: list[int], powers: Array) -> None:
        """Note the (sources, frames) powers in some frames, and forget the frames that nobody needs."""
        for number, own in zip(frames, powers.T.astype(float), strict=True):
            if number in self.frames:
                self._amplitudes[number] = self._peaks[number] * own**0.5
        numbers = np.array(list(self._amplitudes))[::-1]
        amplitudes = np.array(list(self._amplitudes.values()))[::-1]
        is_loudest = amplitudes.argmax(axis=1)[:, None] == np.arange(len(powers))
        is_kept = is_loudest & (np.cumsum(is_loudest, axis=0) <= _KEPT_SHARE * self._n_recent)
        if len(frames) > 1:
            # If a look back finds all outputs in use, older frames add nothing and may predate a move.
            recent = np.sum(
                (amplitudes[numbers <= frames[-1]][: self._n_recent] / amplitudes.max()) ** 2, axis=0
            )
            self._has_room = recent.min() < _SILENT * recent.sum()
        is_needed = is_kept.any(axis=1) & self._has_room
        for number in numbers[self._n_recent :][~is_needed[self._n_recent :]].tolist():
            del self.frames[number], self._peaks[number], self._amplitudes[number]
        levels = np.exp((numbers - self.n_seen) / (_FADING * self._n_recent)) @ (amplitudes * is_kept)
        faintest = np.argmin(levels[self.outputs])
        least, levels[self.outputs] = _LOUDER * levels[self.outputs[faintest]], 0
        if levels.max() > least:
            self.outputs[faintest] = np.argmax(levels)
