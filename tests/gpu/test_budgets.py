"""An operation costs the host about 8 microseconds and a wait 15, so their counts set a small call's time."""

import numpy as np
import pytest

import xica
from tests import mockcuda

pytestmark = [
    pytest.mark.skipif(not mockcuda.is_active(), reason="only the mock of CUDA counts: run ci/kernels"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def signals(*shape, n_trials=None, dtype="complex64"):
    return xica.datasets.mixture("sparse", *shape, n_trials=n_trials, dtype=dtype, seed=0).signals


def two_lines(rng):
    x = rng.normal(size=(500, 2))
    return x, x[:, :1] * rng.choice([-2, 2], (500, 1)) + 0.3 * rng.normal(size=(500, 1))


def talkers(rng, count, seconds):
    envelope = np.repeat(rng.random((count, 8 * seconds)) ** 4, 2000, axis=1)
    delays = rng.integers(6, size=(count, count))
    dry = envelope * rng.laplace(size=envelope.shape)
    return np.float32([sum(map(np.roll, dry, row)) for row in delays])


@pytest.fixture
def inputs():
    rng = np.random.default_rng(0)
    x, y = two_lines(rng)
    return {"x": x, "y": y, "audio": talkers(rng, 3, 3)}


@pytest.fixture
def assert_within(cupy):
    def check(most_operations, most_waits, function, array, *arguments, **options):
        array = cupy.asarray(array)
        with mockcuda.counting() as tally:
            function(array, *arguments, **options)
        print(tally.report())
        assert 0 < tally.operations <= most_operations
        assert tally.waits <= most_waits

    return check


@pytest.mark.parametrize(("n_sources", "n_trials", "operations"), [(6, 8, 100), (12, 2, 600)])
def test_twenty_sweeps(assert_within, n_sources, n_trials, operations):
    X = signals(n_sources, 1000, n_trials=n_trials)
    assert_within(operations, 3, xica.auxica, X, method="auxica1", contrast="logcosh", max_iter=20, tol=0)


def test_default_call_on_a_batch(assert_within):
    assert_within(600, 24, xica.auxica, signals(6, 1000, n_trials=8))


@pytest.mark.parametrize(("n_sources", "n_samples", "operations"), [(12, 3000, 3000), (40, 5000, 4000)])
def test_default_call_on_many_channels(assert_within, n_sources, n_samples, operations):
    assert_within(operations, 60, xica.auxica, signals(n_sources, n_samples, dtype="float64"))


def test_separate(assert_within, inputs):
    assert_within(1500, 25, xica.separate, inputs["audio"], 16000, n_sources=3)


def test_regression_mixture(assert_within, inputs, cupy):
    assert_within(1200, 25, lambda X: xica.regression_mixture(X, cupy.asarray(inputs["y"]), 2), inputs["x"])


def test_rbbm(assert_within, inputs):
    assert_within(2500, 50, xica.rbbm, np.hstack([inputs["x"], inputs["y"]]), 4, 1.0)
