"""What a fit of a regression mixture returns."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._core.backends import move_like, namespace, to_numpy, where_input_lives, working_on
from ..._core.interfaces import Array
from ..._core.linalg import cholesky, to_double
from ..._core.loop import Status
from ..._core.report import ConvergenceWarning, tally, warn_where
from ..._core.tables import Deferred, as_new_rows, as_pair, check_unchanged, common_batch, in_dtype
from .inference import MAX_PARAMETERS, StandardErrors, standard_errors
from .information import count_parameters
from .model import Mixture, make_scorer, posterior
from .summary import summarise

if TYPE_CHECKING:
    import pandas as pd

ESTIMATES = ("weights", "intercept", "coef", "covariance")
_NO_MAXIMUM = (
    "The fit is not at a strict maximum of the likelihood, so its standard errors are NaN. It has not "
    "converged, or has more components than the data can tell apart."
)


class Evidence(NamedTuple):
    """What standard errors and summaries need from the fit."""

    log_likelihood: Array
    """In double precision."""
    x_labels: tuple[str, ...]
    y_labels: tuple[str, ...]
    on_tables: Deferred


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class RegressionMixtureResult:
    """K regressions from p inputs to q outputs. Arrays are of the input's kind and have its leading axes.

    Attributes
    ----------
    weights : (..., K)
        Descending, unless `init` set the order.
    intercept : (..., K, q)
    coef : (..., K, q, p)
        Component k predicts ``intercept[k] + coef[k] @ x``.
    covariance : (..., K, q, q)
        Of the noise, as a matrix whatever its form.
    responsibilities : (..., samples, K)
        The probability that each sample came from each component.
    log_likelihood : (...)
        The total over the samples.
    bic : (...)
        ``n_parameters * log(samples) - 2 * log_likelihood``. Lower is better.
    candidates : tuple of int
    bics : (..., candidates)
        The numbers of components that were tried, and the BIC of each, or infinity where it collapsed.
    n_components : (...)
        The number that was chosen. In a batch K is the largest, and a problem's surplus has weight 0.
    restarts : (..., n_init)
        The log-likelihood that each restart reached, or minus infinity where a component collapsed.
    n_parameters, n_iter, converged : (...)
    status : (...)
        Values of `xica.Status`. DIVERGED means that a component collapsed in every restart.
    rank : (...)
        The rank of the centred inputs.
    noise : str
    """

    weights: Array
    intercept: Array
    coef: Array
    covariance: Array
    responsibilities: Array
    log_likelihood: Array
    bic: Array
    candidates: tuple[int, ...]
    bics: Array
    n_components: Array
    restarts: Array
    n_parameters: Array
    n_iter: Array
    converged: Array
    status: Array
    rank: Array
    noise: str
    _covariance: Array
    """In double precision. Rounded to single, that of correlated outputs may not be positive definite."""
    _evidence: Evidence
    _x_columns: tuple[str, ...] = ()
    _y_columns: tuple[str, ...] = ()

    @functools.cached_property
    def standard_errors(self) -> StandardErrors:
        """Of `weights`, `intercept`, `coef` and `covariance`, in their shapes, from the observed information.

        They are NaN for coefficients that the data does not determine, and with a `ConvergenceWarning`
        where the fit is no strict maximum.
        """
        *_, n_components, q, p = self.coef.shape
        if (size := n_components * count_parameters(self.noise, q, p + 1)) > MAX_PARAMETERS:
            raise ValueError(f"Standard errors take at most {MAX_PARAMETERS:,} parameters, not {size:,}.")
        n_samples = self.responsibilities.shape[-2]
        solve = functools.partial(standard_errors, noise=self.noise)
        fields = self._evidence.on_tables(solve, problem_entries=n_samples * (p + q) + 8 * size**2)
        check_unchanged(fields.pop("log_likelihood"), self._evidence.log_likelihood, 1e-5 * n_samples)
        is_void = np.isnan(to_numpy(fields["weights"])[..., 0]) | (to_numpy(self.status) == Status.DIVERGED)
        warn_where(is_void, ConvergenceWarning, _NO_MAXIMUM, stacklevel=3)
        with working_on(self.weights):
            for name, array in fields.items():
                mask = move_like(np.asarray(is_void)[(..., *[None] * (array.ndim - is_void.ndim))], array)
                fields[name] = namespace(array).where(mask, np.nan, array)
        return StandardErrors(**in_dtype(fields, self.weights.dtype))

    def summary(self, confidence: float = 0.95) -> pd.DataFrame:
        """A row for each component's weight, intercept, coefficients and noise deviation.

        Returns
        -------
        pandas.DataFrame
            estimate, std_error, t_value, p_value, and the interval ci_low to ci_high. The index is the
            component and the term, after any leading axes. Terms have the names of the tables' columns.
        """
        return summarise(self, self._evidence.x_labels, self._evidence.y_labels, confidence)

    @where_input_lives
    def predict_components(self, X: Array) -> Array:
        """Each component's prediction, as (..., samples, K, q)."""
        X = as_new_rows(X, "X", self.weights.shape[:-1], self.coef.shape[-1], self._x_columns)
        xp, (*batch, n_components, q, p) = namespace(X), self.coef.shape
        flat = xp.matmul(X, xp.reshape(move_like(self.coef, X), (*batch, n_components * q, p)).mT)
        intercept = move_like(self.intercept, X)[..., None, :, :]
        return xp.reshape(flat, (*flat.shape[:-1], n_components, q)) + intercept

    @where_input_lives
    def predict(self, X: Array) -> Array:
        """The mean of the outputs, as (..., samples, q). It may lie between the components."""
        each = self.predict_components(X)
        return namespace(each).sum(move_like(self.weights, each)[..., None, :, None] * each, axis=-2)

    @where_input_lives
    def posterior(self, X: Array, Y: Array) -> Array:
        """The responsibilities for other samples, as (..., samples, K)."""
        return self._evaluate(X, Y)[0].mT

    @where_input_lives
    def log_density(self, X: Array, Y: Array) -> Array:
        """``log f(y | x)`` of each sample, as (..., samples)."""
        return self._evaluate(X, Y)[1]

    def _evaluate(self, X: Array, Y: Array) -> list[Array]:
        *leading, _, q, p = self.coef.shape
        X = as_new_rows(X, "X", tuple(leading), p, self._x_columns)
        X, Y = as_pair(X, as_new_rows(Y, "Y", tuple(leading), q, self._y_columns))
        xp, batch = namespace(X), common_batch(X=X.shape[:-2], result=tuple(leading))

        def stacked(array: Array, n_axes: int) -> Array:
            array, shape = to_double(xp, move_like(array, X)), array.shape[-n_axes:]
            return xp.reshape(xp.broadcast_to(array, (*batch, *shape)), (-1, *shape))

        with working_on(X):
            lines = xp.concat([stacked(self.intercept, 2)[..., None], stacked(self.coef, 3)], axis=-1)
            mixture = Mixture(stacked(self.weights, 1), lines, stacked(self._covariance, 3))
            data = stacked(xp.concat([xp.ones_like(X[..., :1]), X, Y], axis=-1).mT, 2)
            parts = posterior(data, make_scorer(xp, mixture, cholesky(xp, mixture.covariance)[1]))
            dtype = xp.result_type(X, Y)
            return [xp.astype(xp.reshape(a, (*batch, *a.shape[1:])), dtype, copy=False) for a in parts]

    def __repr__(self) -> str:
        coef, converged = f"{tuple(self.coef.shape)} {self.coef.dtype}", tally(self.converged)
        return f"RegressionMixtureResult(coef={coef}, noise={self.noise!r}, converged={converged})"
