"""The likelihood of an RBBM, and its derivatives.

Centres that coincide are kept once, as a cluster with a count, so the work grows with the clusters and not
with h. A *run* is one fit: a problem at one beta, from one start. Its clusters stand in M *slots*, of which
some may be empty. `shares` are the responsibilities.

Data is (problems, d + 1, samples): points of mean 0 and mean square 1, and then weights that add up to 1.
Centres are in standard deviations of a component, where a point is ``inverse_sigma * x``. A `value` is the
mean log-likelihood less the terms that do not depend on the centres.
"""

import functools
import math
from typing import NamedTuple

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import identity, row_power
from ..._core.runs import Arrays, each, shared_product, softmax, total
from ..fusing import fusible

_MASS_FLOOR = 1e-100  # Gives a cluster that no sample reaches a mass to divide by.
_SAME_PLACE = 1e-4
_FEW_ROWS = 16


class Clusters(NamedTuple):
    owners: Array
    """(runs,): the problem of each run."""
    inverse_sigma: Array
    """(runs,): ``sqrt(2 beta)``."""
    centers: Array
    """(runs, M, d)"""
    counts: Array
    """(runs, M), as floating point. A slot with 0 is empty."""

    def packed(self) -> "Clusters":
        """In the order of their first coordinate, and with no slot to spare."""
        xp, (_, _, centers, counts) = namespace(self.counts), self
        order = xp.argsort(xp.where(counts > 0, centers[..., 0], math.inf), axis=1, stable=True)
        order = order[:, : int(xp.max(xp.count_nonzero(counts, axis=1)))]
        centers = xp.take_along_axis(centers, order[..., None], axis=1)
        return self._replace(centers=centers, counts=xp.take_along_axis(counts, order, axis=1))


type Moves = tuple[Array, Array, Array]
"""Whether each applies to each run (runs, n), the new centres (runs, n, M, d) and the new counts."""


class LongAxis(NamedTuple):
    """Each cluster's largest variance, and its direction."""

    variance: Array
    axis: Array

    def half_gap(self, xp: Namespace) -> Array:
        """About where the halves of a split go. Near its onset this follows the square-root law."""
        return 0.8 * xp.sqrt(xp.maximum(self.variance - 1, 0.0))[..., None] * self.axis

    def split(self, clusters: Clusters, leaving: Array) -> Clusters:
        """Twice the slots, with `leaving` centres of each cluster in a new one."""
        xp, (owners, inverse_sigma, centers, counts) = namespace(leaving), clusters
        gap = xp.where(leaving[..., None] > 0, self.half_gap(xp), 0.0)
        centers = xp.concat([centers - gap, centers + gap], axis=1)
        return Clusters(owners, inverse_sigma, centers, xp.concat([counts - leaving, leaving], axis=1))


def one_hot(xp: Namespace, slot: Array, counts: Array) -> Array:
    """Over the slots of `counts`, as a new last axis."""
    return xp.astype(xp.arange(counts.shape[1], device=counts.device) == slot[..., None], counts.dtype)


def squared_distances(xp: Namespace, centers: Array) -> Array:
    return xp.sum((centers[:, :, None, :] - centers[:, None, :, :]) ** 2, axis=-1)


def merged(clusters: Clusters) -> Clusters:
    """Packed, with coincident clusters merged."""
    xp, (_, _, centers, counts) = namespace(clusters.counts), clusters
    is_near = (squared_distances(xp, centers) < _SAME_PLACE**2) & (counts[:, None, :] > 0)
    target = xp.argmax(xp.astype(is_near, xp.int8), axis=-1)
    slots = xp.arange(counts.shape[1], device=counts.device)
    counts = xp.sum(xp.where(target[:, None, :] == slots[:, None], counts[:, None, :], 0.0), axis=-1)
    return clusters._replace(counts=counts).packed()


def scores(xp: Namespace, tile: Array, inverse_sigma: Array, centers: Array, weights: Array) -> Array:
    """The log of each weighted component at each point, less what all components share."""
    products = shared_product(xp, each(inverse_sigma, centers) * centers, tile[:, :-1, :])
    products += xp.log(weights)[..., None] - row_power(xp, centers) / 2
    return products


def posterior(xp: Namespace, tile: Array, clusters: Clusters) -> Arrays:
    """The responsibilities (runs, M, samples), and the log-densities less what all components share."""
    weights = clusters.counts / xp.sum(clusters.counts, axis=1, keepdims=True)
    return softmax(xp, scores(xp, tile, clusters.inverse_sigma, clusters.centers, weights))


