"""A stack of problems, a chunk at a time: memory is bounded, and copies to a GPU overlap its work."""

__lazy_modules__ = ["concurrent.futures"]

import contextvars
import functools
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from . import sizes
from .backends import chunk_bytes, load, move_like, namespace, require_cupy, stage, store, working_on
from .interfaces import Array, Fields, Record
from .records import mapped
from .stacks import spans, stack_up
from .threads import serial_blas, spread_each, thread_count

_worker = threading.local()


def solve_in_chunks(
    solve: Callable[..., Fields],
    arrays: Sequence[Record],
    batch: tuple[int, ...],
    backend: str | None,
    problem_entries: int,
    out: Array | None = None,
) -> Fields:
    """Call `solve` on stacks of problems, where the work runs, and collect its fields beside `arrays[0]`.

    All arrays have the leading axes `batch`. A problem takes `problem_entries` doubles of memory. If there
    is an `out`, of the first array's dtype, `solve` also gets its part of that to fill, as a last argument.
    """

    def stacked(array: Array) -> Array:
        with working_on(array):
            return namespace(array).reshape(array, (math.prod(batch), *array.shape[len(batch) :]))

    stack, *others = mapped(lambda array: stacked(stage(array, backend)), tuple(arrays))

    def solve_chunk(problems: slice) -> Fields:
        chunk = load(stack[problems, ...], backend)
        own = mapped(lambda array: move_like(load(array[problems, ...], backend), chunk), tuple(others))
        if out is None:
            fields = solve(chunk, *own)
        elif (xp := namespace(chunk)) is namespace(home := stacked(out)[problems, ...]):
            fields = solve(chunk, *own, home)
        else:
            fields = solve(
                chunk, *own, filled := xp.empty(home.shape, dtype=chunk.dtype, device=chunk.device)
            )
            store(filled, home)
        return {name: move_like(array, stack) for name, array in fields.items()}

    with working_on(stack):
        parts, xp = map_chunks(solve_chunk, stack, 8 * problem_entries, backend), namespace(stack)
        joined = {name: stack_up(*(part.pop(name) for part in parts)) for name in list(parts[0])}
        return {n: move_like(xp.reshape(a, (*batch, *a.shape[1:])), arrays[0]) for n, a in joined.items()}


def map_chunks[Found](
    work: Callable[[slice], Found], stack: Array, problem_bytes: int, backend: str | None
) -> list[Found]:
    """`work` on each span of the problems, perhaps on several at once. What it gives lives beside `stack`.

    The spans do not depend on the number of threads, so neither do the results.
    """
    n_problems, most = stack.shape[0], chunk_bytes(stack, backend) // problem_bytes
    if isinstance(stack, np.ndarray) and backend == "cupy":
        wanted = (
            max(stack.nbytes // sizes.OVERLAPPED_CHUNKS, sizes.LEAST_OVERLAPPED_BYTES) // stack[0].nbytes + 1
        )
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


def _on_streams[Found](work: Callable[[slice], Found], chunks: list[slice], are_large: bool) -> list[Found]:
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
    return ThreadPoolExecutor(sizes.STREAMS, thread_name_prefix=f"xica-gpu{device}")
