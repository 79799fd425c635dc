"""Tests of the hypothesis that pair k and all later pairs are uncorrelated.

Both use Wilks' lambda, the product of ``1 - correlation^2`` over those pairs.
"""

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array, Fields, Namespace
from .._core.linalg import diagonal, identity
from .._core.runs import tile_entries
from .._core.stacks import spans
from .solver import axes_and_variates

_SHRINK = 1 - 1e-5  # Keeps the determinant positive where a correlation is 1.
_SPARE_FOR_RAO = 2  # Samples beyond the two ranks, for each pair.
_TIE = 1e-9  # In log lambda. Discrete data has permutations that differ by rounding alone.


def log_lambda(correlations: Array) -> Array:
    """For each pair, from all correlations on the host."""
    with np.errstate(divide="ignore"):
        return _tail_sums(np.log1p(-(correlations**2)))


def _tail_sums(terms: Array) -> Array:
    return np.cumsum(terms[..., ::-1], axis=-1)[..., ::-1]


def rao_test(correlations: Array, x_rank: Array, y_rank: Array, n_samples: int) -> Fields:
    """Rao's approximation by an F distribution, which is exact where at most two pairs are left.

    With few samples to spare for many pairs, it rejects too often, and the p-value is a gamma distribution's.
    """
    from scipy.special import fdtrc

    p, q = (rank[..., None] - np.arange(correlations.shape[-1], dtype=float) for rank in (x_rank, y_rank))
    with np.errstate(all="ignore"):
        root = np.where(p * q > 2, np.sqrt((p**2 * q**2 - 4) / (p**2 + q**2 - 5)), 1.0)
        df1 = np.where(np.minimum(p, q) > 0, p * q, np.nan)
        df2 = (n_samples - (x_rank + y_rank + 3) / 2)[..., None] * root - df1 / 2 + 1
        f_value = np.expm1(-log_lambda(correlations) / root) * df2 / df1
    p_value, n_spare = fdtrc(df1, df2, f_value), n_samples - 1 - (x_rank + y_rank)[..., None]
    n_left = np.minimum(p, q)
    if (has_few_spare := (n_left > 2) & (n_spare < _SPARE_FOR_RAO * n_left)).any():
        p_value = np.where(has_few_spare, _gamma_tail(correlations, n_left > 0, n_spare, n_samples), p_value)
    return {"f_value": f_value, "df1": df1, "df2": df2, "p_value": p_value}


@np.errstate(all="ignore")  # Pairs beyond the rank have no cumulants.
def _gamma_tail(correlations: Array, exists: Array, n_spare: Array, n_samples: int) -> Array:
    """By the first three cumulants of ``-log(lambda)``. Lambda is a product of independent beta variables."""
    from scipy.special import gammaincc, polygamma

    pair = np.arange(correlations.shape[-1])
    low, high = (n_spare + 1 + pair) / 2, (n_samples - 1 - pair) / 2
    mean, variance, third = (
        _tail_sums(np.where(exists, (-1) ** order * (polygamma(order, high) - polygamma(order, low)), 0))
        for order in range(3)
    )
    scale = third / (2 * variance)
    shape = variance / scale**2
    return gammaincc(shape, np.maximum(shape - (log_lambda(correlations) + mean) / scale, 0))


def permutation_test(X: Array, Y: Array, ridge: float, n_permutations: int, seed: int) -> Fields:
    """For a stack of problems: the correlations, and how many shuffles of the rows do as well as the data.

    Pair k is tested between the narrower table's variates from k on and all of the other table. That errs on
    the safe side. Leaving out the other's earlier variates too would reject far too often in wide tables.
    """
    xp, (n_problems, n_samples, _) = namespace(X), X.shape
    U, V, correlations = axes_and_variates(*((X, Y) if X.shape[-1] >= Y.shape[-1] else (Y, X)), ridge)
    observed = _nested_log_lambda(xp, U.mT @ V / n_samples)[:, None, :]
    most = 4 * tile_entries(X) // (n_problems * V.shape[-1] * (n_samples + U.shape[-1]))
    rng, count = np.random.default_rng(seed), xp.zeros_like(correlations)
    for block in spans(n_permutations, most):
        orders = np.concat([rng.permutation(n_samples) for _ in range(block.start, block.stop)])
        shuffled = xp.take(V, move_like(orders, V), axis=1)
        cross = U.mT[:, None, ...] @ xp.reshape(shuffled, (n_problems, -1, *V.shape[1:])) / n_samples
        count += xp.sum(xp.astype(_nested_log_lambda(xp, cross) <= observed + _TIE, count.dtype), axis=1)
    return {"correlations": correlations, "count": count}


def _nested_log_lambda(xp: Namespace, cross: Array) -> Array:
    """``log det(I - C^T C)`` with ``C = cross[:, k:]``, for each k.

    With the last column first, each such matrix is a leading block of the next, so one Cholesky factor holds
    all their determinants.
    """
    backwards = _SHRINK * xp.flip(cross, axis=-1)
    explained = backwards.mT @ backwards
    factor = xp.linalg.cholesky(identity(xp, explained) - explained)
    return 2 * xp.flip(xp.cumulative_sum(xp.log(diagonal(xp, factor)[..., 0]), axis=-1), axis=-1)
