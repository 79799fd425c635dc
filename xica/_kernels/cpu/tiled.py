"""The pass over many channels without Python between its steps.

A tile goes through BLAS, the fused function of each source and BLAS again while it is in cache. Tiles that
small are too short for Python: its threads would spend half of their time waiting for the GIL.
"""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from ..._core.interfaces import Array, SourceStatistic
from ..._core.samples import own_threads
from ..._core.threads import spread
from ..fused import results
from ..wide import WideKernels, one_source
from . import skeleton
from .executable import CpuExecutable

_TILE = 496  # Whole vectors, but no power of two: rows that far apart would collide in the cache.
_FEWEST_TILED_ENTRIES = 2**17
_MOST_RUNS = 32


class TiledKernels(WideKernels):
    def by_source(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        n_samples = signals.shape[-1]
        if signals[0].size < _FEWEST_TILED_ENTRIES or n_samples < _TILE or not signals.flags.c_contiguous:
            return super().by_source(statistic, signals, matrix, *values)
        with own_threads(signals):
            problems = zip(signals, np.ascontiguousarray(matrix, signals.dtype), *values, strict=True)
            means = np.stack([self._sum(statistic, *problem) for problem in problems]) / n_samples
        return means.astype(signals.dtype if statistic.pairs else signals.real.dtype)

    def _sum(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        """One problem's statistic, times its number of samples."""
        size, (n_tiles, leftover) = len(matrix), divmod(signals.shape[-1], _TILE)
        # The runs do not depend on the number of threads, so neither does the rounding.
        n_runs = min(n_tiles, _MOST_RUNS, 2 ** round(math.log2(signals.size / _FEWEST_TILED_ENTRIES)))
        bounds = [n_tiles * run // n_runs for run in range(n_runs + 1)]
        totals: list[Array] = [0] * n_runs

        def work(queue: Iterator[slice]) -> None:
            sources = np.empty((size, 1, _TILE), signals.dtype)
            mapped = np.empty((size, statistic.n_signals, _TILE), signals.dtype)
            products = np.empty((len(statistic.pairs), size, size), signals.dtype)
            columns = tuple(value[..., None] for value in values)
            executable, rows = self._fused.prepare(
                one_source, sources, columns, {"statistic": statistic}, False, True
            )
            workspace = cast(CpuExecutable, executable).workspace(sources, mapped, 1)
            operands = [sources[:, 0], *mapped.swapaxes(0, 1)]
            gemms = [_Gemm(signals[:, :_TILE], matrix, operands[0], is_correlation=False)]
            for (i, j), product in zip(statistic.pairs, products, strict=True):
                gemms.append(_Gemm(operands[j], operands[i], product, is_correlation=True))
            calls = np.array([gemm.call for gemm in gemms])
            for span in queue:
                for run in range(span.start, span.stop):
                    products[...], sums = 0, np.zeros(rows.shape)
                    tiles = bounds[run], bounds[run + 1]
                    skeleton.run_tiles(calls, _TILE * signals.itemsize, tiles, rows, sums, *workspace)
                    totals[run] = np.concatenate(
                        [*products, _TILE * results(executable, sums)[0][:, 0]], axis=-1
                    )
                    if leftover and run == 0:
                        rest = (array[None] for array in (signals[:, -leftover:], matrix, *values))
                        totals[run] += leftover * WideKernels.by_source(self, statistic, *rest)[0]

        spread(work, n_runs)
        return np.sum(totals, axis=0, dtype=np.promote_types(totals[0].dtype, np.float64))


class _Gemm:
    """``out = second @ first``, or ``out += second @ first^H``, as a call that compiled code can repeat.

    BLAS sees each matrix transposed, and takes every argument by address.
    """

    def __init__(self, first: Array, second: Array, out: Array, is_correlation: bool) -> None:
        strides = [array.strides[0] // array.itemsize for array in (first, second, out)]
        self._letters = np.frombuffer(b"CN" if is_correlation else b"NN", np.uint8)
        self._sizes = np.array([*out.shape[::-1], second.shape[1], *strides], np.int32)
        self._factors = np.array([1, is_correlation], out.dtype)
        letter, size, factor = (array.ctypes.data for array in (self._letters, self._sizes, self._factors))
        self.call = [
            *(skeleton.gemm_address(out.dtype), letter, letter + 1, size, size + 4, size + 8, factor),
            *(first.ctypes.data, size + 12, second.ctypes.data, size + 16),
            *(factor + out.itemsize, out.ctypes.data, size + 20),
        ]
