"""Changes of the counts, which no climb can make: splits, and moves of a single centre."""

import math
from collections.abc import Iterator

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import identity
from ..._core.runs import Arrays, clamped, total
from ..fusing import fusible
from . import model
from .climb import MOST_NEWTON_COORDINATES
from .model import Clusters, Derivatives, Moves, Shape, marked, posterior

_PROBES = (-4.0, -2.0, -1.0, 1.0, 2.0, 4.0)  # Along a cluster's long axis, in its standard deviations.
_N_SWAPS = 4
# No centre is moved whose loss is over this many times the possible gain. On evenly spread data a ratio of 6
# can still pay, since the neighbouring clusters make up for the loss.
_OUT_OF_REACH = 10
# A centre goes to the worst sample if that alone gains this share of the loss. Those around it gain too.
_WORTH_A_RESCUE = 0.1
_SHARPNESS = 32  # A power that leaves little but the largest term of a sum.


def proposals(data: Array, clusters: Clusters) -> Iterator[Moves]:
    xp, is_small = namespace(data), math.prod(clusters.centers.shape[1:]) <= MOST_NEWTON_COORDINATES
    at = Derivatives(*model.derivatives(data, clusters, of="both" if is_small else "shares"))
    variances, axes = xp.linalg.eigh(at.spread)
    shape = Shape(variances[..., -1], axes[..., -1])
    yield _halves(xp, clusters, shape)
    if xp.any(is_shared := clusters.counts > 1):
        yield _peels(xp, data, clusters, shape, xp.any(is_shared, axis=1, keepdims=True))
    if clusters.counts.shape[1] > 1:
        loss, can_give = _losses(data, clusters, at.mass, shape.variance)
        yield _rescue(xp, data, clusters, at.value, loss)
        if xp.any(can_give):
            yield _transfers(xp, clusters, at, can_give)
            yield _swaps(xp, clusters, at.mass, shape, xp.where(can_give, loss, math.inf))


def _halves(xp: Namespace, clusters: Clusters, shape: Shape) -> Moves:
    """Split every cluster that is unstable."""
    leaving = xp.where(shape.variance > 1 + 1e-9, xp.floor(clusters.counts / 2), 0.0)
    _, _, centers, counts = shape.split(clusters, leaving)
    return xp.any(leaving > 0, axis=1, keepdims=True), centers[:, None, ...], counts[:, None, :]


def _peels(xp: Namespace, data: Array, clusters: Clusters, shape: Shape, applies: Array) -> Moves:
    """One centre leaves its cluster for either tail. That can pay while the cluster is still stable."""
    gain, probes = _probed(data, clusters, shape)
    best, n_slots = xp.argmax(gain, axis=-1), clusters.counts.shape[1]
    places = xp.take_along_axis(xp.reshape(probes, (*gain.shape, -1)), best[..., None, None], axis=2)
    return xp.broadcast_to(applies, best.shape), *_relocated(xp, clusters, best % n_slots, places)


@fusible
def _probed(data: Array, clusters: Clusters, shape: Shape) -> Arrays:
    """The gain if one centre went from its cluster to each of `_PROBES`, by tail; and those places."""
    xp, (owners, _, centers, counts) = namespace(data), clusters
    reach = xp.sqrt(xp.abs(shape.variance))[..., None] * shape.axis
    probes = xp.concat([centers + distance * reach for distance in _PROBES], axis=1)
    (gain,) = total(data, owners, _peel_gains, probes.shape[1], probes, clusters)
    gain = xp.where(counts[:, None, :] > 1, gain, -math.inf)
    return xp.reshape(gain, (gain.shape[0], 2, -1)), probes


