"""ILRMA (Kitamura et al. 2016): source k is Gaussian, with variance ``v = bases[f] . activations[t]``.

The cost is ``(|y|^2 / v + log v) / 2`` and the weight is 1 / v. The two factors take turns in the
multiplicative update of Itakura-Saito NMF, which is one formula since frames and bins can swap roles.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace, PerSample, Record
from ..._core.linalg import power, row_power
from ..._core.samples import average, sample_mean
from .base import TiedModel, demixed_frame

# Sources have about unit power, so these do not depend on the input's scale.
_LEAST_FACTOR = 1e-10
_LEAST_VARIANCE = 1e-6
_FIRST_FACTORS = (0.1, 1)


class Factors(NamedTuple):
    bases: Record
    """(sources, n_bases) for each bin."""
    activations: Record
    """(sources, n_bases, frames)."""


@dataclasses.dataclass(frozen=True)
class LowRank(TiedModel):
    n_bases: int

    def start(self, n_bins: int, n_sources: int, n_frames: int, seed: int | None) -> Factors:
        generator = np.random.default_rng(seed)
        shapes = ((size, n_sources, self.n_bases) for size in (n_bins, n_frames))
        return _factors(*(generator.uniform(*_FIRST_FACTORS, shape) for shape in shapes))

    def resume(self, result: Any) -> Factors:
        return _factors(result.bases, result.activations)

    def weights(self, xp: Namespace, y: Array, parameters: Factors) -> Array:
        return _precision(parameters.bases, parameters.activations)

    def update(self, xp: Namespace, Z: Array, W: Array, parameters: Factors) -> Factors:
        bases = _improved(xp, Z, W, parameters.bases, parameters.activations, lambda xp, z, W: W @ z)
        return parameters._replace(bases=bases)

    def update_frames(self, xp: Namespace, frames: Array, W: Record, parameters: Factors) -> Factors:
        activations = _improved(xp, frames, W, parameters.activations, parameters.bases, demixed_frame)
        return parameters._replace(activations=activations)

    def rescale(self, xp: Namespace, W: Array, parameters: Factors) -> tuple[Array, Factors]:
        variance = row_power(xp, W)
        return W / xp.sqrt(variance), parameters._replace(bases=parameters.bases / variance)

    def frame_cost(self, xp: Namespace, frames: Array, W: Record, parameters: Factors) -> Array:
        def statistic(z: Array, W: Array, factors: Factors) -> Array:
            precision = _precision(factors.activations, factors.bases)
            return sample_mean(xp, power(xp, demixed_frame(xp, z, W)) * precision - xp.log(precision)) / 2

        return average(frames, statistic, W, parameters)

    def free_scale(self, xp: Namespace, variances: Array) -> Array:
        return variances


def _factors(bases: Array, activations: Array) -> Factors:
    return Factors(bases, PerSample(namespace(activations).moveaxis(activations, -3, -1)))


def _precision(own: Array, other: Array) -> Array:
    """One over each sample's variance. `own` is the problem's factor; `other` varies along the samples."""
    return 1 / ((own[..., None, :] @ other)[..., 0, :] + _LEAST_VARIANCE)


def _improved(
    xp: Namespace, signals: Array, W: Record, own: Array, other: Record, demix: Callable[..., Array]
) -> Array:
    """``own * sqrt(E[other |y|^2 / v^2] / E[other / v])``."""

    def statistic(z: Array, W: Array, own: Array, other: Array) -> Array:
        precision = _precision(own, other)
        terms = [(power(xp, demix(xp, z, W)) * precision**2)[..., None], precision[..., None]]
        return other @ xp.concat(terms, axis=-1) / z.shape[-1]

    means = average(signals, statistic, W, own, other)
    return own * xp.sqrt(means[..., 0] / means[..., 1]) + _LEAST_FACTOR
