"""Between a user's samples and the model's standard coordinates."""

import math
from typing import NamedTuple

from ..._core.backends import move_like, namespace
from ..._core.interfaces import Array, Fields
from ..._core.linalg import to_double
from ..._core.loop import State
from ..._core.runs import owners_of
from ..._core.stacks import contiguous, take
from .model import em_step
from .nic import effective_parameters
from .search import Fit

MAX_SCALED_BETA = 1e12  # Beta times the total variance. Beyond it, rounding hides how centres differ.


class Problem(NamedTuple):
    """A stack of problems in standard coordinates, with what it takes to go back."""

    data: Array
    mean: Array
    scale: Array
    variance: Array
    """The total: the square of the scale, unless all samples coincide."""
    critical_beta: Array
    n_samples: Array

    def runs_at(self, beta: Array) -> tuple[Array, Array]:
        """The owners and `inverse_sigma` of a run for each beta. Each problem has equally many, in a row."""
        xp, beta = namespace(self.data), move_like(beta, self.data)
        owners = owners_of(self.data, beta.shape[0] // self.data.shape[0])
        if xp.any(beta * xp.take(self.variance, owners) > MAX_SCALED_BETA):
            raise ValueError(
                f"beta is over {MAX_SCALED_BETA:g} times the inverse variance of X, where double precision "
                "cannot place the centres. It is in the units of 1 / X^2: lower it, or scale X down."
            )
        return owners, xp.sqrt(2 * beta) * xp.take(self.scale, owners)

    def fields(self, fit: Fit, beta: Array, n_centers: int) -> Fields:
        """Those of a result, with an entry for each run."""
        xp, (owners, inverse_sigma, centers, counts) = namespace(self.data), fit.clusters
        mean, scale, variance, critical_beta, n_samples = take(self[1:], owners)
        log_height = mean.shape[-1] * xp.log(inverse_sigma / (scale * math.sqrt(2 * math.pi)))
        numbers = xp.arange(n_centers, dtype=xp.float64, device=beta.device)[:, None]
        cluster = xp.count_nonzero(xp.cumulative_sum(counts, axis=1)[:, None, :] <= numbers, axis=-1)
        places = mean + centers * (scale / inverse_sigma)[:, None, None]
        return {
            "centers": xp.take_along_axis(places, cluster[..., None], axis=1),
            "cluster": cluster,
            "mass": xp.take_along_axis(em_step(self.data, fit.clusters)[1] / counts, cluster, axis=1),
            "n_clusters": xp.count_nonzero(counts, axis=1),
            "beta": beta,
            "critical_beta": critical_beta,
            "mean_log_likelihood": fit.value + log_height - beta * variance,
            "effective_parameters": effective_parameters(self.data, fit.clusters),
            "n_samples": n_samples,
            "n_iter": xp.astype(fit.n_iter, xp.int64),
            "converged": fit.converged,
            "status": State(~fit.converged, fit.converged, fit.n_iter, None).status(is_deficient=False),
        }


def standardise(X: Array, weights: Array) -> Problem:
    """From points (problems, samples, d) and weights (problems, samples). All columns share one scale."""
    xp = namespace(X)
    weights, points = to_double(xp, weights)[:, None, :], to_double(xp, contiguous(X.mT))
    n_samples = xp.sum(weights, axis=-1, keepdims=True)
    weights = contiguous(weights / n_samples)
    origin = xp.take_along_axis(points, xp.argmax(weights, axis=-1, keepdims=True), axis=-1)
    mean = origin + (points - origin) @ weights.mT
    centred = xp.where(weights > 0, points - mean, 0.0)
    variances = xp.linalg.eigvalsh((centred * weights) @ centred.mT)
    variance = xp.sum(variances, axis=1)
    scale = xp.where(variance > 0, xp.sqrt(variance), 1.0)
    centred /= scale[:, None, None]
    data = xp.concat([centred, weights], axis=1)
    return Problem(data, mean.mT, scale, variance, 1 / (2 * xp.abs(variances[:, -1])), n_samples[:, 0, 0])
