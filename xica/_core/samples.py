"""Passes over the samples: the only work that grows with the length of a signal."""

import functools
from collections.abc import Callable, Iterator

from .backends import on_host
from .interfaces import Array, Namespace
from .linalg import adjoint
from .stacks import join, spans

_HOST_TILE_ENTRIES = 2**14
_GPU_TILE_ENTRIES = 2**22
_SHORTEST_TILE = 1024
_FEW_CHANNELS = 8


def tiles(signals: Array) -> Iterator[tuple[slice, list[slice]]]:
    """Blocks of problems, each with its spans of samples, small enough for temporaries to stay in cache."""
    n_problems, n_channels, n_samples = signals.shape
    entries = _HOST_TILE_ENTRIES if on_host(signals) else _GPU_TILE_ENTRIES
    length = min(n_samples, max(_SHORTEST_TILE, entries // n_channels))
    for problems in spans(n_problems, entries // (n_channels * length)):
        yield problems, list(spans(n_samples, length))


@functools.singledispatch
def average(signals: Array, statistic: Callable[..., Array], *values: Array) -> Array:
    """``statistic(signals, *values)``, a mean over samples, without any temporary of the signals' size."""
    blocks = []
    for problems, sample_spans in tiles(signals):
        block_values = [value[problems, ...] for value in values]
        blocks.append(
            sum(
                statistic(signals[problems, :, span], *block_values)
                * ((span.stop - span.start) / signals.shape[-1])
                for span in sample_spans
            )
        )
    return join(blocks)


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
    if n_channels > _FEW_CHANNELS:
        signals = signals[..., None, :, :]
        return correlation(xp, weights[..., None, :] * signals, signals)
    # With few channels it pays to form each outer product once, for all weights.
    outer = signals[..., :, None, :] * adjoint(xp, signals).mT[..., None, :, :]
    sums = weights @ xp.reshape(outer, (*batch, n_channels**2, n_samples)).mT
    return xp.reshape(sums / n_samples, (*batch, -1, n_channels, n_channels))


def product(xp: Namespace, signals: Array, matrix: Array, offset: Array) -> Array:
    """``matrix @ (signals - offset)``, computed at the matrix's precision and stored at the signals'."""
    return xp.astype(matrix @ (signals - offset), signals.dtype, copy=False)
