"""scikit-learn's checks of tables, with the options that our estimators share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.backends import is_cupy
from .._core.interfaces import Array
from .._core.tables import column_names

DTYPES = (np.float64, np.float32)


def hosted(table: Array) -> Array:
    """Estimators hold and give NumPy arrays, and scikit-learn cannot read CuPy's."""
    return table.get() if is_cupy(table) else table


def training_table(estimator: Any, X: Array, **options: Any) -> Array:
    return validate_data(estimator, hosted(X), dtype=DTYPES, ensure_min_samples=2, **options)


def training_pair(estimator: Any, X: Array, y: Array) -> tuple[Array, Array]:
    options = {"multi_output": True, "y_numeric": True, "ensure_min_samples": 2}
    x_values, y_values = validate_data(estimator, hosted(X), hosted(y), dtype=DTYPES, **options)
    return _named_like(x_values, X), _named_like(y_values, y)


def _named_like(values: Array, given: Array) -> Array:
    """scikit-learn's checks drop the names of the columns, which a result goes by."""
    names = column_names(given)
    return pd.DataFrame(values.reshape(len(values), -1), columns=list(names), copy=False) if names else values


def new_table(estimator: Any, X: Array) -> Array:
    check_is_fitted(estimator)
    return validate_data(estimator, hosted(X), dtype=DTYPES, reset=False)
