"""Stacks of permutations. Entry k of an order is the source that goes to place k."""

from ..._core.backends import namespace
from ..._core.interfaces import Array
from ..._core.stacks import pad


def identity_orders(like: Array) -> Array:
    """The identity order for each entry of a (count, sources, ...) array."""
    xp = namespace(like)
    return xp.broadcast_to(xp.arange(like.shape[1], device=like.device), like.shape[:2])


def permuted(rows: Array, order: Array) -> Array:
    """(count, sources, ...) with the sources of each entry in its order. Given orders, it composes them."""
    xp, (count, size) = namespace(rows), order.shape
    numbers = order + size * xp.arange(count, device=order.device)[:, None]
    stack = xp.reshape(rows, (count * size, *rows.shape[2:]))
    return xp.reshape(xp.take(stack, xp.reshape(numbers, (-1,)), axis=0), rows.shape)


def pooled(values: Array, size: int) -> Array:
    """Sums of `size` consecutive entries of the first axis."""
    xp, count = namespace(values), -(-values.shape[0] // size)
    return xp.sum(xp.reshape(pad(values, count * size, 0), (count, size, *values.shape[1:])), axis=1)


def as_matrices(order: Array, like: Array) -> Array:
    """(count, sources, places), with a 1 where the source goes to the place."""
    xp = namespace(order)
    return xp.astype(order[:, None, :] == xp.arange(order.shape[1], device=order.device)[:, None], like.dtype)
