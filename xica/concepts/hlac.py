"""Higher-order local autocorrelations (Kurita and Otsu), and the slides' image features."""

import functools

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array

_N, _S, _W, _E = (-1, 0), (1, 0), (0, -1), (0, 1)
_NW, _NE, _SW, _SE = (-1, -1), (-1, 1), (1, -1), (1, 1)
# Up to translation, every set of at most three points around the centre of a 3x3 window. A mask is the
# centre, a key and one of its values. Masks with the same key share a product.
_MASKS = {
    (): (_E, _S, _SE, _SW),
    (_N,): (_S, _W, _E, _SW, _SE),
    (_S,): (_W, _E, _NW, _NE),
    (_W,): (_E, _NE, _SE),
    (_NW,): (_E, _NE, _SW, _SE),
    (_SW,): (_E, _NE, _SE),
    (_NE,): (_SE,),
}
MASKS = ((), *((*shared, last) for shared, lasts in _MASKS.items() for last in lasts))
STRIDES = (1, 2, 4)
_RGB_TO_IQ = np.array([[0.596, -0.274, -0.322], [0.211, -0.523, 0.312]]) / 255


def autocorrelations(planes: Array) -> Array:
    """From (..., height, width) to (..., 25): for each mask, the sum over all centres off the border."""
    xp = namespace(planes)
    *batch, height, width = planes.shape
    flat = xp.reshape(planes, (*batch, height * width))

    def shifted(down: int, right: int) -> Array:
        # With the rows end to end, every shift is one contiguous slice.
        offset = down * width + right
        return flat[..., width + 1 + offset : (height - 1) * width - 1 + offset]

    centre = shifted(0, 0) * xp.astype(move_like(_off_border(height, width), flat), flat.dtype)
    sums = [xp.sum(centre, axis=-1)]
    for shared, lasts in _MASKS.items():
        product = centre * shifted(*shared[0]) if shared else centre
        sums += [xp.vecdot(product, shifted(*last)) for last in lasts]
    return xp.stack(sums, axis=-1)


@functools.lru_cache(maxsize=8)
def _off_border(height: int, width: int) -> Array:
    return np.arange((height - 2) * width - 2) % width < width - 2


def chroma_features(images: Array) -> Array:
    """From (n, height, width, 3) in 0 to 255, to (n, 150): I and Q, by stride, by mask."""
    xp, (n, height, width, _) = namespace(images), images.shape
    chroma = move_like(_RGB_TO_IQ, images) @ xp.reshape(xp.astype(images, xp.float64), (n, -1, 3)).mT
    # A plane at a time keeps the products in cache.
    planes = xp.unstack(xp.reshape(chroma, (n, 2, height, width)), axis=1)
    return xp.concat([autocorrelations(plane[:, ::s, ::s]) for plane in planes for s in STRIDES], axis=1)
