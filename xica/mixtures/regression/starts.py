"""Where EM begins: at random lines, at the slides' projection, or at given responsibilities."""

import math

import numpy as np

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import identity, row_power, tiny, to_double
from ..._core.runs import owners_of, tile_entries
from ..._core.samples import average, correlation
from ..._core.stacks import spans, take
from .model import Mixture, Model

_SLOPE_PRIOR = 0.05  # In samples.
_SAME_POINT = 1e-13  # Of the squared lengths: below it, a squared distance is rounding.


def _with_unit_noise(xp: Namespace, lines: Array) -> Mixture:
    """A mixture to take an M step from, in which only the lines matter."""
    return Mixture(xp.ones_like(lines[..., 0, 0]), lines, xp.zeros_like(lines[..., :1]) + identity(xp, lines))


def from_shares(model: Model, shares: Array, n_outputs: int) -> Mixture:
    """The M step from responsibilities of shape (problems, K, samples)."""
    xp, shape = namespace(shares), (*shares.shape[:2], n_outputs, model.data.shape[1] - n_outputs)
    mixture = _with_unit_noise(xp, xp.zeros(shape, dtype=shares.dtype, device=shares.device))
    for _ in range(2):  # The second step starts from small errors, and so resolves a small variance.
        mixture = model.step(owners_of(shares, 1), mixture, shares).following
    return mixture


def least_squares(model: Model, n_outputs: int) -> Mixture:
    """One component. The inputs are white, so their covariances with the outputs are all but the answer."""
    xp, n_inputs = namespace(model.data), model.data.shape[1] - n_outputs
    lines = average(model.data, lambda tile: correlation(xp, tile[:, n_inputs:, :], tile[:, :n_inputs, :]))
    return model.step(owners_of(lines, 1), _with_unit_noise(xp, lines[:, None, ...])).following


def from_subsets(model: Model, n_outputs: int, n_components: int, n_runs: int, seed: int) -> Mixture:
    """Lines through random samples. In every third run they are one sample each, and so are parallel."""
    xp, (n_problems, n_rows, n_samples) = namespace(model.data), model.data.shape
    n_inputs = n_rows - n_outputs
    pooled = least_squares(model, n_outputs)
    if n_components == 1:
        return pooled
    picks = np.random.default_rng(seed).integers(n_samples, size=(n_runs, n_components, n_inputs + 1))
    picks[::3] = picks[::3, :, :1]
    subsets = xp.take(model.data.mT, move_like(picks.ravel(), model.data), axis=1)
    subsets = xp.reshape(subsets, (n_problems * n_runs, n_components, n_inputs + 1, n_rows))
    inputs, outputs = subsets[..., :n_inputs], subsets[..., n_inputs:]
    weights, lines, covariance = take(pooled, owners_of(model.data, n_runs))
    prior = move_like(np.diag([0.0] + [_SLOPE_PRIOR] * (n_inputs - 1)), model.data)
    lines = lines + xp.linalg.solve(inputs.mT @ inputs + prior, inputs.mT @ (outputs - inputs @ lines.mT)).mT
    blank = xp.zeros_like(lines[..., :1])
    return Mixture((weights + blank[..., 0, 0]) / n_components, lines, (covariance + blank) / n_components)


def projection_shares(X: Array, Y: Array, n_components: int) -> Array:
    """The slides' start: groups of equal count along the c that maximises the sum of
    ``(c.y_i - c.y_j)^2 / |x_i - x_j|`` over pairs with distinct x."""
    xp, n_samples = namespace(X), X.shape[1]
    X, Y = _unit_sized(xp, X), _unit_sized(xp, Y)
    direction = xp.linalg.eigh(_pair_scatter(xp, X, Y))[1][..., -1:] if Y.shape[-1] > 1 else Y[:, :1, :] ** 0
    is_positive = xp.max(direction, axis=1, keepdims=True) >= -xp.min(direction, axis=1, keepdims=True)
    place = xp.argsort(xp.argsort((Y @ xp.where(is_positive, direction, -direction)).mT, stable=True))
    group = place * n_components // n_samples
    return xp.astype(group == xp.arange(n_components, device=X.device)[:, None], xp.float64)


def _unit_sized(xp: Namespace, table: Array) -> Array:
    centred = table - xp.mean(to_double(xp, table), axis=1, keepdims=True)
    return centred / (xp.max(xp.abs(centred), axis=(1, 2), keepdims=True) + tiny(xp, centred))


def _pair_scatter(xp: Namespace, X: Array, Y: Array) -> Array:
    """``Y^T L Y`` for the graph Laplacian L of the weights ``1 / |x_i - x_j|``, a square of L at a time."""
    lengths = row_power(xp, X)
    ones = xp.ones_like(lengths)
    left, right = xp.concat([X, lengths, ones], axis=-1), xp.concat([-2 * X, ones, lengths], axis=-1)
    padded = xp.concat([ones, Y], axis=-1)
    blocks = list(spans(X.shape[1], max(64, math.isqrt(tile_entries(X) // X.shape[0]))))
    scatter = 0
    for number, rows in enumerate(blocks):
        for columns in blocks[number:]:
            squares = left[:, rows, :] @ right[:, columns, :].mT
            weights = 1 / xp.sqrt(xp.where(squares > _SAME_POINT * lengths[:, rows, :], squares, math.inf))
            near, far = Y[:, rows, :], Y[:, columns, :]
            sums = weights @ padded[:, columns, :]
            part = near.mT @ (sums[..., :1] * near - 2 * sums[..., 1:])
            part += (far.mT * (ones[:, rows, :].mT @ weights)) @ far
            scatter += part / 2 if rows == columns else part
    return (scatter + xp.matrix_transpose(scatter)) / 2
