"""Sweeps of an update rule under a source model: on problems alone, or on the bins of recordings together."""

from typing import NamedTuple

from .._core.backends import namespace
from .._core.control import choose, may_hold
from .._core.interfaces import Array, Evaluator, Formula, Namespace, PerSample, Record
from .._core.linalg import identity, total_power
from .._core.loop import Watch, iterate
from .._core.records import refilled, unwrapped
from .._core.stacks import flat, grouped
from .._kernels import ReferenceKernels
from .estimate import Estimate, is_flat
from .models.base import SourceModel, TiedModel
from .rules.bound import Bound


def _sweep(
    xp: Namespace, Z: Array, W: Array, parameters: Record, options: Record, rule: Formula, model: SourceModel
) -> tuple[tuple[Array, Record], Array, Array]:
    """The next W and parameters, whether they are finite, and the gradient at this W."""
    parameters = model.update(xp, Z, W, parameters)
    proposal, gradient = rule(xp, Bound(xp, Z, W, model, parameters), *options)
    return model.rescale(xp, proposal, parameters), total_power(xp, proposal) < xp.inf, gradient


def sweep_problems(
    kernels: Evaluator,
    Z: Array,
    estimate: Estimate,
    rule: Formula,
    model: SourceModel,
    tol: float,
    max_iter: int,
    *options: float,
    watch: Watch | None = None,
) -> Estimate:
    steps = max_iter + (tol > 0)  # Judging the last estimate takes one more.
    return iterate(
        kernels,
        _advance,
        Z,
        estimate,
        tol,
        max_iter,
        *options,
        steps=steps,
        watch=watch,
        rule=rule,
        model=model,
    )


def _advance(
    xp: Namespace,
    Z: Array,
    now: Estimate,
    tol: float,
    max_iter: int,
    *options: float,
    rule: Formula,
    model: SourceModel,
) -> Estimate:
    following, is_finite, gradient = _sweep(xp, Z, now.W, now.parameters, options, rule, model)
    converged = now.converged | (now.running & is_finite & is_flat(xp, gradient, tol))
    moves = now.running & ~converged & is_finite & (now.n_iter < max_iter)
    n_iter = xp.where(moves, now.n_iter + 1, now.n_iter)
    return Estimate(moves, converged, n_iter, *choose(xp, moves, following, (now.W, now.parameters)))


def sweep_bins(
    xp: Namespace, Z: Array, W: Array, parameters: Record, *, rule: Formula, model: SourceModel
) -> tuple[Array, Record, Array]:
    """One sweep in each bin, and its mean squared gradient. A bin that would overflow stays as it is."""
    following, is_finite, gradient = _sweep(xp, Z, W, parameters, (), rule, model)
    # The diagonal only asks for another scale, which projection back undoes.
    mean_squared_gradient = total_power(xp, gradient * (1 - identity(xp, W))) / W.shape[-1] ** 2
    return *choose(xp, is_finite, following, (W, parameters)), mean_squared_gradient


class _Recordings(NamedTuple):
    """All arrays have an entry for each recording. The frames ride along, to be dropped with the rest."""

    estimate: Estimate
    frames: Array


def sweep_recordings(
    kernels: Evaluator,
    bins: Array,
    frames: Array,
    estimate: Estimate,
    rule: Formula,
    model: TiedModel,
    tol: float,
    max_iter: int,
) -> Estimate:
    """`bins` is (recordings, bins, sources, frames), and `frames` the same as (recordings, frames, sources, bins)."""

    def step(xp: Namespace, bins: Array, state: _Recordings) -> _Recordings:
        now = state.estimate
        W, parameters = swap_roles((now.W, now.parameters))
        parameters = run_grouped(kernels, model.update_frames, state.frames, W, parameters, like=parameters)
        own = now.W, swap_roles(parameters)
        *following, gradient = run_grouped(
            kernels, sweep_bins, bins, *own, like=(*own, 0), rule=rule, model=model
        )
        converged = now.converged | (now.running & (xp.mean(gradient, axis=1) < tol**2))
        following = Estimate(
            ~converged, converged, xp.where(converged, now.n_iter, now.n_iter + 1), *following
        )
        if may_hold(converged):
            W, parameters = choose(
                xp, converged, (now.W, now.parameters), (following.W, following.parameters)
            )
            following = following._replace(W=W, parameters=parameters)
        return state._replace(estimate=following)

    return iterate(ReferenceKernels(), step, bins, _Recordings(estimate, frames), steps=max_iter).estimate


def swap_roles(record: Record) -> Record:
    """Values of recordings for a pass along the bins, from those for one along the frames. Or the other way."""
    return unwrapped(
        record,
        lambda own: PerSample(namespace(own).moveaxis(own, 1, -1)),
        lambda shared: namespace(shared).moveaxis(shared, -1, 1),
    )


def run_grouped(
    kernels: Evaluator, formula: Formula, signals: Array, *values: Record, like: Record, **settings: Record
) -> Record:
    """Run a formula on the bins, or the frames, of all recordings. Its result has the structure of `like`."""
    found = kernels.run(formula, flat(signals), *unwrapped(values, flat, PerSample), **settings)
    return refilled(like, (grouped(array, signals.shape[0]) for array in found))
