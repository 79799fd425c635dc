"""A stack of problems: into standard coordinates, through all restarts, and back."""

import math
from typing import NamedTuple

from ..._core.backends import namespace
from ..._core.interfaces import Array, Fields, Namespace
from ..._core.linalg import to_double
from ..._core.loop import State, begin
from ..._core.runs import best_runs, owners_of
from ..._core.samples import own_threads
from ..._core.stacks import take
from . import starts
from .choice import with_lowest_bic
from .coordinates import Coordinates, standardise
from .em import is_regular, maximise
from .information import count_parameters
from .model import Mixture, Model, posterior

_SAME_LIKELIHOOD = 1e-9  # For each sample.


def solve(solvers: list["Solver"], X: Array, Y: Array, *given: Array) -> Fields:
    """The solvers differ in their number of components, which ascends."""
    largest = solvers[-1]
    with own_threads(X, math.prod(Y.shape) * largest.n_runs * largest.n_components):
        coordinates, model = standardise(namespace(X), X, Y, largest.noise)
        return with_lowest_bic(solver.fit(coordinates, model, X, Y, *given) for solver in solvers)


class Solver(NamedTuple):
    n_components: int
    noise: str
    start: str
    """"random", "projection", "shares" or "parameters". The last two come with arrays."""
    n_runs: int
    seed: int
    tol: float
    max_iter: int

    def fit(self, coordinates: Coordinates, model: Model, X: Array, Y: Array, *given: Array) -> Fields:
        xp, (_, n_samples, n_outputs) = namespace(X), Y.shape
        fewest = xp.astype(coordinates.x.rank, xp.float64) + 1 + (n_outputs if self.noise == "full" else 1)
        # One component that passes through all samples still has its least-squares lines.
        self._check_enough(n_samples, int(xp.max(fewest)) if self.n_components > 1 else X.shape[-1] + 1)
        start = self._start(model, coordinates, X, Y, *(to_double(xp, array) for array in given))
        owners = owners_of(X, self.n_runs)
        fewest = xp.take(fewest, owners)
        state = self._maximised(model, owners, start, fewest)
        is_kept = (state.running | state.converged) & is_regular(model, state.estimate, fewest)
        state = state._replace(running=state.running & is_kept)
        log_volume = coordinates.log_volume(xp, n_samples)[:, None]
        scores = xp.reshape(model.log_likelihood(owners, state.estimate), (-1, self.n_runs)) - log_volume
        is_kept = xp.reshape(is_kept, scores.shape)
        best = _choose(xp, scores, is_kept, xp.reshape(state.converged, scores.shape), n_samples)
        state = take(state, best)
        mixture = _heaviest_first(xp, state.estimate) if self.start == "random" else state.estimate
        n_parameters = self.n_components * count_parameters(self.noise, n_outputs, coordinates.x.rank + 1) - 1
        log_likelihood = xp.take(xp.reshape(scores, (-1,)), best)
        return coordinates.original(mixture) | {
            "responsibilities": posterior(model.data, model.scorer(mixture))[0].mT,
            "log_likelihood": log_likelihood,
            "bic": xp.astype(n_parameters, xp.float64) * math.log(n_samples) - 2 * log_likelihood,
            "restarts": xp.where(is_kept, scores, -math.inf),
            "n_parameters": n_parameters,
            "n_components": xp.full_like(n_parameters, self.n_components),
            "n_iter": xp.astype(state.n_iter, xp.int64),
            "converged": state.converged,
            "status": state.status(is_deficient=False),
            "rank": coordinates.x.rank,
        }

    def _maximised(self, model: Model, owners: Array, start: Mixture, fewest: Array) -> State:
        if self.n_components > 1 or self.start != "random" or not (self.tol and self.max_iter):
            return maximise(model, owners, start, fewest, self.tol, self.max_iter)
        running, converged, n_iter, _ = begin(start.weights)  # Least squares took the one step that it needs.
        return State(~running, ~converged, n_iter + 1, start)

    def _check_enough(self, n_samples: int, fewest: int) -> None:
        if n_samples < self.n_components * fewest:
            raise ValueError(
                f"There are only {n_samples} samples, and each of the {self.n_components} components needs "
                f"{fewest} for its parameters. Use fewer components or columns. "
                "If X is transposed, pass X.mT."
            )

    def _start(self, model: Model, coordinates: Coordinates, X: Array, Y: Array, *given: Array) -> Mixture:
        xp, n_outputs = namespace(X), Y.shape[-1]
        if self.start == "random":
            return starts.from_subsets(model, n_outputs, self.n_components, self.n_runs, self.seed)
        if self.start == "parameters":
            mixture = coordinates.standard(xp, *given)
            return mixture._replace(covariance=model.constrained(xp, mixture.covariance))
        shares = given[0].mT if given else starts.projection_shares(X, Y, self.n_components)
        return starts.from_shares(model, shares, n_outputs)


def _choose(xp: Namespace, scores: Array, is_kept: Array, converged: Array, n_samples: int) -> Array:
    """The likeliest run that did not collapse, if there is one. Of equals, the first that converged."""
    is_candidate = (is_kept | ~xp.any(is_kept, axis=1, keepdims=True)) & xp.isfinite(scores)
    scores = xp.where(is_candidate, scores, -math.inf)
    is_top = scores >= xp.max(scores, axis=1, keepdims=True) - _SAME_LIKELIHOOD * n_samples
    return best_runs(xp, xp.astype(is_top, xp.int8) + xp.astype(is_top & converged, xp.int8))


def _heaviest_first(xp: Namespace, mixture: Mixture) -> Mixture:
    order = xp.argsort(-mixture.weights, axis=1, stable=True)
    lines, covariance = (xp.take_along_axis(part, order[..., None, None], axis=1) for part in mixture[1:])
    return Mixture(xp.take_along_axis(mixture.weights, order, axis=1), lines, covariance)
