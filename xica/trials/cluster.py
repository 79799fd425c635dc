"""Chunks on a Dask cluster. Three numbers go out for each, and its scores come back."""

import itertools
from collections.abc import Callable, Generator, Iterator
from typing import Any

from distributed import Client as Client
from distributed import as_completed

from .._core.backends import resolve_backend
from .batch import Scored
from .chunks import Chunk, score_chunk
from .spec import Spec

# Enough for an adaptive cluster to grow, and few enough that a long run does not swamp the scheduler.
_MOST_PENDING = 1024


def workers_backend(client: Any, backend: str) -> str:
    """The machine that submits the work often has no GPU when its workers do."""
    if not isinstance(client, Client):
        raise TypeError(f"client must be a dask.distributed.Client, not {client!r}.")
    return backend if backend == "numpy" else client.submit(resolve_backend, backend, pure=False).result()


def score_chunks(
    client: Any, spec: Spec, chunks: Iterator[Chunk], backend: str, advance: Callable[[int], object]
) -> Generator[tuple[Chunk, Scored], None, None]:
    # As a task the specification is sent once and, unlike scattered data, outlives a worker.
    shared = client.submit(lambda: spec, pure=False)
    pending: dict[Any, Chunk] = {}
    finishing = as_completed(loop=client.loop)

    def top_up() -> None:
        for chunk in itertools.islice(chunks, _MOST_PENDING - len(pending)):
            future = client.submit(score_chunk, shared, chunk, backend, pure=False)
            pending[future] = chunk
            finishing.add(future)

    try:
        top_up()
        for future in finishing:
            yield pending[future], future.result()
            advance(pending.pop(future).n_trials)
            future.release()
            top_up()
    finally:
        client.cancel([*pending, shared])
