"""Formulas evaluated as they are written, by any array API library."""

import itertools
from collections.abc import Hashable

from .._core.backends import namespace, on_host
from .._core.interfaces import Array, Formula, SourceStatistic
from .._core.samples import for_each, product, source_statistics, tile_of, tiles


class ReferenceKernels:
    name = "reference"

    def __init__(self, signals: Array) -> None:
        self._xp = namespace(signals)
        self.steps_between_looks = 1 if on_host(signals) else 4

    def run(
        self, formula: Formula, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        return formula(self._xp, signals, *values, **settings)

    def repeat(
        self,
        formula: Formula,
        signals: Array,
        state: tuple[Array, ...],
        *values: Array | float,
        times: int,
        **settings: Hashable,
    ) -> tuple[Array, ...]:
        for _ in range(times):
            state = self.run(formula, signals, *state, *values, **settings)
        return state

    def transform(self, matrix: Array, signals: Array, mean: Array, out: Array) -> Array:
        return self.map(product, signals, out, matrix, mean)

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        pieces = list(itertools.product(*tiles(signals, has_outer_products=False)))

        def fill(number: int) -> None:
            problems, samples = pieces[number]
            (out[problems, :, samples],) = formula(self._xp, *tile_of(signals, values, problems, samples))

        for_each(signals, fill, len(pieces))
        return out

    def by_source(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        return self.run(source_statistics, signals, matrix, *values, statistic=statistic)[0]
