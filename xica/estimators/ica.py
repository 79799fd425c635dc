"""ICA as a scikit-learn transformer."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from .._core.backends import Backend
from .._core.checks import check_choice
from .._core.inputs import FEWEST_WIDE_SAMPLES, has_enough_samples
from .._core.interfaces import Array
from ..separation.ica import Components, Switch, auxica
from ..separation.models.contrast import Contrast
from ..separation.result import ICAResult
from ._validation import DTYPES, hosted, new_table, training_table


@dataclasses.dataclass(repr=False, eq=False)
class AuxICA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`xica.auxica` on real tables of shape (samples, features), in the place of scikit-learn's FastICA.

    Parameters
    ----------
    n_components, method, contrast, max_iter, tol, reject, backend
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
    rejected_ : (samples,)
        The samples that were left out of the fit as artefacts.
    n_iter_, converged_, n_features_in_, feature_names_in_
    """

    n_components: Components = None
    _: dataclasses.KW_ONLY
    method: str = "auto"
    contrast: str | Contrast = "auto"
    whiten: str | bool = "unit-variance"
    max_iter: int = 1000
    tol: float | None = None
    reject: Switch = "auto"
    backend: Backend = None
    random_state: Any = None

    # Not in the signatures, where scikit-learn's checks would try it on more features than samples.
    __metadata_request__fit: ClassVar[dict[str, None]] = {"sample_weight": None}

    def fit(self, X: Array, y: None = None, **fit_params: Array) -> Self:
        """It takes a `sample_weight`. A sample of weight 0 takes no part in the fit, and may be NaN."""
        self._fit(X, **fit_params)
        return self

    def fit_transform(self, X: Array, y: None = None, **fit_params: Array) -> Array:
        return self._fit(X, **fit_params)

    def _fit(self, X: Array, sample_weight: Array | None = None) -> Array:
        check_choice("whiten", self.whiten, ("unit-variance", "arbitrary-variance", False))
        X = training_table(self, X, ensure_all_finite=sample_weight is None)
        if not has_enough_samples(X.shape[1], len(X), self.n_components):
            raise ValueError(
                f"X has n_samples={len(X)} and n_features={X.shape[1]}, and ICA needs more samples than "
                f"features, or else a whole n_components and {FEWEST_WIDE_SAMPLES} samples. "
                "If X is transposed, pass X.T."
            )
        names = "method", "contrast", "max_iter", "tol", "reject", "backend"
        options = {name: getattr(self, name) for name in names}
        options["sample_weight"] = sample_weight
        result = auxica(X.T, self.n_components, center=bool(self.whiten), whiten=bool(self.whiten), **options)
        self.rejected_ = result.rejected
        weight = ~result.rejected * (1.0 if sample_weight is None else np.asarray(hosted(sample_weight)))
        self.components_, self.mixing_, self.mean_ = result.demixing, result.mixing, result.mean[:, 0]
        self.n_iter_, self.converged_ = int(result.n_iter), bool(result.converged)
        self._n_features_out = len(self.components_)
        self.whitening_ = _principal_whitening(result, weight / weight.sum())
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


def _principal_whitening(result: ICAResult, weight: Array) -> Array:
    """The sources are not exactly uncorrelated, so whiten them, and then turn to the principal axes."""
    demixing, mixing, sources = result.demixing, result.mixing, result.sources
    sources = sources if weight.all() else np.where(weight > 0, sources, 0)
    root = np.linalg.cholesky((sources * weight.astype(sources.dtype) @ sources.T).astype(np.float64))
    axes = np.linalg.svd(mixing @ root, full_matrices=False).Vh
    return (axes @ np.linalg.solve(root, demixing)).astype(demixing.dtype)
