"""The RBBM as a scikit-learn clusterer and density estimator."""

import dataclasses
from typing import Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin

from .._core.backends import Backend
from .._core.checks import check_choice
from .._core.interfaces import Array
from ..mixtures import rbbm, rbbm_path
from ..mixtures.radial.valleys import join_components
from ._validation import hosted, new_table, training_table


@dataclasses.dataclass(repr=False, eq=False)
class RBBM(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """`xica.rbbm`. Its `score` is the mean log-likelihood, as that of a GaussianMixture is.

    Parameters
    ----------
    n_centers, max_iter, tol, backend
        As in `xica.rbbm`.
    beta
        A number, or "nic" for the best of `xica.rbbm_path`. That density may cover a cluster with several
        components, so with "nic" those with no valley of samples between them are one cluster.

    Attributes
    ----------
    cluster_centers_ : (clusters, features)
    weights_ : (clusters,)
        Each cluster's share of the centres.
    labels_ : (samples,)
    n_clusters_, beta_, effective_parameters_, n_iter_, converged_
    result_ : RBBMResult
        The density, with its components apart.
    n_features_in_, feature_names_in_
    """

    n_centers: int = 8
    _: dataclasses.KW_ONLY
    beta: float | Literal["nic"] = "nic"
    max_iter: int = 1000
    tol: float = 1e-6
    backend: Backend = None

    def fit(self, X: Array, y: None = None, sample_weight: Array | None = None) -> Self:
        X, sample_weight = training_table(self, X), hosted(sample_weight)
        options = self.get_params() | {"sample_weight": sample_weight}
        if np.ndim(beta := options.pop("beta")) or np.asarray(sample_weight).ndim > 1:
            raise ValueError("beta must be one number, and sample_weight one number for each sample.")
        if isinstance(beta, str):
            check_choice("beta", beta, ("nic",))
        self.result_ = result = (
            rbbm_path(X, split_tol=10, **options).best() if beta == "nic" else rbbm(X, beta=beta, **options)
        )
        places, shares = result.clusters()
        cluster = np.arange(len(places))
        if beta == "nic":
            weights = np.ones(len(X)) if sample_weight is None else np.asarray(sample_weight, float)
            cluster = join_components(X, weights, result.predict(X), places)
        self.n_clusters_ = int(cluster.max()) + 1
        self._members = np.eye(self.n_clusters_, dtype=shares.dtype)[cluster]
        self.weights_ = shares @ self._members
        self.cluster_centers_ = (self._members * shares[:, None] / self.weights_).T @ places
        self.labels_, self.beta_ = self._labels(X), float(result.beta)
        self.effective_parameters_ = float(result.effective_parameters)
        self.n_iter_, self.converged_ = int(result.n_iter), bool(result.converged)
        return self

    def predict(self, X: Array) -> Array:
        """The likeliest cluster of each sample."""
        return self._labels(new_table(self, X))

    def _labels(self, X: Array) -> Array:
        if self.n_clusters_ == len(self._members):  # This takes no table of probabilities.
            return self.result_.predict(X)
        return self._probabilities(X).argmax(axis=1)

    def predict_proba(self, X: Array) -> Array:
        """The probability of each cluster, as (samples, clusters)."""
        return self._probabilities(new_table(self, X))

    def _probabilities(self, X: Array) -> Array:
        return self.result_.posterior(X) @ self._members

    def score_samples(self, X: Array) -> Array:
        """``log p(x)`` of each sample."""
        X = new_table(self, X)
        return self.result_.log_density(X)

    def score(self, X: Array, y: None = None) -> float:
        return float(self.score_samples(X).mean())
