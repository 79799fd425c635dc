"""The public function: documentation and checks."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np

from ..._core.backends import Backend, namespace, resolve_backend, to_numpy, working_on
from ..._core.checks import check_choice, check_count, check_positive
from ..._core.chunks import solve_in_chunks
from ..._core.inputs import MAX_CHANNELS
from ..._core.interfaces import Array
from ..._core.loop import MAX_ITER, Status
from ..._core.report import ConvergenceWarning, warn_where
from ..._core.tables import Deferred, as_pair, column_labels, column_names, in_dtype
from .choice import trimmed
from .given import checked_start
from .result import ESTIMATES, Evidence, RegressionMixtureResult
from .solver import Solver, solve

type Noise = Literal["full", "diagonal", "isotropic"]
type Init = Literal["random", "projection"] | RegressionMixtureResult | Mapping[str, Array] | Array | None

MAX_CANDIDATES = 100
MAX_RESTARTS = 100_000
MAX_PROJECTED_SAMPLES = 300_000
_COLLAPSED = (
    "A component collapsed onto a few samples in every run, so the result is the last estimate before "
    "that. Use fewer components, simpler noise or more restarts."
)
_GO_ON = "Raise max_iter, or go on with init=result."


def regression_mixture(
    X: Array,
    Y: Array,
    n_components: int | Iterable[int],
    *,
    noise: Noise = "full",
    n_init: int = 10,
    init: Init = None,
    seed: int = 0,
    max_iter: int = 3000,
    tol: float = 1e-6,
    backend: Backend = None,
) -> RegressionMixtureResult:
    """A mixture of linear regressions, ``f(y | x) = sum_k weight_k N(y; intercept_k + coef_k x, noise_k)``.

    Parameters
    ----------
    X : (..., samples, p)
    Y : (..., samples, q)
        Real. Leading axes are independent problems, and a vector is one column. Columns of X may be constant
        or depend on each other.
    n_components
        K, the number of regressions. Of several, such as ``range(1, 6)``, the one with the lowest BIC is
        returned.
    noise
        The form of each component's covariance: "full", "diagonal" or "isotropic".
    n_init
        How many random starts. They run as one batch, and the likeliest in which no component collapses is
        returned. Any other `init` is a single start.
    init
        None or "random"; "projection", which is Akaho's start and takes time quadratic in the samples;
        labels (..., samples) or responsibilities (..., samples, K); an earlier result; or a dict of its
        weights, intercept, coef and covariance, whose axes of length 1 may be left out.
    seed
        Of the random starts. Every problem of a batch uses the same one.
    max_iter
        The most EM steps, where a Newton step counts as one. With 0, the result is the start.
    tol
        A run stops when all its remaining steps are estimated to add up to less, in standard deviations of
        the noise. With 0, exactly `max_iter` plain EM steps run; otherwise they are extrapolated.
    backend
        As in `xica.auxica`.

    Returns
    -------
    RegressionMixtureResult
        It has `standard_errors` and a `summary`.

    Warns
    -----
    ConvergenceWarning
        If the chosen run has not converged, or a component collapsed in every run.

    Examples
    --------
    >>> import numpy as np, xica
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=500)
    >>> y = np.where(rng.random(500) < 0.7, 2 * x, -x) + 0.1 * rng.normal(size=500)
    >>> xica.regression_mixture(x, y, 2).coef.round(1).ravel()
    array([ 2., -1.])
    """
    check_choice("noise", noise, ("full", "diagonal", "isotropic"))
    resolved = resolve_backend(backend)
    names: dict[str, Any] = {"_x_columns": column_names(X), "_y_columns": column_names(Y)}
    labels = column_labels(X), column_labels(Y)
    X, Y = as_pair(X, Y)
    (*batch, n_samples, p), q = X.shape, Y.shape[-1]
    *_, n_components = candidates = _candidates(n_components, init)
    _check_size(n_samples, max(p, q), n_components, isinstance(init, str) and init == "projection")
    start, given = checked_start(init, X, Y, n_components)
    n_init = check_count("n_init", n_init, 1, MAX_RESTARTS)
    n_runs = n_init if start == "random" else 1
    seed, tol = check_count("seed", seed, 0), check_positive("tol", tol, or_zero=True)
    max_iter = check_count("max_iter", max_iter, 0, MAX_ITER)
    solvers = [Solver(k, noise, start, n_runs if k > 1 else 1, seed, tol, max_iter) for k in candidates]
    entries = n_samples * (p + q + n_components) + 8 * solvers[-1].n_runs * n_components * (p + q) ** 2
    run = functools.partial(solve_in_chunks, batch=tuple(batch), backend=resolved)
    fields = run(functools.partial(solve, solvers), (X, Y, *given), problem_entries=entries)
    if len(candidates) > 1:
        with working_on(X):
            fields = trimmed(fields)
    status = to_numpy(fields["status"])
    warn_where(status == Status.DIVERGED, ConvergenceWarning, _COLLAPSED)
    text = f"EM has not converged to tol={tol:g} in {max_iter} steps. {_GO_ON}"
    warn_where((status == Status.MAX_ITER) & (tol > 0), ConvergenceWarning, text)
    narrowed = in_dtype(fields, namespace(X).result_type(X, Y))
    on_tables = Deferred(functools.partial(run, arrays=(X, Y, *(fields[name] for name in ESTIMATES))))
    evidence = Evidence(fields["log_likelihood"], *labels, on_tables)
    private: dict[str, Any] = names | {"_covariance": fields["covariance"], "_evidence": evidence}
    return RegressionMixtureResult(**narrowed, noise=noise, candidates=candidates, **private)


def _candidates(n_components: Any, init: Init) -> tuple[int, ...]:
    is_several = np.iterable(n_components) and not isinstance(n_components, str)
    counts = list(itertools.islice(n_components, MAX_CANDIDATES + 1)) if is_several else [n_components]
    if not 1 <= len(counts) <= MAX_CANDIDATES:
        raise ValueError(f"n_components must hold from 1 to {MAX_CANDIDATES} numbers, not {n_components!r}.")
    if len(counts) > 1 and not isinstance(init, str | None):
        raise ValueError("This init fixes the number of components, so n_components must be one number.")
    return tuple(sorted({check_count("n_components", count, 1) for count in counts}))


def _check_size(n_samples: int, n_columns: int, n_components: int, is_projected: bool) -> None:
    if n_samples < 2 * n_components:
        raise ValueError(
            f"There are only {n_samples} samples for {n_components} components. "
            "The shape must be (..., samples, features): if X is transposed, pass X.mT."
        )
    if n_columns > MAX_CHANNELS:
        raise ValueError(f"X or Y has {n_columns} columns, and the limit is {MAX_CHANNELS}. Select fewer.")
    if is_projected and n_samples > MAX_PROJECTED_SAMPLES:
        raise ValueError(
            f'init="projection" looks at all pairs of samples, and takes at most {MAX_PROJECTED_SAMPLES:,} '
            f"samples, not {n_samples:,}. Use random starts."
        )
