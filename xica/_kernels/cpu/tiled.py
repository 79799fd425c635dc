"""The pass over many channels without Python between its steps.

A tile goes through BLAS, the fused function of each source and BLAS again while it is in cache. Tiles that
small are too short for Python: its threads would spend half of their time waiting for the GIL.
"""

import ctypes
import functools
import math
import operator
import threading
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from ..._core import sizes
from ..._core.interfaces import Array, DType, Formula, Namespace, PerSample, Record, SourceStatistic
from ..._core.records import leaves, mapped
from ..._core.samples import added
from ..._core.threads import SerialBlas, serial_blas, spread
from ..fused import FusedKernels
from ..reference import CompilerError
from ..tracing.tracer import Call
from ..wide import WideKernels, n_signals, one_source
from .executable import CpuExecutable
from .job import Gemm, Tiles, address_of, packed

_serial_second_blas = SerialBlas("scipy.linalg.cython_blas")


def _suits_tiles(signals: Array) -> bool:
    _, n_channels, n_samples = signals.shape
    is_long = n_channels * n_samples >= sizes.FEWEST_BLAS_TILED_ENTRIES and n_samples >= max(sizes.BLAS_TILES)
    return is_long and signals.flags.c_contiguous


class TiledKernels(WideKernels):
    def repeat(self, formula: Formula, signals: Array, *values: Record, **settings: Any) -> Record:
        if not _suits_tiles(signals):
            return super().repeat(formula, signals, *values, **settings)
        with serial_blas, _serial_second_blas:  # Setting the limits for each pass would slow a short one.
            return super().repeat(formula, signals, *values, **settings)

    def _means(
        self,
        xp: Namespace,
        statistic: SourceStatistic,
        signals: Array,
        matrix: Array,
        weight: PerSample | None,
        values: Record,
    ) -> tuple[Array, ...]:
        if not _suits_tiles(signals):
            return super()._means(xp, statistic, signals, matrix, weight, values)
        with serial_blas, _serial_second_blas:
            sums = [
                self._sum(
                    statistic,
                    signals[i],
                    matrix[i],
                    weight and np.ascontiguousarray(weight.array[i, 0]),
                    mapped(operator.itemgetter((i, slice(None), None)), values),
                )
                for i in range(len(signals))
            ]
        return mapped(lambda *problems: np.array(problems) / signals.shape[-1], *sums)

    def _sum(
        self, statistic: SourceStatistic, signals: Array, matrix: Array, weight: Array, values: Record
    ) -> Record:
        """One problem's statistic, times its number of samples."""
        tile = next(
            (n for n in sizes.BLAS_TILES if n * matrix.size <= sizes.SMALL_PRODUCT), sizes.BLAS_TILES[0]
        )
        n_tiles, leftover = divmod(signals.shape[-1], tile)
        n_runs = min(
            n_tiles, sizes.MOST_BLAS_RUNS, 2 ** round(math.log2(signals.size / sizes.BLAS_RUN_ENTRIES + 1))
        )
        totals: list[Record] = [()] * n_runs

        def workspace(length: int) -> _Workspace:
            key = threading.get_ident(), statistic, signals.shape, signals.dtype, length, weight is None
            if key not in self._buffers:
                self._buffers[key] = _Workspace(
                    self._fused, statistic, signals[:, :length], weight is not None, values
                )
            return self._buffers[key].loaded(matrix, values)

        def work(queue: Iterator[slice]) -> None:
            own = workspace(tile)
            for run in (run for span in queue for run in range(span.start, span.stop)):
                totals[run] = own.sum(
                    signals, weight, 0, n_tiles * run // n_runs, n_tiles * (run + 1) // n_runs
                )
                if leftover and run == 0:
                    rest = workspace(leftover).sum(signals, weight, n_tiles * tile, 0, 1)
                    totals[run] = added(totals[run], rest)

        spread(work, n_runs)
        *products, means = functools.reduce(added, totals)
        return *products, means.astype(signals.real.dtype)


