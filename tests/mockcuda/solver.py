"""The factorisations of cuSOLVER and cuBLAS, by LAPACK. Arguments have the names of NVIDIA's manuals.

As on a GPU, a matrix that is not finite gives NaN, and does not fail the rest of its stack.
"""

import numpy as np

from .api import ignore, new_handle, put_int, put_long, serves, view
from .matrices import DTYPE_OF_CODE, DTYPE_OF_LETTER, LOWER, PLAIN, lapack, matrix, pointers, routine, stack

VERSION = (12, 2, 0)
INT = 4  # Bytes.
WORKSPACE = 16
LARGEST_BATCHED_SVD = 32


@routine("cusolverDn{}getrf")
def getrf(dtype, m, n, A, lda, _work, pivots, info):
    a = matrix(dtype, A, m, n, lda)
    a[...], rows, status = lapack("getrf", dtype)(a)
    view(pivots, rows.shape, "int32")[...] = rows + 1
    put_int(info, status)


@routine("cusolverDn{}getrs")
def getrs(dtype, trans, n, nrhs, A, lda, pivots, B, ldb, info):
    b, rows = matrix(dtype, B, n, nrhs, ldb), view(pivots, (n,), "int32") - 1
    b[...], status = lapack("getrs", dtype)(matrix(dtype, A, n, n, lda), rows, b, trans=trans)
    put_int(info, status)


@routine("cublas{}getrfBatched")
def getrf_batched(dtype, n, A, lda, pivots, info, count):
    for i, a in enumerate(pointers(A, count)):
        getrf(dtype, n, n, a, lda, None, pivots + INT * n * i, info + INT * i)


@routine("cublas{}getrsBatched")
def getrs_batched(dtype, trans, n, nrhs, A, lda, pivots, B, ldb, info, count):
    for i, (a, b) in enumerate(zip(pointers(A, count), pointers(B, count), strict=True)):
        getrs(dtype, trans, n, nrhs, a, lda, pivots + INT * n * i, b, ldb, info)


@routine("cublas{}getriBatched")
def getri_batched(dtype, n, A, lda, pivots, C, ldc, info, count):
    for i, (a, c) in enumerate(zip(pointers(A, count), pointers(C, count), strict=True)):
        matrix(dtype, c, n, n, ldc)[...] = np.eye(n)
        getrs(dtype, PLAIN, n, n, a, lda, pivots + INT * n * i, c, ldc, info + INT * i)


@routine("cusolverDn{}potrf")
def potrf(dtype, uplo, n, A, lda, _work, _lwork, info):
    a = matrix(dtype, A, n, n, lda)
    a[...], status = lapack("potrf", dtype)(a, lower=uplo == LOWER, clean=False)
    put_int(info, status)


@routine("cusolverDn{}potrfBatched")
def potrf_batched(dtype, uplo, n, A, lda, info, count):
    for i, a in enumerate(pointers(A, count)):
        potrf(dtype, uplo, n, a, lda, None, None, info + INT * i)


def _where_finite(factorise, matrices):
    is_finite = np.isfinite(matrices).all(axis=(1, 2))
    factors = factorise(np.where(is_finite[:, None, None], matrices, 0))
    for factor in factors:
        factor[~is_finite] = np.nan
    return factors


@routine("cusolverDn{}syevjBatched", letters="SD")
@routine("cusolverDn{}heevjBatched", letters="CZ")
def eigh(dtype, _jobz, uplo, n, A, lda, W, _work, _lwork, info, _params, count):
    a = stack(dtype, A, n, n, lda, count)
    values, a[...] = _where_finite(lambda a: np.linalg.eigh(a, "L" if uplo == LOWER else "U"), a)
    view(W, values.shape, values.dtype)[...] = values
    view(info, (count,), "int32")[...] = 0


@routine("cusolverDnXsyevd")
def syevd(_params, jobz, uplo, n, code, A, lda, _code, W, *rest):
    eigh(DTYPE_OF_CODE[code], jobz, uplo, n, A, lda, W, None, None, rest[-1], None, 1)


@routine("cusolverDnXsyevBatched")
def syev_batched(_params, jobz, uplo, n, code, A, lda, _code, W, *rest):
    *_, info, count = rest
    eigh(DTYPE_OF_CODE[code], jobz, uplo, n, A, lda, W, None, None, info, None, count)


@routine("cusolverDn{}gesvdjBatched")
def gesvdj_batched(dtype, jobz, m, n, A, lda, S, U, ldu, V, ldv, _work, _lwork, info, _params, count):
    if max(m, n) > LARGEST_BATCHED_SVD:
        raise ValueError(f"cuSOLVER has no batched SVD of {m} x {n} matrices.")
    left, values, right = _where_finite(np.linalg.svd, stack(dtype, A, m, n, lda, count))
    view(S, values.shape, values.dtype)[...] = values
    view(info, (count,), "int32")[...] = 0
    if jobz:
        stack(dtype, U, m, m, ldu, count)[...] = left
        stack(dtype, V, n, n, ldv, count)[...] = right.mT.conj()


@routine("cusolverDn{}gesvd")
def gesvd(dtype, jobu, jobvt, m, n, A, lda, S, U, ldu, VT, ldvt, _work, _lwork, _rwork, info):
    """A job is a letter: All vectors, the Short form, that form Over A, or None."""
    jobu, jobvt, a = chr(jobu & 0xFF), chr(jobvt & 0xFF), stack(dtype, A, m, n, lda)
    left, values, right = _where_finite(lambda a: np.linalg.svd(a, full_matrices=jobu == "A"), a)
    view(S, values.shape, values.dtype)[...] = values
    put_int(info, 0)
    if jobu != "N":
        (a if jobu == "O" else stack(dtype, U, *left.shape[1:], ldu))[...] = left
    if jobvt != "N":
        (a[:, :n] if jobvt == "O" else stack(dtype, VT, n, n, ldvt))[...] = right


def _serve_workspace_size(name, put, *positions):
    @serves(f"cusolverDn{name}_bufferSize")
    def workspace_size(*arguments):
        for position in positions:
            put(arguments[position], WORKSPACE)


for letter in DTYPE_OF_LETTER:
    for name in ("getrf", "potrf", "gesvd"):
        _serve_workspace_size(letter + name, put_int, -1)
    for name in ("gesvdjBatched", "syevjBatched", "heevjBatched"):
        _serve_workspace_size(letter + name, put_int, -3)
_serve_workspace_size("Xsyevd", put_long, -2, -1)
_serve_workspace_size("XsyevBatched", put_long, -3, -2)

for name in ("", "Params", "SyevjInfo", "GesvdjInfo"):
    serves(f"cusolverDnCreate{name}")(new_handle)
    ignore(f"cusolverDnDestroy{name}")
serves("cusolverGetProperty")(lambda part, out: put_int(out, VERSION[part]))
ignore("cusolverDnSetStream")
