"""Many channels: BLAS takes the products, and only what is done to each source alone is fused."""

import functools
import operator
from collections.abc import Callable, Hashable
from typing import Any, ClassVar

import numpy as np

from .._core.backends import namespace, require_cupy
from .._core.interfaces import Array, DType, Formula, Namespace, PerSample, Record, SourceStatistic
from .._core.records import leaves, mapped, own_leaves, refilled
from .._core.samples import average, by_source, correlation, evaluated
from .fused import FusedKernels
from .reference import ReferenceKernels


class _Extended:
    """An array library as an `xp` that brings some functions of its own."""

    def __init__(self, library: Namespace, **functions: Callable[..., Any]) -> None:
        vars(self).update(functions, library=library, _eyes={})

    def eye(self, size: int, *, dtype: DType, device: object) -> Array:
        if (size, dtype) not in self._eyes:
            self._eyes[size, dtype] = self.library.eye(size, dtype=dtype)
        return self._eyes[size, dtype]

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, getattr(self.library, name))


class WideKernels(ReferenceKernels):
    _functions: ClassVar[dict[str, Callable[..., Any]]] = {
        # On a small matrix, NumPy's own functions take longer to dispatch than to run.
        "reshape": lambda array, shape: array.reshape(shape),
        "real": operator.attrgetter("real"),
        "sum": functools.partial(np.add.reduce, axis=None),
        "max": functools.partial(np.maximum.reduce, axis=None),
    }

    def __init__(self, fused: FusedKernels) -> None:
        self._fused = fused
        self._buffers: dict[Hashable, Any] = {}
        """They last from one pass to the next."""

    def _namespace(self, like: Array) -> Namespace:
        return _Extended(namespace(like), by_source=self._by_source, **self._functions)

    def _by_source(
        self,
        xp: Namespace,
        statistic: SourceStatistic,
        signals: Array,
        matrix: Array,
        *values: Record,
        weight: PerSample | None = None,
    ) -> tuple[Array, ...]:
        if len(own_leaves(values)) < len(leaves(values)):
            return by_source(xp.library, statistic, signals, matrix, *values, weight=weight)
        return self._means(xp, statistic, signals, matrix, weight, values)

    def _means(
        self,
        xp: Namespace,
        statistic: SourceStatistic,
        signals: Array,
        matrix: Array,
        weight: PerSample | None,
        values: Record,
    ) -> tuple[Array, ...]:
        def of_tile(tile: Array, matrix: Array, weight: Array, values: Record) -> tuple[Array, ...]:
            """Each source goes to the kernel as a problem of one channel."""
            n_problems, n_sources, n_samples = (sources := matrix @ tile).shape
            rows, own = mapped(lambda array: array.reshape(n_problems * n_sources, 1, -1), (sources, values))
            out = xp.empty((len(rows), n_signals(statistic), n_samples), dtype=sources.dtype)
            given = None if weight is None else PerSample(weight)
            (means,) = self._fused.write(one_source, rows, out, given, *own, statistic=statistic)
            found = [sources, *(out[:, i].reshape(sources.shape) for i in range(out.shape[1]))]
            products = (correlation(xp, found[i], found[j]) for i, j in statistic.pairs)
            return *products, means.reshape(n_problems, n_sources, -1)

        return average(signals, of_tile, matrix, weight, values)


@functools.cache
def _fuse_entrywise(function: Formula, structure: Record) -> Callable[..., Record]:
    cupy = require_cupy()
    return cupy.fuse(kernel_name=function.__name__)(
        lambda *arrays: function(cupy, *refilled(structure, arrays))
    )


class GpuWideKernels(WideKernels):
    """The small matrices' algebra would be bound by its launches, so it gets as few as it can."""

    _functions: ClassVar[dict[str, Callable[..., Any]]] = {"fuse_entrywise": _fuse_entrywise}


def n_signals(statistic: SourceStatistic) -> int:
    """How many its `pointwise` gives."""
    return max(map(max, statistic.pairs), default=0)


def one_source(
    xp: Namespace, source: Array, *values: Record, statistic: SourceStatistic
) -> tuple[Array, Array]:
    """The first of the `values` is the samples' weight."""
    found: list[Array] = []

    def means(source: Array, *values: Record) -> Array:
        found[:] = evaluated(xp, statistic, source, *values)
        return found.pop()

    mean = average(source, means, *values)
    stacked = xp.concat([source[:0], *found], axis=0)  # The empty slice stands in where there are none.
    return xp.astype(stacked, source.dtype), mean
