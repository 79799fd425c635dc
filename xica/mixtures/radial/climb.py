"""To the nearest maximum, with each cluster's count held fixed."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import row_power
from ..._core.loop import begin, iterate
from ..._core.runs import chosen
from ..._core.stacks import take
from ..._kernels.reference import ReferenceKernels
from .. import squarem
from .model import Clusters, Derivatives, derivatives, em_step

MOST_NEWTON_COORDINATES = 96
_COORDINATES_PER_CYCLE = 12
_FLAT = 1e-8  # A curvature, where that of a cluster far from all others is 1.
_PATIENCE = 30  # Steps.
_HOPE = 4  # How many times its estimated gain a run may yet gain.
_MOST_RIVALS = 8


class Ascent(NamedTuple):
    running: Array
    converged: Array
    n_iter: Array
    value: Array
    centers: Array
    move: Array
    """The Newton step that is to be tried."""
    cap: Array
    zoom: Array
    counts: Array
    bar: Array
    contest: Array


type _Outcome = tuple[Ascent, Array, Array]
"""The next state, whether it is at the top, and the gain that is estimated to be left."""


def rounding(xp: Namespace, value: Array) -> Array:
    return 1e-14 * (1 + xp.abs(value))


def climb(data: Array, start: Clusters, bar: Array, contest: Array, tol: float, max_iter: int) -> Ascent:
    """A run gives up once it cannot be expected to reach its `bar`, or a rival in the same `contest`."""
    xp, (owners, zoom, centers, counts) = namespace(data), start
    lowest, one = xp.full_like(zoom, -math.inf), xp.ones_like(zoom)
    state = Ascent(
        *begin(centers)[:3], lowest, centers, xp.zeros_like(centers), one, zoom, counts, bar, contest
    )
    size = math.prod(centers.shape[1:])
    run = functools.partial(iterate, ReferenceKernels(), functools.partial(_step, data, tol), owners)
    if size > MOST_NEWTON_COORDINATES:
        return run(state, steps=max_iter, rule=_extrapolated_em)
    # A few cycles of EM cost less than one Newton step, and weed out most rivals. They may stop on a saddle.
    n_cycles = min(size // _COORDINATES_PER_CYCLE, max_iter // 2)
    state = run(state, steps=n_cycles, rule=_extrapolated_em)
    state = state._replace(running=state.running | state.converged, cap=one)
    return run(state, steps=max_iter - n_cycles, rule=_newton) if xp.any(state.running) else state


def _step(
    data: Array, tol: float, xp: Namespace, owners: Array, state: Ascent, rule: Callable[..., _Outcome]
) -> list[Array]:
    following, is_done, gain_left = rule(xp, data, owners, state, tol)
    bar = xp.maximum(state.bar, _best_of_rivals(xp, following.value, state.contest))
    running = ~is_done & ~(following.value + _HOPE * gain_left < bar)
    following = following._replace(running=running, converged=is_done, n_iter=state.n_iter + 1)
    return [*chosen(xp, state.running, following[:7], state[:7]), *state._replace(bar=bar)[7:]]


def _best_of_rivals(xp: Namespace, value: Array, contest: Array) -> Array:
    """The runs of a contest stand side by side."""
    n_runs, offsets = value.shape[0], xp.arange(-_MOST_RIVALS, _MOST_RIVALS + 1, device=value.device)
    around = xp.reshape(xp.arange(n_runs, device=value.device)[:, None] + offsets, (-1,)) % n_runs
    values, contests = (xp.reshape(own, (n_runs, -1)) for own in take([value, contest], around))
    return xp.max(xp.where(contests == contest[:, None], values, -math.inf), axis=1)


def _newton(xp: Namespace, data: Array, owners: Array, state: Ascent, tol: float) -> _Outcome:
    """Judge the last step, and plan the next. Next to a split, EM would need tens of thousands."""
    trial = Clusters(owners, state.zoom, state.centers + state.move, state.counts)
    at = derivatives(data, trial, of_centers=True, of_counts=False)
    is_gain = at.value >= state.value - rounding(xp, at.value)
    cap = xp.clip(xp.where(is_gain, 2 * state.cap, state.cap / 4), 1e-4, 1.0)
    move, gain_left, least_curvature = _plan(xp, at, cap[:, None])
    move = xp.where(state.counts[..., None] > 0, move, 0.0)
    gain_left = xp.where(is_gain & (least_curvature >= -_FLAT), gain_left, math.inf)

    is_short = (xp.max(xp.abs(move), axis=(1, 2)) < tol) & (gain_left < tol**2)
    # Along a valley that is all but level, as an h-way split has, the centres could creep on for ever.
    em_step_length = xp.sqrt(xp.sum(row_power(xp, at.gradient)[..., 0] / at.mass, axis=1))
    is_level = (state.n_iter >= _PATIENCE) & (em_step_length < tol * state.n_iter / _PATIENCE)
    is_there = is_short | (gain_left < rounding(xp, at.value) / 10)
    (centers,) = chosen(xp, is_there, [trial.centers + move], [trial.centers])
    value, centers, move = chosen(
        xp, is_gain, (at.value, centers, move), (state.value, state.centers, state.move / 4)
    )
    following = state._replace(value=value, centers=centers, move=move, cap=cap)
    return following, is_there | (is_gain & is_level), gain_left


def _plan(xp: Namespace, at: Derivatives, cap: Array) -> tuple[Array, Array, Array]:
    """A damped Newton step that also leaves saddles; twice the gain of a full step; the least curvature."""
    roots = at.roots(xp)
    curvature, axes = xp.linalg.eigh(at.information(xp)[0])
    slope = ((xp.reshape(at.gradient, roots.shape) / roots).mT @ axes)[:, 0, :]
    size = xp.clip(xp.abs(curvature), min=_FLAT)
    damping = xp.sqrt(row_power(xp, slope)) / cap
    escape = xp.where(curvature < -_FLAT, xp.minimum(xp.sqrt(size), cap) / 2, 0.0)
    along = slope / xp.clip(size + damping, max=1.0) + xp.where(slope < 0, -escape, escape)
    move = xp.reshape(axes @ along[..., None] / roots, at.gradient.shape)
    # A cluster with hardly any mass could be flung anywhere at no cost. It may always take its EM step.
    reach = 2 * cap[..., None] + xp.sqrt(row_power(xp, at.gradient)) / at.mass[..., None]
    move = move * xp.clip(reach / xp.sqrt(row_power(xp, move)), max=1.0)
    return move, xp.sum(slope**2 / size, axis=1), curvature[:, 0]


def _extrapolated_em(xp: Namespace, data: Array, owners: Array, state: Ascent, tol: float) -> _Outcome:
    def step(centers: Array) -> tuple[Array, Array, Array]:
        return em_step(data, Clusters(owners, state.zoom, centers, state.counts))

    def length(change: Array) -> Array:
        return xp.sqrt(xp.sum(mass[..., None] * change**2, axis=(1, 2)))

    _, mass, first = step(state.centers)
    value, _, second = step(first)
    leap = squarem.leap(xp, ([state.centers], [first], [second]), length, state.cap)
    landed, _, third = step(*leap.landing)
    is_gain = landed >= value - rounding(xp, value)
    value, centers = chosen(xp, is_gain, (landed, third), (value, second))
    following = state._replace(value=value, centers=centers, cap=leap.next_cap(xp, state.cap, is_gain))
    is_still = length(second - first) < xp.clip(1e-14 * state.zoom, min=tol / squarem.LONGEST)
    return following, (leap.distance < tol) | is_still, 4 * leap.speed * leap.distance
