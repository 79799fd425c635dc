"""What the RBBM's functions return."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.backends import move_like, namespace, to_numpy, where_input_lives, working_on
from ..._core.checks import check_count, check_positive
from ..._core.interfaces import Array
from ..._core.linalg import row_power, to_double
from ..._core.report import ConvergenceWarning, tally, warn_where
from ..._core.runs import along_samples, softmax
from ..._core.stacks import contiguous
from ..._core.tables import as_new_rows, common_batch
from .path import SAMPLES_PER_CLUSTER

_SMALL_CLUSTER_COST = 3


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class RBBMResult:
    """h centres in d dimensions. Arrays are of the input's kind and have its leading axes.

    Attributes
    ----------
    centers : (..., h, d)
        In the order of their first coordinate. Those of one cluster are equal.
    cluster : (..., h)
        The cluster of each centre, counted from 0.
    mass : (..., h)
        The share of the samples that each centre explains.
    n_clusters, beta : (...)
    critical_beta : (...)
        ``1 / (2 lambda_1)``, above which a single cluster is unstable.
    mean_log_likelihood : (...)
    effective_parameters : (...)
        h_NIC. It is NaN where it is undefined, at a split and under rotational symmetry, and where the
        clusters that share samples or centres have over 4,096 coordinates in all.
    n_samples : (...)
        The sum of the sample weights.
    n_iter, converged : (...)
    status : (...)
        Values of `xica.Status`.
    """

    centers: Array
    cluster: Array
    mass: Array
    n_clusters: Array
    beta: Array
    critical_beta: Array
    mean_log_likelihood: Array
    effective_parameters: Array
    n_samples: Array
    n_iter: Array
    converged: Array
    status: Array
    _columns: tuple[str, ...] = dataclasses.field(default=(), kw_only=True)

    @property
    @where_input_lives
    def has_nic(self) -> Array:
        """False where `effective_parameters` is undefined."""
        return namespace(self.beta).isfinite(self.effective_parameters)

    @property
    @where_input_lives
    def nic(self) -> Array:
        """The expected loss on a new sample, ``h_NIC / P - mean_log_likelihood``. Lower is better."""
        return self.effective_parameters / self.n_samples - self.mean_log_likelihood

    def log_density(self, X: Array) -> Array:
        """``log p(x)`` of each sample, as (..., samples)."""
        return self._evaluate(X, lambda _, log_density: log_density)

    def posterior(self, X: Array) -> Array:
        """The probability of each cluster, as (..., samples, clusters)."""
        return self._evaluate(X, lambda shares, _: shares).mT

    def predict(self, X: Array) -> Array:
        """The likeliest cluster of each sample, as (..., samples)."""
        return self._evaluate(X, lambda shares, _: namespace(shares).argmax(shares, axis=-2))

    def clusters(self) -> tuple[Array, Array]:
        """Each cluster's place (..., clusters, d), and its share of the centres (..., clusters)."""
        xp, n_centers = namespace(self.centers), self.centers.shape[-2]
        with working_on(self.centers):
            numbers = xp.arange(int(xp.max(self.n_clusters)), device=self.cluster.device)[:, None]
            is_member = self.cluster[..., None, :] == numbers
            first = xp.argmax(xp.astype(is_member, xp.int8), axis=-1)[..., None]
            shares = xp.sum(xp.astype(is_member, self.centers.dtype), axis=-1) / n_centers
            return xp.take_along_axis(self.centers, first, axis=-2), shares

    @where_input_lives
    def _evaluate(self, X: Array, pick: Callable[[Array, Array], Array]) -> Array:
        """``pick(posterior, log_density)``, a tile of samples at a time."""
        X = as_new_rows(X, "X", self.beta.shape, self.centers.shape[-1], self._columns)
        xp = namespace(X)
        with working_on(X):
            places, shares, beta = (to_double(xp, move_like(a, X)) for a in (*self.clusters(), self.beta))
            origin, inverse_sigma = shares[..., None, :] @ places, xp.sqrt(2 * beta)[..., None, None]
            places = inverse_sigma * (places - origin)
            offset = xp.log(shares)[..., None] - row_power(xp, places) / 2
            height = X.shape[-1] * xp.log(beta / math.pi)[..., None]

            def of_tile(tile: Array) -> tuple[Array, ...]:
                points = inverse_sigma * (contiguous(tile) - origin.mT)
                posterior, log_sum = softmax(xp, places @ points + offset)
                log_density = log_sum + (height - xp.sum(points**2, axis=-2)) / 2
                return (pick(*(xp.astype(a, X.dtype, copy=False) for a in (posterior, log_density))),)

            width = math.prod(common_batch(X=X.shape[:-2], result=beta.shape)) * max(places.shape[-2:])
            return along_samples(of_tile, X.mT, width)[0]

    def __repr__(self) -> str:
        centers, most = self.centers, int(namespace(self.centers).max(self.n_clusters))
        sizes = f"centers={tuple(centers.shape)} {centers.dtype}, n_clusters<={most}"
        return f"{type(self).__name__}({sizes}, converged={tally(self.converged)})"


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class RBBMPath(RBBMResult):
    """The fields of `RBBMResult`, whose last leading axis runs over beta, and the cluster tree.

    Attributes
    ----------
    splits : (..., h - 1)
        The values of beta at which the tree branches, ascending. The rest, for centres that have not parted
        by the end of the path, are infinite.
    linkage : (..., h - 1, 4)
        The tree in the form of `scipy.cluster.hierarchy`, always in double precision. Its leaves are the
        centres at the last beta, and its heights are the components' variance ``1 / (2 beta)`` at each split.
    """

    splits: Array
    linkage: Array

    def at(self, step: int) -> RBBMResult:
        """The fit at one beta of the path."""
        n_steps = self.beta.shape[-1]
        step = check_count("step", step, -n_steps, n_steps - 1)
        return self._taken(np.full(self.beta.shape[:-1], step % n_steps))

    def best(self, n_samples: float | None = None) -> RBBMResult:
        """The fit that NIC prefers. `n_samples` is P, where the sample weights do not count samples.

        Plain NIC falls without end as spare centres take a sample each. So the clusters' shares count as
        parameters where spare centres can change them, a cluster of under 5 samples costs 3 more, and fits
        that average under 5 samples a cluster are left out.
        """
        size: Any = to_numpy(self.n_samples) if n_samples is None else check_positive("n_samples", n_samples)
        if (least := np.min(size)) < 1.5:
            raise ValueError(
                f"NIC needs the number of samples, but the weights add up to {least:g}. Pass n_samples."
            )
        loss = self._expected_loss(np.broadcast_to(size, self.beta.shape))
        if not np.isfinite(loss).any(axis=-1).all():
            raise ValueError("All along the path NIC is undefined, or has too few samples. Begin lower.")
        steps = loss.argmin(axis=-1)
        text = "NIC is lowest at an end of the path. Extend it, unless X has only a few distinct samples."
        warn_where(np.isin(steps, (0, loss.shape[-1] - 1)), ConvergenceWarning, text)
        return self._taken(steps)

    def _expected_loss(self, size: Array) -> Array:
        cluster, mass, n_clusters = map(to_numpy, (self.cluster, self.mass, self.n_clusters))
        rows = np.arange(n_clusters.size).reshape(*n_clusters.shape, 1) * cluster.shape[-1]
        masses = np.bincount((rows + cluster).ravel(), mass.ravel(), cluster.size).reshape(cluster.shape)
        n_small = n_clusters - np.count_nonzero(masses * size[..., None] >= SAMPLES_PER_CLUSTER, axis=-1)
        n_shares = np.minimum(n_clusters - 1, cluster.shape[-1] - n_clusters)
        n_parameters = to_numpy(self.effective_parameters) + n_shares + _SMALL_CLUSTER_COST * n_small
        loss = n_parameters / size - to_numpy(self.mean_log_likelihood)
        is_usable = np.isfinite(loss) & (n_clusters <= np.maximum(size / SAMPLES_PER_CLUSTER, 1))
        return np.where(is_usable, loss, np.inf)

    def _taken(self, steps: Array) -> RBBMResult:
        xp, batch = namespace(self.beta), self.beta.shape[:-1]
        flat = move_like(steps.ravel() + self.beta.shape[-1] * np.arange(steps.size), self.beta)

        def one_step(array: Array) -> Array:
            trailing = array.shape[len(batch) + 1 :]
            return xp.reshape(xp.take(xp.reshape(array, (-1, *trailing)), flat, axis=0), (*batch, *trailing))

        names = [field.name for field in dataclasses.fields(RBBMResult) if not field.kw_only]
        with working_on(self.beta):
            return RBBMResult(*(one_step(getattr(self, name)) for name in names), _columns=self._columns)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class RBBMBias:
    """The measured bias of the likelihood beside NIC's. Arrays have the input's leading axes, then beta.

    Attributes
    ----------
    bias, standard_error
        The mean over the trials of the sample less the true mean log-likelihood, and its standard error.
    effective_parameters
        h_NIC of the population. NIC expects it to be ``n_samples * bias``.
    beta, converged
    n_samples, n_trials : int
    """

    beta: Array
    bias: Array
    standard_error: Array
    effective_parameters: Array
    converged: Array
    n_samples: int
    n_trials: int

    def __repr__(self) -> str:
        shape = tuple(self.bias.shape)
        return f"RBBMBias(bias={shape}, n_samples={self.n_samples}, n_trials={self.n_trials})"
