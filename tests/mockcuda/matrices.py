"""What cuBLAS and cuSOLVER share: matrices by columns, and a routine for each dtype."""

import functools

import scipy.linalg

from .api import serves, view
from .tally import record

DTYPE_OF_LETTER = {"S": "float32", "D": "float64", "C": "complex64", "Z": "complex128"}
DTYPE_OF_CODE = {0: "float32", 1: "float64", 4: "complex64", 5: "complex128"}  # cudaDataType
PLAIN, TRANSPOSED, ADJOINT = range(3)  # cublasOperation_t
LOWER = 0  # cublasFillMode_t


def routine(*patterns, letters="SDCZ"):
    """Serve a routine as one operation. Its dtype takes the place of the handle, if its name has one."""

    def register(function):
        def call(name, dtype, _handle, *arguments):
            record("library", name)
            function(*([dtype] if dtype else []), *arguments)

        for pattern in patterns:
            for letter in letters if "{}" in pattern else [""]:
                name = pattern.format(letter)
                serves(name)(functools.partial(call, name, DTYPE_OF_LETTER.get(letter)))
        return function

    return register


def stack(dtype, address, rows, columns, leading, count=1, stride=None):
    stride = leading * columns if stride is None else stride
    return view(address, (count, rows, columns), dtype, (stride, 1, leading))


def matrix(dtype, address, rows, columns, leading):
    return view(address, (rows, columns), dtype, (1, leading))


def pointers(address, count):
    return view(address, (count,), "int64").tolist()


def lapack(name, dtype):
    return scipy.linalg.get_lapack_funcs(name, dtype=dtype)
