"""Frames drawn around a picture, which would be taken for its background, and pictures of nothing."""

from collections.abc import Callable

import numpy as np

from .._core.backends import move_like, namespace, to_numpy
from .._core.interfaces import Array
from .appearance import COLUMNS, colour_and_size

type Extractor = Callable[[Array], Array]
"""From a stack of images to a row for each."""

SEAM = 2
"""Pixels: resizing and compression blur the edge of a frame or of padding."""
_PROBES = 24  # Along each side.
_THICKEST, _SURELY_FRAME = 1 / 8, 1 / 20  # Of the height or the width.
_STEP, _COVERED = 10, 0.9  # In levels of 255, and the share of a side along which a frame makes such a step.
# Solidity and contrast, below which there is no object. Discs have a solidity of 12, digits 5 and noise 0.2.
_SURELY_NONE, _PERHAPS_NONE = np.array([0.35, 0.03]), np.array([1.0, 0.15])


def shows_object(descriptors: Array, landmarks: Array | None = None) -> Array:
    """On the host: whether something compact stands out from the background.

    Training images, as `landmarks`, tell how faint or thin an object may be, and whether one is needed.
    """
    least = _SURELY_NONE
    if landmarks is not None:
        smallest = _solidity_and_contrast(landmarks).min(axis=0)
        least = np.where(smallest > _SURELY_NONE, np.minimum(smallest / 2, _PERHAPS_NONE), 0)
    return (_solidity_and_contrast(descriptors) >= least).all(axis=1)


def _solidity_and_contrast(descriptors: Array) -> Array:
    """The object's area over its two spreads, and the distance of its colour from the background's."""
    on_host = to_numpy(descriptors[:, : COLUMNS["size"].stop])
    size, colour, background = (on_host[:, COLUMNS[name]] for name in ("size", "colour", "background"))
    solidity = np.exp(2 * size[:, 2] - size[:, 0] - size[:, 1])
    return np.stack([solidity, np.linalg.norm(colour - background, axis=1)], axis=1)


def without_frame(extract: Extractor, aspects: Array | None) -> Extractor:
    """`extract` inside any frame. If a wide one has no object inside, it is a large object's background."""

    def of_pictures(images: Array) -> Array:
        xp, widths, parts = namespace(images), _frame_widths(images), [extract(images)]
        if not widths.any():
            return parts[0]
        places = np.arange(len(widths))
        for frame in np.unique(widths[widths.any(axis=1)], axis=0):
            rows = np.flatnonzero((widths == frame).all(axis=1))
            pictures = _inside(xp.take(images, move_like(rows, images), axis=0), frame, aspects)
            is_thin = (frame <= _SURELY_FRAME * np.repeat(images.shape[1:3], 2)).all()
            is_framed = is_thin | shows_object(colour_and_size(pictures))
            places[rows[is_framed]] = sum(part.shape[0] for part in parts) + np.flatnonzero(is_framed)
            parts.append(extract(pictures))
        return xp.take(xp.concat(parts), move_like(places, images), axis=0)

    return of_pictures


def _frame_widths(images: Array) -> Array:
    """(images, 4) on the host: at the top, bottom, left and right, the plain lines before a step."""
    xp, sides = namespace(images), []
    for lines in (images, xp.moveaxis(images, 2, 1)):
        n_lines, length = lines.shape[1:3]
        depth, stride = int(n_lines * _THICKEST) + 1, max(length // _PROBES, 1)
        for outer in (lines[:, :depth, ::stride, :], xp.flip(lines[:, -depth:, ::stride, :], axis=1)):
            sides.append(_first_step(to_numpy(outer).astype(np.int16), np.arange(0, length, stride), length))
    # A frame's edge runs from corner to corner. One that ends earlier is that of a long object.
    widths = np.stack([width for width, *_ in sides], axis=1)
    across = widths[:, [[2, 3], [2, 3], [0, 1], [0, 1]], None]
    for side, (_, steps, from_start, from_end) in enumerate(sides):
        is_corner = (from_start < across[:, side, 0]) | (from_end < across[:, side, 1])
        widths[:, side] *= (steps | is_corner).mean(axis=1) >= _COVERED
    return widths


def _first_step(probes: Array, places: Array, length: int) -> tuple[Array, ...]:
    """For (images, lines, places, 3): the first line at which most places change, or else 0.

    Also gives which places change there, and each place's distances from both ends of the line.
    """
    is_plain = _differ(probes[:, 0, 1:], probes[:, 0, :-1]).mean(axis=1) < 1 - _COVERED
    steps = _differ(probes, np.concat([probes[:, :1], probes[:, :-1]], axis=1))
    is_inner = abs(places + 0.5 - length / 2) < length * (0.5 - _THICKEST)
    width = is_plain * (steps[..., is_inner].mean(axis=2) >= _COVERED).argmax(axis=1)
    return width, steps[np.arange(len(width)), width], places, length - 1 - places


def _differ(pixels: Array, others: Array) -> Array:
    red, green, blue = np.moveaxis(abs(pixels - others) > _STEP, -1, 0)
    return red | green | blue


def _inside(images: Array, widths: Array, aspects: Array | None) -> Array:
    """Cut a frame off. If the image has a training aspect with the frame on, the frame was drawn over the
    picture, and the nearest pixels inside take its place."""
    xp, shape, margins = namespace(images), np.array(images.shape[1:3]), widths.reshape(2, 2)
    covers = False
    if aspects is not None:
        heights, lengths = np.transpose([shape, shape - margins.sum(axis=1)])
        mismatch = abs(abs(np.log(lengths / heights))[:, None] - abs(aspects)).min(axis=1)
        covers = mismatch[0] < mismatch[1]
    for axis, (length, (before, after)) in enumerate(zip(shape, margins, strict=True), 1):
        kept = np.arange(length) if covers else np.arange(before, length - after)
        kept = kept.clip(before and before + SEAM, length - 1 - (after and after + SEAM))
        images = xp.take(images, move_like(kept, images), axis=axis)
    return images
