"""What every method is given and hands on: the plan, and how far each problem has come."""

from typing import NamedTuple

from .._core.backends import namespace
from .._core.interfaces import Array, Namespace, Record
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


class Estimate(NamedTuple):
    """The first three are (problems, 1, 1)."""

    running: Array
    converged: Array
    n_iter: Array
    W: Array
    parameters: Record
    """The source model's."""


def first_state(W: Array, parameters: Record) -> Estimate:
    xp, shape = namespace(W), (W.shape[0], 1, 1)
    n_iter = xp.zeros(shape, dtype=xp.float32, device=W.device)
    return Estimate(n_iter == 0, n_iter > 0, n_iter, W, parameters)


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
