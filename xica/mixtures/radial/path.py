"""One problem over many values of beta. They run as a batch, and neighbours lend each other their fits."""

import numpy as np

from ..._core.backends import move_like, namespace, to_numpy
from ..._core.interfaces import Array, Fields
from . import tree
from .frame import SHARPEST, Frame
from .model import Clusters, Moves, em_step
from .search import Fit, Search, picked

SAMPLES_PER_CLUSTER = 5
"""With fewer, NIC's estimate of the bias fails: it falls to 0 as each centre takes one sample."""

_STRIDES = (16, 4, 1)
_DEFAULT_STEPS = 100


class Trail:
    """Fits in ascending order of beta."""

    def __init__(self, search: Search, frame: Frame, betas: Array) -> None:
        self.search, self.frame, self.betas = search, frame, betas
        self.fit = search.from_scratch(*frame.runs_at(betas))

    def _lent(self, steps: Array, inverse_sigma: Array) -> Moves:
        """A move for each run: to the fit at that step, rescaled to the run's own beta."""
        lender = picked([self.fit], np.clip(steps, 0, len(self.betas) - 1)).clusters
        centers = lender.centers * (inverse_sigma / lender.inverse_sigma)[:, None, None]
        return inverse_sigma[:, None] > 0, centers[:, None, ...], lender.counts[:, None, :]

    def _settle(self, betas: Array, fit: Fit) -> None:
        """Finish these fits and add them, in the place of any at the same beta."""
        self.betas, first = np.unique(np.concatenate([betas, self.betas]), return_index=True)
        self.fit = picked([self.search.settled(fit), self.fit], first)

    def insert(self, betas: Array) -> None:
        if len(betas := np.setdiff1d(betas, self.betas)):
            (owners, inverse_sigma), above = self.frame.runs_at(betas), np.searchsorted(self.betas, betas)
            _, centers, counts = self._lent(above - 1, inverse_sigma)
            fit = self.search.climbed(Clusters(owners, inverse_sigma, centers[:, 0, ...], counts[:, 0, :]))
            self._settle(betas, self.search.challenged(fit, [self._lent(above, inverse_sigma)])[0])

    def reconcile(self) -> None:
        """Let each fit try those of its neighbours, until none gains."""
        steps = np.arange(len(self.betas))
        while len(steps):
            fit = picked([self.fit], steps)
            neighbours = [self._lent(steps + i, fit.clusters.inverse_sigma) for i in (-1, 1)]
            fit, has_gained = self.search.challenged(fit, neighbours)
            gainers = np.flatnonzero(to_numpy(has_gained))
            if len(steps := steps[gainers]):
                self._settle(self.betas[steps], picked([fit], gainers))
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


def anneal(betas: Array | None, split_tol: float, search: Search, frame: Frame) -> Fields:
    """The fields of a path, for the one problem in `frame`. `betas` ascend, and are on the host."""
    xp = namespace(frame.data)
    betas = _default_betas(search, frame) if betas is None else betas
    # Components wider than all the data do not split, so the tree has a root.
    radius = float(frame.scale[0] * xp.sqrt(xp.max(xp.sum(frame.data[:, :-1, :] ** 2, axis=1))))
    root = min(betas[0], 1 / (4 * radius**2)) if radius else betas[0]
    trail = Trail(search, frame, np.unique([root, *betas[:: -_STRIDES[0]]]))
    for stride in _STRIDES[1:]:
        trail.insert(betas[::-stride])
    trail.reconcile()
    trail.locate_splits(split_tol)
    fit = picked([trail.fit], np.searchsorted(trail.betas, betas))
    fields = frame.fields(fit, move_like(betas, frame.data), search.n_centers)
    linkage = tree.linkage(trail.ancestors(), to_numpy(trail.fit.clusters.counts[-1, :]), trail.betas)
    linkage, splits = move_like(linkage, frame.data), move_like(0.5 / linkage[::-1, 2], frame.data)
    return fields | {"linkage": linkage, "splits": splits}


def _default_betas(search: Search, frame: Frame) -> Array:
    """From below the first split, to where the components are too narrow or hold too few samples."""
    xp, critical = namespace(frame.data), float(frame.critical_beta[0])
    if critical == np.inf:
        raise ValueError("All samples of X are the same, so nothing splits and beta has no natural range.")
    trail = Trail(search, frame, np.array([4 * critical]))
    most_clusters = float(frame.n_samples[0]) / SAMPLES_PER_CLUSTER
    while 4 * trail.betas[-1] * float(frame.variance[0]) < SHARPEST:
        last = picked([trail.fit], np.array([len(trail.betas) - 1])).clusters
        explained = xp.sum(em_step(frame.data, last)[1][..., None] * last.centers**2)
        # The variance within the clusters, where that of a component is 1.
        spread = float(last.inverse_sigma[0] ** 2 - explained) / last.centers.shape[-1]
        if spread > 2 or 1 <= most_clusters < int(xp.count_nonzero(last.counts)):
            break
        trail.insert(4 * trail.betas[-1:])
    return np.geomspace(critical / 2, trail.betas[-1], _DEFAULT_STEPS)
