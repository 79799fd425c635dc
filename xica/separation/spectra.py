"""Whitened spectra, laid out both ways: statistics run along the frames of a bin, or the bins of a frame."""

from typing import NamedTuple

import numpy as np

from .._core.backends import move_like, namespace
from .._core.interfaces import Array, Formula, Kernels, Namespace
from .._core.linalg import identity, invert_unit_rows, is_complex, row_power, to_double, total_power
from .._core.stacks import contiguous
from .._core.whitening import Whitening
from .rules import Weigh

_NOISE_SEED = 0


class Demixed(NamedTuple):
    """Rows of unit power in the channels' coordinates, their inverse, and the scale and log|det| they had."""

    demixing: Array
    mixing: Array
    scale: Array
    log_determinant: Array


def flat(array: Array) -> Array:
    """(recordings, bins or frames, ...) as one stack of problems."""
    return namespace(array).reshape(array, (-1, *array.shape[2:]))


def grouped(stack: Array, n_recordings: int) -> Array:
    return namespace(stack).reshape(stack, (n_recordings, -1, *stack.shape[1:]))


def by_frame(bins: Array) -> Array:
    """A copy of (recordings, bins, sources, frames) as (recordings, frames, sources, bins)."""
    return contiguous(namespace(bins).permute_dims(bins, (0, 3, 2, 1)))


def white_spectra(kernels: Kernels, X: Array, whitening: Whitening, size: int) -> tuple[Array, Whitening]:
    """The first `size` principal components of a stack of bins, and the whitening cut to those."""
    xp, matrix = namespace(X), whitening.matrix[:, :size, :]
    Z = _filled(product(kernels, matrix, X), xp.arange(size, device=X.device) >= whitening.rank[:, None])
    return Z, whitening._replace(matrix=matrix, inverse=whitening.inverse[..., :size])


def product(kernels: Kernels, matrix: Array, X: Array) -> Array:
    xp = namespace(X)
    out = xp.empty((*matrix.shape[:2], X.shape[-1]), dtype=X.dtype, device=X.device)
    return kernels.transform(matrix, X, xp.zeros_like(X[..., :1]), out)


def _filled(Z: Array, is_missing: Array) -> Array:
    """Noise in the rows that a bin of low rank lacks, so that its other sources can be separated.

    No output holds any of it: the whitening matrix is zero in those rows.
    """
    xp = namespace(Z)
    return xp.where(is_missing[..., None], white_noise(Z), Z) if xp.any(is_missing) else Z


def white_noise(like: Array) -> Array:
    """(channels, frames) of unit power, the same at each call."""
    xp = namespace(like)
    real, imag = np.random.default_rng(_NOISE_SEED).standard_normal((2, *like.shape[-2:]))
    return xp.astype(
        move_like((real + 1j * imag) / 2**0.5 if is_complex(xp, like) else real, like), like.dtype
    )


def sweep(
    xp: Namespace, Z: Array, W: Array, *values: Array, rule: Formula, weigh: Weigh
) -> tuple[Array, Array]:
    """One sweep in each bin, and its mean squared gradient. A bin that would overflow stays as it is."""
    proposal, gradient = rule(xp, Z, W, weigh, *values)
    is_finite = total_power(xp, proposal) < xp.inf
    # The diagonal only asks for another scale, which projection back undoes.
    steepness = total_power(xp, xp.where(xp.real(identity(xp, W)) > 0, 0, gradient))[..., 0, 0]
    return xp.where(is_finite, proposal, W), steepness / W.shape[-1] ** 2


def given_weights(xp: Namespace, y: Array, weights: Array) -> Array:
    return weights


def demixed(xp: Namespace, _: None, W: Array, whitener: Array, colourer: Array) -> Demixed:
    W = to_double(xp, W)
    scale = xp.sqrt(row_power(xp, W))
    inverse, log_size = invert_unit_rows(xp, W / scale)
    log_size = log_size + xp.sum(xp.log(scale), axis=(-2, -1))
    return Demixed(xp.matmul(W / scale, whitener), xp.matmul(colourer, inverse), scale[..., 0], log_size)
