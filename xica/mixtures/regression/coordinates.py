"""The coordinates in which a regression mixture is fitted, and the way back."""

import itertools
from typing import NamedTuple

from ..._core.interfaces import Array, Fields, Namespace
from ..._core.linalg import identity, row_power
from ..._core.records import mapped
from ..._core.samples import tiles
from ..._core.whitening import Whitening, whiten
from ..._kernels.reference import ReferenceKernels
from .model import Mixture, Model

_FINEST_NOISE = 1e-8  # Of the outputs' spread.


class Coordinates(NamedTuple):
    """White inputs, and outputs as white as the form of the noise allows."""

    x: Whitening
    y: Whitening

    def data(self, xp: Namespace, X: Array, Y: Array) -> Array:
        n_problems, n_samples, p = X.shape
        data = xp.empty((n_problems, 1 + p + Y.shape[-1], n_samples), dtype=xp.float64, device=X.device)
        data[:, 0, :] = 1.0
        for whitening, table, rows in zip(self, (X, Y), (slice(1, 1 + p), slice(1 + p, None)), strict=True):
            for problems, samples in itertools.product(*tiles(table.mT)):
                centred = table[problems, samples, :].mT - whitening.mean[problems, ...]
                data[problems, rows, samples] = whitening.matrix[problems, ...] @ centred
        return data

    def standard(self, xp: Namespace, weights: Array, intercept: Array, coef: Array, noise: Array) -> Mixture:
        x, y = mapped(lambda field: field[:, None, ...], self)
        lines = xp.concat([intercept[..., None] + coef @ x.mean - y.mean, coef @ x.inverse], axis=-1)
        return Mixture(weights, y.matrix @ lines, y.matrix @ noise @ y.matrix.mT)

    def original(self, mixture: Mixture) -> Fields:
        fields = self.original_changes(*mixture)
        return fields | {"intercept": fields["intercept"] + self.y.mean.mT}

    def original_changes(self, weights: Array, lines: Array, covariance: Array) -> Fields:
        """The linear part of the way back. There may be further axes after the components'."""
        x, y = mapped(lambda field: field[:, *[None] * (weights.ndim - 1), ...], self)
        lines = y.inverse @ lines
        coef = lines[..., 1:] @ x.matrix
        intercept = (lines[..., :1] - coef @ x.mean)[..., 0]
        covariance = y.inverse @ covariance @ y.inverse.mT
        return {"weights": weights, "intercept": intercept, "coef": coef, "covariance": covariance}

    def log_volume(self, xp: Namespace, n_samples: int) -> Array:
        """By how much each problem's log-likelihood is higher in these coordinates."""
        return n_samples * xp.linalg.slogdet(self.y.inverse)[1]


def standardise(xp: Namespace, X: Array, Y: Array, noise: str) -> tuple[Coordinates, Model]:
    coordinates, floor = _coordinates(xp, X, Y, noise), max(_FINEST_NOISE, float(xp.finfo(Y.dtype).eps)) ** 2
    return coordinates, Model(coordinates.data(xp, X, Y), noise, floor)


def _coordinates(xp: Namespace, X: Array, Y: Array, noise: str) -> Coordinates:
    x, y = (whiten(ReferenceKernels(), table.mT, center=True)[0] for table in (X, Y))
    variance = row_power(xp, y.inverse)
    if xp.any(variance == 0):
        column = int(xp.nonzero(variance == 0)[1][0])
        raise ValueError(f"Column {column} of Y is constant, so it has no noise to model. Remove it.")
    if noise == "full":
        if xp.any(y.rank < Y.shape[-1]):
            raise ValueError(
                f"The {Y.shape[-1]} columns of Y have rank {int(xp.min(y.rank))}, so their covariance is "
                'singular. Remove those that depend on others, or pass noise="diagonal".'
            )
        return Coordinates(x, y)
    deviation = xp.sqrt(xp.mean(variance, axis=1, keepdims=True) if noise == "isotropic" else variance)
    eye = identity(xp, y.matrix)
    return Coordinates(x, y._replace(matrix=eye / deviation, inverse=eye * deviation))