def _peel_gains(xp: Namespace, tile: Array, probes: Array, clusters: Clusters) -> Arrays:
    (_, inverse_sigma, _, counts), (shares, log_density) = clusters, posterior(xp, tile, clusters)
    arriving = model.scores(xp, tile, inverse_sigma, probes, 1 / xp.sum(counts, axis=1, keepdims=True))
    arriving -= log_density[:, None, :]
    ratio = xp.exp(clamped(xp, xp.reshape(arriving, (shares.shape[0], -1, *shares.shape[1:])), -100.0, 600.0))
    ratio += (1 - shares / xp.maximum(counts, 2.0)[..., None])[:, None, :, :]
    gain = model.weighted_sum(xp, xp.reshape(xp.log(ratio), arriving.shape), tile)
    return (xp.reshape(gain, ratio.shape[:-1]),)


def _relocated(xp: Namespace, clusters: Clusters, donors: Array, places: Array, shift: Array = 0.0) -> Arrays:
    """Each of the `donors` (runs, n) sends a centre to a new cluster at `places` (runs, n, 1, d)."""
    counts = clusters.counts[:, None, :] - marked(xp, donors, clusters.counts)
    centers = xp.broadcast_to(clusters.centers[:, None, ...] + shift, (*counts.shape, places.shape[-1]))
    return xp.concat([centers, places], axis=2), xp.concat([counts, xp.ones_like(counts[..., :1])], axis=2)


@fusible
def _losses(data: Array, clusters: Clusters, mass: Array, variance: Array) -> Arrays:
    """What it would cost each cluster to give up a centre, and whether any other could gain that much."""
    xp, (_, _, centers, counts), own, other = namespace(data), clusters, mass[..., None], mass[:, None, :]
    is_other = (identity(xp, centers) == 0) & (counts[:, None, :] > 0)
    merging = own * other / (own + other) * model.squared_distances(xp, centers) / 2
    loss = mass * math.log(2) - xp.max(xp.where(is_other, -merging, -math.inf), axis=-1)
    loss = xp.where(counts > 0, xp.where(counts > 1, mass * xp.log(counts / (counts - 1)), loss), math.inf)
    most_gain = xp.max(mass * xp.maximum(variance / 2, math.log(2)), axis=1, keepdims=True)
    return loss, (counts > 1) | (loss < _OUT_OF_REACH * most_gain)


def _rescue(xp: Namespace, data: Array, clusters: Clusters, value: Array, loss: Array) -> Moves:
    """The centre whose removal costs least goes to the sample that is explained worst."""
    gain, place = _worst_sample(data, clusters, value)
    applies = gain[:, None] > _WORTH_A_RESCUE * xp.min(loss, axis=1, keepdims=True)
    return applies, *_relocated(xp, clusters, xp.argmin(loss, axis=1, keepdims=True), place[:, None, ...])


@fusible
def _worst_sample(data: Array, clusters: Clusters, value: Array) -> Arrays:
    """What a centre of its own would gain there, and its place."""
    xp, (owners, inverse_sigma, _, counts) = namespace(data), clusters
    usual = xp.maximum(inverse_sigma**2 / 2 - value, 1.0)
    (sums,) = total(data, owners, _surprises, counts.shape[1], usual, clusters)
    worst = sums[:, 1, -1] / sums[:, 0, -1]
    gain = sums[:, 0, -1] / worst**_SHARPNESS * (worst * usual - xp.log(xp.sum(counts, axis=1)))
    return gain, inverse_sigma[:, None, None] * sums[:, 1:, :-1] / sums[:, 1:, -1:]


def _surprises(xp: Namespace, tile: Array, usual: Array, clusters: Clusters) -> Arrays:
    """The first moments under two high powers of the surprise. Their ratio is about its maximum."""
    surprise = model.surprise(xp, tile, clusters.inverse_sigma, posterior(xp, tile, clusters)[1])
    relative = clamped(xp, surprise / usual[:, None], 1e-8, 1e8)[:, None, :]
    sharpened = relative**_SHARPNESS
    return (model.first_moments(xp, xp.concat([sharpened, sharpened * relative], axis=1), tile),)


