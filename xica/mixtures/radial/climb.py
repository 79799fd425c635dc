"""Ascent to the nearest maximum by Newton's method or extrapolated EM, with the counts held fixed."""

import math
from typing import NamedTuple

from ..._core.backends import namespace
from ..._core.control import choose
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import row_power
from ..._core.loop import begin
from ..._core.runs import Arrays, clamped
from .. import squarem
from ..fusing import fusible, iterate_runs
from .model import Clusters, Derivatives, derivatives, em_step

MOST_NEWTON_COORDINATES = 96
_COORDINATES_PER_CYCLE = 12
_FLAT = 1e-8  # Smaller curvatures count as zero. That of a cluster far from all others is 1.
_PATIENCE = 30  # After this many Newton steps, a short EM step also counts as convergence.
_PRUNING_MARGIN = 4  # A run is dropped if this many times its estimated gain would not reach its target.


class Ascent(NamedTuple):
    running: Array
    converged: Array
    n_iter: Array
    value: Array
    move: Array
    """The Newton step that is to be tried."""
    cap: Array
    """The trust radius of a Newton step, or the most EM steps that a leap may stand for."""
    target: Array
    """The value that the run must exceed to be of use."""
    clusters: Clusters

    @property
    def owners(self) -> Array:
        return self.clusters.owners

    def followed_by(self, xp: Namespace, following: "Ascent", is_done: Array, gain_left: Array) -> "Ascent":
        """`gain_left` estimates how far `following` is below its maximum. Runs that have stopped stay put."""
        running = ~is_done & ~(following.value + _PRUNING_MARGIN * gain_left < self.target)
        following = following._replace(running=running, converged=is_done, n_iter=self.n_iter + 1)
        return choose(xp, self.running, following, self)


def rounding(xp: Namespace, value: Array) -> Array:
    return 1e-14 * (1 + xp.abs(value))


def climb(data: Array, start: Clusters, target: Array, tol: float, max_iter: int) -> Ascent:
    """A run is pruned once it cannot be expected to reach its `target`."""
    xp, centers = namespace(data), start.centers
    lowest, one, no_move = xp.full_like(target, -math.inf), xp.ones_like(target), xp.zeros_like(centers)
    state = Ascent(*begin(centers)[:3], lowest, no_move, one, target, start)
    if (size := math.prod(centers.shape[1:])) > MOST_NEWTON_COORDINATES:
        return iterate_runs(_extrapolated_em, data, state, tol, steps=max_iter)
    # A few cycles of EM cost less than one Newton step, and weed out most runs. They may stop on a saddle.
    if n_cycles := min(size // _COORDINATES_PER_CYCLE, max_iter // 2):
        state = iterate_runs(_extrapolated_em, data, state, tol, steps=n_cycles)
        state = state._replace(running=state.running | state.converged, cap=one)
        if not xp.any(state.running):
            return state
    return iterate_runs(_newton, data, state, tol, steps=max_iter - n_cycles)


def _newton(data: Array, state: Ascent, tol: float) -> Ascent:
    """Accept or reject the last step, and plan the next. Near a split, EM needs thousands of steps."""
    hessian, *at = _second_order(data, state)
    return _accept_or_reject(data, state, tol, *at, *namespace(data).linalg.eigh(hessian))


@fusible
def _second_order(data: Array, state: Ascent) -> Arrays:
    trial = state.clusters._replace(centers=state.clusters.centers + state.move)
    at = Derivatives(*derivatives(data, trial, of="scores"))
    return at.information(namespace(data))[0], at.value, at.mass, at.gradient


@fusible
def _accept_or_reject(data: Array, state: Ascent, tol: float, value: Array, *second_order: Array) -> Ascent:
    xp, (mass, gradient, curvature, axes), clusters = namespace(data), second_order, state.clusters
    is_gain = value >= state.value - rounding(xp, value)
    cap = clamped(xp, xp.where(is_gain, 2 * state.cap, state.cap / 4), 1e-4, 1.0)
    move, gain_left = _move(xp, mass[..., None], gradient, curvature, axes, cap[:, None])
    move = xp.where(clusters.counts[..., None] > 0, move, 0.0)
    gain_left = xp.where(is_gain & (curvature[:, 0] >= -_FLAT), gain_left, math.inf)

    is_short = (xp.max(xp.abs(move), axis=(1, 2)) < tol) & (gain_left < tol**2)
    # An h-way split leaves an almost flat ridge, along which the Newton steps would never get short.
    em_step_length = xp.sqrt(xp.sum(row_power(xp, gradient)[..., 0] / mass, axis=1))
    is_flat = (state.n_iter >= _PATIENCE) & (em_step_length < tol * state.n_iter / _PATIENCE)
    is_top, trial = is_short | (gain_left < rounding(xp, value) / 10), clusters.centers + state.move
    accepted = value, choose(xp, is_top, trial + move, trial), move
    value, centers, move = choose(xp, is_gain, accepted, (state.value, clusters.centers, state.move / 4))
    following = state._replace(value=value, move=move, cap=cap, clusters=clusters._replace(centers=centers))
    return state.followed_by(xp, following, is_top | (is_gain & is_flat), gain_left)


def _move(xp: Namespace, mass: Array, gradient: Array, curvature: Array, axes: Array, cap: Array) -> Arrays:
    """A damped Newton step that also leaves saddles, and twice the gain of a full step."""
    slope = (xp.reshape(gradient / xp.sqrt(mass), (mass.shape[0], 1, -1)) @ axes)[:, 0, :]
    size = xp.maximum(xp.abs(curvature), _FLAT)
    damping = xp.sqrt(row_power(xp, slope)) / cap
    escape = xp.where(curvature < -_FLAT, xp.minimum(xp.sqrt(size), cap) / 2, 0.0)
    along = slope / xp.minimum(size + damping, 1.0) + xp.where(slope < 0, -escape, escape)
    move = xp.reshape(axes @ along[..., None], gradient.shape) / xp.sqrt(mass)
    # The trust region is weighted by mass, so it hardly bounds a light cluster. Each gets a bound of its own.
    reach = 2 * cap[..., None] + xp.sqrt(row_power(xp, gradient)) / mass
    return move * xp.minimum(reach / xp.sqrt(row_power(xp, move)), 1.0), xp.sum(slope**2 / size, axis=1)


@fusible
def _extrapolated_em(data: Array, state: Ascent, tol: float) -> Ascent:
    xp, clusters = namespace(data), state.clusters

    def length(change: Array) -> Array:
        return xp.sqrt(xp.sum(mass[..., None] * change**2, axis=(1, 2)))

    _, mass, first = em_step(data, clusters)
    value, _, second = em_step(data, clusters._replace(centers=first))
    leap = squarem.leap(xp, ([clusters.centers], [first], [second]), length, state.cap)
    landed, _, third = em_step(data, clusters._replace(centers=leap.landing[0]))
    is_gain = landed >= value - rounding(xp, value)
    value, centers = choose(xp, is_gain, (landed, third), (value, second))
    is_still = length(second - first) < xp.maximum(1e-14 * clusters.inverse_sigma, tol / squarem.LONGEST)
    cap = leap.next_cap(xp, state.cap, is_gain)
    following = state._replace(value=value, cap=cap, clusters=clusters._replace(centers=centers))
    return state.followed_by(xp, following, (leap.distance < tol) | is_still, 4 * leap.speed * leap.distance)
