"""EM to convergence: the stop rule and the guard against collapse."""

import functools
from typing import NamedTuple

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import diagonal
from ..._core.loop import State, begin, iterate
from ..._core.runs import chosen
from ..._kernels.reference import ReferenceKernels
from .. import squarem
from .model import Mixture, Model

_NARROW = 1e-3  # A variance, as a share of the noisiest component's.
_FEW = 4  # Times the fewest samples.
_EXACT_SHARE = 0.1


class _Progress(NamedTuple):
    running: Array
    converged: Array
    n_iter: Array
    weights: Array
    lines: Array
    covariance: Array
    cap: Array

    @property
    def mixture(self) -> Mixture:
        return Mixture(self.weights, self.lines, self.covariance)


def maximise(model: Model, owners: Array, start: Mixture, tol: float, max_iter: int) -> State:
    """Run each start. One that collapses stops at its last sound estimate, neither running nor converged."""
    xp, kernels = namespace(owners), ReferenceKernels()
    state = _Progress(*begin(start.weights)[:3], *start, xp.ones_like(start.weights[:, 0]))
    n_cycles, n_plain = divmod(max_iter, squarem.STEPS_IN_CYCLE) if tol else (0, max_iter)
    state = iterate(kernels, _cycle, owners, state, steps=n_cycles, model=model, tol=tol)
    state = iterate(kernels, _plain, owners, state, steps=n_plain, model=model)
    return State(state.running, state.converged, state.n_iter, state.mixture)


def _plain(xp: Namespace, owners: Array, state: _Progress, model: Model) -> _Progress:
    following = model.step(owners, state.mixture).following
    return _moved(xp, state, following, is_sound(model, owners, following), 1)


def _cycle(xp: Namespace, owners: Array, state: _Progress, model: Model, tol: float) -> _Progress:
    """Two EM steps, a leap along them, and a step that judges it."""
    first = model.step(owners, state.mixture)
    second = model.step(owners, first.following)
    length = functools.partial(_length, xp, state.mixture, first.whitener)
    leap = squarem.leap(xp, (state.mixture, first.following, second.following), length, state.cap)
    weights, lines, covariance = leap.landing
    third = model.step(owners, Mixture(weights / xp.sum(weights, axis=1, keepdims=True), lines, covariance))
    slack = 1e-14 * (xp.abs(second.log_likelihood) + model.data.shape[-1])
    is_gain = third.log_likelihood >= second.log_likelihood - slack
    following = Mixture(*chosen(xp, is_gain, third.following, second.following))
    state = _moved(xp, state, following, is_sound(model, owners, following), squarem.STEPS_IN_CYCLE)
    arrived = state.running & (leap.distance < tol)
    cap = leap.next_cap(xp, state.cap, is_gain)
    return state._replace(running=state.running & ~arrived, converged=state.converged | arrived, cap=cap)


def _length(xp: Namespace, at: Mixture, whitener: Array, *change: Array) -> Array:
    """The size of a change, relative to the weights and to the noise."""
    weights, lines, covariance = change
    deviation = xp.sqrt(diagonal(xp, at.covariance))
    relative = xp.concat([whitener @ lines, covariance / (deviation * deviation.mT)], axis=-1)
    return xp.sqrt(xp.sum((weights / at.weights) ** 2 + xp.sum(relative**2, axis=(-2, -1)), axis=1))


def is_sound(model: Model, owners: Array, mixture: Mixture) -> Array:
    """False where a component has too few samples, or fits a handful far better than noise allows."""
    xp = namespace(owners)
    count, fewest = mixture.weights * model.data.shape[-1], xp.take(model.fewest, owners)[:, None]
    variance = diagonal(xp, model.roots(xp, mixture.covariance)[0]) ** 2
    is_narrow = xp.any(variance < _NARROW * xp.max(variance, axis=1, keepdims=True), axis=(-2, -1))
    is_exact = xp.any(variance < 2 * model.floor, axis=(-2, -1))
    is_spurious = is_narrow & ((count < _FEW * fewest) | (is_exact & (mixture.weights < _EXACT_SHARE)))
    is_finite = xp.all(xp.isfinite(variance), axis=(-2, -1))
    return xp.all((count > fewest - 0.5) & is_finite & ~is_spurious, axis=1)


def _moved(xp: Namespace, state: _Progress, following: Mixture, sound: Array, n_steps: int) -> _Progress:
    running = state.running & sound
    moved = chosen(xp, running, (state.n_iter + n_steps, *following), (state.n_iter, *state.mixture))
    return _Progress._make([running, state.converged, *moved, state.cap])
