"""One problem over many values of beta. These run as a batch, and start from neighbours' fits."""

import numpy as np

from ..._core.backends import move_like, namespace, to_numpy
from ..._core.interfaces import Array, Fields
from . import tree
from .coordinates import MAX_SCALED_BETA, Problem
from .model import Clusters, Moves, em_step
from .search import Fit, Search, take_runs

SAMPLES_PER_CLUSTER = 5
"""With fewer, NIC's estimate of the bias fails: it falls to 0 as each centre takes one sample."""

_STRIDES = (16, 4, 1)
_DEFAULT_STEPS = 100


class Continuation:
    """Fits in ascending order of beta."""

    def __init__(self, search: Search, problem: Problem, betas: Array) -> None:
        self.search, self.problem, self.betas = search, problem, betas
        self.fit = search.from_scratch(*problem.runs_at(betas))

    def _warm_start(self, steps: Array, inverse_sigma: Array) -> Moves:
        """A move for each run: to the fit at that step, rescaled to the run's own beta."""
        neighbour = take_runs([self.fit], np.clip(steps, 0, len(self.betas) - 1)).clusters
        centers = neighbour.centers * (inverse_sigma / neighbour.inverse_sigma)[:, None, None]
        return inverse_sigma[:, None] > 0, centers[:, None, ...], neighbour.counts[:, None, :]

    def _add(self, betas: Array, fit: Fit) -> None:
        """Finish these fits and add them, in the place of any at the same beta."""
        self.betas, first = np.unique(np.concatenate([betas, self.betas]), return_index=True)
        self.fit = take_runs([self.search.local_search(fit), self.fit], first)

    def insert(self, betas: Array) -> None:
        if len(betas := np.setdiff1d(betas, self.betas)):
            (owners, inverse_sigma), above = self.problem.runs_at(betas), np.searchsorted(self.betas, betas)
            _, centers, counts = self._warm_start(above - 1, inverse_sigma)
            fit = self.search.ascend(Clusters(owners, inverse_sigma, centers[:, 0, ...], counts[:, 0, :]))
            self._add(betas, self.search.try_moves(fit, [self._warm_start(above, inverse_sigma)])[0])

    def reconcile(self) -> None:
        """Let each fit try those of its neighbours, until none gains."""
        steps = np.arange(len(self.betas))
        while len(steps):
            fit = take_runs([self.fit], steps)
            neighbours = [self._warm_start(steps + i, fit.clusters.inverse_sigma) for i in (-1, 1)]
            fit, has_gained = self.search.try_moves(fit, neighbours)
            improved = np.flatnonzero(to_numpy(has_gained))
            if len(steps := steps[improved]):
                self._add(self.betas[steps], take_runs([fit], improved))
            steps = np.intersect1d([steps - 1, steps + 1], np.arange(len(self.betas)))

    def ancestors(self) -> Array:
        _, inverse_sigma, centers, counts = map(to_numpy, self.fit.clusters)
        return tree.ancestors(centers / inverse_sigma[:, None, None], counts)

    def locate_splits(self, split_tol: float) -> None:
        """Bisect every interval in which the tree branches."""
        while True:
            is_wide = self.betas[1:] > (1 + split_tol) * self.betas[:-1]
            steps = np.flatnonzero(is_wide & (np.diff(tree.count_branches(self.ancestors())) > 0))
            if not len(steps):
                return
            self.insert(np.sqrt(self.betas[steps]) * np.sqrt(self.betas[steps + 1]))


def anneal(betas: Array | None, split_tol: float, search: Search, problem: Problem) -> Fields:
    """The fields of a path, for the one problem in `problem`. `betas` ascend, and are on the host."""
    xp = namespace(problem.data)
    betas = _default_betas(search, problem) if betas is None else betas
    # Components wider than all the data do not split, so the tree has a root.
    radius = float(problem.scale[0] * xp.sqrt(xp.max(xp.sum(problem.data[:, :-1, :] ** 2, axis=1))))
    root = min(betas[0], 1 / (4 * radius**2)) if radius else betas[0]
    path = Continuation(search, problem, np.unique([root, *betas[:: -_STRIDES[0]]]))
    for stride in _STRIDES[1:]:
        path.insert(betas[::-stride])
    path.reconcile()
    path.locate_splits(split_tol)
    fit = take_runs([path.fit], np.searchsorted(path.betas, betas))
    fields = problem.fields(fit, move_like(betas, problem.data), search.n_centers)
    linkage = tree.linkage(path.ancestors(), to_numpy(path.fit.clusters.counts[-1, :]), path.betas)
    linkage, splits = move_like(linkage, problem.data), move_like(0.5 / linkage[::-1, 2], problem.data)
    return fields | {"linkage": linkage, "splits": splits}


def _default_betas(search: Search, problem: Problem) -> Array:
    """From below the first split, to where the components are too narrow or hold too few samples."""
    xp, critical = namespace(problem.data), float(problem.critical_beta[0])
    if critical == np.inf:
        raise ValueError("All samples of X are the same, so nothing splits and beta has no natural range.")
    path = Continuation(search, problem, np.array([4 * critical]))
    most_clusters = float(problem.n_samples[0]) / SAMPLES_PER_CLUSTER
    while 4 * path.betas[-1] * float(problem.variance[0]) < MAX_SCALED_BETA:
        last = take_runs([path.fit], np.array([len(path.betas) - 1])).clusters
        explained = xp.sum(em_step(problem.data, last)[1][..., None] * last.centers**2)
        # The variance within the clusters, where that of a component is 1.
        spread = float(last.inverse_sigma[0] ** 2 - explained) / last.centers.shape[-1]
        if spread > 2 or 1 <= most_clusters < int(xp.count_nonzero(last.counts)):
            break
        path.insert(4 * path.betas[-1:])
    return np.geomspace(critical / 2, path.betas[-1], _DEFAULT_STEPS)
