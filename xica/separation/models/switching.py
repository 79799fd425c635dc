"""A choice for each source: ``G = log cosh r`` if it is super-Gaussian, and else ``r^2 / 2 - log cosh r``.

On white data the means of r^2 need no pass, so one pass gives the derivatives of both.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ..._core.control import entrywise, may_hold
from ..._core.interfaces import Array, Namespace, Record
from ..._core.linalg import adjoint, diagonal, identity, is_complex, power
from .base import Derivatives
from .contrast import CLEAR_EVIDENCE, Fixed, standard_error

_THRESHOLD_PER_SWITCH = 0.5  # Each switch makes the next one harder, so that they come to an end.


class Choice(NamedTuple):
    is_subgaussian: Array
    """1 or 0."""
    switch_threshold: Array
    """The evidence, in standard errors, that it takes to switch."""


@dataclasses.dataclass(frozen=True)
class Switching(Fixed):
    is_adaptive = True

    def start(self, n_bins: int, n_sources: int, n_frames: int, seed: int | None) -> Choice:
        return Choice(*np.zeros((2, n_sources, 1)))

    def resume(self, result: Any) -> Choice:
        """What an earlier result found stands until there is clear evidence."""
        return Choice(
            result.subgaussian[..., None], np.full((result.subgaussian.shape[-1], 1), CLEAR_EVIDENCE)
        )

    def cost(self, xp: Namespace, y: Array, parameters: Choice) -> Array:
        cost = super().cost(xp, y, parameters)
        return xp.where(parameters.is_subgaussian > 0, power(xp, y) / 2 - cost, cost)

    def derivatives(
        self, xp: Namespace, Z: Array, W: Array, parameters: Choice, weight: Record, with_curvature: bool
    ) -> Derivatives:
        found = super().derivatives(xp, Z, W, (), weight, with_curvature)
        if not may_hold(parameters.is_subgaussian):
            return found
        return _switched(xp, parameters.is_subgaussian, W @ adjoint(xp, W), found)

    def refit(
        self, xp: Namespace, W: Array, parameters: Choice, found: Derivatives, n_samples: int
    ) -> tuple[Choice, Derivatives]:
        covariance, error = W @ adjoint(xp, W), standard_error(n_samples, is_complex(xp, W))
        moments = found.mean_slope, diagonal(xp, found.gradient), diagonal(xp, covariance)
        switches, *choice = _next_choice(xp, parameters, moments, error)
        return Choice(*choice), _switched(xp, switches, covariance, found) if may_hold(switches) else found


@entrywise
def _next_choice(xp: Namespace, choice: Choice, moments: Record, error: float) -> Record:
    """A model suits a source where ``E[slope] > E[phi r^2] / E[r^2]``, and then the other one does not."""
    (is_subgaussian, threshold), (mean_slope, gradient, variance) = choice, moments
    evidence_against = ((gradient + 1) / variance - mean_slope) / error
    switches = xp.where(evidence_against > threshold, 1.0, 0 * threshold)
    return switches, xp.abs(is_subgaussian - switches), threshold + _THRESHOLD_PER_SWITCH * switches


def _switched(xp: Namespace, switches: Array, covariance: Array, found: Derivatives) -> Derivatives:
    """With the other model in the rows where `switches` is 1. Each is a Gaussian's cost less the other's."""
    variance, eye = diagonal(xp, covariance), identity(xp, covariance)
    columns = _other_columns(xp, switches, found.cost, found.mean_slope, variance)
    return Derivatives(*columns, *_other_matrices(xp, switches, found, (covariance, variance.mT, eye)))


@entrywise
def _other_columns(xp: Namespace, switches: Array, cost: Array, slope: Array, variance: Array) -> Record:
    return xp.where(switches > 0, variance / 2 - cost, cost), xp.where(switches > 0, 1 - slope, slope)


@entrywise
def _other_matrices(xp: Namespace, switches: Array, found: Derivatives, gaussian: Record) -> Record:
    covariance, variance, eye = gaussian
    gradient = xp.where(switches > 0, covariance - 2 * eye - found.gradient, found.gradient)
    return gradient, xp.where(switches > 0, variance - found.curvature, found.curvature)
