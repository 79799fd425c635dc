"""The source models that tie the bins together. Each feeds weights to the update rules of ICA."""

import dataclasses
from typing import NamedTuple, Protocol

from .._core.backends import namespace
from .._core.interfaces import Array, Formula, Kernels, Namespace, PerSample
from .._core.linalg import power, row_power
from .._core.parts import Part
from .._core.samples import average, sample_mean
from .contrasts import Contrast
from .spectra import flat, given_weights, grouped, sweep

# Sources have about unit power, so these do not depend on the input's scale.
_FAINTEST_FRAME = 1e-10
_LEAST_VARIANCE = 1e-6

GAUSS = Contrast(value=lambda xp, r: xp.log(r), weight=lambda xp, r: 1 / r**2)
"""A Gaussian whose variance is free to change from frame to frame."""


class Estimate(NamedTuple):
    """Each array has the recordings first. A model without factors has none of rank above zero."""

    W: Array
    """(bins, sources, sources)."""
    bases: Array
    """(bins, sources, rank)."""
    activations: Array
    """(frames, sources, rank)."""


class Model(Protocol):
    def step(
        self, kernels: Kernels, bins: Array, frames: Array, now: Estimate, rule: Formula
    ) -> tuple[Estimate, Array]:
        """The next estimate, and each bin's mean squared gradient at this one."""

    def cost(self, kernels: Kernels, frames: Array, now: Estimate) -> Array:
        """Minus the log-density of each frame's sources, per bin."""

    def free_scale(self, variances: Array) -> Array:
        """What a start may be divided by, of its variances: (recordings, bins, sources, 1)."""


def _along_samples(array: Array) -> PerSample:
    """One value for each bin, as a pass along the bins of a frame reads it. Or the same for frames."""
    return PerSample(namespace(array).moveaxis(array, 1, -1))


def _power_in_each_bin(xp: Namespace, frame: Array, W: Array) -> Array:
    return power(xp, xp.sum(W * frame[..., None, :, :], axis=-2))


@dataclasses.dataclass(frozen=True)
class Spherical:
    """IVA: a source's density depends on its norm over all bins."""

    contrast: Contrast

    def step(
        self, kernels: Kernels, bins: Array, frames: Array, now: Estimate, rule: Formula
    ) -> tuple[Estimate, Array]:
        count = bins.shape[0]
        weights = _along_samples(grouped(self._judge(kernels, frames, now)[0], count))
        W, steepness = kernels.run(sweep, flat(bins), flat(now.W), weights, rule=rule, weigh=given_weights)
        return now._replace(W=grouped(W, count)), steepness

    def cost(self, kernels: Kernels, frames: Array, now: Estimate) -> Array:
        return self._judge(kernels, frames, now)[1]

    def free_scale(self, variances: Array) -> Array:
        return namespace(variances).mean(variances, axis=1, keepdims=True)

    def _judge(self, kernels: Kernels, frames: Array, now: Estimate) -> tuple[Array, ...]:
        return kernels.run(_weight_and_cost, flat(frames), _along_samples(now.W), contrast=self.contrast)


@Part
def _weight_and_cost(xp: Namespace, frames: Array, W: Array, *, contrast: Contrast) -> tuple[Array, Array]:
    mean_power = average(frames, lambda z, W: sample_mean(xp, _power_in_each_bin(xp, z, W)), W)
    r = xp.sqrt(mean_power[..., 0] + _FAINTEST_FRAME)
    return contrast.weight(xp, r), xp.sum(contrast.value(xp, r), axis=-1)


class LowRank:
    """ILRMA: a Gaussian source whose variances, bins by frames, are a non-negative matrix of low rank."""

    def step(
        self, kernels: Kernels, bins: Array, frames: Array, now: Estimate, rule: Formula
    ) -> tuple[Estimate, Array]:
        count = bins.shape[0]
        (activations,) = self._over_bins(kernels, _next_activations, frames, now)
        activations = grouped(activations, count)
        W, bases, steepness = kernels.run(
            _next_rows_and_bases,
            flat(bins),
            flat(now.W),
            flat(now.bases),
            _along_samples(activations),
            rule=rule,
        )
        return Estimate(grouped(W, count), grouped(bases, count), activations), steepness

    def cost(self, kernels: Kernels, frames: Array, now: Estimate) -> Array:
        return self._over_bins(kernels, _gaussian_cost, frames, now)[0]

    def free_scale(self, variances: Array) -> Array:
        return variances

    def _over_bins(
        self, kernels: Kernels, formula: Formula, frames: Array, now: Estimate
    ) -> tuple[Array, ...]:
        return kernels.run(
            formula, flat(frames), flat(now.activations), *map(_along_samples, (now.W, now.bases))
        )


def _precision(xp: Namespace, own: Array, other: Array) -> Array:
    """One over each sample's variance. `own` is the problem's factor; `other` varies along the samples."""
    return 1 / ((own[..., None, :] @ other)[..., 0, :] + _LEAST_VARIANCE)


def _improved_factor(
    xp: Namespace, signals: Array, own: Array, other: Array, W: Array, demix: Formula
) -> Array:
    """The multiplicative update of Itakura-Saito NMF. It is the same for both factors."""

    def statistic(z: Array, own: Array, other: Array, W: Array) -> Array:
        precision = _precision(xp, own, other)
        pulls = [(demix(xp, z, W) * precision**2)[..., None], precision[..., None]]
        return other @ xp.concat(pulls, axis=-1) / z.shape[-1]

    means = average(signals, statistic, own, other, W)
    return own * xp.sqrt(means[..., 0] / means[..., 1]) + _FAINTEST_FRAME


@Part
def _next_activations(
    xp: Namespace, frames: Array, activations: Array, W: Array, bases: Array
) -> tuple[Array]:
    return (_improved_factor(xp, frames, activations, bases, W, _power_in_each_bin),)


@Part
def _next_bases(xp: Namespace, bins: Array, bases: Array, W: Array, activations: Array) -> tuple[Array]:
    return (_improved_factor(xp, bins, bases, activations, W, lambda xp, z, W: power(xp, W @ z)),)


def _low_rank_weights(xp: Namespace, y: Array, bases: Array, activations: Array) -> Array:
    return _precision(xp, bases, activations)


def _next_rows_and_bases(
    xp: Namespace, bins: Array, W: Array, bases: Array, activations: Array, *, rule: Formula
) -> tuple[Array, Array, Array]:
    (bases,) = _next_bases(xp, bins, bases, W, activations)
    W, steepness = sweep(xp, bins, W, bases, activations, rule=rule, weigh=_low_rank_weights)
    # A bin's rows and bases can trade scale freely. Unit power keeps both in range.
    variance = row_power(xp, W)
    return W / xp.sqrt(variance), bases / variance, steepness


@Part
def _gaussian_cost(xp: Namespace, frames: Array, activations: Array, W: Array, bases: Array) -> tuple[Array]:
    def statistic(z: Array, activations: Array, W: Array, bases: Array) -> Array:
        precision = _precision(xp, activations, bases)
        return sample_mean(xp, _power_in_each_bin(xp, z, W) * precision - xp.log(precision)) / 2

    return (xp.sum(average(frames, statistic, activations, W, bases), axis=(-2, -1)),)
