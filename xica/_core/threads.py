"""Spreading work that releases the GIL over the cores."""

import contextlib
import contextvars
import functools
import importlib
import math
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .stacks import spans

_SPANS_PER_THREAD = 8  # Problems stop at different times, so threads take work as they become free.
_is_spread = contextvars.ContextVar("is_spread", default=False)


def thread_count() -> int:
    """One for each core, unless OMP_NUM_THREADS says otherwise, as it does in joblib's and Dask's workers."""
    if _is_spread.get():
        return 1
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(asked), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(n_workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_workers, thread_name_prefix="xica")


compiling = threading.RLock()
locks_before_fork: list[Any] = [compiling]
"""A fork waits for these, in order. In the child, no thread would be left to release them."""
_held_over_fork = contextlib.ExitStack()


def _take_locks() -> None:
    for lock in locks_before_fork:
        _held_over_fork.enter_context(lock)


def _release_locks() -> None:
    _held_over_fork.pop_all().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks)
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has the pool but not its threads.


def spread(
    work: Callable[[Iterator[slice]], None],
    count: int,
    is_worthwhile: bool = True,
    most_spans: float = math.inf,
) -> None:
    """Call `work` on each thread, this one included, with one shared iterator over spans of `count` items."""
    n_threads = thread_count() if is_worthwhile and count > 1 else 1
    if n_threads == 1:
        work(iter([slice(0, count)]))
        return
    n_spans = n_threads * int(max(1, min(_SPANS_PER_THREAD, most_spans / n_threads)))
    queue = iter(list(spans(count, -(-count // n_spans))))
    context = contextvars.copy_context()  # It carries NumPy's error state.
    context.run(_is_spread.set, True)
    pool = _pool(n_threads - 1)
    helpers = [pool.submit(context.copy().run, work, queue) for _ in range(min(n_threads, count) - 1)]
    try:
        context.run(work, queue)
    finally:
        for _ in queue:  # After an interrupt, leave the helpers nothing more to start.
            pass
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def spread_each(function: Callable[[int], None], count: int, is_worthwhile: bool) -> None:
    """Call `function` with each number below `count`. After an error, no further call starts."""
    numbers = iter(range(count))

    def work(_: Iterator[slice]) -> None:
        try:
            for number in numbers:
                function(number)
        finally:
            for _number in numbers:
                pass

    spread(work, count, is_worthwhile)


class SerialBlas(contextlib.AbstractContextManager[None]):
    """Keeps BLAS to one thread while any call is inside. Its idle threads would spin on our cores."""

    def __init__(self, module: str) -> None:
        """`module` is the one that loads the BLAS."""
        self._module = module
        self._lock = threading.Lock()
        self._n_inside = 0
        locks_before_fork.append(self._lock)

    @functools.cached_property
    def _controller(self) -> Any:
        import threadpoolctl

        importlib.import_module(self._module)
        return threadpoolctl.ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if self._n_inside == 0:
                self._limit = self._controller.limit(limits=1, user_api="blas")
            self._n_inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._n_inside -= 1
            if self._n_inside == 0:
                self._limit.restore_original_limits()


serial_blas = SerialBlas("numpy")
