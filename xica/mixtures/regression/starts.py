"""Where EM begins: at random lines, at the slides' projection, or at given responsibilities."""

import math
from typing import Any

import numpy as np

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import identity, row_power, tiny, to_double
from ..._core.runs import Arrays, owners_of, tile_entries
from ..._core.samples import average, correlation
from ..._core.stacks import contiguous, flat, join, spans
from .model import Mixture, Model

_SLOPE_PRIOR, _WEAK_PRIOR = 0.05, 1e-6  # In samples.
_TRIES, _SCORED_SAMPLES = 24, 192  # Candidates for each robust line, and samples that score them.
_MOST_TRIED_INPUTS, _MOST_ROBUST_LINES = 16, 32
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
    """One component. The inputs are white, so their covariances with the outputs are almost the slopes."""
    xp, n_inputs = namespace(model.data), model.data.shape[1] - n_outputs
    lines = average(model.data, lambda tile: correlation(xp, tile[:, n_inputs:, :], tile[:, :n_inputs, :]))
    return model.step(owners_of(lines, 1), _with_unit_noise(xp, lines[:, None, ...])).following


def from_subsets(model: Model, n_outputs: int, n_components: int, n_runs: int, seed: int) -> Mixture:
    """Lines through random samples.

    In one run of four they go through one sample each, and so are parallel. In another, the last line is a
    robust fit with a small variance, since EM seldom finds a narrow component from a wide start.
    """
    xp, (_, n_rows, n_samples) = namespace(model.data), model.data.shape
    pooled, rng = least_squares(model, n_outputs), np.random.default_rng(seed)
    if n_components == 1:
        return pooled
    picks = rng.integers(n_samples, size=(n_runs, n_components, n_rows - n_outputs + 1))
    picks[::4] = picks[::4, :, :1]
    lines = _lines_through(model, pooled, picks, _SLOPE_PRIOR)
    covariance = pooled.covariance[:, None, ...] / n_components + xp.zeros_like(lines[..., :1])
    if n_robust := (n_runs + 1) // 4:
        robust, variance = _robust_lines(model, pooled, n_components, n_robust, rng)
        lines[:, 2::4, -1, ...] = robust
        covariance[:, 2::4, -1, ...] = variance[..., None, None] * identity(xp, covariance)
    return Mixture(flat(xp.full_like(lines[..., 0, 0], 1 / n_components)), flat(lines), flat(covariance))


def _samples(model: Model, picks: Array) -> Array:
    """(problems, *picks.shape, rows)"""
    xp = namespace(model.data)
    taken = xp.take(model.data, move_like(picks.ravel(), model.data), axis=2).mT
    return xp.reshape(taken, (taken.shape[0], *picks.shape, -1))


def _lines_through(model: Model, pooled: Mixture, picks: Array, slope_prior: float) -> Array:
    """For (runs, lines, samples) indices, (problems, runs, lines, ...). The prior is the pooled slope."""
    xp, subsets, lines = namespace(model.data), _samples(model, picks), pooled.lines[:, None, ...]
    inputs, outputs = subsets[..., : lines.shape[-1]], subsets[..., lines.shape[-1] :]
    prior = move_like(np.diag([0.0] + [slope_prior] * (lines.shape[-1] - 1)), model.data)
    return lines + xp.linalg.solve(inputs.mT @ inputs + prior, inputs.mT @ (outputs - inputs @ lines.mT)).mT


def _robust_lines(model: Model, pooled: Mixture, n_components: int, count: int, rng: Any) -> Arrays:
    """Lines and their variances, by least quantile of squares.

    Each is the best of some random lines. The quantile is half of one component's share of the samples.
    """
    xp, (n_problems, _, n_samples) = namespace(model.data), model.data.shape
    n_outputs, n_inputs = pooled.lines.shape[-2:]
    # With many inputs, no random subset lies in one component.
    shape = (min(count, _MOST_ROBUST_LINES), _TRIES if n_inputs <= _MOST_TRIED_INPUTS else 1)
    lines = _lines_through(model, pooled, rng.integers(n_samples, size=(*shape, n_inputs)), _WEAK_PRIOR)
    scored = _samples(model, rng.choice(n_samples, min(n_samples, _SCORED_SAMPLES), replace=False)).mT
    n_scored = scored.shape[-1]
    place = min(max(n_scored // (2 * n_components), 2 * n_inputs), n_scored - 1)

    def quantile(part: slice) -> Array:
        inputs, outputs = scored[part, :n_inputs, :], scored[part, None, n_inputs:, :]
        predicted = xp.reshape(lines[part, ...], (inputs.shape[0], -1, n_inputs)) @ inputs
        errors = xp.reshape(predicted, (inputs.shape[0], *shape, n_outputs, n_scored)) - outputs[:, None, ...]
        return contiguous(xp.sort(xp.mean(errors * errors, axis=-2), axis=-1, stable=False)[..., place])

    most = tile_entries(scored) // (math.prod(shape) * n_outputs * n_scored)
    squares = join([quantile(part) for part in spans(n_problems, most)])
    best = xp.take_along_axis(lines, xp.argmin(squares, axis=2)[..., None, None, None], axis=2)[:, :, 0, ...]
    variance = 2 * xp.min(squares, axis=2) + model.floor  # A normal square has the median 0.45.
    repeats = move_like(np.arange(count) % shape[0], model.data)
    return xp.take(best, repeats, axis=1), xp.take(variance, repeats, axis=1)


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
