"""A few more channels than can be fused whole: passes and factorisations are fused, and NumPy joins them."""

from ..._core.interfaces import Array, Formula, SourceStatistic
from ..._core.samples import product
from .tiled import TiledKernels


class PartKernels(TiledKernels):
    name = "parts"

    def transform(self, matrix: Array, signals: Array, mean: Array, out: Array) -> Array:
        if out.dtype != signals.dtype:
            return super().map(product, signals, out, matrix, mean)
        return self._fused.transform(matrix, signals, mean, out)

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        return self._fused.map(formula, signals, out, *values)

    def by_source(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        return self._fused.by_source(statistic, signals, matrix, *values)
