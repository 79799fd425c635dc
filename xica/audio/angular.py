"""A mixture of complex angular central Gaussians in each bin (Ito, Araki and Nakatani 2016), and its EM.

The direction ``z = x / |x|`` of a frame of M channels has the density ``sum_k a_k / (det B_k q_k^M)`` up to a
constant, with ``q_k = z^H B_k^-1 z``. With the posteriors g_k, a step of EM is::

    a_k = E[g_k]
    B_k = E[g_k z z^H / q_k], scaled to unit trace
"""

__lazy_modules__ = ["xica.mixtures"]  # `separate` needs none of it.

import functools
from typing import NamedTuple

from .._core.backends import namespace
from .._core.control import choose
from .._core.interfaces import Array, Evaluator, Namespace
from .._core.linalg import cholesky, diagonal, identity, power, total_power
from .._core.loop import iterate
from .._core.samples import average, sample_mean, weighted_covariances
from .._kernels import ReferenceKernels
from ..mixtures import squarem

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


class Progress(NamedTuple):
    running: Array
    mixture: Mixture
    cap: Array
    """The most EM steps that the next leap may stand for."""


def _distances(xp: Namespace, x: Array, known: Densities) -> Array:
    return xp.sum(power(xp, known.whiteners @ x[..., None, :, :]), axis=-2) + FAINTEST


def posteriors(xp: Namespace, x: Array, known: Densities, prior: Array = 1) -> tuple[Array, Array]:
    """g_k, and ``x^H B_k^-1 x``. The `prior` multiplies the weights."""
    distances = _distances(xp, x, known)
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


def log_likelihood(xp: Namespace, X: Array, mixture: Mixture) -> tuple[Array]:
    """Of a frame, up to a constant."""

    def statistic(x: Array, known: Densities) -> Array:
        roots = known.scales / _distances(xp, x, known)
        peak, size = xp.max(roots, axis=-2, keepdims=True), x.shape[-2]
        total = xp.sum((roots / peak) ** size, axis=-2, keepdims=True)
        return sample_mean(xp, size * xp.log(peak) + xp.log(total))

    return (average(X, statistic, densities(xp, None, mixture)),)


def maximised(kernels: Evaluator, X: Array, mixture: Mixture, n_iter: int, tol: float) -> Mixture:
    n_cycles, n_plain = divmod(n_iter, squarem.STEPS_IN_CYCLE) if tol else (0, n_iter)
    mixture = kernels.repeat(em_step, X, mixture, times=n_plain) if n_plain else mixture
    ones = namespace(X).ones_like(mixture.weights[:, 0, 0])
    cycle, state = functools.partial(_cycle, kernels=kernels), Progress(ones > 0, mixture, ones)
    return iterate(ReferenceKernels(), cycle, X, state, tol, steps=n_cycles).mixture


def _cycle(xp: Namespace, X: Array, now: Progress, tol: float, *, kernels: Evaluator) -> Progress:
    """Two EM steps, a leap along them, and a step after it, which stands if it is the likeliest."""

    def step(mixture: Mixture) -> Mixture:
        return kernels.repeat(em_step, X, mixture, times=1)

    def length(weights: Array, B: Array) -> Array:
        return xp.sqrt(xp.sum(weights[..., None] ** 2 + total_power(xp, B), axis=(1, 2, 3)))

    second = step(first := step(now.mixture))
    leap = squarem.leap(xp, (now.mixture, first, second), length, now.cap)
    third = step(Mixture(*leap.landing))
    before, after = (kernels.run(log_likelihood, X, own)[0][:, 0, 0] for own in (second, third))
    following = choose(xp, now.running, choose(xp, after >= before, third, second), now.mixture)
    return Progress(
        now.running & (leap.distance > tol), following, leap.next_cap(xp, now.cap, after >= before)
    )


def unit_trace(xp: Namespace, B: Array) -> Array:
    B = B + FAINTEST * identity(xp, B)
    return B / xp.sum(diagonal(xp, B), axis=-2, keepdims=True)
