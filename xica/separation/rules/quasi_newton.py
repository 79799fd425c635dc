"""The default method: L-BFGS steps ``W = (I + E + E^2 / 2) W``, with a cap on E in the place of a line search.

Each iteration is one pass of K^2 T operations. A step that would raise J is not taken. After three of those in
a row, the problem stops and waits for an auxiliary-function sweep, which cannot raise J.
"""

import functools
import math
from typing import NamedTuple

from ..._core import sizes
from ..._core.backends import namespace
from ..._core.control import choose, entrywise, may_hold
from ..._core.interfaces import Array, Evaluator, Namespace
from ..._core.linalg import adjoint, identity, log_volume, power, row_power, total_power, with_bits
from ..._core.loop import Watch, iterate
from ..._core.records import mapped
from ..estimate import Estimate, is_flat
from ..models.base import Derivatives, SourceModel
from .lbfgs import Memory, dot, empty_memory, extended, newton_step

_MOST_REJECTIONS = 3
_CAP_GROWTH = 1.5
_STALE_TRAVEL = 0.2  # The curvature costs a third of a pass, and changes little until rows move this far.


class Control(NamedTuple):
    """Of the length of the steps. Each is (problems, 1, 1)."""

    cap: Array
    """On the norm of E. It is 0 until the estimate has been evaluated, so that the first step is none."""
    travel: Array
    """How far a row has moved since the curvature was measured."""
    n_rejections: Array


class Search(NamedTuple):
    estimate: Estimate
    derivatives: Derivatives
    memory: Memory
    control: Control


def quasi_newton(
    kernels: Evaluator,
    Z: Array,
    estimate: Estimate,
    model: SourceModel,
    tol: float,
    max_iter: int,
    watch: Watch | None,
) -> Estimate:
    """Take the problems that are running to a minimum."""
    xp, W = namespace(Z), estimate.W
    zeros = xp.zeros_like(W)
    column, zero = xp.real(zeros[..., :1]), xp.real(zeros[..., :1, :1])
    unknown = Derivatives(column, column, zeros, xp.real(zeros))
    search = Search(estimate, unknown, empty_memory(xp, W), Control(zero, zero, zero))
    watch_search = None if watch is None else lambda search: watch(search.estimate)
    run = functools.partial(iterate, kernels, _advance, steps=max_iter + 1, watch=watch_search, model=model)

    if xp.finfo(Z.dtype).bits == 64 and math.prod(Z.shape[1:]) >= sizes.FEWEST_ROUGH_ENTRIES:
        # The same steps, at twice the speed, until the rounding of single precision begins to show.
        rough = run(*mapped(lambda a: with_bits(xp, a, 32), (Z, search)), 0.9 * tol, max_iter, is_rough=True)
        rough = _restarted(xp, mapped(lambda a: with_bits(xp, a, 64), rough), estimate.running)
        search = choose(xp, estimate.running, rough, search)
    while True:
        search = run(Z, search, tol, max_iter, is_rough=False)
        now = search.estimate
        is_stuck = (search.control.n_rejections >= _MOST_REJECTIONS) & (now.n_iter < max_iter)
        if not xp.any(is_stuck):
            return now
        swept = _bounded_sweep(
            xp, now.W, search.derivatives.gradient, model.weights(xp, zero, now.parameters)
        )
        swept = now._replace(W=xp.where(total_power(xp, swept) < xp.inf, swept, now.W), n_iter=now.n_iter + 1)
        search = _restarted(xp, search._replace(estimate=choose(xp, is_stuck, swept, now)), is_stuck)


def _restarted(xp: Namespace, search: Search, which: Array) -> Search:
    """These problems run again, and begin by evaluating their estimates."""
    estimate = search.estimate._replace(running=which, converged=search.estimate.converged & ~which)
    return search._replace(
        estimate=estimate, control=mapped(lambda a: xp.where(which, 0.0, a), search.control)
    )


