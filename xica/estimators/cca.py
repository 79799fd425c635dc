"""CCA as a scikit-learn transformer."""

import dataclasses
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._core.backends import Backend
from .._core.interfaces import Array
from ..correlation import cca
from ._validation import hosted, new_table, training_pair


@dataclasses.dataclass(repr=False, eq=False)
class CCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """`xica.cca`, in the place of scikit-learn's CCA as a transformer.

    Parameters
    ----------
    n_components, ridge, backend
        As in `xica.cca`.

    Attributes
    ----------
    correlations_ : (components,)
    x_rotations_, y_rotations_ : (features, components)
        They turn the centred tables into variates of variance 1.
    result_ : CCAResult
        It has the loadings, and `summary`.
    n_features_in_, feature_names_in_
    """

    n_components: int | None = None
    _: dataclasses.KW_ONLY
    ridge: float = 0.0
    backend: Backend = None

    def fit(self, X: Array, y: Array) -> Self:
        X, y = training_pair(self, X, y)
        self.result_ = result = cca(X, y, **self.get_params())
        self.correlations_, self._n_features_out = result.correlations, len(result.correlations)
        self.x_rotations_, self.y_rotations_ = result.x_weights, result.y_weights
        return self

    def transform(self, X: Array, y: Array | None = None) -> Array:
        """The variates of X, or with `y` those of both, as scikit-learn's CCA gives them."""
        X = new_table(self, X)
        u = self.result_.transform_x(X).astype(X.dtype, copy=False)
        return u if y is None else (u, self.result_.transform_y(hosted(y)).astype(X.dtype, copy=False))

    def fit_transform(self, X: Array, y: Array) -> Array:
        return self.fit(X, y).transform(X, y)

    def score(self, X: Array, y: Array) -> float:
        """The mean correlation of the pairs of variates on these samples."""
        u, v = (variates - variates.mean(axis=0) for variates in map(np.asarray, self.transform(X, y)))
        lengths = np.linalg.norm(u, axis=0) * np.linalg.norm(v, axis=0)
        return float(np.mean((u * v).sum(axis=0) / np.where(lengths > 0, lengths, 1)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
