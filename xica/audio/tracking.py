"""Following talkers who move, block by block, with each staying on its output.

Filters from the whole recording know every talker, also those who are silent in a block. So they stand unless
a fit to the block alone is clearly better, and clearly different.
"""

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array
from .._core.linalg import adjoint, identity, power, row_power, tiny, to_double, with_bits
from .._core.samples import covariance
from .._core.stacks import indices
from ..metrics.assignment import assign
from .counting import likenesses, novelty
from .filters import DemixingEstimator, Filters, levelled
from .images import SILENCE, first_good_microphones, smooth_over_frequency, unit_columns
from .recording import fewest_frames
from .sharing import group_powers

_PROBE_BINS = 512  # Most of the power of speech, and a fraction of the work.
_LEAST_GAIN = 4  # In nats for each coefficient that is fitted. Chance alone gives about 1.6.
_LEAST_CHANGE, _LOUD, _MOST = 0.05, 0.02, 0.75  # Of the outputs' power.
_ALONE = 0.985, 0.9  # Likewise. The second holds if a fresh fit gives most of it to one output too.
_ALIKE = 0.35
_ACTIVE_LEVEL = 0.25  # Of a talker's usual power. A fainter output holds only leakage and noise.
_NEWCOMER = 0.3  # Of the highest novelty.
_LEAST_VARIANCE = 1e-3
_LEAST_DISTANCE = 1e-3  # The squared sine of the angle between two directions.


class Tracker:
    def __init__(self, estimator: DemixingEstimator, overall: Filters, count: int) -> None:
        """The first `count` outputs are talkers."""
        xp, self._estimator, self._count = namespace(overall.mixing), estimator, count
        self._references = first_good_microphones(to_numpy(xp.sum(power(xp, overall.mixing), axis=0)))
        self._known = [overall]  # The filters of the whole recording, and the latest fit to a block.
        self._low = slice(0, min(_PROBE_BINS, overall.mixing.shape[0]))
        self._guide = overall  # The latest filters that were fitted while all talkers spoke.
        self._usual_levels = _levels(overall)[:count]

    def filters_for(self, spectra: Array, is_complete: bool) -> Filters:
        """The best filters for the next block's (bins, microphones, frames), unless it lacks a recorder."""
        xp = namespace(spectra)
        live = indices(xp.any(xp.abs(spectra[self._low, ...]) > SILENCE, axis=(0, 1)))
        if live.shape[0] < fewest_frames(spectra.shape[1]) or not is_complete:
            return self._known[-1]
        probe = xp.take(spectra[self._low, ...], live, axis=2)
        scaled = levelled(probe)[0]
        outputs = [self._outputs(filters, scaled) for filters in self._known]
        dependence, best = min((_dependence(known), number) for number, known in enumerate(outputs))
        Y = self._outputs(self._matched(self._estimator.fit(probe)), scaled)
        gain = (dependence - _dependence(Y)) * live.shape[0] / (Y.shape[1] - 1)
        change = xp.sum(power(xp, Y - outputs[best])[:, : self._count, :]) / xp.sum(power(xp, Y))
        if gain > _LEAST_GAIN and change > _LEAST_CHANGE and not _is_torn(Y, outputs[best]):
            self._adopt(self._estimator.fit(xp.take(spectra, live, axis=2)))
            best, outputs = -1, [Y]
        self._seat_newcomer(outputs[best])
        return self._known[best]

    def _seat_newcomer(self, Y: Array) -> None:
        """One who speaks on a spare output while a talker is silent is taken for that talker, moved."""
        xp, order = namespace(Y), np.arange(Y.shape[1])
        if self._count < len(order):
            novel = to_numpy(xp.mean(novelty(group_powers(power(xp, Y)))[0], axis=(0, 2)))
            silent, newcomer = np.argmin(novel[: self._count]), self._count + np.argmax(novel[self._count :])
            if novel[newcomer] > max(_NEWCOMER * novel.max(), novel[silent] / _NEWCOMER):
                order[[silent, newcomer]] = newcomer, silent
                self._guide, *self._known = (
                    f.in_order(move_like(order, Y)) for f in (self._guide, *self._known)
                )

    def _adopt(self, fresh: Filters) -> None:
        fresh = self._matched(fresh)
        if namespace(fresh.mixing).all(_levels(fresh)[: self._count] > _ACTIVE_LEVEL * self._usual_levels):
            self._guide = fresh
        self._known = [self._matched(self._known[0]), fresh]

    def _matched(self, filters: Filters) -> Filters:
        """The filters, with each source on the output at which the guide has the nearest direction.

        A talker who has not moved matches far more closely than any other pair, and so keeps their output.
        """
        xp = namespace(filters.mixing)
        old, new = (unit_columns(own.mixing[self._low, ...]) for own in (self._guide, filters))
        closeness = xp.mean(xp.log(1 + _LEAST_DISTANCE - power(xp, adjoint(xp, old) @ new)), axis=0) ** 2
        return filters.in_order(assign(with_bits(xp, closeness[None, ...], 32))[0, :])

    def _outputs(self, filters: Filters, probe: Array) -> Array:
        matrices = with_bits(namespace(probe), filters.to(self._references)[self._low, ...], 32)
        return self._estimator.kernels.transform(matrices, probe)


def _levels(filters: Filters) -> Array:
    xp = namespace(filters.mixing)
    return xp.sum(power(xp, filters.mixing), axis=(0, 1))


def _is_torn(Y: Array, known: Array) -> bool:
    """A fit to a block in which some are silent may tear a talker apart, and look the better for it.

    Then two of the new outputs Y are alike, or the known filters give one talker alone.
    """
    xp = namespace(Y)
    before, after = (to_numpy(xp.sum(power(xp, own), axis=(0, 2))) for own in (known, Y))
    loud = np.flatnonzero(after > _LOUD * after.sum())
    alike = likenesses(*novelty(group_powers(power(xp, Y)))[1:])[np.ix_(loud, loud)]
    is_alone = before.max() / before.sum() > _ALONE[bool(after.max() > _MOST * after.sum())]
    return bool(is_alone or np.tril(alike, -1).max() > _ALIKE)


def _dependence(Y: Array) -> float:
    """The outputs' mutual information up to a constant, in nats for each source, bin and frame."""
    xp = namespace(Y)
    Y = Y / xp.sqrt(row_power(xp, Y) / Y.shape[-1] + tiny(xp, Y))
    correlation = to_double(xp, covariance(xp, Y))
    volume = xp.linalg.slogdet(correlation + _LEAST_VARIANCE * identity(xp, correlation))[1]
    spread = xp.log(smooth_over_frequency(power(xp, Y)) + _LEAST_VARIANCE)
    return float(xp.mean(spread)) - float(xp.mean(volume)) / Y.shape[1]
