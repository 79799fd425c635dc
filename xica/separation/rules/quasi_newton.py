"""The default method: L-BFGS steps ``W = (I + E + E^2 / 2) W``, with a cap on E and no line search.

Each iteration is one pass of K^2 T operations. A step that would raise J is not taken. After three of
those in a row, the problem stops and waits for an auxiliary-function sweep, which cannot raise J.
"""

import math
from typing import NamedTuple

from ..._core import sizes
from ..._core.backends import namespace, on_host
from ..._core.control import choose, entrywise, may_hold
from ..._core.interfaces import Array, Evaluator, Namespace, Record
from ..._core.linalg import adjoint, identity, log_volume, power, row_power, total_power, with_bits
from ..._core.loop import MAX_ITER, Watch, iterate
from ..._core.records import mapped, refilled
from ..estimate import Estimate, Plan, is_flat, rerun
from ..models.base import Derivatives, SourceModel
from .lbfgs import Memory, dot, empty_memory, extended, newton_step

_MOST_REJECTIONS = 3
_CAP_GROWTH = 1.5
_FINEST_SINGLE_TOL = 5e-6
_STALE_TRAVEL = 0.2  # The curvature costs a third of a pass, and changes little until rows move this far.
# While J falls by more than this for each source, the Hessian changes so fast that earlier steps mislead.
_OUTDATING_FALL = 5e-4


class Control(NamedTuple):
    """Of the length of the steps. Each is (problems, 1, 1)."""

    cap: Array
    """On the norm of E. It is 0 until the estimate has been evaluated, so that the first step is none."""
    travel: Array
    """How far a row has moved since the curvature was measured."""
    n_rejections: Array
    gain: Array
    """How far J has fallen since the estimate was evaluated."""


class Search(NamedTuple):
    estimate: Estimate
    derivatives: Derivatives
    memory: Memory
    control: Control
    tol: Array


class _Trial(NamedTuple):
    """What a trial step has shown."""

    rise: Array
    slope: Array
    """Of J along the step, summed over both ends."""
    is_flat: Array
    length: Array
    travel: Array


def quasi_newton(
    kernels: Evaluator, Z: Array, estimate: Estimate, plan: Plan, watch: Watch | None
) -> tuple[Estimate, Array]:
    """Take the problems that are running to a minimum. Their sources' costs there come with it."""
    xp, model, search = namespace(Z), plan.model, _first_search(estimate, plan.tol)
    if is_rough := (single := in_single(Z)) is not Z:
        search = _rough_search(kernels, Z, single, search, plan, watch)
    del single  # It is half the size of the signals.
    while True:
        if not is_rough or xp.any(search.estimate.running):
            search = _search(kernels, Z, search, plan, watch)
        now = search.estimate
        is_stuck = (search.control.n_rejections >= _MOST_REJECTIONS) & (now.n_iter < plan.max_iter)
        if not (model.has_bound and xp.any(is_stuck)):
            return now, search.derivatives.cost
        steepest = model.weights(xp, xp.zeros_like(now.n_iter), now.parameters)
        swept = _bounded_sweep(xp, now.W, search.derivatives.gradient, steepest)
        swept = now._replace(W=xp.where(total_power(xp, swept) < xp.inf, swept, now.W), n_iter=now.n_iter + 1)
        search = _restarted(xp, search._replace(estimate=choose(xp, is_stuck, swept, now)), is_stuck)


def descend(
    kernels: Evaluator, Z: Array, estimate: Estimate, plan: Plan, watch: Watch | None, steps: int, tol: Array
) -> tuple[Estimate, Array]:
    """At most this many steps, and how far J fell in them. Each problem may have a `tol` of its own."""
    search = _search(kernels, Z, _first_search(estimate, tol), plan, watch, steps)
    return search.estimate, search.control.gain


def in_single(Z: Array) -> Array:
    """A copy in single precision where the signals repay that: the same steps then take half the time."""
    xp, is_large = namespace(Z), math.prod(Z.shape[1:]) >= sizes.FEWEST_ROUGH_ENTRIES[not on_host(Z)]
    return with_bits(xp, Z, 32) if is_large and xp.finfo(Z.dtype).bits == 64 else Z


