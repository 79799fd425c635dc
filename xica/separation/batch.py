"""A whole input, a chunk at a time: bounded memory, one copy to the device and one back."""

import functools

import numpy as np

from .._core.backends import load, move_like, namespace, store, to_numpy, working_on
from .._core.chunks import map_chunks
from .._core.inputs import explain_overflow
from .._core.interfaces import Array
from .._core.linalg import entry_bytes, to_double, with_bits
from .._core.stacks import equally_long, join, spans
from .._core.whitening import NotFiniteError
from .result import ICAResult
from .solver import Solver
from .start import Start

_OUTLIER_RATIO = 30  # High enough that the peaks of the paper's heavy-tailed source stay below it.
_OUTLIER_SEARCH_ENTRIES = 2**20
_MATRIX_BYTES = 256  # For each entry of a channels x channels matrix, over all such matrices.


def solve_batch(
    solver: Solver, X: Array, start: Start | None, backend: str | None, template: Array
) -> ICAResult:
    """Separate X, and give the result in the library of `template`."""
    xp = namespace(X)
    stack = xp.reshape(X, (-1, *X.shape[-2:]))
    with working_on(X):
        sources = xp.empty((stack.shape[0], solver.n_sources, X.shape[-1]), dtype=X.dtype, device=X.device)
        try:
            work = functools.partial(_solve_chunk, solver, stack, start, backend, sources)
            arrays = _joined(map_chunks(work, stack, _problem_bytes(stack), backend))
        except NotFiniteError:
            explain_overflow(X)
        arrays["outlier"] = _outliers(sources, arrays.pop("has_one_peak"))
        arrays = _trimmed(arrays | {"sources": sources})
        for name, array in arrays.items():
            arrays[name] = move_like(xp.reshape(array, (*X.shape[:-2], *array.shape[1:])), template)
    return ICAResult(
        **arrays, method=solver.strategy.method, kernels="fused" if solver.has_run_fused else "reference"
    )


def _problem_bytes(stack: Array) -> int:
    """Short problems need more room for their matrices than for their samples."""
    xp, (_, n_channels, n_samples) = namespace(stack), stack.shape
    return n_channels * (n_samples * entry_bytes(xp, stack) + _MATRIX_BYTES * n_channels)


def _solve_chunk(
    solver: Solver, stack: Array, start: Start | None, backend: str | None, sources: Array, problems: slice
) -> dict[str, Array]:
    """Fill in these problems' sources, and give their other fields."""
    chunk, home = load(stack[problems, ...], backend), sources[problems, ...]
    xp = namespace(chunk)
    out = home if xp is namespace(home) else xp.empty(home.shape, dtype=chunk.dtype, device=chunk.device)
    solution = solver.solve(chunk, None if start is None else _start_for(chunk, start, problems), out)
    bits = xp.finfo(chunk.dtype).bits
    fields = {name: with_bits(xp, array, bits) for name, array in solution._asdict().items()}
    fields["_minimiser"] = solution.scale[..., None] * solution.demixing
    if out is home:
        return fields
    store(out, home)
    return {name: move_like(array, home) for name, array in fields.items()}


def _start_for(chunk: Array, start: Start, problems: slice) -> Start:
    xp = namespace(chunk)
    own = (move_like(array if array.shape[0] == 1 else array[problems, ...], chunk) for array in start)
    demixing, is_subgaussian = (xp.broadcast_to(array, (chunk.shape[0], *array.shape[1:])) for array in own)
    return Start(to_double(xp, demixing), is_subgaussian)


def _joined(chunks: list[dict[str, Array]]) -> dict[str, Array]:
    histories = equally_long([chunk.pop("history") for chunk in chunks])
    arrays = {name: join([chunk.pop(name) for chunk in chunks]) for name in list(chunks[0])}
    return arrays | {"history": join(histories)}


def _outliers(sources: Array, has_one_peak: Array) -> Array:
    """For each problem, a sample that dwarfs all others of some source, or -1."""
    xp = namespace(sources)
    found = np.full(sources.shape[0], -1)
    suspects = np.flatnonzero(to_numpy(has_one_peak))
    rows = xp.reshape(sources, (-1, sources.shape[-1]))
    for span in spans(len(suspects), _OUTLIER_SEARCH_ENTRIES // sources.shape[-1]):
        size = xp.abs(xp.take(rows, move_like(suspects[span], rows), axis=0))
        is_lone = xp.count_nonzero(_OUTLIER_RATIO * size > xp.max(size, axis=1, keepdims=True), axis=1) == 1
        is_lone = to_numpy(is_lone)
        found[suspects[span][is_lone] // sources.shape[1]] = to_numpy(xp.argmax(size, axis=1))[is_lone]
    return move_like(found, sources)


def _trimmed(arrays: dict[str, Array]) -> dict[str, Array]:
    """Without the sources that no problem has, and the history after the last step that any took."""
    count = min(arrays["sources"].shape[1], int(to_numpy(arrays["rank"]).max()))
    if count == 0:
        raise ValueError("X holds no signal: every channel is constant, or too faint for its dtype.")
    for name in ("sources", "demixing", "scale", "subgaussian", "identifiable", "_minimiser"):
        arrays[name] = arrays[name][:, :count, ...]
    arrays["mixing"] = arrays["mixing"][..., :count]
    if arrays["history"].shape[-1]:
        arrays["history"] = arrays["history"][:, : int(to_numpy(arrays["n_iter"]).max()) + 1]
    return arrays
