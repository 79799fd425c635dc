"""A start for the search by divisive clustering: clusters that are much too wide are cut in two, repeatedly.

A cut costs a few EM steps, where a round of the search ascends from each of several moves. Until the end the
clusters' weights are free, so no centres are stranded in a branch that does not need them.
"""

import math

from ..._core.backends import namespace
from ..._core.control import choose
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import row_power, tiny
from ..._core.runs import Arrays, shared_product, total
from ..fusing import fusible
from .model import Clusters, LongAxis, first_moments, posterior

_CUT_VARIANCE = 2.0  # Clusters are cut above this variance. They are unstable above 1.
_LEAST_RELATIVE_EXCESS = 0.25  # A cluster's excess variance must be this share of the widest one's.
_STEPS = 3


def divisive_start(data: Array, owners: Array, inverse_sigma: Array, n_centers: int) -> Clusters:
    xp = namespace(data)
    centers = xp.zeros((owners.shape[0], 1, data.shape[1] - 1), dtype=data.dtype, device=data.device)
    clusters = Clusters(owners, inverse_sigma, centers, xp.ones_like(centers[..., 0]))
    is_growing = inverse_sigma > 0
    for _ in range(n_centers):
        *relaxed, variance, axis = _relaxed(data, clusters)
        clusters = choose(xp, is_growing, Clusters(owners, inverse_sigma, *relaxed), clusters)
        is_cut = _to_cut(xp, clusters.counts, variance, n_centers) & is_growing[:, None]
        if not xp.any(is_growing := xp.any(is_cut, axis=1)):
            break
        leaving = xp.where(is_cut, clusters.counts / 2, 0.0)
        clusters = LongAxis(variance, axis).split(clusters, leaving).packed()
    return clusters._replace(counts=_apportioned(xp, clusters.counts, n_centers))


@fusible
def _relaxed(data: Array, clusters: Clusters) -> Arrays:
    """EM steps with the masses as counts, and with each a power iteration for the clusters' long axes."""
    xp, (owners, inverse_sigma, centers, mass) = namespace(data), clusters
    # Any start will do that no symmetry of the data is likely to make orthogonal to a long axis.
    start = xp.asarray([math.cos(i) for i in range(centers.shape[-1])], dtype=mass.dtype, device=mass.device)
    n_slots, axis = centers.shape[1], start + xp.zeros_like(centers)
    for _ in range(_STEPS):
        (sums,) = total(data, owners, _moments, 2 * n_slots, Clusters(*clusters[:2], centers, mass), axis)
        means = sums / (xp.concat([sums[:, :n_slots, -1:]] * 2, axis=1) + tiny(xp, sums))
        mean, along = means[:, :n_slots, :-1], means[:, n_slots:, :]
        axis = along[..., :-1] - along[..., -1:] * mean
        variance = xp.sqrt(row_power(xp, axis))
        axis = axis / (variance + tiny(xp, sums))
        centers, mass = inverse_sigma[:, None, None] * mean, xp.where(mass > 0, sums[:, :n_slots, -1], 0.0)
    return centers, mass, inverse_sigma[:, None] ** 2 * variance[..., 0], axis


def _moments(xp: Namespace, tile: Array, clusters: Clusters, axis: Array) -> Arrays:
    shares = posterior(xp, tile, clusters)[0]
    along = shares * shared_product(xp, axis, tile[:, :-1, :])
    return (first_moments(xp, xp.concat([shares, along], axis=1), tile),)


def _to_cut(xp: Namespace, mass: Array, variance: Array, n_centers: int) -> Array:
    """The widest clusters, as far as there are centres for them."""
    excess = xp.where(variance > _CUT_VARIANCE, mass * (variance - 1), 0.0)
    n_spare = n_centers - xp.count_nonzero(mass, axis=1, keepdims=True)
    is_wide = excess > _LEAST_RELATIVE_EXCESS * xp.max(excess, axis=1, keepdims=True)
    return is_wide & (_ranks(xp, excess) < n_spare)


def _apportioned(xp: Namespace, mass: Array, n_centers: int) -> Array:
    """One centre for each cluster, and the rest in proportion to the mass, by largest remainders."""
    least = xp.astype(mass > 0, mass.dtype)
    n_spare = n_centers - xp.sum(least, axis=1, keepdims=True)
    claim = xp.maximum(n_centers * mass - least, 0.0)
    quota = claim * (n_spare / (xp.sum(claim, axis=1, keepdims=True) + 1e-300))
    whole = xp.floor(quota)
    n_left = n_spare - xp.sum(whole, axis=1, keepdims=True)
    places = xp.astype(_ranks(xp, quota - whole + least), mass.dtype)
    return least + whole + xp.astype(places < n_left, mass.dtype)


def _ranks(xp: Namespace, values: Array) -> Array:
    """0 for the largest of each row, 1 for the next, and so on."""
    return xp.argsort(xp.argsort(-values, axis=1, stable=True), axis=1)
