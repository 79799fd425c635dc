"""What the compiled skeleton is told, and how it is called."""

import ctypes
import enum
import functools
import math
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from ..._core.interfaces import Array
from ..cache import cached
from .native import Library, machine, object_code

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
    times: int
    first_slot: int
    n_sums: int


class Job(NamedTuple):
    """One thread's part in a launch. Arrays are given by their addresses, and strides are in bytes."""

    skeleton: int
    stages: int
    n_stages: int
    lanes: int
    real_bytes: int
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
    gemms: int
    n_gemms: int
    sums: int
    """Of the job's rows, over the tiles."""


class Task(enum.IntEnum):
    """The functions of the skeleton that Python may call."""

    RUN_PROBLEMS, RUN_TILES, LOAD_ROW, UPDATE, SUM_SEGMENTS, STORE_MEANS, STORE_ROW = range(7)


class Skeleton:
    """`skeleton.py` as machine code. Numba is loaded only if that is not in the cache."""

    def __init__(self) -> None:
        sources = [
            resources.files(__package__).joinpath(name).read_bytes() for name in ("job.py", "skeleton.py")
        ]
        self._library = Library([cached((machine(), sources), self._compile)])
        self.address = self._library.address("skeleton")
        self._function = ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_int64] * 6)(self.address)

    @staticmethod
    def _compile() -> bytes:
        from .skeleton import skeleton_source

        return object_code(skeleton_source(), effort=2)

    def run(
        self, job: bytes, task: Task, stage: int = 0, problem: int = 0, span: slice = slice(0, 0)
    ) -> None:
        """It releases the GIL."""
        self._function(job, task, stage, problem, 0, span.start, span.stop)


skeleton = functools.cache(Skeleton)


def packed(*records: tuple[int, ...]) -> bytes:
    """A job, and after it any `Tiles`, as the skeleton reads them."""
    return np.array(sum(records, ()), np.int64).tobytes()


def address_of(array: Array) -> int:
    return array.__array_interface__["data"][0]


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Array:
    """Vectors are loaded from these as aligned."""
    buffer = np.empty(math.prod(shape) + LINE_BYTES, dtype)
    start = -address_of(buffer) % LINE_BYTES // buffer.itemsize
    return buffer[start : start + math.prod(shape)].reshape(shape)
