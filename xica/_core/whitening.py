"""Centring, rank and principal axes, per problem and in double precision."""

import math
from typing import NamedTuple

import numpy as np

from .backends import move_like, namespace, to_numpy
from .interfaces import Array, DType, Evaluator, Namespace, PerSample
from .linalg import adjoint, cholesky, diagonal, identity, power, tiny, to_double, total_power
from .rounding import grid_step
from .samples import average, covariance, sample_mean, weighted
from .stacks import replaced, subset

# A covariance matrix in double precision shows directions down to this share of the power.
COVARIANCE_FLOOR = 1e-13
_WORST_PLAIN_CONDITION = 1e8
# Filters and re-referencing leave errors of this relative size even in double precision.
_FINEST_RESOLUTION = 1e-10
# Rounding to a grid is looked for where a direction has less than about this share of the channels' power.
_WEAK_DIRECTION = 1e-3
# In steps. Rounding leaves a deviation of 0.29 in every direction, and 0.5 with dither.
_GRID_NOISE = 0.55
# Zero-mean data is taken for an offset about once in exp(this many) problems.
_OFFSET_EVIDENCE = 20


class Whitening(NamedTuple):
    """``matrix @ (x - mean)`` is white in its first `rank` rows: the principal components, largest first."""

    mean: Array
    matrix: Array
    inverse: Array
    rank: Array


class NotFiniteError(ValueError):
    """Second moments are not finite. The caller knows the whole input, and can say where."""


def whiten(
    kernels: Evaluator,
    signals: Array,
    center: bool | None,
    weight: PerSample | None = None,
    may_be_rounded: bool = False,
) -> tuple[Whitening, Array]:
    """Whiten each problem, and give the ranks on the host too.

    With ``center=None``, only a mean that is clearly not zero is removed. For real signals that
    `may_be_rounded` to a grid, a direction that holds no more than that noise is empty.
    """
    xp, (n_problems, n_channels, n_samples) = namespace(signals), signals.shape
    evidence = n_channels + math.sqrt(2 * n_channels * _OFFSET_EVIDENCE) + _OFFSET_EVIDENCE
    threshold = evidence / n_samples if center is None else math.inf
    sums = kernels.run(mean_and_covariance, signals, signals[..., :1], weight)
    bits = xp.finfo(signals.dtype).bits
    *fields, moments, flags = kernels.run(_whiten_plain, None, *sums, threshold, bits=bits, center=center)
    whitening, (is_plain, is_strong) = Whitening(*fields), to_numpy(flags).T > 0
    if not is_plain.all() and not xp.all(xp.isfinite(moments)):
        raise NotFiniteError
    grid_noise = None
    if may_be_rounded and not (is_strong := is_strong & is_plain).all():
        is_weak = move_like(~is_strong, signals)
        own = _GRID_NOISE * grid_step(subset(signals, is_weak))
        grid_noise = replaced(xp.zeros_like(whitening.mean), is_weak, own)
        is_plain = is_plain & to_numpy(total_power(xp, whitening.matrix * grid_noise.mT) < 1)[:, 0, 0]
    if is_plain.all():
        return whitening, np.full(n_problems, n_channels)
    values = signals, whitening.mean, moments, weight, grid_noise
    is_rest = move_like(~is_plain, signals)
    whitening = replaced(whitening, is_rest, whiten_deficient(xp, *subset(values, is_rest)))
    return whitening, to_numpy(whitening.rank)


def mean_and_covariance(
    xp: Namespace, signals: Array, origin: Array, weight: PerSample | None
) -> tuple[Array, Array]:
    # Measured from one of its own samples, a constant channel has a variance of exactly zero.
    origin = to_double(xp, origin)
    mean = origin + average(signals, lambda x, o, w: sample_mean(xp, weighted(x - o, w)), origin, weight)
    return mean, average(signals, lambda x, m, w: covariance(xp, x - m, w), mean, weight)


