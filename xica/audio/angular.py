"""A mixture of complex angular central Gaussians in each bin (Ito, Araki and Nakatani 2016), as formulas.

The direction ``z = x / |x|`` of a frame of M channels has the density ``sum_k a_k / (det B_k q_k^M)`` up to a
constant, with ``q_k = z^H B_k^-1 z``. With the posteriors g_k, a step of EM is::

    a_k = E[g_k]
    B_k = E[g_k z z^H / q_k], scaled to unit trace
"""

from typing import NamedTuple

from .._core.interfaces import Array, Namespace
from .._core.linalg import cholesky, diagonal, identity, power
from .._core.samples import average, sample_mean, weighted_covariances

FAINTEST = 1e-30
"""A power far below the rounding of spectra whose peak is 1."""


class Mixture(NamedTuple):
    weights: Array
    """(bins, sources, 1)."""
    covariances: Array
    """(bins, sources, channels, channels)."""


class Densities(NamedTuple):
    """Component k's share of a frame is in proportion to ``(scales_k / q_k)^M``, which needs no logarithm."""

    whiteners: Array
    scales: Array


def densities(xp: Namespace, _: None, mixture: Mixture) -> Densities:
    weights, B = mixture
    root, whiteners = cholesky(xp, B + 32 * float(xp.finfo(B.dtype).eps) * identity(xp, B))
    log_determinant = 2 * xp.sum(xp.log(diagonal(xp, root)), axis=-2)
    return Densities(whiteners, xp.exp((xp.log(weights + FAINTEST) - log_determinant) / B.shape[-1]))


def posteriors(xp: Namespace, x: Array, known: Densities, prior: Array = 1) -> tuple[Array, Array]:
    """g_k, and ``x^H B_k^-1 x``. The `prior` multiplies the weights."""
    distances = xp.sum(power(xp, known.whiteners @ x[..., None, :, :]), axis=-2) + FAINTEST
    roots = known.scales / distances
    shares = prior * (roots / xp.max(roots, axis=-2, keepdims=True)) ** x.shape[-2]
    return shares / xp.sum(shares, axis=-2, keepdims=True), distances


def masks(xp: Namespace, x: Array, whiteners: Array, scales: Array) -> tuple[Array]:
    return posteriors(xp, x, Densities(whiteners, scales))[:1]


def em_step(xp: Namespace, X: Array, mixture: Mixture, *prior: Array) -> Mixture:
    def statistic(x: Array, known: Densities, *prior: Array) -> tuple[Array, Array]:
        shares, distances = posteriors(xp, x, known, *prior)
        return sample_mean(xp, shares), weighted_covariances(xp, x, shares / distances)

    weights, B = average(X, statistic, densities(xp, None, mixture), *prior)
    return Mixture(weights, unit_trace(xp, B))


def unit_trace(xp: Namespace, B: Array) -> Array:
    B = B + FAINTEST * identity(xp, B)
    return B / xp.sum(diagonal(xp, B), axis=-2, keepdims=True)
