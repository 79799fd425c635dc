"""Separating frame by frame, with a look back now and then at the frames that it remembers.

Online AuxIVA alone can settle with whole bands swapped, forgets a talker who is silent, and keeps its old
view of one who has moved. The look back mends all three. Its work is spread over many blocks, and it takes
effect at a fixed frame.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array, DType, PerSample
from .._core.linalg import identity, power, row_power, tiny, with_bits
from .._core.stacks import contiguous, join
from .._kernels import Kernels
from ..metrics.assignment import assign
from ..separation.engine import white_noise
from . import recursion
from .alignment import aligning_steps, as_matrices, permuted, pooled
from .filters import sweep_by_bin, sweep_with_weights, with_last_bin
from .images import BINS_PER_GROUP, heard_rows, smooth_groups, source_powers
from .memory import Memory
from .steps import Steps, pieces

_FRAMES_PER_STEP = 4
_FIRST_COVARIANCE = 1e-2
_LOCAL_SHARE = 0.65  # Of the logarithm of a variance. The rest comes from all bins, as in plain IVA.
# A look back covers this many time constants of frames, within these bounds, and comes after this share.
_RECENT_MEMORIES, _RECENT_FRAMES, _PERIOD = 2, (64, 256), 0.4
_DELAY = 17  # The frames that it may take. It begins on one that has no step.
_SWEEPS_BY_BIN, _JOINT_SWEEPS = (4, 4), 2
_BINS_IN_PIECE, _PAUSES_IN_PIECE, _OTHER_PAUSES = 256, 7, 45


class Review(NamedTuple):
    """What a look back has found."""

    W: Array
    U: Array
    numbers: list[int]
    powers: Array
    """Of each source in the frames with those numbers, on the host."""


class OnlineIVA:
    """Sources are Gaussian with variances that are free in each frame, so its level does not matter."""

    def __init__(
        self, n_outputs: int, n_remembered: float, bin_hz: float, reference: int, kernels: str
    ) -> None:
        """`n_remembered` is the time constant of forgetting, in frames."""
        self._retention = math.exp(-_FRAMES_PER_STEP / n_remembered)
        self._bin_hz, self._reference = bin_hz, reference
        self._kernels = Kernels(kernels, is_long_job=True)
        n_recent = int(np.clip(_RECENT_MEMORIES * n_remembered, *_RECENT_FRAMES))
        self._memory = Memory(n_recent, n_outputs)
        self._period = int(_PERIOD * n_recent / _FRAMES_PER_STEP) * _FRAMES_PER_STEP
        self._look_back: Iterator[None] = iter(())
        self._pauses_due = 0.0
        self._review: Review
        self._state: tuple[Array, ...] = ()
        self._filters: Array = None

    def separate(self, X: Array) -> Array:
        """Learn from each frame of (bins, channels, frames), and give its sources at the reference."""
        xp, memory = namespace(X), self._memory
        Y = xp.zeros((X.shape[0], len(memory.outputs), X.shape[2]), dtype=X.dtype, device=X.device)
        for t, peak in enumerate(to_numpy(xp.max(xp.abs(X), axis=(0, 1))).tolist()):
            if peak > tiny(xp, X):  # Silence teaches nothing.
                memory.add(with_bits(xp, X[:-1, :, t] * (1 / peak), 32), peak)
                self._learn(X.dtype)
                y = self._filters @ X[..., t : t + 1]
                memory.label([memory.n_seen], to_numpy(xp.sum(power(xp, y * (1 / peak)), axis=0)))
                Y[..., t : t + 1] = xp.take(y, move_like(memory.outputs, y), axis=1)
        return Y

    def work_ahead(self, n_frames: float) -> None:
        """Do the share of the look back that is due after this much of the stream. It changes no result."""
        if self._state:
            n_pauses = _OTHER_PAUSES + _PAUSES_IN_PIECE * self._state[0].shape[0] / _BINS_IN_PIECE
            self._pauses_due += min(n_frames / _DELAY, 1) * n_pauses
            while self._pauses_due >= 1:
                next(self._look_back, None)
                self._pauses_due -= 1

    def _learn(self, dtype: DType) -> None:
        memory, phase = self._memory, self._memory.n_seen % self._period
        if not self._state:
            self._state = _first_state(memory.frames[1][..., None])
        elif phase == 0:
            list(self._look_back)
            self._state = self._review.W, self._review.U
            memory.label(self._review.numbers, self._review.powers)
        elif phase % _FRAMES_PER_STEP == 0:
            self._state = self._stepped(self._kernels, *self._state)
        else:
            if phase == self._period - _DELAY:
                self._look_back = self._looking_back(self._kernels, self._state[0], dict(memory.frames))
            return
        self._pauses_due = -1  # This block has had its share of the work.
        self._filters = with_last_bin(namespace(self._state[0]).astype(self._heard(self._state[0]), dtype))

    def _heard(self, W: Array) -> Array:
        return self._kernels.run(recursion.heard, None, W, reference=self._reference)[0]

    def _stepped(self, kernels: Kernels, W: Array, U: Array) -> tuple[Array, ...]:
        xp, memory = namespace(W), self._memory
        x = xp.stack(
            [memory.frames[memory.n_seen - age] for age in reversed(range(_FRAMES_PER_STEP))], axis=-1
        )
        powers, gain = kernels.run(recursion.sizes, None, W, x)
        weight = _weights(pooled(powers, BINS_PER_GROUP))
        weight = xp.take(weight, xp.arange(x.shape[0], device=x.device) // BINS_PER_GROUP, axis=0)
        gain = xp.broadcast_to(xp.mean(gain, axis=0), gain.shape)
        return kernels.run(recursion.learn, None, W, U, x, weight, gain, self._retention)

    def _looking_back(self, kernels: Kernels, W: Array, frames: dict[int, Array]) -> Steps[None]:
        """A new state from the remembered frames alone, found much as `separate` would."""
        xp, (n_bins, size, _) = namespace(W), W.shape
        X, W = xp.empty((n_bins, size, len(frames)), dtype=W.dtype, device=W.device), contiguous(W)
        parts, noise, heard = pieces(0, n_bins, _BINS_IN_PIECE), white_noise(X), []
        groups = [slice(bins.start // BINS_PER_GROUP, bins.stop // BINS_PER_GROUP) for bins in parts]
        for bins in parts:
            yield
            X[bins, ...] = xp.moveaxis(xp.stack([frame[bins, :] for frame in frames.values()]), 0, -1)
            X[bins, ...] += xp.sqrt(recursion.noise_power(xp, X[bins, ...])) * noise
            x, w = X[bins, ...], W[bins, ...]
            w = w / xp.sqrt(xp.mean(source_powers(kernels, x, w), axis=-1, keepdims=True))
            for count in _SWEEPS_BY_BIN:
                yield
                W[bins, ...] = w = sweep_by_bin(kernels, x, w, count)
            heard.append(heard_rows(kernels, w, xp.broadcast_to(identity(xp, w), w.shape)))
        yield
        rows, directions = map(join, zip(*heard, strict=True))
        order = yield from aligning_steps(kernels, X, rows, directions, self._bin_hz, _BINS_IN_PIECE)
        yield
        W = permuted(W, _least_change(order, xp.sqrt(row_power(xp, rows) / row_power(xp, W))))

        def weights_of(W: Array) -> Steps[Array]:
            yield
            sums = [pooled(source_powers(kernels, X[own, ...], W[own, ...]), BINS_PER_GROUP) for own in parts]
            yield
            return _weights(join(sums))

        for _ in range(_JOINT_SWEEPS):
            weights = yield from weights_of(W)
            for bins, own in zip(parts, groups, strict=True):
                yield
                W[bins, ...] = sweep_with_weights(kernels, X[bins, ...], W[bins, ...], weights[own, ...])
        W = W / xp.sqrt(xp.mean(row_power(xp, W), axis=0))
        weights, powers = (yield from weights_of(W)), 0
        U: list[Array] = []
        for bins, own in zip(parts, groups, strict=True):
            yield
            x, w = X[bins, ...], W[bins, ...]
            U += kernels.run(recursion.covariances, x, w, PerSample(weights[own, ...]))
            powers += xp.sum(source_powers(kernels, x, self._heard(w)), axis=0)
        yield
        self._review = Review(W, join(U), list(frames), to_numpy(powers))


def _first_state(x: Array) -> tuple[Array, Array]:
    xp, (n_bins, size, _) = namespace(x), x.shape
    eye = xp.broadcast_to(identity(xp, x), (n_bins, size, size, size))
    return eye[:, 0, ...], _FIRST_COVARIANCE * eye


def _weights(sums: Array) -> Array:
    """One over each source's variance, from the sums of its powers over each group of bins."""
    overall = namespace(sums).mean(sums, axis=0) / BINS_PER_GROUP
    return smooth_groups(sums) ** -_LOCAL_SHARE * overall ** (_LOCAL_SHARE - 1)


def _least_change(order: Array, loudness: Array) -> Array:
    """The same alignment, with the outputs named so that most of the sound stays where it is."""
    xp = namespace(order)
    votes = xp.sum(as_matrices(order, loudness) * loudness, axis=0, keepdims=True)
    return xp.take(order, assign(votes)[0, :], axis=1)