def _whiten_plain(
    xp: Namespace, _: None, mean: Array, moments: Array, threshold: float, *, bits: int, center: bool | None
) -> tuple[Array, ...]:
    """Whitening from the covariance alone, the moments, and two flags: accurate, and no weak direction."""
    if not center:
        raw = moments + mean @ adjoint(xp, mean)
        ridge = (COVARIANCE_FLOOR * diagonal(xp, raw) + tiny(xp, raw)) * identity(xp, raw)
        is_offset = total_power(xp, cholesky(xp, moments + ridge)[1] @ mean) > threshold
        mean, moments = xp.where(is_offset, mean, 0), xp.where(is_offset, moments, raw)
    factor, matrix = cholesky(xp, moments)
    is_plain = is_accurate(xp, matrix, mean, moments, xp.float32 if bits == 32 else xp.float64)
    is_strong = _WEAK_DIRECTION * total_power(xp, matrix * xp.sqrt(diagonal(xp, moments)).mT) < 1
    flags = xp.concat([xp.astype(flag, xp.float32) for flag in (is_plain, is_strong)], axis=-1)
    # A NaN would make LAPACK fail the whole stack.
    matrix, factor = (xp.where(is_plain, part, identity(xp, part)) for part in (matrix, factor))
    is_kept = xp.ones_like(mean, dtype=xp.bool)
    return *_principal_axes(xp, mean, matrix, factor, is_kept), moments, flags[..., 0, :]


def is_accurate(xp: Namespace, matrix: Array, mean: Array, moments: Array, dtype: DType) -> Array:
    """Whether a whitening matrix from the covariance alone can be trusted, for input of this dtype."""
    variance = diagonal(xp, moments)
    floor = variance / _WORST_PLAIN_CONDITION + (10 * _noise(xp, variance, mean, dtype)) ** 2
    return xp.sum(power(xp, matrix) * floor.mT, axis=(-2, -1), keepdims=True) < 1


def _noise(xp: Namespace, variance: Array, mean: Array, dtype: DType) -> Array:
    """Per channel, the amplitude below which the input's precision cannot tell a source from rounding."""
    precision = xp.finfo(dtype)
    rounding = float(precision.eps) * math.sqrt(variance.shape[-2])
    faintest = 1e-30 if precision.bits == 32 else 1e-140  # Its inverse, or its square, would leave the dtype.
    resolution = max(10 * rounding, _FINEST_RESOLUTION)
    return resolution * xp.sqrt(variance) + rounding / 3 * xp.abs(mean) + faintest


def whiten_deficient(
    xp: Namespace,
    signals: Array,
    mean: Array,
    moments: Array,
    weight: PerSample | None = None,
    grid_noise: Array | None = None,
) -> Whitening:
    """Whiten twice, which resolves what the squares in one covariance lose, and drop the rounding noise."""
    variance = diagonal(xp, moments)
    noise = _noise(xp, variance, mean, signals.dtype)
    noise = noise if grid_noise is None else xp.maximum(noise, grid_noise)
    is_live = variance > noise**2
    spread = xp.where(is_live, xp.sqrt(variance), 0.0)
    gain = xp.where(is_live, 1 / spread, 0.0)

    axes, powers = _singular_pairs(xp, gain * moments * gain.mT)
    lengths = xp.sqrt(powers + COVARIANCE_FLOOR)
    rough = adjoint(xp, gain * axes / lengths)
    residual = average(signals, lambda x, Q, m, w: covariance(xp, Q @ (x - m), w), rough, mean, weight)
    fine_axes, fine_powers = _singular_pairs(xp, residual)
    factor = (spread * axes * lengths) @ (fine_axes * xp.sqrt(fine_powers))

    axes, over_noise = _singular_pairs(xp, factor / noise)
    is_kept = over_noise > 1
    matrix = adjoint(xp, xp.where(is_live & is_kept, axes / over_noise / noise, 0))
    inverse = xp.where(is_live & is_kept, axes * over_noise * noise, 0)
    return _principal_axes(xp, mean, matrix, inverse, is_kept.mT)


def _singular_pairs(xp: Namespace, matrix: Array) -> tuple[Array, Array]:
    """The left singular vectors, and the singular values as a row."""
    vectors, values, _ = xp.linalg.svd(matrix)
    return vectors, values[..., None, :]


def _principal_axes(xp: Namespace, mean: Array, matrix: Array, inverse: Array, is_kept: Array) -> Whitening:
    """Rotate a whitening to the principal components. It stays white however rough the rotation is."""
    unit = inverse / xp.sqrt(total_power(xp, inverse) + tiny(xp, inverse))
    is_dropped = xp.where(is_kept, 0, identity(xp, matrix))
    _, axes = xp.linalg.eigh(is_dropped - adjoint(xp, unit) @ unit)
    rank = xp.sum(xp.astype(is_kept, xp.int64), axis=(-2, -1))
    return Whitening(mean, adjoint(xp, axes) @ matrix, inverse @ axes, rank)
