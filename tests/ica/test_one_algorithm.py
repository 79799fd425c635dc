"""The batch, the kernels and the size change speed and rounding, and nothing else."""

import numpy as np
import pytest
import scipy.signal
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import xica
from tests.support.checks import mixture, worst_correlation

SHAPES = {
    "laplace": lambda rng, size: rng.laplace(size=size),
    "student": lambda rng, size: rng.standard_t(4, size),
    "exponential": lambda rng, size: rng.exponential(size=size),
    "bursts": lambda rng, size: rng.normal(size=size) * (0.1 + (rng.random(size) < 0.2)),
    "uniform": lambda rng, size: rng.random(size),
    "binary": lambda rng, size: rng.integers(2, size=size),
    "hum": lambda rng, size: np.sin(2 * np.pi * 50 * np.arange(size) / 512),
    "sawtooth": lambda rng, size: scipy.signal.sawtooth(2 * np.pi * np.arange(size) / 37.3),
}


def mixed(names, n_samples, rng):
    sources = np.stack([SHAPES[name](rng, n_samples) for name in names])
    return rng.normal(size=(len(names), len(names))) @ sources, sources


@pytest.mark.filterwarnings("ignore::xica.ConvergenceWarning")
@pytest.mark.parametrize("method", ["auto", "auxica1"])
@settings(max_examples=12, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    names=st.lists(st.sampled_from(list(SHAPES)), min_size=2, max_size=3, unique=True),
    n_samples=st.integers(1500, 4000),
    n_others=st.integers(1, 40),
    seed=st.integers(0, 10**6),
)
def test_same_sources_alone_in_a_batch_fused_and_unfused(method, names, n_samples, n_others, seed):
    rng = np.random.default_rng(seed)
    X, _ = mixed(names, n_samples, rng)
    batch = [
        mixed(rng.choice(list(SHAPES), len(X), replace=False), n_samples, rng)[0] for _ in range(n_others)
    ]
    batch.insert(place := rng.integers(n_others), X)
    expected = xica.auxica(X, method=method, kernels="reference")
    for kernels, signals, row in [
        ("fused", [X], 0),
        ("fused", batch, place),
        ("reference", batch[: place + 1], place),
    ]:
        result = xica.auxica(signals, method=method, kernels=kernels)
        np.testing.assert_allclose(result.sources[row], expected.sources, atol=1e-6)
        assert result.n_iter[row] == expected.n_iter
        np.testing.assert_array_equal(result.subgaussian[row], expected.subgaussian)


@pytest.mark.parametrize(("n_sources", "n_samples"), [(3, 2000), (3, 90_000), (10, 2000), (20, 14_000)])
def test_every_step_is_the_same_on_each_path(convert, n_sources, n_samples):
    """Whole kernels, kernels for many channels, and first passes in single precision."""
    X, _ = mixed(np.resize(["laplace", "uniform", "student"], n_sources), n_samples, np.random.default_rng(0))
    options = {"max_iter": 6, "tol": 0}
    found = xica.auxica(convert(X), **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("xica._core.sizes.FEWEST_ROUGH_ENTRIES", (np.inf, np.inf))
        expected = xica.auxica(X, kernels="reference", **options)
    np.testing.assert_allclose(found.transform(X), expected.sources, atol=2e-2)


@pytest.mark.parametrize(("n_samples", "n_trials"), [(5000, 100), (49_000, 10), (50_000, 10)])
@pytest.mark.parametrize("subgaussian", ["hum", "uniform", "binary", "sawtooth"])
def test_a_subgaussian_source_beside_a_skewed_one(subgaussian, n_samples, n_trials):
    rng = np.random.default_rng(0)
    trials = [mixed([subgaussian, "exponential"], n_samples, rng) for _ in range(n_trials)]
    X, sources = map(np.stack, zip(*trials, strict=True))
    assert worst_correlation(xica.auxica(X).sources, sources).min() > 0.99
    assert min(worst_correlation(xica.auxica(x).sources, own) for x, own in trials[:10]) > 0.99


def test_a_recording_of_low_rank_does_not_change_its_neighbours():
    X = mixture(3, 200, "sparse", "complex128", n_trials=10).signals.reshape(2, 5, 3, 200)
    X[1, :, 2] = X[1, :, 0]
    with pytest.warns(xica.RankWarning):
        together, *alone = (xica.auxiva(x, max_iter=4, tol=0).sources for x in (X, *X))
    np.testing.assert_allclose(together, alone, atol=1e-8)
