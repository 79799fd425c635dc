"""Features in which a word can be a linear function of an image: likeness to a few landmark images."""

from typing import NamedTuple

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array
from .._core.linalg import identity, tiny
from .appearance import COLUMNS, GROUPS
from .readout import squared_distances

RIDGE = 20
"""In pairs: a direction of the features with less total power than this is mostly ignored."""
_N_LANDMARKS = 128
_WIDTH = 3  # Times a group's variance.
_NARROWEST = 0.03**2  # Or a group that never changes would magnify its rounding errors.
_FAINTEST_AXIS = 1e-2


def likeness(looks: Array, landmarks: Array) -> list[Array]:
    """For each group of appearance, a Gaussian kernel of (images, landmarks)."""
    return [_gaussian(looks[:, own], landmarks[:, own]) for own in COLUMNS.values()]


def _gaussian(rows: Array, centres: Array) -> Array:
    xp = namespace(rows)
    return xp.exp(squared_distances(rows, centres) / -(_WIDTH * xp.sum(xp.var(centres, axis=0)) + _NARROWEST))


def choose_landmarks(looks: Array) -> Array:
    picks = np.random.default_rng(0).permutation(looks.shape[0])[:_N_LANDMARKS]
    return namespace(looks).take(looks, move_like(picks, looks), axis=0)


class Basis(NamedTuple):
    """Kernel principal components of each group: ``features = (likeness - mean) @ matrix``."""

    features: Array
    mean: Array
    matrix: Array
    groups: Array
    """(features, groups): which belongs to which."""

    def relevance(self, targets: Array, weights: Array) -> Array:
        """A gain for each feature, by how much of the targets its group predicts beyond chance."""
        xp = namespace(targets)
        features, targets = (centred(table, weights) for table in (self.features, targets))
        power = xp.sum(features**2, axis=0)
        agreement = xp.sum((features.mT @ targets) ** 2, axis=1) - xp.vecdot(targets, targets) @ features**2
        share = xp.maximum((agreement / (power + RIDGE)) @ self.groups, 0) + tiny(xp, power)
        return xp.sqrt(self.groups @ (share / xp.max(share)))


def make_basis(looks: Array, landmarks: Array) -> Basis:
    xp = namespace(looks)
    kernels, own_kernels = likeness(looks, landmarks), likeness(landmarks, landmarks)
    matrices = [_principal_map(*pair) for pair in zip(kernels, own_kernels, strict=True)]
    groups = move_like(np.repeat(np.eye(len(GROUPS)), [m.shape[1] for m in matrices], axis=0), looks)
    side_by_side = xp.concat(matrices, axis=1)
    matrix = xp.concat([side_by_side * groups[:, number] for number in range(len(GROUPS))])
    features = xp.concat([centred(k) @ m for k, m in zip(kernels, matrices, strict=True)], axis=1)
    return Basis(features, xp.concat([xp.mean(k, axis=0) for k in kernels]), matrix, groups)


def _principal_map(kernel: Array, own_kernel: Array) -> Array:
    """Nystroem's map to uncorrelated features, with a total variance of at most 1."""
    xp = namespace(kernel)
    powers, axes = principal_axes(own_kernel, _FAINTEST_AXIS)
    features = centred(kernel) @ (matrix := axes / xp.sqrt(powers))
    variances, axes = xp.linalg.eigh(features.mT @ features / features.shape[0])
    return matrix @ axes / xp.sqrt(xp.sum(variances) + _FAINTEST_AXIS)


def principal_axes(scatter: Array, floor: float, most: int | None = None) -> tuple[Array, Array]:
    """The eigenvalues above `floor`, but at least one and at most `most`, and their vectors."""
    xp = namespace(scatter)
    powers, axes = xp.linalg.eigh(scatter)
    count = max(min(int(xp.count_nonzero(powers > floor)), most or powers.shape[0]), 1)
    return powers[-count:], axes[:, -count:]


def centred(table: Array, weights: Array | None = None) -> Array:
    """Less its mean. With `weights` of 0 and 1, rows of weight 0 take no part and become zero."""
    xp = namespace(table)
    if weights is None:
        return table - xp.mean(table, axis=0)
    return (table - weights @ table / xp.sum(weights)) * weights[:, None]


def ridge_inverse(table: Array, ridge: float) -> Array:
    xp = namespace(table)
    scatter = table.mT @ table
    return xp.linalg.inv(scatter + ridge * identity(xp, scatter))
