"""A choice for each source: ``G = log cosh r`` if it is super-Gaussian, and else ``r^2 / 2 - log cosh r``.

On white data the means of r^2 need no pass, so one pass gives the derivatives of both.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from ..._core.control import entrywise, may_hold
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import adjoint, diagonal, identity, is_complex, power, row_power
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
    """Its `weights` are those of log cosh alone: the other cost has no quadratic bound."""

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
        self, xp: Namespace, Z: Array, W: Array, parameters: Choice, with_curvature: bool
    ) -> Derivatives:
        found = super().derivatives(xp, Z, W, (), with_curvature)
        return _switched(xp, parameters.is_subgaussian, W, found)

    def refit(
        self, xp: Namespace, Z: Array, W: Array, parameters: Choice, found: Derivatives
    ) -> tuple[Choice, Derivatives]:
        error = standard_error(Z.shape[-1], is_complex(xp, Z))
        moments = found.mean_slope, diagonal(xp, found.gradient), row_power(xp, W)
        switches, *choice = _next_choice(xp, *parameters, *moments, error)
        return Choice(*choice), _switched(xp, switches, W, found)


@entrywise
def _next_choice(
    xp: Namespace,
    is_subgaussian: Array,
    threshold: Array,
    mean_slope: Array,
    gradient: Array,
    variance: Array,
    error: float,
) -> tuple[Array, Array, Array]:
    """A model suits a source where ``E[slope] > E[phi r^2] / E[r^2]``, and then the other one does not."""
    evidence_against = ((gradient + 1) / variance - mean_slope) / error
    switches = xp.astype(evidence_against > threshold, threshold.dtype)
    return switches, xp.abs(is_subgaussian - switches), threshold + _THRESHOLD_PER_SWITCH * switches


def _switched(xp: Namespace, switches: Array, W: Array, found: Derivatives) -> Derivatives:
    """With the other model in these sources' rows. Each is a Gaussian's cost less the other's."""
    if not may_hold(switches):
        return found
    covariance = W @ adjoint(xp, W)
    variance, eye = diagonal(xp, covariance), identity(xp, W)
    return Derivatives(
        *_other_columns(xp, switches, found.cost, found.mean_slope, variance),
        *_other_matrices(xp, switches, found.gradient, found.curvature, covariance, variance.mT, eye),
    )


@entrywise
def _other_columns(
    xp: Namespace, switches: Array, cost: Array, slope: Array, variance: Array
) -> tuple[Array, Array]:
    return xp.where(switches > 0, variance / 2 - cost, cost), xp.where(switches > 0, 1 - slope, slope)


@entrywise
def _other_matrices(
    xp: Namespace,
    switches: Array,
    gradient: Array,
    curvature: Array,
    covariance: Array,
    variance: Array,
    eye: Array,
) -> tuple[Array, Array]:
    gradient = xp.where(switches > 0, covariance - 2 * eye - gradient, gradient)
    return gradient, xp.where(switches > 0, variance - curvature, curvature)
