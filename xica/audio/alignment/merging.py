"""Finding orders by merging: once two groups of bins agree, they move as one.

Entry k of an order is the source that goes to place k.
"""

from ..._core.backends import namespace
from ..._core.interfaces import Array
from ..._core.stacks import flat, grouped, indices, pad
from ...metrics.assignment import assign
from ..steps import Steps

_POLISHING_ROUNDS = 2


def identity_orders(like: Array) -> Array:
    """The identity order for each entry of a (count, sources, ...) array."""
    xp = namespace(like)
    return xp.broadcast_to(xp.arange(like.shape[1], device=like.device), like.shape[:2])


def permuted(rows: Array, order: Array) -> Array:
    """(count, sources, ...) with the sources of each entry in its order. Given orders, it composes them."""
    xp, (count, size) = namespace(rows), order.shape
    numbers = order + size * xp.arange(count, device=order.device)[:, None]
    return grouped(xp.take(flat(rows), flat(numbers), axis=0), count)


def pooled(values: Array, size: int) -> Array:
    """Sums of `size` consecutive entries of the first axis."""
    xp, count = namespace(values), -(-values.shape[0] // size)
    return xp.sum(grouped(pad(values, count * size, 0), count), axis=1)


def as_matrices(order: Array, like: Array) -> Array:
    """(count, sources, places), with a 1 where the source goes to the place."""
    xp = namespace(order)
    return xp.astype(order[:, None, :] == xp.arange(order.shape[1], device=order.device)[:, None], like.dtype)


def merge_neighbours(cues: list[Array], levels: int) -> tuple[Array, list[Array]]:
    """Orders that agree within runs of 2^levels entries, and the sums of each run's ordered cues."""
    if levels == 0:
        return identity_orders(cues[0]), cues
    xp, (count, size, _) = namespace(cues[0]), cues[0].shape
    pairs = [(cue[::2, ...], cue[1::2, ...]) for cue in (pad(cue, count + count % 2, 0) for cue in cues)]
    relative = assign(sum(left @ right.mT for left, right in pairs))
    merged = [permuted(right, relative) + left for left, right in pairs]
    coarse, sums = merge_neighbours(merged, levels - 1)
    return xp.reshape(xp.stack([coarse, permuted(relative, coarse)], axis=1), (-1, size))[:count, :], sums


def merge_by_affinity(affinity: Array, sizes: Array) -> Steps[Array]:
    """Orders with a large total of ``affinity[i, order[i, k], j, order[j, k]]``. `sizes` count bins.

    As in Boruvka's spanning tree, every group follows its strongest link at once, so few rounds are needed.
    After the merged groups are ordered, each member takes the order that agrees best with all the others.
    """
    xp, (count, size, *_) = namespace(affinity), affinity.shape
    if count == 1:
        return identity_orders(affinity)
    yield
    leader, relative = _follow_strongest_links(affinity, sizes)
    leaders = indices(leader == xp.arange(count, device=leader.device))
    is_member = xp.astype(leader[:, None] == leaders, affinity.dtype)
    pooling = as_matrices(relative, affinity)[:, :, None, :] * is_member[:, None, :, None]
    pooling = xp.reshape(pooling, (count * size, -1))
    square = xp.reshape(affinity, (count * size, count * size))
    yield
    half = pooling.mT @ square
    yield
    coarse = xp.reshape(half @ pooling, (leaders.shape[0], size, -1, size))
    is_other = 1 - xp.eye(leaders.shape[0], dtype=affinity.dtype, device=affinity.device)
    coarse_order = yield from merge_by_affinity(coarse * is_other[:, None, :, None], sizes @ is_member)

    yield
    order = permuted(relative, xp.take(coarse_order, xp.argmax(is_member, axis=1), axis=0))
    for _ in range(_POLISHING_ROUNDS):
        agreement = square @ xp.reshape(as_matrices(order, affinity), (count * size, size))
        order = assign(xp.reshape(agreement, (count, size, size)).mT)
    return order


def _follow_strongest_links(affinity: Array, sizes: Array) -> tuple[Array, Array]:
    """For each group, the one that it joins, and the order that agrees with that one's."""
    xp, (count, size, *_) = namespace(affinity), affinity.shape
    own, identity = xp.arange(count, device=affinity.device), identity_orders(affinity)
    squares = xp.sum(affinity * affinity, axis=1)
    strength = sum(squares[..., k] for k in range(size)) / (sizes * sizes[:, None])
    # Exact symmetry makes sure that some two groups choose each other.
    partner = xp.argmax(xp.where(own == own[:, None], -1.0, strength + strength.mT), axis=1)
    is_root = (xp.take(partner, partner) == own) & (own < partner)
    to_partner = xp.broadcast_to(partner[:, None, None, None], (count, size, 1, size))
    links = xp.take_along_axis(affinity, to_partner, axis=2)
    parent = xp.where(is_root, own, partner)
    relative = xp.where(is_root[:, None], identity, assign(links[:, :, 0, :].mT))
    # Longer chains wait for the next round, when there is more evidence.
    leader, relative = xp.take(parent, parent), permuted(relative, xp.take(relative, parent, axis=0))
    joins = xp.take(is_root, leader)
    return xp.where(joins, leader, own), xp.where(joins[:, None], relative, identity)