def _advance(
    xp: Namespace, Z: Array, old: Search, tol: float, max_iter: int, *, model: SourceModel, is_rough: bool
) -> Search:
    now, known = old.estimate, old.derivatives
    direction = newton_step(xp, old.memory, known.gradient, known.curvature)
    moves = row_power(xp, direction)
    sizes = (reduce(moves, axis=-2, keepdims=True) for reduce in (xp.sum, xp.max))
    factor, length, travel, is_stale = _capped(xp, *sizes, old.control.cap, old.control.travel)
    step = factor * direction
    # To second order exp(E), which keeps a rotation a rotation.
    change = _second_order(xp, identity(xp, step), step, step @ step)
    W = change @ now.W

    found = model.derivatives(xp, Z, W, now.parameters, may_hold(is_stale & now.running))
    found = found._replace(curvature=xp.where(is_stale, found.curvature, known.curvature))
    rise = xp.sum(found.cost - known.cost, axis=-2, keepdims=True) - log_volume(xp, change)
    slope = dot(xp, found.gradient + known.gradient, step)
    rounding = 8 * float(xp.finfo(Z.dtype).eps) * W.shape[-1]
    is_taken, *control = _judged(xp, now.running, rise, slope, rounding, length, travel, *old.control)
    memory = extended(xp, old.memory, step, found.gradient - known.gradient, now.running)  # Taken or not.

    parameters, found = model.refit(xp, Z, W, now.parameters, found)
    if is_rough:
        noise = 30 * float(xp.finfo(Z.dtype).eps) * xp.max(found.curvature, axis=(-2, -1), keepdims=True)
        tol = xp.maximum(noise, tol)
    W, parameters, found = choose(xp, is_taken, (W, parameters, found), (now.W, now.parameters, known))
    is_done, control = is_flat(xp, found.gradient, tol), Control(*control)
    counts = now.n_iter, max_iter, old.control.cap, control.n_rejections
    running, converged, n_iter = _progress(xp, now.running, now.converged, is_taken, is_done, *counts)
    return Search(Estimate(running, converged, n_iter, W, parameters), found, memory, control)


@entrywise
def _capped(xp: Namespace, total: Array, largest: Array, cap: Array, travel: Array) -> tuple[Array, ...]:
    """From the squared norms of a direction and of its longest row: the factor that makes it a step."""
    share = xp.minimum(cap / xp.sqrt(total + 1e-36), 1.0)
    travel = travel + share * xp.sqrt(largest)
    is_stale = (travel > _STALE_TRAVEL) | (cap == 0)
    return -share, share * xp.sqrt(total), xp.where(is_stale, 0.0, travel), is_stale


@entrywise
def _second_order(xp: Namespace, eye: Array, step: Array, square: Array) -> Array:
    return eye + step + square / 2


@entrywise
def _judged(
    xp: Namespace,
    running: Array,
    rise: Array,
    slope: Array,
    rounding: float,
    length: Array,
    new_travel: Array,
    cap: Array,
    travel: Array,
    n_rejections: Array,
) -> tuple[Array, ...]:
    """Whether a step is taken, and the `Control` after it."""
    # Where rounding hides the rise of J, the gradients at both ends still show it.
    is_lower = xp.where(xp.abs(rise) < rounding, slope, rise) < 0
    is_taken = running & (xp.abs(rise) < math.inf) & (is_lower | (cap == 0))
    wider = xp.where(cap == 0, 1.0, xp.maximum(cap, _CAP_GROWTH * length))
    return (
        is_taken,
        xp.where(is_taken, wider, xp.where(length > 0, length / 2, cap)),
        xp.where(is_taken, new_travel, travel),
        xp.where(is_taken, 0.0, xp.where(running & (cap > 0), n_rejections + 1, n_rejections)),
    )


@entrywise
def _progress(
    xp: Namespace,
    running: Array,
    converged: Array,
    is_taken: Array,
    is_done: Array,
    n_iter: Array,
    max_iter: int,
    cap: Array,
    n_rejections: Array,
) -> tuple[Array, Array, Array]:
    """An evaluation is no iteration. One that is not finite ends the problem."""
    converged = converged | (is_taken & is_done)
    n_iter = xp.where(running & (cap > 0), n_iter + 1, n_iter)
    may_go_on = (n_iter < max_iter) & (n_rejections < _MOST_REJECTIONS) & (is_taken | (cap > 0))
    return running & ~converged & may_go_on, converged, n_iter


def _bounded_sweep(xp: Namespace, W: Array, gradient: Array, steepest: Array) -> Array:
    """An auxiliary-function sweep that needs no pass.

    No source model bends more than `steepest`, its weight at zero. On white data that gives the bound
    ``steepest / 2 |w_k - b_k|^2 - log|det W|``, whose minimum over one row has a closed form.
    """
    mixing, rows = xp.linalg.inv(W), []
    targets = W - (gradient + identity(xp, W)) @ adjoint(xp, mixing) / steepest
    for k in range(W.shape[-1]):
        target, column = targets[:, k : k + 1, :], mixing[..., k : k + 1]
        overlap, length = target @ column, total_power(xp, column)
        size = xp.sqrt(power(xp, overlap))
        reach = 2 / (steepest * (size + xp.sqrt(size**2 + 4 * length / steepest)))
        rows.append(target + reach * xp.where(size > 0, overlap / size, 1) * adjoint(xp, column))
        mixing = mixing - column @ (rows[-1] @ mixing) / (rows[-1] @ column)
    return xp.concat(rows, axis=-2)
