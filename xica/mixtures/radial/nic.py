"""The effective number of parameters, ``h_NIC = Tr[H^-1 D]``."""

import math

from ..._core.backends import chunk_bytes, namespace
from ..._core.interfaces import Array, Namespace
from ..._core.runs import Arrays, total
from ..._core.stacks import join, spans
from .model import Clusters, Derivatives, derivatives, deviance, merged, posterior, weighted_sum

MOST_COORDINATES = 4096
_FEW_COORDINATES = 64  # Looking for clusters that are apart would save less than it costs.
_SINGULAR = 1e-6  # The least eigenvalue of H. That of a cluster far from all others is 1.
_APART = 1e-7  # About the relative error of leaving out what clusters share.


def effective_parameters(data: Array, clusters: Clusters) -> Array:
    """NaN where H is singular: a pseudo-inverse would silently drop a real term."""
    n_runs, n_slots, n_features = clusters.centers.shape
    parts = spans(n_runs, chunk_bytes(data, None) // (8 * (n_slots * n_features) ** 2))
    return join([_trace(data, merged(Clusters(*(field[part, ...] for field in clusters)))) for part in parts])


def _trace(data: Array, clusters: Clusters) -> Array:
    xp, (_, n_slots, n_features) = namespace(data), clusters.centers.shape
    if n_slots * n_features <= _FEW_COORDINATES:
        return _joint_trace(xp, data, clusters, n_slots)
    spread, is_apart = _apart(xp, data, clusters)
    is_apart = xp.all(is_apart, axis=0)
    trace, n_others = xp.sum(xp.where(is_apart, spread, 0.0), axis=1), int(xp.count_nonzero(~is_apart))
    if n_others * n_features > MOST_COORDINATES:
        return trace * math.nan
    others_first = xp.argsort(xp.astype(is_apart, xp.int8), stable=True)
    clusters = Clusters(*clusters[:2], *(xp.take(array, others_first, axis=1) for array in clusters[2:]))
    return trace + _joint_trace(xp, data, clusters, n_others) if n_others else trace


def _apart(xp: Namespace, data: Array, clusters: Clusters) -> tuple[Array, Array]:
    """Each cluster's total variance, and whether it is a single centre that shares no samples.

    H is the identity for such a cluster, so that variance is its term of the trace.
    """

    owners, inverse_sigma, _, counts = clusters
    mass, overlap, squares = total(data, owners, _overlaps, counts.shape[1], clusters)
    is_apart = (counts == 1) & (overlap * (1 + inverse_sigma[:, None] ** 2) < _APART * mass)
    return xp.where(counts > 0, xp.abs(squares) / mass, 0.0), is_apart | (counts == 0)


def _overlaps(xp: Namespace, tile: Array, clusters: Clusters) -> Arrays:
    """The sums of r, of ``r (1 - r)``, and of r times the squared distance from a lone centre."""
    (_, inverse_sigma, _, counts), (shares, log_density) = clusters, posterior(xp, tile, clusters)
    squares = 2 * (deviance(xp, tile, inverse_sigma, log_density) - xp.log(xp.sum(counts, axis=1))[:, None])
    terms = shares, shares * (1 - shares), shares * squares[:, None, :]
    return tuple(weighted_sum(xp, term, tile) for term in terms)


def _joint_trace(xp: Namespace, data: Array, clusters: Clusters, n_free: int) -> Array:
    at = Derivatives(*derivatives(data, clusters, of="scores", n_free=n_free))
    H, D = at.information(xp)
    curvature, axes = xp.linalg.eigh(H)
    # Pulling a cluster's centres apart changes no sample's likelihood at first order, so D is zero there.
    inner = xp.where(clusters.counts[:, :n_free] > 1, 1 - xp.linalg.eigvalsh(at.spread)[..., -1], 1.0)
    is_regular = xp.minimum(curvature[:, 0], xp.min(inner, axis=1)) > _SINGULAR
    return xp.where(is_regular, xp.sum(xp.sum(axes * (D @ axes), axis=1) / curvature, axis=1), math.nan)
