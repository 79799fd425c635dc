"""Sources of many clearly non-Gaussian distributions, and seeded mixtures of them."""

import numpy as np


def modes(centres, shares, spread):
    return lambda rng, n: rng.choice(centres, n, p=np.divide(shares, sum(shares))) + rng.normal(0, spread, n)


def phase(rng, n):
    return rng.uniform(0.02, 0.3) * np.arange(n) + rng.random()


def skew_normal(rng, n, shape=4):
    return shape * abs(rng.normal(size=n)) + rng.normal(size=n)


DISTRIBUTIONS = {
    "Laplace": lambda rng, n: rng.laplace(size=n),
    "Student, 3": lambda rng, n: rng.standard_t(3, n),
    "Student, 5": lambda rng, n: rng.standard_t(5, n),
    "sparse": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.1),
    "uniform": lambda rng, n: rng.random(n),
    "binary": modes([-1, 1], [1, 1], 0),
    "three levels": modes([-1, 0, 1], [1, 4, 1], 0.1),
    "four levels": modes([-3, -1, 1, 3], [1, 1, 1, 1], 0.3),
    "bimodal": modes([-2, 2], [1, 1], 1),
    "lopsided bimodal": modes([0, 5], [4, 1], 1),
    "lopsided trimodal": modes([-4, 0, 3], [1, 3, 2], 0.7),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "gamma, 8": lambda rng, n: rng.gamma(8, size=n),
    "Rayleigh": lambda rng, n: rng.rayleigh(size=n),
    "skew-normal, 4": skew_normal,
    "log-normal": lambda rng, n: rng.lognormal(size=n),
    "beta, 2 and 5": lambda rng, n: rng.beta(2, 5, n),
    "Poisson, 2": lambda rng, n: rng.poisson(2, n),
    "sine": lambda rng, n: np.sin(2 * np.pi * phase(rng, n)),
    "sawtooth": lambda rng, n: phase(rng, n) % 1,
}


def draw(rng, names, n_samples):
    """Sources of unit power, and a normal mixing matrix."""
    sources = np.array([DISTRIBUTIONS[name](rng, n_samples) for name in names], float)
    sources -= sources.mean(axis=1, keepdims=True)
    return sources / sources.std(axis=1, keepdims=True), rng.normal(size=(len(names), len(names)))


def random_names(rng, n_sources):
    """A third of the mixtures have one distribution alone, which brings the most false minima."""
    names = rng.choice(list(DISTRIBUTIONS), 1 if rng.random() < 1 / 3 else n_sources)
    return np.resize(names, n_sources).tolist()
