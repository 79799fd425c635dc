"""How far each source is from Gaussian, whatever its shape: the negentropy of its histogram.

Each sample is spread over two bins' width. A source that is nearly right then scores nearly as well, and a
discrete one the same wherever its values fall among the bins.
"""

import dataclasses
import functools

import numpy as np

from .._core.interfaces import Array, Namespace, Record
from .._core.linalg import is_complex, row_power, tiny
from .._core.samples import by_source
from .models.contrast import amplitude

CLEAR_GAIN = 15.0
"""Over T, this is more negentropy than a search finds by chance."""

_WIDTH = 2 / 3
_EDGES = (tuple(i / 3 for i in range(-9, 8)), tuple(i / 3 for i in range(-1, 6)))
"""At unit power, where the share above each edge begins to rise: for a real value, and for an amplitude."""
# In m Gaussian sources the iteration finds a chi-squared of up to `a + b m`: benchmarks/default_quality.py
# checks a and b. These are for log cosh's squared evidence, and for 2T times the negentropy after learning.
_EVIDENCE_BY_CHANCE, _NEGENTROPY_BY_CHANCE = (10.0, 3.0), (24.0, 1.55)
_COMPLEX_FREEDOM = 2.0  # A complex direction has twice the parameters.
_OVERFIT = 4.0  # Times K / T: in few samples, a learned density also fits single ones.


@dataclasses.dataclass(frozen=True)
class _SharesAbove:
    pairs = ()

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
        u = (amplitude(xp, y) if is_complex(xp, y) else y) * (1 / _WIDTH)
        return (), (xp.minimum(xp.maximum(u - at / _WIDTH, 0.0), 1.0) for at in _EDGES[is_complex(xp, y)])


def negentropy(xp: Namespace, Z: Array, W: Array, weight: Record) -> Array:
    """A column of Kullback-Leibler divergences from the Gaussian."""
    (above,) = by_source(xp, _SharesAbove(), Z, W / xp.sqrt(row_power(xp, W)), weight=weight)
    one = xp.ones_like(above[..., :1])
    shares = xp.maximum(
        xp.concat([one, above], axis=-1) - xp.concat([above, 0 * one], axis=-1), tiny(xp, one)
    )
    expected = xp.asarray([_gaussian_shares(is_complex(xp, Z))], dtype=one.dtype, device=one.device)
    return xp.sum(shares * xp.log(shares / expected), axis=-1, keepdims=True)


def looks_gaussian(
    xp: Namespace,
    evidence: Array,
    negentropies: Array | None,
    is_real_gaussian: Array,
    n_samples: Array,
    time: Array | float,
    is_circular: bool,
) -> Array:
    """A column that marks the largest set of sources in which chance explains them all, if it has several.

    `time` is how many samples are worth an independent one.
    """
    freedom = _COMPLEX_FREEDOM if is_circular else 1.0
    # The size of the smallest set in which chance explains each source.
    needed = (evidence**2 / time - _EVIDENCE_BY_CHANCE[0]) / (_EVIDENCE_BY_CHANCE[1] * freedom)
    if negentropies is not None:
        growth = _NEGENTROPY_BY_CHANCE[1] * freedom * (1 + _OVERFIT * evidence.shape[-2] / n_samples)
        needed = xp.maximum(needed, (2 * n_samples * negentropies / time - _NEGENTROPY_BY_CHANCE[0]) / growth)
    needed = xp.where(is_real_gaussian > 0, -1.0, needed)
    count = xp.sum(xp.astype(needed.mT <= needed, needed.dtype), axis=-1, keepdims=True)
    return count <= xp.max(xp.where((needed <= count) & (count > 1), count, 0.0), axis=-2, keepdims=True)


@functools.cache
def _gaussian_shares(is_circular: bool) -> list[float]:
    u = np.linspace(0 if is_circular else -8, 8, 8001)
    density = u * np.exp(-(u**2)) if is_circular else np.exp(-(u**2) / 2)
    above = np.clip((u - np.c_[list(_EDGES[is_circular])]) / _WIDTH, 0, 1) @ density / density.sum()
    return (-np.diff([1, *above, 0])).tolist()
