"""An image from a file or from Pillow, as an array."""

import os
from typing import Any

import numpy as np

from .._core.interfaces import Array

LONGEST_SIDE = 320  # That of the slides' images. Photographs are reduced as they are read.


def read_image(path: str | os.PathLike[str]) -> Array:
    from PIL import Image

    try:
        with Image.open(path) as file:
            file.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            return from_pillow(file)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read {path} as an image: {error}") from error


def from_pillow(image: Any) -> Array:
    """Upright and reduced, in RGBA or RGB. Grey of more than 8 bits comes as floats up to 1."""
    from PIL import Image, ImageOps

    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = image.convert("F").point(lambda level: level / 65535)
    if image.mode != "F":
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BILINEAR)
    return np.asarray(image)
