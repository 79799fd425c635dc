"""The steps E, in ``W <- (I + E) W``, that the quasi-Newton method chooses from."""

import math
from typing import NamedTuple

from .._core.interfaces import Array, Namespace
from .._core.linalg import adjoint, diagonal, identity, is_complex, power, total_power

_MEMORY = 7
_LEAST_CURVATURE = 0.01
_DAMPING = 4  # Far from a minimum, no entry of a preconditioned step exceeds about its inverse.


class Memory(NamedTuple):
    """The last steps and the changes of the gradient over them, oldest first, a flattened row each."""

    steps: Array
    changes: Array

    @classmethod
    def empty(cls, xp: Namespace, W: Array) -> "Memory":
        zeros = xp.zeros((W.shape[0], _MEMORY, W.shape[-1] ** 2), dtype=W.dtype, device=W.device)
        return cls(zeros, zeros)

    def extended(self, xp: Namespace, step: Array, change: Array) -> "Memory":
        bend = dot(xp, step, change)
        is_convex = (bend > 0) & (bend < math.inf)
        return Memory._make(
            xp.where(is_convex, xp.concat([past[:, 1:, :], _row(xp, latest)], axis=1), past)
            for past, latest in zip(self, (step, change), strict=True)
        )


def dot(xp: Namespace, left: Array, right: Array) -> Array:
    return xp.real(_row(xp, left) @ adjoint(xp, _row(xp, right)))


def _row(xp: Namespace, matrix: Array) -> Array:
    return xp.reshape(matrix, (matrix.shape[0], 1, -1))


def lbfgs(xp: Namespace, gradient: Array, curvature: Array, memory: Memory) -> Array:
    """The L-BFGS direction. Each of the two usual loops over the memory is a triangular solve."""
    S, Y, flat = memory.steps, memory.changes, _row(xp, gradient)
    overlaps = xp.real(S @ adjoint(xp, Y))
    own = diagonal(xp, overlaps)
    inverse = xp.linalg.inv(xp.triu(overlaps) + xp.where(own > 0, 0.0, identity(xp, overlaps)))
    alpha = inverse @ xp.real(S @ adjoint(xp, flat))
    rest = xp.reshape(flat - xp.matmul(alpha.mT, Y), gradient.shape)
    direction = _row(xp, _precondition(xp, rest, curvature, xp.abs(gradient)))
    beta = inverse.mT @ (own * alpha - xp.real(Y @ adjoint(xp, direction)))
    return -xp.reshape(direction + xp.matmul(beta.mT, S), gradient.shape)


def _precondition(xp: Namespace, vector: Array, h: Array, steepness: Array) -> Array:
    """Entries (k, l) and (l, k) share the block ``[[h_kl, 1], [1, h_lk]]``, here made positive definite.

    This is the Hessian for independent sources (Ablin, Cardoso and Gramfort 2018).
    """
    lowest = (h + h.mT - xp.sqrt((h - h.mT) ** 2 + 4)) / 2
    wanted = xp.maximum(_DAMPING * xp.maximum(steepness, steepness.mT), _LEAST_CURVATURE)
    lifted = h + xp.maximum(wanted - lowest, 0.0)
    pairs = (lifted.mT * vector - adjoint(xp, vector)) / (lifted * lifted.mT - 1)
    # A row's scale feels G'' alone, and for complex data the slope is half G'' and half the weight.
    own = xp.maximum(2 * h - 1, 0.0) if is_complex(xp, vector) else xp.abs(h)
    return xp.where(identity(xp, h) > 0, vector / (1 + own), pairs)


def bounded_sweep(xp: Namespace, W: Array, gradient: Array, steepest: Array) -> Array:
    """An auxiliary-function sweep that needs no pass, as a relative step.

    No source model bends more than `steepest`, its weight at zero. On white data that gives the bound
    ``steepest / 2 |w_k - b_k|^2 - log|det W|``, whose minimum over one row has a closed form.
    """
    eye, inverse = identity(xp, W), xp.linalg.inv(W)
    targets = W - (gradient + eye) @ adjoint(xp, inverse) / steepest
    mixing, rows = inverse, []
    for k in range(W.shape[-1]):
        target, column = targets[:, k : k + 1, :], mixing[..., k : k + 1]
        overlap, length = target @ column, total_power(xp, column)
        size = xp.sqrt(power(xp, overlap))
        reach = 2 / (steepest * (size + xp.sqrt(size**2 + 4 * length / steepest)))
        rows.append(target + reach * xp.where(size > 0, overlap / size, 1) * adjoint(xp, column))
        mixing = mixing - column @ (rows[-1] @ mixing) / (rows[-1] @ column)
    return xp.concat(rows, axis=-2) @ inverse - eye
