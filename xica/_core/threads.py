"""Spreading work that releases the GIL over the cores."""

__lazy_modules__ = ["concurrent.futures"]  # It brings logging, and small calls start no thread.

import contextlib
import contextvars
import functools
import importlib
import itertools
import math
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .stacks import spans

_SPANS_PER_THREAD = 8  # Problems stop at different times, so threads take work as they become free.
_CGROUP = Path("/sys/fs/cgroup")
_is_spread = contextvars.ContextVar("is_spread", default=False)


def thread_count() -> int:
    """One for each usable core, unless OMP_NUM_THREADS is set, as it is in joblib's and Dask's workers."""
    if _is_spread.get():
        return 1
    for asked in (_omp_num_threads(), os.environ.get("PYTHON_CPU_COUNT", "")):
        if asked.isdecimal():
            return max(int(asked), 1)
    quota = _core_quota()
    return min(len(os.sched_getaffinity(0)), quota) if hasattr(os, "sched_getaffinity") else quota


@functools.cache
def _core_quota() -> int:
    """The machine's cores, or a container's share. Importing joblib for this would slow a first call."""
    count = os.cpu_count() or 1
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup 2, and 1.
        with contextlib.suppress(OSError, ValueError):  # No quota is written as "max" or -1.
            quota, period = map(int, " ".join((_CGROUP / name).read_text() for name in names).split())
            return min(count, math.ceil(quota / period)) if quota > 0 else count
    return count


def _omp_num_threads() -> str:
    """Its value, but for the 1 that Dask sets for its workers and leaves in the process that started them."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    if asked != "1" or "distributed.nanny" not in sys.modules:
        return asked
    if sys.modules["multiprocessing"].parent_process() or "OMP_NUM_THREADS" in _first_environment():
        return asked  # This is a worker, or the limit was set before Python started.
    # Dask adds these two together. A variable that the user had set keeps its earlier place.
    return "" if ("MALLOC_TRIM_THRESHOLD_", "OMP_NUM_THREADS") in itertools.pairwise(os.environ) else asked


@functools.cache
def _first_environment() -> dict[str, str]:
    import psutil

    return psutil.Process().environ()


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
    _share(work, iter(list(spans(count, -(-count // n_spans)))), min(n_threads, count) - 1)


def spread_each(function: Callable[[int], None], count: int, is_worthwhile: bool) -> None:
    """Call `function` with each number below `count`. After an error, no further call starts."""
    n_threads = min(thread_count(), count) if is_worthwhile else 1
    _share(lambda numbers: list(map(function, numbers)), iter(range(count)), n_threads - 1)


def _share[Item](work: Callable[[Iterator[Item]], object], queue: Iterator[Item], n_helpers: int) -> None:
    def work_through() -> None:
        try:
            work(queue)
        finally:
            list(queue)  # After an error or an interrupt, the others find nothing more to start.

    context, helpers = contextvars.copy_context(), []  # It carries NumPy's error state.
    context.run(_is_spread.set, n_helpers > 0 or _is_spread.get())
    try:
        # Pools take no work once the main thread has ended. This thread then does all of it.
        with contextlib.suppress(RuntimeError):
            for _ in range(n_helpers):
                helpers.append(_pool(thread_count() - 1).submit(context.copy().run, work_through))
        context.run(work_through)
    finally:
        list(queue)
        for helper in helpers:
            if not helper.cancel():
                helper.result()


class SerialBlas(contextlib.AbstractContextManager[None]):
    """Keeps BLAS to one thread while any call is inside. Its idle threads would spin on our cores."""

    def __init__(self, module: str) -> None:
        """`module` is the one that loads the BLAS."""
        self._module = module
        self._lock = threading.Lock()
        # For each holder of a limit, an entry for each call that is inside. The first restores the limit.
        self._entered: dict[int, list[Any]] = {}
        locks_before_fork.append(self._lock)

    @functools.cached_property
    def _controller(self) -> Any:
        import threadpoolctl

        importlib.import_module(self._module)
        return threadpoolctl.ThreadpoolController().select(user_api="blas")

    @functools.cached_property
    def _is_shared(self) -> bool:
        """OpenBLAS on its own threads has one limit for the process. Others have one for each thread."""
        return all(
            vars(blas).get("threading_layer") == "pthreads" for blas in self._controller.lib_controllers
        )

    def _holder(self) -> int:
        return 0 if self._is_shared else threading.get_ident()

    def _limit(self) -> Any:
        # A limit of 1 is somebody else's, and may be lifted before we leave.
        threaded = [blas.filepath for blas in self._controller.lib_controllers if blas.num_threads != 1]
        selection = self._controller.select(filepath=threaded)
        limit = selection.limit(limits=1)
        # threadpoolctl ignores all other threads until the one that set a limit has left a `with`.
        with selection.limit():
            return limit

    def __enter__(self) -> None:
        with self._lock:
            calls = self._entered.setdefault(self._holder(), [])
            calls.append(contextlib.nullcontext() if calls else self._limit())

    def __exit__(self, *_: object) -> None:
        with self._lock, self._entered[self._holder()].pop():
            pass


serial_blas = SerialBlas("numpy")
