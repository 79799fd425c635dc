"""The pairs of variates: the singular vectors of the covariances between two tables' axes."""

from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Fields, Namespace
from .._core.linalg import cholesky, identity, row_power, to_double
from .._core.samples import average, correlation, covariance, own_threads
from .._core.whitening import Whitening, is_accurate, whiten_deficient

_FEW_SAMPLES = 2  # For each column. The samples' own SVD is then cheaper than whitening.


class _Axes(NamedTuple):
    """The rows of ``matrix @ (x - mean)`` are uncorrelated, and `spread` is their standard deviation."""

    mean: Array
    matrix: Array
    spread: Array
    loadings: Array
    """The covariance of each standardised column with each of those rows."""
    rank: Array


def canonical_pairs(X: Array, Y: Array, n_pairs: int, ridge: float) -> Fields:
    """The first pairs' weights and loadings, and all correlations, since a test of any pair needs them."""
    xp = namespace(X)
    with own_threads(X, X.shape[0] * X.shape[1] * (X.shape[2] + Y.shape[2])):
        x, y, cross = _axes(xp, X, Y, ridge)
        left, values, right = xp.linalg.svd(cross, full_matrices=False)
    exists = xp.arange(values.shape[1], device=X.device) < xp.minimum(x.rank, y.rank)[:, None]
    left, right = left[..., :n_pairs], right.mT[..., :n_pairs]
    loadings = x.loadings @ left
    is_positive = xp.max(loadings, axis=1) >= -(1 - 1e-9) * xp.min(loadings, axis=1)
    sign = (2 * xp.astype(is_positive, xp.float64) - 1)[:, None, :]
    fields = {"correlations": xp.where(exists, xp.minimum(values, 1.0), 0.0)}
    for name, axes, directions in (("x", x, left), ("y", y, right)):
        deviation = xp.sqrt(row_power(xp, (axes.spread * directions).mT)).mT
        unit = xp.where(exists[:, None, :n_pairs], directions * sign / deviation, 0.0)
        fields |= {f"{name}_weights": axes.matrix.mT @ unit, f"{name}_loadings": axes.loadings @ unit}
        fields |= {f"{name}_mean": axes.mean.mT, f"{name}_rank": axes.rank}
    return fields


def axes_and_variates(X: Array, Y: Array, ridge: float) -> tuple[Array, Array, Array]:
    """X along its axes, the variates of Y, and the correlations. With a ridge, all are the penalised ones."""
    x, y, cross = _axes(xp := namespace(X), X, Y, ridge)
    _, values, right = xp.linalg.svd(cross, full_matrices=False)
    return (X - x.mean.mT) @ x.matrix.mT, (Y - y.mean.mT) @ (right @ y.matrix).mT, values


def _axes(xp: Namespace, X: Array, Y: Array, ridge: float) -> tuple[_Axes, _Axes, Array]:
    """Those of both tables, and the covariances between them."""
    if not ridge:
        x_white, y_white, cross = _whiten_pair(xp, X, Y)
        return _white_axes(xp, x_white), _white_axes(xp, y_white), cross
    if X.shape[1] > _FEW_SAMPLES * max(X.shape[2], Y.shape[2]):
        *whitenings, cross = _whiten_pair(xp, X, Y)
        x_factor, y_factor = ((white.mean, white.inverse) for white in whitenings)
    else:
        x_factor, y_factor, cross = _sample_factor(xp, X.mT), _sample_factor(xp, Y.mT), None
    x, x_rotation = _ridge_axes(xp, *x_factor, float(xp.finfo(X.dtype).eps), ridge)
    y, y_rotation = _ridge_axes(xp, *y_factor, float(xp.finfo(Y.dtype).eps), ridge)
    return x, y, (x_rotation if cross is None else x_rotation @ cross) @ y_rotation.mT


def _white_axes(xp: Namespace, whitening: Whitening) -> _Axes:
    mean, matrix, inverse, rank = whitening
    deviation = xp.sqrt(row_power(xp, inverse))
    return _Axes(mean, matrix, xp.ones_like(mean), xp.where(deviation > 0, inverse / deviation, 0.0), rank)


