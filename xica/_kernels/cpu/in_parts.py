"""A few more channels than can be fused whole: passes and factorisations are fused, and NumPy joins them."""

from collections.abc import Hashable

from ..._core.interfaces import Array, Formula, PerSample, SourceStatistic
from ..._core.samples import for_each, product, tile_of
from ..._core.stacks import join, spans
from .tiled import TiledKernels

_FEWEST_PROBLEMS, _MOST_BLOCKS = 512, 16


class PartKernels(TiledKernels):
    name = "parts"

    def run(
        self, formula: Formula, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        """A long stack goes in blocks, so that NumPy's share of the work is also spread over the cores."""
        run = super().run
        if signals is None or len(signals) < 2 * _FEWEST_PROBLEMS:
            return run(formula, signals, *values, **settings)
        n_blocks = min(_MOST_BLOCKS, 2 * (len(signals) // (2 * _FEWEST_PROBLEMS)))
        blocks = list(spans(len(signals), -(-len(signals) // n_blocks)))
        found: list[tuple[Array, ...]] = [()] * len(blocks)

        def run_block(number: int) -> None:
            block, *own = tile_of(signals, values, blocks[number], slice(None))
            own = [PerSample(a) if isinstance(v, PerSample) else a for a, v in zip(own, values, strict=True)]
            found[number] = run(formula, block, *own, **settings)

        for_each(signals, run_block, len(blocks))
        return tuple(map(join, zip(*found, strict=True)))

    def transform(self, matrix: Array, signals: Array, mean: Array, out: Array) -> Array:
        if out.dtype != signals.dtype:
            return super().map(product, signals, out, matrix, mean)
        return self._fused.transform(matrix, signals, mean, out)

    def map(self, formula: Formula, signals: Array, out: Array, *values: Array) -> Array:
        return self._fused.map(formula, signals, out, *values)

    def by_source(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        return self._fused.by_source(statistic, signals, matrix, *values)
