"""The post-filter, which gives each talker their share of every output of ICA.

A filter catches only the echo that fits its window. The rest of a talker lies in the other outputs, beside
steady noise. So in each group of bins the variance of output m is modelled as::

    s_m(t) = sum_k G_mk v_k(t) + n_m

by the multiplicative updates of Itakura-Saito NMF. Talker k gets the share ``G_mk v_k / s_m`` of each output.
That is the multichannel Wiener filter for covariances which the demixing matrix makes diagonal.
"""

from typing import NamedTuple

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array
from .._core.linalg import power, with_bits
from .._core.stacks import grouped
from .alignment import pooled
from .frames import window_size
from .images import BINS_PER_GROUP, SILENCE, smooth_groups
from .survey import Sample

_N_UPDATES = 7
_FIRST_LEAKAGE, _FIRST_ECHO = 0.07, 0.5  # G for another talker's output, and for a spare one.
_LEAST_POWER, _LEAST_KEPT = 1e-8, 0.05
_FLOOR_QUANTILE = 0.2
# The pauses between syllables show in short frames. The noise is at most this many times their power.
_PAUSE_WINDOW_MS, _PAUSE_QUANTILE, _BINS_PER_BAND, _MOST_NOISE = 32, 0.1, 8, 3
_OVERSUBTRACTION = 2.6, 4  # For one talker, who is often wanted whole, and for several.


class Shares(NamedTuple):
    """The talkers' outputs come first."""

    gains: Array
    """G: (groups, outputs, talkers)."""
    noise: Array
    """(groups, outputs, 1)."""

    def variances(self, powers: Array) -> Array:
        talkers = _first_variances(powers, self.noise, self.gains.shape[2])
        for _ in range(_N_UPDATES):
            talkers = self.better_variances(powers, talkers)
        return talkers

    def better_variances(self, powers: Array, talkers: Array) -> Array:
        precision = 1 / (self.gains @ talkers + self.noise)
        return talkers * (self.gains.mT @ (powers * precision**2)) / (self.gains.mT @ precision)

    def images(self, Y: Array, talkers: Array, responses: Array) -> Array:
        """Each talker at a microphone that hears the outputs Y with these (bins, outputs) responses."""
        xp, n_groups = namespace(Y), talkers.shape[0]
        precision = 1 / (self.gains @ talkers + _OVERSUBTRACTION[talkers.shape[1] > 1] * self.noise)
        rows = xp.astype(self.gains.mT[:, None, ...], Y.dtype) * grouped(responses, n_groups)[..., None, :]
        heard = rows @ (grouped(Y, n_groups) * precision[:, None, ...]) * talkers[:, None, ...]
        return xp.reshape(heard, (Y.shape[0], *talkers.shape[1:]))


def group_powers(powers: Array) -> Array:
    return pooled(powers, BINS_PER_GROUP) / BINS_PER_GROUP + _LEAST_POWER


def group_loudness(mixing: Array) -> Array:
    """The power that all microphones hear of a unit of each output: (groups, outputs, 1)."""
    xp = namespace(mixing)
    sums = pooled(xp.sum(power(xp, mixing), axis=1), BINS_PER_GROUP)
    return with_bits(xp, sums, 32)[..., None] / BINS_PER_GROUP


def steady_floor(powers: Array) -> Array:
    """A low quantile over the frames."""
    place = int(_FLOOR_QUANTILE * powers.shape[-1])
    return namespace(powers).sort(powers, axis=-1, stable=False)[..., place : place + 1]


def pause_powers(sample: Sample) -> Array:
    """The power of all microphones in the pauses, for each band and for each sample of a window."""
    size = window_size(sample.sample_rate, max(_PAUSE_WINDOW_MS, 16_000 / sample.sample_rate))
    xp = namespace(X := sample.spectra(size))
    powers = pooled(xp.sum(power(xp, X), axis=1), _BINS_PER_BAND) / (_BINS_PER_BAND * size)
    return xp.sort(powers, axis=-1, stable=False)[:, int(_PAUSE_QUANTILE * powers.shape[1])]


def fit_shares(powers: Array, loudness: Array, count: int, pauses: Array, size: int) -> tuple[Shares, Array]:
    """The shares and the variances of the first `count` outputs, for a window of `size` samples."""
    xp, (n_groups, n_outputs, _) = namespace(powers), powers.shape
    band_of_group = np.arange(n_groups) * (2 * BINS_PER_GROUP * pauses.shape[0]) // size
    is_member = move_like(np.float32(band_of_group == np.arange(pauses.shape[0])[:, None]), powers)
    ceilings = (_MOST_NOISE * size * pauses * xp.sum(is_member, axis=1))[:, None]

    def capped(noise: Array) -> Array:
        # A long window has no pause, so its floor holds speech too.
        heard = is_member @ xp.sum(noise * loudness, axis=1)
        kept = is_member.mT @ xp.minimum(ceilings / (heard + SILENCE), 1.0)
        return noise * kept[..., None] + _LEAST_POWER

    first = np.full((n_outputs, count), _FIRST_ECHO, np.float32)
    first[:count] = np.where(np.eye(count), 1, _FIRST_LEAKAGE)
    shares = Shares(move_like(first, powers), capped(steady_floor(smooth_groups(powers * BINS_PER_GROUP))))
    talkers = _first_variances(powers, shares.noise, count)
    for _ in range(_N_UPDATES):
        precision = 1 / (shares.gains @ talkers + shares.noise)
        pull = powers * precision**2
        noise = shares.noise * (xp.sum(pull, axis=-1) / xp.sum(precision, axis=-1))[..., None]
        shares = Shares(shares.gains * (pull @ talkers.mT) / (precision @ talkers.mT), capped(noise))
        talkers = shares.better_variances(powers, talkers)
    return shares, talkers


def _first_variances(powers: Array, noise: Array, count: int) -> Array:
    own = smooth_groups(BINS_PER_GROUP * powers[:, :count, :])
    return namespace(own).maximum(own - noise[:, :count, :], _LEAST_KEPT * own)
