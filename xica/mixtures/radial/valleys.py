"""Which components of a fitted density are one cluster: those with no valley of samples between them.

The best density of equal, round components covers a long or wide cluster with several. This is on the host.
"""

import math

import numpy as np

from ..._core.interfaces import Array

# Places on the line from one mean, at 0, to the other, at 1. Samples are counted in a window around each.
_PLACES, _HALF_WIDTH = np.array([0, 1, 1 / 3, 1 / 2, 2 / 3]), 0.2
_CLEAR_VALLEY = 2.2  # In standard errors. benchmarks/rbbm_clusters.py shows what it finds and misses.


def join_components(X: Array, weights: Array, labels: Array, places: Array) -> Array:
    """A cluster for each component, counted in their order. `labels` are the samples' components."""
    members = [np.flatnonzero((labels == number) & (weights > 0)) for number in range(len(places))]
    means, cluster = places.astype(float), np.arange(len(places))
    # The nearest two clusters that have not been tried go next. Other pairs count as infinitely far.
    distances = np.stack([np.linalg.norm(means - mean, axis=1) for mean in means])
    np.fill_diagonal(distances, np.inf)
    while distances.min() < np.inf:
        a, b = np.unravel_index(distances.argmin(), distances.shape)
        distances[a, b] = distances[b, a] = np.inf
        if _valley_depth(X, weights, members[a], members[b]) > _CLEAR_VALLEY:
            continue
        members[a], cluster[cluster == b] = np.concat([members[a], members[b]]), a
        if len(members[a]):
            means[a] = np.average(X[members[a]], axis=0, weights=weights[members[a]])
        is_other = (cluster == np.arange(len(cluster))) & (cluster != a)
        distances[a] = distances[:, a] = np.where(is_other, np.linalg.norm(means - means[a], axis=1), np.inf)
        distances[b] = distances[:, b] = np.inf
    return np.unique(cluster, return_inverse=True)[1]


def _valley_depth(X: Array, weights: Array, one: Array, other: Array) -> float:
    """By how many standard errors the samples thin out between two groups' means."""
    if min(weights[one].sum(), weights[other].sum()) < 2:
        return 0
    means = [np.average(X[rows], axis=0, weights=weights[rows]) for rows in (one, other)]
    counts = np.zeros(len(_PLACES))
    for rows, mean, far, places in zip((one, other), means, means[::-1], (_PLACES, 1 - _PLACES), strict=True):
        # Each sample is left out of its own mean. Otherwise, in many dimensions, any cut shows a gap.
        one_copy, offsets = np.minimum(weights[rows, None], 1), X[rows] - mean
        near = -offsets * one_copy / (weights[rows].sum() - one_copy)
        line = far - mean - near
        position = np.vecdot(offsets - near, line) / np.vecdot(line, line)
        counts += weights[rows] @ (abs(position[:, None] - places) < _HALF_WIDTH)
    # The root of a count has the variance 1/4.
    return math.sqrt(2) * (math.sqrt(counts[:2].min()) - math.sqrt(counts[2:].min()))
