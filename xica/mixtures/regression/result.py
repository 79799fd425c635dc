"""What a fit of a regression mixture returns."""

import dataclasses
import math

from ..._core.backends import move_like, namespace, where_input_lives, working_on
from ..._core.interfaces import Array
from ..._core.linalg import cholesky, to_double
from ..._core.report import tally
from ..._core.tables import as_new_rows, as_pair, common_batch
from .model import Mixture, make_scorer, posterior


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
    restarts: Array
    n_parameters: Array
    n_iter: Array
    converged: Array
    status: Array
    rank: Array
    noise: str
    _covariance: Array
    """In double precision. Rounded to single, that of correlated outputs may not be positive definite."""
    _x_columns: tuple[str, ...] = ()
    _y_columns: tuple[str, ...] = ()

    @property
    @where_input_lives
    def bic(self) -> Array:
        """``n_parameters * log(samples) - 2 * log_likelihood``. Lower is better."""
        count = namespace(self.weights).astype(self.n_parameters, self.weights.dtype)
        return count * math.log(self.responsibilities.shape[-2]) - 2 * self.log_likelihood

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
        return self._judge(X, Y)[0].mT

    @where_input_lives
    def log_density(self, X: Array, Y: Array) -> Array:
        """``log f(y | x)`` of each sample, as (..., samples)."""
        return self._judge(X, Y)[1]

    def _judge(self, X: Array, Y: Array) -> list[Array]:
        *own, _, q, p = self.coef.shape
        X = as_new_rows(X, "X", tuple(own), p, self._x_columns)
        X, Y = as_pair(X, as_new_rows(Y, "Y", tuple(own), q, self._y_columns))
        xp, batch = namespace(X), common_batch(X=X.shape[:-2], result=tuple(own))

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
