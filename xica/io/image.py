"""An image from a file or from Pillow, as an array."""

import os
from typing import Any

import numpy as np

from .._core.interfaces import Array

LONGEST_SIDE = 320  # That of the slides' images. Photographs are reduced as they are read.
_TO_UPRIGHT = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE"}
_TO_UPRIGHT |= {6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}  # By EXIF orientation.


def read_image(path: str | os.PathLike[str]) -> Array:
    from PIL import Image

    try:
        with Image.open(path) as file:
            file.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            return from_pillow(file)
    except (OSError, SyntaxError, ValueError, TypeError, Image.DecompressionBombError) as error:
        raise ValueError(f"Cannot read {path} as an image: {error}") from error


def from_pillow(image: Any) -> Array:
    """Upright and reduced, in RGBA or RGB. Grey of more than 8 bits comes as floats up to 1."""
    from PIL import ExifTags, Image

    # `ImageOps.exif_transpose` also writes the tags back, which fails if any has the wrong type.
    image.load()  # This turns a TIFF upright, and removes its tag.
    turn = _TO_UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation))
    image = image.transpose(Image.Transpose[turn]) if turn else image.copy()
    if image.mode.startswith("I"):  # Plain "I" does not say how many of its 32 bits are used.
        white = 255 if image.mode == "I" and image.getextrema()[1] <= 255 else 65535
        image = image.convert("F").point(lambda level: level / white)
    if image.mode != "F":
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.BILINEAR)
    return np.asarray(image)
