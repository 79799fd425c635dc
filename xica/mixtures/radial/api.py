"""The public functions: documentation and checks."""

import functools
import math
import sys
from collections.abc import Callable

import numpy as np

from ..._core.backends import Backend, move_like, namespace, resolve_backend, to_numpy, working_on
from ..._core.checks import check_count, check_positive
from ..._core.chunks import solve_in_chunks
from ..._core.inputs import MAX_CHANNELS, as_floating
from ..._core.interfaces import Array, Fields
from ..._core.loop import MAX_ITER
from ..._core.report import ConvergenceWarning, warn_where
from ..._core.samples import own_threads
from ..._core.tables import as_table, column_names, common_batch, in_dtype
from .bias import measure
from .coordinates import Problem, standardise
from .path import anneal
from .result import RBBMBias, RBBMPath, RBBMResult
from .search import Search

MAX_CENTERS = 10_000
MAX_BETAS = 10_000
MAX_TRIALS = 10**7
_FINEST_SPLIT = 1e-7  # Any closer to a split, its gain is below the rounding of the likelihood.
_USUAL_CLUSTERS, _USUAL_RUNS = 32, 8  # To judge the size of a job before it is known.


def rbbm(
    X: Array,
    n_centers: int,
    beta: float | Array,
    *,
    sample_weight: Array | None = None,
    max_iter: int = 1000,
    tol: float = 1e-6,
    backend: Backend = None,
) -> RBBMResult:
    """Fit a Radial Basis Boltzmann Machine: ``p(x) = mean_i (beta / pi)^(d/2) exp(-beta |x - w_i|^2)``.

    The search has no random start. It splits wide clusters and moves centres between clusters for as long
    as the likelihood gains.

    Parameters
    ----------
    X : (..., samples, d)
        Real. Leading axes are independent problems, and a vector is one column.
    n_centers
        h. Centres coincide until beta is high enough to part them, and cost nothing while they do.
    beta
        The inverse temperature, in the units of ``1 / X^2``. An array broadcasts against the leading axes.
    sample_weight : (..., samples)
        How often each sample counts. With a quadrature rule's weights, this fits the distribution itself.
    max_iter
        The most steps in one ascent.
    tol
        An ascent stops when the centres are this near their maximum, in standard deviations of a component.
        Where the likelihood is almost flat, it stops once EM steps are about as short.
    backend
        As in `xica.auxica`.

    Returns
    -------
    RBBMResult

    Warns
    -----
    ConvergenceWarning

    Examples
    --------
    >>> import xica
    >>> xica.rbbm([-1, 1], n_centers=2, beta=0.55).centers.round(4).ravel()
    array([-0.5029,  0.5029])
    """

    def solve(search: Search, problem: Problem, beta: Array) -> Fields:
        return problem.fields(search.from_scratch(*problem.runs_at(beta[:, 0])), beta[:, 0], n_centers)

    fields = _solve(solve, _search(n_centers, tol, max_iter), X, sample_weight, backend, _betas(beta, "beta"))
    return RBBMResult(**fields, _columns=column_names(X))


def rbbm_path(
    X: Array,
    n_centers: int,
    betas: Array | None = None,
    *,
    split_tol: float = 1e-4,
    sample_weight: Array | None = None,
    max_iter: int = 1000,
    tol: float = 1e-6,
    backend: Backend = None,
) -> RBBMPath:
    """Anneal an RBBM: its fit at each beta, the points at which it splits, and its cluster tree.

    `betas` ascend. By default they are 100, from half the critical beta to beyond the best one. Further
    fits between them locate each split to a relative `split_tol`. The other options are those of `rbbm`.

    Examples
    --------
    >>> import xica
    >>> xica.rbbm_path([-1, 1], n_centers=2, betas=[0.1, 1, 10]).splits.round(3)
    array([0.5])
    """
    split_tol = max(check_positive("split_tol", split_tol), _FINEST_SPLIT)
    steps = None if betas is None else _beta_list(betas)
    if steps is not None and (np.diff(steps) <= 0).any():
        raise ValueError("betas must ascend, with no value twice.")

    solve = functools.partial(anneal, steps, split_tol)
    fields = _solve(solve, _search(n_centers, tol, max_iter), X, sample_weight, backend)
    return RBBMPath(**fields, _columns=column_names(X))


