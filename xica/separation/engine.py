"""The one pipeline under every separation: chunk, whiten, group by rank, fit, and form the sources.

It sees *recordings*: (recordings, bins, channels, samples), where a problem of ICA is a recording of one
bin and has no such axis. What is done to the white signals is the caller's `Fit`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core import sizes
from .._core.backends import move_like, namespace, working_on
from .._core.chunks import solve_in_chunks
from .._core.inputs import explain_overflow
from .._core.interfaces import Array, Fields, Record
from .._core.linalg import entry_bytes, is_complex
from .._core.records import mapped
from .._core.samples import own_threads
from .._core.stacks import flat, grouped, merge, take
from .._core.whitening import NotFiniteError, Whitening, whiten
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


type Fit = Callable[[White, Record], Fields]
"""From white signals and their part of some extras to arrays with an entry for each recording."""


def separate(
    kernels: Kernels,
    X: Array,
    batch: tuple[int, ...],
    n_sources: int,
    center: bool | None,
    fit: Fit,
    extras: Record,
    backend: str | None,
) -> Fields:
    """The fields of `fit`, and the sources that its "demixing" and "mean" give.

    X and the arrays in `extras` have the leading axes `batch`, of recordings.
    """
    xp, (*shape, n_channels, n_samples) = namespace(X), X.shape

    def solve(chunk: Array, extras: Record, sources: Array) -> Fields:
        with own_threads(chunk):
            fields = fit_by_rank(kernels, chunk, n_sources, center, fit, extras, workspace=sources)
            kernels.transform(*map(_stacked, (fields["demixing"], chunk, fields["mean"], sources)))
        return fields

    # Short problems need more memory for their matrices than for their samples.
    bin_bytes = n_channels * (n_samples * entry_bytes(xp, X) + sizes.MATRIX_BYTES * n_channels)
    entries = math.prod(shape[len(batch) :]) * bin_bytes // 8
    with working_on(X):
        sources = xp.empty((*shape, n_sources, n_samples), dtype=X.dtype, device=X.device)
        try:
            return solve_in_chunks(solve, [X, extras], batch, backend, entries, sources) | {
                "sources": sources
            }
        except NotFiniteError:
            explain_overflow(X)


def fit_by_rank(
    kernels: Kernels,
    X: Array,
    n_sources: int,
    center: bool | None,
    fit: Fit,
    extras: Record = (),
    workspace: Array = None,
) -> Fields:
    """Whiten recordings that are where the work runs, and fit those of each rank together.

    The white signals are kept in `workspace`, if there is one.
    """
    count = X.shape[0]
    whitening, bin_ranks = whiten(kernels, _stacked(X), center)
    bin_ranks = bin_ranks.reshape(count, -1).clip(max=n_sources)
    ranks, parts = bin_ranks.max(axis=1), []
    for rank in sorted(set(ranks.tolist())):
        own, recordings = (X, mapped(lambda array: grouped(array, count), whitening), extras), None
        if not (ranks == rank).all():
            own = take(own, recordings := move_like(np.flatnonzero(ranks == rank), X))
        signals, own_whitening, own_extras = own
        has_gaps = bin_ranks[ranks == rank].min() < max(rank, 1)
        white = _whitened(kernels, signals, mapped(flat, own_whitening), rank, has_gaps, workspace)
        fields = fit(white, own_extras)
        parts.append((recordings, tuple(fields.values())))
    return dict(zip(fields, merge(parts), strict=True))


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
