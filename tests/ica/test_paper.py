"""The paper's experiment against an independent implementation's table."""

import functools

import numpy as np
import pytest

import xica
from tests.support.checks import mixture
from xica.trials.paper import EXPERIMENT

COLUMNS = [
    *((method, n) for method in ("AuxICA1", "AuxICA2") for n in (5, 10, 50)),
    ("FastICA", 50),
    *((f"Gradient {step}", 300) for step in (0.05, 0.1, 0.2)),
]
TABLE = {
    ("stationary", 2): [17.4, 27.9, 30.4, 29.3, 30.4, 30.4, 28.7, 30.0, 30.4, 30.4],
    ("stationary", 6): [2.3, 13.1, 22.7, 16.5, 22.7, 22.7, 20.9, 18.7, 22.7, 22.7],
    ("sparse", 2): [37.9, 41.4, 41.4, 40.9, 41.4, 41.4, 32.0, 41.4, 41.4, 41.3],
    ("sparse", 6): [22.9, 33.9, 34.1, 33.8, 34.1, 34.1, 24.3, 34.1, 34.1, 34.0],
    ("heavy_tailed", 2): [44.6, 47.0, 47.0, 46.9, 47.0, 47.0, 43.0, 42.4, 31.8, 20.9],
    ("heavy_tailed", 6): [30.6, 36.7, 36.9, 34.0, 36.9, 36.9, 29.4, 33.2, 23.9, 15.5],
}
pytestmark = [pytest.mark.xdist_group("paper"), pytest.mark.slow]


@functools.cache
def curves():
    table = xica.run_trials(**EXPERIMENT, n_trials=256, backend="numpy", progress=False)
    return xica.trials.curves(table).set_index(["source", "n_sources", "method", "iteration"]).sort_index()


def final(source, n_sources, method):
    return curves().loc[source, n_sources, method]["mean"].iloc[-1]


@pytest.mark.parametrize(("source", "n_sources"), TABLE)
def test_table_is_reproduced(source, n_sources):
    own = curves().loc[source, n_sources].loc[COLUMNS]
    standard_error = own["std"] * np.sqrt(1 / 100 + 1 / own["n_scored"])  # The table has 100 trials.
    np.testing.assert_array_less(abs(own["mean"] - TABLE[source, n_sources]), 3 * standard_error)


@pytest.mark.parametrize("n_sources", [2, 6])
def test_fastica_loses_on_sparse_sources(n_sources):
    assert final("sparse", n_sources, "FastICA") < final("sparse", n_sources, "AuxICA1") - 7


@pytest.mark.parametrize("n_sources", [2, 6])
def test_large_gradient_steps_fail_on_heavy_tails_only(n_sources):
    assert final("heavy_tailed", n_sources, "Gradient 0.2") < final("heavy_tailed", n_sources, "AuxICA1") - 15
    assert final("stationary", n_sources, "Gradient 0.2") > final("stationary", n_sources, "AuxICA1") - 0.1


@pytest.mark.parametrize(("source", "n_sources"), TABLE)
@pytest.mark.parametrize("method", ["auxica1", "auxica2"])
def test_auxica_never_diverges(method, source, n_sources):
    trials = mixture(n_sources, kind=source, dtype="complex64", n_trials=500)
    result = xica.auxica(trials.signals, method=method, contrast="logcosh")
    assert np.all(result.status == xica.Status.CONVERGED)
    assert xica.metrics.snr(result.sources, trials.sources, rescale=True).min() > 15


@pytest.mark.parametrize("contrast", ["logcosh", "laplace"])
@pytest.mark.parametrize("source", xica.datasets.SOURCES)
def test_single_precision_scores_as_double(source, contrast):
    """`benchmarks/precision.py` does this for 20,000 trials."""
    trials = mixture(6, kind=source, dtype="complex128", n_trials=500)
    scores = [
        xica.metrics.snr(
            xica.auxica(X, contrast=contrast, max_iter=50, tol=0).project_back(), trials.images()
        ).mean()
        for X in (trials.signals, trials.signals.astype("complex64"))
    ]
    assert scores[1] == pytest.approx(scores[0], abs=0.2)
