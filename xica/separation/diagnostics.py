"""What one pass tells about the sources at an estimate: their cost, and what kind of source each is."""

import dataclasses
from typing import NamedTuple

from .._core.interfaces import Array, Evaluator, Namespace, Record
from .._core.linalg import is_complex, row_power
from .._core.samples import by_source
from .estimate import Estimate, count_samples
from .gaussianity import looks_gaussian
from .models.base import SourceModel
from .models.contrast import CLEAR_EVIDENCE, LOGCOSH, amplitude, slope, standard_error

_LEAST_REALNESS = 0.5
_SPIKY_KURTOSIS = 12.0  # E[r^4] at unit power. A Laplace source has 6.
_EVEN_PEAKS = 0.88  # E[r^3]^2 / E[r^4], which is 1 for peaks of one height, and 0.75 for exponential ones.


class Summary(NamedTuple):
    """Columns with an entry for each source. Flags are 1 or 0."""

    cost: Array
    excess: Array
    """Log cosh's ``E[slope] - E[phi r^2]`` at unit power: above 0 for a super-Gaussian source."""
    evidence: Array
    """The excess in standard errors."""
    is_real_gaussian: Array
    """In complex data. Any signal of one phase looks super-Gaussian beside a circular one."""
    is_identifiable: Array
    spikiness: Array
    """Where to look for artefacts: 1 for a high kurtosis, and 2 if the peaks are also of about one height."""
    negentropy: Array = None
    """Where the densities were learned, and 0 in other problems."""


@dataclasses.dataclass(frozen=True)
class _Moments:
    model: SourceModel | None
    """None where the cost is known."""
    pairs = ()

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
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
        return (), terms


def summarise(
    kernels: Evaluator,
    Z: Array,
    estimate: Estimate,
    model: SourceModel,
    cost: Array = None,
    negentropy: Array = None,
) -> Summary:
    """If the `cost` is known, the pass takes half as long."""
    parameters = estimate.parameters if cost is None else ()
    values = estimate.W, parameters, estimate.weight, negentropy, count_samples(Z, estimate)
    summary = Summary(*kernels.run(_summary, Z, *values, model=model if cost is None else None))
    return summary._replace(cost=summary.cost if cost is None else cost, negentropy=negentropy)


def _summary(
    xp: Namespace,
    Z: Array,
    W: Array,
    parameters: Record,
    weight: Record,
    negentropy: Array,
    n_samples: Array,
    *,
    model: SourceModel | None,
) -> Summary:
    variance = row_power(xp, W)
    (means,) = by_source(xp, _Moments(model), Z, W, parameters, 1 / xp.sqrt(variance), weight=weight)
    cost, excess, third, fourth = (means[..., i : i + 1] for i in range(4))
    is_real_gaussian = xp.zeros_like(cost)
    if is_complex(xp, Z):
        has_one_phase = row_power(xp, means[..., 5:]) > _LEAST_REALNESS * variance**2
        is_faint = means[..., 4:5] < CLEAR_EVIDENCE * standard_error(n_samples, False)
        is_real_gaussian = xp.astype(has_one_phase & is_faint, cost.dtype)
    evidence = excess / standard_error(n_samples, is_complex(xp, Z))
    is_gaussian = looks_gaussian(
        xp, evidence, negentropy, is_real_gaussian, n_samples, 1.0, is_complex(xp, Z)
    )
    has_peaks = xp.astype(third**2 > _EVEN_PEAKS * fourth, cost.dtype)
    spikiness = xp.where(fourth > _SPIKY_KURTOSIS, 1 + has_peaks, 0.0)
    return Summary(cost, excess, evidence, is_real_gaussian, xp.astype(~is_gaussian, cost.dtype), spikiness)
