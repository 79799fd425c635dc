"""What one pass tells about the sources at an estimate: their cost, and what kind of source each is."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from .._core import sizes
from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array, Evaluator, Namespace, Record
from .._core.linalg import identity, is_complex, power, row_power
from .._core.samples import average, by_source, sample_means
from .._core.stacks import spans
from .estimate import Estimate
from .models.base import SourceModel
from .models.contrast import CLEAR_EVIDENCE, LOGCOSH, amplitude, slope, standard_error

_LEAST_REALNESS = 0.5
_MOST_PSEUDO_COVARIANCE_POWER = 0.1
_OUTLIER_RATIO = 30  # High enough that the peaks of the paper's heavy-tailed source stay below it.
# Of `E[r^3] / E[r^4]^(3/4) * T^(1/4)`, which is 1 if a single sample dwarfs all others.
_SPREAD_OF_ONE_PEAK = 1.003


class Summary(NamedTuple):
    """Columns with an entry for each source. Flags are 1 or 0."""

    cost: Array
    evidence: Array
    """How far above Gaussian, in standard errors."""
    is_identifiable: Array
    has_one_peak: Array
    """Cheap and generous: it only picks the sources in which an outlier is then looked for."""


@dataclasses.dataclass(frozen=True)
class _Moments:
    model: SourceModel | None
    """None where the cost is known."""
    pairs = ()

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> tuple[Array, ...]:
        parameters, inverse_deviation = values
        r = amplitude(xp, y) * inverse_deviation
        _, weight, curvature = LOGCOSH.evaluate(xp, r)
        square = r * r
        excess = slope(xp, y, weight, curvature) - weight * square
        terms = [
            self.model.cost(xp, y, parameters) if self.model else square,
            excess,
            square * r,
            square * square,
        ]
        if is_complex(xp, y):
            terms += [curvature - weight * square, xp.real(y * y), xp.imag(y * y)]
        return (sample_means(xp, *terms),)


def summarise(
    kernels: Evaluator, Z: Array, estimate: Estimate, model: SourceModel, cost: Array = None
) -> Summary:
    """If the `cost` is known, the pass takes half as long."""
    values = estimate.W, estimate.parameters, Z.shape[-1]
    summary = Summary(*kernels.run(_summary, Z, *values, model=model if cost is None else None))
    return summary if cost is None else summary._replace(cost=cost)


def _summary(
    xp: Namespace, Z: Array, W: Array, parameters: Record, n_samples: int, *, model: SourceModel | None
) -> Summary:
    variance = row_power(xp, W)
    (means,) = by_source(xp, _Moments(model), Z, W, parameters, 1 / xp.sqrt(variance))
    cost, excess, third, fourth = (means[..., i : i + 1] for i in range(4))
    evidence = excess / standard_error(n_samples, is_complex(xp, Z))
    looks_gaussian = xp.abs(evidence) < CLEAR_EVIDENCE
    if is_complex(xp, Z):
        # Any signal of one phase looks super-Gaussian beside a circular one, so it must beat a real Gaussian.
        has_one_phase = row_power(xp, means[..., 5:]) > _LEAST_REALNESS * variance**2
        looks_gaussian |= has_one_phase & (
            means[..., 4:5] < CLEAR_EVIDENCE * standard_error(n_samples, False)
        )
    is_alone = xp.sum(xp.astype(looks_gaussian, cost.dtype), axis=-2, keepdims=True) < 2
    flags = (
        ~looks_gaussian | is_alone,
        third * (n_samples**0.5) ** 0.5 < _SPREAD_OF_ONE_PEAK * xp.sqrt(fourth**1.5),
    )
    return Summary(cost, evidence, *(xp.astype(flag, cost.dtype) for flag in flags))


def without_real_pairs(Z: Array, estimate: Estimate, summary: Summary) -> Summary:
    """Among complex sub-Gaussian sources, mixtures of real ones are not identifiable.

    To a contrast of amplitudes, real signs s and t look no better than s + jt and s - jt. But only the first
    pair has ``E[y_k y_l] = 0``.
    """
    xp, W = namespace(Z), estimate.W
    has_subgaussian = xp.any(estimate.parameters.is_subgaussian > 0, axis=1, keepdims=True)
    if not xp.any(has_subgaussian):
        return summary
    unit = W / xp.sqrt(row_power(xp, W))
    pseudo_covariance_power = power(xp, unit @ average(Z, lambda z: z @ z.mT / z.shape[-1]) @ unit.mT)
    largest = xp.max(pseudo_covariance_power * (1 - xp.real(identity(xp, W))), axis=-1, keepdims=True)
    is_unclear = has_subgaussian & (largest >= _MOST_PSEUDO_COVARIANCE_POWER)
    return summary._replace(is_identifiable=xp.where(is_unclear, 0.0, summary.is_identifiable))


def find_outliers(sources: Array, has_one_peak: Array) -> Array:
    """For each problem, a sample that dwarfs all others of some source, or -1."""
    xp, (*batch, n_sources, n_samples) = namespace(sources), sources.shape
    found, suspects = np.full(math.prod(batch), -1), np.flatnonzero(to_numpy(has_one_peak))
    rows = xp.reshape(sources, (-1, n_samples))
    for span in spans(len(suspects), sizes.OUTLIER_SEARCH_ENTRIES // n_samples):
        size = xp.abs(xp.take(rows, move_like(suspects[span], rows), axis=0))
        is_lone = xp.count_nonzero(_OUTLIER_RATIO * size > xp.max(size, axis=1, keepdims=True), axis=1) == 1
        is_lone = to_numpy(is_lone)
        found[suspects[span][is_lone] // n_sources] = to_numpy(xp.argmax(size, axis=1))[is_lone]
    return move_like(found.reshape(batch), sources)
