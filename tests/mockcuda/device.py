"""Two devices like an H100, and their streams and events, on which all work is already done."""

import ctypes
import threading

from .api import ignore, new_handle, put_int, put_long, serves
from .tally import record

N_DEVICES = 2
MEMORY_BYTES = 80 * 10**9
CUDA_VERSION = 13020
WARP_SIZE, MOST_THREADS = 32, 1024
ATTRIBUTES = {
    1: MOST_THREADS,
    10: WARP_SIZE,
    16: 132,  # Multiprocessors.
    75: 9,  # Compute capability 9.0.
    76: 0,
}
PROPERTIES_BYTES, WARP_SIZE_OFFSET = 400, 308  # In cudaDeviceProp, as far as CuPy's kernels depend on it.
NAME = b"Mock of CUDA"

_thread = threading.local()


def current():
    return getattr(_thread, "device", 0)


@serves("cudaSetDevice")
def set_device(number):
    if not 0 <= number < N_DEVICES:
        raise ValueError(f"There is no device {number}.")
    _thread.device = number


@serves("cudaGetDeviceProperties")
def get_properties(out, _):
    ctypes.memset(out, 0, PROPERTIES_BYTES)
    ctypes.memmove(out, NAME, len(NAME))
    put_int(out + WARP_SIZE_OFFSET, WARP_SIZE)


@serves("cudaMemGetInfo")
def get_memory(free, total):
    put_long(free, MEMORY_BYTES)
    put_long(total, MEMORY_BYTES)


@serves("cudaStreamSynchronize", "cudaDeviceSynchronize", "cudaEventSynchronize")
def synchronise(*_):
    record("wait")


serves("cudaGetDevice")(lambda out: put_int(out, current()))
serves("cudaGetDeviceCount")(lambda out: put_int(out, N_DEVICES))
serves("cudaDeviceGetAttribute")(lambda out, attribute, _: put_int(out, ATTRIBUTES.get(attribute, 0)))
serves("cudaDeviceCanAccessPeer")(lambda out, *_: put_int(out, False))
serves("cudaDriverGetVersion", "cudaRuntimeGetVersion")(lambda out: put_int(out, CUDA_VERSION))
serves("cudaStreamIsCapturing")(lambda _, out: put_int(out, False))
serves("cudaStreamCreate", "cudaStreamCreateWithFlags", "cudaStreamCreateWithPriority")(new_handle)
serves("cudaEventCreate", "cudaEventCreateWithFlags", "cuCtxGetCurrent")(new_handle)
ignore("cudaStreamDestroy", "cudaStreamQuery", "cudaStreamWaitEvent", "cudaGetLastError")
ignore("cudaEventDestroy", "cudaEventQuery", "cudaEventRecord")
