"""The table of mocked C functions, and access to the memory that their arguments point to.

A function takes the arguments of NVIDIA's function of that name, with pointers as integers.
"""

import ctypes
import itertools
import math

import numpy as np

from .toolchain import build_folder

FUNCTIONS = {}
RUNTIME = ctypes.CDLL(build_folder() / "runtime.so", ctypes.RTLD_GLOBAL)  # Kernels link against it.
_handles = itertools.count(16, 16)


def serves(*names):
    def register(function):
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def ignore(*names):
    serves(*names)(lambda *_: None)


def new_handle(out, *_):
    put_long(out, handle := next(_handles))
    return handle


def put_int(address, value):
    ctypes.c_int.from_address(address).value = value


def put_long(address, value):
    """Also for a size or a pointer."""
    ctypes.c_int64.from_address(address).value = value


def view(address, shape, dtype, strides=None):
    """The memory at `address` as an array. `strides` are in entries."""
    size = np.dtype(dtype).itemsize
    if 0 in shape:
        return np.empty(shape, dtype)
    if strides is None:
        return np.ndarray(shape, dtype, (ctypes.c_char * (size * math.prod(shape))).from_address(address))
    extent = 1 + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    memory = (ctypes.c_char * (size * extent)).from_address(address)
    return np.ndarray(shape, dtype, memory, strides=[size * stride for stride in strides])
