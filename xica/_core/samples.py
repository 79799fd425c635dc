"""Passes over the samples: the only work that grows with the length of a signal."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from .backends import namespace, on_host
from .interfaces import Array, Namespace, PerSample, SourceStatistic
from .linalg import adjoint, is_complex
from .parts import Fusing
from .stacks import contiguous, join, spans
from .threads import serial_blas, spread_each

_FEW_CHANNELS = 8
# For few channels, whose temporaries include all outer products, and for many.
_HOST_TILE_ENTRIES = (2**15, 2**17)
_GPU_TILE_ENTRIES = (2**22, 2**25)
_MOST_PARTIAL_SUMS = 16
_ENTRIES_FOR_THREADS = 2**18


def tiles(signals: Array, has_outer_products: bool = True) -> tuple[list[slice], list[slice]]:
    """Spans of problems and of samples. The temporaries of one of each stay in cache."""
    n_problems, n_channels, n_samples = signals.shape
    if n_problems * n_channels * n_samples <= min(_HOST_TILE_ENTRIES):
        return [slice(0, n_problems)], [slice(0, n_samples)]
    small, large = _HOST_TILE_ENTRIES if on_host(signals) else _GPU_TILE_ENTRIES
    entries = small if has_outer_products and n_channels <= _FEW_CHANNELS else large
    n_spans = 2 ** math.ceil(math.log2(max(1, n_channels * n_samples / entries)))  # To share out evenly.
    length = -(-n_samples // n_spans)
    return list(spans(n_problems, entries // (n_channels * length))), list(spans(n_samples, length))


def tile_of(signals: Array, values: Sequence[Array], problems: slice, samples: slice) -> list[Array]:
    """The parts of the signals and of a formula's values that belong to one tile."""

    def part(value: Array) -> Array:
        if not isinstance(value, PerSample):
            return value if isinstance(value, int | float) else value[problems, ...]
        xp, array = namespace(signals), value.array[..., samples]
        size = signals.shape[0] // array.shape[0]
        if (group := problems.start // size) == (problems.stop - 1) // size:
            return array[group : group + 1, ...]
        return xp.take(array, xp.arange(problems.start, problems.stop, device=array.device) // size, axis=0)

    return [signals[problems, :, samples], *map(part, values)]


def _is_threaded(signals: Array, n_entries: int | None) -> bool:
    return isinstance(signals, np.ndarray) and (n_entries or signals.size) >= _ENTRIES_FOR_THREADS


def own_threads(signals: Array, n_entries: int | None = None) -> contextlib.AbstractContextManager[None]:
    """The context for a run of passes: where they go by tiles on our threads, BLAS keeps to one.

    `n_entries` is the size of a pass, where that is not the size of `signals`.
    """
    return serial_blas if _is_threaded(signals, n_entries) else contextlib.nullcontext()


def for_each(
    signals: Array, function: Callable[[int], None], count: int, n_entries: int | None = None
) -> None:
    """Call `function` with each number below `count`, on all cores if the pass is worth it."""
    with own_threads(signals, n_entries):
        spread_each(function, count, _is_threaded(signals, n_entries))


@functools.singledispatch
def average(signals: Array, statistic: Callable[..., Array], *values: Array) -> Array:
    """``statistic(signals, *values)``, a mean over samples, without any temporary of the signals' size."""
    blocks, sample_spans = tiles(signals)
    if len(blocks) == len(sample_spans) == 1 and not any(isinstance(v, PerSample) for v in values):
        return statistic(signals, *values)
    # The runs do not depend on the number of threads, so neither does the rounding.
    runs = [
        sample_spans[run] for run in spans(len(sample_spans), -(-len(sample_spans) // _MOST_PARTIAL_SUMS))
    ]
    sums: list[list[Array]] = [[0] * len(runs) for _ in blocks]

    def add_up(number: int) -> None:
        block, run = divmod(number, len(runs))
        for span in runs[run]:
            share = (span.stop - span.start) / signals.shape[-1]
            sums[block][run] += share * statistic(*tile_of(signals, values, blocks[block], span))

    for_each(signals, add_up, len(blocks) * len(runs))
    return join([sum(partial) for partial in sums])


def source_statistics(
    xp: Namespace,
    signals: Array,
    matrix: Array,
    *values: Array,
    statistic: SourceStatistic,
    pointwise: Callable[..., tuple[Array, ...]] | None = None,
) -> tuple[Array]:
    """The formula behind `Kernels.by_source`. `pointwise` may stand in for the statistic's own."""

    def of_tile(tile: Array, matrix: Array, *values: Array) -> Array:
        sources = matrix @ tile
        *mapped, means = (pointwise or statistic.pointwise)(xp, sources, *values)
        mapped.insert(0, sources)
        return xp.concat(
            [*(correlation(xp, mapped[i], mapped[j]) for i, j in statistic.pairs), means], axis=-1
        )

    return (average(signals, of_tile, matrix, *values),)


def by_source(xp: Namespace, statistic: SourceStatistic, signals: Array, matrix: Array) -> Array:
    """`Kernels.by_source`, from inside a formula."""
    if isinstance(xp, Fusing):
        return xp.by_source(statistic, signals, matrix)
    return source_statistics(xp, signals, matrix, statistic=statistic)[0]


def sample_mean(xp: Namespace, values: Array) -> Array:
    """``E[values]``, as a column."""
    return xp.sum(values, axis=-1, keepdims=True) / values.shape[-1]


def correlation(xp: Namespace, left: Array, right: Array) -> Array:
    """``E[left right^H]``."""
    return left @ adjoint(xp, right) / left.shape[-1]


def covariance(xp: Namespace, signals: Array) -> Array:
    return correlation(xp, signals, signals)


def weighted_covariances(xp: Namespace, signals: Array, weights: Array) -> Array:
    """``E[weight_k y y^H]`` for each row k of `weights`, as (..., k, channels, channels)."""
    *batch, n_channels, n_samples = signals.shape
    if n_channels > _FEW_CHANNELS and n_samples > 1:
        return _by_triangle(xp, signals, weights / n_samples)
    # With few channels, or the one sample of a trace, it pays to form each outer product once.
    outer = signals[..., :, None, :] * adjoint(xp, signals).mT[..., None, :, :]
    sums = xp.matmul(weights, xp.reshape(outer, (*batch, n_channels**2, n_samples)).mT)
    return xp.reshape(sums / n_samples, (*batch, -1, n_channels, n_channels))


def _by_triangle(xp: Namespace, signals: Array, weights: Array) -> Array:
    """The upper triangles alone, a row at a time and in real products: a quarter of the operations."""
    size = signals.shape[-2]
    upper = xp.zeros((*weights.shape[:-1], size, size), dtype=signals.dtype, device=signals.device)
    if is_complex(xp, signals):
        real, imag = contiguous(xp.real(signals)), contiguous(xp.imag(signals))
    for i in range(size):
        own, later = (..., slice(i, i + 1), slice(None)), (..., slice(i, None), slice(None))
        if is_complex(xp, signals):
            in_phase = real[own] * real[later]
            in_phase += imag[own] * imag[later]
            across = imag[own] * real[later]
            across -= real[own] * imag[later]
            upper[..., i, i:] = weights @ in_phase.mT + 1j * xp.astype(weights @ across.mT, signals.dtype)
        else:
            upper[..., i, i:] = weights @ (signals[own] * signals[later]).mT
    return upper + adjoint(xp, xp.triu(upper, k=1))


def product(xp: Namespace, signals: Array, matrix: Array, offset: Array) -> tuple[Array]:
    """``matrix @ (signals - offset)``, computed at the matrix's precision and stored at the signals'."""
    return (xp.astype(matrix @ (signals - offset), signals.dtype, copy=False),)
