"""Towards the global maximum: climb from every proposed move, keep the best, and repeat."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..._core.backends import move_like, namespace, to_numpy
from ..._core.interfaces import Array
from ..._core.runs import best_runs, chosen, owners_of
from ..._core.stacks import indices, join, merge, take
from .climb import climb, rounding
from .growth import grown
from .model import Clusters, Move, tidied
from .moves import proposals

_MOST_ROUNDS = 1000
_SKETCH_SAMPLES = 2048


class Fit(NamedTuple):
    owners: Array
    zoom: Array
    centers: Array
    counts: Array
    value: Array
    converged: Array
    n_iter: Array

    @property
    def clusters(self) -> Clusters:
        return Clusters(*self[:4])

    def widened(self, n_slots: int) -> "Fit":
        return Fit(*self.clusters.widened(n_slots), *self[4:])

    def tidied(self) -> "Fit":
        return Fit(*tidied(self.clusters), *self[4:])


def equally_wide(fits: Sequence[Fit]) -> list[Fit]:
    n_slots = max(fit.counts.shape[1] for fit in fits)
    return [fit.widened(n_slots) for fit in fits]


@dataclasses.dataclass(frozen=True)
class Search:
    data: Array
    tol: float
    max_iter: int

    def climbed(self, start: Clusters, bar: Array | None = None, contest: Array | None = None) -> Fit:
        """A run that gives up on its `bar` counts as converged: it has found its answer."""
        bar = start.zoom - math.inf if bar is None else bar
        contest = owners_of(bar, 1) if contest is None else contest
        top = climb(self.data, start, bar, contest, self.tol, self.max_iter)
        return Fit(*start._replace(centers=top.centers), top.value, ~top.running, top.n_iter)

    def from_scratch(self, owners: Array, zoom: Array, n_centers: int) -> Fit:
        if self.data.shape[-1] > 2 * _SKETCH_SAMPLES:
            sketch = Search(_sketch(self.data), max(self.tol, 1e-4), self.max_iter)
            start = sketch.from_scratch(owners, zoom, n_centers).clusters
        else:
            start = grown(self.data, owners, zoom, n_centers)
        return self.settled(self.climbed(start))

    def settled(self, fit: Fit) -> Fit:
        """Make moves until none gains."""
        xp = namespace(self.data)
        runs, finished = xp.arange(fit.zoom.shape[0], device=self.data.device), []
        for _ in range(_MOST_ROUNDS):
            fit = fit.tidied()
            fit, has_gained = self.challenged(fit, proposals(self.data, fit.clusters))
            stopped, going = indices(~has_gained), indices(has_gained)
            finished.append((xp.take(runs, stopped), Fit(*take(fit, stopped))))
            runs, fit = xp.take(runs, going), Fit(*take(fit, going))
            if going.shape[0] == 0:
                break
        places, fits = zip(*finished, (runs, fit._replace(converged=fit.converged & False)), strict=True)
        return Fit(*merge(list(zip(places, equally_wide(fits), strict=True)))).tidied()

    def challenged(self, fit: Fit, moves: Iterable[Move]) -> tuple[Fit, Array]:
        """Each run, or the best that a climb from one of the moves reaches; and whether that gained."""
        xp, n_runs = namespace(self.data), fit.zoom.shape[0]
        applies, centers, counts = zip(*moves, strict=True)
        applies = xp.stack(applies, axis=1)
        tried = indices(xp.reshape(applies, (-1,)))
        if tried.shape[0] == 0:
            return fit, applies[:, 0]
        n_slots, n_moves = max(own.shape[1] for own in counts), len(counts)
        starts = [Clusters(*fit[:2], *own).widened(n_slots) for own in zip(centers, counts, strict=True)]
        contest = tried // n_moves
        start = take(list(map(join, zip(*starts, strict=True))), tried % n_moves * n_runs + contest)
        bar = fit.value + 10 * rounding(xp, fit.value) + self.tol**2
        rivals = self.climbed(tidied(Clusters(*start)), xp.take(bar, contest), contest)
        place = xp.clip(xp.cumulative_sum(xp.astype(xp.reshape(applies, (-1,)), xp.int64)) - 1, min=0)
        values = xp.where(applies, xp.reshape(xp.take(rivals.value, place), applies.shape), -math.inf)
        winner = Fit(*take(rivals, xp.take(place, best_runs(xp, values))))
        has_gained = xp.max(values, axis=1) > bar
        winner = winner._replace(n_iter=winner.n_iter + fit.n_iter)
        is_undecided = applies & ~xp.reshape(xp.take(rivals.converged, place), applies.shape)
        fit = fit._replace(converged=fit.converged & ~xp.any(is_undecided, axis=1))
        return Fit(*chosen(xp, has_gained, *equally_wide([winner, fit]))), has_gained


def _sketch(data: Array) -> Array:
    """A weighted subsample, on which most moves are found. It favours far points, so as to miss none."""
    xp = namespace(data)
    appeal = 1 + xp.sum(data[:, :-1, :] ** 2, axis=1, keepdims=True)
    ladders = np.cumsum(to_numpy(appeal * data[:, -1:, :])[:, 0], axis=-1)
    rungs = (np.arange(_SKETCH_SAMPLES) + np.random.default_rng(0).random(_SKETCH_SAMPLES)) / _SKETCH_SAMPLES
    picks = move_like(np.array([[np.searchsorted(ladder, rungs * ladder[-1])] for ladder in ladders]), data)
    weights = 1 / xp.take_along_axis(appeal, picks, axis=-1)
    points = xp.take_along_axis(data[:, :-1, :], picks, axis=-1)
    return xp.concat([points, weights / xp.sum(weights, axis=-1, keepdims=True)], axis=1)