def rbbm_bias(
    X: Array,
    n_centers: int,
    betas: Array,
    n_samples: int,
    *,
    n_trials: int = 1000,
    seed: int = 0,
    sample_weight: Array | None = None,
    max_iter: int = 1000,
    tol: float = 1e-6,
    backend: Backend = None,
) -> RBBMBias:
    """Measure the bias of an RBBM's sample likelihood, which NIC puts at ``h_NIC / n_samples``.

    X, with its weights, is the population. Each of `n_trials` draws `n_samples` from it with replacement and
    is fitted at each of `betas`, all in batches. The other options are those of `rbbm`.
    """
    steps, seed = _beta_list(betas), check_count("seed", seed, 0)
    n_samples = check_count("n_samples", n_samples, 1, 10**12)
    n_trials = check_count("n_trials", n_trials, 2, MAX_TRIALS)
    solve = functools.partial(measure, steps, n_samples, n_trials, seed)
    fields = _solve(solve, _search(n_centers, tol, max_iter), X, sample_weight, backend)
    return RBBMBias(**fields, n_samples=n_samples, n_trials=n_trials)


def _search(n_centers: int, tol: float, max_iter: int) -> Search:
    """With checked options, and no data yet."""
    n_centers, tol = check_count("n_centers", n_centers, 1, MAX_CENTERS), check_positive("tol", tol)
    return Search(None, n_centers, tol, check_count("max_iter", max_iter, 1, MAX_ITER))


def _solve(
    job: Callable[..., Fields], search: Search, X: Array, weights: Array, backend: Backend, beta: Array = None
) -> Fields:
    """With a `beta` for each problem, `job` gets stacks of them. Otherwise it gets one problem at a time."""
    resolved, X, (_, n_centers, tol, max_iter) = resolve_backend(backend), as_table(X, "X"), search
    xp, (n_samples, n_features) = namespace(X), X.shape[-2:]
    if n_features > MAX_CHANNELS:
        raise ValueError(f"X has {n_features} columns, and the limit is {MAX_CHANNELS}. Reduce it with PCA.")
    with working_on(X):
        columns = {"sample_weight": _weights(weights, X)}
    entries = sys.maxsize
    if beta is not None:
        columns["beta"] = move_like(beta[..., None], X)
        entries = n_samples * (n_features + 1) + (min(n_centers, _USUAL_CLUSTERS) * n_features) ** 2
    batch = common_batch(X=X.shape[:-2], **{name: array.shape[:-1] for name, array in columns.items()})
    arrays = [xp.broadcast_to(X, (*batch, n_samples, n_features))]
    arrays += [xp.broadcast_to(array, (*batch, array.shape[-1])) for array in columns.values()]

    def solve_stack(points: Array, weights: Array, *rest: Array) -> Fields:
        with own_threads(points, math.prod(points.shape) * min(n_centers, _USUAL_CLUSTERS) * _USUAL_RUNS):
            problem = standardise(points, weights)
            fields = job(search._replace(data=problem.data), problem, *rest)
        return fields if rest else {name: array[None, ...] for name, array in fields.items()}

    fields = solve_in_chunks(solve_stack, arrays, batch, resolved, entries)
    text = f"RBBM has not converged to tol={tol:g} in {max_iter} steps; see result.converged. Raise max_iter."
    warn_where(~to_numpy(fields["converged"]), ConvergenceWarning, text, stacklevel=3)
    return in_dtype(fields, X.dtype, but="linkage")


def _weights(sample_weight: Array | None, X: Array) -> Array:
    xp, n_samples = namespace(X), X.shape[-2]
    if sample_weight is None:
        return move_like(np.ones(n_samples), X)
    weights = move_like(as_floating(sample_weight, "sample_weight"), X)
    if weights.shape[-1:] != (n_samples,):
        raise ValueError(f"sample_weight has shape {tuple(weights.shape)}, but X has {n_samples} samples.")
    if not xp.isdtype(weights.dtype, "real floating") or not xp.all((weights >= 0) & xp.isfinite(weights)):
        raise ValueError("Each sample_weight must be a finite number of at least 0.")
    if not xp.all(xp.any(weights > 0, axis=-1)):
        raise ValueError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def _betas(values: object, name: str) -> Array:
    betas = to_numpy(as_floating(values, name))
    if np.iscomplexobj(betas) or not betas.size or not ((betas > 0) & np.isfinite(betas)).all():
        raise ValueError(f"{name} must be finite and above 0, not {np.array2string(betas, threshold=8)}.")
    return np.array(betas, np.float64)


def _beta_list(values: object) -> Array:
    betas = np.atleast_1d(_betas(values, "betas"))
    if len(shape := betas.shape) > 1 or betas.size > MAX_BETAS:
        raise ValueError(f"betas must be a list of at most {MAX_BETAS:,} values, but has shape {shape}.")
    return betas
