"""EM to convergence: the stop rule and the guard against collapse."""

import functools
import math
from typing import Any, NamedTuple

from ..._core.backends import namespace
from ..._core.control import choose
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import diagonal
from ..._core.loop import State, begin
from .. import squarem
from ..fusing import fusible, iterate_runs
from .model import Mixture, Model

# A component is spurious if its variance is under `_NARROW` times the noisiest one's, and it either has under
# `_FEW` times the samples that it needs, or fits exactly with a weight under `_EXACT_SHARE`.
_NARROW = 1e-3
_FEW = 4
_EXACT_SHARE = 0.1


class _Progress(NamedTuple):
    running: Array
    converged: Array
    n_iter: Array
    mixture: Mixture
    owners: Array
    cap: Array
    """The most EM steps that the next leap may stand for."""
    fewest: Array
    """The samples that one component needs for its lines and a regular covariance."""


def maximise(model: Model, owners: Array, start: Mixture, fewest: Array, tol: float, max_iter: int) -> State:
    """Run each start. One that collapses stops at its last sound estimate, neither running nor converged."""
    state = _Progress(*begin(start.weights)[:3], start, owners, namespace(owners).ones_like(fewest), fewest)
    form = {"noise": model.noise, "floor": model.floor}
    n_cycles, n_plain = divmod(max_iter, squarem.STEPS_IN_CYCLE) if tol else (0, max_iter)
    state = iterate_runs(_cycle, model.data, state, tol, steps=n_cycles, **form)
    state = iterate_runs(_plain, model.data, state, steps=n_plain, **form)
    return State(state.running, state.converged, state.n_iter, state.mixture)


@fusible
def _plain(data: Array, state: _Progress, **form: Any) -> _Progress:
    model = Model(data, **form)
    return _moved(model, state, model.step(state.owners, state.mixture).following, 1)


@fusible
def _cycle(data: Array, state: _Progress, tol: float, **form: Any) -> _Progress:
    """Two EM steps, a leap along them, and a step that judges it."""
    xp, model, owners = namespace(data), Model(data, **form), state.owners
    first = model.step(owners, state.mixture)
    second = model.step(owners, first.following)
    length = functools.partial(_length, xp, state.mixture, first.whitener)
    leap = squarem.leap(xp, (state.mixture, first.following, second.following), length, state.cap)
    weights, lines, covariance = leap.landing
    third = model.step(owners, Mixture(weights / xp.sum(weights, axis=1, keepdims=True), lines, covariance))
    slack = 1e-14 * (xp.abs(second.log_likelihood) + data.shape[-1])
    is_gain = third.log_likelihood >= second.log_likelihood - slack
    following = choose(xp, is_gain, third.following, second.following)
    state = _moved(model, state, following, squarem.STEPS_IN_CYCLE)
    arrived = state.running & (leap.distance < tol)
    cap = leap.next_cap(xp, state.cap, is_gain)
    return state._replace(running=state.running & ~arrived, converged=state.converged | arrived, cap=cap)


def _length(xp: Namespace, at: Mixture, whitener: Array, *change: Array) -> Array:
    """The size of a change, relative to the weights and to the noise."""
    weights, lines, covariance = change
    deviation = xp.sqrt(diagonal(xp, at.covariance))
    relative = xp.concat([whitener @ lines, covariance / (deviation * deviation.mT)], axis=-1)
    return xp.sqrt(xp.sum((weights / at.weights) ** 2 + xp.sum(relative**2, axis=(-2, -1)), axis=1))


def is_sound(model: Model, mixture: Mixture, fewest: Array) -> Array:
    """False where a component has too few samples, or fits a handful far better than noise allows."""
    xp, weights, fewest = namespace(model.data), mixture.weights[..., None, None], fewest[:, None, None, None]
    count = weights * model.data.shape[-1]
    variance = diagonal(xp, model.roots(xp, mixture.covariance)[0]) ** 2
    is_narrow = variance < _NARROW * xp.max(variance, axis=1, keepdims=True)
    is_exact = ~xp.all(variance >= 2 * model.floor, axis=-2, keepdims=True)
    is_spurious = is_narrow & ((count < _FEW * fewest) | (is_exact & (weights < _EXACT_SHARE)))
    is_regular = (variance > 0) & (variance < math.inf)
    return xp.all((count > fewest - 0.5) & is_regular & ~is_spurious, axis=(1, 2, 3))


def _moved(model: Model, state: _Progress, following: Mixture, n_steps: int) -> _Progress:
    xp, running = namespace(model.data), state.running & is_sound(model, following, state.fewest)
    moved = state._replace(n_iter=state.n_iter + n_steps, mixture=following)
    return choose(xp, running, moved, state)._replace(running=running)
