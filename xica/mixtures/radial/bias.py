"""By Monte Carlo: how much higher a fit's likelihood is on its own samples than on the population."""

import math

import numpy as np

from ..._core.backends import chunk_bytes, move_like, namespace, to_numpy
from ..._core.interfaces import Array, Fields
from ..._core.runs import owners_of
from ..._core.stacks import contiguous, join, spans
from .coordinates import Problem
from .model import em_step
from .nic import effective_parameters
from .search import Fit, Search, take_runs


def measure(betas: Array, size: int, n_trials: int, seed: int, search: Search, problem: Problem) -> Fields:
    """For the one population in `problem`. All values of beta see the same trials, of `size` samples each."""
    xp, rng, (_, n_rows, n_points) = namespace(problem.data), np.random.default_rng(seed), problem.data.shape
    truth = search.from_scratch(*problem.runs_at(betas))
    n_unknowns = truth.clusters.counts.shape[1] * n_rows + 2
    entries = n_rows * min(size, n_points) + len(betas) * n_unknowns**2
    chunks = spans(n_trials, chunk_bytes(problem.data, None) // (16 * entries))
    parts = (_gaps(search, truth, _draw(problem.data, rng, part.stop - part.start, size)) for part in chunks)
    gaps, converged = map(join, zip(*parts, strict=True))
    return {
        "beta": move_like(betas, problem.data),
        "bias": xp.mean(gaps, axis=0),
        "standard_error": xp.std(gaps, axis=0, correction=1) / math.sqrt(n_trials),
        "effective_parameters": effective_parameters(problem.data, truth.clusters),
        "converged": xp.all(converged, axis=0) & truth.converged,
    }


def _draw(population: Array, rng: np.random.Generator, n_trials: int, n_samples: int) -> Array:
    """Data for each trial: the points drawn, or all points with their counts if that is shorter."""
    xp, points, chances = namespace(population), population[0, :-1, :], to_numpy(population[0, -1, :])
    if len(chances) <= n_samples:
        weights = rng.multinomial(n_samples, chances, size=(n_trials, 1)) / n_samples
        drawn = xp.broadcast_to(points, (n_trials, *points.shape))
    else:
        weights = np.full((n_trials, 1, n_samples), 1 / n_samples)
        picks = move_like(rng.choice(len(chances), n_trials * n_samples, p=chances), points)
        drawn = xp.reshape(xp.take(points.mT, picks, axis=0), (n_trials, n_samples, -1)).mT
    return contiguous(xp.concat([drawn, move_like(weights, points)], axis=1))


def _gaps(search: Search, truth: Fit, trials: Array) -> tuple[Array, Array]:
    """As (trials, betas): the sample less the true log-likelihood of each fit, and whether it converged."""
    xp, n_betas = namespace(trials), truth.value.shape[0]
    owners = owners_of(trials, n_betas)
    truth = take_runs([truth], np.arange(owners.shape[0]) % n_betas)
    on_trials, start = search._replace(data=trials), truth.clusters._replace(owners=owners)
    fit = on_trials.local_search(on_trials.ascend(start))
    gap = fit.value - em_step(search.data, fit.clusters._replace(owners=truth.clusters.owners))[0]
    # A control variate: the gap at the true centres has mean zero, and is most of the noise.
    gap -= em_step(trials, start)[0] - truth.value
    return xp.reshape(gap, (-1, n_betas)), xp.reshape(fit.converged, (-1, n_betas))
