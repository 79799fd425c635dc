"""scikit-learn's checks of tables, with the options that our estimators share."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.interfaces import Array

DTYPES = (np.float64, np.float32)


def training_table(estimator: Any, X: Array) -> Array:
    return validate_data(estimator, X, dtype=DTYPES, ensure_min_samples=2)


def training_pair(estimator: Any, X: Array, y: Array) -> tuple[Array, Array]:
    return validate_data(
        estimator, X, y, dtype=DTYPES, multi_output=True, y_numeric=True, ensure_min_samples=2
    )


def new_table(estimator: Any, X: Array) -> Array:
    check_is_fitted(estimator)
    return validate_data(estimator, X, dtype=DTYPES, reset=False)
