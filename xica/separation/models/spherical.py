"""IVA: a source's cost in a frame is G(r), where r is its root mean square over the bins."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..._core.interfaces import Array, Namespace, PerSample, Record
from ..._core.linalg import power
from ..._core.samples import average, sample_mean
from .base import SourceModel, TiedModel, demixed_frame
from .contrast import Contrast

_FAINTEST_FRAME = 1e-10  # Sources have about unit power, so this does not depend on the input's scale.

GAUSS = Contrast(value=lambda xp, r: xp.log(r), weight=lambda xp, r: 1 / r**2)
"""A Gaussian whose variance is free to change from frame to frame."""


class Weights(NamedTuple):
    weights: Record
    """``G'(r) / r``, as (sources, 1, frames)."""


@dataclasses.dataclass(frozen=True)
class Given(SourceModel):
    """Weights that are found outside the sweep."""

    def weights(self, xp: Namespace, y: Array, parameters: Weights) -> Array:
        return parameters.weights[..., 0, :]


@dataclasses.dataclass(frozen=True)
class Spherical(Given, TiedModel):
    contrast: Contrast

    def start(self, n_bins: int, n_sources: int, n_frames: int, seed: int | None) -> Weights:
        return Weights(PerSample(np.ones((n_sources, 1, n_frames))))

    def update_frames(self, xp: Namespace, frames: Array, W: Record, parameters: Weights) -> Weights:
        return Weights(self.contrast.weight(xp, _amplitudes(xp, frames, W)))

    def frame_cost(self, xp: Namespace, frames: Array, W: Record, parameters: Weights) -> Array:
        return self.contrast.value(xp, _amplitudes(xp, frames, W))


def _amplitudes(xp: Namespace, frames: Array, W: Record) -> Array:
    mean_power = average(frames, lambda z, W: sample_mean(xp, power(xp, demixed_frame(xp, z, W))), W)
    return xp.sqrt(mean_power + _FAINTEST_FRAME)
