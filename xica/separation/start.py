"""Where the iteration begins."""

from typing import NamedTuple

import numpy as np

from .._core.backends import move_like, namespace, stage, to_numpy, working_on
from .._core.checks import check_count
from .._core.inputs import MAX_CHANNELS, as_floating
from .._core.interfaces import Array, Evaluator, Namespace, PerSample, Record
from .._core.linalg import (
    adjoint,
    cholesky,
    identity,
    is_complex,
    orthogonalise,
    row_power,
    to_double,
    total_power,
)
from .._core.records import mapped, unwrapped
from .engine import White
from .estimate import Estimate, Plan, first_state

_WORST_CONDITION = 1e12
_WIDEST_SCALE = 1e6


class Start(NamedTuple):
    demixing: Array | None
    """In the input's coordinates. None is the principal components."""
    parameters: Record

    def for_each(self, X: Array, batch: tuple[int, ...]) -> "Start":
        """With the leading axes of X. What the bins share gets those of the `batch` of recordings."""

        def spread(array: Array, leading: tuple[int, ...], n_own: int) -> Array:
            with working_on(array := stage(array, None)):
                return namespace(array).broadcast_to(array, (*leading, *array.shape[-n_own:]))

        return unwrapped(
            self, lambda own: spread(own, X.shape[:-2], 2), lambda shared: PerSample(spread(shared, batch, 3))
        )


def count_sources(n_components: int | None, n_channels: int, start: Array | None) -> int:
    if n_components is None:
        return n_channels if start is None else start.shape[-2]
    if check_count("n_components", n_components, 1) > n_channels:
        raise ValueError(
            f"n_components={n_components} is more than the {n_channels} channels of X, "
            "and there can be at most one source for each channel."
        )
    if n_components > MAX_CHANNELS:
        raise ValueError(f"n_components={n_components} is above the limit of {MAX_CHANNELS}.")
    if start is not None and start.shape[-2] != n_components:
        raise ValueError(f"init has {start.shape[-2]} sources and n_components is {n_components}. Omit one.")
    return int(n_components)


def checked_rows(init: Array, X: Array, is_earlier_result: bool = False) -> Array:
    """A demixing matrix that fits X. An earlier result's is singular where its data was."""
    matrix = stage(as_floating(init, "init"), None)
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
    if not is_earlier_result:
        _check_invertible(to_numpy(matrix))
    return matrix


def _check_invertible(matrix: Array) -> None:
    if not np.isfinite(matrix).all():
        raise ValueError("init holds NaN or an infinity.")
    balanced = matrix.astype(np.promote_types(matrix.dtype, np.float64))
    for axis in (-2, -1):
        balanced = balanced / np.maximum(np.abs(balanced).max(axis, keepdims=True), np.finfo(float).tiny)
    if np.any(np.linalg.matrix_rank(balanced) < matrix.shape[-2]):
        raise ValueError("init is singular: its rows must be linearly independent.")


def first_estimate(kernels: Evaluator, white: White, start: Start, plan: Plan | None = None) -> Estimate:
    """The start on white data, for as many sources as that holds."""
    Z, xp, (n_problems, size, _) = white.signals, namespace(white.signals), white.signals.shape

    def own(array: Array) -> Array:
        rows = move_like(array, Z)[..., :size, :]
        return xp.broadcast_to(xp.reshape(rows, (-1, *rows.shape[-2:])), (n_problems, *rows.shape[-2:]))

    demixing, parameters = unwrapped(start, own, lambda shared: PerSample(shared[:, :size, ...]))
    dewhitening, eye = white.whitening.inverse, xp.broadcast_to(identity(xp, Z), (n_problems, size, size))
    if demixing is not None:
        values, orthogonal = (
            (to_double(xp, demixing), dewhitening),
            plan is not None and plan.method == "fastica",
        )
        (W,) = kernels.run(_whitened_rows, None, *values, orthogonal=orthogonal)
    elif plan and plan.method == "auto" and plan.model.is_adaptive:
        # The white signals that are most like the channels. On EEG they lead to a lower minimum.
        (W,) = kernels.run(
            _whitened_rows, None, dewhitening[:, :size, :], to_double(xp, eye), orthogonal=True
        )
    else:
        W = eye
    W = xp.astype(W, Z.dtype, copy=False)
    return first_state(W, mapped(lambda array: xp.astype(array, xp.real(W).dtype), parameters), white.weight)


def _whitened_rows(xp: Namespace, _: None, demixing: Array, dewhitening: Array, *, orthogonal: bool) -> Array:
    """A demixing matrix in whitened coordinates, or the identity where it misses part of the data."""
    W = xp.matmul(demixing, dewhitening)
    length = xp.sqrt(row_power(xp, W))
    unit = W / length
    is_regular = total_power(xp, cholesky(xp, unit @ adjoint(xp, unit))[1]) < _WORST_CONDITION
    # A start for data in other units would overflow in the first pass.
    W = (
        orthogonalise(xp, unit)
        if orthogonal
        else unit * xp.minimum(xp.maximum(length, 1 / _WIDEST_SCALE), _WIDEST_SCALE)
    )
    return xp.where(is_regular, W, identity(xp, W))
