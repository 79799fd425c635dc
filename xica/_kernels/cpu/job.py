"""What the compiled skeleton is told: records of 64-bit integers."""

import ctypes
import math
import struct
from typing import NamedTuple

import numpy as np

from ..._core.interfaces import Array, DType

LINE_BYTES = 64
TILE_VECTORS = 20
# A segment is summed in the working precision, and segments are added in double, on any thread count alike.
SEGMENT_VECTORS = 16 * TILE_VECTORS

UPDATE = -1
"""The `n_sums` of a stage that reads no samples."""


class Call(NamedTuple):
    address: int
    first_sum: int


class Stage(NamedTuple):
    calls: int
    n_calls: int
    first_slot: int
    n_sums: int


class Job(NamedTuple):
    """One thread's part in a launch. Arrays are given by their addresses, and strides are in bytes."""

    run_problems: int
    stages: int
    n_stages: int
    lanes: int
    is_gated: int
    row_length: int
    n_inputs: int
    first_output: int
    """These three are in slots."""
    n_sums: int
    n_problems: int
    rows: int
    """Each problem's inputs and outputs."""
    signals: int
    signals_stride: int
    out: int
    out_stride: int
    given: int
    given_stride: int
    given_length: int
    """Of a row, in entries."""
    n_sharing: int
    """How many consecutive problems read the same `given`."""
    n_samples: int
    n_segments: int
    group_size: int
    times: int
    table: int
    """A group's slots, with a problem in each lane."""
    scratch: int
    """The sums of a pass and, after them, its tile."""
    totals: int
    """The sums of each segment."""


class Tiles(NamedTuple):
    """A pass that runs BLAS, a job and BLAS again on each tile of some signals."""

    signals: int
    tile_bytes: int
    weights: int
    n_weights: int
    """Of one tile. They are copied to the job's `given`."""
    gemms: int
    n_gemms: int
    sums: int
    """Of the job's rows, over the tiles."""


class Gemm(NamedTuple):
    """A BLAS routine, and the address of each of its arguments."""

    routine: int
    transpose_a: int
    transpose_b: int
    m: int
    n: int
    k: int
    alpha: int
    a: int
    a_stride: int
    b: int
    b_stride: int
    beta: int
    c: int
    c_stride: int


def packed(*records: tuple[int, ...]) -> bytes:
    """A job, and after it any `Tiles`, as the skeleton reads them."""
    words = sum(records, ())
    return struct.pack(f"{len(words)}q", *words)


def address_of(array: Array) -> int:
    if array.flags.carray and array.size:  # This way is several times faster.
        return ctypes.addressof(ctypes.c_char.from_buffer(array))
    return array.__array_interface__["data"][0]


def aligned_empty(shape: tuple[int, ...], dtype: DType) -> tuple[Array, int]:
    """An array from which vectors may be loaded as aligned, and its address."""
    buffer = np.empty(math.prod(shape) * dtype.itemsize + LINE_BYTES, np.uint8)
    address = address_of(buffer)
    return np.ndarray(shape, dtype, buffer, offset := -address % LINE_BYTES), address + offset
