"""What every method is given and hands on: the plan, and how far each problem has come."""

from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Namespace, PerSample, Record
from .._core.loop import Status
from .models.base import SourceModel


class Plan(NamedTuple):
    """What to minimise, by which method, and when to stop."""

    method: str
    model: SourceModel
    tol: float
    max_iter: int
    options: tuple[float, ...] = ()
    """The rule's own, such as a step size."""
    is_resumed: bool = False
    """Whether the start and its parameters are an earlier result's."""


class Estimate(NamedTuple):
    """The first three are (problems, 1, 1)."""

    running: Array
    converged: Array
    n_iter: Array
    W: Array
    parameters: Record
    """The source model's."""
    weight: PerSample | None = None
    """Of each sample, if they differ: (problems, 1, samples), with a mean of 1."""


def first_state(W: Array, parameters: Record, weight: PerSample | None = None) -> Estimate:
    xp, shape = namespace(W), (W.shape[0], 1, 1)
    n_iter = xp.zeros(shape, dtype=xp.finfo(W.dtype).dtype, device=W.device)
    return Estimate(n_iter == 0, n_iter > 0, n_iter, W, parameters, weight)


def rerun(estimate: Estimate, which: Array) -> Estimate:
    """With these problems running again, and no others."""
    return estimate._replace(running=which, converged=estimate.converged & ~which)


def has_adapted(estimate: Estimate) -> Array:
    """Where an adaptive model is in use. Until then its first parameter is zero, and log cosh stands in."""
    return namespace(estimate.W).any(estimate.parameters[0] != 0, axis=(-2, -1), keepdims=True)


def count_samples(Z: Array, estimate: Estimate) -> Array:
    """How many samples of equal weight each problem's are worth, as (problems, 1, 1)."""
    xp, n_samples = namespace(Z), Z.shape[-1]
    if estimate.weight is None:
        return xp.full(estimate.n_iter.shape, n_samples, dtype=xp.finfo(Z.dtype).dtype, device=Z.device)
    return n_samples / xp.mean(estimate.weight.array**2, axis=-1, keepdims=True)


def is_flat(xp: Namespace, gradient: Array, tol: Array | float) -> Array:
    """The stop rule."""
    return xp.max(xp.abs(gradient), axis=(-2, -1), keepdims=True) < tol


def outcome(xp: Namespace, end: Estimate, max_iter: int, is_deficient: bool) -> tuple[Array, Array, Array]:
    """`n_iter`, `converged` and `status`, as a result has them."""
    n_iter, converged = end.n_iter[..., 0, 0], end.converged[..., 0, 0]
    status = xp.zeros_like(n_iter) + int(Status.DIVERGED)
    for ended_so, code in ((n_iter >= max_iter, Status.MAX_ITER), (converged, Status.CONVERGED)):
        status = xp.where(ended_so, int(Status.RANK_DEFICIENT if is_deficient else code), status)
    return xp.astype(n_iter, xp.int64), converged, xp.astype(status, xp.int8)
