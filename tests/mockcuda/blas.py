"""cuBLAS's products and triangular solves, by NumPy. Arguments have the names of NVIDIA's manual."""

import scipy.linalg

from .api import ignore, new_handle, put_int, serves, view
from .matrices import ADJOINT, DTYPE_OF_CODE, LOWER, PLAIN, matrix, pointers, routine, stack

VERSION = 130403
RIGHT = UNIT_DIAGONAL = 1  # cublasSideMode_t and cublasDiagType_t


def _operand(dtype, operation, address, rows, columns, leading, count=1, stride=0):
    if operation == PLAIN:
        return stack(dtype, address, rows, columns, leading, count, stride)
    transposed = stack(dtype, address, columns, rows, leading, count, stride).mT
    return transposed.conj() if operation == ADJOINT else transposed


@routine("cublas{}gemmStridedBatched")
def gemm_strided(dtype, transa, transb, m, n, k, alpha, A, lda, sa, B, ldb, sb, beta, C, ldc, sc, count):
    left = _operand(dtype, transa, A, m, k, lda, count, sa)
    right = _operand(dtype, transb, B, k, n, ldb, count, sb)
    out, beta = stack(dtype, C, m, n, ldc, count, sc), view(beta, (), dtype)
    out[...] = view(alpha, (), dtype) * (left @ right) + (beta * out if beta else 0)  # C may hold NaN.


@routine("cublas{}gemm")
def gemm(dtype, transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc):
    gemm_strided(dtype, transa, transb, m, n, k, alpha, A, lda, 0, B, ldb, 0, beta, C, ldc, 0, 1)


@routine("cublas{}gemmBatched")
def gemm_batched(dtype, transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc, count):
    for a, b, c in zip(*(pointers(array, count) for array in (A, B, C)), strict=True):
        gemm(dtype, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)


@routine("cublasGemmEx")
def gemm_ex(transa, transb, m, n, k, alpha, A, code, lda, B, _b, ldb, beta, C, _c, ldc, *_):
    gemm(DTYPE_OF_CODE[code], transa, transb, m, n, k, alpha, A, lda, B, ldb, beta, C, ldc)


@routine("cublasGemmStridedBatchedEx")
def gemm_strided_ex(
    transa, transb, m, n, k, alpha, A, code, lda, sa, B, _b, ldb, sb, beta, C, _c, ldc, sc, count, *_
):
    dtype = DTYPE_OF_CODE[code]
    gemm_strided(dtype, transa, transb, m, n, k, alpha, A, lda, sa, B, ldb, sb, beta, C, ldc, sc, count)


@routine("cublas{}geam")
def geam(dtype, transa, transb, m, n, alpha, A, lda, beta, B, ldb, C, ldc):
    first, beta = view(alpha, (), dtype) * _operand(dtype, transa, A, m, n, lda), view(beta, (), dtype)
    stack(dtype, C, m, n, ldc)[...] = first + (beta * _operand(dtype, transb, B, m, n, ldb) if beta else 0)


@routine("cublas{}trsm")
def trsm(dtype, side, uplo, trans, diag, m, n, alpha, A, lda, B, ldb):
    size, out = n if side == RIGHT else m, matrix(dtype, B, m, n, ldb)
    solve = scipy.linalg.get_blas_funcs("trsm", dtype=dtype)
    options = {"side": side, "lower": uplo == LOWER, "trans_a": trans, "diag": diag == UNIT_DIAGONAL}
    out[...] = solve(view(alpha, (), dtype), matrix(dtype, A, size, size, lda), out, **options)


@routine("cublas{}trsmBatched")
def trsm_batched(dtype, side, uplo, trans, diag, m, n, alpha, A, lda, B, ldb, count):
    for a, b in zip(pointers(A, count), pointers(B, count), strict=True):
        trsm(dtype, side, uplo, trans, diag, m, n, alpha, a, lda, b, ldb)


serves("cublasCreate")(new_handle)
serves("cublasGetVersion")(lambda _, out: put_int(out, VERSION))
serves("cublasGetPointerMode")(lambda _, out: put_int(out, 0))
ignore("cublasSetStream", "cublasSetPointerMode", "cublasSetMathMode", "cublasDestroy")
