"""What makes sources in different bins alike. The weights were fitted on speech and music."""

from typing import NamedTuple

import numpy as np

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Evaluator, Namespace
from ..._core.linalg import power, tiny
from ..._core.samples import average, sample_mean

_DIRECTION_WEIGHT = 0.2
_FAINTEST = 1e-30
_STEADIEST_SHARE = 1e-2
_FULL_TRUST = 0.8  # The quantile of the bins' power from which louder ones count no more.


class Cues(NamedTuple):
    """Vectors for each source in each bin, or their sums over bands: (count, sources, length)."""

    in_time: Array
    """For each frame how much the source dominates, and then for each its amplitude."""
    place: Array


def bin_cues(kernels: Evaluator, Z: Array, W: Array, directions: Array) -> Cues:
    xp, (n_bins, n_sources, n_frames) = namespace(Z), Z.shape
    mean, spread, level = kernels.run(_share_statistics, Z, W)
    loud = xp.sort(level[:, 0, 0])[int(_FULL_TRUST * n_bins)]
    trust = xp.clip(level / loud, max=1.0) ** 0.25
    room = xp.empty((n_bins, 2 * n_sources, n_frames), dtype=level.dtype, device=Z.device)
    in_time = kernels.map(
        _in_time, Z, room, W, mean, trust / (spread * n_frames**0.5), trust**2 / (level * n_frames)
    )
    outer = directions[..., :, None] * xp.conj(directions[..., None, :])
    # A Hermitian matrix is as good as the sum of its real and imaginary parts.
    place = _centred(xp.reshape(xp.real(outer) + xp.imag(outer), (n_bins, n_sources, -1)), 1)
    return Cues(xp.reshape(in_time, (n_bins, n_sources, -1)), _DIRECTION_WEIGHT**0.5 * trust * place)


def _powers_and_total(xp: Namespace, z: Array, W: Array) -> tuple[Array, Array]:
    powers = power(xp, W @ z)
    return powers, xp.sum(powers, axis=-2, keepdims=True) + _FAINTEST


def _share_statistics(xp: Namespace, Z: Array, W: Array) -> tuple[Array, Array, Array]:
    """The mean and the standard deviation of each source's share of the power, and the bin's mean power."""

    def statistic(z: Array, W: Array) -> Array:
        powers, total = _powers_and_total(xp, z, W)
        return sample_mean(xp, xp.concat([powers / total, (powers / total) ** 2, total], axis=-2))

    means, size = average(Z, statistic, W), W.shape[-2]
    mean, square = means[..., :size, :], means[..., size:-1, :]
    return mean, xp.sqrt(xp.abs(square - mean**2) + _STEADIEST_SHARE**2), means[..., -1:, :]


def _in_time(
    xp: Namespace, z: Array, W: Array, mean: Array, share_gain: Array, power_gain: Array
) -> tuple[Array]:
    powers, total = _powers_and_total(xp, z, W)
    dominance, size = (powers / total - mean) * share_gain, W.shape[-2]
    dominance = dominance - xp.sum(dominance, axis=-2, keepdims=True) / size
    rows = [cue[..., k : k + 1, :] for k in range(size) for cue in (dominance, xp.sqrt(power_gain * powers))]
    return (xp.concat(rows, axis=-2),)


def affinity(bands: Cues, widths: Array) -> Array:
    """How alike any two sources of different bands are: (bands, sources, bands, sources).

    `widths` are those of the bands in hertz, on the host.
    """
    xp, (_, size, length) = namespace(bands.place), bands.in_time.shape
    dominance, amplitude, place = (
        bands.in_time[..., : length // 2],
        bands.in_time[..., length // 2 :],
        bands.place,
    )
    near, in_reach, afar = (
        move_like(weights, place)[:, None, :, None] for weights in _reaches(widths.astype(np.float32))
    )
    # Partials of one note rise and fall together, however far apart. Cubing keeps only such close matches.
    envelope = _unit(_centred(xp.sqrt(amplitude), 2))
    match = xp.clip(_products(envelope), min=0.0)
    trust = xp.sqrt(xp.sum(xp.vecdot(dominance, dominance), axis=1) / size)
    match = _centred(_centred(match * match * match, 1), 3) * (
        afar * (trust[:, None] * trust)[:, None, :, None]
    )
    return near * _products(dominance) + in_reach * _products(place) + match


def _reaches(widths: Array) -> list[Array]:
    """The weight of each pair of bands, for the three cues."""
    centres = np.cumsum(widths) - widths / 2
    gap = abs(centres - centres[:, None])
    off_octave = abs(centres - 2 * centres[:, None]) / (1.4 * widths)
    octave = 0.07 / (1 + np.minimum(off_octave, off_octave.T) ** 4)
    weights = (1 / (1 + gap / 8) ** 2 + octave, 0.25 / (1 + gap / 100) ** 2, 0.1 / (1 + gap / 400))
    return [weight * (gap > 0) for weight in weights]


def _products(vectors: Array) -> Array:
    xp, (count, size, length) = namespace(vectors), vectors.shape
    rows = xp.reshape(vectors, (count * size, length))
    return xp.reshape(rows @ rows.mT, (count, size, count, size))


def _centred(values: Array, axis: int) -> Array:
    return values - namespace(values).mean(values, axis=axis, keepdims=True)


def _unit(vectors: Array) -> Array:
    xp = namespace(vectors)
    return vectors / xp.sqrt(xp.vecdot(vectors, vectors) + tiny(xp, vectors))[..., None]
