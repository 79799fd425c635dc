"""Symmetric FastICA, a baseline of the paper. On white data, from an orthogonal W::

    W = E[phi(r) y z^H] - diag(E[slope]) W
    W = (W W^H)^(-1/2) W

The slope is G''(r), or ``(phi + G'') / 2`` for complex data. Since ``z = W^H y``, the first line is a matrix
times W. Its part that is not Hermitian is the gradient among orthogonal matrices.
"""

import dataclasses

from ..._core.interfaces import Array, Namespace, Record
from ..._core.linalg import adjoint, diagonal, identity, orthogonalise
from ..models.base import SourceModel
from .bound import Bound


@dataclasses.dataclass(frozen=True)
class _PullAndSlope:
    model: SourceModel
    pairs = ((1, 0),)

    def pointwise(self, xp: Namespace, y: Array, /, *values: Record) -> Record:
        _, score, slope = self.model.terms(xp, y, *values)
        return (score,), (slope,)


def fastica(xp: Namespace, bound: Bound) -> tuple[Array, Array]:
    pull, slope = bound.by_source(_PullAndSlope(bound.model))
    update = pull - slope * identity(xp, bound.W)
    # FastICA seeks a maximum of the contrast for some sources and a minimum for others.
    signed = xp.where(diagonal(xp, update) < 0, -update, update)
    return orthogonalise(xp, signed @ bound.W), (signed - adjoint(xp, signed)) / 2