def like(Z: Array, state: Record) -> Record:
    """The state at the precision of these signals."""
    xp = namespace(Z)
    bits = xp.finfo(Z.dtype).bits
    return mapped(lambda array: with_bits(xp, array, bits), state)


def _rough_search(
    kernels: Evaluator, Z: Array, single: Array, start: Search, plan: Plan, watch: Watch | None
) -> Search:
    """A search on the `single` copy of Z, to be continued on Z itself."""
    xp, running = namespace(Z), start.estimate.running
    found = _search(
        kernels, single, like(single, start._replace(tol=0.9 * start.tol)), plan, watch, rough=True
    )
    search = choose(xp, running, _restarted(xp, like(Z, found), running), start)._replace(tol=start.tol)
    if plan.tol < _FINEST_SINGLE_TOL:
        return search
    # One evaluation probably ends it, and then the loop need not be compiled for this precision too.
    return refilled(search, kernels.run(_advance, Z, search, *_limits(Z, plan, False), model=plan.model))


def _first_search(estimate: Estimate, tol: Array) -> Search:
    xp = namespace(estimate.W)
    zeros = xp.zeros_like(estimate.W)
    column, zero = xp.real(zeros[..., :1]), xp.real(zeros[..., :1, :1])
    unknown = Derivatives(column, column, zeros, xp.real(zeros))
    return Search(estimate, unknown, empty_memory(xp, zeros), Control(zero, zero, zero, zero), zero + tol)


def _search(
    kernels: Evaluator,
    Z: Array,
    search: Search,
    plan: Plan,
    watch: Watch | None,
    steps: int = MAX_ITER,
    rough: bool = False,
) -> Search:
    return iterate(
        *(kernels, _advance, Z, search),
        *_limits(Z, plan, rough),
        steps=1 + min(steps, plan.max_iter),
        watch=None if watch is None else lambda search: watch(search.estimate),
        first_look=2 if plan.model.is_adaptive and steps == MAX_ITER else MAX_ITER,
        model=plan.model,
    )


def _limits(Z: Array, plan: Plan, rough: bool) -> tuple[float, ...]:
    """The numbers that `_advance` takes. A rough search stops where rounding shows in the gradient."""
    return 30 * float(namespace(Z).finfo(Z.dtype).eps) * rough, plan.max_iter, Z.shape[-1]


def _restarted(xp: Namespace, search: Search, which: Array) -> Search:
    """These problems run again, and begin by evaluating their estimates."""
    control = mapped(lambda array: xp.where(which, 0.0, array), search.control)
    return search._replace(estimate=rerun(search.estimate, which), control=control)


def _advance(
    xp: Namespace,
    Z: Array,
    old: Search,
    rounding: float,
    max_iter: int,
    n_samples: int,
    *,
    model: SourceModel,
) -> Search:
    now, known = old.estimate, old.derivatives
    direction = newton_step(xp, old.memory, known.gradient, known.curvature)
    moves = row_power(xp, direction)
    norms = (reduce(moves, axis=-2, keepdims=True) for reduce in (xp.sum, xp.max))
    factor, length, travel, is_stale = _capped(xp, *norms, now.running, old.control)
    step = factor * direction
    # To second order exp(E), which keeps a rotation a rotation.
    change = _second_order(xp, identity(xp, step), step, step @ step)
    W = change @ now.W

    found = model.derivatives(xp, Z, W, now.parameters, now.weight, may_hold(is_stale))
    both_gradients, gradient_change, curvature = _compared(xp, is_stale, found, known)
    rise = xp.sum(found.cost - known.cost, axis=-2, keepdims=True) - log_volume(xp, change)
    is_outdated = _has_plunged(xp, rise, now.running, old.control.cap, _OUTDATING_FALL * W.shape[-1])
    # A step that is not taken teaches as much as one that is.
    memory = extended(xp, old.memory, step, gradient_change, now.running, is_outdated)
    parameters, found = model.refit(xp, W, now.parameters, found._replace(curvature=curvature), n_samples)

    eps = float(xp.finfo(Z.dtype).eps)
    tol = _reachable(xp, xp.max(found.curvature, axis=(-2, -1), keepdims=True), rounding, old.tol)
    trial = _Trial(rise, dot(xp, both_gradients, step), is_flat(xp, found.gradient, tol), length, travel)
    limits: Record = 8 * eps * W.shape[-1], max_iter, _MOST_REJECTIONS  # The first is the rounding of J.
    if not model.has_bound:  # Its cost is a difference of terms that grow with its slope.
        limits = xp.sum(_cost_rounding(xp, found.mean_slope, eps), axis=-2, keepdims=True), max_iter, MAX_ITER
    progress = now._replace(W=None, parameters=None, weight=None)
    is_taken, running, converged, n_iter, *control = _judged(xp, progress, old.control, trial, limits)
    W, parameters, found = choose(xp, is_taken, (W, parameters, found), (now.W, now.parameters, known))
    return Search(
        Estimate(running, converged, n_iter, W, parameters, now.weight),
        found,
        memory,
        Control(*control),
        old.tol,
    )


