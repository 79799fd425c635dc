"""How many principal components to separate: a share of the variance, or those that stand above the noise."""

import numpy as np

from .._core import sizes
from .._core.backends import move_like, namespace, to_numpy
from .._core.chunks import solve_in_chunks
from .._core.interfaces import Array, Fields
from .._core.linalg import adjoint
from .._core.samples import own_threads
from .._core.whitening import NotFiniteError, mean_and_covariance
from .engine import with_weights

_EMPTY = 1e-12  # Of the largest eigenvalue.
_NOISE_MARGIN = 3.5  # In units of the Tracy-Widom law, which noise exceeds in under one run in a thousand.
_FEWEST_NOISE_COMPONENTS = 3
_CLEAR_GAP = 3.0  # Between the weakest source and noise that is not equally strong in all directions.
_FLOOR_LENGTH, _FLOOR_FALL = 8, 1.7  # So many components of such noise follow, and fall by less than this.


def count_components(
    X: Array, rule: float | str, center: bool, weight: Array | None, backend: str | None
) -> Array:
    """For each problem, as (..., 1) on the host."""

    def solve(chunk: Array, weight: Array | None) -> Fields:
        xp, (chunk, own) = namespace(chunk), with_weights(chunk, weight)
        with own_threads(chunk):
            mean, moments = mean_and_covariance(xp, chunk, chunk[..., :1], own)
        if not xp.all(xp.isfinite(moments)):
            raise NotFiniteError
        moments = moments if center else moments + mean @ adjoint(xp, mean)
        powers = to_numpy(xp.linalg.eigvalsh(moments))[:, ::-1].clip(min=0)
        n_samples = chunk.shape[-1] / (1 if own is None else to_numpy(xp.mean(own.array**2, axis=-1)))
        count = _above_noise(powers, n_samples) if isinstance(rule, str) else _holding_share(powers, rule)
        return {"count": move_like(count[:, None].clip(min=1), chunk)}

    entries = X.shape[-2] * (X.shape[-1] + sizes.MATRIX_BYTES // 8 * X.shape[-2])
    return to_numpy(solve_in_chunks(solve, [X, weight], X.shape[:-2], backend, entries)["count"])


def _holding_share(powers: Array, share: float) -> Array:
    return 1 + np.count_nonzero(powers.cumsum(axis=1) < share * powers.sum(axis=1, keepdims=True), axis=1)


def _above_noise(powers: Array, n_samples: Array | float) -> Array:
    """Count up to the first component that white noise could have made (Kritchman and Nadler 2008).

    Where no such floor is found, there is no noise to leave out, and the count is the rank.
    """
    rank = np.count_nonzero(powers > _EMPTY * powers[:, :1], axis=1)
    index = np.arange(powers.shape[1])
    n_rest, n_free = np.maximum(rank[:, None] - index, 1), np.maximum(n_samples - index, 1)
    edge = 1 + np.sqrt(n_rest / n_free)
    highest = edge**2 + _NOISE_MARGIN * edge * np.cbrt(n_rest**-0.5 + n_free**-0.5) / np.sqrt(n_free)
    count = np.argmax(powers <= highest * powers[:, ::-1].cumsum(axis=1)[:, ::-1] / n_rest, axis=1)
    count = np.where((count == 0) | (rank - count < _FEWEST_NOISE_COMPONENTS), rank, count)
    # Noise that differs between channels, or is not white, passes for many sources of about one strength.
    is_gap = powers[:, :-1] > _CLEAR_GAP * powers[:, 1:]
    is_floor = powers[:, 1:] < _FLOOR_FALL * powers[:, np.minimum(index[1:] + _FLOOR_LENGTH, index[-1])]
    is_edge = (
        is_gap & is_floor & (index[1:] + 1 < count[:, None]) & (index[1:] + _FLOOR_LENGTH < rank[:, None])
    )
    last_edge = np.max(is_edge * index[1:], axis=1, initial=0)
    return np.where(last_edge > 0, last_edge, count)
