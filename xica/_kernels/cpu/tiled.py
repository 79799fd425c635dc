"""The pass over many channels without Python between its steps.

A tile goes through BLAS, the fused function of each source and BLAS again while it is in cache. Tiles that
small are too short for Python: its threads would spend half of their time waiting for the GIL.
"""

import ctypes
import functools
import math
import threading
from collections.abc import Hashable, Iterator
from typing import cast

import numpy as np

from ..._core.interfaces import Array, DType, Formula, SourceStatistic
from ..._core.parts import MAX_CHANNELS_IN_PARTS
from ..._core.threads import SerialBlas, serial_blas, spread
from ..fused import FusedKernels, results
from ..wide import WideKernels, one_source
from .executable import CpuExecutable
from .job import Task, Tiles, address_of, packed

_FEWEST_TILED_ENTRIES = 2**17
_MOST_RUNS, _RUN_ENTRIES = 32, 2**18
# Whole vectors, but no power of two: rows that far apart would collide in the cache.
_TILES = (496, 240)
_SMALL_PRODUCT = 10**6  # Up to this many multiplications, OpenBLAS saves itself copying the operands.
_serial_second_blas = SerialBlas("scipy.linalg.cython_blas")


class TiledKernels(WideKernels):
    def __init__(self, signals: Array, fused: FusedKernels) -> None:
        super().__init__(signals, fused)
        self._benches: dict[Hashable, _Bench] = {}

    def _run_part(
        self, formula: Formula, signals: Array | None, *values: Array | float, **settings: Hashable
    ) -> tuple[Array, ...]:
        arrays: list[Array] = [signals, *values]
        size = next(array.shape[-2] for array in arrays if array is not None)
        is_small = size <= MAX_CHANNELS_IN_PARTS
        return (self._fused if is_small else self).run(formula, signals, *values, **settings)

    def by_source(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        n_samples = signals.shape[-1]
        if (
            signals[0].size < _FEWEST_TILED_ENTRIES
            or n_samples < max(_TILES)
            or not signals.flags.c_contiguous
        ):
            return super().by_source(statistic, signals, matrix, *values)
        with serial_blas, _serial_second_blas:
            problems = zip(signals, matrix, *values, strict=True)
            means = np.stack([self._sum(statistic, *problem) for problem in problems]) / n_samples
        return means.astype(signals.dtype if statistic.pairs else signals.real.dtype)

    def _sum(self, statistic: SourceStatistic, signals: Array, matrix: Array, *values: Array) -> Array:
        """One problem's statistic, times its number of samples."""
        tile = next((tile for tile in _TILES if tile * matrix.size <= _SMALL_PRODUCT), _TILES[0])
        n_tiles, leftover = divmod(signals.shape[-1], tile)
        # The runs do not depend on the number of threads, so neither does the rounding.
        n_runs = min(n_tiles, _MOST_RUNS, 2 ** round(math.log2(signals.size / _RUN_ENTRIES + 1)))
        totals: list[Array] = [0] * n_runs

        def bench(length: int) -> _Bench:
            key = threading.get_ident(), statistic, signals.shape, signals.dtype, length
            if values or key not in self._benches:
                self._benches[key] = _Bench(self._fused, statistic, signals[:, :length], values)
            self._benches[key].matrix[...] = matrix
            return self._benches[key]

        def work(queue: Iterator[slice]) -> None:
            own = bench(tile)
            for run in (run for span in queue for run in range(span.start, span.stop)):
                totals[run] = own.sum(signals, n_tiles * run // n_runs, n_tiles * (run + 1) // n_runs)
                if leftover and run == 0:
                    totals[run] += bench(leftover).sum(signals[:, -leftover:], 0, 1)

        spread(work, n_runs)
        return sum(totals)


class _Bench:
    """One thread's buffers for a tile, and the calls that work on them."""

    def __init__(
        self, fused: FusedKernels, statistic: SourceStatistic, tile: Array, values: tuple[Array, ...]
    ) -> None:
        size, length = tile.shape
        self.matrix = np.empty((size, size), tile.dtype)
        self._sources = np.empty((size, 1, length), tile.dtype)
        self._mapped = np.empty((size, statistic.n_signals, length), tile.dtype)
        self._products = np.empty((len(statistic.pairs), size, size), tile.dtype)
        columns = tuple(value[..., None] for value in values)
        executable, self._rows = fused.prepare(
            one_source,
            self._sources,
            columns,
            {"statistic": statistic},
            feeds_back=False,
            writes_signals=True,
        )
        self._executable = cast(CpuExecutable, executable)
        self._job, self._room = self._executable.job(self._rows, self._sources, None, self._mapped, 1)
        operands = [self._sources[:, 0], *self._mapped.swapaxes(0, 1)]
        self._gemms = [_Gemm(tile, self.matrix, operands[0], is_correlation=False)]
        for (i, j), product in zip(statistic.pairs, self._products, strict=True):
            self._gemms.append(_Gemm(operands[j], operands[i], product, is_correlation=True))
        self._calls = np.array([gemm.call for gemm in self._gemms])

    def sum(self, signals: Array, first: int, last: int) -> Array:
        """The statistic's sums over these tiles."""
        length = self._sources.shape[-1]
        self._products[...], sums = 0, np.zeros(self._rows.shape)
        gemms = address_of(self._calls), len(self._calls)
        tiles = Tiles(address_of(signals), length * signals.itemsize, *gemms, address_of(sums))
        self._executable.skeleton.run(packed(self._job, tiles), Task.RUN_TILES, span=slice(first, last))
        return np.concatenate([*self._products, length * results(self._executable, sums)[0][:, 0]], axis=-1)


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
            *(_gemm_address(out.dtype), letter, letter + 1, size, size + 4, size + 8, factor),
            *(first.ctypes.data, size + 12, second.ctypes.data, size + 16),
            *(factor + out.itemsize, out.ctypes.data, size + 20),
        ]


@functools.cache
def _gemm_address(dtype: DType) -> int:
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[{"f": "sgemm", "d": "dgemm", "F": "cgemm", "D": "zgemm"}[dtype.char]]
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule))
