"""How loud each talker is, and for how long they speak."""

import numpy as np

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array
from .._core.stacks import pad

_TICK_S = 0.25  # Longer than the pauses between words.
_LOUD_SHARE, _SPEAKING_SHARE, _LEAKAGE = 0.5, 0.02, 0.01


class Activity:
    def __init__(self, count: int, sample_rate: float, unit: float) -> None:
        """`unit` is the amplitude for which the samples have 1."""
        self._rate, self._unit = sample_rate, unit
        self._energies, self._lengths = [np.zeros((count, 0))], [np.zeros(0)]

    def add(self, block: Array) -> None:
        xp, (count, length), tick = namespace(block), block.shape, max(int(_TICK_S * self._rate), 1)
        n_ticks = -(-length // tick)
        ticks = xp.reshape(pad(block, n_ticks * tick, 1), (count, n_ticks, tick))
        self._energies.append(to_numpy(xp.vecdot(ticks, ticks)))
        self._lengths.append(np.minimum(length - tick * np.arange(n_ticks), tick))

    def order(self) -> list[int]:
        """The loudest first."""
        return np.argsort(-np.hstack(self._energies).sum(axis=1), stable=True).tolist()

    def levels_and_times(self) -> list[tuple[float, float]]:
        """For each talker, the level in dB while they speak, and the seconds for which they do.

        They speak while within 17 dB of the level above which half of their energy lies, and within
        20 dB of the loudest talker at that time.
        """
        found, lengths = [], np.hstack(self._lengths)
        leakage = _LEAKAGE * np.hstack(self._energies).max(axis=0, initial=0)
        for energies in np.hstack(self._energies):
            ranked = np.sort(energies)
            loud = ranked[np.searchsorted(np.cumsum(ranked), _LOUD_SHARE * ranked.sum())]
            is_speaking = energies > np.maximum(_SPEAKING_SHARE * loud, leakage)
            length = lengths[is_speaking].sum()
            with np.errstate(divide="ignore"):
                level = 20 * np.log10(self._unit * np.sqrt(energies[is_speaking].sum() / max(length, 1)))
            found.append((float(level), float(length / self._rate)))
        return found
