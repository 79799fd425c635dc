"""Loads the libraries that g++ built as modules, and launches their kernels."""

import ctypes
import re
import threading
from pathlib import Path
from typing import NamedTuple

from . import device
from .api import RUNTIME, ignore, new_handle, put_int, serves
from .tally import record

ONE_THREAD, IN_TURN, AS_FIBERS = range(3)  # As `Schedule` in runtime.cpp.

RUNTIME.mock_launch.argtypes = [ctypes.c_void_p, *[ctypes.c_uint] * 7, ctypes.c_void_p]
_lock = threading.Lock()  # The thread indices and shared memory are global.


class Module(NamedTuple):
    library: ctypes.CDLL
    schedule: int
    device: int


_modules, _kernels = {}, {}


@serves("cuModuleLoadData")
def load_module(out, image):
    """The image is the path of a library, unless it is code for a GPU that CuPy ships."""
    handle, image = new_handle(out), ctypes.string_at(image)
    if not image.startswith(b"\x7fELF"):
        path = Path(image.decode())
        schedule = _schedule(path.with_suffix(".cpp").read_text())
        _modules[handle] = Module(ctypes.CDLL(path), schedule, device.current())


def _schedule(source):
    """The quickest way that gives the right result."""
    if re.search("__syncthreads|__shfl|__syncwarp", source):
        return AS_FIBERS
    return ONE_THREAD if "CUPY_FOR(i, _ind.size())" in source else IN_TURN


@serves("cuModuleGetFunction")
def get_kernel(out, module, name):
    name = ctypes.string_at(name).decode()
    _kernels[new_handle(out)] = name, _modules[module].library[f"launch_{name}"], _modules[module]


@serves("cuLaunchKernel")
def launch(kernel, gx, gy, gz, bx, by, bz, _shared_bytes, _stream, arguments, _extra):
    name, function, module = _kernels[kernel]
    if module.device != device.current():
        raise ValueError(f"{name} was loaded on device {module.device}, and launched on {device.current()}.")
    if not (0 < gx < 2**31 and 0 < gy < 2**16 and 0 < gz < 2**16 and 0 < bx * by * bz <= device.MOST_THREADS):
        raise ValueError(f"{name} has a grid of {gx, gy, gz} and blocks of {bx, by, bz}.")
    record("kernel", name)
    with _lock:
        RUNTIME.mock_launch(function, module.schedule, gx, gy, gz, bx, by, bz, arguments)


serves("cuFuncGetAttribute")(lambda out, *_: put_int(out, device.MOST_THREADS))
ignore("cuModuleUnload")
