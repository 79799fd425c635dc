"""The RBBM experiments of Akaho's slides, and the laws that they are held against."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._core.interfaces import Array
from . import RBBMBias, RBBMResult, rbbm, rbbm_bias, rbbm_path

_BIAS_STEPS = (0.25, 0.5, 0.75, 0.9, 1.0, 1.1, 1.25, 1.5, 2.0, 3.0, 4.0)  # As multiples of the critical beta.


class Population(NamedTuple):
    """A one-dimensional distribution of mean 0, as a quadrature rule."""

    name: str
    points: Array
    weights: Array

    def moment(self, order: int) -> float:
        return float(self.weights @ self.points**order)

    @property
    def critical_beta(self) -> float:
        return 1 / (2 * self.moment(2))

    def two_way_law(self, beta: Array) -> Array:
        """Eq. 2: how far each half is from the mean, where kappa_4 is not 0."""
        return np.sqrt(np.maximum(beta - self.critical_beta, 0) * 6 * self.moment(2) ** 4 / self.moment(4))

    def h_way_law(self, beta: Array) -> Array:
        """Eq. 3: the standard deviation of the centres, where kappa_4 is 0."""
        return np.sqrt(np.maximum(beta - self.critical_beta, 0) * 2 * self.moment(2) ** 2)


def normal(n_points: int = 80) -> Population:
    points, weights = np.polynomial.hermite_e.hermegauss(n_points)
    matters = weights > 1e-20
    return Population("N(0, 1)", points[matters], weights[matters] / weights[matters].sum())


def two_normals(deviation: float, n_points: int = 40) -> Population:
    _, points, weights = normal(n_points)
    points = np.concatenate([deviation * points - 1, deviation * points + 1])
    return Population(f"N(±1, {deviation}²)", points, np.tile(weights / 2, 2))


def example_samples(seed: int, n_samples: int = 100) -> Array:
    """Half from U[0.5, 1.5], and half from N(-1, 0.3^2)."""
    rng, half = np.random.default_rng(seed), n_samples // 2
    return np.concatenate([rng.uniform(0.5, 1.5, half), rng.normal(-1, 0.3, n_samples - half)])


class Diagram(NamedTuple):
    title: str
    fits: RBBMResult
    law: Array | None
    """The standard deviation of the centres that the slides predict next to the split."""


def bifurcations(n_centers: int, seed: int) -> Iterator[Diagram]:
    path = rbbm_path(example_samples(seed), n_centers, np.geomspace(0.1, 100, 200))
    yield Diagram("100 samples of U[0.5, 1.5] and N(-1, 0.3²)", path, None)
    steps = np.concatenate([[0.8, 0.9], 1 + np.linspace(0, 1, 21) ** 2 / 2])
    for population, case, law in (
        (two_normals(0.5), "two-way split", Population.two_way_law),
        (normal(), "h-way split", Population.h_way_law),
    ):
        betas = population.critical_beta * steps
        fits = rbbm(population.points, n_centers, betas, sample_weight=population.weights)
        yield Diagram(f"{population.name}, {case}", fits, law(population, betas))


BIAS_POPULATIONS = (functools.partial(two_normals, 0.3), functools.partial(two_normals, 0.5), normal)


class BiasCurve(NamedTuple):
    population: Population
    fits: RBBMResult
    measured: RBBMBias


def bias_curves(n_centers: int, n_samples: int, n_trials: int, seed: int) -> Iterator[BiasCurve]:
    steps = np.union1d(np.linspace(0.05, 4, 159), [1 - 1e-4, 1, 1 + 1e-4])
    for make in BIAS_POPULATIONS:
        population = make()
        (_, points, weights), critical = population, population.critical_beta
        fits = rbbm(points, n_centers, critical * steps, sample_weight=weights)
        betas = critical * np.array(_BIAS_STEPS)
        options: dict[str, Any] = {"n_trials": n_trials, "seed": seed, "sample_weight": weights}
        yield BiasCurve(population, fits, rbbm_bias(points, n_centers, betas, n_samples, **options))
