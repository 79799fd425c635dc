"""Which components come back when the start, or the sample, changes."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from .._core import sizes
from .._core.backends import move_like, namespace, stage, to_numpy, where_input_lives, working_on
from .._core.checks import check_choice, check_count
from .._core.inputs import as_signals, as_weights
from .._core.interfaces import Array
from .._core.linalg import adjoint, diagonal, is_complex, tiny, to_double
from .._core.records import mapped
from .._core.report import ConvergenceWarning
from .._core.samples import average, covariance
from .._core.stacks import indices, join, pad, spans
from ..datasets import random_mixing
from ..metrics.assignment import assigned
from .ica import auxica
from .result import ICAResult

_MOST_RUNS = 10_000
_STABLE = 0.95
_SETTLED_BY_FIRST_RUN = ("n_components", "center", "whiten", "init", "history", "sample_weight", "reject")


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Stability:
    """How well other runs agree with `result`, component by component.

    Attributes
    ----------
    result : ICAResult
        The run that the others are compared with.
    correlations : (runs, K)
        The absolute correlation of each of its sources with that run's match, one to one.
    converged : (runs,)
    """

    result: ICAResult
    correlations: Array
    converged: Array

    @property
    @where_input_lives
    def scores(self) -> Array:
        """The mean correlation of each component: 1 if every run finds it."""
        return namespace(self.correlations).mean(self.correlations, axis=0)

    def __repr__(self) -> str:
        n_runs, size = self.correlations.shape
        n_stable = (to_numpy(self.scores) > _STABLE).sum()
        return f"Stability({n_stable} of {size} components above {_STABLE}, {n_runs} runs)"


def stability(
    X: Array, n_runs: int = 20, *, bootstrap: bool = False, seed: Any = 0, **options: Any
) -> Stability:
    """Run `auxica` again from random starts, as a batch, and score each component.

    Parameters
    ----------
    X : (channels, samples)
    n_runs
        How many runs to compare with the first.
    bootstrap
        Also draw each run's samples with replacement. Restarts alone show local minima; this shows as well
        the components that are peculiar to these samples.
    seed
        Of the starts and the redrawn samples.
    options
        Those of `auxica`.
    """
    n_runs = check_count("n_runs", n_runs, 1, _MOST_RUNS)
    check_choice("bootstrap", bootstrap, (True, False))
    if (X := as_signals(X)).ndim != 2:
        raise ValueError(f"stability takes one problem of shape (channels, samples), not {tuple(X.shape)}.")
    result, given = auxica(X, **options), options.get("sample_weight")
    options = {name: value for name, value in options.items() if name not in _SETTLED_BY_FIRST_RUN}
    # The first run's sources span the same space as X, at its rank, so the others separate those.
    sources = stage(result.sources, None)
    xp = namespace(sources)
    with working_on(sources):  # They take the samples that it took.
        weight = xp.astype(~stage(result.rejected, None), xp.finfo(sources.dtype).dtype)[None, :]
        if given is not None:
            weight = weight * move_like(as_weights(given, X.shape), weight)
        kept = indices(weight[0, :] > 0)
        sources, weight = (xp.take(array, kept, axis=1) for array in (sources, weight))
    (size, n_samples), weight = sources.shape, None if given is None else weight / xp.mean(weight)
    generator = np.random.default_rng(seed)
    kind = "complex128" if is_complex(xp, sources) else "float64"
    starts = np.linalg.qr(random_mixing((n_runs, size, size), dtype=kind, seed=generator))[0]

    def rerun(runs: slice) -> tuple[Array, Array]:
        count = runs.stop - runs.start
        stack = mapped(lambda array: xp.broadcast_to(array, (count, *array.shape)), (sources, weight))
        if bootstrap:
            picks = [move_like(generator.integers(n_samples, size=n_samples), sources) for _ in range(count)]
            stack = mapped(
                lambda a: xp.stack([xp.take(a, pick, axis=1) for pick in picks]), (sources, weight)
            )
        own: dict[str, Any] = {
            "sample_weight": None if weight is None else stack[1][:, 0, :],
            "center": False,
            "reject": False,
        }
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # The first run has given them.
            other = auxica(stack[0], init=starts[runs], **own, **options)
        return pad(other.demixing, size, -2), other.converged

    with working_on(sources):
        parts = map(rerun, spans(n_runs, sizes.RESTART_ENTRIES // (size * n_samples)))
        demixing, converged = map(join, zip(*parts, strict=True))
        correlations = _matched_correlations(sources, to_double(xp, demixing))
    if options.get("tol") != 0 and (n_unfinished := np.count_nonzero(~to_numpy(converged))):
        message = (
            f"{n_unfinished} of {n_runs} runs did not converge, which lowers the scores. Raise max_iter."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return Stability(result, move_like(correlations, X), move_like(converged, X))


def _matched_correlations(sources: Array, demixing: Array) -> Array:
    xp = namespace(sources)
    shared = demixing @ average(sources[None, ...], lambda x: covariance(xp, to_double(xp, x)))
    spread = xp.sqrt(diagonal(xp, shared @ adjoint(xp, demixing)) + tiny(xp, shared))
    return assigned((xp.abs(shared) / spread).mT)
