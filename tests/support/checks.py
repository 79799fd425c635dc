"""Inputs and assertions that several test files use."""

import numpy as np

import xica

DTYPES = ["float32", "float64", "complex64", "complex128"]
RULES = ["auxica1", "auxica2", "iss", "ip2", "ipa"]
METHODS = [*RULES, "fastica", "natural_gradient"]


def mixture(n_sources=3, n_samples=1000, kind="stationary", dtype="float64", seed=0, **options):
    return xica.datasets.mixture(kind, n_sources, n_samples, dtype=dtype, seed=seed, **options)


def is_single(dtype):
    return np.finfo(dtype).bits == 32


def minimiser(result):
    return result.scale[..., None] * result.demixing


def assert_same_rows(actual, expected, tolerance):
    """Equal up to the phase of each row. Scale and order must agree."""
    overlap = np.sum(actual * expected.conj(), axis=-1, keepdims=True)
    error = np.linalg.norm(actual - expected * overlap / abs(overlap), axis=-1)
    np.testing.assert_array_less(error / np.linalg.norm(expected, axis=-1), tolerance)


def worst_correlation(estimates, references):
    """For each problem, how well the worst-matched reference correlates with its best estimate."""
    a, b = (x - x.mean(axis=-1, keepdims=True) for x in (estimates, references))
    a, b = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (a, b))
    return abs(b @ a.conj().mT).max(axis=-1).min(axis=-1)
