"""The auxiliary-function update rules.

They work on the current sources ``y = W z``, with ``U_k = E[phi(r_k) y y^H] = W V_k W^H``, and find the
matrix that improves on them. U_k is nearly diagonal near a solution, which keeps single precision accurate,
and its row k is row k of the relative gradient plus the identity.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

from .._core.interfaces import Array, Formula, Namespace, PerSample
from .._core.linalg import (
    adjoint,
    cholesky,
    diagonal,
    diagonalising_rotation,
    entry_bytes,
    identity,
    total_power,
)
from .._core.parts import Part
from .._core.samples import average, correlation, weighted_covariances
from .._core.stacks import spans

type Weigh = Callable[..., Array]
"""A source model: ``weigh(xp, y, *values)`` weighs each sample of some sources.

The first axis of each of a problem's `values` is the sources. It is cut to those that y holds.
"""

_BYTES_PER_PASS = 2**22  # All K matrices at once are K^3 numbers, and a pass keeps many partial sums.
_MOST_STEERED_AT_ONCE = 24  # Beyond it, further passes cost less than all of every U_k.


def auxica1(xp: Namespace, Z: Array, W: Array, weigh: Weigh, *values: Array) -> tuple[Array, Array]:
    """Each row in turn goes to the minimum of the bound: ``w_k = V_k^-1 a_k``, normalised (eqs. 11-14)."""
    update, gradient = project(xp, _all_covariances(xp, Z, W, weigh, values), identity(xp, W))
    return update @ W, gradient


def project(xp: Namespace, covariances: Iterable[tuple[slice, Array]], eye: Array) -> tuple[Array, Array]:
    """The matrix by which AuxICA1 improves on sources with these U_k, and their gradient."""
    mixing = eye  # The columns that are still needed of the inverse of the update so far.
    rows, gradient = [], []
    for sources, U in covariances:
        gradient.append(_gradient_rows(xp, sources, U))
        _, whiteners = cholesky(xp, U)
        for k in range(U.shape[-3]):
            whitener, column, mixing = whiteners[..., k, :, :], mixing[..., :1], mixing[..., 1:]
            direction = whitener @ column
            length = xp.sqrt(total_power(xp, direction))
            rows.append(adjoint(xp, direction / length) @ whitener)
            mixing = mixing - (column / length) @ (rows[-1] @ mixing)
    return xp.concat(rows, axis=-2), xp.concat(gradient, axis=-2)


def auxica2(xp: Namespace, Z: Array, W: Array, weigh: Weigh, *values: Array) -> tuple[Array, Array]:
    """Each pair of rows in turn goes to the minimum of the bound within its own plane (eqs. 15-18)."""
    n_sources = W.shape[-2]
    if n_sources == 1:
        return auxica1(xp, Z, W, weigh, *values)
    rows = [W[..., k : k + 1, :] for k in range(n_sources)]
    for m, n in itertools.combinations(range(n_sources), 2):
        pair, own = xp.concat([rows[m], rows[n]], axis=-2), _of_sources(values, slice(m, n + 1, n - m), W)
        rows[m], rows[n], gradient = _improved_pair(xp, Z, pair, *own, weigh=weigh)
    if n_sources > 2:
        (gradient,) = _relative_gradient(xp, Z, W, *values, weigh=weigh)
    return xp.concat(rows, axis=-2), gradient


@Part
def _improved_pair(xp: Namespace, Z: Array, pair: Array, *values: Array, weigh: Weigh) -> tuple[Array, ...]:
    """Two new rows, and the gradient within the old pair."""
    (U,) = _covariances(xp, Z, pair, *values, rows=(0, 2), weigh=weigh)
    first, second = _solve_pair(xp, U[..., 0, :, :], U[..., 1, :, :])
    return first @ pair, second @ pair, _gradient_rows(xp, slice(0, 2), U)


def _solve_pair(xp: Namespace, V_m: Array, V_n: Array) -> tuple[Array, Array]:
    """The rows ``h^H`` with ``V_m h = gamma V_n h``, each scaled by its own V: the smaller gamma first."""
    _, whitener = cholesky(xp, V_n)
    rotation = diagonalising_rotation(xp, whitener @ V_m @ adjoint(xp, whitener))
    rows = adjoint(xp, rotation) @ whitener
    gamma = diagonal(xp, rows @ V_m @ adjoint(xp, rows))
    is_swapped = gamma[..., 1:, :] < gamma[..., :1, :]
    rows, gamma = (xp.where(is_swapped, xp.flip(x, axis=-2), x) for x in (rows, gamma))
    return rows[..., :1, :] / xp.sqrt(gamma[..., :1, :]), rows[..., 1:, :]


def iss(xp: Namespace, Z: Array, W: Array, weigh: Weigh, *values: Array) -> tuple[Array, Array]:
    """Iterative source steering (Scheibler and Ono 2020): each source in turn is taken out of all rows."""
    n_sources = W.shape[-2]
    if n_sources > _MOST_STEERED_AT_ONCE:
        return _iss_by_blocks(xp, Z, W, weigh, values)
    everything = slice(0, n_sources)
    (U,) = _covariances(xp, Z, W, *values, rows=(0, n_sources), weigh=weigh)
    return _steer(xp, U, everything) @ W, _gradient_rows(xp, everything, U)


def _iss_by_blocks(
    xp: Namespace, Z: Array, W: Array, weigh: Weigh, values: tuple[Array, ...]
) -> tuple[Array, Array]:
    """The same steps, with a pass for each block of sources, which needs only that corner of each U_k."""

    def statistic(block: slice, z: Array, W: Array, steered: Array, *values: Array) -> Array:
        weights, y = weigh(xp, W @ z, *values), steered @ z
        across = correlation(xp, weights * y, y[..., block, :])
        return xp.concat([weighted_covariances(xp, y[..., block, :], weights), across[..., None, :]], axis=-2)

    steered, n_sources = W, W.shape[-2]
    for block in spans(n_sources, _MOST_STEERED_AT_ONCE):
        found = average(Z, functools.partial(statistic, block), W, steered, *values)
        is_outside = 1 - xp.sum(identity(xp, W)[:, block], axis=-1, keepdims=True)
        update = _steer(xp, definite(xp, found[..., :-1, :]), block, is_outside * found[..., -1, :])
        steered = is_outside * steered + update @ steered[..., block, :]
    return steered, _relative_gradient(xp, Z, W, *values, weigh=weigh)[0]


def _steer(xp: Namespace, U: Array, block: slice, across: Array | None = None) -> Array:
    """How much of the block's sources each row holds, once they have been taken out in turn.

    `U` is the block's corner of every U_k. `across` is row k of U_k in its columns, for each k outside it.
    """
    *batch, n_sources, size, _ = U.shape
    stacked = xp.reshape(U, (*batch, -1, size))
    eye = xp.eye(n_sources, dtype=U.dtype, device=U.device)
    update = xp.zeros_like(U[..., 0]) + eye[:, block]
    for k in range(block.start, block.stop):
        row = update[..., k : k + 1, :]
        pulled = xp.reshape(stacked @ adjoint(xp, row), update.shape)
        overlap = xp.sum(update * pulled, axis=-1, keepdims=True)
        if across is not None:
            overlap = overlap + across @ adjoint(xp, row)
        energy = xp.real(pulled @ row.mT)
        steering = xp.where(xp.real(eye[:, k : k + 1]) > 0, 1 - 1 / xp.sqrt(energy), overlap / energy)
        update = update - steering @ row
    return update


RULES = {"auxica1": auxica1, "auxica2": auxica2, "iss": iss}


def rule_for(method: str, n_sources: int) -> Formula:
    """For "auto", the fastest."""
    return RULES[method] if method != "auto" else auxica2 if n_sources == 2 else auxica1


@Part
def _relative_gradient(xp: Namespace, Z: Array, W: Array, *values: Array, weigh: Weigh) -> tuple[Array]:
    """``E[phi(r) y y^H] - I``."""

    def statistic(z: Array, W: Array, *values: Array) -> Array:
        y = W @ z
        return correlation(xp, weigh(xp, y, *values) * y, y)

    return (average(Z, statistic, W, *values) - identity(xp, W),)


def _all_covariances(
    xp: Namespace, Z: Array, W: Array, weigh: Weigh, values: tuple[Array, ...]
) -> Iterator[tuple[slice, Array]]:
    """U_k, for many sources at a time."""
    for sources in spans(W.shape[-2], _BYTES_PER_PASS // (entry_bytes(xp, W) * W.shape[-2] ** 2)):
        own, rows = _of_sources(values, sources, W), (sources.start, sources.stop)
        yield sources, _covariances(xp, Z, W, *own, rows=rows, weigh=weigh)[0]


@Part
def _covariances(
    xp: Namespace, Z: Array, W: Array, *values: Array, rows: tuple[int, int], weigh: Weigh
) -> tuple[Array]:
    """U_k for a span of the rows of W."""

    def statistic(z: Array, W: Array, *values: Array) -> Array:
        y = W @ z
        return weighted_covariances(xp, y, weigh(xp, y[..., slice(*rows), :], *values))

    return (definite(xp, average(Z, statistic, W, *values)),)


def _of_sources(values: tuple[Array, ...], sources: slice, W: Array) -> list[Array]:
    key = (*[slice(None)] * (W.ndim - 2), sources, ...)
    return [PerSample(value.array[key]) if isinstance(value, PerSample) else value[key] for value in values]


def definite(xp: Namespace, U: Array) -> Array:
    """Rounding could leave U_k indefinite while sources are nearly alike. This moves no fixed point."""
    return (1 - 32 * float(xp.finfo(U.dtype).eps) * (1 - xp.real(identity(xp, U)))) * U


def _gradient_rows(xp: Namespace, sources: slice, U: Array) -> Array:
    rows = [U[..., i, k : k + 1, :] for i, k in enumerate(range(sources.start, sources.stop))]
    return xp.concat(rows, axis=-2) - identity(xp, U)[sources, :]
