"""The L-BFGS direction, in the relative coordinates E of ``(I + E) W``.

After a step s that changed the gradient by y, with ``rho = 1 / <s, y>``, the inverse Hessian H becomes::

    H = (I - rho s y^T) H (I - rho y s^T) + rho s s^T

The memory holds each ``rho s`` with the left factors of all later steps applied to it, as the rows of S. Then
``H = (I - S^T Y) H_0 (I - Y^T S) + S^T diag(<s, y>) S``, which takes a few products and no loop.
"""

import math
from typing import NamedTuple

from ..._core.control import entrywise
from ..._core.interfaces import Array, Namespace, Record
from ..._core.linalg import adjoint, identity, is_complex

_MEMORY = 5
_LEAST_CURVATURE = 0.01
_DAMPING = 4  # Far from a minimum, no entry of a preconditioned step exceeds about its inverse.


class Memory(NamedTuple):
    """A row for each of the last steps, in no order. Matrices are flattened."""

    S: Array
    Y: Array
    bend: Array
    """``<s, y>``."""
    age: Array


def empty_memory(xp: Namespace, W: Array) -> Memory:
    zeros = xp.zeros((W.shape[0], _MEMORY, W.shape[-1] ** 2), dtype=W.dtype, device=W.device)
    column = xp.real(zeros[..., :1])
    return Memory(
        zeros, zeros, column, column + xp.arange(_MEMORY, dtype=column.dtype, device=W.device)[:, None]
    )


def extended(
    xp: Namespace, memory: Memory, step: Array, change: Array, is_wanted: Array, is_outdated: Array
) -> Memory:
    """With this step in the place of the oldest, where it is wanted and J was convex along it.

    Where the memory `is_outdated`, it is emptied instead.
    """
    bend = dot(xp, step, change)
    is_kept, is_replaced, *columns = _aged(xp, memory.bend, memory.age, bend, is_wanted)
    latest, flags = (_row(xp, step), _row(xp, change), bend), (is_kept, is_replaced, is_outdated)
    return Memory(*_updated(xp, memory, latest, _dots(xp, memory.S, change), flags), *columns)


@entrywise
def _aged(xp: Namespace, bends: Array, age: Array, bend: Array, is_wanted: Array) -> Record:
    is_kept = is_wanted & (bend > 0) & (bend < math.inf)
    is_replaced = is_kept & (age == _MEMORY - 1)
    age = xp.where(is_replaced, 0, xp.where(is_kept, age + 1, age))
    return is_kept, is_replaced, xp.where(is_replaced, bend, bends), age


@entrywise
def _updated(xp: Namespace, old: Memory, new: Record, S_y: Array, flags: Record) -> Record:
    (s, y, bend), (is_kept, is_replaced, is_outdated) = new, flags
    S = xp.where(is_replaced, s / bend, xp.where(is_kept, old.S - S_y * (s / bend), old.S))
    return xp.where(is_outdated, 0, S), xp.where(is_replaced, y, old.Y)


def newton_step(xp: Namespace, memory: Memory, gradient: Array, curvature: Array) -> Array:
    """``H gradient``. The step to take is its negative."""
    alpha = _dots(xp, memory.S, gradient)
    rest = gradient - xp.reshape(xp.matmul(alpha.mT, memory.Y), gradient.shape)
    first = _preconditioned(
        xp, *((matrix, matrix.mT) for matrix in (rest, curvature, gradient)), identity(xp, rest)
    )
    beta = memory.bend * alpha - _dots(xp, memory.Y, first)
    return first + xp.reshape(xp.matmul(beta.mT, memory.S), gradient.shape)


@entrywise
def _preconditioned(xp: Namespace, v: Record, curvature: Record, gradient: Record, eye: Array) -> Array:
    """``H_0 v``, from the Hessian for independent sources (Ablin, Cardoso and Gramfort 2018).

    Entries (k, l) and (l, k) share its block ``[[h_kl, 1], [1, h_lk]]``, here made positive definite.
    """
    (v_kl, v_lk), (h_kl, h_lk), (g_kl, g_lk) = v, curvature, gradient
    lowest = (h_kl + h_lk - xp.sqrt((h_kl - h_lk) ** 2 + 4)) / 2
    wanted = xp.maximum(_DAMPING * xp.maximum(xp.abs(g_kl), xp.abs(g_lk)), _LEAST_CURVATURE)
    lift = xp.maximum(wanted - lowest, 0.0)
    mirrored = xp.conj(v_lk) if is_complex(xp, v_lk) else v_lk
    paired = ((h_lk + lift) * v_kl - mirrored) / ((h_kl + lift) * (h_lk + lift) - 1)
    # A row's scale feels G'' alone, and for complex data the slope is half G'' and half the weight.
    own = xp.maximum(2 * h_kl - 1, 0.0) if is_complex(xp, v_kl) else xp.abs(h_kl)
    return xp.where(xp.real(eye) > 0, v_kl / (1 + own), paired)


def dot(xp: Namespace, left: Array, right: Array) -> Array:
    """The real inner product of two matrices, as (..., 1, 1)."""
    return _dots(xp, _row(xp, left), right)


def _dots(xp: Namespace, rows: Array, matrix: Array) -> Array:
    return xp.real(rows @ adjoint(xp, _row(xp, matrix)))


def _row(xp: Namespace, matrix: Array) -> Array:
    return xp.reshape(matrix, (*matrix.shape[:-2], 1, -1))
