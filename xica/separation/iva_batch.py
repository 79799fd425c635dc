"""A whole input, a few recordings at a time, and where each begins."""

import math
from typing import TypeGuard

import numpy as np

from .._core.backends import move_like, namespace, stage
from .._core.chunks import solve_in_chunks
from .._core.interfaces import Array
from .ica import count_sources
from .iva_models import Estimate
from .iva_result import IVAResult
from .iva_solver import Solver
from .start import checked_start

_NUMBERS_PER_ENTRY = 2
_FACTOR_RANGE = (0.1, 1)


def can_resume(init: object, n_frames: int, n_bases: int) -> TypeGuard[IVAResult]:
    """Whether `init` is a result whose factors fit, so that it is continued as it is."""
    return isinstance(init, IVAResult) and init.activations.shape[-3::2] == (n_frames, n_bases)


def first_estimate(
    X: Array, n_components: int | None, n_bases: int, seed: int | None, init: IVAResult | Array | None
) -> Estimate:
    """Each array has one entry for all recordings, or one for each."""
    *_, n_bins, n_channels, n_frames = X.shape
    if init is None:
        W = np.eye(count_sources(n_components, n_channels, None), n_channels)[None, None]
    else:
        W = _checked_rows(init, X)
        count_sources(n_components, n_channels, W)
    if can_resume(init, n_frames, n_bases):
        return Estimate(W, *(_stacked(stage(factor, None)) for factor in (init.bases, init.activations)))
    shapes = ((1, size, W.shape[-2], n_bases) for size in (n_bins, n_frames))
    generator = np.random.default_rng(seed)
    return Estimate(W, *(generator.uniform(*_FACTOR_RANGE, shape) for shape in shapes))


def _checked_rows(init: IVAResult | Array, X: Array) -> Array:
    if not isinstance(init, IVAResult):
        rows = checked_start(init, X).demixing
        return namespace(rows).reshape(rows, (-1, min(rows.shape[0], X.shape[-3]), *rows.shape[1:]))
    if (shape := (*init.demixing.shape[:-2], init.demixing.shape[-1])) != tuple(X.shape[:-1]):
        raise ValueError(f"init is the result for (..., bins, channels) = {shape}, but X has {X.shape[:-1]}.")
    return _stacked(stage(init.scale[..., None] * init.demixing, None))


def _stacked(array: Array) -> Array:
    return namespace(array).reshape(array, (math.prod(array.shape[:-3]), *array.shape[-3:]))


def solve_batch(solver: Solver, X: Array, start: Estimate, backend: str | None) -> dict[str, Array]:
    """The arrays of a result, in the library of X."""
    batch = tuple(X.shape[:-3])

    def for_each_recording(part: Array) -> Array:
        xp = namespace(part)
        return xp.reshape(
            xp.broadcast_to(part, (math.prod(batch), *part.shape[1:])), (*batch, *part.shape[1:])
        )

    def solve(chunk: Array, *own: Array) -> dict[str, Array]:
        xp, (W, *factors) = namespace(chunk), (move_like(part, chunk) for part in own)
        W, real = xp.broadcast_to(W, (*chunk.shape[:2], *W.shape[2:])), xp.real(chunk[:0, ...]).dtype
        return solver.solve(chunk, Estimate(W, *(xp.astype(factor, real) for factor in factors)))

    arrays = [X, *map(for_each_recording, start)]
    return solve_in_chunks(solve, arrays, batch, backend, _NUMBERS_PER_ENTRY * math.prod(X.shape[-3:]))
