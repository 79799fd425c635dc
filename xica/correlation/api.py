"""The public function: documentation and checks."""

import functools

import numpy as np

from .._core.backends import Backend, move_like, namespace, resolve_backend, to_numpy
from .._core.checks import check_count, check_positive
from .._core.chunks import solve_in_chunks
from .._core.interfaces import Array
from .._core.loop import Status
from .._core.report import RankWarning, warn_where
from .._core.tables import Deferred, as_pair, column_names, in_dtype
from .result import CCAResult, Evidence
from .solver import canonical_pairs

MAX_RANK = 4096


def cca(
    X: Array, Y: Array, n_components: int | None = None, *, ridge: float = 0.0, backend: Backend = None
) -> CCAResult:
    """Canonical correlation analysis: the combinations of two tables' columns that correlate most.

    Parameters
    ----------
    X : (..., samples, p)
    Y : (..., samples, q)
        Real. Leading axes are independent problems, and a vector is one column. Columns may be constant or
        depend on each other, and their units do not matter.
    n_components
        How many pairs of variates. By default the smaller of the two ranks.
    ridge
        Added to the diagonal of both tables' correlation matrices. It is needed where the two ranks add up
        to the number of samples or more.
    backend
        As in `xica.auxica`.

    Returns
    -------
    CCAResult
        Its `summary` tests each pair.

    Warns
    -----
    RankWarning
        If some problem has fewer pairs than the result holds.

    Examples
    --------
    >>> import numpy as np, xica
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> xica.cca(X, X[:, 0] - 2 * X[:, 2])
    CCAResult(correlations=[1.], p_values=[0.])
    """
    ridge, resolved = check_positive("ridge", ridge, or_zero=True), resolve_backend(backend)
    names = {"_x_columns": column_names(X), "_y_columns": column_names(Y)}
    X, Y = as_pair(X, Y)
    (*batch, n_samples, p), q = X.shape, Y.shape[-1]
    _check_size(n_samples, max(p, q), ridge)
    n_pairs = min(p, q, n_samples)
    if n_components is not None:
        n_pairs = check_count("n_components", n_components, 1, n_pairs)
    solve = functools.partial(canonical_pairs, n_pairs=n_pairs, ridge=ridge)
    entries = (p + q) * (n_samples + 16 * min(p + q, n_samples))
    run = functools.partial(
        solve_in_chunks, arrays=(X, Y), batch=tuple(batch), backend=resolved, problem_entries=entries
    )
    fields = run(solve)
    ranks = _checked_ranks(to_numpy(fields["x_rank"]), to_numpy(fields["y_rank"]), n_samples, ridge)
    n_pairs = n_components or int(ranks.max())
    evidence = Evidence(to_numpy(fields["correlations"]), n_samples, ridge, Deferred(run))
    for name in ("correlations", "x_weights", "y_weights", "x_loadings", "y_loadings"):
        fields[name] = fields[name][..., :n_pairs]
    warn_where(
        ranks < n_pairs,
        RankWarning,
        f"X or Y has rank {ranks.min()}, so there are fewer than {n_pairs} pairs: columns are constant or "
        "depend on each other. The other pairs are zero; see result.x_rank and result.y_rank.",
    )
    status = np.where(ranks < n_pairs, Status.RANK_DEFICIENT, Status.CONVERGED).astype(np.int8)
    narrowed = in_dtype(fields, namespace(X).result_type(X, Y))
    return CCAResult(**narrowed, status=move_like(status, X), _evidence=evidence, **names)


def _check_size(n_samples: int, n_columns: int, ridge: float) -> None:
    if n_samples <= n_columns and not ridge:
        raise ValueError(
            f"X or Y has {n_columns} columns and only {n_samples} samples, so the correlations would be 1 "
            "whatever the data. Pass a ridge, such as ridge=0.1. If the tables are transposed, pass X.mT."
        )
    if min(n_samples, n_columns) > MAX_RANK:
        raise ValueError(f"X or Y has {n_columns} columns, and the limit is {MAX_RANK}. Select fewer.")


def _checked_ranks(x_rank: Array, y_rank: Array, n_samples: int, ridge: float) -> Array:
    """The number of pairs in each problem."""
    for name, rank in (("X", x_rank), ("Y", y_rank)):
        if not rank.any():
            raise ValueError(f"Every column of {name} is constant, so nothing can correlate with it.")
    if (most := (x_rank + y_rank).max()) >= n_samples and not ridge:
        raise ValueError(
            f"X and Y have {most} independent columns and only {n_samples} samples, so some correlations "
            "would be 1 whatever the data. Use fewer columns, or pass a ridge, such as ridge=0.1."
        )
    return np.asarray(np.minimum(x_rank, y_rank))
