"""A whole input, a chunk at a time: bounded memory, one copy to the device and one back."""

from collections.abc import Iterator

from .._core.backends import chunk_bytes, load, move_like, namespace, to_numpy, working_on
from .._core.inputs import check_finite
from .._core.interfaces import Array
from .._core.linalg import double_dtype
from .._core.stacks import join, spans
from .._core.whitening import NotFiniteError
from .result import ICAResult
from .solver import Solution, Solver, with_equal_histories


def solve_batch(solver: Solver, X: Array, start: Array | None, backend: str | None, template: Array) -> ICAResult:
    """Separate X, and give the result in the library of `template`."""
    xp = namespace(X)
    stack = xp.reshape(X, (-1, *X.shape[-2:]))
    with working_on(X):
        sources = xp.empty((stack.shape[0], solver.n_sources, X.shape[-1]), dtype=X.dtype, device=X.device)
        try:
            parts = with_equal_histories(list(_solve_chunks(solver, stack, start, backend, sources)))
        except NotFiniteError:
            check_finite(X)
            raise ValueError("X holds values above 1e150, whose squares overflow. Scale it down.") from None
        return _assemble(solver, Solution(*map(join, zip(*parts, strict=True))), sources, X, template)


def _solve_chunks(
    solver: Solver, stack: Array, start: Array | None, backend: str | None, sources: Array
) -> Iterator[Solution]:
    n_problems, n_channels, n_samples = stack.shape
    # Short problems need more room for their matrices than for their samples.
    problem_bytes = n_channels * (n_samples * _entry_bytes(stack) + 16 * n_channels * (n_channels + 4))
    for problems in spans(n_problems, chunk_bytes(stack, backend) // problem_bytes):
        chunk, home = load(stack[problems, ...], backend), sources[problems, ...]
        xp = namespace(chunk)
        out = home if xp is namespace(home) else xp.empty(home.shape, dtype=chunk.dtype)
        chunk_start = None
        if start is not None:
            own = move_like(start if start.shape[0] == 1 else start[problems, ...], chunk)
            chunk_start = xp.broadcast_to(xp.astype(own, double_dtype(xp, chunk)), (chunk.shape[0], *own.shape[1:]))
        solution = solver.solve(chunk, chunk_start, out)
        if out is not home:
            home[...] = move_like(out, home)
            solution = Solution(*(move_like(array, home) for array in solution))
        yield solution


def _entry_bytes(array: Array) -> int:
    xp = namespace(array)
    return xp.finfo(array.dtype).bits // (4 if xp.isdtype(array.dtype, "complex floating") else 8)


def _assemble(solver: Solver, solution: Solution, sources: Array, X: Array, template: Array) -> ICAResult:
    xp = namespace(X)
    count = min(solver.n_sources, int(to_numpy(solution.rank).max()))
    if count == 0:
        raise ValueError("X holds no signal: every channel is constant, or too faint for its dtype.")
    n_values = int(xp.max(solution.n_iter)) + 1 if solver.history else 0
    real_dtype = xp.real(sources[:0, ...]).dtype
    demixing, scale = solution.demixing[:, :count, :], solution.scale[:, :count]
    arrays = solution._asdict() | {
        "sources": sources[:, :count, :],
        "demixing": xp.astype(demixing, X.dtype),
        "mixing": xp.astype(solution.mixing[:, :, :count], X.dtype),
        "mean": xp.astype(solution.mean, X.dtype),
        "scale": xp.astype(scale, real_dtype),
        "objective": xp.astype(solution.objective, real_dtype),
        "history": xp.astype(solution.history[:, :n_values], real_dtype),
        "_minimiser": scale[..., None] * demixing,
    }
    return ICAResult(
        **{
            name: move_like(xp.reshape(array, (*X.shape[:-2], *array.shape[1:])), template)
            for name, array in arrays.items()
        },
        method=solver.rule.method,
        kernels="fused" if solver.has_run_fused else "reference",
    )
