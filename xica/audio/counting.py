"""Which outputs of ICA are talkers.

With spare microphones, the other outputs hold echo and noise. A talker often stands above the steady floor
and above all that the other outputs have just held, and they do not. That is *novelty*. A logistic model
weighs it, with a few other cues, at two lengths of window.
"""

from typing import NamedTuple

import numpy as np

from .._core.backends import namespace, to_numpy
from .._core.interfaces import Array
from .._core.linalg import adjoint, power
from .._core.stacks import grouped, join, pad
from .frames import OVERLAP
from .images import BINS_PER_GROUP, SILENCE, smooth_groups, unit_columns
from .sharing import steady_floor

# Fitted by benchmarks/talker_count.py: for each window, a weight for each column of `Evidence.cues`.
WEIGHTS = np.array(
    [
        [1.26, 1.42, -0.49, 0.22, -0.95, -0.52, 0.43, -0.44, 2.25, 1.7, 1.31, 0.0],
        [0.88, 0.28, -0.11, 1.3, -1.13, -0.12, 0.07, -0.51, 2.25, 1.7, -0.49, 13.9],
    ]
)

_OVER_FLOOR = 4
_ECHO_AGES, _ECHO_SHARE = (1, 2, 4), 0.5  # In frames.
_FAINT_IN_GROUP, _FAINT_OVERALL = 1e-3, 1e-7  # Of the mean power.
_BANDS, _DIRECTION_STEPS = 16, 100
_LEAST_NOVELTY = 1e-3


class Evidence(NamedTuple):
    """On the host."""

    order: Array
    """The outputs, the one with the most novel energy first."""
    cues: Array
    """Row k speaks for or against there being more than k talkers."""
    is_steady: bool
    """Whether nothing comes and goes."""


def novelty(heard: Array) -> tuple[Array, Array, Array]:
    """For (groups, outputs, frames) powers at the microphones: from 0 to 1, the excess, and the floor."""
    xp, heard = namespace(heard), smooth_groups(BINS_PER_GROUP * heard)
    floor = _OVER_FLOOR * steady_floor(heard) + _FAINT_OVERALL * xp.mean(heard) + SILENCE
    excess = xp.maximum(heard - floor, 0.0)
    others = xp.sum(excess, axis=1, keepdims=True) - excess
    echo = xp.concat([pad(others[..., :0], _ECHO_AGES[-1], -1), _ECHO_SHARE * others], axis=-1)
    for age in _ECHO_AGES:
        others = xp.maximum(others, echo[..., -age - heard.shape[-1] : -age])
    faint = _FAINT_IN_GROUP * heard.shape[1] * xp.mean(heard, axis=(1, 2), keepdims=True)
    share = excess / (excess + others + (floor + faint))
    return share * share * share, excess, floor


def likenesses(excess: Array, floor: Array) -> Array:
    """For each pair of outputs, on the host, how their harmonics correlate. Those of one talker do."""
    xp = namespace(excess)
    texture = xp.log1p(excess / floor)
    texture = texture - xp.mean(texture, axis=0)
    texture = texture - xp.mean(texture, axis=-1, keepdims=True)
    products = to_numpy(xp.sum(texture @ texture.mT, axis=0))
    lengths = np.sqrt(np.diag(products)) + SILENCE
    return products / lengths / lengths[:, None]


def gather_evidence(heard: Array, mixing: Array) -> Evidence:
    xp, (n_groups, size, n_frames) = namespace(heard), heard.shape
    novel, excess, floor = novelty(heard)
    n_bands = min(_BANDS, n_groups)
    by_band = xp.mean(grouped(novel[: n_groups - n_groups % n_bands, ...], n_bands), axis=1)
    # A talker's direction turns slowly with the frequency, and that of an echo at random.
    directions = unit_columns(mixing[mixing.shape[0] // 8 :, ...])
    step = max(mixing.shape[0] // _DIRECTION_STEPS, 1)
    smoothness = xp.mean(
        power(xp, xp.vecdot(directions[step:, ...], directions[:-step, ...], axis=-2)), axis=0
    )
    nearness = xp.mean(power(xp, adjoint(xp, directions) @ directions), axis=0)
    energies = xp.sum(excess, axis=(0, 2)), xp.sum(excess * novel, axis=(0, 2))
    energy, novel_energy, smoothness, *nearness = to_numpy(
        join([xp.stack([*energies, smoothness]), nearness])
    )
    by_band = to_numpy(by_band)

    order, place = np.argsort(-novel_energy), np.arange(1, size + 1) / size
    pairs = np.array([likenesses(excess, floor), nearness])[:, order][..., order]
    # Sorted within each band, so that a talker who is torn across bands counts once.
    ranked = -np.sort(-by_band.mean(axis=-1))
    overall, low = ranked.mean(axis=0), ranked[: max(n_bands // 4, 1)].mean(axis=0)
    levels = overall, low, np.append(overall[1:], overall[-1] / 3), energy[order] / (energy.max() + SILENCE)
    smoothness = 10 * smoothness[order]
    cues = [*np.log(np.array(levels) + 1e-4), *10 * np.tril(pairs, -1).max(axis=-1), smoothness]
    cues += [(smoothness - smoothness[0]) * place, place, place == 1, np.log(n_frames), 1]
    # The first and last frames hold the step with which any sound begins and ends.
    inner = by_band[..., OVERLAP:-OVERLAP] if n_frames > 3 * OVERLAP else by_band
    is_steady = bool(inner.mean(axis=(0, 2)).max() < _LEAST_NOVELTY)
    return Evidence(order, np.stack(np.broadcast_arrays(*cues), axis=1), is_steady)


def likeliest_count(long: Evidence, short: Evidence, least_log_odds: float) -> int:
    log_odds = long.cues @ WEIGHTS[0] + short.cues @ WEIGHTS[1] - least_log_odds
    return 1 + int(np.argmax(np.cumsum([0, *log_odds[1:]])))
