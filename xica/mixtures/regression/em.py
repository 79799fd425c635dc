"""EM to convergence: the stop rule and the guard against collapse."""

import functools
import math
from typing import Any, NamedTuple

from ..._core.backends import namespace
from ..._core.control import choose
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import diagonal
from ..._core.loop import State, begin
from ..._core.runs import clamped, tile_entries
from ..._core.stacks import indices, merge, spans, take
from .. import squarem
from ..fusing import fusible, iterate_runs
from .information import count_parameters
from .model import Mixture, Model
from .newton import newton_step

# A component is spurious if its variance is under `_NARROW` times the largest, and it either has under `_FEW`
# times the samples that it needs, or fits exactly with a weight under `_EXACT_SHARE`.
_NARROW = 1e-3
_FEW = 4
_EXACT_SHARE = 0.1
_FEWEST_EM_CYCLES, _MOST_NEWTON_PARAMETERS = 15, 300
_HIGHEST_NEWTON_CAP = 1e8


class _Progress(NamedTuple):
    running: Array
    converged: Array
    n_iter: Array
    mixture: Mixture
    owners: Array
    cap: Array
    """The most EM steps that the next extrapolation may stand for."""
    fewest: Array
    """The samples that one component needs for its lines and a regular covariance."""


def maximise(model: Model, owners: Array, start: Mixture, fewest: Array, tol: float, max_iter: int) -> State:
    """Run each start. One that collapses stops at the estimate before, neither running nor converged."""
    state = _Progress(*begin(start.weights)[:3], start, owners, namespace(owners).ones_like(fewest), fewest)
    form = {"noise": model.noise, "floor": model.floor}
    n_cycles, n_plain = divmod(max_iter, squarem.STEPS_IN_CYCLE) if tol else (0, max_iter)
    _, n_components, n_outputs, n_inputs = start.lines.shape
    size = n_components * count_parameters(model.noise, n_outputs, n_inputs)
    # The more parameters, the more EM steps one of Newton's costs, so the longer EM is given first.
    n_newton = max(n_cycles - max(size, _FEWEST_EM_CYCLES), 0) if size <= _MOST_NEWTON_PARAMETERS else 0
    state = iterate_runs(_squarem_cycle, model.data, state, tol, steps=n_cycles - n_newton, **form)
    state = _finish_by_newton(model, state, tol, n_newton, most_runs=2 * tile_entries(model.data) // size**2)
    state = iterate_runs(_em_step, model.data, state, steps=n_plain, **form)
    return State(state.running, state.converged, state.n_iter, state.mixture)


def _finish_by_newton(model: Model, state: _Progress, tol: float, n_cycles: int, most_runs: int) -> _Progress:
    """Newton's method for the runs that are still going, a bounded number at a time."""
    if not n_cycles or not (slow := indices(state.running)).shape[0]:
        return state
    parts = [(done := indices(~state.running), take(state, done))]
    for runs in (slow[span] for span in spans(slow.shape[0], most_runs)):
        part = take(state, runs)
        parts.append((runs, iterate_runs(_newton_cycle, model.data, part, tol, steps=n_cycles, model=model)))
    return merge(parts)


def _newton_cycle(data: Array, state: _Progress, tol: float, model: Model) -> _Progress:
    """A Newton step; an EM step, which corrects it along a curved ridge; and one for the likelihood there."""
    xp, owners = namespace(data), state.owners
    landing, before, distance = newton_step(model, owners, state.mixture, state.cap)
    last = model.step(owners, model.step(owners, landing).following)
    is_gain = _is_gain(xp, data, before, last.log_likelihood)
    is_gain &= is_regular(model, last.following, state.fewest)
    following = choose(xp, is_gain | (state.cap <= 1), last.following, state.mixture)
    state = _advance(model, state, following, squarem.STEPS_IN_CYCLE)
    cap = clamped(xp, xp.where(is_gain, 3 * state.cap, state.cap / 5), 1.0, _HIGHEST_NEWTON_CAP)
    return _stopped(state._replace(cap=cap), distance < tol)


def _is_gain(xp: Namespace, data: Array, before: Array, after: Array) -> Array:
    return after >= before - 1e-14 * (xp.abs(before) + data.shape[-1])


def _stopped(state: _Progress, has_converged: Array) -> _Progress:
    has_converged = state.running & has_converged
    return state._replace(running=state.running & ~has_converged, converged=state.converged | has_converged)


@fusible
def _em_step(data: Array, state: _Progress, **form: Any) -> _Progress:
    model = Model(data, **form)
    return _advance(model, state, model.step(state.owners, state.mixture).following, 1)


@fusible
def _squarem_cycle(data: Array, state: _Progress, tol: float, **form: Any) -> _Progress:
    """SQUAREM: two EM steps, their extrapolation, and an EM step that tells whether that gained."""
    xp, model, owners = namespace(data), Model(data, **form), state.owners
    first = model.step(owners, state.mixture)
    second = model.step(owners, first.following)
    length = functools.partial(_length, xp, state.mixture, first.whitener)
    leap = squarem.leap(xp, (state.mixture, first.following, second.following), length, state.cap)
    weights, lines, covariance = leap.landing
    third = model.step(owners, Mixture(weights / xp.sum(weights, axis=1, keepdims=True), lines, covariance))
    is_gain = _is_gain(xp, data, second.log_likelihood, third.log_likelihood)
    following = choose(xp, is_gain, third.following, second.following)
    state = _advance(model, state, following, squarem.STEPS_IN_CYCLE)
    return _stopped(state._replace(cap=leap.next_cap(xp, state.cap, is_gain)), leap.distance < tol)


def _length(xp: Namespace, at: Mixture, whitener: Array, *change: Array) -> Array:
    """The size of a change, relative to the weights and to the noise."""
    weights, lines, covariance = change
    deviation = xp.sqrt(diagonal(xp, at.covariance))
    relative = xp.concat([whitener @ lines, covariance / (deviation * deviation.mT)], axis=-1)
    return xp.sqrt(xp.sum((weights / at.weights) ** 2 + xp.sum(relative**2, axis=(-2, -1)), axis=1))


def is_regular(model: Model, mixture: Mixture, fewest: Array) -> Array:
    """False where a component has too few samples, or fits a handful far better than noise allows."""
    xp, weights, fewest = namespace(model.data), mixture.weights[..., None, None], fewest[:, None, None, None]
    count = weights * model.data.shape[-1]
    variance = diagonal(xp, model.roots(xp, mixture.covariance)[0]) ** 2
    is_narrow = variance < _NARROW * xp.max(variance, axis=1, keepdims=True)
    is_exact = ~xp.all(variance >= 2 * model.floor, axis=-2, keepdims=True)
    is_spurious = is_narrow & ((count < _FEW * fewest) | (is_exact & (weights < _EXACT_SHARE)))
    is_finite = (variance > 0) & (variance < math.inf)
    return xp.all((count > fewest - 0.5) & is_finite & ~is_spurious, axis=(1, 2, 3))


def _advance(model: Model, state: _Progress, following: Mixture, n_steps: int) -> _Progress:
    """A run whose next estimate is degenerate stops where it is."""
    xp, running = namespace(model.data), state.running & is_regular(model, following, state.fewest)
    moved = state._replace(n_iter=state.n_iter + n_steps, mixture=following)
    return choose(xp, running, moved, state)._replace(running=running)