def _sample_factor(xp: Namespace, signals: Array) -> tuple[Array, Array]:
    origin = to_double(xp, signals[..., :1])
    mean = origin + xp.mean(signals - origin, axis=-1, keepdims=True)
    return mean, (signals - mean) / signals.shape[-1] ** 0.5


def _ridge_axes(xp: Namespace, mean: Array, factor: Array, eps: float, ridge: float) -> tuple[_Axes, Array]:
    """For a covariance of ``factor @ factor^T``: the axes, and what they are in the factor's columns."""
    deviation = xp.sqrt(row_power(xp, factor))
    gain = xp.where(deviation > eps * xp.abs(mean), 1 / deviation, 0.0)
    vectors, lengths, rotation = xp.linalg.svd(factor * gain, full_matrices=False)
    is_kept = lengths > max(10 * eps * factor.shape[1] ** 0.5, 1e-10)
    shrink = xp.where(is_kept, 1 / xp.sqrt(lengths**2 + ridge), 0.0)[:, None, :]
    lengths, rank = lengths[:, None, :], xp.count_nonzero(is_kept, axis=1)
    spread = (lengths * shrink).mT
    axes = _Axes(mean, (gain * vectors * shrink).mT, spread, vectors * lengths**2 * shrink, rank)
    return axes, spread * rotation


def _whiten_pair(xp: Namespace, X: Array, Y: Array) -> tuple[Whitening, Whitening, Array]:
    """Whitenings, not always to principal components, and the covariances between the white rows.

    Where both tables are well-conditioned, one pass does.
    """
    p, both = X.shape[-1], xp.concat([X, Y], axis=-1).mT
    mean, moments = _moments(xp, both)
    x, x_is_plain = _whitening(xp, X.mT, mean[:, :p, :], moments[:, :p, :p])
    y, y_is_plain = _whitening(xp, Y.mT, mean[:, p:, :], moments[:, p:, p:])
    if x_is_plain and y_is_plain:
        return x, y, x.matrix @ moments[:, :p, p:] @ y.matrix.mT

    # Whitening the raw covariances would multiply the two condition numbers.
    def of_tile(tile: Array, mean: Array, matrix: Array) -> Array:
        centred = tile - mean
        return correlation(xp, centred[:, :p, :], matrix @ centred[:, p:, :])

    return x, y, x.matrix @ average(both, of_tile, mean, y.matrix)


def _moments(xp: Namespace, signals: Array) -> tuple[Array, Array]:
    """The mean and the covariance. Offsets from a rough mean keep the squares from cancelling."""

    def of_tile(tile: Array, origin: Array) -> Array:
        offsets = tile - origin
        return xp.concat([_mean(xp, offsets), covariance(xp, offsets)], axis=-1)

    origin = to_double(xp, _mean(xp, signals))
    means = average(signals, of_tile, origin)
    shift = means[..., :1]
    moments = means[..., 1:] - shift * shift.mT
    # Rounding can leave a constant column's variance below zero.
    return origin + shift, xp.where(identity(xp, moments) > 0, xp.abs(moments), moments)


def _mean(xp: Namespace, signals: Array) -> Array:
    """As a product, since a sum down the columns of a narrow table takes several times as long."""
    n_samples = signals.shape[-1]
    return signals @ xp.full((n_samples, 1), 1 / n_samples, dtype=signals.dtype, device=signals.device)


def _whitening(xp: Namespace, signals: Array, mean: Array, moments: Array) -> tuple[Whitening, bool]:
    """It also says whether the covariance alone was enough."""
    factor, matrix = cholesky(xp, moments)
    if not xp.all(is_accurate(xp, matrix, mean, moments, signals.dtype)):
        return whiten_deficient(xp, signals, mean, moments), False
    rank = xp.full_like(mean[:, 0, 0], signals.shape[1], dtype=xp.int64)
    return Whitening(mean, matrix, factor, rank), True
