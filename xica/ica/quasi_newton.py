"""L-BFGS in relative coordinates, ``W <- exp(E) W`` to second order.

A cap on the step takes the place of a line search.
The preconditioner is the block Hessian of Ablin, Cardoso and Gramfort (2018). Each iteration is one pass of
K^2 T operations. A step that would raise the objective is not taken, and after three of those in a row comes
an auxiliary-function sweep, which cannot raise it.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Kernels, Namespace
from .._core.linalg import adjoint, diagonal, identity, is_complex, power, row_power, tiny, total_power
from .._core.loop import State, is_flat, iterate
from .._kernels.reference import ReferenceKernels
from .contrasts import Contrast, amplitude
from .statistics import Derivatives, derivatives, model_cost, standard_errors

_MEMORY = 7
_MOST_REJECTIONS = 3
_CAP_GROWTH = 1.5
_STALE_TRAVEL = 0.2  # The curvature costs a third of a pass, and changes little until rows move this far.
_LEAST_CURVATURE = 0.01
_DAMPING = 4  # Far from a minimum, no entry of a preconditioned step exceeds about its inverse.
_DOUBT_PER_SWITCH = 0.5  # In standard errors. Each switch of a source's model makes the next one harder.


class Search(NamedTuple):
    running: Array
    converged: Array
    n_iter: Array
    estimate: Array
    is_subgaussian: Array
    doubt: Array
    """The evidence that it takes to switch each source's model."""
    objective: Array
    """Infinite until the estimate has been evaluated."""
    gradient: Array
    curvature: Array
    """Of the contrast alone, as it was `travel` ago."""
    travel: Array
    cap: Array
    n_rejections: Array
    steps: Array
    changes: Array
    """The last steps and the changes of the gradient over them, oldest first, a flattened row each."""


