"""The effective number of parameters, ``h_NIC = Tr[H^-1 D]``."""

import math

from ..._core.backends import chunk_bytes, namespace
from ..._core.interfaces import Array, Namespace
from ..._core.runs import total
from ..._core.stacks import indices, join, spans, take
from .model import Clusters, derivatives, posterior, surprise, tidied, weighted_sum

MOST_COORDINATES = 4096
_FEW_COORDINATES = 64  # Looking for clusters that are apart would save less than it costs.
_SINGULAR = 1e-6  # A curvature, where that of a cluster far from all others is 1.
_APART = 1e-7  # About the relative error of leaving out what clusters share.


def effective_parameters(data: Array, clusters: Clusters) -> Array:
    """NaN where H is singular: a pseudo-inverse would silently drop a real term."""
    xp, size = namespace(data), math.prod(clusters.centers.shape[1:])
    parts = spans(clusters.zoom.shape[0], chunk_bytes(data, None) // (8 * size**2))
    runs = xp.arange(clusters.zoom.shape[0], device=data.device)
    return join([_trace(data, tidied(Clusters(*take(clusters, runs[part])))) for part in parts])


def _trace(data: Array, clusters: Clusters) -> Array:
    xp, (_, n_slots, n_features) = namespace(data), clusters.centers.shape
    if n_slots * n_features <= _FEW_COORDINATES:
        return _joint_trace(xp, data, clusters, None)
    spread, is_apart = _apart(xp, data, clusters)
    is_apart = xp.all(is_apart, axis=0)
    trace, others = xp.sum(xp.where(is_apart, spread, 0.0), axis=1), indices(~is_apart)
    if others.shape[0] * n_features > MOST_COORDINATES:
        return trace * math.nan
    return trace + _joint_trace(xp, data, clusters, others) if others.shape[0] else trace


def _apart(xp: Namespace, data: Array, clusters: Clusters) -> tuple[Array, Array]:
    """Each cluster's total variance, and whether it is a single centre that shares no samples.

    H is the identity for such a cluster, so that variance is its term of the trace.
    """

    def sums(tile: Array, zoom: Array, centers: Array, counts: Array) -> tuple[Array, ...]:
        shares, log_density = posterior(xp, tile, zoom, centers, counts)
        squares = 2 * (surprise(xp, tile, zoom, log_density) - xp.log(xp.sum(counts, axis=1, keepdims=True)))
        terms = shares, shares * (1 - shares), shares * squares[:, None, :]
        return tuple(weighted_sum(xp, term, tile) for term in terms)

    owners, zoom, _, counts = clusters
    mass, overlap, squares = total(sums, data, owners, counts.shape[1], *clusters[1:])
    is_apart = (counts == 1) & (overlap * (1 + zoom[:, None] ** 2) < _APART * mass)
    return xp.where(counts > 0, xp.abs(squares) / mass, 0.0), is_apart | (counts == 0)


def _joint_trace(xp: Namespace, data: Array, clusters: Clusters, slots: Array | None) -> Array:
    at = derivatives(data, clusters, of_centers=True, of_counts=False, slots=slots)
    counts = clusters.counts if slots is None else xp.take(clusters.counts, slots, axis=1)
    H, D = at.information(xp)
    curvature, axes = xp.linalg.eigh(H)
    # Pulling a cluster's centres apart changes no sample's likelihood at first order, so D is zero there.
    inner = xp.where(counts > 1, 1 - xp.linalg.eigvalsh(at.spread)[..., -1], 1.0)
    is_regular = xp.minimum(curvature[:, 0], xp.min(inner, axis=1)) > _SINGULAR
    return xp.where(is_regular, xp.sum(xp.sum(axes * (D @ axes), axis=1) / curvature, axis=1), math.nan)
