"""The likelihood of a regression mixture, and its EM step.

Data is (problems, rows, samples), and its rows are a row of ones, the inputs and the outputs. A *run* is
one start on one problem, and `owners` say which. `shares` are the responsibilities.
"""

import math
from typing import NamedTuple

from ..._core.backends import namespace
from ..._core.interfaces import Array, Namespace
from ..._core.linalg import cholesky, diagonal, identity, tiny
from ..._core.runs import Arrays, along_samples, shared_product, softmax, total

RIDGE = 1e-12


class Mixture(NamedTuple):
    weights: Array
    """(runs, K)"""
    lines: Array
    """(runs, K, outputs, 1 + inputs): the intercept comes first."""
    covariance: Array
    """(runs, K, outputs, outputs)"""


class Scorer(NamedTuple):
    """Component k gives a sample the log-density ``offset[k] - |projection[k] @ sample|^2``."""

    projection: Array
    offset: Array


def make_scorer(xp: Namespace, mixture: Mixture, whitener: Array) -> Scorer:
    """`whitener` is the inverse of the covariance's Cholesky factor."""
    projection = math.sqrt(0.5) * xp.concat([-(whitener @ mixture.lines), whitener], axis=-1)
    log_height = xp.sum(xp.log(diagonal(xp, whitener) / math.sqrt(2 * math.pi)), axis=-2)
    return Scorer(projection, xp.log(mixture.weights)[..., None] + log_height)


def white_errors(xp: Namespace, tile: Array, scorer: Scorer) -> Array:
    """(runs, K, outputs, samples), with variance 1/2."""
    n_runs, n_components, n_outputs, n_rows = scorer.projection.shape
    flat = shared_product(xp, xp.reshape(scorer.projection, (n_runs, -1, n_rows)), tile)
    return xp.reshape(flat, (n_runs, n_components, n_outputs, -1))


def e_step(xp: Namespace, errors: Array, scorer: Scorer) -> Arrays:
    """The responsibilities and the log-densities."""
    squares = errors * errors
    distances = squares[:, :, 0, :] if errors.shape[2] == 1 else xp.sum(squares, axis=2)
    return softmax(xp, scorer.offset - distances)


def posterior(data: Array, scorer: Scorer) -> list[Array]:
    """With one run a problem: the responsibilities (problems, K, samples), and the log-densities."""
    xp, width = namespace(data), math.prod(scorer.projection.shape[:3])
    return along_samples(lambda tile: e_step(xp, white_errors(xp, tile, scorer), scorer), data, width)


def _sums(xp: Namespace, tile: Array, scorer: Scorer) -> Arrays:
    """The log-likelihood, and each component's sums of errors times rows and of inputs times inputs."""
    n_runs, n_components, n_outputs, n_rows = scorer.projection.shape
    tile, given = tile[:, :n_rows, :], tile[:, n_rows:, :]
    errors = white_errors(xp, tile, scorer)
    shares, log_density = (given, given[:, 0, :]) if given.shape[1] else e_step(xp, errors, scorer)
    errors *= shares[:, :, None, :]
    cross = shared_product(xp, xp.reshape(errors, (n_runs, n_components * n_outputs, -1)), tile.mT)
    gram = weighted_grams(xp, tile[:, : n_rows - n_outputs, :], shares)
    return xp.sum(log_density, axis=-1), xp.reshape(cross, scorer.projection.shape), gram


def weighted_grams(xp: Namespace, inputs: Array, shares: Array) -> Array:
    (n_problems, n_inputs, n_samples), (n_runs, n_components, _) = inputs.shape, shares.shape
    if n_problems * n_inputs <= n_runs * n_components:  # Then the outer products are the smaller temporary.
        outer = inputs[:, :, None, :] * inputs[:, None, :, :]
        sums = shared_product(xp, shares, xp.reshape(outer, (n_problems, -1, n_samples)).mT)
    else:
        weighted = shares[:, :, None, :] * inputs[:, None, :, :]
        sums = shared_product(xp, xp.reshape(weighted, (n_runs, -1, n_samples)), inputs.mT)
    return xp.reshape(sums, (n_runs, n_components, n_inputs, n_inputs))


class Step(NamedTuple):
    following: Mixture
    log_likelihood: Array
    """At the mixture that the step began from."""
    whitener: Array


class Model(NamedTuple):
    """Standardised data, and what is assumed about its noise."""

    data: Array
    noise: str
    floor: float
    """The variance of rounding errors, which no component goes below."""

    def step(self, owners: Array, mixture: Mixture, shares: Array | None = None) -> Step:
        """One EM step. With `shares` as the responsibilities, it is the M step alone."""
        xp = namespace(self.data)
        data = self.data if shares is None else xp.concat([self.data, shares], axis=1)
        _, n_components, n_outputs, n_inputs = mixture.lines.shape
        root, whitener = self.roots(xp, mixture.covariance)
        scorer = make_scorer(xp, mixture, whitener)
        log_likelihood, cross, gram = total(data, owners, _sums, n_components * n_outputs, scorer)
        # The old errors are regressed, not the outputs: a tiny variance is then no difference of large sums.
        count = gram[..., :1, :1] + tiny(xp, gram) / RIDGE
        cross, gram = cross / count, gram / count
        slope = cross[..., :n_inputs]
        inverse_root = cholesky(xp, gram + RIDGE * (1 + diagonal(xp, gram)) * identity(xp, gram))[1]
        change = slope @ inverse_root.mT @ inverse_root
        scatter = 2 * root @ (cross @ scorer.projection.mT - change @ slope.mT) @ root.mT
        lines = mixture.lines + math.sqrt(2) * (root @ change)
        weights = count[..., 0, 0] / data.shape[-1]
        return Step(Mixture(weights, lines, self.constrained(xp, scatter)), log_likelihood, whitener)

    def log_likelihood(self, owners: Array, mixture: Mixture) -> Array:
        def sums(xp: Namespace, tile: Array, scorer: Scorer) -> Arrays:
            return (xp.sum(e_step(xp, white_errors(xp, tile, scorer), scorer)[1], axis=-1),)

        return total(self.data, owners, sums, math.prod(mixture.lines.shape[1:3]), self.scorer(mixture))[0]

    def constrained(self, xp: Namespace, scatter: Array) -> Array:
        """The likeliest covariance of the assumed form."""
        variance = xp.abs(diagonal(xp, scatter))
        if self.noise == "full":
            return (scatter + scatter.mT) / 2 + (RIDGE * variance + self.floor) * identity(xp, scatter)
        if self.noise == "isotropic":
            variance = xp.sum(variance, axis=-2, keepdims=True) / variance.shape[-2]
        return (variance + self.floor) * identity(xp, scatter)

    def roots(self, xp: Namespace, covariance: Array) -> tuple[Array, Array]:
        if self.noise == "full" and covariance.shape[-1] > 1:
            return cholesky(xp, covariance)
        deviation = xp.sqrt(diagonal(xp, covariance))
        return deviation * identity(xp, covariance), identity(xp, covariance) / deviation

    def scorer(self, mixture: Mixture) -> Scorer:
        xp = namespace(self.data)
        return make_scorer(xp, mixture, self.roots(xp, mixture.covariance)[1])