class _Workspace:
    """One thread's buffers for a tile, and the calls that work on them."""

    def __init__(
        self, fused: FusedKernels, statistic: SourceStatistic, tile: Array, is_weighted: bool, values: Record
    ) -> None:
        size, length = tile.shape
        self._matrix = np.empty((size, size), tile.dtype)
        self._sources = np.empty((size, 1, length), tile.dtype)
        self._mapped = np.empty((size, n_signals(statistic), length), tile.dtype)
        self._products = np.empty((len(statistic.pairs), size, size), tile.dtype)
        self._weight = np.empty((1, 1, length), tile.real.dtype) if is_weighted else None
        values = (PerSample(self._weight) if is_weighted else None, *values)
        call = Call("write", one_source, {"statistic": statistic})
        executable = fused.load(call, self._sources, values, leaves(values))
        self._executable = cast(CpuExecutable, executable)
        self._rows = np.empty((size, executable.row_length), executable.layout.dtype)
        self._job, self._memory = self._executable.job(
            self._rows, self._sources, self._weight, self._mapped, 1
        )
        operands = [self._sources[:, 0], *self._mapped.swapaxes(0, 1)]
        self._gemms = [_Gemm(tile, self._matrix, operands[0], is_correlation=False)]
        for (i, j), product in zip(statistic.pairs, self._products, strict=True):
            self._gemms.append(_Gemm(operands[j], operands[i], product, is_correlation=True))
        self._calls = np.array([gemm.call for gemm in self._gemms])

    def loaded(self, matrix: Array, values: Record) -> "_Workspace":
        self._matrix[...] = matrix
        self._executable.fill(self._rows, leaves(values))
        return self

    def sum(self, signals: Array, weight: Array, origin: int, first: int, last: int) -> tuple[Array, ...]:
        """The statistic's sums over these tiles, which are counted from the sample `origin`."""
        length = self._sources.shape[-1]
        self._products[...], sums = 0, np.zeros(self._rows.shape)
        gemms = address_of(self._calls), len(self._calls)
        weights = (0, 0) if weight is None else (address_of(weight[origin:]), length)
        start = address_of(signals[:, origin:]), length * signals.itemsize
        tiles = Tiles._make((*start, *weights, *gemms, address_of(sums)))
        self._executable.skeleton.run("run_tiles", packed(self._job, tiles), span=slice(first, last))
        return *self._products.copy(), length * self._executable.results(sums)[0][:, 0]


class _Gemm:
    """``out = second @ first``, or ``out += second @ first^H``, as a call that compiled code can repeat.

    BLAS sees each matrix transposed, and takes every argument by address.
    """

    def __init__(self, first: Array, second: Array, out: Array, is_correlation: bool) -> None:
        strides = [array.strides[0] // array.itemsize for array in (first, second, out)]
        self._letters = np.frombuffer(b"CN" if is_correlation else b"NN", np.uint8)
        self._sizes = np.array([*out.shape[::-1], second.shape[1], *strides], np.int32)
        self._factors = np.array([1, is_correlation], out.dtype)
        letter, size, factor = map(address_of, (self._letters, self._sizes, self._factors))
        self.call = Gemm(
            *(_gemm_address(out.dtype), letter, letter + 1, size, size + 4, size + 8, factor),
            *(address_of(first), size + 12, address_of(second), size + 16),
            *(factor + out.itemsize, address_of(out), size + 20),
        )


@functools.cache
def _gemm_address(dtype: DType) -> int:
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[{"f": "sgemm", "d": "dgemm", "F": "cgemm", "D": "zgemm"}[dtype.char]]
    name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    if not name(capsule).startswith(b"void (char *, char *, int *"):
        raise CompilerError(f"SciPy's BLAS does not take 32-bit integers: {name(capsule).decode()}")
    return pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule))
