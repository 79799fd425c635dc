"""The moves of the local search. They change the clusters' counts, which an ascent holds fixed."""

import math
from collections.abc import Iterator

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import identity
from ..._core.runs import Arrays, clamped, total
from ..fusing import fusible
from . import model
from .model import Clusters, Derivatives, LongAxis, Moves, one_hot, posterior

_PROBES = (-4.0, -2.0, -1.0, 1.0, 2.0, 4.0)  # Along a cluster's long axis, in its standard deviations.
_N_SWAPS = 4
# No centre is moved whose loss is over this many times the possible gain. On evenly spread data a ratio of 6
# can still pay, since the neighbouring clusters make up for the loss.
_MOST_LOSS_RATIO = 10
# A centre is tried at the worst outlier if that sample alone gains this share of the loss, since the samples
# around it gain too.
_LEAST_OUTLIER_GAIN = 0.1
_POWER = 32  # A power that leaves little but the largest term of a sum.


def proposals(data: Array, clusters: Clusters) -> Iterator[Moves]:
    """Each kind of move that applies to some run."""
    xp, at = namespace(data), Derivatives(*model.derivatives(data, clusters, of="responsibilities"))
    variances, axes = xp.linalg.eigh(at.spread)
    shape = LongAxis(variances[..., -1], axes[..., -1])
    yield _halves(xp, clusters, shape)
    if xp.any(is_shared := clusters.counts > 1):
        yield _to_tails(xp, data, clusters, shape, xp.any(is_shared, axis=1, keepdims=True))
    if clusters.counts.shape[1] > 1:
        loss, can_give = _losses(data, clusters, at.mass, shape.variance)
        yield _to_outlier(xp, data, clusters, at.value, loss)
        if xp.any(can_give):
            yield _transfer(xp, clusters, at, can_give)
            yield _swaps(xp, clusters, at.mass, shape, xp.where(can_give, loss, math.inf))


def _halves(xp: Namespace, clusters: Clusters, shape: LongAxis) -> Moves:
    """Split in half every cluster that is unstable, which it is if its largest variance is above 1."""
    leaving = xp.where(shape.variance > 1 + 1e-9, xp.floor(clusters.counts / 2), 0.0)
    _, _, centers, counts = shape.split(clusters, leaving)
    return xp.any(leaving > 0, axis=1, keepdims=True), centers[:, None, ...], counts[:, None, :]


def _to_tails(xp: Namespace, data: Array, clusters: Clusters, shape: LongAxis, applies: Array) -> Moves:
    """One centre leaves its cluster for either tail. That can pay while the cluster is still stable."""
    gain, probes = _probed(data, clusters, shape)
    best, n_slots = xp.argmax(gain, axis=-1), clusters.counts.shape[1]
    places = xp.take_along_axis(xp.reshape(probes, (*gain.shape, -1)), best[..., None, None], axis=2)
    return xp.broadcast_to(applies, best.shape), *_relocated(xp, clusters, best % n_slots, places)


@fusible
def _probed(data: Array, clusters: Clusters, shape: LongAxis) -> Arrays:
    """The gain if one centre went from its cluster to each of `_PROBES`, by tail; and those places."""
    xp, (owners, _, centers, counts) = namespace(data), clusters
    reach = xp.sqrt(xp.abs(shape.variance))[..., None] * shape.axis
    probes = xp.concat([centers + distance * reach for distance in _PROBES], axis=1)
    (gain,) = total(data, owners, _probe_gains, probes.shape[1], probes, clusters)
    gain = xp.where(counts[:, None, :] > 1, gain, -math.inf)
    return xp.reshape(gain, (gain.shape[0], 2, -1)), probes


def _probe_gains(xp: Namespace, tile: Array, probes: Array, clusters: Clusters) -> Arrays:
    (_, inverse_sigma, _, counts), (shares, log_density) = clusters, posterior(xp, tile, clusters)
    arriving = model.scores(xp, tile, inverse_sigma, probes, 1 / xp.sum(counts, axis=1, keepdims=True))
    arriving -= log_density[:, None, :]
    ratio = xp.exp(clamped(xp, xp.reshape(arriving, (shares.shape[0], -1, *shares.shape[1:])), -100.0, 600.0))
    ratio += (1 - shares / xp.maximum(counts, 2.0)[..., None])[:, None, :, :]
    gain = model.weighted_sum(xp, xp.reshape(xp.log(ratio), arriving.shape), tile)
    return (xp.reshape(gain, ratio.shape[:-1]),)


def _relocated(xp: Namespace, clusters: Clusters, donors: Array, places: Array, shift: Array = 0.0) -> Arrays:
    """Each of the `donors` (runs, n) sends a centre to a new cluster at `places` (runs, n, 1, d)."""
    counts = clusters.counts[:, None, :] - one_hot(xp, donors, clusters.counts)
    centers = xp.broadcast_to(clusters.centers[:, None, ...] + shift, (*counts.shape, places.shape[-1]))
    return xp.concat([centers, places], axis=2), xp.concat([counts, xp.ones_like(counts[..., :1])], axis=2)


