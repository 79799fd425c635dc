"""A stand-in for CuPy that runs the real kernel source and launch code on NumPy arrays."""

import ctypes
import functools
import re
import shutil
import subprocess
import tempfile
import types
from pathlib import Path

import numpy as np
import pytest

from xica._kernels.cuda import CudaTarget
from xica._kernels.fused import FusedKernels


def require_compiler():
    if not shutil.which("g++"):
        pytest.skip("emulating CUDA needs g++")


def build(source, output, *flags):
    header = Path(__file__).with_suffix(".hpp")
    command = ["g++", "-std=c++20", "-pthread", *flags, "-include", header, "-x", "c++", "-", "-o", output]
    done = subprocess.run(command, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[:3000]


def as_word(argument):
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data
    return 0 if argument is None else argument.view(np.int64)


class RawModule:
    def __init__(self, code, options):
        launchers = "".join(
            f'extern "C" void launch_{name}(unsigned blocks, unsigned threads, void** arguments) '
            f"{{ launch({name}, blocks, threads, arguments); }}\n"
            for name in re.findall(r"\) (fill|stage\d+)\(", code)
        )
        with tempfile.TemporaryDirectory() as folder:
            # Without these, modules would share the statics that stand for shared memory.
            private = ("-fno-gnu-unique", "-Wl,-Bsymbolic")
            build(code + launchers, f"{folder}/kernels.so", "-shared", "-fPIC", *private)
            self._library = ctypes.CDLL(f"{folder}/kernels.so")

    def get_function(self, name):
        def kernel(grid, block, arguments):
            words = np.array(list(map(as_word, arguments)), np.int64)
            pointers = words.ctypes.data + words.itemsize * np.arange(len(words))
            self._library[f"launch_{name}"](*grid, *block, pointers.ctypes.data_as(ctypes.c_void_p))

        return kernel


@functools.cache
def emulated_kernels():
    cupy = types.SimpleNamespace(
        RawModule=RawModule,
        cuda=types.SimpleNamespace(runtime=types.SimpleNamespace(getDevice=lambda: 0)),
        empty=lambda shape, dtype: np.full(shape, np.nan, dtype),  # Shows any read of an unwritten slot.
        zeros=np.zeros,
        ascontiguousarray=np.ascontiguousarray,
    )
    return FusedKernels(CudaTarget(cupy))
