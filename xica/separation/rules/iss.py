"""Iterative source steering (Scheibler and Ono 2020). Each source k in turn is taken out of all rows::

    v_m = E[phi_m y_m conj(y_k)] / E[phi_m |y_k|^2]  for m != k
    v_k = 1 - E[phi_k |y_k|^2]^(-1/2)
    W   = W - v w_k^H

The paper makes a pass for each k. Those means are entries of the U_m, so the code takes them all from one.
"""

import functools

from ..._core.interfaces import Array, Namespace
from ..._core.linalg import adjoint, identity
from ..._core.samples import correlation, weighted_covariances
from ..._core.stacks import spans
from .bound import Bound, definite, each_of, in_turn, moments_with

_MOST_STEERED_AT_ONCE = 24  # Beyond it, further passes cost less than all of every U_k.


def iss(xp: Namespace, bound: Bound) -> tuple[Array, Array]:
    W, size = bound.W, bound.W.shape[-2]
    if size <= _MOST_STEERED_AT_ONCE:
        return _steer(xp, bound.covariances(), slice(0, size)) @ W, bound.gradient()
    for block in spans(size, _MOST_STEERED_AT_ONCE):
        U, across = bound.mean(functools.partial(_corners, xp, block), W)
        is_outside = 1 - xp.sum(identity(xp, W)[:, block], axis=-1, keepdims=True)
        W = is_outside * W + _steer(xp, definite(xp, U), block, is_outside * across) @ W[..., block, :]
    return W, bound.gradient()


def _corners(xp: Namespace, block: slice, z: Array, _: Array, phi: Array, W: Array) -> tuple[Array, Array]:
    """Steering a block of sources needs its corner of each U_m, and row m of U_m in its columns."""
    y = W @ z
    return weighted_covariances(xp, y[..., block, :], phi), correlation(xp, phi * y, y[..., block, :])


def _steer(xp: Namespace, U: Array, block: slice, across: Array | None = None) -> Array:
    """How much of the block's sources each row holds, once they have been taken out in turn."""

    def take_out(T: Array, e_k: Array) -> Array:
        row = e_k.mT @ T
        overlap, energy = moments_with(xp, U, T, row)
        if across is not None:
            overlap = overlap + across @ adjoint(xp, row)
        return T - xp.where(xp.real(e_k) > 0, 1 - 1 / xp.sqrt(energy), overlap / energy) @ row

    T = identity(xp, U[..., 0])[:, block]
    return in_turn(xp, take_out, T, T, each_of(block))