@fusible
def _losses(data: Array, clusters: Clusters, mass: Array, variance: Array) -> Arrays:
    """What it would cost each cluster to give up a centre, and whether any other could gain that much."""
    xp, (_, _, centers, counts), one, other = namespace(data), clusters, mass[..., None], mass[:, None, :]
    is_other = (identity(xp, centers) == 0) & (counts[:, None, :] > 0)
    # A lone centre is lost by merging its cluster with another, at about the cost in Ward's linkage.
    merging = one * other / (one + other) * model.squared_distances(xp, centers) / 2
    loss = mass * math.log(2) - xp.max(xp.where(is_other, -merging, -math.inf), axis=-1)
    loss = xp.where(counts > 0, xp.where(counts > 1, mass * xp.log(counts / (counts - 1)), loss), math.inf)
    most_gain = xp.max(mass * xp.maximum(variance / 2, math.log(2)), axis=1, keepdims=True)
    return loss, (counts > 1) | (loss < _MOST_LOSS_RATIO * most_gain)


def _to_outlier(xp: Namespace, data: Array, clusters: Clusters, value: Array, loss: Array) -> Moves:
    """The centre whose removal costs least goes to the sample that is explained worst."""
    gain, place = _worst_sample(data, clusters, value)
    applies = gain[:, None] > _LEAST_OUTLIER_GAIN * xp.min(loss, axis=1, keepdims=True)
    return applies, *_relocated(xp, clusters, xp.argmin(loss, axis=1, keepdims=True), place[:, None, ...])


@fusible
def _worst_sample(data: Array, clusters: Clusters, value: Array) -> Arrays:
    """What the likelihood would gain from a centre at that sample, and the sample's place."""
    xp, (owners, inverse_sigma, _, counts) = namespace(data), clusters
    usual = xp.maximum(inverse_sigma**2 / 2 - value, 1.0)
    (sums,) = total(data, owners, _deviance_moments, counts.shape[1], usual, clusters)
    worst = sums[:, 1, -1] / sums[:, 0, -1]
    gain = sums[:, 0, -1] / worst**_POWER * (worst * usual - xp.log(xp.sum(counts, axis=1)))
    return gain, inverse_sigma[:, None, None] * sums[:, 1:, :-1] / sums[:, 1:, -1:]


def _deviance_moments(xp: Namespace, tile: Array, usual: Array, clusters: Clusters) -> Arrays:
    """Moments weighted by the deviance to the powers n and n + 1, whose ratio is about its maximum."""
    deviance = model.deviance(xp, tile, clusters.inverse_sigma, posterior(xp, tile, clusters)[1])
    relative = clamped(xp, deviance / usual[:, None], 1e-8, 1e8)[:, None, :]
    sharpened = relative**_POWER
    return (model.first_moments(xp, xp.concat([sharpened, sharpened * relative], axis=1), tile),)


def _swaps(xp: Namespace, clusters: Clusters, mass: Array, shape: LongAxis, loss: Array) -> Moves:
    """A centre whose removal costs little goes to split a wide cluster."""
    (_, _, centers, counts), width = clusters, (mass * (shape.variance - 1))[:, None, :]
    is_possible = (identity(xp, centers) == 0) & (loss[..., None] < _MOST_LOSS_RATIO * width)
    cost = xp.reshape(xp.where(is_possible, loss[..., None] - width / 3, math.inf), (mass.shape[0], -1))
    pairs, gap = xp.argsort(cost, axis=1, stable=True)[:, :_N_SWAPS], shape.half_gap(xp)
    is_split = one_hot(xp, pairs % counts.shape[1], counts)
    places, shift = (is_split @ (centers + gap))[:, :, None, :], -is_split[..., None] * gap[:, None, ...]
    applies = xp.take_along_axis(cost, pairs, axis=1) < math.inf
    return applies, *_relocated(xp, clusters, pairs // counts.shape[1], places, shift)


def _transfer(xp: Namespace, clusters: Clusters, at: Derivatives, can_give: Array) -> Moves:
    """Centres go from one cluster to another: the best such step on a quadratic model in the counts.

    It is tried even if the model predicts a loss, since the model holds the clusters in place.
    """
    (_, _, centers, counts), (n_runs, n_slots) = clusters, clusters.counts.shape
    per_center = xp.where(counts > 0, 1 / counts, 0.0)
    # The gradient and minus the Hessian of the likelihood in the counts
    gradient, hessian = at.mass * per_center, at.products * per_center[..., None] * per_center[:, None, :]
    diagonal, half = xp.linalg.diagonal(hessian), xp.ceil(counts / 2)
    # Along a transfer from the row's cluster to the column's
    slope = gradient[:, None, :] - gradient[..., None]
    curvature = xp.abs(diagonal[..., None] + diagonal[:, None, :] - 2 * hessian) + 1e-300
    limit = xp.minimum(half[..., None], 2 * half[:, None, :])
    amount = xp.minimum(xp.maximum(xp.round(slope / curvature), 1.0), limit)
    is_pair = (identity(xp, hessian) == 0) & can_give[..., None] & (limit > 0)
    gain = xp.reshape(xp.where(is_pair, amount * (slope - amount * curvature / 2), -math.inf), (n_runs, -1))
    best = xp.argmax(gain, axis=1, keepdims=True)
    amount = xp.take_along_axis(xp.reshape(amount, gain.shape), best, axis=1)[..., None]
    shift = amount * (one_hot(xp, best % n_slots, counts) - one_hot(xp, best // n_slots, counts))
    return xp.max(gain, axis=1, keepdims=True) > -math.inf, centers[:, None, ...], counts[:, None, :] + shift
