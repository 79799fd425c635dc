"""Many channels: BLAS takes the products, and only what is done to each source alone is fused."""

from __future__ import annotations

import functools
from collections.abc import Hashable
from typing import TYPE_CHECKING

from .._core.interfaces import Array, Formula, Namespace, SourceStatistic
from .._core.parts import Fusing
from .._core.samples import average, source_statistics
from .reference import ReferenceKernels

if TYPE_CHECKING:
    from .fused import FusedKernels


class WideKernels(ReferenceKernels):
    name = "wide"

    def __init__(self, signals: Array, fused: FusedKernels) -> None:
        super().__init__(signals)
        self._fused = fused
        self._xp = Fusing(self._xp, self._run_part, self.by_source)

    def _run_part(
        self, formula: Formula, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        return self.run(formula, signals, *values, **settings)

    def by_source(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        pointwise = functools.partial(self._pointwise, statistic)
        return self.run(
            source_statistics, signals, matrix, *values, statistic=statistic, pointwise=pointwise
        )[0]

    def _pointwise(
        self, statistic: SourceStatistic, xp: Namespace, sources: Array, *values: Array
    ) -> tuple[Array, ...]:
        """Each source goes to the kernel as a problem of one channel."""
        n_problems, n_sources, n_samples = sources.shape
        rows, *columns = (array.reshape(n_problems * n_sources, 1, -1) for array in (sources, *values))
        out = xp.empty((n_problems, n_sources, statistic.n_signals, n_samples), dtype=sources.dtype)
        flat_out = out.reshape(len(rows), statistic.n_signals, n_samples)
        (means,) = self._fused.write(one_source, rows, flat_out, *columns, statistic=statistic)
        return *(out[:, :, i] for i in range(statistic.n_signals)), means.reshape(n_problems, n_sources, -1)


def one_source(
    xp: Namespace, source: Array, *values: Array, statistic: SourceStatistic
) -> tuple[Array, Array]:
    *signals, means = statistic.pointwise(xp, source, *values)
    stacked = xp.concat([source[:0], *signals], axis=0)  # The empty slice stands in where there are none.
    return xp.astype(stacked, source.dtype), average(source, lambda _: means)
