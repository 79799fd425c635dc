"""The pairs of variates: the singular vectors of the covariances between two tables' axes."""

from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Fields, Namespace
from .._core.linalg import row_power, to_double
from .._core.samples import own_threads
from .._core.whitening import Whitening
from .pair import whiten_pair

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
    xp = namespace(X)
    with own_threads(X, X.shape[0] * X.shape[1] * (X.shape[2] + Y.shape[2])):
        x, y, cross = _ridge_problem(xp, X, Y, ridge) if ridge else _plain_problem(xp, X, Y)
        left, values, right = xp.linalg.svd(cross, full_matrices=False)
    exists = xp.arange(n_pairs, device=X.device) < xp.minimum(x.rank, y.rank)[:, None]
    left, right = left[..., :n_pairs], right.mT[..., :n_pairs]
    loadings = x.loadings @ left
    is_positive = xp.max(loadings, axis=1) >= -(1 - 1e-9) * xp.min(loadings, axis=1)
    sign = (2 * xp.astype(is_positive, xp.float64) - 1)[:, None, :]
    fields = {"correlations": xp.where(exists, xp.minimum(values[:, :n_pairs], 1.0), 0.0)}
    for name, axes, directions in (("x", x, left), ("y", y, right)):
        deviation = xp.sqrt(row_power(xp, (axes.spread * directions).mT)).mT
        weights = xp.where(exists[:, None, :], axes.matrix.mT @ (directions * sign / deviation), 0.0)
        fields |= {f"{name}_weights": weights, f"{name}_mean": axes.mean.mT, f"{name}_rank": axes.rank}
    return fields


def _plain_problem(xp: Namespace, X: Array, Y: Array) -> tuple[_Axes, _Axes, Array]:
    x, y, cross = whiten_pair(xp, X, Y)
    return _white_axes(xp, x), _white_axes(xp, y), cross


def _white_axes(xp: Namespace, whitening: Whitening) -> _Axes:
    mean, matrix, inverse, rank = whitening
    deviation = xp.sqrt(row_power(xp, inverse))
    return _Axes(mean, matrix, xp.ones_like(mean), xp.where(deviation > 0, inverse / deviation, 0.0), rank)


def _ridge_problem(xp: Namespace, X: Array, Y: Array, ridge: float) -> tuple[_Axes, _Axes, Array]:
    if X.shape[1] > _FEW_SAMPLES * max(X.shape[2], Y.shape[2]):
        *whitenings, cross = whiten_pair(xp, X, Y)
        factors = [(own.mean, own.inverse) for own in whitenings]
    else:
        factors, cross = [_sample_factor(xp, table.mT) for table in (X, Y)], None
    (x, x_turn), (y, y_turn) = (
        _ridge_axes(xp, mean, factor, float(xp.finfo(table.dtype).eps), ridge)
        for (mean, factor), table in zip(factors, (X, Y), strict=True)
    )
    return x, y, (x_turn if cross is None else x_turn @ cross) @ y_turn.mT


def _sample_factor(xp: Namespace, signals: Array) -> tuple[Array, Array]:
    origin = to_double(xp, signals[..., :1])
    mean = origin + xp.mean(signals - origin, axis=-1, keepdims=True)
    return mean, (signals - mean) / signals.shape[-1] ** 0.5


def _ridge_axes(xp: Namespace, mean: Array, factor: Array, eps: float, ridge: float) -> tuple[_Axes, Array]:
    """For a covariance of ``factor @ factor^T``: the axes, and what they are in the factor's columns."""
    deviation = xp.sqrt(row_power(xp, factor))
    gain = xp.where(deviation > eps * xp.abs(mean), 1 / deviation, 0.0)
    vectors, lengths, turn = xp.linalg.svd(factor * gain, full_matrices=False)
    is_kept = lengths > max(10 * eps * factor.shape[1] ** 0.5, 1e-10)
    shrink = xp.where(is_kept, 1 / xp.sqrt(lengths**2 + ridge), 0.0)[:, None, :]
    lengths, rank = lengths[:, None, :], xp.count_nonzero(is_kept, axis=1)
    spread = (lengths * shrink).mT
    axes = _Axes(mean, (gain * vectors * shrink).mT, spread, vectors * lengths**2 * shrink, rank)
    return axes, spread * turn