@entrywise
def _capped(xp: Namespace, total: Array, largest: Array, running: Array, control: Control) -> Record:
    """From the squared norms of a direction and of its longest row: the factor that makes it a step."""
    share = xp.minimum(control.cap / xp.sqrt(total + 1e-36), 1.0)
    travel = control.travel + share * xp.sqrt(largest)
    is_stale = running & ((travel > _STALE_TRAVEL) | (control.cap == 0))
    return -share, share * xp.sqrt(total), xp.where(is_stale, 0.0, travel), is_stale


@entrywise
def _has_plunged(xp: Namespace, rise: Array, running: Array, cap: Array, fall: float) -> Array:
    return running & (cap > 0) & (rise < -fall)


@entrywise
def _reachable(xp: Namespace, curvature: Array, rounding: float, tol: Array) -> Array:
    return xp.maximum(rounding * curvature, tol)


@entrywise
def _cost_rounding(xp: Namespace, slope: Array, eps: float) -> Array:
    return 4 * eps * (1 + xp.abs(slope))


@entrywise
def _second_order(xp: Namespace, eye: Array, step: Array, square: Array) -> Array:
    return eye + step + square / 2


@entrywise
def _compared(xp: Namespace, is_stale: Array, new: Derivatives, old: Derivatives) -> Record:
    curvature = xp.where(is_stale, new.curvature, old.curvature)
    return new.gradient + old.gradient, new.gradient - old.gradient, curvature


@entrywise
def _judged(xp: Namespace, now: Estimate, control: Control, trial: _Trial, limits: Record) -> Record:
    """Whether the step is taken; then how far the problem has come, and the next `Control`."""
    blur, max_iter, most_rejections = limits
    # An evaluation is no iteration, and one that is not finite ends the problem.
    is_evaluation, is_step = control.cap == 0, now.running & (control.cap > 0)
    # Where rounding hides the rise of J, the gradients at both ends still show it.
    is_lower = xp.where(xp.abs(trial.rise) < blur, trial.slope, trial.rise) < 0
    is_taken = now.running & (xp.abs(trial.rise) < math.inf) & (is_lower | is_evaluation)
    converged, n_iter = (
        now.converged | (is_taken & trial.is_flat),
        xp.where(is_step, now.n_iter + 1, now.n_iter),
    )
    n_rejections = xp.where(is_taken, 0.0, xp.where(is_step, control.n_rejections + 1, control.n_rejections))
    running = (is_taken | is_step) & ~converged & (n_iter < max_iter) & (n_rejections < most_rejections)
    wider = xp.where(is_evaluation, 1.0, xp.maximum(control.cap, _CAP_GROWTH * trial.length))
    cap = xp.where(is_taken, wider, xp.where(trial.length > 0, trial.length / 2, control.cap))
    return (
        is_taken,
        running,
        converged,
        n_iter,
        cap,
        xp.where(is_taken, trial.travel, control.travel),
        n_rejections,
        xp.where(is_taken & is_step, control.gain - trial.rise, control.gain),
    )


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
