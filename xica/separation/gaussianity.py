"""How far each source is from Gaussian, whatever its shape: the negentropy of its histogram.

Each sample is shared between the two nearest bins, so a source that is nearly right scores nearly as well.
"""

import dataclasses
import functools

import numpy as np

from .._core.interfaces import Array, Namespace, Record
from .._core.linalg import is_complex, row_power, tiny
from .._core.samples import by_source
from .models.contrast import amplitude

_WIDTH = 0.5
_CENTRES = (tuple(np.arange(-3, 3, _WIDTH).tolist()), tuple(np.arange(0, 2.5, _WIDTH).tolist()))
"""At unit power, of all bins but the last: for a real value, and for an amplitude."""


@dataclasses.dataclass(frozen=True)
class _SharesAbove:
    pairs = ()

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
        u = (amplitude(xp, y) if is_complex(xp, y) else y) * (1 / _WIDTH)
        return (), [xp.minimum(xp.maximum(u - at / _WIDTH, 0.0), 1.0) for at in _CENTRES[is_complex(xp, y)]]


def negentropy(xp: Namespace, Z: Array, W: Array, weight: Record) -> Array:
    """A column of Kullback-Leibler divergences from the Gaussian."""
    (above,) = by_source(xp, _SharesAbove(), Z, W / xp.sqrt(row_power(xp, W)), weight=weight)
    one = xp.ones_like(above[..., :1])
    shares = xp.maximum(
        xp.concat([one, above], axis=-1) - xp.concat([above, 0 * one], axis=-1), tiny(xp, one)
    )
    expected = xp.asarray([_gaussian_shares(is_complex(xp, Z))], dtype=one.dtype, device=one.device)
    return xp.sum(shares * xp.log(shares / expected), axis=-1, keepdims=True)


@functools.cache
def _gaussian_shares(is_circular: bool) -> list[float]:
    u = np.linspace(0 if is_circular else -8, 8, 8001)
    density = u * np.exp(-(u**2)) if is_circular else np.exp(-(u**2) / 2)
    above = np.clip((u - np.c_[list(_CENTRES[is_circular])]) / _WIDTH, 0, 1) @ density / density.sum()
    return (-np.diff([1, *above, 0])).tolist()
