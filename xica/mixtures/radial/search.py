"""Local search for the global maximum: ascend from each proposed move, keep the best, and repeat."""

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
from .growth import divisive_start
from .model import Clusters, Moves, merged
from .moves import proposals

_MOST_ROUNDS = 1000
_CORESET_SAMPLES = 2048


class Fit(NamedTuple):
    clusters: Clusters
    value: Array
    converged: Array
    n_iter: Array


def take_runs(fits: Sequence[Fit], runs: Array) -> Fit:
    """Index the concatenated runs of the fits. `runs` may be on the host."""
    n_slots = max(fit.clusters.counts.shape[1] for fit in fits)
    joined = mapped(lambda *arrays: join([pad(a, n_slots, 1) if a.ndim > 1 else a for a in arrays]), *fits)
    return take(joined, move_like(runs, joined.value))


class Search(NamedTuple):
    data: Array
    n_centers: int
    tol: float
    max_iter: int

    def ascend(self, start: Clusters, target: Array | None = None) -> Fit:
        """A run that is pruned, since it cannot reach its `target`, counts as converged."""
        target = start.inverse_sigma - math.inf if target is None else target
        top = climb(self.data, start, target, self.tol, self.max_iter)
        return Fit(top.clusters, top.value, ~top.running, top.n_iter)

    def from_scratch(self, owners: Array, inverse_sigma: Array) -> Fit:
        if self.data.shape[-1] > 2 * _CORESET_SAMPLES:
            on_coreset = self._replace(data=_coreset(self.data), tol=max(self.tol, 1e-4))
            start = on_coreset.from_scratch(owners, inverse_sigma).clusters
        else:
            start = divisive_start(self.data, owners, inverse_sigma, self.n_centers)
        return self.local_search(self.ascend(start))

    def local_search(self, fit: Fit) -> Fit:
        """Make moves until none gains."""
        rounds: list[Fit] = []
        # For each run, the index of its latest fit among those of all rounds; and the runs that go on
        latest, active = np.zeros(fit.value.shape[0], np.int64), np.arange(fit.value.shape[0])
        for _ in range(_MOST_ROUNDS):
            fit = fit._replace(clusters=merged(fit.clusters))
            fit, has_gained = self.try_moves(fit, proposals(self.data, fit.clusters))
            latest[active] = sum(part.value.shape[0] for part in rounds) + np.arange(len(active))
            rounds.append(fit._replace(converged=fit.converged & ~has_gained))
            if not len(improved := np.flatnonzero(to_numpy(has_gained))):
                break
            active, fit = active[improved], take_runs([fit], improved)
        fit = take_runs(rounds, latest)
        return fit._replace(clusters=merged(fit.clusters))

    def try_moves(self, fit: Fit, moves: Iterable[Moves]) -> tuple[Fit, Array]:
        """For each run: the best of itself and the ascents from its moves, and whether a move won."""
        xp, (applies, centers, counts) = namespace(self.data), zip(*moves, strict=True)
        applies, n_slots = xp.concat(applies, axis=1), max(part.shape[2] for part in counts)
        if (tried := indices(xp.reshape(applies, (-1,)))).shape[0] == 0:
            return fit, applies[:, 0]
        joined = (join([pad(part, n_slots, 2) for part in arrays], axis=1) for arrays in (centers, counts))
        starts = take([xp.reshape(array, (-1, *array.shape[2:])) for array in joined], tried)
        parent, target = tried // applies.shape[1], fit.value + 10 * rounding(xp, fit.value) + self.tol**2
        start = merged(Clusters(*take(fit.clusters[:2], parent), *starts))
        rivals = self.ascend(start, xp.take(target, parent))
        # The index in `rivals` of each move that applies
        place = xp.maximum(xp.cumulative_sum(xp.astype(xp.reshape(applies, (-1,)), xp.int64)) - 1, 0)
        values = xp.where(applies, xp.reshape(xp.take(rivals.value, place), applies.shape), -math.inf)
        converged = xp.reshape(xp.take(rivals.converged, place), applies.shape)
        has_gained = xp.max(values, axis=1) > target
        winner = xp.take(place, best_runs(xp, values)) + applies.shape[0]
        rivals = rivals._replace(n_iter=rivals.n_iter + xp.take(fit.n_iter, parent))
        fit = fit._replace(converged=fit.converged & xp.all(converged | ~applies, axis=1))
        return take_runs([fit, rivals], xp.where(has_gained, winner, owners_of(target, 1))), has_gained


def _coreset(data: Array) -> Array:
    """A weighted subsample, on which most moves are found. Far points are drawn more often."""
    xp = namespace(data)
    importance = 1 + xp.sum(data[:, :-1, :] ** 2, axis=1, keepdims=True)
    cumulative = np.cumsum(to_numpy(importance * data[:, -1:, :])[:, 0], axis=-1)
    strata = np.arange(_CORESET_SAMPLES) + np.random.default_rng(0).random(_CORESET_SAMPLES)
    places = [[np.searchsorted(row, strata / _CORESET_SAMPLES * row[-1])] for row in cumulative]
    picks = move_like(np.array(places), data)
    weights = 1 / xp.take_along_axis(importance, picks, axis=-1)
    points = xp.take_along_axis(data[:, :-1, :], picks, axis=-1)
    return xp.concat([points, weights / xp.sum(weights, axis=-1, keepdims=True)], axis=1)
