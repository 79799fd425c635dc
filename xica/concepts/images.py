"""From a user's images, of any size and kind, to a row of features for each."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core import sizes
from .._core.backends import Backend, load, namespace, resolve_backend, stage, to_numpy, working_on
from .._core.interfaces import Array
from .._core.stacks import join, spans
from ..io.image import read_image
from .appearance import COLUMNS, appearance, colour_and_size, resized
from .borders import Extractor, shows_object, without_frame
from .framing import without_padding
from .hlac import STRIDES, chroma_features
from .items import Items, collect, goes_to_gpu, is_path, is_pillow

_BEHIND_TRANSPARENT = 128  # Both white and black objects show on it.
_SMALLEST_SIDE = 3
_NO_CHROMA = 1e-9


def image_features(images: Any, *, backend: Backend = None) -> Array:
    """The slides' 150 higher-order local autocorrelations (HLAC) of each image.

    Parameters
    ----------
    images
        As in `xica.learn_concepts`. All are brought to the size of the first.
    backend
        As in `xica.auxica`.

    Returns
    -------
    (images, 150)
        In double precision, and ordered by plane (I, Q), stride (1, 2, 4) and mask (`hlac.MASKS`).
    """
    items = collect_images(images)
    return items.like(describe_chroma(items, first_size(items), resolve_backend(backend)))


def collect_images(images: Any) -> Items:
    shape: tuple[int, ...] = getattr(images, "shape", ())
    is_one_array = len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4)
    return collect([images] if is_one_array or is_path(images) or is_pillow(images) else images, "images")


def first_size(items: Items) -> tuple[int, int]:
    height, width, _ = _read(items, 0).shape
    return height, width


def describe_appearance(items: Items, backend: str | None, aspects: Array | None = None) -> Array:
    """Frames are cut off, and so is the padding of images that have none of the `aspects`."""
    extract = without_frame(appearance, aspects)
    extract = extract if aspects is None else without_padding(extract, aspects)
    return _describe(items, extract, sizes.APPEARANCE_PIXELS, backend)


def describe_chroma(
    items: Items, size: tuple[int, int], backend: str | None, needs_object: bool = False
) -> Array:
    """With `needs_object`, frames are cut off, and an image that shows nothing is an error."""
    if min(size) <= 2 * max(STRIDES):
        raise ValueError(f"{items.label(0)} has {size[0]} x {size[1]} pixels, and HLAC needs at least 9 x 9.")

    def at_size(rgb: Array) -> Array:
        if tuple(rgb.shape[1:3]) != size:
            rgb = namespace(rgb).permute_dims(resized(rgb, *size), (0, 2, 3, 1))
        return chroma_features(rgb)

    def with_object(rgb: Array) -> Array:
        """The first columns are for `check_objects`."""
        return namespace(rgb).concat([colour_and_size(rgb), at_size(rgb)], axis=1)

    aspects = np.log([size[1] / size[0]])
    extract = without_padding(without_frame(with_object, aspects) if needs_object else at_size, aspects)
    rows = _describe(items, extract, sizes.CHROMA_PIXELS, backend)
    if not needs_object:
        return rows
    with working_on(rows):
        check_coloured(items, chroma := rows[:, COLUMNS["size"].stop :])
        check_objects(items, rows)
    return chroma


def check_objects(items: Items, descriptors: Array, landmarks: Array | None = None) -> None:
    if not (is_shown := shows_object(descriptors, landmarks)).all():
        raise ValueError(
            f"{items.label(items.order[is_shown.argmin()])} shows no object that stands out from its "
            "background, so there is nothing to name. It may be blank, or noise."
        )


def check_coloured(items: Items, chroma: Array) -> None:
    with working_on(chroma):
        is_grey = to_numpy(namespace(chroma).max(abs(chroma), axis=1) < _NO_CHROMA)
    if is_grey.any():
        raise ValueError(
            f'{items.label(items.order[is_grey.argmax()])} is grey, and method="paper" discards brightness, '
            "so it sees nothing there. Use the default method."
        )


def _describe(items: Items, extract: Extractor, pixels: tuple[int, int], backend: str | None) -> Array:
    first = items.order if is_path(items.distinct[0]) else stage(items.distinct[0], backend)
    on_gpu = goes_to_gpu(first, backend)

    def of_stack(images: list[Array], numbers: list[int]) -> Array:
        with working_on(images[0]):
            stack = load(namespace(images[0]).stack(images), backend)
            return extract(_as_rgb(stack, items, numbers))

    def of_block(block: slice) -> Array:
        images = {number: stage(_read(items, number), backend) for number in range(block.start, block.stop)}
        return join([of_stack([images[n] for n in run], run) for run in _alike(images, pixels[on_gpu])])

    blocks = list(spans(len(items.distinct), sizes.IMAGE_BLOCKS[on_gpu]))
    return items.rows(of_block, blocks, isinstance(first, np.ndarray) and not on_gpu)


def _alike(images: dict[int, Array], pixels: int) -> Iterator[list[int]]:
    """The numbers of neighbours of one shape and dtype, with at most so many pixels in all."""
    for (shape, _), run in itertools.groupby(images, lambda n: (images[n].shape, images[n].dtype)):
        numbers = list(run)
        yield from (numbers[span] for span in spans(len(numbers), pixels // (shape[0] * shape[1])))


def _read(items: Items, number: int) -> Array:
    """As (height, width, channels)."""
    given = read_image(item) if is_path(item := items.distinct[number]) else item
    image = given[..., None] if given.ndim == 2 else given
    if image.ndim != 3 or not 1 <= image.shape[-1] <= 4 or min(image.shape[:2]) < _SMALLEST_SIDE:
        raise ValueError(
            f"{items.label(number)} has shape {tuple(given.shape)}. An image must be (height, width) or "
            f"(height, width, channels), with 1 to 4 channels and at least {_SMALLEST_SIDE} pixels a side."
        )
    return image


def _as_rgb(stack: Array, items: Items, numbers: list[int]) -> Array:
    """Three channels from 0 to 255, from grey or colour with or without alpha."""
    xp = namespace(stack)
    if stack.dtype != xp.uint8:
        white = 65535 if stack.dtype == xp.uint16 else 255 if xp.isdtype(stack.dtype, "integral") else 1
        stack = xp.astype(stack, xp.float32) * (255 / white)
        # Half a level of slack, for the rounding in whatever made the image.
        if not (fits := to_numpy(xp.all((stack > -0.5) & (stack < 255.5), axis=(1, 2, 3)))).all():
            raise ValueError(
                f"{items.label(numbers[fits.argmin()])} holds NaN, or values outside 0 to {white}. "
                "Pass uint8, or floats from 0 to 1."
            )
    if stack.shape[-1] in (2, 4):
        colour, alpha = (xp.astype(part, xp.float32) for part in (stack[..., :-1], stack[..., -1:]))
        stack = _BEHIND_TRANSPARENT + (colour - _BEHIND_TRANSPARENT) * (alpha / 255)
    return xp.broadcast_to(stack, (*stack.shape[:-1], 3))
