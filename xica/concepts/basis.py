"""Features in which a word can be a linear function of an image: kernel PCA on a few landmark images."""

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
_BANDWIDTH = 3  # Times a group's variance.
_LEAST_BANDWIDTH = 0.03**2  # Or a constant group would magnify its rounding errors.
_LEAST_EIGENVALUE = 1e-2


def kernel_rows(descriptors: Array, landmarks: Array) -> list[Array]:
    """For each group of the descriptors, a Gaussian kernel of (images, landmarks)."""
    return [_gaussian(descriptors[:, group], landmarks[:, group]) for group in COLUMNS.values()]


def _gaussian(rows: Array, centres: Array) -> Array:
    xp = namespace(rows)
    bandwidth = _BANDWIDTH * xp.sum(xp.var(centres, axis=0)) + _LEAST_BANDWIDTH
    return xp.exp(squared_distances(rows, centres) / -bandwidth)


def choose_landmarks(descriptors: Array) -> Array:
    picks = np.random.default_rng(0).permutation(descriptors.shape[0])[:_N_LANDMARKS]
    return namespace(descriptors).take(descriptors, move_like(picks, descriptors), axis=0)


class Basis(NamedTuple):
    """Kernel principal components of each group: ``features = (kernel_rows - mean) @ matrix``."""

    features: Array
    mean: Array
    matrix: Array
    groups: Array
    """(features, groups): 1 where the feature comes from that group of the descriptors."""

    def relevance(self, targets: Array, weights: Array) -> Array:
        """A gain for each feature, by how much of the targets its group predicts beyond chance."""
        xp = namespace(targets)
        features, targets = (centred(table, weights) for table in (self.features, targets))
        power = xp.sum(features**2, axis=0)
        agreement = xp.sum((features.mT @ targets) ** 2, axis=1) - xp.vecdot(targets, targets) @ features**2
        share = xp.maximum((agreement / (power + RIDGE)) @ self.groups, 0) + tiny(xp, power)
        return xp.sqrt(self.groups @ (share / xp.max(share)))


def make_basis(descriptors: Array, landmarks: Array) -> Basis:
    xp = namespace(descriptors)
    kernels, landmark_kernels = kernel_rows(descriptors, landmarks), kernel_rows(landmarks, landmarks)
    matrices = [_principal_map(*pair) for pair in zip(kernels, landmark_kernels, strict=True)]
    groups = move_like(np.repeat(np.eye(len(GROUPS)), [m.shape[1] for m in matrices], axis=0), descriptors)
    side_by_side = xp.concat(matrices, axis=1)
    matrix = xp.concat([side_by_side * groups[:, number] for number in range(len(GROUPS))])
    features = xp.concat([centred(k) @ m for k, m in zip(kernels, matrices, strict=True)], axis=1)
    return Basis(features, xp.concat([xp.mean(k, axis=0) for k in kernels]), matrix, groups)


def _principal_map(kernel: Array, landmark_kernel: Array) -> Array:
    """Nystroem's map to uncorrelated features, with a total variance of at most 1."""
    xp = namespace(kernel)
    powers, axes = principal_axes(landmark_kernel, _LEAST_EIGENVALUE)
    features = centred(kernel) @ (matrix := axes / xp.sqrt(powers))
    variances, axes = xp.linalg.eigh(features.mT @ features / features.shape[0])
    return matrix @ axes / xp.sqrt(xp.sum(variances) + _LEAST_EIGENVALUE)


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
