"""Moves that shift centres between clusters, and leave the clusters where they are."""

import math
from collections.abc import Iterator

from ..._core.interfaces import Array, Namespace
from ..._core.linalg import identity
from .model import Clusters, Derivatives, Move, marked

_TRIED_AFTER = (1, 3)  # Transfers, and again after the last.


def transfers(xp: Namespace, clusters: Clusters, at: Derivatives, can_give: Array) -> Iterator[Move]:
    """Chosen greedily, on a quadratic model of the likelihood in the counts."""
    _, _, centers, counts = clusters
    n_runs, n_slots = counts.shape
    per_center = xp.where(counts > 0, 1 / counts, 0.0)
    slope, curvature = (
        at.mass * per_center,
        _count_curvature(xp, at) * per_center[..., None] * per_center[:, None, :],
    )
    own = xp.linalg.diagonal(curvature)
    stiffness = own[..., None] + own[:, None, :] - 2 * curvature
    is_pair = (identity(xp, curvature) == 0) & can_give[..., None] & (counts[:, None, :] > 0)
    trusted, shift, offered = xp.ceil(counts / 2), xp.zeros_like(counts), xp.zeros_like(counts)
    n_steps = 2 * n_slots
    for step in range(1, n_steps + 1):
        pull = slope - (curvature @ shift[..., None])[..., 0]
        pull = pull[:, None, :] - pull[..., None]  # From the row's cluster to the column's.
        room = xp.where(
            is_pair, xp.minimum((trusted + shift)[..., None], (2 * trusted - shift)[:, None, :]), 0.0
        )
        amount = xp.minimum(xp.clip(xp.round(pull / (xp.abs(stiffness) + 1e-300)), min=1.0), room)
        # The first transfer is tried even if the model doubts it.
        gain = xp.where(room > 0, amount * (pull - amount * stiffness / 2), -math.inf)
        gain, amount = xp.reshape(gain, (n_runs, -1)), xp.reshape(amount, (n_runs, -1))
        pair, is_taken = xp.argmax(gain, axis=1), xp.max(gain, axis=1) > (0 if step > 1 else -math.inf)
        amount = xp.where(is_taken[:, None], xp.take_along_axis(amount, pair[:, None], axis=1), 0.0)
        shift = shift + amount * (marked(xp, pair % n_slots, counts) - marked(xp, pair // n_slots, counts))
        is_last = step == n_steps or not xp.any(is_taken)
        if is_last or step in _TRIED_AFTER:
            yield xp.any(shift != offered, axis=1), centers, counts + shift
            offered = shift
        if is_last:
            return


def _count_curvature(xp: Namespace, at: Derivatives) -> Array:
    """Minus the second derivative in the relative counts. The centres follow, where `at` says how."""
    n_slots = at.mass.shape[1]
    direct = at.products[:, -n_slots:, -n_slots:]
    if at.products.shape[1] == n_slots:
        return direct
    curvature, axes = xp.linalg.eigh(at.information(xp)[0])
    coupling = axes.mT @ (at.products[:, :-n_slots, -n_slots:] / at.roots(xp))
    return direct - coupling.mT @ (coupling / xp.clip(curvature, min=1e-8)[..., None])
