"""A stack of problems: into standard coordinates, through all restarts, and back."""

import itertools
import math
from typing import NamedTuple

from ..._core.backends import namespace
from ..._core.interfaces import Array, Fields, Namespace
from ..._core.linalg import identity, row_power, to_double
from ..._core.loop import State, begin
from ..._core.records import mapped
from ..._core.runs import best_runs, owners_of
from ..._core.samples import own_threads, tiles
from ..._core.stacks import take
from ..._core.whitening import Whitening, whiten
from ..._kernels.reference import ReferenceKernels
from . import starts
from .em import is_sound, maximise
from .model import Mixture, Model, posterior

_FINEST_NOISE = 1e-8  # Of the outputs' spread.
_SAME_LIKELIHOOD = 1e-9  # For each sample.


class Coordinates(NamedTuple):
    """White inputs, and outputs as white as the form of the noise allows."""

    x: Whitening
    y: Whitening

    def data(self, xp: Namespace, X: Array, Y: Array) -> Array:
        n_problems, n_samples, p = X.shape
        data = xp.empty((n_problems, 1 + p + Y.shape[-1], n_samples), dtype=xp.float64, device=X.device)
        data[:, 0, :] = 1.0
        for own, table, rows in zip(self, (X, Y), (slice(1, 1 + p), slice(1 + p, None)), strict=True):
            for problems, samples in itertools.product(*tiles(table.mT)):
                centred = table[problems, samples, :].mT - own.mean[problems, ...]
                data[problems, rows, samples] = own.matrix[problems, ...] @ centred
        return data

    def standard(self, xp: Namespace, weights: Array, intercept: Array, coef: Array, noise: Array) -> Mixture:
        x, y = mapped(lambda field: field[:, None, ...], self)
        lines = xp.concat([intercept[..., None] + coef @ x.mean - y.mean, coef @ x.inverse], axis=-1)
        return Mixture(weights, y.matrix @ lines, y.matrix @ noise @ y.matrix.mT)

    def original(self, mixture: Mixture) -> Fields:
        x, y = mapped(lambda field: field[:, None, ...], self)
        lines = y.inverse @ mixture.lines
        coef = lines[..., 1:] @ x.matrix
        intercept = (y.mean + lines[..., :1] - coef @ x.mean)[..., 0]
        covariance = y.inverse @ mixture.covariance @ y.inverse.mT
        return {"weights": mixture.weights, "intercept": intercept, "coef": coef, "covariance": covariance}


def _coordinates(xp: Namespace, X: Array, Y: Array, noise: str) -> Coordinates:
    x, y = (whiten(ReferenceKernels(), table.mT, center=True)[0] for table in (X, Y))
    variance = row_power(xp, y.inverse)
    if xp.any(variance == 0):
        column = int(xp.nonzero(variance == 0)[1][0])
        raise ValueError(f"Column {column} of Y is constant, so it has no noise to model. Remove it.")
    if noise == "full":
        if xp.any(y.rank < Y.shape[-1]):
            raise ValueError(
                f"The {Y.shape[-1]} columns of Y have rank {int(xp.min(y.rank))}, so their covariance is "
                'singular. Remove those that depend on others, or pass noise="diagonal".'
            )
        return Coordinates(x, y)
    deviation = xp.sqrt(xp.mean(variance, axis=1, keepdims=True) if noise == "isotropic" else variance)
    eye = identity(xp, y.matrix)
    return Coordinates(x, y._replace(matrix=eye / deviation, inverse=eye * deviation))


class Solver(NamedTuple):
    n_components: int
    noise: str
    start: str
    """"random", "projection", "shares" or "parameters". The last two come with arrays."""
    n_runs: int
    seed: int
    tol: float
    max_iter: int

    def solve(self, X: Array, Y: Array, *given: Array) -> Fields:
        with own_threads(X, math.prod(Y.shape) * self.n_runs * self.n_components):
            return self._solve(X, Y, given)

    def _solve(self, X: Array, Y: Array, given: tuple[Array, ...]) -> Fields:
        xp, (_, n_samples, n_outputs) = namespace(X), Y.shape
        coordinates = _coordinates(xp, X, Y, self.noise)
        fewest = xp.astype(coordinates.x.rank, xp.float64) + 1 + (n_outputs if self.noise == "full" else 1)
        # One component that passes through all samples still has its least-squares lines.
        self._check_enough(n_samples, int(xp.max(fewest)) if self.n_components > 1 else X.shape[-1] + 1)
        floor = max(_FINEST_NOISE, float(xp.finfo(Y.dtype).eps)) ** 2
        model = Model(coordinates.data(xp, X, Y), self.noise, floor)
        start = self._start(model, coordinates, X, Y, [to_double(xp, array) for array in given])
        owners = owners_of(X, self.n_runs)
        fewest = xp.take(fewest, owners)
        state = self._maximised(model, owners, start, fewest)
        is_kept = (state.running | state.converged) & is_sound(model, state.estimate, fewest)
        state = state._replace(running=state.running & is_kept)
        log_volume = n_samples * xp.linalg.slogdet(coordinates.y.inverse)[1][:, None]
        scores = xp.reshape(model.log_likelihood(owners, state.estimate), (-1, self.n_runs)) - log_volume
        is_kept = xp.reshape(is_kept, scores.shape)
        best = _choose(xp, scores, is_kept, xp.reshape(state.converged, scores.shape), n_samples)
        state = take(state, best)
        mixture = _heaviest_first(xp, state.estimate) if self.start == "random" else state.estimate
        in_noise = {"full": math.comb(n_outputs + 1, 2), "diagonal": n_outputs, "isotropic": 1}[self.noise]
        return coordinates.original(mixture) | {
            "responsibilities": posterior(model.data, model.scorer(mixture))[0].mT,
            "log_likelihood": xp.take(xp.reshape(scores, (-1,)), best),
            "restarts": xp.where(is_kept, scores, -math.inf),
            "n_parameters": self.n_components * (1 + n_outputs * (coordinates.x.rank + 1) + in_noise) - 1,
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

    def _start(self, model: Model, frame: Coordinates, X: Array, Y: Array, given: list[Array]) -> Mixture:
        xp, n_outputs = namespace(X), Y.shape[-1]
        if self.start == "random":
            return starts.from_subsets(model, n_outputs, self.n_components, self.n_runs, self.seed)
        if self.start == "parameters":
            mixture = frame.standard(xp, *given)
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
