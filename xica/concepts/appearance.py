"""An image's *descriptors*: groups of features, each of which carries one kind of property of its object.

The slides' features multiply colour, size and shape together, and no linear map takes them apart again.
"""

import functools
import itertools
import math

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array, Namespace
from .._core.runs import clamped
from .hlac import autocorrelations

_WORKING_PIXELS = 72 * 96
_CROP = 24
_CROP_RADII = 2  # Half the side of the crop, in root-mean-square distances from the object's centre.
_RINGS, _HARMONICS = 5, 7
_EPSILON = 0.01  # In levels of 255: it keeps a blank image from dividing by zero.
GROUPS = {
    "colour": 3,
    "background": 3,
    "size": 5,
    "position": 2,
    "outline": (_CROP // 2) ** 2,
    "symmetry": _RINGS * _HARMONICS,
    "texture": 24,
}
"""The number of features in each. All are scaled so that a distance of 1 is a large difference."""
_ENDS = [0, *itertools.accumulate(GROUPS.values())]
COLUMNS = dict(zip(GROUPS, itertools.starmap(slice, itertools.pairwise(_ENDS)), strict=True))
ASPECT = _ENDS[-1]
"""The column of log(width / height), since size and position are relative to the frame. It is optional."""


def appearance(images: Array) -> Array:
    """From (n, height, width, 3) to the `GROUPS` side by side and the `ASPECT`, whatever the resolution."""
    xp, (_, height, width, _) = namespace(images), images.shape
    groups, contrast, mask, moments = _segmented(images)
    (row, tall), (column, wide) = moments
    step = xp.hypot(tall, wide) * (2 * _CROP_RADII / _CROP)
    down = _sampler(xp, row, step, _CROP, mask.shape[1])
    across = _sampler(xp, column, step, _CROP, mask.shape[2])
    silhouette = down @ mask @ across.mT
    position = xp.stack([row / mask.shape[1], column / mask.shape[2]], axis=-1)
    outline = xp.sum(xp.reshape(silhouette, (-1, _CROP // 2, 2, _CROP // 2, 2)), axis=(2, 4)) / _CROP
    symmetry, aspect = _symmetry(xp, silhouette) / (4 * _CROP), xp.full_like(row, math.log(width / height))
    return _side_by_side(xp, [*groups, position, outline, symmetry, _texture(xp, contrast), aspect])


def colour_and_size(images: Array) -> Array:
    """The first three groups of `appearance`, which are enough to tell whether there is an object."""
    return _side_by_side(namespace(images), _segmented(images)[0])


def _segmented(images: Array) -> tuple[list[Array], Array, Array, list[tuple[Array, Array]]]:
    """The object is all that differs from the median colour of the border.

    Gives the groups colour, background and size; each pixel's distance from the background; the object's
    mask; and the mean and deviation of its rows and of its columns.
    """
    xp, (_, height, width, _) = namespace(images), images.shape
    scale = math.sqrt(_WORKING_PIXELS / (height * width))
    planes = resized(images, max(round(height * scale), 3), max(round(width * scale), 3))
    background = _border_quantile(xp, planes, 0.5)
    contrast = xp.sqrt(xp.sum((planes - background) ** 2, axis=1))
    mask = _object_mask(xp, contrast)
    area = xp.sum(mask, axis=(1, 2))
    (_, tall), (_, wide) = moments = [_mean_and_spread(xp, xp.sum(mask, axis=axis)) for axis in (2, 1)]
    colour = xp.sum(planes * mask[:, None, ...], axis=(2, 3)) / (255 * area[:, None])
    sides = [xp.sum(xp.max(mask, axis=axis), axis=1) for axis in (2, 1)]
    size = xp.log(xp.stack([tall, wide, xp.sqrt(area), *sides], axis=-1))
    return [colour, background / 255, size], contrast, mask, moments


def _side_by_side(xp: Namespace, groups: list[Array]) -> Array:
    return xp.astype(xp.concat([xp.reshape(x, (x.shape[0], -1)) for x in groups], axis=1), xp.float64)


def resized(images: Array, height: int, width: int) -> Array:
    """From (n, rows, columns, 3) to planes of (n, 3, height, width), in single precision."""
    xp = namespace(images)
    n, rows, columns, _ = images.shape
    down, across = (move_like(_resizer(*sizes), images) for sizes in ((rows, height), (columns, width)))
    lines = down @ xp.reshape(xp.astype(images, xp.float32), (n, rows, -1))
    planes = xp.permute_dims(xp.reshape(lines, (n, height, columns, 3)), (0, 3, 1, 2))
    return xp.reshape(xp.reshape(planes, (-1, columns)) @ across.mT, (n, 3, height, width))


@functools.lru_cache(maxsize=8)
def _resizer(length: int, count: int) -> Array:
    middle, step = np.array([[(length - 1) / 2], [length / count]], np.float32)
    weights = _sampler(np, middle, step, count, length)[0]
    return weights / weights.sum(axis=-1, keepdims=True)


def _sampler(xp: Namespace, middle: Array, step: Array, count: int, length: int) -> Array:
    """(n, count, length) matrices that take `count` smoothed samples, `step` apart, around `middle`."""
    taps, pixels = (xp.arange(size, dtype=step.dtype, device=step.device) for size in (count, length))
    places = middle[:, None] + step[:, None] * (taps - (count - 1) / 2)
    reach = xp.maximum(step, 1)[:, None, None]
    return xp.maximum(1 - xp.abs(places[..., None] - pixels) / reach, 0) / reach


def _border_quantile(xp: Namespace, planes: Array, share: float) -> Array:
    border = xp.concat([planes[..., 0, :], planes[..., -1, :], planes[..., 0], planes[..., -1]], axis=-1)
    return xp.sort(border, axis=-1, stable=False)[..., int(share * border.shape[-1]), None, None]


def _object_mask(xp: Namespace, contrast: Array) -> Array:
    """1 on the object and about 0 elsewhere. Where nothing stands out, the whole image is the object."""
    unevenness = _border_quantile(xp, contrast, 0.9)
    peak = xp.max(contrast, axis=(1, 2), keepdims=True)
    return clamped(xp, 3 * (contrast - unevenness) / (peak - unevenness + _EPSILON) - 0.75, 1e-6, 1)


def _mean_and_spread(xp: Namespace, profile: Array) -> tuple[Array, Array]:
    pixels = xp.arange(profile.shape[-1], dtype=profile.dtype, device=profile.device)
    shares = profile / xp.sum(profile, axis=-1, keepdims=True)
    mean = xp.sum(shares * pixels, axis=-1)
    return mean, xp.sqrt(xp.sum(shares * (pixels - mean[:, None]) ** 2, axis=-1) + 1 / 12)


def _symmetry(xp: Namespace, silhouette: Array) -> Array:
    """The strength of each angular harmonic on each ring, which no turn of the object changes."""
    flat = xp.reshape(silhouette, (silhouette.shape[0], -1))
    return xp.hypot(*(flat @ move_like(part, flat) for part in _ring_harmonics()))


@functools.cache
def _ring_harmonics() -> tuple[Array, Array]:
    axis = np.linspace(-_RINGS, _RINGS, _CROP)
    points = (axis[:, None] + 1j * axis).reshape(-1, 1, 1)
    rings = np.maximum(1 - abs(abs(points) - np.arange(_RINGS)[:, None]), 0)
    waves = (rings * np.exp(1j * np.angle(points) * np.arange(_HARMONICS))).reshape(_CROP**2, -1)
    return waves.real.astype(np.float32), waves.imag.astype(np.float32)


def _texture(xp: Namespace, contrast: Array) -> Array:
    """Autocorrelations of the colour-merged image, with each order centred, all at unit norm."""
    sums = autocorrelations(contrast / (xp.max(contrast, axis=(1, 2), keepdims=True) + _EPSILON))
    orders = [order - xp.mean(order, axis=-1, keepdims=True) for order in (sums[:, 1:5], sums[:, 5:])]
    centred = xp.concat(orders, axis=-1)
    return centred / (xp.linalg.vector_norm(centred, axis=-1, keepdims=True) + _EPSILON)
