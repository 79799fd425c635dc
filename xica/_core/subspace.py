"""Whitening for so many channels that their covariance is out of reach: a few principal components alone.

They come from subspace iteration with a random start (Halko, Martinsson and Tropp 2011).
"""

import numpy as np

from .backends import move_like, namespace
from .interfaces import Array, PerSample
from .linalg import adjoint, cholesky, identity, row_power, tiny, to_double, total_power
from .samples import average, correlation, covariance, sample_mean, weighted
from .whitening import COVARIANCE_FLOOR, NotFiniteError, Whitening

_ITERATIONS, _SPARE_AXES, _SEED = 4, 16, 0


def whiten_leading(signals: Array, n_components: int, center: bool, weight: PerSample | None) -> Whitening:
    """The rank that it gives is at most a few more than `n_components`."""
    xp, (n_problems, n_channels, n_samples) = namespace(signals), signals.shape
    size = min(n_components + n_components // 4 + _SPARE_AXES, n_channels, n_samples)
    mean = xp.zeros_like(to_double(xp, signals[..., :1]))
    if center:
        mean = average(signals, lambda x, w: sample_mean(xp, weighted(to_double(xp, x), w)), weight)

    def times_covariance(x: Array, Q: Array, mean: Array, w: Array) -> Array:
        centred = x - xp.astype(mean, x.dtype)
        scores = to_double(xp, xp.astype(adjoint(xp, Q), x.dtype) @ centred)
        return correlation(xp, centred, xp.astype(weighted(scores, w) / level, x.dtype))

    # Dividing by it keeps the squares of single precision in range.
    level = float(xp.max(xp.abs(signals[..., :: 1 + n_samples // 64]))) or 1.0
    start = np.random.default_rng(_SEED).standard_normal((n_channels, size)) / n_channels**0.5
    Q = xp.broadcast_to(xp.astype(move_like(start, signals), mean.dtype), (n_problems, n_channels, size))
    for _ in range(_ITERATIONS):
        image = to_double(xp, average(signals, times_covariance, Q, mean, weight))
        if not xp.all(xp.isfinite(image)):
            raise NotFiniteError
        Q = _orthonormal(image)
    moments = average(
        signals, lambda x, Q, m, w: covariance(xp, adjoint(xp, Q) @ (x - m), w), Q, mean, weight
    )
    if not xp.all(xp.isfinite(moments)):
        raise NotFiniteError
    powers, axes = xp.linalg.eigh(-moments)
    powers, axes, eps = -powers[..., None, :], Q @ axes, float(xp.finfo(signals.dtype).eps)
    floor = max(COVARIANCE_FLOOR, (10 * eps) ** 2) * powers[..., :1] + eps**2 * row_power(xp, mean.mT)
    is_kept, lengths = powers > floor, xp.sqrt(xp.abs(powers))
    matrix, inverse = xp.where(is_kept, axes / lengths, 0), xp.where(is_kept, axes * lengths, 0)
    return Whitening(mean, adjoint(xp, matrix), inverse, xp.count_nonzero(is_kept[:, 0, :], axis=-1))


def _orthonormal(columns: Array) -> Array:
    """QR by Cholesky, which unlike CuPy's takes a stack at once. Each round gains six digits of condition."""
    xp = namespace(columns)
    for _ in range(3):
        gram = adjoint(xp, columns) @ columns
        ridge = COVARIANCE_FLOOR * total_power(xp, columns) + tiny(xp, columns)
        columns = columns @ adjoint(xp, cholesky(xp, gram + ridge * identity(xp, gram))[1])
    return columns
