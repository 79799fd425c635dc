"""Changes of the counts, which no climb can make: splits, and moves of a single centre."""

import functools
import math
from collections.abc import Iterator

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import identity
from ..._core.runs import total
from .climb import MOST_NEWTON_COORDINATES
from .model import (
    Clusters,
    Move,
    Shape,
    derivatives,
    first_moments,
    marked,
    posterior,
    scores,
    squared_distances,
    surprise,
    weighted_sum,
)
from .transfers import transfers

_PROBES = (-4.0, -2.0, -1.0, 1.0, 2.0, 4.0)  # Along a cluster's long axis, in its standard deviations.
_N_SWAPS = 4
_OUT_OF_REACH = 10  # A loss over a gain. It is 6 on even data, where the neighbours can make up for a loss.
_WORTH_A_RESCUE = 0.1  # The worst sample's gain over a loss. Those around it gain too.
_SHARPNESS = 32  # A power that leaves little but the largest term of a sum.


def proposals(data: Array, clusters: Clusters) -> Iterator[Move]:
    xp = namespace(data)
    is_small = math.prod(clusters.centers.shape[1:]) <= MOST_NEWTON_COORDINATES
    at = derivatives(data, clusters, of_centers=is_small, of_counts=True)
    variances, axes = xp.linalg.eigh(at.spread)
    shape = Shape(variances[..., -1], axes[..., -1])
    yield _halves(xp, clusters, shape)
    yield from _peels(xp, data, clusters, shape)
    if clusters.counts.shape[1] > 1:
        loss = _losses(xp, clusters, at.mass)
        yield _rescue(xp, data, clusters, at.value, loss)
        # No cluster gains more than about this from a further centre.
        most_gain = xp.max(at.mass * xp.clip(shape.variance / 2, min=math.log(2)), axis=1, keepdims=True)
        can_give = (clusters.counts > 1) | (loss < _OUT_OF_REACH * most_gain)
        if xp.any(can_give):
            yield from transfers(xp, clusters, at, can_give)
            yield from _swaps(xp, clusters, at.mass, shape, xp.where(can_give, loss, math.inf))


def _halves(xp: Namespace, clusters: Clusters, shape: Shape) -> Move:
    """Split every cluster that is unstable."""
    leaving = xp.where(shape.variance > 1 + 1e-9, xp.floor(clusters.counts / 2), 0.0)
    return xp.any(leaving > 0, axis=1), *shape.split(clusters, leaving)[2:]


def _peels(xp: Namespace, data: Array, clusters: Clusters, shape: Shape) -> Iterator[Move]:
    """One centre leaves its cluster for a tail. That can pay while the cluster is still stable."""
    owners, zoom, centers, counts = clusters
    if not xp.any(counts > 1):
        return
    n_runs, n_slots, n_features = centers.shape
    reach = xp.sqrt(xp.abs(shape.variance))[..., None] * shape.axis
    probes = xp.concat([centers + distance * reach for distance in _PROBES], axis=1)
    (gain,) = total(
        functools.partial(_peel_gains, xp), data, owners, probes.shape[1], zoom, centers, counts, probes
    )
    gain = xp.where(counts[:, None, :] > 1, xp.reshape(gain, (n_runs, -1, n_slots)), -math.inf)
    half = len(_PROBES) // 2
    probes = xp.reshape(probes, (n_runs, 2, -1, n_features))
    for side in range(2):
        best = xp.argmax(xp.reshape(gain[:, side * half : (side + 1) * half, :], (n_runs, -1)), axis=1)
        place = xp.take_along_axis(probes[:, side, ...], best[:, None, None], axis=1)
        yield xp.any(counts > 1, axis=1), *_relocated(xp, centers, counts, best % n_slots, place)


