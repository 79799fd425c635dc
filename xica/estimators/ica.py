"""ICA as a scikit-learn transformer."""

import dataclasses
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from .._core.backends import Backend
from .._core.checks import check_choice
from .._core.interfaces import Array
from ..separation.ica import auxica
from ..separation.models.contrast import Contrast
from ._validation import DTYPES, hosted, new_table, training_table


@dataclasses.dataclass(repr=False, eq=False)
class AuxICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`xica.auxica` on real tables of shape (samples, features), in the place of scikit-learn's FastICA.

    Parameters
    ----------
    n_components, method, contrast, max_iter, tol, backend
        As in `xica.auxica`.
    whiten
        With False, the features are taken to be centred and white already. FastICA's other two values both
        give sources of unit variance.
    random_state
        Has no effect, since the fit is deterministic. Code written for FastICA passes it.

    Attributes
    ----------
    components_, whitening_ : (components, features)
    mixing_ : (features, components)
    mean_ : (features,)
    n_iter_, converged_, n_features_in_, feature_names_in_
    """

    n_components: int | None = None
    _: dataclasses.KW_ONLY
    method: str = "auto"
    contrast: str | Contrast = "auto"
    whiten: str | bool = "unit-variance"
    max_iter: int = 1000
    tol: float | None = None
    backend: Backend = None
    random_state: Any = None

    def fit(self, X: Array, y: None = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Array, y: None = None) -> Array:
        check_choice("whiten", self.whiten, ("unit-variance", "arbitrary-variance", False))
        X = training_table(self, X)
        if len(X) <= X.shape[1]:
            raise ValueError(
                f"X has n_samples={len(X)} and n_features={X.shape[1]}, and ICA needs more samples than "
                "features. If X is transposed, pass X.T; otherwise reduce it with PCA first."
            )
        options = {name: getattr(self, name) for name in ("method", "contrast", "max_iter", "tol", "backend")}
        result = auxica(X.T, self.n_components, center=bool(self.whiten), whiten=bool(self.whiten), **options)
        self.components_, self.mixing_, self.mean_ = result.demixing, result.mixing, result.mean[:, 0]
        self.n_iter_, self.converged_ = int(result.n_iter), bool(result.converged)
        self._n_features_out = len(self.components_)
        self.whitening_ = _principal_whitening(result.sources, result.demixing, result.mixing)
        return result.sources.T

    def transform(self, X: Array) -> Array:
        return (new_table(self, X) - self.mean_) @ self.components_.T

    def inverse_transform(self, X: Array) -> Array:
        check_is_fitted(self)
        return check_array(hosted(X), dtype=DTYPES) @ self.mixing_.T + self.mean_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _principal_whitening(sources: Array, demixing: Array, mixing: Array) -> Array:
    """The sources are not exactly uncorrelated, so whiten them, and then turn to the principal axes."""
    root = np.linalg.cholesky((sources @ sources.T / sources.shape[1]).astype(np.float64))
    axes = np.linalg.svd(mixing @ root, full_matrices=False).Vh
    return (axes @ np.linalg.solve(root, demixing)).astype(demixing.dtype)
