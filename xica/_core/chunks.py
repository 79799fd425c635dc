"""A stack of problems, a chunk at a time: memory is bounded, and copies to a GPU overlap its work."""

import contextvars
import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from .backends import chunk_bytes, require_cupy
from .interfaces import Array
from .stacks import spans
from .threads import serial_blas, spread_each, thread_count

Found = TypeVar("Found")

_STREAMS = 3  # One to copy in, one to work and one to copy out.
_OVERLAPPED_CHUNKS = 9
_LEAST_OVERLAPPED_BYTES = 2**25  # A smaller copy takes less time than the launches of one more chunk.
_worker = threading.local()


def map_chunks(
    work: Callable[[slice], Found], stack: Array, problem_bytes: int, backend: str | None
) -> list[Found]:
    """`work` on each span of the problems, perhaps on several at once. What it gives lives beside `stack`.

    The spans do not depend on the number of threads, so neither do the results.
    """
    n_problems, most = stack.shape[0], chunk_bytes(stack, backend) // problem_bytes
    if isinstance(stack, np.ndarray) and backend == "cupy":
        wanted = max(stack.nbytes // _OVERLAPPED_CHUNKS, _LEAST_OVERLAPPED_BYTES) // stack[0].nbytes + 1
        return _on_streams(work, list(spans(n_problems, min(most, wanted))), are_large=most < 1)
    chunks = list(spans(n_problems, most))
    # With few chunks, or huge ones, the threads do better to share each.
    is_even = len(chunks) % thread_count() == 0 or len(chunks) > 3 * thread_count()
    if not (isinstance(stack, np.ndarray) and is_even and len(chunks) > 1 and most >= 1):
        return list(map(work, chunks))
    found: dict[int, Found] = {}
    with serial_blas:
        spread_each(lambda number: found.update({number: work(chunks[number])}), len(chunks), True)
    return [found[number] for number in range(len(chunks))]


def _on_streams(work: Callable[[slice], Found], chunks: list[slice], are_large: bool) -> list[Found]:
    """Each thread takes chunks through their copies and their work, on a stream of its own."""
    if len(chunks) == 1 or are_large:
        return list(map(work, chunks))
    cuda, context = require_cupy().cuda, contextvars.copy_context()
    device = cuda.runtime.getDevice()
    cuda.get_current_stream().synchronize()  # A start may still be in the making there.

    def on_own_stream(chunk: slice) -> Found:
        with cuda.Device(device):
            if not hasattr(_worker, "stream"):  # It lasts, since CuPy pools memory by stream.
                _worker.stream = cuda.Stream(non_blocking=True)
            with _worker.stream:
                return context.copy().run(work, chunk)

    return list(_pool(device).map(on_own_stream, chunks))


@functools.cache
def _pool(device: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_STREAMS, thread_name_prefix=f"xica-gpu{device}")
