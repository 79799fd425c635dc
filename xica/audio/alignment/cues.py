"""What makes sources in different bins alike: their dominance and amplitude in time, and their direction."""

from typing import NamedTuple

import numpy as np

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Evaluator, Namespace
from ..._core.linalg import power, tiny
from ..._core.samples import average, sample_mean
from ..steps import Steps

# Fitted on speech and music by benchmarks/alignment_weights.py. Weights are relative to that of dominance,
# and each cue fades with the gap between two bands over its reach.
DOMINANCE_REACH_HZ = 8
OCTAVE_WEIGHT, OCTAVE_TOLERANCE = 0.07, 1.4  # Dominance counts again an octave apart, within so many bands.
DIRECTION_WEIGHT, DIRECTION_SHARE_BETWEEN_BANDS, DIRECTION_REACH_HZ = 0.2, 0.25, 100
ENVELOPE_WEIGHT, ENVELOPE_REACH_HZ = 0.1, 400

_POWER_FLOOR = 1e-30
_LEAST_SHARE_DEVIATION = 1e-2
_FULL_WEIGHT_QUANTILE = 0.8  # Of the bins' power. Fainter bins count less, and louder ones no more.


class Cues(NamedTuple):
    """Vectors for each source in each bin, or their sums over bands: (count, sources, length)."""

    in_time: Array
    """The source's centred share of the power in each frame (its dominance), then its amplitude in each."""
    direction: Array
    """The outer product of its mixing vector."""


def bin_scales(kernels: Evaluator, Z: Array, W: Array) -> tuple[Array, ...]:
    """Each bin's statistics, and its weight among all."""
    xp, (mean, spread, level) = namespace(Z), kernels.run(_share_statistics, Z, W)
    loud = xp.sort(level[:, 0, 0])[int(_FULL_WEIGHT_QUANTILE * Z.shape[0])]
    return mean, spread, level, xp.minimum(level / loud, 1.0) ** 0.25


def bin_cues(kernels: Evaluator, Z: Array, W: Array, directions: Array, *scales: Array) -> Cues:
    xp, (n_bins, n_sources, n_frames), (mean, spread, level, weight) = namespace(Z), Z.shape, scales
    workspace = xp.empty((n_bins, 2 * n_sources, n_frames), dtype=level.dtype, device=Z.device)
    share_gain, power_gain = weight / (spread * n_frames**0.5), weight**2 / (level * n_frames)
    in_time = kernels.map(_in_time, Z, workspace, W, mean, share_gain, power_gain)
    outer = directions[..., :, None] * xp.conj(directions[..., None, :])
    # For Hermitian matrices, Re + Im is real and has the same inner products.
    direction = _centred(xp.reshape(xp.real(outer) + xp.imag(outer), (n_bins, n_sources, -1)), 1)
    return Cues(xp.reshape(in_time, (n_bins, n_sources, -1)), DIRECTION_WEIGHT**0.5 * weight * direction)


def _powers_and_total(xp: Namespace, z: Array, W: Array) -> tuple[Array, Array]:
    powers = power(xp, W @ z)
    return powers, xp.sum(powers, axis=-2, keepdims=True) + _POWER_FLOOR


def _share_statistics(xp: Namespace, Z: Array, W: Array) -> tuple[Array, Array, Array]:
    """The mean and the standard deviation of each source's share of the power, and the bin's mean power."""

    def statistic(z: Array, W: Array) -> Array:
        powers, total = _powers_and_total(xp, z, W)
        return sample_mean(xp, xp.concat([powers / total, (powers / total) ** 2, total], axis=-2))

    means, size = average(Z, statistic, W), W.shape[-2]
    mean, square = means[..., :size, :], means[..., size:-1, :]
    return mean, xp.sqrt(xp.abs(square - mean**2) + _LEAST_SHARE_DEVIATION**2), means[..., -1:, :]


def _in_time(
    xp: Namespace, z: Array, W: Array, mean: Array, share_gain: Array, power_gain: Array
) -> tuple[Array]:
    powers, total = _powers_and_total(xp, z, W)
    dominance, size = (powers / total - mean) * share_gain, W.shape[-2]
    dominance = dominance - xp.sum(dominance, axis=-2, keepdims=True) / size
    rows = [cue[..., k : k + 1, :] for k in range(size) for cue in (dominance, xp.sqrt(power_gain * powers))]
    return (xp.concat(rows, axis=-2),)


def affinity(bands: Cues, widths: Array, direction_gain: float) -> Steps[Array]:
    """How alike any two sources of different bands are: (bands, sources, bands, sources).

    `widths` are those of the bands in hertz, on the host.
    """
    xp, (_, size, length) = namespace(bands.direction), bands.in_time.shape
    dominance, amplitude = bands.in_time[..., : length // 2], bands.in_time[..., length // 2 :]
    weights = move_like(_pair_weights(widths.astype(np.float32)), dominance)[..., None, :, None]
    yield
    # Partials of one note rise and fall together, however far apart. Cubing keeps only such close matches.
    match = xp.maximum(_products(_unit(_centred(xp.sqrt(amplitude), 2))), 0.0)
    yield
    match = _centred(_centred(match * match * match, 1), 3)
    strength = xp.sqrt(xp.sum(xp.vecdot(dominance, dominance), axis=1) / size)
    envelopes = match * (weights[2, ...] * (strength[:, None] * strength)[:, None, :, None])
    yield
    in_time = weights[0, ...] * _products(dominance) + envelopes
    yield
    return in_time + direction_gain * weights[1, ...] * _products(bands.direction)


def _pair_weights(widths: Array) -> Array:
    """For dominance, direction and envelope, the weight of each pair of bands: (3, bands, bands)."""
    centres = np.cumsum(widths) - widths / 2
    gap = abs(centres - centres[:, None])
    off_octave = abs(centres - 2 * centres[:, None]) / (OCTAVE_TOLERANCE * widths)
    octave = OCTAVE_WEIGHT / (1 + np.minimum(off_octave, off_octave.T) ** 4)
    dominance = 1 / (1 + gap / DOMINANCE_REACH_HZ) ** 2 + octave
    direction = DIRECTION_SHARE_BETWEEN_BANDS / (1 + gap / DIRECTION_REACH_HZ) ** 2
    return np.stack([dominance, direction, ENVELOPE_WEIGHT / (1 + gap / ENVELOPE_REACH_HZ)]) * (gap > 0)


def _products(vectors: Array) -> Array:
    xp, (count, size, length) = namespace(vectors), vectors.shape
    rows = xp.reshape(vectors, (count * size, length))
    return xp.reshape(rows @ rows.mT, (count, size, count, size))


def _centred(values: Array, axis: int) -> Array:
    return values - namespace(values).mean(values, axis=axis, keepdims=True)


def _unit(vectors: Array) -> Array:
    xp = namespace(vectors)
    return vectors / xp.sqrt(xp.vecdot(vectors, vectors) + tiny(xp, vectors))[..., None]