@dataclasses.dataclass(frozen=True)
class QuasiNewton:
    kernels: Kernels
    contrast: Contrast
    is_adaptive: bool
    tol: float
    max_iter: int
    is_rough: bool = False
    """Stop where the rounding of the passes begins to show, since more precise ones will follow."""

    def minimise(self, Z: Array, search: Search, watch: Callable[[Search], None] | None) -> Search:
        xp = namespace(Z)
        search = search._replace(
            objective=xp.where(search.running[:, None, None], math.inf, search.objective)
        )
        steps = self.max_iter - int(xp.min(search.n_iter)) + 1
        return iterate(ReferenceKernels(Z), self._advance, Z, search, steps=steps, watch=watch)

    def _advance(self, xp: Namespace, Z: Array, *fields: Array) -> Search:
        old = Search(*fields)
        is_first, is_stuck = xp.isinf(old.objective), old.n_rejections >= _MOST_REJECTIONS
        # The first step of a run only evaluates the estimates that it was given.
        is_start = bool(xp.any(is_first & old.running[:, None, None]))
        is_active = (old.running & (is_start | (old.n_iter < self.max_iter)))[:, None, None]
        step = xp.zeros_like(old.gradient) if is_start else self._propose(xp, old, is_stuck)
        W = old.estimate + xp.where(is_stuck, step, step + step @ step / 2) @ old.estimate
        travel = old.travel + xp.sqrt(xp.max(row_power(xp, step), axis=-2, keepdims=True))
        is_stale = is_first | (travel > _STALE_TRAVEL)
        found = derivatives(self.kernels, Z, W, self.contrast, with_curvature=bool(xp.any(is_stale)))
        volume = xp.linalg.slogdet(W)[1][:, None, None]
        objective, gradient = self._model(xp, W, found, volume, old.is_subgaussian)

        eps = float(xp.finfo(Z.dtype).eps)
        rise = objective - old.objective
        # Where rounding hides the change of the objective, the gradients at both ends still show it.
        rise = xp.where(xp.abs(rise) < 8 * eps * W.shape[-1], _dot(xp, gradient + old.gradient, step), rise)
        is_finite = xp.isfinite(objective)
        is_taken = is_active & is_finite & (is_stuck | (rise < 0))
        steps, changes = _remember(xp, old, step, gradient - old.gradient)

        is_subgaussian, doubt = old.is_subgaussian, old.doubt
        if self.is_adaptive:
            excess = found.mean_slope - diagonal(xp, found.gradient) / row_power(xp, W)
            above = standard_errors(excess, Z.shape[-1], is_complex(xp, Z))
            switches = is_taken & (xp.where(is_subgaussian, above, -above) > doubt)
            if xp.any(switches):
                is_subgaussian, doubt = (
                    is_subgaussian ^ switches,
                    xp.where(switches, doubt + _DOUBT_PER_SWITCH, doubt),
                )
                objective, gradient = self._model(xp, W, found, volume, is_subgaussian)

        curvature = old.curvature
        if found.curvature is not None:
            curvature = xp.where(is_taken & is_stale, found.curvature, curvature)
        tol = self.tol
        if self.is_rough:
            tol = xp.clip(30 * eps * xp.max(curvature, axis=(-2, -1), keepdims=True), min=0.9 * tol)
        converged = old.converged | (is_taken[:, 0, 0] & is_flat(xp, gradient, tol))
        length = xp.sqrt(total_power(xp, step))
        return Search(
            old.running & ~converged & (is_finite | ~is_first)[:, 0, 0],
            converged,
            old.n_iter if is_start else xp.where(is_active[:, 0, 0], old.n_iter + 1, old.n_iter),
            xp.where(is_taken, W, old.estimate),
            is_subgaussian,
            doubt,
            xp.where(is_taken, objective, old.objective),
            xp.where(is_taken, gradient, old.gradient),
            curvature,
            xp.where(is_taken, xp.where(is_stale, 0.0, travel), old.travel),
            xp.where(is_taken, xp.maximum(old.cap, _CAP_GROWTH * length), length / 2),
            xp.where(is_taken | ~is_active, 0.0, old.n_rejections + 1),
            steps,
            changes,
        )

    def _model(
        self, xp: Namespace, W: Array, found: Derivatives, volume: Array, is_subgaussian: Array
    ) -> tuple[Array, Array]:
        """The objective and its gradient, with each source under its own model."""
        cost, gradient = found.cost, found.gradient
        if self.is_adaptive and xp.any(is_subgaussian):
            cost = model_cost(xp, W, cost, is_subgaussian)
            gradient = xp.where(is_subgaussian, W @ adjoint(xp, W) - gradient, gradient)
        return xp.sum(cost, axis=-2, keepdims=True) - volume, gradient - identity(xp, W)

    def _propose(self, xp: Namespace, search: Search, is_stuck: Array) -> Array:
        step = _descent(xp, search)
        step = step * xp.minimum(search.cap / xp.sqrt(total_power(xp, step) + tiny(xp, step)), 1.0)
        if xp.any(is_stuck):
            steepest = self.contrast.weight(xp, amplitude(xp, xp.zeros_like(search.cap)))
            step = xp.where(is_stuck, bounded_sweep(xp, search.estimate, search.gradient, steepest), step)
        return step


def begin_search(state: State, is_subgaussian: Array, doubt: float) -> Search:
    W = state.estimate
    xp, (n_problems, size, _) = namespace(W), W.shape
    zeros = xp.real(xp.zeros_like(W))
    column, scalar = zeros[..., :1], zeros[:, :1, :1]
    memory = xp.zeros((n_problems, _MEMORY, size * size), dtype=W.dtype, device=W.device)
    return Search(
        *state,
        is_subgaussian,
        column + doubt,
        scalar,
        xp.zeros_like(W),
        zeros + 2,
        scalar,
        scalar + 1,
        scalar,
        memory,
        memory,
    )


