"""Linear algebra on stacks of small matrices.

Nothing here branches on a value or raises. A singular matrix gives NaN in its own problem, where LAPACK
would fail the whole stack, and the same code can be traced into a kernel.
"""

import contextlib
import math
from collections.abc import Callable

import numpy as np

from .backends import is_cupy
from .control import scan
from .interfaces import Array, Namespace

_LARGEST_BY_HALVES = 8
_MOST_FOR_LAPACK = 16  # Matrices. It takes them one at a time.
_LEAST_POWER = 1e-7
_RIDGE = 1e-13  # Keeps an inverse finite when a diverging problem's rows have merged.


def adjoint(xp: Namespace, matrix: Array) -> Array:
    return (xp.conj(matrix) if is_complex(xp, matrix) else matrix).mT


def is_complex(xp: Namespace, array: Array) -> bool:
    return array.dtype in (xp.complex64, xp.complex128)


def entry_bytes(xp: Namespace, array: Array) -> int:
    return int(xp.finfo(array.dtype).bits) // (4 if is_complex(xp, array) else 8)


def to_double(xp: Namespace, array: Array) -> Array:
    return with_bits(xp, array, 64)


def with_bits(xp: Namespace, array: Array, bits: int) -> Array:
    """A floating-point array in single (32) or double (64) precision. Other arrays pass through."""
    if is_complex(xp, array):
        return xp.astype(array, xp.complex64 if bits == 32 else xp.complex128, copy=False)
    if array.dtype in (xp.float32, xp.float64):
        return xp.astype(array, xp.float32 if bits == 32 else xp.float64, copy=False)
    return array


def power(xp: Namespace, array: Array) -> Array:
    """The squared magnitude of each entry."""
    return xp.real(array) ** 2 + xp.imag(array) ** 2 if is_complex(xp, array) else array**2


def row_power(xp: Namespace, matrix: Array) -> Array:
    return xp.sum(power(xp, matrix), axis=-1, keepdims=True)


def total_power(xp: Namespace, matrix: Array) -> Array:
    return xp.sum(power(xp, matrix), axis=(-2, -1), keepdims=True)


def identity(xp: Namespace, matrix: Array) -> Array:
    """One identity matrix with the row count, dtype and device of `matrix`."""
    return xp.eye(matrix.shape[-2], dtype=matrix.dtype, device=matrix.device)


def diagonal(xp: Namespace, matrix: Array) -> Array:
    """The real part of the diagonal, as a column."""
    return xp.real(xp.linalg.diagonal(matrix))[..., None]


def tiny(xp: Namespace, array: Array) -> float:
    """The smallest normal number: it turns 0/0 into 0 and changes nothing else."""
    return float(xp.finfo(array.dtype).smallest_normal)


def cholesky(xp: Namespace, matrix: Array) -> tuple[Array, Array]:
    """The lower triangular L with ``L L^H = matrix``, and its inverse."""
    if (factor := _cholesky_by_library(xp, matrix)) is None:
        return _cholesky_by_halves(xp, matrix)
    if is_cupy(matrix):  # It stops without a word at a pivot that is not positive.
        is_whole = xp.abs(row_power(xp, factor) / diagonal(xp, matrix) - 1) < 1e-3
        factor = xp.where(is_whole, factor, xp.nan)
    return factor, xp.linalg.inv(factor.mT).mT  # An upper triangle needs no pivoting.


def solve_definite(xp: Namespace, matrix: Array, right: Array) -> Array:
    """``matrix^-1 right``. For large matrices, a library's solver is faster than forming an inverse."""
    if matrix.shape[-1] > _LARGEST_BY_HALVES and (is_cupy(matrix) or isinstance(matrix, np.ndarray)):
        with contextlib.suppress(np.linalg.LinAlgError):
            return xp.linalg.solve(matrix, xp.broadcast_to(right, (*matrix.shape[:-1], right.shape[-1])))
    _, inverse = cholesky(xp, matrix)
    return adjoint(xp, inverse) @ (inverse @ right)


def log_volume(xp: Namespace, rows: Array) -> Array:
    """``log|det|`` of well-conditioned rows within their own span, as (..., 1, 1)."""
    if isinstance(rows, np.ndarray) and rows.shape[-2] == rows.shape[-1] > _LARGEST_BY_HALVES:
        return np.linalg.slogdet(rows).logabsdet[..., None, None]
    gram = rows @ adjoint(xp, rows)
    factor = _cholesky_by_library(xp, gram)
    return _log_determinant(xp, _cholesky_by_halves(xp, gram)[0] if factor is None else factor)


def _cholesky_by_library(xp: Namespace, matrix: Array) -> Array | None:
    """None where the recursion is faster, or must deal with a singular matrix in the stack."""
    suits_lapack = matrix.shape[-1] > _LARGEST_BY_HALVES or math.prod(matrix.shape[:-2]) <= _MOST_FOR_LAPACK
    if is_cupy(matrix) or (isinstance(matrix, np.ndarray) and suits_lapack):
        with contextlib.suppress(np.linalg.LinAlgError):
            return xp.linalg.cholesky(matrix)
    return None


