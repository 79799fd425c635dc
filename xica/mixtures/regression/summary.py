"""A regression mixture's estimates as a table, with tests and intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.backends import to_numpy
from ..._core.interfaces import Array
from ..._core.tables import as_frame, upper_level

if TYPE_CHECKING:
    import pandas as pd

    from .result import RegressionMixtureResult


@np.errstate(all="ignore")  # A weight may be 0 or 1.
def summarise(
    fit: RegressionMixtureResult, x_labels: tuple[str, ...], y_labels: tuple[str, ...], confidence: float
) -> pd.DataFrame:
    from scipy.special import expit, logit, ndtri, stdtr, stdtrit

    level, (*_, n_components, q, p) = upper_level(confidence), fit.coef.shape
    names = ["(intercept)", *(x_labels or (f"x{i}" for i in range(p))), "(sigma)"]
    prefixes = [f"{name}: " for name in y_labels or (f"y{i}" for i in range(q))] if q > 1 else [""]
    terms = ["(weight)", *(prefix + term for prefix in prefixes for term in names)]
    is_weight, is_sigma = np.arange(len(terms)) == 0, np.r_[False, np.tile(np.arange(p + 2) > p, q)]
    value, error = _rows(fit), _rows(fit.standard_errors)
    value, error = np.where(is_sigma, [np.sqrt(value), error / (2 * np.sqrt(value))], [value, error])

    # Maximum likelihood underrates the noise, so each component gets the correction of least squares.
    count = value[..., :1] * fit.responsibilities.shape[-2]
    dof = count - 1 - to_numpy(fit.rank)[..., None, None]
    correction = np.sqrt(count / dof)
    t_value = np.where(is_weight | is_sigma, np.nan, value / (correction * error))

    def bound(sign: int) -> Array:
        """Weights are nearer to normal as log odds, and deviations as logs. So they also stay in range."""
        odds = logit(value) + sign * ndtri(level) * error / (value * (1 - value))
        margin = sign * stdtrit(dof, level) * correction * error
        weight, sigma = np.where(error == 0, value, expit(odds)), correction * value * np.exp(margin / value)
        return np.select([is_weight, is_sigma], [weight, sigma], value + margin)

    columns = {"estimate": value, "std_error": error, "t_value": t_value}
    columns |= {"p_value": 2 * stdtr(dof, -abs(t_value)), "ci_low": bound(-1), "ci_high": bound(1)}
    return as_frame(columns, component=range(n_components), term=terms)[np.repeat(count > 0, len(terms))]


def _rows(fields: Any) -> Array:
    """Estimates or their errors as (..., K, terms), with variances in the deviations' places."""
    weights, intercept, coef = map(to_numpy, (fields.weights, fields.intercept, fields.coef))
    variance = np.linalg.diagonal(to_numpy(fields.covariance))
    by_output = np.concat([intercept[..., None], coef, variance[..., None]], axis=-1)
    return np.concat([weights[..., None], by_output.reshape(*weights.shape, -1)], axis=-1, dtype=float)
