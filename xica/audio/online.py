"""Separating frame by frame, with a look back now and then at the last few seconds.

Online AuxIVA alone can settle with whole bands swapped, and keeps its old view of a talker who has moved. The
look back mends both.
"""

import collections
import math

import numpy as np

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array, DType, PerSample
from .._core.linalg import identity, power, row_power, tiny, with_bits
from .._core.stacks import contiguous
from .._kernels import Kernels
from ..metrics.assignment import assign
from ..separation.engine import white_noise
from . import recursion
from .alignment import as_matrices, permuted
from .filters import sweep_by_bin, sweep_with_weights, with_last_bin
from .images import BINS_PER_GROUP, aligning_order, smooth_over_frequency, source_powers

_FRAMES_PER_STEP = 4
_FIRST_COVARIANCE = 1e-2
_LOCAL_SHARE = 0.65  # Of the logarithm of a variance. The rest comes from all bins, as in plain IVA.
# A look back covers this many time constants of frames, within these bounds, and comes after this share.
_RECENT_MEMORIES, _RECENT_FRAMES, _PERIOD = 2, (64, 256), 0.4
_SWEEPS_BY_BIN, _JOINT_SWEEPS = 8, 2


class OnlineIVA:
    """Sources are Gaussian with variances that are free in each frame, so its level does not matter."""

    def __init__(self, n_remembered: float, bin_hz: float, reference: int, kernels: str) -> None:
        """`n_remembered` is the time constant of forgetting, in frames."""
        self._retention = math.exp(-_FRAMES_PER_STEP / n_remembered)
        self._bin_hz, self._reference = bin_hz, reference
        self._kernels = Kernels(kernels, is_long_job=True)
        n_recent = int(np.clip(_RECENT_MEMORIES * n_remembered, *_RECENT_FRAMES))
        self._recent: collections.deque[Array] = collections.deque(maxlen=n_recent)
        self._period, self._n_seen = int(_PERIOD * n_recent / _FRAMES_PER_STEP) * _FRAMES_PER_STEP, 0
        self._state: tuple[Array, ...] = ()
        self._filters: Array = None

    def separate(self, X: Array) -> Array:
        """Learn from each frame of (bins, channels, frames), and give its sources at the reference."""
        xp = namespace(X)
        Y, peaks = xp.zeros_like(X), to_numpy(xp.max(xp.abs(X), axis=(0, 1))).tolist()
        for t, peak in enumerate(peaks):
            if peak > tiny(xp, X):  # Silence teaches nothing.
                self._see(with_bits(xp, X[:-1, :, t] * (1 / peak), 32), X.dtype)
                Y[..., t : t + 1] = self._filters @ X[..., t : t + 1]
        return Y

    def _see(self, frame: Array, dtype: DType) -> None:
        xp, kernels = namespace(frame), self._kernels
        self._recent.append(frame)
        self._n_seen += 1
        if not self._state:
            self._state = _first_state(frame[..., None])
        elif self._n_seen % self._period == 0:
            self._state = self._looked_back(kernels, self._state[0])
        elif self._n_seen % _FRAMES_PER_STEP == 0:
            self._state = self._stepped(kernels, *self._state)
        else:
            return
        (filters,) = kernels.run(recursion.heard, None, self._state[0], reference=self._reference)
        self._filters = with_last_bin(xp.astype(filters, dtype))

    def _stepped(self, kernels: Kernels, W: Array, U: Array) -> tuple[Array, ...]:
        xp = namespace(W)
        x = xp.stack([self._recent[-age] for age in range(_FRAMES_PER_STEP, 0, -1)], axis=-1)
        powers, gain = kernels.run(recursion.sizes, None, W, x)
        weight = xp.take(_weights(powers), xp.arange(x.shape[0], device=x.device) // BINS_PER_GROUP, axis=0)
        gain = xp.broadcast_to(xp.mean(gain, axis=0), gain.shape)
        return kernels.run(recursion.learn, None, W, U, x, weight, gain, self._retention)

    def _looked_back(self, kernels: Kernels, W: Array) -> tuple[Array, Array]:
        """A new state from the recent frames alone, found much as `separate` would."""
        xp = namespace(W)
        X = contiguous(xp.moveaxis(xp.stack(list(self._recent)), 0, -1))
        X += xp.sqrt(recursion.noise_power(xp, X)) * white_noise(X)
        W = W / xp.sqrt(xp.mean(source_powers(kernels, X, W), axis=-1, keepdims=True))
        W = sweep_by_bin(kernels, X, W, _SWEEPS_BY_BIN)
        eye = xp.broadcast_to(identity(xp, W), W.shape)
        W = permuted(W, _least_change(aligning_order(kernels, X, W, eye, self._bin_hz), X))
        for _ in range(_JOINT_SWEEPS):
            W = sweep_with_weights(kernels, X, W, _weights(source_powers(kernels, X, W)))
        W = W / xp.sqrt(xp.mean(row_power(xp, W), axis=0))
        return W, *kernels.run(recursion.covariances, X, W, PerSample(_weights(source_powers(kernels, X, W))))


def _first_state(x: Array) -> tuple[Array, Array]:
    xp, (n_bins, size, _) = namespace(x), x.shape
    eye = xp.broadcast_to(identity(xp, x), (n_bins, size, size, size))
    return eye[:, 0, ...], _FIRST_COVARIANCE * eye


def _weights(powers: Array) -> Array:
    """One over each source's variance, for each group of bins."""
    return smooth_over_frequency(powers) ** -_LOCAL_SHARE * namespace(powers).mean(powers, axis=0) ** (
        _LOCAL_SHARE - 1
    )


def _least_change(order: Array, X: Array) -> Array:
    """The same alignment, with the outputs named so that most of the sound stays where it is."""
    xp = namespace(X)
    loudness = xp.sqrt(xp.sum(power(xp, X), axis=(1, 2), keepdims=True))
    votes = xp.sum(as_matrices(order, loudness) * loudness, axis=0, keepdims=True)
    return xp.take(order, assign(votes)[0, :], axis=1)
