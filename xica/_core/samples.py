"""Passes over the samples: the only work that grows with the length of a signal."""

import contextlib
import functools
import math
import operator
from collections.abc import Callable

import numpy as np

from . import sizes
from .backends import is_cupy, namespace, on_host
from .control import overridable
from .interfaces import Array, Namespace, PerSample, Record, SourceStatistic
from .linalg import adjoint, is_complex
from .records import mapped, unwrapped
from .stacks import contiguous, spans, stack_up
from .threads import serial_blas, spread_each


def tiles(signals: Array, has_outer_products: bool = True) -> tuple[list[slice], list[slice]]:
    """Spans of problems and of samples. The temporaries of one of each stay in cache."""
    n_problems, n_channels, n_samples = signals.shape
    if n_problems * n_channels * n_samples <= min(sizes.HOST_TILE_ENTRIES):
        return [slice(0, n_problems)], [slice(0, n_samples)]
    small, large = sizes.HOST_TILE_ENTRIES if on_host(signals) else sizes.GPU_TILE_ENTRIES
    entries = small if has_outer_products and n_channels <= sizes.FEW_CHANNELS else large
    entries = max(
        entries, min(4 * n_channels**2, sizes.LARGEST_TILE_ENTRIES)
    )  # Or a tile's sums would outweigh its samples.
    n_spans = 2 ** math.ceil(math.log2(max(1, n_channels * n_samples / entries)))  # To share out evenly.
    length = -(-n_samples // n_spans)
    return list(spans(n_problems, entries // (n_channels * length))), list(spans(n_samples, length))


def tile_of(signals: Array, values: Record, problems: slice, samples: slice) -> Record:
    """The parts of the signals and of a formula's values that belong to one tile."""

    def shared(array: Array) -> Array:
        xp, array = namespace(signals), array[..., samples]
        size = signals.shape[0] // array.shape[0]
        if (group := problems.start // size) == (problems.stop - 1) // size:
            return array[group : group + 1, ...]
        return xp.take(array, xp.arange(problems.start, problems.stop, device=array.device) // size, axis=0)

    return signals[problems, :, samples], *unwrapped(
        values, lambda own: own if np.isscalar(own) else own[problems, ...], shared
    )


def _is_threaded(signals: Array, n_entries: int | None) -> bool:
    return isinstance(signals, np.ndarray) and (n_entries or signals.size) >= sizes.ENTRIES_FOR_THREADS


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
def average(signals: Array, statistic: Callable[..., Record], *values: Record) -> Record:
    """``statistic(signals, *values)``, a mean over samples, without any temporary of the signals' size."""
    blocks, sample_spans = tiles(signals)
    if len(blocks) == len(sample_spans) == 1:
        return statistic(*tile_of(signals, values, *blocks, *sample_spans))
    most_in_run = -(-len(sample_spans) // sizes.MOST_PARTIAL_SUMS)
    runs = [sample_spans[run] for run in spans(len(sample_spans), most_in_run)]
    sums: dict[int, Record] = {}

    def share(block: slice, span: slice) -> Record:
        fraction = (span.stop - span.start) / signals.shape[-1]
        return mapped(lambda mean: fraction * mean, statistic(*tile_of(signals, values, block, span)))

    def add_up(number: int) -> None:
        block, run = divmod(number, len(runs))
        sums[number] = functools.reduce(added, (share(blocks[block], span) for span in runs[run]))

    for_each(signals, add_up, len(blocks) * len(runs))
    by_block = (range(block * len(runs), (block + 1) * len(runs)) for block in range(len(blocks)))
    return mapped(stack_up, *(functools.reduce(added, map(sums.get, own)) for own in by_block))


added = functools.partial(mapped, operator.add)


@overridable
def by_source(
    xp: Namespace,
    statistic: SourceStatistic,
    signals: Array,
    matrix: Array,
    *values: Record,
    weight: PerSample | None = None,
) -> tuple[Array, ...]:
    """A statistic of ``matrix @ signals``: its correlation matrices, and then a column for each term's mean.

    The arrays in `values` have a row for each source, and `weight` has one row for all.
    """

    def of_tile(tile: Array, matrix: Array, weight: Array, *values: Record) -> tuple[Array, ...]:
        sources = matrix @ tile
        *rows, means = sources, *evaluated(xp, statistic, sources, weight, *values)
        return *(correlation(xp, rows[i], rows[j]) for i, j in statistic.pairs), means

    return average(signals, of_tile, matrix, weight, *values)


def evaluated(
    xp: Namespace, statistic: SourceStatistic, sources: Array, weight: Array, *values: Record
) -> tuple[Array, ...]:
    """A statistic's signals, ready to be correlated, and the means of its terms."""
    (signals, terms), firsts = statistic.pointwise(xp, sources, *values), [i for i, _ in statistic.pairs]
    signals = (weighted(row, weight) if i in firsts else row for i, row in enumerate(signals, 1))
    return *signals, xp.concat([sample_mean(xp, weighted(term, weight)) for term in terms], axis=-1)


def weighted(values: Array, weight: Array | None) -> Array:
    """Weights have a mean of 1, so the plain mean of these is the weighted one."""
    return values if weight is None else weight * values


def sample_mean(xp: Namespace, values: Array) -> Array:
    """``E[values]``, as a column."""
    return xp.sum(values, axis=-1, keepdims=True) / values.shape[-1]


def correlation(xp: Namespace, left: Array, right: Array) -> Array:
    """``E[left right^H]``."""
    if is_cupy(left) and left.shape[:-2] == right.shape[:-2] == (1,):
        # CuPy gives a stack to cuBLAS's batched product, and first copies an operand that is transposed.
        return correlation(xp, left[0], right[0])[None]
    return left @ adjoint(xp, right) / left.shape[-1]


def covariance(xp: Namespace, signals: Array, weight: Array | None = None) -> Array:
    return correlation(xp, weighted(signals, weight), signals)


def weighted_covariances(xp: Namespace, signals: Array, weights: Array) -> Array:
    """``E[weight_k y y^H]`` for each row k of `weights`, as (..., k, channels, channels)."""
    *batch, n_channels, n_samples = signals.shape
    if n_channels > sizes.FEW_CHANNELS and n_samples > 1:
        return _by_triangle(xp, signals, weights / n_samples)
    # With few channels, or the one sample of a trace, it pays to form each outer product once.
    outer = signals[..., :, None, :] * adjoint(xp, signals).mT[..., None, :, :]
    sums = xp.matmul(weights, xp.reshape(outer, (*batch, n_channels**2, n_samples)).mT)
    return xp.reshape(sums / n_samples, (*batch, -1, n_channels, n_channels))


def _by_triangle(xp: Namespace, signals: Array, weights: Array) -> Array:
    """The upper triangles alone, a row at a time and in real products: a quarter of the operations."""
    size = signals.shape[-2]
    upper = xp.zeros(
        (*signals.shape[:-2], weights.shape[-2], size, size), dtype=signals.dtype, device=signals.device
    )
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
