"""Spreading work that releases the GIL over the cores."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from ..._core.stacks import spans

_SPANS_PER_THREAD = 8  # Problems stop at different times, so threads take work as they become free.


@functools.cache
def _pool(n_workers: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_workers, thread_name_prefix="xica")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has the pool but not its threads.


def spread(work: Callable[[Iterator[slice]], None], count: int, n_threads: int) -> None:
    """Call `work` on each thread, this one included, with one shared iterator over spans of `count` items."""
    if n_threads == 1:
        work(iter([slice(0, count)]))
        return
    queue = iter(list(spans(count, count // (_SPANS_PER_THREAD * n_threads))))
    helpers = [_pool(n_threads - 1).submit(work, queue) for _ in range(min(n_threads, count) - 1)]
    work(queue)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