def _dot(xp: Namespace, left: Array, right: Array) -> Array:
    return xp.real(xp.vecdot(_row(xp, left), _row(xp, right)))[..., None]


def _row(xp: Namespace, matrix: Array) -> Array:
    return xp.reshape(matrix, (matrix.shape[0], 1, -1))


def _remember(xp: Namespace, search: Search, step: Array, change: Array) -> tuple[Array, Array]:
    """A step that was not taken shows the curvature as well as one that was."""
    is_convex = _dot(xp, step, change) > 0
    steps, changes = (
        xp.where(is_convex, xp.concat([memory[:, 1:, :], _row(xp, latest)], axis=1), memory)
        for memory, latest in ((search.steps, step), (search.changes, change))
    )
    return steps, changes


def _descent(xp: Namespace, search: Search) -> Array:
    """The L-BFGS direction. Each of the two usual loops over the memory is a triangular solve."""
    S, Y, gradient = search.steps, search.changes, _row(xp, search.gradient)
    overlaps = xp.real(S @ adjoint(xp, Y))
    own = diagonal(xp, overlaps)
    inverse = xp.linalg.inv(xp.triu(overlaps) + xp.where(own > 0, 0.0, identity(xp, overlaps)))
    alpha = inverse @ xp.real(S @ adjoint(xp, gradient))
    rest = xp.reshape(gradient - alpha.mT @ Y, search.gradient.shape)
    direction = _row(xp, _precondition(xp, search, rest))
    beta = inverse.mT @ (own * alpha - xp.real(Y @ adjoint(xp, direction)))
    return -xp.reshape(direction + beta.mT @ S, search.gradient.shape)


def _precondition(xp: Namespace, search: Search, vector: Array) -> Array:
    """Entries (k, l) and (l, k) share the block ``[[h_kl, 1], [1, h_lk]]``, here made positive definite."""
    h, size = search.curvature, xp.abs(search.gradient)
    if xp.any(search.is_subgaussian):
        h = xp.where(search.is_subgaussian, row_power(xp, search.estimate).mT - h, h)
    lowest = (h + h.mT - xp.sqrt((h - h.mT) ** 2 + 4)) / 2
    wanted = xp.maximum(_DAMPING * xp.maximum(size, size.mT), _LEAST_CURVATURE)
    lifted = h + xp.maximum(wanted - lowest, 0.0)
    pairs = (lifted.mT * vector - adjoint(xp, vector)) / (lifted * lifted.mT - 1)
    # A row's scale feels G'' alone, and for complex data the slope is half G'' and half the weight.
    own = xp.maximum(2 * h - 1, 0.0) if is_complex(xp, vector) else xp.abs(h)
    return xp.where(identity(xp, h) > 0, vector / (1 + own), pairs)


def bounded_sweep(xp: Namespace, W: Array, gradient: Array, steepest: Array) -> Array:
    """An auxiliary-function sweep that needs no pass, as a relative step.

    No source model bends more than `steepest`, its weight at zero. On white data that gives the bound
    ``steepest / 2 |w_k - b_k|^2 - log|det W|``, whose minimum over one row has a closed form.
    """
    eye, inverse = identity(xp, W), xp.linalg.inv(W)
    targets = W - (gradient + eye) @ adjoint(xp, inverse) / steepest
    mixing, rows = inverse, []
    for k in range(W.shape[-1]):
        target, column = targets[:, k : k + 1, :], mixing[..., k : k + 1]
        overlap, length = target @ column, total_power(xp, column)
        size = xp.sqrt(power(xp, overlap))
        reach = 2 / (steepest * (size + xp.sqrt(size**2 + 4 * length / steepest)))
        rows.append(target + reach * xp.where(size > 0, overlap / size, 1) * adjoint(xp, column))
        mixing = mixing - column @ (rows[-1] @ mixing) / (rows[-1] @ column)
    return xp.concat(rows, axis=-2) @ inverse - eye
