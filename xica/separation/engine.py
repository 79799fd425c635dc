"""The one pipeline under every separation: chunk, whiten, group by rank, fit, and form the sources.

It sees *recordings*: (recordings, bins, channels, samples), where a problem of ICA is a recording of one
bin and has no such axis. What is done to the white signals is the caller's `Fit`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core import sizes
from .._core.backends import move_like, namespace, to_numpy, working_on
from .._core.chunks import solve_in_chunks
from .._core.inputs import MAX_CHANNELS
from .._core.interfaces import Array, Fields, PerSample, Record
from .._core.linalg import entry_bytes, is_complex
from .._core.records import mapped
from .._core.samples import own_threads
from .._core.stacks import flat, grouped, merge, take
from .._core.subspace import whiten_leading
from .._core.whitening import Whitening, whiten
from .._kernels import Kernels

_NOISE_SEED = 0


class White(NamedTuple):
    """Recordings that hold equally many sources, as one stack of problems."""

    signals: Array
    """(problems, sources, samples)."""
    whitening: Whitening
    """Cut to those sources."""
    n_recordings: int
    rank: int
    """The highest of any bin, up to the number of sources that was asked for. Even 0 gets one source."""
    weight: PerSample | None = None
    """Of each sample, if they differ."""


type Fit = Callable[[White, Record], Fields]
"""From white signals and their part of some extras to arrays with an entry for each recording."""


class Selection(NamedTuple):
    """What of each problem of ICA is fitted."""

    weight: Array = None
    """(problems, 1, samples). A sample of weight 0 may hold anything."""
    n_sources: Array = None
    """(problems, 1), where they differ."""
    may_be_rounded: bool = False


_EVERYTHING = Selection()


def separate(
    solve: Callable[[Array, Record, Array], Fields],
    X: Array,
    batch: tuple[int, ...],
    n_sources: int,
    extras: Record,
    backend: str | None,
) -> Fields:
    """The fields of ``solve(chunk, extras, sources)``, and the sources that it fills.

    X and the arrays in `extras` have the leading axes `batch`, of recordings.
    """
    xp, (*shape, n_channels, n_samples) = namespace(X), X.shape
    # Short problems need more memory for their matrices than for their samples.
    bin_bytes = n_channels * (n_samples * entry_bytes(xp, X) + sizes.MATRIX_BYTES * n_channels)
    entries = math.prod(shape[len(batch) :]) * bin_bytes // 8
    with working_on(X):
        sources = xp.empty((*shape, n_sources, n_samples), dtype=X.dtype, device=X.device)
        return solve_in_chunks(solve, [X, extras], batch, backend, entries, sources) | {"sources": sources}


def fit_sources(
    kernels: Kernels,
    center: bool | None,
    fit: Fit,
    X: Array,
    extras: Record,
    sources: Array,
    selection: Selection = _EVERYTHING,
) -> Fields:
    """The fields of `fit`. The sources that its "demixing" and "mean" give are written to `sources`."""
    with own_threads(X):
        fields = fit_by_rank(kernels, X, sources.shape[-2], center, fit, extras, sources, selection)
        kernels.transform(*map(_stacked, (fields["demixing"], X, fields["mean"], sources)))
    return fields


def fit_by_rank(
    kernels: Kernels,
    X: Array,
    n_sources: int,
    center: bool | None,
    fit: Fit,
    extras: Record = (),
    workspace: Array = None,
    selection: Selection = _EVERYTHING,
) -> Fields:
    """Whiten recordings that are where the work runs, and fit those of each rank together.

    The white signals are kept in `workspace`, if there is one.
    """
    (count, *_, n_channels, n_samples), (X, weight) = X.shape, with_weights(X, selection.weight)
    if X.ndim == 3 and n_sources < n_channels and (n_channels > MAX_CHANNELS or n_channels >= n_samples):
        whitening = whiten_leading(X, n_sources, center is not False, weight)
        bin_ranks = to_numpy(whitening.rank)
    else:
        whitening, bin_ranks = whiten(kernels, _stacked(X), center, weight, selection.may_be_rounded)
    most = n_sources if selection.n_sources is None else to_numpy(selection.n_sources)
    bin_ranks = bin_ranks.reshape(count, -1).clip(max=most)
    ranks, parts = bin_ranks.max(axis=1), []
    for rank in sorted(set(ranks.tolist())):
        own, recordings = (X, mapped(lambda array: grouped(array, count), whitening), weight, extras), None
        if not (ranks == rank).all():
            own = take(own, recordings := move_like(np.flatnonzero(ranks == rank), X))
        signals, own_whitening, own_weight, own_extras = own
        has_gaps = bin_ranks[ranks == rank].min() < max(rank, 1)
        white = _whitened(kernels, signals, mapped(flat, own_whitening), rank, has_gaps, workspace)
        fields = fit(white._replace(weight=own_weight), own_extras)
        parts.append((recordings, tuple(fields.values())))
    return dict(zip(fields, merge(parts), strict=True))


def with_weights(X: Array, weight: Array | None) -> tuple[Array, PerSample | None]:
    """X with one of its other samples in the place of each of weight 0, and the weights with a mean of 1."""
    if weight is None:
        return X, None
    xp = namespace(X)
    heaviest = xp.broadcast_to(xp.argmax(weight, axis=-1, keepdims=True), (*X.shape[:-1], 1))
    X = xp.where(weight > 0, X, xp.take_along_axis(X, heaviest, axis=-1))
    return X, PerSample(xp.astype(weight / xp.mean(weight, axis=-1, keepdims=True), xp.finfo(X.dtype).dtype))


def _whitened(
    kernels: Kernels, X: Array, whitening: Whitening, rank: int, has_gaps: bool, workspace: Array
) -> White:
    xp, size, stack = namespace(X), max(rank, 1), _stacked(X)
    whitening = whitening._replace(
        matrix=whitening.matrix[:, :size, :], inverse=whitening.inverse[..., :size]
    )
    if workspace is not None:
        shape = (stack.shape[0], size, stack.shape[-1])
        workspace = xp.reshape(xp.reshape(workspace, (-1,))[: math.prod(shape)], shape)
    Z = kernels.transform(whitening.matrix, stack, whitening.mean, workspace)
    if has_gaps:
        # Noise in the rows that a bin lacks lets its other sources be separated. No output holds any of it,
        # since the whitening matrix is zero in those rows.
        is_missing = xp.arange(size, device=X.device) >= whitening.rank[:, None]
        Z = xp.where(is_missing[..., None], white_noise(Z), Z)
    return White(Z, whitening, X.shape[0], rank)


def white_noise(like: Array) -> Array:
    """(channels, samples) of unit power, the same at each call."""
    xp = namespace(like)
    real, imag = np.random.default_rng(_NOISE_SEED).standard_normal((2, *like.shape[-2:]))
    return xp.astype(
        move_like((real + 1j * imag) / 2**0.5 if is_complex(xp, like) else real, like), like.dtype
    )


def _stacked(array: Array) -> Array:
    return array if array.ndim == 3 else flat(array)
