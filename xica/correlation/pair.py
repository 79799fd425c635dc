"""Whitening two tables, and the covariances between them. Where both are well-conditioned, one pass does."""

from .._core.interfaces import Array, Namespace
from .._core.linalg import cholesky, identity, to_double
from .._core.samples import average, correlation, covariance
from .._core.whitening import Whitening, is_accurate, whiten_deficient


def whiten_pair(xp: Namespace, X: Array, Y: Array) -> tuple[Whitening, Whitening, Array]:
    """The white rows need not be principal components."""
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
