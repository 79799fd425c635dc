"""Images whose frame has another shape than in training. An aspect is log(width / height)."""

import math

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array
from .appearance import ASPECT, COLUMNS
from .borders import SEAM, Extractor

_SAME_ASPECT = 0.05
_CLEAR_STEP, _FAINTEST_STEP = 4, 0.5  # Times the padding's own unevenness; in levels of 255.


def without_padding(extract: Extractor, aspects: Array) -> Extractor:
    """`extract` without the padding, if an image was visibly padded from one of the `aspects`."""

    def of_pictures(images: Array) -> Array:
        xp, (_, height, width, _) = namespace(images), images.shape
        [excess] = _excess(np.log([width / height]), aspects)
        axis, length = (2, width) if excess > 0 else (1, height)
        margin = round(length * -math.expm1(-abs(excess)) / 2)
        if margin <= SEAM or length - 2 * margin <= 4 * SEAM:
            return extract(images)
        lines = xp.moveaxis(images, axis, 1)
        is_padded = _is_padding(lines, margin) & _is_padding(xp.flip(lines, axis=1), margin)
        # The outermost lines may hold some padding, so their neighbours stand in for them.
        kept = np.arange(margin, length - margin).clip(margin + 1, length - margin - 2)
        pictures = xp.take(images, move_like(kept, images), axis=axis)
        return xp.where(is_padded[:, None], extract(pictures), extract(images))

    return of_pictures


def _is_padding(lines: Array, margin: int) -> Array:
    """Whether the first lines repeat, and then stop doing so over most of their length."""
    xp = namespace(lines)
    last = xp.astype(lines[:, margin - SEAM, ...], xp.float32)

    def median_change(number: int) -> Array:
        change = xp.max(xp.abs(xp.astype(lines[:, number, ...], xp.float32) - last), axis=-1)
        return xp.sort(change, axis=-1)[:, change.shape[1] // 2]

    return median_change(margin + SEAM) > _CLEAR_STEP * median_change(0) + _FAINTEST_STEP


def reframed(descriptors: Array, aspects: Array) -> list[Array]:
    """The descriptors at a training aspect: first if the image shows more than those did, then if less.

    On a plain background nothing tells the two cases apart. A quarter turn counts as the same aspect.
    """
    excess = _excess(to_numpy(descriptors[:, ASPECT]), np.concat([aspects, -aspects]))[:, None]
    if not excess.any():
        return []
    growth, is_longer = abs(excess), np.hstack([excess < 0, excess > 0])
    return [_rescaled(descriptors, growth * is_longer), _rescaled(descriptors, -growth * ~is_longer)]


def _rescaled(descriptors: Array, growth: Array) -> Array:
    """`growth` is (images, 2): the log of how many frames the height and the width span."""
    scale, shift = np.ones(descriptors.shape), np.zeros(descriptors.shape)
    shift[:, COLUMNS["size"]] = growth.mean(axis=1, keepdims=True)
    scale[:, COLUMNS["position"]], shift[:, COLUMNS["position"]] = np.exp(growth), -np.expm1(growth) / 2
    return descriptors * move_like(scale, descriptors) + move_like(shift, descriptors)


def _excess(aspects: Array, known: Array) -> Array:
    """How much wider each is than the nearest known one, or 0 if it is about the same."""
    gaps = aspects[:, None] - np.unique(known)
    nearest = np.take_along_axis(gaps, abs(gaps).argmin(axis=1, keepdims=True), axis=1)[:, 0]
    return np.where(abs(nearest) > _SAME_ASPECT, nearest, 0)
