"""Device and pinned memory, both of which lie in the host's."""

import ctypes
from typing import NamedTuple

from . import device
from .api import put_int, put_long, serves
from .tally import record

PAGEABLE, PINNED, DEVICE = 0, 1, 2  # cudaMemoryType
HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, INFERRED = 1, 2, 3, 4  # cudaMemcpyKind
NO_DEVICE = -2
ALIGNMENT = 512

_libc = ctypes.CDLL(None)
_libc.aligned_alloc.argtypes, _libc.aligned_alloc.restype = [ctypes.c_size_t] * 2, ctypes.c_void_p
_libc.free.argtypes = [ctypes.c_void_p]


class Block(NamedTuple):
    size: int
    kind: int
    device: int


_blocks = {}


def _allocate(out, size, kind):
    address = _libc.aligned_alloc(ALIGNMENT, (size // ALIGNMENT + 1) * ALIGNMENT)
    if address is None:
        raise MemoryError(f"The host cannot hold {size} bytes.")
    ctypes.memset(address, 0xFF, size)  # NaN, so that a read before the first write shows.
    _blocks[address] = Block(size, kind, device.current())
    put_long(out, address)


serves("cudaMalloc")(lambda out, size: _allocate(out, size, DEVICE))
serves("cudaHostAlloc")(lambda out, size, _: _allocate(out, size, PINNED))


@serves("cudaFree", "cudaFreeHost")
def free(address):
    if address:
        del _blocks[address]
        _libc.free(address)


def _block_at(address):
    found = (block for start, block in _blocks.copy().items() if start <= address < start + block.size)
    return next(found, Block(0, PAGEABLE, NO_DEVICE))


@serves("cudaPointerGetAttributes")
def get_attributes(out, address):
    block = _block_at(address)
    put_int(out, block.kind)
    put_int(out + 4, block.device)
    put_long(out + 8, 0 if block.kind == PAGEABLE else address)
    put_long(out + 16, 0 if block.kind == DEVICE else address)


@serves("cudaMemcpy", "cudaMemcpyAsync")
def copy(target, source, size, direction, stream=None):
    if direction == INFERRED:
        ends = tuple(_block_at(address).kind == DEVICE for address in (source, target))
        direction = {(False, True): HOST_TO_DEVICE, (True, False): DEVICE_TO_HOST}.get(ends, DEVICE_TO_DEVICE)
    ctypes.memmove(target, source, size)
    record({HOST_TO_DEVICE: "upload", DEVICE_TO_HOST: "download"}.get(direction, "copy"))
    if direction == DEVICE_TO_HOST and stream is None:
        record("wait")


@serves("cudaMemcpyPeer", "cudaMemcpyPeerAsync")
def copy_between_devices(target, _target_device, source, _source_device, size, *_):
    copy(target, source, size, DEVICE_TO_DEVICE)


@serves("cudaMemset", "cudaMemsetAsync")
def fill(address, byte, size, *_):
    ctypes.memset(address, byte, size)
    record("fill")
