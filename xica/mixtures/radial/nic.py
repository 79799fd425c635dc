"""The effective number of parameters, ``h_NIC = Tr[H^-1 D]``."""

import math

from ..._core.backends import chunk_bytes, namespace
from ..._core.interfaces import Array, Namespace
from ..._core.runs import total
from ..._core.stacks import join, spans, take
from .climb import MOST_NEWTON_COORDINATES
from .model import Clusters, derivatives, posterior, surprise, tidied, weighted_sum

MOST_COORDINATES = 4096
_SINGULAR = 1e-6  # A curvature, where that of a cluster far from all others is 1.
_APART = 1e-7  # About the relative error of leaving out what clusters share.


def effective_parameters(data: Array, clusters: Clusters) -> Array:
    """NaN where H is singular: a pseudo-inverse would silently drop a real term."""
    xp, size = namespace(data), math.prod(clusters.centers.shape[1:])
    parts = spans(clusters.zoom.shape[0], chunk_bytes(data, None) // (8 * size**2))
    runs = xp.arange(clusters.zoom.shape[0], device=data.device)
    return join([_trace(data, tidied(Clusters(*take(clusters, runs[part])))) for part in parts])


def _trace(data: Array, clusters: Clusters) -> Array:
    xp = namespace(data)
    size = math.prod(clusters.centers.shape[1:])
    if size <= MOST_NEWTON_COORDINATES:
        return _full_trace(xp, data, clusters)
    trace = _trace_if_apart(xp, data, clusters)
    return (
        trace if size > MOST_COORDINATES or not xp.any(xp.isnan(trace)) else _full_trace(xp, data, clusters)
    )


def _trace_if_apart(xp: Namespace, data: Array, clusters: Clusters) -> Array:
    """Where single centres share no samples, H is the identity, and D holds each cluster's spread."""

    def sums(tile: Array, zoom: Array, centers: Array, counts: Array) -> tuple[Array, ...]:
        shares, log_density = posterior(xp, tile, zoom, centers, counts)
        squares = 2 * (surprise(xp, tile, zoom, log_density) - xp.log(xp.sum(counts, axis=1, keepdims=True)))
        return tuple(weighted_sum(xp, shares * own, tile) for own in (1, 1 - shares, squares[:, None, :]))

    owners, zoom, _, counts = clusters
    mass, overlap, squares = total(sums, data, owners, counts.shape[1], *clusters[1:])
    is_apart = (counts == 1) & (overlap * (1 + zoom[:, None] ** 2) < _APART * mass)
    trace = xp.sum(xp.where(counts > 0, xp.abs(squares) / mass, 0.0), axis=1)
    return xp.where(xp.all(is_apart | (counts == 0), axis=1), trace, math.nan)


def _full_trace(xp: Namespace, data: Array, clusters: Clusters) -> Array:
    at = derivatives(data, clusters, of_centers=True, of_counts=False)
    H, D = at.information(xp)
    curvature, axes = xp.linalg.eigh(H)
    # Pulling a cluster's centres apart changes no sample's likelihood at first order, so D is zero there.
    inner = xp.where(clusters.counts > 1, 1 - xp.linalg.eigvalsh(at.spread)[..., -1], 1.0)
    is_regular = xp.minimum(curvature[:, 0], xp.min(inner, axis=1)) > _SINGULAR
    return xp.where(is_regular, xp.sum(xp.sum(axes * (D @ axes), axis=1) / curvature, axis=1), math.nan)
