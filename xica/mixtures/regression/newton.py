"""Damped Newton steps, for the runs in which EM converges slowly.

An EM step is the gradient times the inverse of the complete information. Where components overlap, as a spare
one must, the observed information is a small share of that, and the more samples the smaller.
"""

from ..._core.backends import namespace
from ..._core.interfaces import Array
from ..._core.linalg import cholesky
from .. import squarem
from .information import blocks, information
from .model import Mixture, Model

_LONGEST_STEP = 0.5  # Relative to the weights and the noise, so that they stay positive.


def newton_step(model: Model, owners: Array, mixture: Mixture, cap: Array) -> tuple[Mixture, Array, Array]:
    """The mixture after the step, the log-likelihood before it, and the estimated distance to the maximum.

    Along no axis does it go further than `cap` EM steps would at their present speed.
    """
    xp, found = namespace(model.data), information(model, owners, mixture)
    whitener = blocks(xp, cholesky(xp, found.complete)[1])
    relative = whitener @ found.observed @ whitener.mT
    # A NaN would make LAPACK fail the whole stack.
    curvatures, axes = xp.linalg.eigh(xp.where(xp.isfinite(relative), relative, 0.0))
    axes = whitener.mT @ axes
    slopes = xp.reshape(found.gradient, (owners.shape[0], 1, -1)) @ axes

    def step(longest: Array | float) -> tuple[Array, Array]:
        # With absolute curvatures the step leads away from a saddle, and not towards it.
        change = (slopes / xp.maximum(xp.abs(curvatures), 1 / longest)[:, None, :]) @ axes.mT
        return change, xp.linalg.vector_norm(change, axis=(1, 2))

    change, length = step(cap[:, None])
    change = change / xp.maximum(length / _LONGEST_STEP, 1.0)[:, None, None]
    parts = found.split(xp, xp.reshape(change, (*mixture.weights.shape, 1, -1)))
    log_weights, lines, covariance = (part[:, :, 0, ...] for part in parts)
    weights = mixture.weights * xp.exp(log_weights)
    weights = weights / xp.sum(weights, axis=1, keepdims=True)
    landing = Mixture(weights, mixture.lines + lines, mixture.covariance + covariance)
    return landing, found.log_likelihood, step(squarem.LONGEST)[1]