def _cholesky_by_halves(xp: Namespace, matrix: Array) -> tuple[Array, Array]:
    half = matrix.shape[-1] // 2
    if half == 0:
        root = xp.sqrt(xp.real(matrix))
        return xp.astype(root, matrix.dtype), xp.astype(1 / root, matrix.dtype)
    top, top_inverse = cholesky(xp, matrix[..., :half, :half])
    corner = matrix[..., half:, :half] @ adjoint(xp, top_inverse)
    bottom, bottom_inverse = cholesky(xp, matrix[..., half:, half:] - corner @ adjoint(xp, corner))
    return (
        _lower_triangle(xp, top, corner, bottom),
        _lower_triangle(xp, top_inverse, -(bottom_inverse @ corner @ top_inverse), bottom_inverse),
    )


def _lower_triangle(xp: Namespace, top: Array, corner: Array, bottom: Array) -> Array:
    rows = [xp.concat([top, xp.zeros_like(corner.mT)], axis=-1), xp.concat([corner, bottom], axis=-1)]
    return xp.concat(rows, axis=-2)


def invert_unit_rows(xp: Namespace, matrix: Array) -> tuple[Array, Array]:
    """The inverse and log|det| of a matrix in double precision whose rows have unit length."""
    root, root_inverse = cholesky(xp, matrix @ adjoint(xp, matrix) + _RIDGE * identity(xp, matrix))
    return adjoint(xp, root_inverse @ matrix) @ root_inverse, _log_determinant(xp, root)


def _log_determinant(xp: Namespace, triangle: Array) -> Array:
    return xp.sum(xp.log(diagonal(xp, triangle)), axis=-2, keepdims=True)


def diagonalising_rotation(xp: Namespace, matrix: Array) -> Array:
    """The smallest rotation R that makes ``R^H matrix R`` diagonal, for a Hermitian 2x2 matrix.

    It keeps the order of the diagonal. No difference of eigenvalues is formed, so they may coincide.
    """
    half_gap = xp.real(matrix[..., 1:, 1:] - matrix[..., :1, :1]) / 2
    coupling = matrix[..., :1, 1:]
    reach = xp.abs(half_gap) + xp.sqrt(half_gap**2 + power(xp, coupling) + tiny(xp, matrix))
    tangent = coupling / xp.where(half_gap < 0, -reach, reach)
    one = xp.ones_like(tangent)
    rows = [xp.concat([one, tangent], axis=-1), xp.concat([-adjoint(xp, tangent), one], axis=-1)]
    return xp.concat(rows, axis=-2) / xp.sqrt(1 + power(xp, tangent))


def sorting_matrix(xp: Namespace, keys: Array) -> Array:
    """The permutation matrix P for which ``keys @ P`` ascends; `keys` is a row. Ties keep their order."""
    index = xp.arange(keys.shape[-1], dtype=keys.dtype, device=keys.device)
    behind = (keys < keys.mT) | ((keys == keys.mT) & (index < index[:, None]))
    place = xp.sum(xp.astype(behind, keys.dtype), axis=-1, keepdims=True)
    return xp.astype(place == index, keys.dtype)


def generalised_eigenvectors(xp: Namespace, A: Array, B: Array) -> tuple[Array, Array]:
    """For 2x2 matrices, the rows ``h^H`` with ``A h = gamma B h`` and ``h^H B h = 1``.

    The gammas follow as a column. The smaller comes first.
    """
    _, whitener = cholesky(xp, B)
    rows = adjoint(xp, diagonalising_rotation(xp, whitener @ A @ adjoint(xp, whitener))) @ whitener
    gamma = diagonal(xp, rows @ A @ adjoint(xp, rows))
    is_swapped = gamma[..., 1:, :] < gamma[..., :1, :]
    return xp.where(is_swapped, xp.flip(rows, axis=-2), rows), xp.where(
        is_swapped, xp.flip(gamma, axis=-2), gamma
    )


def orthogonalise(xp: Namespace, matrix: Array) -> Array:
    """``(M M^H)^(-1/2) M``, by Newton-Schulz steps, for condition numbers up to a million."""
    if isinstance(matrix, np.ndarray) and (found := _orthogonalise_by_lapack(matrix)) is not None:
        return found

    def cubic(slope: float) -> Callable[[Array], Array]:
        # Each singular value s becomes slope * s - c * s^3, with c chosen so that the peak is 1.
        return lambda M: slope * M - (4 * slope**3 / 27) * (M @ adjoint(xp, M) @ M)

    lifted = scan(xp, cubic(2.5), matrix / xp.sqrt(total_power(xp, matrix)), times=14)
    return scan(xp, cubic(1.5), lifted, times=10)


def _orthogonalise_by_lapack(matrix: Array) -> Array | None:
    """Several times faster, but it squares the condition number, and declines where that would show."""
    wide = to_double(np, matrix)
    with contextlib.suppress(np.linalg.LinAlgError):
        powers, axes = np.linalg.eigh(wide @ adjoint(np, wide))
        if np.all(powers[..., 0] > _LEAST_POWER * powers[..., -1]):
            found = axes / np.sqrt(powers[..., None, :]) @ (adjoint(np, axes) @ wide)
            return found.astype(matrix.dtype, copy=False)
    return None
