"""What a canonical correlation analysis returns."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from .._core.backends import move_like, namespace, to_numpy, where_input_lives
from .._core.checks import check_choice, check_count
from .._core.interfaces import Array, Fields
from .._core.tables import Deferred, as_frame, as_new_rows, check_unchanged
from .significance import log_lambda, permutation_test, rao_test

if TYPE_CHECKING:
    import pandas as pd

MAX_PERMUTATIONS = 10**7


class Evidence(NamedTuple):
    """What the tests need."""

    correlations: Array
    """Of all pairs, on the host and in double precision."""
    n_samples: int
    ridge: float
    on_tables: Deferred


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
    x_loadings : (..., p, K)
    y_loadings : (..., q, K)
        The correlation of each column with its own table's variates. A constant column has 0.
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
    x_loadings: Array
    y_loadings: Array
    x_mean: Array
    y_mean: Array
    x_rank: Array
    y_rank: Array
    status: Array
    _evidence: Evidence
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

    def summary(
        self,
        test: Literal["auto", "wilks", "permutation"] = "auto",
        *,
        n_permutations: int = 999,
        seed: int = 0,
    ) -> pd.DataFrame:
        """A row for each pair, with a test of the hypothesis that it and all later pairs are uncorrelated.

        Parameters
        ----------
        test
            "wilks" is Wilks' test by Rao's F, which assumes that one table is normal. "permutation" assumes
            only that the rows are independent. "auto" is Wilks' test, or with a ridge the permutation test.
        n_permutations, seed
            Of the permutation test. No p-value is below ``1 / (n_permutations + 1)``.

        Returns
        -------
        pandas.DataFrame
            correlation, wilks_lambda and p_value; and for Wilks' test f_value, df1 and df2. The index is the
            pair, after any leading axes. A pair beyond a problem's rank has no p-value.
        """
        check_choice("test", test, ("auto", "wilks", "permutation"))
        n_permutations = check_count("n_permutations", n_permutations, 1, MAX_PERMUTATIONS)
        seed, (correlations, _, ridge, _) = check_count("seed", seed, 0), self._evidence
        if test == "wilks" and ridge:
            raise ValueError('Wilks\' test does not hold with a ridge. Use test="permutation".')
        outcome = self._permuted(n_permutations, seed) if test == "permutation" or ridge else self._wilks()
        columns = {"correlation": correlations, "wilks_lambda": np.exp(log_lambda(correlations))} | outcome
        n_pairs = self.correlations.shape[-1]
        return as_frame({name: array[..., :n_pairs] for name, array in columns.items()}, pair=range(n_pairs))

    def _wilks(self) -> Fields:
        correlations, n_samples, _, _ = self._evidence
        return rao_test(correlations, to_numpy(self.x_rank), to_numpy(self.y_rank), n_samples)

    def _permuted(self, n_permutations: int, seed: int) -> Fields:
        correlations, _, ridge, on_tables = self._evidence
        test = functools.partial(permutation_test, ridge=ridge, n_permutations=n_permutations, seed=seed)
        found = {name: to_numpy(array) for name, array in on_tables(test).items()}
        check_unchanged(found["correlations"], correlations, 1e-5)
        # A pair counts only if all before it do.
        p_value = np.maximum.accumulate((1 + found["count"]) / (1 + n_permutations), axis=-1)
        rank = np.minimum(to_numpy(self.x_rank), to_numpy(self.y_rank))
        return {"p_value": np.where(np.arange(p_value.shape[-1]) < rank[..., None], p_value, np.nan)}

    def __repr__(self) -> str:
        show = functools.partial(np.array2string, precision=4, threshold=8, separator=", ")
        start = f"CCAResult(correlations={show(to_numpy(self.correlations))}"
        if ridge := self._evidence.ridge:
            return f"{start}, ridge={ridge:g})"
        p_values = self._wilks()["p_value"][..., : self.correlations.shape[-1]]
        return f"{start}, p_values={show(p_values, suppress_small=True)})"


@where_input_lives
def _variates(values: Array, name: str, mean: Array, weights: Array, columns: tuple[str, ...]) -> Array:
    table = as_new_rows(values, name, weights.shape[:-2], weights.shape[-2], columns)
    return namespace(table).matmul(table - move_like(mean, table), move_like(weights, table))
