"""L-BFGS in relative coordinates, with a cap on the step in the place of a line search.

Each iteration is one pass of K^2 T operations. A step that would raise the objective is not taken, and after
three of those in a row comes an auxiliary-function sweep, which cannot raise it.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Kernels, Namespace
from .._core.linalg import adjoint, diagonal, identity, is_complex, row_power, tiny, total_power
from .._core.loop import State, is_flat, iterate
from .._kernels.reference import ReferenceKernels
from .contrasts import Contrast, amplitude
from .directions import Memory, bounded_sweep, dot, lbfgs
from .statistics import Derivatives, derivatives, model_cost, standard_errors

_MOST_REJECTIONS = 3
_CAP_GROWTH = 1.5
_STALE_TRAVEL = 0.2  # The curvature costs a third of a pass, and changes little until rows move this far.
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

    @property
    def memory(self) -> Memory:
        return Memory(self.steps, self.changes)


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
        running = old.running[:, None, None]
        # The first step of a run only evaluates the estimates that it was given.
        is_start = bool(xp.any(running & xp.isinf(old.objective)))
        is_active = running if is_start else running & (old.n_iter < self.max_iter)[:, None, None]
        is_stuck = old.n_rejections >= _MOST_REJECTIONS
        step = xp.zeros_like(old.gradient) if is_start else self._propose(xp, old, is_stuck)
        # To second order exp(step), which keeps a rotation a rotation. The sweep's step is exact as it is.
        W = old.estimate + xp.where(is_stuck, step, step + step @ step / 2) @ old.estimate
        moved = row_power(xp, step)
        travel = old.travel + xp.sqrt(xp.max(moved, axis=-2, keepdims=True))
        is_stale = (travel > _STALE_TRAVEL) | is_start

        found = derivatives(self.kernels, Z, W, self.contrast, with_curvature=bool(xp.any(is_stale)))
        volume = xp.linalg.slogdet(W)[1][:, None, None]
        objective, gradient = self._model(xp, W, found, volume, old.is_subgaussian)
        is_lower = _is_lower(xp, old, step, objective, gradient)
        is_taken = is_active & xp.isfinite(objective) & (is_stuck | is_lower)
        memory = old.memory.extended(xp, step, gradient - old.gradient)  # A step not taken teaches as much.
        if self.is_adaptive and xp.any(switches := is_taken & _is_contradicted(xp, old, Z, W, found)):
            doubt = xp.where(switches, old.doubt + _DOUBT_PER_SWITCH, old.doubt)
            old = old._replace(is_subgaussian=old.is_subgaussian ^ switches, doubt=doubt)
            objective, gradient = self._model(xp, W, found, volume, old.is_subgaussian)
        if found.curvature is not None:
            old = old._replace(curvature=xp.where(is_taken & is_stale, found.curvature, old.curvature))

        converged = old.converged | (is_taken[:, 0, 0] & is_flat(xp, gradient, self._tol(xp, old)))
        length = xp.sqrt(xp.sum(moved, axis=-2, keepdims=True))
        return old._replace(
            running=(is_taken[:, 0, 0] if is_start else old.running) & ~converged,
            converged=converged,
            n_iter=old.n_iter if is_start else xp.where(is_active[:, 0, 0], old.n_iter + 1, old.n_iter),
            estimate=xp.where(is_taken, W, old.estimate),
            objective=xp.where(is_taken, objective, old.objective),
            gradient=xp.where(is_taken, gradient, old.gradient),
            travel=xp.where(is_taken, xp.where(is_stale, 0.0, travel), old.travel),
            cap=xp.where(is_taken, xp.maximum(old.cap, _CAP_GROWTH * length), length / 2),
            n_rejections=xp.where(is_taken | ~is_active, 0.0, old.n_rejections + 1),
            steps=memory.steps,
            changes=memory.changes,
        )

    def _tol(self, xp: Namespace, search: Search) -> Array | float:
        if not self.is_rough:
            return self.tol
        noise = 30 * float(xp.finfo(xp.float32).eps) * xp.max(search.curvature, axis=(-2, -1), keepdims=True)
        return xp.maximum(noise, 0.9 * self.tol)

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
        curvature = search.curvature
        if self.is_adaptive and xp.any(search.is_subgaussian):
            curvature = xp.where(
                search.is_subgaussian, row_power(xp, search.estimate).mT - curvature, curvature
            )
        step = lbfgs(xp, search.gradient, curvature, search.memory)
        step = step * xp.minimum(search.cap / xp.sqrt(total_power(xp, step) + tiny(xp, step)), 1.0)
        if xp.any(is_stuck):
            steepest = self.contrast.weight(xp, amplitude(xp, xp.zeros_like(search.cap)))
            step = xp.where(is_stuck, bounded_sweep(xp, search.estimate, search.gradient, steepest), step)
        return step


def _is_lower(xp: Namespace, old: Search, step: Array, objective: Array, gradient: Array) -> Array:
    rise = objective - old.objective
    # Where rounding hides the change of the objective, the gradients at both ends still show it.
    is_hidden = xp.abs(rise) < 8 * float(xp.finfo(rise.dtype).eps) * step.shape[-1]
    return xp.where(is_hidden, dot(xp, gradient + old.gradient, step), rise) < 0


def _is_contradicted(xp: Namespace, search: Search, Z: Array, W: Array, found: Derivatives) -> Array:
    """Which sources fit the other model better, beyond their doubt."""
    excess = found.mean_slope - diagonal(xp, found.gradient) / row_power(xp, W)
    above = standard_errors(excess, Z.shape[-1], is_complex(xp, Z))
    return xp.where(search.is_subgaussian, above, -above) > search.doubt


def begin_search(state: State, is_subgaussian: Array, doubt: float) -> Search:
    xp = namespace(state.estimate)
    gradient = xp.zeros_like(state.estimate)
    zeros = xp.real(gradient)
    zero, (steps, changes) = zeros[:, :1, :1], Memory.empty(xp, gradient)
    return Search(
        *state,
        is_subgaussian=is_subgaussian,
        doubt=zeros[..., :1] + doubt,
        objective=zero,
        gradient=gradient,
        curvature=zeros,
        travel=zero,
        cap=zero + 1,
        n_rejections=zero,
        steps=steps,
        changes=changes,
    )