def deviance(xp: Namespace, tile: Array, inverse_sigma: Array, log_density: Array) -> Array:
    """How far the log-density of each sample is below the highest that any could have."""
    return inverse_sigma[:, None] ** 2 / 2 * xp.sum(tile[:, :-1, :] ** 2, axis=1) - log_density


def weighted_sum(xp: Namespace, values: Array, tile: Array) -> Array:
    """Of values of shape (runs, rows, samples)."""
    return shared_product(xp, values, tile[:, -1:, :].mT)[..., 0]


def first_moments(xp: Namespace, values: Array, tile: Array) -> Array:
    """The weighted sums of the values times each coordinate, and last those of the values alone."""
    weights = tile[:, -1:, :]
    return shared_product(xp, values, xp.concat([tile[:, :-1, :] * weights, weights], axis=1).mT)


@fusible
def em_step(data: Array, clusters: Clusters) -> Arrays:
    """The value, each cluster's mass, and the centres after one EM step."""
    value, moments = total(data, clusters.owners, _em_sums, clusters.counts.shape[1], clusters)
    mass, sums = moments[..., -1:] + _MASS_FLOOR, each(clusters.inverse_sigma, moments) * moments[..., :-1]
    return value, mass[..., 0], (sums + _MASS_FLOOR * clusters.centers) / mass


def _em_sums(xp: Namespace, tile: Array, clusters: Clusters) -> Arrays:
    shares, log_density = posterior(xp, tile, clusters)
    return weighted_sum(xp, log_density[:, None, :], tile)[:, 0], first_moments(xp, shares, tile)


class Derivatives(NamedTuple):
    """With r the responsibilities and e the offsets of a sample from the centres, its score is ``r e``."""

    value: Array
    mass: Array
    """``<r>``: (runs, M)"""
    gradient: Array
    """``<r e>``: (runs, M, d)"""
    spread: Array
    """``<r e e^T> / <r>``: (runs, M, d, d). A cluster of several centres splits where this exceeds 1."""
    products: Array
    """The mean outer product of the scores, or of the responsibilities."""

    def information(self, xp: Namespace) -> Arrays:
        """NIC's matrices H and D, in coordinates in which an EM step is the gradient."""
        roots = xp.sqrt(self.mass)[..., None] * xp.ones_like(self.gradient)
        roots = xp.reshape(roots, (roots.shape[0], -1, 1))
        outer = self.products / (roots * roots.mT)
        same_cluster = identity(xp, self.gradient)[:, None, :, None]
        blocks = xp.reshape(self.spread[:, :, :, None, :] * same_cluster, outer.shape)
        return outer + (identity(xp, outer) - blocks), outer


@fusible
def derivatives(data: Array, clusters: Clusters, *, of: str, n_free: int | None = None) -> Arrays:
    """The fields of `Derivatives`, with the clusters after the first `n_free` held fixed.

    `products` are `of` the "scores" or of the "responsibilities".
    """
    xp, (owners, inverse_sigma, centers, counts) = namespace(data), clusters
    centers, sums = centers[:, :n_free, :], functools.partial(_sums, n_free=n_free, of=of)
    width = max(math.prod(centers.shape[1:]), counts.shape[1])
    value, mass, moments, products = total(data, owners, sums, width, clusters)
    mass, moments = mass + _MASS_FLOOR, xp.reshape(moments, (*centers.shape, -1))
    gradient = moments[..., -1]
    scatter = each(inverse_sigma, moments) * moments[..., :-1] - gradient[..., None] * centers[:, :, None, :]
    return Derivatives(value, mass, gradient, scatter / mass[..., None, None], products)


def _sums(xp: Namespace, tile: Array, clusters: Clusters, n_free: int | None, of: str) -> Arrays:
    """Each factor takes the root of the weights, so that one array of scores serves all products."""
    (_, inverse_sigma, centers, _), (shares, log_density) = clusters, posterior(xp, tile, clusters)
    shares, points, roots = shares[:, :n_free, :], tile[:, :-1, :], xp.sqrt(tile[:, -1:, :])
    value, mass = weighted_sum(xp, log_density[:, None, :], tile)[:, 0], weighted_sum(xp, shares, tile)
    shares *= roots
    score = (each(inverse_sigma, points) * points)[:, None, :, :] - centers[:, :n_free, :, None]
    score *= shares[:, :, None, :]
    score = xp.reshape(score, (score.shape[0], -1, score.shape[-1]))
    moments = shared_product(xp, score, xp.concat([points * roots, roots], axis=1).mT)
    factors = score if of == "scores" else shares
    # NumPy takes a symmetric routine for an array times itself, which is slow on few rows. A copy avoids it.
    twin = factors if factors.shape[1] > _FEW_ROWS else 1.0 * factors
    return value, mass, moments, factors @ twin.mT
