"""Where the iteration begins."""

from typing import NamedTuple

import numpy as np

from .._core.backends import namespace, stage, to_numpy
from .._core.inputs import as_floating
from .._core.interfaces import Array, Namespace
from .._core.linalg import adjoint, cholesky, identity, is_complex, orthogonalise, row_power, total_power
from .result import ICAResult

_WORST_CONDITION = 1e12
_WIDEST_SCALE = 1e6


class Start(NamedTuple):
    """A stack of one start for all problems, or of one for each."""

    demixing: Array
    """In the input's coordinates."""
    is_subgaussian: Array


def checked_start(init: ICAResult | Array, X: Array) -> Start:
    matrix = init._minimiser if isinstance(init, ICAResult) else as_floating(init, "init")
    matrix = stage(matrix, None)
    xp = namespace(matrix)
    *batch, n_channels, _ = X.shape
    fits_batch = matrix.ndim == 2 or list(matrix.shape[:-2]) == batch
    if not (fits_batch and matrix.shape[-1] == n_channels and 0 < matrix.shape[-2] <= n_channels):
        raise ValueError(
            f"init has shape {tuple(matrix.shape)}, but X needs (sources, {n_channels} channels), with "
            f"no more sources than channels{f', alone or after the axes {tuple(batch)}' if batch else ''}."
        )
    if is_complex(xp, matrix) and not is_complex(namespace(X), X):
        raise ValueError("init is complex and X is real. Pass a real init, or make X complex.")
    stack = xp.reshape(matrix, (-1, *matrix.shape[-2:]))
    if isinstance(init, ICAResult):
        return Start(stack, xp.reshape(stage(init.subgaussian, None), (*stack.shape[:2], 1)))
    _check_invertible(to_numpy(matrix))
    return Start(stack, xp.zeros_like(stack[..., :1], dtype=xp.bool))


def _check_invertible(matrix: Array) -> None:
    if not np.isfinite(matrix).all():
        raise ValueError("init holds NaN or an infinity.")
    balanced = matrix.astype(np.promote_types(matrix.dtype, np.float64))
    for axis in (-2, -1):
        balanced = balanced / np.maximum(np.abs(balanced).max(axis, keepdims=True), np.finfo(float).tiny)
    if np.any(np.linalg.matrix_rank(balanced) < matrix.shape[-2]):
        raise ValueError("init is singular: its rows must be linearly independent.")


def whitened_start(
    xp: Namespace, _: None, demixing: Array, colourer: Array, *, orthogonal: bool
) -> tuple[Array]:
    """A demixing matrix in whitened coordinates, or the identity where it misses part of the data."""
    W = xp.matmul(demixing, colourer)
    length = xp.sqrt(row_power(xp, W))
    unit = W / length
    is_regular = total_power(xp, cholesky(xp, unit @ adjoint(xp, unit))[1]) < _WORST_CONDITION
    # A start for data in other units would overflow in the first pass.
    W = orthogonalise(xp, unit) if orthogonal else unit * xp.clip(length, 1 / _WIDEST_SCALE, _WIDEST_SCALE)
    return (xp.where(is_regular, W, identity(xp, W)),)
