"""Following talkers who move, block by block, with each staying on its output.

Filters from the whole recording know every talker, also those who are silent in a block. So they stand unless
a fit to the block alone is clearly better, and clearly different.
"""

from .._core.backends import namespace
from .._core.interfaces import Array
from .._core.linalg import identity, power, row_power, tiny, to_double, with_bits
from .._core.samples import covariance
from .._core.stacks import indices
from ..metrics.assignment import assign
from .filters import DemixingEstimator, Filters, levelled
from .images import smooth_over_frequency
from .recording import fewest_frames

_PROBE_BINS = 512  # Most of the power of speech, and a fraction of the work.
_LEAST_GAIN = 4  # In nats for each coefficient that is fitted. Chance alone gives about 1.6.
_LEAST_CHANGE = 0.05  # Of the outputs' power.
_ACTIVE_LEVEL = 0.25  # Of a talker's usual power. A fainter output holds only leakage and noise.
_LEAST_VARIANCE = 1e-3
_LEAST_SHARE = 1e-2


class Tracker:
    def __init__(self, estimator: DemixingEstimator, overall: Filters, references: tuple[int, ...]) -> None:
        self._estimator, self._references = estimator, references
        self._known = [overall]  # The filters of the whole recording, and the latest fit to a block.
        self._low = slice(0, min(_PROBE_BINS, overall.mixing.shape[0]))
        self._guide = overall  # The latest filters that were fitted while all talkers spoke.
        self._usual_levels = _levels(overall)

    def filters_for(self, spectra: Array) -> Filters:
        """The best filters for the next block's (bins, microphones, frames)."""
        xp = namespace(spectra)
        live = indices(xp.any(xp.abs(spectra[self._low, ...]) > tiny(xp, spectra), axis=(0, 1)))
        if live.shape[0] < fewest_frames(spectra.shape[1]):
            return self._known[-1]
        probe = xp.take(spectra[self._low, ...], live, axis=2)
        fresh, probe = self._matched(self._estimator.fit(probe)), levelled(probe)[0]
        Y, *outputs = (self._outputs(filters, probe) for filters in (fresh, *self._known))
        dependence, best = min((_dependence(known), number) for number, known in enumerate(outputs))
        gain = (dependence - _dependence(Y)) * live.shape[0] / (Y.shape[1] - 1)
        if gain < _LEAST_GAIN or xp.sum(power(xp, Y - outputs[best])) < _LEAST_CHANGE * xp.sum(power(xp, Y)):
            return self._known[best]
        return self._adopted(self._estimator.fit(xp.take(spectra[:-1, ...], live, axis=2)))

    def _adopted(self, fresh: Filters) -> Filters:
        fresh = self._matched(fresh)
        if namespace(fresh.mixing).all(_levels(fresh) > _ACTIVE_LEVEL * self._usual_levels):
            self._guide = fresh
        self._known = [self._matched(self._known[0]), fresh]
        return fresh

    def _matched(self, filters: Filters) -> Filters:
        """The filters, with each source on the output at which the guide's filters pass most of its power.

        A talker who has not moved passes at one output alone and so keeps it. Those who moved take the rest.
        """
        xp, mixing = namespace(filters.mixing), filters.mixing[self._low, ...]
        passed = power(xp, self._guide.to(self._references)[self._low, ...] @ mixing)
        total = xp.sum(passed, axis=1, keepdims=True)
        loudness = xp.sqrt(xp.sum(power(xp, mixing), axis=1, keepdims=True))
        fit = xp.log(passed / (total + tiny(xp, total)) + _LEAST_SHARE) * (loudness / xp.max(loudness))
        return filters.in_order(assign(with_bits(xp, xp.sum(fit, axis=0, keepdims=True), 32))[0, :])

    def _outputs(self, filters: Filters, probe: Array) -> Array:
        matrices = with_bits(namespace(probe), filters.to(self._references)[self._low, ...], 32)
        return self._estimator.kernels.transform(matrices, probe)


def _levels(filters: Filters) -> Array:
    xp = namespace(filters.mixing)
    return xp.sum(power(xp, filters.mixing), axis=(0, 1))


def _dependence(Y: Array) -> float:
    """The outputs' mutual information up to a constant, in nats for each source, bin and frame."""
    xp = namespace(Y)
    Y = Y / xp.sqrt(row_power(xp, Y) / Y.shape[-1] + tiny(xp, Y))
    correlation = to_double(xp, covariance(xp, Y))
    volume = xp.linalg.slogdet(correlation + _LEAST_VARIANCE * identity(xp, correlation))[1]
    spread = xp.log(smooth_over_frequency(power(xp, Y)) + _LEAST_VARIANCE)
    return float(xp.mean(spread)) - float(xp.mean(volume)) / Y.shape[1]
