"""Formulas evaluated as they are written, by any array API library."""

from collections.abc import Hashable

from .._core.backends import on_host
from .._core.interfaces import Array, Formula, Namespace
from .._core.samples import product, tiles


class ReferenceKernels:
    name = "reference"

    def __init__(self, xp: Namespace, signals: Array) -> None:
        self._xp = xp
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
        for problems, sample_spans in tiles(signals):
            for samples in sample_spans:
                out[problems, :, samples] = product(
                    self._xp, signals[problems, :, samples], matrix[problems, ...], mean[problems, ...]
                )
        return out
