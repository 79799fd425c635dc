"""The mixture of regressions as a scikit-learn regressor."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from .._core.backends import Backend
from .._core.interfaces import Array
from .._core.tables import by_name
from ..mixtures import regression_mixture
from ..mixtures.regression.api import Init, Noise
from ._validation import hosted, new_table, training_pair


@dataclasses.dataclass(repr=False, eq=False)
class RegressionMixture(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`xica.regression_mixture`. As for any regressor, `predict` is the mean and `score` is R^2.

    To choose `n_components` by cross-validation, pass ``scoring=RegressionMixture.mean_log_likelihood``.

    Parameters
    ----------
    n_components, noise, n_init, init, max_iter, tol, backend
        As in `xica.regression_mixture`.
    random_state
        Its `seed`, or None or a RandomState to draw one from.

    Attributes
    ----------
    n_components_, weights_, intercept_, coef_, covariance_, log_likelihood_, bic_, n_iter_, converged_
        As in `result_`.
    result_ : RegressionMixtureResult
        It has the standard errors, and `summary`.
    n_features_in_, feature_names_in_
    """

    n_components: int | Sequence[int] = 1
    _: dataclasses.KW_ONLY
    noise: Noise = "full"
    n_init: int = 10
    init: Init = None
    max_iter: int = 3000
    tol: float = 1e-6
    backend: Backend = None
    random_state: Any = 0

    def fit(self, X: Array, y: Array) -> Self:
        X, y = training_pair(self, X, y)
        options = self.get_params()
        seed = options.pop("random_state")
        seed = seed if isinstance(seed, numbers.Integral) else check_random_state(seed).randint(2**31 - 1)
        self.result_ = result = regression_mixture(X, y, seed=int(seed), **options)
        self.weights_, self.intercept_, self.coef_ = result.weights, result.intercept, result.coef
        self.covariance_, self.log_likelihood_ = result.covariance, float(result.log_likelihood)
        self.bic_, self.n_components_ = float(result.bic), int(result.n_components)
        self.n_iter_, self.converged_ = int(result.n_iter), bool(result.converged)
        self._output = 0 if y.ndim == 1 else slice(None)
        return self

    def predict(self, X: Array) -> Array:
        X = new_table(self, X)
        return self.result_.predict(X)[..., self._output]

    def score(self, X: Array, y: Array, sample_weight: Array | None = None) -> float:
        """R^2 of `predict`."""
        check_is_fitted(self)
        return super().score(X, by_name(hosted(y), "y", self.result_._y_columns), sample_weight)

    def predict_components(self, X: Array) -> Array:
        """Each component's prediction: (samples, components), and then the outputs' axis if y had one."""
        X = new_table(self, X)
        return self.result_.predict_components(X)[..., self._output]

    def responsibilities(self, X: Array, y: Array) -> Array:
        """The probability that each sample came from each component."""
        X = new_table(self, X)
        return self.result_.posterior(X, y)

    def mean_log_likelihood(self, X: Array, y: Array) -> float:
        """The mean of ``log f(y | x)`` over these samples."""
        X = new_table(self, X)
        return float(self.result_.log_density(X, y).mean())
