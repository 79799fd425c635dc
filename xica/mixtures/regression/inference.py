"""Standard errors, from the inverse of the observed information."""

import dataclasses
import math

from ..._core.backends import namespace
from ..._core.interfaces import Array, Fields, Namespace
from ..._core.linalg import cholesky, diagonal, row_power
from ..._core.runs import owners_of
from ..._core.samples import own_threads
from ..._core.whitening import Whitening
from .coordinates import standardise
from .information import information

MAX_PARAMETERS = 5000
_ESTIMABLE = 1e-4


@dataclasses.dataclass(frozen=True, eq=False)
class StandardErrors:
    """Those of a regression mixture's estimates, in the same shapes."""

    weights: Array
    intercept: Array
    coef: Array
    covariance: Array


def standard_errors(X: Array, Y: Array, *estimates: Array, noise: str) -> Fields:
    """For a stack of problems and their weights, intercept, coef and covariance. Also the log-likelihood."""
    xp = namespace(X)
    with own_threads(X):
        coordinates, model = standardise(xp, X, Y, noise)
        mixture = coordinates.standard(xp, *estimates)
        found = information(model, owners_of(X, 1), mixture)
    n_problems, n_components, size = found.gradient.shape
    # The columns of this factor are independent changes of the parameters, each of one standard deviation.
    factor = xp.reshape(cholesky(xp, found.observed)[1].mT, (n_problems, n_components, size, -1))
    log_weights, lines, covariance = found.split(xp, factor.mT)
    weights = mixture.weights[..., None]
    weight_changes = weights * (log_weights - xp.sum(weights * log_weights, axis=1, keepdims=True))
    changes = coordinates.original_changes(weight_changes, lines, covariance)
    errors = {name: xp.linalg.vector_norm(change, axis=2) for name, change in changes.items()}
    has_intercept, has_coef = _estimable(xp, coordinates.x)
    errors["intercept"] = xp.where(has_intercept[:, None, None], errors["intercept"], math.nan)
    errors["coef"] = xp.where(has_coef[:, None, None, :], errors["coef"], math.nan)
    for name, error in errors.items():
        errors[name] = xp.where(mixture.weights[(..., *[None] * (error.ndim - 2))] > 0, error, math.nan)
    return errors | {"log_likelihood": found.log_likelihood - coordinates.log_volume(xp, X.shape[1])}


def _estimable(xp: Namespace, x: Whitening) -> tuple[Array, Array]:
    """Whether the data determines the intercept and each coefficient, where inputs depend on each other."""
    projector, deviation = x.inverse @ x.matrix, xp.sqrt(row_power(xp, x.inverse))
    is_spanned = xp.abs(projector @ x.mean - x.mean) <= _ESTIMABLE * (deviation + xp.abs(x.mean))
    has_coef = diagonal(xp, projector)[..., 0] > 1 - _ESTIMABLE
    return xp.all(is_spanned | (deviation == 0), axis=(1, 2)), has_coef
