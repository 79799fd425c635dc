"""A regression mixture's estimates as a table, with Wald tests and intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..._core.interfaces import Array
from ..._core.tables import as_frame, upper_level

if TYPE_CHECKING:
    import pandas as pd


@np.errstate(all="ignore")  # A weight may be 0 or 1.
def summarise(
    estimates: list[Array],
    errors: list[Array],
    x_labels: tuple[str, ...],
    y_labels: tuple[str, ...],
    confidence: float,
) -> pd.DataFrame:
    """Both lists hold the weights, intercept, coef and covariance on the host."""
    from scipy.special import expit, logit, ndtr, ndtri

    *_, n_components, q, p = estimates[2].shape
    sigma = np.sqrt(np.linalg.diagonal(estimates[3]))
    value, error = (
        _rows(*estimates[:3], sigma),
        _rows(*errors[:3], np.linalg.diagonal(errors[3]) / (2 * sigma)),
    )
    own = ["(intercept)", *(x_labels or (f"x{i}" for i in range(p))), "(sigma)"]
    prefixes = [f"{name}: " for name in y_labels or (f"y{i}" for i in range(q))] if q > 1 else [""]
    terms = ["(weight)", *(prefix + term for prefix in prefixes for term in own)]
    is_weight, is_sigma = np.arange(len(terms)) == 0, np.r_[False, np.tile(np.arange(p + 2) > p, q)]

    def bound(margin: Array) -> Array:
        """Weights are nearer to normal as log odds, and deviations as logs. So they also stay in range."""
        weight = np.where(error == 0, value, expit(logit(value) + margin / (value * (1 - value))))
        return np.select([is_weight, is_sigma], [weight, value * np.exp(margin / value)], value + margin)

    z, margin = np.where(is_weight | is_sigma, np.nan, value / error), ndtri(upper_level(confidence)) * error
    columns = {"estimate": value, "std_error": error, "z_value": z, "p_value": 2 * ndtr(-abs(z))}
    table = as_frame(
        columns | {"ci_low": bound(-margin), "ci_high": bound(margin)},
        component=range(n_components),
        term=terms,
    )
    return table[np.repeat(estimates[0].ravel() > 0, len(terms))]


def _rows(weights: Array, intercept: Array, coef: Array, sigma: Array) -> Array:
    """(..., K, terms)"""
    by_output = np.concat([intercept[..., None], coef, sigma[..., None]], axis=-1)
    return np.concat([weights[..., None], by_output.reshape(*weights.shape, -1)], axis=-1)