def _swaps(xp: Namespace, clusters: Clusters, mass: Array, shape: Shape, loss: Array) -> Moves:
    """A centre whose removal costs little goes to split a wide cluster."""
    (_, _, centers, counts), width = clusters, (mass * (shape.variance - 1))[:, None, :]
    is_possible = (identity(xp, centers) == 0) & (loss[..., None] < _OUT_OF_REACH * width)
    cost = xp.reshape(xp.where(is_possible, loss[..., None] - width / 3, math.inf), (mass.shape[0], -1))
    pairs, gap = xp.argsort(cost, axis=1, stable=True)[:, :_N_SWAPS], shape.half_gap(xp)
    is_split = marked(xp, pairs % counts.shape[1], counts)
    places, shift = (is_split @ (centers + gap))[:, :, None, :], -is_split[..., None] * gap[:, None, ...]
    applies = xp.take_along_axis(cost, pairs, axis=1) < math.inf
    return applies, *_relocated(xp, clusters, pairs // counts.shape[1], places, shift)


def _transfers(xp: Namespace, clusters: Clusters, at: Derivatives, can_give: Array) -> Moves:
    """Centres go from cluster to cluster, greedily on a quadratic model of the likelihood in the counts.

    The moves are the first transfer alone, and all of them.
    """
    (_, _, centers, counts), (n_runs, n_slots) = clusters, clusters.counts.shape
    per_center = xp.where(counts > 0, 1 / counts, 0.0)
    curvature = _count_curvature(xp, at) * per_center[..., None] * per_center[:, None, :]
    slope, own = at.mass * per_center, xp.linalg.diagonal(curvature)
    stiffness = xp.abs(own[..., None] + own[:, None, :] - 2 * curvature) + 1e-300
    is_pair = (identity(xp, curvature) == 0) & can_give[..., None] & (counts[:, None, :] > 0)
    pairs = xp.reshape(xp.arange(n_slots**2, device=counts.device), (n_slots, n_slots))
    trusted, shifts = xp.ceil(counts / 2), [xp.zeros_like(counts)]
    for step in range(2 * n_slots):
        gradient = slope - (curvature @ (shift := shifts[-1])[..., None])[..., 0]
        gradient = gradient[:, None, :] - gradient[..., None]  # From the row's cluster to the column's.
        limit = xp.minimum((trusted + shift)[..., None], (2 * trusted - shift)[:, None, :])
        amount = xp.minimum(xp.maximum(xp.round(gradient / stiffness), 1.0), limit)
        gain = xp.where(is_pair & (limit > 0), amount * (gradient - amount * stiffness / 2), -math.inf)
        # The first transfer is tried even if the model predicts a loss.
        is_taken = xp.max(gain, axis=(1, 2), keepdims=True) > (0 if step else -math.inf)
        if step and not xp.any(is_taken):
            break
        best = xp.argmax(xp.reshape(gain, (n_runs, -1)), axis=1)[:, None, None]
        flow = xp.where(is_taken & (pairs == best), amount, 0.0)
        shifts.append(shift + xp.sum(flow - flow.mT, axis=1))
    tried = xp.stack([shifts[0], shifts[1], shifts[-1]], axis=1)
    centers = xp.broadcast_to(centers[:, None, ...], (n_runs, 2, *centers.shape[1:]))
    return xp.any(tried[:, 1:, :] != tried[:, :-1, :], axis=-1), centers, counts[:, None, :] + tried[:, 1:, :]


def _count_curvature(xp: Namespace, at: Derivatives) -> Array:
    """Minus the Hessian in the relative counts: a Schur complement, if `at` covers the centres too."""
    if at.products.shape[1] == (n_slots := at.mass.shape[1]):
        return at.products
    curvature, axes = xp.linalg.eigh(at.information(xp)[0])
    coupling = axes.mT @ (at.products[:, :-n_slots, -n_slots:] / at.roots(xp))
    response = coupling / xp.maximum(curvature, 1e-8)[..., None]
    return at.products[:, -n_slots:, -n_slots:] - coupling.mT @ response
