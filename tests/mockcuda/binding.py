"""Puts the mock's functions into the tables from which CuPy takes CUDA's, before CuPy is imported."""

import atexit
import ctypes
import importlib
import re
import traceback

import numpy as np
from cuda import pathfinder

from . import blas, device, launch, memory, solver  # noqa: F401 (they fill the table)
from .api import FUNCTIONS, RUNTIME

CYTHON_MODULES = [
    "cuda.bindings.cyruntime",
    "cuda.bindings.cydriver",
    "nvmath.bindings.cycublas",
    "nvmath.bindings.cycusolver",
    "nvmath.bindings.cycusolverDn",
]
NARROW_TYPE = re.compile(
    r"^(unsigned )?int$|enum|char|Operation_t|DataType|Mode_t|Algo_t|Type_t|ComputeType|Kind|Attr|attribute"
    r"|PropertyType|Error"
)
SUCCESS, FAILURE = 0, 1
ERROR_TEXT = ctypes.create_string_buffer(b"the mock of CUDA failed, and printed why")

_callbacks = []  # ctypes frees a callback that nothing refers to.


def replace_cuda():
    set_pointer = ctypes.pythonapi.PyCapsule_SetPointer
    set_pointer.argtypes = [ctypes.py_object, ctypes.c_void_p]
    RUNTIME.mock_gate.restype = ctypes.c_void_p
    for module in CYTHON_MODULES:
        for name, capsule in importlib.import_module(module).__pyx_capi__.items():
            if signature := re.search(r'".*?\((.*)\)"', repr(capsule)):
                _callbacks.append(_callback(name, signature[1].split(",")))
                set_pointer(capsule, RUNTIME.mock_gate(_callbacks[-1]))
    # CuPy looks for a library before it uses the table, and the machine need not have it.
    load = pathfinder.load_nvidia_dynamic_lib
    pathfinder.load_nvidia_dynamic_lib = lambda name: None if name in ("cublas", "cusolver") else load(name)
    # CuPy's destructors call CUDA when Python can no longer answer.
    atexit.register(RUNTIME.mock_close_gates)


def _callback(name, parameters):
    function = FUNCTIONS.get(name.removesuffix("_v2"))

    def call(*arguments):
        if name in ("cudaGetErrorName", "cudaGetErrorString"):  # These alone return no status.
            return ctypes.addressof(ERROR_TEXT)
        try:
            if function is None:
                raise NotImplementedError(f"The mock of CUDA lacks {name}.")
            with np.errstate(all="ignore"):
                function(*arguments)
        except BaseException:  # It cannot pass through C. CuPy raises its own error for the status.
            traceback.print_exc()
            return FAILURE
        return SUCCESS

    types = [_ctype(text.strip()) for text in parameters if function and text != "void"]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *types)(call)


def _ctype(declaration):
    if declaration == "double":
        return ctypes.c_double
    return ctypes.c_int if "*" not in declaration and NARROW_TYPE.search(declaration) else ctypes.c_int64
