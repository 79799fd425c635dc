"""Towards the global maximum: climb from every proposed move, keep the best, and repeat."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.backends import move_like, namespace, to_numpy
from ..._core.interfaces import Array
from ..._core.records import mapped
from ..._core.runs import best_runs, owners_of
from ..._core.stacks import indices, join, pad, take
from .climb import climb, rounding
from .growth import grown
from .model import Clusters, Moves, tidied
from .moves import proposals

_MOST_ROUNDS = 1000
_SKETCH_SAMPLES = 2048


class Fit(NamedTuple):
    clusters: Clusters
    value: Array
    converged: Array
    n_iter: Array


def picked(fits: Sequence[Fit], runs: Array) -> Fit:
    """These among the runs of all the fits, counted through. `runs` may be on the host."""
    n_slots = max(fit.clusters.counts.shape[1] for fit in fits)
    joined = mapped(lambda *arrays: join([pad(a, n_slots, 1) if a.ndim > 1 else a for a in arrays]), *fits)
    return take(joined, move_like(runs, joined.value))


class Search(NamedTuple):
    data: Array
    n_centers: int
    tol: float
    max_iter: int

    def climbed(self, start: Clusters, target: Array | None = None) -> Fit:
        """A run that gives up on its `target` counts as converged: it has found its answer."""
        target = start.inverse_sigma - math.inf if target is None else target
        top = climb(self.data, start, target, self.tol, self.max_iter)
        return Fit(top.clusters, top.value, ~top.running, top.n_iter)

    def from_scratch(self, owners: Array, inverse_sigma: Array) -> Fit:
        if self.data.shape[-1] > 2 * _SKETCH_SAMPLES:
            sketch = self._replace(data=_sketch(self.data), tol=max(self.tol, 1e-4))
            start = sketch.from_scratch(owners, inverse_sigma).clusters
        else:
            start = grown(self.data, owners, inverse_sigma, self.n_centers)
        return self.settled(self.climbed(start))

    def settled(self, fit: Fit) -> Fit:
        """Make moves until none gains."""
        rounds: list[Fit] = []
        # Where each run's latest fit stands among those of all rounds.
        latest, going = np.zeros(fit.value.shape[0], np.int64), np.arange(fit.value.shape[0])
        for _ in range(_MOST_ROUNDS):
            fit = fit._replace(clusters=tidied(fit.clusters))
            fit, has_gained = self.challenged(fit, proposals(self.data, fit.clusters))
            latest[going] = sum(own.value.shape[0] for own in rounds) + np.arange(len(going))
            rounds.append(fit._replace(converged=fit.converged & ~has_gained))
            if not len(gainers := np.flatnonzero(to_numpy(has_gained))):
                break
            going, fit = going[gainers], picked([fit], gainers)
        fit = picked(rounds, latest)
        return fit._replace(clusters=tidied(fit.clusters))

    def challenged(self, fit: Fit, moves: Iterable[Moves]) -> tuple[Fit, Array]:
        """Each run, or the best that a climb from one of the moves reaches; and whether that gained."""
        xp, (applies, centers, counts) = namespace(self.data), zip(*moves, strict=True)
        applies, n_slots = xp.concat(applies, axis=1), max(own.shape[2] for own in counts)
        if (tried := indices(xp.reshape(applies, (-1,)))).shape[0] == 0:
            return fit, applies[:, 0]
        joined = (join([pad(own, n_slots, 2) for own in arrays], axis=1) for arrays in (centers, counts))
        starts = take([xp.reshape(array, (-1, *array.shape[2:])) for array in joined], tried)
        parent, target = tried // applies.shape[1], fit.value + 10 * rounding(xp, fit.value) + self.tol**2
        start = tidied(Clusters(*take(fit.clusters[:2], parent), *starts))
        rivals = self.climbed(start, xp.take(target, parent))
        # Where each move that applies stands among the rivals.
        place = xp.maximum(xp.cumulative_sum(xp.astype(xp.reshape(applies, (-1,)), xp.int64)) - 1, 0)
        values = xp.where(applies, xp.reshape(xp.take(rivals.value, place), applies.shape), -math.inf)
        converged = xp.reshape(xp.take(rivals.converged, place), applies.shape)
        has_gained = xp.max(values, axis=1) > target
        winner = xp.take(place, best_runs(xp, values)) + applies.shape[0]
        rivals = rivals._replace(n_iter=rivals.n_iter + xp.take(fit.n_iter, parent))
        fit = fit._replace(converged=fit.converged & xp.all(converged | ~applies, axis=1))
        return picked([fit, rivals], xp.where(has_gained, winner, owners_of(target, 1))), has_gained


def _sketch(data: Array) -> Array:
    """A weighted subsample, on which most moves are found. It favours far points, so as to miss none."""
    xp = namespace(data)
    importance = 1 + xp.sum(data[:, :-1, :] ** 2, axis=1, keepdims=True)
    cumulative = np.cumsum(to_numpy(importance * data[:, -1:, :])[:, 0], axis=-1)
    strata = np.arange(_SKETCH_SAMPLES) + np.random.default_rng(0).random(_SKETCH_SAMPLES)
    places = [[np.searchsorted(row, strata / _SKETCH_SAMPLES * row[-1])] for row in cumulative]
    picks = move_like(np.array(places), data)
    weights = 1 / xp.take_along_axis(importance, picks, axis=-1)
    points = xp.take_along_axis(data[:, :-1, :], picks, axis=-1)
    return xp.concat([points, weights / xp.sum(weights, axis=-1, keepdims=True)], axis=1)