def _peel_gains(
    xp: Namespace, tile: Array, zoom: Array, centers: Array, counts: Array, probes: Array
) -> tuple[Array]:
    shares, log_density = posterior(xp, tile, zoom, centers, counts)
    arriving = scores(xp, tile[:, :-1, :], zoom, probes, 1 / xp.sum(counts, axis=1, keepdims=True))
    arriving -= log_density[:, None, :]
    ratio = xp.exp(xp.clip(xp.reshape(arriving, (shares.shape[0], -1, *shares.shape[1:])), -100.0, 600.0))
    ratio += (1 - shares / xp.clip(counts, min=2.0)[..., None])[:, None, :, :]
    return (weighted_sum(xp, xp.reshape(xp.log(ratio), arriving.shape), tile),)


def _relocated(
    xp: Namespace, centers: Array, counts: Array, donor: Array, place: Array
) -> tuple[Array, Array]:
    counts = counts - marked(xp, donor, counts)
    return xp.concat([centers, place], axis=1), xp.concat([counts, xp.ones_like(counts[:, :1])], axis=1)


def _losses(xp: Namespace, clusters: Clusters, mass: Array) -> Array:
    """What it would cost each cluster to give up a centre, while the others stay as they are."""
    _, _, centers, counts = clusters
    is_other = (identity(xp, centers) == 0) & (counts[:, None, :] > 0)
    own, other = mass[..., None], mass[:, None, :]
    merging = own * other / (own + other) * squared_distances(xp, centers) / 2
    loss = xp.min(xp.where(is_other, merging, math.inf), axis=-1) + mass * math.log(2)
    loss = xp.where(counts > 1, mass * xp.log(counts / (counts - 1)), loss)
    return xp.where(counts > 0, loss, math.inf)


def _rescue(xp: Namespace, data: Array, clusters: Clusters, value: Array, loss: Array) -> Move:
    """The centre that is missed least goes to the sample that is explained worst."""
    owners, zoom, centers, counts = clusters
    usual = xp.clip(zoom**2 / 2 - value, min=1.0)
    (sums,) = total(
        functools.partial(_surprises, xp), data, owners, counts.shape[1], zoom, centers, counts, usual
    )
    worst = sums[:, 1, -1] / sums[:, 0, -1]
    gain = sums[:, 0, -1] / worst**_SHARPNESS * (worst * usual - xp.log(xp.sum(counts, axis=1)))
    place = zoom[:, None, None] * sums[:, 1:, :-1] / sums[:, 1:, -1:]
    is_worthwhile = gain > _WORTH_A_RESCUE * xp.min(loss, axis=1)
    return is_worthwhile, *_relocated(xp, centers, counts, xp.argmin(loss, axis=1), place)


def _surprises(
    xp: Namespace, tile: Array, zoom: Array, centers: Array, counts: Array, usual: Array
) -> tuple[Array]:
    """The first moments under two high powers of the surprise."""
    log_density = posterior(xp, tile, zoom, centers, counts)[1]
    relative = xp.clip(surprise(xp, tile, zoom, log_density) / usual[:, None], 1e-8, 1e8)
    sharpened = relative**_SHARPNESS
    return (first_moments(xp, xp.stack([sharpened, sharpened * relative], axis=1), tile),)


def _swaps(xp: Namespace, clusters: Clusters, mass: Array, shape: Shape, loss: Array) -> Iterator[Move]:
    """A centre that is hardly missed goes to split a wide cluster."""
    _, _, centers, counts = clusters
    width = mass * (shape.variance - 1)
    is_possible = (identity(xp, centers) == 0) & (loss[..., None] < _OUT_OF_REACH * width[:, None, :])
    merit = xp.reshape(
        xp.where(is_possible, width[:, None, :] / 3 - loss[..., None], -math.inf), (mass.shape[0], -1)
    )
    ranking = xp.argsort(-merit, axis=1, stable=True)
    for place in range(min(_N_SWAPS, merit.shape[1])):
        pair = ranking[:, place]
        gap = marked(xp, pair % counts.shape[1], counts)[..., None]
        target = xp.sum(gap * (centers + shape.half_gap(xp)), axis=1, keepdims=True)
        moved = _relocated(xp, centers - gap * shape.half_gap(xp), counts, pair // counts.shape[1], target)
        yield xp.count_nonzero(merit > -math.inf, axis=1) > place, *moved
