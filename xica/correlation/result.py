"""What a canonical correlation analysis returns."""

import dataclasses

import numpy as np

from .._core.backends import move_like, namespace, to_numpy, where_input_lives
from .._core.interfaces import Array
from .._core.tables import as_new_rows


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class CCAResult:
    """K pairs of variates from p and q columns. Arrays are of the input's kind and have its leading axes.

    Attributes
    ----------
    correlations : (..., K)
        Descending, within [0, 1]. With a ridge they are the penalised ones, below those of the variates.
    x_weights : (..., p, K)
    y_weights : (..., q, K)
        ``(X - x_mean) @ x_weights`` are the variates, of variance 1 (the mean square, as in `numpy.var`). A
        variate of X correlates positively with the column of X that it follows most closely.
    x_mean : (..., 1, p)
    y_mean : (..., 1, q)
    x_rank, y_rank : (...)
        Pairs beyond the smaller rank are zero.
    status : (...)
        Values of `xica.Status`.
    """

    correlations: Array
    x_weights: Array
    y_weights: Array
    x_mean: Array
    y_mean: Array
    x_rank: Array
    y_rank: Array
    status: Array
    _x_columns: tuple[str, ...] = ()
    _y_columns: tuple[str, ...] = ()

    def transform(self, X: Array, Y: Array) -> tuple[Array, Array]:
        """The variates of both tables, each (..., samples, K)."""
        return self.transform_x(X), self.transform_y(Y)

    def transform_x(self, X: Array) -> Array:
        """The variates of X alone."""
        return _variates(X, "X", self.x_mean, self.x_weights, self._x_columns)

    def transform_y(self, Y: Array) -> Array:
        """The variates of Y alone."""
        return _variates(Y, "Y", self.y_mean, self.y_weights, self._y_columns)

    def __repr__(self) -> str:
        values = np.array2string(to_numpy(self.correlations), precision=4, threshold=8, separator=", ")
        return f"CCAResult(correlations={values})"


@where_input_lives
def _variates(values: Array, name: str, mean: Array, weights: Array, columns: tuple[str, ...]) -> Array:
    table = as_new_rows(values, name, weights.shape[:-2], weights.shape[-2], columns)
    return namespace(table).matmul(table - move_like(mean, table), move_like(weights, table))
